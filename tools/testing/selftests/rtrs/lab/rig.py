# SPDX-License-Identifier: GPL-2.0
"""A client and a server, joined by two links.

    client                                            server
    rxe0  eth0  192.0.2.2     2001:db8:1::2  ------  .1  ::1  eth0  rxe0
    rxe1  eth1  198.51.100.2  2001:db8:2::2  ------  .1  ::1  eth1  rxe1

One guest can also be both, with the server's addresses on dummy devices.
"""

import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum
from typing import Any

from . import checks, exports, rnbd
from .errors import GuestDied, LabError, Timeout
from .fio import UNTIL_STOPPED, VERIFY, Fio
from .guest import Guest, Params
from .kernel import DEBUG, Kernel
from .link import CLIENT_HOST, LINKS, RXE, SERVER_HOST, SIW, Link, mac_address
from .qemu import Machine, Nic, Qemu, from_memory
from .rnbd import Disk
from .slots import guest_slots
from .stack import MAINLINE, siw_module, strict_module
from .variant import Variant


class Topology(IntEnum):
    """How many guests a test needs."""

    HOST = 0
    SINGLE = 1
    PAIR = 2


def _start_guest(name: str, kernel: Kernel, machine: Machine, nics: Sequence[Nic]) -> Guest:
    guest = Guest(name)
    guest.attach(kernel, Qemu(from_memory(kernel), machine, nics))
    return guest


def _start_guests(kernel: Kernel, topology: Topology, machine: Machine) -> list[Guest]:
    if topology == Topology.SINGLE and not machine.icount:
        return [_start_guest("guest", kernel, machine, [])]
    cables = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range(LINKS)]
    # A measured link has a speed, as real ones do. Its traffic never leaves the guest.
    if topology == Topology.SINGLE:
        return [_start_guest("guest", kernel, machine, [
            Nic(mac_address(link, SERVER_HOST), cable[0]) for link, cable in enumerate(cables)])]
    client = replace(machine, memory_mib=machine.client_memory_mib or machine.memory_mib)
    ends = (("client", CLIENT_HOST, client), ("server", SERVER_HOST, machine))
    return [_start_guest(name, kernel, own, [Nic(mac_address(link, host), cable[side])
                                             for link, cable in enumerate(cables)])
            for side, (name, host, own) in enumerate(ends)]


class Ends:
    """A client and a server of any kind, and the I/O between them."""

    links: Sequence[Link]

    def __init__(self, guests: list[Guest]) -> None:
        self.guests = guests
        self.client, self.server = guests[0], guests[-1]

    def each(self, action: Callable[[Guest], object]) -> None:
        """Do something in every guest at once."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, self.guests))

    def map(self, session: str = "s", paths: Iterable[Link | str] | None = None,
            backing: str | None = None, **options: object) -> Disk:
        """Map a device of the server: by default a new RAM disk, over both links."""
        names = [path.path() if isinstance(path, Link) else path
                 for path in (self.links if paths is None else paths)]
        return rnbd.map_disk(self.client, session, names, backing or rnbd.ram_disk(self.server),
                             **options)

    def verify(self, disk: Disk, **options: object) -> dict[str, Any]:
        """Write and check some data, and return fio's report."""
        job: Params = {**VERIFY, "size": "2m", **options}
        return Fio(self.client, disk.dev, **job).wait()

    def start_load(self, disk: Disk, **options: object) -> Fio:
        """Write and check data until stop() is called. Returns once I/O flows."""
        fio = Fio(self.client, disk.dev, **{**VERIFY, **UNTIL_STOPPED, **options})
        try:
            disk.wait_for_io(1)
        except Timeout:
            if not fio.job.running:
                fio.wait()
            raise
        return fio


