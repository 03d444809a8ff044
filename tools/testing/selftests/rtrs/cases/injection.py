# SPDX-License-Identifier: GPL-2.0
"""Making one step fail: through the modules' own points, or through the kernel's failslab."""

import errno
import re
from collections import namedtuple
from contextlib import contextmanager

from diagnostics import SERVER
from lab import MAP_DEVICE, host, rdma_resources, wait_for
from lab.checks import check_resources

DEBUGFS = "/sys/kernel/debug"

Injected = namedtuple("Injected", "side session kind")


class Point:
    """One kind of fault of rtrs-core, such as "cm". A verbose one dumps the stack as it strikes."""

    def __init__(self, t, guest, kind, verbose=False):
        self._use(t, guest, f"{DEBUGFS}/rtrs/fail_{kind}")
        self._set(verbose=2 if verbose else 0)

    def _use(self, t, guest, directory):
        self._guest, self._directory = guest, directory
        self._set(times=0, verbose=0, probability=100)
        t.defer(guest.write, f"{directory}/probability", 0)

    def _set(self, **files):
        for name, value in files.items():
            self._guest.write(f"{self._directory}/{name.replace('_', '-')}", value)

    def _get(self, name):
        return int(self._guest.read(f"{self._directory}/{name}"))

    def arm(self, nth=1):
        """Fail the nth such step from now, and no other."""
        self._set(space=nth, times=1)

    @contextmanager
    def failing(self, percent=100):
        """Fail so many of the steps for a while."""
        self._set(space=0, probability=percent, times=-1)
        try:
            yield
        finally:
            self._set(times=0, probability=100)

    @property
    def struck(self):
        return not self._get("times")


class SlabPoint(Point):
    """The slab allocations that a module, or one function of it, makes or causes."""

    # The allocator's own frames, and two more for helpers such as ib_alloc_cq().
    NEAR = 6

    def __init__(self, t, guest, module, function=None, but=None, depth=NEAR):
        self._use(t, guest, f"{DEBUGFS}/failslab")
        code = _functions(guest, module)
        whole = min(code.values())[0], max(code.values())[1]
        start, end = code[function] if function else whole
        but_start, but_end = code[but] if but else (0, 0)
        self._set(require_start=start, require_end=end, reject_start=but_start, reject_end=but_end,
                  stacktrace_depth=depth, ignore_gfp_wait=0)

    def arm(self, nth=1):
        """The last fault must have struck.

        Here "space" counts bytes. "interval" counts calls, on a count that cannot be reset, but
        which equals the interval when a fault strikes. An interval of 1 does not count.
        """
        count = self._get("interval")
        self._set(interval=(count if count > 1 else 0) + nth, times=1)

    @contextmanager
    def failing(self):
        """Fail them all for a while."""
        interval = self._get("interval")
        self._set(interval=1, times=-1)
        try:
            yield
        finally:
            self._set(times=0, interval=interval)


def _functions(guest, module):
    """Where each function of a loaded module starts and ends."""
    text = int(guest.read(f"/sys/module/{module}/sections/.text"), 16)
    symbols = host.run("objdump", "--syms", guest.stack.module(module)).stdout
    return {name: (text + int(offset, 16), text + int(offset, 16) + int(size, 16))
            for offset, size, name in re.findall(r"^(\w+) .*F \.text\t(\w+) (\S+)$", symbols, re.M)}


def injected(guest, mark):
    """What the modules' points have logged. A fault on no path has no side and no session."""
    return [Injected(*match.groups()) for line in guest.dmesg(mark)
            if (match := re.match(r"rtrs: (?:(\w+) (\S+) \S+: )?injected fail_(\w+) ", line))]


def visits(t, link, name):
    """Open a session and close it. Returns whether RNBD's server answered, with ENOENT."""
    line = f"sessname={name} path={link.path()} device_path=/dev/absent"
    return t.client.write_errno(MAP_DEVICE, line) == errno.ENOENT


def wait_for_no_sessions(t):
    wait_for(lambda: not t.client.exists("/sys/class/rtrs-client/*")
             and not t.server.exists("/sys/class/rtrs-server/*"), "the sessions to go")


@contextmanager
def leaving_nothing(t):
    """With the modules still loaded, so that their exit cannot tidy up."""
    before = {guest: rdma_resources(guest) for guest in t.guests}
    yield
    wait_for_no_sessions(t)
    for guest in t.guests:
        check_resources(guest, before[guest])
    t.server.wait_for(f"{SERVER}/pool_bytes", "0")
