# SPDX-License-Identifier: GPL-2.0
"""What is measured: ways to bring a server's disk to the client."""

from typing import Protocol

from lab import MAINLINE, OURS, Variant, wait_for
from lab.rig import Rig

NVME = "nvme"
DEFAULT_SUBJECTS = (OURS, MAINLINE, f"{MAINLINE}:srv.always_invalidate=N", NVME)

NVMET = "/sys/kernel/config/nvmet"
NVME_PORT = 4420


class Subject(Protocol):
    """A transport, with its block driver."""

    name: str
    stack: str | None
    # Runs of each row, of which the best counts.
    runs: int

    def start(self, rig: Rig) -> None:
        """Load both ends."""

    def connect(self, rig: Rig, session: str, backing: str) -> str:
        """Make a session over one link, and return the client's device."""

    def stop(self, rig: Rig) -> None:
        """End every session, and unload."""


class Rtrs:
    """RNBD over a stack, named as in "ours:clt.a=1:srv.b=2:core.c=3"."""

    runs = 1

    def __init__(self, name: str) -> None:
        stack, *settings = name.split(":")
        if stack not in (OURS, MAINLINE):
            raise ValueError(f"{name}: a subject is {OURS}, {MAINLINE} or {NVME}")
        params: dict[str, dict[str, str]] = {"clt": {}, "srv": {}, "core": {}}
        for setting in settings:
            module, _, assignment = setting.partition(".")
            key, _, value = assignment.partition("=")
            if module not in params or not value:
                raise ValueError(f"{setting}: a parameter is clt.a=1, srv.a=1 or core.a=1")
            params[module][key] = value
        self.name = name
        self.stack: str | None = stack
        self._variant = Variant(stack, stack, params["clt"], params["srv"], params["core"])

    def start(self, rig: Rig) -> None:
        rig.choose(self._variant)
        rig.load()

    def connect(self, rig: Rig, session: str, backing: str) -> str:
        return rig.map(session, rig.links[:1], backing).dev

    def stop(self, rig: Rig) -> None:
        rig.clean_up()


class Nvme:
    """The kernel's NVMe over RDMA, with its defaults."""

    name = NVME
    stack: str | None = None
    # At depth its speed varies from run to run.
    runs = 3

    def start(self, rig: Rig) -> None:
        rig.server.run(f"""
            modprobe -a nvmet_rdma nvme_rdma
            mkdir {NVMET}/ports/1
            cd {NVMET}/ports/1
            echo rdma >addr_trtype
            echo ipv4 >addr_adrfam
            echo {rig.links[0].server.ip4} >addr_traddr
            echo {NVME_PORT} >addr_trsvcid""")

    def connect(self, rig: Rig, session: str, backing: str) -> str:
        rig.server.run(f"""
            mkdir -p {NVMET}/subsystems/{session}/namespaces/1
            cd {NVMET}/subsystems/{session}
            echo 1 >attr_allow_any_host
            echo -n {backing} >namespaces/1/device_path
            echo 1 >namespaces/1/enable
            ln -s {NVMET}/subsystems/{session} {NVMET}/ports/1/subsystems/""")
        known = set(rig.client.glob("/dev/nvme*n1"))
        rig.client.write("/dev/nvme-fabrics", f"transport=rdma,nqn={session},"
                         f"traddr={rig.links[0].server.ip4},trsvcid={NVME_PORT}")
        return wait_for(lambda: set(rig.client.glob("/dev/nvme*n1")) - known, "a namespace").pop()

    def stop(self, rig: Rig) -> None:
        for control in rig.client.glob("/sys/class/nvme/*/delete_controller"):
            rig.client.write(control, 1)
        rig.server.run(f"cd {NVMET}\nrm ports/1/subsystems/*\n"
                       "rmdir ports/1 subsystems/*/namespaces/1 subsystems/*")
        # Its pooled completion queues go only with the device.
        rig.links[0].server.delete_device()
        rig.clean_up()


def parse_subject(name: str) -> Subject:
    if name == NVME:
        return Nvme()
    return Rtrs(name)
