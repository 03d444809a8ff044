# SPDX-License-Identifier: GPL-2.0
"""What the doctor takes to be going on still, and the commands that it gives."""

import re
import shutil

from lab import HOST, case
from lab.ctl import TOOLS, rtrsctl
from sysroot import (FIRST, SANITIZERS, SECOND, Sysroot, drop, fill, logged_drop, logged_refusal,
                     pick, recent_drop, stamp, take_down)

CLIENT = "[session s]\npath = 192.0.2.1\nkey = db:1 key\n[disk data]\nsession = s\ndevice = vol"
SAVE_ONLY_IF_ASKED = ("set", "allow", "key", "path")
SERVER = "[server]\nkey = db:1 key\n[export vol]\ndevice = /dev/vdb"


def verdict(ctl, *options):
    return [pick(found, "when", "cause") for found in ctl.findings("-i0", *options)]


def advice(ctl, *options):
    return {found["cause"]: (found["commands"] or "").splitlines()
            for found in ctl.findings("-i0", *options) if found["when"] == "now"}


@case(HOST)
def a_server_knows_what_goes_on(t):
    def refusal(age, session="s"):
        return recent_drop(session, FIRST, "wrong_key", stamp(age), step="handshake")

    def lost(age):
        return recent_drop("s", FIRST, "heartbeat_timeout", stamp(age))

    # The records would age while it is built.
    rtrsctl(SANITIZERS)
    farewell = recent_drop("s", SECOND, "peer_disconnect", stamp(1))
    for paths, records, expected in (
            (None, [refusal(20)], [("now", "wrong_key")]),
            (None, [refusal(600)], [("earlier", "wrong_key")]),
            ([FIRST], [refusal(20)], [("earlier", "wrong_key")]),
            ([FIRST], [refusal(20, "other")], [("now", "wrong_key")]),
            ([FIRST], [refusal(2, "-")], [("now", "wrong_key")]),
            ([FIRST], [refusal(60, "-")], [("earlier", "wrong_key")]),
            (None, [farewell, refusal(20)], [("earlier", "wrong_key")]),
            (None, [recent_drop("s", FIRST, "evicted", stamp(20))], [("earlier", "evicted")]),
            ([SECOND], [lost(7200)], [("now", "link_cut")]),
            ([FIRST, SECOND], [lost(5)], [("earlier", "link_cut")]),
            ([SECOND], [refusal(5), lost(60)], [("now", "wrong_key"), ("earlier", "link_cut")])):
        ctl = Sysroot()
        if paths:
            ctl.session("server", paths=paths)
        fill(ctl.server_files, {"recent_drops": "\n".join(records)})
        assert verdict(ctl) == expected, (paths, records, verdict(ctl))
        assert verdict(ctl, "--since=0") == [found for found in expected if found[0] == "now"]


@case(HOST)
def a_disk_that_has_never_come_up(t):
    ctl = Sysroot()
    fill(ctl.root, {"etc/rtrs/rtrs.conf": CLIENT.replace("key = db:1 key\n", "")})
    shutil.rmtree(ctl.sys / "class/rtrs-client")
    shutil.rmtree(ctl.sys / "class/rtrs-server")
    assert verdict(ctl) == [("now", "not_started")]
    fill(ctl.root, {"etc/rtrs/rtrs.conf": "[session s]\npaht = ::1"})
    found, = ctl.findings("-i0")
    assert found["cause"] == "bad_config" and "rtrs.conf:2: " in found["detail"], found

    ctl = Sysroot()
    ctl.applied("client", CLIENT)
    refused = logged_drop("client", "s", FIRST, "rejected", code="address_not_allowed")
    answered = [logged_refusal("client", "s", "vol", "not_writable"),
                logged_drop("client", "s", FIRST, "closed")]
    assert advice(ctl) == {"not_tried": ["client# systemctl reload-or-restart rtrs-client"]}
    for records in [refused], [*answered, refused]:
        ctl.log(*records)
        assert advice(ctl) == {"not_allowed": ["server# rtrsctl doctor"], "disk_missing": []}
    ctl.log(refused, *answered)
    assert advice(ctl) == {"read_only_grant": ["server# rtrsctl grant vol db write"]}
    ctl.session(paths=[FIRST])
    ctl.disk()
    assert {when for when, _ in verdict(ctl)} == {"earlier"}


@case(HOST)
def a_server_says_why_it_has_no_such_disk(t):
    for cause, harm in (("no_grant", lambda: None), ("no_export", lambda: shutil.rmtree(export)),
                        ("export_paused", lambda: fill(export, {"enable": 0})),
                        ("export_no_device", lambda: (ctl.root / "dev/vdb").unlink())):
        ctl = Sysroot()
        ctl.applied("server", SERVER if cause != "no_export" else SERVER.split("[export")[0])
        export = ctl.export()
        ctl.log(logged_refusal("server", "s", "vol", "not_found"))
        harm()
        assert verdict(ctl) == [("now", cause)]
    ctl.export(clients=1)
    ctl.opener()
    assert verdict(ctl) == [("earlier", "not_exported")]


@case(HOST)
def a_name_stays_one_word_of_a_command(t):
    """A shell reads each printed command, with a stand-in for the program."""
    for name in "a';touch${IFS}pwned;'", "$(id)`id`*&|>x", "--sysroot=x", "~#{path}!":
        ctl = Sysroot()
        _, _, path = ctl.session(name=name)
        take_down(path, drop("admin_disconnect", stamp(1)))
        ctl.log(logged_refusal("server", "s", name, "not_found"))
        lines = re.findall(r"^ +(?:client|server)# (.*)", ctl.attempt("doctor", "-i0").stdout, re.M)
        words = t.run("sh", "-c", "\n".join([r"rtrsctl() { printf '%s\n' $#; printf '%s\n' "
                                             '"$@"; }', *lines])).stdout.splitlines()
        shield = ["--"] * name.startswith("-")
        assert words == [str(4 + len(shield)), "path", "reconnect", *shield, name, SECOND,
                         str(4 + len(shield)), "export", *shield, name, "DEVICE", "CLIENT"], words
        ctl("path", "reconnect", *shield, name, SECOND)
        assert (path / "reconnect").read_text() == "1"
    assert not list(t.tmp.iterdir())


