# SPDX-License-Identifier: GPL-2.0
"""Installing as a user does, in clean Debian guests, with the manual's commands as written.

An emulated CPU is slow to compile, so one guest installs, and both ends start from its disk.
"""

import re

from debian_root import BUILDS_PACKAGES, debian_root, kernel_packages
from installed import MODULES, bare_image, block, blocks, built, driver, install_without_dkms
from lab import (HOST, MAINLINE, MAP_DEVICE, NEWEST, ROOT, VERIFY, Fio, Machine, case, scratch,
                 wait_for)
from lab.cache import once
from lab.debian import TRIXIE, install
from lab.host import run, step
from lab.kernel import get_kernel
from lab.stack import get_stack
from lab.system import system, systems
from lab.system_image import debian_image, repository
from live_ctl import without_ssh

HOUR = 3600
FINDINGS = 4
FILE = "/srv/data/verified"
# Emulated CPUs share one thread, so a second would only add its overhead.
BUILDER = Machine(cpus=1)

# What the guests' apt can install, besides all that these depend on.
OFFERED = """
    dkms git libkeyutils-dev libsmartcols-dev libtraceevent-dev libtracefs-dev openssl pkgconf
    prometheus-node-exporter linux-headers-amd64
""".split()


def clean():
    return debian_image("6.1")


def offered():
    return repository(clean(), *OFFERED, "linux-image-6.12-amd64", "linux-headers-6.12-amd64")


def typed(guest, commands):
    with step(f"{guest.name}: {commands.strip().splitlines()[-1].strip()}"):
        return guest.run(commands, HOUR)


def module_directories(guest, release):
    """Where modprobe finds the modules."""
    paths = guest.run(f"modinfo -k {release} -n {' '.join(MODULES)}").split()
    return {path.split(f"/{release}/")[1].rpartition("/")[0] for path in paths}


def give_kernel_its_own_rtrs(guest, series):
    """As if Debian had configured mainline's RTRS and RNBD as modules."""
    stack = get_stack(get_kernel(series), MAINLINE)
    modules, = guest.glob(f"/lib/modules/{series}.*")
    guest.put(stack.modules, f"{modules}/kernel/own")
    guest.run(f"depmod {modules.rpartition('/')[2]}", HOUR)
    if guest.exists(f"{modules}/build/Module.symvers"):
        guest.create("/run/own.symvers", next(stack.home.glob("drivers/**/Module.symvers"))
                     .read_bytes())
        guest.run(f"cat /run/own.symvers >>{modules}/build/Module.symvers")


def check_own_rtrs_is_back(guest):
    assert not guest.glob("/lib/modules/*/updates/*/r[tn]*")
    # As the manual does, name them all: modprobe may leave rtrs-core loaded otherwise.
    guest.run("modprobe -r rnbd-client rnbd-server rtrs-client rtrs-server rtrs-core\n"
              "modprobe rnbd-client")
    assert "/kernel/own/" in guest.run("modinfo -n rtrs-client")
    assert not guest.exists("/sys/module/rtrs_core/parameters/rt_debug_bitmap")


def check_driver_builds(guest, prefix):
    guest.put(driver(prefix), "/root/driver")
    typed(guest, "make -C /lib/modules/$(uname -r)/build M=/root/driver")
    guest.run("modprobe rtrs-client\ninsmod /root/driver/user.ko\nrmmod user")


def follow_quick_start(pair):
    """Type all that comes after the installation, on the machines that the text names."""
    machines = {"the server": [pair.server], "the client": [pair.client], "both": pair.guests}
    said = ""
    for section in ("Export a disk", "Map and mount it", "Watch it"):
        for lead, commands in blocks("quick-start", section):
            commands = without_ssh(commands, pair.server.run, pair.client)
            for guest in machines[re.search(r"On (the \w+|both)", lead)[1]]:
                result = guest.attempt(commands, 600)
                # A busy host gives doctor slow paths to report.
                allowed = (0, FINDINGS) if "doctor" in commands else (0,)
                assert result.status in allowed, f"{guest.name}: {commands}{result}"
                said += result.stdout
    assert "Mapped volume1 as /dev/rtrs/volume1, over 2 paths." in said, said
    assert block("quick-start", "Map and mount it", "rtrsctl map").strip() in said, said


