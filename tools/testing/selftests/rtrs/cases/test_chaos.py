# SPDX-License-Identifier: GPL-2.0
"""Random faults, several at a time, under verified load.

The seed fixes the faults, their order, their victims and the I/O. It cannot fix how they
interleave. Each fault is pursued until it has struck, and counts only then.
"""

import os
import random
import re
import threading
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from diagnostics import TRACING, check_trace, start_trace, through_trace_cmd
from injection import Point, injected, leaving_nothing, visits
from lab import DEBUG, HOST, SINGLE, Variant, case, ram_disk, say, wait_for
from lab.power import powered
from lab.ride import await_state, server_stopped
from paths import Path
from riding import Database
from variants import NEAR
from volumes import WATCHFUL, Scribe, Volume

FAULTS = int(os.environ.get("FAULTS") or 2000)
DISASTERS = int(os.environ.get("DISASTERS") or 40)
SEED = int(os.environ.get("SEED") or random.randrange(1 << 32))

# Each protocol's percentage of the faults. A v2.0 reconnect takes the emulator much longer.
SHARES = {"native": 70, "v2": 30}
# The most faults for one set of sessions, and in one trace.
ROUND = 700

AT_ONCE = 8
CHECK_EVERY = 100
# On a slow host a v2.0 connect takes a minute, and other faults may spoil several in a row.
PATIENCE = 900
# How long a fault in connecting waits for a reconnect that another fault causes.
LURK_SECONDS = 3

# Each kind's weight. A point's fault strikes at a random one of its next STEPS.
WEIGHTS = {"alloc": 20, "cm": 20, "dma": 6, "map": 6, "reg": 8, "recv": 12, "send": 16,
           "disconnect": 3, "reconnect": 3, "remove_path": 3, "server_disconnect": 5,
           "connections": 8, "new_session": 2, "cpu_offline": 1, "device_removal": 1,
           "server_restart": 1}
STEPS = {"alloc": 48, "cm": 27, "dma": 8, "map": 8, "reg": 4, "recv": 16, "send": 12}

# The links of each session, and the milliseconds for which its disk keeps a request.
# Slow disks keep requests in flight for little work. A load that takes all of the guest's
# time starves the faults.
SESSIONS = [((0, 1), 600), ((0, 1), 1000), ((0,), 600)]
PATHS = sum(len(links) for links, _ in SESSIONS)

# These end a session if they meet its last path. So they keep to the first, and the others
# must ride out every fault if they are native.
DELIBERATE = ("disconnect", "remove_path")

# The rate keeps fio from spinning on a disk that has lost its session.
LOAD = {"bsrange": "4k-36k", "iodepth": 4, "verify_backlog": 8, "rate_iops": 4,
        "ignore_error": "EIO:EINVAL,EIO:EINVAL"}

TRACED = ("req_submit req_failover req_confirm srv_request srv_answer "
          "mr_map mr_fastreg mr_reminv mr_localinv mr_dereg mr_unmap").split()
TRACE_KIB_PER_FAULT = 48

Fault = namedtuple("Fault", "kind path nth")


def await_(condition, what):
    """Each look costs the debug kernel as much as a request does."""
    wait_for(condition, what, PATIENCE, poll=1)


def plan(rng, count):
    kinds = [*WEIGHTS, *rng.choices(list(WEIGHTS), WEIGHTS.values(), k=count)][:count]
    rng.shuffle(kinds)
    return [Fault(kind, rng.randrange(len(SESSIONS[0][0]) if kind in DELIBERATE else PATHS),
                  rng.randint(1, STEPS.get(kind, 1))) for kind in kinds]


