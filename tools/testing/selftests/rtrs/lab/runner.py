# SPDX-License-Identifier: GPL-2.0
"""Running tests: as many as possible in one boot, with a clean-up and checks after each."""

import inspect
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from . import checks
from .case import Test
from .context import GuestContext, HostContext
from .coverage import Coverage
from .errors import LabError
from .guest import Guest
from .host import say
from .initramfs import get_initramfs
from .kernel import ALL_KERNELS, DEBUG, get_kernel
from .report import Outcome, Report, excerpt, explain
from .rig import Topology
from .slots import SLOTS, guest_slots
from .stack import get_stack
from .variant import Variant

# From this many tests on, a second boot in the other slot saves time.
WORTH_SPLITTING = 16
PATIENT_SUSPECT_MS = 10_000


@dataclass(frozen=True)
class Options:
    """Whether to ask kmemleak after every test, show the logs of a pass, and collect coverage."""

    leaks: bool
    verbose: bool
    coverage: Coverage | None


def _succeeds(action: Callable[[], object], problems: list[str]) -> bool:
    try:
        action()
    except Exception as error:
        problems.append(explain(error))
        return False
    return True


def _call(test: Test, context: HostContext | GuestContext, parts: list[Outcome]) -> None:
    returned = test.case.function(context)
    if inspect.isgenerator(returned):
        parts.extend(returned)


def _run_on_host(tests: list[Test], report: Report) -> None:
    for test in tests:
        start = time.monotonic()
        problems: list[str] = []
        parts: list[Outcome] = []
        passed = _succeeds(lambda: _call(test, HostContext(test), parts), problems)
        report.add(Outcome(test.name, passed, "".join(problems)), time.monotonic() - start, parts)


@contextmanager
def _watchdog(rig: GuestContext, seconds: float, problems: list[str]) -> Iterator[None]:
    """End the guests if a test overruns, which fails whatever it is waiting for."""
    def bite() -> None:
        problems.append(f"timed out after {seconds} s\n")
        _show_blocked_tasks(rig)
        rig.stop()

    timer = threading.Timer(seconds, bite)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _show_blocked_tasks(rig: GuestContext) -> None:
    for guest in rig.guests:
        with suppress(LabError):
            guest.write("/proc/sys/kernel/printk", 7, timeout=10)
            guest.write("/proc/sysrq-trigger", "w", timeout=20)


def _allowing_for_the_emulator(test: Test) -> Variant:
    """A healthy path can be silent for a second under KASAN, or where one guest is both ends."""
    variant = test.variant
    slow = test.kernel == DEBUG or test.case.topology == Topology.SINGLE
    if not slow or test.case.soak or test.case.machine.icount or not variant.our_client:
        return variant
    return replace(variant, client_params={"suspect_timeout_ms": PATIENT_SUSPECT_MS,
                                           **variant.client_params})


def _build(test: Test) -> None:
    kernel = get_kernel(test.kernel)
    get_initramfs(kernel)
    get_stack(kernel, test.variant.client)
    get_stack(kernel, test.variant.server)


