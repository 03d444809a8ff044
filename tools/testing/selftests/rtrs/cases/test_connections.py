# SPDX-License-Identifier: GPL-2.0
"""Connections follow the load, so that a host with many CPUs costs no more than a small one."""

import errno
import re
import time
from dataclasses import replace

from access import configure, share_key, usage
from diagnostics import SERVER, counts, events, read_trace, start_trace
from lab import (DEBUG, MAINLINE, MAP_DEVICE, PAIR, RELEASED, SINGLE, Machine, Variant, case,
                 null_disk, ram_disk, rdma_resources, say, wait_for)
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, quick_case, shallow
from workloads import Loop, round_trip

CPUS = 8
BUSY_HOST = Machine(cpus=CPUS)
BIG_HOST = Machine(possible_cpus=128)
FOR_EVER_MS = 3_600_000


def connections(path):
    """At the client, and at the server."""
    return tuple(int(guest.read(f"{directory}/connections")) for guest, directory in
                 ((path.t.client, path.client_dir), (path.t.server, path.server_dir)))


def await_connections(path, count):
    wait_for(lambda: connections(path) == (count, count), f"{count} connections")


def queue_pairs(t):
    return sum(count for guest in t.guests for (_, kind), count in rdma_resources(guest).items()
               if kind == "qp")


def one_path(t, **settings):
    disk = t.map("s", t.links[:1])
    for name, value in settings.items():
        t.client.write(f"{disk.client_dir}/{name}", value)
    return disk, paths_of(t, disk)[0]


def load_each_cpu(t, disk, cpus, **options):
    return t.start_load(disk, **{
        "numjobs": cpus, "cpus_allowed": f"0-{cpus - 1}", "cpus_allowed_policy": "split",
        "size": "4m", "offset_increment": "4m", "bsrange": "512-8k", "iodepth": 16, **options})


@case(SINGLE, kernels=["6.12"], machine=BIG_HOST, variants=[NATIVE])
def idle_on_a_big_host(t):
    """Writes bring soft-RoCE's fetch connection, which must go again too."""
    assert t.client.read("/sys/devices/system/cpu/possible") == "0-127\n"
    before = queue_pairs(t)
    disk, path = one_path(t)
    assert queue_pairs(t) - before == 4
    round_trip(disk, 1)
    wait_for(lambda: queue_pairs(t) - before == 6, "the fetch connection")
    t.client.write(f"{path.client_dir}/reconnect", 1)
    assert rdma_resources(t.client)["rxe0", "qp"] >= 6, "it comes back with its path"
    outage = path.outage
    t.client.write(f"{disk.client_dir}/connection_idle_ms", 100)
    wait_for(lambda: queue_pairs(t) - before == 4, "the fetch connection to go")
    round_trip(disk, 1)
    assert path.outage == outage and path.reconnects == 1, path.outage


@case(SINGLE, kernels=["6.12"], machine=BIG_HOST, variants=shallow([V2]))
@case(PAIR, kernels=["6.12"], machine=BIG_HOST, soak=True, variants=shallow([
    Variant(server=MAINLINE), Variant(server=RELEASED), Variant(client=RELEASED)]))
def all_at_once(t):
    """A peer that knows no tickets gets a connection for each CPU, as it expects."""
    disk, path = one_path(t)
    ours = (t.client, path.client_dir) if t.variant.our_client else (t.server, path.server_dir)
    assert ours[0].read(f"{ours[1]}/connections") == "129\n"
    round_trip(disk, 1)


@case(SINGLE, kernels=["6.12"], machine=BUSY_HOST, variants=[NATIVE])
def follow_the_load(t):
    share_key(t, "host:1")
    configure(t, "client", auth_keys="host:1")
    start_trace(t, t.client, "connection")
    disk, path = one_path(t)
    idle = usage(t, "memory_bytes")
    fio = load_each_cpu(t, disk, CPUS)
    await_connections(path, 1 + CPUS)
    seen = {event.fields for event in events(read_trace(t.client)) if event.side == "client"}
    assert seen >= {f"{number}: opened" for number in range(2, 1 + CPUS)}, seen
    assert fio.stop()["read"]["io_bytes"]

    t.client.write(f"{disk.client_dir}/connection_idle_ms", 100)
    await_connections(path, 2)
    wait_for(lambda: usage(t, "memory_bytes") == idle, "the server's memory to return")
    assert path.outage is None, path.outage


@case(SINGLE, kernels=["6.12"], machine=BUSY_HOST, variants=[NATIVE])
def pinned_and_capped(t):
    disk, path = one_path(t, min_connections=5, connection_idle_ms=100)
    await_connections(path, 5)
    t.client.write(f"{disk.client_dir}/max_connections", 3)
    await_connections(path, 3)
    for name in ("min_connections", "max_connections"):
        assert t.client.write_errno(f"{disk.client_dir}/{name}", 1) == errno.EINVAL

    t.client.write(f"{disk.client_dir}/max_connections", 100)
    configure(t, "server", max_connections=4)
    t.client.write(f"{path.client_dir}/reconnect", 1)
    fio = load_each_cpu(t, disk, CPUS)
    await_connections(path, 4)
    disk.wait_for_io(1000)
    assert connections(path) == (4, 4) and fio.stop()["read"]["io_bytes"]


