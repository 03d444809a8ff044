# SPDX-License-Identifier: GPL-2.0
"""What a test function is given."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import host
from .cache import scratch
from .case import Test
from .kernel import Kernel
from .qemu import Machine
from .rig import Rig, Topology


class HostContext:
    """For a case that needs no guest."""

    def __init__(self, test: Test) -> None:
        self.variant = test.variant
        self.tmp = scratch()
        self._timeout = test.case.timeout

    def run(self, *argv: object, stdin: str = "", check: bool = True,
            cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Run a program, by default in the case's own directory."""
        return host.run(*argv, cwd=cwd or self.tmp, stdin=stdin, check=check,
                        timeout=self._timeout)


class GuestContext(Rig):
    """For a case with guests. It lasts as long as they do."""

    def __init__(self, kernel: Kernel, topology: Topology, machine: Machine) -> None:
        super().__init__(kernel, topology, machine)
        self._deferred: list[Callable[[], object]] = []

    def defer(self, action: Callable[..., object], *args: object) -> None:
        """Call action(*args) when the case ends, however it ends. The last comes first."""
        self._deferred.append(partial(action, *args))

    def clean_up(self) -> None:
        for link in self.links:
            link.heal()
        while self._deferred:
            self._deferred.pop()()
        super().clean_up()
