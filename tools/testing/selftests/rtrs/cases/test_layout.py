# SPDX-License-Identifier: GPL-2.0
"""The source keeps the shape that architecture.rst gives it."""

import re
import shutil
from collections import defaultdict

from lab import HOST, OURS, ROOT, Variant, case
from lab.cache import locked
from lab.debian import RNBD, RTRS
from lab.host import make
from lab.kernel import get_kernel
from lab.stack import STRICT, get_stack, mirror_ours
from variants import PROTOCOL_NAMES

SOURCE = ROOT / RTRS
ARCHITECTURE = ROOT / "Documentation/infiniband/rtrs/architecture.rst"
CHOOSER = "core/protocol.h"
# A parameter has this name.
SETTING = "v2_fast_failover"


def section(title):
    return re.search(rf"^{title}\n=+\n(.*?)(?=^\S[^\n]*\n=+\n|\Z)", ARCHITECTURE.read_text(),
                     re.M | re.S)[1]


@case(HOST)
def protocols_stay_in_their_folders(t):
    files = [file for top in (SOURCE, ROOT / "include") for file in top.rglob("*")
             if file.suffix in (".c", ".h", ".mk") or file.name == "Makefile"
             if "generated" not in file.parts and not file.name.endswith(".mod.c")]
    for name in PROTOCOL_NAMES:
        naming = [file for file in files if file.parent.name not in PROTOCOL_NAMES and
                  re.search(rf"(?<![a-z]){name}", file.read_text().replace(SETTING, ""), re.I)]
        assert naming == [SOURCE / CHOOSER], naming


@case(HOST, soak=True, variants=[Variant(name=name) for name in PROTOCOL_NAMES])
def a_protocol_can_be_removed(t):
    mirror_ours(t.tmp)
    for folder in list((t.tmp / RTRS).glob(f"*/{t.variant.name}")):
        shutil.rmtree(folder)
    chooser = t.tmp / RTRS / CHOOSER
    text, found = re.subn(rf"\tP\({t.variant.name},.*?\)\s*\\\n", "", chooser.read_text(),
                          flags=re.S)
    assert found == 1
    chooser.write_text(text)
    make(t.tmp, f"KDIR={get_kernel('6.12').build}", *STRICT)


def calls_between_files(t):
    """For each file, those whose functions it calls, or hands to the kernel to call."""
    stack = get_stack(get_kernel("6.12"), OURS)
    objects = [str(file.relative_to(SOURCE).with_suffix(".o"))
               for side in ("core", "client", "server") for file in (SOURCE / side).rglob("*.c")]
    with locked(stack.home):
        built = [name for name in objects if (stack.home / RTRS / name).exists()]
        symbols = re.findall(r"^(\S+)\.o:\w* +([TU]) (\w+)$",
                             t.run("nm", "-A", *built, cwd=stack.home / RTRS).stdout, re.M)
    home = {name: file for file, kind, name in symbols if kind == "T"}
    calls = defaultdict(set)
    for file, kind, name in symbols:
        if kind == "U" and name in home:
            calls[file].add(home[name])
    return calls


@case(HOST)
def calls_go_one_way(t):
    reach = calls_between_files(t)
    assert "core/path" in reach["client/connect"]
    for middle in list(reach):
        for reached in reach.values():
            if middle in reached:
                reached |= reach[middle]
    circling = {file for file, reached in reach.items() if file in reached}
    excused, = (part for part in section("Source layout").split("\n\n") if "loop" in part)
    assert circling == set(re.findall(r"``(\S+)\.c``", excused)), sorted(circling)


@case(HOST)
def requests_have_one_door_to_the_life_cycle(t):
    header = (SOURCE / "client/lifecycle.h").read_text()
    used = {name for name in re.findall(r"^\w+ (rtrs_\w+)\(", header, re.M)
            for file in (SOURCE / "client").rglob("*.c")
            if file.stem in ("request", "submit", "slots", "permit", "io")
            if f"{name}(" in file.read_text()}
    assert used == {"rtrs_clt_hold", "rtrs_clt_end_epoch"}, used
    assert not [file for file in (SOURCE / "server").rglob("*.c")
                if file.stem == "request" or file.parent.name in PROTOCOL_NAMES
                if "lifecycle.h" in file.read_text()]


@case(HOST)
def every_work_item_is_listed(t):
    for source, text in ((SOURCE, section("Work items")), (ROOT / RNBD, section("RNBD"))):
        found = {name for file in source.rglob("*.c") if file.parent.name != "tests"
                 for name in re.findall(r"(?:INIT|DECLARE)_(?:DELAYED_|RCU_)?WORK\(.*, (\w+)\);",
                                        file.read_text())}
        listed = set(re.findall(r"^``(\w+)``  +[a-z]", text, re.M))
        assert found and found == listed, found ^ listed
