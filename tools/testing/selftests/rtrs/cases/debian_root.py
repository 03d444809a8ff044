# SPDX-License-Identifier: GPL-2.0
"""A clean Debian in a directory, where the host's own CPU compiles."""

from contextlib import contextmanager

from lab import ROOT, scratch
from lab.debian import FLAVOURS
from lab.host import run, step
from lab.system_image import SUDO, bootstrap, index, remove_root

BUILDS_PACKAGES = ("build-essential", "debhelper", "pkgconf", "libkeyutils-dev",
                   "libsmartcols-dev", "libtraceevent-dev", "libtracefs-dev")


class Root:
    """It has a copy of the source tree in /rtrs, and none of the host's devices."""

    def __init__(self, release, directory):
        self.release, self.directory = release, directory

    def run(self, script, network=False):
        """Returns all its output."""
        with step(script.splitlines()[-1]):
            return run(*SUDO, "nice", "unshare", *["--net"] * (not network), "--pid", "--fork",
                       f"--mount-proc={self.directory}/proc", "chroot", self.directory,
                       "env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin",
                       "sh", "-ec", f"exec 2>&1\n{script}").stdout

    def offer(self, *packages):
        """Give its apt one repository, with these and all that they need."""
        pool = scratch()
        self.release.download(packages, pool)
        index(pool)
        run(*SUDO, "mv", pool, self.directory / "pool")
        self.run("echo 'deb [trusted=yes] file:/pool ./' >/etc/apt/sources.list; apt-get update")

    def apt(self, *words):
        """It must succeed, and leave every package configured."""
        output = self.run("export DEBIAN_FRONTEND=noninteractive\n"
                          f"apt-get -y --no-install-recommends {' '.join(words)}")
        assert not (complaints := self.run("dpkg --audit")), complaints
        return output


@contextmanager
def debian_root(release, *packages):
    directory, archive = scratch() / "root", scratch() / "tree.tar"
    try:
        with step(f"installing {release.name} in a directory"):
            bootstrap(release, directory, ("apt", "usr-is-merged", *packages))
        run("tar", "-C", ROOT, "--exclude=./build", "-cf", archive, ".")
        run(*SUDO, "tar", "-C", directory, "--one-top-level=rtrs", "--no-same-owner",
            "-xf", archive)
        yield Root(release, directory)
    finally:
        remove_root(directory)


def kernel_packages(flavour):
    """The release of a kernel, and its image and headers."""
    archive = FLAVOURS[flavour].release
    image, = archive.dependencies(FLAVOURS[flavour].image, "linux-image")
    release = image.removeprefix("linux-image-")
    return release, image, f"linux-headers-{release}"
