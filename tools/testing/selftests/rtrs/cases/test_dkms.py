# SPDX-License-Identifier: GPL-2.0
"""The packages in a clean Debian root, where the host's own CPU compiles. Nothing is booted."""

import os

from installed import MODULES
from lab import HOST, NEWEST, ROOT, Variant, case, scratch
from lab.debian import BOOKWORM, FLAVOURS, TRIXIE, install
from lab.host import run, step

SUDO = ["sudo"] * bool(os.getuid())
BASE = ("apt", "build-essential", "debhelper", "pkgconf", "libkeyutils-dev", "libsmartcols-dev",
        "libtraceevent-dev", "libtracefs-dev", "dkms", "udev", "tiny-initramfs", "usr-is-merged")
STUB = "Package: stub\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: nothing"


class Root:
    """A Debian system in a directory, whose apt has one repository."""

    def __init__(self, release, directory, offered):
        install("mmdebstrap", "apt-utils")
        self.directory, pool = directory, scratch()
        with step(f"installing {release.name} in a directory"):
            release.download(("?essential", *BASE), pool / "base")
            release.download(offered, pool / "offered")
            (pool / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=pool).stdout)
            run(*SUDO, "mmdebstrap", "--quiet", "--variant=apt", f"--include={' '.join(BASE)}",
                "--dpkgopt=force-unsafe-io", '--aptopt=APT::Sandbox::User "root"',
                "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr", "", directory,
                f"deb [trusted=yes] copy://{pool} ./")
        run(*SUDO, "mv", pool, directory / "pool")
        self.run("echo 'deb [trusted=yes] file:/pool ./' >/etc/apt/sources.list; apt-get update")

    def run(self, script):
        """Returns all its output. It has neither a network nor the host's devices."""
        with step(script.splitlines()[-1]):
            return run(*SUDO, "nice", "unshare", "--net", "--pid", "--fork",
                       f"--mount-proc={self.directory}/proc", "chroot", self.directory,
                       "sh", "-ec", f"exec 2>&1\n{script}").stdout

    def apt(self, *words):
        """It must succeed, and leave every package configured."""
        output = self.run("export DEBIAN_FRONTEND=noninteractive\n"
                          f"apt-get -y --no-install-recommends {' '.join(words)}")
        assert not (complaints := self.run("dpkg --audit")), complaints
        return output

    def serves(self, release):
        paths = self.run(f"modinfo -k {release} -n {' '.join(MODULES)} || :")
        return paths.count("/updates/dkms/") == len(MODULES)

    def make_deb(self):
        archive = scratch() / "tree.tar"
        run("tar", "-C", ROOT, "--exclude=./build", "--exclude=./.git", "-cf", archive, ".")
        run(*SUDO, "tar", "-C", self.directory, "--one-top-level=rtrs", "-xf", archive)
        self.run("make -C /rtrs deb")

    def install_under_usr_src(self):
        self.run(f"mkdir -p /stub/DEBIAN /stub/usr/src/stub\necho '{STUB}' >/stub/DEBIAN/control\n"
                 "dpkg-deb -b /stub /stub.deb")
        return self.apt("install", "/stub.deb")


def kernel_packages(flavour):
    """The release of a kernel, and its image, headers and source."""
    archive = FLAVOURS[flavour].release
    image, = archive.dependencies(FLAVOURS[flavour].image, "linux-image")
    release = image.removeprefix("linux-image-")
    series = ".".join(release.split(".")[:2])
    return release, image, f"linux-headers-{release}", f"linux-source-{series}"


@case(HOST, soak=True, variants=[
    Variant(name="debian-12", args={"release": BOOKWORM, "flavour": "6.1"}),
    Variant(name="debian-13", args={"release": TRIXIE, "flavour": NEWEST})])
def never_breaks_a_kernel(t):
    archive = t.variant.args["release"]
    release, image, headers, source = kernel_packages(t.variant.args["flavour"])
    suite = f"/{archive.name}-backports" * archive.backports
    try:
        root = Root(archive, t.tmp / "root", tuple(one + suite for one in (image, headers, source)))
        root.make_deb()
        root.apt("install", "/rtrs/build/*.deb")

        assert f"apt install {headers}" in root.apt("install", image)
        assert f"apt install {source}" in root.apt("install", headers)
        broken = "/usr/src/rtrs-*/compat/compat.h"
        sabotage = f"sed -i '/include <probed.h>/a#error' {broken}"
        root.run(sabotage)
        output = root.apt("install", "--reinstall", image, source)
        assert f"cannot be built for Linux {release}" in output and "make.log" in output, output
        root.run(f"test -s /boot/vmlinuz-{release}; test -s /boot/initrd.img-{release}")
        assert not root.serves(release)

        root.run(f"sed -i '/^#error/d' {broken}; /usr/libexec/rtrs/build-modules")
        assert root.serves(release)
        root.run(f"grep rtrs_clt_open /var/lib/dkms/rtrs/kernel-{release}-*/Module.symvers")
        assert "Building module" not in root.apt("install", "--reinstall", image)

        # As a vendor's package does with its empty module.
        root.run(f"cd /lib/modules/{release}\ntruncate -s 0 updates/dkms/rnbd-client.ko*")
        root.install_under_usr_src()
        assert "RTRS" in root.run(f"modinfo -k {release} -F import_ns rnbd-client")

        # The kernel is replaced under its name. Modules that no longer fit it must not stay.
        root.run(f"{sabotage}\necho >>/lib/modules/{release}/build/Module.symvers")
        assert "make.log" in root.apt("install", "--reinstall", image)
        assert not root.run("find /usr/lib/modules -name 'rtrs-*.ko*'")

        root.apt("purge", "rtrs-dkms", "rtrs-tools", "rtrs-dev")
        assert not root.run("find /etc /usr /var/lib/dkms -name '*rtrs*' -o -name 'rnbd-*.ko*'")
    finally:
        run(*SUDO, "rm", "-rf", "--one-file-system", t.tmp / "root")
