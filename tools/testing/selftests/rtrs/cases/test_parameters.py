# SPDX-License-Identifier: GPL-2.0
"""The server's module parameters: values that it refuses, and odd ones that must work."""

import errno

import api_module
from lab import SINGLE, case
from variants import PROTOCOLS, quick_case

# In each, the log must name the first parameter.
REFUSED = [
    {"max_chunk_size": 4096},
    {"max_chunk_size": 12288},
    {"max_chunk_size": -131072},
    {"max_chunk_size": 8 << 20, "sess_queue_depth": 1},
    {"max_chunk_size": "128k"},
    {"sess_queue_depth": 0},
    {"sess_queue_depth": -1},
    {"sess_queue_depth": 65536, "max_chunk_size": 8192},
    {"sess_queue_depth": 2049},
    {"sess_queue_depth": 32769, "max_chunk_size": 8192},
    {"always_invalidate": "maybe"},
]

AT_THE_LIMIT = [
    {"sess_queue_depth": 2048},
    {"sess_queue_depth": 32768, "max_chunk_size": 8192},
]

ODD = [
    {"sess_queue_depth": 1, "max_chunk_size": 8192},
    {"sess_queue_depth": 3, "max_chunk_size": 1 << 20},
    {"sess_queue_depth": 67, "max_chunk_size": 16384, "always_invalidate": "N"},
]


@case(SINGLE, load=None)
def ranges(t):
    for params in REFUSED:
        mark = t.server.mark()
        try:
            t.load_server(rnbd=False, **params)
        except OSError as error:
            assert error.errno == errno.EINVAL, (params, error)
        assert "rtrs_server" not in t.server.modules(), params
        assert not t.server.exists("/sys/class/rtrs-server")
        lines = [line for line in t.server.dmesg(mark) if line.startswith("rtrs")]
        assert len(lines) == 1 and next(iter(params)) in lines[0], (params, lines)

    for params in AT_THE_LIMIT:
        t.load_server(rnbd=False, **params)
        for name, value in params.items():
            assert t.server.read(f"/sys/module/rtrs_server/parameters/{name}") == f"{value}\n"
        t.server.rmmod("rtrs-server")


@quick_case(SINGLE, PROTOCOLS, load=None)
def odd_sizes(t):
    """The largest request and the highest tag, with the least and the most that a chunk holds."""
    t.load_client(rnbd=False)
    for params in ODD:
        t.load_server(rnbd=False, **params)
        api_module.load(t)
        for test in ("request_largest", "permit_exhaustion"):
            outcome = api_module.run(t, test, test)
            assert outcome.passed, (params, outcome.detail)
        t.server.rmmod(api_module.MODULE)
        t.server.rmmod("rtrs-server")
