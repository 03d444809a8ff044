# SPDX-License-Identifier: GPL-2.0
"""The packages in a clean Debian root, where the host's own CPU compiles. Nothing is booted."""

from debian_root import BUILDS_PACKAGES, debian_root, kernel_packages
from installed import MODULES
from lab import HOST, NEWEST, Variant, case
from lab.debian import BOOKWORM, TRIXIE

STUB = "Package: stub\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: nothing"


def serves(root, release):
    paths = root.run(f"modinfo -k {release} -n {' '.join(MODULES)} || :")
    return paths.count("/updates/dkms/") == len(MODULES)


def install_under_usr_src(root):
    root.run(f"mkdir -p /stub/DEBIAN /stub/usr/src/stub\necho '{STUB}' >/stub/DEBIAN/control\n"
             "dpkg-deb -b /stub /stub.deb")
    return root.apt("install", "/stub.deb")


@case(HOST, soak=True, variants=[
    Variant(name="debian-12", args={"release": BOOKWORM, "flavour": "6.1"}),
    Variant(name="debian-13", args={"release": TRIXIE, "flavour": NEWEST})])
def never_breaks_a_kernel(t):
    archive = t.variant.args["release"]
    release, image, headers = kernel_packages(t.variant.args["flavour"])
    suite = f"/{archive.name}-backports" * archive.backports
    with debian_root(archive, *BUILDS_PACKAGES, "dkms", "udev", "tiny-initramfs") as root:
        root.offer(*(one + suite for one in (image, headers)))
        root.run("make -C /rtrs deb")
        root.apt("install", "/rtrs/build/*.deb")

        assert f"apt install {headers}" in root.apt("install", image)
        broken = "/usr/src/rtrs-*/compat/compat.h"
        sabotage = f"sed -i '/include <probed.h>/a#error' {broken}"
        root.run(sabotage)
        output = root.apt("install", "--reinstall", image, headers)
        assert f"cannot be built for Linux {release}" in output and "make.log" in output, output
        root.run(f"test -s /boot/vmlinuz-{release}; test -s /boot/initrd.img-{release}")
        assert not serves(root, release)

        root.run(f"sed -i '/^#error/d' {broken}; /usr/libexec/rtrs/build-modules")
        assert serves(root, release)
        root.run(f"grep rtrs_clt_open /var/lib/dkms/rtrs/kernel-{release}-*/Module.symvers")
        assert "Building module" not in root.apt("install", "--reinstall", image)

        # As a vendor's package does with its empty module.
        root.run(f"cd /lib/modules/{release}\ntruncate -s 0 updates/dkms/rnbd-client.ko*")
        install_under_usr_src(root)
        assert "RTRS" in root.run(f"modinfo -k {release} -F import_ns rnbd-client")

        # The kernel is replaced under its name. Modules that no longer fit it must not stay.
        root.run(f"{sabotage}\necho >>/lib/modules/{release}/build/Module.symvers")
        assert "make.log" in root.apt("install", "--reinstall", image)
        assert not root.run("find /usr/lib/modules -name 'rtrs-*.ko*'")

        assert root.run("stat -c %a /var/lib/rnbd; echo kept >/var/lib/rnbd/record") == "700\n"
        root.apt("remove", "rtrs-dkms")
        assert root.run("cat /var/lib/rnbd/record") == "kept\n"
        root.apt("purge", "rtrs-dkms", "rtrs-tools")
        assert not root.run("find /etc /usr /var/lib/dkms -name '*rtrs*' -o -name 'rnbd-*.ko*'")
        root.run("test ! -e /var/lib/rnbd")
