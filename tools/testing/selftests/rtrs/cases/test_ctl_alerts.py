# SPDX-License-Identifier: GPL-2.0
"""promtool accepts the metrics, the alerts and the dashboard, and each alert fires."""

import json
import re

from installed import PAGES
from lab import HOST, case
from lab.ctl import TOOLS
from prometheus import dashboard_queries, promtool, samples, total
from sysroot import HOSTILE, Sysroot, drop_counts, fill, take_down

ALERTS = TOOLS / "rtrs-alerts.yml"
MINUTES = 20
WANTED = "[session {0}]\npath = 203.0.113.1\n[disk d]\nsession = {0}\ndevice = {1}"


@case(HOST)
def format_of_metrics(t):
    ctl = Sysroot()
    ctl.session()
    ctl.disk(name=HOSTILE, session=HOSTILE)
    ctl.export(HOSTILE, refusals={"claimed": 1})
    session, path, _ = ctl.session("server", HOSTILE)
    fill(session, {"clt_hostname": 'h"\\'})
    fill(path, {"stats/latency_histogram_enable": 1,
                "stats/latency_histogram": "\n".join(f"{1 << n} 2" for n in range(25)) + "\ninf 1",
                "stats/latency_sum_ns": 86_400_000_000_001})
    text = ctl("metrics")
    promtool("check", "metrics", stdin=text)
    found, bucket = samples(text), "rtrs_path_request_duration_seconds_bucket"
    assert [total(found, bucket, le=le) for le in ("1e-06", "0.001024", "+Inf")] == [2, 22, 51]
    assert total(found, "rtrs_path_request_duration_seconds_sum") == 86400.000000001
    assert total(found, "rtrs_path_round_trip_seconds", side="client") == 100e-6

    file = t.tmp / "rtrs.prom"
    file.write_text("old")
    with open(file) as reader:
        assert ctl("metrics", "--file", file) == ""
        assert reader.read() == "old"
    assert file.read_text() == text and file.stat().st_mode & 0o777 == 0o644
    assert list(t.tmp.iterdir()) == [file]


def busy_machine():
    """What is harmless goes on in every scenario."""
    ctl = Sysroot()
    ctl.session("server")
    fill(ctl.port("dev0") / "hw_counters", {"out_of_sequence": 0})
    ctl.disk(holds=3)
    ctl.export()
    return ctl, *ctl.session()


# What one minute does to the machine, and the alerts that must then fire.
SCENARIOS = [
    (lambda ctl, session, a, b: (
        fill(ctl.server_files, {"drops": drop_counts(peer_disconnect=1)}),
        fill(ctl.ib_stats("dev0"), {"rq_num_wrfe": 9}),
        fill(a, {"cur_latency": "900000 ns"})), []),
    (lambda ctl, session, a, b: (take_down(a, "none"), fill(a, {"cur_latency": "9000000 ns"})),
     ["RtrsPathDown", "RtrsRedundancyLost"]),
    (lambda ctl, session, a, b: take_down(fill(a, {"drained": "server"}), "none"), []),
    (lambda ctl, session, a, b: [take_down(fill(path, {"drained": "client"}), "none")
                                 for path in (a, b)], []),
    (lambda ctl, session, a, b: ctl.applied("client", WANTED.format("s", "vol")),
     ["RtrsPathDown"]),
    (lambda ctl, session, a, b: ctl.applied("client", WANTED.format("never", "vol")),
     ["RtrsPathDown", "RtrsSessionDown", "RtrsDiskMissing"]),
    (lambda ctl, session, a, b: fill(session, {"protocol": "v2"}), ["RtrsProtocolFallback"]),
    (lambda ctl, session, a, b: (fill(session, {"protocol": "v2"}),
                                 fill(ctl.parameters("client"), {"protocol": "v2"})), []),
    (lambda ctl, session, a, b: fill(ctl.export("b"), {"device": "/dev/gone"}),
     ["RtrsExportUnavailable"]),
    (lambda ctl, session, a, b: ctl.export(errors=1), ["RtrsExportErrors"]),
    (lambda ctl, session, a, b: fill(ctl.root, {"etc/rtrs/rtrs.conf": "["}), ["RtrsConfigInvalid"]),
    (lambda ctl, session, a, b: (take_down(a, "none"), take_down(b, "none")),
     ["RtrsPathDown", "RtrsSessionDown"]),
    (lambda ctl, session, a, b: ctl.disk(1, "b", state="holding", cause="paused"),
     ["RtrsDiskHolding"]),
    (lambda ctl, session, a, b: ctl.disk(1, "b", state="failed", cause="shrunk"),
     ["RtrsDiskFailed"]),
    (lambda ctl, session, a, b: fill(session, {"oldest_request_ms": 31000}),
     ["RtrsRequestStalled"]),
    (lambda ctl, session, a, b: fill(a, {"stats/reconnects": "1 0"}), ["RtrsPathFlapping"]),
    (lambda ctl, session, a, b: fill(a, {"cur_latency": "2000000 ns"}), ["RtrsPathSlow"]),
    (lambda ctl, session, a, b: fill(a, {"cur_latency": "2000000 ns", "priority": 1}), []),
    (lambda ctl, session, a, b: fill(ctl.server_files, {"drops": "wrong_key 1"}),
     ["RtrsClientRefused"]),
    (lambda ctl, session, a, b: fill(ctl.server_files, {"drops": drop_counts(too_many_paths=1)}),
     ["RtrsLimitReached"]),
    (lambda ctl, session, a, b: fill(ctl.ib_stats("dev1"), {"sq_num_rae": 1}), ["RtrsRdmaErrors"]),
    (lambda ctl, session, a, b: fill(ctl.port("dev0") / "hw_counters", {"out_of_sequence": 100}),
     ["RtrsPacketLoss"]),
]


def unit_test(series, alerts):
    return {"interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}
                                for name in alerts]}]}


def history(change):
    """Gauges stay as the first minute left them, and counters go on rising as they did in it."""
    ctl, *directories = busy_machine()
    change(ctl, *directories)
    return {series: f"0+{value:f}x{MINUTES}" if "_total{" in series else f"{value:f}+0x{MINUTES}"
            for series, value in samples(ctl("metrics")).items()}


@case(HOST)
def each_alert_fires(t):
    # This one series is node_exporter's; the live test sees it there.
    written = 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/rtrs.prom"}'
    tests = [unit_test(history(change) | {written: f"0+60x{MINUTES}"}, alerts)
             for change, alerts in SCENARIOS]
    tests.append(unit_test({written: f"0+0x{MINUTES}"}, ["RtrsMetricsStale"]))
    for name in re.findall(r"- alert: (\w+)", ALERTS.read_text()):
        assert name in json.dumps(tests), f"{name} has no test"

    (t.tmp / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", t.tmp / "tests.yml")


@case(HOST)
def rules_and_dashboard_are_well_formed(t):
    """Each query parses, and asks only for metrics that there are."""
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    (t.tmp / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", "--lint-fatal", ALERTS, t.tmp / "panels.yml")
    families = set(re.findall(r"^# TYPE (\w+)", Sysroot()("metrics"), re.M))
    used = set(re.findall(r"\brtrs_\w+", json.dumps(rules) + ALERTS.read_text()))
    assert len(rules) > 20 and {re.sub("_(sum|count|bucket)$", "", n) for n in used} <= families

    page = (PAGES / "monitoring.rst").read_text()
    assert not [name for name in (*families, *re.findall(r"- alert: (\w+)", ALERTS.read_text()))
                if f"``{name}``" not in page]
