# SPDX-License-Identifier: GPL-2.0
"""How long faults are felt: by the wall clock, between two guests, with default settings."""

import math
import random
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lab import MAINLINE, OURS, PAIR, Machine, Variant, null_disk, ram_disk, say, wait_for
from lab.errors import Timeout
from lab.exports import Export
from lab.fio import UNTIL_STOPPED, Fio
from lab.guest import Params
from lab.host import step
from lab.kernel import get_kernel
from lab.link import End, Link
from lab.mirror import MIB, ManagedMirror, local_leg
from lab.ride import control, server_stopped
from lab.rig import Rig, booted
from lab.rnbd import Disk
from lab.stack import get_stack
from lab.swap import SMALL_MACHINE, Swapper
from lab.tour import showing_logs

from .rows import Figures
from .subjects import KERNEL

SECONDS, SHARE = "seconds", "share"

# For the rows whose figure varies much from one pair of guests to the next.
RUNS, FEW_RUNS = 10, 3
# Each trial takes mainline over a minute.
TRIALS, MAINLINE_TRIALS = 20, 1
MIRROR_TRIALS = 9
PATIENCE = 180
# rxe fails a queue pair that resends a registration, and such a hole would not be silent.
SMALL: Params = {"bsrange": "4k-8k"}
SHORT_OUTAGE, LONG_OUTAGE = 5, 40
SLOW_MS = 30
RECONNECTS = 50
BUSY_CPUS = 8


def _is_ours(rig: Rig) -> bool:
    return rig.variant.client == OURS


def _await_state(disk: Disk, link: Link, state: str) -> None:
    disk.client.wait_for(f"{disk.client_path(link)}/state", state, PATIENCE)


def _await_traffic(disk: Disk, link: Link, requests: int) -> None:
    """Wait until the path has completed this many more requests."""
    def completed() -> int:
        reads, _, writes, _, in_flight, _ = map(
            int, disk.client.read(f"{disk.client_path(link)}/stats/rdma").split())
        return reads + writes - in_flight

    _await_state(disk, link, "connected")
    goal = completed() + requests
    wait_for(lambda: completed() >= goal, f"traffic on {link.path()}", PATIENCE)


def _await_both(rig: Rig, disk: Disk) -> None:
    """Or a trial would also time the return of the last one's path."""
    for link in rig.links:
        _await_state(disk, link, "connected")


def _longest(report: dict[str, Any]) -> float:
    return float(max(report[way]["lat_ns"]["max"] for way in ("read", "write")) / 1e9)


def _trials(rig: Rig) -> list[Link]:
    trials = MAINLINE_TRIALS if rig.variant.client == MAINLINE else TRIALS
    return [rig.links[trial % 2] for trial in range(trials)]


def _stall(to: Callable[[Link], End | None]) -> Callable[[Rig], float]:
    """The longest that a verified I/O takes, while each link in turn becomes a black hole."""
    def measure(rig: Rig) -> float:
        disk = rig.map()
        fio = rig.start_load(disk, **SMALL)
        for link in _trials(rig):
            _await_both(rig, disk)
            _await_traffic(disk, link, 50)
            link.cut(to(link))
            _await_state(disk, link, "disconnected")
            link.heal()
        return _longest(fio.stop(PATIENCE))
    return measure


def _stall_after_idle(rig: Rig) -> float:
    """The same for I/O that begins when the link is already dead."""
    disk, longest = rig.map(), 0.0
    # Whichever path the policy prefers, the I/O must meet the dead one.
    rig.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    for link in _trials(rig):
        _await_both(rig, disk)
        link.cut()
        longest = max(longest, _longest(rig.verify(disk, size="64k", **SMALL)))
        _await_state(disk, link, "disconnected")
        link.heal()
    return longest


def _failback(fault: Callable[[Link], None], seconds: int) -> Callable[[Rig], float]:
    """From the healing of a link until its path has carried I/O again."""
    def measure(rig: Rig) -> float:
        disk, link = rig.map(), rig.links[0]
        fio = rig.start_load(disk, **SMALL)
        _await_traffic(disk, link, 50)
        fault(link)
        time.sleep(seconds)
        start = time.monotonic()
        link.heal()
        _await_traffic(disk, link, 5)
        taken = time.monotonic() - start
        fio.stop(PATIENCE)
        return taken
    return measure


