# SPDX-License-Identifier: GPL-2.0
"""Verified I/O while paths come and go, and the choice between paths."""

from lab import PAIR, case, wait_for
from paths import paths_of, shorten_heartbeats, shorten_quarantine
from variants import (NATIVE, NATIVE_ON_SIW, PROTOCOLS, PROTOCOLS_AND_MODES, V2,
                      V2_WITHOUT_INVALIDATION, by_hand, quick_case, shallow)
from workloads import (FileSystem, caching_disk, discard_loop, every_size, flushes_and_discards,
                       round_trip)

# Longer than any round trip that an overloaded emulator makes by itself.
SLOW_LINK_MS = 1000


def tour(first, second):
    """From one path to two, through every way of losing one, and back to the first alone."""
    second.add()
    second.wait_for_traffic()

    first.fail_at_client("disconnect")
    assert not first.connected
    first.reconnect()
    first.wait_for_traffic()

    second.fail_at_server()
    second.reconnect()
    second.wait_for_traffic()

    second.fail_at_client("remove_path")
    assert not second.t.client.exists(second.client_dir)
    first.wait_for_traffic()


def tours_under_load(t, count):
    shorten_quarantine(t)
    disk = t.map(paths=t.links[:1], backing=caching_disk(t))
    files = FileSystem(t, t.map(paths=t.links[:1], backing=caching_disk(t, 16)))
    fio = t.start_load(disk, **every_size(disk))
    discards = discard_loop(disk)
    first, second = paths_of(t, disk)
    for _ in range(count):
        tour(first, second)
    discards.stop()
    assert fio.stop()["read"]["io_bytes"] > 0
    assert all(flushes_and_discards(t, disk))
    files.check()
    wait_for(lambda: not first.stats.in_flight, "the last request to end")


@case(PAIR, variants=by_hand(shallow([NATIVE, NATIVE_ON_SIW])))
@quick_case(PAIR, by_hand(shallow([V2, V2_WITHOUT_INVALIDATION])))
def faults(t):
    tours_under_load(t, 1)


@case(PAIR, variants=by_hand(PROTOCOLS_AND_MODES), soak=True, timeout=3600)
def many_faults(t):
    tours_under_load(t, 20)


@quick_case(PAIR, by_hand(shallow([V2])))
def heartbeat_timeout(t):
    """With nobody's help, both ends drop a silent path. The idle one beside it stays."""
    shorten_heartbeats(t)
    disk = t.map()
    first, second = paths_of(t, disk)
    t.client.run("head -c 4096 /dev/urandom >/run/block")
    first.link.cut()
    t.client.run(f"dd if=/run/block of={disk.dev} bs=4k oflag=direct", timeout=90)
    assert second.stats.failovers == 1
    assert not first.connected
    wait_for(lambda: not t.server.exists(first.server_dir), "the server to drop the path")
    written = t.server.run(f"head -c 4096 {disk.backing} | md5sum")
    assert written == t.client.run("md5sum </run/block")
    assert t.client.read(f"{second.client_dir}/stats/reconnects") == "0 0\n"
    first.link.heal()
    first.reconnect()
    round_trip(disk)


@quick_case(PAIR, by_hand(shallow(PROTOCOLS)))
def policies(t):
    shorten_heartbeats(t, 12_000)
    disk = t.map()
    first, second = paths = paths_of(t, disk)
    read = f"taskset 1 dd if={disk.dev} of=/dev/null bs=4k iflag=direct"

    def shares(policy):
        """How ten reads, one at a time and from one CPU, divide between the paths."""
        t.client.write(f"{disk.client_dir}/mpath_policy", policy)
        before = [path.stats.reads for path in paths]
        t.client.run(f"{read} count=10")
        return [path.stats.reads - reads for path, reads in zip(paths, before)]

    assert shares("round-robin") == [5, 5]
    assert shares("min-inflight") == [10, 0]

    first.link.cut()
    stuck = t.client.spawn(f"{read} count=1")
    wait_for(lambda: first.stats.in_flight == 1, "a read to be stuck")
    assert shares("min-inflight") == [0, 10]
    first.link.heal()
    stuck.wait()

    first.link.delay(SLOW_LINK_MS, sender=first.link.server)
    wait_for(lambda: first.latency_ms > SLOW_LINK_MS > second.latency_ms > 0, "heartbeats")
    assert shares("min-latency") == [0, 10]
