# SPDX-License-Identifier: GPL-2.0
"""rtrsctl's commands on made-up machines, with no guest."""

import json
import re
import shutil

from lab import HOST, case
from lab.ctl import Status
from sysroot import (COUNTERS, FIRST, HOSTILE, HOSTILE_LABEL, OF_A_DEVICE, SECOND, Sysroot, drop,
                     fill, pick, scripted, take_down)

WHEN = "2026-12-01T03:04:05Z"


def words(text):
    return [line.split() for line in text.splitlines()]


@case(HOST)
def tree_and_columns(t):
    ctl = Sysroot()
    assert ctl("list") == "" and ctl.rows("list") == []
    _, first, second = ctl.session(name="s10")
    ctl.session(name="s9", paths=[])
    ctl.session("server", paths=[FIRST])
    fill(first, {"stats/rdma": f"3 {3 << 40} 4 1536 5 6", "stats/ib_stats/sq_num_rae": 2,
                 "stats/ib_stats/sq_num_wrfe": 99})
    take_down(second, drop("link_down", WHEN, "port 1, of two"))

    assert words(ctl("list", "-o", "name, Side,STATE,read_bytes,rtt,errors,last_error")) == words(
        f"""NAME SIDE STATE READ_BYTES RTT ERRORS LAST_ERROR
        s9 client up
        s10 client up 3.0T 2
        ├─{FIRST} client up 3T 50us 2
        └─{SECOND} client waiting 4K 50us 0 link_down
        s server up 4K 0
        └─{FIRST} server up 4K 0""")
    assert ctl("list", "-Snxo", "read_bytes").split() == ["4096", "4096"]
    assert words(ctl("list", "-o", "+tos"))[0] == words(ctl("list"))[0] + ["TOS"]

    session, = ctl.rows("show", "s10")
    assert pick(session, "policy", "peer", "up", "reads", "write_bytes", "rtt") == (
        "min-inflight", "far", 1, 4, 9728, None)
    assert pick(session["children"][0], "read_bytes", "inflight", "failovers", "srtt") == (
        3 << 40, 5, 6, 70000)
    assert pick(session["children"][1], "error_time", "error_detail") == (WHEN, "port 1, of two")
    assert re.search(r"─ERROR_DETAIL +port 1, of two\n", ctl("show", "s10"))


@case(HOST)
def priority_and_connections(t):
    ctl = Sysroot()
    fill(ctl.session()[2], {"priority": 7, "connections": 5})
    ctl.session("server", paths=[FIRST])
    for command in "list", "show":
        assert [pick(row, "priority", "connections") for session in ctl.rows(command)
                for row in (session, *session["children"])] == [
            (None, 7), (0, 2), (7, 5), (None, 2), (None, 2)]
    assert f'rtrs_path_connections{{side="client",session="s",path="{SECOND}"}} 5' in ctl("metrics")


@case(HOST)
def max_connections_is_still_the_servers(t):
    ctl = Sysroot()
    ctl.session()
    files = [fill(ctl.parameters(side), {"max_connections": 64}) / "max_connections"
             for side in ("client", "server")]
    ctl("set", "max_connections=8")
    assert [int(file.read_text()) for file in files] == [64, 8]
    assert not ctl.attempt("set", "--client", "max_connections=4").stderr
    assert "path reconnect" in ctl.attempt("set", "client.max_connections=16").stderr
    assert [int(file.read_text()) for file in files] == [16, 8]


@case(HOST)
def mainline_has_fewer_files(t):
    ctl = Sysroot(mainline=True)
    _, _, second = ctl.session()
    ctl.session("server")
    fill(second, {"state": "disconnected"})
    client, server = ctl.rows("show")
    assert [path["state"] for path in client["children"] + server["children"]] == [
        "up", "down", "up", "up"]
    assert pick(server, "state", "protocol", "writes", "inflight", "errors") == (
        "up", None, 4, None, None)
    assert [pick(found, "cause", "path") for found in ctl.findings("-i0")] == [("unknown", SECOND)]
    assert "mainline's" in ctl.error(Status.FAILED, "evict", "s")
    assert "rtrs_path_requests_total" in ctl("metrics")