class Rig(Ends):
    """The guests, and what a test does with both of them. The caller holds their slots."""

    _has_cards = True

    def __init__(self, kernel: Kernel, topology: Topology, machine: Machine) -> None:
        self.kernel = kernel
        self._has_cards = topology == Topology.PAIR or machine.icount
        super().__init__(_start_guests(kernel, topology, machine))
        self.links = [Link(index, self.client, self.server) for index in range(LINKS)]
        self.variant = Variant()
        self._resources: dict[Guest, checks.Resources] = {}
        try:
            self.each(self._set_up)
        except LabError as error:
            self.stop()
            consoles = "\n".join(guest.qemu.console() for guest in self.guests)
            raise LabError(f"{kernel.name} did not boot: {error}\n{consoles}") from None

    def _set_up(self, guest: Guest) -> None:
        guest.mark()  # Returns once the guest has booted.
        network = "-a virtio_net cls_matchall act_gact" if self._has_cards else "dummy numdummies=0"
        ends = [(link, end) for link in self.links for end in link.ends if end.guest is guest]
        guest.run(f"hostname {guest.name}\n"
                  "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad\n"
                  "ifconfig lo up\n"
                  f"modprobe {network}\n"
                  "modprobe -qa crc32_pclmul crc32c_intel libcrc32c || :\n"
                  "modprobe -a rdma_rxe rdma_ucm ext4\n" +
                  "".join(link.set_up_script(end, dummy=not self._has_cards)
                          for link, end in ends))
        self._provide_devices(guest, RXE)
        for _, end in ends:
            end.await_link()

    def _provide_devices(self, guest: Guest, driver: str) -> None:
        ends = [end for link in self.links for end in link.ends if end.guest is guest]
        known = guest in self._resources and ends[0].driver == driver
        if driver == SIW and self.kernel.name != DEBUG and SIW not in guest.modules():
            guest.run(f"insmod {siw_module(self.kernel)}")
        for end in ends:
            end.provide(driver)
        if not known:
            self._resources[guest] = checks.rdma_resources(guest)

    def choose(self, variant: Variant) -> None:
        """Provide a variant's RDMA devices, and choose its stacks. Loads neither."""
        self.variant = variant
        self.each(lambda guest: self._provide_devices(guest, variant.driver))
        if variant.adapter:
            self.each(lambda guest: guest.run(
                f"insmod {strict_module(self.kernel)} like={variant.adapter}"))
        self.client.use_stack(variant.client)
        self.server.use_stack(variant.server)

    def _load(self, guest: Guest, side: str, stack: str | None, params: Params) -> None:
        if stack:
            guest.use_stack(stack)
        if "rtrs_core" not in guest.modules():
            guest.insmod("rtrs-core", **self.variant.core_params)
        if side == "server" and guest.stack and guest.stack.name != MAINLINE:
            params = {"allow": "any", **params}
        guest.insmod(f"rtrs-{side}", **{name: value for name, value in params.items()
                                        if value is not None})

    def load_client(self, stack: str | None = None, rnbd: bool = True, **params: object) -> None:
        """Load the client's modules, as the variant says unless told otherwise."""
        self._load(self.client, "client", stack, {**self.variant.client_params, **params})
        if rnbd:
            self.client.insmod("rnbd-client")

    def load_server(self, stack: str | None = None, rnbd: bool | Params = True,
                    **params: object) -> None:
        """Load the server's modules, likewise. It admits anybody, unless allow is given or None.

        RNBD exports every device, unless its parameters are given.
        """
        self._load(self.server, "server", stack, {**self.variant.server_params, **params})
        if rnbd is not False:
            self.load_rnbd_server(None if rnbd is True else rnbd)

    def load_rnbd_server(self, params: Params | None = None) -> None:
        params = {"dev_search_path": "/"} if params is None else params
        self.server.insmod("rnbd-server", **params)

    def load(self, rnbd: bool = True) -> None:
        """Load both ends."""
        def load_ends(guest: Guest) -> None:
            if guest is self.server:
                self.load_server(rnbd=rnbd)
            if guest is self.client:
                self.load_client(rnbd=rnbd)

        self.each(load_ends)

    def clean_up(self) -> None:
        """Undo what a test did, and fail if anything of it is left."""
        for link in self.links:
            link.heal()
        self.each(_end_holds)
        self.each(_stop_users)
        for guest in self.guests:
            rnbd.unmap_all(guest)
        self.each(self._empty)

    def _empty(self, guest: Guest) -> None:
        exports.remove_all(guest)
        guest.unload()
        if self.variant.adapter:
            checks.check_mappings(guest)
        if guest.exists("/sys/block/dm-*"):
            guest.run("dmsetup remove_all --noudevsync")
        rnbd.remove_disks(guest)
        self._provide_devices(guest, self.variant.driver)
        self._resources[guest] = checks.check_resources(guest, self._resources[guest])
        guest.stacks_used.clear()

    def log(self, guest: Guest, since: int) -> list[str]:
        """A guest's log since a mark; or its console, if it no longer answers."""
        try:
            return guest.timed_log(since)
        except (GuestDied, Timeout):
            return guest.qemu.console().splitlines()

    def stop(self) -> None:
        for guest in self.guests:
            guest.qemu.stop()


def _end_holds(guest: Guest) -> None:
    """A process that waits for a disk cannot be ended."""
    for file in guest.glob("/sys/block/rnbd*/rnbd/hold_timeout_ms"):
        guest.write_errno(file, 0)


def _stop_users(guest: Guest) -> None:
    """End the test's processes, and unmount its file systems."""
    running = [job for job in guest.jobs if job.running]
    guest.jobs.clear()
    for job in running:
        job.kill()
    for job in running:
        job.wait(check=False)
    for line in reversed(guest.read("/proc/mounts").splitlines()):
        if line.startswith("/dev/"):
            guest.run(f"umount {line.split()[1]}")


@contextmanager
def booted(kernel: Kernel, topology: Topology, machine: Machine = Machine()) -> Iterator[Rig]:
    """Wait for slots, and run a rig in them."""
    with guest_slots(topology):
        rig = Rig(kernel, topology, machine)
        try:
            yield rig
        finally:
            rig.stop()
