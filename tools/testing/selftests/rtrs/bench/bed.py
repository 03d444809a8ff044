# SPDX-License-Identifier: GPL-2.0
"""Where a benchmark runs: in the lab's guests, or on two machines that ssh can reach."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lab import WAIT_SECONDS, LabError
from lab.cache import CACHE, digest
from lab.debian import flavour_of
from lab.guest import Guest
from lab.kernel import Kernel
from lab.stack import get_stack


class Host(Protocol):
    """One end."""

    def run(self, command: str, timeout: float = WAIT_SECONDS) -> str:
        """The output of a script that must succeed."""

    def module(self, stack: str, name: str) -> str:
        """Where this end finds a module."""


class GuestHost:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest

    def run(self, command: str, timeout: float = WAIT_SECONDS) -> str:
        return self.guest.run(command, timeout)

    def module(self, stack: str, name: str) -> str:
        return str(get_stack(self.guest.kernel, stack).module(name))


class Remote:
    """A machine on which ssh gives us root's shell. Modules are built here, and copied."""

    def __init__(self, destination: str, build: Path | None) -> None:
        self._destination = destination
        release = self.run("uname -r").strip()
        build = (build or Path(f"/lib/modules/{release}/build")).resolve()
        if not (build / "Makefile").exists():
            raise LabError(f"{destination} runs {release}. Its headers must be here, in {build} "
                           "or where KDIR says.")
        self._kernel = Kernel(release, flavour_of(release), CACHE / "kernel" / release,
                              digest(str(build)))
        self._kernel.home.mkdir(parents=True, exist_ok=True)
        self._kernel.build.unlink(missing_ok=True)
        self._kernel.build.symlink_to(build)
        self.directory = self.run("mktemp -d").strip()

    def run(self, command: str, timeout: float = WAIT_SECONDS, stdin: bytes = b"") -> str:
        done = subprocess.run(["ssh", "--", self._destination, f"sh -ec {shlex.quote(command)}"],
                              input=stdin, capture_output=True, timeout=timeout)
        if done.returncode:
            raise LabError(f"{self._destination}: {command}\n" +
                           done.stderr.decode(errors="replace"))
        return done.stdout.decode(errors="replace")

    def module(self, stack: str, name: str) -> str:
        copy = f"{self.directory}/{name}.ko"
        self.run(f"cat >{copy}", stdin=get_stack(self._kernel, stack).module(name).read_bytes())
        return copy


@dataclass(frozen=True)
class Bed:
    """The two ends, which may be one, and the server's address on the RDMA network."""

    client: Host
    server: Host
    address: str


@contextmanager
def real_bed(client: str, server: str, address: str, build: Path | None) -> Iterator[Bed]:
    """Refuses machines whose RTRS or NVMe target may be serving somebody."""
    ends: list[Remote] = []
    try:
        for destination in (client, server):
            ends.append(Remote(destination, build))
            if busy := ends[-1].run("ls -d /sys/module/rtrs_core /sys/kernel/config/nvmet/ports/* "
                                    "2>/dev/null || true").split():
                raise LabError(f"{destination} is in use: it has {busy[0]}")
        yield Bed(ends[0], ends[1], address)
    finally:
        for end in ends:
            end.run(f"rm -r {end.directory}")
