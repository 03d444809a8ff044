# SPDX-License-Identifier: GPL-2.0
"""Kernels that the other tests do not use: the archive's others, and one with a vendor's RDMA."""

import re
import shutil
from dataclasses import replace

from lab import HOST, OURS, ROOT, SINGLE, case, say, scratch
from lab.debian import BOOKWORM, RNBD, RTRS, TRIXIE, source
from lab.host import make, run, step
from lab.kernel import fetch_headers, get_kernel
from lab.rig import booted
from lab.stack import STRICT, get_stack, mirror_ours

FIND = ROOT / "scripts/find-rdma-stack"


def lay_stack(directory):
    (directory / "include/linux").mkdir(parents=True, exist_ok=True)
    for name in "Module.symvers", "include/linux/compat-2.6.h":
        (directory / name).touch()
    return directory


@case(HOST)
def finds_a_vendors_stack(t):
    def found(*args):
        return t.run("env", f"RTRS_ROOT={t.tmp}", FIND, "6.12.1", *args).stdout.strip()

    src, modules = t.tmp / "usr/src", t.tmp / "lib/modules/6.12.1"
    lay_stack(src / "ofa_kernel/x86_64/6.1.0")
    default = lay_stack(src / "ofa_kernel/default")
    assert not found(), "those were built for another kernel"
    modules.mkdir(parents=True)
    (modules / "modules.dep").write_text("updates/dkms/ib_core.ko.xz:\n")
    assert found() == str(default)
    for name in "ofa_kernel", "ofa_kernel-dkms":
        assert str(lay_stack(src / name / "x86_64/6.12.1")) == found()
    assert (found("none"), found(default)) == ("", str(default))
    (modules / "modules.dep").write_text("kernel/ib_core.ko.xz:\n")
    assert not found(), "its modules have been removed"


def build_stand_in(kernel, home):
    """The RDMA core and rxe, out of tree, with every field of the main structures moved."""
    tree = source(kernel.flavour)
    drivers = ["drivers/infiniband/core/", "drivers/infiniband/sw/rxe/"]
    for part in "include/rdma", *drivers:
        shutil.copytree(tree / part, home / part)
    lay_stack(home)
    (home / "include/linux/compat-2.6.h").write_text("#define VENDOR_FIELDS long vendor[3];\n")
    verbs = home / "include/rdma/ib_verbs.h"
    text, moved = re.subn(r"^struct ib_(device|qp|cq|mr|pd) {$", r"\g<0> VENDOR_FIELDS",
                          verbs.read_text(), flags=re.M)
    assert moved == 5
    verbs.write_text(text)
    # Trace headers are named from two levels down.
    (home / "Kbuild").write_text(f"NOSTDINC_FLAGS += -I{home}/include -I{home}/include/linux\n"
                                 "subdir-ccflags-y += -g0 -include linux/compat-2.6.h\n"
                                 f"obj-m := {' '.join(drivers)}\n")
    with step("building a stand-in for a vendor's RDMA stack"):
        make(kernel.build, f"M={home}", "modules")


@case(HOST, soak=True)
def beside_a_vendors_stack(t):
    plain = get_kernel("6.12")
    release, = (directory.name for directory in (plain.root / "lib/modules").iterdir())
    vendor, ours = t.tmp / "usr/src/ofa_kernel/x86_64" / release, scratch()
    build_stand_in(plain, vendor)
    mirror_ours(ours)
    make(ours, f"KDIR={plain.build}", f"RTRS_ROOT={t.tmp}", *STRICT[1:])

    kernel = replace(plain, home=scratch())
    shutil.copy(plain.image, kernel.image)
    shutil.copytree(plain.root, kernel.root)
    run("cp", *vendor.rglob("*.ko"), kernel.root / "lib/modules" / release)
    run("depmod", "-b", kernel.root, release)
    with booted(kernel, SINGLE) as rig:
        guest = rig.client
        assert guest.attempt(f"insmod {get_stack(plain, OURS).module('rtrs-core')}").status
        assert "rtrs_core: disagrees about version of symbol" in guest.run("dmesg")
        guest.run(f"cd {ours}/{RTRS}\n"
                  "insmod rtrs-core.ko; insmod rtrs-client.ko; insmod rtrs-server.ko allow=any\n"
                  f"cd {ours}/{RNBD}\n"
                  "insmod rnbd-server.ko dev_search_path=/; insmod rnbd-client.ko")
        assert rig.verify(rig.map(), bsrange="4k-128k")["read"]["io_bytes"] > 0


def other_headers():
    """The last point release of each series, and of its real-time kernel."""
    last = {}
    for release in BOOKWORM, TRIXIE:
        names = release.names(r"linux-headers-[0-9]+\.[0-9]+\.[^ ]*-amd64")
        for name in sorted(names, key=lambda name: [int(n) for n in re.findall(r"\d+", name)]):
            if "cloud" not in name:
                last[re.search(r"\d+\.\d+", name)[0], "-rt-" in name] = release, name
    return last.values()


@case(HOST, soak=True)
def every_series_in_the_archive(t):
    for release, package in other_headers():
        home = scratch()
        mirror_ours(home)
        build = fetch_headers(release, package, scratch())
        make(home, f"KDIR={build}", *STRICT)
        assert (home / RTRS / "rtrs-client.ko").exists()
        assert (home / RNBD / "rnbd-client.ko").exists()
        say(f"# built with {package}")
