# SPDX-License-Identifier: GPL-2.0
"""Which silence costs a path its requests, and which does not. `make bench` has the times."""

import re
import time
from dataclasses import replace

from diagnostics import StallingDisk, Uevents, counts
from lab import DEBUG, MAINLINE, PAIR, Variant, case, null_disk, wait_for
from lab.fio import UNTIL_STOPPED, Fio
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, quick_case, shallow

UP, SUSPECT = ("connected", "up", None), ("connected", "suspect", None)


def drops(path):
    return +counts(path.t.client, f"{path.client_dir}/stats/drops")


def lose_and_regain(path, other, to, uevents):
    """A suspect path is dropped and its requests move. It returns, and delays no other."""
    def seen():
        return uevents.of("client", path.disk.session, path.name)[earlier:]

    path.wait_for_traffic()
    earlier = len(uevents.of("client", path.disk.session, path.name))
    failovers = other.stats.failovers
    path.link.cut(to)
    wait_for(lambda: not path.connected, f"{path.name} to be dropped", 20)
    assert path.outage == "unresponsive", path.outage
    wait_for(lambda: other.stats.failovers > failovers, "its requests to move", 20)
    other.bounce()
    other.wait_for_traffic()

    path.link.heal()
    path.wait_for_state("up", 20)
    path.wait_for_traffic()
    story = [SUSPECT, ("disconnected", "failing", "unresponsive"), UP]
    wait_for(lambda: any(seen()[i:i + 3] == story for i in range(len(seen()))), "its uevents", 20)


@quick_case(PAIR, shallow([NATIVE, NATIVE_ON_SIW]))
def black_holes(t):
    """In both directions, and in each alone."""
    uevents, at_server = Uevents(t.client), Uevents(t.server)
    disk = t.map()
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    first, second = paths_of(t, disk)
    fio = t.start_load(disk)
    lose_and_regain(first, second, None, uevents)
    lose_and_regain(second, first, second.link.server, uevents)
    lose_and_regain(first, second, first.link.client, uevents)
    assert fio.stop()["read"]["io_bytes"] > 0
    states = [state for state, _, _ in at_server.of("server", disk.session, first.name)]
    assert states[:3] == ["connected", "disconnected", "connected"], states


@quick_case(PAIR, shallow([NATIVE]))
def dead_while_idle(t):
    disk = t.map()
    first, second = paths_of(t, disk)
    first.link.cut()
    t.verify(disk, size="256k")
    wait_for(lambda: first.outage == "unresponsive", "the dead path to be dropped", 20)
    assert not drops(second)


@quick_case(PAIR, shallow([NATIVE]))
def innocent_silence(t):
    """Neither a stalled disk nor the silence of the only path drops anything."""
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    first, second = paths_of(t, disk)
    fio = t.start_load(disk)

    def wait_for_stall():
        wait_for(lambda: int(t.client.read(f"{disk.client_dir}/oldest_request_ms")) > 2000,
                 "requests to wait for far longer than failover_timeout_ms")

    with backend.stalled():
        wait_for_stall()
    disk.wait_for_io()
    assert not drops(first) and not drops(second)

    t.client.write(f"{second.client_dir}/remove_path", 1)
    first.link.cut()
    wait_for_stall()
    assert first.state == "suspect"
    first.link.heal()
    first.wait_for_state("up")
    assert fio.stop()["read"]["io_bytes"] > 0 and not drops(first)


@case(PAIR, kernels=["6.12"], variants=shallow([NATIVE, V2]), soak=True)
def last_path_waits_as_in_mainline(t):
    disk = t.map(paths=t.links[:1])
    path, _ = paths_of(t, disk)
    start = time.monotonic()
    path.link.cut()
    wait_for(lambda: not path.connected, "the heartbeat's timeout")
    # The last heartbeat may have been heard 5 s before the cut.
    assert time.monotonic() - start > 25 and path.outage == "heartbeat_timeout"
    t.client.write(f"{path.client_dir}/disconnect", 1)


@case(PAIR, kernels=["6.12"], soak=True)
def overload(t):
    """Five minutes of full links and busy CPUs, with a backend that stalls for 10 s."""
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    bulk = t.map(backing=null_disk(t.server, size=1024, irqmode=0))
    paths = paths_of(t, disk)
    jobs = [t.start_load(disk), Fio(t.client, bulk.dev, rw="randrw", bs="124k", iodepth=32,
                                    numjobs=2, **UNTIL_STOPPED)]
    for guest in t.guests:
        guest.spawn("for cpu in 1 2; do taskset $cpu sh -c 'while :; do :; done' & done; wait")

    for _ in range(3):
        time.sleep(90)
        with backend.stalled():
            time.sleep(10)
        for path in paths:
            path.wait_for_traffic()
    assert all(job.stop()["read"]["io_bytes"] > 0 for job in jobs)
    assert [path.outage for path in paths] == [None, None]


