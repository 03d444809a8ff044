# SPDX-License-Identifier: GPL-2.0
"""What "make shell" gives: a prompt in each of the demo's guests."""

import os
import select
import shutil
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

from lab import say, tour
from lab.guest import Guest
from lab.job import ALIASES, Job
from lab.rig import Rig
from lab.rnbd import Disk

SWITCH_KEY = b"\x1d"  # Ctrl-]
TERMINAL = "/dev/hvc0"
POLL_SECONDS = 0.2

WELCOME = """
The server's {disk.backing} is the client's {disk.dev}.
Ctrl-] switches between the guests, and "exit" in either ends both. Try:

    grep . {disk.client_dir}/paths/*/state
    dd if={disk.dev} of=/dev/null bs=64k iflag=direct
    tc filter add dev eth0 ingress matchall action drop    # cut a link
    tc filter del dev eth0 ingress                         # mend it
"""


def start_shell(guest: Guest) -> Job:
    columns, rows = shutil.get_terminal_size()
    guest.create("/run/profile", f"{ALIASES}\nPS1='{guest.name}# '\n")
    return guest.spawn(f"exec <>{TERMINAL} >&0 2>&0\nstty rows {rows} cols {columns}\n"
                       f"ENV=/run/profile TERM={os.environ.get('TERM', 'vt100')} exec sh -i")


@contextmanager
def raw_keyboard() -> Iterator[int]:
    keyboard = sys.stdin.fileno()
    settings = termios.tcgetattr(keyboard)
    tty.setraw(keyboard)
    try:
        yield keyboard
    finally:
        termios.tcsetattr(keyboard, termios.TCSADRAIN, settings)


def shell(rig: Rig, disk: Disk) -> None:
    """Give a prompt in two guests that share a mapped disk."""
    jobs = [start_shell(guest) for guest in rig.guests]
    shown, hidden = (guest.qemu.terminal for guest in rig.guests)
    say(WELCOME.format(disk=disk))
    with raw_keyboard() as keyboard:
        while all(job.running for job in jobs):
            ready, _, _ = select.select([keyboard, shown.fileno()], [], [], POLL_SECONDS)
            if shown.fileno() in ready:
                os.write(sys.stdout.fileno(), shown.recv(4096))
            if keyboard in ready:
                if not (keys := os.read(keyboard, 4096)):
                    break
                if keys == SWITCH_KEY:
                    shown, hidden, keys = hidden, shown, b"\n"
                shown.sendall(keys)
    say("")


if __name__ == "__main__":
    if not sys.stdin.isatty():
        sys.exit("make shell needs a terminal")
    tour.main(shell)
