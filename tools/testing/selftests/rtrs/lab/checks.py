# SPDX-License-Identifier: GPL-2.0
"""Signs that a test left a guest in a bad way: kernel reports, RDMA objects, lost memory."""

import json
import re
import time

from .errors import LabError, Timeout
from .guest import Guest
from .host import wait_for
from .stack import MAINLINE

# Most reports panic the guest, but lockdep's and the scheduler's do not.
_REPORT = re.compile(r"\b(BUG|WARNING|UBSAN|ODEBUG):|INFO: (task|rcu|trying to register)")

# The report that mainline's round-robin policy draws for being preemptible, down to its frame.
_MAINLINE_ROUND_ROBIN = re.compile(r"BUG: using smp_processor_id.*(\n.*){1,16}get_next_path_rr\+")

# siw loses a socket's endpoint if the peer hangs up before its connect request has been read.
# No user of the device ever hears of that connection.
_SIW_ENDPOINT = re.compile(r"kmalloc\S+\s+(siw_cep_alloc\S+ \[siw\]\s+)?siw_cm_work_handler\+")

# The RNBD of Linux 7.3 loses its device when the server refuses a map, over mainline's RTRS too.
# Its two frames have no names by then. Nothing of ours allocates on a node from sysfs.
_RNBD_DEVICE = re.compile(r"\(size 512\)(.*\n)+ *__kmalloc_cache_node.*\n.*\n.*\n *dev_attr_store")

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# kmemleak reports no object that is younger than this.
KMEMLEAK_MIN_AGE = 5

Resources = dict[tuple[str, str], int]


def check_log(guest: Guest) -> None:
    log = guest.dmesg()
    for at, line in enumerate(log):
        if _REPORT.search(line) and not _MAINLINE_ROUND_ROBIN.match("\n".join(log[at:])):
            raise LabError(f"{guest.name}: the kernel reported: {line}")


def rdma_resources(guest: Guest) -> Resources:
    """How many objects of each kind each RDMA device has."""
    return {(device["ifname"], kind): count
            for device in json.loads(guest.run("rdma -j resource show"))
            for kind, count in device.items() if kind not in ("ifindex", "ifname")}


def check_resources(guest: Guest, before: Resources) -> Resources:
    """Wait until no device has more objects than it had. Returns what they have now."""
    # Mainline takes its completion queues from a pool, which stays until the device goes.
    excused = ["cq"] if MAINLINE in guest.stacks_used else []
    now: Resources = {}

    def excess() -> list[str]:
        return [f"{count - before[device, kind]} {kind} on {device}"
                for (device, kind), count in now.items()
                if kind not in excused and count > before.get((device, kind), count)]

    def settled() -> bool:
        now.update(rdma_resources(guest))
        return not excess()

    try:
        wait_for(settled, "RDMA objects to go", 20)
    except Timeout:
        raise LabError(f"{guest.name}: left behind: {', '.join(excess())}") from None
    return now


def check_mappings(guest: Guest) -> None:
    """With no strict adapter left, nothing has a bounce buffer."""
    for file in guest.glob("/sys/kernel/debug/swiotlb/io_tlb_used"):
        if used := int(guest.read(file)):
            raise LabError(f"{guest.name}: left behind: {used} slots of bounce buffers")


def _scan(guests: list[Guest]) -> None:
    for scan in [guest.start_write(KMEMLEAK, "scan") for guest in guests]:
        scan.result()


def check_memory(guests: list[Guest]) -> None:
    """Ask kmemleak, which reports an object once two scans have found it unchanged."""
    ripe = time.monotonic() + KMEMLEAK_MIN_AGE
    _scan(guests)
    time.sleep(max(0, ripe - time.monotonic()))
    _scan(guests)
    reports = []
    for guest in guests:
        found = re.split(r"(?=unreferenced object)", guest.read(KMEMLEAK))[1:]
        if leaks := [leak for leak in found
                     if not (_SIW_ENDPOINT.search(leak) or _RNBD_DEVICE.search(leak))]:
            guest.write(KMEMLEAK, "clear")
            reports.append(f"{guest.name}: kmemleak found {len(leaks)}:")
            reports += "".join(leaks).splitlines()[:80]
    if reports:
        raise LabError("\n".join([*reports, "Frames of unloaded modules have no true names."]))
