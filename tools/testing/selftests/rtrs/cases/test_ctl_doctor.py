# SPDX-License-Identifier: GPL-2.0
"""The doctor names real faults, at both ends, while they last and after they have healed."""

from dataclasses import replace
from datetime import datetime

from access import SIDES, configured, fails_to_map
from diagnostics import StallingDisk
from lab import PAIR, SINGLE, wait_for
from lab.ctl import GuestCtl, Status
from live_ctl import add_key, forget_history, move_data
from paths import paths_of, shorten_heartbeats
from sysroot import pick
from variants import NATIVE_CLIENT, V2_CLIENT, quick_case

# A time that comes from the log is worked out from two clocks.
SLACK_SECONDS = 2

# An emulator that is kept from running makes a path slow, and a client give an attempt up.
NOISE = {"slow_path"}
RECONNECT_NOISE = NOISE | {"link_cut", "session_lost", "peer_disconnect"}


def clock(guest):
    return int(guest.run("date +%s"))


class Fault:
    """One that is about to strike a path, or with none the whole session."""

    def __init__(self, t, cause, path=None):
        forget_history(t)
        self._cause, self._path = cause, path
        self._ctl = {side: GuestCtl(getattr(t, side)) for side in SIDES}
        self._start = {side: clock(getattr(t, side)) for side in SIDES}

    def _findings(self, side):
        return self._ctl[side].findings(f"--{side}", "--interval=0")

    def _its(self, findings, when):
        return [found for found in findings
                if pick(found, "when", "cause", "path") == (when, self._cause, self._path)]

    def is_named(self, side):
        wait_for(lambda: self._its(self._findings(side), "now"),
                 f"the {side}'s doctor to name {self._cause}", 30)

    def record(self, side):
        def recorded():
            self._ctl[side]("doctor", "--record", "--interval=0")
            return self._cause in self._ctl[side].guest.read(f"/run/rtrsctl/{side}")

        wait_for(recorded, f"the {side} to record {self._cause}", 30)

    def is_remembered(self):
        """With its time and path, as over, and with no other cause."""
        for side in SIDES:
            def healed():
                findings = self._findings(side)
                return [findings] * all(found["when"] == "earlier" for found in findings)

            findings, = wait_for(healed, f"the {side} to be healthy", 30)
            assert self._its(findings, "earlier"), findings
            causes = {found["cause"] for found in findings}
            assert causes <= {self._cause, *RECONNECT_NOISE}, findings
            found, now = self._its(findings, "earlier")[0], clock(self._ctl[side].guest)
            first, last = (datetime.fromisoformat(found[end]).timestamp()
                           for end in ("first", "last"))
            assert self._start[side] - SLACK_SECONDS <= first <= last <= now + SLACK_SECONDS, found


@quick_case(SINGLE, [replace(variant, client_params={**variant.client_params,
                                                     "heartbeat_timeout_ms": 6000})
                     for variant in (V2_CLIENT, NATIVE_CLIENT)])
def health(t):
    """Closing a session and opening it again is no fault."""
    forget_history(t)
    ctl, closed = GuestCtl(t.client), t.map()
    closed.unmap()
    wait_for(lambda: not t.server.exists(closed.server_dir), "the session to end")
    move_data(t.map(backing=closed.backing), reads=20, writes=20)
    assert {found["cause"] for found in ctl.findings("-i0")} <= NOISE, ctl.findings("-i0")
    wait_for(lambda: not (result := ctl.attempt("doctor", "-i1")).status
             and not result.stdout + result.stderr, "the doctor to say nothing")


@quick_case(SINGLE, [NATIVE_CLIENT])
def no_listener(t):
    path, _ = paths_of(t, t.map(paths=t.links[:1]))
    fault = Fault(t, "no_listener", path.name)
    t.server.rmmod("rnbd-server")
    fault.is_named("client")
    t.server.insmod("rnbd-server", dev_search_path="/")
    path.wait_for_state("up")
    fault.is_remembered()


@quick_case(SINGLE, [NATIVE_CLIENT])
def wrong_key(t):
    ctl, (path, other) = GuestCtl(t.client), paths_of(t, t.map())
    add_key(ctl, "server", "db:1")
    add_key(ctl, "client", "db:1", "ab" * 32)
    ctl("set", "auth_keys=db:1")
    fault = Fault(t, "wrong_key", path.name)
    assert "wrong_key" in ctl.error(Status.FAILED, "path", "reconnect", "s", path.name)
    fault.is_named("client")
    fault.is_named("server")
    add_key(ctl, "client", "db:1")
    path.wait_for_state("up")
    assert "no_key" in [found["cause"] for found in ctl.findings("--server", "-i0")]
    ctl("path", "reconnect", "s", other.name)
    fault.is_remembered()


@quick_case(SINGLE, [NATIVE_CLIENT])
def reached_limit(t):
    """The session that was refused leaves nothing in the client's sysfs."""
    t.map(paths=t.links[:1])
    full, refusal = Fault(t, "limit_reached"), Fault(t, "limit_reached", t.links[0].path())
    with configured(t, "server", max_sessions=1):
        fails_to_map(t, "second", "too_many_sessions")
        full.is_named("server")
        refusal.is_named("client")
    t.map("second", t.links[:1])
    refusal.is_remembered()


@quick_case(SINGLE, [NATIVE_CLIENT])
def stalled_backend(t):
    backend = StallingDisk(t.server)
    disk = t.map(paths=t.links[:1], backing=backend.dev)
    fault = Fault(t, "stalled_backend")
    with backend.stalled():
        read = t.client.spawn(f"dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct")
        for side in SIDES:
            fault.is_named(side)
            fault.record(side)
    read.wait()
    fault.is_remembered()


@quick_case(SINGLE, [NATIVE_CLIENT])
def missing_device(t):
    path, _ = paths_of(t, t.map())
    fault = Fault(t, "no_device", path.name)
    path.link.server.delete_device()
    fault.is_named("client")
    fault.is_named("server")
    path.link.server.add_device()
    path.wait_for_state("up")
    fault.is_remembered()


@quick_case(PAIR, [NATIVE_CLIENT])
def cut_link(t):
    shorten_heartbeats(t)
    path, _ = paths_of(t, t.map())
    fault = Fault(t, "link_cut", path.name)
    path.link.cut()
    fault.is_named("client")
    fault.is_named("server")
    path.link.heal()
    path.wait_for_state("up")
    fault.is_remembered()


@quick_case(PAIR, [NATIVE_CLIENT])
def slow_path(t):
    shorten_heartbeats(t)
    disk = t.map()
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 3_600_000)
    fault = Fault(t, "slow_path", t.links[1].path())
    t.links[1].delay(100)
    for side in SIDES:
        fault.is_named(side)
        fault.record(side)
    t.links[1].heal()
    fault.is_remembered()
