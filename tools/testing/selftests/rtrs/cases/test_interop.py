# SPDX-License-Identifier: GPL-2.0
"""Each of our ends with the other end of mainline, and of our last release."""

import re
from contextlib import suppress
from dataclasses import replace

from access import configure, share_key
from lab import ALL_KERNELS, DEBUG, MAINLINE, NEWEST, OURS, PAIR, RELEASED, case, say, wait_for
from paths import paths_of, shorten_quarantine
from variants import INTEROP, NATIVE, V2, by_hand, shallow
from workloads import caching_disk, every_size, flushes_and_discards, round_trip

OLDER_KERNELS = [kernel for kernel in ALL_KERNELS if kernel not in (NEWEST, DEBUG)]
INVALIDATING, KEEPING_KEYS = (
    [variant for variant in INTEROP if variant.server_params["always_invalidate"] == mode]
    for mode in ("Y", "N"))
# What mainline's RNBD logs of ECONNABORTED, when it sends a request and when one ends.
ABORTED = r"(failed to transfer IO,|I/O failed with) err: -103"


def fail_over_and_reconnect(t):
    shorten_quarantine(t)
    disk = t.map(backing=caching_disk(t))
    first, second = paths_of(t, disk)

    def after(fault, fio):
        """Mainline's client on 7.3 now and then aborts a request in place of moving it."""
        mark = t.client.mark()
        fault()
        if (t.variant.our_client or t.kernel.name not in (NEWEST, DEBUG) or
                not re.search(ABORTED, str(t.client.dmesg(mark)))):
            return fio
        say("# mainline's client has aborted a request, so the load starts anew")
        fio.job.end()
        return t.start_load(disk, **every_size(disk))

    fio = t.start_load(disk, **every_size(disk))
    fio = after(lambda: (first.fail_at_client("disconnect"), first.reconnect()), fio)
    fio = after(second.fail_at_server, fio)
    first.wait_for_traffic(32)
    assert fio.stop()["read"]["io_bytes"] > 0
    t.client.run(f"busybox blkdiscard -l 4096 {disk.dev}")
    assert all(flushes_and_discards(t, disk))
    round_trip(disk, 1)


@case(PAIR, kernels=[NEWEST], variants=by_hand(INTEROP))
@case(PAIR, kernels=OLDER_KERNELS, variants=by_hand(INVALIDATING))
@case(PAIR, kernels=OLDER_KERNELS, variants=by_hand(KEEPING_KEYS), soak=True)
def failover(t):
    fail_over_and_reconnect(t)


@case(PAIR, variants=by_hand(INTEROP), soak=True)
def failover_with_checkers(t):
    fail_over_and_reconnect(t)


@case(PAIR, kernels=["6.12"], soak=True, variants=shallow([
    replace(variant, name=f"{variant.name}-{side}", **{side: RELEASED})
    for variant in (NATIVE, V2) for side in ("client", "server")]))
def last_release(t):
    """Every size, a failover, and then, where the protocol has them, a key, a resume, a goodbye."""
    native = t.variant.client_params["protocol"] == "native"
    if native:
        share_key(t, "host:1")
        configure(t, "client", auth_keys="host:1", resume_timeout_ms=3_600_000)
    disk = t.map()
    first, second = paths_of(t, disk)
    fio = t.start_load(disk, **every_size(disk))
    first.wait_for_traffic()
    first.bounce()
    t.client.write(f"{second.client_dir}/remove_path", 1)
    if native:
        assert t.server.read(f"{disk.server_dir}/identity") == "host\n"
        first.bounce()
    first.wait_for_traffic(32)
    assert fio.stop()["read"]["io_bytes"] > 0
    disk.unmap()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the server's session to go")


@case(PAIR, kernels=["6.12"], load=None, variants=KEEPING_KEYS)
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
