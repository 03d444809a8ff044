# SPDX-License-Identifier: GPL-2.0
"""A mapped disk is a whole disk: its limits, its operations, its identity and its size."""

import errno
import re
import uuid
from contextlib import contextmanager

from block_devices import (SHALLOW, Linear, assert_failed, assert_reaches, attach, can_write, get,
                           keep_open, kernel_name, loop_device, opener_dir, partition, parts, put,
                           put_command)
from diagnostics import TRACING, clear_trace, read_trace
from lab import NEWEST, SINGLE, case, ram_disk, wait_for
from lab.exports import Export
from lab.rnbd import NULL_BLK
from variants import V2, shallow
from workloads import caching_disk, flushes_and_discards, round_trip

LIMITS = ("logical_block_size", "physical_block_size", "minimum_io_size", "discard_granularity",
          "discard_max_hw_bytes", "write_zeroes_max_bytes", "write_cache", "fua", "rotational")


@contextmanager
def watching(t, device, event="block_bio_queue"):
    """Gives a list, which ends up with the block layer's events for a device of the server."""
    major, minor = t.server.read(f"/sys/class/block/{kernel_name(device)}/dev").split(":")
    switch, seen = f"{TRACING}/events/block/{event}/enable", []
    clear_trace(t.server)
    t.server.write(switch, 1)
    try:
        yield seen
    finally:
        t.server.write(switch, 0)
    seen += re.findall(rf"{event}: {major},{int(minor)} (.*)", read_trace(t.server))


def assert_same_limits(t, disk):
    theirs = {name: t.server.read(f"/sys/block/{kernel_name(disk.backing)}/queue/{name}").strip()
              for name in LIMITS}
    most = int(theirs["discard_max_hw_bytes"])
    theirs["discard_max_hw_bytes"] = str(most - most % int(theirs["logical_block_size"]))
    assert (ours := {name: disk.read(f"queue/{name}") for name in LIMITS}) == theirs, (ours, theirs)


def large_sectors(t):
    """The device also takes less at once than the disk does."""
    disk = attach(t, ram_disk(t.server, 4, blocksize=4096, max_sectors=16))
    assert disk.read("queue/logical_block_size") == "4096" and disk.read("size") == "8192"
    assert_same_limits(t, disk)
    assert t.client.attempt(f"/usr/bin/dd if={disk.dev} bs=512 count=1 iflag=direct").status
    assert_reaches(t, disk, disk.backing, 1023)
    round_trip(disk, 2)


def partitions(t):
    """The client finds the table that the server wrote."""
    device = loop_device(t)
    on_server = partition(t.server, device)
    disk = attach(t, device)
    for number, part in enumerate(on_server, 1):
        put(t.client, f"{disk.dev}p{number}", f"part{number}")
        assert get(t.server, part) == f"part{number}"
    opener = keep_open(t.client, f"{disk.dev}p2")
    assert disk.write("rnbd/unmap_device", "normal") == errno.EBUSY
    opener.end()
    disk.unmap()
    assert not t.client.exists(f"{disk.dev}*")


def flush_and_fua(t):
    """A write with FUA, and one that was flushed, are on the medium. Others may be in the cache."""
    disk = attach(t, caching_disk(t, 4))
    assert (disk.read("queue/write_cache"), disk.read("queue/fua")) == ("write back", "1")
    with watching(t, disk.backing) as bios:
        t.client.run(f"/usr/bin/dd if=/dev/zero of={disk.dev} bs=4k count=1 oflag=direct,dsync")
        put(t.client, disk.dev, "cached", 1)
        t.client.run(f"sync {disk.dev}")
    kinds = [bio.replace("S", "").partition(" [")[0] for bio in bios]
    assert "WF 0 + 8" in kinds, bios
    assert any(kind.startswith("FW") for kind in kinds[kinds.index("W 8 + 8"):]), bios
    assert flushes_and_discards(t, disk)[0] > 0
    assert attach(t, ram_disk(t.server, 1)).read("queue/write_cache") == "write through"


def write_zeroes(t):
    """No data travels, and only the range changes."""
    export = Export(t.server, "data", loop_device(t))
    disk = attach(t, "data")
    for block in 0, 1, 2048, 2049:
        put(t.client, disk.dev, "data", block)
    with watching(t, export.device) as bios:
        t.client.run(f"/usr/bin/fallocate -p -o 4096 -l 8M {disk.dev}")
    assert [bio for bio in bios if re.match(r"(N|WZ)S? 8 \+ 16384 ", bio)], bios
    assert [get(t.client, disk.dev, n) for n in (0, 1, 2048, 2049)] == ["data", "", "", "data"]


def secure_erase(t):
    """A device that cannot erase is not said to, and is not given a mere discard."""
    disk = attach(t, ram_disk(t.server, 1))
    put(t.client, disk.dev, "kept")
    assert "not supported" in t.client.attempt(f"busybox blkdiscard -s {disk.dev}").stderr
    assert get(t.server, disk.backing) == "kept"


