# SPDX-License-Identifier: GPL-2.0
"""The data disks of a server that loses its power, and a writer whose promises the host checks."""

import itertools
import re
import struct

from lab import Variant, build_program, wait_for
from lab.exports import Export
from lab.ride import control

BLOCK = 4096

# Nothing tells a client of a power cut. With the defaults, each would cost half a minute.
WATCHFUL = Variant(client_params={"heartbeat_timeout_ms": 1500},
                   server_params={"sess_queue_depth": 32})

_stamps = itertools.count(1)


class Volume:
    """A data disk, exported and mapped. All share one session."""

    def __init__(self, t, number, cached=False, **attributes):
        self._t, self.number, self._cached = t, number, cached
        self._attributes = {"id": f"cached{number}", **attributes} if cached else attributes
        self.serve()
        self.disk = t.map("s", t.links, self.export.name)

    def serve(self, device=None):
        """Export it, as must be done after each cut."""
        find = self._t.caching_disk if self._cached else self._t.plain_disk
        self.export = Export(self._t.server, f"volume{self.number}", device or find(self.number),
                             **self._attributes)

    def accept(self):
        self._t.client.write(control(self.disk, "accept"), 1)


class Scribe:
    """load/scribe.c on a volume. Without sync_ms it never calls fsync."""

    def __init__(self, t, volume, sync_ms=0, seed=0):
        self._image, self._stamp = t.image(volume.number), seed % 1000 * 1000000 + next(_stamps)
        self.job = t.client.spawn(
            f"exec {build_program('load')}/scribe {volume.disk.dev} {self._stamp} {sync_ms}")
        assert self.passes("synced" if sync_ms else "written", 0), self.job.errors()

    def count(self, what):
        """How many blocks are "written", or "synced"."""
        return max(map(int, re.findall(rf"^{what} (\d+)\n", self.job.output(), re.M)), default=0)

    def passes(self, what, count):
        """Wait until it gets beyond a count, or fails. Returns whether it got there."""
        wait_for(lambda: self.count(what) > count or not self.job.running,
                 f"more than {count} blocks to be {what}", poll=0.05)
        return self.count(what) > count

    def missing(self, count):
        """Those of the first blocks that are not on the durable medium."""
        with open(self._image, "rb") as image:
            return [number for number in range(count) if image.read(BLOCK) !=
                    struct.pack("<II", number, self._stamp) * (BLOCK // 8)]

    def stop(self):
        self.job.end()
