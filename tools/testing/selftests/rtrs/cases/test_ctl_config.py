# SPDX-License-Identifier: GPL-2.0
"""How rtrsctl reads rtrs.conf, and what it installs to apply it."""

import os
import random
import re
import shutil
from functools import partial

from installed import blocks
from lab import HOST, ROOT, case
from lab.ctl import TOOLS, Status, rtrsctl
from live_ctl import SECRET
from sysroot import FIRST, SECOND, UUID, Sysroot, answered, fill

SERVER = "[server]\ndev_search_path = /srv\nallow = any\n"
SESSION = "[session s]\npath = ip:192.0.2.1\n"
EXPORT = SERVER + "[export e]\ndevice = /dev/e\n"
DISK = SESSION + "[disk d]\nsession = s\n"

# As "config show" spells it. Every release must read this, so lines are only ever added.
EVERYTHING = """\
[core]
rt_debug_bitmap = err, cm

[server]
dev_search_path = /srv/Exports/%SESSNAME%
allow = ip:192.0.2.0/24 name=Db1-* identity=Db1
allow = ip:2001:db8::/32
allow = gid:fe80::/64
require_auth = 1
key = Db1:2026 Db1.key
key = db2:a@b /etc/rtrs/another key
port = 4321
protocol = native
heartbeat_timeout_ms = 40000
max_sessions = 10
max_paths = 4
max_connections = 64
max_handshakes = 8
handshake_timeout_ms = 5000
memory_limit_mb = 512
pool_limit_mb = 128
bulk_ahead_us = 1000
drained = ip:203.0.113.0/24 ip:2001:db8::9
always_invalidate = 0
max_chunk_size = 65536
sess_queue_depth = 128

[client]
protocol = auto
tos = -1
gather_rtt_us = 0
mpath_policy = round-robin
hold_timeout_ms = -1
min_connections = 3
max_connections = 8
connection_idle_ms = 100

[export Vol.1]
device = /dev/disk/by-label/My\\x20Disk
id = Pool/7:a
write_through = 1
grant = Db1 write
grant = db2.example shared
grant = ip:192.0.2.0/24 read
grant = ip:2001:db8::1 read
grant = gid:fe80::/64 read
grant = any read

[disk Data]
session = Db1@a
device = by-id/Disk#1
access_mode = migration
nr_poll_queues = -1
hold_timeout_ms = 0

[session Db1@a]
path = ip:192.0.2.2@ip:192.0.2.1
path = ip:fe80::1%eth0.5
path = ip:fe80::2%eth1 priority=255
path = gid:fe80:0000:0000:0000:0000:0000:0000:0001
port = 4321
key = Db1:2026 Db1.key
mpath_policy = min-latency
suspect_timeout_ms = 200
failover_timeout_ms = 1200
heartbeat_timeout_ms = 20000
resume_timeout_ms = 0
max_hold_down_ms = 60000
v2_fast_failover = 1
max_reconnect_attempts = -1
min_connections = 4096
max_connections = 4096
connection_idle_ms = 3600000
"""

