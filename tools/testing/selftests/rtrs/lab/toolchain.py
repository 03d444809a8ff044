# SPDX-License-Identifier: GPL-2.0
"""Programs of other releases of Debian, made to run from the cache.

A kernel's headers come with programs, and name a compiler, of their own release. So these are
bound to that release's C library, whatever the host's is.
"""

from pathlib import Path

from .cache import CACHE, digest, locked, once, refresh
from .debian import BOOKWORM, FORKY, TRIXIE, Release
from .host import run, step

TRIPLET = "x86_64-linux-gnu"
# The compiler, and the libraries of kbuild's programs.
NEEDS = ("gcc", "libelf1", "libssl3")


@once
def _patchelf() -> Path:
    """Debian 12's. A compiler that Debian 13's has edited crashes."""
    root = CACHE / "toolchain" / "patchelf"
    with locked(root):
        refresh(root, BOOKWORM.name, lambda: BOOKWORM.unpack(["patchelf"], root))
    return root / "usr/bin/patchelf"


def bind(programs: Path, root: Path) -> None:
    """Make the programs under a directory use the libraries of the toolchain at root."""
    libraries = [root / prefix / TRIPLET for prefix in ("lib", "usr/lib")]
    loader, = (file for directory in libraries for file in directory.glob("ld-linux-x86-64.so.2"))
    for file in programs.rglob("*"):
        if file.is_file() and not file.is_symlink() and file.stat().st_mode & 0o100 and \
                not run(_patchelf(), "--print-interpreter", file, check=False).returncode:
            run(_patchelf(), "--set-interpreter", loader, file)
            run(_patchelf(), "--force-rpath", "--set-rpath", ":".join(map(str, libraries)), file)


@once
def toolchain(release: Release) -> Path:
    """The root of a release's compiler."""
    root = CACHE / "toolchain" / release.name

    def fetch() -> None:
        with step(f"fetching the compiler of {release.name}"):
            release.unpack([], root, NEEDS)
            for directory in ("usr/bin", "usr/lib/gcc", "usr/libexec"):
                bind(root / directory, root)
            # gcc looks for these beside its own parts, and otherwise takes the host's.
            for parts in root.glob(f"usr/lib/gcc/{TRIPLET}/*"):
                for name in ("as", "ld"):
                    (parts / name).unlink(missing_ok=True)
                    (parts / name).symlink_to(root / f"usr/bin/{TRIPLET}-{name}")

    with locked(root):
        refresh(root, digest(*NEEDS), fetch)
    return root


@once
def _bound(release: Release, name: str, packages: tuple[str, ...], needs: tuple[str, ...]) -> Path:
    root = CACHE / "toolchain" / name

    def fetch() -> None:
        with step(f"fetching {name}"):
            release.unpack(list(packages), root, needs)
            bind(root / "usr/bin", root)

    with locked(root):
        refresh(root, release.name, fetch)
    return root / "usr"


def sparse() -> Path:
    """Debian 13's is too old for the newest kernel, whose build then checks nothing."""
    return _bound(FORKY, "sparse", ("sparse", "libc6"), ()) / "bin/sparse"


def emulator() -> list[str]:
    """Debian 13's. In Debian 12's, cmpxchg16b can corrupt the flags, and so crash a guest."""
    usr = _bound(TRIXIE, "qemu", (), ("qemu-system-x86",))
    return [str(usr / "bin/qemu-system-x86_64"), "-L", str(usr / "share/seabios"),
            "-L", str(usr / "share/qemu")]
