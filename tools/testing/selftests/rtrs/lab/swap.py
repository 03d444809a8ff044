# SPDX-License-Identifier: GPL-2.0
"""A client that has no memory to spare, and swaps to a disk as hard as it can."""

import time

from .errors import LabError
from .exports import Export
from .host import wait_for
from .qemu import Machine
from .ride import complaints, sectors_moved, server_stopped
from .rig import Rig
from .rnbd import ram_disk
from .stack import build_program

SMALL_MACHINE = Machine(memory_mib=512)
AVAILABLE_MIB, EXCESS_MIB, SWAP_MIB = 32, 32, 192
BALLAST = "/run/ballast"
# Between two reconnects, so that each one finds the pressure as high as the first did.
CHURN_SECTORS = 512
PATIENCE = 120


class Swapper:
    """Swap over one path. Only the server is watched, since the client may be unable to answer."""

    def __init__(self, rig: Rig) -> None:
        self._rig, client = rig, rig.client
        self._export = Export(rig.server, "swap", ram_disk(rig.server, SWAP_MIB, discard=0))
        self.disk = rig.map("swap", rig.links[:1], "swap")
        self._mark = client.mark()
        # Soft-RoCE and the network card need memory for each packet, as an adapter does not.
        # On so small a machine, one refill of a CPU's own list of free pages takes all of that.
        client.write("/proc/sys/vm/percpu_pagelist_high_fraction", 1024)
        client.write("/proc/sys/vm/min_free_kbytes", 8192)
        client.run(f"cp {build_program('load')}/hog /run\nmkswap {self.disk.dev}\n"
                   f"mkdir -p {BALLAST}\nmount -t ramfs ballast {BALLAST}\n"
                   "echo 3 >/proc/sys/vm/drop_caches")
        client.run(f"dd if=/dev/zero of={BALLAST}/file bs=1M "
                   f"count={self._mib('MemAvailable') - AVAILABLE_MIB}\nswapon {self.disk.dev}")
        # The guest's root is in memory, and can be swapped out too.
        room = self._mib("MemFree", "Cached", "AnonPages") - self._mib("Unevictable")
        self._hog = client.spawn(f"exec /run/hog {room + EXCESS_MIB}")
        self._churn()

    def _mib(self, *names: str) -> int:
        rows = map(str.split, self._rig.client.read("/proc/meminfo").splitlines())
        return sum(int(row[1]) for row in rows if row[0].rstrip(":") in names) // 1024

    def _moved(self) -> tuple[int, int, int]:
        return sectors_moved(self._rig.server, self._export.device)

    def _churn(self) -> float:
        """Wait for some swapping both ways. Returns the longest pause, such as a reconnect."""
        last, since, longest = self._moved(), time.monotonic(), 0.0
        goal = [sectors + CHURN_SECTORS for sectors in last[:2]]

        def done() -> bool:
            nonlocal last, since, longest
            if not self._hog.running:
                self._hog.wait()
            if (moved := self._moved()) != last:
                longest = max(longest, time.monotonic() - since)
                last, since = moved, time.monotonic()
            return last[0] >= goal[0] and last[1] >= goal[1]

        wait_for(done, "the client to swap", PATIENCE, poll=0.02)
        return longest

    def drop_path(self) -> None:
        # Soft-RoCE loses a path by itself whenever it finds no memory for a packet.
        file = f"{self.disk.server_path(self._rig.links[0])}/disconnect"
        wait_for(lambda: not self._rig.server.write_errno(file, 1), "a path to drop", PATIENCE)

    def restart_server(self) -> None:
        with server_stopped(self._rig, self._export):
            pass

    def reconnect(self, count: int) -> list[float]:
        """Both kinds in turn. Returns the longest that swapping has paused after each.

        Fails on a swap error, or if the hog has lost a page or its life.
        """
        seconds = []
        for number in range(count):
            (self.drop_path, self.restart_server)[number % 2]()
            seconds.append(self._churn())
        client = self._rig.client
        kills = [line for line in client.dmesg(self._mark) if "oom-kill" in line]
        if errors := complaints(client, self._mark) + kills:
            raise LabError("\n".join(["swapping failed:", *errors[:10]]))
        return seconds

    def stop(self) -> None:
        self._hog.end()
        self._rig.client.run(f"umount {BALLAST}\nswapoff {self.disk.dev}")
