# SPDX-License-Identifier: GPL-2.0
"""What real adapters do and soft ones forgive. Most cases run under the strict one, in strict/."""

import errno
import re
import shutil
import sys
from dataclasses import replace

from access import fails_to_map
from diagnostics import TRACING, clear_trace, events, read_trace, start_trace
from lab import (DEBUG, HOST, PAIR, ROOT, RXE, SINGLE, SIW, SUITE, Machine, Variant, case,
                 ram_disk, rdma_resources, scratch, wait_for)
from lab.kernel import get_kernel
from lab.rig import booted
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, V2_WITHOUT_INVALIDATION, quick_case, shallow
from workloads import caching_disk, every_size, largest_request, round_trip

BOUNCING = Machine(arguments=("swiotlb=force",))
STRICT = {"kernels": ["6.12"], "machine": BOUNCING}
PARAMETERS = "/sys/module/strict_adapter/parameters"

ROCE = ("mlx5", "irdma", "bnxt_re")
IWARP = ("irdma-iwarp", "cxgb4", "erdma")


def on(adapter, variant=NATIVE, **server_params):
    return replace(variant, adapter=adapter, name=f"{variant.name}-{adapter}",
                   server_params={**variant.server_params, **server_params})


OVER_ROCE = shallow([*(on(adapter, variant) for adapter in ROCE for variant in (NATIVE, V2)),
                     on("hns"), on("hns", V2_WITHOUT_INVALIDATION)])
OVER_IWARP = shallow([on(adapter, NATIVE_ON_SIW) for adapter in IWARP])


@case(SINGLE, variants=OVER_ROCE, **STRICT)
@case(SINGLE, variants=OVER_IWARP, **STRICT)
@case(SINGLE, variants=[*OVER_ROCE, *OVER_IWARP], machine=BOUNCING, soak=True)
def io_and_failover(t):
    """Every size, from buffers that begin inside a page, while each path goes in turn."""
    disk = t.map(backing=caching_disk(t))
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    t.client.write(f"{disk.client_dir}/v2_fast_failover", 1)
    # In an emulator that copies all data twice, a healthy path can be silent for a second.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 10_000)
    fio = t.start_load(disk, **every_size(disk), iomem_align=512)
    for path in paths_of(t, disk):
        path.wait_for_traffic(64)
        assert path.outage is None, path.outage
        path.bounce()
        path.wait_for_traffic(16)
    assert fio.stop()["read"]["io_bytes"]
    round_trip(disk, 1)


@case(PAIR, variants=OVER_ROCE, soak=True, **STRICT)
@case(PAIR, variants=OVER_IWARP, soak=True, **STRICT)
def cut_link(t):
    """The firmware is slow too."""
    disk = t.map()
    first, second = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    t.client.write(f"{disk.client_dir}/v2_fast_failover", 1)
    t.each(lambda guest: guest.write(f"{PARAMETERS}/firmware_ms", 5))
    fio = t.start_load(disk, **every_size(disk), iomem_align=512)
    first.trap_requests()()
    first.link.heal()
    first.wait_for_state("up")
    first.wait_for_traffic()
    assert fio.stop()["read"]["io_bytes"] and second.outage is None


@case(HOST, soak=True, alone=True, variants=[
    Variant(name=name, args={"file": file}) for name, file in
    (("ring", "core/send.c"), ("receives", "core/recv.c"))])
def a_missing_sync_is_caught(t):
    tree = scratch() / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "build"))
    file = tree / "drivers/infiniband/ulp/rtrs" / t.variant.args["file"]
    text, count = re.subn(r"ib_dma_sync_single_for_\w+\(.*\);", "do {} while (0);",
                          file.read_text(), count=1)
    assert count
    file.write_text(text)
    result = t.run("env", f"RTRS_SRC={tree}", sys.executable, "-B", SUITE / "run_tests.py",
                   "--name=adapters.io_and_failover:native-mlx5,smoke.one_guest", "--kernel=6.12",
                   check=False).stdout
    assert re.search(r"^ok \d+ smoke", result, re.M), result
    assert re.search(r"^not ok \d+ adapters", result, re.M), result


@case(PAIR, kernels=["6.12"], machine=Machine(arguments=("swiotlb=6144,force",)),
      variants=[on("mlx5")])
def short_of_mappings(t):
    """A queue of the largest requests needs more than the 12 MiB of bounce buffers."""
    disk, mark = t.map("s", t.links[:1]), t.client.mark()
    size = largest_request(disk)
    t.verify(disk, bs=size, bsrange=f"{size}-{size}", size=384 * size, iodepth=128,
             iodepth_batch_submit=128, verify_backlog=None)
    assert any("short of DMA mappings" in line for line in t.client.dmesg(mark))
    assert paths_of(t, disk)[0].outage is None


@case(SINGLE, variants=shallow([on("cxgb4", NATIVE_ON_SIW, max_chunk_size=1 << 20)]),
      kernels=["6.12"])
@case(SINGLE, variants=shallow([on("mlx5", max_chunk_size=1 << 20)]), **STRICT)
def chunks_fit_the_adapter(t):
    """cxgb4's regions hold 512 KiB, and a bounce buffer 256."""
    disk = t.map()
    limit = {"cxgb4": 512, "mlx5": 256}[t.variant.adapter] * 1024
    assert int(t.client.read(f"{disk.client_dir}/max_io_size")) == limit - 4096
    round_trip(disk, 2)


@case(SINGLE, variants=shallow([on("hns", V2)]), **STRICT)
def no_local_invalidation(t):
    """The server will not leave its memory open unasked, and says what to do."""
    mark = t.server.mark()
    assert fails_to_map(t, "s", "") == errno.EPROTONOSUPPORT
    assert any("v2 needs always_invalidate=N" in line for line in t.server.dmesg(mark))


