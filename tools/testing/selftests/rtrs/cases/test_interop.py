# SPDX-License-Identifier: GPL-2.0
"""Our client with mainline's server, and mainline's client with our server."""

from contextlib import suppress

from lab import ALL_KERNELS, DEBUG, MAINLINE, OURS, PAIR, case
from paths import paths_of
from variants import INTEROP, by_hand
from workloads import caching_disk, every_size, flushes_and_discards, round_trip

DEBIAN_KERNELS = [kernel for kernel in ALL_KERNELS if kernel != DEBUG]


def fail_over_and_reconnect(t):
    disk = t.map(backing=caching_disk(t))
    first, second = paths_of(t, disk)
    fio = t.start_load(disk, **every_size(disk))
    first.fail_at_client("disconnect")
    first.reconnect()
    second.fail_at_server()
    first.wait_for_traffic(32)
    assert fio.stop()["read"]["io_bytes"] > 0
    t.client.run(f"busybox blkdiscard -l 4096 {disk.dev}")
    assert all(flushes_and_discards(t, disk))
    round_trip(disk, 1)


@case(PAIR, kernels=DEBIAN_KERNELS, variants=by_hand(INTEROP))
def failover(t):
    fail_over_and_reconnect(t)


@case(PAIR, variants=by_hand(INTEROP), soak=True)
def failover_with_checkers(t):
    fail_over_and_reconnect(t)


@case(PAIR, kernels=["6.12"], load=None,
      variants=[v for v in INTEROP if v.server_params["always_invalidate"] == "N"])
def several_descriptors(t):
    """More chunks than one of rxe's memory regions holds, in a number that is no power of 2."""
    t.load_server(sess_queue_depth=1029, max_chunk_size=8192)
    t.load_client()
    disk = t.map(paths=t.links[:1])
    assert t.verify(disk, bsrange="4k-64k", iodepth=128, size="6m")["read"]["io_bytes"] > 0


@case(load=None)
def a_mix_on_one_machine_is_refused(t):
    """The debug kernel has no symbol versions, which would otherwise tell the stacks apart."""
    guest = t.client
    for below, above, message in ((OURS, MAINLINE, "from namespace RTRS"),
                                  (MAINLINE, OURS, "Unknown symbol rtrs_modules_must_match")):
        t.load_client(below, rnbd=False)
        t.load_server(below, rnbd=False)
        guest.use_stack(above)
        for module in "rnbd-client", "rnbd-server":
            mark = guest.mark()
            with suppress(OSError):
                guest.insmod(module)
            assert module.replace("-", "_") not in guest.modules(), (below, module)
            assert message in str(guest.dmesg(mark)), guest.dmesg(mark)
        guest.unload()
