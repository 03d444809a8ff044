# SPDX-License-Identifier: GPL-2.0
"""Declaring test cases, and finding them."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from .host import SUITE
from .kernel import DEBUG
from .link import RXE
from .qemu import Machine
from .rig import Topology
from .variant import Variant

F = TypeVar("F", bound=Callable[..., object])


@dataclass(frozen=True)
class Case:
    """A test function, and how to run it. See case()."""

    function: Callable[..., object]
    topology: Topology
    kernels: Sequence[str]
    variants: Sequence[Variant]
    load: str | None
    machine: Machine
    timeout: float
    leaks: bool
    soak: bool
    alone: bool


@dataclass(frozen=True)
class Test:
    """A case, on one kernel, in one variant."""

    case: Case
    kernel: str
    variant: Variant

    @property
    def case_name(self) -> str:
        function = self.case.function
        return ".".join(name.removeprefix("test_")
                        for name in (function.__module__, function.__name__))

    @property
    def name(self) -> str:
        label = self.variant.label
        return self.case_name + (label and f":{label}") + (self.kernel and f"@{self.kernel}")


_cases: list[Case] = []


def case(topology: Topology = Topology.SINGLE, *, kernels: Sequence[str] = (DEBUG,),
         variants: Sequence[Variant] = (Variant(),), load: str | None = "rnbd",
         machine: Machine = Machine(), timeout: float = 1200, leaks: bool = False,
         soak: bool = False, alone: bool = False) -> Callable[[F], F]:
    """Declare a test case. Documentation/infiniband/rtrs/testing.rst explains the arguments."""
    if load not in ("rnbd", "rtrs", None):
        raise ValueError(f"load is 'rnbd', 'rtrs' or None, not {load!r}")
    if topology == Topology.SINGLE and any(v.client != v.server for v in variants):
        raise ValueError("one guest cannot hold two stacks")

    def declare(function: F) -> F:
        _cases.append(Case(function, topology, kernels, variants, load, machine, timeout,
                           leaks, soak, alone))
        return function

    return declare


def _expand(declared: Case) -> Iterator[Test]:
    only_siw = all(variant.driver != RXE for variant in declared.variants)
    for kernel in declared.kernels if declared.topology else [""]:
        for variant in declared.variants:
            # Debian's kernels have no siw. It is built for them only if a case has nothing else.
            if variant.driver == RXE or kernel == DEBUG or only_siw:
                yield Test(declared, kernel, variant)


def discover() -> tuple[list[Test], dict[str, Exception]]:
    """Every test in cases/, and the files there that could not be imported."""
    directory = SUITE / "cases"
    sys.path.append(str(directory))
    broken = {}
    for file in sorted(directory.glob("test_*.py")):
        try:
            importlib.import_module(file.stem)
        except Exception as error:
            broken[file.stem.removeprefix("test_")] = error
    return [test for declared in _cases for test in _expand(declared)], broken
