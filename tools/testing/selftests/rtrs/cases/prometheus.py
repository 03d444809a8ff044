# SPDX-License-Identifier: GPL-2.0
"""Prometheus's own programs, and its text format."""

import json

from lab import debian, host
from lab.ctl import TOOLS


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
