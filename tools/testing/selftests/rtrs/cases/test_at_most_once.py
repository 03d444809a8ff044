# SPDX-License-Identifier: GPL-2.0
"""A request runs at most once, and never after a later one, whatever befalls its first copy.

Runs are counted by the trace events of the kernel's RNBD, above the transport. Where mainline or
wire v2.0 has the fault, a control shows it with the same steps.
"""

import errno
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from diagnostics import (TRACING, StallingDisk, clear_trace, events, read_trace, recent_drops,
                         start_trace)
from lab import DEBUG, MAINLINE, PAIR, Variant, case, ram_disk, wait_for
from paths import paths_of
from variants import NATIVE, V2, V2_WITHOUT_INVALIDATION, by_hand, mixed, quick_case, shallow

BLOCK = 4096

# All that a case does after its first write must fit into this time.
LATE_MS = 8000
LATE_MS_ON_DEBUG = 14000

# What follows the late copy is later still, so that the server meets it on a path that is up.
HEAD_START_MS = 1500


def steered(variants):
    return by_hand(mixed(shallow(variants)))


def start_write(disk, letter):
    """Fill the disk's first block with a letter, in the background."""
    disk.client.create(f"/run/{letter}", letter * BLOCK)
    return disk.client.spawn(f"dd if=/run/{letter} of={disk.dev} bs={BLOCK} oflag=direct")


def letters(disk):
    """The letters in the disk's first block."""
    block = disk.client.run(f"dd if={disk.dev} bs={BLOCK} count=1 iflag=direct")
    return "".join(sorted(set(block)))


def overwrite(disk):
    start_write(disk, "B").wait()
    assert letters(disk) == "B"


def server_count(t, disk, name):
    return int(t.server.read(f"{disk.server_dir}/{name}"))


def disconnect(path):
    path.t.client.write(f"{path.client_dir}/disconnect", 1)


def wait_for_event(t, words):
    """Wait until one of the server's traced events has these words."""
    wait_for(lambda: any(words in event.fields for event in events(read_trace(t.server))),
             f"the server to trace '{words}'", 30)


class Runs:
    """The requests that RNBD's server is given from now on."""

    def __init__(self, t):
        self._server = t.server
        switch = f"{TRACING}/events/rnbd_srv/enable"
        clear_trace(t.server)
        t.server.write(switch, 1)
        t.defer(t.server.write, switch, 0)

    @property
    def writes(self):
        return len(re.findall(r"process_rdma: .* type: WRITE", read_trace(self._server)))

    def opens(self, device):
        return read_trace(self._server).count(f"path='{device}'")


class LateWrite:
    """A write of As whose path was delayed, and then disconnected: a copy is still on the wire."""

    def __init__(self, t, path):
        self._t, self._path = t, path
        link = path.link
        delay = LATE_MS_ON_DEBUG if t.kernel.name == DEBUG else LATE_MS
        link.delay(delay, sender=link.client)
        self._due = time.monotonic() + delay / 1000
        self.job = start_write(path.disk, "A")
        wait_for(lambda: path.stats.in_flight, "the write to take the delayed path", 10)
        link.delay(delay + HEAD_START_MS, sender=link.client)
        # With mainline this returns only when the server has answered.
        self._disconnect = t.client.start_write(f"{path.client_dir}/disconnect", 1)

    def _packets(self):
        """How many have passed the delay, and how many are in it."""
        shown = self._t.client.run(f"tc -s qdisc show dev {self._path.link.client.netdev} root")
        return map(int, re.search(r"(\d+) pkt .* backlog \S+ (\d+)p", shown, re.DOTALL).groups())

    def land(self):
        """Wait until the copy, which must still be on its way, and all behind it have arrived."""
        delivered, delayed = self._packets()
        assert delayed and time.monotonic() < self._due, "the copy came too early to be stale"
        wait_for(lambda: next(self._packets()) >= delivered + delayed, "the late packets", 30)
        wait_for(lambda: not self._t.server.exists(self._path.server_dir),
                 "the server to drop the delayed path", 30)
        self._disconnect.result()


def overtake_by_failover(t):
    """Write A, which fails over, and then B. The first copy of A comes last."""
    disk = t.map()
    runs = Runs(t)
    late = LateWrite(t, paths_of(t, disk)[0])
    late.job.wait()
    overwrite(disk)
    assert runs.writes == 2, "the copy came too early to be stale"
    late.land()
    return disk, runs


@case(PAIR, kernels=["6.12"], variants=steered([Variant(MAINLINE, MAINLINE, name="mainline")]))
def stale_write_control(t):
    disk, runs = overtake_by_failover(t)
    assert (letters(disk), runs.writes) == ("A", 3)


@case(PAIR, kernels=["6.12"], variants=steered([Variant(name="auto")]))
def stale_write(t):
    disk, runs = overtake_by_failover(t)
    assert (letters(disk), runs.writes) == ("B", 2)
    assert server_count(t, disk, "stale_requests") == 1


@case(PAIR, variants=steered([NATIVE, V2]))
def stalled_in_backend(t):
    """The resend never runs beside the first copy. Under v2.0 it runs after it."""
    native = t.variant.name == NATIVE.name
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    first, _ = paths_of(t, disk)
    start_trace(t, t.server, "srv_repeat")
    runs = Runs(t)
    with backend.stalled():
        write = start_write(disk, "A")
        wait_for(lambda: runs.writes, "the first copy to run", 30)
        first.link.cut()
        disconnect(first)
        wait_for_event(t, "answer of the running copy" if native else "waits for the tag's owner")
        assert write.running and runs.writes == 1
    write.wait()
    assert (letters(disk), runs.writes) == ("A", 1 if native else 2)
    assert server_count(t, disk, "repeated_requests") == (1 if native else 0)
    overwrite(disk)


