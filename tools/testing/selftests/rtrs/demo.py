# SPDX-License-Identifier: GPL-2.0
"""What "make demo" shows: verified I/O that outlives the loss of a link, and a server's reboot."""

import shlex
import textwrap
import time

from lab import OURS, LabError, Variant, say, tour
from lab.ctl import GuestCtl, Status, rtrsctl
from lab.exports import Export
from lab.guest import Guest
from lab.host import step
from lab.link import Link
from lab.power import PoweredRig, powered
from lab.ride import await_state, export_again, stop_server
from lab.rnbd import Disk

PATHS = "list -o name,state,rtt,reads,writes,failovers,reconnects,last_outage"
DISKS = "disks -o device,export,state,cause,holds,reopens,failures"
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


def show_boot(guest: Guest) -> None:
    boot_id = guest.read("/proc/sys/kernel/random/boot_id").strip()
    say(f"    the {guest.name}'s boot ID is {boot_id}")


def await_path(disk: Disk, link: Link, state: str) -> None:
    start = time.monotonic()
    disk.client.wait_for(f"{disk.client_path(link)}/state", state, PATIENCE_SECONDS)
    say(f"    {link.path()} is {state} after {time.monotonic() - start:.1f} s")
    disk.wait_for_io(IOS_PER_STAGE)


def cut_a_link(rig: PoweredRig, disk: Disk) -> None:
    link = rig.links[0]
    with step("cutting the first link: its packets vanish, and nobody is told"):
        link.cut()
        await_path(disk, link, "disconnected")
    show(rig.client, PATHS)
    show(rig.client, "doctor")

    with step("mending the link"):
        link.heal()
        await_path(disk, link, "connected")
    show(rig.client, PATHS)
    show(rig.client, "counters --nonzero -o name,value,source,meaning")
    show(rig.server, "doctor -o when,cause,path,first,reason")


def reboot_the_server(rig: PoweredRig, disk: Disk, export: Export) -> None:
    show_boot(rig.server)
    with step("shutting the server down, while fio goes on"):
        stop_server(rig, export)
        rig.cut_power()
        await_state(disk, "holding", PATIENCE_SECONDS)
    show(rig.client, DISKS)

    with step("starting the server again, from a snapshot of its boot, and exporting the disk"):
        rig.power_on()
        export_again(export)
    show_boot(rig.server)
    with step("waiting for the server to prove that it is the same disk, and has lost no write"):
        await_state(disk, "open", PATIENCE_SECONDS)
        for link in rig.links:
            await_path(disk, link, "connected")
    show(rig.client, DISKS)


def demo(rig: PoweredRig) -> None:
    if rig.variant.server == OURS:
        export = Export(rig.server, "data", rig.plain_disk(0))
        show(rig.client, f"discover {rig.links[0].server.ip4}")
        show(rig.client, f"discover --paths {rig.links[0].server.ip4}")
    else:
        export = None
    with step("mapping the disk over both links"):
        disk = rig.map(tour.SESSION, backing=export.name if export else rig.plain_disk(0))
        say(f"    the server's {rig.plain_disk(0)} is the client's {disk.dev}")

    with step("running fio, which reads back and checks all that it writes"):
        fio = rig.start_load(disk, bsrange=REQUESTS)
        disk.wait_for_io(IOS_PER_STAGE)
    show(rig.client, PATHS)
    show(rig.client, "top --count 1 -o name,r_iops,r_rate,w_iops,w_rate,inflight")
    cut_a_link(rig, disk)
    if export:
        reboot_the_server(rig, disk, export)
    else:
        say("# leaving the server's reboot out: mainline's disks fail then")

    if not fio.job.running:
        raise LabError(f"fio ended early: {fio.wait()}")
    report = fio.stop()
    disk.unmap()
    say(f"fio wrote {report['write']['io_bytes'] >> 20} MiB and checked "
        f"{report['read']['io_bytes'] >> 20} MiB, with {report['error']} errors. "
        "The disk is unmapped.")


def main() -> None:
    """Map a disk between two guests. Under verified load, cut a link and reboot the server."""
    args = tour.arguments(main.__doc__)
    with tour.exiting_on_failure():
        with step("building rtrsctl"):
            rtrsctl()
        say(f"# booting a client and a server with Linux {args.kernel}, and loading RTRS and RNBD")
        with powered(args.kernel, Variant(args.stack, args.stack)) as rig:
            demo(rig)


if __name__ == "__main__":
    main()
