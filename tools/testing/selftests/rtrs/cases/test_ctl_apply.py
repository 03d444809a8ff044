# SPDX-License-Identifier: GPL-2.0
"""rtrsctl config against the kernel, with no systemd. test_boot.py has the rest."""

import errno
import re

from lab import PAIR, SINGLE, case, ram_disk, wait_for
from lab.ctl import TOOLS, Status
from live_ctl import FILE, Admin, paths_by_name
from variants import NATIVE, quick_case

POLICY = "/sys/module/rtrs_server/parameters"
SESSION = "/sys/class/rtrs-client/s"


def server(*lines):
    return "\n".join(["[server]", "dev_search_path = /dev", "port = 4321", *lines, ""])


def session(links, *lines):
    return "\n".join(["[session s]", "port = 4321",
                      *(f"path = {link.server.ip4}" for link in links), *lines, ""])


def disk(name, backing):
    return f"[disk {name}]\nsession = s\ndevice = {backing.removeprefix('/dev/')}\n"


def paths(t):
    return sorted(path.split("/")[-1] for path in t.client.glob(f"{SESSION}/paths/*"))


@quick_case(SINGLE, [NATIVE], load=None)
def apply_reload_and_stop(t):
    admin, guest = Admin(t, t.client), t.client
    first, second = disk("a", ram_disk(guest)), disk("b", ram_disk(guest))
    keyed = (server("allow = any identity=db", "require_auth = yes", "key = db:1 key",
                    "sess_queue_depth = 32", "always_invalidate = no") +
             session(t.links, "key = db:1 key", "resume_timeout_ms = 1234") + first)
    admin.apply(keyed)
    assert len(paths(t)) == 2 and guest.read(f"{SESSION}/resume_timeout_ms") == "1234\n"
    assert guest.read("/sys/class/rtrs-server/s/identity") == "db\n"
    assert guest.read(f"{POLICY}/sess_queue_depth") == "32\n"

    before, mark = admin.state(), guest.mark()
    admin.apply(keyed)
    assert admin.state() == before and not [line for line in guest.dmesg(mark) if "rnbd" in line]

    # Each of these also has changes that would be taken. The server's are made first.
    changed = keyed.replace("db:1", "db:2").replace("1234", "99").replace("=db", "=d?")
    holder = guest.spawn("exec 3</dev/rnbd0\necho open\nexec sleep 600")
    wait_for(holder.output, "the disk to be open")
    for text, words in ((changed + "[client]\ntos = 256", f"{FILE}:19: tos"),
                        (changed.replace("= 32", "= 64"), f"{FILE}:7: sess_queue_depth cannot"),
                        (changed + "[core]\nrt_debug_bitmap = nonsense", f"{FILE}:19: cannot set"),
                        (changed.replace(first, second), "disk a is in use")):
        assert words in admin.refuses(text) and admin.state() == before, words
    assert "stays mapped" in admin.error(Status.FAILED, "config", "stop")
    holder.kill()

    # The loss of the key would end the session.
    admin.apply(keyed.replace(first, ""))
    plain = server("allow = any", "sess_queue_depth = 32", "always_invalidate = no")
    admin.apply(plain + session(t.links) + first)
    admin.apply(plain + session(t.links[1:]) + first + second)
    assert paths(t) == [t.links[1].path()] and len(guest.glob("/sys/block/rnbd*")) == 2
    assert not admin.rows("key", "list") and guest.read(f"{POLICY}/require_auth") == "auto\n"
    assert "(absent, rw): the server has no such disk" in admin.refuses(
        plain + session(t.links[1:]) + second + disk("c", "absent"))
    assert len(guest.glob("/sys/block/rnbd*")) == 1

    assert admin("config", "stop", "--client") == "ended the client's session s\n"
    wait_for(lambda: not guest.exists("/sys/class/rtrs-server/s"), "the session to end")
    assert [admin("config", "stop") for _ in range(2)] == ["", ""]
    assert not guest.glob("/sys/block/rnbd*") and "rnbd_server" not in guest.modules()
    assert guest.read(f"{POLICY}/allow") == "none\n"


@quick_case(SINGLE, [NATIVE], load=None)
def a_lost_file_stops_nothing(t):
    admin, guest = Admin(t, t.client), t.client
    admin.apply(server("allow = any") + session(t.links) + disk("a", ram_disk(guest)))
    before = admin.state()
    for text, side, words in (("", "--server", "configures nothing"),
                              ("# [server]\r\n", "--client", "configures nothing"),
                              (session(t.links), "--server", "has no [server]")):
        guest.create(FILE, text)
        assert words in admin.error(Status.FAILED, "config", "apply", side, FILE)
    guest.run(f"rm {FILE}")
    assert "is missing" in admin.error(Status.FAILED, "config", "apply")
    assert admin.state() == before and guest.exists("/sys/class/rtrs-server/s")
    assert admin("config", "stop", "--server") == "ended the server's session s\n"


