# SPDX-License-Identifier: GPL-2.0
"""Measure ours, mainline RTRS and NVMe over RDMA in one run."""

import argparse
import ipaddress
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import MAINLINE, OURS, RELEASED, say
from lab.cache import CACHE
from lab.host import step
from lab.slots import SLOTS
from lab.tour import exiting_on_failure

from . import recovery
from .bed import real_bed
from .chart import chart, sweep
from .emulated import emulated
from .rows import (LOAD_ROWS, MEMORY_ROWS, SPEED_ROWS, SWEEP_ROWS, Figures, Memory, Row, Speed,
                   in_order, parse_row, time_rows)
from .subjects import DEFAULT_SUBJECTS, NEWEST_SUBJECTS, Subject, parse_subject
from .table import Results, add_ratios, render

GROUPS = {"speed": SPEED_ROWS, "loads": LOAD_ROWS, "sweep": SWEEP_ROWS, "memory": MEMORY_ROWS,
          "recovery": tuple(recovery.ROWS)}


def count(subject: Subject, rows: list[Row]) -> dict[str, Figures]:
    figures = {}
    for cpus in sorted({(row.cpus, row.possible_cpus) for row in rows}):
        with emulated(subject, *cpus) as counts:
            devices: dict[object, str] = {}
            for row in (row for row in rows if (row.cpus, row.possible_cpus) == cpus):
                with step(f"{subject.name}: {row.name}"):
                    figures[row.name] = (row.measure(subject) if isinstance(row, Memory) else
                                         row.count(subject, row.prepare(subject, devices), counts))
    return figures


def in_the_lab(subjects: list[Subject], names: list[str]) -> dict[str, dict[str, Figures]]:
    """Counting does not depend on the host's load, so subjects run side by side."""
    rows = [parse_row(name) for name in names if name not in recovery.ROWS]
    with ThreadPoolExecutor(SLOTS) as pool:
        counted = pool.map(lambda subject: count(subject, in_order(rows, subject)), subjects)
        found = {subject.name: figures for subject, figures in zip(subjects, counted)}
    for name in filter(recovery.ROWS.__contains__, names):
        for stack in filter(found.__contains__, (OURS, RELEASED, MAINLINE)):
            found[stack][name] = recovery.measure(stack, name)
    return found


def between_machines(subjects: list[Subject], names: list[str],
                     args: argparse.Namespace) -> dict[str, dict[str, Figures]]:
    rows = [row for row in map(parse_row, names) if isinstance(row, Speed) and not row.scaling]
    if len(rows) < len(names) or not (args.client and args.server and args.address):
        raise ValueError("real machines need CLIENT, SERVER and ADDRESS, and plain rows of speed")
    with real_bed(args.client, args.server, str(args.address), args.kdir) as bed:
        return {subject.name: time_rows(subject, rows, bed, args.seconds) for subject in subjects}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--subjects", default="")
    parser.add_argument("--rows")
    parser.add_argument("--json", type=Path, default=CACHE / "bench.json")
    parser.add_argument("--client")
    parser.add_argument("--server")
    parser.add_argument("--address", type=ipaddress.ip_address)
    parser.add_argument("--kdir", type=Path)
    parser.add_argument("--seconds", type=int, default=10)
    args = parser.parse_args()
    real = args.client or args.server or args.address
    asked = (args.rows or ("speed" if real else ",".join(GROUPS))).split(",")
    names = list(dict.fromkeys(name for word in asked for name in GROUPS.get(word, [word])))
    try:
        subjects = [parse_subject(name) for name in dict.fromkeys(
            args.subjects.split(",") if args.subjects else
            DEFAULT_SUBJECTS + (() if real else NEWEST_SUBJECTS))]
        found = between_machines(subjects, names, args) if real else in_the_lab(subjects, names)
    except ValueError as error:
        parser.error(str(error))

    results: Results = {name: {subject: figures.get(name, {}) for subject, figures in found.items()}
                        for name in names}
    add_ratios(results)
    say(f"\n{render(results, 'IOPS' if real else 'IOPS at 1 instr/ns')}")
    args.json.write_text(json.dumps(results, indent=2) + "\n")
    args.json.with_suffix(".svg").write_text(chart(results))
    say(f"These figures are in {args.json}, and a chart in {args.json.with_suffix('.svg')}.")
    if "sweep" in asked:
        picture = args.json.with_name("sweep.svg")
        picture.write_text(sweep(results, subjects[0].name))
        say(f"The sweep of {subjects[0].name} is in {picture}.")


if __name__ == "__main__":
    with exiting_on_failure():
        main()
