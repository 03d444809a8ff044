# SPDX-License-Identifier: GPL-2.0
"""Our RNBD and the kernel's, over our RTRS and mainline's. test_interop has the other pairings."""

import errno

from block_devices import (assert_reaches, attach, can_read, can_write, get, map_errno, parts,
                           put)
from lab import MAINLINE, MIXED, NEWEST, OURS, PAIR, Variant, case, ram_disk, wait_for
from lab.exports import Export
from variants import shallow
from workloads import caching_disk, every_size, flushes_and_discards, largest_request

KERNELS = ["6.1", "6.12", NEWEST]


def pairings(*ends):
    return shallow([Variant(client, server, name=f"{client}-{server}") for client, server in ends],
                   16)


PAIRINGS = pairings((OURS, OURS), (OURS, MIXED), (MIXED, OURS), (MIXED, MIXED), (MIXED, MAINLINE),
                    (MAINLINE, MIXED))


@case(PAIR, kernels=KERNELS, variants=PAIRINGS)
def data(t):
    """Writers of four sizes at once, a flush and a discard, all checked on the server's device."""
    disk = attach(t, caching_disk(t, 8))
    sizes = (512, 4608, 33280, largest_request(disk))
    regions = [f"bs={size} count=4 status=none" for size in sizes]
    t.client.run("".join(
        f"dd if=/dev/urandom of=/run/sent{n} {region} iflag=fullblock\n"
        f"dd if=/run/sent{n} of={disk.dev} {region} seek=16 oflag=direct conv=fsync &\np{n}=$!\n"
        for n, region in enumerate(regions)) + "wait $p0; wait $p1; wait $p2; wait $p3")
    sent = t.client.run("cat /run/sent[0-3] | md5sum")
    for guest, device in (t.client, disk.dev), (t.server, disk.backing):
        reads = "".join(f"dd if={device} {region} skip=16 iflag=direct\n" for region in regions)
        assert guest.run(f"{{ {reads} }} | md5sum") == sent, guest.name

    put(t.client, disk.dev, "doomed")
    t.client.run(f"busybox blkdiscard -l 4096 {disk.dev}")
    assert get(t.server, disk.backing) == ""
    assert all(flushes_and_discards(t, disk))
    if t.variant.client == OURS:
        assert disk.read("rnbd/proves") == str(int(t.variant.server == OURS))
    disk.unmap()
    wait_for(lambda: not t.client.exists(disk.client_dir), "the session to end")


@case(PAIR, kernels=KERNELS, variants=PAIRINGS, soak=True)
def random_load(t):
    disk = t.map(backing=caching_disk(t))
    assert t.verify(disk, **{**every_size(disk), "size": "8m"})["read"]["io_bytes"] > 0


def grants_hold(t):
    """This client hears of no change, so it is the server that stops its requests."""
    address = t.links[0].client.address()
    export = Export(t.server, "data", ram_disk(t.server, 1), {address: "read"})
    assert map_errno(t, "data") == errno.EACCES
    export.grant(address, "write")
    disk = attach(t, "data")
    put(t.client, disk.dev, "before")
    export.grant(address, "read")
    assert not can_write(disk)
    assert t.client.attempt(f"busybox blkdiscard {disk.dev}").status
    assert get(t.server, export.device) == "before"
    disk.unmap()

    disk = attach(t, "data", access_mode="ro")
    assert get(t.client, disk.dev) == "before"
    export.revoke(address)
    assert not can_read(disk)
    assert map_errno(t, "data", "another", access_mode="ro") == errno.ENOENT


def ids_reused(t):
    """A closed disk's requests, and its close, do not reach the session's next one."""
    closed, fresh = (Export(t.server, name, ram_disk(t.server, 1)) for name in ("old", "new"))
    old = attach(t, "old")
    closed.remove()
    new = attach(t, "new")
    assert not can_write(old)
    assert get(t.server, fresh.device) == ""
    old.unmap()
    assert_reaches(t, new, fresh.device)


def size_is_checked(t):
    """This client takes any size that it is told."""
    export = Export(t.server, "data", ram_disk(t.server, 1))
    disk = attach(t, "data")
    t.client.write(f"/sys/block/{disk.name}/rnbd/resize", 4096)
    assert t.client.attempt(f"dd if={disk.dev} bs=4k skip=256 count=1 iflag=direct").status
    assert export.refusals["out_of_range"] == 1
    assert_reaches(t, disk, export.device, 255)


@case(PAIR, kernels=["6.12"], variants=pairings((MIXED, OURS)))
@case(PAIR, kernels=["6.12"], variants=pairings((MAINLINE, OURS)), soak=True)
def exports_for_the_kernels_client(t):
    yield from parts(t, grants_hold, ids_reused, size_is_checked)
