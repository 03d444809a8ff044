# SPDX-License-Identifier: GPL-2.0
"""The lab's own instruments: a fault that does not bite would make other tests pass."""

import errno
import os
import re
import sys
from pathlib import Path

from lab import (HOST, MAINLINE, NEWEST, PAIR, ROOT, SUITE, UNTIL_STOPPED, VERIFY, Fio, Variant,
                 case, ram_disk, scratch, wait_for)
from lab.debian import source
from lab.errors import LabError
from lab.host import run
from lab.rnbd import NULL_BLK

# These cases test no RTRS, and so need not wait for ours to build.
ANY_STACK = [Variant(MAINLINE, MAINLINE, name="self")]


def round_trip_ms(t, address):
    """None if there is no answer."""
    result = t.client.attempt(f"ping -c 1 -W 2 {address}")
    return None if result.status else float(result.stdout.split("time=")[1].split()[0])


@case(PAIR, kernels=["6.12"], variants=ANY_STACK, load=None)
def faults_bite_and_heal(t):
    link, other = t.links
    for fault in (lambda: link.cut(to=link.server), lambda: link.cut(to=link.client),
                  lambda: link.lose(100), link.unplug):
        fault()
        assert round_trip_ms(t, link.server.ip4) is None
        assert round_trip_ms(t, other.server.ip6) is not None
        link.heal()
        wait_for(lambda: round_trip_ms(t, link.server.ip4), "the link to heal")
    link.delay(300)
    assert round_trip_ms(t, link.server.ip4) >= 600


def assert_wrong_data(fio):
    try:
        fio.stop()
    except LabError as error:
        assert f'"error" : {errno.EILSEQ}' in str(error), error
    else:
        raise AssertionError("stop() has missed the wrong data")


@case(variants=ANY_STACK, load=None)
def fio_notices_wrong_data(t):
    device = ram_disk(t.server, 4)
    job = {**VERIFY, "size": "1m", "verify_backlog": None, "numjobs": 2, "offset_increment": "1m"}
    Fio(t.server, device, **job).wait()
    t.server.run(f"dd if=/dev/urandom of={device} bs=4k seek=9 count=1 oflag=direct")
    result = Fio(t.server, device, **job, verify_only=1).job.wait(check=False)
    assert result.status and "verify" in result.stdout + result.stderr, result

    # The second job goes on, and the signal that stops it hides the first one's status.
    fio = Fio(t.server, device, **{**job, "rw": "randread"}, **UNTIL_STOPPED)
    wait_for(lambda: "verify" in fio.job.errors(), "the first job to fail")
    assert_wrong_data(fio)

    # An error that the job ignores is no failure, and hides no wrong data after it.
    t.server.write(f"{NULL_BLK}/{os.path.basename(device)}/badblocks", "+0-7")
    job = {**VERIFY, "bsrange": "4k-4k", "iodepth": 1, "verify_backlog": None}
    Fio(t.server, device, **job, offset="4k", size="32k").wait()

    def after_reading(size):
        fio = Fio(t.server, device, **{**job, "rw": "read"}, ignore_error="EIO", size=size)
        wait_for(lambda: not fio.job.running, "the job to end")
        return fio

    assert after_reading("36k").stop()["total_err"]
    assert_wrong_data(after_reading("40k"))


# It exits with the second byte of the flags. A faulty emulator puts the operand of the "add" there.
FLAGS = """
    .globl _start
_start:
    push $0; popf; and $-16, %rsp
    add $0x7000, %rsi; cmpxchg16b (%rsp); pushf; pop %rdi
    shr $12, %edi; and $7, %edi; mov $60, %eax; syscall
"""


@case(kernels=["6.12"], load=None)
def the_emulator_keeps_the_flags(t):
    """The kernel's allocator has this sequence, and dies if an interrupt finds them corrupt."""
    program = scratch() / "flags"
    run("gcc", "-nostdlib", "-static", "-xassembler", "-o", program, "-", stdin=FLAGS)
    t.client.run(str(program))


# The program records its arguments, and starts no guest.
STAND_IN = '#!/bin/sh\necho "$*" >>"$0.log"\n'
START = """
import sys
import lab.qemu
from lab.qemu import Boot, Machine, Qemu
lab.qemu.emulator = lambda: sys.argv[1:]
for machine in Machine(), Machine(icount=True):
    Qemu(Boot("image", "initrd"), machine, []).agent.recv(1)
"""


@case(HOST)
def kvm_only_on_request(t):
    qemu, log = t.tmp / "qemu", t.tmp / "qemu.log"
    qemu.write_text(STAND_IN)
    qemu.chmod(0o755)
    for setting, expected in ("-uKVM", "tcg"), ("KVM=", "tcg"), ("KVM=0", "tcg"), ("KVM=1", "kvm"):
        log.write_text("")
        t.run("env", setting, sys.executable, "-Bc", START, qemu, cwd=SUITE)
        assert re.findall(r"-accel (\w+)", log.read_text()) == [expected, "tcg"], setting


@case(HOST)
def nothing_else_knows_of_kvm(t):
    """So every goal starts its guests as the last case did. Nobody probes for the device."""
    scripts = [file for part in ("tools", "scripts", ".ci", "debian", "Makefile")
               for file in (ROOT / part, *(ROOT / part).rglob("*"))
               if file.is_file() and file != Path(__file__).resolve() and file.suffix != ".pyc"]
    found = [(file.name, word) for file in scripts for word in re.findall(
        r"""\bkvm\b|qemu-system-x86_64|(?:KUNIT|kunit\.py)\W+(?:run|exec)\b""",
        file.read_text(errors="replace"))]
    assert sorted(found) == [("qemu.py", "kvm"), ("toolchain.py", "qemu-system-x86_64")], found


@case(variants=ANY_STACK, load=None)
def a_guest_has_no_kvm(t):
    files = {os.readlink(link) for link in Path(f"/proc/{t.client.qemu.pid}/fd").iterdir()}
    assert files and any("kvm" in name for name in files) == (os.environ.get("KVM") == "1"), files


@case(HOST)
def another_distribution_is_told_what_it_lacks(t):
    (t.tmp / "gcc").symlink_to("/usr/bin/gcc")
    result = t.run("env", f"PATH={t.tmp}", SUITE / "lab/install-packages.sh", check=False)
    lacking = result.stderr.partition("lacks:")[2].split()
    assert result.returncode and "fio" in lacking and "gcc" not in lacking, result


REPORT = """
from lab.report import Outcome, Report
report = Report(4)
report.add(Outcome("good", True), 1.5)
report.add(Outcome("bad", False, "ok 2 a line of a log\\n\\n1..9"))
report.add(Outcome("suite", True), parts=[Outcome("first", True), Outcome("second", False)])
raise SystemExit(not report.finish())
"""


@case(HOST)
def the_kernel_reads_the_report(t):
    """Its parser of KTAP sees each result, and that one test never ran."""
    report = t.run(sys.executable, "-Bc", REPORT, cwd=SUITE, check=False)
    assert report.returncode and report.stdout.endswith("\n2 passed, 4 failed\n"), report
    parsed = t.run(sys.executable, "-B", "tools/testing/kunit/kunit.py", "parse",
                   stdin=report.stdout, cwd=source(NEWEST), check=False).stdout
    assert re.findall(r"\[(PASSED|FAILED|ERROR)\] (\S+)", parsed) == [
        ("PASSED", "good"), ("FAILED", "bad"), ("PASSED", "first"), ("FAILED", "second"),
        ("FAILED", "suite"), ("FAILED", "lab.checks"), ("ERROR", "Test:")], parsed
