# SPDX-License-Identifier: GPL-2.0
"""Kinds of fault that have hurt RDMA transports, and that no other file provokes.

Documentation/infiniband/rtrs/testing.rst lists all the kinds, with the tests of each.
"""

import errno
import re

from diagnostics import TRACING, StallingDisk, last_error, read_trace, start_trace
from injection import SlabPoint, leaving_nothing
from lab import MAP_DEVICE, PAIR, SINGLE, Machine, Variant, case, null_disk, ram_disk, wait_for
from paths import paths_of, shorten_heartbeats, stats
from variants import NATIVE, V2, V2_WITHOUT_INVALIDATION, quick_case, shallow
from workloads import Loop, round_trip

DEPTH = 8
BOTH = shallow([NATIVE, V2], DEPTH)

POLICIES = ("round-robin", "min-inflight", "min-latency", "service-time")
LIGHT = {"bsrange": "4k-36k", "iodepth": 4, "verify_backlog": 8}


def long_case(topology=SINGLE, variants=BOTH, **options):
    return case(topology, variants=variants, soak=True, timeout=1200, **options)


def slow_disk(t, milliseconds=100):
    return ram_disk(t.server, irqmode=2, completion_nsec=milliseconds * 1000000)


def assert_verified(fio):
    assert fio.stop()["read"]["io_bytes"] > 0


@long_case()
def sysfs_races_teardown(t):
    """Either end takes a busy path away, while every file of both ends is being read."""
    disk = t.map(backing=slow_disk(t))
    _, path = paths_of(t, disk)
    fio = t.start_load(disk, **LIGHT)
    files = [f"{end}/{name}" for end in (path.client_dir, path.server_dir)
             for name in ("*", "stats/*", "stats/ib_stats/*")]
    reader = Loop(t.client, f"cat {' '.join(files)} >/dev/null 2>&1 || true")
    for policy in POLICIES * 2:
        t.client.write(f"{disk.client_dir}/mpath_policy", policy)
        t.client.write(f"{path.client_dir}/remove_path", 1)
        assert not t.client.exists(path.client_dir)
        path.add()
        drops = t.client.read(f"{path.client_dir}/stats/drops")
        t.server.write(f"{path.server_dir}/disconnect", 1)
        wait_for(lambda: t.client.read(f"{path.client_dir}/stats/drops") != drops, "the drop")
        path.reconnect()
        disk.wait_for_io(4)
    reader.stop()
    assert_verified(fio)


def failures(t, file, text, rounds):
    """From inside the guest, so that each write races the teardown of the last."""
    return t.client.run(f"for round in $(seq {rounds}); do\necho {text} >{file} || echo\ndone",
                        timeout=600).count("\n")


@long_case(load=None)
def nobody_listens(t):
    """Sessions to a port that nobody has, and then paths to a server that refuses them."""
    t.load_client()
    line = f"sessname=s path={t.links[0].path()} device_path=/dev/absent"
    assert t.client.write_errno(MAP_DEVICE, line) == errno.ECONNRESET
    assert failures(t, MAP_DEVICE, line, 200) == 200
    assert not t.client.exists("/sys/class/rtrs-client/*")

    t.load_server()
    with leaving_nothing(t):
        disk = t.map(paths=t.links[:1])
        other = "v2" if t.variant.name == "native" else "native"
        t.server.write("/sys/module/rtrs_server/parameters/protocol", other)
        assert failures(t, f"{disk.client_dir}/add_path", t.links[1].path(), 200) == 200
        assert t.client.glob(f"{disk.client_dir}/paths/*") == [disk.client_path(t.links[0])]
        round_trip(disk, 1)
        disk.unmap()


@long_case()
def slow_close_delays_nobody(t):
    """The server cannot release a path whose request is stalled. Its successors come anyway."""
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    paths = paths_of(t, disk)
    t.client.run("head -c 4096 /dev/urandom >/run/block")
    with backend.stalled():
        write = t.client.spawn(f"dd if=/run/block of={disk.dev} bs=4k oflag=direct")
        wait_for(lambda: stats(t.server, *(path.server_dir for path in paths)).in_flight,
                 "the write to stall")
        for path in paths * 2:
            t.client.write(f"{path.client_dir}/reconnect", 1)
            assert path.connected
        assert write.running
    write.wait()
    t.client.run(f"dd if={disk.dev} bs=4k count=1 iflag=direct | cmp - /run/block")


