# SPDX-License-Identifier: GPL-2.0
"""Choose tests from cases/, and run them."""

import argparse
import sys
from dataclasses import replace
from fnmatch import fnmatchcase

from lab import ALL_KERNELS, MAINLINE, MIXED, OURS, Outcome, say
from lab.case import Test, discover
from lab.coverage import Coverage
from lab.report import Report, explain
from lab.runner import Options, run_tests
from lab.stack import COVERAGE


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="*", help="globs, with commas between them")
    parser.add_argument("--kernel", choices=ALL_KERNELS, help="only the tests on this kernel")
    parser.add_argument("--stack", choices=(OURS, MIXED, MAINLINE), default=OURS,
                        help="the stack to test in place of ours")
    parser.add_argument("--soak", action="store_true", help="the long tests instead")
    parser.add_argument("--all", action="store_true", help="the long tests as well")
    parser.add_argument("--leaks", action="store_true", help="ask kmemleak after each test")
    parser.add_argument("--list", action="store_true", help="only print the tests' names")
    parser.add_argument("--verbose", action="store_true", help="show logs after a pass too")
    return parser.parse_args()


def matches(test: Test, globs: list[str]) -> bool:
    """A glob may stand for the file, the case, the case and variant, or the whole name."""
    names = (*test.case_name.split("."), test.case_name, test.name.partition("@")[0], test.name)
    return any(fnmatchcase(name, glob) for name in names for glob in globs)


def choose(tests: list[Test], args: argparse.Namespace) -> list[Test]:
    chosen = [replace(test, variant=test.variant.with_subject(args.stack)) for test in tests
              if (args.all or test.case.soak == args.soak) and args.kernel in (None, test.kernel)
              and matches(test, args.name.split(","))]
    # With another stack in place of ours, variants can coincide.
    return list({test.name: test for test in chosen}.values())


def main() -> int:
    args = parse_arguments()
    tests, broken = discover()
    tests = choose(tests, args)
    if not tests and not broken:
        say("No test matches. LIST=1 shows their names.")
        return 1
    if args.list and not broken:
        say("\n".join(test.name for test in tests))
        return 0
    tests = [] if args.list else tests
    report = Report(len(tests) + len(broken))
    for name, error in broken.items():
        report.add(Outcome(f"importing {name}", False, explain(error)))
    coverage = Coverage() if COVERAGE and tests else None
    run_tests(tests, Options(args.leaks, args.verbose, coverage), report)
    if coverage:
        coverage.report()
    return not report.finish()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")
