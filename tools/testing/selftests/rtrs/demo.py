# SPDX-License-Identifier: GPL-2.0
"""What "make demo" shows: verified I/O that outlives the loss of a link."""

import shlex
import textwrap
import time

from lab import LabError, say, tour
from lab.ctl import GuestCtl, Status, rtrsctl
from lab.guest import Guest
from lab.host import step
from lab.link import Link
from lab.rig import Rig
from lab.rnbd import Disk

PATHS = "list -o name,state,rtt,reads,writes,failovers,reconnects,last_outage"
PATIENCE_SECONDS = 120
IOS_PER_STAGE = 2000

# Larger ones register memory, and rxe fails a queue pair that resends a registration.
REQUESTS = "4k-8k"


def show(guest: Guest, command: str) -> None:
    """Run rtrsctl as if it had been typed."""
    result = GuestCtl(guest).attempt(*shlex.split(command))
    say(textwrap.indent(f"{guest.name}# rtrsctl {command}\n{result.stdout}{result.stderr}", "    "))
    if result.status not in (Status.OK, Status.FAULTS):
        raise LabError(f"rtrsctl exited with {result.status}")


def await_state(disk: Disk, link: Link, state: str) -> None:
    start = time.monotonic()
    disk.client.wait_for(f"{disk.client_path(link)}/state", state, PATIENCE_SECONDS)
    say(f"    {link.path()} is {state} after {time.monotonic() - start:.1f} s")
    disk.wait_for_io(IOS_PER_STAGE)


def demo(rig: Rig, disk: Disk) -> None:
    """Map a disk between two guests, and cut a link under verified load."""
    link = rig.links[0]
    say(f"    the server's {disk.backing} is the client's {disk.dev}")
    with step("building rtrsctl"):
        rtrsctl()

    with step("running fio, which reads back and checks all that it writes"):
        fio = rig.start_load(disk, bsrange=REQUESTS)
        disk.wait_for_io(IOS_PER_STAGE)
    show(rig.client, PATHS)
    show(rig.client, "top --count 1 -o name,r_iops,r_rate,w_iops,w_rate,inflight")

    with step("cutting the first link: its packets vanish, and nobody is told"):
        link.cut()
        await_state(disk, link, "disconnected")
    show(rig.client, PATHS)
    show(rig.client, "doctor")

    with step("mending the link"):
        link.heal()
        await_state(disk, link, "connected")
    show(rig.client, PATHS)
    show(rig.client, "counters --nonzero -o name,value,source,meaning")
    show(rig.server, "doctor -o when,cause,path,first,reason")

    if not fio.job.running:
        raise LabError(f"fio ended early: {fio.wait()}")
    report = fio.stop()
    rig.clean_up()
    say(f"fio wrote {report['write']['io_bytes'] >> 20} MiB and checked "
        f"{report['read']['io_bytes'] >> 20} MiB, with {report['error']} errors. "
        "The disk is unmapped, and the modules unloaded.")


if __name__ == "__main__":
    tour.main(demo)
