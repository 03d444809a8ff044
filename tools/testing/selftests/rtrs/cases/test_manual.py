# SPDX-License-Identifier: GPL-2.0
"""The manual builds, and its lists agree with the source."""

import re
import shutil

from installed import PAGES
from lab import HOST, ROOT, case
from lab.debian import RTRS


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
    source = {(side, name) for side in ("core", "client", "server")
              for name in found(r"^MODULE_PARM_DESC\((\w+),", *(ROOT / RTRS / side).rglob("*.c"))}
    assert source == set(found(r"^What:\s+/sys/module/rtrs_(\w+)/parameters/(\w+)$",
                               ROOT / "Documentation/ABI/testing/sysfs-module-rtrs"))
