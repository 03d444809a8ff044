# SPDX-License-Identifier: GPL-2.0
"""rtrsctl's metrics and counters follow real I/O and real faults."""

import re

from access import SIDES
from lab import PAIR, SINGLE, ram_disk, wait_for
from lab.ctl import TOOLS, GuestCtl, rtrsctl
from lab.exports import Export
from live_ctl import move_data, perf_server
from peers import BadClient
from prometheus import node_exporter, promtool, samples, total
from sysroot import COUNTERS, pick
from variants import ANY_PROTOCOL, NATIVE_CLIENT, quick_case

# RNBD's user message, which counts among a request's bytes.
MESSAGE = 32
EXPORTER = "127.0.0.1:9100"
TEXTFILE = "/run/textfile/rtrs.prom"


def run_the_service(guest):
    """Run its commands as systemd would."""
    unit = (TOOLS / "system/rtrs-metrics.service").read_text()
    commands = re.findall(r"^ExecStart=-?/usr/local/sbin/(.*)", unit, re.M)
    guest.run("\n".join([f"PATH={rtrsctl().parent} RTRS_METRICS={TEXTFILE}", *commands]))


def scrape(guest):
    return wait_for(lambda: guest.attempt(f"wget -qO- http://{EXPORTER}/metrics").stdout,
                    "node_exporter to answer")


@quick_case(SINGLE, [NATIVE_CLIENT])
def served_by_node_exporter(t):
    ctl, disk = GuestCtl(t.client), t.map()
    Export(t.server, "spare", ram_disk(t.server, 1))
    t.client.run("mkdir -p /run/textfile")
    t.client.spawn(f"exec {node_exporter()} --web.listen-address={EXPORTER} "
                   "--collector.disable-defaults --web.disable-exporter-metrics "
                   "--collector.textfile --collector.textfile.directory=/run/textfile")
    for side in SIDES:
        ctl("histogram", f"--{side}", "s", "on")
    before = samples(ctl("metrics"))
    move_data(disk, reads=23, writes=17)
    run_the_service(t.client)
    written, served = t.client.read(TEXTFILE), samples(scrape(t.client))
    promtool("check", "metrics", stdin=written)

    def rise(name, **labels):
        return total(served, name, **labels) - total(before, name, **labels)

    for side in SIDES:
        for op, count in (("read", 23), ("write", 17)):
            assert rise("rtrs_path_requests_total", side=side, op=op) == count
            assert rise("rtrs_path_bytes_total", side=side, op=op) == count * (4096 + MESSAGE)
        assert rise("rtrs_path_request_duration_seconds_count", side=side) == 23 + 17
        assert 0 < rise("rtrs_path_request_duration_seconds_sum", side=side) < 60
        assert total(served, "rtrs_session_paths_up", side=side) == 2
    assert served["rtrs_server_sessions"] == 1 and served["node_textfile_scrape_error"] == 0
    assert total(served, "node_textfile_mtime_seconds", file=TEXTFILE)
    for name in set(re.findall(r"\brtrs_\w+", (TOOLS / "rtrs-alerts.yml").read_text())):
        assert any(series.partition("{")[0] == name for series in served), name


def counters(ctl, *choice):
    """Each port's or path's rows, by name."""
    return [{row["name"]: row for row in group["children"]}
            for group in ctl.rows("counters", *choice)]


def risen(ctl, before):
    """For each port, the counters that have risen, but for the flushes that follow any drop."""
    return [{name for name in now if now[name] != earlier[name] and "wrfe" not in name}
            for now, earlier in zip(counters(ctl), before)]


@quick_case(SINGLE, [ANY_PROTOCOL])
def empty_receive_queue(t):
    """The peer posts no receives. It shares the server's port, which so has both ends' counts."""
    ctl = GuestCtl(t.server)
    before = counters(ctl)
    assert list(before[0]) == COUNTERS
    assert [pick(before[0][name], "source", "hw_counter")
            for name in ("sq_num_rree", "sq_num_rnr", "rq_num_rnr", "num_baddb")] == [
        ("port", None), ("device", "rcvd_rnr_err"), ("device", "send_rnr_err"),
        ("unmeasurable", None)]

    BadClient(t, ram_disk(t.server, 1)).play("native", "no-receives")
    first, second = risen(ctl, before)
    assert first >= {"sq_num_rnr", "rq_num_rnr", "sq_num_rree"} and not second, (first, second)


@quick_case(PAIR, [NATIVE_CLIENT], load="rtrs")
def lost_packets(t):
    """Only the client's packets are lost, so each end counts under one name."""
    client, server, link = GuestCtl(t.client), GuestCtl(t.server), t.links[0]
    before = {ctl: counters(ctl) for ctl in (client, server)}
    for guest, side in ((t.client, "server"), (t.server, "client")):
        guest.insmod(f"rtrs-{side}")
    t.client.insmod("rtrs-perf")

    with perf_server(server):
        load = client.spawn("perf", "run", "--name=s", "--op=write", "-s8k", "-d8", "-t1h",
                            link.path())
        t.client.wait_for("/sys/class/rtrs-client/s/session_state", "up")
        link.lose(5, link.client)
        for ctl, name in ((client, "sq_num_oos"), (server, "rq_num_oos")):
            seen = wait_for(lambda: any(ports := risen(ctl, before[ctl])) and ports, name)
            assert seen == [{name}, set()], seen
            of_path, = counters(ctl, "--session=s", "--nonzero")
            assert of_path[name]["value"] > before[ctl][0][name]["value"], of_path
            wait_for(lambda: ("now", "packet_loss", link.path()) in [
                pick(found, "when", "cause", "path") for found in ctl.findings("--since=0")],
                "the doctor to see the loss")
        link.heal()
        load.end()