# A file, the line that is to blame, and what is said of it.
MISTAKES = [
    ("port = 1", 1, "before any [section]"),
    ("[servers]", 1, "is not [server]"),
    ("[server", 1, "must end with ]"),
    ("[server] port = 1", 1, "must end with ]"),
    ("[server one]", 1, "takes no name"),
    ("[session]", 1, "expected [session NAME]"),
    ("[session a.b]", 1, "expected [session NAME]"),
    ("[session a*]", 1, "expected [session NAME]"),
    ("[session a path=ip:192.0.2.9]", 1, "expected [session NAME]"),
    (f"[session {'a' * 64}]", 1, "1 to 63"),
    ("[disk ../sda]", 1, "expected [disk NAME]"),
    ("[disk a-part1]", 1, "partition"),
    (SERVER + "[SERVER]", 4, "already at line 1"),
    ("\r\n\r[export e]\nid = a", 3, '"device = ..."'),
    ("[server]\ndev_search_path = /srv", 1, '"allow = ..."'),
    (SERVER + "requre_auth = yes", 4, 'no setting "requre_auth"'),
    (SERVER + "closed = 0", 4, "no setting"),
    (SERVER + "path = 192.0.2.1", 4, "belongs in a [session]"),
    (SERVER + "require_auth: yes", 4, "expected NAME = VALUE"),
    (SERVER + "require_auth = # later", 4, "needs a value"),
    (SERVER + "require_auth = maybe", 4, "yes or no"),
    (SERVER + "require_auth = yes\nrequire_auth = no", 5, "already set at line 4"),
    (SERVER + "require_auth =\u00a0yes", 4, "column 15 has a no-break space"),
    (SERVER + "port = 65536", 4, "from 1 to 65535"),
    (SERVER + "port = 1,234", 4, "from 1 to 65535"),
    (SERVER + "heartbeat_timeout_ms = 30s", 4, "expected a number"),
    (SERVER + "max_chunk_size = 100000", 4, "power of two"),
    (SERVER + "sess_queue_depth = 2049", 1, "256 MiB"),
    (SERVER + "allow = 192.0.2.1/24", 4, "past its prefix"),
    (SERVER + "allow = 192.0.2.0/33", 4, "prefix length"),
    (SERVER + "allow = db1.example.com", 4, "take host names"),
    (SERVER + "allow = 192.0.2.1 ; any", 4, "a line of its own"),
    (SERVER + "allow = 192.0.2.1 192.0.2.2", 4, "may follow the source"),
    (SERVER + "allow = any name=", 4, "glob is empty"),
    (SERVER + "allow = none", 4, "other rules"),
    (SERVER + "allow = 192.0.2.0/24\n" * 250, 1, "takes 4000"),
    (SERVER + "key = db1:2026", 4, "IDENTITY:LABEL"),
    (SERVER + "key = none:1 file", 4, "IDENTITY:LABEL"),
    (SERVER + f"key = {SECRET}", 4, "IDENTITY:LABEL"),
    (SERVER + f"key = db1:2026 {SECRET}", 4, "only root can read"),
    (SERVER + "key = a:1 one\nkey = a:1 two", 5, "line 4 gives this key another"),
    (SERVER + "allow = any identity=a,b", 4, "a rule of its own"),
    (SERVER + "allow = any identity=db1:2026", 4, "before the colon"),
    (SERVER + "allow = any identity=a'b", 4, "no quotes"),
    (SERVER + "allow = any name=db1.example.com", 4, "no session's name"),
    (SERVER + "require_auth = yes", 4, "without a line"),
    (SERVER + "key = a:1 a.key\nprotocol = v2", 5, "cannot prove"),
    ("[server]\nallow = any\ndev_search_path = /absent", 3, "No such file"),
    ("[server]\nallow = any\ndev_search_path = /absent/%SESSNAME%", 3, "No such file"),
    (SERVER + "#" * 1001, 4, "longer than 1000"),
    ("[server]\ndev_search_path = srv", 2, "beginning with /"),
    ("[server]\ndev_search_path = /srv port_nr=1", 2, "a space"),
    ("[server]\ndev_search_path = /srv/%SESSNAME%/%SESSNAME%", 2, "once"),
    ("[server]\ndev_search_path = /srv/%sessname%", 2, "can only begin"),
    ("[export e]\ndevice = /dev/e", 1, "needs a [server]"),
    ("[export a/b]", 1, "expected [export NAME]"),
    ("[export .a]", 1, "cannot begin"),
    ("[export a..b]", 1, '".."'),
    (SERVER + "grant = a read", 4, "belongs in a [export]"),
    (SERVER + "[export e]\ndevice = vdb", 5, "begins with /"),
    (SERVER + "[export e]\ndevice = /dev/vdb ; old", 5, "no space"),
    (EXPORT + "[export e]", 6, "already at line 4"),
    (EXPORT + "id = a b", 6, "letters, digits"),
    (EXPORT + "id = a\n[export f]\ndevice = /dev/f\nid = a", 7, "[export e] has the same id"),
    (EXPORT + "grant = db1", 6, "read, write or shared"),
    (EXPORT + "grant = db1 rw", 6, "read, write or shared"),
    (EXPORT + "grant = db1 db2 read", 6, "one client"),
    (EXPORT + "grant = db1,db2 read", 6, "one identity"),
    (EXPORT + "grant = db* read", 6, "one identity"),
    (EXPORT + "grant = none read", 6, "one identity"),
    (EXPORT + "grant = db1:2026 read", 6, "before the colon"),
    (EXPORT + "grant = 192.0.2.300 read", 6, "an IP address"),
    (EXPORT + "grant = 192.0.2.1/24 read", 6, "past its prefix"),
    (EXPORT + "grant = 192.0.2.1 read\ngrant = ip:192.0.2.1 write", 7, "a grant at line 6"),
    (DISK + "hold_timeout_ms = 10m", 5, "from -1 to"),
    ("[session s]", 1, '"path = ..."'),
    (SESSION + "path = 192.0.2.1", 3, "already at line 2"),
    (SESSION + "path = 192.0.2.1, 198.51.100.1", 3, "a line of its own"),
    (SESSION + "path = fe80::1%eth0 access_mode=rw", 3, "expected one"),
    (SESSION + "".join(f"path = 10.0.0.{n}\n" for n in range(128)), 130, "at most 128"),
    (SESSION + "path = ::ffff:192.0.2.1", 3, "already at line 2"),
    (SESSION + "path = 192.0.2.1 priority=1", 3, "already at line 2"),
    (SESSION + "path = 192.0.2.9 priority=256", 3, "from 0 to 255"),
    (SESSION + "path = 192.0.2.9 priority=-1", 3, "from 0 to 255"),
    (SESSION + "path = 192.0.2.9 priority=", 3, "from 0 to 255"),
    (SESSION + "path = 192.0.2.9 priority 1", 3, "from 0 to 255"),
    (SESSION + "path = 192.0.2.9 priority=1 priority=2", 3, "from 0 to 255"),
    (SESSION + "path = fe80::9 priority=1", 3, "needs %INTERFACE"),
    (SESSION + "path = 192.0.2.300", 3, "expected one"),
    (SESSION + "path = 192.0.2.9:65536", 3, "expected one"),
    (SESSION + "path = [::9]4321", 3, "expected one"),
    (SESSION + "path = a:1\npath = b:2", 4, "line 3 gives port 1"),
    (SESSION + "path = a:1\nport = 2", 4, "line 3 gives port 1"),
    (SESSION + "min_connections = 1", 3, "from 2 to 4096"),
    (SESSION + "connection_idle_ms = 99", 3, "from 100 to"),
    (SESSION + "path = fe80::9", 3, "needs %INTERFACE"),
    (SESSION + "path = 192.0.2.9%d0", 3, "only a link-local"),
    (SESSION + "path = 192.0.2.2@2001:db8::1", 3, "both be IPv4"),
    (SESSION + "key = a:1 a.key\n[client]\nprotocol = v2", 3, "cannot prove"),
    (SESSION + "mpath_policy = fastest", 3, "round-robin"),
    ("".join(f"[session {n:060}]\npath = ::1\nkey = a:1 k\n" for n in range(60)), 180, "4000"),
    (DISK, 3, '"device = ..."'),
    (DISK + "device = a access_mode=rw", 5, "a space"),
    (DISK + "device = a\tsessname=b", 5, "a space"),
    (DISK + "device = ../sda", 5, '".."'),
    (DISK + "device = " + "a" * 191, 5, "longer than 190"),
    (DISK + "device = a\n[disk e]\nsession = s\ndevice = a", 6, "[disk d] has the same"),
    (DISK + "device = a\n[disk e]\nsession = s\ndevice = b\nnr_poll_queues = 1", 6, "sharing"),
    (DISK + "device = a\n[disk e]\nsession = S\ndevice = b", 7, "no [session S]"),
    (SERVER.encode("utf-16"), 1, "UTF-8"),
]

