# SPDX-License-Identifier: GPL-2.0
"""A drain keeps paths down until it is undone, from either end, and no I/O fails."""

import errno

from access import configure, parameter
from block_devices import get, put_command
from diagnostics import last_error
from lab import HOST, MAINLINE, PAIR, SINGLE, Variant, case, ram_disk, wait_for
from lab.ctl import GuestCtl, Status
from lab.exports import Export
from live_ctl import FILE, Admin
from paths import paths_of, stats
from sysroot import FIRST, SECOND, Sysroot, fill, take_down
from variants import NATIVE, NATIVE_ON_SIW, V2, quick_case, shallow

CLIENT_CONF = """# Ours.
[session s]
path = {}
path = {}

[disk data]
session = s
device = data
"""
SERVER_CONF = """[server]
allow = any
sess_queue_depth = 16

[export data]
device = {}
grant = any write
"""


def drained(ctl, *options):
    return [(row["side"], row["address"]) for row in ctl.rows("drain", *options)]


def machine_that_drains():
    machine = Sysroot()
    fill(machine.root / "etc/rtrs", {})
    for side in "client", "server":
        fill(machine.parameters(side), {"drained": "none"})
    return machine


@case(HOST)
def commands(t):
    ctl = machine_that_drains()
    _, first, second = ctl.session()
    assert drained(ctl) == []
    for words in ["all"], ["192.0.2.0/24", "2001:db8::1"]:
        assert "session s would have no" in ctl.error(Status.FAILED, "drain", *words), words
    fill(second, {"detailed_state": "suspect"})
    assert "--force" in ctl.error(Status.FAILED, "drain", "192.0.2.2")
    fill(second, {"detailed_state": "up"})
    for word in FIRST, "192.0.2.1/24", "192.0.2.300", "none", "192.0.2.1 name=s", "any;any":
        ctl.error(Status.USAGE, "drain", word)
    assert "ip:192.0.2.22," in ctl.error(Status.NOT_FOUND, "drain", "192.0.2.22")
    assert drained(ctl) == []

    assert ctl("drain", "-C", "192.0.2.2") == "drained 1 path\n"
    ctl.error(Status.FAILED, "drain", "-C", SECOND.partition("@")[0])
    take_down(first, "none")
    assert "no path that is up" in ctl.attempt("drain", "-f", "192.0.2.2", "203.0.113.0/24").stderr
    assert drained(ctl, "-C") == [("client", "ip:192.0.2.2"), ("client", "ip:203.0.113.0/24")]
    assert "by ip:203.0.113.0/24" in ctl.error(Status.FAILED, "undrain", "203.0.113.5")
    assert "has drained ip:192.0.2.2" in ctl.error(Status.NOT_FOUND, "undrain", "198.51.100.1")
    ctl("undrain", "IP:192.0.2.2")
    assert drained(ctl) == [(side, "ip:203.0.113.0/24") for side in ("client", "server")]
    ctl("drain", "--force", "all")
    ctl("undrain", "all")
    assert drained(ctl) == []
    assert "mainline's" in Sysroot(mainline=True).error(Status.FAILED, "drain", "all")


def drained_at(t, path):
    return t.client.read(f"{path.client_dir}/drained").strip()


def failed_attempts(t, path):
    return int(t.client.read(f"{path.client_dir}/stats/reconnects").split()[1])


def at_the_client(t, disk, path, other):
    """Its requests finish first, so none moves. Then nothing tries it, not even by hand."""
    ctl = GuestCtl(t.client)
    assert ctl("drain", "--client", "--no-save", path.link.server.ip4) == "drained 1 path\n"
    path.wait_for_state("waiting")
    assert (drained_at(t, path), drained_at(t, other), path.outage) == ("client", "no", "drained")
    assert stats(t.client, path.client_dir, other.client_dir).failovers == 0
    other.wait_for_traffic(100)
    assert failed_attempts(t, path) == 0
    assert "rtrsctl undrain" in ctl.error(Status.FAILED, "path", "reconnect", "-f", "s", path.name)
    assert t.client.write_errno(f"{disk.client_dir}/add_path", path.name) == errno.EHOSTDOWN
    assert not path.connected and not t.server.exists(path.server_dir)
    ctl("undrain", "--client", "--no-save", path.link.server.ip4)


def at_the_server(t, disk, path, other):
    """The client keeps asking, past its limit of attempts, and neither log fills up."""
    ctl = GuestCtl(t.server)
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 2)
    ctl("drain", "--server", "--no-save", path.link.server.ip4)
    assert not t.server.exists(path.server_dir)
    wait_for(lambda: drained_at(t, path) == "server", "the client to be told")
    marks, before = {guest: guest.mark() for guest in t.guests}, failed_attempts(t, path)
    wait_for(lambda: failed_attempts(t, path) > before + 2, "further attempts")
    assert not [line for guest in t.guests for line in guest.dmesg(marks[guest])
                if "drained" in line]
    assert last_error(t.client, path.client_dir) == "drained" and not path.connected
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", "default")
    ctl("undrain", "--server", "--no-save", path.link.server.ip4)