@case(HOST)
def hostile_names_stay_text(t):
    ctl = Sysroot()
    for name in (HOSTILE, "\x01" * 254):
        session, path, _ = ctl.session("server", name)
        fill(session, {"clt_hostname": 'h"\\\x1b[2J\udcff', "oldest_request_ms": 9000})
    for command in (["list"], ["show"], ["top", "-c1", "-d.01"], ["doctor", "-i0"], ["metrics"],
                    ["list", "\x1b[2J"], ["path", "disconnect", HOSTILE_LABEL, "\x1b[2J"]):
        result = ctl.attempt(*command)
        assert re.fullmatch(r"[ -~\n├└│─]+", result.stdout + result.stderr), result
        label = HOSTILE_LABEL.replace("\\", "\\\\") if command == ["metrics"] else HOSTILE_LABEL
        assert label in result.stdout + result.stderr or result.status == Status.NOT_FOUND, result

    assert {row["name"] for row in ctl.rows("list")} == {HOSTILE_LABEL, r"\x01" * 254}
    assert pick(*ctl.rows("show", HOSTILE_LABEL), "name", "peer") == (HOSTILE_LABEL, 'h"\\?[2J?')
    ctl("evict", r"\x01" * 254)
    assert (session / "evict").read_text() == "1"
    assert len(ctl.rows("list", "\x01" * 254)) == 1


@case(HOST)
def vanishing_is_no_error(t):
    for command in (["list"], ["metrics"], ["doctor", "-i0"], ["top", "-c1", "-d.01"]):
        for whole_session in (False, True):
            ctl = Sysroot()
            session, first, _ = ctl.session("server", "goes")
            ctl.session("server", "stays", [SECOND])
            with scripted(first / "hca_port",
                          lambda: shutil.rmtree(session if whole_session else first)):
                result = ctl.attempt(*command)
            assert (result.status, result.stderr) == (0, ""), result
            if command[0] != "doctor":
                assert FIRST not in result.stdout and "stays" in result.stdout, result
                assert ("goes" in result.stdout) != whole_session, result

    # Any other failure to read is one, but costs only that value.
    port = ctl.sys / f"class/rtrs-server/stays/paths/{SECOND}/hca_port"
    port.unlink()
    port.mkdir()
    result = ctl.attempt("list")
    assert result.status == Status.FAILED and "hca_port: Is a dir" in result.stderr, result
    assert SECOND in result.stdout


@case(HOST)
def top_shows_rates(t):
    ctl = Sysroot()
    _, first, second = ctl.session()
    fill(first, {"stats/latency_histogram_enable": 1})

    def histogram(**counts):
        return lambda: "\n".join(f"{1 << n} {counts.get(f'b{n}', 0)}" for n in range(26))

    with (scripted(first / "stats/rdma", lambda: "500 500 9 9 0 0",
                   lambda: "100500 409600500 9 9 7 0"),
          scripted(second / "stats/rdma", lambda: "900000 0 0 0 0 0", lambda: "50000 0 0 0 0 0"),
          scripted(first / "stats/latency_histogram", histogram(b20=500),
                   histogram(b3=980, b6=15, b20=505))):
        session, = ctl.rows("top", "--count=1", "--delay=10ms")
    busy, reset = session["children"]
    assert abs(busy["r_rate"] / busy["r_iops"] - 4096) < 1, busy
    assert abs(busy["r_iops"] - 2 * reset["r_iops"]) <= 2, session
    assert session["r_iops"] == busy["r_iops"] + reset["r_iops"]
    assert pick(busy, "w_iops", "inflight", "p50", "p99") == (0, 7, 8000, 64000), busy


def counters(ctl, *choice):
    group, = ctl.rows("counters", *choice)
    assert [row["name"] for row in group["children"]] == COUNTERS and len(COUNTERS) == 28
    return {row["name"]: pick(row, "value", "source", "hw_counter") for row in group["children"]}


def numbered(names, start=1):
    return {name: number for number, name in enumerate(names.split(), start)}


# The files that Linux 6.12's drivers make.
MLX4_PORT = """
    rq_num_lle sq_num_lle rq_num_lqpoe sq_num_lqpoe rq_num_lpe sq_num_lpe rq_num_wrfe sq_num_wrfe
    sq_num_mwbe sq_num_bre sq_num_rire rq_num_rire sq_num_rae rq_num_rae sq_num_roe sq_num_tree
    sq_num_rree rq_num_rnr sq_num_rnr rq_num_oos sq_num_oos rq_num_dup sq_num_to lifespan"""
MLX4_DEVICE = MLX4_PORT + " num_cqovf rq_num_udsdprd"
MLX5_PORT = """
    rx_write_requests rx_read_requests out_of_buffer out_of_sequence duplicate_request
    rnr_nak_retry_err packet_seq_err implied_nak_seq_err local_ack_timeout_err
    resp_local_length_error resp_cqe_error req_cqe_error req_remote_invalid_request
    req_remote_access_errors resp_remote_access_errors resp_cqe_flush_error req_cqe_flush_error
    req_transport_retries_exceeded req_rnr_retries_exceeded lifespan"""

