# SPDX-License-Identifier: GPL-2.0
"""The guests' kernels: Debian's own, and a debug kernel built from Debian's source."""

import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .cache import CACHE, digest, locked, once, refresh, scratch
from .debian import FLAVOURS, NEWEST, Release
from .errors import LabError
from .host import SUITE, make, run, step
from .toolchain import TRIPLET, bind, toolchain

DEBUG = "debug"
ALL_KERNELS = (*FLAVOURS, DEBUG)

DEBUG_CONFIG = SUITE / "debug.config"

# Faults of rxe that the checkers would catch now and then, under any user of RDMA. In the debug
# kernel, the second text replaces the first.
RXE = "drivers/infiniband/sw/rxe"
ERASE = "\txa_ret = xa_erase(xa, elem->index);\n"
DRAIN = "_pkts))) {\n\t\trxe_put(qp);\n\t\t"
RXE_MENDS = [
    # It looks a queue pair up under RCU, and the core frees that with no grace period.
    ("rxe_pool.c", ERASE,
     ERASE + "\tif (pool->type == RXE_TYPE_QP)\n\t\tsynchronize_rcu_expedited();\n"),
    # It frees a failed queue pair's packets with interrupts off, which a page pool forbids.
    ("rxe_comp.c", DRAIN + "kfree_skb", DRAIN + "dev_kfree_skb_any"),
    ("rxe_resp.c", DRAIN + "kfree_skb", DRAIN + "dev_kfree_skb_any"),
]

# KASAN checks the accesses of these, which handle our objects, and of modules that are built
# later. To check the rest too would double the time of the build, and of many tests.
CHECKED = """
    drivers/infiniband/% drivers/base drivers/block% block fs/configfs fs/kernfs fs/sysfs
    kernel kernel/locking kernel/time lib security/keys
""".split()

# Nobody reads this build's warnings, and no emulator cares about the order of instructions.
HASTY = "KCFLAGS=-w -ftrack-macro-expansion=0 -fno-schedule-insns2"

# The modules of Debian's kernels that guests can load, with all that they depend on. The newest
# has its checksums built in.
GUEST_MODULES = """
    virtio_pci virtio_console virtio_net 9pnet_virtio 9p configfs
    dummy veth bonding sch_netem sch_prio sch_ingress cls_matchall cls_u32 act_gact
    rdma_rxe rdma_ucm crc32_generic crc32_pclmul crc32c_generic crc32c_intel libcrc32c
    null_blk brd loop virtio_blk scsi_debug sd_mod dm_delay dm_flakey dm_crypt xts ecb aes_generic
    raid1 ext4 xfs nvme_rdma nvmet_rdma
""".split()


@dataclass(frozen=True)
class Kernel:
    """A kernel that is ready to boot, and to build modules for."""

    name: str
    flavour: str
    home: Path
    key: str

    @property
    def image(self) -> Path:
        return self.home / "vmlinuz"

    @property
    def build(self) -> Path:
        """What KDIR names."""
        return self.home / "build"

    @property
    def root(self) -> Path:
        """A directory with the kernel's lib/modules in it."""
        return self.home / "root"


def _check_config(config: Path) -> None:
    wanted = {line for line in DEBUG_CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    if lost := wanted - set(config.read_text().splitlines()):
        raise LabError(f"Kconfig dropped these from {DEBUG_CONFIG}: {' '.join(sorted(lost))}")


def _mend_rxe(tree: Path) -> None:
    for name, faulty, mended in RXE_MENDS:
        file = tree / RXE / name
        if mended not in (text := file.read_text()):
            file.write_text(text.replace(faulty, mended))


def _build_debug(kernel: Kernel) -> None:
    tree, output = debian.source(kernel.flavour), f"O={kernel.build}"
    with step("building the debug kernel, once; about 12 minutes on two cores",
              lambda: f"({sum(1 for _ in kernel.build.rglob('*.o'))} of about 1500 files)"):
        _mend_rxe(tree)
        make(tree, output, f"KCONFIG_ALLCONFIG={DEBUG_CONFIG}", "allnoconfig")
        _check_config(kernel.build / ".config")
        make(tree, output, f"KASAN_SANITIZE=$(if $(filter {' '.join(CHECKED)},$(obj)),,n)",
             HASTY, "bzImage", "modules")
        make(tree, output, f"INSTALL_MOD_PATH={kernel.root}", "modules_install")
        shutil.copy(kernel.build / "arch/x86/boot/bzImage", kernel.image)


def _install_modules(source: Path, target: Path) -> None:
    """Copy GUEST_MODULES uncompressed, since an emulated CPU is slow to unpack them."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in source.rglob("*.ko*")}
    target.mkdir(parents=True)
    for name in ("modules.builtin", "modules.builtin.modinfo", "modules.order"):
        shutil.copy(source / name, target)
    wanted = list(GUEST_MODULES)
    while wanted:
        if path := files.pop(wanted.pop(), None):
            content = path.read_bytes()
            module = target / path.name.removesuffix(".xz")
            module.write_bytes(lzma.decompress(content) if path.suffix == ".xz" else content)
            depends = run("modinfo", "-F", "depends", module).stdout
            wanted += depends.strip().replace("-", "_").split(",")


def _fetch_image(kernel: Kernel, release: Release, package: str) -> None:
    files, name = scratch(), package.removeprefix("linux-image-")
    release.unpack([package, *release.dependencies(package, r"linux-(?:base|binary|modules)-\d")],
                   files)
    modules, = files.glob(f"**/lib/modules/{name}")
    image, = (file for file in (files / f"boot/vmlinuz-{name}", modules / "vmlinuz")
              if file.is_file())
    shutil.copy(image, kernel.image)
    _install_modules(modules, kernel.root / "lib/modules" / name)
    run("depmod", "-b", kernel.root, name)
    shutil.rmtree(files)


def fetch_headers(release: Release, package: str, home: Path) -> Path:
    """Returns a KDIR that brings its own compiler."""
    files, tools = home / "headers", toolchain(release)
    release.unpack([package, *release.dependencies(package, "linux-(?:headers|kbuild)")], files)
    bind(files / "usr/lib", tools)
    build = home / "build"
    build.symlink_to(files / "usr/src" / package)
    makefile = build / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{files}/usr/src/"))
    with open(build / ".kernelvariables", "a") as variables:
        variables.write(f"override CROSS_COMPILE = {tools}/usr/bin/{TRIPLET}-\n")
    # Without it kbuild makes no BTF, and so needs no pahole.
    (build / "vmlinux").unlink(missing_ok=True)
    return build


def _fetch_debian(kernel: Kernel) -> None:
    with step(f"fetching Debian's Linux: {kernel.flavour}"):
        shutil.rmtree(kernel.home)
        kernel.home.mkdir()
        flavour = FLAVOURS[kernel.flavour]
        image, = flavour.release.dependencies(flavour.image, "linux-image")
        _fetch_image(kernel, flavour.release, image)
        fetch_headers(flavour.release, image.replace("linux-image", "linux-headers"), kernel.home)


@once
def get_kernel(name: str) -> Kernel:
    """Fetch or build one of ALL_KERNELS, unless the cache has it."""
    home = CACHE / "kernel" / name
    if name == DEBUG:
        key = digest(DEBUG_CONFIG, str(RXE_MENDS), *CHECKED)
        kernel, prepare = Kernel(name, NEWEST, home, key), _build_debug
    else:
        kernel, prepare = Kernel(name, name, home, digest(TRIPLET, *GUEST_MODULES)), _fetch_debian
    with locked(home):
        refresh(home, kernel.key, lambda: prepare(kernel))
    return kernel
