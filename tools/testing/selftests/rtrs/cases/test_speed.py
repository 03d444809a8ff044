# SPDX-License-Identifier: GPL-2.0
"""What the fast paths must not break, and the benchmark's own machinery. Nothing here is timed."""

import json
import math
import os
import re
import socketserver
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

from bench import recovery
from bench.table import render
from diagnostics import StallingDisk, events, read_trace, start_trace
from injection import Point
from lab import (HOST, PAIR, ROOT, SINGLE, SOURCE, SUITE, Fio, Machine, case, host, null_disk,
                 say, scratch, wait_for)
from paths import paths_of, stats
from variants import NATIVE, NATIVE_ON_SIW, NEAR, V2, quick_case, shallow

BURST = 16


def start_burst(t, disk):
    t.client.write(f"/sys/block/{disk.name}/queue/nomerges", 2)
    return Fio(t.client, disk.dev, rw="read", bs="4k", size=BURST * 4096, iodepth=BURST,
               iodepth_batch_submit=BURST, cpus_allowed=0)


@case(SINGLE, variants=shallow([V2], 2))
def small_v2_reads_keep_their_key(t):
    """Writes and larger reads have it revoked, and so has a read that finds no memory."""
    disk = t.map(paths=t.links[:1])
    t.client.run("head -c 81920 /dev/urandom >/run/sent")

    def requests_and_revocations(command):
        start_trace(t, t.server, "srv_request", "mr_localinv")
        t.client.run(command)
        trace = read_trace(t.server)
        return trace.count("rtrs_srv_request:"), trace.count("rtrs_mr_localinv:")

    def read(kib):
        return requests_and_revocations(
            f"dd if={disk.dev} bs={kib}k count={80 // kib} iflag=direct | cmp - /run/sent")

    assert requests_and_revocations(f"dd if=/run/sent of={disk.dev} bs=4k oflag=direct") == (20, 20)
    by_size = [read(4), read(16), read(20)]
    assert by_size == [(20, 0), (5, 0), (4, 4)], by_size

    used, fresh = paths_of(t, disk)
    fresh.add()
    t.client.write(f"{used.client_dir}/remove_path", 1)
    Point(t, t.server, "alloc").arm()
    assert read(4) == (20, 1)


@quick_case(SINGLE, shallow([NATIVE]))
def gathering(t):
    """Reads in a burst ask for a completion to wait for, and all leave though none is answered."""
    backend = StallingDisk(t.server)
    for near in (0, NEAR["gather_rtt_us"]):
        t.client.write("/sys/module/rtrs_client/parameters/gather_rtt_us", near)
        disk = t.map(f"s{near}", t.links[:1], backend.dev)
        path, _ = paths_of(t, disk)
        start_trace(t, t.client, "post_send")
        with backend.stalled():
            fio = start_burst(t, disk)
            wait_for(lambda: stats(t.server, path.server_dir).in_flight == BURST, "all to arrive")
        fio.wait()
        posts = [event.fields for event in events(read_trace(t.client))
                 if event.side == "client" and not event.fields.startswith("req=0:0")]
        assert any("signalled=1" in post for post in posts) == bool(near), posts
        disk.unmap()
        wait_for(lambda: not t.server.exists(disk.server_dir), "the disk to be free")


