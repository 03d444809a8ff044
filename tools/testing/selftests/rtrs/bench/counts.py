# SPDX-License-Identifier: GPL-2.0
"""What a guest has executed, exactly, and for whom; from the table that plugin/count.c keeps."""

from array import array
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from lab import Machine, build_program, scratch
from lab.guest import Guest

CLIENT, SERVER, DEVICE, EITHER_END, COPY, POST = range(6)
OWNERS = {CLIENT: "client", SERVER: "server", DEVICE: "device"}

# The words of the table's ranges, of its header, and of each block.
RANGES, HEADER, BLOCK = 1 + 3 * 256, 3, 3 + len(OWNERS)
USER = ("user", "(fio)")

# The transports and their block drivers.
DRIVERS = {
    **dict.fromkeys(("rtrs_client", "rnbd_client", "nvme_rdma", "nvme_core", "nvme_fabrics"),
                    CLIENT),
    **dict.fromkeys(("rtrs_server", "rnbd_server", "nvmet_rdma", "nvmet"), SERVER),
    "rtrs_core": EITHER_END}

# By function, or else by module. Every subject's client has its completions in a softirq, and
# every server in a work item.
ROLES = {**DRIVERS, "user": CLIENT, "null_blk": SERVER, "rdma_rxe": DEVICE,
         "ib_poll_handler": CLIENT, "ib_cq_poll_work": SERVER, "__ib_process_cq": EITHER_END,
         "memcpy_orig": COPY, "rxe_post_send": POST}

# An owner, a module, and one of its functions.
Function = tuple[int, str, str]


@dataclass(frozen=True)
class Profile:
    """Instructions and calls for each function, and the hosts' totals of other things."""

    instructions: Counter[Function] = field(default_factory=Counter)
    calls: Counter[Function] = field(default_factory=Counter)
    totals: Counter[str] = field(default_factory=Counter)

    def __sub__(self, other: "Profile") -> "Profile":
        return Profile(self.instructions - other.instructions, self.calls - other.calls,
                       self.totals - other.totals)


class Counts:
    """A machine whose clock counts instructions, and whose code can be watched."""

    def __init__(self, cpus: int) -> None:
        self._table = scratch() / "counts"
        plugin = f"{build_program('bench/plugin') / 'count.so'},table={self._table}"
        self.machine = Machine(cpus=cpus, memory_mib=3072, icount=True, plugin=plugin)
        self._functions: dict[int, tuple[str, str]] = {}
        self._starts: list[int] = []

    def read_symbols(self, guest: Guest) -> None:
        """Call this once, when modules have been loaded."""
        self._functions = {0: USER, 1 << 63: ("kernel", "")}
        for address, kind, name, *module in map(str.split,
                                                guest.read("/proc/kallsyms").splitlines()):
            if kind in "tTwW" and int(address, 16) > 1 << 63:
                self._functions[int(address, 16)] = (module[0].strip("[]") if module else "kernel",
                                                     name)
        self._starts = sorted(self._functions)
        self._give_roles()

    def _role(self, span: tuple[int, int]) -> int | None:
        module, name = self._functions[span[0]]
        return ROLES.get(name, ROLES.get(module))

    def _give_roles(self) -> None:
        words = array("Q")
        for role, group in groupby(pairwise([*self._starts, 2**64 - 1]), self._role):
            spans = list(group)
            if role is not None:
                words.extend((spans[0][0], spans[0][0] + 1 if role >= COPY else spans[-1][1], role))
        assert len(words) < RANGES
        with open(self._table, "r+b", buffering=0) as table:
            table.seek(words.itemsize)
            words.tofile(table)
            table.seek(0)
            array("Q", [1]).tofile(table)

    def snapshot(self) -> "array[int]":
        words = array("Q")
        with open(self._table, "rb") as table:
            table.seek(RANGES * words.itemsize)
            words.fromfile(table, HEADER)
            words.fromfile(table, BLOCK * words[0])
        return words

    def between(self, before: "array[int]", after: "array[int]") -> Profile:
        profile = Profile()
        profile.totals.update({"copied": after[1] - before[1],
                               "work requests": after[2] - before[2]})
        before = before + array("Q", [0]) * (len(after) - len(before))
        for owner in OWNERS:
            runs_at = slice(HEADER + 2 + owner, None, BLOCK)
            for number, (old, new) in enumerate(zip(before[runs_at], after[runs_at])):
                if new != old:
                    self._add(profile, owner, after, HEADER + number * BLOCK, new - old)
        return profile

    def _add(self, profile: Profile, owner: int, words: "array[int]", at: int, runs: int) -> None:
        start = self._starts[bisect_right(self._starts, words[at]) - 1]
        function = (owner, *self._functions[start])
        profile.instructions[function] += runs * words[at + 1]
        if start == words[at]:
            profile.calls[function] += runs