@quick_case(PAIR, shallow([NATIVE, V2]))
def steering(t):
    """The default policy uses equal paths alike, avoids a slow one, and goes back to it."""
    disk = t.map(backing=null_disk(t.server, size=64, irqmode=0))
    first, second = paths_of(t, disk)
    # A suspect path would be avoided under any policy.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 3_600_000)
    # The slow path is rightly used if the other's round trip times its queue comes to more.
    depth = 3 if t.kernel.name == DEBUG else 8
    fio = Fio(t.client, disk.dev, rw="randread", bs="4k", iodepth=depth, **UNTIL_STOPPED)

    def share():
        before = first.stats.reads, second.stats.reads
        disk.wait_for_io(300)
        mine, others = first.stats.reads - before[0], second.stats.reads - before[1]
        return mine / (mine + others)

    def measured_ms():
        return int(t.client.read(f"{first.client_dir}/smoothed_rtt_us")) / 1000

    wait_for(lambda: 0.3 < share() < 0.7, "both paths to be used", 30)
    first.link.delay(200, sender=first.link.server)
    wait_for(lambda: measured_ms() > 150, "the delay to be measured", 30)
    # A policy that went by the load alone would always have some request there.
    wait_for(lambda: share() == 0 and not first.stats.in_flight, "the slow path to be idle", 30)
    assert first.state == "up"
    first.link.heal()
    wait_for(lambda: 0.3 < share() < 0.7, "the healed path to be used again", 30)
    fio.stop()
    assert first.outage is None


TO_MAINLINE = Variant(server=MAINLINE, name="mainline")


@case(PAIR, kernels=["6.12"], variants=shallow(
    [TO_MAINLINE, replace(TO_MAINLINE, client_params={"v2_fast_failover": "Y"}, name="opted-in")]))
def delayed_by_8_s(t):
    """A mainline server cannot fence, so a request stays on a late path unless the admin says."""
    opted_in = bool(t.variant.client_params)
    disk = t.map()
    t.client.write(f"{disk.client_dir}/mpath_policy", "min-inflight")
    first, second = paths_of(t, disk)
    write = f"dd if=/dev/zero of={disk.dev} bs=4k oflag=direct"

    # A heartbeat must not give the path away before the write has taken it.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 60_000)
    first.link.delay(8000, sender=first.link.client)
    late = t.client.spawn(f"{write} count=1")
    wait_for(lambda: first.stats.in_flight, "the write to take the delayed path", 10)
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 1000)
    wait_for(lambda: first.state != "up", "the path to be suspected", 10)

    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    t.client.run(f"{write} count=8 seek=1")
    assert first.stats.writes == 1 and (opted_in or late.running)
    late.wait()
    assert second.stats.failovers == opted_in
    assert first.outage == ("unresponsive" if opted_in else None)
    first.link.heal()
    first.wait_for_state("up")
    assert first.stats.in_flight == 0
    queue = f"tc -s qdisc show dev {first.link.client.netdev} root"
    wait_for(lambda: "backlog 0b" in t.client.run(queue), "the last delayed packet to leave")


@case(PAIR, kernels=["6.12"], variants=shallow([V2, TO_MAINLINE]))
def v2_write_outlives_its_path(t):
    """A write that the server is still running is not resent for a lost carrier."""
    backend = StallingDisk(t.server)
    disk = t.map(paths=t.links[:1], backing=backend.dev)
    first, second = paths_of(t, disk)
    write = f"dd if=/dev/zero of={disk.dev} bs=4k count=1 oflag=direct"
    with backend.stalled():
        slow = t.client.spawn(write)
        wait_for(lambda: first.stats.in_flight, "the write to be sent")
        second.add()
        first.link.unplug(first.link.client)
        wait_for(lambda: not first.connected and first.state != "failing", "the path's teardown")
        assert second.stats.writes == 0
    t.client.run(f"{write} seek=1")
    assert slow.running and second.stats.failovers == 0
    first.link.heal()
    slow.wait(60)


@quick_case(PAIR, shallow([V2]))
def reconnect_keeps_the_quarantine(t):
    backend = StallingDisk(t.server)
    disk = t.map(paths=t.links[:1], backing=backend.dev)
    first, second = paths_of(t, disk)
    with backend.stalled():
        slow = t.client.spawn(f"dd if=/dev/zero of={disk.dev} bs=4k count=1 oflag=direct")
        wait_for(lambda: first.stats.in_flight, "the write to be sent")
        second.add()
        first.link.lose_cm_messages(first.link.client)
        reconnect = t.client.spawn(f"echo 1 >{first.client_dir}/reconnect")
        first.wait_for_state("connecting")
        assert second.stats.failovers == 0
    first.link.heal()
    reconnect.wait()
    slow.wait()


