# SPDX-License-Identifier: GPL-2.0
"""Made-up machines for rtrsctl --sysroot, in the formats of Documentation/ABI/testing."""

import fcntl
import os
import re
import select
import threading
import time
from contextlib import contextmanager

from lab import ROOT, host, scratch
from lab.debian import RTRS
from lab.ctl import Ctl, rtrsctl
from lab.job import Result

SANITIZERS = "-O0 -g -fsanitize=address,undefined -fno-sanitize-recover=all"

FIRST, SECOND = "ip:192.0.2.2@ip:192.0.2.1", "ip:2001:db8::2@ip:2001:db8::1"

# A session's name may have any byte but NUL, "/" and ".".
HOSTILE = os.fsdecode(b"a b\n\x1b[2J\"}\\x41$(touch pwned)`\xff\xc2\x9b%n")
HOSTILE_LABEL = r"a\x20b\x0a\x1b[2J\x22}\x5cx41$(touch\x20pwned)`\xff\xc2\x9b%n"

REASONS = re.findall(r"^\tR\(\w+,\s+(\w+),",
                     (ROOT / RTRS / "core/diag/reason.h").read_text(), re.M)[1:]

UUID = "0b9e1c52-7a53-5d1e-8c11-6f0d2a9b4e77"
REFUSALS, OF_A_CLIENT = (
    [name for name in re.findall(r"^\tR\(\w+, (\w+),", part, re.M) if name != "none"]
    for part in (ROOT / "drivers/block/rnbd/reason.h").read_text().split("The client's own"))
DISK_COUNTS = "holds reopens failures resent failed_fast bounced".split()
EXPORT_COUNTS = "opens clients reads read_bytes writes write_bytes flushes discards errors".split()

OF_A_PATH = """
    sq_num_lle rq_num_lle sq_num_lqpoe rq_num_lqpoe sq_num_lpe rq_num_lpe sq_num_wrfe rq_num_wrfe
    sq_num_mwbe sq_num_bre rq_num_lae sq_num_rire rq_num_rire sq_num_rae rq_num_rae sq_num_roe
    sq_num_tree sq_num_rree""".split()
OF_A_DEVICE = """
    sq_num_rnr rq_num_rnr sq_num_oos rq_num_oos rq_num_mce rq_num_udsdprd rq_num_ucsdprd
    num_eqovf num_baddb""".split()
COUNTERS = [*OF_A_PATH, "num_cqovf", *OF_A_DEVICE]


def stamp(seconds_ago):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds_ago))


def fields(reason, code=None, by="client", step="up"):
    return f" code={code or reason} side={by} step={step}"


def drop(reason, when, detail="some words", errno=110, **more):
    return f"time={when} reason={reason} errno=-{errno} detail={detail}{fields(reason, **more)}"


def recent_drop(session, path, *args, **details):
    return f"sess={session} <{path.replace('@', ',')},0> {drop(*args, **details)}"


def _record(text, priority, age=0):
    now = max(0, time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW) - age * 10**9)
    return f"{priority},1,{now // 1000},-;" + text.replace("\\", r"\x5c")


def logged_drop(side, session, path, reason, detail="some words", errno=110, priority=5, age=0,
                **more):
    """A record of /dev/kmsg, from so many seconds ago."""
    text = (f"rtrs: {side} {session} <{path.replace('@', ',')},0>: path dropped: {reason} "
            f"({detail}, errno -{errno}){fields(reason, **more)}")
    return _record(text, priority, age)


def logged_refusal(side, session, export, reason, age=0):
    """The same for a disk."""
    verb = "cannot map" if side == "client" else "refused"
    text = f"rnbd: {side} {session}: {verb} {export}: {reason}: some words"
    return _record(text, 5, age)


def count_lines(names, **counts):
    return "\n".join(f"{name} {counts.get(name, 0)}" for name in names)


def drop_counts(**counts):
    return count_lines(REASONS, **counts)


