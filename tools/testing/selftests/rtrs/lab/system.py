# SPDX-License-Identifier: GPL-2.0
"""Guests that are whole Debian systems: they have systemd and disks, and can reboot.

They see no file of the host's. Each boot is a new QEMU process, which is given the kernel and
the initrd from the guest's own /boot, as a boot loader would.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from .cache import once, scratch
from .debian import flavour_of
from .errors import GuestDied, LabError
from .guest import Guest
from .host import run, wait_for
from .kernel import Kernel, get_kernel
from .link import LINKS, End, mac_address
from .qemu import Boot, Machine, Nic, Qemu
from .report import excerpt
from .rig import Ends
from .slots import guest_slots
from .stack import OURS, get_stack, install_stack
from .switch import SwitchedLink
from .system_image import Image, empty_disk

BOOT_SECONDS = 600
DATA_DISK = "/dev/vdb"
DATA_MIB = 256

ARGUMENTS = ("root=/dev/vda", "rw", "net.ifnames=0", "systemd.show_status=1",
             "systemd.log_color=0", "systemd.getty_auto=0", "systemd.mask=e2scrub_reap.service")

# QEMU dies with the thread that started it, and this one stays.
_starter = ThreadPoolExecutor(1)


def _drive(name: str, file: Path, options: str = "format=qcow2") -> list[str]:
    """A disk that is also /dev/disk/by-id/virtio-NAME."""
    return ["-drive", f"file={file},if=none,id={name},cache=unsafe,{options}",
            "-device", f"virtio-blk-pci,drive={name},serial={name}"]


class System(Guest):
    """A guest with its own copy of an image, and an empty DATA_DISK. It is off at first."""

    def __init__(self, name: str, image: Image, machine: Machine, packages: Path | None) -> None:
        super().__init__(name)
        self.links: Sequence[SwitchedLink] = []
        self.release = ""
        self.boots: list[Qemu] = []
        self._machine = machine
        self._packages = packages
        self._image = Image(image.overlay(), scratch(), image.release)
        self._data = empty_disk(DATA_MIB)
        for file in (*image.boot.glob("vmlinuz-*"), *image.boot.glob("initrd.img-*")):
            (self._image.boot / file.name).symlink_to(file)

    def _release(self, series: str) -> str:
        kernels = self._image.boot.glob(f"vmlinuz-{series and f'{series}.'}*")
        releases = [file.name.removeprefix("vmlinuz-") for file in kernels]
        if not releases:
            raise LabError(f"{self.name} has no Linux {series}")
        return run("sort", "-V", stdin="\n".join(releases)).stdout.split()[-1]

    def _end(self, link: SwitchedLink) -> End:
        return link.client if link.client.guest is self else link.server

    def _connect(self, script: Path) -> list[Nic]:
        """Plug into the links, and write what lab-network.service runs."""
        commands, nics = "modprobe -q crc32_pclmul || :\nmodprobe rdma_rxe\n", []
        for link in self.links:
            end = self._end(link)
            commands += f"{link.set_up_script(end)}{end.add_command}\n"
            nics.append(Nic(mac_address(end.link, end.host), link.plug(end)))
        script.write_text(commands)
        return nics

    def power_on(self, series: str = "") -> None:
        """Start the newest kernel, or the newest of a series. Commands wait for the agent."""
        self.release = self._release(series)
        kernel = get_kernel(flavour_of(self.release))
        script = scratch() / "network"
        options = [*_drive("root", self._image.disk), *_drive("SPARE", self._data),
                   "-fw_cfg", f"name=opt/lab/network,file={script}"]
        arguments = [*ARGUMENTS, f"systemd.hostname={self.name}"]
        if self._packages:
            options += _drive("packages", self._packages, "format=raw,readonly=on")
        boot = Boot(self._image.boot / f"vmlinuz-{self.release}",
                    self._image.boot / f"initrd.img-{self.release}", arguments, options)
        self.attach(kernel, _starter.submit(Qemu, boot, self._machine,
                                            self._connect(script)).result())
        self.boots.append(self.qemu)

    def wait_until_up(self, timeout: float = BOOT_SECONDS) -> str:
        """Wait for the boot to end. Returns systemd's verdict: "running" or "degraded"."""
        self._agent.call("glob", "/").result(timeout)
        state = self.attempt("systemctl is-system-running --wait", timeout).stdout.strip()
        self.run("systemctl is-active lab-network.service")
        if self._packages:
            self.run("mountpoint -q /srv/packages || mount -r /dev/vdc /srv/packages")
        return state

    def boot(self, series: str = "") -> str:
        self.power_on(series)
        return self.wait_until_up()

    def _fetch_kernels(self) -> None:
        for file in self._image.boot.iterdir():
            file.unlink()
        for path in self.glob("/boot/vmlinuz-*") + self.glob("/boot/initrd.img-*"):
            (self._image.boot / Path(path).name).write_bytes(self.read_bytes(path))

    def shut_down(self, timeout: float = BOOT_SECONDS) -> None:
        """Have systemd power off, and fail unless it gets to the end."""
        self._fetch_kernels()
        with suppress(GuestDied):
            self.spawn("systemctl poweroff")
        wait_for(lambda: not self.qemu.running, f"{self.name} to power off", timeout)
        if "reboot: Power down" not in self.qemu.console():
            raise GuestDied(f"{self.name} died while it shut down")

    def stop(self) -> None:
        """Cut the power."""
        for qemu in self.boots:
            qemu.stop()
        for link in self.links:
            link.pull(self._end(link))

    def consoles(self) -> list[str]:
        """The lines of every boot, without systemd's animation of the jobs that it waits for."""
        text = "".join(qemu.console() for qemu in self.boots)
        lines = re.sub(r"\x1b(M|\[K)", "", text).splitlines()
        return [line for line in lines if line and not re.match(r"\[[ *]{6}\]", line)]

    def image(self) -> Image:
        """Shut down for good, and give the root disk for other guests to start from."""
        self.shut_down()
        return self._image

    def put(self, directory: Path, target: str = "/") -> None:
        """Copy the contents of one of the host's directories."""
        archive = scratch() / "files.tar"
        run("tar", "-C", directory, "--owner=0", "--group=0", "-cf", archive, ".")
        self.create("/run/files.tar", archive.read_bytes())
        target = shlex.quote(target)
        self.run(f"mkdir -p {target}\n"
                 f"tar -C {target} --keep-directory-symlink --no-overwrite-dir -xf /run/files.tar\n"
                 "rm /run/files.tar")

    def install_built(self, *directories: str) -> None:
        """Install the modules and the tools, built on the host for the running kernel.

        Given some top directories, such as "lib", it installs only what is in those.
        """
        files = _built(self.kernel)
        if not (files / "lib/modules" / self.release).exists():
            raise LabError(f"the cache has no headers of {self.release}: delete it")
        for directory in directories or [""]:
            self.put(files / directory, f"/{directory}")
        self.run("depmod\nsystemctl daemon-reload\nudevadm control --reload", BOOT_SECONDS)


