# SPDX-License-Identifier: GPL-2.0
"""Each step of a connect fails in turn and leaves nothing behind; so do the steps of a request."""

import itertools
from collections import Counter

from diagnostics import counts
from injection import Point, SlabPoint, injected, leaving_nothing, visits, wait_for_no_sessions
from lab import SINGLE, Machine, case, say, wait_for
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, V2_WITHOUT_INVALIDATION, shallow
from workloads import Loop, round_trip

# With always_invalidate, a v2.0 client has a hundred more buffers, all alike.
SMALLEST = shallow([NATIVE, NATIVE_ON_SIW, V2_WITHOUT_INVALIDATION], depth=2)

walk_case = case(SINGLE, variants=SMALLEST, machine=Machine(cpus=1), soak=True, timeout=1800)


def connects(t):
    connected = visits(t, t.links[0], "s")
    wait_for_no_sessions(t)
    return connected


def walk(t, what, point, numbers=None):
    """Connect with the first step failing, then the second, until a connect has no more steps."""
    outcomes = []
    for nth in numbers or itertools.count(1):
        point.arm(nth)
        connected = connects(t)
        if not point.struck:
            assert connected, f"a connect failed by itself, after {len(outcomes)} faults"
            break
        outcomes.append(connected)
    while not point.struck:
        connects(t)
    assert connects(t)
    say(f"# {what}: {len(outcomes)} failed in turn, of which a connect survived {sum(outcomes)}")
    assert not all(outcomes), f"no fault in {what} failed a connect"


def squares():
    """For long runs of steps that are all alike."""
    return (root * root for root in itertools.count(1))


def walk_both_sides(t, kind, numbers=None):
    mark = t.client.mark()
    walk(t, f"fail_{kind}", Point(t, t.client, kind), numbers)
    assert {fault.side for fault in injected(t.client, mark)} >= {"client", "server"}


@walk_case
def each_cm_step(t):
    with leaving_nothing(t):
        walk_both_sides(t, "cm")


@walk_case
def each_allocation(t):
    with leaving_nothing(t):
        walk_both_sides(t, "alloc")
        for module in ("rtrs_client", "rtrs_server"):
            walk(t, module, SlabPoint(t, t.client, module))
        walk(t, "rtrs_core", SlabPoint(t, t.client, "rtrs_core", but="rtrs_recv_add"))
        walk(t, "receives", SlabPoint(t, t.client, "rtrs_core", "rtrs_recv_add"), squares())


@case(SINGLE, variants=SMALLEST[:1], machine=Machine(cpus=1), soak=True, timeout=1800)
def half_built_directories(t):
    """A sample of the allocations that sysfs makes for us, which either protocol causes."""
    with leaving_nothing(t):
        for function in ("rtrs_sess_publish", "rtrs_path_publish"):
            walk(t, function, SlabPoint(t, t.client, "rtrs_core", function, depth=16),
                 itertools.count(1, 13))


@walk_case
def each_post(t):
    with leaving_nothing(t):
        walk_both_sides(t, "send")
        walk_both_sides(t, "recv", squares())


@case(SINGLE, variants=shallow([NATIVE, V2], depth=8))
@case(SINGLE, variants=shallow([NATIVE_ON_SIW], depth=8), soak=True)
def requests(t):
    """A post or a registration that fails costs a path; a list that fits no region, a request."""
    disk = t.map()
    paths = paths_of(t, disk)

    def drops():
        return sum(sum(counts(t.client, f"{path.client_dir}/stats/drops").values())
                   for path in paths)

    Point(t, t.client, "map").arm()
    read = t.client.attempt(f"dd if={disk.dev} of=/dev/null bs=64k count=1 iflag=direct")
    assert "Input/output error" in read.stderr and not drops(), read

    for kind in ("send", "recv", "reg"):
        before, point = drops(), Point(t, t.client, kind)
        point.arm()
        wait_for(lambda: round_trip(disk, 1) or drops() > before, f"fail_{kind} to drop a path")
        assert point.struck
        for path in paths:
            path.reconnect()
    assert [path.stats.in_flight for path in paths] == [0, 0]


@case(SINGLE, variants=shallow([NATIVE], depth=8))
@case(SINGLE, variants=shallow([V2, NATIVE_ON_SIW], depth=8), soak=True)
def mappings_run_short(t):
    """Requests wait, also those that fail over. Only a lasting lack costs a path."""
    disk, point = t.map(), Point(t, t.client, "dma")
    paths = paths_of(t, disk)

    def drops():
        return sum((counts(t.client, f"{path.client_dir}/stats/drops") for path in paths),
                   Counter())

    with point.failing(60):
        fio = t.start_load(disk, size="1m", bsrange="4k-64k")
        disk.wait_for_io(40)
        t.client.write(f"{paths[0].client_dir}/reconnect", 1)
        disk.wait_for_io(40)
        assert fio.stop()["read"]["io_bytes"]
    assert drops() == {"admin_reconnect": 1}, drops()

    t.client.write(f"{disk.client_dir}/heartbeat_timeout_ms", 3000)
    with point.failing():
        read = t.client.spawn(f"dd if={disk.dev} of=/dev/null bs=64k count=1 iflag=direct")
        wait_for(lambda: drops()["no_resources"], "a path to be given up")
        assert read.running
    read.wait()
    assert any("short of DMA mappings" in line for line in t.client.dmesg())


@case(SINGLE, variants=shallow([NATIVE], depth=8), soak=True)
def one_fault_strikes_once(t):
    """Though a second CPU reaches the point while the first is still dumping its stack."""
    disk, mark = t.map(), t.client.mark()
    point = Point(t, t.client, "map", verbose=True)
    readers = [Loop(t.client, f"taskset {mask} dd if={disk.dev} of=/dev/null bs=64k iflag=direct"
                              " conv=noerror count=256 status=none || :") for mask in (1, 2)]
    for _ in range(200):
        point.arm()
        wait_for(lambda: point.struck, "the fault to strike")
    for reader in readers:
        reader.stop()
    assert len(injected(t.client, mark)) == 200
