# SPDX-License-Identifier: GPL-2.0
"""The measurements. In the lab both ends share one guest, whose clock counts instructions."""

import re
from dataclasses import dataclass

from lab import MAINLINE, OURS
from lab.fio import fio_command, fio_report
from lab.guest import Params
from lab.host import step

from .bed import Bed, Host
from .counts import DRIVERS, OWNERS, Counts, Profile
from .subjects import Subject

SPEED_ROWS = (
    *(f"{size}-{way}-qd{depth}"
      for size, depths in (("4k", (1, 32)), ("128k", (1, 8)), ("512", (32,)), ("16k", (8,)),
                           ("64k", (8,)), ("1m", (1, 4)))
      for depth in depths for way in ("read", "write")),
    "4k-mix-qd32", "4k-read-qd1-poll", "4k-read-qd32-poll")
LOAD_ROWS = ("4k-fsync-qd1", "4k-read-qd1-bulk", "4k-read-qd32-batch", "4k-write-qd32-batch",
             "4k-read-qd32-8jobs", "4k-write-qd32-8jobs")
MEMORY_ROWS = ("memory-1cpu", "memory-8cpu", "memory-1of128cpu")

UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20}
SWEEP_SIZES = {"512": 512, "4k": 4 << 10, "7680": 7680, "12k": 12 << 10, "24k": 24 << 10,
               "36k": 36 << 10, "64k": 64 << 10, "128k": 128 << 10, "1m": 1 << 20}
SWEEP_DEPTHS = (1, 2, 5, 11, 32, 128)
SWEEP_PATTERNS = ("read", "write", "mix")
# With more data than this in flight, a row takes long and shows nothing new.
SWEEP_BYTES = 8 << 20
SWEEP_ROWS = tuple(f"{name}-{way}-qd{depth}" for name, size in SWEEP_SIZES.items()
                   for depth in SWEEP_DEPTHS for way in SWEEP_PATTERNS
                   if size * depth <= SWEEP_BYTES)

PATTERNS: dict[str, Params] = {
    "read": {"rw": "randread"}, "write": {"rw": "randwrite"},
    "mix": {"rw": "randrw", "rwmixread": 70},
    # Appends to a file, as a database's log does.
    "fsync": {"rw": "write", "ioengine": "psync", "direct": 0, "fsync": 1, "size": "32m",
              "fallocate": "none", "unlink": 1}}
BULK_JOB = "--name=bulk --rw=write --bs=1m --iodepth=4 --time_based --runtime=1h --new_group"

# What each call of these functions stands for, at either end. The plugin counts the rest.
EVENTS = {"packets": ("rxe_xmit_packet",), "doorbells": ("rxe_post_send",),
          "work requests": (), "completions": ("rxe_cq_post",),
          "interrupts": ("ib_cq_completion_softirq", "ib_cq_completion_workqueue"),
          "registrations": ("rxe_reg_fast_mr",)}

# Enough that neither fio's whole milliseconds nor the first touch of each buffer counts.
MOST_IOS = 4000
MOST_BYTES = 48 << 20
LEAST_ROUNDS = 16
# For the rows in which each I/O waits long.
FEW_IOS = 300

FURTHER_SESSIONS = 8
IDLE_SECONDS = 30

Figures = dict[str, float]


