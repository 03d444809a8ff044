# SPDX-License-Identifier: GPL-2.0
"""Disks that ride through: the server's planned stops, and what the client makes of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .exports import Export
from .guest import Guest
from .host import WAIT_SECONDS, wait_for
from .rig import Rig
from .rnbd import Disk


def control(disk: Disk, file: str) -> str:
    return f"/sys/block/{disk.name}/rnbd/{file}"


def status(disk: Disk) -> tuple[str, str]:
    """The disk's detailed state, and its cause."""
    state, cause = (disk.client.read(control(disk, file)).strip()
                    for file in ("detailed_state", "cause"))
    return state, cause


def await_state(disk: Disk, state: str, timeout: float = WAIT_SECONDS) -> str:
    """Wait for a state, and return its cause."""
    disk.client.wait_for(control(disk, "detailed_state"), state, timeout)
    return status(disk)[1]


def await_verdict(disk: Disk, timeout: float = WAIT_SECONDS) -> tuple[str, str]:
    """Wait until a disk no longer holds, and return its status."""
    wait_for(lambda: status(disk)[0] != "holding", f"{disk.dev} to stop holding", timeout)
    return status(disk)


def device_stat(guest: Guest, device: str) -> list[int]:
    """The fields of a block device's stat file."""
    name = device.removeprefix("/dev/")
    return [int(field) for field in guest.read(f"/sys/class/block/{name}/stat").split()]


def sectors_moved(guest: Guest, device: str) -> tuple[int, int, int]:
    """How many a device has read, written and discarded."""
    fields = device_stat(guest, device)
    return fields[2], fields[6], fields[13]


def export_again(export: Export, **attributes: object) -> None:
    """Make an export that has gone once more, for anybody to write to."""
    again = Export(export.guest, export.name, export.device, None, **attributes)
    export.grant_dirs = again.grant_dirs


def stop_server(rig: Rig, *exports: Export) -> None:
    """Stop as the service does. Where one guest is both ends, the client's modules stay."""
    for export in exports:
        export.pause()
        export.remove()
    for module in "rnbd-server", "rtrs-server":
        rig.server.rmmod(module)


@contextmanager
def server_stopped(rig: Rig, *exports: Export, enable: int = 1) -> Iterator[None]:
    """Stop the server, and afterwards start it with the same exports."""
    settings = [{file: value for file in ("id", "write_through") if (value := export.read(file))}
                for export in exports]
    stop_server(rig, *exports)
    yield
    rig.load_server(rnbd={})
    for export, attributes in zip(exports, settings):
        export_again(export, **attributes, enable=enable)


def complaints(guest: Guest, mark: int) -> list[str]:
    """What the block layer, ext4 and swap have logged of failed I/O."""
    return [line for line in guest.dmesg(mark) if re.search(
        r"error, dev |I/O error|EXT4-fs (error|warning)|Aborting journal|-error on swap", line)]
