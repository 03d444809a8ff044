# SPDX-License-Identifier: GPL-2.0
"""I/O that checks its own results, for cases to run while they do harm."""

import itertools

from lab import ram_disk, wait_for

# fio keeps below this offset, and the discards come after it.
FIO_MIB = 48

# The most that a large request has, and each of its blocks.
LARGE, BLOCK = 1 << 20, 128 << 10

_numbers = itertools.count()


def caching_disk(t, mib=64):
    """A RAM disk with a write cache, so that it is sent flushes."""
    return ram_disk(t.server, mib, cache_size=mib)


def largest_io(disk):
    return int(disk.client.read(f"/sys/block/{disk.name}/queue/max_hw_sectors_kb")) * 1024


def largest_request(disk):
    """Of the ordinary ones, which are never refused."""
    if (largest := largest_io(disk)) == LARGE:
        return int(disk.client.read(f"{disk.client_dir}/max_io_size"))
    return largest


def every_size(disk):
    """fio's options for requests from one sector to the largest, with flushes between."""
    largest = largest_request(disk)
    shares = {512: 25, 1536: 15, 4096: 25, 4608: 15, 33280: 10, largest - 512: 4, largest: 4,
              2 * BLOCK + 512: 2}
    return {"bsrange": None, "size": f"{FIO_MIB}m", "fsync": 16, "verify_backlog": 16,
            "bssplit": ":".join(f"{size}/{share}" for size, share in shares.items())}


def flushes_and_discards(t, disk):
    """How many of each the server's device has done."""
    fields = t.server.read(f"/sys/block/{disk.backing.removeprefix('/dev/')}/stat").split()
    return int(fields[15]), int(fields[11])


def round_trip(disk, requests=4):
    """Write some of the largest requests and read them back: cheaper than starting fio."""
    dd = f"dd bs={largest_request(disk)} count={requests} status=none"
    disk.client.run(f"{dd} if=/dev/urandom of=/run/sent iflag=fullblock\n"
                    f"{dd} if=/run/sent of={disk.dev} oflag=direct\n"
                    f"{dd} if={disk.dev} iflag=direct | cmp - /run/sent")


class Loop:
    """Shell commands, repeated in the background until stopped. $round counts from 1."""

    def __init__(self, guest, body, before=""):
        self._guest = guest
        self._stop = f"/run/loop{next(_numbers)}.stop"
        self._job = guest.spawn(f"{before}\nround=0\nuntil [ -e {self._stop} ]; do\n"
                                f"round=$((round + 1))\n{body}\necho $round\ndone")

    def stop(self):
        """Fail if a command did; else return the number of rounds, at least 1."""
        wait_for(lambda: self._job.output() or not self._job.running, "a first round")
        self._guest.create(self._stop)
        return int(self._job.wait().stdout.split()[-1])


def discard_loop(disk):
    """Write two blocks, discard the first, and expect zeroes there and data after."""
    block = FIO_MIB * 256
    return Loop(disk.client, before="head -c 8192 /dev/urandom >/run/full\n"
                "{ head -c 4096 /dev/zero; tail -c 4096 /run/full; } >/run/holed",
                body=f"dd if=/run/full of={disk.dev} bs=4k seek={block} oflag=direct status=none\n"
                f"busybox blkdiscard -o {block * 4096} -l 4096 {disk.dev}\n"
                f"dd if={disk.dev} bs=4k skip={block} count=2 iflag=direct status=none |\n"
                "cmp - /run/holed")


class FileSystem:
    """ext4 on a disk, with files created, synced and deleted until check() is called."""

    def __init__(self, t, disk):
        self._t, self._disk = t, disk
        t.client.run(f"mkfs.ext4 -q -b 4096 -N 128 -J size=4 -E lazy_journal_init=1 {disk.dev}\n"
                     f"mount -t ext4 -o discard {disk.dev} /mnt")
        self._loop = Loop(t.client, before="head -c 50000 /dev/urandom >/run/file",
                          body="dd if=/run/file of=/mnt/$round bs=64k conv=fsync status=none\n"
                          "rm -f /mnt/$((round - 8))")

    def check(self):
        """Check the file system, and its files, on the server's own device."""
        rounds = self._loop.stop()
        self._t.client.run("umount /mnt")
        self._disk.unmap()
        self._t.server.run(f"e2fsck -fn {self._disk.backing}\n"
                           f"mount -t ext4 -o ro {self._disk.backing} /mnt")
        original = self._t.client.read_bytes("/run/file")
        for name in range(max(1, rounds - 7), rounds + 1):
            assert self._t.server.read_bytes(f"/mnt/{name}") == original, name
