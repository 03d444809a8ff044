# SPDX-License-Identifier: GPL-2.0
"""The measurements. Both ends share one guest, whose clock counts instructions."""

import re
from dataclasses import dataclass

from lab import Machine, null_disk
from lab.fio import fio_command, fio_report
from lab.guest import Guest, Params
from lab.rig import Rig

from .subjects import Subject

DEFAULT_ROWS = ("4k-read-qd1", "4k-write-qd1", "4k-read-qd32", "4k-write-qd32",
                "128k-read-qd8", "128k-write-qd8", "memory-1cpu", "memory-8cpu")

PATTERNS: dict[str, Params] = {"read": {"rw": "randread"}, "write": {"rw": "randwrite"},
                               "mix": {"rw": "randrw", "rwmixread": 70}}

# Enough that neither fio's whole milliseconds nor the first touch of each buffer counts.
MOST_IOS = 4000
MOST_BYTES = 256 << 20

FURTHER_SESSIONS = 8
IDLE_SECONDS = 30

Figures = dict[str, float]


def new_disk(rig: Rig) -> str:
    """A disk that does nothing, so that the transport is what costs."""
    return null_disk(rig.server, size=1024, irqmode=0)


@dataclass(frozen=True)
class Speed:
    """Random I/O of one size, at one depth."""

    name: str
    size: int
    pattern: str
    depth: int
    cpus: int = 1

    def _run(self, rig: Rig, device: str) -> Figures:
        job: Params = {**PATTERNS[self.pattern], "bs": self.size, "iodepth": self.depth,
                       "number_ios": min(MOST_IOS, MOST_BYTES // self.size)}
        # An idle guest's clock races, and heartbeats with it: so count in the same script.
        counters = rig.links[0].server.counters
        lines = rig.client.run(f"echo 0 >{counters}/lifespan\ncat {counters}/sent_pkts\n"
                               f"{fio_command(device, job)}\ncat {counters}/sent_pkts",
                               timeout=600).splitlines()
        report = fio_report("".join(lines))
        iops, ios = (report["read"][key] + report["write"][key] for key in ("iops", "total_ios"))
        return {"iops": iops, "instructions": 1e9 / iops,
                "packets": (int(lines[-1]) - int(lines[0])) / ios}

    def measure(self, rig: Rig, subject: Subject, device: str) -> Figures:
        runs = [self._run(rig, device) for _ in range(subject.runs if self.depth > 1 else 1)]
        return max(runs, key=lambda figures: figures["iops"])


def _idle_free_mib(guest: Guest) -> float:
    """Free memory, with the pages that wait on the CPUs' own lists."""
    zones = guest.run(f"sleep {IDLE_SECONDS}\necho 3 >/proc/sys/vm/drop_caches\nsleep 1\n"
                      "cat /proc/zoneinfo", timeout=600)
    pages = re.findall(r"^\s+(?:pages free|count:)\s+(\d+)$", zones, re.MULTILINE)
    return sum(map(int, pages)) * 4096 / 2**20


@dataclass(frozen=True)
class Memory:
    """What each further idle session costs, at both ends, with its block device."""

    name: str
    cpus: int

    def measure(self, rig: Rig, subject: Subject, device: str) -> Figures:
        disks = [new_disk(rig) for _ in range(FURTHER_SESSIONS)]
        before = _idle_free_mib(rig.server)
        for number, disk in enumerate(disks):
            subject.connect(rig, f"idle{number}", disk)
        return {"mib": (before - _idle_free_mib(rig.server)) / len(disks)}


Row = Speed | Memory


def machine(cpus: int) -> Machine:
    return Machine(cpus=cpus, memory_mib=3072, icount=True)


def parse_row(name: str) -> Row:
    if match := re.fullmatch(r"memory-([1-9]\d*)cpu", name):
        return Memory(name, int(match[1]))
    if match := re.fullmatch(rf"([1-9]\d*)(k?)-({'|'.join(PATTERNS)})-qd([1-9]\d*)", name):
        return Speed(name, int(match[1]) * (1024 if match[2] else 1), match[3], int(match[4]))
    raise ValueError(f"{name}: a row is like 4k-read-qd32, 512-mix-qd1 or memory-1cpu")
