# SPDX-License-Identifier: GPL-2.0
"""RAID1 over two disks of a client."""

from collections.abc import Sequence
from pathlib import Path

from .cache import CACHE, locked, once, refresh
from .debian import BOOKWORM
from .guest import Guest
from .rig import Rig
from .rnbd import Disk, map_disk, ram_disk

MD = "/sys/block/md0/md"
MIB = 16


@once
def _mdadm() -> Path:
    home = CACHE / "programs/mdadm"
    with locked(home):
        refresh(home, BOOKWORM.name, lambda: BOOKWORM.unpack(["mdadm"], home))
    return home / "sbin/mdadm"


def mdadm(guest: Guest, arguments: str) -> str:
    return guest.run(f"MDADM_NO_UDEV=1 {_mdadm()} {arguments}")


def local_leg(rig: Rig) -> Disk:
    """A disk from a second server, which is inside the client's guest."""
    guest = rig.client
    guest.insmod("rtrs-server", sess_queue_depth=32, allow="any")
    guest.insmod("rnbd-server", dev_search_path="/")
    return map_disk(guest, "local", [rig.links[0].client.address()], ram_disk(guest, MIB))


class Mirror:
    """An array without metadata, made through sysfs. By default each leg has its own server."""

    def __init__(self, rig: Rig, legs: Sequence[Disk] = ()) -> None:
        self._guest = guest = rig.client
        self.legs = legs or (rig.map("remote", backing=ram_disk(rig.server, MIB)), local_leg(rig))
        self.remote = self.legs[0]
        self.disk = Disk(guest, "", "", "md0")
        guest.run("modprobe raid1")
        self._create()

    def _create(self) -> None:
        members = "".join(f"cat /sys/block/{leg.name}/dev >new_dev\n"
                          f"echo {slot} >dev-{leg.name}/slot\n"
                          for slot, leg in enumerate(self.legs))
        self._guest.run(
            f"[ -d {MD} ] || echo md0 >/sys/module/md_mod/parameters/new_array\n"
            f"cd {MD}\necho none >metadata_version\necho raid1 >level\necho 2 >raid_disks\n"
            f"{members}echo {MIB * 1024} >component_size\necho none >resync_start\n"
            "echo active >array_state")

    @property
    def degraded(self) -> bool:
        return self._guest.read(f"{MD}/degraded") == "1\n"

    def state_file(self, leg: Disk) -> str:
        return f"{MD}/dev-{leg.name}/state"

    @property
    def faulty(self) -> list[Disk]:
        return [leg for leg in self.legs if "faulty" in self._guest.read(self.state_file(leg))]

    def stop(self) -> None:
        self._guest.write(f"{MD}/array_state", "clear")


class ManagedMirror(Mirror):
    """As mdadm makes it of large disks: with a bitmap, whose chunks are made to fit."""

    def _create(self) -> None:
        mdadm(self._guest, "--create /dev/md0 --run --level=1 --raid-devices=2 --assume-clean "
              f"--bitmap=internal --bitmap-chunk=256K {' '.join(leg.dev for leg in self.legs)}")

    def stop(self) -> None:
        mdadm(self._guest, "--stop /dev/md0")
