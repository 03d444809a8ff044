# SPDX-License-Identifier: GPL-2.0
"""scripts/install-in-tree: on a mock of a kernel tree, and in "make soak" on Debian's source."""

import os
import re
import shutil
from contextlib import contextmanager

from checkpatch import kind_of, options_for
from lab import HOST, NEWEST, ROOT, SUITE, Variant, case, debian
from lab.cache import CACHE, digest, locked, refresh
from lab.debian import RNBD, RTRS
from lab.host import step
from lab.qemu import TCG, bare_machine
from lab.slots import guest_slots

INSTALL = ROOT / "scripts/install-in-tree"
KUNIT = "tools/testing/kunit/kunit.py"
CONFIGS = SUITE / "in-tree"
JOBS = len(os.sched_getaffinity(0))
BUILD_SECONDS = 3600
BOOT_SECONDS = 300

BEFORE, BETWEEN, AFTER = "RISC-V\nF:\triscv/\n\n", "RTL DRIVER\nF:\trtl/\n\n", "RUST\nF:\trust/\n"
MOCK = {
    "Makefile": "VERSION = 7\nPATCHLEVEL = 3\n",
    "MAINTAINERS": f"{BEFORE}RNBD BLOCK DRIVERS\nM:\tformer\nF:\t{RNBD}/\n\n"
                   f"{BETWEEN}RTRS TRANSPORT DRIVERS\nM:\tformer\nF:\t{RTRS}/\n\n{AFTER}",
    "drivers/block/Kconfig": f'source "{RNBD}/Kconfig"\n',
    "drivers/block/Makefile": "obj-$(CONFIG_BLK_DEV_RNBD)\t+= rnbd/\n",
    "drivers/infiniband/Kconfig": f'source "{RTRS}/Kconfig"\n',
    "drivers/infiniband/ulp/Makefile": "obj-$(CONFIG_INFINIBAND_RTRS)\t+= rtrs/\n",
    "Documentation/infiniband/index.rst": ".. toctree::\n\n   sysfs\n   tag_matching\n",
    "Documentation/ABI/testing/sysfs-class-rnbd-client": "former\n",
    "Documentation/ABI/testing/sysfs-block": "other\n",
    "Documentation/ABI/testing/sysfs-class-rtrs-client": "former\n",
    "drivers/block/loop.c": "other\n",
    f"{RNBD}/Makefile": "former\n",
    f"{RNBD}/only-there.c": "former\n",
    f"{RTRS}/Makefile": "former\n",
    f"{RTRS}/only-there.c": "former\n",
}

# The kernel's ARCH, the compiler's prefix, and the option that chooses the target.
TARGETS = {
    "32-bit": ("i386", "", "CONFIG_X86_32=y"),
    "big-endian": ("powerpc", "powerpc-linux-gnu-", "CONFIG_CPU_BIG_ENDIAN=y"),
    "64k-pages": ("arm64", "aarch64-linux-gnu-", "CONFIG_ARM64_64K_PAGES=y"),
}
MODULES = [f"{RTRS}/rtrs-{name}" for name in ("core", "client", "server", "perf", "kunit")] + [
    f"{RNBD}/rnbd-{name}" for name in ("client", "server")]

# One parameter of each kind. The kernel sets them before it has an allocator.
PARAMETERS = {
    "rtrs_core.rt_debug_bitmap": "1",
    "rtrs_client.mpath_policy": "round-robin",
    "rtrs_client.protocol": "native",
    "rtrs_client.suspect_timeout_ms": "5000",
    "rtrs_server.allow": "ip:192.0.2.0/24",
    "rtrs_server.pool_limit_mb": "64",
    "rtrs_server.sess_queue_depth": "32",
    "rnbd_client.hold_timeout_ms": "5000",
    "rnbd_server.dev_search_path": "/",
}


def mock_tree(t):
    tree = t.tmp / "a kernel"
    shutil.rmtree(tree, ignore_errors=True)
    for name, text in MOCK.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return tree


def files_of(tree):
    return {str(path.relative_to(tree)): path.read_text()
            for path in tree.rglob("*") if path.is_file()}


@case(HOST)
def replaces(t):
    tree = mock_tree(t)
    assert not t.run(INSTALL, tree.name).stderr
    files = files_of(tree)

    assert not [name for name, text in files.items() if re.search(r"^(M:\t)?former$", text, re.M)]
    assert all(files[name] == text for name, text in MOCK.items() if text == "other\n")
    for name in (f"{RTRS}/Kconfig", f"{RTRS}/core/main.c", f"{RTRS}/tests/.kunitconfig",
                 f"{RNBD}/Kconfig", f"{RNBD}/Makefile", f"{RNBD}/client/wire.c",
                 "include/rdma/rtrs.h", "Documentation/infiniband/rtrs/index.rst",
                 "Documentation/ABI/testing/sysfs-class-rtrs-client"):
        assert files[name] == (ROOT / name).read_text(), name
    assert "   sysfs\n   rtrs/index\n   tag" in files["Documentation/infiniband/index.rst"]

    fields = "((?:[LSF]:\t.*\n)+)\n"
    entries = re.fullmatch(f"{BEFORE}RNBD BLOCK DRIVERS\n{fields}"
                           f"{BETWEEN}RTRS TRANSPORT DRIVERS\n{fields}{AFTER}",
                           files["MAINTAINERS"])
    assert entries, files["MAINTAINERS"]
    listed = [path for pattern in re.findall(r"F:\t(.*)", entries[1] + entries[2])
              for path in tree.glob(pattern)]
    assert not [name for name in files.keys() - MOCK.keys()
                if not any(map((tree / name).is_relative_to, listed))]

    t.run(INSTALL, tree)
    assert files_of(tree) == files, "a second run changed the tree"


