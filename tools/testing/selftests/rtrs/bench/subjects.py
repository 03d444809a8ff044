# SPDX-License-Identifier: GPL-2.0
"""What is measured: ways to bring a server's disk to the client.

A subject undoes exactly what it has done, since its machines may be real ones.
"""

import itertools
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack

from lab import ALL_KERNELS, MAINLINE, MAP_DEVICE, OURS, RELEASED, null_disk, wait_for
from lab.rnbd import NULL_BLK
from lab.stack import MIXED

from .bed import Bed, Host

NVME = "nvme"
KERNEL = "6.12"
DEFAULT_SUBJECTS = (OURS, MAINLINE, f"{MAINLINE}:srv.always_invalidate=N", NVME)
NEWEST_SUBJECTS = tuple(f"{name}@newest" for name in (OURS, MAINLINE, NVME))

EXPORTS = "/run/rtrs-bench"
NVMET = "/sys/kernel/config/nvmet"
NVME_PORT = 4420

_numbers = itertools.count()


def _unschedule(host: Host, disk: str) -> str:
    """Defaults differ between drivers. A disk without a queue of its own has no scheduler."""
    file = f"/sys/block/{disk.removeprefix('/dev/')}/queue/scheduler"
    host.run(f"if grep -qs ' ' {file}; then echo none >{file}; fi")
    return disk


class Subject(ABC):
    """A transport, with its block driver."""

    stack: str | None = None
    # Runs of each row at depth, of which the best counts.
    runs = 1

    def __init__(self, name: str) -> None:
        self.name = name
        self.kernel = name.partition("@")[2] or KERNEL
        if self.kernel not in ALL_KERNELS:
            raise ValueError(f"{name}: a kernel is one of {', '.join(ALL_KERNELS)}")

    def load(self, bed: Bed) -> None:
        self.bed, self._undo = bed, ExitStack()
        self._load()

    def unload(self) -> None:
        self._undo.close()

    def _do(self, host: Host, script: str, undo: str) -> None:
        host.run(script)
        self._undo.callback(host.run, undo)

    def new_disk(self, **attributes: object) -> str:
        """By default one that does nothing, so that the transport is what costs."""
        disk = null_disk(self.bed.server, irqmode=0, **(attributes or {"size": 1024}))
        self._undo.callback(self.bed.server.run, f"rmdir {NULL_BLK}/{disk.removeprefix('/dev/')}")
        return _unschedule(self.bed.server, disk)

    def connect(self, disk: str, polled: bool = False, sources: Sequence[str] = ()) -> str:
        """Make a session, with a path from each source if any. Returns the client's device."""
        return _unschedule(self.bed.client,
                           self._connect(f"bench{next(_numbers)}", disk, int(polled), sources))

    def mount(self, device: str) -> str:
        """Make a file system. Returns its directory."""
        directory = f"/run/rtrs-bench{next(_numbers)}"
        self._do(self.bed.client,
                 f"modprobe ext4\nmkdir {directory}\n"
                 f"/usr/sbin/mke2fs -q -t ext4 -b 4096 -E lazy_itable_init=0 {device}\n"
                 f"mount -t ext4 {device} {directory}", f"umount {directory}\nrmdir {directory}")
        return directory

    @abstractmethod
    def _load(self) -> None:
        """Load both ends."""

    @abstractmethod
    def _connect(self, session: str, disk: str, poll_queues: int, sources: Sequence[str]) -> str:
        """See connect()."""


