# SPDX-License-Identifier: GPL-2.0
"""Printing and counting results."""

import re
import textwrap
import traceback
from collections.abc import Mapping
from dataclasses import dataclass

from .cache import CACHE
from .errors import LabError
from .host import LAB, say

LOG_LINES = 100
LOG_HEADING = "\n--- "
# The totals repeat this much of each failure, since CI may keep only the end of the output.
CAUSE_LINES = 16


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


class Report:
    """The results of a run."""

    def __init__(self) -> None:
        self._outcomes: list[Outcome] = []

    def add(self, outcome: Outcome, seconds: float | None = None) -> None:
        self._outcomes.append(outcome)
        duration = "" if seconds is None else f"{seconds:.1f} s"
        line = f"{'ok' if outcome.passed else 'FAIL':4} {duration:>8}  {outcome.name}"
        say(f"{line}\n{textwrap.indent(outcome.detail, '    ')}".rstrip())

    def finish(self) -> bool:
        """Print the totals. True if there were tests, and all passed."""
        failed = [outcome for outcome in self._outcomes if not outcome.passed]
        for outcome in failed:
            cause = outcome.detail.partition(LOG_HEADING)[0].splitlines()[:CAUSE_LINES]
            say("\n    ".join([f"failed: {outcome.name}", *cause]))
        say(f"{len(self._outcomes) - len(failed)} passed, {len(failed)} failed")
        return bool(self._outcomes) and not failed
