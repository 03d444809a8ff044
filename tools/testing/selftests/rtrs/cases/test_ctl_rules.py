# SPDX-License-Identifier: GPL-2.0
"""The doctor's rules, on made-up machines."""

import re
import shutil

from lab import HOST, case
from lab.ctl import TOOLS, Status
from sysroot import (FIRST, HOSTILE, HOSTILE_LABEL, REASONS, SECOND, Sysroot, drop, fill,
                     logged_drop, pick, recent_drop, scripted, stamp, take_down)

DELIBERATE = {"closed", "admin_disconnect", "admin_reconnect", "admin_remove", "interrupted",
              "drained"}


def verdict(ctl, *options):
    return [pick(found, "when", "cause", "side", "path")
            for found in ctl.findings("--interval=0", *options)]


@case(HOST)
def health_is_silent(t):
    """Busy, uneven, and with a history of orderly closes."""
    ctl = Sysroot()
    session, first, _ = ctl.session()
    ctl.session("server")
    fill(session, {"oldest_request_ms": 4999})
    fill(first, {"cur_latency": "9000000 ns", "stats/ib_stats/rq_num_wrfe": 50,
                 "last_error": drop("admin_reconnect", stamp(5))})
    fill(ctl.port("dev0") / "hw_counters", {"out_of_sequence": 1000})
    fill(ctl.port("unused"), {"state": "1: DOWN"})
    fill(ctl.server_files, {"recent_drops": "\n".join([
        recent_drop("ended", FIRST, "peer_disconnect", stamp(1)),
        recent_drop("s", FIRST, "closed", stamp(2)),
        recent_drop("s", FIRST, "peer_disconnect", stamp(60)),
        recent_drop("s", SECOND, "peer_disconnect", stamp(61)),
        recent_drop("s", FIRST, "heartbeat_timeout", stamp(2 * 86400))])})
    assert ctl("doctor", "-i0") == ""
    assert verdict(ctl, "--since=3d") == [("earlier", "link_cut", "server", FIRST)]


@case(HOST)
def every_reason_has_a_cause(t):
    ctl = Sysroot()
    for reason in REASONS:
        ctl.session("server", reason)
    fill(ctl.server_files, {"recent_drops": "\n".join(
        recent_drop(reason, FIRST, reason, stamp(1)) for reason in [*REASONS, "of_tomorrow"])})
    ctl.log(*(logged_drop("client", reason, FIRST, "rejected", code=reason)
              for reason in REASONS))
    client, server = ({found["session"]: found["cause"] for found in ctl.findings("-i0", side)}
                      for side in ("--client", "--server"))
    assert server.pop("of_tomorrow") == "unknown"
    assert set(server) == set(REASONS) - DELIBERATE and "unknown" not in server.values(), server
    assert client == server
    table = (TOOLS / "rtrsctl/doctor/cause.c").read_text()
    known = re.findall(r'^\t{ "\w+",\s+"(.*)",', table, re.M)
    assert known and set(" ".join(known).split()) <= set(REASONS)


@case(HOST)
def faults_of_a_path(t):
    when = stamp(60)
    for cause, harm in (
            ("link_cut", lambda: take_down(path, drop("unresponsive", when))),
            ("link_cut", lambda: fill(path, {"detailed_state": "suspect"})),
            ("no_listener", lambda: take_down(path, drop("no_listener", when))),
            ("refused", lambda: take_down(path, drop("rejected", when, "by the peer's CM"))),
            ("session_lost", lambda: take_down(path, drop("rejected", when, code="stale_attempt"))),
            ("wrong_key", lambda: take_down(path, drop(
                "rejected", when, "a code=closed side=server step=up", code="wrong_key"))),
            ("no_listener", lambda: take_down(
                path, drop("peer_disconnect", when, code="closed", by="server"))),
            ("no_device", lambda: take_down(
                path, drop("unreachable", when, code="device_removal"))),
            ("deliberate", lambda: take_down(path, drop("admin_disconnect", when))),
            ("unknown", lambda: take_down(path, "time=garbage")),
            ("slow_path", lambda: fill(path, {"cur_latency": "30000000 ns"})),
            ("link_down", lambda: fill(ctl.port("dev1"), {"state": "1: DOWN"})),
            ("no_device", lambda: (take_down(path, drop("device_removal", when)),
                                   shutil.rmtree(ctl.port("dev1").parents[1])))):
        ctl = Sysroot()
        _, _, path = ctl.session()
        harm()
        assert (seen := verdict(ctl)) == [("now", cause, "client", SECOND)], seen