MLX5_OWN = {"sq_num_rnr": "rnr_nak_retry_err", "rq_num_rnr": "out_of_buffer",
            "sq_num_oos": "packet_seq_err", "rq_num_oos": "out_of_sequence"}
MLX5_SHARED = {"rq_num_lle": "resp_local_length_error", "sq_num_wrfe": "req_cqe_flush_error",
               "rq_num_wrfe": "resp_cqe_flush_error", "sq_num_rire": "req_remote_invalid_request",
               "sq_num_rae": "req_remote_access_errors", "rq_num_rae": "resp_remote_access_errors",
               "sq_num_tree": "req_transport_retries_exceeded",
               "sq_num_rree": "req_rnr_retries_exceeded"}
UNMEASURABLE = (None, "unmeasurable", None)


def expected_counters(mainline, values, aliases):
    """RTRS's own count of 0 comes before the device's."""
    return {name: (0, "port", None) if not mainline and name not in OF_A_DEVICE else
            (values[aliases[name]], "device", aliases[name]) if name in aliases else UNMEASURABLE
            for name in COUNTERS}


@case(HOST)
def counters_of_mlx4(t):
    of_port, of_device = numbered(MLX4_PORT), numbered(MLX4_DEVICE, 100)
    same = {name: name for name in of_device}
    for mainline in (False, True):
        ctl = Sysroot(mainline)
        fill(ctl.port("dev0").parents[1] / "hw_counters", of_device)
        assert counters(ctl, "dev0") == expected_counters(mainline, of_device, same)
        fill(ctl.port("dev0") / "hw_counters", of_port)
        assert counters(ctl, "dev0/1") == expected_counters(mainline, of_device | of_port, same)


@case(HOST)
def counters_of_mlx5(t):
    values = numbered(MLX5_PORT)
    for mainline in (True, False):
        ctl = Sysroot(mainline)
        fill(ctl.port("dev0") / "hw_counters", values)
        assert counters(ctl, "dev0") == expected_counters(mainline, values, MLX5_OWN | MLX5_SHARED)
        assert counters(ctl, "dev1") == expected_counters(mainline, {}, {})

    fill(ctl.session(paths=[FIRST])[1], {"stats/ib_stats/sq_num_rae": 7})
    of_path = counters(ctl, "--session", "s")
    assert pick(of_path, "sq_num_rae", "num_cqovf", "rq_num_oos", "num_baddb") == (
        (7, "path", None), (0, "port", None), (4, "device", "out_of_sequence"), UNMEASURABLE)
    assert [row["name"] for row in ctl.rows("counters", "-zs", "s")[0]["children"]] == [
        "sq_num_rae", *MLX5_OWN]


@case(HOST)
def naming_paths(t):
    ctl = Sysroot()
    third = "ip:192.0.2.3@ip:192.0.2.1"
    session, first, second, _ = ctl.session(paths=[FIRST, SECOND, third])
    for text, path in ((FIRST, first), (" 192.0.2.2 , IP:192.0.2.1\r\n", first),
                       ("192.0.2.2", first), ("2001:DB8:0::1", second), ("dev1", second)):
        fill(path, {"reconnect": ""})
        ctl("path", "reconnect", "s", text)
        assert (path / "reconnect").read_text() == "1", text
    assert third in ctl.error(Status.USAGE, "path", "remove", "s", "192.0.2.1")

    for given, written in ((["192.0.2.9"], "ip:192.0.2.9"),
                           (["FE80::1%eth0,fe80::2%eth0"], "ip:fe80::1%eth0@ip:fe80::2%eth0"),
                           (["GID:fe80::1", "--tos=32"], f"gid:fe80{':0000' * 6}:0001 tos=32")):
        ctl("path", "add", "s", *given)
        assert (session / "add_path").read_text() == written

    only = ctl.session(name="lone", paths=[FIRST])[1]
    assert "--force" in ctl.error(Status.FAILED, "path", "remove", "lone", FIRST)
    assert (only / "remove_path").read_text() != "1"
    ctl("path", "remove", "--force", "lone", FIRST)
    assert (only / "remove_path").read_text() == "1"


