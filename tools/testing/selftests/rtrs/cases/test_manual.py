# SPDX-License-Identifier: GPL-2.0
"""The manual builds, and its lists agree with the source."""

import re
import shutil

from installed import PAGES
from lab import HOST, ROOT, case
from lab.debian import RNBD, RTRS

ABI = ROOT / "Documentation/ABI/testing"


def found(pattern, *files):
    matches = [match for file in files for match in re.findall(pattern, file.read_text(), re.M)]
    assert matches, f"nothing matches {pattern}"
    return matches


@case(HOST)
def builds(t):
    t.run("make", "-C", ROOT / "Documentation", "htmldocs", f"BUILDDIR={t.tmp}")
    api = (t.tmp / "api.html").read_text()
    names = found(r"^(?!MODULE_INFO\()\w.*?(\w+)(?:\(| \{)", ROOT / "include/rdma/rtrs.h")
    assert not [name for name in names if f'id="c.{name}"' not in api]


@case(HOST)
def a_warning_is_an_error(t):
    shutil.copytree(ROOT / "Documentation/sphinx", t.tmp / "sphinx")
    (t.tmp / "infiniband/rtrs").mkdir(parents=True)
    (t.tmp / "infiniband/rtrs/index.rst").write_text("See :doc:`nowhere`.\n")
    result = t.run("make", "-f", ROOT / "Documentation/Makefile", "htmldocs", check=False)
    assert result.returncode and "nowhere" in result.stderr, result


@case(HOST)
def readme_links(t):
    links = found(r"^\.\. _[^:]+: (\S+)$", ROOT / "README.rst")
    assert {ROOT / link for link in links} == set(PAGES.glob("*.rst")) - {PAGES / "index.rst"}
    t.run("rst2html", "--strict", ROOT / "README.rst")


@case(HOST)
def reasons(t):
    source = found(r"^\tR\(\w+,\s+(\w+),\s+(\w+)\)", ROOT / RTRS / "core/diag/reason.h")
    assert found(r"^(\d+) +``(\w+)`` +(E[A-Z]+) ", PAGES / "troubleshooting.rst") == [
        (str(number), *reason) for number, reason in enumerate(source)][1:]


@case(HOST)
def events(t):
    assert set(found(r"^``rtrs_(\w+)`` +``", PAGES / "troubleshooting.rst")) == set(
        found(r"^\tE\((\w+),", ROOT / RTRS / "core/diag/debug.h"))


@case(HOST)
def parameters(t):
    for driver, folder, sides in (("rtrs", RTRS, ("core", "client", "server")),
                                  ("rnbd", RNBD, ("client", "server"))):
        source = {(side, name) for side in sides for name in
                  found(r"^MODULE_PARM_DESC\((\w+),", *(ROOT / folder / side).rglob("*.c"))}
        assert source == set(found(rf"^What:\s+/sys/module/{driver}_(\w+)/parameters/(\w+)$",
                                   ABI / f"sysfs-module-{driver}"))


@case(HOST)
def rnbd_reasons(t):
    """Each is a refusal with its errno, or a cause of a disk's state."""
    source = dict(found(r"^\tR\(\w+, (\w+), (E\w+),", ROOT / RNBD / "reason.h"))
    refusals = dict(found(r"^``(\w+)`` +(E[A-Z]+) ", PAGES / "exports.rst"))
    causes = found(r"^``(\w+)``  ", PAGES / "riding-through.rst")
    assert refusals.items() <= source.items(), refusals.items() - source.items()
    assert {*refusals, *causes} == set(source), {*refusals, *causes} ^ set(source)


@case(HOST)
def rnbd_events(t):
    assert set(found(r"^``(rnbd_\w+)``  ", PAGES / "troubleshooting.rst")) == set(
        found(r"^\w*EVENT\((rnbd_\w+)", *ROOT.glob("include/trace/events/rnbd_*.h")))


@case(HOST)
def rnbd_files(t):
    for code, pages in (("client/sysfs.c", ("sysfs-class-rnbd-client", "sysfs-block-rnbd")),
                        ("server/sysfs.c", ("sysfs-class-rnbd-server",)),
                        ("server/configfs.c", ("configfs-rnbd",))):
        source = set(found(r"_ATTR(?:_R[OW])?\((?:\w+, )?(\w+)\);", ROOT / RNBD / code))
        listed = set(found(r"^What:.*/(\w+)$", *(ABI / page for page in pages))) - {"block_dev"}
        assert source == listed, source ^ listed
