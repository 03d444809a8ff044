# SPDX-License-Identifier: GPL-2.0
"""Two Debian systems with RTRS installed, and an administrator who types commands into them."""

import fnmatch
import os
from contextlib import contextmanager

from lab import LabError, Outcome
from lab.report import explain
from lab.system import DATA_DISK, systems
from lab.system_image import debian_image
from live_ctl import without_ssh

PACKAGES = ("libtracefs1", "libkeyutils1", "lvm2", "mdadm", "iputils-ping", "rdmacm-utils",
            "ibverbs-utils", "ibverbs-providers")
PATIENCE = 90

# Whatever a step has left, even one that failed halfway.
STOP = """
    umount -q /srv/data /mnt || :
    for disk in /sys/block/rnbd*; do
        [ ! -e "$disk" ] || echo force > "$disk/rnbd/unmap_device"
    done
    systemctl stop rtrs-client rtrs-server
    systemctl reset-failed
    rm -rf /etc/rtrs/* /run/rtrsctl
    touch /etc/rtrs/rtrs.conf
    dmesg -C"""


@contextmanager
def storage_pair():
    """The server has the empty volume group vg0."""
    with systems(debian_image("6.12", packages=PACKAGES)) as t:
        t.each(lambda guest: guest.install_built())
        t.server.run(f"vgcreate vg0 {DATA_DISK}")
        yield t


def stop_rtrs(t):
    for guest in t.client, t.server:
        guest.run(STOP, PATIENCE)


def typed(guest, command, over_ssh):
    """The output of a command that must succeed. over_ssh is the guest that its ssh leads to."""
    return guest.run(without_ssh(command, over_ssh.run, guest), 5 * PATIENCE)


def _state(guest):
    result = guest.attempt("rtrsctl list || :\nrtrsctl doctor || :\ndmesg | tail -12")
    return f"--- {guest.name}\n{result.stdout}{result.stderr}"


def outcomes(t, steps):
    """Run each named function, or those that STEPS=glob,... chooses. A failure stops no other."""
    globs = os.environ.get("STEPS", "*").split(",")
    chosen = [name for name in steps if any(fnmatch.fnmatch(name, glob) for glob in globs)]
    if not chosen:
        raise LabError(f"STEPS chooses none of {', '.join(steps)}")
    for name in chosen:
        print(f"#   {name}")
        try:
            steps[name](t)
        except (AssertionError, LabError, OSError) as error:
            detail = explain(error) + "".join(map(_state, t.guests))
            print(detail)
            yield Outcome(name, False, "")
        else:
            yield Outcome(name, True, "")