class Storm:
    """Sessions of one protocol under load, and the ways to harm them.

    Nothing keeps two faults off one path, so any write may fail, and any file may be gone.
    """

    def __init__(self, t, rng):
        self.t, self.guest = t, t.client
        self.struck = Counter()
        self.disks, self.paths = [], []
        for number, (links, milliseconds) in enumerate(SESSIONS):
            self._add_session(f"s{number}", [t.links[link] for link in links], milliseconds)
        self.loads = [t.start_load(disk, **LOAD, randseed=rng.getrandbits(32))
                      for disk in self.disks]
        self._points = {kind: Point(t, self.guest, kind) for kind in STEPS}
        self._locks = {kind: threading.Lock() for kind in WEIGHTS}
        # A CPU that is going waits for held requests, and keeps this guest's server from loading.
        self._locks["server_restart"] = self._locks["cpu_offline"]

    def _add_session(self, name, links, milliseconds):
        backing = ram_disk(self.guest, irqmode=2, completion_nsec=milliseconds * 1000000)
        disk = self.t.map(name, links, backing)
        self.guest.write(f"{disk.client_dir}/mpath_policy", "round-robin")
        self.guest.write(f"{disk.client_dir}/suspect_timeout_ms", 1000)
        self.guest.write(f"{disk.client_dir}/resume_timeout_ms", 1000 * PATIENCE)
        self.guest.write(f"/sys/block/{disk.name}/queue/nomerges", 2)
        self.disks.append(disk)
        self.paths += [Path(self.t, disk, link) for link in links]

    def _state(self, path):
        with suppress(OSError):
            return self.guest.read(f"{path.client_dir}/detailed_state").strip()
        return "removed"

    def _wrote(self, file, text=1):
        return not self.guest.write_errno(file, text)

    def _revive(self, path):
        """Take a path a step towards being up. Returns whether it was."""
        state = self._state(path)
        if state == "removed":
            self._wrote(f"{path.disk.client_dir}/add_path", path.name)
        elif state == "down":
            self._wrote(f"{path.client_dir}/reconnect")
        return state in ("up", "suspect")

    def _restore(self, paths):
        await_(lambda: all([self._revive(path) for path in paths]), "paths to return")

    def _inject(self, fault, path):
        point, start = self._points[fault.kind], time.monotonic()

        def provoke():
            if time.monotonic() < start + LURK_SECONDS:
                return False
            if self._revive(path) and fault.kind in ("alloc", "cm"):
                self._wrote(f"{path.client_dir}/reconnect")
            return point.struck

        point.arm(fault.nth)
        await_(lambda: point.struck or provoke(), f"{fault} to strike")

    def _command(self, path, file):
        await_(lambda: self._revive(path) and self._wrote(file), f"a write to {file}")
        self._restore([path])

    def disconnect(self, path):
        self._command(path, f"{path.client_dir}/disconnect")

    def reconnect(self, path):
        self._command(path, f"{path.client_dir}/reconnect")

    def remove_path(self, path):
        self._command(path, f"{path.client_dir}/remove_path")

    def server_disconnect(self, path):
        self._command(path, f"{path.server_dir}/disconnect")

    def connections(self, path):
        """A further connection opens, and closes again. v2.0 always has all."""
        def has(count):
            with suppress(OSError):
                return self.guest.read(f"{path.client_dir}/connections") == f"{count}\n"

        self.guest.write(f"{path.disk.client_dir}/connection_idle_ms", 100)
        for count in (3, 2) if self.t.variant.name == "native" else (3,):
            self.guest.write(f"{path.disk.client_dir}/min_connections", count)
            await_(lambda: self._revive(path) and has(count), f"{count} connections")

    def new_session(self, path):
        """A whole session comes and goes amid the other faults."""
        await_(lambda: visits(self.t, path.link, "visitor"), "a session to open")

    def cpu_offline(self, path):
        """The block layer waits for that CPU's requests, which a session may be holding."""
        for online in (0, 1):
            self.guest.run(f"echo {online} >/sys/devices/system/cpu/cpu1/online", PATIENCE)

    def device_removal(self, path):
        self._restore([path])
        path.link.client.delete_device()
        # With a fair share of the guest this takes minutes, which most other faults wait out.
        self.guest.run(f"nice -n -20 {path.link.client.add_command}", PATIENCE)
        self._restore([other for other in self.paths if other.link is path.link])

    def server_restart(self, path):
        """Every session ends, and the disks hold. Other faults may spoil the module's load."""
        def loads():
            with suppress(OSError):
                self.t.load_rnbd_server()
            return "rnbd_server" in self.guest.modules()

        self._restore([path])
        self.guest.start_rmmod("rnbd-server").result(PATIENCE)
        await_(loads, "the server to load")
        self._restore(self.paths)

    def strike(self, fault):
        path = self.paths[fault.path]
        with self._locks[fault.kind]:
            if fault.kind in STEPS:
                self._inject(fault, path)
            else:
                getattr(self, fault.kind)(path)
            self.struck[fault.kind] += 1

    def recover(self):
        """Every path comes back, and every disk works again."""
        self._restore(self.paths)
        for disk, load in zip(self.disks, self.loads):
            rnbd = f"/sys/block/{disk.name}/rnbd"
            # A disk that is in use stays failed after its last path was disconnected by hand.
            await_(lambda: self.guest.read(f"{rnbd}/state") == "open\n"
                   or self._wrote(f"{rnbd}/remap_device"), f"{disk.dev} to open")
            if not load.job.running:
                load.wait()
            disk.wait_for_io(4, PATIENCE)

    def end(self):
        """Returns the reads that fio has checked, and each session's failed I/Os."""
        reports = [load.stop() for load in self.loads]
        for disk in self.disks:
            self.guest.write(f"{disk.client_dir}/resume_timeout_ms", 0)
            disk.unmap()
        checked = [report["read"]["clat_ns"]["N"] for report in reports]
        assert all(checked), checked
        return sum(checked), {disk.session: report["total_err"]
                              for disk, report in zip(self.disks, reports)}