@case(HOST)
def refuses(t):
    def refused(argument, why):
        before = files_of(t.tmp)
        result = t.run(INSTALL, argument, check=False)
        assert result.returncode == 1 and why in result.stderr, result
        assert files_of(t.tmp) == before

    refused("", "KSRC=")
    refused("nowhere", "not a directory")
    for name in list(MOCK)[:7]:
        tree = mock_tree(t)
        (tree / name).write_text("something else\n")
        refused(tree, f"no line of its {name}")
        (tree / name).unlink()
        refused(tree, f"not a kernel's full source tree: it has no {name}")


@case(HOST)
def minds_the_series(t):
    tree = mock_tree(t)
    (tree / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 12\n")
    result = t.run(INSTALL, tree, check=False)
    assert result.returncode and "Linux 6.12" in result.stderr, result
    assert (tree / RTRS / "only-there.c").exists()
    (tree / "Makefile").write_text("VERSION = 7\nPATCHLEVEL = 10\n")
    assert "Linux 7.10; only 7.3 is tested" in t.run(INSTALL, tree).stderr


@contextmanager
def installed(t):
    """A copy of the newest source with our code in it. Builds beside it stay for the next run."""
    tree = CACHE / "in-tree" / NEWEST / "linux"
    with locked(tree):
        refresh(tree, digest(INSTALL),
                lambda: debian.unpack_source(NEWEST, tree, "--exclude=*/drivers/gpu/*.[ch]"))
        t.run(INSTALL, tree)
        yield tree


class Build:
    """A kernel's output directory."""

    def __init__(self, t, tree, arch, prefix=""):
        self.t, self.tree, self.directory = t, tree, tree.with_name(arch)
        self.options = [f"ARCH={arch}", f"CROSS_COMPILE={prefix}", f"O={self.directory}"]

    def make(self, *args):
        with step(f"making {self.directory.name}: {' '.join(args)}"):
            return self.t.run("nice", "make", "-s", f"-j{JOBS}", "-C", self.tree, *self.options,
                              *args)

    def configure(self, *fragments, ours, more=""):
        """Make the smallest configuration with these fragments, and RTRS and RNBD y or m."""
        text = "".join((CONFIGS / f"{name}.config").read_text() for name in ("common", *fragments))
        text += more
        wanted = [re.sub("=m$", f"={ours}", line) for line in re.findall("^CONFIG.*", text, re.M)]
        (self.t.tmp / "wanted").write_text("\n".join(wanted) + "\n")
        self.make(f"KCONFIG_ALLCONFIG={self.t.tmp / 'wanted'}", "allnoconfig")
        config = (self.directory / ".config").read_text().splitlines()
        assert not set(wanted) - set(config), f"Kconfig dropped {set(wanted) - set(config)}"

    def kunit_build(self):
        """Given the whole configuration, kunit.py adds no defaults to it."""
        shutil.copy(self.directory / ".config", self.t.tmp / "whole")
        with step("kunit.py build"):
            self.t.run("nice", KUNIT, "build", "--arch=x86_64", f"--build_dir={self.directory}",
                       f"--jobs={JOBS}", f"--kunitconfig={RTRS}/tests",
                       f"--kunitconfig={self.t.tmp / 'whole'}", cwd=self.tree)

    def boot(self, words, *options):
        """Returns what the console showed."""
        words = ["console=ttyS0 panic=-1 oops=panic", *words]
        return self.t.run("timeout", BOOT_SECONDS, *bare_machine(), *TCG, "-m", 1024,
                          "-serial", "stdio", "-kernel", self.directory / "arch/x86/boot/bzImage",
                          "-append", " ".join(words), *options, check=False).stdout


def initramfs(t):
    root = t.tmp / "root"
    programs = [shutil.which(name, path="/usr/bin:/usr/sbin") for name in ("busybox", "rdma")]
    libraries = re.findall(r"(/\S+) \(", t.run("ldd", programs[1]).stdout)
    root.mkdir()
    t.run("cp", "--parents", "-t", root, *programs, *libraries)
    shutil.copy(CONFIGS / "init.sh", root / "init")
    t.run("cpio", "-o", "-H", "newc", "-O", t.tmp / "initramfs", cwd=root,
          stdin=t.run("find", cwd=root).stdout)
    return t.tmp / "initramfs"


def check_kunit(t, build):
    """Left to start the guest itself, a recent kunit.py would use KVM."""
    console = build.boot(["kunit.enable=1 kunit_shutdown=reboot"])
    output = t.run(KUNIT, "parse", stdin=console, cwd=build.tree).stdout
    suites = {name for file in (ROOT / RTRS / "tests").rglob("*.c")
              for name in re.findall(r'\.name\s*= "(rtrs[-_].*)"', file.read_text())}
    assert suites and all(f"[PASSED] {name} " in output for name in suites), output
    assert re.search(r"Ran (\d+) tests: passed: \1$", output, re.M), output


def check_boot(t, build):
    """The parameters, the names in sysfs, and I/O through a server that RNBD opened at boot."""
    console = build.boot(["quiet panic_on_warn=1 kunit.enable=0",
                          *(f"{name}={value}" for name, value in PARAMETERS.items())],
                         "-initrd", initramfs(t))
    expected = [f"/sys/module/{name.replace('.', '/parameters/')}:{value}"
                for name, value in PARAMETERS.items()]
    expected += ["/sys/class/rtrs-client/s/protocol:native", "/sys/kernel/rtrs-server/sessions:1",
                 "/sys/class/rtrs-server/s/protocol:native", "/dev/rtrs-perf", "the data is intact"]
    missing = [line for line in expected if line not in console]
    assert not missing, f"the console lacks {missing}:\n{console}"


@case(HOST, soak=True, timeout=BUILD_SECONDS)
def x86_64(t):
    """One output directory serves for all: little else depends on whether we are modules."""
    with installed(t) as tree:
        build = Build(t, tree, "x86_64")
        build.configure("boot", ours="y")
        build.kunit_build()
        with guest_slots(1):
            check_kunit(t, build)
            check_boot(t, build)

        build.configure("boot", ours="m")
        build.make("vmlinux", "modules")
        built = (build.directory / "modules.order").read_text().split()
        assert {f"{name}.o" for name in MODULES} <= set(built), built


@case(HOST, soak=True, timeout=BUILD_SECONDS, variants=[Variant(name=name) for name in TARGETS])
def compiles(t):
    """Nothing is linked, so look for calls of the compiler's helpers that the kernel lacks."""
    arch, prefix, proof = TARGETS[t.variant.name]
    if prefix:
        debian.install(f"gcc-{prefix.rstrip('-')}")
    with installed(t) as tree:
        build = Build(t, tree, arch, prefix)
        build.configure("compile", ours="m", more=proof)
        build.make("prepare")
        warnings = build.make("W=1", f"{RTRS}/", f"{RNBD}/").stderr
        assert not warnings, f"\n{warnings}"
        calls = t.run(f"{prefix}nm", "-uA", *(f"{name}.o" for name in MODULES),
                      cwd=build.directory).stdout
    helpers = re.findall(r"^.* __(?:u?(?:div|mod|divmod)di\d|\w+[sd]f\d|(?:atomic|sync)_\w+_\d"
                         r"|\w*bad\w*|\w*wrong_size)$", calls, re.M)
    assert not helpers, "\n" + "\n".join(helpers)


@case(HOST, soak=True, timeout=BUILD_SECONDS)
def checkpatch(t):
    """In a tree it also knows the licences, Kconfig and MAINTAINERS."""
    with installed(t) as tree:
        files = [file.relative_to(tree) for pattern in (
            f"{RTRS}/**/*", f"{RNBD}/**/*", "include/**/rtrs*.h", "Documentation/infiniband/rtrs/*",
            "Documentation/ABI/testing/*rtrs*", "Documentation/ABI/testing/*rnbd*")
            for file in tree.glob(pattern) if file.is_file()]
        for kind in "code", "events":
            result = t.run("scripts/checkpatch.pl", *options_for(kind),
                           *(file for file in files if kind_of(file) == kind),
                           cwd=tree, check=False)
            assert not result.returncode, f"\n{result.stdout}"


@case(HOST, soak=True, timeout=BUILD_SECONDS)
def documentation(t):
    """The kernel's own build takes the manual and the ABI files. Its other warnings are its own."""
    debian.install("python3-yaml")
    with installed(t) as tree:
        with step("making the kernel's pages on InfiniBand"):
            log = t.run("nice", "make", "-C", tree, f"O={t.tmp}", "SPHINXDIRS=infiniband",
                        "htmldocs").stderr
        abi = t.run("tools/docs/get_abi.py", "validate", cwd=tree)
    said = (log + abi.stdout + abi.stderr).replace(f"{tree}/", "")
    assert not re.search("rtrs|rnbd", said), f"\n{said}"
    output = t.tmp / "Documentation/output/infiniband"
    assert 'href="rtrs/index.html"' in (output / "index.html").read_text()
    assert 'id="c.rtrs_clt_open"' in (output / "rtrs/api.html").read_text()
