# SPDX-License-Identifier: GPL-2.0
"""A first run on two real machines: functional checks and the benchmark, in one report."""

import argparse
import ipaddress
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab import MAINLINE, OURS, ROOT, VERIFY, LabError, host, say, wait_for
from lab.fio import fio_command, fio_report
from lab.guest import Params
from lab.tour import exiting_on_failure

from .bed import Bed, Host, real_bed
from .rows import SPEED_ROWS, Speed, parse_row, time_rows
from .subjects import NVME, Rtrs, parse_subject
from .table import Results, add_ratios, render

FAILURES = (LabError, subprocess.TimeoutExpired)
KERNEL_REPORT = re.compile(r"\b(BUG|WARNING|UBSAN|DMAR|DMA-API):|IO_PAGE_FAULT|blocked for more")
DISK_MIB = 256

SURVEY = """
    uname -srvm
    echo CPUs: $(cat /sys/devices/system/cpu/online) of $(cat /sys/devices/system/cpu/possible)
    echo IOMMUs: $(ls /sys/class/iommu)
    grep MemTotal /proc/meminfo
    grep -oE '[^ ]*(iommu|swiotlb)[^ ]*' /proc/cmdline
    cd /sys/class/infiniband
    grep -s . */fw_ver */hca_type */board_id */device/numa_node */ports/*/link_layer \\
        */ports/*/rate */ports/*/state
    grep -s '^[1-9]' */hw_counters/* */ports/*/hw_counters/*
"""


class Session:
    """A RAM disk of the server's, mapped over a path to each of its addresses."""

    def __init__(self, subject: Rtrs, further: Sequence[str], seconds: int) -> None:
        self.client, self.server, self._seconds = subject.bed.client, subject.bed.server, seconds
        self.backing = subject.new_disk(size=DISK_MIB, memory_backed=1)
        self.device = subject.connect(self.backing, polled=True)
        self.name = self.client.run(
            f"cat /sys/block/{self.device.removeprefix('/dev/')}/rnbd/session").strip()
        self.directory = f"/sys/class/rtrs-client/{self.name}"
        for address in further:
            self.client.run(f"echo ip:{address} >{self.directory}/add_path")
        self.client.run(f"echo round-robin >{self.directory}/mpath_policy")
        self.native = self.client.run(f"cat {self.directory}/protocol") == "native\n"
        self.paths = self.client.run(f"ls {self.directory}/paths").split()

    def verify(self, beside: str = ":", **options: object) -> None:
        """Write and check data, while a script runs on the client."""
        job: Params = {**VERIFY, "bsrange": "512-512k", "time_based": 1,
                       "runtime": self._seconds, **options}
        # In a shell of its own, or the signal of fio's end would interrupt a write to sysfs.
        output = self.client.run(f"{fio_command(self.device, job)} &\n({beside})\nwait $!")
        if not fio_report(output)["read"]["io_bytes"]:
            raise LabError("fio has checked nothing")


def every_size(session: Session) -> None:
    session.verify()


def unaligned_buffers(session: Session) -> None:
    session.verify(iomem_align=512)


def polled(session: Session) -> None:
    session.verify(ioengine="io_uring", hipri=1)


def data_at_the_server(session: Session) -> None:
    job: Params = {**VERIFY, "bsrange": "4k-512k", "rw": "write", "size": "32m",
                   "verify_backlog": None}
    session.client.run(fio_command(session.device, {**job, "do_verify": 0}))
    ends = ((session.client, session.device), (session.server, session.backing))
    if len({end.run(f"dd if={device} bs=1M count=32 iflag=direct | md5sum")
            for end, device in ends}) > 1:
        raise LabError("the client and the server read different data")


def every_cpu(session: Session) -> None:
    cpus = int(session.client.run("nproc"))
    share = f"{DISK_MIB * 1024 // cpus // 64 * 64}k"
    session.verify(f"echo 100 >{session.directory}/connection_idle_ms", numjobs=cpus, size=share,
                   offset_increment=share, bsrange="512-32k", cpus_allowed=f"0-{cpus - 1}",
                   cpus_allowed_policy="split")
    if session.native:
        wait_for(lambda: set(session.client.run(f"cat {session.directory}/paths/*/connections")
                             .split()) == {"2"}, "idle connections to close", 30)


def no_path_was_lost(session: Session) -> None:
    if lost := session.client.run(f"grep -vx none {session.directory}/paths/*/last_outage || :"):
        raise LabError(lost)


