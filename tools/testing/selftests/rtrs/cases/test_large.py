# SPDX-License-Identifier: GPL-2.0
"""Requests of up to 1 MiB, for which nothing is set aside, and which go in parts if refused."""

import re

from diagnostics import SERVER, StallingDisk, read_trace, start_trace
from injection import Point
from lab import (PAIR, RELEASED, SINGLE, Machine, Variant, case, ram_disk, rdma_resources,
                 wait_for)
from paths import paths_of, stats
from variants import NATIVE, NATIVE_ON_SIW, V2, by_hand, quick_case, shallow
from workloads import BLOCK, LARGE, largest_io, largest_request

BOTH = shallow([NATIVE, NATIVE_ON_SIW], 8)
SERVER_PARAMETERS = "/sys/module/rtrs_server/parameters"


def one_disk(t):
    return t.map(paths=t.links[:1], backing=ram_disk(t.server, 4))


def exchange(t, disk, size):
    """Write and read once, and check the server's device. Returns the lengths that succeeded."""
    dd = f"dd bs={size} count=1 status=none"
    t.client.run(f"{dd} if=/dev/urandom of=/run/sent iflag=fullblock")
    start_trace(t, t.server, "srv_request", "srv_answer")
    t.client.run(f"{dd} if=/run/sent of={disk.dev} seek=1 oflag=direct\n"
                 f"{dd} if={disk.dev} skip=1 iflag=direct | cmp - /run/sent")
    trace = read_trace(t.server)
    t.server.run(f"{dd} if={disk.backing} skip=1 iflag=direct | cmp - /run/sent")
    refused = re.findall(r"(req=\S+) status=-90", trace)
    return [int(length) for req, length in re.findall(r"(req=\S+) \w+ len=(\d+)", trace)
            if req not in refused]


def warm_up(t, disk):
    wait_for(lambda: exchange(t, disk, LARGE) == [LARGE, LARGE], "a wide region", 20)


@quick_case(SINGLE, BOTH)
def whole(t):
    disk = one_disk(t)
    assert largest_io(disk) == LARGE
    first = exchange(t, disk, LARGE)
    assert first[0] == largest_request(disk) and sum(first) == 2 * LARGE, first
    warm_up(t, disk)
    for size in (BLOCK, BLOCK + 4096, 5 * BLOCK - 4096, LARGE):
        assert exchange(t, disk, size) == [size, size], size
    assert paths_of(t, disk)[0].outage is None


@case(SINGLE, variants=BOTH[:1], kernels=["6.12"], machine=Machine(cpus=1, icount=True))
def in_blocks(t):
    """A slow link has them a block at a time, and a fast one at once.

    By the wall clock, the lab's round trip alone can be long enough for a whole request.
    """
    def posts(direction):
        start_trace(t, t.server, "srv_request", "post_send")
        t.client.run(f"dd {direction} bs={LARGE} count=1")
        trace = read_trace(t.server)
        large = re.search(rf"(req=\S+) \w+ len={LARGE}", trace)
        return len(re.findall(rf"post_send: .*{large[1]} ", trace)) if large else 0

    disk = one_disk(t)
    for ahead_us, expected in (1_000_000, range(1, 4)), (0, range(4, 12)):
        t.server.write(f"{SERVER_PARAMETERS}/bulk_ahead_us", ahead_us)
        for direction in (f"if={disk.dev} of=/dev/null iflag=direct",
                          f"if=/dev/zero of={disk.dev} oflag=direct"):
            wait_for(lambda: posts(direction) in expected, f"posts in {expected}")
    assert t.verify(disk, size="4m", iodepth=4, bsrange=None,
                    bssplit=f"4k/40:{5 * BLOCK - 4096}/30:{LARGE}/30")["read"]["io_bytes"]
    assert paths_of(t, disk)[0].outage is None


@quick_case(SINGLE, BOTH[:1])
def server_refuses(t):
    """Its pool has room for ordinary requests alone."""
    disk = one_disk(t)
    warm_up(t, disk)
    t.server.write(f"{SERVER_PARAMETERS}/pool_limit_mb", 1)
    t.server.wait_for(f"{SERVER}/pool_bytes", "0")
    parts = exchange(t, disk, LARGE)
    assert "status=-90" in read_trace(t.server)
    assert max(parts) == largest_request(disk) and sum(parts) == 2 * LARGE, parts
    assert paths_of(t, disk)[0].outage is None


@case(SINGLE, variants=BOTH[:1])
@case(SINGLE, variants=BOTH[1:], soak=True)
def failover_without_memory(t):
    """A request and its resend may each be refused by the server, or run."""
    disk = t.map(backing=ram_disk(t.server, 8))
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    fio = t.start_load(disk, size="8m", iodepth=4, bsrange="200k-400k", verify_backlog=4)
    for path in paths_of(t, disk):
        with Point(t, t.server, "alloc").failing(20):
            disk.wait_for_io(8)
        path.reconnect()
        path.bounce()
        path.wait_for_traffic(4)
    assert fio.stop()["read"]["io_bytes"]


@case(SINGLE, variants=by_hand(BOTH[:1]))
def failover_without_a_region(t):
    """The request must not hold the other path up. The disk rides through, and sends it anew."""
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    first, _ = paths_of(t, disk)
    write = f"dd if=/run/sent of={disk.dev} bs=256k count=1 oflag=direct"
    t.client.run(f"head -c 256k /dev/urandom >/run/sent\n{write}\n{write}\n"
                 "head -c 256k /dev/urandom >/run/sent")
    with backend.stalled():
        job = t.client.spawn(write)
        wait_for(lambda: stats(t.server, first.server_dir).in_flight, "the write to arrive")
        mark = t.client.mark()
        with Point(t, t.client, "alloc").failing():
            t.client.write(f"{first.client_dir}/disconnect", 1)
            wait_for(lambda: any("a large request cannot be sent again" in line
                                 for line in t.client.dmesg(mark)), "the epoch to end", 20)
    job.wait(60)
    t.client.run(f"dd if={disk.dev} bs=256k count=1 iflag=direct | cmp - /run/sent")


@case(SINGLE, kernels=["6.12"], variants=BOTH[:1], soak=True)
def nothing_stays(t):
    disk = one_disk(t)
    before = rdma_resources(t.client)["rxe0", "mr"]
    warm_up(t, disk)
    assert rdma_resources(t.client)["rxe0", "mr"] > before
    wait_for(lambda: rdma_resources(t.client)["rxe0", "mr"] == before, "the regions to go", 40)
    t.server.wait_for(f"{SERVER}/pool_bytes", "0")


@case(SINGLE, kernels=["6.12"], variants=shallow([V2], 8))
@case(PAIR, kernels=["6.12"], variants=shallow([Variant(server=RELEASED)], 8), soak=True)
def only_where_offered(t):
    disk = one_disk(t)
    assert largest_io(disk) == BLOCK - 4096
    t.verify(disk, size="2m", bsrange="16k-32k")
