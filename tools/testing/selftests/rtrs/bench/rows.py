# SPDX-License-Identifier: GPL-2.0
"""The measurements. In the lab both ends share one guest, whose clock counts instructions."""

import re
from collections import Counter
from dataclasses import dataclass

from lab import MAINLINE, OURS
from lab.fio import fio_command, fio_report
from lab.guest import Params
from lab.host import step

from .bed import Bed, Host
from .counts import Counts, Function, Profile
from .subjects import Subject

SPEED_ROWS = (
    *(f"{size}-{way}-qd{depth}" for size, depths in (("4k", (1, 32)), ("128k", (1, 8)))
      for depth in depths for way in ("read", "write")),
    *(f"{size}-{way}-qd{depth}" for size, depth in (("512", 32), ("16k", 8), ("64k", 8))
      for way in ("read", "write")),
    "4k-mix-qd32", "4k-read-qd1-poll", "4k-read-qd32-poll")
MEMORY_ROWS = ("memory-1cpu", "memory-8cpu", "memory-1of128cpu")

PATTERNS: dict[str, Params] = {"read": {"rw": "randread"}, "write": {"rw": "randwrite"},
                               "mix": {"rw": "randrw", "rwmixread": 70}}

# What each call of these functions of soft-RoCE stands for, at either end.
EVENTS = {"packets": "rxe_xmit_packet", "posts": "rxe_post_send", "completions": "rxe_cq_post"}

# Enough that neither fio's whole milliseconds nor the first touch of each buffer counts.
MOST_IOS = 4000
MOST_BYTES = 256 << 20

FURTHER_SESSIONS = 8
IDLE_SECONDS = 30

Figures = dict[str, float]


def _fio(host: Host, device: str, job: Params) -> tuple[float, int]:
    """Returns the IOPS, and how many I/Os there were."""
    report = fio_report(host.run(fio_command(device, job), timeout=600))
    iops, ios = (report["read"][key] + report["write"][key] for key in ("iops", "total_ios"))
    return iops, ios


def _further_sources(subject: Subject, count: int) -> list[str]:
    """Addresses of the lab's first link."""
    sources = [f"{subject.bed.address}{number:02}" for number in range(count)]
    subject.bed.client.run("\n".join(f"ip address replace {source}/24 dev eth0"
                                     for source in sources))
    return sources


