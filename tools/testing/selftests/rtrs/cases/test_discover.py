# SPDX-License-Identifier: GPL-2.0
"""A server tells a client its addresses and the exports that it may open, and nothing more."""

import errno
import signal

import rnbd_messages as msg
from access import configure, configured, share_key
from block_devices import SHALLOW, assert_reaches, attach, parts
from lab import HOST, MAINLINE, MIXED, PAIR, SINGLE, Variant, case, ram_disk, wait_for
from lab.ctl import GuestCtl, Status
from lab.exports import Export
from live_ctl import SECRET, add_key
from peers import PEER_PORT
from rnbd_peer import HOLD, ONCE, RawClient, RawServer, answer
from sysroot import HOSTILE_LABEL, Sysroot, fill
from variants import quick_case, shallow

DEVICE = "/dev/rtrs-discover"
PAGE = [f"name{n}" for n in range(10)]


def offers(ctl, *words):
    return [(row["export"], row["access"]) for row in ctl.rows("discover", *words)]


def paths(ctl, *words):
    return [row["path"].replace("ip:", "") for row in ctl.rows("discover", "--paths", *words)]


def told(*lines):
    """A machine whose kernel gives this answer. It appends each question to the file."""
    machine = Sysroot()
    fill(machine.root, {DEVICE[1:]: "\n".join(lines)})
    return machine


def last_question(machine):
    return (machine.root / DEVICE[1:]).read_text().splitlines()[-1]


@case(HOST)
def choice_of_paths(t):
    """Each row has the client's addresses and the server's, as PORT=ADDRESS."""
    for client, server, asked, expected in (
            ("0=192.0.2.2/24 1=198.51.100.2/24", "0=192.0.2.1 1=198.51.100.1", "198.51.100.1",
             "198.51.100.1 192.0.2.1"),
            # Another family, another tenant's network, and a second address of one port.
            ("0=192.0.2.2/24 0=2001:db8::2/64 1=2001:db8:1::2/64",
             "0=192.0.2.1 0=192.0.2.9 0=2001:db8::1 1=2001:db8:1::1 2=203.0.113.1", "192.0.2.1",
             "192.0.2.1"),
            ("0=192.0.2.2/24 0=2001:db8::2/64 1=2001:db8:1::2/64",
             "0=192.0.2.1 0=2001:db8::1 1=2001:db8:1::1", "2001:db8::1",
             "2001:db8::1 2001:db8:1::1"),
            # One subnet needs sources, but only if the client has a choice.
            ("0=192.0.2.2/24 1=192.0.2.4/24", "0=192.0.2.1 1=192.0.2.3", "192.0.2.1",
             "192.0.2.2@192.0.2.1 192.0.2.4@192.0.2.3"),
            ("0=192.0.2.2/24 1=192.0.2.4/24", "0=192.0.2.1 1=192.0.2.3", "192.0.2.4@192.0.2.1",
             "192.0.2.4@192.0.2.1 192.0.2.2@192.0.2.3"),
            ("0=192.0.2.2/24 1=192.0.2.4/24", "0=192.0.2.1", "192.0.2.1",
             "192.0.2.2@192.0.2.1 192.0.2.4@192.0.2.1"),
            ("0=192.0.2.2/24", "0=192.0.2.1 1=192.0.2.3", "192.0.2.1", "192.0.2.1 192.0.2.3"),
            ("0=192.0.2.2/25 1=192.0.2.130/25", "0=192.0.2.1 1=192.0.2.129", "192.0.2.1",
             "192.0.2.1 192.0.2.129"),
            # Nobody knows which port an address belongs to that the server does not list.
            ("0=192.0.2.2/24", "0=192.0.2.1 1=192.0.2.3", "192.0.2.77", "192.0.2.77"),
            ("", "", "192.0.2.1", "192.0.2.1")):
        machine = told(*(f"{kind} {end.replace('=', ' ip:')}" for kind, ends in (
            ("server", server), ("client", client)) for end in ends.split()))
        assert (seen := paths(machine, asked)) == expected.split(), (client, server, asked, seen)