def check_native(trace, failed, faults):
    """No write has run twice, and an I/O has failed only if its own mapping did."""
    runs = Counter(re.findall(r"rtrs_srv_request: .* (sess\.id=\d+) \S+ (req=\S+) write", trace))
    assert max(runs.values()) == 1, runs.most_common(5)
    unmapped = Counter(fault.session for fault in faults
                       if (fault.side, fault.kind) == ("client", "map"))
    for session, count in list(failed.items())[1:]:
        assert count <= unmapped[session], (failed, unmapped)


def weather(t, number, protocol, count):
    """Returns how many faults of each kind have struck."""
    rng, start = random.Random(f"{SEED} {protocol} {number}"), time.monotonic()
    faults = plan(rng, count)
    t.client.write("/sys/module/rtrs_client/parameters/protocol", protocol)
    start_trace(t, t.client, *TRACED)
    mark = t.client.mark()
    with leaving_nothing(t):
        storm = Storm(t, rng)
        for first in range(0, count, CHECK_EVERY):
            with ThreadPoolExecutor(AT_ONCE) as pool:
                list(pool.map(storm.strike, faults[first:first + CHECK_EVERY]))
            storm.recover()
            t.client.mark()  # Reads the log before it overflows.
            say(f"# {protocol}: {storm.struck.total()} faults in {time.monotonic() - start:.0f} s")
        checked, failed = storm.end()

    trace = through_trace_cmd(t.client)
    paired = re.search(r"paired .*", check_trace(trace))[0]
    say(f"# {protocol}: fio checked {checked} reads; the trace {paired}; failed I/Os: {failed}")
    if protocol == "native":
        check_native(trace, failed, injected(t.client, mark))
    return storm.struck


@case(SINGLE, soak=True, alone=True, leaks=True, timeout=600 + 5 * FAULTS, variants=[
    Variant(client_params=NEAR, server_params={"sess_queue_depth": 8}, name=protocol)
    for protocol in SHARES])
