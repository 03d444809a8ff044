# SPDX-License-Identifier: GPL-2.0
"""A booted guest: its commands, files, log and modules."""

import re
from collections.abc import Mapping

from .agent import Agent, Call
from .errors import LabError
from .host import WAIT_SECONDS, wait_for
from .job import Job, Result
from .kernel import Kernel
from .qemu import Qemu
from .stack import Stack, get_stack

Params = Mapping[str, object]

_LOG_RECORD = re.compile(r"^(\d+),\d+,(\d+),[^;]*;(.*)$", re.MULTILINE)


def _encode(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


class Guest:
    """A virtual machine. Any thread may use it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def attach(self, kernel: Kernel, qemu: Qemu) -> None:
        """Begin a boot, of which nothing is known yet."""
        self.kernel = kernel
        self.qemu = qemu
        self.stack: Stack | None = None
        self.stacks_used: set[str] = set()
        self.jobs: list[Job] = []
        self._agent = Agent(self.name, qemu.agent)
        self._log: list[tuple[int, int, str]] = []

    @property
    def alive(self) -> bool:
        return self._agent.alive

    def spawn(self, command: str) -> Job:
        """Start a shell command in the background."""
        job = Job(self._agent, command)
        self.jobs.append(job)
        return job

    def run(self, command: str, timeout: float = WAIT_SECONDS) -> str:
        """Run a shell command that must succeed, and return its standard output."""
        return self.spawn(command).wait(timeout).stdout

    def attempt(self, command: str, timeout: float = WAIT_SECONDS) -> Result:
        """Run a shell command that may fail."""
        return self.spawn(command).wait(timeout, check=False)

    def read_bytes(self, path: str) -> bytes:
        return self._agent.call("read", path).data()

    def read(self, path: str) -> str:
        """A file's exact contents, with any final newline."""
        return self.read_bytes(path).decode(errors="replace")

    def start_write(self, path: str, value: object) -> Call:
        """Start a write that may block."""
        return self._agent.call("write", path, _encode(value))

    def write(self, path: str, value: object, timeout: float = WAIT_SECONDS) -> int:
        """Make one write() to an existing file, adding no newline. Raises OSError."""
        return self.start_write(path, value).result(timeout)

    def write_errno(self, path: str, value: object) -> int:
        """Like write(), but return the errno, or 0."""
        try:
            self.write(path, value)
        except OSError as error:
            assert error.errno
            return error.errno
        return 0

    def create(self, path: str, content: object = b"") -> None:
        self._agent.call("create", path, _encode(content)).result()

    def glob(self, pattern: str) -> list[str]:
        return self._agent.call("glob", pattern).data().decode(errors="replace").splitlines()

    def exists(self, path: str) -> bool:
        return bool(self.glob(path))

    def wait_for(self, path: str, text: str, timeout: float = WAIT_SECONDS) -> None:
        """Wait until a file exists and holds this text, white space around it aside."""
        def holds() -> bool:
            try:
                return self.read(path).strip() == text
            except OSError:
                return False

        wait_for(holds, f"{self.name}: {path} to read {text!r}", timeout)

    def mark(self) -> int:
        """The present end of the kernel's log, for dmesg()."""
        records = self._agent.call("kmsg").data().decode(errors="replace")
        self._log += [(int(priority) & 7, int(microseconds), text)
                      for priority, microseconds, text in _LOG_RECORD.findall(records)]
        return len(self._log)

    def dmesg(self, since: int = 0, level: int | None = None) -> list[str]:
        """The kernel's messages since a mark; with a level (KERN_INFO is 6), only those."""
        self.mark()
        return [text for priority, _, text in self._log[since:] if level in (None, priority)]

    def timed_log(self, since: int) -> list[str]:
        """The same with time stamps, for people."""
        self.mark()
        return [f"[{time / 1e6:11.6f}] {text}" for _, time, text in self._log[since:]]

    def use_stack(self, name: str) -> None:
        """Choose whose modules insmod() loads."""
        self.stack = get_stack(self.kernel, name)

    def insmod(self, module: str, /, **params: object) -> None:
        """Load one module of the chosen stack, or of kmod/. Raises OSError."""
        if not self.stack:
            raise LabError(f"{self.name}: no stack was chosen")
        self.stacks_used.add(self.stack.name)
        options = " ".join(f"{name}={value}" for name, value in params.items())
        self._agent.call("insmod", self.stack.module(module), options.encode()).result()

    def start_rmmod(self, module: str) -> Call:
        """Start an unload that may block."""
        module = module.replace("-", "_")
        if module == "rnbd_client" and self.stack and not self.stack.own_rnbd:
            self._await_system_work()
        return self._agent.call("rmmod", module)

    def _await_system_work(self) -> None:
        # After an unmap, the kernel's RNBD may free its session from the system's workqueue, and
        # warns if it is unloaded meanwhile.
        # A worker's name has a plus sign while it runs an item.
        wait_for(lambda: self.attempt("grep -qs '+events$' /proc/[0-9]*/comm").status,
                 f"{self.name}: the system's workqueue to fall idle")

    def rmmod(self, module: str) -> None:
        """Unload one module. Raises OSError."""
        self.start_rmmod(module).result()

    def modules(self) -> list[str]:
        """The loaded modules, newest first, spelt with underscores."""
        return [line.split()[0] for line in self.read("/proc/modules").splitlines()]

    def unload(self) -> None:
        """Unload every module that is not the kernel's own: RTRS, RNBD and kmod/."""
        def unloaded(module: str) -> bool:
            try:
                self.rmmod(module)
            except BlockingIOError:
                return False
            return True

        for module in re.findall(r"^(?!siw )(\S+) .*\(\w*O\w*\)$", self.read("/proc/modules"),
                                 re.M):
            wait_for(lambda: unloaded(module), f"{self.name}: {module} to fall out of use", 30)