class Rtrs(Subject):
    """RNBD over a stack, named as in "ours:clt.a=1:srv.b=2:core.c=3"."""

    stack: str

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.stack, *settings = name.partition("@")[0].split(":")
        if self.stack not in (OURS, MIXED, RELEASED, MAINLINE):
            raise ValueError(f"{name}: a subject is {OURS}, {MIXED}, {RELEASED}, {MAINLINE} or "
                             f"{NVME}")
        self._params: dict[str, list[str]] = {"clt": [], "srv": [], "core": []}
        if self.stack != MAINLINE:
            self._params["srv"].append("allow=any")
        for setting in settings:
            module, _, assignment = setting.partition(".")
            if module not in self._params or not assignment.partition("=")[2]:
                raise ValueError(f"{setting}: a parameter is clt.a=1, srv.a=1 or core.a=1")
            self._params[module].append(assignment)

    def _insmod(self, host: Host, module: str, *params: str) -> None:
        # RNBD ends its sessions from a workqueue, and must not be unloaded meanwhile.
        self._do(host, shlex.join(["insmod", host.module(self.stack, module), *params]),
                 f"sleep 1\nrmmod {module.replace('-', '_')}")

    def _load(self) -> None:
        for host in dict.fromkeys((self.bed.server, self.bed.client)):
            host.run("modprobe rdma_cm")
            self._insmod(host, "rtrs-core", *self._params["core"])
        for host, side, short in ((self.bed.server, "server", "srv"),
                                  (self.bed.client, "client", "clt")):
            self._insmod(host, f"rtrs-{side}", *self._params[short])
        self._do(self.bed.server, f"mkdir {EXPORTS}", f"rm -r {EXPORTS}")
        self._insmod(self.bed.server, "rnbd-server", f"dev_search_path={EXPORTS}")
        self._insmod(self.bed.client, "rnbd-client")

    def _connect(self, session: str, disk: str, poll_queues: int, sources: Sequence[str]) -> str:
        first, *others = (f"{source}ip:{self.bed.address}"
                          for source in [f"ip:{source}," for source in sources] or [""])
        self.bed.server.run(f"ln -s {disk} {EXPORTS}/{session}")
        line = f"sessname={session} path={first} device_path={session} nr_poll_queues={poll_queues}"
        # RNBD takes only six paths.
        adds = "".join(f"echo {path} >/sys/class/rtrs-client/{session}/add_path\n"
                       for path in others)
        found = self.bed.client.run(f"echo {shlex.quote(line)} >{MAP_DEVICE}\n{adds}"
                                    f"grep -lx {session} /sys/block/rnbd*/rnbd/session")
        name = found.split("/")[3]
        self._undo.callback(self.bed.client.run, f"echo force >/sys/block/{name}/rnbd/unmap_device")
        return f"/dev/{name}"


class Nvme(Subject):
    """The kernel's NVMe over RDMA, with its defaults."""

    # Its speed at depth varies from run to run.
    runs = 3

    def _load(self) -> None:
        self.bed.client.run("modprobe nvme_rdma")
        self._do(self.bed.server, f"""
            modprobe nvmet_rdma
            mkdir {NVMET}/ports/1
            cd {NVMET}/ports/1
            echo rdma >addr_trtype
            echo ipv{6 if ':' in self.bed.address else 4} >addr_adrfam
            echo {self.bed.address} >addr_traddr
            echo {NVME_PORT} >addr_trsvcid""", f"rmdir {NVMET}/ports/1")

    def _connect(self, session: str, disk: str, poll_queues: int, sources: Sequence[str]) -> str:
        client, target = self.bed.client, f"{NVMET}/subsystems/{session}"
        self._do(self.bed.server, f"""
            mkdir -p {target}/namespaces/1
            cd {target}
            echo 1 >attr_allow_any_host
            echo -n {disk} >namespaces/1/device_path
            echo 1 >namespaces/1/enable
            ln -s {target} {NVMET}/ports/1/subsystems/""",
                 f"rm {NVMET}/ports/1/subsystems/{session}\nrmdir {target}/namespaces/1 {target}")
        options = (f"transport=rdma,nqn={session},traddr={self.bed.address},trsvcid={NVME_PORT}"
                   + (f",nr_poll_queues={poll_queues}" if poll_queues else ""))
        controller = client.run(f"echo {options} >/dev/nvme-fabrics\n"
                                f"grep -lx {session} /sys/class/nvme/*/subsysnqn").split("/")[4]
        self._undo.callback(client.run, f"echo 1 >/sys/class/nvme/{controller}/delete_controller")
        # The machine may have disks of its own, so only the subsystem's name will do.
        found = wait_for(lambda: client.run(
            f"grep -lsx {session} /sys/block/nvme*/device/subsysnqn | "
            "grep -v 'c[0-9]*n1/' || true"), "a namespace")
        return f"/dev/{found.split('/')[3]}"


def parse_subject(name: str) -> Subject:
    return Nvme(name) if name.partition("@")[0] == NVME else Rtrs(name)
