# SPDX-License-Identifier: GPL-2.0
"""fio in a guest."""

import errno
import json
import re
import shlex
import signal
from typing import Any

from .errors import LabError
from .guest import Guest, Params
from .host import WAIT_SECONDS

DIRECT_IO: Params = {"ioengine": "libaio", "direct": 1, "thread": 1, "group_reporting": 1,
                     "clocksource": "clock_gettime", "disk_util": 0}

# Random writes, each read back and checked soon after. A mismatch or an error ends fio.
VERIFY: Params = {"rw": "randwrite", "bsrange": "4k-64k", "iodepth": 16, "verify": "crc32c",
                  "verify_backlog": 32, "verify_fatal": 1, "verify_state_save": 0}

UNTIL_STOPPED: Params = {"time_based": 1, "runtime": "24h"}

# What fio exits with after a signal, unless a job fails later.
TERMINATED = 128


def fio_command(filename: str, options: Params) -> str:
    """The shell command for one job. An option whose value is None is left out."""
    settings: Params = {"name": "job", "filename": filename, **DIRECT_IO, **options}
    return shlex.join(["fio", "--output-format=json", "--eta=never", "--aux-path=/run",
                       *(f"--{key}={value}" for key, value in settings.items()
                         if value is not None)])


def fio_report(output: str) -> dict[str, Any]:
    """The job's part of the JSON report, which may have other text around it."""
    report, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
    return dict(report["jobs"][0])


class Fio:
    """One fio job, in the background."""

    def __init__(self, guest: Guest, filename: str, /, **options: object) -> None:
        self.job = guest.spawn(f"exec {fio_command(filename, options)}")
        # A report has the error that ended the job, or else the first that it ignored.
        ignored = re.findall(r"\w+", str(options.get("ignore_error") or ""))
        self._harmless = {0, *(getattr(errno, name) for name in ignored)}

    def wait(self, timeout: float = WAIT_SECONDS) -> dict[str, Any]:
        """Wait for fio to succeed, and return its report."""
        return fio_report(self.job.wait(timeout).stdout)

    def stop(self, timeout: float = WAIT_SECONDS) -> dict[str, Any]:
        """Let the I/O in flight end, and then do as wait(). The job must have begun."""
        # A trigger file can crash fio, which then saves the state of a job that is exiting.
        self.job.kill(signal.SIGTERM)
        result = self.job.wait(timeout, check=False)
        if (result.status not in (0, TERMINATED)
                or (report := fio_report(result.stdout))["error"] not in self._harmless):
            raise LabError(f"fio exited with {result.status}:\n{result.stdout}{result.stderr}")
        return report