def _timer_overrun(rig: Rig) -> float | None:
    """How long after resume_timeout_ms a held request fails. Mainline holds none."""
    if rig.variant.client == MAINLINE:
        return None
    disk = rig.map()
    timeout = int(rig.client.read(f"{disk.client_dir}/resume_timeout_ms")) / 1000
    if _is_ours(rig):
        rig.client.write(control(disk, "hold_timeout_ms"), 0)
    mark = rig.client.mark()
    rig.links[0].unplug()
    rig.links[1].unplug(rig.links[1].client)
    read = rig.client.attempt(f"dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct")
    if not read.status:
        raise OSError("a read succeeded without a link")
    began, failed = (next(float(line.strip("[").partition("]")[0])
                          for line in rig.client.timed_log(mark) if words in line)
                     for words in ("waiting to resume", "I/O error"))
    return failed - began - timeout


def _mirror_stall(rig: Rig, mirror: ManagedMirror, fault: Callable[[], None]) -> float:
    """The longest I/O of a RAID1 array, while it loses one of its two servers."""
    fio = rig.start_load(mirror.disk, size="8m", iodepth=4, **SMALL)
    mirror.remote.wait_for_io()
    fault()
    wait_for(lambda: mirror.degraded, "the array to lose a leg", PATIENCE)
    mirror.disk.wait_for_io()
    return _longest(fio.stop())


def _mirror_unloaded(rig: Rig) -> float:
    """The first trial does not count: a third of it is the emulator, translating new code."""
    local, seconds = local_leg(rig), []
    for trial in range(1 + MIRROR_TRIALS):
        remote = rig.map(f"remote{trial}", backing=ram_disk(rig.server, MIB))
        mirror = ManagedMirror(rig, [remote, local])
        seconds.append(_mirror_stall(rig, mirror, rig.server.unload))
        mirror.stop()
        remote.unmap()
        rig.load_server()
    return statistics.median(seconds[1:])


def _mirror_silent(rig: Rig) -> float:
    def silence() -> None:
        for link in rig.links:
            link.cut()

    return _mirror_stall(rig, ManagedMirror(rig), silence)


def _return_of_exports(away: int) -> Callable[[Rig], float | None]:
    """From the return of a restarted server's export until I/O. Mainline's disk has failed."""
    def measure(rig: Rig) -> float | None:
        if not _is_ours(rig):
            return None
        export = Export(rig.server, "disk", ram_disk(rig.server))
        disk = rig.map(backing=export.name)
        fio = rig.start_load(disk, **SMALL)
        with server_stopped(rig, export, enable=0):
            time.sleep(away + random.random())
        start = time.monotonic()
        export.resume()
        disk.wait_for_io(1, PATIENCE)
        taken = time.monotonic() - start
        fio.stop()
        return taken
    return measure


def _reconnect_under_swap(rig: Rig) -> float | None:
    """The longest of many, to a server that has dropped the path or has restarted."""
    return max(Swapper(rig).reconnect(RECONNECTS)) if _is_ours(rig) else None


def _connect_despite_loss(rig: Rig) -> float:
    """The median time that a path takes to connect, with 1% loss each way."""
    link, seconds = rig.links[0], []
    disk = rig.map(paths=[link])
    link.lose(1)
    for _ in _trials(rig):
        rig.client.write(f"{disk.client_path(link)}/disconnect", 1)
        start = time.monotonic()
        rig.client.write_errno(f"{disk.client_path(link)}/reconnect", 1)
        _await_state(disk, link, "connected")
        seconds.append(time.monotonic() - start)
    return statistics.median(seconds)


def _own_connections(rig: Rig) -> float | None:
    """From the first request of the last CPU to become busy, until each has its connection."""
    if not _is_ours(rig):
        return None
    link, tracing = rig.links[0], "/sys/kernel/tracing"
    disk = rig.map(paths=[link], backing=null_disk(rig.server, size=1024, irqmode=0))
    for event in ("req_submit", "connection"):
        rig.client.write(f"{tracing}/events/rtrs/rtrs_{event}/enable", 1)
    fio = Fio(rig.client, disk.dev, rw="randread", bs="4k", iodepth=8, numjobs=BUSY_CPUS,
              cpus_allowed=f"0-{BUSY_CPUS - 1}", cpus_allowed_policy="split", **UNTIL_STOPPED)
    rig.client.wait_for(f"{disk.client_path(link)}/connections", str(1 + BUSY_CPUS))
    fio.stop()
    trace = rig.client.read(f"{tracing}/trace")
    events = re.findall(r"\[(\d+)\] \S+ +([\d.]+): rtrs_(\w+):", trace)
    began = {cpu: float(at) for cpu, at, name in reversed(events) if name == "req_submit"}
    return max(float(at) for _, at, name in events if name == "connection") - max(began.values())


