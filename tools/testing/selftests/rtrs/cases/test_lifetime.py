# SPDX-License-Identifier: GPL-2.0
"""Sessions, devices and modules that go away, and come back."""

from access import sessions_told, usage, watch_user
from diagnostics import clear_trace
from lab import MAP_DEVICE, PAIR, SINGLE, case, null_disk, wait_for
from paths import paths_of, shorten_quarantine
from variants import NATIVE, NATIVE_ON_SIW, PROTOCOLS, V2, by_hand, quick_case, shallow
from workloads import round_trip


def map_and_unmap(t, rounds):
    """With no pause, and from inside the guest, so that each map races the last unmap."""
    line = f"sessname=again path={t.links[0].path()} device_path={null_disk(t.server, size=1)}"
    watch_user(t)
    clear_trace(t.server)
    successes = t.client.run(
        f"for round in $(seq {rounds}); do\n"
        f"echo {line} >{MAP_DEVICE} || continue\n"
        "for file in /sys/block/rnbd*/rnbd/unmap_device; do echo normal >$file; done\n"
        "echo\ndone", timeout=10 * rounds).count("\n")
    assert successes == rounds, f"{successes} of {rounds}"
    assert sessions_told(t) == rounds
    wait_for(lambda: not usage(t, "sessions") and not usage(t, "memory_bytes"), "all to go")
    round_trip(t.map("again", t.links[:1]), 1)


@quick_case(SINGLE, shallow(PROTOCOLS))
def remap(t):
    map_and_unmap(t, 100)


@case(PAIR, variants=PROTOCOLS, soak=True, timeout=3600)
def remap_between_guests(t):
    map_and_unmap(t, 100)


@case(PAIR, variants=by_hand(shallow([NATIVE_ON_SIW])))
@quick_case(PAIR, by_hand(shallow([V2, NATIVE])))
def device_removal(t):
    """Each end loses a device that has requests in flight, and gets it back."""
    shorten_quarantine(t)
    disk = t.map()
    first, second = paths_of(t, disk)
    fio = t.start_load(disk, bsrange="4k-36k")
    for path, end in ((first, first.link.client), (second, second.link.server)):
        wait_until_moved = path.trap_requests(to=path.link.server)
        end.delete_device()
        wait_until_moved()
        assert not path.connected
        path.link.heal()
        path.drop_at_server()
        end.add_device()
        path.wait_for_state("up")
        path.wait_for_traffic()
    assert fio.stop()["read"]["io_bytes"] > 0


def use_again(t, disk):
    """Wait until a session that has failed is back, and use its disk."""
    t.client.wait_for(f"/sys/block/{disk.name}/rnbd/state", "open")
    round_trip(disk, 1)


@case(SINGLE, variants=shallow(PROTOCOLS), load=None)
def server_without_devices(t):
    """The server listens from the first device on, and again after it has lost the last."""
    ends = [link.server for link in t.links]
    for end in ends:
        end.delete_device()
    t.load()
    ends[0].add_device()
    disk = t.map(paths=t.links[:1])
    round_trip(disk, 1)

    ends[0].delete_device()
    t.client.write(f"{disk.client_dir}/resume_timeout_ms", 0)
    t.client.wait_for(f"/sys/block/{disk.name}/rnbd/state", "closed")
    ends[0].add_device()
    use_again(t, disk)


@case(PAIR, variants=shallow([NATIVE]))
@quick_case(PAIR, shallow([V2, NATIVE_ON_SIW]))
def unload(t):
    """The server goes under load, and no request hangs. Then the client goes, still mapped."""
    disk = t.map(hold_timeout_ms=0)
    fio = t.start_load(disk, bsrange="4k-36k")
    t.server.unload()
    result = fio.job.wait(check=False)
    assert result.status > 0 and "io_u error" in result.stderr + result.stdout, result
    in_flight = [path.stats.in_flight for path in paths_of(t, disk)]

    t.load_server()
    use_again(t, disk)
    t.client.unload()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the server's session to go")
    assert in_flight == [0, 0]
