# SPDX-License-Identifier: GPL-2.0
"""Measure ours, mainline RTRS and NVMe over RDMA in one run."""

import argparse
import json
import sys
from pathlib import Path

from lab import MAINLINE, OURS, PAIR, SINGLE, LabError, Variant, say
from lab.cache import CACHE
from lab.host import step
from lab.kernel import get_kernel
from lab.report import excerpt
from lab.rig import Rig, booted
from lab.stack import get_stack

from . import recovery
from .rows import DEFAULT_ROWS, Memory, Row, machine, new_disk, parse_row
from .subjects import DEFAULT_SUBJECTS, Subject, parse_subject
from .table import Results, add_ratios, render

KERNEL = "6.12"


def measure_subject(rig: Rig, subject: Subject, rows: list[Row], results: Results) -> None:
    subject.start(rig)
    device = subject.connect(rig, "bench", new_disk(rig))
    # Memory comes last, since it leaves more sessions.
    for row in sorted(rows, key=lambda row: isinstance(row, Memory)):
        with step(f"{subject.name}: {row.name}"):
            results[row.name][subject.name] = row.measure(rig, subject, device)
    subject.stop(rig)


def measure(subjects: list[Subject], rows: list[Row]) -> Results:
    kernel = get_kernel(KERNEL)
    for subject in subjects:
        if subject.stack:
            get_stack(kernel, subject.stack)
    results: Results = {row.name: {} for row in rows}
    for cpus in sorted({row.cpus for row in rows}):
        with booted(kernel, SINGLE, machine(cpus)) as rig:
            try:
                # Reading fio from the host would otherwise fall within the first packet count.
                rig.client.run("fio --version")
                # Whether fio gets a huge page is luck, and changes the segments of a request.
                rig.client.write("/sys/kernel/mm/transparent_hugepage/enabled", "never")
                for subject in subjects:
                    measure_subject(rig, subject, [r for r in rows if r.cpus == cpus], results)
            except (LabError, OSError):
                say(excerpt("bench", {rig.client.name: rig.log(rig.client, 0)}))
                raise
    add_ratios(results)
    return results


def measure_recovery(stack: str, name: str) -> dict[str, float]:
    """One row, in guests of its own: a fault can leave soft-RoCE unfit for the next."""
    kernel, (unit, row) = get_kernel(KERNEL), recovery.ROWS[name]
    get_stack(kernel, stack)
    with booted(kernel, PAIR) as rig, step(f"{stack}: {name}"):
        try:
            rig.choose(Variant(stack, stack))
            rig.load()
            figure = row(rig)
        except (LabError, OSError):
            say(excerpt("bench", {guest.name: rig.log(guest, 0) for guest in rig.guests}))
            raise
    return {} if figure is None else {unit: figure}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--subjects", default=",".join(DEFAULT_SUBJECTS))
    parser.add_argument("--rows", default=",".join([*DEFAULT_ROWS, *recovery.ROWS]))
    parser.add_argument("--json", type=Path, default=CACHE / "bench.json")
    args = parser.parse_args()
    names = list(dict.fromkeys(args.rows.split(",")))
    try:
        subjects = [parse_subject(name) for name in dict.fromkeys(args.subjects.split(","))]
        rows = [parse_row(name) for name in names if name not in recovery.ROWS]
    except ValueError as error:
        parser.error(str(error))
    results = measure(subjects, rows)
    stacks = [subject.name for subject in subjects if subject.name in (OURS, MAINLINE)]
    results |= {name: {stack: measure_recovery(stack, name) for stack in stacks}
                for name in names if name in recovery.ROWS}
    say(f"\n{render(results)}")
    args.json.write_text(json.dumps(results, indent=2) + "\n")
    say(f"These figures are in {args.json}.")


if __name__ == "__main__":
    try:
        main()
    except (LabError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted")
