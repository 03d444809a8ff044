# SPDX-License-Identifier: GPL-2.0
"""The manual's recipes, taken from their page and typed into two Debian systems.

Each function types the blocks of one section, and checks between them what the page promises.
"""

import re
from contextlib import contextmanager
from functools import partial

from installed import PAGES, blocks
from lab import HOST, UNTIL_STOPPED, VERIFY, Fio, case, wait_for
from lab.link import MTU
from lab.system import DATA_DISK
from storage_pair import PATIENCE, outcomes, stop_rtrs, storage_pair, typed

GUESTS = {"store1": "server", "db1": "client", "store2": "client", "db2": "server"}
HOSTS = "192.0.2.1 store1\n192.0.2.2 store2\n"
NOT_RUN = "This recipe was not run."
MOUNT = "/srv/data"

RECIPES = {}


def commands(block):
    """Each command's machine, its text, and the lines of output that the page shows."""
    parts = re.split(r"^(\w+)# ", block.replace("\\\n", " "), flags=re.M)
    assert not parts[0], block
    for machine, text in zip(parts[1::2], parts[2::2]):
        command, *shown = text.strip().splitlines()
        yield machine, command, shown


class Reader:
    def __init__(self, t, section):
        self._t = t
        self.left = [block for _, block in blocks("recipes", section)]

    def _guest(self, machine):
        return getattr(self._t, GUESTS[machine])

    def type(self, count=1):
        """Type the next blocks. Returns their output."""
        output = ""
        for _ in range(count):
            for machine, command, shown in commands(self.left.pop(0)):
                remote = re.match(r"ssh root@(\w+)|", command)[1] or machine
                said = typed(self._guest(machine), re.sub(r"(\d)G\b", r"\1M", command),
                             self._guest(remote))
                lines = [line.split() for line in said.splitlines()]
                assert all(line.split() in lines for line in shown), (command, said)
                output += said
        return output


def clear(t):
    t.client.run("umount -q /srv/data || :\nmdadm --stop --scan\nvgchange -an remote || :")
    for link in t.links:
        link.heal()
    stop_rtrs(t)
    t.each(lambda guest: guest.run(f"""
        cp /root/fstab /etc/fstab
        systemctl daemon-reload
        lvremove -qy vg0
        blkdiscard -fz {DATA_DISK} -o 1M""", PATIENCE))


def follow(function, section, t):
    reader = Reader(t, section)
    function(t, reader)
    assert not reader.left, f"not typed: {reader.left}"


def recipe(section):
    def register(function):
        RECIPES[section] = function
    return register


def write_proof(guest):
    guest.run(f"cp /usr/bin/dash {MOUNT}/proof\nsync")


def check_proof(guest):
    wait_for(lambda: not guest.attempt(f"mountpoint -q {MOUNT}").status, "the mount", PATIENCE,
             poll=1)
    guest.run(f"echo 1 > /proc/sys/vm/drop_caches\ncmp /usr/bin/dash {MOUNT}/proof")


def needs_the_first_disk(t):
    if not t.client.exists("/dev/rtrs/volume1"):
        follow(RECIPES["A first disk"], "A first disk", t)


def await_open(t):
    wait_for(lambda: set(t.client.run("rtrsctl disks -no state").split()) == {"open"},
             "the disks to be open", PATIENCE, poll=1)


@contextmanager
def under_load(t):
    """Verified writes go on across this, with no error."""
    def syncs_go_on():
        t.client.run(f"for n in 1 2 3; do echo $n > {MOUNT}/tick; sync {MOUNT}/tick; done")

    t.client.run(f"rm -f {MOUNT}/load")
    load = Fio(t.client, f"{MOUNT}/load", **VERIFY, **UNTIL_STOPPED, size="1m", fsync=8,
               rate_iops=50)
    try:
        wait_for(lambda: t.client.exists(f"{MOUNT}/load"), "the load")
        yield syncs_go_on
        syncs_go_on()
    finally:
        report = load.stop()
    assert report["write"]["io_bytes"], report


def module_instances(guest):
    return set(guest.run("stat -c '%n %i' /sys/module/rtrs_* /sys/module/rnbd_*").splitlines())


def reboot(guest):
    guest.shut_down()
    assert guest.boot() == "running", guest.run("systemctl --failed")


@recipe("Preparing a RoCE link")
def roce(t, reader):
    reader.type(3)
    wait_for(lambda: "LISTEN" in t.server.run("rdma resource show cm_id"), "rping to listen", 30)
    reader.type()
    t.each(lambda guest: guest.write("/sys/class/net/eth0/mtu", MTU))


@recipe("A first disk")
def first_disk(t, reader):
    clear(t)
    reader.type()
    write_proof(t.client)


@recipe("Sizing a server")
def sizing(t, reader):
    needs_the_first_disk(t)
    with under_load(t):
        assert re.search(r"^db1 +\d+ +\d+ +\d", output := reader.type(), re.M), output
        reader.type(2)
    assert t.server.run("cd /sys/module/rtrs_server/parameters\ncat pool_limit_mb memory_limit_mb "
                        "max_sessions sess_queue_depth").split() == ["256", "512", "100", "1024"]


