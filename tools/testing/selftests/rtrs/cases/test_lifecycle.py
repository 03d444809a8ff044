# SPDX-License-Identifier: GPL-2.0
"""The session's state table at work: what each event does, on both sides."""

import errno

from diagnostics import (SERVER, clear_trace, events, fields_of, logged_drops, read_trace,
                         start_trace)
from lab import MAP_DEVICE, PAIR, SINGLE, ram_disk, wait_for
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, by_hand, mixed, quick_case, shallow
from workloads import round_trip


class Story:
    """The states that sessions enter, from one look to the next."""

    def __init__(self, t):
        self._t = t
        for guest in t.guests:
            start_trace(t, guest, "sess_state")

    def _entered(self, side):
        return " ".join(event.fields.split()[-1] for event in
                        events(read_trace(getattr(self._t, side))) if event.side == side)

    def goes(self, **expected):
        for side, states in expected.items():
            wait_for(lambda: len(self._entered(side)) >= len(states), f"{side}: {states}", 60)
        seen = {side: self._entered(side) for side in expected}
        assert seen == expected, seen
        self._t.each(clear_trace)


def rnbd_state(disk):
    return disk.client.read(f"/sys/block/{disk.name}/rnbd/state").strip()


@quick_case(SINGLE, by_hand(mixed(shallow([NATIVE, NATIVE_ON_SIW]))))
def with_resume(t):
    story = Story(t)
    t.client.write("/sys/module/rtrs_client/parameters/resume_timeout_ms", 3_600_000)
    disk = t.map(backing=ram_disk(t.server, 1))
    first, second = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    t.client.write(f"{second.client_dir}/remove_path", 1)
    story.goes(client="opening up", server="up")

    first.drop_at_server()
    story.goes(client="resuming", server="resuming")
    first.reconnect()
    story.goes(client="up", server="up")

    # An administrator's disconnect ends the epoch, and its goodbye spares the server the wait.
    t.client.write(f"{first.client_dir}/disconnect", 1)
    assert rnbd_state(disk) == "closed"
    story.goes(client="lost down", server="closed")
    first.reconnect()
    wait_for(lambda: rnbd_state(disk) == "open", "RNBD to open the disk again")
    story.goes(client="up", server="up")

    t.server.write(f"{disk.server_dir}/evict", 1)
    story.goes(client="evicting evicted", server="closed")
    assert rnbd_state(disk) == "closed"
    first.reconnect()
    story.goes(client="down up", server="up")

    # A shorter timeout reaches a wait that has begun. The server still has the session then.
    first.drop_at_server()
    story.goes(client="resuming", server="resuming")
    t.client.write(f"{disk.client_dir}/resume_timeout_ms", 1)
    story.goes(client="lost down", server="")
    first.reconnect()
    story.goes(client="up", server="closed up")

    disk.wait_for("rnbd/state", "open")
    round_trip(disk, 1)
    disk.unmap()
    story.goes(client="closed", server="closed")
    wait_for(lambda: t.server.read(f"{SERVER}/sessions") == "0\n", "the session to be freed")


@quick_case(SINGLE, by_hand(mixed(shallow([V2]))))
def without_resume(t):
    story = Story(t)
    disk = t.map(paths=t.links[:1], backing=ram_disk(t.server, 1))
    path, _ = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    story.goes(client="opening up", server="up")
    path.drop_at_server()
    story.goes(client="lost down", server="closed")
    assert rnbd_state(disk) == "closed"
    path.reconnect()
    story.goes(client="up", server="up")
    disk.wait_for("rnbd/state", "open")
    round_trip(disk, 1)


@quick_case(PAIR, shallow([NATIVE]))
def an_open_that_loses_its_first_path(t):
    """It fails at once, though its second path would wait half a minute for an answer."""
    story = Story(t)
    first, second = t.links
    mark = t.client.mark()
    t.client.run(f"ping -c 1 {second.server.ip4}")
    second.cut()
    opening = t.client.start_write(
        MAP_DEVICE, f"sessname=s path={first.path()} path={second.path()} device_path=/any")
    story.goes(client="opening", server="up")
    wait_for(lambda: f"dst-addr {second.server.ip4}" in t.client.run("rdma resource show cm_id"),
             "the second path to begin")
    t.server.write(f"/sys/class/rtrs-server/s/paths/{first.path()}/disconnect", 1)
    story.goes(client="closed")
    try:
        opening.result()
    except OSError as error:
        assert error.errno == errno.ECONNABORTED, error
    else:
        raise AssertionError("the map succeeded")
    assert [why for _, _, why in logged_drops(t.client, mark, "client")] == [
        "peer_disconnect", "session_lost"]