@case(HOST)
def questions_and_answers(t):
    machine = told("of tomorrow too", "server 0 nonsense", "export read a",
                   f"export shared {HOSTILE_LABEL}")
    assert offers(machine, "192.0.2.1:99") == [("a", "read"), (HOSTILE_LABEL, "shared")]
    assert last_question(machine).startswith("sessname=discover-")
    assert last_question(machine).endswith(" dest_port=99 path=ip:192.0.2.1")

    fill(machine.root, {"run/rtrs/client.conf": "[session db]\nport = 7\npath = 192.0.2.1\n"
                                                "[disk data]\nsession = db\ndevice = vol"})
    for server in "db", "192.0.2.1", "192.0.2.1:7":
        offers(machine, server)
        assert last_question(machine) == "sessname=db dest_port=7 path=ip:192.0.2.1", server
    offers(machine, "192.0.2.1:8", "--session=other")
    assert last_question(machine) == "sessname=other dest_port=8 path=ip:192.0.2.1"

    machine.session(name="open")
    assert "is open" in machine.error(Status.FAILED, "discover", "192.0.2.9", "--session=open")
    assert "--session takes" in machine.error(Status.USAGE, "discover", "192.0.2.9", "-sa path=b")
    assert "grants this client no export" in told("").attempt("discover", "192.0.2.1").stderr
    assert "dev_search_path" in told("searches").attempt("discover", "192.0.2.1").stderr
    assert "mainline's" in Sysroot(mainline=True).error(Status.FAILED, "discover", "192.0.2.1")


def ask(t, options):
    """The kernel's own answer."""
    return t.client.run(f"exec 3<>{DEVICE}\nprintf %s '{options}' | dd status=none >&3\ncat <&3")


def assert_nothing_is_left(t):
    wait_for(lambda: not t.client.exists("/sys/class/rtrs-client/*"), "the session to close")
    assert not t.client.exists("/sys/block/rnbd*")


def tenants(t):
    """Each learns of its own exports, and what it is told does not depend on any other."""
    ctl, server, device = GuestCtl(t.client), t.links[0].server.ip4, ram_disk(t.server, 1)
    share_key(t, "bob:1")
    add_key(GuestCtl(t.server), "server", "alice:1")
    for name in "alice", "bob", "carol":
        t.client.create(f"/run/{name}.key", f"{name}:1 {SECRET}\n")
    configure(t, "server", require_auth=0)
    Export(t.server, "bobs", device, {"bob": "write", "alice": "none"})
    Export(t.server, "public", device, {"any": "read", "bob": "shared"})

    def bobs_bytes():
        with configured(t, "client", auth_keys="bob:1"):
            return RawClient(t, extended=True).call(msg.list_(""))

    alone = bobs_bytes()
    for n in range(11):
        Export(t.server, f"alices{n:02}", device, {"alice": "write"})
    Export(t.server, "paused", device, enable=0)
    Export(t.server, "elsewhere", device, {"ip:203.0.113.0/24": "write"})
    assert bobs_bytes() == alone and b"bobs" in alone

    assert offers(ctl, server, "--key=/run/bob.key") == [("bobs", "write"), ("public", "shared")]
    assert offers(ctl, server, "--key=/run/alice.key") == [
        *((f"alices{n:02}", "write") for n in range(11)), ("public", "read")]
    said = ctl.error(Status.FAILED, "discover", server, "--key=/run/carol.key")
    assert "unknown_key" in said, said
    assert ctl("get", "-no", "value", "client.auth_keys") == "none\n"
    assert ctl("key", "list", "--client", "-no", "name") == "bob:1\n"
    assert offers(ctl, server, "--session=alice") == [("public", "read")]
    with configured(t, "server", require_auth=1):
        assert "auth_required" in ctl.error(Status.FAILED, "discover", server)
    t.client.write("/sys/kernel/debug/rnbd-peer/connect", "none")
    assert_nothing_is_left(t)


def over_an_open_session(t):
    """It shares the session of a disk, even one with poll queues, and leaves that working."""
    export = Export(t.server, 'a b"\x1b', ram_disk(t.server, 1))
    Export(t.server, "data", export.device)
    disk = attach(t, "data", nr_poll_queues=1)
    assert offers(GuestCtl(t.client), "s") == [(r"a\x20b\x22\x1b", "write"), ("data", "write")]
    t.client.run("".join(f"echo sessname=s >{DEVICE} &\njobs=\"$jobs $!\"\n" for _ in range(8)) +
                 "for job in $jobs; do wait $job; done")
    assert_reaches(t, disk, export.device)
    assert t.client.glob("/sys/block/rnbd*") == [f"/sys/block/{disk.name}"]