@case(HOST)
def a_moment_is_no_fault(t):
    ctl = Sysroot()
    _, _, path = ctl.session()
    with (scripted(path / "cur_latency", lambda: "50000 ns", lambda: "90000000 ns"),
          scripted(path / "detailed_state", lambda: "up", lambda: "suspect")):
        assert not verdict(ctl)


@case(HOST)
def a_standby_may_be_slow(t):
    ctl = Sysroot()
    _, fast, slow = ctl.session()
    fill(slow, {"cur_latency": "30000000 ns", "priority": 1})
    assert not verdict(ctl)
    fill(fast, {"priority": 2})
    assert verdict(ctl) == [("now", "slow_path", "client", SECOND)]


@case(HOST)
def faults_of_a_session_or_machine(t):
    ctl = Sysroot()
    client, first, second = ctl.session()
    server, _, _ = ctl.session("server")
    for session in (client, server):
        fill(session, {"oldest_request_ms": 5000})
    assert sorted(verdict(ctl)) == [("now", "stalled_backend", side, None)
                                    for side in ("client", "server")]

    # The backend is not blamed for a request that a silent path has.
    fill(first, {"detailed_state": "suspect", "stats/rdma": "1 1 1 1 1 0"})
    assert verdict(ctl, "--client") == [("now", "link_cut", "client", FIRST)]
    for path in (first, second):
        take_down(path, drop("no_listener", stamp(1)))
    assert [cause for _, cause, _, _ in verdict(ctl, "--client")] == [
        "no_listener", "no_listener", "no_path"]

    # By default the pool is a quarter of the 4 GiB, and one session gets half.
    for mib, expected in ((400, []), (500, [("now", "limit_reached", "server", None)])):
        fill(server, {"oldest_request_ms": 0, "pool_bytes": mib << 20})
        fill(ctl.server_files, {"pool_bytes": mib << 20})
        assert verdict(ctl, "--server") == expected

    fill(ctl.parameters("server"), {"pool_limit_mb": 4096})
    for file, below, full in (("sessions", 4095, 4096), ("handshakes", 1023, 1024),
                              ("memory_bytes", 1800 << 20, 1900 << 20)):
        for value, expected in ((full, [("now", "limit_reached", "server", None)]), (below, [])):
            fill(ctl.server_files, {file: value})
            assert verdict(ctl, "--server") == expected, (file, value)

    lost = fill(ctl.port("dev0") / "hw_counters", {}) / "packet_seq_err"
    with scripted(lost, lambda: 10, lambda: 14):
        found, = ctl.findings("-i0", "--server")
    assert pick(found, "cause", "path") == ("packet_loss", FIRST) and "by 4" in found["detail"]

    fill(ctl.parameters("server"), {"closed": 1})
    shutil.rmtree(ctl.sys / "class/infiniband")
    assert {cause for _, cause, _, _ in verdict(ctl, "--server")} == {"server_closed", "no_device"}