def check_disk(pair, **options):
    """The mounted disk holds verified data, over two paths of the native protocol."""
    states = "cat /sys/class/rtrs-client/db1/paths/*/state"
    wait_for(lambda: pair.client.attempt(states).stdout.split() == ["connected"] * 2,
             "both paths", 300, poll=1)
    assert pair.client.read("/sys/class/rtrs-client/db1/protocol").startswith("native")
    wait_for(lambda: "/dev/rnbd0 /srv/data " in pair.client.read("/proc/mounts"), "the mount", 300)
    Fio(pair.client, FILE, **{**VERIFY, "size": "4m", **options}).wait(600)


def check_metrics(guest):
    scrape = "bash -c 'exec 3<>/dev/tcp/127.0.0.1/9100; echo -e \"$0\" >&3; cat <&3' " \
             r"'GET /metrics HTTP/1.0\r\n\r'"
    wait_for(lambda: re.search(r'^rtrs_.*"db1"', guest.attempt(scrape).stdout, re.M),
             f"{guest.name}: node_exporter to have the session's metrics", 300, poll=5)


def leave_disk(pair):
    pair.client.run("umount /srv/data\nsed -i '\\|/srv/data|d' /etc/fstab")


@once
def with_packages():
    """A disk on which the quick start has installed the packages, under Linux 6.1."""
    packages = scratch()
    run("cp", *built().glob("*.deb"), packages)
    with system(clean(), offered(), BUILDER) as guest:
        guest.put(packages, "/root")
        typed(guest, block("quick-start", "Install", "rtrs-dkms"))
        assert module_directories(guest, guest.release) == {"updates/dkms"}
        typed(guest, "apt install -y ./rtrs-dev_*.deb")
        check_driver_builds(guest, "/usr")
        return guest.image()


@case(HOST, soak=True)
def lintian(t):
    install("lintian")
    changes, = built().glob("deb/*.changes")
    result = t.run("lintian", "--fail-on", "error,warning,override", changes, check=False)
    assert not result.returncode, result.stdout + result.stderr


def check_quick_start(pair):
    """Its disk is closed to a client with no key, and returns after both have rebooted."""
    follow_quick_start(pair)
    check_disk(pair)
    stranger = f"sessname=stranger path=ip:{pair.links[0].server.ip4} device_path=volume1"
    assert pair.client.write_errno(MAP_DEVICE, stranger)
    assert "auth_required" in pair.server.read("/sys/kernel/rtrs-server/recent_drops")
    pair.client.shut_down()
    pair.server.shut_down()
    pair.boot()
    check_disk(pair, verify_only=1)
    assert pair.server.read("/sys/class/rtrs-server/db1/identity") == "db1\n"


@case(HOST, soak=True)
def quick_start(t):
    with systems(with_packages()) as pair:
        check_quick_start(pair)
        pair.each(check_metrics)


@case(HOST, soak=True)
def quick_start_with_built_modules(t):
    """The same in minutes: the guests get rtrs-tools, and modules that the host has compiled."""
    built()
    with systems(bare_image()) as pair:
        pair.each(install_without_dkms)
        check_quick_start(pair)
        for guest, word in (pair.client, "unmap"), (pair.server, "unexport"):
            typed(guest, block("quick-start", "Undo it", word))
            assert guest.glob("/etc/rtrs/*") == ["/etc/rtrs/rtrs.conf"]