def _slow_path_share(rig: Rig) -> float:
    """IOPS with a healthy path and a slow one, over those of the healthy one alone."""
    alone, both = (rig.map(name, links, null_disk(rig.server, size=1024, irqmode=0))
                   for name, links in (("alone", rig.links[1:]), ("both", rig.links)))
    rig.links[0].delay(SLOW_MS, sender=rig.links[0].server)
    totals = {alone: 0.0, both: 0.0}
    # In turns, since an emulator's speed drifts.
    for disk in [alone, both, both, alone] * 3:
        report = Fio(rig.client, disk.dev, rw="randread", bs="4k", iodepth=8, time_based=1,
                     runtime=2).wait()
        totals[disk] += report["read"]["iops"]
    return totals[both] / totals[alone]


@dataclass(frozen=True)
class Recovery:
    """A row: its unit, how it is measured, and of how many runs ours is the median."""

    unit: str
    measure: Callable[[Rig], float | None]
    runs: int = 1
    machine: Machine = Machine()


ROWS = {
    "stall-both-ways": Recovery(SECONDS, _stall(lambda link: None)),
    "stall-to-server": Recovery(SECONDS, _stall(lambda link: link.server)),
    "stall-to-client": Recovery(SECONDS, _stall(lambda link: link.client)),
    "stall-after-idle": Recovery(SECONDS, _stall_after_idle),
    "stall-mirror": Recovery(SECONDS, _mirror_unloaded, FEW_RUNS),
    "stall-mirror-silent": Recovery(SECONDS, _mirror_silent, FEW_RUNS),
    "return-restart": Recovery(SECONDS, _return_of_exports(0), FEW_RUNS),
    "return-reboot": Recovery(SECONDS, _return_of_exports(LONG_OUTAGE), FEW_RUNS),
    "reconnect-swap": Recovery(SECONDS, _reconnect_under_swap, machine=SMALL_MACHINE),
    "failback-cut": Recovery(SECONDS, _failback(Link.cut, SHORT_OUTAGE), RUNS),
    "failback-carrier": Recovery(SECONDS, _failback(Link.unplug, LONG_OUTAGE)),
    "connect-lossy": Recovery(SECONDS, _connect_despite_loss, machine=Machine(possible_cpus=128)),
    "own-connections": Recovery(SECONDS, _own_connections, FEW_RUNS, Machine(cpus=BUSY_CPUS)),
    "timer-overrun": Recovery(SECONDS, _timer_overrun, FEW_RUNS),
    "slow-path": Recovery(SHARE, _slow_path_share, RUNS),
}


def _run(stack: str, name: str) -> float | None:
    """In guests of its own: a fault can leave soft-RoCE unfit for the next."""
    kernel = get_kernel(KERNEL)
    get_stack(kernel, stack)
    with (booted(kernel, PAIR, ROWS[name].machine) as rig, step(f"{stack}: {name}"),
          showing_logs(rig, "bench")):
        rig.choose(Variant(stack, stack))
        rig.load()
        try:
            figure = ROWS[name].measure(rig)
        except Timeout as error:
            # That mainline does not recover is a finding, and must not cost the run its table.
            if stack == OURS:
                raise
            say(f"# {stack}: {name}: {error}")
            return math.inf
    say(f"# {stack}: {name}: {figure}")
    return figure


def summarise(unit: str, runs: list[float]) -> Figures:
    """The median, and of several runs the range. A run that timed out took for ever."""
    if math.inf in runs:
        return {"timed_out": True}
    figures = {unit: statistics.median(runs)} if runs else {}
    return figures | ({"least": min(runs), "most": max(runs)} if len(runs) > 1 else {})


def measure(stack: str, name: str) -> Figures:
    row = ROWS[name]
    runs = [_run(stack, name) for _ in range(1 if stack == MAINLINE else row.runs)]
    return summarise(row.unit, [figure for figure in runs if figure is not None])