def fill(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(os.fsencode(f"{value}\n"))
    return directory


@contextmanager
def scripted(file, *steps):
    """Have successive reads of a file call these functions, and get what they return."""
    def serve():
        for step in steps:
            with open(file, "w") as pipe:
                # The next read must not join this one.
                file.unlink()
                os.mkfifo(file)
                pipe.write(f"{step()}\n")

    file.unlink(missing_ok=True)
    os.mkfifo(file)
    server = threading.Thread(target=serve, daemon=True)
    server.start()
    yield
    server.join(10)
    assert not server.is_alive(), f"{file} was not read {len(steps)} times"
    file.unlink(missing_ok=True)


@contextmanager
def answered(file, *steps):
    """Have successive writes to a file wait for these functions. Gives what was written."""
    written = []

    def full_pipe():
        file.unlink(missing_ok=True)
        os.mkfifo(file)
        reader = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
        with open(file, "wb") as pipe:
            pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        return reader

    def serve(reader):
        for step in steps:
            # A pipe reads as hung up until it has a writer again.
            poll = select.poll()
            poll.register(reader, select.POLLHUP)
            while poll.poll(0):
                time.sleep(0.01)
            following = full_pipe()
            step()
            os.set_blocking(reader, True)
            with open(reader) as pipe:
                written.append(pipe.read().lstrip("\0"))
            reader = following
        os.close(reader)

    server = threading.Thread(target=serve, args=[full_pipe()], daemon=True)
    server.start()
    yield written
    server.join(10)
    assert not server.is_alive(), f"{file} was not written {len(steps)} times"


class Sysroot(Ctl):
    """A healthy machine with both modules and two devices, and rtrsctl with sanitizers on it."""

    def __init__(self, mainline=False):
        self.root, self.mainline = scratch(), mainline
        self.sys = self.root / "sys"
        self.server_files = self.sys / "kernel/rtrs-server"
        fill(self.root, {"proc/meminfo": "MemTotal:        4194304 kB", "run/other": ""})
        for side in ("client", "server"):
            fill(self.sys / f"class/rtrs-{side}", {})
        for name in ("dev0", "dev1"):
            self.device(name)
        if not mainline:
            fill(self.server_files, {"drops": drop_counts(), "recent_drops": "", "pool_bytes": 0,
                                     "sessions": 0, "handshakes": 0, "memory_bytes": 0})
            fill(self.parameters("core"), {"rt_debug_bitmap": 0})
            fill(self.parameters("client"), {"protocol": "auto", "tos": -1})
            fill(self.parameters("server"), {
                "protocol": "auto", "pool_limit_mb": 0, "closed": 0, "allow": "any",
                "max_sessions": 4096, "max_handshakes": 1024, "memory_limit_mb": 0})

    def attempt(self, *words):
        done = host.run(rtrsctl(SANITIZERS), "--sysroot", self.root, *words, check=False,
                        cwd=self.root, timeout=60)
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def log(self, *records):
        fill(self.root / "dev", {"kmsg": "\n".join(records)})

    def parameters(self, module):
        return self.sys / f"module/rtrs_{module}/parameters"

    def port(self, device):
        return self.sys / f"class/infiniband/{device}/ports/1"

    def ib_stats(self, device):
        return self.sys / f"class/rtrs-core/{device}/ports/1/ib_stats"

    def device(self, name):
        fill(self.port(name), {"state": "4: ACTIVE"})
        if not self.mainline:
            fill(self.ib_stats(name), dict.fromkeys([*OF_A_PATH, "num_cqovf"], 0))

    def session(self, side="client", name="s", paths=(FIRST, SECOND)):
        """Returns its directory, and then its paths'."""
        files = {"uevent": ""}
        if side == "client":
            files |= {"add_path": "Usage", "mpath_policy": "min-inflight (MI: 1)",
                      "max_reconnect_attempts": -1}
        if not self.mainline:
            files |= {"protocol": "native", "session_state": "up", "oldest_request_ms": 0}
            files |= ({"srv_hostname": "far"} if side == "client" else
                      {"clt_hostname": "far", "pool_bytes": 0, "evict": "Usage"})
        directory = fill(self.sys / f"class/rtrs-{side}" / name, files)
        for file in ("protocol", "session_state", "oldest_request_ms", "srv_hostname"):
            if file in files:
                (directory / file).chmod(0o444)
        fill(directory / "paths", {})
        return [directory, *(fill(directory / "paths" / path, self._path_files(side, index))
                             for index, path in enumerate(paths))]

    def disk(self, number=0, name="vol", session="s", state="open", cause="none", hold=600000,
             **counts):
        files = {"session": session, "mapping_path": name, "access_mode": "rw",
                 "state": "closed" if state == "failed" else "open",
                 "remap_device": "Usage", "unmap_device": "Usage"}
        directory = fill(self.sys / f"block/rnbd{number}", {"size": 2048, "uevent": ""})
        if not self.mainline:
            files |= {"detailed_state": state, "cause": cause, "hold_timeout_ms": hold, "proves": 1,
                      "stats": count_lines(DISK_COUNTS, **counts), "accept": "Usage"}
            fill(directory, {"wwid": f"uuid.{UUID}"})
            fill(self.sys / "module/rnbd_client/parameters", {"hold_timeout_ms": 600000})
        link = fill(self.sys / "class/rnbd-client/ctl/devices", {}) / f"{name}@{session}".replace(
            "/", "!")
        link.unlink(missing_ok=True)
        link.symlink_to(directory)
        return fill(directory / "rnbd", files).parent

    def export(self, name="vol", grants=("db1 write",), refusals=None, **counts):
        directory = fill(self.sys / "kernel/config/rnbd/exports" / name, {
            "device": "/dev/vdb", "id": "", "write_through": 0, "enable": 1, "uuid": UUID,
            "stats": count_lines(EXPORT_COUNTS, **counts),
            "refusals": count_lines(REFUSALS, **refusals or {})})
        fill(self.root, {"dev/vdb": ""})
        for label, grant in enumerate(grants):
            fill(directory / f"grants/{label}", dict(zip(("client", "access"), grant.split())))
        fill(self.sys / "class/rnbd-server/ctl",
             {"refusals": count_lines(REFUSALS, **refusals or {})})
        return directory

    def opener(self, session="s", name="vol", mode="rw"):
        fill(self.sys / "class/rnbd-server/ctl/devices/vdb/sessions" / session,
             {"mapping_path": name, "export": name, "access_mode": mode})

    def applied(self, side, text):
        fill(self.root, {f"run/rtrs/{side}.conf": text})

    def _path_files(self, side, index):
        files = {"hca_name": f"dev{index}", "hca_port": 1, "disconnect": "Usage",
                 "stats/rdma": "1 4096 2 8192" + ("" if self.mainline else " 0")}
        if side == "client":
            files |= {"state": "connected", "cur_latency": "50000 ns", "reconnect": "Usage",
                      "remove_path": "Usage", "stats/reconnects": "0 0",
                      "stats/rdma": "1 4096 2 8192 0 0"}
        if not self.mainline:
            files |= {f"stats/ib_stats/{name}": 0 for name in OF_A_PATH}
            files |= {"stats/latency_histogram_enable": 0, "auth_key": "none", "tos": -1,
                      "connections": 2}
        if not self.mainline and side == "client":
            files |= {"detailed_state": "up", "last_error": "none", "last_outage": "none",
                      "smoothed_rtt_us": 70, "stats/drops": drop_counts(), "priority": 0}
        return files


def take_down(path, last_error):
    fill(path, {"state": "disconnected", "detailed_state": "waiting", "last_error": last_error})


def pick(row, *names):
    return tuple(row[name] for name in names)
