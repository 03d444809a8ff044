# SPDX-License-Identifier: GPL-2.0
"""The results, as text."""

from collections.abc import Callable

from lab import MAINLINE

from .rows import Figures

# By row, and then by subject.
Results = dict[str, dict[str, Figures]]


def add_ratios(results: Results) -> None:
    """Compare each speed with that of mainline's defaults, if it was measured."""
    for row in results.values():
        if baseline := row.get(MAINLINE, {}).get("iops"):
            for figures in row.values():
                figures["ratio"] = figures["iops"] / baseline


def _table(results: Results, title: str, key: str, show: Callable[[float], str]) -> str:
    rows = {name: row for name, row in results.items() if all(key in f for f in row.values())}
    if not rows:
        return ""
    cells = [[title, *next(iter(rows.values()))]]
    cells += [[name, *(show(figures[key]) for figures in row.values())]
              for name, row in rows.items()]
    widths = [max(8, *map(len, column)) for column in zip(*cells)]
    return "".join(
        "  ".join([name.ljust(20), *map(str.rjust, values, widths[1:])]) + "\n"
        for name, *values in cells)


def render(results: Results) -> str:
    tables = [_table(results, "IOPS at 1 instr/ns", "iops", "{:,.0f}".format),
              _table(results, "Against mainline", "ratio", "{:.2f}x".format),
              _table(results, "Packets per I/O", "packets", "{:.1f}".format),
              _table(results, "MiB per idle session", "mib", "{:.1f}".format)]
    return "\n".join(filter(None, tables))