@quick_case(PAIR, shallow([V2]))
def ends_of_a_quarantine(t):
    """A request moves after the heartbeat's timeout, or when an administrator says so."""
    backend = StallingDisk(t.server)
    ends = {
        "timeout": lambda disk, path: None,
        "disconnect": lambda disk, path: t.client.write(f"{path.client_dir}/disconnect", 1),
        "remove": lambda disk, path: t.client.write(f"{path.client_dir}/remove_path", 1),
        "opt-in": lambda disk, path: t.client.write(f"{disk.client_dir}/v2_fast_failover", 1),
    }
    disks = {name: t.map(name, t.links[:1], backend.dev, access_mode="ro") for name in ends}
    reads = []
    with backend.stalled():
        for disk in disks.values():
            first, second = paths_of(t, disk)
            reads.append(t.client.spawn(f"dd if={disk.dev} of=/dev/null count=1 iflag=direct"))
            wait_for(lambda: first.stats.in_flight, "the read to be sent")
            second.add()
        t.client.write(f"{disks['timeout'].client_dir}/heartbeat_timeout_ms", 12_000)
        t.links[0].unplug()
        for name, disk in disks.items():
            first, second = paths_of(t, disk)
            wait_for(lambda: not first.connected and first.state != "failing", "the teardown")
            assert name == "timeout" or second.stats.failovers == 0
            ends[name](disk, first)
        for disk in disks.values():
            wait_for(lambda: paths_of(t, disk)[1].stats.failovers, f"{disk.session} to move", 15)
    for read in reads:
        read.wait()


@quick_case(PAIR, shallow([NATIVE]))
def fails_under_load(t):
    """A path that loses only large packets is held down for ever longer, while another works."""
    def held_ms():
        return int(t.client.read(f"{first.client_dir}/hold_down_ms"))

    disk = t.map()
    first, second = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    first.link.lose_large_packets(first.link.client)
    fio = t.start_load(disk, bsrange="4k-8k")
    wait_for(lambda: drops(first)["unresponsive"] > 5 or held_ms() > 4000, "a long hold", 120)
    assert drops(first)["unresponsive"] in (4, 5) and not first.connected, drops(first)
    disk.wait_for_io()

    first.link.heal()
    second.link.cut()
    wait_for(lambda: not held_ms(), "the hold to end with the other path", 3)
    first.wait_for_state("up")
    disk.wait_for_io()
    fio.stop()


@quick_case(PAIR, shallow([NATIVE]))
def last_path_loses_large_packets(t):
    """Its pings are answered, but a connection that stays silent still costs the path."""
    disk = t.map(paths=t.links[:1])
    path, _ = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/heartbeat_timeout_ms", 3000)
    path.link.lose_large_packets(path.link.client)
    write = t.client.spawn(f"dd if=/dev/zero of={disk.dev} bs=8k count=1 oflag=direct")
    assert wait_for(lambda: path.outage, "the drop", 30) == "heartbeat_timeout"
    path.link.heal()
    write.wait()


class TosCounter:
    """Counts the RoCE packets that reach one end of a link, by their type of service."""

    def __init__(self, t, end):
        self._guest, self._where = end.guest, f"dev {end.netdev} ingress"
        t.defer(end.guest.run, f"tc filter del {self._where}")
        end.guest.run("modprobe cls_u32\n" + "".join(
            f"tc filter add {self._where} prio {prio} protocol ip u32 "
            f"match ip dport 4791 0xffff match ip tos {tos} 0xfc action pass\n"
            for prio, tos in enumerate((0, 96, 160), 1)))

    def read(self):
        shown = self._guest.run(f"tc -s filter show {self._where}")
        return dict(zip((0, 96, 160), map(int, re.findall(r"Sent \d+ bytes (\d+) pkt", shown))))


@quick_case(PAIR, shallow([replace(NATIVE, client_params={"tos": 96})]))
def type_of_service(t):
    """The default and add_path's own, in both directions, after a reconnect."""
    disk = t.map(paths=t.links[:1])
    paths = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/add_path", f"{paths[1].name} TOS=160\r\n")
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    for path, tos in zip(paths, (96, 160)):
        path.bounce()
        counters = [TosCounter(t, end) for end in path.link.ends]
        t.client.run(f"dd if={disk.dev} of=/dev/null bs=4k count=40 iflag=direct")
        for counter in counters:
            seen = counter.read()
            assert seen[tos] >= 10 and seen[tos] == sum(seen.values()), (tos, seen)
        for guest, directory in ((t.client, path.client_dir), (t.server, path.server_dir)):
            assert guest.read(f"{directory}/tos") == f"{tos}\n"
