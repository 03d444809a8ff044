# SPDX-License-Identifier: GPL-2.0
"""What "make demo" shows: verified I/O that outlives the loss of a link."""

import time

from lab import LabError, say, tour, wait_for
from lab.host import step
from lab.link import Link
from lab.rig import Rig
from lab.rnbd import Disk

ROW = "    {:34} {:13} {:>7} {:>7} {:>9} {:>9} {:>10}"
PATIENCE_SECONDS = 120
IOS_PER_STAGE = 2000


def read(disk: Disk, link: Link, file: str) -> list[str]:
    return disk.client.read(f"{disk.client_path(link)}/{file}").split()


def show_paths(rig: Rig, disk: Disk) -> None:
    say(ROW.format("path", "state", "reads", "writes", "in flight", "failovers", "reconnects"))
    for link in rig.links:
        reads, _, writes, _, in_flight, failovers = read(disk, link, "stats/rdma")
        say(ROW.format(link.path(), *read(disk, link, "state"), reads, writes, in_flight,
                       failovers, read(disk, link, "stats/reconnects")[0]))


def await_state(disk: Disk, link: Link, state: str) -> None:
    start = time.monotonic()
    wait_for(lambda: read(disk, link, "state") == [state], f"a {state} path", PATIENCE_SECONDS)
    say(f"    {link.path()} is {state} after {time.monotonic() - start:.1f} s")
    disk.wait_for_io(IOS_PER_STAGE)


def demo(rig: Rig, disk: Disk) -> None:
    """Map a disk between two guests, and cut a link under verified load."""
    link = rig.links[0]
    say(f"    the server's {disk.backing} is the client's {disk.dev}")
    say(f"    the tables below come from {disk.client_dir}/paths")

    with step("running fio, which reads back and checks all that it writes"):
        fio = rig.start_load(disk)
        disk.wait_for_io(IOS_PER_STAGE)
    show_paths(rig, disk)

    with step("cutting the first link: its packets vanish, and nobody is told"):
        link.cut()
        await_state(disk, link, "disconnected")
    show_paths(rig, disk)

    with step("mending the link"):
        link.heal()
        await_state(disk, link, "connected")
    show_paths(rig, disk)

    if not fio.job.running:
        raise LabError(f"fio ended early: {fio.wait()}")
    report = fio.stop()
    rig.clean_up()
    say(f"fio wrote {report['write']['io_bytes'] >> 20} MiB and checked "
        f"{report['read']['io_bytes'] >> 20} MiB, with {report['error']} errors. "
        "The disk is unmapped, and the modules unloaded.")


if __name__ == "__main__":
    tour.main(demo)
