# SPDX-License-Identifier: GPL-2.0
"""make install and uninstall into a directory, and the kernels that are refused."""

import shutil

from installed import MODULES, driver
from lab import HOST, MAINLINE, OURS, ROOT, Variant, case
from lab.debian import RTRS
from lab.host import make
from lab.kernel import get_kernel
from lab.stack import get_stack, install_stack

SERIES = "6.12"
CONFIG = "etc/rtrs/rtrs.conf"
RECORDS = "var/lib/rnbd"

UNDER_PREFIX = """
    include/rtrs/rdma/rtrs.h include/rtrs/rdma/rtrs_perf.h
    include/rtrs/rtrs.h include/rtrs/rtrs-clt.h include/rtrs/rtrs-srv.h
    lib/udev/rules.d/60-rtrs.rules
    lib/systemd/system/rtrs-client.service lib/systemd/system/rtrs-server.service
    lib/systemd/system/rtrs-metrics.service lib/systemd/system/rtrs-metrics.timer
    lib/systemd/system/rtrs-mount.service lib/systemd/system/rtrs-shutdown.service
    sbin/rtrsctl sbin/rtrs-trace-check
    share/bash-completion/completions/rtrsctl share/doc/rtrs/examples/rtrs-alerts.yml
    share/doc/rtrs/examples/rtrs-dashboard.json
    share/man/man5/rtrs.conf.5 share/man/man8/rtrsctl.8 share/rtrs/rtrs.mk
""".split()


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def install(t, *args):
    """Install under the case's directory, and return that of the kernel's modules."""
    stack = get_stack(get_kernel(SERIES), OURS)
    install_stack(stack, f"DESTDIR={t.tmp}", *args)
    release, = (stack.kernel.root / "lib/modules").iterdir()
    return t.tmp / "lib/modules" / release.name


def uninstall(t, *args):
    make(ROOT, "uninstall", f"DESTDIR={t.tmp}", *args)


@case(HOST, variants=[Variant(name="default", args={"prefix": "usr/local", "make": []}),
                      Variant(name="opt", args={"prefix": "opt/x", "make": ["PREFIX=/opt/x"]})])
def leaves_exactly_its_files(t):
    prefix, args = t.variant.args["prefix"], t.variant.args["make"]
    modules = install(t, *args).relative_to(t.tmp) / "updates/rtrs"
    expected = {CONFIG, "lib/depmod.d/zz99-rtrs.conf", f"{modules}/Module.symvers",
                *(f"{modules}/{m}.ko" for m in MODULES),
                *(f"{prefix}/{name}" for name in UNDER_PREFIX)}
    assert files(t.tmp) == expected, files(t.tmp) ^ expected
    unit = (t.tmp / prefix / "lib/systemd/system/rtrs-client.service").read_text()
    assert f"=/{prefix}/sbin/rtrsctl" in unit and str(t.tmp) not in unit, unit
    assert (t.tmp / RECORDS).stat().st_mode & 0o777 == 0o700
    assert (t.tmp / RECORDS).parent.stat().st_mode & 0o777 == 0o755

    uninstall(t, *args)
    assert not files(t.tmp), files(t.tmp)
    assert not list(t.tmp.rglob("*rtrs*")), list(t.tmp.rglob("*rtrs*"))
    assert not (t.tmp / RECORDS).exists()


@case(HOST)
def spares_what_is_not_its_own(t):
    modules = install(t)
    others = [t.tmp / CONFIG, t.tmp / "etc/rtrs/demo.key", modules / "updates/other.ko",
              modules / "kernel" / RTRS / "rtrs-core.ko", t.tmp / RECORDS / "record"]
    for path in others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("theirs")
    install(t)
    uninstall(t)
    assert {t.tmp / name for name in files(t.tmp)} == set(others), files(t.tmp)
    assert all(path.read_text() == "theirs" for path in others)


@case(HOST)
def wins_in_depmod(t):
    """Over the kernel's own modules, and over a vendor's that have overrides too."""
    modules = install(t)
    for place in "kernel", "extra/vendor", "updates/dkms":
        shutil.copytree(get_stack(get_kernel(SERIES), MAINLINE).modules, modules / place)
    (t.tmp / "lib/depmod.d/zz01-vendor.conf").write_text(
        "".join(f"override {name} * extra/vendor\n" for name in MODULES))
    t.run("depmod", "-b", t.tmp, "-C", t.tmp / "lib/depmod.d", modules.name)
    chosen = set((modules / "modules.dep").read_text().replace(":", "").split())
    assert chosen == {f"updates/rtrs/{name}.ko" for name in MODULES}, chosen


@case(HOST)
def headers_build_a_driver(t):
    symbols = install(t, "PREFIX=/usr") / "updates/rtrs/Module.symvers"
    directory = driver(t.tmp / "usr")
    make(get_kernel(SERIES).build, f"M={directory}", f"KBUILD_EXTRA_SYMBOLS={symbols}")
    depends = t.run("modinfo", "-F", "depends", directory / "user.ko").stdout
    assert sorted(depends.strip().split(",")) == ["rtrs-client", "rtrs-core"], depends


@case(HOST)
def names_a_missing_library_once(t):
    result = t.run("env", f"PKG_CONFIG_LIBDIR={t.tmp}", "make", "-k", "-C", ROOT, "tools",
                   f"BUILD={t.tmp}", check=False)
    assert result.returncode and result.stderr.count("'libtracefs'") == 1, result.stderr
    assert not list(t.tmp.rglob("*.o"))


@case(HOST)
def says_why_a_kernel_is_refused(t):
    def refusal(*options):
        (t.tmp / ".config").write_text("".join(f"CONFIG_{option}\n" for option in options))
        result = t.run("make", "-s", "-C", ROOT, f"KDIR={t.tmp}", check=False)
        assert bool(result.returncode) != ("built" in result.stdout), result
        return result.stderr

    manager = "INFINIBAND_ADDR_TRANS=y"
    (t.tmp / "Makefile").write_text("modules:\n\t@echo built\n")
    assert "has no kernel headers" in refusal(manager)
    (t.tmp / "include/generated").mkdir(parents=True)
    (t.tmp / "include/generated/utsrelease.h").write_text('#define UTS_RELEASE "6.99.1+x"\n')
    assert "Linux 6.99.1+x:\n*** it has no RDMA connection manager" in refusal()
    for driver_option in "INFINIBAND_RTRS", "BLK_DEV_RNBD_CLIENT", "BLK_DEV_RNBD_SERVER":
        assert "built in" in refusal(manager, f"{driver_option}=y")
        assert not refusal(manager, f"{driver_option}=m")
