# SPDX-License-Identifier: GPL-2.0
"""The results, as text."""

from collections.abc import Callable

from lab import MAINLINE

from . import recovery
from .rows import EVENTS, Figures

# By row, and then by subject.
Results = dict[str, dict[str, Figures]]

COSTS = {"client": "Client's instructions", "client driver": "Those in its drivers",
         "server": "Server's instructions", "server driver": "Those in its drivers",
         "copied": "Bytes copied per I/O"}


def add_ratios(results: Results) -> None:
    """Compare each speed with that of mainline's defaults on the same kernel, if measured."""
    for row in results.values():
        for subject, figures in row.items():
            mainline = "".join((MAINLINE, *subject.partition("@")[1:]))
            if figures and (baseline := row.get(mainline, {}).get("iops")):
                figures["ratio"] = figures["iops"] / baseline


def _lay_out(title: str, rows: dict[str, dict[str, str]]) -> str:
    """Leaves out the rows that have only empty cells."""
    rows = {name: row for name, row in rows.items() if any(row.values())}
    if not rows:
        return ""
    cells = [[title, *next(iter(rows.values()))]]
    cells += [[name, *(cell or "-" for cell in row.values())] for name, row in rows.items()]
    widths = [max(8, *map(len, column)) for column in zip(*cells)]
    return "".join(
        "  ".join([name.ljust(22), *map(str.rjust, values, widths[1:])]) + "\n"
        for name, *values in cells)


def _table(results: Results, title: str, key: str, show: Callable[[float], str]) -> str:
    return _lay_out(title, {name: {subject: show(figures[key]) if key in figures else ""
                                   for subject, figures in row.items()}
                            for name, row in results.items()})


def _recovery_cell(unit: str, figures: Figures) -> str:
    show = {recovery.SECONDS: "{:.3f} s", recovery.SHARE: "{:.0%}"}[unit].format
    if unit not in figures:
        return "timed out" if "timed_out" in figures else ""
    if "least" not in figures:
        return show(figures[unit])
    return f"{show(figures[unit])} ({show(figures['least'])} to {show(figures['most'])})"


def _recovery(results: Results) -> str:
    return _lay_out("Recovery", {name: {subject: _recovery_cell(recovery.ROWS[name].unit, figures)
                                        for subject, figures in row.items()}
                                 for name, row in results.items() if name in recovery.ROWS})


def render(results: Results, speed: str) -> str:
    tables = [_table(results, speed, "iops", "{:,.0f}".format),
              _table(results, "Against mainline", "ratio", "{:.2f}x".format),
              _table(results, "99th percentile", "p99_us", "{:,.0f} us".format),
              *(_table(results, title, key, "{:,.0f}".format) for key, title in COSTS.items()),
              *(_table(results, f"{event.capitalize()} per I/O", event, "{:.2f}".format)
                for event in EVENTS),
              _table(results, "MiB per idle session", "mib", "{:.1f}".format),
              _recovery(results)]
    return "\n".join(filter(None, tables))
