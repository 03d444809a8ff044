# SPDX-License-Identifier: GPL-2.0
"""Keys and the allow list: who gets in, and what the others are told."""

import errno

from access import (SIDES, add_key, assert_refused, configure, configured, fails_to_map, keyring,
                    parameter, remove_keys, secret_of, server_counts, sessions_told, share_key,
                    watch_user)
from diagnostics import SERVER, clear_trace, counts, read_trace, start_trace
from lab import ALL_KERNELS, MAINLINE, PAIR, SINGLE, Variant, case, ram_disk, wait_for
from paths import paths_of
from peers import PEER_PORT, BadClient, Peer, outcome
from variants import ANY_ON_SIW, ANY_PROTOCOL, SHORT, mixed, quick_case
from workloads import round_trip

LOADED_CLOSED = Variant(server_params={**SHORT, "closed": 1, "require_auth": 1}, name="closed")

# What the peer tries as a client, and the reason for which a path then goes.
CLIENT_SCENARIOS = {
    "replace-with-key": "replaced",
    "replace-without-key": "wrong_identity",
    "replace-as-other": "wrong_identity",
    "replace-by-earlier": "stale_attempt",
    "outdate-without-key": "name_in_use",
    "outdate-as-other": "name_in_use",
    "planted-session": "wrong_identity",
    "replayed-proof": "replayed_proof",
    "altered-offer": "downgrade",
    "altered-accept": "downgrade",
    "altered-features": "downgrade",
    "relayed-proof": "downgrade",
    "other-name": "wrong_identity",
    "slow-reader": "wrong_identity",
    "unasked-proof": "protocol_error",
    "short-proof": "protocol_error",
    "endless-key-name": "protocol_error",
}
SERVER_SCENARIOS = {
    "falls-back-to-v2": "auth_unsupported",
    "no-challenge": "downgrade",
    "short-challenge": "protocol_error",
    "reflected-proof": "wrong_key",
}


def assert_keys(t, disk, *names):
    """Both ends show these keys for the two paths."""
    for link, name in zip(t.links, names):
        for guest, path in ((t.client, disk.client_path(link)), (t.server, disk.server_path(link))):
            assert (shown := guest.read(f"{path}/auth_key")) == f"{name}\n", (path, shown)


def identity(t, disk):
    return t.server.read(f"{disk.server_dir}/identity").strip()


def assert_admitted(t, session, links):
    clear_trace(t.server)
    disk = t.map(session, links, ram_disk(t.server, 1))
    assert sessions_told(t) == 1
    round_trip(disk, 1)
    return disk


@quick_case(SINGLE, [LOADED_CLOSED])
def refusals(t):
    """From a server that is loaded closed, by one mistake after another, to a session."""
    def refused(reason, *args):
        assert (error := assert_refused(t, reason, *args)) == errno.EACCES, (reason, error)

    first, second = t.links
    watch_user(t)
    refused("server_closed")
    configure(t, "server", closed=0, allow=f"{first.client.address()} identity=db name=db-*")
    refused("address_not_allowed", "db-1", [second])
    refused("auth_required", "db-1")
    with configured(t, "client", protocol="v2"):
        refused("auth_unsupported", "db-1")

    configure(t, "client", auth_keys="web:1 name=db-web; db:1")
    assert fails_to_map(t, "db-1", "unknown_key (no such key here: db:1") == errno.EACCES
    add_key(t, "client", "db:1")
    refused("unknown_key", "db-1")
    add_key(t, "server", "db:1", secret_of("another"))
    refused("wrong_key", "db-1")
    add_key(t, "server", "db:1")
    refused("name_not_allowed", "web-1")
    share_key(t, "web:1")
    refused("name_not_allowed", "db-web")

    disk = assert_admitted(t, "db-1", [first])
    assert_keys(t, disk, "db:1")
    assert identity(t, disk) == "db"


@quick_case(SINGLE, [ANY_PROTOCOL])
def allow_list_alone(t):
    """It needs no keys, so it serves v2.0 too. A bad list changes nothing."""
    first, second = t.links
    rules = f"{first.client.address(6)} name=six;\nIP:{second.client.ip4}/32"
    watch_user(t)
    configure(t, "client", protocol="v2")
    configure(t, "server", allow=f" {rules}\r\n")

    for text, error in (("any; ip:192.0.2.1/24", errno.EINVAL), ("\n", errno.EINVAL),
                        ("any;" * 2000, errno.E2BIG)):
        mark = t.server.mark()
        assert t.server.write_errno(parameter("server", "allow"), text) == error, text
        assert len(log := t.server.dmesg(mark)) == 1 and "allow: refused" in log[0], log
    assert t.server.read(parameter("server", "allow")) == f"{rules}\n"

    assert_refused(t, "address_not_allowed", "six", [first])
    clear_trace(t.server)
    with server_counts(t, "name_not_allowed"):
        fails_to_map(t, "seven", "path dropped", [first.path(6)])
    assert not sessions_told(t)
    disk = assert_admitted(t, "six", [first.path(6), second])

    disk.unmap()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the session to end")
    configure(t, "server", allow="none")
    assert_refused(t, "not_configured", "eight", [second])
    share_key(t, "host:1")
    assert_refused(t, "address_not_allowed", "nine", [second])


