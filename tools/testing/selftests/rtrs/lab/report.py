# SPDX-License-Identifier: GPL-2.0
"""Printing and counting results."""

import re
import textwrap
import threading
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .cache import CACHE
from .errors import LabError
from .host import LAB, say

VERSION = "KTAP version 1"
LOG_LINES = 100
LOG_HEADING = "\n--- "
# The totals repeat this much of each failure, since CI may keep only the end of the output.
CAUSE_LINES = 16
CAUSE_LOG_LINES = 6


@dataclass(frozen=True)
class Outcome:
    """A result. A case can yield several of its own, as KUnit's does."""

    name: str
    passed: bool
    detail: str = ""


def explain(error: Exception) -> str:
    """An error, with the lines of the test that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, (LabError, OSError, AssertionError)):
        frames[:] = [frame for frame in frames
                     if not frame.filename.startswith((str(LAB), "/usr/lib/"))]
    message = traceback.format_exception_only(type(error), error)
    if isinstance(error, LabError):
        message = [f"{text}\n" for text in (error, *getattr(error, "__notes__", ()))]
    return "".join(frames.format() + message)


def excerpt(test: str, logs: Mapping[str, list[str]]) -> str:
    """Save the guests' logs, and return their ends."""
    text = ""
    for guest, lines in logs.items():
        file = CACHE / "logs" / re.sub(r"[^\w.@=-]", "_", f"{test}.{guest}.log")
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines))
        text += "\n".join([f"--- {guest}'s log (all of it: {file})", *lines[-LOG_LINES:], ""])
    return text


def _result(number: int, outcome: Outcome, note: str = "") -> str:
    detail = textwrap.indent(outcome.detail.rstrip(), "# ", lambda _: True)
    return f"{detail}\n{'ok' if outcome.passed else 'not ok'} {number} {outcome.name}{note}".strip()


def _subtests(name: str, parts: Sequence[Outcome]) -> str:
    lines = [VERSION, f"# Subtest: {name}", f"1..{len(parts)}",
             *(_result(number, part) for number, part in enumerate(parts, 1))]
    return textwrap.indent("\n".join(lines), "    ") + "\n" if parts else ""


class Report:
    """The results of a run, in KTAP. The last stands for the checks that belong to no test."""

    def __init__(self, tests: int) -> None:
        self._planned = tests + 1
        self._reported = 0
        self._outcomes: list[Outcome] = []
        self._checks: list[Outcome] = []
        self._lock = threading.Lock()
        say(f"{VERSION}\n1..{self._planned}")

    def add(self, outcome: Outcome, seconds: float | None = None,
            parts: Sequence[Outcome] = ()) -> None:
        """A test fails with any of its parts."""
        whole = replace(outcome, passed=all(one.passed for one in (outcome, *parts)))
        with self._lock:
            self._reported += 1
            self._outcomes += [*parts, whole]
            say(_subtests(outcome.name, parts) +
                _result(self._reported, whole, "" if seconds is None else f" # {seconds:.1f} s"))

    def add_check(self, outcome: Outcome) -> None:
        """A failure is shown at once too, in case the run never ends."""
        self._checks.append(outcome)
        if not outcome.passed:
            say(textwrap.indent(f"{outcome.name} failed:\n{outcome.detail}".rstrip(), "# "))

    def finish(self) -> bool:
        """Print the totals. True if every test ran, and passed."""
        lost = self._planned - 1 - self._reported
        self.add(Outcome("lab.checks", not lost, f"{lost} tests did not run" if lost else ""),
                 parts=self._checks)
        failed = [outcome for outcome in self._outcomes if not outcome.passed]
        for outcome in failed:
            error, *logs = outcome.detail.split(LOG_HEADING)
            cause = error.splitlines()[:CAUSE_LINES]
            cause += [line for log in logs for line in log.splitlines()[-CAUSE_LOG_LINES:]]
            say("\n#     ".join([f"# failed: {outcome.name}", *cause]))
        say(f"{len(self._outcomes) - len(failed)} passed, {len(failed)} failed")
        return not failed
