# SPDX-License-Identifier: GPL-2.0
"""What the cases of disks that ride through have in common."""

from dataclasses import replace

from lab import UNTIL_STOPPED, VERIFY, Fio, ram_disk, wait_for
from lab.exports import Export
from lab.ride import await_state, complaints, control, status
from paths import Path
from variants import NATIVE, shallow
from workloads import FileSystem

QUICK = shallow([NATIVE])
OPEN = ("open", "none")
# Far less than a disk holds by default, so that its timer cannot be what ends such a wait.
SOON = 60


def serve(t, name, device=None, links=None, attributes=None, **options):
    """Export a device, and map it in a session of the same name."""
    export = Export(t.server, name, device or ram_disk(t.server, 4), **attributes or {})
    return export, t.map(name, links or t.links[:1], name, **options)


def loop_device(t, file, mib=4):
    """One with a lasting identity, a write cache and no FUA. A file that exists is kept."""
    device = t.server.run(f"modprobe loop\ntruncate -s {mib}M {file}\n"
                          f"/usr/sbin/losetup --find --show {file}").strip()
    t.defer(t.server.attempt, f"losetup -d {device}\nrm -f {file}")
    return device


def keep_open(disk):
    job = disk.client.spawn(f"exec 3<>{disk.dev}\necho open\nexec sleep 1d")
    wait_for(job.output, f"{disk.dev} to be opened")
    return job


def read_command(disk):
    return f"dd if={disk.dev} bs=4k count=1 iflag=direct status=none"


def write_command(disk, word):
    return f"yes {word} | dd of={disk.dev} bs=4k count=1 iflag=fullblock oflag=direct status=none"


def first_word(disk):
    return disk.client.run(read_command(disk)).split("\n")[0]


def start_io(disk, command=None):
    """Start a command, by default a read, and wait until the disk has its request or it ends."""
    job = disk.client.spawn(command or read_command(disk))
    wait_for(lambda: disk.client.attempt("grep -q '(dd) D' /proc/[0-9]*/stat").status == 0
             or not job.running, "a request")
    return job


def hold(export, disk, command=None):
    """Pause the export, and start I/O that has to wait for it."""
    export.pause()
    assert await_state(disk, "holding") == "paused"
    job = start_io(disk, command)
    assert job.running, job.errors()
    return job


def assert_io_error(job):
    result = job.wait(SOON, check=False)
    assert result.status and "Input/output error" in result.stderr, result


def assert_failed(disk, cause):
    assert await_state(disk, "failed", SOON) == cause, status(disk)
    assert disk.client.read(control(disk, "state")) == "closed\n"


def strand(t, disk):
    """Take a disk's only path away until it is reconnected by hand, and let both ends give up."""
    path = Path(t, disk, t.links[0])
    t.client.write(f"{disk.client_dir}/resume_timeout_ms", 100)
    t.server.wait_for(f"{disk.server_dir}/resume_timeout_ms", "100")
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    t.server.start_write(f"{path.server_dir}/disconnect", 1)
    assert await_state(disk, "holding") == "outage"
    return path


class Database:
    """ext4 under two verified loads, both of which call fsync."""

    def __init__(self, t, export, disk):
        self._t, self._disk, self._mark = t, disk, t.client.mark()
        self._files = FileSystem(t, replace(disk, backing=export.device))
        self._fio = Fio(t.client, "/mnt/table", **{**VERIFY, **UNTIL_STOPPED, "size": "1m",
                                                   "iodepth": 4, "fsync": 8, "verify_backlog": 8})
        wait_for(lambda: t.client.exists("/mnt/table") or not self._fio.job.running, "fio's file")
        self.goes_on()

    def goes_on(self):
        await_state(self._disk, "open")
        self._disk.wait_for_io(40)
        if not self._fio.job.running:
            self._fio.wait()

    def check(self):
        """Nothing has failed, and the server's device has a sound file system with the files."""
        assert self._fio.stop()["read"]["io_bytes"]
        assert not self._disk.stats["failures"]
        assert not complaints(self._t.client, self._mark)
        self._files.check()
