# SPDX-License-Identifier: GPL-2.0
"""No wrong byte, whatever the network does. Data is compared on the server's own disk."""

import time
from dataclasses import replace

from lab import (PAIR, RELEASED, VERIFY, Fio, Machine, Variant, case, ram_disk, rdma_resources, say,
                 wait_for)
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, quick_case, shallow
from workloads import largest_request, round_trip

FAULTS = {
    "late-acks": lambda link, sender: link.delay_acknowledgements("2ms 2ms", sender),
    "reordering": lambda link, sender: link.netem("delay 2ms reorder 98%", sender),
    "duplication": lambda link, sender: link.netem("duplicate 10%", sender),
    "loss-1": lambda link, sender: link.lose(1, sender),
    "loss-5": lambda link, sender: link.lose(5, sender),
}
HOURS = 3600
# Emulated CPUs share one thread, so a second would only add its overhead.
LONG = {"kernels": ["6.12"], "soak": True, "timeout": 4 * HOURS, "machine": Machine(cpus=1)}


def suffering(variant, faults=FAULTS, senders=("client", "server")):
    return [replace(variant, args={"fault": fault, "sender": sender},
                    name=f"{variant.label}:{fault}-from-{sender}")
            for fault in faults for sender in senders]


def write_and_read(t, mib, sessions=1):
    """With the default settings, over one path each. Returns the paths."""
    link, share = t.links[0], mib // sessions
    disks = [t.map(f"s{number}", [link], ram_disk(t.server, share + 1))
             for number in range(sessions)]
    FAULTS[t.variant.args["fault"]](link, getattr(link, t.variant.args["sender"]))
    job = {**VERIFY, "rw": "write", "size": f"{share + 1}m", "verify": "xxhash",
           "bsrange": f"4k-{largest_request(disks[0])}"}

    def run(guest, device, **options):
        jobs = [Fio(guest, getattr(disk, device), **{**job, **options}, randseed=seed)
                for seed, disk in enumerate(disks, 1)]
        return [fio.wait(HOURS) for fio in jobs]

    reports = run(t.client, "dev", verify_backlog=128)
    written = [report["write"]["io_bytes"] for report in reports]
    assert min(written) >= share << 20, written
    for checks in reports, run(t.server, "backing", verify_backlog=None, verify_only=1):
        assert [report["read"]["io_bytes"] for report in checks] == written, (checks, written)
    return [paths_of(t, disk)[0] for disk in disks]


@case(PAIR, kernels=["6.12"], variants=[
    *suffering(NATIVE, ["late-acks", "reordering"], ["client"]),
    *suffering(NATIVE, ["loss-1"], ["client"])])
def briefly(t):
    """Nor does the fault cost the path: rxe would fail it for resending a registration."""
    path, = write_and_read(t, 16)
    assert path.outage is None, path.outage


@case(PAIR, kernels=["6.12"], soak=True, variants=suffering(
    Variant(client=RELEASED), ["late-acks", "duplication"], ["client"]))
def without_a_fetch_connection(t):
    write_and_read(t, 64)


@case(PAIR, variants=suffering(NATIVE), **LONG)
@case(PAIR, variants=suffering(NATIVE_ON_SIW), **LONG)
def a_gibibyte(t):
    """Several sessions share the link, so that one's wait to resend is another's turn."""
    start = time.monotonic()
    t.links[0].set_mtu(9000)
    paths = write_and_read(t, 1024, sessions=4)
    say(f"# {t.variant.label}: {time.monotonic() - start:.0f} s, "
        f"{sum(path.reconnects for path in paths)} reconnects")


@quick_case(PAIR, shallow([NATIVE]))
def large_packets_vanish(t):
    """Pings pass, but the data of large writes never comes. The writes must move."""
    disk = t.map()
    first, _ = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    before = rdma_resources(t.server)["rxe0", "qp"]
    round_trip(disk)
    wait_for(lambda: rdma_resources(t.server)["rxe0", "qp"] > before, "the fetch connection")
    first.link.lose_large_packets(first.link.client)
    t.verify(disk, size="256k", bsrange="64k-64k")
    assert wait_for(lambda: first.outage, "the drop") == "peer_disconnect"
    assert "retry_exceeded" in t.server.read("/sys/kernel/rtrs-server/recent_drops")


@quick_case(PAIR, shallow([NATIVE]))
def the_fetch_connection_fails(t):
    """rxe repeats a late RDMA read, and fails the queue pair if the key has gone by then."""
    link = t.links[0]
    disk, mark = t.map(paths=[link]), t.client.mark()
    path = paths_of(t, disk)[0]
    before = rdma_resources(t.server)["rxe0", "qp"]
    round_trip(disk)
    wait_for(lambda: rdma_resources(t.server)["rxe0", "qp"] > before, "the fetch connection")
    link.delay_reads(65536, 700)
    fio = t.start_load(disk, rw="randwrite", size="1m", bsrange="64k-64k", iodepth=2)
    wait_for(lambda: "goes on without connection" in str(t.client.dmesg(mark)), "its failure")
    link.heal()
    disk.wait_for_io(32)
    assert fio.stop()["read"]["io_bytes"]
    assert path.outage is None, path.outage
