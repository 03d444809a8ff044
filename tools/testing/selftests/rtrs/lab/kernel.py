# SPDX-License-Identifier: GPL-2.0
"""The guests' kernels: Debian's own, and a debug kernel built from Debian's source."""

import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .cache import CACHE, digest, locked, once, refresh, scratch
from .errors import LabError
from .host import SUITE, make, run, step

DEBUG = "debug"
ALL_KERNELS = (DEBUG, *debian.FLAVOURS)

DEBUG_SERIES = "6.12"
DEBUG_CONFIG = SUITE / "debug.config"

# rxe looks a queue pair up under RCU, and the core frees it with no grace period, so KASAN would
# catch a late packet now and then. The debug kernel's rxe gets this after the line named first.
RXE_POOL = "drivers/infiniband/sw/rxe/rxe_pool.c"
RXE_MEND = ("\txa_ret = xa_erase(xa, elem->index);\n",
            "\tif (pool->type == RXE_TYPE_QP)\n\t\tsynchronize_rcu_expedited();\n")

# The modules of Debian's kernels that guests can load, with all that they depend on.
GUEST_MODULES = """
    virtio_pci virtio_console virtio_net 9pnet_virtio 9p configfs
    dummy veth bonding sch_netem sch_prio sch_ingress cls_matchall cls_u32 act_gact
    rdma_rxe rdma_ucm crc32_generic crc32_pclmul crc32c_generic crc32c_intel
    null_blk brd loop dm_delay dm_flakey raid1 ext4 nvme_rdma nvmet_rdma
""".split()


@dataclass(frozen=True)
class Kernel:
    """A kernel that is ready to boot, and to build modules for."""

    name: str
    series: str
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


def _mend_rxe(file: Path) -> None:
    text = file.read_text()
    if "synchronize_rcu" not in text:
        file.write_text(text.replace(RXE_MEND[0], "".join(RXE_MEND)))


def _build_debug(kernel: Kernel) -> None:
    tree, output = debian.source(kernel.series), f"O={kernel.build}"
    with step("building the debug kernel, once; about 12 minutes on two cores",
              lambda: f"({sum(1 for _ in kernel.build.rglob('*.o'))} of about 1400 files)"):
        _mend_rxe(tree / RXE_POOL)
        make(tree, output, f"KCONFIG_ALLCONFIG={DEBUG_CONFIG}", "allnoconfig")
        _check_config(kernel.build / ".config")
        make(tree, output, "bzImage", "modules")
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


def _fetch_image(kernel: Kernel, package: str) -> None:
    files = scratch()
    debian.unpack([package], files)
    release = package.removeprefix("linux-image-")
    shutil.copy(files / f"boot/vmlinuz-{release}", kernel.image)
    _install_modules(files / "lib/modules" / release, kernel.root / "lib/modules" / release)
    run("depmod", "-b", kernel.root, release)
    shutil.rmtree(files)


def _fetch_headers(kernel: Kernel, package: str) -> None:
    files = kernel.home / "headers"
    debian.unpack([package, *debian.dependencies(package, "linux-(?:headers|kbuild)")], files)
    kernel.build.symlink_to(files / "usr/src" / package)
    makefile = kernel.build / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{files}/usr/src/"))
    # Without it kbuild makes no BTF, and so needs no pahole.
    (kernel.build / "vmlinux").unlink(missing_ok=True)


def _fetch_debian(kernel: Kernel) -> None:
    with step(f"fetching Debian's Linux {kernel.series}"):
        shutil.rmtree(kernel.home)
        kernel.home.mkdir()
        flavour = debian.FLAVOURS[kernel.series]
        image, = debian.dependencies(f"linux-image-{flavour}", "linux-image")
        _fetch_image(kernel, image)
        _fetch_headers(kernel, image.replace("linux-image", "linux-headers"))


@once
def get_kernel(name: str) -> Kernel:
    """Fetch or build one of ALL_KERNELS, unless the cache has it."""
    home = CACHE / "kernel" / name
    if name == DEBUG:
        key = digest(DEBUG_CONFIG, *RXE_MEND)
        kernel, prepare = Kernel(name, DEBUG_SERIES, home, key), _build_debug
    else:
        kernel, prepare = Kernel(name, name, home, digest(*GUEST_MODULES)), _fetch_debian
    with locked(home):
        refresh(home, kernel.key, lambda: prepare(kernel))
    return kernel