@case(HOST)
def advice_names_only_what_there_is(t):
    """Each fact is known, each command and option exists, and no setting is left unsaved."""
    causes = (TOOLS / "rtrsctl/doctor/cause.c").read_text()
    facts = re.findall(r"FACT\((\w+)\),", (TOOLS / "rtrsctl/doctor/facts.c").read_text())
    assert set(re.findall(r"{(\w+)}", causes)) == set(facts)
    commands = set(re.findall(r"rtrsctl ((?:[a-z]+ )*[a-z]+)((?: --[a-z-]+)*)", causes))
    known = re.findall(r"^  (\w+(?: \w+)?)  ", t.run(rtrsctl(), "--help").stdout, re.M)
    assert len(commands) > 10
    for words, options in commands:
        name, = (name for name in known if f"{words} ".startswith(f"{name} "))
        usage = t.run(rtrsctl(), *name.split(), "--help").stdout
        assert all(option in usage for option in options.split()), (words, options)
        # Each reload opens the server too.
        if name.split()[0] in SAVE_ONLY_IF_ASKED and "--save" in usage and words != "set closed":
            assert "--save" in options, words


@case(HOST)
def a_drain_is_reported_as_one(t):
    """Whichever end has it, even with the cable out, and even if the path has never been up."""
    def paths():
        session, = ctl.rows("show", "--client")
        return [pick(path, "state", "drained_by", "wanted") for path in session["children"]]

    for by, commands in (("client", ["client# rtrsctl undrain --client ip:192.0.2.0/24"]),
                         ("server", ["server# rtrsctl doctor"])):
        for ever_up in True, False:
            ctl = Sysroot()
            ctl.applied("client", CLIENT)
            ctl.disk()
            fill(ctl.parameters(by), {"drained": "ip:192.0.2.0/24 ip:203.0.113.1"})
            *_, path = ctl.session(paths=[SECOND, FIRST][:1 + ever_up])
            if ever_up:
                take_down(fill(path, {"drained": by}), drop("link_down", stamp(1)))
                fill(ctl.port("dev1"), {"state": "1: DOWN"})
            elif by == "server":
                ctl.log(logged_drop("client", "s", FIRST, "rejected", code="drained", by=by))
            assert sorted(paths(), key=str) == [("drained", by, 0), ("up", None, 1)], paths()
            assert advice(ctl, "--client") == {"drained": commands}, (by, ever_up)
    assert advice(ctl, "--server") == {"drained": [
        f"server# rtrsctl undrain --server ip:{address}"
        for address in ("192.0.2.0/24", "203.0.113.1")]}


@case(HOST)
def a_client_is_told_to_fetch_its_key(t):
    for code, text, identity in (("wrong_key", CLIENT, "db"),
                                 ("auth_required", CLIENT.replace("key = db:1 key", ""), "CLIENT")):
        ctl = Sysroot()
        ctl.applied("client", text)
        ctl.log(logged_drop("client", "s", FIRST, "rejected", code=code))
        assert [line for lines in advice(ctl).values() for line in lines] == [
            f"client# ssh root@192.0.2.1 rtrsctl key print {identity} | "
            "rtrsctl map --key - --session=s vol"]


@case(HOST)
def a_mirror_stays_mounted_when_a_leg_fails(t):
    for holder, command in ("dm-0", "umount /dev/dm-0"), ("md0", "mdadm /dev/md0 --remove failed"):
        ctl = Sysroot()
        ctl.session()
        ctl.disk(state="failed", cause="hold_timeout")
        fill(ctl.root, {f"dev/{holder}": "", f"sys/class/block/rnbd0/holders/{holder}/size": 1,
                        "proc/mounts": f"/dev/{holder} /srv ext4 rw 0 0"})
        assert advice(ctl) == {"disk_gave_up": [f"client# {command}"]}


@case(HOST)
def a_server_without_its_key_is_not_told_to_open(t):
    for line, reason, expected in (
            ("allow = none", "not_configured", {"not_configured": []}),
            ("allow = 10.0.0.1", "address_not_allowed",
             {"not_allowed": ["server# rtrsctl allow add --save 192.0.2.2"]})):
        ctl = Sysroot()
        ctl.applied("server", f"[server]\n{line}")
        fill(ctl.server_files,
             {"recent_drops": recent_drop("-", FIRST, reason, stamp(5), step="connect")})
        assert advice(ctl) == expected, advice(ctl)


@case(HOST)
def a_corrected_mistake_is_history(t):
    for side in "client", "server":
        for age, when in (0, "now"), (40, "earlier"):
            ctl = Sysroot()
            ctl.session(side, paths=[FIRST])
            ctl.log(logged_refusal(side, "s", "mistyped", "not_found", age))
            assert [found[0] for found in verdict(ctl)] == [when], (side, age, verdict(ctl))
    ctl = Sysroot()
    ctl.log(logged_drop("client", "keyless", FIRST, "rejected", code="auth_required", age=40))
    assert verdict(ctl) == [("now", "no_key")]
    ctl.session(paths=[FIRST])
    assert verdict(ctl) == [("earlier", "no_key")]