@quick_case(SINGLE, shallow([NATIVE]))
def a_session_that_never_came_up_goes(t):
    story = Story(t)
    t.server.write("/sys/module/rtrs_server/parameters/allow", "any name=other")
    line = f"sessname=s path={t.links[0].path()} device_path=/any"
    assert t.client.write_errno(MAP_DEVICE, line) == errno.EACCES
    story.goes(client="closed", server="closed")
    assert fields_of(t.server, f"{SERVER}/recent_drops") == (
        "name_not_allowed", "server", "handshake")
    wait_for(lambda: t.server.read(f"{SERVER}/sessions") == "0\n", "the session to be freed")


@quick_case(PAIR, by_hand(shallow([NATIVE, NATIVE_ON_SIW])))
def a_goodbye_names_the_reason_on_every_path(t):
    disk = t.map()
    mark = t.client.mark()
    t.server.write(f"{disk.server_dir}/evict", 1)
    for path in paths_of(t, disk):
        path.wait_for_state("waiting")
        assert fields_of(t.client, f"{path.client_dir}/last_outage") == ("evicted", "server", "up")
    assert [why for _, _, why in logged_drops(t.client, mark, "client")] == ["evicted"] * 2

    # Each path is tried again, once an administrator has asked for one.
    first, second = paths_of(t, disk)
    first.reconnect()
    second.wait_for_state("up", 60)
    disk.unmap()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the server's session to go")
    assert fields_of(t.server, f"{SERVER}/recent_drops") == ("closed", "client", "up")


@quick_case(PAIR, by_hand(shallow([NATIVE])))
def one_goodbye_ends_every_path(t):
    disk = t.map()
    first, second = paths_of(t, disk)
    first.link.cut()
    t.server.write(f"{disk.server_dir}/evict", 1)
    second.wait_for_state("waiting")
    assert (first.outage, second.outage) == ("evicted", "evicted")


@quick_case(PAIR, by_hand(shallow([NATIVE])))
def a_refusal_yields_to_a_path_that_is_up(t):
    """Anyone could send a refusal. This one is true, but counts only once both paths are lost."""
    disk = t.map()
    first, second = paths_of(t, disk)
    t.client.write(f"{second.client_dir}/disconnect", 1)
    first.link.cut()
    t.server.write(f"{disk.server_dir}/evict", 1)
    assert t.client.write_errno(f"{second.client_dir}/reconnect", 1) == errno.ENOTCONN
    wait_for(lambda: "evicted" in fields_of(t.client, f"{second.client_dir}/last_error"),
             "a refusal")
    assert first.outage != "evicted"
    first.link.heal()
    t.client.wait_for(f"{disk.client_dir}/evicted", "1")


@quick_case(PAIR, shallow([NATIVE]))
def reconnect_replaces_an_automatic_attempt(t):
    """On a dead link, one of those is nearly always under way."""
    disk = t.map()
    path, _ = paths_of(t, disk)
    path.link.lose_cm_messages(path.link.client)
    path.drop_at_server()
    path.wait_for_state("connecting")
    path.link.heal()
    t.client.write(f"{path.client_dir}/reconnect", 1)
    assert path.connected


@quick_case(SINGLE, shallow([NATIVE]))
def a_refusal_has_the_servers_code(t):
    disk = t.map(paths=t.links[:1])
    path, _ = paths_of(t, disk)
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    t.server.write("/sys/module/rtrs_server/parameters/closed", 1)
    assert t.client.write_errno(f"{path.client_dir}/reconnect", 1) == errno.ENOTCONN
    assert fields_of(t.client, f"{path.client_dir}/last_outage") == (
        "admin_reconnect", "client", "up")
    assert fields_of(t.client, f"{path.client_dir}/last_error") == (
        "server_closed", "server", "connect")
    assert "code=server_closed side=server step=connect" in t.server.read(f"{SERVER}/recent_drops")
    t.client.write(f"{path.client_dir}/disconnect", 1)
