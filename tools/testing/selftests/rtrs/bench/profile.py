# SPDX-License-Identifier: GPL-2.0
"""Show where the instructions of an I/O go, by module and by function."""

import argparse
from collections import Counter

from lab import OURS, say
from lab.tour import exiting_on_failure

from .counts import DRIVERS, OWNERS, Profile
from .emulated import emulated
from .rows import Speed, parse_row
from .subjects import parse_subject

# Functions that take less of an I/O than this are left out, or a tenth of it in the drivers.
LEAST_SHARE = 0.002


def render(title: str, profile: Profile, ios: int) -> str:
    """For each owner, its modules and then its functions."""
    total = profile.instructions.total()

    def line(instructions: int, calls: str, name: str) -> str:
        return f"{instructions / total:7.1%} {instructions / ios:7,.0f} {calls:>6}  {name}"

    lines = [f"\n{title}: {total / ios:,.0f} instructions for each I/O", "  share  instr.  calls"]
    for owner, name in OWNERS.items():
        own = [item for item in profile.instructions.most_common() if item[0][0] == owner]
        modules: Counter[str] = Counter()
        for (_, module, _), instructions in own:
            modules[module] += instructions
        lines += ["", line(modules.total(), "", f"the {name}, of which:")]
        lines += [line(instructions, "", f"[{module}]")
                  for module, instructions in modules.most_common()
                  if instructions >= LEAST_SHARE * total]
        lines += [line(instructions, f"{profile.calls[function] / ios:.2f}",
                       f"{function[2]} [{function[1]}]") for function, instructions in own
                  if instructions >= LEAST_SHARE * (total if function[1] not in DRIVERS else
                                                    total / 10)]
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
        with emulated(subject, rows[0].cpus) as counts:
            devices: dict[object, str] = {}
            for row in rows:
                if not isinstance(row, Speed):
                    parser.error(f"{row.name} does no I/O")
                say(render(f"{subject.name}, {row.name}",
                           *row.profile(subject, row.prepare(subject, devices), counts)[1:]))


if __name__ == "__main__":
    with exiting_on_failure():
        main()