def addresses(t):
    """Those of the RDMA ports, and not those of other interfaces."""
    t.server.run("ip link add plain0 up type dummy\nip address add 203.0.113.1/24 dev plain0")
    t.defer(t.server.run, "ip link delete plain0")
    lines = ask(t, f"sessname=s path={t.links[0].server.address()}").splitlines()
    assert lines == [
        *(f"server {port} {link.server.address(family)}"
          for port, link in enumerate(t.links) for family in (4, 6)),
        *(f"client {port} {link.client.address(family)}/{length}"
          for port, link in enumerate(t.links) for family, length in ((4, 24), (6, 64)))], lines


def bad_questions(t):
    path = f"path={t.links[0].server.address()}"
    for text, error in (("\n", errno.EINVAL), (path, errno.EINVAL), ("sessname=s", errno.ENXIO),
                        (f"sessname=s {path} device_path=data", errno.EINVAL),
                        (f"sessname=s {path} nr_poll_queues=1", errno.EINVAL),
                        (f"sessname=a/b {path}", errno.EINVAL), ("x" * 5000, errno.E2BIG),
                        (f"sessname=s dest_port=9 {path}", errno.ECONNRESET)):
        assert (seen := t.client.write_errno(DEVICE, text)) == error, (text, seen)
    assert "No data" in t.client.attempt(f"cat {DEVICE}").stderr
    again = t.client.attempt(f"exec 3>{DEVICE}\n" + f"echo sessname=s {path} | cat >&3\n" * 2)
    assert "already in progress" in again.stderr, again
    assert_nothing_is_left(t)


def bad_client(t):
    Export(t.server, "data", ram_disk(t.server, 1))
    good = msg.list_("")
    replies = RawClient(t, extended=True).expect([
        ("from the start", good, 0),
        ("after the last", msg.list_("data"), 0),
        ("the longest name", msg.list_(b"\xff" * 254, pad=0xffff, reserved=0xff), 0),
        ("more room", good._replace(data_len=4096), 0),
        ("no terminator", msg.list_("n" * 255), errno.EINVAL),
        ("cut short", good._replace(message=good.message[:-1]), errno.EINVAL),
        ("too little room", good._replace(data_len=msg.LISTING.size - 1), errno.EINVAL),
        ("a write", good._replace(is_read=False), errno.EINVAL)])
    first, after, longest, roomy = (reply.data for reply in replies[:4])
    ends = [link.server.address(family)[3:] for link in t.links for family in (4, 6)]
    assert msg.LISTING.unpack(first).exports == msg.LISTING.unpack(msg.listing(["data"])).exports
    assert msg.LISTING.unpack(first).nr_addresses == len(ends)
    assert after == longest == msg.listing([]) and roomy == first.ljust(4096, b"\0")
    t.client.write("/sys/kernel/debug/rnbd-peer/connect", "none")


