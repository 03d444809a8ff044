# SPDX-License-Identifier: GPL-2.0
"""Show where the instructions of an I/O go, by module and by function."""

import argparse
from collections import defaultdict

from lab import OURS, say
from lab.tour import exiting_on_failure

from .counts import Function
from .emulated import emulated
from .rows import Speed, parse_row
from .subjects import parse_subject

# Functions that take less of an I/O than this are left out.
LEAST_SHARE = 0.002


def render(title: str, profile: dict[Function, tuple[float, float]]) -> str:
    modules: dict[str, float] = defaultdict(float)
    for (module, _), (instructions, _) in profile.items():
        modules[module] += instructions
    total = sum(modules.values())
    lines = [f"\n{title}: {total:,.0f} instructions for each I/O", "  share  instr.  calls"]
    lines += [f"{instructions / total:7.1%} {instructions:7,.0f} {'':6}  {module}"
              for module, instructions in sorted(modules.items(), key=lambda item: -item[1])
              if instructions >= LEAST_SHARE * total]
    lines += ["", *(f"{instructions / total:7.1%} {instructions:7,.0f} {calls:6.2f}  "
                    f"{name} [{module}]"
                    for (module, name), (instructions, calls) in profile.items()
                    if instructions >= LEAST_SHARE * total)]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="profile", description=__doc__)
    parser.add_argument("--subjects", default=OURS)
    parser.add_argument("--rows", default="4k-read-qd32")
    args = parser.parse_args()
    try:
        subjects = list(map(parse_subject, args.subjects.split(",")))
        rows = list(map(parse_row, args.rows.split(",")))
    except ValueError as error:
        parser.error(str(error))
    for subject in subjects:
        with emulated(subject, 1) as counts:
            devices: dict[object, str] = {}
            for row in rows:
                if not isinstance(row, Speed):
                    parser.error(f"{row.name} does no I/O")
                say(render(f"{subject.name}, {row.name}",
                           row.profile(subject, row.prepare(subject, devices), counts)))


if __name__ == "__main__":
    with exiting_on_failure():
        main()
