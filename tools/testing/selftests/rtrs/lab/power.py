# SPDX-License-Identifier: GPL-2.0
"""A rig whose server can lose its power.

A cut kills the server's QEMU. The next one starts from a copy of the memory that the first had
after its boot, since a hundred boots would take too long. That copy has not touched the disks,
nor loaded RDMA's connection manager or anything of ours, nor drawn its boot_id.

The disks are files of the host, which keep all that reaches them. A volatile cache is a loop
device over such a disk: the server's page cache keeps its writes until they are flushed.
"""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import checks
from .cache import scratch
from .errors import GuestDied, LabError
from .guest import Guest
from .host import run, wait_for
from .initramfs import SHARED
from .kernel import DEBUG, Kernel, get_kernel
from .link import LINKS, mac_address
from .qemu import Machine, Nic, Qemu, from_memory
from .report import excerpt
from .rig import Ends, Rig
from .slots import guest_slots
from .stack import build_program, get_stack
from .switch import SwitchedLink
from .variant import Variant

DATA_DISKS = 6
DISK_MIB = 64
STATE_DIR = "/var/lib/rnbd"

_HOST_FILES = "-t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host"


class PoweredRig(Rig):
    """The server has a disk for its state_dir, and DATA_DISKS with serial numbers and no cache."""

    links: Sequence[SwitchedLink]

    def __init__(self, kernel: Kernel) -> None:
        Ends.__init__(self, [Guest("client"), Guest("server")])
        self.kernel, self.variant, self._resources = kernel, Variant(), {}
        self.links = [SwitchedLink(index, self.client, self.server) for index in range(LINKS)]
        # QEMU dies with the thread that started it.
        self._starter = ThreadPoolExecutor(1)
        self._home = scratch()
        self._boot_ids: set[str] = set()
        # The order in which the server finds its data disks.
        self.order = list(range(DATA_DISKS))
        for name in ("state", *range(DATA_DISKS)):
            run("truncate", "-s", f"{DISK_MIB}M", self._home / str(name))
        run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", self._home / "state")
        for guest in self.guests:
            self._start(guest)

    def _drives(self) -> list[str]:
        return [word for name in ("state", *self.order) for word in (
            "-drive", f"file={self._home / str(name)},format=raw,if=none,id=d{name},cache=unsafe",
            "-device", f"virtio-blk-pci,drive=d{name},serial=disk-{name},write-cache=off")]

    def _start(self, guest: Guest, *options: str) -> None:
        boot, machine = from_memory(self.kernel), Machine()
        if guest is self.server:
            boot = replace(boot, options=[*boot.options, *self._drives(), *options])
            machine = Machine(cpus=1, memory_mib=1024 if self.kernel.name == DEBUG else 384)
        nics = [Nic(mac_address(end.link, end.host), link.plug(end))
                for link in self.links for end in link.ends if end.guest is guest]
        guest.attach(self.kernel, self._starter.submit(Qemu, boot, machine, nics).result())

    def prepare(self, variant: Variant) -> None:
        """Finish the boots, copy the server's memory, and load both ends."""
        self.each(self._set_up)
        self.choose(variant)
        self._save_server()
        self.server.qemu.qmp("cont")
        self._finish_boot()
        self.load_client()
        self.load_server(rnbd={})

    def _save_server(self) -> None:
        server = self.server
        # The debug kernel has the CM built in.
        if "rdma_cm" in server.modules():
            server.run("rmmod rdma_ucm rdma_cm iw_cm ib_cm")
        # QEMU does not save a guest that has the host's files mounted.
        server.run(f"modprobe -a virtio_blk loop\ncp {build_program('load')}/reseed /run\n"
                   "echo 360000 | tee /proc/sys/vm/dirty_*_centisecs\n"
                   "echo 10 | tee /sys/block/vd*/bdi/min_ratio\n"
                   f"umount {' '.join(map(str, reversed(SHARED)))} /host")
        server.qemu.qmp("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        server.qemu.qmp("migrate", uri=f"file:{self._home}/memory")

        def saved() -> bool:
            answer = server.qemu.qmp("query-migrate")
            assert isinstance(answer, dict)
            if answer["status"] == "failed":
                raise LabError(f"QEMU could not save the server: {answer}")
            return bool(answer["status"] == "completed")

        wait_for(saved, "the copy of the server's memory")

    def _finish_boot(self) -> None:
        binds = "".join(f"mount -o bind /host{name} {name}\n" for name in SHARED)
        boot_id = self.server.run(
            f"echo {os.urandom(32).hex()} | /run/reseed\nmount {_HOST_FILES}\n{binds}"
            f"modprobe rdma_cm\nmkdir -p {STATE_DIR}\nmount -t ext4 /dev/vda {STATE_DIR}\n"
            "cat /proc/sys/kernel/random/boot_id")
        if boot_id in self._boot_ids:
            raise LabError("the server has the boot_id of an earlier boot")
        self._boot_ids.add(boot_id)

    def image(self, number: int) -> Path:
        """The file with all that is durable on a data disk."""
        return self._home / str(number)

    def plain_disk(self, number: int) -> str:
        return f"/dev/vd{chr(ord('b') + self.order.index(number))}"

    def caching_disk(self, number: int) -> str:
        """Put a volatile cache before a data disk, until the next cut."""
        self.server.run(f"losetup /dev/loop{number} {self.plain_disk(number)}")
        return f"/dev/loop{number}"

    def cut_power(self) -> None:
        if not self.server.qemu.running:
            raise GuestDied("the server died before its power was cut")
        self.server.qemu.stop()
        for link in self.links:
            link.pull(link.server)
        if report := re.search(r".*\b(BUG|WARNING):.*", self.server.qemu.console()):
            raise LabError(f"server: the kernel reported: {report[0]}")

    def power_on(self) -> None:
        """Boot the server and load its modules. It has no exports."""
        self._start(self.server, "-incoming", f"file:{self._home}/memory")
        self.server.use_stack(self.variant.server)
        self._finish_boot()
        self.load_server(rnbd={})

    def stop(self) -> None:
        super().stop()
        for link in self.links:
            for end in link.ends:
                link.pull(end)


@contextmanager
def powered(kernel_name: str, variant: Variant) -> Iterator[PoweredRig]:
    """Wait for slots, and run a loaded rig in them. A failure is shown with the guests' logs."""
    kernel = get_kernel(kernel_name)
    for stack in variant.client, variant.server:
        get_stack(kernel, stack)
    build_program("load")
    with guest_slots(2):
        rig = PoweredRig(kernel)
        try:
            rig.prepare(variant)
            yield rig
            for guest in rig.guests:
                if guest.alive:
                    checks.check_log(guest)
        except Exception as error:
            error.add_note(excerpt(f"power-{os.getpid()}",
                                   {guest.name: rig.log(guest, 0) for guest in rig.guests}))
            raise
        finally:
            rig.stop()