@quick_case(PAIR, BOTH)
def disconnect_does_not_wait(t):
    """The server's returns while the path is still there. Its teardown is kept from running."""
    disk = t.map()
    path, _ = paths_of(t, disk)
    t.server.run("echo 1 >/sys/devices/virtual/workqueue/cpumask")
    t.defer(t.server.run, "echo 3 >/sys/devices/virtual/workqueue/cpumask")
    t.server.run(f"taskset 1 chrt -f 1 sh -ec 'echo 1 >{path.server_dir}/disconnect\n"
                 f"test -d {path.server_dir}/stats'")
    wait_for(lambda: path.reconnects and path.connected, "the path to return")


@long_case(PAIR)
def dead_link_delays_nobody(t):
    """While a connect hangs in a black hole, sessions on the other link come, work and go."""
    dead, alive = t.links
    victim = t.map("victim", [dead])
    dead.cut()
    t.client.write(f"{victim.client_path(dead)}/disconnect", 1)
    stuck = t.client.start_write(f"{victim.client_path(dead)}/reconnect", 1)
    t.client.wait_for(f"{victim.client_path(dead)}/detailed_state", "connecting")
    disk = t.map("passer", [alive])
    round_trip(disk, 1)
    disk.unmap()
    victim.unmap("force")
    wait_for(stuck.done, "the connect to be given up")
    assert not t.client.exists("/sys/class/rtrs-client/*")


@long_case()
def failover_needs_no_memory(t):
    """Whatever the client and the core allocate fails, and a path goes under load."""
    disk = t.map(backing=slow_disk(t))
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    fio = t.start_load(disk, **LIGHT)
    for module, path in zip(("rtrs_client", "rtrs_core"), paths_of(t, disk)):
        moved = path.failovers_to_others()
        while path.failovers_to_others() == moved:
            path.wait_for_traffic(2)
            with SlabPoint(t, t.client, module).failing():
                t.client.write(f"{path.client_dir}/disconnect", 1)
                disk.wait_for_io(8)
            path.reconnect()
    assert_verified(fio)


@long_case(PAIR, variants=shallow([NATIVE, V2, V2_WITHOUT_INVALIDATION], 512))
def full_queue(t):
    """More requests from one CPU than a send queue holds, through delay, loss and drops.

    They are small writes, which register nothing: rxe fails when it resends a registration.
    """
    disk = t.map(paths=t.links[:1])
    path, spare = paths_of(t, disk)
    t.client.write(f"/sys/block/{disk.name}/queue/nomerges", 2)
    path.link.netem("delay 200ms loss 1%")
    spare.add()
    fio = t.start_load(disk, bsrange="512-512", iodepth=256, iodepth_batch_submit=256,
                       verify_backlog=256, cpus_allowed=0)
    for _ in range(2):
        wait_for(lambda: path.stats.in_flight + spare.stats.in_flight > 200, "a full queue")
        t.client.write(f"{path.client_dir}/disconnect", 1)
        path.reconnect()
        disk.wait_for_io(256, 120)
    assert_verified(fio)
    for each in (path, spare):
        assert "post_failed 0\n" in t.client.read(f"{each.client_dir}/stats/drops")


@long_case()
def heartbeats_outnumber_the_queue(t):
    """Each answered ping has cost both ends a send and a receive, and no queue has 260 sends."""
    shorten_heartbeats(t, 1200)
    disk = t.map(paths=t.links[:1])
    start_trace(t, t.client, "heartbeat")
    t.client.run(f"grep -m 260 answered {TRACING}/trace_pipe")
    round_trip(disk, 1)
    assert last_error(t.client, disk.client_path(t.links[0])) is None