@case(HOST)
def settings(t):
    ctl = Sysroot()
    ctl.session()
    fill(ctl.parameters("server"), {"sess_queue_depth": 512})
    (ctl.parameters("server") / "sess_queue_depth").chmod(0o444)

    def get(*names):
        return {row["name"]: row["value"] for row in ctl.rows("get", *names)}

    ctl("set", " TOS = 8\r\n", "server.protocol=v2")
    changed = get()
    assert pick(changed, "client.tos", "client.protocol", "server.protocol") == ("8", "auto", "v2")
    for status, bad, cause in ((Status.USAGE, "protocol=v2", "client.protocol or server.protocol"),
                               (Status.NOT_FOUND, "../tos=1", "no setting"),
                               (Status.USAGE, "closed", "NAME=VALUE"),
                               (Status.USAGE, "closed=", "needs a value"),
                               (Status.FAILED, "sess_queue_depth=1", "cannot be changed")):
        assert cause in ctl.error(status, "set", "tos=16", bad)
        assert get() == changed

    assert get("--server", "protocol") == {"server.protocol": "v2"}
    ctl("set", "-s", "s", "mpath_policy=rr")
    assert get("-s", "s") == {"max_reconnect_attempts": "-1", "mpath_policy": "rr"}


@case(HOST)
def allow_list(t):
    ctl = Sysroot()

    def rules():
        return [row["rule"] for row in ctl.rows("allow", "list")]

    assert "allow set" in ctl.error(Status.FAILED, "allow", "add", "192.0.2.0/24")
    ctl("allow", "set", "192.0.2.0/24;\r\n2001:DB8::/32", " NAME=Db*")
    ctl("allow", "add", "any", "identity=Host1")
    ctl("allow", "add", "IP:192.0.2.0/24")
    assert rules() == ["ip:192.0.2.0/24", "ip:2001:db8::/32 name=Db*", "any identity=Host1"]
    ctl.error(Status.NOT_FOUND, "allow", "remove", "192.0.2.0/24; 2001:db8::/32 name=db*")
    ctl.error(Status.USAGE, "allow", "set", " ; ")
    assert len(rules()) == 3
    for rule in rules():
        ctl("allow", "remove", rule)
    assert (ctl.parameters("server") / "allow").read_text() == "none" and not rules()


@case(HOST)
def errors_name_their_cause(t):
    ctl = Sysroot()
    ctl.session()
    ctl.session("server")
    for status, command, cause in (
            (Status.USAGE, "", "Commands:"),
            (Status.USAGE, "lsit", 'no command is called "lsit"'),
            (Status.USAGE, "path", "path reconnect"),
            (Status.USAGE, "list --jason", "--jason"),
            (Status.USAGE, "list -o name,nope", '"nope"'),
            (Status.USAGE, "evict", "usage: rtrsctl evict"),
            (Status.USAGE, "top -d 1x", "--delay takes a time"),
            (Status.USAGE, "top -d nan", "--delay takes a time"),
            (Status.USAGE, "top -c 99999999999999999999", "--count takes a number"),
            (Status.USAGE, "path add s 192.0.2.300", "is not [SOURCE@]DESTINATION"),
            (Status.USAGE, "path add s 192.0.2.3 -t 256", "from 0 to 255"),
            (Status.USAGE, "path disconnect s dev0", "--client or --server"),
            (Status.USAGE, "histogram s maybe", "on or off"),
            (Status.USAGE, "perf run -s 12 192.0.2.1", "multiple of 8"),
            (Status.USAGE, "perf serve", "only on the running system"),
            (Status.USAGE, "trace record", "only on the running system"),
            (Status.USAGE, "key remove -S a:b", "only on the running system"),
            (Status.USAGE, "key add a:b", "--client, --server or both"),
            (Status.NOT_FOUND, "list s other", 'no session "other"'),
            (Status.NOT_FOUND, "evict ..", 'the server has no session ".."'),
            (Status.NOT_FOUND, "path remove s 192.0.2.7", 'no path "192.0.2.7"'),
            (Status.NOT_FOUND, "counters dev0/2", "no RDMA device or port dev0/2"),
            (Status.FAILED, "metrics --file missing/rtrs.prom", "No such file"),
            (Status.FAILED, "metrics --file sys", "not a regular file")):
        assert cause in ctl.error(status, *command.split()), command

    shutil.rmtree(ctl.sys / "class")
    for command in (["doctor"], ["show", "s"]):
        assert "RTRS is not loaded" in ctl.error(Status.NOT_FOUND, *command)
    assert json.loads(ctl("list", "--json")) == {"sessions": [], "disks": [], "exports": []}