class Batch:
    """Tests that share a boot. A test that ruins the guests costs the next one a new boot.

    Two batches may take their tests from one queue, so that neither ends long before the other.
    """

    def __init__(self, tests: deque[Test], options: Options, report: Report) -> None:
        self._tests = tests
        self._options = options
        self._report = report
        self._kernel, self._topology = tests[0].kernel, tests[0].case.topology
        self._name = f"{self._topology.name.lower()}@{self._kernel}"
        self._rig: GuestContext | None = None
        self._boot_error: LabError | None = None
        self._unscanned = False

    def run(self) -> None:
        # Build before taking a slot. A failure is reported when its test's turn comes.
        for test in self._tests.copy():
            with suppress(LabError):
                _build(test)
        with guest_slots(self._topology):
            try:
                for test in filter(self._built, self._remaining()):
                    self._boot_and_run(test)
                if self._rig and self._unscanned:
                    self._final_scan(self._rig)
            finally:
                self._shut_down()

    def _remaining(self) -> Iterator[Test]:
        with suppress(IndexError):
            while True:
                yield self._tests.popleft()

    def _built(self, test: Test) -> bool:
        try:
            _build(test)
        except LabError as error:
            self._fail_early(test, error)
            return False
        return True

    def _fail_early(self, test: Test, error: LabError) -> None:
        # One failed build or boot is the same error for many tests: show it once.
        self._report.add(Outcome(test.name, False, str(error)))
        error.args = ("the same error as above",)

    def _boot(self, test: Test) -> GuestContext:
        if self._boot_error:
            raise self._boot_error
        if not self._rig:
            start = time.monotonic()
            self._rig = GuestContext(get_kernel(self._kernel), self._topology, test.case.machine)
            say(f"# booted {self._name} in {time.monotonic() - start:.1f} s")
        return self._rig

    def _shut_down(self) -> None:
        if self._rig:
            if self._options.coverage:
                self._collect(self._rig, self._options.coverage)
            self._rig.stop()
        self._rig = None
        self._unscanned = False

    def _collect(self, rig: GuestContext, coverage: Coverage) -> None:
        problems: list[str] = []
        if not _succeeds(lambda: rig.each(coverage.add), problems):
            self._report.add_check(Outcome(f"coverage:{self._name}", False, problems[0]))

    def _boot_and_run(self, test: Test) -> None:
        try:
            rig = self._boot(test)
        except LabError as error:
            self._boot_error = error
            self._fail_early(test, error)
            return
        start = time.monotonic()
        problems: list[str] = []
        marks: dict[Guest, int] = {}
        parts: list[Outcome] = []
        with _watchdog(rig, test.case.timeout, problems):
            _succeeds(lambda: self._exercise(rig, test, marks, parts), problems)
            healthy = self._recover(rig, test, problems)
        detail = "".join(problems)
        if problems or self._options.verbose:
            detail += excerpt(test.name, {guest.name: rig.log(guest, marks.get(guest, 0))
                                          for guest in rig.guests})
        self._report.add(Outcome(test.name, not problems, detail), time.monotonic() - start, parts)
        if not healthy:
            self._shut_down()

    def _exercise(self, rig: GuestContext, test: Test, marks: dict[Guest, int],
                  parts: list[Outcome]) -> None:
        marks.update({guest: guest.mark() for guest in rig.guests})
        rig.choose(_allowing_for_the_emulator(test))
        if test.case.load:
            rig.load(rnbd=test.case.load == "rnbd")
        _call(test, rig, parts)

    def _recover(self, rig: GuestContext, test: Test, problems: list[str]) -> bool:
        """Clean up after a test. False if the guests are unfit for another."""
        if problems and not all(guest.alive for guest in rig.guests):
            return False
        if not _succeeds(rig.clean_up, problems):
            _show_blocked_tasks(rig)
            return False
        self._unscanned = self._kernel == DEBUG
        if self._unscanned and (test.case.leaks or self._options.leaks):
            self._unscanned = False
            _succeeds(lambda: checks.check_memory(rig.guests), problems)
        return _succeeds(lambda: rig.each(checks.check_log), problems)

    def _final_scan(self, rig: GuestContext) -> None:
        problems: list[str] = []
        if not _succeeds(lambda: checks.check_memory(rig.guests), problems):
            problems.append("LEAKS=1 scans after each test, to show which one leaks.\n")
        self._report.add_check(Outcome(f"kmemleak:{self._name}", not problems, "".join(problems)))


def _batches(tests: list[Test]) -> list[deque[Test]]:
    """Group tests by the boot that they need: the debug kernel's last, while it is built."""
    groups = defaultdict(list)
    for test in sorted(tests, key=lambda test: (
            test.kernel == DEBUG, test.case.topology, ALL_KERNELS.index(test.kernel),
            test.variant.driver)):
        groups[test.case.topology, test.kernel, test.case.machine,
               test.case.alone and test.name].append(test)
    batches = []
    for (topology, *_), group in groups.items():
        ways = SLOTS // topology if len(group) >= WORTH_SPLITTING else 1
        batches += [deque(group)] * ways
    return batches


def run_tests(tests: list[Test], options: Options, report: Report) -> None:
    """Run tests on as many threads as there are slots."""
    on_host = [test for test in tests if not test.case.topology]
    work: list[Callable[[], None]] = [
        lambda: _run_on_host([test for test in on_host if not test.case.alone], report)]
    work += [Batch(batch, options, report).run
             for batch in _batches([test for test in tests if test.case.topology])]
    # These wait for both slots, and would leave one idle until a long batch has ended.
    work += [lambda: _run_on_host([test for test in on_host if test.case.alone], report)]
    queue = iter(work)

    def worker() -> None:
        for item in queue:
            problems: list[str] = []
            if not _succeeds(item, problems):
                report.add_check(Outcome("the lab itself", False, problems[0]))

    def build_ahead() -> None:
        """With the time that guests leave. A failure is reported when its test's turn comes."""
        for test in sorted(tests, key=lambda test: test.kernel == DEBUG):
            if test.case.topology:
                with suppress(LabError):
                    _build(test)

    threading.Thread(target=build_ahead, daemon=True).start()
    # Daemons, so that an interrupt ends the run, and with it the guests.
    threads = [threading.Thread(target=worker, daemon=True) for _ in range(SLOTS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
