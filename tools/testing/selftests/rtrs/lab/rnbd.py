# SPDX-License-Identifier: GPL-2.0
"""Disks: those that a server exports, and RNBD's mappings of them."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from .errors import LabError
from .exports import counters
from .guest import Guest, Params
from .host import WAIT_SECONDS, wait_for
from .link import Link

MAP_DEVICE = "/sys/class/rnbd-client/ctl/map_device"
NULL_BLK = "/sys/kernel/config/nullb"

_numbers = itertools.count()


class Shell(Protocol):
    """A guest, or anything else that runs scripts."""

    def run(self, command: str) -> str: ...


def null_disk(guest: Shell, **attributes: object) -> str:
    """Make a null_blk disk with these configfs attributes, and return its device."""
    name = f"disk{next(_numbers)}"
    settings = "".join(f"echo {value} >{key}\n" for key, value in attributes.items())
    guest.run(f"[ -d {NULL_BLK} ] || modprobe null_blk nr_devices=0\n"
              f"mkdir {NULL_BLK}/{name}\ncd {NULL_BLK}/{name}\n{settings}echo 1 >power")
    return f"/dev/{name}"


def ram_disk(guest: Guest, mib: int = 64, **attributes: object) -> str:
    """Make a disk that keeps its data and can discard, and return its device."""
    defaults: Params = {"size": mib, "memory_backed": 1, "discard": 1, "irqmode": 0}
    return null_disk(guest, **{**defaults, **attributes})


def remove_disks(guest: Guest) -> None:
    """Remove every null_blk disk."""
    if disks := guest.glob(f"{NULL_BLK}/disk*"):
        guest.run(f"rmdir {' '.join(disks)}")


def unmap_all(guest: Guest) -> None:
    for control in guest.glob("/sys/block/rnbd*/rnbd/unmap_device"):
        guest.write(control, "force")


@dataclass(frozen=True)
class Disk:
    """A server's device, mapped on the client."""

    client: Guest
    session: str
    backing: str
    name: str

    @property
    def dev(self) -> str:
        return f"/dev/{self.name}"

    @property
    def client_dir(self) -> str:
        """The session's directory in the client's sysfs."""
        return f"/sys/class/rtrs-client/{self.session}"

    @property
    def server_dir(self) -> str:
        return f"/sys/class/rtrs-server/{self.session}"

    def client_path(self, link: Link, family: int = 4) -> str:
        """The directory of the path over a link, in the client's sysfs."""
        return f"{self.client_dir}/paths/{link.path(family)}"

    def server_path(self, link: Link, family: int = 4) -> str:
        return f"{self.server_dir}/paths/{link.path(family)}"

    def read(self, file: str) -> str:
        """A file below the disk's directory in /sys/block, such as rnbd/state."""
        return self.client.read(f"/sys/block/{self.name}/{file}").strip()

    def write(self, file: str, value: object) -> int:
        """Write to such a file, and return the errno, or 0."""
        return self.client.write_errno(f"/sys/block/{self.name}/{file}", value)

    def wait_for(self, file: str, text: object) -> None:
        self.client.wait_for(f"/sys/block/{self.name}/{file}", str(text))

    @property
    def stats(self) -> dict[str, int]:
        return counters(self.client, f"/sys/block/{self.name}/rnbd/stats")

    def completed(self) -> int:
        """The reads and writes that the block layer has seen end."""
        fields = self.client.read(f"/sys/block/{self.name}/stat").split()
        return int(fields[0]) + int(fields[4])

    def wait_for_io(self, count: int = 50, timeout: float = WAIT_SECONDS) -> None:
        """Wait until this many more reads and writes have ended."""
        goal = self.completed() + count
        wait_for(lambda: self.completed() >= goal, f"{count} more I/Os on {self.dev}", timeout)

    def unmap(self, how: str = "normal") -> None:
        self.client.write(f"/sys/block/{self.name}/rnbd/unmap_device", how)


def map_disk(client: Guest, session: str, paths: Iterable[str], backing: str,
             **options: object) -> Disk:
    """Map a server's device. A refusal is an OSError."""
    words = [f"sessname={session}", *(f"path={path}" for path in paths),
             f"device_path={backing}", *(f"{key}={value}" for key, value in options.items())]
    client.write(MAP_DEVICE, " ".join(words))
    names = [path.split("/")[3] for path in client.glob("/sys/block/rnbd*")]
    for name in sorted(names, key=lambda name: -int(name.removeprefix("rnbd"))):
        if all(client.read(f"/sys/block/{name}/rnbd/{file}").strip() == value
               for file, value in (("session", session), ("mapping_path", backing))):
            return Disk(client, session, backing, name)
    raise LabError(f"mapping {backing} in session {session} made no disk")
