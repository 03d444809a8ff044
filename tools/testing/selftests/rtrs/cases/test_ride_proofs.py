# SPDX-License-Identifier: GPL-2.0
"""A disk goes on only if it is what it was. test_ride_power.py has the server's reboots."""

import errno

from block_devices import loop_device as plain_loop_device
from block_devices import map_errno, partition
from diagnostics import StallingDisk
from lab import SINGLE, ram_disk, wait_for
from lab.exports import Export
from lab.ride import await_state, control, sectors_moved, server_stopped, status
from paths import stats
from riding import (OPEN, QUICK, SOON, assert_failed, assert_io_error, first_word, hold,
                    loop_device, read_command, serve, start_io, strand, write_command)
from variants import quick_case


def assert_refused(t, disk, cause, device, come_back):
    """The disk holds. Once it can come back, it must fail without touching the device."""
    jobs = [start_io(disk), start_io(disk, write_command(disk, "wrong"))]
    assert all(job.running for job in jobs)
    before, mark = sectors_moved(t.server, device), t.client.mark()
    come_back()
    assert_failed(disk, cause)
    for job in jobs:
        assert_io_error(job)
    # Nobody has it open now, and still it stays failed.
    assert t.client.write_errno(control(disk, "remap_device"), 1) == errno.ESTALE
    assert t.client.attempt(read_command(disk)).status
    assert status(disk) == ("failed", cause)
    assert sectors_moved(t.server, device) == before
    assert [line for line in t.client.dmesg(mark) if line.startswith("rnbd: ") and cause in line]


def accept(disk):
    disk.client.write(control(disk, "accept"), 1)
    assert status(disk) == OPEN


def pause(export, disk):
    export.pause()
    await_state(disk, "holding")


def redirect(export, device):
    export.device = device
    export.write("device", device)


@quick_case(SINGLE, QUICK)
def swapped_devices(t):
    """Two loop devices trade their files. Devices with no lasting identity are told apart too."""
    files = ["/run/first", "/run/second"]
    served = [serve(t, f"swapped{n}", loop_device(t, file)) for n, file in enumerate(files)]
    for (export, disk), file in zip(served, files):
        t.client.run(write_command(disk, file))
        pause(export, disk)
    for (export, _), file in zip(served, reversed(files)):
        t.server.run(f"losetup -d {export.device}\nlosetup {export.device} {file}")
    for export, disk in served:
        assert_refused(t, disk, "other_device", export.device, export.resume)
    accept(served[0][1])
    assert first_word(served[0][1]) == files[1]

    export, disk = serve(t, "nameless")
    pause(export, disk)
    redirect(export, ram_disk(t.server, 4))
    assert_refused(t, disk, "other_device", export.device, export.resume)


@quick_case(SINGLE, QUICK)
def new_kernel_name(t):
    """It has grown too, which does no harm."""
    export, disk = serve(t, "renamed", loop_device(t, "/run/renamed"))
    t.client.run(write_command(disk, "same"))
    read, old = hold(export, disk), export.device
    with server_stopped(t, export):
        export.device = loop_device(t, "/run/renamed", 8)
        t.server.run(f"losetup -d {old}")
    assert export.device != old and read.wait(SOON).stdout.startswith("same\n")
    assert status(disk) == OPEN and not disk.stats["failures"]


@quick_case(SINGLE, QUICK)
def other_shape(t):
    for cause, change, file, value in (
            ("shrunk", "truncate -s 2M /run/shrunk\nlosetup -c", "size", "4096\n"),
            ("other_block_size", "/usr/sbin/losetup --sector-size 4096",
             "queue/logical_block_size", "4096\n")):
        export, disk = serve(t, cause, loop_device(t, f"/run/{cause}"))
        pause(export, disk)
        t.server.run(f"{change} {export.device}")
        assert_refused(t, disk, cause, export.device, export.resume)
        accept(disk)
        assert t.client.read(f"/sys/block/{disk.name}/{file}") == value
        t.client.run(read_command(disk))


