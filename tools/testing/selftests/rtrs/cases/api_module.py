# SPDX-License-Identifier: GPL-2.0
"""Running the tests of kmod/, in a guest that has both ends of RTRS loaded."""

from lab import Outcome

MODULE = "rtrs_api_test"
RUN = f"/sys/module/{MODULE}/parameters/run"

# A documentation address outside the lab's prefixes. Guests have no default route.
UNROUTED = "ip:203.0.113.1"


def load(t):
    """Load the module, and return the names of its tests."""
    t.client.insmod(MODULE, links=",".join(link.server.address() for link in t.links),
                    unrouted=UNROUTED)
    return t.client.read(RUN).split()


def run(t, test, label):
    """Run one test. A failure's detail is the expectations that were not met."""
    mark = t.client.mark()
    if t.client.write_errno(RUN, test) == 0:
        return Outcome(label, True)
    return Outcome(label, False, "\n".join(line for line in t.client.dmesg(mark) if MODULE in line))
