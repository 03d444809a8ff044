# SPDX-License-Identifier: GPL-2.0
"""The RTRS lab: what test cases import. See Documentation/infiniband/rtrs/testing.rst."""

from .cache import scratch
from .case import case
from .checks import rdma_resources
from .debian import NEWEST
from .errors import GuestDied, LabError, Timeout
from .fio import UNTIL_STOPPED, VERIFY, Fio
from .host import ROOT, SUITE, WAIT_SECONDS, say, wait_for
from .kernel import ALL_KERNELS, DEBUG
from .link import RXE, SIW
from .qemu import Machine
from .report import Outcome
from .rig import Topology
from .rnbd import MAP_DEVICE, null_disk, ram_disk
from .stack import MAINLINE, MIXED, OURS, RELEASED, SOURCE, build_program
from .variant import Variant

HOST, SINGLE, PAIR = Topology.HOST, Topology.SINGLE, Topology.PAIR

__all__ = [
    "ALL_KERNELS", "DEBUG", "HOST", "MAINLINE", "MAP_DEVICE", "MIXED", "NEWEST", "OURS", "PAIR",
    "RELEASED", "ROOT", "RXE", "SINGLE", "SIW", "SOURCE", "SUITE", "UNTIL_STOPPED", "VERIFY",
    "WAIT_SECONDS",
    "Fio", "GuestDied", "LabError", "Machine", "Outcome", "Timeout", "Variant",
    "build_program", "case", "null_disk", "ram_disk", "rdma_resources", "say", "scratch",
    "wait_for",
]