@quick_case(SINGLE, QUICK)
def standby(t):
    """One that only reads does no harm. One that writes is remembered across a reload."""
    export, disk = serve(t, "primary")

    def visit(mode, command):
        wait_for(lambda: not t.server.exists(disk.server_dir), "the server to forget the session")
        visitor = t.map("standby", t.links[:1], export.name, access_mode=mode)
        t.client.run(command(visitor))
        visitor.unmap()

    path = strand(t, disk)
    visit("ro", read_command)
    path.reconnect()
    await_state(disk, "open", SOON)

    for reload in False, True:
        strand(t, disk)
        visit("rw", lambda visitor: write_command(visitor, f"standby{reload}"))
        if reload:
            with server_stopped(t, export):
                pass
        assert_refused(t, disk, "other_writer", export.device, path.reconnect)
        accept(disk)
        assert first_word(disk) == f"standby{reload}"


@quick_case(SINGLE, QUICK)
def writer_of_the_same_sectors(t):
    """It comes through the whole disk, and the partition's export may have an id."""
    whole = Export(t.server, "whole", plain_loop_device(t))
    served = [serve(t, f"part{number}", device, attributes=attributes) for number, (
        device, attributes) in enumerate(zip(partition(t.server, whole.device), ({}, {"id": "b"})))]
    for export, disk in served:
        pause(export, disk)
    with server_stopped(t, whole, *(export for export, _ in served), enable=0):
        pass
    whole.resume()

    # The old records would be believed after the next restart.
    t.server.run("mount -o bind /var/lib/rnbd /var/lib/rnbd\n"
                 "mount -o bind,remount,ro /var/lib/rnbd")
    try:
        assert map_errno(t, "whole", "visitor") == errno.EIO and whole.refusals["ledger"]
    finally:
        t.server.run("umount /var/lib/rnbd")
    t.map("visitor", t.links[:1], "whole").unmap()
    for export, disk in served:
        assert_refused(t, disk, "other_writer", export.device, export.resume)


@quick_case(SINGLE, QUICK)
def writer_on_the_server(t):
    export, disk = serve(t, "local")
    write = f"dd if=/dev/urandom of={export.device} bs=4k count=1 conv=fsync"
    pause(export, disk)
    t.server.run(write)
    assert_refused(t, disk, "other_writer", export.device, export.resume)
    accept(disk)

    pause(export, disk)
    with server_stopped(t, export, enable=0):
        t.server.run(write)
    assert_refused(t, disk, "other_writer", export.device, export.resume)


@quick_case(SINGLE, QUICK)
def lost_record(t):
    """A reader needs none."""
    export, disk = serve(t, "writer")
    other = Export(t.server, "reader", ram_disk(t.server, 4))
    reader = t.map("reader", t.links[:1], "reader", access_mode="ro")
    with server_stopped(t, export, other, enable=0):
        t.server.run("rm /var/lib/rnbd/*")
    assert_refused(t, disk, "no_record", export.device, export.resume)
    other.resume()
    t.client.run(read_command(reader), SOON)


@quick_case(SINGLE, QUICK)
def old_write_in_the_backend(t):
    """If the disk went on, that write could land on top of a later one."""
    backend = StallingDisk(t.server)
    export, disk = serve(t, "stuck", backend.dev)
    with backend.stalled():
        write = start_io(disk, f"{write_command(disk, 'old')}\n{write_command(disk, 'new')}")
        wait_for(lambda: stats(t.server, disk.server_path(t.links[0])).in_flight,
                 "the write to arrive", SOON)
        strand(t, disk).reconnect()
        wait_for(lambda: export.refusals["busy"] > 1, "two attempts to reopen", SOON)
        assert status(disk) == ("holding", "busy") and write.running
        assert not disk.stats["reopens"]
    write.wait(SOON)
    assert first_word(disk) == "new" and disk.stats["resent"] == 1