def reconnects_under_load(session: Session) -> None:
    session.verify("".join(f"sleep 0.3\necho 1 >{session.directory}/paths/{path}/reconnect\n"
                           for path in session.paths * 5))


def checks_for(session: Session) -> Iterator[Callable[[Session], None]]:
    yield from (every_size, unaligned_buffers, polled, data_at_the_server, every_cpu,
                no_path_was_lost)
    # Only the native protocol can do without its last path.
    if session.native or len(session.paths) > 1:
        yield reconnects_under_load


class Report:
    """A file that grows as the run goes on, so that one which hangs leaves something to send."""

    def __init__(self, path: Path) -> None:
        self._path, self.failures = path, 0
        path.write_text("")

    def add(self, title: str, text: str) -> None:
        with open(self._path, "a") as file:
            file.write(f"== {title}\n{text.rstrip()}".rstrip() + "\n\n")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        verdict, detail = "ok", ""
        try:
            yield
        except FAILURES as error:
            verdict, detail = "FAILED", str(error)
            self.failures += 1
        say(f"{verdict}: {name}")
        self.add(f"{verdict}: {name}", detail)


def check(report: Report, bed: Bed, protocol: str, args: argparse.Namespace) -> None:
    subject = Rtrs(f"{OURS}:clt.protocol={protocol}")
    with report.step(f"{protocol}: loading, mapping and unloading"):
        try:
            subject.load(bed)
            session = Session(subject, args.address[1:], args.seconds)
            for function in checks_for(session):
                with report.step(f"{protocol}: {function.__name__.replace('_', ' ')}"):
                    function(session)
        finally:
            subject.unload()


def measure(report: Report, bed: Bed, args: argparse.Namespace) -> None:
    rows = [row for row in map(parse_row, args.rows.split(",")) if isinstance(row, Speed)]
    results: Results = {row.name: {} for row in rows}
    for name in args.subjects.split(","):
        with report.step(f"benchmark of {name}"):
            for row, figures in time_rows(parse_subject(name), rows, bed, args.seconds).items():
                results[row][name] = figures
    add_ratios(results)
    report.add("Speed", render(results, "IOPS"))


def _log(end: Host) -> list[str]:
    return end.run("dmesg").splitlines()


def run(report: Report, bed: Bed, args: argparse.Namespace) -> None:
    ends = {"client": bed.client, "server": bed.server}
    earlier = {name: set(_log(end)) for name, end in ends.items()}
    report.add("Source", host.run("git", "-C", ROOT, "describe", "--always", "--dirty",
                                  check=False).stdout)
    for name, end in ends.items():
        report.add(f"The {name} before", end.run(f"set +e\n{SURVEY}\n:"))
    # Node type 4 is iWARP, which cannot carry v2.0.
    roce = bed.server.run("grep -L '^4:' /sys/class/infiniband/*/node_type || :")
    for protocol in ("native", "v2") if roce else ("native",):
        check(report, bed, protocol, args)
    measure(report, bed, args)
    for name, end in ends.items():
        report.add(f"The {name} after", end.run(f"set +e\n{SURVEY}\n:"))
        log = "\n".join(line for line in _log(end) if line not in earlier[name])
        report.add(f"The {name}'s log", log)
        with report.step(f"the {name}'s kernel has reported no fault"):
            if found := KERNEL_REPORT.search(log):
                raise LabError(f"its log has {found[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="hardware", description=__doc__)
    parser.add_argument("--client", required=True)
    parser.add_argument("--server", required=True)
    parser.add_argument("--address", required=True, type=lambda text: [
        str(ipaddress.ip_address(word.strip())) for word in text.split(",")])
    parser.add_argument("--kdir", type=Path)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--subjects", default=f"{OURS},{MAINLINE},{NVME}")
    parser.add_argument("--rows", default=",".join(SPEED_ROWS))
    parser.add_argument("--report", type=Path, default=ROOT / "hardware-report.txt")
    args = parser.parse_args()
    with real_bed(args.client, args.server, args.address[0], args.kdir) as bed:
        report = Report(args.report)
        with report.step("the run has come to its end"):
            run(report, bed, args)
    say(f"{report.failures} failed. The report is {args.report}. Read it before you send it: "
        "it has addresses, and the kernels' logs.")
    sys.exit(report.failures > 0)


if __name__ == "__main__":
    with exiting_on_failure():
        main()
