# SPDX-License-Identifier: GPL-2.0
"""The native server's memory: it follows the load, keeps to its limit, and tells no secrets."""

import re

from diagnostics import SERVER, StallingDisk, last_error
from lab import (MIXED, PAIR, SINGLE, VERIFY, Fio, Machine, Variant, case, null_disk, ram_disk,
                 say, wait_for)
from paths import paths_of, stats
from workloads import largest_request

MIB = 1 << 20
LIMIT_PARAMETER = "/sys/module/rtrs_server/parameters/pool_limit_mb"

DEPTH = 64
# The kernel's RNBD uses every permit for one disk, and leaves a full pool to the transport.
SHORT_QUEUES = Variant(MIXED, MIXED, server_params={"sess_queue_depth": DEPTH}, name="auto")

MARKER = "SECRET!!"
MARKED = {"verify_pattern": "0x" + MARKER.encode().hex()}

# Data is inline up to 28 KiB, and in a region beyond.
SIZES = (4096, 4608, 8192, 12288, 32768, 65536)

SESSIONS = 200

# What slabs and the CPUs' lists of free pages may keep.
SLACK_MIB = 32


def pool_bytes(t, disk=None):
    """What one session holds, or all."""
    return int(t.server.read(f"{disk.server_dir if disk else SERVER}/pool_bytes"))


def map_session(t, name, backing):
    return t.map(name, t.links[:1], backing)


def blank_session(t, name):
    """A session whose disk answers a read without touching the buffer."""
    return map_session(t, name, null_disk(t.server, size=1, irqmode=0))


def fill_queue(t, disk, size):
    """Start a verified write for each of a stalled session's permits."""
    t.client.write(f"/sys/block/{disk.name}/queue/nomerges", 2)
    fio = Fio(t.client, disk.dev, **{**VERIFY, **MARKED, "bsrange": None, "bs": size,
                                     "size": DEPTH * size, "verify_backlog": None,
                                     "iodepth": DEPTH, "iodepth_batch_submit": DEPTH})
    path, _ = paths_of(t, disk)
    wait_for(lambda: path.stats.in_flight == DEPTH, "a full queue")
    return fio


def read(disk, size, after=""):
    """Read from one CPU, so that the same buffers serve, straight after a command."""
    disk.client.run(f"taskset -p 1 $$\n{after}\n"
                    f"dd if={disk.dev} of=/run/seen bs={size} count=1 iflag=direct")
    seen = disk.client.read_bytes("/run/seen")
    assert len(seen) == size
    return seen


def shows_marker(disk, size, after=""):
    return MARKER.encode() in read(disk, size, after)


