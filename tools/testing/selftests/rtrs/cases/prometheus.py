# SPDX-License-Identifier: GPL-2.0
"""Prometheus's own programs, and its text format."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from lab import debian, host, scratch, wait_for
from lab.ctl import TOOLS

TEXTFILE = "/var/lib/prometheus/node-exporter/rtrs.prom"


def promtool(*args, **options):
    return host.run(debian.program("prometheus", "promtool"), *args, **options)


def node_exporter():
    return debian.program("prometheus-node-exporter", "prometheus-node-exporter")


def dashboard_queries(interval="1m"):
    """With the variables filled in, as Grafana does."""
    panels = json.loads((TOOLS / "rtrs-dashboard.json").read_text())["panels"]
    return [target["expr"].replace("$instance", ".*").replace("$__rate_interval", interval)
            for panel in panels for target in panel["targets"]]


def samples(text):
    """Each series, as it is written, and its value."""
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    found = {series: float(value) for series, _, value in lines}
    assert len(found) == len(lines), "a series is there twice"
    return found


def total(found, name, /, **labels):
    """The sum of a metric's series that have these labels, of which there must be some."""
    values = [value for series, value in found.items() if series.startswith(f"{name}{{")
              and all(f'{label}="{text}"' in series for label, text in labels.items())]
    assert values, (name, labels)
    return sum(values)


@contextmanager
def _relay(guest):
    """Serve what a guest's timer writes, since the host has no route to it. Gives the address."""
    text, done = guest.read_bytes(TEXTFILE), threading.Event()

    # A busy guest can be slower to answer than a scrape may be.
    def refresh():
        nonlocal text
        while not done.wait(2):
            text = guest.read_bytes(TEXTFILE)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(text)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        for work in server.serve_forever, refresh:
            threading.Thread(target=work, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            done.set()
            server.shutdown()


class Prometheus:
    def __init__(self, port):
        self._port = port

    def _get(self, path):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=60)
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()

    def is_ready(self):
        return self._get("/-/ready")[0] == 200

    def query(self, expression):
        """The labels of each series in the answer."""
        status, text = self._get(f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, (expression, text)
        return [series["metric"] for series in json.loads(text)["data"]["result"]]

    def alerts(self, state):
        """Each "machine:alert" that has been in this state since the start."""
        return {f"{labels['instance']}:{labels['alertname']}"
                for labels in self.query(f'max_over_time(ALERTS{{alertstate="{state}"}}[1h])')}


@contextmanager
def watching(t):
    """A new Prometheus with our rules, which scrapes the timer's file of two systems."""
    home = scratch()
    log = home / "log"
    t.each(lambda guest: guest.run(f"rm -f {TEXTFILE}\nsystemctl start rtrs-metrics.timer"))
    wait_for(lambda: all(guest.exists(TEXTFILE) for guest in t.guests), "the timers to run")
    with _relay(t.client) as client, _relay(t.server) as server, open(log, "w") as errors:
        (home / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [str(TOOLS / "rtrs-alerts.yml")],
            "scrape_configs": [{"job_name": "node", "static_configs": [
                {"targets": [address], "labels": {"instance": name}}
                for name, address in (("client", client), ("server", server))]}]}))
        process = subprocess.Popen(
            [debian.program("prometheus", "prometheus"), "--config.file=prometheus.yml",
             "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"],
            cwd=home, stderr=errors)
        try:
            found = wait_for(lambda: re.search(r'"Listening on".*:(\d+)\n', log.read_text()),
                             "Prometheus to listen", 60)
            prometheus = Prometheus(int(found[1]))
            wait_for(lambda: prometheus.is_ready() and
                     len(prometheus.query("rtrs_config_valid")) == 2, "both scrapes", 60, poll=1)
            yield prometheus
        finally:
            process.kill()
            process.wait()
            t.each(lambda guest: guest.run("systemctl stop rtrs-metrics.timer"))
