# SPDX-License-Identifier: GPL-2.0
"""The lab's guest for counting instructions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lab import SINGLE
from lab.kernel import get_kernel
from lab.rig import booted
from lab.stack import get_stack
from lab.tour import showing_logs

from .bed import Bed, GuestHost
from .counts import Counts
from .subjects import Subject


@contextmanager
def emulated(subject: Subject, cpus: int, possible_cpus: int = 0) -> Iterator[Counts]:
    """Load a subject in a new guest, so that none inherits another's memory."""
    kernel, counts = get_kernel(subject.kernel), Counts(cpus)
    # Counting is slow with so many CPUs, and only memory is measured there.
    machine = counts.machine if not possible_cpus else replace(
        counts.machine, possible_cpus=possible_cpus, icount=False, plugin="")
    if subject.stack:
        get_stack(kernel, subject.stack)
    with booted(kernel, SINGLE, machine) as rig, showing_logs(rig, "bench"):
        host = GuestHost(rig.client)
        # Whether fio gets a huge page is luck, and changes the segments of a request.
        host.run("echo never >/sys/kernel/mm/transparent_hugepage/enabled\n"
                 "fio --version\nmodprobe null_blk nr_devices=0")
        subject.load(Bed(host, host, rig.links[0].server.ip4))
        if not possible_cpus:
            counts.read_symbols(rig.client)
        yield counts
