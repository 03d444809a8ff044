# SPDX-License-Identifier: GPL-2.0
"""Building what is tested: an RTRS stack with RNBD on top, the test module and the peer.

Builds are incremental, on copies of the sources in the cache. Each run takes its own copy of
the results, so that an edit and a second run do not disturb it.
"""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from . import debian
from .cache import CACHE, digest, locked, mirror, once, refresh, scratch
from .debian import RNBD, RTRS
from .errors import LabError
from .host import ROOT, SUITE, make, run, step
from .kernel import DEBUG, Kernel

OURS = "ours"
# Our RTRS under the kernel's RNBD.
MIXED = "mixed"
MAINLINE = "mainline"
# Our own last release, from the repository's history.
RELEASED = "released"
RELEASE_COMMIT = "272e1c8"

SOURCE = Path(os.environ.get("RTRS_SRC") or ROOT).resolve()

# Whether our modules count the lines that they run, on the debug kernel.
COVERAGE = bool(os.environ.get("RTRS_COVERAGE"))

# The modules are stripped, so debug information would only slow the build.
STRICT = ("W=1", "KCFLAGS=-Werror -g0")

# This project's authors must not read mainline's source, so no error may quote it.
UNQUOTED = "-fno-diagnostics-show-caret"


@dataclass(frozen=True)
class Stack:
    """One implementation of RTRS and one of RNBD, built for one kernel."""

    name: str
    kernel: Kernel
    home: Path
    modules: Path

    @property
    def profiled(self) -> bool:
        return COVERAGE and self.name == OURS and self.kernel.name == DEBUG

    @property
    def own_rnbd(self) -> bool:
        return self.name == OURS

    @property
    def symvers(self) -> Path:
        return self.home / ("" if (self.home / "Kbuild").exists() else RTRS) / "Module.symvers"

    @property
    def snapshot(self) -> Path:
        """If profiled, the sources that this run's modules came from, with gcov's notes."""
        return self.modules / "snapshot"

    def module(self, name: str) -> Path:
        """The file of a module: RTRS's, RNBD's, or else one from kmod/."""
        file = name.replace("_", "-") + ".ko"
        if (self.modules / file).exists():
            return self.modules / file
        if (_test_modules(self) / file).exists():
            return _test_modules(self) / file
        raise LabError(f"{file} was not built for {self.name} on {self.kernel.name}")


def _collect(build: Path, modules: Path) -> None:
    for module in build.rglob("*.ko"):
        run("objcopy", "--strip-debug", module, modules / module.name.replace("_", "-"))


def mirror_ours(home: Path, source: Path = SOURCE) -> str:
    """Bring a buildable copy of our sources up to date. Returns their digest."""
    files = [name for name in ("Makefile", "Kbuild") if (source / name).exists()]
    for name in files:
        shutil.copy2(source / name, home)
    shutil.copytree(source / "scripts", home / "scripts", dirs_exist_ok=True)
    return digest(*(home / name for name in files),
                  *(mirror(source / part, home / part)
                    for part in ("compat", "drivers", "include")))


@once
def released_source() -> Path:
    tree = CACHE / "source" / RELEASED

    def extract() -> None:
        archive = scratch() / "released.tar"
        run("git", "-C", ROOT, "archive", "-o", archive, RELEASE_COMMIT)
        run("tar", "-C", tree, "-xf", archive)

    with locked(tree):
        refresh(tree, RELEASE_COMMIT, extract)
    return tree


def _mirror_rtrs(stack: Stack, tree: Path) -> str:
    if stack.name == MAINLINE:
        return mirror(tree / RTRS, stack.home / RTRS)
    return mirror_ours(stack.home, released_source() if stack.name == RELEASED else SOURCE)


def _build_rtrs(stack: Stack) -> None:
    kernel = stack.kernel
    if stack.name != MAINLINE:
        kunit = ["CONFIG_INFINIBAND_RTRS_KUNIT_TEST=m"] if kernel.name == DEBUG else []
        make(stack.home, f"KDIR={kernel.build}", *STRICT, *kunit,
             *(["GCOV_PROFILE=y"] if stack.profiled else []))
        return
    try:
        make(kernel.build, f"M={stack.home / RTRS}", "KCFLAGS=-g0", "modules",
             *(f"CONFIG_INFINIBAND_RTRS{part}=m" for part in ("", "_CLIENT", "_SERVER")))
    except LabError:
        # The compiler would quote source that this project's authors must not read.
        raise LabError(f"mainline RTRS does not build for {kernel.name}") from None