def _per_io(profile: Profile, ios: int) -> Figures:
    """What an I/O costs the two hosts, and what it asks of their adapters."""
    totals = profile.totals.copy()
    for (owner, module, _), count in profile.instructions.items():
        totals[OWNERS[owner]] += count
        if module in DRIVERS:
            totals[f"{OWNERS[owner]} driver"] += count
    for (_, _, name), count in profile.calls.items():
        totals.update({event: count for event, names in EVENTS.items() if name in names})
    return {key: count / ios for key, count in {**dict.fromkeys(EVENTS, 0), **totals}.items()}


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
    bulk: bool
    batched: bool
    paths: int
    idle: int
    cpus: int
    possible_cpus: int = 0

    @property
    def scaling(self) -> bool:
        """Such a row compares ours with itself."""
        return self.paths > 1 or self.idle > 0

    def prepare(self, subject: Subject, devices: dict[object, str]) -> str:
        """Returns the file to use. Rows that can share one do."""
        for _ in range(self.idle):
            subject.connect(subject.new_disk())
        kind = self.polled, self.paths, self.pattern == "fsync"
        if kind in devices:
            return devices[kind]
        if self.pattern == "fsync":
            disk = subject.new_disk(size=128, memory_backed=1, cache_size=64)
            devices[kind] = f"{subject.mount(subject.connect(disk))}/log"
        else:
            devices[kind] = subject.connect(
                subject.new_disk(), self.polled,
                _further_sources(subject, self.paths) if self.paths > 1 else ())
        return devices[kind]

    def _fio(self, subject: Subject, device: str, limits: Params) -> Figures:
        job: Params = {**PATTERNS[self.pattern], "bs": self.size, "iodepth": self.depth, **limits}
        if self.polled:
            job |= {"ioengine": "io_uring", "hipri": 1}
        if self.bulk:
            # Or the reads could be over before the stream has begun.
            job |= {"startdelay": "200ms"}
        if self.batched:
            job |= {"iodepth_batch_submit": self.depth, "iodepth_batch_complete_max": self.depth}
        if self.cpus > 1:
            job |= {"numjobs": self.cpus, "cpus_allowed": f"0-{self.cpus - 1}",
                    "cpus_allowed_policy": "split"}
        command = fio_command(device, job)
        if self.bulk:
            command += (f" --exitall --exit_what=all {BULK_JOB} --filename={device} "
                        "--ioengine=libaio --direct=1 --thread")
        report = fio_report(subject.bed.client.run(command, timeout=1200))
        figures = {key: report["read"][key] + report["write"][key] for key in ("iops", "total_ios")}
        if self.bulk:
            return {"total_ios": figures["total_ios"],
                    "p99_us": report["read"]["clat_ns"]["percentile"]["99.000000"] / 1000}
        return figures

    def time(self, subject: Subject, device: str, seconds: int) -> Figures:
        return self._fio(subject, device, {"time_based": 1, "runtime": seconds})

    def _watch(self, subject: Subject, device: str, counts: Counts,
               limit: int) -> tuple[Figures, Profile]:
        before = counts.snapshot()
        figures = self._fio(subject, device, {"number_ios": limit})
        return figures, counts.between(before, counts.snapshot())

    @property
    def _ios(self) -> int:
        """Of each job."""
        if self.bulk or self.pattern == "fsync":
            return FEW_IOS
        # A shallow queue is slow, so fewer I/Os fill as many milliseconds.
        most = min(MOST_IOS, MOST_IOS * (self.depth + 2) // 8, MOST_BYTES // self.size)
        return max(most, LEAST_ROUNDS * self.depth) // (2 if self.cpus > 1 else 1)

    def profile(self, subject: Subject, device: str,
                counts: Counts) -> tuple[Figures, Profile, int]:
        """Returns fio's figures, and what so many I/Os took.

        A short run comes first. It stands for fio's start and end, and fills the caches.
        """
        few, short = self._watch(subject, device, counts, self.depth)
        many, long = max((self._watch(subject, device, counts, self._ios)
                          for _ in range(subject.runs if self.depth > 1 else 1)),
                         key=lambda run: run[0].get("iops", 0))
        return many, long - short, int(many.pop("total_ios") - few["total_ios"])

    def count(self, subject: Subject, device: str, counts: Counts) -> Figures:
        if self.bulk:
            return {"p99_us": self._fio(subject, device, {"number_ios": self._ios})["p99_us"]}
        figures, profile, ios = self.profile(subject, device, counts)
        return {**figures, **_per_io(profile, ios)}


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
    if match := re.fullmatch(rf"{number}([km]?)-({'|'.join(PATTERNS)})-qd{number}(-poll)?(-bulk)?"
                             rf"(-batch)?(?:-([1-9]\d?)paths)?(?:-{number}idle)?"
                             rf"(?:-{number}jobs)?", name):
        return Speed(name, int(match[1]) * UNITS[match[2]], match[3], int(match[4]), bool(match[5]),
                     bool(match[6]), bool(match[7]), int(match[8] or 1), int(match[9] or 0),
                     int(match[10] or 1))
    raise ValueError(f"{name}: a row is like 4k-read-qd32, 512-mix-qd1-poll, 4k-fsync-qd1, "
                     "4k-read-qd1-bulk, 4k-read-qd32-batch, 4k-read-qd1-8paths, "
                     "4k-read-qd1-200idle, 1m-write-qd4-8jobs, memory-1cpu or memory-1of128cpu")