@quick_case(PAIR, steered([NATIVE, V2]))
def stalled_under_load(t):
    backend = StallingDisk(t.server)
    disk = t.map(backing=backend.dev)
    first, second = paths_of(t, disk)
    start_trace(t, t.server, "srv_repeat")
    fio = t.start_load(disk, iodepth=16)
    with backend.stalled():
        wait_for(lambda: server_count(t, disk, "oldest_request_ms") > 300, "the stall", 30)
        assert first.stats.in_flight
        disconnect(first)
        wait_for(lambda: events(read_trace(t.server)), "a resend to meet its first copy", 30)
    second.wait_for_traffic(128)
    assert fio.stop()["read"]["io_bytes"] > 0


def lose_replies(t):
    """Fail over a write, an open that has succeeded and one that has failed, all unanswered.

    By then the second open would succeed. Returns the disk, how often each request ran, and the
    second open's errno.
    """
    disk = t.map(paths=t.links[:1])
    first, second = paths_of(t, disk)
    present, absent = ram_disk(t.server, 3), "/dev/absent"
    runs = Runs(t)

    def counts():
        return [runs.writes, runs.opens(present), runs.opens(absent)]

    first.link.cut(to=first.link.client)
    write = start_write(disk, "A")
    with ThreadPoolExecutor() as pool:
        good, bad = (pool.submit(t.map, paths=t.links[:1], backing=device)
                     for device in (present, absent))
        wait_for(lambda: counts() == [1, 1, 1], "the first copies to run", 20)
        second.add()
        t.server.run(f"ln -s {ram_disk(t.server, 1)} {absent}")
        t.defer(t.server.run, f"rm {absent}")
        assert write.running and good.running() and bad.running()
        disconnect(first)
    write.wait()
    assert letters(disk) == "A"
    assert int(t.client.read(f"/sys/block/{good.result().name}/size")) * 512 == 3 << 20
    return disk, counts(), bad.exception() and bad.exception().errno


@case(PAIR, kernels=["6.12"], variants=steered([V2_WITHOUT_INVALIDATION]))
def lost_reply_control(t):
    """A write alone: a v2.0 open registers memory, which rxe does not survive resending."""
    disk = t.map(paths=t.links[:1])
    first, second = paths_of(t, disk)
    runs = Runs(t)
    first.link.cut(to=first.link.client)
    write = start_write(disk, "A")
    wait_for(lambda: runs.writes == 1, "the first copy to run", 20)
    second.add()
    disconnect(first)
    write.wait()
    assert runs.writes == 2


@case(PAIR, variants=steered([NATIVE]))
def lost_reply(t):
    disk, runs, error = lose_replies(t)
    assert (runs, error) == ([1, 1, 1], errno.ENOENT)
    assert server_count(t, disk, "repeated_requests") == 3


def new_path(t, disk):
    """Give a session that has lost its only path another, over the second link."""
    state = f"/sys/block/{disk.name}/rnbd/state"
    t.client.wait_for(state, "closed")
    paths_of(t, disk)[1].add()
    t.client.wait_for(state, "open")
    return disk


def new_session(t, disk):
    """Close the session, and open it again over the second link."""
    disk.unmap()
    wait_for(lambda: not t.client.exists(disk.client_dir), "the session to close")
    return t.map(disk.session, t.links[1:], disk.backing)


COMEBACKS = {function.__name__: function for function in (new_path, new_session)}
EACH_COMEBACK = steered([replace(NATIVE, name=name) for name in COMEBACKS])


def assert_failed(write):
    assert "Input/output error" in write.wait(check=False).stderr


def assert_superseded(t):
    """The server had not heard of the old path's end when the client came back.

    The write's request for a fetch connection is as late as the write, and is refused.
    """
    drops = [(session, reason) for session, _, reason in recent_drops(t.server)]
    assert [drop for drop in drops if drop != ("-", "stale_attempt")] == [("s", "superseded")]


def overtake_failed_write(t, come_back):
    """Write A, which fails with the only path, come back, and write B. A's copy comes last."""
    disk = t.map(paths=t.links[:1])
    runs = Runs(t)
    late = LateWrite(t, paths_of(t, disk)[0])
    assert_failed(late.job)
    disk = come_back(t, disk)
    overwrite(disk)
    late.land()
    return letters(disk), runs.writes


@case(PAIR, kernels=["6.12"], variants=steered([V2]))
def failed_write_on_wire_control(t):
    assert overtake_failed_write(t, new_path) == ("A", 2)


@quick_case(PAIR, EACH_COMEBACK)
def failed_write_on_wire(t):
    assert overtake_failed_write(t, COMEBACKS[t.variant.name]) == ("B", 1)
    assert_superseded(t)


@quick_case(PAIR, EACH_COMEBACK)
def failed_write_in_backend(t):
    """The client gets nowhere until the write that it has reported as failed has finished."""
    backend = StallingDisk(t.server)
    disk = t.map(paths=t.links[:1], backing=backend.dev)
    first, _ = paths_of(t, disk)
    start_trace(t, t.server, "handshake")
    runs = Runs(t)
    with ThreadPoolExecutor() as pool, backend.stalled():
        write = start_write(disk, "A")
        wait_for(lambda: runs.writes, "the write to run", 30)
        first.link.cut()
        disconnect(first)
        assert_failed(write)
        comeback = pool.submit(COMEBACKS[t.variant.name], t, disk)
        wait_for_event(t, "waiting for the name's last holder")
        assert_superseded(t)
        assert comeback.running() and not runs.opens(backend.dev)
    disk = comeback.result()
    assert letters(disk) == "A"
    overwrite(disk)
    assert runs.writes == 2
