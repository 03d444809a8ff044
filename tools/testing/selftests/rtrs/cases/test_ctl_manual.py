# SPDX-License-Identifier: GPL-2.0
"""rtrsctl's manual page, completion and installation keep up with the program."""

import re

from lab import HOST, case
from lab.ctl import TOOLS, rtrsctl
from sysroot import FIRST, HOSTILE, HOSTILE_LABEL, SECOND, Sysroot, fill

COMPLETE = r"""
    source "$1"
    COMP_LINE=$2 COMP_POINT=${#2}
    _rtrsctl
    for reply in "${COMPREPLY[@]}"; do eval "printf '%s\n' $reply"; done"""


def commands(t):
    return re.findall(r"^  (\w+(?: \w+)?)  ", t.run(rtrsctl(), "--help").stdout, re.M)


@case(HOST)
def manual_page(t):
    done = t.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n", TOOLS / "rtrsctl.8")
    assert not done.stderr, done.stderr
    names = commands(t)
    assert len(names) > 20
    options = {option for name in names for option in
               re.findall(r"--[a-z-]+", t.run(rtrsctl(), *name.split(), "--help").stdout)}
    causes = re.findall(r'^\t{ "(\w+)",', (TOOLS / "rtrsctl/doctor/cause.c").read_text(), re.M)
    missing = [word for word in (*names, *options, *causes)
               if not re.search(rf"(?<![\w-]){word}\b", done.stdout)]
    assert causes and not missing, missing


@case(HOST)
def completion(t):
    machine = Sysroot()
    machine.session(name="demo")
    machine.session("server", HOSTILE)
    machine.disk()
    machine.export()
    fill(machine.root, {"run/rtrs/client.conf":
                        "[session s]\npath = ::1\n[disk data]\nsession = s\ndevice = vol",
                        "dev/rtrs-discover": "export write offered",
                        "etc/rtrs/rtrs.conf": "[server]\nkey = db1:1 a\nkey = db2:1 b\n"
                        "[export vol]\ndevice = /dev/vdb\ngrant = db1 write\n"
                        "grant = 192.0.2.9 read"})
    for typed, expected in (
            ("", list(dict.fromkeys(name.split()[0] for name in commands(t)))),
            ("path re", ["remove", "reconnect"]),
            ("config apply --no", ["--no-map"]),
            ("list --no", ["--noheadings"]),
            ("list -o name,fail", ["name,FAILOVERS", "name,FAILED_RECONNECTS"]),
            ("list --output fail", ["FAILOVERS", "FAILED_RECONNECTS"]),
            ("show ", ["demo", "s", HOSTILE_LABEL]),
            ("discover ", ["demo", "s"]),
            ("unmap ", ["rnbd0", "data"]),
            ("map ", ["offered"]),
            ("map --hold f", ["forever"]),
            ("unexport ", ["vol"]),
            ("export new /dev/vdb ", ["db1", "db2"]),
            ("export --access s", ["shared"]),
            ("grant vol ", ["db1", "db2"]),
            ("grant vol db2 r", ["read"]),
            ("revoke vol ", ["db1", "ip:192.0.2.9"]),
            ("key rotate ", ["db1", "db2"]),
            ("drain ip:192", ["192.0.2.1", "192.0.2.2"]),
            ("undrain ", ["all"]),
            ("accept ", ["rnbd0", "data"]),
            ("exports ", ["vol"]),
            ("top -d ", []),
            ("top -d 1 -n d", ["demo"]),
            ("path remove -f demo ", [FIRST, SECOND]),
            ("path remove demo ip:19", [FIRST.removeprefix("ip:")]),
            ("set server.p", ["server.pool_limit_mb", "server.protocol"]),
            ("set -s demo m", ["max_reconnect_attempts", "mpath_policy"]),
            ("counters ", ["dev0/1", "dev1/1"])):
        done = t.run("bash", "-c", COMPLETE, "bash", TOOLS / "rtrsctl.bash",
                     f"{rtrsctl()} --sysroot {machine.root} {typed}")
        assert (done.stdout.splitlines(), done.stderr) == (expected, ""), (typed, done)
    assert not list(t.tmp.iterdir()), "a session's name was run"


@case(HOST)
def installed_it_finds_the_trace_checker(t):
    built = rtrsctl().parent
    t.run("make", "-C", TOOLS, "-o", "all", "install", f"O={built}", f"DESTDIR={t.tmp}",
          "PREFIX=/usr")
    done = t.run(t.tmp / "usr/sbin/rtrsctl", "trace", "check", "/dev/null", check=False)
    assert done.returncode == 5 and "nothing to check" in done.stdout, done