@quick_case(SINGLE, [ANY_PROTOCOL])
def rotation(t):
    """From no key to one, and on to the next, under load. Only our reconnects drop a path."""
    def reconnect(path):
        t.client.write(f"{path.client_dir}/reconnect", 1)
        path.wait_for_traffic(2)

    disk = t.map()
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    first, second = paths = paths_of(t, disk)
    fio = t.start_load(disk, iodepth=4, bsrange="4k-36k")

    old = share_key(t, "host:1")
    configure(t, "client", auth_keys="host:1")
    reconnect(first)
    assert_keys(t, disk, "host:1", "none")
    assert identity(t, disk) == "none"
    reconnect(second)
    assert identity(t, disk) == "host"
    configure(t, "server", require_auth=1)

    share_key(t, "host:2")
    configure(t, "client", auth_keys="host:2")
    remove_keys(t, old)
    for path in paths:
        t.server.wait_for(f"{path.server_dir}/auth_key", "host:2")
        path.wait_for_traffic(2)
    assert_keys(t, disk, "host:2", "host:2")
    fio.stop()
    for path in paths:
        seen = +counts(t.client, f"{path.client_dir}/stats/drops")
        assert seen == {"admin_reconnect": 1}, seen

    add_key(t, "client", "host:1")
    configure(t, "client", auth_keys="host:1")
    assert_refused(t, "unknown_key")


def client_plays(t, peer, scenario, reason):
    """The user hears of the sibling's session, and of the owner's if there is one."""
    clear_trace(t.server)
    with server_counts(t, reason), peer.session("native", scenario):
        pass
    owned = scenario.startswith(("replace", "outdate", "planted", "replayed"))
    assert sessions_told(t) == 1 + owned


def server_plays(t, peer, scenario, reason):
    link = t.links[0]
    with peer.playing("server", "native", scenario, link.server.ip4, PEER_PORT):
        peer.expect("listening")
        fails_to_map(t, scenario, f"path dropped: {reason} ", [], dest_port=PEER_PORT,
                     path=link.path())


@quick_case(SINGLE, mixed([ANY_PROTOCOL]))
def impostors(t):
    """Under an RNBD that does not let two identities share a session name."""
    watch_user(t)
    configure(t, "server", require_auth=0)
    add_key(t, "server", "other:1")
    share_key(t, "owner:1")
    configure(t, "client", auth_keys="owner:1")
    peer = BadClient(t, "/dev/any")
    for scenario, reason in CLIENT_SCENARIOS.items():
        yield outcome(f"access.impostors:client:{scenario}",
                      client_plays, t, peer, scenario, reason)
    peer = Peer(t.client)
    for scenario, reason in SERVER_SCENARIOS.items():
        yield outcome(f"access.impostors:server:{scenario}",
                      server_plays, t, peer, scenario, reason)


@quick_case(SINGLE, [ANY_PROTOCOL])
def tickets(t):
    """A connection joins a path only with a ticket from its handshake, and each is good once."""
    configure(t, "server", require_auth=0)
    add_key(t, "server", "owner:1")
    with BadClient(t, "/dev/any").session("native", "tickets"):
        pass
    drops = counts(t.server, f"{SERVER}/drops")
    assert (drops["bad_connect"], drops["stale_attempt"]) == (3, 4), +drops


@quick_case(SINGLE, [ANY_PROTOCOL])
def lean_control_connection(t):
    configure(t, "server", require_auth=0)
    add_key(t, "server", "owner:1")
    assert BadClient(t, "/dev/any").play("native", "long-lean-read") == {"protocol_error": 1}
    assert "too much inline data" in t.server.read(f"{SERVER}/recent_drops")


@case(SINGLE, kernels=ALL_KERNELS, variants=[ANY_PROTOCOL, ANY_ON_SIW], soak=True)
def secrets(t):
    """A key works over IPv4 and IPv6 until it is revoked, and its secret shows nowhere."""
    secret, mark = secret_of("host:1"), t.server.mark()
    for name, text in ((secret, secret), ("host:1", secret[1:])):
        result = t.server.attempt(f"keyctl add rtrs {name} {text} {keyring(t, 'server')}")
        assert "Invalid argument" in result.stderr, result
    assert len(log := t.server.dmesg(mark)) == 2 and all("refused" in line for line in log), log

    start_trace(t, t.server)
    serials = share_key(t, "host:1")
    configure(t, "client", auth_keys="host:1")
    disk = t.map("s", [t.links[0], t.links[1].path(6)])
    assert identity(t, disk) == "host"
    round_trip(disk, 1)

    def as_possessor(side, command):
        return t.server.attempt(f"keyctl session - sh -ec 'keyctl link {keyring(t, side)} @s; "
                                f"keyctl {command} {serials[side]}'")

    for side in SIDES:
        assert (result := as_possessor(side, "pipe")).status and not result.stdout, result
    shown = t.server.run("grep -rs '' /proc/keys /sys/module/rtrs_*/parameters "
                         f"/sys/class/rtrs-*/s/ {SERVER} || true")
    shown += read_trace(t.server) + "\n".join(t.server.dmesg(mark))
    assert "host:1" in shown and secret[8:24] not in shown

    assert not as_possessor("server", "revoke").status
    assert_refused(t, "unknown_key")
    wait_for(lambda: not t.server.exists(disk.server_dir), "the session to end")


@case(PAIR, kernels=["6.12"], soak=True,
      variants=[Variant(client=MAINLINE, server_params=SHORT, name="mainline-ours")])
def mainline_client(t):
    """It is refused while keys are required, and can be let in by a rule of its own."""
    with configured(t, "server", require_auth=1), server_counts(t, "auth_unsupported"):
        try:
            t.map("refused", t.links[:1])
        except OSError:
            pass
    configure(t, "server", allow=f"any identity=*; {t.links[0].client.address()} name=old")
    assert identity(t, t.map("old", t.links[:1])) == "none"
