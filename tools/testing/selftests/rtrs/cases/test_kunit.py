# SPDX-License-Identifier: GPL-2.0
"""The KUnit suites in rtrs-kunit.ko. Each of their cases counts as a test."""

import re

from lab import Outcome, case

# In KTAP, a suite's own cases are indented once, and their parameters twice.
PLAN = re.compile(r"^    1\.\.(\d+)$", re.MULTILINE)
RESULT = re.compile(r"^    (ok|not ok) \d+ (\S+)(.*)$", re.MULTILINE)


@case(load="rtrs")
def suites(t):
    t.server.insmod("rtrs-kunit")
    files = t.server.glob("/sys/kernel/debug/kunit/*/results")
    assert files, "rtrs-kunit registered no suite"
    for file in files:
        ktap, start = t.server.read(file), 0
        results = list(RESULT.finditer(ktap))
        assert len(results) == int(PLAN.search(ktap)[1]) > 0, ktap
        for result in results:
            passed = result[1] == "ok" and "SKIP" not in result[3]
            yield Outcome(f"kunit.{file.split('/')[-2]}.{result[2]}", passed,
                          "" if passed else ktap[start:result.end()])
            start = result.end()
