# SPDX-License-Identifier: GPL-2.0
"""list, top and metrics show disks, exports, and what is wanted, on made-up machines."""

import json
import re

from lab import HOST, case
from prometheus import promtool, samples, total
from sysroot import (FIRST, HOSTILE, HOSTILE_LABEL, Sysroot, count_lines, fill, logged_drop,
                     logged_refusal, pick, scripted)

CLIENT = """
    [session s]
    path = 192.0.2.1
    path = 203.0.113.1 priority=2
    [session never]
    path = 192.0.2.9
    [session without_a_disk]
    path = 192.0.2.9
    [disk data]
    session = s
    device = vol
    [disk refused]
    session = s
    device = secret
    [disk far]
    session = never
    device = vol"""
SERVER = "[server]\nallow = any\n[export vol]\ndevice = /dev/vdb\n[export new]\ndevice = /dev/vdc"


def half_up():
    ctl = Sysroot()
    ctl.applied("client", CLIENT)
    ctl.applied("server", SERVER)
    for side in "client", "server":
        ctl.session(side, paths=[FIRST])
    ctl.disk()
    ctl.export(clients=1)
    ctl.opener()
    ctl.log(logged_drop("client", "never", "ip:192.0.2.2@ip:192.0.2.9", "no_listener"),
            logged_refusal("client", "s", "secret", "not_found"))
    return ctl


def listed(ctl, *words):
    return json.loads(ctl(*words, "--json"))


@case(HOST)
def what_has_never_come_up(t):
    ctl = half_up()
    found = listed(ctl, "list")
    assert [pick(row, "name", "side", "state", "last_error", "priority")
            for session in found["sessions"] for row in (session, *session["children"])] == [
        ("never", "client", "missing", None, None),
        ("ip:192.0.2.9", "client", "missing", "no_listener", 0),
        ("s", "client", "up", None, None), (FIRST, "client", "up", None, 0),
        ("ip:203.0.113.1", "client", "missing", None, 2),
        ("s", "server", "up", None, None), (FIRST, "server", "up", None, None)]
    assert [pick(row, "device", "name", "state", "cause") for row in found["disks"]] == [
        ("rnbd0", "data", "open", None), (None, "refused", "missing", "not_found"),
        (None, "far", "missing", None)]
    assert [pick(row, "name", "device", "state", "opened_by") for row in found["exports"]] == [
        ("vol", "/dev/vdb", "open", "s=rw"), ("new", "/dev/vdc", "missing", None)]
    assert [table.split()[:2] for table in ctl("list").split("\n\n")] == [
        ["NAME", "SIDE"], ["DEVICE", "NAME"], ["NAME", "DEVICE"]]

    text = ctl("metrics")
    promtool("check", "metrics", stdin=text)
    found = samples(text)
    assert [total(found, f"rtrs_session_paths_{what}", side="client", session=session)
            for session in ("s", "never") for what in ("up", "wanted")] == [1, 2, 0, 1]
    assert total(found, "rtrs_path_up", path="ip:203.0.113.1") == 0
    assert total(found, "rtrs_disk_state", state="missing") == 2
    assert total(found, "rtrs_export_state", export="new", state="missing") == 1


@case(HOST)
def choosing_what_is_listed(t):
    ctl = half_up()

    def names(*words):
        return {table: [row["name"] for row in rows]
                for table, rows in listed(ctl, "list", *words).items()}

    assert names("never") == {"sessions": ["never"], "disks": ["far"], "exports": []}
    assert names("-S", "s") == {"sessions": ["s"], "disks": [], "exports": ["vol"]}
    # A script that chooses columns gets the one table that it always got.
    assert names("-o", "name") == {"sessions": ["never", "s", "s"]}
    assert "rnbd0" not in ctl("list", "-n") + ctl("top", "-n", "-c1", "-d.01")


@case(HOST)
def a_side_that_has_not_started_goes_by_its_file(t):
    ctl = Sysroot()
    for text, valid, disks in (CLIENT, 1, 3), (CLIENT + "\n[dsik]", 0, 0):
        fill(ctl.root, {"etc/rtrs/rtrs.conf": text})
        result = ctl.attempt("metrics")
        assert (result.status, result.stderr) == (0, ""), result
        assert samples(result.stdout)["rtrs_config_valid"] == valid
        assert len(ctl.rows("disks")) == disks
    ctl.applied("client", "[session s]\npath = ::1\n[disk only]\nsession = s\ndevice = vol")
    assert [row["name"] for row in ctl.rows("disks")] == ["only"]


