# SPDX-License-Identifier: GPL-2.0
"""What the tests of rtrsctl in guests share."""

import signal
from contextlib import contextmanager

from lab import wait_for

SECRET = "0123456789abcdef" * 4


@contextmanager
def perf_server(ctl, *options):
    """Run "perf serve", which must end in good order when it is told to."""
    if "rtrs_perf" not in ctl.guest.modules():
        ctl.guest.insmod("rtrs-perf")
    job = ctl.spawn("perf", "serve", *options)
    wait_for(lambda: job.output() or not job.running, "perf to serve")
    yield
    job.kill(signal.SIGTERM)
    job.wait()


def add_key(ctl, side, name, secret=SECRET):
    ctl.guest.create("/run/secret", secret)
    ctl("key", "add", f"--{side}", name, "/run/secret")


def forget_history(t):
    """The doctor would find earlier cases in the log, and in its own records."""
    t.each(lambda guest: guest.run("dmesg -c >/dev/null\nrm -rf /run/rtrsctl"))


def paths_by_name(ctl, side, session="s"):
    found, = ctl.rows("show", f"--{side}", session)
    return {path["name"]: path for path in found.get("children", [])}


def move_data(disk, reads=0, writes=0):
    """So many requests of 4 KiB."""
    disk.client.run(f"dd if={disk.dev} of=/dev/null bs=4k count={reads} iflag=direct\n"
                    f"dd if=/dev/zero of={disk.dev} bs=4k count={writes} oflag=direct")
