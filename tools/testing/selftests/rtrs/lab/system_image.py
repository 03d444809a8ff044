# SPDX-License-Identifier: GPL-2.0
"""Disks for guests that are whole Debian systems. Every package comes through the host's apt."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .cache import CACHE, digest, locked, once, refresh, scratch
from .host import LAB, run, step
from .initramfs import copy_agent

FILES = LAB / "system-files"
SCRIPT = LAB / "system-image.sh"

# A minimal Debian, with what the lab needs to make links and to check data.
BASE = ("apt", "usr-is-merged", "mawk", "systemd-sysv", "udev", "dbus", "kmod", "procps",
        "initramfs-tools", "zstd", "e2fsprogs", "iproute2", "fio")


@dataclass(frozen=True)
class Image:
    """A disk that is never written again, and a directory with its kernels and initrds."""

    disk: Path
    boot: Path

    def overlay(self) -> Path:
        """A new disk, which starts with the same contents."""
        disk = scratch() / "disk.qcow2"
        run("qemu-img", "create", "-f", "qcow2", "-b", self.disk,
            "-F", self.disk.suffix[1:] or "raw", disk)
        return disk


def empty_disk(mib: int) -> Path:
    disk = scratch() / "disk.qcow2"
    run("qemu-img", "create", "-f", "qcow2", disk, f"{mib}M")
    return disk


def _make_repository(directory: Path, status: Path, packages: tuple[str, ...]) -> None:
    debian.BOOKWORM.download(packages, directory, status)
    (directory / "Packages").write_text(
        run("apt-ftparchive", "packages", ".", cwd=directory).stdout)


def _build(home: Path, packages: tuple[str, ...]) -> None:
    with step("installing Debian on a disk, once"):
        shutil.rmtree(home)
        shutil.copytree(FILES, home / "files")
        (home / "files/usr/local/libexec").mkdir(parents=True)
        copy_agent(home / "files/usr/local/libexec/lab-agent")
        (home / "status").touch()
        _make_repository(home / "pool", home / "status", ("?essential", *packages))
        run(SCRIPT, home, *packages)
        shutil.rmtree(home / "pool")


@once
def _image(packages: tuple[str, ...]) -> Image:
    debian.install("mmdebstrap", "apt-utils", "qemu-utils", "systemd")
    files = sorted(path for path in FILES.rglob("*") if path.is_file())
    # Other runs may have overlays on a disk, so one with other contents gets another directory.
    key = digest(SCRIPT, LAB / "agent.c", *files, *packages)
    home = CACHE / "system" / key
    with locked(home):
        refresh(home, key, lambda: _build(home, packages))
    return Image(home / "disk", home)


def debian_image(*series: str, packages: tuple[str, ...] = ()) -> Image:
    """Debian 12 with the kernels of these series, and these further packages."""
    kernels = (debian.FLAVOURS[one].image for one in series)
    return _image((*BASE, *kernels, *packages))


def repository(image: Image, *packages: str) -> Path:
    """A disk for /srv/packages, with all that one of debian_image() needs to install these."""
    key = digest(image.boot / "status", *packages)
    home = CACHE / "system" / f"repository-{key}"

    def build() -> None:
        with step("fetching packages for the guests"):
            pool = scratch()
            _make_repository(pool, image.boot / "status", packages)
            run("mke2fs", "-q", "-F", "-t", "ext4", "-d", pool, home / "disk", "4G")
            shutil.rmtree(pool)

    with locked(home):
        refresh(home, key, build)
    return home / "disk"
