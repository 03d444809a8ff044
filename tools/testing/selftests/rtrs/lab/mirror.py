# SPDX-License-Identifier: GPL-2.0
"""RAID1 over two servers: the rig's own, and another inside the client's guest."""

from .rig import Rig
from .rnbd import Disk, map_disk, ram_disk

MD = "/sys/block/md0/md"
MIB = 16


class Mirror:
    """An array without metadata, made through sysfs."""

    def __init__(self, rig: Rig) -> None:
        self._guest = guest = rig.client
        guest.insmod("rtrs-server", sess_queue_depth=32, allow="any")
        guest.insmod("rnbd-server")
        self.remote = rig.map("remote", backing=ram_disk(rig.server, MIB))
        self.local = map_disk(guest, "local", [rig.links[0].client.address()], ram_disk(guest, MIB))
        self.disk = Disk(guest, "", "", "md0")

        members = "".join(f"cat /sys/block/{leg.name}/dev >new_dev\n"
                          f"echo {slot} >dev-{leg.name}/slot\n"
                          for slot, leg in enumerate((self.remote, self.local)))
        guest.run(f"modprobe raid1\n"
                  f"[ -d {MD} ] || echo md0 >/sys/module/md_mod/parameters/new_array\n"
                  f"cd {MD}\necho none >metadata_version\necho raid1 >level\necho 2 >raid_disks\n"
                  f"{members}echo {MIB * 1024} >component_size\necho none >resync_start\n"
                  "echo active >array_state")

    @property
    def degraded(self) -> bool:
        return self._guest.read(f"{MD}/degraded") == "1\n"

    def stop(self) -> None:
        self._guest.write(f"{MD}/array_state", "clear")
