# SPDX-License-Identifier: GPL-2.0
"""The command line of the demo and the shell, and the shell's two guests with a mapped disk."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .errors import LabError
from .host import say, step
from .kernel import ALL_KERNELS, get_kernel
from .report import excerpt
from .rig import Rig, Topology, booted
from .rnbd import Disk
from .stack import MAINLINE, OURS, get_stack
from .variant import Variant

SESSION = "demo"


@contextmanager
def showing_logs(rig: Rig, name: str) -> Iterator[None]:
    """Show what the guests have logged, if the block fails."""
    try:
        yield
    except (LabError, OSError):
        say(excerpt(name, {guest.name: rig.log(guest, 0) for guest in rig.guests}))
        raise


@contextmanager
def exiting_on_failure() -> Iterator[None]:
    """End the program with a message, and no backtrace."""
    try:
        yield
    except (LabError, OSError) as error:
        sys.exit("\n".join([str(error), *getattr(error, "__notes__", [])]))
    except KeyboardInterrupt:
        sys.exit("interrupted")


def _run(activity: Callable[[Rig, Disk], None], kernel_name: str, stack: str) -> None:
    kernel = get_kernel(kernel_name)
    get_stack(kernel, stack)
    say(f"# booting a client and a server, with Linux {kernel.name}")
    with booted(kernel, Topology.PAIR) as rig, showing_logs(rig, SESSION):
        with step("loading RTRS and RNBD, and mapping a RAM disk over both links"):
            rig.choose(Variant(stack, stack))
            rig.load()
            disk = rig.map(SESSION)
        activity(rig, disk)


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--kernel", choices=ALL_KERNELS, default="6.12")
    parser.add_argument("--stack", choices=(OURS, MAINLINE), default=OURS)
    return parser.parse_args()


def main(activity: Callable[[Rig, Disk], None]) -> None:
    """Read the command line, set up, and call activity(). Exits with a message on failure."""
    args = arguments(activity.__doc__)
    with exiting_on_failure():
        _run(activity, args.kernel, args.stack)
