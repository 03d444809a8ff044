# SPDX-License-Identifier: GPL-2.0
"""Reading the trace, the debug log, the drops and the counters, and a disk to stall."""

import re
from collections import Counter, namedtuple
from contextlib import contextmanager

from lab import ROOT, host, ram_disk, scratch, wait_for
from lab.exports import counters

TRACING = "/sys/kernel/tracing"
SERVER = "/sys/kernel/rtrs-server"

Event = namedtuple("Event", "name side session ends fields line")

_EVENT = (r"rtrs_(\w+): +(client|server|core) sess=(\S+) sess\.id=\d+ (<[^,]*,[^,]*,\d+>) (.*)")
_DROP = r"time=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ reason=(\w+) errno=-\d+ detail=.+"
_FIELDS = r" code=(\w+) side=(client|server) step=(resolve|connect|handshake|up)"


def events(text):
    """The events in the text of a trace."""
    return [Event(*match.groups(), line) for line in text.splitlines()
            if (match := re.search(_EVENT, line))]


def logged_events(guest, mark):
    """The events that the log has at KERN_INFO, each after its function and line."""
    lines = [line for line in guest.dmesg(mark, level=6) if re.match(r"rtrs: \w+:\d+: ", line)]
    found = events("\n".join(lines))
    assert len(found) == len(lines), lines
    return found


def clear_trace(guest):
    guest.create(f"{TRACING}/trace")


def read_trace(guest):
    return guest.read(f"{TRACING}/trace")


def through_trace_cmd(guest):
    guest.run("trace-cmd extract -o /run/trace.dat")
    copy = scratch() / "trace.dat"
    copy.write_bytes(guest.read_bytes("/run/trace.dat"))
    return host.run("trace-cmd", "report", copy).stdout


def check_trace(text, status=0):
    """What rtrs-trace-check says of a trace. By default that must be clean."""
    done = host.run(ROOT / "tools/rtrs/rtrs-trace-check", stdin=text, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def start_trace(t, guest, *names):
    """Turn these events on through tracefs, or else all of RTRS's, until the case ends."""
    clear_trace(guest)
    for directory in [f"rtrs/rtrs_{name}" for name in names] or ["rtrs"]:
        guest.write(f"{TRACING}/events/{directory}/enable", 1)
    t.defer(guest.write, f"{TRACING}/events/rtrs/enable", 0)


def ends(link):
    return f"<{link.client.address()},{link.server.address()},0>"


def counts(guest, file):
    """A file of lines that each have a name and a number."""
    return Counter(counters(guest, file))


def last_error(guest, path, file="last_error"):
    """The reason of a client path's last drop, or None."""
    text = guest.read(f"{path}/{file}")
    return None if text == "none\n" else re.fullmatch(_DROP + "\n", text)[1]


def fields_of(guest, file):
    """The code, the side and the step of the first drop in a file."""
    return re.search(_FIELDS + "$", guest.read(file).splitlines()[0]).groups()


def recent_drops(server):
    """The session, the ends and the reason of each, newest first."""
    return [re.fullmatch(rf"sess=(\S+) (<\S+>) {_DROP}", line).groups()
            for line in server.read(f"{SERVER}/recent_drops").splitlines()]


def logged_drops(guest, mark, side):
    """The same, of one side's drops and refusals in the log, oldest first."""
    pattern = rf"^rtrs: {side} (\S+) (<\S+>): (?:path dropped|connect refused): (\w+) "
    return re.findall(pattern, "\n".join(guest.dmesg(mark)), re.MULTILINE)


def port_of(end):
    return f"/sys/class/rtrs-core/{end.device}/ports/1"


def ib_stats(guest, parent):
    """Every counter in the ib_stats directory of a port, or of a path's stats."""
    lines = guest.run(f"cd {parent}/ib_stats\nexec grep . *").splitlines()
    return Counter({name: int(count) for name, count in (line.split(":") for line in lines)})


class Uevents:
    """The uevents that a guest's RTRS paths cause from now on."""

    def __init__(self, guest):
        self._guest, self._job = guest, guest.spawn("exec busybox uevent")
        wait_for(self._output, "the listener for uevents")

    def _output(self):
        """The listener never flushes, so other events must fill its buffer."""
        self._guest.run("for n in $(seq 64); do echo change >/sys/class/mem/null/uevent; done")
        return self._job.output()

    def of(self, side, session, path):
        """A path's state, detailed state and reason (or None) in each event, oldest first."""
        found = [dict(line.split("=", 1) for line in record.splitlines() if "=" in line)
                 for record in self._output().split("ACTION=")]
        return [(event["RTRS_STATE"], event["RTRS_DETAILED_STATE"], event.get("RTRS_REASON"))
                for event in found if "SEQNUM" in event and event.get("RTRS_PATH") == path
                and event["DEVPATH"].endswith(f"/rtrs-{side}/{session}")]


class StallingDisk:
    """A RAM disk whose requests can be held up."""

    dev = "/dev/dm-0"

    def __init__(self, guest):
        self._guest = guest
        guest.run("modprobe dm-mod\ndmsetup create stalling --noudevsync "
                  f"--table '0 8192 linear {ram_disk(guest, 4)} 0'")

    @contextmanager
    def stalled(self):
        self._guest.run("dmsetup suspend --noudevsync --nolockfs stalling")
        try:
            yield
        finally:
            self._guest.run("dmsetup resume --noudevsync stalling")
