# SPDX-License-Identifier: GPL-2.0
"""How long faults are felt: by the wall clock, between two guests, with default settings."""

import time
from collections.abc import Callable
from typing import Any

from lab import OURS, null_disk, wait_for
from lab.fio import Fio
from lab.guest import Params
from lab.link import End, Link
from lab.mirror import Mirror
from lab.rig import Rig
from lab.rnbd import Disk

# Each trial takes mainline over a minute.
TRIALS, MAINLINE_TRIALS = 20, 1
PATIENCE = 180
# rxe fails a queue pair that resends a registration, and such a hole would not be silent.
SMALL: Params = {"bsrange": "4k-8k"}
SHORT_OUTAGE, LONG_OUTAGE = 5, 40
SLOW_MS = 30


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


def _longest(report: dict[str, Any]) -> float:
    return float(max(report[way]["lat_ns"]["max"] for way in ("read", "write")) / 1e9)


def _trials(rig: Rig) -> list[Link]:
    return [rig.links[trial % 2] for trial in range(TRIALS if _is_ours(rig) else MAINLINE_TRIALS)]


def _stall(to: Callable[[Link], End | None]) -> Callable[[Rig], float]:
    """The longest that a verified I/O takes, while each link in turn becomes a black hole."""
    def measure(rig: Rig) -> float:
        disk = rig.map()
        fio = rig.start_load(disk, **SMALL)
        for link in _trials(rig):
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
        _await_state(disk, link, "connected")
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
    if not _is_ours(rig):
        return None
    disk = rig.map()
    timeout = int(rig.client.read(f"{disk.client_dir}/resume_timeout_ms")) / 1000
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


def _mirror_stall(rig: Rig) -> float:
    """The longest I/O of a RAID1 array, while one of its two servers is unloaded."""
    mirror = Mirror(rig)
    fio = rig.start_load(mirror.disk, size="8m", iodepth=4, **SMALL)
    mirror.remote.wait_for_io()
    rig.server.unload()
    wait_for(lambda: mirror.degraded, "the array to lose a leg", PATIENCE)
    mirror.disk.wait_for_io()
    report = fio.stop()
    mirror.stop()
    return _longest(report)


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


# Each row's unit, and how it is measured.
ROWS: dict[str, tuple[str, Callable[[Rig], float | None]]] = {
    "stall-both-ways": ("seconds", _stall(lambda link: None)),
    "stall-to-server": ("seconds", _stall(lambda link: link.server)),
    "stall-to-client": ("seconds", _stall(lambda link: link.client)),
    "stall-after-idle": ("seconds", _stall_after_idle),
    "stall-mirror": ("seconds", _mirror_stall),
    "failback-cut": ("seconds", _failback(Link.cut, SHORT_OUTAGE)),
    "failback-carrier": ("seconds", _failback(Link.unplug, LONG_OUTAGE)),
    "timer-overrun": ("seconds", _timer_overrun),
    "slow-path": ("share", _slow_path_share),
}