def random_faults(t):
    say(f"# make soak T=chaos SEED={SEED} FAULTS={FAULTS}")
    for file, value, after in (
            (f"{TRACING}/trace_clock", "global", "local"),
            (f"{TRACING}/buffer_size_kb", 1024 + ROUND * TRACE_KIB_PER_FAULT, 1408),
            ("/proc/sys/kernel/hung_task_timeout_secs", PATIENCE, 120)):
        t.client.write(file, value)
        t.defer(t.client.write, file, after)

    protocol, struck = t.variant.name, Counter()
    share = -(-FAULTS * SHARES[protocol] // 100)
    for first in range(0, share, ROUND):
        struck += weather(t, first, protocol, min(ROUND, share - first))
    say("\n".join(f"# {protocol} {kind:18} {struck[kind]:5}" for kind in WEIGHTS))
    assert all(struck[kind] for kind in WEIGHTS), "a kind of fault never struck"


class Site:
    """Writers on three kinds of disk, each of which must ride through whatever the server meets."""

    KINDS = ("power_cut", "double_cut", "cut_in_an_outage", "restart", "pause", "drop_paths")

    def __init__(self, t, rng):
        self.t, self._rng = t, rng
        self._volumes = [Volume(t, 0), Volume(t, 1), Volume(t, 2, cached=True, write_through=1)]
        self._database = Database(t, self._volumes[0].export, self._volumes[0].disk)

    def _dawdle(self):
        time.sleep(self._rng.random() * 2)

    def _boot(self):
        self.t.power_on()
        for volume in self._rng.sample(self._volumes, len(self._volumes)):
            volume.serve()

    def power_cut(self):
        self.t.cut_power()
        self._boot()

    def double_cut(self):
        """The second comes while the disks are returning from the first."""
        self.power_cut()
        self._dawdle()
        self.power_cut()

    def cut_in_an_outage(self):
        self.t.links[0].cut()
        self.t.links[1].cut(self.t.links[1].client)
        self._dawdle()
        self.power_cut()
        for link in self.t.links:
            link.heal()

    def restart(self):
        with server_stopped(self.t, *(volume.export for volume in self._volumes)):
            self._dawdle()

    def pause(self):
        export = self._rng.choice(self._volumes).export
        export.pause()
        self._dawdle()
        export.resume()

    def drop_paths(self):
        for link in self.t.links:
            self.t.server.write_errno(f"{self._volumes[0].disk.server_path(link)}/disconnect", 1)

    def suffer(self, kind):
        scribes = [Scribe(self.t, volume, 400, SEED) for volume in self._volumes[1:]]
        self._dawdle()
        getattr(self, kind)()
        for scribe in scribes:
            assert scribe.passes("synced", scribe.count("written")), kind
            scribe.stop()
            assert not scribe.missing(scribe.count("written")), kind
        self._database.goes_on()

    def check(self):
        for volume in self._volumes:
            await_state(volume.disk, "open")
            assert volume.disk.stats["reopens"] and not volume.disk.stats["failures"]
        self._database.check()


@case(HOST, soak=True, variants=[Variant(name=kernel) for kernel in ("6.12", DEBUG)])
def restarts_and_power_cuts(t):
    say(f"# make soak T=chaos.restarts_and_power_cuts SEED={SEED} DISASTERS={DISASTERS}")
    rng, kernel = random.Random(SEED), t.variant.name
    kinds = [*Site.KINDS, *rng.choices(Site.KINDS, k=DISASTERS)][:DISASTERS]
    rng.shuffle(kinds)
    # The debug kernel can miss short heartbeats when nothing is wrong.
    variant = WATCHFUL if kernel != DEBUG else replace(
        WATCHFUL, client_params={"heartbeat_timeout_ms": 8000})
    with powered(kernel, variant) as rig:
        site = Site(rig, rng)
        for kind in kinds:
            start = time.monotonic()
            site.suffer(kind)
            say(f"# {kind}: {time.monotonic() - start:.0f} s")
        site.check()
