# SPDX-License-Identifier: GPL-2.0
"""Building rtrsctl, and running it."""

import json
import shlex
from abc import ABC, abstractmethod
from enum import IntEnum
from pathlib import Path
from typing import Any

from .errors import LabError
from .guest import Guest
from .job import Job, Result
from .stack import SOURCE, build_program

TOOLS = SOURCE / "tools/rtrs"


class Status(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NOT_FOUND = 3
    FAULTS = 4
    NO_VERDICT = 5


def rtrsctl(flags: str = "-O2") -> Path:
    """The program, built with these flags."""
    return build_program(TOOLS, f"CFLAGS=-Werror {flags}") / "rtrsctl"


class Ctl(ABC):
    """rtrsctl, somewhere."""

    @abstractmethod
    def attempt(self, *words: object) -> Result:
        """Run a command that may end in any way."""

    def _expect(self, statuses: list[Status], *words: object) -> Result:
        result = self.attempt(*words)
        if result.status not in statuses:
            raise LabError(f"rtrsctl {words} exited with {result.status}:\n"
                           f"{result.stdout}{result.stderr}")
        return result

    def __call__(self, *words: object) -> str:
        """The output of a command that must succeed."""
        return self._expect([Status.OK], *words).stdout

    def error(self, status: Status, *words: object) -> str:
        """The complaint of a command that must end with this status."""
        return self._expect([status], *words).stderr

    def rows(self, *words: object) -> list[dict[str, Any]]:
        """The first table that a command prints as JSON."""
        rows, *_ = json.loads(self(*words, "--json")).values()
        return list(rows)

    def findings(self, *words: object) -> list[dict[str, Any]]:
        """What the doctor says, which its status must agree with."""
        result = self._expect([Status.OK, Status.FAULTS], "doctor", "--json", *words)
        findings = list(json.loads(result.stdout)["findings"])
        if result.stderr or bool(findings) != bool(result.status):
            raise LabError(f"rtrsctl doctor: {result}")
        return findings


class GuestCtl(Ctl):
    """rtrsctl in a guest."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest

    def spawn(self, *words: object) -> Job:
        return self.guest.spawn("exec " + shlex.join(map(str, [rtrsctl(), *words])))

    def attempt(self, *words: object) -> Result:
        return self.spawn(*words).wait(check=False)
