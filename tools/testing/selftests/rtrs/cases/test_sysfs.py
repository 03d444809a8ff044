# SPDX-License-Identifier: GPL-2.0
"""sysfs, parameters and uevents differ from mainline's exactly as sysfs/differences.txt says."""

import re
from collections import Counter

from lab import MAINLINE, SINGLE, SUITE, LabError, Variant, ram_disk
from variants import quick_case

DUMP = SUITE / "sysfs/dump.py"
DIFFERENCES = SUITE / "sysfs/differences.txt"


def dump(t, stack):
    for load in (t.load_server, t.load_client):
        load(stack)
    addresses = " ".join(link.server.address() for link in t.links)
    output = t.client.run(f"{DUMP} {addresses} dump", timeout=900)
    t.client.unload()
    return output.splitlines()


def facts(lines):
    return Counter(line for line in lines if not line.startswith("#"))


def expand(line):
    """Turn "a{b,c}" into "ab" and "ac"."""
    braces = re.search(r"{([^{}]*)}", line)
    if not braces:
        return [line]
    return [result for choice in braces[1].split(",")
            for result in expand(line[:braces.start()] + choice + line[braces.end():])]


def listed():
    return {fact for line in DIFFERENCES.read_text().splitlines() if line.startswith(("-", "+"))
            for fact in expand(line)}


@quick_case(SINGLE, [Variant()], load=None)
def against_mainline(t):
    t.server.run("modprobe dm_mod\ndmsetup create dump --noudevsync "
                 f"--table '0 2048 linear {ram_disk(t.server, 1)} 0'\ndmsetup mknodes")
    theirs = dump(t, MAINLINE)
    ours = dump(t, t.variant.client)
    found = {f"{sign} {fact}" for sign, this, other in (("-", theirs, ours), ("+", ours, theirs))
             for fact in facts(this) - facts(other)}
    if found != listed():
        raise LabError("\n".join([
            "found, but not listed:", *sorted(found - listed()),
            "listed, but not found:", *sorted(listed() - found),
            "the dump's comments:", *(line for line in ours if line.startswith("#"))]))
