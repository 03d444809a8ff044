# SPDX-License-Identifier: GPL-2.0
"""Each way to lose a path leaves its own reason: logged once, traced, counted and kept."""

import errno

from diagnostics import (SERVER, clear_trace, counts, ends, events, last_error, logged_drops,
                         read_trace, recent_drops, start_trace)
from lab import MAP_DEVICE, PAIR, SINGLE, case, ram_disk, wait_for
from paths import shorten_heartbeats
from peers import PEER_PORT, RNBD_PORT, BadClient, BadServer, outcome
from variants import ANY_PROTOCOL, PROTOCOL_NAMES

# The reason for which our server turns the peer away, and the errno if it is in the CM's reject.
REFUSALS = {
    ("v2", "wrong-magic"): ("bad_connect", errno.ECONNRESET),
    ("v2", "cid-out-of-range"): ("bad_connect", errno.ECONNRESET),
    ("v2", "unknown-session"): ("unknown_session", errno.ENXIO),
    ("v2", "duplicate-path"): ("duplicate_path", errno.EEXIST),
    ("v2", "stale-attempt"): ("stale_attempt", errno.ECONNRESET),
    ("v2", "bad-name"): ("bad_name", None),
    ("v2", "name-in-use"): ("name_in_use", None),
    ("native", "unknown-protocol"): ("protocol_mismatch", errno.EPROTONOSUPPORT),
    ("native", "unknown-session"): ("unknown_session", errno.ENXIO),
    ("native", "duplicate-path"): ("duplicate_path", errno.EEXIST),
    ("native", "stale-attempt"): ("stale_attempt", errno.ECONNRESET),
    ("native", "bad-name"): ("bad_name", None),
    ("native", "name-in-use"): ("name_in_use", None),
    ("native", "older-epoch"): ("superseded", None),
}

# The reason for which our client does not get a path from the peer, and add_path's errno.
FAILED_CONNECTS = {
    "reject": ("rejected", errno.EBUSY),
    "other-depth": ("parameter_mismatch", errno.ECONNABORTED),
    "other-instance": ("session_lost", errno.ECONNABORTED),
}


class Watch:
    """What the log, the trace and the server's records gain from now on."""

    def __init__(self, t):
        self._t = t
        self._marks = {guest: guest.mark() for guest in t.guests}
        self._server_counts = counts(t.server, f"{SERVER}/drops")
        t.each(clear_trace)

    def _reported(self, guest, side):
        """The drops of one side, which the log and the trace must agree on."""
        logged = logged_drops(guest, self._marks[guest], side)
        traced = [(event.session, event.ends, event.fields.split()[0].removeprefix("reason="))
                  for event in events(read_trace(guest)) if event.side == side]
        assert sorted(logged) == sorted(traced), (logged, traced)
        return logged

    def client_reported(self, *expected):
        """Each expectation is a session's name, a link and a reason."""
        def reported():
            """A drop is logged first, and then traced."""
            return sum(event.side == "client" for event in events(read_trace(self._t.client)))

        wait_for(lambda: reported() >= len(expected), "the client's drops")
        seen = self._reported(self._t.client, "client")
        assert sorted(seen) == sorted((name, ends(link), why) for name, link, why in expected), seen

    def server_reported(self, *expected):
        """The same. The name is None where the server may not have learnt it."""
        def counted():
            new = counts(self._t.server, f"{SERVER}/drops") - self._server_counts
            return new.total() >= len(expected) and new

        counted = wait_for(counted, "the server's drops")
        assert sorted(counted.elements()) == sorted(why for _, _, why in expected), counted
        seen = self._reported(self._t.server, "server")
        assert sorted(seen) == sorted(recent_drops(self._t.server)[:len(expected)]), seen
        for name, link, why in expected:
            assert any(drop == (name or drop[0], ends(link), why) for drop in seen), seen


def trace_drops(t):
    for guest in t.guests:
        start_trace(t, guest, "path_drop", "refuse")


def map_with(t, protocol):
    """A session named after its protocol, which stays down when it is dropped."""
    t.client.write("/sys/module/rtrs_client/parameters/protocol", protocol)
    t.client.write("/sys/module/rtrs_client/parameters/resume_timeout_ms", 0)
    disk = t.map(protocol)
    assert t.client.read(f"{disk.client_dir}/protocol") == f"{protocol}\n"
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    return disk


def client_kept(t, disk, link, reason):
    path = disk.client_path(link)
    assert (seen := last_error(t.client, path)) == reason, seen
    assert (seen := +counts(t.client, f"{path}/stats/drops")) == {reason: 1}, seen


