# SPDX-License-Identifier: GPL-2.0
"""Devices to export, small reads and writes, and cases that are made of several checks."""

import itertools
import traceback

from lab import LabError, Outcome, Variant, exports, ram_disk, rnbd, wait_for

CLIENT_CTL = "/sys/class/rnbd-client/ctl"
SERVER_CTL = "/sys/class/rnbd-server/ctl"

# An emulator sets short queues up much faster.
SHALLOW = Variant(server_params={"sess_queue_depth": 16}, name="ours")

_numbers = itertools.count()


def parts(t, *checks):
    """Run each function as a subtest. They share the modules, but no disk, export or process."""
    for check in checks:
        jobs = {guest: len(guest.jobs) for guest in t.guests}
        try:
            check(t)
            yield Outcome(check.__name__, True, "")
        except (AssertionError, OSError, LabError):
            yield Outcome(check.__name__, False, traceback.format_exc())
        for guest, first in jobs.items():
            for job in guest.jobs[first:]:
                if job.running:
                    job.end()
        for guest in t.guests:
            rnbd.unmap_all(guest)
        exports.remove_all(t.server)
        wait_for(lambda: not t.server.exists(f"{SERVER_CTL}/devices/*"), "the devices' release")


def reload_server(t, **params):
    """Give rnbd-server these parameters, and no others."""
    t.server.rmmod("rnbd-server")
    t.server.insmod("rnbd-server", **params)


def attach(t, name, session="s", **options):
    """Map an export or a device over one link."""
    return t.map(session, t.links[:1], name, **options)


def map_errno(t, name, session="s", **options):
    """Why a map fails, as it must."""
    try:
        attach(t, name, session, **options)
    except OSError as error:
        return error.errno
    raise AssertionError(f"session {session} has mapped {name} with {options}")


def assert_refused(t, error, reason, name, session="s", **options):
    """A map fails with this errno, and the server says why."""
    assert (seen := map_errno(t, name, session, **options)) == error, (name, session, seen)
    said = t.server.read(f"{SERVER_CTL}/last_refusal").split()
    assert (said[0], said[-1]) == (reason, name), said


def assert_failed(disk, cause):
    disk.wait_for("rnbd/detailed_state", "failed")
    assert (seen := (disk.read("rnbd/state"), disk.read("rnbd/cause"))) == ("closed", cause), seen
    assert not can_read(disk)


def kernel_name(device):
    return device.removeprefix("/dev/")


def opener_dir(device, session="s"):
    """The directory that the server has while a session has a device open."""
    return f"{SERVER_CTL}/devices/{kernel_name(device)}/sessions/{session}"


def put_command(device, text, block=0):
    return (f"printf {text} | dd of={device} bs=4k seek={block} conv=sync,notrunc oflag=direct "
            "status=none")


def put(guest, device, text, block=0):
    """Write a word into a block of 4 KiB, past the page cache."""
    guest.run(put_command(device, text, block))


def get(guest, device, block=0):
    return guest.run(f"dd if={device} bs=4k skip={block} count=1 iflag=direct").rstrip("\0")


def can_read(disk):
    return not disk.client.attempt(f"dd if={disk.dev} bs=4k count=1 iflag=direct").status


def can_write(disk, text="forbidden"):
    return not disk.client.attempt(put_command(disk.dev, text)).status


def assert_reaches(t, disk, device, block=0):
    """What is written to the disk is on this device of the server, and can be read back."""
    word = f"word{next(_numbers)}"
    put(disk.client, disk.dev, word, block)
    assert (seen := (get(t.server, device, block), get(disk.client, disk.dev, block))) == (
        word, word), seen


def keep_open(guest, device):
    """Start a process that has the device open until its end()."""
    job = guest.spawn(f"exec 3<{device}\necho open\nexec sleep 1d")
    assert wait_for(lambda: job.output() or job.errors(), f"{device} to be opened") == "open\n"
    return job


def partition(guest, device):
    """Give a device two partitions of 4 MiB, from 1 MiB on. Returns their devices."""
    guest.run(f"printf '1M,4M\\n5M,4M\\n' | sfdisk -q --no-reread --no-tell-kernel {device}\n"
              f"blockdev --rereadpt {device}")
    return f"{device}p1", f"{device}p2"


def loop_device(t, file=None, options=""):
    """A loop device of the server: by default on a new file of 16 MiB."""
    script = "modprobe loop\n"
    if not file:
        file = f"/run/loop{next(_numbers)}.img"
        script += f"truncate -s 16M {file}\n"
    device = t.server.run(f"{script}/usr/sbin/losetup -f --show -P {options} {file}").strip()
    t.defer(t.server.run, f"losetup -d {device}")
    return device


class Linear:
    """A device-mapper volume on a RAM disk of at least 16 MiB, to be resized or suspended."""

    def __init__(self, guest, mib=16):
        self._guest, self._name = guest, f"linear{next(_numbers)}"
        self._below = ram_disk(guest, max(mib, 16))
        guest.run(f"modprobe dm-mod\n{self._command('create')} -u {self._name} {self._table(mib)}")
        self.dev, = (f"/dev/{file.split('/')[3]}" for file in guest.glob("/sys/block/dm-*/dm/name")
                     if guest.read(file).strip() == self._name)

    def _command(self, verb):
        return f"dmsetup {verb} --noudevsync {self._name}"

    def _table(self, mib):
        return f"--table '0 {mib * 2048} linear {self._below} 0'"

    def resize(self, mib):
        self._guest.run(f"{self._command('load')} {self._table(mib)}\n{self._command('resume')}")

    def suspend(self):
        self._guest.run(f"{self._command('suspend')} --nolockfs")

    def resume(self):
        self._guest.run(self._command("resume"))
