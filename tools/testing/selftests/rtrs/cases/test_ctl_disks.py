# SPDX-License-Identifier: GPL-2.0
"""What rtrsctl says of disks and exports, on made-up machines."""

import re
import shutil

from lab import HOST, case
from lab.ctl import TOOLS, Status
from prometheus import samples, total
from sysroot import (DISK_COUNTS, EXPORT_COUNTS, HOSTILE, HOSTILE_LABEL, OF_A_CLIENT, REFUSALS,
                     UUID, Sysroot, fill, pick, scripted)

APPLIED = "[session s]\npath = ::1\n[disk data]\nsession = s\ndevice = by-id/a"


def numbered(names):
    return {name: number for number, name in enumerate(names, 1)}


def three_disks():
    ctl = Sysroot()
    fill(ctl.root, {"run/rtrs/client.conf": APPLIED, "sys/block/sda/size": 1,
                    "sys/block/rnbd7/size": 0, "dev/rnbd10": "", "dev/rtrs/other": ""})
    (ctl.root / "dev/rtrs/data").symlink_to("../rnbd10")
    return ctl, (ctl.disk(0, **numbered(DISK_COUNTS)),
                 ctl.disk(2, session="t", state="holding", cause="paused", hold=-1),
                 ctl.disk(10, "by-id/a", state="failed", cause="lost_writes", hold=0))


@case(HOST)
def disks(t):
    assert Sysroot().rows("disks") == []
    ctl, (first, _, _) = three_disks()
    assert [line.split() for line in ctl("disks").splitlines()] == [
        "DEVICE NAME SESSION EXPORT STATE CAUSE HOLD MOUNTPOINTS".split(),
        "rnbd0 s vol open 10m".split(),
        "rnbd2 t vol holding paused forever".split(),
        "rnbd10 data s by-id/a failed lost_writes 0".split()]
    assert [pick(row, "name", "cause", "hold") for row in ctl.rows("disks")] == [
        (None, None, 600 * 10**9), (None, "paused", -1), ("data", "lost_writes", 0)]
    row, = ctl.rows("disks", "-o", "all", "rnbd0")
    assert pick(row, "size", "uuid", "proves", *DISK_COUNTS) == (1 << 20, UUID, 1, 1, 2, 3, 4, 5, 6)
    with scripted(first / "wwid", lambda: shutil.rmtree(first)):
        assert [row["device"] for row in ctl.rows("disks")] == ["rnbd2", "rnbd10"]


@case(HOST)
def disks_of_mainline(t):
    ctl = Sysroot(mainline=True)
    ctl.disk(state="failed")
    assert pick(*ctl.rows("disks", "-o", "all"), "state", "cause", "hold", "holds") == (
        "failed", None, None, None)
    assert pick(*ctl.findings("-i0"), "cause", "disk") == ("disk_failed", "rnbd0")
    assert "mainline's" in ctl.error(Status.FAILED, "accept", "rnbd0")


@case(HOST)
def accept(t):
    ctl, directories = three_disks()
    files = [directory / "rnbd/accept" for directory in directories]
    for name in "data", "rnbd10", "/dev/rnbd10", "/dev/rtrs/data", "by-id/a":
        files[2].write_text("")
        assert ctl("accept", name) == "" and files[2].read_text() == "1", name
    for name in "rnbd0", "rnbd2":
        assert "has not failed" in ctl.error(Status.OK, "accept", name)
    assert "rnbd0 or rnbd2" in ctl.error(Status.USAGE, "accept", "vol")
    for name in "", "sda", "rnbd7", "rnbd1", "/dev/rtrs/other":
        assert "no disk" in ctl.error(Status.NOT_FOUND, "accept", name)
    assert [file.read_text() for file in files[:2]] == ["Usage\n"] * 2


@case(HOST)
def exports(t):
    ctl = Sysroot()
    assert ctl.rows("exports") == []
    ctl.export("v10", ["db1 write", "half-made none", "ip:192.0.2.0/24 read"],
               {"claimed": 2, "has_writer": 3}, **numbered(EXPORT_COUNTS))
    fill(ctl.export("v9", []), {"enable": 0, "id": "pool 7"})
    ctl.export(HOSTILE)
    hostile, paused, busy = ctl.rows("exports", "-o", "all")
    assert hostile["name"] == HOSTILE_LABEL
    assert pick(paused, "name", "enabled", "grants", "id") == ("v9", 0, None, "pool 7")
    assert pick(busy, "device", "enabled", "grants", "refusals", *EXPORT_COUNTS) == (
        "/dev/vdb", 1, "db1=write,ip:192.0.2.0/24=read", 5, *range(1, 10))
    assert [row["name"] for row in ctl.rows("exports", "v9")] == ["v9"]
    assert 'no export "v"' in ctl.error(Status.NOT_FOUND, "exports", "v")