# Debian's kernels zero every page that they hand out, which would hide a fault.
@case(SINGLE, variants=[SHORT_QUEUES])
def markers(t):
    """A session may find its own bytes in a buffer that is left unwritten, but no other's."""
    owner, other = blank_session(t, "owner"), blank_session(t, "other")
    sizes = (*SIZES, largest_request(owner))
    t.client.create("/run/marked", MARKER * (max(sizes) // len(MARKER)))
    writes = {size: f"dd if=/run/marked of={owner.dev} bs={size} count=1 oflag=direct"
              for size in sizes}
    for size, write in writes.items():
        wait_for(lambda: shows_marker(owner, size, after=write), "a buffer to be used again", 20)

    # Which freed pages a session gets next is chance, so it must find nothing at all in them.
    wait_for(lambda: not pool_bytes(t), "the marked buffers to be freed", 30)
    assert not [size for size in sizes if any(read(other, size))]
    assert not [size for size, write in writes.items() if shows_marker(other, size, after=write)]


def assert_within_limit(t, limit, disks, requests):
    """Watch the pool while each of these disks completes more requests."""
    goals = {disk: disk.completed() + requests for disk in disks}

    def served():
        assert (used := pool_bytes(t)) <= limit, used
        return all(disk.completed() >= goal for disk, goal in goals.items())

    wait_for(served, "the other sessions' requests")


@case(SINGLE, variants=[SHORT_QUEUES])
def at_the_limit(t):
    """A stalled session that wants twice the whole pool holds up nobody else."""
    size, limit = 32768, MIB
    t.server.write(LIMIT_PARAMETER, limit // MIB)
    backend = StallingDisk(t.server)
    stalled = map_session(t, "stalled", backend.dev)
    busy = [map_session(t, f"busy{number}", ram_disk(t.server, 8)) for number in range(2)]
    with backend.stalled():
        backlog = fill_queue(t, stalled, size)
        wait_for(lambda: pool_bytes(t, stalled) > limit / 4, "the stalled session's share")
        loads = [t.start_load(disk, **MARKED, verify_backlog=16) for disk in busy]
        assert_within_limit(t, limit, busy, 32)
        newcomer = blank_session(t, "newcomer")
        assert not [size for size in SIZES if shows_marker(newcomer, size)]
        assert all(load.stop()["read"]["io_bytes"] > 0 for load in loads)

        # It was the limit that held the stalled session back.
        held = pool_bytes(t, stalled)
        t.server.write(LIMIT_PARAMETER, 3 * limit // MIB)
        wait_for(lambda: pool_bytes(t, stalled) > limit > held, "a greater share")
        t.server.write(LIMIT_PARAMETER, limit // MIB)
    assert backlog.wait()["read"]["io_bytes"] == DEPTH * size
    for disk in (stalled, newcomer, *busy):
        assert last_error(t.client, disk.client_path(t.links[0])) is None


@case(SINGLE, kernels=["6.12"], variants=[SHORT_QUEUES])
def idle(t):
    """A stall fixes what the buffers take, so that the rest is seen to be receives."""
    size = 8192
    backend = StallingDisk(t.server)
    disk = map_session(t, "s", backend.dev)
    with backend.stalled():
        fio = fill_queue(t, disk, size)
        wait_for(lambda: pool_bytes(t, disk) > DEPTH * size, "receives to be added", 20)
        wait_for(lambda: pool_bytes(t, disk) == DEPTH * size, "the added receives to go")
    fio.wait()
    wait_for(lambda: pool_bytes(t, disk) == pool_bytes(t) == 0, "the buffers to go")


def available_mib(guest):
    return int(re.search(r"MemAvailable: +(\d+)", guest.read("/proc/meminfo"))[1]) // 1024


@case(PAIR, kernels=["6.12"], soak=True)
def many_sessions(t):
    """With default settings, against a server of 2 GiB."""
    # The disks take their memory before the first measurement.
    backings = [ram_disk(t.server, 1) for _ in range(SESSIONS)]
    t.server.run(f"for disk in {' '.join(backings)}; do\n"
                 "dd if=/dev/zero of=$disk bs=128k count=1 oflag=direct\ndone")
    before = available_mib(t.server)
    disks = [map_session(t, f"s{number}", backing) for number, backing in enumerate(backings)]
    mapped = lowest = available_mib(t.server)

    fio = Fio(t.client, ":".join(disk.dev for disk in disks),
              **{**VERIFY, "bsrange": "4k-32k", "filesize": "128k", "iodepth": 2 * SESSIONS,
                 "verify_backlog": None})

    def finished():
        nonlocal lowest
        lowest = min(lowest, available_mib(t.server))
        return not fio.job.running

    wait_for(finished, "fio", 300)
    report = fio.wait()
    assert report["read"]["io_bytes"] == report["write"]["io_bytes"]
    for disk in disks:
        path = disk.client_path(t.links[0])
        assert stats(t.client, path).writes > 1 and last_error(t.client, path) is None, path
    wait_for(lambda: not pool_bytes(t), "the pool to empty")
    rested = available_mib(t.server)

    for disk in disks:
        disk.unmap()
    wait_for(lambda: not t.server.exists("/sys/class/rtrs-server/*"), "the sessions to go")
    try:
        wait_for(lambda: available_mib(t.server) >= before - SLACK_MIB, "the memory to come back")
    finally:
        say(f"# the server's MemAvailable in MiB: {before} before, {mapped} with {SESSIONS} "
            f"sessions, {lowest} under load, {rested} idle again, {available_mib(t.server)} after")


@case(PAIR, kernels=["6.12"], machine=Machine(memory_mib=512), soak=True, timeout=120,
      variants=[Variant(server_params={"sess_queue_depth": DEPTH}, name="auto")])
def fragmented(t):
    """A server that has only single pages free still takes the largest requests."""
    # Soft-RoCE itself needs two pages for a packet of 4 KiB.
    t.links[0].set_mtu(1500)
    disk = t.map("s", t.links[:1], ram_disk(t.server, 4))
    size = largest_request(disk)

    def in_pieces():
        """Whatever the kernel frees meanwhile can leave a large block, so this may take tries."""
        if "fragmenter" in t.server.modules():
            t.server.rmmod("fragmenter")
        t.server.insmod("fragmenter")
        return not any(int(count) for zone in t.server.read("/proc/buddyinfo").splitlines()
                       for count in zone.split()[4 + 5:])

    wait_for(in_pieces, "no block of 128 KiB to be free", 60)
    # The server must do without a further connection, and kill nobody for one.
    t.client.write(f"{disk.client_dir}/min_connections", 3)
    assert t.verify(disk, bs=size, bsrange=f"{size}-{size}", size=32 * size)["read"]["io_bytes"]
    assert paths_of(t, disk)[0].outage is None
    assert not any("oom-killer" in line for line in t.server.dmesg())
