# SPDX-License-Identifier: GPL-2.0
"""Debian's kernels and services, unpacked into the cache and never installed."""

import re
import shutil
from pathlib import Path

from .cache import CACHE, digest, locked, once, refresh, scratch
from .errors import LabError
from .host import LAB, run, step

# The series that Debian 12 carries, and the suffix of their meta-packages.
FLAVOURS = {"6.12": "6.12-amd64", "6.1": "amd64"}

RTRS = "drivers/infiniband/ulp/rtrs"
RNBD = "drivers/block/rnbd"

# What to take from each source archive. The debug kernel is built from 6.12.
_SOURCE_FILTERS = {
    "6.12": [f"--exclude=*/{pattern}" for pattern in (
        "Documentation/*/*", "drivers/gpu/*.[ch]", "sound/*.[ch]", "boot/dts",
        "tools/testing", "tools/perf")],
    "6.1": ["--wildcards", f"*/{RTRS}", f"*/{RNBD}"],
}


@once
def _update_lists() -> None:
    run(LAB / "install-packages.sh", "--update")


def _apt(*argv: str, cwd: Path | None = None) -> str:
    try:
        return run(*argv, cwd=cwd).stdout
    except LabError:
        # The lists are missing, or name a point release that Debian has removed.
        _update_lists()
        return run(*argv, cwd=cwd).stdout


def install(*packages: str) -> None:
    """Install on the host those of these packages that it lacks."""
    run(LAB / "install-packages.sh", *packages)


def download(packages: tuple[str, ...], status: Path, directory: Path) -> None:
    """Fetch what a system with this dpkg status lacks to install some packages."""
    (directory / "partial").mkdir(parents=True)
    _apt("apt-get", "install", "--download-only", "--yes", "--no-install-recommends",
         "-o", f"Dir::State::status={status}", "-o", f"Dir::Cache::archives={directory}",
         "-o", "Dir::Cache::pkgcache=", "-o", "Debug::NoLocking=1", *packages)


def dependencies(package: str, pattern: str) -> list[str]:
    """The packages that this one now depends on, whose names start with a pattern."""
    return re.findall(rf"Depends: ({pattern}\S*)", _apt("apt-cache", "depends", package))


def unpack(packages: list[str], directory: Path) -> None:
    """Download packages, and put their files under a directory."""
    downloads = scratch()
    _apt("apt-get", "download", *packages, cwd=downloads)
    for archive in downloads.glob("*.deb"):
        run("dpkg", "-x", archive, directory)
    shutil.rmtree(downloads)


@once
def program(package: str, name: str) -> Path:
    """One program of a package whose installation would start a service."""
    home = CACHE / "programs" / name

    def fetch() -> None:
        with step(f"fetching {name}"):
            files = scratch()
            unpack([package], files)
            shutil.copy(files / "usr/bin" / name, home)
            shutil.rmtree(files)

    with locked(home):
        refresh(home, package, fetch)
    return home / name


@once
def source(series: str) -> Path:
    """The kernel source of a series."""
    tree = CACHE / "source" / series

    def fetch() -> None:
        with step(f"fetching the source of Linux {series}"):
            files = scratch()
            unpack([f"linux-source-{series}"], files)
            shutil.rmtree(tree)
            tree.mkdir()
            run("tar", "-C", tree, "--strip-components=1", "-I", "xz -T0", "-xf",
                files / f"usr/src/linux-source-{series}.tar.xz", *_SOURCE_FILTERS[series])
            shutil.rmtree(files)

    with locked(tree):
        refresh(tree, digest(*_SOURCE_FILTERS[series]), fetch)
    return tree