@long_case(variants=shallow([NATIVE, V2], 2))
def keys_wrap(t):
    """A key has eight bits of its own. The two tags, and so their regions, take turns."""
    disk = t.map(paths=t.links[:1])
    t.client.run("dd if=/dev/urandom of=/run/sent bs=120k count=144 iflag=fullblock\n"
                 f"dd if=/run/sent of={disk.dev} bs=120k oflag=direct")
    start_trace(t, t.client, "mr_fastreg")
    t.client.run(f"dd if={disk.dev} bs=32k count=540 iflag=direct | cmp - /run/sent")
    keys = re.findall(r"client .*:(0x\w+) \(", read_trace(t.client))
    assert len(keys) == 540 and 256 <= len(set(keys)) <= 512, keys
    assert last_error(t.client, disk.client_path(t.links[0])) is None


@long_case(variants=[Variant(client_params={"protocol": "v2"}, name="v2",
                             server_params={"sess_queue_depth": 16, "max_chunk_size": 1 << 22})],
           machine=Machine(cpus=1, memory_mib=640))
def memory_runs_out(t):
    """Sessions of 64 MiB, until one is refused. A native one is too small to get there."""
    backing = null_disk(t.server, size=1)
    first, disks = t.map("first", t.links[:1]), []
    try:
        while True:
            disks.append(t.map(f"s{len(disks)}", t.links[:1], backing, access_mode="ro"))
    except OSError:
        pass
    assert "memory_limit" in t.server.read("/sys/kernel/rtrs-server/recent_drops")
    disks.pop().unmap()
    wait_for(lambda: len(t.server.glob("/sys/class/rtrs-server/*")) == 1 + len(disks), "room")
    t.verify(first, size="256k")
    t.map("last", t.links[:1], backing, access_mode="ro")


@long_case(machine=Machine(cpus=3))
def cpus_come_and_go(t):
    """The load's own CPU goes, with requests in flight. A path is made while it is away."""
    disk = t.map(backing=slow_disk(t, 50))
    t.client.write(f"/sys/block/{disk.name}/queue/nomerges", 2)
    paths = paths_of(t, disk)

    def submitted():
        now = stats(t.client, *(path.client_dir for path in paths))
        return now.reads + now.writes - now.failovers

    before = submitted() - disk.completed()
    fio = t.start_load(disk, **LIGHT)
    for cpu, path in zip((1, 2, 1, 2), paths * 2):
        online = f"/sys/devices/system/cpu/cpu{cpu}/online"
        t.client.run(f"for task in /proc/{fio.job.pid}/task/*; do\n"
                     f"taskset -p {1 << cpu} ${{task##*/}}\ndone")
        disk.wait_for_io(8)
        t.defer(t.client.write, online, 1)
        t.client.write(online, 0)
        t.client.write(f"{path.client_dir}/reconnect", 1)
        disk.wait_for_io(8)
        t.client.write(online, 1)
    assert_verified(fio)
    assert submitted() - disk.completed() == before
    assert [path.stats.in_flight for path in paths] == [0, 0]


NONSENSE = ("\n", "?", "9" * 4095, "?" * 4096, "-99999999999\n", "1?", "\0?", "%s%n")


def writable_files(t, disk):
    tops = (disk.client_dir + "/", disk.server_dir + "/", "/sys/kernel/rtrs-server",
            "/sys/module/rtrs_*/parameters")
    return t.client.run(f"find {' '.join(tops)} -name power -prune -o "
                        "-type f -perm -200 ! -name uevent -print").split()


@case(SINGLE, variants=BOTH)
def nonsense_in_every_file(t):
    """Each write is refused, and changes nothing. One of no bytes never reaches the file."""
    disk = t.map(paths=t.links[:1])
    files = writable_files(t, disk)
    assert len(files) > 20, files
    for file in files:
        before = t.client.read(file)
        t.client.write(file, "")
        accepted = [text for text in NONSENSE if not t.client.write_errno(file, text)]
        assert not accepted, (file, accepted)
        assert t.client.read(file) == before, file
    assert last_error(t.client, disk.client_path(t.links[0])) is None
