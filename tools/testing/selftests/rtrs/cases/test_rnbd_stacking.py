# SPDX-License-Identifier: GPL-2.0
"""File systems, LVM, dm-crypt and md on top of mapped disks, and LVM below them."""

import itertools
from dataclasses import replace

from block_devices import SHALLOW, attach, put
from lab import DEBUG, PAIR, SINGLE, SUITE, case, debian, ram_disk, wait_for
from lab.cache import CACHE, digest, locked, once, refresh
from lab.exports import Export
from paths import paths_of
from workloads import caching_disk

STRESS = f"python3 -IS {SUITE}/cases/fs_stress.py"

# How each is made, checked and grown, and the MiB that it needs.
EXT4 = replace(SHALLOW, name="ext4", args={
    "make": "mkfs.ext4 -q -b 4096 -J size=4 -E lazy_journal_init=1", "check": "e2fsck -fn",
    "grow": "resize2fs {}", "mib": 64})
XFS = replace(SHALLOW, name="xfs", args={
    "make": "mkfs.xfs -q", "check": "xfs_repair -n", "grow": "xfs_growfs /mnt", "mib": 304})

# Installing these would start services, and rebuild the host's initramfs.
PACKAGES = ["lvm2", "mdadm", "libaio1", "libdevmapper-event1.02.1", "libedit2", "libbsd0"]

LVM_CONF = """
    devices { obtain_device_list_from_udev = 0  types = [ "rnbd", 64, "nullb", 1 ]
              filter = [ "a|^/dev/%s|", "r|.*|" ] }
    activation { udev_sync = 0  udev_rules = 0  monitoring = 0 }
    backup { backup = 0  archive = 0 }
"""


@once
def volume_tools():
    home = CACHE / "programs/volumes"
    with locked(home):
        refresh(home, digest(*PACKAGES), lambda: debian.BOOKWORM.unpack(PACKAGES, home))
    return home


def tool(name):
    home = volume_tools()
    return (f"LD_LIBRARY_PATH={home}/lib/x86_64-linux-gnu:{home}/usr/lib/x86_64-linux-gnu "
            f"LVM_SYSTEM_DIR=/run/lvm.d MDADM_NO_UDEV=1 {home}/sbin/{name}")


def set_up_lvm(guest, prefix):
    """LVM will look only at the devices whose names begin so."""
    guest.run("modprobe dm-mod\nmkdir -p /run/lvm.d\nrm -rf /dev/top /dev/below")
    guest.create("/run/lvm.d/lvm.conf", LVM_CONF % prefix)


def lvm(guest, *commands):
    guest.run("\n".join(f"{tool('lvm')} {command}" for command in commands))


def mount(guest, kind, device, options="rw"):
    guest.run(f"modprobe {kind}\nmount -t {kind} -o {options} {device} /mnt")


def stress(t, strike, faults):
    """Strike the paths under a busy file system, and then check it on the server's own device."""
    kind, tools = t.variant.name, t.variant.args
    device = caching_disk(t, tools["mib"])
    t.server.run(f"{tools['make']} {device}")
    disk = t.map(backing=device)
    mount(t.client, kind, disk.dev, "discard")
    t.client.run("rm -f /run/enough")
    job = t.client.spawn(f"exec {STRESS} run /mnt /run/enough")
    wait_for(lambda: t.client.exists("/mnt/2/*/*") or not job.running, "the first files")
    paths = paths_of(t, disk)
    for number in range(faults):
        assert job.running, job.errors()
        disk.wait_for_io(30)
        strike(paths, number)
    disk.wait_for_io(30)
    t.client.create("/run/enough")
    written = sorted(job.wait().stdout.splitlines())
    assert all(path.reconnects for path in paths) and not disk.stats["failures"]
    t.client.run("umount /mnt")
    disk.unmap()

    t.server.run(f"{tools['check']} {device}")
    mount(t.server, kind, device, "ro")
    assert written and sorted(t.server.run(f"{STRESS} sums /mnt").splitlines()) == written


def drop(paths, number):
    """One path, the other, and then both."""
    chosen = (paths[:1], paths[1:], paths)[number % 3]
    for path in chosen:
        path.drop_at_server()
    for path in chosen:
        path.reconnect()


@case(SINGLE, kernels=["6.12"], variants=[EXT4, XFS])
@case(SINGLE, kernels=[DEBUG], variants=[EXT4], soak=True)
def fsck_after_dropped_paths(t):
    stress(t, drop, 6)


