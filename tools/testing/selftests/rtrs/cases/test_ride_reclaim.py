# SPDX-License-Identifier: GPL-2.0
"""Reconnects of a client that needs the disk to find any memory."""

import os

from lab import PAIR, Variant, case, say
from lab.ride import status
from lab.swap import SMALL_MACHINE, Swapper

RECONNECTS = int(os.environ.get("RECONNECTS") or 50)


@case(PAIR, kernels=["6.12"], machine=SMALL_MACHINE, variants=[Variant(args={"reconnects": 3})])
@case(PAIR, kernels=["6.12"], machine=SMALL_MACHINE, soak=True, timeout=600 + 30 * RECONNECTS,
      variants=[Variant(args={"reconnects": RECONNECTS}, name="long")])
def swap(t):
    """Every other reconnect is to a server that has restarted, and needs a reopen."""
    count = t.variant.args["reconnects"]
    swapper = Swapper(t)
    t.defer(swapper.stop)
    seconds = swapper.reconnect(count)
    say(f"# reconnects under swap, in seconds: {' '.join(f'{taken:.1f}' for taken in seconds)}")
    counts = swapper.disk.stats
    assert status(swapper.disk) == ("open", "none")
    assert counts["reopens"] >= count // 2 and not counts["failures"], counts