@once
def _built(kernel: Kernel) -> Path:
    files = scratch()
    install_stack(get_stack(kernel, OURS), f"DESTDIR={files}", "PREFIX=/usr")
    for module in files.rglob("*.ko"):
        run("objcopy", "--strip-debug", module)
    return files


class Systems(Ends):
    """A client and a server, joined as a rig's are."""

    client: System
    server: System

    def __init__(self, client: System, server: System) -> None:
        super().__init__([client, server])
        links = [SwitchedLink(index, client, server) for index in range(LINKS)]
        self.links = client.links = server.links = links

    def boot(self, series: str = "") -> None:
        """Boot both at once."""
        for guest in self.client, self.server:
            guest.power_on(series)
        for guest in self.client, self.server:
            guest.wait_until_up()


@contextmanager
def _running(*guests: System) -> Iterator[None]:
    """Hold the guests' slots. A failure is shown with the ends of their consoles."""
    with guest_slots(len(guests)):
        try:
            yield
        except Exception as error:
            error.add_note(excerpt(f"system-{os.getpid()}",
                                   {guest.name: guest.consoles() for guest in guests}))
            raise
        finally:
            for guest in guests:
                guest.stop()


@contextmanager
def system(image: Image, packages: Path | None = None,
           machine: Machine = Machine()) -> Iterator[System]:
    """One booted guest, with no links. packages is a repository()."""
    guest = System("guest", image, machine, packages)
    with _running(guest):
        guest.boot()
        yield guest


@contextmanager
def systems(image: Image, packages: Path | None = None,
            machine: Machine = Machine(), series: str = "") -> Iterator[Systems]:
    """Two booted guests, each with a copy of the image."""
    pair = Systems(*(System(name, image, machine, packages) for name in ("client", "server")))
    with _running(pair.client, pair.server):
        pair.boot(series)
        yield pair