@quick_case(SINGLE, shallow([NATIVE]))
def bursts_keep_to_a_path(t):
    """Under our own policy only: mainline's choose for each request."""
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    paths = paths_of(t, disk)

    def spread(policy):
        def arrived():
            counts = sorted(stats(t.server, path.server_dir).in_flight for path in paths)
            return sum(counts) == BURST and counts

        t.client.write(f"{disk.client_dir}/mpath_policy", policy)
        with backend.stalled():
            fio = start_burst(t, disk)
            counts = wait_for(arrived, "all to arrive")
        fio.wait()
        return counts

    # A pong or a grant ends a burst, and may come in the middle of one.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 3_600_000)
    wait_for(lambda: spread("service-time") == [0, BURST], "a burst on one path", 30)
    assert spread("min-inflight") == [BURST // 2, BURST // 2]


@quick_case(SINGLE, shallow([NATIVE]))
def a_batch_shares_a_post(t):
    """What the block layer submits together need not wait to be gathered."""
    t.client.write("/sys/module/rtrs_client/parameters/gather_rtt_us", 0)
    disk = t.map(paths=t.links[:1])
    start_trace(t, t.client, "post_send")
    start_burst(t, disk).wait()
    posts = [event.fields for event in events(read_trace(t.client))
             if event.side == "client" and not event.fields.startswith("req=0:0")]
    assert len(posts) == 1, posts


@quick_case(SINGLE, shallow([replace(NATIVE, args={"read": 28}),
                             replace(NATIVE_ON_SIW, args={"read": 8})]))
def sizes_that_travel_inline(t):
    """On soft-RoCE a region costs a read a round trip, as it does a write on any device."""
    disk, most = t.map(paths=t.links[:1]), t.variant.args["read"]
    t.client.run("dd if=/dev/urandom of=/run/sent bs=4k count=8")
    start_trace(t, t.client, "marshal")
    # A message of siw's has at most five pieces of data.
    for kib in (28 if most == 28 else 20, 32):
        t.client.run(f"dd if=/run/sent of={disk.dev} bs={kib}k count=1 oflag=direct")
    for kib in (most, most + 4):
        t.client.run(f"dd if={disk.dev} bs={kib}k count=1 iflag=direct | cmp -n {kib << 10} - "
                     "/run/sent")
    ways = re.findall(r"\b(inline|region)\b", read_trace(t.client))
    assert ways == ["inline", "region", "inline", "region"], ways


# Each connection, tag or CPU has one of these for itself.
PRIVATE_LOCKS = {"&conn->lock", "&conn->poll_lock", "&sess->slots[tag].lock", "&cache->lock"}


def lock_classes():
    """The names under which lockdep knows the modules' locks."""
    text = "".join(file.read_text() for part in ("core", "client", "server")
                   for file in (SOURCE / "drivers/infiniband/ulp/rtrs" / part).iterdir())
    return {name for names in re.findall(
        r"(?:spin_lock|mutex)_init\((\S+)\)|init_waitqueue_head\((\S+)\)|"
        r"DEFINE_(?:SPINLOCK|MUTEX)\((\w+)\)", text) for name in names if name}


@case(SINGLE, variants=shallow([NATIVE, V2]), machine=Machine(cpus=4), soak=True)
def no_shared_lock(t):
    ios = 1000
    disk = t.map(backing=null_disk(t.server, size=64, irqmode=0))
    # Pings take locks by the clock, and this kernel does few I/Os in a second.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 1000)
    t.client.write("/proc/lock_stat", 0)
    t.client.write("/proc/sys/kernel/lock_stat", 1)
    t.defer(t.client.write, "/proc/sys/kernel/lock_stat", 0)
    Fio(t.client, disk.dev, rw="randrw", bs="4k", iodepth=4, numjobs=4, number_ios=ios // 4,
        cpus_allowed="0-3", cpus_allowed_policy="split").wait()

    taken = dict.fromkeys(lock_classes(), 0)
    for name, figures in re.findall(r"^ *(\S+?)(?:#\d+)?: +([\d. ]+)$",
                                    t.client.read("/proc/lock_stat"), re.MULTILINE):
        if name in taken:
            taken[name] += int(figures.split()[7])
    used = {name: count for name, count in taken.items() if count}
    say(f"# acquisitions in {ios} I/Os: {used}")
    assert taken["&conn->lock"] > ios
    assert {name for name, count in taken.items() if count > ios / 2} <= PRIVATE_LOCKS, taken


@case(HOST)
def recovery_table(t):
    """A peer that timed out must not look like one that was not measured."""
    runs = {"failback-cut": ([3, 1, 1.5], [39]), "failback-carrier": ([0.25], [math.inf]),
            "timer-overrun": ([0.002], []), "slow-path": ([0.5, 1], [0.85])}
    results = {name: {stack: recovery.summarise(recovery.ROWS[name].unit, figures)
                      for stack, figures in zip(("ours", "mainline"), row)}
               for name, row in runs.items()}
    text = render(json.loads(json.dumps(results, allow_nan=False)), "IOPS")
    assert [re.split("  +", line) for line in text.splitlines()] == [
        ["Recovery", "ours", "mainline"],
        ["failback-cut", "1.500 s (1.000 s to 3.000 s)", "39.000 s"],
        ["failback-carrier", "0.250 s", "timed out"],
        ["timer-overrun", "0.002 s", "-"],
        ["slow-path", "75% (50% to 100%)", "85%"]], text


SSH = """#!{python}
import json, socket, sys
line = socket.socket(socket.AF_UNIX)
line.connect({address!r})
line.sendall(json.dumps([*sys.argv[-2:], sys.stdin.buffer.read().hex()]).encode() + b"\\n")
status, out, err = json.load(line.makefile())
print(out, end=""), print(err, end="", file=sys.stderr), sys.exit(status)
"""


@contextmanager
def ssh_to_guests(t):
    """Gives a directory with an ssh that knows the hosts "client" and "server"."""
    class Login(socketserver.StreamRequestHandler):
        def handle(self):
            name, command, stdin = json.loads(self.rfile.readline())
            guest = getattr(t, name)
            guest.create("/run/stdin", bytes.fromhex(stdin))
            result = guest.attempt(f"{command} </run/stdin")
            self.wfile.write(json.dumps([result.status, result.stdout, result.stderr]).encode())

    directory, address = scratch(), f"\0rtrs-lab-{os.getpid()}"
    (directory / "ssh").write_text(SSH.format(python=sys.executable, address=address))
    (directory / "ssh").chmod(0o755)
    with socketserver.UnixStreamServer(address, Login) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield directory
        finally:
            server.shutdown()


@case(PAIR, kernels=["6.12"], load=None, soak=True)
def between_two_machines(t):
    """The documented command, with a stand-in for ssh. It must leave both as it found them."""
    output = scratch() / "bench.json"
    with ssh_to_guests(t) as programs:
        say(host.run("env", f"PATH={programs}:{os.environ['PATH']}", "make", "-C", SUITE, "bench",
                     "CLIENT=client", "SERVER=server", f"ADDRESS={t.links[0].server.ip4}",
                     f"KDIR={t.kernel.build}", "S=ours,mainline,nvme", "R=4k-read-qd32", "TIME=3",
                     f"JSON={output}").stdout)
    row = json.loads(output.read_text())["4k-read-qd32"]
    assert list(row) == ["ours", "mainline", "nvme"] and all(f["iops"] for f in row.values()), row
    assert output.with_suffix(".svg").read_text().count("IOPS") == 3
    for guest in t.guests:
        assert "rtrs_core" not in guest.modules()
        assert not guest.exists("/sys/kernel/config/n*/*/bench*") and not guest.exists("/dev/disk*")
    # The peers' pooled completion queues go only with the devices.
    for end in t.links[0].ends:
        end.delete_device()


@case(PAIR, kernels=["6.12"], load=None, soak=True, alone=True)
def first_run_on_hardware(t):
    report = scratch() / "report.txt"
    with ssh_to_guests(t) as programs:
        say(host.run("env", f"PATH={programs}:{os.environ['PATH']}", "make", "-C", ROOT, "hardware",
                     "CLIENT=client", "SERVER=server", f"KDIR={t.kernel.build}",
                     f"ADDRESS={','.join(link.server.ip4 for link in t.links)}", "R=4k-read-qd32",
                     "TIME=3", f"REPORT={report}").stdout)
    text = report.read_text()
    assert text.count("== ok: native: ") == text.count("== ok: v2: ") == 8, text
    assert all(words in text for words in ("rxe0/ports/1/rate", "Against mainline", "nvme")), text
    for guest in t.guests:
        assert "rtrs_core" not in guest.modules() and not guest.exists("/dev/disk*")
    for end in t.links[0].ends:
        end.delete_device()
