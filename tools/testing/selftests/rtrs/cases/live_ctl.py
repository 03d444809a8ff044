# SPDX-License-Identifier: GPL-2.0
"""What the tests of rtrsctl in guests share."""

import re
import shlex
import shutil
import signal
from contextlib import contextmanager

from lab import OURS, debian, wait_for
from lab.cache import CACHE, locked, refresh, scratch
from lab.ctl import TOOLS, GuestCtl, Status, rtrsctl

SECRET = "0123456789abcdef" * 4
FILE = "/run/etc/rtrs.conf"

# These guests have no index of our modules.
MODPROBE = """#!/bin/sh -e
flag=$1 name=$3
shift 3
[ "$flag" != --remove ] || exec rmmod "$name"
for module in rtrs_core "rtrs_${name#*_}"; do
    [ "$module" = "$name" ] || [ -d "/sys/module/$module" ] || insmod "/run/modules/$module"
done
insmod "/run/modules/$name" "$@"
"""


class Admin(GuestCtl):
    """rtrsctl in a guest that has a secret, and a modprobe that finds the modules."""

    def __init__(self, t, guest, stack=OURS):
        super().__init__(guest)
        guest.use_stack(stack)
        guest.run(f"mkdir -p /run/etc /run/modules\numask 077\necho {SECRET} > /run/etc/key")
        for name in "rtrs-core", "rtrs-client", "rtrs-server", "rnbd-client", "rnbd-server":
            guest.run(f"ln -s {guest.stack.module(name)} /run/modules/{name.replace('-', '_')}")
        guest.create("/run/modules/modprobe", MODPROBE)
        guest.run("chmod +x /run/modules/modprobe")
        guest.run(f"ln -s {rtrsctl()} /run/modules/rtrsctl")
        t.defer(guest.run, "rm -rf /run/etc /run/modules /run/rtrs")

    def spawn(self, *words):
        return self.start("exec " + shlex.join(map(str, [rtrsctl(), *words])))

    def start(self, script):
        """A job for commands as an administrator types them."""
        return self.guest.spawn(f"export PATH=/run/modules:$PATH RTRS_CONFIG={FILE}\n{script}")

    def apply(self, text, *options):
        self.guest.create(FILE, text)
        return self("config", "apply", *options, FILE)

    def refuses(self, text):
        self.guest.create(FILE, text)
        return self.error(Status.FAILED, "config", "apply", FILE)

    def state(self):
        return (self("get"), self("get", "-C", "--session=s"), self("key", "list"),
                self.guest.glob("/sys/class/rnbd-client/ctl/devices/*"),
                self.guest.run("cat /run/rtrs/*.conf"))


def told_to_run(output):
    """The one command that rtrsctl has printed for another machine."""
    command, = re.findall(r"^    (\S.*)", output, re.M)
    return command


def without_ssh(command, on_server, client):
    """The guests have no ssh, so the lab runs its command, and carries the output over."""
    remote = re.match(r"ssh root@\S+ (.*?) \| ", command)
    if not remote:
        return command
    client.create("/run/carried", on_server(remote[1]))
    return f"cat /run/carried | {command[remote.end():]}"


def udevadm():
    """Debian's, which is also its daemon."""
    home = CACHE / "programs/udevadm"

    def fetch():
        files = scratch()
        debian.BOOKWORM.unpack(["udev"], files)
        shutil.copy(files / "bin/udevadm", home)
        (home / "systemd-udevd").symlink_to("udevadm")

    with locked(home):
        refresh(home, "udev", fetch)
    return home / "udevadm"


def start_udev(t, guest):
    """Run udev with our rules alone. Returns a function that runs udevadm."""
    program, rules = udevadm(), (TOOLS / "system/60-rtrs.rules").read_text()
    guest.run("mkdir -p /run/udev/rules.d")
    t.defer(guest.run, "rm -rf /run/udev /dev/rtrs /dev/disk /dev/block /dev/char")
    guest.create("/run/udev/rules.d/60-rtrs.rules",
                 rules.replace("/usr/local/sbin/rtrsctl", str(rtrsctl()))
                 .replace("/bin/udevadm", str(program)))
    daemon = guest.spawn(f"exec {program.with_name('systemd-udevd')} --resolve-names=never")
    t.defer(daemon.kill)
    wait_for(lambda: not guest.attempt(f"{program} control --ping").status, "udev to start")
    return lambda words: guest.run(f"{program} {words}")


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