@case(HOST)
def metrics(t):
    ctl, _ = three_disks()
    ctl.export(refusals={"claimed": 2}, **numbered(EXPORT_COUNTS))
    found = samples(ctl("metrics"))
    assert [total(found, "rtrs_disk_state", name="data", state=state)
            for state in ("open", "holding", "failed")] == [0, 0, 1]
    assert total(found, "rtrs_disk_cause", disk="rnbd2", cause="paused") == 1
    assert [value for series, value in found.items()
            if re.match(r'rtrs_disk_\w+_total{disk="rnbd0"', series)] == [1, 2, 3, 4, 5, 6]
    assert {series.removeprefix("rtrs_export_").replace('export="vol"', ""): value
            for series, value in found.items()
            if series.startswith("rtrs_export_") and value} == {
        'state{,state="open"}': 1,
        "enabled{}": 1, "opens_total{}": 1, "clients{}": 2, 'requests_total{,op="read"}': 3,
        'bytes_total{,op="read"}': 4, 'requests_total{,op="write"}': 5,
        'bytes_total{,op="write"}': 6, 'requests_total{,op="flush"}': 7,
        'requests_total{,op="discard"}': 8, "errors_total{}": 9,
        'refusals_total{,reason="claimed"}': 2}
    assert [total(found, "rtrs_server_refusals_total", reason=reason)
            for reason in ("claimed", "not_found")] == [2, 0]


@case(HOST)
def the_doctor_names_each_disk_and_a_cure(t):
    cures = {("holding", "outage"): "hold_timeout_ms", ("holding", "paused"): "Reload",
             ("failed", "hold_timeout"): "raise hold_timeout_ms", ("failed", "evicted"): "Mend",
             ("failed", "revoked"): "restore it", ("failed", "unproven"): "install this RNBD",
             ("failed", "other_device"): "by-id", ("failed", "shrunk"): "by-id",
             ("failed", "other_writer"): "only one client", ("failed", "of_tomorrow"): "dmesg",
             ("failed", "no_record"): "/var/lib/rnbd", ("failed", "lost_writes"): "write_through"}
    ctl = Sysroot()
    ctl.disk(99)
    for number, (state, cause) in enumerate(cures):
        ctl.disk(number, cause, state=state, cause=cause)
    findings = {found["disk"]: found for found in ctl.findings("-i0")}
    assert len(findings) == len(cures) and not ctl.findings("-i0", "--server")
    for number, ((state, cause), cure) in enumerate(cures.items()):
        found = findings[f"rnbd{number}"]
        assert pick(found, "when", "session", "reason") == ("now", "s", cause), found
        assert cure in found["advice"] and state in found["detail"], found
    assert "now: disk_holding: client, session s, disk rnbd0, export outage\n" in ctl.attempt(
        "doctor", "-i0").stdout

    known = re.findall(r'\.states = "[\w ]+", "([\w ]+)"',
                       (TOOLS / "rtrsctl/doctor/cause.c").read_text())
    assert known and set(" ".join(known).split()) <= {*REFUSALS, *OF_A_CLIENT}

    ctl("doctor", "-i0", "--record")
    shutil.rmtree(ctl.sys / "block")
    assert {found["disk"]: pick(found, "when", "cause", "reason", "detail")
            for found in ctl.findings("-i0")} == {
        disk: ("earlier", *pick(found, "cause", "reason", "detail"))
        for disk, found in findings.items()}


@case(HOST)
def two_identities_with_one_name(t):
    ctl = Sysroot()
    first, second = (fill(ctl.session("server", name)[0], {"identity": identity})
                     for name, identity in (("s", "a"), ("s.b.example", "b.example")))
    assert [pick(row, "name", "identity") for row in ctl.rows("show")] == [
        ("s", "a"), ("s.b.example", "b.example")]
    assert total(samples(ctl("metrics")), "rtrs_session_paths_up", session="s.b.example") == 2
    ctl("evict", "s.b.example")
    assert [(session / "evict").read_text() for session in (first, second)] == ["Usage\n", "1"]
