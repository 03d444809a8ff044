# SPDX-License-Identifier: GPL-2.0
"""Debian's archive. Packages are unpacked into the cache, and never installed.

apt gets a private state for each release, so the host may run any, and its sources stay as
they are.
"""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .cache import CACHE, digest, locked, once, refresh, scratch
from .errors import LabError
from .host import LAB, run, step

RTRS = "drivers/infiniband/ulp/rtrs"
RNBD = "drivers/block/rnbd"

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@once
def _archive(label: str, directory: str) -> str:
    """The mirror that the user names, or else the host's own, or else Debian's."""
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return f"{mirror}/{directory}"
    known = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}",
                check=False).stdout.split()
    return known[0] if known else f"http://deb.debian.org/{directory}"


@dataclass(frozen=True)
class Release:
    """A release of Debian for amd64, with its updates."""

    name: str
    backports: bool = False

    @property
    def _home(self) -> Path:
        return CACHE / "apt" / self.name

    def sources(self) -> str:
        """The lines of its sources.list."""
        suites = [(_archive("Debian", "debian"), suffix)
                  for suffix in ("", "-updates", "-backports")[:2 + self.backports]]
        suites.append((_archive("Debian-Security", "debian-security"), "-security"))
        return "".join(f"deb [signed-by={KEYRING}] {uri} {self.name}{suffix} main\n"
                       for uri, suffix in suites)

    def _run(self, program: str, *args: object, cwd: Path | None = None) -> str:
        options = {"Dir::Etc::sourcelist": self._home / "sources.list",
                   "Dir::Etc::sourceparts": "-", "Dir::Etc::preferences": "-",
                   "Dir::Etc::preferencesparts": self._home / "empty",
                   "Dir::State": self._home, "Dir::State::status": "/dev/null",
                   "Dir::Cache": self._home, "Debug::NoLocking": 1, "APT::Architectures": "amd64",
                   "APT::Sandbox::User": "root", "Acquire::Languages": "none"}
        return run(program, *(f"-o{name}={value}" for name, value in options.items()), *args,
                   cwd=cwd).stdout

    def _update(self) -> None:
        with step(f"fetching the package lists of {self.name}"):
            for directory in ("lists/partial", "archives/partial", "empty"):
                (self._home / directory).mkdir(parents=True, exist_ok=True)
            (self._home / "sources.list").write_text(self.sources())
            self._run("apt-get", "update", "--error-on=any")

    def _apt(self, program: str, *args: object, cwd: Path | None = None) -> str:
        with locked(self._home):
            refresh(self._home, digest(self.sources()), self._update)
        try:
            return self._run(program, *args, cwd=cwd)
        except LabError:
            # The lists may name a point release that Debian has removed.
            with locked(self._home):
                self._update()
            return self._run(program, *args, cwd=cwd)

    def names(self, pattern: str) -> list[str]:
        """The packages whose names match."""
        found = self._apt("apt-cache", "search", "--names-only", f"^{pattern}$")
        return sorted(re.findall(rf"^({pattern}) ", found, re.M))

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """The packages that this one depends on, whose names start with a pattern."""
        return re.findall(rf"Depends: ({pattern}\S*)", self._apt("apt-cache", "depends", package))

    def download(self, packages: tuple[str, ...], directory: Path,
                 status: Path = Path(os.devnull)) -> None:
        """Fetch all that a system with this dpkg status lacks to install some packages."""
        (directory / "partial").mkdir(parents=True)
        self._apt("apt-get", "install", "--download-only", "--yes", "--no-install-recommends",
                  f"-oDir::State::status={status}", f"-oDir::Cache::archives={directory}",
                  "-oDir::Cache::pkgcache=", *packages)

    def unpack(self, packages: list[str], directory: Path, needs: tuple[str, ...] = ()) -> None:
        """Put packages' files under a directory; and those of the needs, with all they need."""
        downloads = scratch()
        if needs:
            self.download(needs, downloads)
        if packages:
            self._apt("apt-get", "download", *packages, cwd=downloads)
        directory.mkdir(parents=True, exist_ok=True)
        for archive in downloads.glob("*.deb"):
            run("dpkg-deb", "-x", archive, directory)
        shutil.rmtree(downloads)


BOOKWORM = Release("bookworm")
TRIXIE = Release("trixie", backports=True)
FORKY = Release("forky")


@dataclass(frozen=True)
class Flavour:
    """A kernel of Debian's: where it is, and the meta-packages of its image and its source."""

    release: Release
    image: str
    source: str


NEWEST = "newest"
FLAVOURS = {
    "6.1": Flavour(BOOKWORM, "linux-image-amd64", "linux-source"),
    "6.12": Flavour(BOOKWORM, "linux-image-6.12-amd64", "linux-source-6.12"),
    NEWEST: Flavour(TRIXIE, "linux-image-amd64/trixie-backports", "linux-source/trixie-backports"),
}


def flavour_of(release: str) -> str:
    """The flavour that serves for the kernel with this "uname -r"."""
    series = ".".join(release.split(".")[:2])
    return series if series in FLAVOURS else NEWEST


def install(*packages: str) -> None:
    """Install on the host those of these packages that it lacks."""
    run(LAB / "install-packages.sh", *packages)


@once
def program(package: str, name: str) -> Path:
    """One program of a package whose installation would start a service."""
    home = CACHE / "programs" / name

    def fetch() -> None:
        with step(f"fetching {name}"):
            files = scratch()
            BOOKWORM.unpack([package], files)
            shutil.copy(files / "usr/bin" / name, home)
            shutil.rmtree(files)

    with locked(home):
        refresh(home, package, fetch)
    return home / name


def unpack_source(flavour: str, tree: Path, *filters: str) -> None:
    """Fill a directory with a kernel's source, or with what these options of tar choose."""
    release, meta = FLAVOURS[flavour].release, FLAVOURS[flavour].source
    with step(f"fetching the source of Linux: {flavour}"):
        package, = release.dependencies(meta, "linux-source") or [meta]
        files = scratch()
        release.unpack([package + "".join(meta.partition("/")[1:])], files)
        shutil.rmtree(tree)
        tree.mkdir()
        run("nice", "tar", "-C", tree, "--strip-components=1", "-I", "xz -T0", "-xf",
            files / f"usr/src/{package}.tar.xz", *filters)
        shutil.rmtree(files)


@once
def source(flavour: str) -> Path:
    """The newest source, to build a small kernel from. Of others, only the peers and soft RDMA."""
    tree = CACHE / "source" / flavour
    filters = ["--wildcards", f"*/{RTRS}", f"*/{RNBD}", "*/drivers/infiniband/sw",
               "*/drivers/infiniband/core", "*/include/rdma"]
    if flavour == NEWEST:
        filters = [f"--exclude=*/{pattern}" for pattern in (
            "Documentation/*/*", "drivers/gpu/*.[ch]", "sound/*.[ch]",
            "drivers/media/*.[ch]", "boot/dts", "tools/testing/selftests/*/*", "tools/perf")]
    with locked(tree):
        refresh(tree, digest(*filters), lambda: unpack_source(flavour, tree, *filters))
    return tree
