# SPDX-License-Identifier: GPL-2.0
"""The README's first command, on a clean Debian that has only make and the archive."""

from pathlib import Path
from shlex import quote

from debian_root import debian_root
from lab import HOST, Variant, case
from lab.debian import BOOKWORM, TRIXIE
from lab.slots import guest_slots


@case(HOST, soak=True, variants=[Variant(name="debian-12", args={"release": BOOKWORM}),
                                 Variant(name="debian-13", args={"release": TRIXIE})])
def demo(t):
    release = t.variant.args["release"]
    files = {"/etc/apt/sources.list": release.sources(),
             "/etc/hosts": Path("/etc/hosts").read_text()}
    with debian_root(release, "make") as root, guest_slots(2):
        for name, text in files.items():
            root.run(f"printf %s {quote(text)} |\ncat >{name}")
        output = root.run("make -C /rtrs demo", network=True)
    assert ", with 0 errors. The disk is unmapped" in output, output
