# SPDX-License-Identifier: GPL-2.0
"""The ways in which cases are run. A protocol or a driver is added here, and nowhere else."""

from dataclasses import replace

from lab import MAINLINE, OURS, Variant

MODES = ("Y", "N")

# Wire protocol v2.0 between two ends of ours.
V2 = Variant(name="v2")

# Each protocol, over each driver that can carry it.
PROTOCOLS = [V2]


def in_mode(variant, mode):
    return replace(variant, name=f"{variant.label}-{mode}",
                   server_params={**variant.server_params, "always_invalidate": mode})


def shallow(variants):
    """The same with short queues, which an emulator sets up several times faster."""
    return [replace(variant, server_params={**variant.server_params, "sess_queue_depth": 32})
            for variant in variants]


# The same, and v2.0 also in the mode that is not its default.
PROTOCOLS_AND_MODES = [*PROTOCOLS, in_mode(V2, "N")]

INTEROP = [in_mode(Variant(client=client, server=server), mode)
           for client, server in ((OURS, MAINLINE), (MAINLINE, OURS)) for mode in MODES]