@case(HOST)
def history(t):
    ctl = Sysroot()
    cut, retried = stamp(600), stamp(500)
    fill(ctl.session()[1], {"last_error": drop("connect_timeout", retried),
                            "last_outage": drop("unresponsive", cut, "silent for 500 ms")})
    ctl.log(logged_drop("client", "s", FIRST, "unresponsive"),
            logged_drop("client", HOSTILE_LABEL, "-@ip:192.0.2.9",
                        "unreachable", "a, (b)", errno=19),
            logged_drop("client", "written-by-a-process", FIRST, "wrong_key", priority=13),
            " SUBSYSTEM=x", "5,2,3,-;rtrs: ", "5,2,3,-;rtrs: client", "5,2,3,-;rtrs: client s <,",
            "3,2,3,-;rtrs: client s <a,b,0>, errno -1)")
    no_device, link_cut = ctl.findings("-i0")
    assert pick(no_device, "cause", "session", "path", "detail") == (
        "no_device", HOSTILE_LABEL, "ip:192.0.2.9", "a, (b)")
    assert retried < no_device["first"] <= stamp(0)
    assert pick(link_cut, "when", "cause", "path", "first", "last", "reason") == (
        "earlier", "link_cut", FIRST, cut, retried, "unresponsive")
    result = ctl.attempt("doctor", "-i0")
    assert result.status == Status.FAULTS
    assert f"earlier: link_cut: client, session s, path {FIRST}\n" in result.stdout
    assert f"First: {cut} unresponsive: silent for 500 ms\n" in result.stdout
    assert verdict(ctl, "--since=0") == [("now", "no_device", "client", "ip:192.0.2.9")]


@case(HOST)
def recording(t):
    ctl = Sysroot()
    session, _, path = ctl.session("client", HOSTILE)
    fill(session, {"oldest_request_ms": 9000})
    fill(path, {"cur_latency": "30000000 ns"})
    before = stamp(0)
    assert ctl("doctor", "-i0", "--record") == ""
    after = stamp(0)
    ctl.session("client", HOSTILE)
    ctl("doctor", "-i0", "--record")

    findings = ctl.findings("-i0")
    assert {pick(found, "when", "cause", "session", "path") for found in findings} == {
        ("earlier", "stalled_backend", HOSTILE_LABEL, None),
        ("earlier", "slow_path", HOSTILE_LABEL, SECOND)}
    assert all(before <= found["first"] <= found["last"] <= after for found in findings)
    ctl("doctor", "-i0", "--record", "--since=0")
    assert not verdict(ctl)


def install_kernel(ctl, release, place=None, needs=True):
    core = f" {place}/rtrs-core.ko.xz kernel/ib_core.ko.xz" * needs
    names = ["rnbd-client", "rnbd-server", *["rtrs-perf"] * (needs and place != "kernel")]
    lines = [f"{place}/{name}.ko.xz:{core}" for name in names if place]
    fill(ctl.root / "lib/modules" / release,
         {"kernel/other": "", "modules.dep": "\n".join(["kernel/ib_core.ko.xz:", *lines])})


@case(HOST)
def warns_before_a_reboot(t):
    ctl = Sysroot()
    fill(ctl.root, {"proc/sys/kernel/osrelease": "6.12.9-amd64"})
    install_kernel(ctl, "6.12.9-amd64", "kernel")
    assert not verdict(ctl), "the modules may be part of the kernel's tree"
    install_kernel(ctl, "6.12.9-amd64", "updates/dkms")
    install_kernel(ctl, "6.1.0-50-amd64")
    fill(ctl.root / "lib/modules/7.0.1-only-headers", {"build/Makefile": ""})
    assert not verdict(ctl)

    # None, the kernel's own, and a vendor's empty ones.
    for place, needs in (None, True), ("kernel", True), ("updates/dkms", False):
        install_kernel(ctl, "6.12.10-amd64", place, needs)
        found, = ctl.findings("-i0", "--client")
        assert found["cause"] == "no_modules" and "6.12.10-amd64" in found["detail"], found
    install_kernel(ctl, "6.12.10-amd64", "updates/rtrs")
    assert not verdict(ctl)


@case(HOST)
def warns_when_every_build_has_failed(t):
    ctl = Sysroot()
    fill(ctl.root, {"usr/libexec/rtrs/build-modules": ""})
    install_kernel(ctl, "6.12.9-amd64")
    assert verdict(ctl, "--client") == [("now", "no_modules", "client", None)]
    shutil.rmtree(ctl.sys / "class")
    result = ctl.attempt("doctor")
    assert result.status == Status.NOT_FOUND and "6.12.9-amd64 lacks" in result.stderr, result


@case(HOST)
def says_whose_modules_are_loaded(t):
    ctl = Sysroot(mainline=True)
    assert not verdict(ctl)
    install_kernel(ctl, "6.12.9-amd64", "updates/dkms")
    assert verdict(ctl, "--server") == [("now", "other_modules", "server", None)]
