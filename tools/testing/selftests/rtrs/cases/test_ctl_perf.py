# SPDX-License-Identifier: GPL-2.0
"""rtrsctl perf, and the module rtrs-perf."""

import json
import signal

from lab import SINGLE, wait_for
from lab.ctl import GuestCtl, Status
from live_ctl import perf_server
from sysroot import pick
from variants import NATIVE_CLIENT, V2_CLIENT, quick_case

PERF_PORT, RELAY_PORT, RNBD_PORT = 1240, 1241, 1234
MAX_SIZE = 126976


def check_figures(row):
    assert 0 < row["p50"] <= row["p99"] <= row["max"] and 0 < row["mean"] <= row["max"], row
    assert abs(row["rate"] / row["size"] - row["iops"]) <= 1, row


def through_a_corrupter(t, ctl):
    """The relay flips a bit in every tenth request, and knows nothing of the pattern."""
    t.server.insmod("corrupter", path=t.links[0].path(), server_port=PERF_PORT, port=RELAY_PORT)
    for size in ("512", "64k"):
        result = ctl.attempt("perf", "run", "-J", "-p", RELAY_PORT, "-s", size, "-d2", "-c20",
                             t.links[1].path())
        assert result.status == Status.FAULTS, result
        assert "2 of 20 writes had wrong data" in result.stderr, result
        assert [pick(row, "op", "requests", "corrupt")
                for row in json.loads(result.stdout)["results"]] == [("read", 20, 2),
                                                                     ("write", 20, 2)]
    t.server.rmmod("corrupter")


@quick_case(SINGLE, [V2_CLIENT, NATIVE_CLIENT])
def measures_and_verifies(t):
    """A disk stays mapped beside it."""
    ctl, disk = GuestCtl(t.client), t.map(paths=t.links[:1])
    with perf_server(ctl):
        rows = ctl.rows("perf", "run", "--count=12", "--threads=2",
                        *(link.server.ip4 for link in t.links))
        depth = t.variant.server_params["sess_queue_depth"]
        assert [pick(row, "op", "protocol", "size", "depth", "requests", "corrupt")
                for row in rows] == [(op, t.variant.name, *test, 24, 0)
                                     for test in ((4096, 1), (4096, depth), (MAX_SIZE, 8))
                                     for op in ("read", "write")], rows
        for row in rows:
            check_figures(row)
        through_a_corrupter(t, ctl)
    t.client.run(f"dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct")


def running(t, ctl, name):
    job = ctl.spawn("perf", "run", "--name", name, "-t1h", "-d4", "-j2", t.links[0].path())
    wait_for(lambda: any(row["reads"] for row in ctl.rows("list", "-C")), "perf to run")
    return job


@quick_case(SINGLE, [NATIVE_CLIENT])
def failures(t):
    ctl, path = GuestCtl(t.client), t.links[0].path()
    assert "load the module" in ctl.error(Status.NOT_FOUND, "perf", "serve")
    with perf_server(ctl):
        for options, cause in ((["-p", RELAY_PORT], "no_listener"),
                               (["-p", RNBD_PORT], "perf serve"),
                               (["-s", "1M"], f"allows a size of {MAX_SIZE}"),
                               (["--name", "a.b"], "needs a name")):
            assert cause in ctl.error(Status.FAILED, "perf", "run", *options, path), options
        assert "in use" in ctl.error(Status.FAILED, "perf", "serve")

        killed = running(t, ctl, "killed")
        killed.kill(signal.SIGINT)
        assert killed.wait(check=False).status == -signal.SIGINT
        assert not ctl.rows("list", "-C")
        orphan = running(t, ctl, "orphan")
    result = orphan.wait(check=False)
    assert result.status == Status.FAILED and "a read failed" in result.stderr, result
