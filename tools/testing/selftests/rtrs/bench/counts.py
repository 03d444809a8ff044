# SPDX-License-Identifier: GPL-2.0
"""What a guest has executed, exactly, from the table that plugin/count.c keeps."""

from array import array
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass

from lab import Machine, build_program, scratch
from lab.guest import Guest

# The words of the table's header, and of each block: address, instructions and runs.
HEADER, BLOCK = 1, 3
USER = ("user", "(fio)")

# A module, and one of its functions.
Function = tuple[str, str]


@dataclass(frozen=True)
class Profile:
    """For each function."""

    instructions: Counter[Function]
    calls: Counter[Function]


class Counts:
    """A machine whose clock counts instructions, and whose code can be watched."""

    def __init__(self, cpus: int) -> None:
        self._table = scratch() / "counts"
        plugin = f"{build_program('bench/plugin') / 'count.so'},table={self._table}"
        self.machine = Machine(cpus=cpus, memory_mib=3072, icount=True, plugin=plugin)
        self._functions: dict[int, Function] = {}
        self._starts: list[int] = []

    def read_symbols(self, guest: Guest) -> None:
        """Call this when modules have been loaded."""
        self._functions = {0: USER}
        for address, kind, name, *module in map(str.split,
                                                guest.read("/proc/kallsyms").splitlines()):
            if kind in "tTwW":
                self._functions[int(address, 16)] = (module[0].strip("[]") if module else "kernel",
                                                     name)
        self._starts = sorted(self._functions)

    def snapshot(self) -> "array[int]":
        words = array("Q")
        with open(self._table, "rb") as table:
            words.fromfile(table, HEADER)
            words.fromfile(table, BLOCK * words.pop())
        return words

    def between(self, before: "array[int]", after: "array[int]") -> Profile:
        profile = Profile(Counter(), Counter())
        for at in range(0, len(after), BLOCK):
            if runs := after[at + 2] - (before[at + 2] if at < len(before) else 0):
                start = self._starts[bisect_right(self._starts, after[at]) - 1]
                profile.instructions[self._functions[start]] += runs * after[at + 1]
                if start == after[at]:
                    profile.calls[self._functions[start]] += runs
        return profile