SYNONYMS = {"1": ["1", "yes", "On", "TRUE"], "0": ["0", "No", "off", "false"]}
SWITCHES = ("require_auth", "always_invalidate", "v2_fast_failover", "write_through")
CASELESS = ("protocol", "mpath_policy", "access_mode", "rt_debug_bitmap")


class Machine(Sysroot):
    def __init__(self):
        super().__init__()
        self.file = fill(self.root / "etc/rtrs", {}) / "rtrs.conf"
        fill(self.root / "srv", {})

    def write(self, text):
        self.file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def understood(self, text):
        self.write(text)
        return self("config", "show")


def retyped(text, draw):
    """The same configuration, as somebody else might have typed and saved it."""
    def blank():
        return "".join(draw.choices(" \t", k=draw.randrange(3)))

    def recased(word):
        return draw.choice([str.lower, str.upper, str.title])(word)

    def entry(name, value):
        if name in SWITCHES:
            value = draw.choice(SYNONYMS[value])
        elif name in CASELESS:
            value = recased(value)
        elif name in ("path", "allow", "grant"):
            value = value.replace("ip:", draw.choice(["", "IP:"]))
        name, quote = name.replace("_", draw.choice("_-")), draw.choice(["", "", '"', "'"])
        return f"{recased(name)}{blank()}={blank()}{quote}{value}{quote}"

    def heading(kind, name=""):
        return f"[{blank()}{recased(kind)} {blank()}{name}{blank()}]"

    lines = []
    for line in filter(None, text.splitlines()):
        lines += draw.choices(["", " ", "# [server]", "\t; a = 1", "#Grüße"], k=draw.randrange(2))
        line = heading(*line[1:-1].split()) if line[0] == "[" else entry(*line.split(" = "))
        lines.append(blank() + line + draw.choice(["", blank(), " # a = ü", "\t#"]))
    ending = draw.choice(["\n", "\r\n", "\r"])
    return draw.choice(["", "\ufeff"]) + ending.join(lines) + draw.choice(["", ending])


