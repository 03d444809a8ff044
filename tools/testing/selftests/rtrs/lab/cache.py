# SPDX-License-Identifier: GPL-2.0
"""The cache of downloads and builds, which several runs may use at once."""

import atexit
import fcntl
import functools
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from .errors import LabError
from .host import step

CACHE = Path(os.environ.get("RTRS_LAB_CACHE") or Path.home() / ".cache/rtrs-lab").resolve()

SOURCE_PATTERNS = ("*.[ch]", "*.mk", "Kbuild", "Makefile")

F = TypeVar("F", bound=Callable[..., Any])


def once(function: F) -> F:
    """Call a function once per run for given arguments, and repeat its result or LabError."""
    outcomes: dict[tuple[object, ...], object] = {}
    locks: dict[tuple[object, ...], threading.Lock] = {}

    @functools.wraps(function)
    def wrapper(*args: object) -> object:
        with locks.setdefault(args, threading.Lock()):
            if args not in outcomes:
                try:
                    outcomes[args] = function(*args)
                except LabError as error:
                    outcomes[args] = error
        outcome = outcomes[args]
        if isinstance(outcome, LabError):
            raise outcome
        return outcome

    return cast(F, wrapper)


def abandoned(path: Path) -> bool:
    """Whether no process has this file or directory locked."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


@once
def _run_directory() -> Path:
    """Make this run's directory, and remove those of runs that were killed."""
    runs = CACHE / "scratch"
    with locked(runs):
        for other in runs.iterdir():
            with suppress(FileNotFoundError):
                if abandoned(other):
                    shutil.rmtree(other)
        directory = Path(tempfile.mkdtemp(dir=runs))
        fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX)
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def scratch() -> Path:
    """A new directory, which guests can read, and which goes when this run ends."""
    return Path(tempfile.mkdtemp(dir=_run_directory()))


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep every other run and thread out of a directory of the cache."""
    directory.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with step(f"waiting for another user of {directory}"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def refresh(directory: Path, key: str, build: Callable[[], object]) -> None:
    """Call build(), unless it last succeeded here with this key. Needs locked(directory)."""
    stamp = directory / ".stamp"
    if not stamp.exists() or stamp.read_text() != key:
        stamp.unlink(missing_ok=True)
        build()
        stamp.write_text(key)


def digest(*inputs: Path | str) -> str:
    """A short key that stands for these strings, and the contents of these files."""
    total = hashlib.sha256()
    for item in inputs:
        total.update(item.read_bytes() if isinstance(item, Path) else item.encode())
    return total.hexdigest()[:16]


def mirror(source: Path, copy: Path) -> str:
    """Copy the sources that changed, so that make rebuilds no more. Returns their digest."""
    names = sorted(str(path.relative_to(source))
                   for pattern in SOURCE_PATTERNS for path in source.rglob(pattern)
                   if not path.name.endswith(".mod.c")
                   and "generated" not in path.relative_to(source).parts)
    copy.mkdir(parents=True, exist_ok=True)
    manifest = copy / ".mirrored"
    if manifest.exists():
        for name in set(manifest.read_text().splitlines()) - set(names):
            (copy / name).unlink(missing_ok=True)
    manifest.write_text("\n".join(names))
    for name in names:
        content, target = (source / name).read_bytes(), copy / name
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    return digest(manifest, *(copy / name for name in names))