@recipe("Growing a disk")
def growing(t, reader):
    def mib():
        return int(t.client.run(f"df -m --output=size {MOUNT}").split()[1])

    needs_the_first_disk(t)
    before = mib()
    reader.type()
    wait_for(lambda: int(t.client.run("blockdev --getsize64 /dev/rtrs/volume1")) == 48 << 20,
             "the disk to grow", PATIENCE)
    reader.type()
    assert mib() >= before + 14
    check_proof(t.client)


@recipe("A rolling upgrade")
def upgrade(t, reader):
    """The new version is this one, installed again."""
    needs_the_first_disk(t)
    old = {guest: module_instances(guest) for guest in t.guests}
    with under_load(t):
        t.server.install_built("lib", "usr")
        reader.type(2)
    wait_for(lambda: not t.client.attempt("rtrsctl doctor --since=0").status, "health", PATIENCE)
    reader.type()
    t.client.install_built("lib", "usr")
    reader.type()
    check_proof(t.client)
    assert not [guest.name for guest in t.guests if old[guest] & module_instances(guest)]
    assert t.client.read("/sys/class/rtrs-client/db1/queue_depth") == t.server.read(
        "/sys/module/rtrs_server/parameters/sess_queue_depth")


@recipe("A standby takes over")
def standby(t, reader):
    """The first client is cut off, and has a write waiting when it returns."""
    needs_the_first_disk(t)
    reader.type()
    for link in t.links:
        link.cut()
    late = t.client.spawn(f"dd if=/dev/zero of={MOUNT}/proof bs=4k count=1 oflag=direct "
                          "conv=notrunc")
    reader.type(2)
    check_proof(t.server)
    for link in t.links:
        link.heal()
    wait_for(lambda: not late.running or re.search("revoked|not_found", t.client.run(
        "rtrsctl disks")), "the first client to be turned away", PATIENCE, poll=1)
    reader.type()
    assert late.wait(check=False).status
    check_proof(t.server)
    assert not t.client.glob("/sys/block/rnbd*") and MOUNT not in t.client.read("/etc/fstab")


@recipe("Tenants")
def tenants(t, reader):
    clear(t)
    assert "blue" not in reader.type(3).rpartition("EXPORT")[2]
    assert "no such disk" in t.client.attempt("rtrsctl map blue").stderr
    t.server.run("dd if=/usr/bin/dash of=/dev/rtrs/blue conv=fsync")
    reader.type()
    t.server.run("cmp -n 1M /dev/zero /dev/vg0/blue")
    assert "db2" not in t.server.run("rtrsctl key list --server")
    t.client.run("dd if=/usr/bin/dash of=/dev/rtrs/red conv=fsync")


@recipe("LVM on top")
def lvm(t, reader):
    clear(t)
    reader.type(2)
    write_proof(t.client)
    reboot(t.client)
    check_proof(t.client)
    assert t.server.run("vgs --noheadings -o name").split() == ["vg0"]
    reader.type()
    assert not t.client.glob("/sys/block/rnbd*")


@recipe("A mirror over two servers")
def mirror(t, reader):
    def has_legs(legs):
        wait_for(lambda: legs in t.client.read("/proc/mdstat") and
                 t.client.read("/sys/block/md0/md/sync_action") == "idle\n", legs, PATIENCE)

    clear(t)
    # This guest is a server too, whose own view of a leg md must not use.
    t.client.run("echo 'DEVICE /dev/rnbd*' >> /etc/mdadm/mdadm.conf")
    reader.type(2)
    write_proof(t.client)
    has_legs("[UU]")
    with under_load(t) as syncs_go_on:
        reader.type()
        syncs_go_on()
        has_legs("[_U]")
        reader.type()
        await_open(t)
        reader.type()
        has_legs("[UU]")
    t.client.write("/sys/block/md0/md/sync_action", "check")
    has_legs("[UU]")
    assert t.client.read("/sys/block/md0/md/mismatch_cnt") == "0\n"
    reboot(t.client)
    check_proof(t.client)
    has_legs("[UU]")


@case(HOST)
def each_is_typed_or_says_that_it_is_not(_):
    _, *parts = re.split(r"^(.+)\n=+\n", (PAGES / "recipes.rst").read_text(), flags=re.M)
    sections = dict(zip(parts[2::2], parts[3::2]))
    assert [name for name, text in sections.items() if NOT_RUN not in text] == list(RECIPES)
    assert {machine for name in sections for _, block in blocks("recipes", name)
            for machine, _, _ in commands(block)} == set(GUESTS)


@case(HOST, soak=True)
def typed_into_two_systems(_):
    with storage_pair() as t:
        t.client.run(f"vgcreate vg0 {DATA_DISK}")
        t.each(lambda guest: guest.run(f"cp /etc/fstab /root\necho '{HOSTS}' >> /etc/hosts"))
        yield from outcomes(t, {function.__name__: partial(follow, function, section)
                                for section, function in RECIPES.items()})