@case(PAIR, kernels=["6.12"], variants=[EXT4, XFS], soak=True)
def fsck_after_broken_links(t):
    """No link loses its carrier: amid a reconnect, that can spoil soft-RoCE's device for good."""
    faults = itertools.cycle((lambda link: link.cut(), lambda link: link.lose(5),
                              lambda link: link.cut(to=link.server),
                              lambda link: link.cut(to=link.client), lambda link: link.delay(50)))

    def strike(paths, number):
        path = paths[number % 2]
        next(faults)(path.link)
        path.disk.wait_for_io(100)
        path.link.heal()
        path.reconnect()
        drop(paths, number)

    stress(t, strike, 30)


@case(SINGLE, kernels=["6.12"], variants=[SHALLOW])
def lvm_on_dm_crypt_on_raid1(t):
    """The stack is built on two sessions, and then found again on either leg alone."""
    def open_crypt():
        t.client.run("modprobe dm-crypt\ndmsetup create crypt --noudevsync --table "
                     f"'0 49152 crypt aes-xts-plain64 {'0123456789abcdef' * 3}{'f' * 16} 0 "
                     "/dev/md0 0'\ndmsetup mknodes")

    def take_down():
        t.client.run("umount /mnt || :\ndmsetup remove_all --noudevsync\n"
                     f"[ ! -e /sys/block/md0 ] || {tool('mdadm')} --stop /dev/md0")

    legs = [t.map(session, [link], caching_disk(t, 28)) for session, link in zip("ab", t.links)]
    set_up_lvm(t.client, "mapper/crypt")
    t.defer(take_down)
    t.client.run(f"modprobe raid1\n{tool('mdadm')} --create /dev/md0 --run --level=1 "
                 f"--raid-devices=2 --assume-clean {legs[0].dev} {legs[1].dev}")
    open_crypt()
    lvm(t.client, "vgcreate top /dev/mapper/crypt", "lvcreate -Zn -L 16M -n data top")
    t.client.run("mkfs.ext4 -q /dev/top/data")
    mount(t.client, "ext4", "/dev/top/data")
    t.client.run("yes plaintext | head -c 500000 >/run/file\ncp /run/file /mnt")
    take_down()
    for leg in legs:
        assert t.server.attempt(f"grep -qF plaintext {leg.backing}").status == 1
        t.client.run(f"{tool('mdadm')} --assemble --run --readonly /dev/md0 {leg.dev}")
        t.client.run(f"{tool('mdadm')} --readwrite /dev/md0")
        open_crypt()
        lvm(t.client, "vgchange -ay top")
        mount(t.client, "ext4", "/dev/top/data", "ro")
        t.client.run("cmp /run/file /mnt/file")
        take_down()


@case(SINGLE, kernels=["6.12"], variants=[SHALLOW])
def lvm_across_disks(t):
    """A striped volume, directly on two disks of one session."""
    disks = [attach(t, ram_disk(t.server, 16)) for _ in range(2)]
    set_up_lvm(t.client, "rnbd")
    t.defer(t.client.run, "dmsetup remove_all --noudevsync")
    lvm(t.client, f"vgcreate top {disks[0].dev} {disks[1].dev}",
        "lvcreate -Zn -i 2 -I 4k -L 16M -n data top")
    for block in range(2):
        put(t.client, "/dev/top/data", f"half{block}", block)
    found = sorted(t.server.run(f"grep -o half[01] {disk.backing}").strip() for disk in disks)
    assert found == ["half0", "half1"], found


@case(SINGLE, kernels=["6.12"], variants=[EXT4])
@case(SINGLE, kernels=["6.12"], variants=[XFS], soak=True)
def a_logical_volume_grows(t):
    """The client runs only the file system's own tool."""
    def size():
        return int(t.client.run("stat -f -c %b /mnt"))

    kind, tools = t.variant.name, t.variant.args
    mib, volume = tools["mib"], "/dev/below/data"
    below = ram_disk(t.server, 2 * mib + 8)
    set_up_lvm(t.server, "disk")
    lvm(t.server, f"vgcreate below {below}", f"lvcreate -Zn -L {mib}M -n data below")
    t.server.run(f"{tools['make']} {volume}")
    Export(t.server, "data", volume)
    disk = attach(t, "data")
    mount(t.client, kind, disk.dev)
    before = size()
    t.client.run("echo before >/mnt/file")

    lvm(t.server, f"lvextend -L {2 * mib}M below/data")
    disk.wait_for("size", 2 * mib * 2048)
    t.client.run(f"{tools['grow'].format(disk.dev)}\nfallocate -l {mib + 8}M /mnt/large")
    assert size() > 1.9 * before
    assert t.client.read("/mnt/file") == "before\n"
    t.client.run("umount /mnt")
    disk.unmap()
    t.server.run(f"{tools['check']} {volume}")