def bad_server(t):
    server, ctl = RawServer(t, extended=True), GuestCtl(t.client)
    address = f"{t.links[0].server.ip4}:{PEER_PORT}"
    question = f"sessname=s dest_port={PEER_PORT} path={t.links[0].path()}"
    server.answer(answer(msg.LIST, msg.listing(PAGE, flags=0xfd), ONCE),
                  answer(msg.LIST, msg.listing([b"z\n\xff" + b"z" * 251], access=msg.MAY_READ)))
    assert offers(ctl, address) == [*((name, "write") for name in PAGE),
                                    (r"z\x0a\xff" + "z" * 251, "read")]
    assert [asked.after for asked in server.heard_of(msg.LIST)] == [
        0, int.from_bytes(PAGE[-1].encode(), "little")]

    for what, reply in {
            "nothing": b"", "another type": msg.listing(["a"], type=0x102),
            "too many exports": msg.listing(PAGE, nr_exports=11),
            "too many addresses": msg.listing([], nr_addresses=65),
            "no access": msg.listing(["a"], access=0), "odd access": msg.listing(["a"], access=4),
            "no name": msg.listing([""]), "no terminator": msg.listing(["n" * 255]),
            "unsorted": msg.listing("ba"), "twice": msg.listing("aa"),
            "more, but not full": msg.listing([], flags=msg.MORE_EXPORTS),
            "the same for ever": msg.listing(PAGE, flags=msg.MORE_EXPORTS)}.items():
        server.answer(answer(msg.LIST, reply))
        assert (seen := t.client.write_errno(DEVICE, question)) == errno.EPROTO, (what, seen)
    assert "makes no sense" in ctl.error(Status.FAILED, "discover", address)

    server.answer(answer(msg.LIST, errno=errno.EINVAL))
    assert "older" in ctl.error(Status.FAILED, "discover", address)
    server.answer(answer(msg.GREETING, msg.GREETING_REPLY.pack()))
    server.heard()
    assert "mainline's" in ctl.error(Status.FAILED, "discover", address)
    assert not server.heard_of(msg.LIST)

    server.answer(answer(msg.LIST, msg.listing(["a"]), HOLD))
    job = ctl.spawn("discover", address)
    server.wait_to_hear(msg.LIST)
    job.kill(signal.SIGINT)
    job.wait(check=False)
    assert_nothing_is_left(t)
    server.answer()


@quick_case(SINGLE, [SHALLOW], load=None)
def in_the_kernel(t):
    t.load_server(rnbd={})
    t.load_client()
    yield from parts(t, addresses, bad_questions, over_an_open_session, bad_client, bad_server,
                     tenants)


def add_addresses(t, end, *addresses):
    for address in addresses:
        end.guest.run(f"ip address add {address} dev {end.netdev}")
        t.defer(end.guest.run, f"ip address del {address} dev {end.netdev}")


def assert_paths_work(t, found):
    """They connect, and each has its own link."""
    disk = t.map(paths=["@".join(f"ip:{end}" for end in path.split("@")) for path in found])
    for guest, session in (t.client, disk.client_dir), (t.server, disk.server_dir):
        devices = {guest.read(file) for file in guest.glob(f"{session}/paths/*/hca_name")}
        assert len(devices) == len(t.links), (found, devices)
    disk.unmap()


@case(PAIR, kernels=["6.12"], variants=[SHALLOW], soak=True)
def one_address_finds_all_paths(t):
    ctl, (first, second) = GuestCtl(t.client), t.links
    for family in 4, 6:
        ends = [link.server.address(family)[3:] for link in (second, first)]
        assert paths(ctl, ends[0]) == ends
        assert_paths_work(t, ends)

    # Behind routers.
    for n, link in enumerate(t.links):
        add_addresses(t, link.server, f"203.0.113.{n + 1}/32")
        t.client.run(f"ip route add 203.0.113.{n + 1} via {link.server.ip4}")
        t.defer(t.client.run, f"ip route del 203.0.113.{n + 1}")
    assert_paths_work(t, paths(ctl, "203.0.113.1"))

    # In one subnet.
    for n, link in enumerate(t.links):
        add_addresses(t, link.server, f"198.18.0.{2 * n + 1}/24")
        add_addresses(t, link.client, f"198.18.0.{2 * n + 2}/24")
    found = paths(ctl, "198.18.0.1")
    assert found == ["198.18.0.2@198.18.0.1", "198.18.0.4@198.18.0.3"], found
    assert_paths_work(t, found)
    mark = t.client.mark()
    t.client.write_errno("/sys/class/rnbd-client/ctl/map_device",
                         "sessname=s path=ip:198.18.0.1 path=ip:198.18.0.3 device_path=none")
    assert any("give each path its source" in line for line in t.client.dmesg(mark))


@case(PAIR, kernels=["6.12"], soak=True,
      variants=shallow(Variant(server=stack) for stack in (MAINLINE, MIXED)))
def a_server_that_cannot_list(t):
    said = GuestCtl(t.client).error(Status.FAILED, "discover", t.links[0].server.ip4)
    assert "its RNBD is mainline's" in said and "upgrade it" in said, said
    assert_nothing_is_left(t)
    t.verify(t.map())