@quick_case(SINGLE, [NATIVE], load=None)
def settings_reach_live_sessions(t):
    """A session's own line wins over [client], and a line that goes takes its value along."""
    admin, guest = Admin(t, t.client), t.client
    mapped = disk("a", ram_disk(guest))

    def apply(client="", own="", served=""):
        admin.apply(server("allow = any", served) + session(t.links, own) + mapped +
                    f"[client]\n{client}")

    def live(name="resume_timeout_ms", side="client"):
        return guest.read(f"/sys/class/rtrs-{side}/s/{name}").split()[0]

    apply()
    default, policy = live(), live("mpath_policy")
    apply("resume_timeout_ms = 1111\nmpath_policy = round-robin", "max_reconnect_attempts = 7",
          "heartbeat_timeout_ms = 44000")
    assert (live(), live("mpath_policy")) == ("1111", "round-robin")
    assert live("heartbeat_timeout_ms", "server") == "44000"
    apply("resume_timeout_ms = 1111", "resume_timeout_ms = 2222")
    assert (live(), live("mpath_policy"), live("max_reconnect_attempts")) == ("2222", policy, "-1")
    assert live("heartbeat_timeout_ms", "server") == "30000"
    admin("set", "client.resume_timeout_ms=3333", "client.suspect_timeout_ms=4444")
    assert (live(), live("suspect_timeout_ms")) == ("2222", "4444")
    apply("resume_timeout_ms = 1111")
    assert live() == "1111"
    apply()
    assert live() == default
    assert "keeps its tos" in admin.attempt("set", "client.tos=32").stderr


@quick_case(SINGLE, [NATIVE], load=None)
def priority_and_connections_reach_live_sessions(t):
    admin, guest = Admin(t, t.client), t.client
    mapped = disk("a", ram_disk(guest))
    standby, main = (link.path() for link in t.links)

    def apply(priority="", own="", client=""):
        admin.apply(server("allow = any") + mapped + f"[client]\n{client}\n" +
                    session([], f"path = {standby} {priority}", f"path = {main}", own))

    def column(name):
        found = paths_by_name(admin, "client")
        return [found[path][name] for path in (standby, main)]

    def settings():
        return [int(guest.read(f"{SESSION}/{name}"))
                for name in ("min_connections", "max_connections", "connection_idle_ms")]

    apply("priority=1", "min_connections = 3", "max_connections = 8\nconnection_idle_ms = 500")
    assert column("priority") == [1, 0] and settings() == [3, 8, 500]
    wait_for(lambda: column("connections") == [3, 3], "each path to have a third connection")
    guest.write(f"{SESSION}/suspect_timeout_ms", 10_000)
    before = column("reads")
    guest.run("dd if=/dev/rnbd0 of=/dev/null bs=4k count=50 iflag=direct")
    spared, used = (now - then for now, then in zip(column("reads"), before))
    assert spared == 0 and used >= 50, (spared, used)

    apply("priority=2")
    assert column("priority") == [2, 0] and settings() == [2, 4096, 60000]
    apply()
    assert column("priority") == [0, 0]


@quick_case(PAIR, [NATIVE], load=None)
def an_evicted_disk_is_not_taken_back(t):
    near, far = Admin(t, t.client), Admin(t, t.server)
    wanted = session(t.links) + disk("a", ram_disk(t.server))
    far.apply(server("allow = any"))
    near.apply(wanted)
    keeper = near.spawn("config", "keep")

    def said(words):
        wait_for(lambda: t.server.exists("/sys/class/rtrs-server/s") or
                 words in keeper.errors(), f"the keeper to say '{words}'", 60)
        assert not t.server.exists("/sys/class/rtrs-server/s")

    far("evict", "s")
    wait_for(lambda: not t.server.exists("/sys/class/rtrs-server/s"), "the session to end")
    said("has been evicted")
    assert "evicted" in {found["cause"] for found in near.findings("-i0")}
    t.client.write("/sys/block/rnbd0/rnbd/unmap_device", "force")
    said("a reload maps it again")

    near.apply(wanted, "--no-map")
    t.client.wait_for("/sys/block/rnbd0/rnbd/state", "open")


