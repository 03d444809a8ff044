# SPDX-License-Identifier: GPL-2.0
"""A server admits nobody whom it was not told to, and puts out whoever has lost that right."""

import errno
from dataclasses import replace

from access import (add_key, assert_refused, configure, fails_to_map, keyring, remove_keys,
                    secret_of, share_key, watch_user)
from diagnostics import SERVER, counts, logged_drops
from lab import PAIR, RELEASED, SINGLE, Variant, case, ram_disk, wait_for
from paths import paths_of
from variants import ANY_PROTOCOL, NATIVE_CLIENT, SHORT, V2_CLIENT, mixed, quick_case
from workloads import round_trip

NO_SETTINGS = Variant(server_params={**SHORT, "allow": None}, name="bare")
# Far less than any timeout that could end a session.
PROMPTLY = 8


def map_small(t, session, links=None):
    return t.map(session, links or t.links[:1], ram_disk(t.server, 1))


def assert_put_out(t, disk):
    """It is told, so that its I/O fails at once."""
    wait_for(lambda: not t.server.exists(disk.server_dir), f"{disk.session} to end", PROMPTLY)
    t.client.wait_for(f"/sys/block/{disk.name}/rnbd/state", "closed", PROMPTLY)


def as_possessor(t, command):
    t.server.run(f"keyctl session - sh -ec 'keyctl link {keyring(t, 'server')} @s; "
                 f"keyctl {command}'")


@case(SINGLE, kernels=["6.12"], variants=[NO_SETTINGS], load=None)
def nobody_until_told(t):
    """Not even the machine itself gets in."""
    mark = t.server.mark()
    t.load()
    watch_user(t)
    assert assert_refused(t, "not_configured") == errno.EACCES
    fails_to_map(t, "again", "make a key there, with rtrsctl export")
    configure(t, "client", protocol="v2")
    assert_refused(t, "not_configured", "old")
    t.server.rmmod("rnbd-server")
    t.load_rnbd_server()
    assert len([line for line in t.server.dmesg(mark) if "admits nobody" in line]) == 1

    configure(t, "server", allow="any")
    round_trip(map_small(t, "s"), 1)


@quick_case(SINGLE, [NO_SETTINGS, ANY_PROTOCOL])
def a_key_is_required(t):
    """With a rule or without. The loss of the last key does not open the server."""
    watch_user(t)
    serials = share_key(t, "db:1")
    assert_refused(t, "auth_required")
    configure(t, "client", auth_keys="db:1 name=db")
    round_trip(map_small(t, "db"), 1)
    remove_keys(t, serials)
    wait_for(lambda: not t.server.exists("/sys/class/rtrs-server/db"), "the session to end")
    t.client.write("/sys/block/rnbd0/rnbd/unmap_device", "force")
    assert_refused(t, "auth_required")

    add_key(t, "server", "db:1")
    configure(t, "server", allow="any", require_auth=0)
    round_trip(map_small(t, "keyless"), 1)


@quick_case(SINGLE, [ANY_PROTOCOL])
def losing_a_key(t):
    """However it goes, and though its identity has another that the client lacks."""
    ways = {
        "unlinked": lambda name, serial: remove_keys(t, {"server": serial}),
        "revoked": lambda name, serial: as_possessor(t, f"revoke {serial}"),
        "expired": lambda name, serial: as_possessor(t, f"timeout {serial} 1"),
        "replaced": lambda name, serial: add_key(t, "server", name, secret_of("another")),
    }
    configure(t, "client", auth_keys=";".join(f"{way}:1 name={way}" for way in (*ways, "kept")))
    serials = {way: share_key(t, f"{way}:1")["server"] for way in (*ways, "kept")}
    disks = {way: map_small(t, way) for way in serials}
    add_key(t, "server", "revoked:2")
    # The same secret again, as at every reload.
    add_key(t, "server", "kept:1")

    for way, lose in ways.items():
        lose(f"{way}:1", serials[way])
    for way in ways:
        assert_put_out(t, disks[way])
    assert counts(t.server, f"{SERVER}/drops")["revoked"] == len(ways)
    assert paths_of(t, disks["kept"])[0].outage is None
    round_trip(disks["kept"], 1)


@case(PAIR, kernels=["6.12"], variants=[replace(ANY_PROTOCOL, client=RELEASED)], soak=True)
def rotation_with_a_released_client(t):
    """It cannot be challenged again, so it connects anew. Its user notices nothing."""
    old = share_key(t, "host:1")
    configure(t, "client", auth_keys="host:1")
    disk = t.map()
    fio = t.start_load(disk)
    share_key(t, "host:2")
    configure(t, "client", auth_keys="host:2")
    remove_keys(t, old)
    for link in t.links:
        t.server.wait_for(f"{disk.server_path(link)}/auth_key", "host:2")
    disk.wait_for_io()
    fio.stop()


@quick_case(SINGLE, [NATIVE_CLIENT, *mixed([V2_CLIENT])])
def losing_a_rule(t):
    """A session keeps the paths that still have one. It may return when its rule does."""
    first, second = t.links
    stays, goes = map_small(t, "stays", t.links), map_small(t, "goes")
    mark = t.server.mark()
    configure(t, "server", allow=f"{second.client.address()}; {first.client.address()} name=stays")
    assert_put_out(t, goes)
    assert {name for name, _, reason in logged_drops(t.server, mark, "server")
            if reason == "revoked"} == {"goes"}

    configure(t, "server", allow=second.client.address())
    lost, kept = paths_of(t, stays)
    wait_for(lambda: not lost.connected, "the path to go", PROMPTLY)
    round_trip(stays, 1)
    assert kept.outage is None

    configure(t, "server", allow="any")
    t.client.wait_for(f"/sys/block/{goes.name}/rnbd/state", "open")
