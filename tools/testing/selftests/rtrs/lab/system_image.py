# SPDX-License-Identifier: GPL-2.0
"""Disks for guests that are whole Debian systems. Every package comes through the host's apt."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .cache import CACHE, digest, locked, once, refresh, scratch
from .debian import BOOKWORM, Release
from .host import LAB, run, step
from .initramfs import copy_agent

FILES = LAB / "system-files"
SCRIPT = LAB / "system-image.sh"
SUDO = ["sudo"] * bool(os.getuid())

# A minimal Debian, with what the lab needs to make links and to check data.
BASE = ("apt", "usr-is-merged", "mawk", "systemd-sysv", "udev", "dbus", "kmod", "procps",
        "initramfs-tools", "zstd", "e2fsprogs", "iproute2", "fio")


@dataclass(frozen=True)
class Image:
    """A disk that is never written again, and a directory with its kernels and initrds."""

    disk: Path
    boot: Path
    release: Release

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


def index(pool: Path) -> None:
    """Make a directory of packages a repository."""
    (pool / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=pool).stdout)


def bootstrap(release: Release, root: Path, packages: tuple[str, ...], *options: str) -> None:
    """Install a minimal Debian with these packages in a directory, which belongs to root."""
    debian.install("mmdebstrap", "apt-utils")
    pool = scratch()
    release.download(("?essential", *packages), pool)
    index(pool)
    run(*SUDO, "mmdebstrap", "--quiet", "--variant=apt", f"--include={' '.join(packages)}",
        "--dpkgopt=force-unsafe-io", '--aptopt=APT::Sandbox::User "root"',
        "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr", *options, "", root,
        f"deb [trusted=yes] copy://{pool} ./")
    shutil.rmtree(pool)


def remove_root(root: Path) -> None:
    run(*SUDO, "rm", "-rf", "--one-file-system", root)


def _build(home: Path, release: Release, packages: tuple[str, ...]) -> None:
    with step(f"installing {release.name} on a disk, once"):
        files, root = scratch(), scratch() / "root"
        shutil.copytree(FILES, files, dirs_exist_ok=True)
        (files / "usr/local/libexec").mkdir(parents=True)
        copy_agent(files / "usr/local/libexec/lab-agent")
        try:
            bootstrap(release, root, packages, f"--essential-hook=cp -r '{files}/.' '{root}'")
            run(*SUDO, SCRIPT, root, home)
        finally:
            remove_root(root)


@once
def _image(release: Release, packages: tuple[str, ...]) -> Image:
    debian.install("qemu-utils", "systemd")
    files = sorted(path for path in FILES.rglob("*") if path.is_file())
    # Other runs may have overlays on a disk, so one with other contents gets another directory.
    key = digest(SCRIPT, LAB / "agent.c", *files, release.name, *packages)
    home = CACHE / "system" / key
    with locked(home):
        refresh(home, key, lambda: _build(home, release, packages))
    return Image(home / "disk", home, release)


def debian_image(*series: str, packages: tuple[str, ...] = (),
                 release: Release = BOOKWORM) -> Image:
    """Debian with the kernels of these series, and these further packages."""
    kernels = (debian.FLAVOURS[one].image for one in series)
    return _image(release, (*BASE, *kernels, *packages))


def repository(image: Image, *packages: str) -> Path:
    """A disk for /srv/packages, with all that one of debian_image() needs to install these."""
    key = digest(image.boot / "status", *packages)
    home = CACHE / "system" / f"repository-{key}"

    def build() -> None:
        with step("fetching packages for the guests"):
            pool = scratch()
            image.release.download(packages, pool, image.boot / "status")
            index(pool)
            run("mke2fs", "-q", "-F", "-t", "ext4", "-d", pool, home / "disk", "4G")
            shutil.rmtree(pool)

    with locked(home):
        refresh(home, key, build)
    return home / "disk"