# From the first release's quick start and administration page. These never change.
FIRST_FILES = {
    "quick-start": ("[server]\ndev_search_path = /dev\nallow = 192.0.2.2\nallow = 198.51.100.2\n",
                    "[session demo]\npath = 192.0.2.1\npath = 198.51.100.1\n\n"
                    "[disk data]\nsession = demo\ndevice = vdb\n", "/dev/vdb"),
    "administration": ("[server]\ndev_search_path = /srv/rtrs\nallow = 192.0.2.0/24\n"
                       "allow = 198.51.100.0/24\nrequire_auth = yes\nkey = db1:2026 db1.key\n",
                       "[session db1]\npath = 192.0.2.1\npath = 198.51.100.1\n"
                       "key = db1:2026 db1.key\n\n[disk data]\nsession = db1\ndevice = volume1\n",
                       "/srv/rtrs/volume1"),
}
FIRST_KEY = "b5c336749f83c6f4fd488499592e6043efd9af07774b78e1eaaf34a05e998b1d\n"


@quick_case(PAIR, [NATIVE], load=None)
def files_of_the_first_release(t):
    near, far = Admin(t, t.client), Admin(t, t.server)
    t.each(lambda guest: guest.run(f"umask 077\nprintf '{FIRST_KEY}' >/run/etc/db1.key"))
    for served, mapped, device in FIRST_FILES.values():
        t.server.run(f"mkdir -p /srv/rtrs\nln -s {ram_disk(t.server)} {device}")
        t.defer(t.server.run, f"rm {device}")
        for admin, text in (far, served), (near, mapped):
            admin.guest.create(FILE, text)
            admin("config", "check", FILE)
            admin("config", "apply", FILE)
        assert len(t.server.glob("/sys/class/rtrs-server/*/paths/*")) == 2
        t.client.run("dd if=/dev/rnbd0 of=/dev/null count=1 iflag=direct")
        near("config", "stop")
        far("config", "stop")


@quick_case(PAIR, [NATIVE], load=None)
def kept_through_outages(t):
    near, far = Admin(t, t.client), Admin(t, t.server)
    wanted = session(t.links[:1], "heartbeat_timeout_ms = 3600000", "resume_timeout_ms = 3600000")
    wanted += disk("a", ram_disk(t.server))
    near.apply(wanted, "--no-map")
    keeper = near.spawn("config", "keep")
    far.apply(server("allow = 203.0.113.0/24"))
    wait_for(lambda: "address_not_allowed" in
             t.server.read("/sys/kernel/rtrs-server/recent_drops"), "the keeper to knock")
    assert "already keeps" in near.error(Status.FAILED, "config", "keep")
    far.apply(server("allow = any"))
    wait_for(lambda: t.client.glob("/sys/block/rnbd*/rnbd"), "the disk")

    near.apply(wanted.replace("[session s]", f"[session s]\npath = {t.links[1].server.ip4}"),
               "--no-map")
    wait_for(lambda: len(paths(t)) == 2, "the keeper to add the new path")

    for link in t.links:
        link.cut()
    near("config", "stop")
    keeper.wait()
    wait_for(lambda: not t.client.exists(SESSION), "the session to end", 20)


@case(SINGLE, kernels=["6.12"])
def ranges_are_the_kernels(t):
    """The file's fields are judged without the kernel, so they must agree with it."""
    table = (TOOLS / "rtrsctl/config/field.c").read_text().replace("HOUR_MS", "3600000")
    table = table.replace("INT_MAX", str(2**31 - 1))
    mapped = t.map()
    places = {"SESSION": mapped.client_dir, "CORE": "/sys/module/rtrs_core/parameters",
              "CLIENT": "/sys/module/rtrs_client/parameters", "SERVER": POLICY}
    known = {f"{POLICY}/closed", f"{POLICY}/allow", f"{POLICY}/require_auth", f"{POLICY}/keyring",
             f"{places['CLIENT']}/auth_keys", f"{places['CLIENT']}/keyring"}
    for name, sections, kind, rest in re.findall(
            r'{ "(\w+)", ([A-Z |]+), FIELD_(SETTING|AT_LOAD),\s+(.*)', table):
        for file in (f"{places[section]}/{name}" for section in sections.split(" | ")):
            known.add(file)
            old = t.client.read(file)
            if kind == "SETTING" and (number := re.match(r"NUMBER\((-?\d+), (\d+)", rest)):
                low, high = map(int, number.groups())
                assert [t.client.write_errno(file, value) in (errno.EINVAL, errno.ERANGE)
                        for value in (low - 1, low, high, high + 1)] == [1, 0, 0, 1], file
            elif words := re.match(r'CHOICE\("(.*)"', rest):
                for word in words[1].split("|"):
                    t.client.write(file, word)
            if kind == "SETTING":
                t.client.write(file, old)
    assert not set(t.client.glob("/sys/module/rtrs_*/parameters/*")) - known
