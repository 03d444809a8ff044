# SPDX-License-Identifier: GPL-2.0
"""Running commands on the host, waiting, and telling the user what is going on."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from .errors import LabError, Timeout

LAB = Path(__file__).resolve().parent
SUITE = LAB.parent
ROOT = SUITE.parents[3]

PROGRESS_SECONDS = 30
POLL_SECONDS = 0.1
# This only tells a hang from slow work. A loaded debug guest can take a minute to start fio.
WAIT_SECONDS = 300
JOBS = f"-j{len(os.sched_getaffinity(0))}"

T = TypeVar("T")


def say(text: str) -> None:
    """Print in one piece, whichever thread calls."""
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


@contextmanager
def step(what: str, detail: Callable[[], str] = str) -> Iterator[None]:
    """Announce a long step, and show that it is still going."""
    start = time.monotonic()
    done = threading.Event()

    def tick() -> None:
        while not done.wait(PROGRESS_SECONDS):
            say(f"# {what}: {time.monotonic() - start:.0f} s {detail()}".rstrip())

    say(f"# {what}")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _environment() -> dict[str, str]:
    # The variables given to "make test" must not reach kbuild, which has its own V and O.
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "V")}
    return env | {"LC_ALL": "C.UTF-8", "PATH": f"/usr/bin:/usr/sbin:{env['PATH']}"}


def run(*argv: object, cwd: Path | None = None, stdin: str = "", check: bool = True,
        timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    """Run a program on the host, and capture its output."""
    words = [str(word) for word in argv]
    done = subprocess.run(words, cwd=cwd, input=stdin, env=_environment(), timeout=timeout,
                          capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise LabError(f"{shlex.join(words)} exited with {done.returncode}:\n"
                       f"{done.stdout}{done.stderr}")
    return done


def make(directory: Path, *args: object) -> subprocess.CompletedProcess[str]:
    """Run make quietly, on every core, with the time that guests leave."""
    return run("nice", "-n19", "make", "-s", JOBS, "-C", directory, *args)


def wait_for(condition: Callable[[], T], what: str, timeout: float = WAIT_SECONDS,
             poll: float = POLL_SECONDS) -> T:
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Timeout(f"waited {timeout} s for {what}")
        time.sleep(poll)
    return value
