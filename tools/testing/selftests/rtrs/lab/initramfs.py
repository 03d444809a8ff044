# SPDX-License-Identifier: GPL-2.0
"""A guest's root file system: init.sh, the agent, busybox and the kernel's modules."""

import shutil
from pathlib import Path

from .cache import CACHE, digest, locked, once, refresh, scratch
from .fio_stubs import stub_directory
from .host import LAB, ROOT, run
from .kernel import Kernel

# The host's directories that a guest sees, under the same names.
SHARED = ("/usr", "/etc", CACHE, ROOT)


def copy_agent(target: Path) -> None:
    source = LAB / "agent.c"
    home = CACHE / "build/agent"
    with locked(home):
        refresh(home, digest(source),
                lambda: run("gcc", "-static", "-s", "-O2", "-Wall", "-Wextra", "-Werror",
                            "-pthread", "-o", home / "agent", source))
        shutil.copy(home / "agent", target)


@once
def get_initramfs(kernel: Kernel) -> Path:
    """An uncompressed archive, which is the quickest kind to boot."""
    root, archive = scratch(), scratch() / "initramfs"
    shutil.copytree(kernel.root, root, symlinks=True, dirs_exist_ok=True)
    shutil.copy(LAB / "init.sh", root / "init")
    copy_agent(root / "agent")
    (root / "busybox").mkdir()
    shutil.copy("/bin/busybox", root / "busybox")
    shutil.copytree(stub_directory(), root / "fio-stubs")
    (root / "shared").write_text("".join(f"{directory}\n" for directory in SHARED))
    names = "\n".join(sorted(str(path.relative_to(root)) for path in root.rglob("*")))
    run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", archive, cwd=root, stdin=names)
    return archive