def seeds(count):
    first = int(os.environ.get("SEED", 1))
    return range(first, first + count)


@case(HOST)
def read_as_typed(t):
    machine = Machine()
    assert machine.understood(EVERYTHING) == EVERYTHING
    for seed in seeds(60):
        assert machine.understood(retyped(EVERYTHING, random.Random(seed))) == EVERYTHING, seed


@case(HOST)
def respelt_so_that_it_works(t):
    machine = Machine()
    for head, typed, meant in (
            (SERVER, 'allow = any identity="a" name=\'b*\'', "allow = any identity=a name=b*"),
            (SERVER, "allow = ::ffff:192.0.2.0/120", "allow = ip:192.0.2.0/24"),
            (SERVER, "allow = ::FFFF:c000:201 name=a", "allow = ip:192.0.2.1 name=a"),
            (EXPORT, "grant = ANY \t Read", "grant = any read"),
            (EXPORT, "grant = ::ffff:192.0.2.0/120 WRITE", "grant = ip:192.0.2.0/24 write"),
            (SESSION, "path = ::2 @ ::1\tPriority = 07", "path = ip:::2@ip:::1 priority=7"),
            (SESSION, "path = IP:store.example.com", "path = store.example.com"),
            (SESSION, "path = me@store:4321 priority=1", "path = me@store priority=1\nport = 4321"),
            (SESSION, "path = [::0:1]:80\nport = 80", "path = ip:::1\nport = 80"),
            (SESSION, "port = 80\npath = 192.0.2.9:80", "port = 80\npath = ip:192.0.2.9"),
            (SESSION, "path = 192.0.2.2@::ffff:192.0.2.9", "path = ip:192.0.2.2@ip:192.0.2.9")):
        assert machine.understood(head + typed) == f"{machine.understood(head)}{meant}\n"
        machine("config", "check")


@case(HOST)
def the_quick_start_is_short(t):
    """It has at most five commands of rtrsctl, and edits no file of ours. A soak types it all."""
    commands = "".join(text for section in ("Export a disk", "Map and mount it", "Watch it")
                       for _, text in blocks("quick-start", section))
    assert 0 < commands.count("rtrsctl ") <= 5 and "/etc/rtrs" not in commands, commands
    for line in re.findall(r"^    \w+# (.*)", (ROOT / "README.rst").read_text(), re.M) or [None]:
        assert line in commands.splitlines(), f"only the README has {line}"


