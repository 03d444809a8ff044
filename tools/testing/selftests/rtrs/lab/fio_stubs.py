# SPDX-License-Identifier: GPL-2.0
"""Empty stand-ins for the libraries of the fio engines that the lab never uses.

Debian's fio links to Ceph, Gluster and more, some sixty libraries in all, and an emulated
debug kernel takes seconds to load them. A call into a stand-in traps.
"""

import re
from collections import defaultdict
from pathlib import Path

from .cache import once, scratch
from .host import run

FIO = "/usr/bin/fio"
UNUSED = r"lib(?:gfapi|nbd|rados|rbd|pmem|pmemblk|ibverbs|rdmacm)\.so\.\d+"


def _symbols(file: str, which: str) -> set[str]:
    """Dynamic symbols, as name or name@version."""
    return set(run("nm", "-Dj", which, file).stdout.replace("@@", "@").split())


def _build_stub(library: Path, symbols: set[str]) -> None:
    versions = defaultdict(list)
    for symbol in symbols:
        name, _, version = symbol.partition("@")
        versions[version].append(name)
    script = library.with_suffix(".map")
    script.write_text("".join(f"{version} {{ {'; '.join(names)}; }};\n"
                              for version, names in versions.items()))
    run("gcc", "-shared", "-nostdlib", f"-Wl,--version-script={script}", "-o", library, "-xc", "-",
        stdin="".join(f"void {name}(void) {{ __builtin_trap(); }}\n"
                      for names in versions.values() for name in names))


@once
def stub_directory() -> Path:
    """A directory to put in fio's LD_LIBRARY_PATH."""
    directory, wanted = scratch(), _symbols(FIO, "--undefined-only")
    for name, file in re.findall(rf"({UNUSED}) => (\S+)", run("ldd", FIO).stdout):
        if symbols := wanted & _symbols(file, "--defined-only"):
            _build_stub(directory / name, symbols)
    return directory