def priority(t):
    """It reaches the device, but no client gets ahead of the server's own I/O."""
    disk = attach(t, ram_disk(t.server, 1))
    for options, wanted in ("-c 2 -n 6", "be,0,6"), ("-c 3", "idle,"), ("-c 1 -n 0", "be,"):
        with watching(t, disk.backing, "block_rq_issue") as requests:
            t.client.run(f"ionice {options} sh -c '{put_command(disk.dev, 'data')}'")
        assert len(requests) == 1 and f" {wanted}" in requests[0], (options, requests)


def identity(t):
    """It follows the device, whatever its name. A RAM disk has none, unless it is given one."""
    def wwid(name, session="s"):
        disk = attach(t, name, session)
        text = disk.read("wwid")
        disk.unmap()
        return text

    attach(t, ram_disk(t.server, 1))
    volume, plain = Linear(t.server), ram_disk(t.server, 1)
    export = Export(t.server, "volume", volume.dev)
    Export(t.server, "named", plain, id="serial-1")
    assert wwid(plain) == ""
    found = [wwid(name) for name in ("volume", "named", loop_device(t), Linear(t.server).dev)]
    assert len({uuid.UUID(text.removeprefix("uuid.")) for text in found}) == 4, found
    assert found[0] == f"uuid.{export.read('uuid')}" == wwid(volume.dev, "other")


def growth(t):
    volume = Linear(t.server, 2)
    disks = [attach(t, volume.dev), attach(t, volume.dev, "reader", access_mode="ro")]
    opener = keep_open(t.client, disks[0].dev)
    volume.resize(6)
    for disk in disks:
        disk.wait_for("size", 6 * 2048)
    assert_reaches(t, disks[0], volume.dev, 6 * 256 - 1)
    assert not any(disks[0].stats.values()), disks[0].stats
    opener.end()


def removal(t):
    """The disk fails, the server lets go of the device, and the session's other disk goes on."""
    doomed, other = (attach(t, ram_disk(t.server, 1)) for _ in range(2))
    keep_open(t.client, doomed.dev)
    t.server.write(f"{NULL_BLK}/{kernel_name(doomed.backing)}/power", 0)
    assert_failed(doomed, "removed")
    assert not can_write(doomed)
    wait_for(lambda: not t.server.exists(opener_dir(doomed.backing)), "the device's release")
    assert_reaches(t, other, other.backing)


def polling(t):
    disk = attach(t, ram_disk(t.server, 1), nr_poll_queues=-1)
    assert (disk.read("queue/io_poll"), disk.read("rnbd/nr_poll_queues")) == ("1", "2")
    report = t.verify(disk, ioengine="io_uring", hipri=1, size="512k", iodepth=4)
    assert report["read"]["io_bytes"] > 0


@case(variants=[SHALLOW])
def features(t):
    yield from parts(t, large_sectors, partitions, flush_and_fua, write_zeroes, secure_erase,
                     priority, identity, growth, removal)


def scsi_disk(t):
    """Limits and an identity as real hardware has them, and its removal under load."""
    t.server.run("modprobe sd_mod\nmodprobe scsi_debug dev_size_mb=16 physblk_exp=3 delay=0 "
                 "lowest_aligned=7 lbpu=1 lbpws=1 unmap_granularity=16 opt_xferlen_exp=4")
    t.defer(t.server.run, "rmmod scsi_debug")
    wait_for(lambda: t.server.exists("/dev/sda"), "the SCSI disk")
    disk = attach(t, "/dev/sda")
    assert_same_limits(t, disk)
    assert disk.read("queue/physical_block_size") == "4096"
    assert disk.read("alignment_offset") == t.server.read("/sys/block/sda/alignment_offset").strip()
    assert disk.read("wwid").startswith("uuid.")
    assert_reaches(t, disk, "/dev/sda")
    t.client.run(f"blkdiscard -fz -l 1M {disk.dev}")
    assert get(t.server, "/dev/sda") == ""

    keep_open(t.client, disk.dev)
    load = t.client.spawn(f"while dd if={disk.dev} of=/dev/null bs=4k iflag=direct; do :; done")
    disk.wait_for_io(4)
    t.server.write("/sys/block/sda/device/delete", 1)
    load.wait()
    assert_failed(disk, "removed")


@case(SINGLE, kernels=["6.1", "6.12"], variants=[SHALLOW])
def hardware(t):
    yield from parts(t, scsi_disk, polling)


@case(SINGLE, kernels=["6.12"], variants=shallow([V2]))
def news_in_a_heartbeat(t):
    growth(t)


@case(SINGLE, kernels=["6.1", "6.12", NEWEST], variants=[SHALLOW], soak=True)
def each_kernel(t):
    """The block layer's interfaces differ between them."""
    yield from parts(t, large_sectors, partitions, flush_and_fua, write_zeroes, secure_erase,
                     identity, growth, removal, scsi_disk, polling)