@case(HOST)
def damage_is_blamed_or_understood(t):
    """What is understood is kept under /run in that spelling, so it must read back the same."""
    machine, outcomes = Machine(), set()
    for seed in seeds(150):
        draw, text = random.Random(seed), bytearray(EVERYTHING.encode())
        at = draw.randrange(len(text))
        text[at:at + draw.randrange(3)] = draw.choices(b"\0\n\r\t \"'#;=[]%@,/:\\09aZ\xff",
                                                       k=draw.randrange(3))
        machine.write(bytes(text))
        result = machine.attempt("config", "show")
        outcomes.add(result.status)
        if result.status:
            assert re.fullmatch(r"rtrsctl: \S+/rtrs.conf:\d+: [ -~]+\n", result.stderr), seed
        else:
            assert machine.understood(result.stdout) == result.stdout, seed
    assert outcomes == {Status.OK, Status.FAILED}


@case(HOST)
def mistakes_name_their_lines(t):
    machine = Machine()
    for text, line, words in MISTAKES:
        machine.write(text)
        said = machine.error(Status.FAILED, "config", "check")
        assert f"{machine.file}:{line}: " in said and words in said, (text, said)
        assert SECRET not in said
    machine.write(b"\n" * (2**20 + 1))
    assert "larger than 1 MiB" in machine.error(Status.FAILED, "config", "check")


@case(HOST)
def what_cannot_work_yet_gets_a_note(t):
    machine = Machine()
    fill(machine.root, {"dev/e": "", "etc/rtrs/k": SECRET})
    machine.file.with_name("k").chmod(0o600)
    tenants = "[server]\ndev_search_path = /srv/%SESSNAME%/disks\nkey = a:1 k\n"

    def notes(text):
        machine.write(text)
        result = machine.attempt("config", "check")
        assert result.status == Status.OK, result
        return [line.partition("rtrs.conf:")[2] for line in result.stderr.splitlines()]

    for text, *expected in (
            (tenants + "key = a:2 k",),
            (tenants + "key = b:1 k\nallow = any name=x identity=b",),
            (tenants + "key = b:1 k", "2: a session finds disks here only"),
            ("[server]\nallow = any", "1: this server exports nothing"),
            (EXPORT, "4: nobody can open", "5: /dev/e cannot be opened: it is not a block"),
            (tenants + "[export x]\ndevice = /dev/x\ngrant = a read\ngrant = A write\n"
             "grant = any read\ngrant = ::1 read", "7: this grant is for nobody", "5: /dev/x")):
        said = notes(text)
        assert len(said) == len(expected) and all(map(str.startswith, said, expected)), said


@case(HOST)
def large_files(t):
    machine = Machine()
    order = random.Random(1).sample(range(4000), 4000)
    text = SERVER + "\n" + SESSION + "".join(
        f"\n[export e{n}]\ndevice = /dev/e{n}\nid = {n}\ngrant = any read\n"
        f"\n[disk e{n}]\nsession = s\ndevice = e{n}\n" for n in order)
    assert machine.understood(text) == text
    for more, words in (("[export e77]", "already at line"),
                        ("[export x]\ndevice = /x\nid = 77", "[export e77] has the same id"),
                        ("[disk x]\nsession = s\ndevice = e77", "[disk e77] has the same")):
        machine.write(text + more)
        assert words in machine.error(Status.FAILED, "config", "show")


@case(HOST)
def secrets_are_private(t):
    machine = Machine()
    machine.write(SERVER + "key = a:1 a.key\n" + SESSION)
    secret = machine.file.with_name("a.key")

    def complaint():
        said = machine.error(Status.FAILED, "config", "check")
        assert f"{machine.file}:4: " in said and str(secret) in said and SECRET[:9] not in said
        return said

    assert "No such file" in complaint()
    machine("config", "check", "--client")
    secret.write_text(f"\ufeff{SECRET.upper()}\r\n")
    for mode in 0o640, 0o604, 0o620:
        secret.chmod(mode)
        assert "chmod 600" in complaint()
    secret.chmod(0o600)
    assert machine("config", "check") == ""
    for text in "", SECRET[2:], SECRET + "0", SECRET * 3, f"{SECRET}\0", f"{SECRET}\n{SECRET}":
        secret.write_text(text)
        assert "hex digits" in complaint()
    secret.unlink()
    os.mkfifo(secret, 0o600)
    assert "not a regular file" in complaint()