@case(SINGLE, kernels=["6.12"], variants=shallow([NATIVE]))
@case(SINGLE, variants=shallow([NATIVE, V2]), soak=True)
@case(PAIR, variants=shallow([NATIVE_ON_SIW]), soak=True)
def a_path(t):
    disk = t.map()
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 3_600_000)
    path, other = paths_of(t, disk)
    fio = t.start_load(disk)
    for end in at_the_client, at_the_server:
        path.wait_for_traffic()
        end(t, disk, path, other)
        path.wait_for_state("up")
        assert drained_at(t, path) == "no"
    path.wait_for_traffic()
    fio.stop()

    for side in "client", "server":
        guest, file = getattr(t, side), parameter(side, "drained")
        for text in "\n", "192.0.2.1", "ip:192.0.2.1/8", "any name=s", "any " * 33, " " * 3000:
            assert guest.write_errno(file, text) == errno.EINVAL, text
        assert guest.read(file) == "none\n"
    assert path.connected and other.connected


@quick_case(SINGLE, shallow([NATIVE]), load=None)
def a_whole_server(t):
    """A disk waits for it, however long its session does, and that outlasts a restart."""
    admin, device = Admin(t, t.server), ram_disk(t.server, 1)
    text = SERVER_CONF.format(device) + CLIENT_CONF.format(*(link.server.ip4 for link in t.links))
    admin.apply(text)
    t.defer(admin, "config", "stop")
    session, rnbd = "/sys/class/rtrs-client/s", "/sys/block/rnbd0/rnbd"
    t.client.write(f"{session}/resume_timeout_ms", 100)

    for side in "server", "client":
        assert "no working path" in admin.error(Status.FAILED, "drain", f"--{side}", "all")
        assert admin("drain", f"--{side}", "--force", "all") == "drained 2 paths\n"
        assert "drained = any" in t.server.read(FILE)
        write = t.client.spawn(put_command("/dev/rnbd0", side))
        t.client.wait_for(f"{rnbd}/detailed_state", "holding")
        if side == "server":
            admin("config", "stop", "--server")
        admin("config", "apply", f"--{side}", FILE)
        assert drained(admin) == [(side, "any")]
        for path in t.client.glob(f"{session}/paths/*"):
            t.client.wait_for(f"{path}/drained", side)
        assert write.running
        admin("undrain", "all")
        write.wait()
        assert get(t.server, device) == side and "drained" not in t.server.read(FILE)
        for path in t.client.glob(f"{session}/paths/*"):
            t.client.wait_for(f"{path}/state", "connected")

    # A client that starts with a drained path does without it, and adds it afterwards.
    t.client.write(f"{session}/suspect_timeout_ms", 10_000)
    t.client.wait_for(f"{session}/paths/{t.links[1].path()}/detailed_state", "up")
    admin("drain", "--client", t.links[0].server.ip4)
    admin("config", "stop", "--client")
    admin("config", "apply", "--client", FILE)
    assert t.client.glob(f"{session}/paths/*") == [f"{session}/paths/{t.links[1].path()}"]
    admin("undrain", "all")
    admin("config", "apply", "--client", FILE)
    assert len(t.client.glob(f"{session}/paths/*")) == 2


@case(PAIR, kernels=["6.12"], variants=shallow([NATIVE]), soak=True)
def the_clients_own_address(t):
    """A path that was given no source is drained by the one that it has found."""
    link = t.links[0]
    Export(t.server, "data", ram_disk(t.server, 1))
    disk = t.map(paths=[each.server.address() for each in t.links], backing="data")
    path, _ = paths_of(t, disk)
    for side in "client", "server":
        configure(t, side, drained=link.client.address())
        wait_for(lambda: drained_at(t, path) == side and not path.connected, f"the {side}'s drain")
        try:
            t.map("other", [link.server.address()], "data", access_mode="ro")
            raise AssertionError("a new session has used a drained address")
        except OSError as error:
            assert error.errno == errno.EHOSTDOWN, error
        configure(t, side, drained="none")
        path.wait_for_state("up")


@case(PAIR, kernels=["6.12"], variants=shallow([Variant(client=MAINLINE)]), soak=True)
def a_mainline_client_is_kept_off(t):
    disk = t.map()
    path, other = paths_of(t, disk)
    fio = t.start_load(disk)
    configure(t, "server", drained=path.link.server.address())
    t.client.wait_for(f"{path.client_dir}/state", "disconnected")
    wait_for(lambda: t.client.write_errno(f"{path.client_dir}/reconnect", 1) == errno.ENOTCONN,
             "a refused reconnect")
    other.wait_for_traffic(100)
    assert not t.server.exists(path.server_dir)
    configure(t, "server", drained="none")
    path.reconnect()
    fio.stop()
