#!/usr/bin/python3 -IS
# SPDX-License-Identifier: GPL-2.0
"""Describe all that the loaded RTRS shows to user space, a fact to a line.

usage: dump.py ADDRESS ADDRESS DM-DEVICE

Run it as root with RTRS and RNBD loaded, both ends, and no session open. The
addresses are two of this machine's own (ip:...), each on an RDMA device.
DM-DEVICE names a device-mapper device that may be overwritten and suspended.

The script knows no implementation from another, so two outputs differ only
where the implementations do. Lines that start with "#" are commentary.
"""

import errno
import mmap
import os
import re
import socket
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

SESSION = "dump"
CLIENT = f"/sys/class/rtrs-client/{SESSION}"
SERVER = f"/sys/class/rtrs-server/{SESSION}"
DISK = "rnbd0"
PATIENCE = 60
NETLINK_KOBJECT_UEVENT = 15

# What the driver core puts into every device's directory.
GENERIC = {"power", "subsystem", "uevent"}
# Files whose numbers vary from run to run.
VOLATILE = re.compile(r"/stats/(?!reset_all)|latency|_[mu]s$|pool_bytes$|keyring$")

NONSENSE = ["\n", "x", "x" * 4095]
NOT_ONE = NONSENSE + ["0", "2", "11", "1 1"]


def padded(text: str) -> str:
    return f" {text} \r\n"


def read(path: str) -> str:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096).decode()
    finally:
        os.close(fd)


def write(path: str, text: str) -> str:
    """Write once, and return "ok", "short" or the name of the error."""
    fd = os.open(path, os.O_WRONLY)
    try:
        return "ok" if os.write(fd, text.encode()) == len(text) else "short"
    except OSError as error:
        assert error.errno
        return errno.errorcode[error.errno]
    finally:
        os.close(fd)


def must_write(path: str, text: str) -> None:
    result = write(path, text)
    if result != "ok":
        sys.exit(f"writing {text!r} to {path}: {result}")


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"timed out waiting for {what}")
        time.sleep(0.02)


def drain(fd: int) -> Iterator[str]:
    """Yield the records that a non-blocking descriptor has ready."""
    while True:
        try:
            yield os.read(fd, 8192).decode(errors="replace")
        except BlockingIOError:
            return


def walk(directory: str) -> Iterator[str]:
    for name in sorted(set(os.listdir(directory)) - GENERIC):
        yield f"{directory}/{name}"
        if os.path.isdir(f"{directory}/{name}"):
            yield from walk(f"{directory}/{name}")


def quote(text: str) -> str:
    return f"{len(text)} x {text[0]!r}" if len(text) > 1000 else repr(text)


