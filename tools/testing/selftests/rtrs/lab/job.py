# SPDX-License-Identifier: GPL-2.0
"""A shell command in a guest."""

import itertools
import os
import signal
from contextlib import suppress
from dataclasses import dataclass

from .agent import Agent
from .errors import LabError
from .host import WAIT_SECONDS

# Busybox's shell prefers its own applets to the PATH, and these are not good enough.
ALIASES = "alias ip=/usr/bin/ip tc=/usr/sbin/tc blkdiscard=/usr/sbin/blkdiscard"

_numbers = itertools.count()


@dataclass(frozen=True)
class Result:
    """How a command ended. A negative status is the signal that killed it."""

    status: int
    stdout: str
    stderr: str


class Job:
    """A command that runs under "sh -e", as a process group of its own."""

    def __init__(self, agent: Agent, command: str) -> None:
        self._agent = agent
        self._files = f"/run/job{next(_numbers)}"
        script = f"exec </dev/null >{self._files}.out 2>{self._files}.err; {ALIASES}\n{command}"
        spawn = agent.call("spawn", script)
        spawn.what = f"{agent.name}: the start of: {command}"
        self.pid = spawn.result()
        self._exit = agent.call("wait", self.pid)
        self._exit.what = f"{agent.name}: {command}"

    @property
    def running(self) -> bool:
        return not self._exit.done()

    def _read(self, suffix: str) -> str:
        try:
            return self._agent.call("read", self._files + suffix).data().decode(errors="replace")
        except FileNotFoundError:
            return ""

    def output(self) -> str:
        """The standard output so far."""
        return self._read(".out")

    def errors(self) -> str:
        """The standard error so far."""
        return self._read(".err")

    def wait(self, timeout: float = WAIT_SECONDS, check: bool = True) -> Result:
        """Wait for the end. With check, any status but 0 is an error."""
        status = os.waitstatus_to_exitcode(self._exit.result(timeout))
        result = Result(status, self.output(), self.errors())
        if check and status:
            raise LabError(f"{self._exit.what} exited with {status}:\n"
                           f"{result.stdout}{result.stderr}")
        return result

    def end(self) -> None:
        """Kill the command, and wait until it has gone."""
        self.kill()
        self.wait(check=False)

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Signal the command and its children."""
        with suppress(ProcessLookupError):
            self._agent.call("kill", self.pid, b"%d" % number).result()