@dataclass(frozen=True)
class Speed:
    """Random I/O of one size, at one depth."""

    name: str
    size: int
    pattern: str
    depth: int
    polled: bool
    paths: int
    idle: int
    cpus: int = 1
    possible_cpus: int = 0

    @property
    def scaling(self) -> bool:
        """Such a row compares ours with itself."""
        return self.paths > 1 or self.idle > 0

    @property
    def _job(self) -> Params:
        return {**PATTERNS[self.pattern], "bs": self.size, "iodepth": self.depth,
                **({"ioengine": "io_uring", "hipri": 1} if self.polled else {})}

    def prepare(self, subject: Subject, devices: dict[object, str]) -> str:
        """Returns the device to use. Rows that can share one do."""
        for _ in range(self.idle):
            subject.connect(subject.new_disk())
        if (self.polled, self.paths) not in devices:
            devices[self.polled, self.paths] = subject.connect(
                subject.new_disk(), self.polled,
                _further_sources(subject, self.paths) if self.paths > 1 else ())
        return devices[self.polled, self.paths]

    def time(self, subject: Subject, device: str, seconds: int) -> Figures:
        job: Params = {**self._job, "time_based": 1, "runtime": seconds}
        return {"iops": _fio(subject.bed.client, device, job)[0]}

    def _watch(self, subject: Subject, device: str, counts: Counts,
               limit: int) -> tuple[float, int, Profile]:
        before = counts.snapshot()
        iops, ios = _fio(subject.bed.client, device, {**self._job, "number_ios": limit})
        return iops, ios, counts.between(before, counts.snapshot())

    @property
    def _ios(self) -> int:
        return min(MOST_IOS, MOST_BYTES // self.size)

    def count(self, subject: Subject, device: str, counts: Counts) -> Figures:
        iops, ios, profile = max((self._watch(subject, device, counts, self._ios)
                                  for _ in range(subject.runs if self.depth > 1 else 1)),
                                 key=lambda run: run[0])
        return {"iops": iops, "instructions": 1e9 / iops,
                **{event: profile.calls["rdma_rxe", function] / ios
                   for event, function in EVENTS.items()}}

    def profile(self, subject: Subject, device: str,
                counts: Counts) -> dict[Function, tuple[float, float]]:
        """The instructions and calls of one I/O. A short run stands for fio's start and end."""
        (_, few, short), (_, many, long) = (self._watch(subject, device, counts, limit)
                                            for limit in (self.depth, self._ios))
        extra: Counter[Function] = long.instructions - short.instructions
        return {function: (instructions / (many - few),
                           (long.calls[function] - short.calls[function]) / (many - few))
                for function, instructions in extra.most_common()}


def time_rows(subject: Subject, rows: list[Speed], bed: Bed, seconds: int) -> dict[str, Figures]:
    figures = {}
    devices: dict[object, str] = {}
    try:
        subject.load(bed)
        for row in rows:
            with step(f"{subject.name}: {row.name}"):
                figures[row.name] = row.time(subject, row.prepare(subject, devices), seconds)
    finally:
        subject.unload()
    return figures


def _idle_free_mib(host: Host) -> float:
    """Free memory, with the pages that wait on the CPUs' own lists."""
    zones = host.run(f"sleep {IDLE_SECONDS}\necho 3 >/proc/sys/vm/drop_caches\nsleep 1\n"
                     "cat /proc/zoneinfo", timeout=600)
    pages = re.findall(r"^\s+(?:pages free|count:)\s+(\d+)$", zones, re.MULTILINE)
    return sum(map(int, pages)) * 4096 / 2**20


@dataclass(frozen=True)
class Memory:
    """What each further idle session costs, at both ends, with its block device."""

    name: str
    cpus: int
    possible_cpus: int

    def measure(self, subject: Subject) -> Figures:
        subject.connect(subject.new_disk())
        # More of mainline's would not fit.
        count = 2 if self.possible_cpus and subject.stack == MAINLINE else FURTHER_SESSIONS
        disks = [subject.new_disk() for _ in range(count)]
        before = _idle_free_mib(subject.bed.server)
        for disk in disks:
            subject.connect(disk)
        return {"mib": (before - _idle_free_mib(subject.bed.server)) / len(disks)}


Row = Speed | Memory


def in_order(rows: list[Row], subject: Subject) -> list[Row]:
    """The subject's rows, with those last that leave further sessions."""
    return sorted((row for row in rows
                   if subject.stack == OURS or isinstance(row, Memory) or not row.scaling),
                  key=lambda row: (isinstance(row, Memory), isinstance(row, Speed) and row.idle))


def parse_row(name: str) -> Row:
    number = r"([1-9]\d*)"
    if match := re.fullmatch(f"memory-{number}(?:of{number})?cpu", name):
        return Memory(name, int(match[1]), int(match[2] or 0))
    if match := re.fullmatch(rf"{number}(k?)-({'|'.join(PATTERNS)})-qd{number}(-poll)?"
                             rf"(?:-([1-9]\d?)paths)?(?:-{number}idle)?", name):
        return Speed(name, int(match[1]) * (1024 if match[2] else 1), match[3], int(match[4]),
                     bool(match[5]), int(match[6] or 1), int(match[7] or 0))
    raise ValueError(f"{name}: a row is like 4k-read-qd32, 512-mix-qd1-poll, 4k-read-qd1-8paths, "
                     "4k-read-qd1-200idle, memory-1cpu or memory-1of128cpu")