@case(HOST)
def nothing_is_configured_by_default(t):
    machine, shipped = Machine(), (TOOLS / "rtrs.conf").read_text()
    for _ in "without a file", "with the shipped one":
        assert machine("config", "show") + machine("config", "apply") == ""
        assert not list(machine.root.glob("run/rtrs/*.conf"))
        machine.write(shipped)
    assert "[disk data]" in machine.understood(re.sub(r"^#(?=\S)", "", shipped, flags=re.M))
    assert "No such file" in machine.error(Status.FAILED, "config", "check", "absent.conf")


@case(HOST)
def udev_gets_the_applied_name(t):
    machine = Machine()
    machine.write("[broken")
    fill(machine.root, {"run/rtrs/client.conf": EVERYTHING})
    for disk, device in ("rnbd3", "by-id/Disk#1"), ("rnbd4", "other"):
        fill(machine.sys / f"block/{disk}/rnbd", {"session": "Db1@a", "mapping_path": device})
    assert [machine("hook", "udev", f"rnbd{n}") for n in (3, 4, 5)] == ["RTRS_DISK=Data\n", "", ""]


@case(HOST)
def udev_learns_the_identity_and_whether_to_probe(t):
    machine = Machine()
    session, disk = machine.session()[0], machine.disk()
    named = f"RTRS_UUID={UUID}\n"
    for of_session, of_disk, said in (("up", "open", named), ("down", "failed", named),
                                      ("up", "holding", f"{named}RTRS_WAITING=1\n"),
                                      ("resuming", "open", f"{named}RTRS_WAITING=1\n")):
        (session / "session_state").chmod(0o644)
        fill(session, {"session_state": of_session})
        fill(disk, {"rnbd/detailed_state": of_disk})
        assert machine("hook", "udev", "rnbd0") == said
    for wwid in "", "uuid.../../x":
        fill(disk, {"wwid": wwid})
        assert "UUID" not in machine("hook", "udev", "rnbd0")


@case(HOST)
def a_shutdown_ends_every_hold(t):
    machine = Machine()
    files = [machine.disk(n, name=f"a/{n}", hold=hold) / "rnbd/hold_timeout_ms"
             for n, hold in enumerate((-1, 600000))]
    machine("hook", "shutdown")
    files.append(machine.sys / "module/rnbd_client/parameters/hold_timeout_ms")
    assert [file.read_text() for file in files] == ["0"] * 3


@case(HOST)
def a_failed_disk_is_only_reported(t):
    machine = Machine()
    machine.session(paths=[FIRST])
    disk = machine.disk(state="failed", cause="other_writer")
    machine.write(DISK + "device = vol")
    result = machine.attempt("config", "apply")
    assert result.status == Status.OK and "disk d has failed (other_writer)" in result.stderr
    assert [(disk / "rnbd" / file).read_text() for file in
            ("accept", "remap_device", "unmap_device")] == ["Usage\n"] * 3


@case(HOST)
def connections_are_set_and_reset(t):
    machine = Machine()
    values = {"min_connections": "3", "max_connections": "8", "connection_idle_ms": "500"}
    places = [fill(place, dict.fromkeys(values, 100))
              for place in (machine.session(paths=[FIRST])[0], machine.parameters("client"))]
    machine.disk()
    lines = "".join(f"{name} = {value}\n" for name, value in values.items())
    for text, expected in (lines, values), ("", dict.fromkeys(values, "default")):
        machine.write(f"[client]\n{text}{SESSION}{text}[disk d]\nsession = s\ndevice = vol")
        machine("config", "apply")
        for place in places:
            assert {name: (place / name).read_text() for name in values} == expected


def with_paths(*paths):
    lines = "".join(f"path = {path}\n" for path in paths)
    return f"[session s]\n{lines}[disk d]\nsession = s\ndevice = vol"


