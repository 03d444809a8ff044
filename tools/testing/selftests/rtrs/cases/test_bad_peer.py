# SPDX-License-Identifier: GPL-2.0
"""A peer that breaks the protocol loses its path, and nothing else is harmed.

The peer itself checks that it was disconnected, and that its session's other path still works.
"""

import errno
from contextlib import nullcontext

from diagnostics import SERVER, StallingDisk, counts, ends, last_error, logged_drops, recent_drops
from lab import SINGLE, case, wait_for
from peers import CONTENT, BadClient, BadServer, healthy_session, outcome
from variants import ANY_PROTOCOL, PROTOCOL_NAMES

MALFORMED_REQUESTS = {
    "v2": """short-info id-out-of-range offset-out-of-range header-past-end unknown-type
             unknown-immediate user-message-too-long two-descriptors read-too-long""",
    "native": """request-before-hello second-hello short-message unknown-type records-past-end
                 exceed-credits slot-out-of-range unknown-flag inline-too-long region-too-long
                 admin-too-long
                 data-missing user-message-missing reply-to-server""",
}
IN_FLIGHT = {"v2": "id-in-flight", "native": "slot-in-flight"}

# The session's stale_requests and repeated_requests after each.
TOLERATED = {("v2", "correct"): (0, 0), ("native", "correct"): (0, 0),
             ("native", "stale-copies"): (2, 0), ("native", "next-attempt"): (0, 1)}

MALFORMED_HANDSHAKES = {
    "v2": "wrong-magic no-depth descriptors-missing too-many-chunks",
    "native": "wrong-magic no-depth unknown-feature",
}
MALFORMED_REPLIES = {
    "v2": "id-out-of-range id-idle unknown-type unknown-immediate key-for-other-id key-missing",
    "native": """short-message unknown-type records-past-end exceed-credits slot-out-of-range
                 slot-idle other-sequence other-attempt other-connection errno-out-of-range
                 data-unasked request-to-client""",
}


def server_drops_path(t, peer, protocol, scenario, meanwhile=nullcontext):
    with meanwhile():
        drops = peer.play(protocol, scenario)
    assert drops == {"protocol_error": 1}, drops
    latest = [drop[1:] for drop in recent_drops(t.server)[:2]]
    assert (ends(t.links[0]), "protocol_error") in latest, latest


def server_tolerates(t, peer, protocol, scenario):
    session = f"/sys/class/rtrs-server/{protocol}-{scenario}"
    before = counts(t.server, f"{SERVER}/drops")
    with peer.session(protocol, scenario):
        peer.expect("waiting to be disconnected")
        assert t.server.read(f"{session}/protocol") == f"{protocol}\n"
        seen = tuple(int(t.server.read(f"{session}/{kind}_requests"))
                     for kind in ("stale", "repeated"))
        assert seen == TOLERATED[protocol, scenario], seen
        assert counts(t.server, f"{SERVER}/drops") == before
        t.server.write(f"{session}/paths/{t.links[0].path()}/disconnect", 1)
    wait_for(lambda: not t.server.exists(session), "the session to end")
    wait_for(lambda: not t.server.exists("/sys/class/rnbd-server/ctl/devices/dm-0"),
             "the device to be closed")


@case(SINGLE, variants=[ANY_PROTOCOL])
def client(t):
    backend = StallingDisk(t.server)
    peer = BadClient(t, backend.dev)
    with healthy_session(t):
        for protocol, scenario in TOLERATED:
            yield outcome(f"bad_peer.client:{protocol}:{scenario}",
                          server_tolerates, t, peer, protocol, scenario)
        for protocol in PROTOCOL_NAMES:
            for scenario in MALFORMED_REQUESTS[protocol].split():
                yield outcome(f"bad_peer.client:{protocol}:{scenario}",
                              server_drops_path, t, peer, protocol, scenario)
            yield outcome(f"bad_peer.client:{protocol}:{IN_FLIGHT[protocol]}", server_drops_path,
                          t, peer, protocol, IN_FLIGHT[protocol], backend.stalled)


def client_exchanges(t, peer):
    """The peer checks what is written."""
    path = peer.disk.client_path(t.links[0])

    def both_ways():
        for size in (4096, len(CONTENT)):
            t.client.write(peer.disk.dev, CONTENT[:size])
        peer.read_disk()
        reads, _, writes, *_ = map(int, t.client.read(f"{path}/stats/rdma").split())
        return reads and writes

    with peer.adding_path("correct") as error:
        assert not error, error
        wait_for(both_ways, "reads and writes on the new path")
        assert last_error(t.client, path) is None


def client_gives_up(t, peer, scenario):
    mark = t.client.mark()
    with peer.adding_path(scenario) as error:
        assert error == errno.ECONNRESET, error
    drops = [drop[2] for drop in logged_drops(t.client, mark, "client")]
    assert drops == ["protocol_error"], drops


def client_drops_path(t, peer, scenario):
    with peer.dropped_path(scenario) as path:
        assert (reason := last_error(t.client, path)) == "protocol_error", reason


@case(SINGLE, variants=[ANY_PROTOCOL])
def server(t):
    with healthy_session(t):
        for protocol in PROTOCOL_NAMES:
            peer, name = BadServer(t, protocol), f"bad_peer.server:{protocol}"
            with peer.mapped():
                assert t.client.read(f"{peer.disk.client_dir}/protocol") == f"{protocol}\n"
                yield outcome(f"{name}:correct", client_exchanges, t, peer)
                for scenario in MALFORMED_HANDSHAKES[protocol].split():
                    yield outcome(f"{name}:{scenario}", client_gives_up, t, peer, scenario)
                for scenario in MALFORMED_REPLIES[protocol].split():
                    yield outcome(f"{name}:{scenario}", client_drops_path, t, peer, scenario)
                assert last_error(t.client, peer.disk.client_path(t.links[1])) is None