@case(SINGLE, variants=[ANY_PROTOCOL])
def administrator(t):
    trace_drops(t)
    first, second = t.links
    for name in PROTOCOL_NAMES:
        disk = map_with(t, name)
        watch = Watch(t)
        t.client.write(f"{disk.client_path(first)}/disconnect", 1)
        watch.client_reported((name, first, "admin_disconnect"))
        watch.server_reported((name, first, "peer_disconnect"))
        client_kept(t, disk, first, "admin_disconnect")
        assert last_error(t.client, disk.client_path(second)) is None

        watch = Watch(t)
        t.server.write(f"{disk.server_path(second)}/disconnect", 1)
        watch.client_reported((name, second, "peer_disconnect"))
        wait_for(lambda: not t.server.exists(disk.server_dir), "the session's directory to go")
        watch.server_reported((name, second, "admin_disconnect"))
        client_kept(t, disk, second, "peer_disconnect")

        t.client.write(f"{disk.client_path(second)}/stats/drops", 1)
        assert not counts(t.client, f"{disk.client_path(second)}/stats/drops").total()


def server_refuses(t, peer, protocol, scenario, reason, error):
    watch = Watch(t)
    peer.play(protocol, scenario)
    assert not error or f"rejected {-error}" in peer.lines(), peer.lines()
    link = t.links[scenario in ("duplicate-path", "stale-attempt")]
    watch.server_reported((None, link, reason),
                          (f"{protocol}-{scenario}", t.links[1], "peer_disconnect"))


def client_is_refused(t, peer, scenario, reason, error):
    watch = Watch(t)
    with peer.adding_path(scenario) as seen:
        assert seen == error, seen
    watch.client_reported((peer.disk.session, t.links[0], reason))


def open_fails(t, port, reason, error):
    watch = Watch(t)
    seen = t.client.write_errno(MAP_DEVICE, f"sessname=refused dest_port={port} "
                                            f"path={t.links[0].path()} device_path=/any")
    assert seen == error, seen
    watch.client_reported(("refused", t.links[0], reason))
    return watch


@case(SINGLE, variants=[ANY_PROTOCOL])
def rejections_and_protocol_errors(t):
    trace_drops(t)
    peer = BadClient(t, ram_disk(t.server))
    for (protocol, scenario), expected in REFUSALS.items():
        yield outcome(f"reasons.server_refuses:{protocol}:{scenario}",
                      server_refuses, t, peer, protocol, scenario, *expected)
    server_refuses(t, peer, "native", "unknown-type", "protocol_error", None)

    open_fails(t, PEER_PORT, "no_listener", errno.ECONNRESET)
    peer = BadServer(t, "native")
    with peer.mapped():
        for scenario, expected in FAILED_CONNECTS.items():
            yield outcome(f"reasons.client_is_refused:{scenario}",
                          client_is_refused, t, peer, scenario, *expected)
        watch = Watch(t)
        with peer.dropped_path("unknown-type"):
            watch.client_reported((peer.disk.session, t.links[0], "protocol_error"))
            client_kept(t, peer.disk, t.links[0], "protocol_error")

    t.client.write("/sys/module/rtrs_client/parameters/protocol", "v2")
    t.server.write("/sys/module/rtrs_server/parameters/protocol", "native")
    watch = open_fails(t, RNBD_PORT, "rejected", errno.EPROTONOSUPPORT)
    watch.server_reported((None, t.links[0], "protocol_mismatch"))


@case(PAIR, variants=[ANY_PROTOCOL])
def carrier_and_black_hole(t):
    """Both faults and both protocols at once, since each takes the heartbeat's whole timeout."""
    trace_drops(t)
    shorten_heartbeats(t, 8000)
    disks = [map_with(t, protocol) for protocol in PROTOCOL_NAMES]
    reasons = dict(zip(t.links, ("link_down", "heartbeat_timeout")))
    expected = [(disk.session, link, reasons[link]) for disk in disks for link in t.links]
    watch = Watch(t)
    t.links[0].unplug()
    t.links[1].cut()
    watch.client_reported(*expected)
    watch.server_reported(*expected)
    for disk in disks:
        for link in t.links:
            client_kept(t, disk, link, reasons[link])


@case(PAIR, variants=[ANY_PROTOCOL])
def device_removal(t):
    """The links are cut first, so that only the end that loses its device hears of it."""
    trace_drops(t)
    disks = [map_with(t, protocol) for protocol in PROTOCOL_NAMES]
    first, second = t.links
    watch = Watch(t)
    first.cut(to=first.server)
    second.cut(to=second.client)
    first.client.delete_device()
    second.server.delete_device()
    watch.client_reported(*((disk.session, first, "device_removal") for disk in disks))
    watch.server_reported(*((disk.session, second, "device_removal") for disk in disks))
    for disk in disks:
        client_kept(t, disk, first, "device_removal")
        # Unmapping would wait for this path's heartbeat timeout.
        t.client.write(f"{disk.client_path(second)}/disconnect", 1)