def _build_kernels_rnbd(stack: Stack, directory: Path) -> None:
    # Kbuild would not notice that the stack's symbol versions have changed.
    (directory / "Module.symvers").unlink(missing_ok=True)
    try:
        # Emptying ccflags-y hides the RTRS headers in the kernel's own tree.
        make(stack.kernel.build, f"M={directory}", "ccflags-y=", f"KCPPFLAGS=-I{stack.home / RTRS}",
             f"KBUILD_EXTRA_SYMBOLS={stack.symvers}", f"KCFLAGS=-g0 {UNQUOTED}", "modules",
             *(f"CONFIG_BLK_DEV_RNBD_{side}=m" for side in ("CLIENT", "SERVER")))
    except LabError as error:
        raise LabError(f"the kernel's RNBD does not build against {stack.name}: {error}") from None


def _add_kernels_rnbd(stack: Stack, tree: Path) -> None:
    directory = stack.home / "rnbd"
    key = digest(mirror(tree / RNBD, directory), stack.home / ".stamp")
    refresh(directory, key, lambda: _build_kernels_rnbd(stack, directory))
    _collect(directory, stack.modules)


def _build_stack(stack: Stack) -> None:
    with step(f"building {stack.name} for {stack.kernel.name}"):
        _build_rtrs(stack)


def build_directory(kernel: Kernel, name: str) -> Path:
    """Where to build something for a kernel. Each source tree has its own."""
    return CACHE / "build" / f"{kernel.name}-{kernel.key}" / f"{name}-{digest(str(SOURCE))}"


@once
def get_stack(kernel: Kernel, name: str) -> Stack:
    """Build OURS; or MIXED, RELEASED or MAINLINE, which have the kernel's own RNBD."""
    tree = debian.source(kernel.flavour)
    home = build_directory(kernel, OURS)
    stack = Stack(name, kernel, home if name in (OURS, MIXED) else home.with_name(name), scratch())
    if stack.profiled:
        stack = replace(stack, home=build_directory(kernel, "profiled"))
    with locked(stack.home):
        refresh(stack.home, _mirror_rtrs(stack, tree), lambda: _build_stack(stack))
        _collect(stack.home / RTRS, stack.modules)
        if stack.own_rnbd:
            _collect(stack.home / RNBD, stack.modules)
        else:
            _add_kernels_rnbd(stack, tree)
        if stack.profiled:
            shutil.copytree(stack.home / RTRS, stack.snapshot,
                            ignore=shutil.ignore_patterns(".*", "*.o", "*.ko"))
    return stack


def install_stack(stack: Stack, *args: str) -> None:
    """Run "make install" with these variables, on modules that are built already."""
    with locked(stack.home):
        make(ROOT, "install", "--assume-old=modules", f"BUILD={stack.home}",
             f"drivers={stack.home / 'drivers'}", f"symvers={stack.symvers}",
             f"KDIR={stack.kernel.build}", *args)


def _build_kmod(stack: Stack, directory: Path) -> None:
    # Kbuild would not notice that the stack's symbol versions have changed.
    (directory / "Module.symvers").unlink(missing_ok=True)
    compat = get_stack(stack.kernel, OURS).home / "compat"
    make(stack.kernel.build, f"M={directory}", f"KBUILD_EXTRA_SYMBOLS={stack.symvers}", *STRICT,
         f"KCPPFLAGS=-I{stack.home / RTRS} -include {compat}/compat.h "
         f"-idirafter {compat}/generated", "modules")


@once
def _test_modules(stack: Stack) -> Path:
    build, modules = stack.home / "kmod", scratch()
    with locked(stack.home):
        key = digest(mirror(SUITE / "kmod", build), stack.home / ".stamp")
        refresh(build, key, lambda: _build_kmod(stack, build))
        _collect(build, modules)
    return modules


@once
def siw_module(kernel: Kernel) -> Path:
    """Soft-iWARP for a kernel of Debian's, which comes without it."""
    home = build_directory(kernel, "siw").with_name("siw")
    with locked(home):
        key = mirror(debian.source(kernel.flavour) / "drivers/infiniband/sw/siw", home)
        refresh(home, key, lambda: make(kernel.build, f"M={home}", "CONFIG_RDMA_SIW=m",
                                        "KCFLAGS=-g0", "modules"))
    return home / "siw.ko"


@once
def strict_module(kernel: Kernel) -> Path:
    """What makes the soft devices as strict as hardware."""
    home = build_directory(kernel, "strict")
    with locked(home):
        refresh(home, mirror(SUITE / "strict", home),
                lambda: make(kernel.build, f"M={home}", *STRICT, "modules"))
        return Path(shutil.copy(home / "strict-adapter.ko", scratch()))


@once
def build_program(name: str | Path, *args: str) -> Path:
    """Run the Makefile in a directory, such as the suite's peer. Returns its output's."""
    build = CACHE / "build" / f"{Path(name).name}-{digest(str(SUITE / name), *args)}"
    output = scratch()
    with locked(build):
        make(SUITE / name, f"O={build}", *args)
        shutil.copytree(build, output, dirs_exist_ok=True)
    return output
