# SPDX-License-Identifier: GPL-2.0
"""fio in a guest."""

import itertools
import json
import shlex
from typing import Any

from .agent import CALL_SECONDS
from .guest import Guest

DIRECT_IO = {"ioengine": "libaio", "direct": 1, "thread": 1, "group_reporting": 1,
             "clocksource": "clock_gettime", "disk_util": 0}

# Random writes, each read back and checked soon after. A mismatch or an error ends fio.
VERIFY = {"rw": "randwrite", "bsrange": "4k-64k", "iodepth": 16, "verify": "crc32c",
          "verify_backlog": 32, "verify_fatal": 1, "verify_state_save": 0}

UNTIL_STOPPED = {"time_based": 1, "runtime": "24h"}

_numbers = itertools.count()


class Fio:
    """One fio job, in the background. An option whose value is None is left out."""

    def __init__(self, guest: Guest, filename: str, **options: object) -> None:
        self._guest = guest
        self._files = f"/run/fio{next(_numbers)}"
        settings = {"name": "job", "filename": filename, **DIRECT_IO, **options}
        self.job = guest.spawn("exec " + shlex.join([
            "fio", "--output-format=json", "--eta=never", "--aux-path=/run",
            f"--trigger-file={self._files}.stop",
            *(f"--{key}={value}" for key, value in settings.items() if value is not None)]))

    def wait(self, timeout: float = CALL_SECONDS) -> dict[str, Any]:
        """Wait for fio to succeed, and return the job's part of its JSON report."""
        output = self.job.wait(timeout).stdout
        report, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
        return dict(report["jobs"][0])

    def stop(self, timeout: float = CALL_SECONDS) -> dict[str, Any]:
        """Let the I/O in flight end, and then wait()."""
        self._guest.create(f"{self._files}.stop")
        return self.wait(timeout)