@case(HOST, alone=True)
def stalled_firmware(t):
    """Queues that cannot be destroyed stay, and KASAN sees that they lead to nothing freed."""
    with booted(get_kernel(DEBUG), SINGLE) as rig:
        rig.choose(shallow([on("bnxt_re")])[0])
        rig.load()
        disk = rig.map("s", rig.links[:1])
        round_trip(disk, 1)
        # The buffer of a small read stays with the device until a later completion.
        rig.client.run(f"dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct\n"
                       f"echo 1 >{PARAMETERS}/stalled")
        disk.unmap()
        wait_for(lambda: not rig.server.exists(disk.server_dir), "the session to end")
        assert any("cannot destroy a queue pair" in line for line in rig.client.dmesg())

        rig.client.write(f"{PARAMETERS}/stalled", 0)
        rig.client.write(f"{PARAMETERS}/revive", 1)
        round_trip(rig.map("again", rig.links[:1]), 1)


@case(HOST, alone=True, soak=True)
def stalled_firmware_keeps_the_chunks(t):
    """A client can still write to them, through the queue pair that could not be destroyed."""
    with booted(get_kernel("6.12"), SINGLE, BOUNCING) as rig:
        def mapped_kib():
            return 2 * int(rig.server.read("/sys/kernel/debug/swiotlb/io_tlb_used"))

        rig.choose(shallow([on("bnxt_re", V2)], depth=32)[0])
        rig.load()
        before, disk = mapped_kib(), rig.map("s", rig.links[:1])
        rig.client.write(f"{PARAMETERS}/stalled", 1)
        disk.unmap()
        wait_for(lambda: not rig.server.exists(disk.server_dir), "the session to end")
        assert mapped_kib() - before >= 32 * 128, (before, mapped_kib())


@quick_case(SINGLE, shallow([NATIVE]))
def a_domain_for_each_path(t):
    """A key works only for the queue pairs of its protection domain."""
    before = rdma_resources(t.server)["rxe0", "pd"]
    for session in "ab":
        t.map(session, t.links[:1])
    assert rdma_resources(t.server)["rxe0", "pd"] == before + 4


@case(SINGLE, kernels=["6.12"], machine=Machine(cpus=8), variants=[NATIVE])
def paths_share_their_vectors(t):
    """A stalled CPU at the server must silence a connection of every path, or one is blamed."""
    switch = f"{TRACING}/events/rdma_core/cq_alloc/enable"
    t.server.write(switch, 1)
    t.defer(t.server.write, switch, 0)

    def vectors(action, *args):
        clear_trace(t.server)
        return action(*args), re.findall(r"comp_vector=(\d+) poll_ctx=WORKQUEUE",
                                         read_trace(t.server))

    disk, first = vectors(t.map, "s", t.links[:1])
    _, other = vectors(t.map, "other", t.links[:1])
    _, second = vectors(t.client.write, f"{disk.client_dir}/add_path", t.links[1].path())
    assert len(set(first)) == 2 and first == second != other, (first, second, other)


@quick_case(PAIR, shallow([NATIVE_ON_SIW]))
def unanswered_iwarp_connect(t):
    """An unmap does not wait until TCP has given up its SYN."""
    def calling():
        return "SYN-SENT" in t.client.run("ss -tn")

    disk = t.map()
    first, _ = paths_of(t, disk)
    first.link.cut()
    t.client.start_write(f"{first.client_dir}/reconnect", 1)
    wait_for(calling, "a connect that nobody answers")
    disk.unmap()
    wait_for(lambda: not t.client.exists(disk.client_dir), "the session to end", 30)
    assert calling()


@case(PAIR, kernels=["6.12"], variants=shallow([NATIVE_ON_SIW]))
def overlooked_first_message(t):
    """siw sends its accept before it is ready, and reads what came meanwhile only if more comes."""
    disk = t.map("s", t.links[:1])
    path, _ = paths_of(t, disk)
    t.server.insmod("dawdler", ms=1000)
    t.defer(t.server.rmmod, "dawdler")
    # The greeting comes too early on the first connection, and this read on the second.
    read = t.client.spawn(f"echo 1 >{path.client_dir}/reconnect\n"
                          f"taskset 2 dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct")
    wait_for(lambda: not read.running or path.outage not in (None, "admin_reconnect"), "the read")
    assert path.outage == "admin_reconnect", path.outage
    read.wait()


@case(PAIR, kernels=["6.12"], variants=[NATIVE])
@case(SINGLE, kernels=["6.12"], variants=[replace(NATIVE, name="unknown-speed")])
def link_rate(t):
    """The RDMA core gives its lowest rate both to a slow cable and to a link of unknown speed."""
    start_trace(t, t.server, "port_event")
    round_trip(t.map("s", t.links[:1]), 1)
    rates = re.findall(r"rate (\d+) Mbit/s", read_trace(t.server))
    assert rates == ([] if t.client is t.server else ["2500"]), rates


@case(SINGLE, kernels=["6.12"], variants=[NATIVE])
@case(SINGLE, kernels=["6.12"], variants=[NATIVE_ON_SIW])
def lent_pages(t):
    """siw may send a write's pages again after its path has gone, so it gets only a copy."""
    disk = t.map("s", t.links[:1], ram_disk(t.server, 1))
    start_trace(t, t.client, "mr_map")
    t.verify(disk, bs="64k", bsrange="64k-64k", size="64k", iodepth=1, iomem_align=512)
    offsets = {int(re.search(r"@(0x\w+)", event.fields)[1], 16) % 4096
               for event in events(read_trace(t.client))
               if event.side == "client" and "TO_DEVICE" in event.fields}
    assert offsets == {{RXE: 512, SIW: 0}[t.variant.driver]}, offsets
