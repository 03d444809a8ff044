# SPDX-License-Identifier: GPL-2.0
"""The ways in which cases are run. A protocol or a driver is added here, and nowhere else."""

from dataclasses import replace

from lab import DEBUG, MAINLINE, MIXED, OURS, RXE, SIW, Variant, case

MODES = ("Y", "N")

# An emulator's round trip is too long for requests to be gathered, as they are on a real fabric.
NEAR = {"gather_rtt_us": 1_000_000}


def speaking(protocol, driver=RXE):
    """Two ends of ours that allow only this protocol."""
    return Variant(client_params={**NEAR, "protocol": protocol},
                   server_params={"protocol": protocol},
                   driver=driver, name=protocol if driver == RXE else f"{protocol}-{driver}")


def in_mode(variant, mode):
    return replace(variant, name=f"{variant.label}-{mode}",
                   server_params={**variant.server_params, "always_invalidate": mode})


def shallow(variants, depth=32):
    """The same with short queues, which an emulator sets up several times faster."""
    return [replace(variant, server_params={**variant.server_params, "sess_queue_depth": depth})
            for variant in variants]


def mixed(variants):
    """The same under the kernel's RNBD, which holds nothing back and shows every link event."""
    return [replace(variant.with_subject(MIXED), name=variant.label) for variant in variants]


def by_hand(variants):
    """The same for a case that steers: the first idle path is chosen, and silence is ignored."""
    params = {"mpath_policy": "min-inflight", "suspect_timeout_ms": 3_600_000}
    return [replace(variant, name=variant.label, client_params={**variant.client_params, **params})
            if variant.our_client else variant for variant in variants]


def quick_case(topology, variants, **options):
    """A case that runs on Debian's faster kernel, and on the debug kernel only in a soak."""
    quick = case(topology, variants=variants, kernels=["6.12"], **options)
    thorough = case(topology, variants=variants, kernels=[DEBUG], soak=True, timeout=1800,
                    **options)
    return lambda function: quick(thorough(function))


V2 = speaking("v2")
V2_WITHOUT_INVALIDATION = in_mode(V2, "N")
NATIVE = speaking("native")
NATIVE_ON_SIW = speaking("native", SIW)

# Each protocol, over each driver that can carry it.
PROTOCOLS = [V2, NATIVE, NATIVE_ON_SIW]
PROTOCOLS_AND_MODES = [*PROTOCOLS, V2_WITHOUT_INVALIDATION]

# Servers that take either protocol, for cases with further clients. An emulator sets short
# queues up much faster, and this depth also leaves ids that are out of range.
PROTOCOL_NAMES = ("v2", "native")
SHORT = {"sess_queue_depth": 12}
ANY_PROTOCOL = Variant(server_params=SHORT, name="auto")
ANY_ON_SIW = Variant(server_params=SHORT, driver=SIW, name="siw")
V2_CLIENT, NATIVE_CLIENT = (
    Variant(server_params=SHORT, client_params={"protocol": name}, name=name)
    for name in PROTOCOL_NAMES)

INTEROP = [in_mode(Variant(client=client, server=server), mode)
           for client, server in ((OURS, MAINLINE), (MAINLINE, OURS)) for mode in MODES]
