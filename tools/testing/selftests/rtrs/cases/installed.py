# SPDX-License-Identifier: GPL-2.0
"""What the tests of installation share: the manual's commands, packages, and a driver to build."""

import re
import textwrap

from lab import ROOT, scratch
from lab.cache import once
from lab.debian import install
from lab.host import make
from lab.system_image import debian_image

PAGES = ROOT / "Documentation/infiniband/rtrs"
MODULES = ("rtrs-core", "rtrs-client", "rtrs-server", "rtrs-perf", "rnbd-client", "rnbd-server")

DRIVER = """\
#include <linux/module.h>
#include <rdma/rtrs.h>

void (*volatile used)(struct rtrs_clt_sess *) = rtrs_clt_close;
MODULE_DESCRIPTION("A user of the installed headers");
MODULE_LICENSE("GPL");
"""


def blocks(page, section, tree=ROOT):
    """The literal blocks in a section of the manual, each with the paragraph that leads to it."""
    file = tree / PAGES.relative_to(ROOT) / f"{page}.rst"
    parts = re.split(r"^(.+)\n=+\n", file.read_text(), flags=re.M)
    text = parts[parts.index(section) + 1]
    found = re.findall(r"((?:^\S.*\n)*^\S.*)::\n\n((?:    .*\n|\n)+)", text, re.M)
    assert found, f"{page} has no commands under {section}"
    return [(" ".join(lead.split()), textwrap.dedent(block)) for lead, block in found]


def block(page, section, word):
    """The one block in a section that has this word."""
    found, = (text for _, text in blocks(page, section) if word in text)
    return found


@once
def built(tree=ROOT):
    """The directory in which "make deb" has left the packages."""
    install("build-essential", "debhelper")
    build = scratch()
    make(tree, "deb", f"BUILD={build}")
    return build


def bare_image():
    """Debian with the libraries that rtrsctl needs, and no compiler."""
    return debian_image("6.12", packages=("libtracefs1", "libkeyutils1", "keyutils"))


def install_tools(guest, tree):
    package, = built(tree).glob("rtrs-tools_*.deb")
    guest.create("/run/tools.deb", package.read_bytes())
    guest.run("dpkg -i --force-confold /run/tools.deb", 240)


def install_without_dkms(guest):
    """The modules come as files, because a guest is slow to compile those of rtrs-dkms."""
    guest.install_built("lib", "var")
    install_tools(guest, ROOT)


def driver(prefix):
    """A directory with the source of a module, which uses the RTRS under this prefix."""
    directory = scratch()
    (directory / "user.c").write_text(DRIVER)
    (directory / "Kbuild").write_text(f"include {prefix}/share/rtrs/rtrs.mk\nobj-m := user.o\n")
    return directory