@case(HOST)
def states_of_an_export(t):
    ctl = Sysroot()
    ctl.export("a")
    fill(ctl.export("b"), {"enable": 0})
    fill(ctl.export("c"), {"device": "/dev/gone"})
    assert [row["state"] for row in ctl.rows("exports")] == ["idle", "paused", "no_device"]


@case(HOST)
def where_a_disk_is_mounted(t):
    """Directly, through a partition, and through a volume that spans two partitions."""
    ctl = Sysroot()
    for number in 1, 2, 10:
        ctl.disk(number, f"vol{number}")
    fill(ctl.root / "dev", dict.fromkeys(["rnbd1", "rnbd10", "rnbd2p1", "dm-0", "vg/other"], ""))
    (ctl.root / "dev/vg/lv").symlink_to("../dm-0")
    fill(ctl.sys / "class/block", {f"rnbd2/rnbd2p{n}/size": 1 for n in (1, 2, 3)} |
         {f"rnbd2p{n}/holders/dm-0/size": 1 for n in (2, 3)})
    fill(ctl.root / "proc", {
        "mounts": "/dev/rnbd1 /a ext4 rw 0 0\n/dev/rnbd1 /b ext4 rw 0 0\n"
                  "/dev/vg/lv /srv/lv xfs rw 0 0\nrnbd10 /tmp tmpfs rw 0 0",
        "swaps": "Filename\tType\tSize\tUsed\tPriority\n/dev/rnbd2p1    partition\t9\t0\t-2"})
    assert [pick(row, "mountpoints", "holders") for row in ctl.rows("disks", "-o", "all")] == [
        ("/a /b", None), ("[SWAP] /srv/lv", "dm-0"), (None, None)]
    assert total(samples(ctl("metrics")), "rtrs_disk_info", disk="rnbd1", mountpoints="/a /b") == 1


@case(HOST)
def top_has_disks_and_exports(t):
    ctl = Sysroot()
    disk, export = ctl.disk(), ctl.export()
    with (scripted(disk / "stat", lambda: "10 0 80 0 5 0 5 0 0",
                   lambda: "100010 0 800080 0 50005 0 100005 0 3"),
          scripted(export / "stats", lambda: count_lines(["reads", "read_bytes", "errors"]),
                   lambda: "reads 100000\nread_bytes 51200000\nerrors 2")):
        found = listed(ctl, "top", "-c1", "-d.01")
    (disk,), (export,) = found["disks"], found["exports"]
    assert round(disk["r_rate"] / disk["r_iops"]) == 4096, disk
    assert round(disk["w_rate"] / disk["w_iops"]) == 1024 and disk["inflight"] == 3, disk
    assert (export["r_iops"], round(export["r_rate"] / export["r_iops"]), export["errors"]) == (
        disk["r_iops"], 512, 2), export


@case(HOST)
def hostile_names_stay_text(t):
    """In each place where a peer, a user or a file's name can put one."""
    ctl, name = Sysroot(), HOSTILE
    ctl.session(name=name)
    ctl.disk(name=name, session=name, state="failed", cause="shrunk")
    fill(ctl.export(name, clients=1), {"device": f"/dev/{HOSTILE}", "id": HOSTILE})
    ctl.opener(name, name)
    place = re.sub(r"[ \n\\]", lambda byte: f"\\{ord(byte[0]):03o}", HOSTILE)
    fill(ctl.root, {"dev/rnbd0": "", "proc/mounts": f"/dev/rnbd0 /{place} ext4 rw 0 0"})
    label = HOSTILE_LABEL

    for command in (["list"], ["top", "-c1", "-d.01"], ["disks", "-o", "all"],
                    ["exports", "-o", "all"], ["doctor", "-i0"]):
        text, as_json = (ctl.attempt(*command, *more).stdout for more in ([], ["--json"]))
        assert re.fullmatch(r"[ -~\n├└│─]+", text + as_json) and label in text, (text, as_json)
        assert json.dumps(label)[1:-1] in json.dumps(json.loads(as_json))
    found = listed(ctl, "list")
    assert pick(*found["disks"], "session", "export", "mountpoints") == (
        label, label, f"/{HOSTILE_LABEL}")
    assert pick(*found["exports"], "name", "opened_by") == (label, f"{label}=rw")
    assert len(ctl("exports").splitlines()) == 2

    text = ctl("metrics")
    promtool("check", "metrics", stdin=text)
    assert re.fullmatch(r"[ -~\n]+", text)
    assert total(samples(text), "rtrs_disk_info", export=label.replace("\\", r"\\"),
                 mountpoints="/" + HOSTILE_LABEL.replace("\\", r"\\")) == 1