@case(HOST)
def priorities_are_set_and_reset(t):
    machine = Machine()
    _, first, second = machine.session()
    machine.disk()

    def applied(*paths):
        machine.write(with_paths(*paths))
        machine("config", "apply", "--no-map")
        return [int((path / "priority").read_text()) for path in (first, second)]

    # A line that never had a priority leaves one alone that was set by hand.
    fill(first, {"priority": 9})
    assert applied("192.0.2.1", "2001:db8::1 priority=3") == [9, 3]
    assert applied("192.0.2.1 priority=1", SECOND) == [1, 0]
    # A standby that is about to be removed stays one until then.
    assert applied(SECOND) == [1, 0]

    (second / "priority").unlink()
    machine.write(with_paths("192.0.2.1 priority=5", "2001:db8::1 priority=6"))
    assert ":3: the loaded modules have no priority" in machine.error(
        Status.FAILED, "config", "apply")
    assert int((first / "priority").read_text()) == 1


@case(HOST)
def a_host_name_stands_for_its_address(t):
    machine = Machine()
    session, path = machine.session(paths=["ip:127.0.0.2@ip:127.0.0.1"])
    machine.disk()
    machine.write(with_paths("localhost:4321 priority=2"))
    machine("config", "apply")
    assert [(path / "priority").read_text(), (session / "add_path").read_text()] == ["2", "Usage\n"]
    machine("path", "add", "s", "127.0.0.3@localhost:4321")
    assert (session / "add_path").read_text() == "ip:127.0.0.3@ip:127.0.0.1"
    assert "have port 4321" in machine.error(Status.USAGE, "path", "add", "s", "localhost:1")
    machine("path", "reconnect", "--force", "s", "localhost")
    assert (path / "reconnect").read_text() == "1"
    machine("allow", "set", "localhost identity=a")
    assert "ip:127.0.0.1 identity=a" in (machine.parameters("server") / "allow").read_text()


@case(HOST)
def paths_join_in_order_of_priority(t):
    """This plays the kernel. Each path has its priority before the next is asked for."""
    machine, third = Machine(), "ip:192.0.2.4@ip:192.0.2.3"
    session, *paths = machine.session(paths=[FIRST, SECOND, third])
    for directory in *paths, session:
        shutil.move(directory, t.tmp)
    machine.write(with_paths(f"{third} priority=3", f"{SECOND} priority=2", f"{FIRST} priority=1"))
    fill(machine.sys / "module/rnbd_client", {})
    seen = []

    def joins(path):
        seen.append([int((up / "priority").read_text()) for up in paths if up.exists()])
        if not session.exists():
            (t.tmp / "s/add_path").unlink()
            (t.tmp / "s/add_path").symlink_to(requests)
            shutil.move(t.tmp / "s", session)
            machine.disk()
        shutil.move(t.tmp / path.name, path)

    requests = fill(machine.sys / "class/rnbd-client/ctl", {}) / "map_device"
    with answered(requests, *(partial(joins, path) for path in paths)) as written:
        machine("config", "apply")
    assert f" path={FIRST} device_path" in written[0] and written[1:] == [SECOND, third], written
    assert seen == [[], [1], [1, 2]] and (paths[2] / "priority").read_text() == "3", seen


@case(HOST)
def every_field_is_described(t):
    page = t.run("groff", "-t", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n",
                 TOOLS / "rtrs.conf.5")
    fields = re.findall(r'^\t{ "(\w+)", ', (TOOLS / "rtrsctl/config/field.c").read_text(), re.M)
    assert fields and not page.stderr, page.stderr
    assert not [name for name in fields
                if not re.search(rf"\b{name}\b", page.stdout) or f"\n{name} = " not in EVERYTHING]


@case(HOST)
def installation_spares_the_administrators_files(t):
    def make(goal):
        t.run("make", "-C", TOOLS, "-o", "all", goal, f"O={rtrsctl().parent}", f"DESTDIR={t.tmp}",
              "PREFIX=/opt/rtrs", "SYSCONFDIR=/etc/opt")
        return [path for path in t.tmp.rglob("*") if path.is_file()]

    config = t.tmp / "etc/opt/rtrs/rtrs.conf"
    callers = "".join(path.read_text() for path in make("install") if "/lib/" in str(path))
    assert set(re.findall(r"(/[\w/]*)rtrsctl ", callers)) == {"/opt/rtrs/sbin/"}
    assert "/etc/rtrs" not in callers and config.exists()
    assert not make("uninstall")
    make("install")
    config.write_text(SERVER)
    make("install")
    assert make("uninstall") == [config] and config.read_text() == SERVER
