# SPDX-License-Identifier: GPL-2.0
"""Line coverage of the three modules, added up over every guest of a run.

The kernel keeps the counts of a module that has been unloaded, so one reading before a guest
ends has them all. A guest that dies takes its counts with it.
"""

import json
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .cache import CACHE, scratch
from .debian import RTRS
from .guest import Guest
from .host import run, say
from .kernel import DEBUG, get_kernel
from .stack import OURS, get_stack

GCOV = "/sys/kernel/debug/gcov"
PARTS = ("core", "client", "server")
UNCOVERED = CACHE / "uncovered.txt"


def _row(name: str, lines: list[bool]) -> str:
    return f"{name:32} {sum(lines):6} {len(lines):6} {100 * sum(lines) / len(lines):6.1f}%"


class Coverage:
    """Which lines have run. Any thread may add a guest."""

    def __init__(self) -> None:
        stack = get_stack(get_kernel(DEBUG), OURS)
        self._build, self._snapshot = stack.home / RTRS, stack.snapshot
        self._ran: dict[str, dict[int, bool]] = defaultdict(dict)
        self._lock = threading.Lock()

    def add(self, guest: Guest) -> None:
        directory = scratch()
        shutil.copytree(self._snapshot, directory, dirs_exist_ok=True)
        top = f"{GCOV}{self._build}/"
        for file in guest.glob(f"{top}*/*.gcda"):
            (directory / file.removeprefix(top)).write_bytes(guest.read_bytes(file))
        with self._lock:
            for name, number, ran in self._lines(directory):
                self._ran[name][number] = ran or self._ran[name].get(number, False)

    def _lines(self, directory: Path) -> Iterator[tuple[str, int, bool]]:
        """Our own lines, those of headers included. An object with no counts has run none."""
        notes = [file for part in PARTS for file in directory.glob(f"{part}/*.gcno")]
        for document in run("gcov", "--json-format", "--stdout", *notes).stdout.splitlines():
            for file in json.loads(document)["files"]:
                source = Path(file["file"]).resolve()
                if source.is_relative_to(self._build):
                    for line in file["lines"]:
                        yield (str(source.relative_to(self._build)), line["line_number"],
                               line["count"] != 0)

    def _uncovered(self, name: str) -> Iterator[str]:
        text = (self._snapshot / name).read_text().splitlines()
        for number, ran in sorted(self._ran[name].items()):
            if not ran:
                yield f"{RTRS}/{name}:{number}: {text[number - 1].strip()}\n"

    def report(self) -> None:
        """Print the table, and list the lines that never ran in a file."""
        files = {name: list(lines.values()) for name, lines in sorted(self._ran.items())}
        if not files:
            say("No guest gave any coverage.")
            return
        totals = {part: [ran for name in files if name.startswith(part) for ran in files[name]]
                  for part in (*PARTS, "")}
        UNCOVERED.write_text("".join(line for name in files for line in self._uncovered(name)))
        say("\n".join([f"{'':32} {'ran':>6} {'lines':>6}",
                       *(_row(name, lines) for name, lines in files.items()), "",
                       *(_row(f"rtrs-{part}" if part else "total", lines)
                         for part, lines in totals.items()),
                       f"The lines that never ran are in {UNCOVERED}"]))