def churn(disk, most):
    return Loop(disk.client, before=f"cd {disk.client_dir}\necho {most} >min_connections",
                body=f"for count in {most} 2; do\necho $count >max_connections\n"
                "until [ $(cat paths/*/connections) = $count ]; do sleep 0.1; done\ndone")


@case(SINGLE, kernels=["6.12"], machine=BUSY_HOST, variants=[NATIVE])
@case(SINGLE, variants=shallow([NATIVE, NATIVE_ON_SIW]))
@case(SINGLE, machine=Machine(cpus=4), soak=True, leaks=True,
      variants=[replace(variant, name=f"{variant.name}-long", args={"rounds": 30})
                for variant in shallow([NATIVE, NATIVE_ON_SIW])])
def come_and_go_under_load(t):
    cpus = int(t.client.run("nproc"))
    disk, path = one_path(t)
    start_trace(t, t.client, "connection")
    fio = load_each_cpu(t, disk, cpus, bsrange="512-40k", iodepth=4)
    loop = churn(disk, 1 + cpus)
    goal = 2 * (cpus - 1) * t.variant.args.get("rounds", 3)
    wait_for(lambda: read_trace(t.client).count("opened") >= goal, "connections to churn", 900,
             poll=1)
    loop.stop()
    assert fio.stop()["read"]["io_bytes"]
    assert path.outage is None and not path.stats.failovers
    assert not counts(t.server, f"{SERVER}/drops").total()


@quick_case(PAIR, shallow([NATIVE]))
def no_request_waits_for_one(t):
    """The connect requests are lost, and then the path goes while one is still unanswered."""
    disk, path = one_path(t, suspect_timeout_ms=FOR_EVER_MS)
    before = queue_pairs(t)
    # RoCE's management packets are for queue pair 1.
    path.link.netem_for("match ip dport 4791 0xffff match u32 1 0xffffff at 32", "loss 100%",
                        path.link.client)
    fio = load_each_cpu(t, disk, 2)
    t.client.write(f"{disk.client_dir}/min_connections", 3)
    wait_for(lambda: queue_pairs(t) > before, "a connection to be begun")
    disk.wait_for_io(200)
    assert connections(path) == (2, 2) and path.outage is None
    assert fio.stop()["read"]["io_bytes"]
    disk.unmap()


@quick_case(PAIR, shallow([NATIVE]))
def standby(t):
    """It carries I/O only while the better path does not."""
    disk = t.map()
    better, spare = paths_of(t, disk)
    assert t.client.write_errno(f"{spare.client_dir}/priority", 256) == errno.EINVAL
    t.client.write(f"{spare.client_dir}/priority", 1)
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    if t.kernel.name == DEBUG:
        t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 2000)
    fio = t.start_load(disk)

    def spare_rests():
        earlier = spare.stats
        better.wait_for_traffic(64)
        return spare.stats == earlier

    wait_for(spare_rests, "the standby to carry nothing", 20)
    better.link.cut()
    spare.wait_for_traffic(64)
    better.link.heal()
    better.wait_for_state("up")
    wait_for(spare_rests, "I/O to fail back", 20)
    assert fio.stop()["read"]["io_bytes"]


@case(PAIR, kernels=["6.12"], machine=BIG_HOST, soak=True)
def connects_despite_loss(t):
    """`make bench` has the time."""
    disk, path = one_path(t)
    path.link.lose(1)
    fio = t.start_load(disk, iodepth=2)
    for _ in range(20):
        t.client.write_errno(f"{path.client_dir}/reconnect", 1)
        path.wait_for_state("up")
        disk.wait_for_io(4)
    assert fio.stop()["read"]["io_bytes"]


def used_mib(guest):
    info = dict(re.findall(r"(\w+): +(\d+)", guest.read("/proc/meminfo")))
    return (int(info["MemTotal"]) - int(info["MemAvailable"])) // 1024


@case(PAIR, kernels=["6.12"], soak=True, timeout=3600,
      machine=replace(BIG_HOST, client_memory_mib=6144))
def a_thousand_sessions(t):
    """The server has 2 GiB, and default settings."""
    sessions, backing = 1000, null_disk(t.server, size=1, irqmode=0)
    before = used_mib(t.server)
    t.client.run(f"for n in $(seq {sessions}); do echo sessname=s$n path={t.links[0].path()} "
                 f"device_path={backing} access_mode=ro >{MAP_DEVICE}; done", timeout=3000)
    assert usage(t, "sessions") == sessions
    say(f"# the server uses {used_mib(t.server)} MiB, and used {before}")

    def all_are(state):
        return sessions == int(t.client.run(f"cat /sys/block/rnbd*/rnbd/state | grep -cx {state}"
                                            " || :"))

    t.server.start_rmmod("rnbd-server").result(600)
    wait_for(lambda: not usage(t, "sessions"), "the sessions to end", 600, poll=1)
    t.server.unload()
    t.load_server()
    start = time.monotonic()
    wait_for(lambda: usage(t, "sessions") == sessions, "the sessions to return", 600, poll=1)
    wait_for(lambda: all_are("open"), "the disks to open", 600, poll=1)
    say(f"# all were back after {time.monotonic() - start:.0f} s")
    round_trip(t.map("newcomer", t.links[:1], ram_disk(t.server, 1)), 1)
