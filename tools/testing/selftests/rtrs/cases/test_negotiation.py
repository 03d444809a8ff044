# SPDX-License-Identifier: GPL-2.0
"""Which protocol a session gets, and why it may get none."""

import errno

from diagnostics import recent_drops
from lab import MAINLINE, OURS, PAIR, SIW, SINGLE, Variant, case, ram_disk, wait_for
from paths import paths_of
from variants import shallow
from workloads import round_trip

REFUSED_BY_SERVER = "rejected (the server's reason: protocol_mismatch"
REFUSED_ON_IWARP = "protocol_mismatch (v2 cannot run on iWARP"

# The client's parameter and the server's: the protocol, or what the client logs instead.
OVER_RXE = {
    ("auto", "auto"): "native",
    ("auto", "native"): "native",
    ("auto", "v2"): "v2",
    ("native", "auto"): "native",
    ("native", "native"): "native",
    ("native", "v2"): REFUSED_BY_SERVER,
    ("v2", "auto"): "v2",
    ("v2", "native"): REFUSED_BY_SERVER,
    ("v2", "v2"): "v2",
}
OVER_SIW = {
    ("auto", "auto"): "native",
    ("auto", "v2"): REFUSED_BY_SERVER,
    ("v2", "auto"): REFUSED_ON_IWARP,
    ("v2", "v2"): REFUSED_ON_IWARP,
}


def allow(guest, side, protocol):
    guest.write(f"/sys/module/rtrs_{side}/parameters/protocol", protocol)


def assert_protocol(t, disk, protocol):
    """Each end that is ours shows it."""
    for guest, directory in ((t.client, disk.client_dir), (t.server, disk.server_dir)):
        if guest.stack.name == OURS:
            assert (shown := guest.read(f"{directory}/protocol")) == f"{protocol}\n", shown


def assert_agreed(t, session, protocol):
    disk = t.map(session, t.links[:1], ram_disk(t.server, 1))
    assert_protocol(t, disk, protocol)
    round_trip(disk, 1)


def refusal(t, session):
    """The errno of a map that must fail, and leave no session."""
    try:
        t.map(session, t.links[:1], "/dev/any")
    except OSError as error:
        assert not t.client.exists(f"/sys/class/rtrs-client/{session}")
        return error.errno
    raise AssertionError(f"{session} was not refused")


def assert_client_explains(t, session, words):
    mark = t.client.mark()
    assert (error := refusal(t, session)) == errno.EPROTONOSUPPORT, (session, error)
    log = t.client.dmesg(mark)
    assert any(f"client {session} " in line and words in line for line in log), log


def mismatches(t):
    """How many connects the server has refused for their protocol."""
    return [reason for _, _, reason in recent_drops(t.server)].count("protocol_mismatch")


def try_pairings(t, outcomes):
    for (client, server), outcome in outcomes.items():
        allow(t.client, "client", client)
        allow(t.server, "server", server)
        session, before = f"{client}-{server}", mismatches(t)
        if outcome in (REFUSED_BY_SERVER, REFUSED_ON_IWARP):
            assert_client_explains(t, session, outcome)
        else:
            assert_agreed(t, session, outcome)
        assert mismatches(t) - before == (outcome == REFUSED_BY_SERVER), session


@case(SINGLE, kernels=["6.12"], variants=shallow([Variant(name="rxe")]))
def pairings(t):
    try_pairings(t, OVER_RXE)


@case(SINGLE, variants=shallow([Variant(driver=SIW, name="siw")]))
def pairings_on_iwarp(t):
    try_pairings(t, OVER_SIW)


@case(PAIR, kernels=["6.12"], variants=shallow([Variant(server=MAINLINE, name="ours-mainline")]))
def mainline_server(t):
    assert_agreed(t, "auto", "v2")
    allow(t.client, "client", "native")
    assert_client_explains(t, "native", "protocol_mismatch (the server speaks v2")


@case(PAIR, kernels=["6.12"], variants=shallow([Variant(client=MAINLINE, name="mainline-ours")]))
def mainline_client(t):
    assert_agreed(t, "auto", "v2")
    allow(t.server, "server", "native")
    refusal(t, "native")
    assert mismatches(t) == 1


def checksum(disk):
    return disk.client.run(f"dd if={disk.dev} bs=64k count=16 iflag=direct | md5sum")


@case(PAIR, kernels=["6.12"], variants=[Variant(OURS, MAINLINE), Variant(MAINLINE, MAINLINE)],
      soak=True)
def server_swap(t):
    """From mainline to ours and back, with default settings. The client is only watched."""
    disk = t.map()
    state = f"/sys/block/{disk.name}/rnbd/state"
    if t.variant.client == OURS:
        t.client.write(f"/sys/block/{disk.name}/rnbd/hold_timeout_ms", 0)
    t.verify(disk, size="1m")
    assert_protocol(t, disk, "v2")
    for seed, stack in enumerate((OURS, MAINLINE), 1):
        written = checksum(disk)
        t.server.unload()
        t.client.wait_for(state, "closed")
        t.load_server(stack)
        t.client.wait_for(state, "open", 90)
        wait_for(lambda: all(path.connected for path in paths_of(t, disk)), "both paths")
        assert_protocol(t, disk, "native" if stack == t.variant.client == OURS else "v2")
        assert checksum(disk) == written
        assert t.verify(disk, size="1m", randseed=seed)["read"]["io_bytes"] > 0
        assert checksum(disk) != written