@case(HOST, soak=True)
def kernel_upgrade(t):
    """The headers that a new kernel lacks are named, and the modules are built once they come."""
    get_stack(get_kernel("6.12"), MAINLINE)
    with system(with_packages(), offered(), BUILDER) as guest:
        output = typed(guest, "apt install -y linux-image-6.12-amd64 2>&1")
        release = re.search(r"\*\*\* +apt install linux-headers-(6\.12\S+)", output)[1]

        give_kernel_its_own_rtrs(guest, "6.12")
        typed(guest, block("installing", "Kernel upgrades", "linux-image"))
        assert not guest.run("dpkg --audit")
        assert module_directories(guest, release) == {"updates/dkms"}
        upgraded = guest.image()

    with systems(upgraded, offered()) as pair:
        assert pair.client.run("uname -r").strip() == release
        follow_quick_start(pair)
        check_disk(pair)
        leave_disk(pair)
        typed(pair.client, block("installing", "Removal", "purge"))
        assert not pair.client.exists("/sys/block/rnbd*")
        check_own_rtrs_is_back(pair.client)


def debian_13_with_packages(newest):
    """A disk on which the quick start has installed them, and what its apt is offered."""
    packages = scratch()
    with debian_root(TRIXIE, *BUILDS_PACKAGES) as root:
        root.run("make -C /rtrs deb")
        run("cp", *root.directory.glob("rtrs/build/*.deb"), packages)
    image = debian_image(packages=("linux-image-amd64",), release=TRIXIE)
    pool = repository(image, *OFFERED, *(f"{one}/{TRIXIE.name}-backports" for one in newest))
    with system(image, pool, BUILDER) as guest:
        guest.put(packages, "/root")
        typed(guest, block("quick-start", "Install", "rtrs-dkms"))
        return guest.image(), pool


@case(HOST, soak=True)
def debian_13(t):
    """A disk that was made and mounted under its own kernel returns under that of its backports."""
    release, *newest = kernel_packages(NEWEST)
    image, pool = debian_13_with_packages(newest)
    with system(image, pool, BUILDER) as guest:
        assert module_directories(guest, guest.release) == {"updates/dkms"}
        typed(guest, f"apt install -y {' '.join(newest)}")
        assert not guest.run("dpkg --audit")
        assert module_directories(guest, release) == {"updates/dkms"}
        image = guest.image()

    with systems(image, series="6.12") as pair:
        follow_quick_start(pair)
        check_disk(pair)
        pair.client.shut_down()
        pair.server.shut_down()
        pair.boot()
        assert pair.client.run("uname -r").strip() == release
        check_disk(pair, verify_only=1)


def published():
    """A bare repository with the tree as it is, committed or not."""
    install("git")
    bare = scratch()
    git = ("git", f"--git-dir={bare}", "-c", "user.name=lab", "-c", "user.email=lab@example.org")
    run(*git, "init", "--bare")
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run(*git, f"--work-tree={ROOT}", "commit", "--message=Everything", cwd=ROOT)
    run(*git, "gc")
    return bare


@case(HOST, soak=True)
def from_source(t):
    get_stack(get_kernel("6.1"), MAINLINE)
    bare = published()
    with system(clean(), offered(), BUILDER) as guest:
        give_kernel_its_own_rtrs(guest, "6.1")
        guest.put(bare, "/srv/rtrs.git")
        typed(guest, "apt update\napt install -y git\ngit clone file:///srv/rtrs.git")
        # Debug information would only slow the build.
        typed(guest, "cd rtrs\nexport KCFLAGS=-g0\n" + block("installing", "From source", "make"))
        assert module_directories(guest, guest.release) == {"updates/rtrs"}
        assert not guest.run("git -C rtrs status --porcelain")
        check_driver_builds(guest, "/usr/local")
        image = guest.image()

    with systems(image) as pair:
        follow_quick_start(pair)
        check_disk(pair)
        pair.each(check_metrics)
        leave_disk(pair)
        typed(pair.client, "cd rtrs\n" + block("installing", "Removal", "uninstall"))
        check_own_rtrs_is_back(pair.client)