class Dump:
    """One session with two paths. The first stays up; the second is probed."""

    def __init__(self, first: str, second: str, dm_device: str) -> None:
        self.first = first
        self.second = second
        self.dm_device = dm_device
        self.path = f"{CLIENT}/paths/{second}@{second}"
        self.server_path = f"{SERVER}/paths/{second}@{second}"
        self.spare = f"{CLIENT}/paths/{first}@{first}"
        self.unexplained = 0
        self.side_effects = 0
        self.log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self.uevents = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK,
                                     NETLINK_KOBJECT_UEVENT)
        self.uevents.bind((0, 1))

    def say(self, line: str) -> None:
        """Print a line, with names in place of what depends on the machine."""
        for old, new in ((self.path, "client/PATH"), (self.server_path, "server/PATH"),
                         (CLIENT, "client"), (SERVER, "server"),
                         (self.first[3:], "FIRST"), (self.second[3:], "SECOND")):
            line = line.replace(old, new)
        print(line)

    def describe(self, path: str) -> None:
        mode = os.stat(path).st_mode
        content = ""
        if stat.S_ISREG(mode) and mode & stat.S_IRUSR:
            text = read(path)
            if VOLATILE.search(path):
                text = re.sub(r"\A(\S+ N\n){2,}\Z", "LABEL N\n...", re.sub(r"\d+", "N", text))
            content = " " + quote("HOST\n" if text == socket.gethostname() + "\n" else text)
        self.say(f"{path}: {stat.filemode(mode)}{content}")

    def show(self, when: str, path: str) -> None:
        self.say(f"{path} {when}: {quote(read(path))}")

    def show_uevents(self, when: str) -> None:
        """Each kind once, without the variables that tell one path's event from another's."""
        events = {tuple(re.sub(r"(SEQNUM|RTRS_\w+)=[^\0]*\0", "", event).split("\0")[1:])
                  for event in drain(self.uevents.fileno()) if "/rtrs-" in event.split("\0")[0]}
        for event in sorted(events) or [("none",)]:
            self.say(f"uevent {when}: {' '.join(filter(None, event))}")

    def snapshot(self) -> list[object]:
        files = [f"{CLIENT}/max_reconnect_attempts", f"{CLIENT}/mpath_policy",
                 f"{self.spare}/state", f"{self.spare}/stats/rdma"]
        if os.path.exists(self.path):
            files += [f"{self.path}/state", f"{self.path}/stats/rdma",
                      f"{self.path}/stats/reconnects"]
        return [os.listdir(f"{CLIENT}/paths"), [read(file) for file in files]]

    def audit_refusal(self, path: str, before: list[object]) -> None:
        lines = [record.split(";", 1)[1].splitlines()[0] for record in drain(self.log)]
        lines = [line for line in lines if "rtrs" in line]
        if len(lines) != 1 or os.path.basename(path) not in lines[0]:
            self.unexplained += 1
            self.say(f"# the next write logged {[line[:200] for line in lines]}")
        if self.snapshot() != before:
            self.side_effects += 1
            self.say("# the next write changed something")

    def probe(self, path: str, text: str, then: str = "") -> bool:
        """Report a write, and what the file `then` reads after it."""
        before = self.snapshot()
        os.lseek(self.log, 0, os.SEEK_END)
        result = write(path, text)
        if result in ("EINVAL", "ERANGE"):
            self.audit_refusal(path, before)
        effect = f", then {quote(read(then))}" if then and result == "ok" else ""
        self.say(f"{path} <- {quote(text)}: {result}{effect}")
        return result == "ok"

    def refusals(self, path: str, texts: list[str]) -> None:
        for text in texts:
            self.probe(path, text)

    def wait_until_server_forgets(self) -> None:
        wait_for("the server's path to go", lambda: not os.path.exists(self.server_path))

    def parameters(self) -> None:
        for module in ("rtrs_core", "rtrs_client", "rtrs_server"):
            if os.path.isdir(f"/sys/module/{module}/parameters"):
                for path in walk(f"/sys/module/{module}/parameters"):
                    self.describe(path)

    def classes(self, when: str) -> None:
        for name in sorted(os.listdir("/sys/class")):
            if name.startswith("rtrs"):
                self.say(f"/sys/class/{name} {when}: {sorted(os.listdir(f'/sys/class/{name}'))}")

    def open_session(self) -> None:
        must_write("/sys/class/rnbd-client/ctl/map_device",
                   f"sessname={SESSION} path={self.second} path={self.first} "
                   f"device_path=/dev/mapper/{self.dm_device}")
        self.show_uevents("on open")
        for limit in ("queue/max_hw_sectors_kb", "queue/max_segments", "mq/0/nr_tags"):
            self.show("from the session", f"/sys/block/{DISK}/{limit}")

    def layout(self) -> None:
        for session in (CLIENT, SERVER):
            self.say(f"{session}: link to {os.readlink(session)}, "
                     f"uevent {quote(read(f'{session}/uevent'))}")
            for path in walk(session):
                if f"/{self.first}@{self.first}/" not in path:
                    self.describe(path)

    def disk_write(self) -> None:
        fd = os.open(f"/dev/{DISK}", os.O_WRONLY | os.O_DIRECT)
        os.write(fd, mmap.mmap(-1, 4096))
        os.close(fd)

    def dmsetup(self, *command: str) -> None:
        subprocess.run(["dmsetup", "--noudevsync", *command, self.dm_device], check=True)

    def total(self, session: str, column: int) -> int:
        """Add up a column of stats/rdma over the paths that have it."""
        rows = [read(f"{session}/paths/{path}/stats/rdma").split()
                for path in os.listdir(f"{session}/paths")]
        return sum(int(row[column]) for row in rows if column < len(row))

    def in_flight(self) -> None:
        """Stall the backend, and add one write under each policy."""
        self.dmsetup("--nolockfs", "suspend")
        writers = []
        for policy in ("round-robin", "min-latency", "min-inflight"):
            must_write(f"{CLIENT}/mpath_policy", policy)
            before = self.total(CLIENT, 4)
            writers.append(threading.Thread(target=self.disk_write))
            writers[-1].start()
            wait_for("a write to arrive", lambda: self.total(SERVER, 2) == len(writers))
            self.say(f"in flight: a write under {policy} adds {self.total(CLIENT, 4) - before}")
        self.say(f"in flight: of 3 writes, the server shows {self.total(SERVER, 4)}")
        for path in (self.path, self.spare):
            must_write(f"{path}/stats/reset_all", "1")
        self.say(f"in flight: of 3 writes, reset_all leaves {self.total(CLIENT, 4)}")
        self.dmsetup("resume")
        for writer in writers:
            writer.join()
        self.say(f"in flight: back at 0 after them: {self.total(CLIENT, 4) == 0}")

    def resets(self) -> None:
        """Give the probed path some counts, then try each way to clear them."""
        must_write(f"{self.path}/stats/reset_all", "1")
        must_write(f"{self.spare}/disconnect", "1")
        for side, name in ((self.path, "rdma"), (self.path, "reset_all"),
                           (self.server_path, "rdma")):
            self.disk_write()
            self.refusals(f"{side}/stats/{name}", NOT_ONE)
            for text in ("1", "1\n", padded("1")):
                self.probe(f"{side}/stats/{name}", text, f"{side}/stats/rdma")
        must_write(f"{self.path}/stats/rdma", "1")
        self.disk_write()
        self.show("after one write", f"{self.path}/stats/rdma")
        must_write(f"{self.spare}/reconnect", "1")
        for name in ("reconnects", "cpu_migration_from", "cpu_migration_to"):
            self.refusals(f"{self.path}/stats/{name}", NOT_ONE + ["1", "1\n", padded("1")])

    def settings(self) -> None:
        attempts, policy = f"{CLIENT}/max_reconnect_attempts", f"{CLIENT}/mpath_policy"
        for text in NONSENSE + ["0", "9999\n", "10000", "-2", "2147483648", "1.5", "0x10",
                                "5x", padded("5"), "-1"]:
            self.probe(attempts, text, attempts)
        for text in NONSENSE + ["0", "1", "2\n", "3", "-1", "rr", "MI", "Ml\n", "r", "rrx",
                                "round", "ROUND-ROBIN", "min-latency", "min", padded("rr"),
                                "round-robin (RR: 0)\n", "min-inflight (MI: 1)\n"]:
            self.probe(policy, text, policy)

    def disconnect_and_reconnect(self) -> None:
        state = f"{self.path}/state"
        self.refusals(f"{self.path}/disconnect", NOT_ONE)
        self.refusals(f"{self.path}/reconnect", NOT_ONE)
        for text in ("1", "1\n", padded("1")):
            self.probe(f"{self.path}/disconnect", text, state)
        self.wait_until_server_forgets()
        self.show("while disconnected", f"{self.path}/stats/rdma")
        for text in ("1", "1\n"):
            self.probe(f"{self.path}/reconnect", text, state)
        self.show("after two reconnects", f"{self.path}/stats/reconnects")
        self.show("after a reconnect", f"{self.server_path}/stats/rdma")
        self.probe(f"{self.path}/stats/reconnects", "1\n", f"{self.path}/stats/reconnects")
        self.probe(f"{self.path}/reconnect", padded("1"), state)
        must_write(f"{CLIENT}/max_reconnect_attempts", "0")
        self.say(f"reconnect with no attempts allowed: {write(f'{self.path}/reconnect', '1')}, "
                 f"then {quote(read(state))}")

    def remove_path(self) -> None:
        if os.path.exists(self.path):
            must_write(f"{self.path}/remove_path", "1")
        self.wait_until_server_forgets()

    def add_and_remove(self) -> None:
        add, remove, dst = f"{CLIENT}/add_path", f"{self.path}/remove_path", self.second
        self.refusals(remove, NOT_ONE)
        self.refusals(add, NONSENSE + [dst[3:], "ip:", "ip:1.2.3.256", "gid:x", f"x,{dst}",
                                       f"{dst},", f"{dst},{dst},{dst}", self.first])
        for text in (dst, f"{dst},{dst}\n", f"{dst}@{dst}\nignored", padded(dst), dst.upper()):
            self.remove_path()
            self.probe(add, text, f"{self.path}/state")
        for text in ("1", "1\n", padded("1")):
            if not os.path.exists(self.path):
                self.wait_until_server_forgets()
                must_write(add, dst)
            if self.probe(remove, text) and os.path.exists(self.path):
                self.say("the path outlives its removal")

    def server_disconnect(self) -> None:
        disconnect = f"{self.server_path}/disconnect"
        for text in NOT_ONE + ["1", "1\n", padded("1")]:
            if not os.path.exists(disconnect):
                self.remove_path()
                must_write(f"{CLIENT}/add_path", self.second)
            if self.probe(disconnect, text):
                wait_for("the client to notice",
                         lambda: read(f"{self.path}/state") == "disconnected\n")
                self.wait_until_server_forgets()

    def close_session(self) -> None:
        self.show_uevents("from paths")
        must_write(f"/sys/block/{DISK}/rnbd/unmap_device", "normal")
        wait_for("the session to go", lambda: not os.path.exists(CLIENT))
        wait_for("the server's session to go",
                 lambda: not os.path.exists(f"/sys/devices/virtual/rtrs-server/{SESSION}"))
        self.show_uevents("on close")

    def run(self) -> None:
        self.parameters()
        self.open_session()
        self.classes("with a session")
        self.layout()
        self.in_flight()
        self.resets()
        self.settings()
        self.disconnect_and_reconnect()
        self.add_and_remove()
        self.server_disconnect()
        self.close_session()
        self.classes("after it")
        self.say(f"each refused write logs one line that names its file: {not self.unexplained}")
        self.say(f"no refused write changes anything: {not self.side_effects}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    Dump(*sys.argv[1:]).run()
