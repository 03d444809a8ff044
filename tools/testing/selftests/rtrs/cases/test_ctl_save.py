# SPDX-License-Identifier: GPL-2.0
"""Commands that save in rtrs.conf change their own lines, and lose nothing."""

import re
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from lab import HOST, ROOT, case
from lab.ctl import Status, rtrsctl
from sysroot import FIRST, HOSTILE, Sysroot, fill

TYPED = """\
# Grüße
[ Server ]  # ours
\tAllow = 192.0.2.0/24 # first floor
\tMax-Sessions =  "10"\t# enough
\t; max_paths = 1

# Whatever the servers do
[session s]
path = 192.0.2.1"""


class Machine(Sysroot):
    def __init__(self, text=TYPED):
        super().__init__()
        self.file = fill(self.root / "etc/rtrs", {}) / "rtrs.conf"
        self.file.write_bytes(text.encode())
        fill(self.parameters("server"), {"allow": "ip:192.0.2.0/24", "max_paths": 128})

    def text(self):
        return self.file.read_bytes().decode()

    def live(self, name):
        return (self.parameters("server") / name).read_text().strip()


@case(HOST)
def only_its_own_lines_change(t):
    changed = (TYPED.replace('"10"\t# enough\n', "20\t# enough\n\tmax_paths = 4\n")
               .replace("floor\n", "floor\n\tallow = ip:198.51.100.0/24\n") +
               "\nmpath_policy = round-robin\n\n[client]\ntos = 32\n")
    for mark, ending in ("", "\n"), ("\ufeff", "\r\n"), ("", "\r"):
        machine = Machine(mark + TYPED.replace("\n", ending))
        machine.session(paths=[FIRST])
        machine("set", "max_sessions=15")
        machine("set", "--save", "max_sessions=10")
        assert machine.text() == mark + TYPED.replace("\n", ending)
        machine("set", "--save", "--session=s", "mpath_policy=round-robin")
        machine("set", "--save", "max_sessions=20", "max_paths=4", "tos=32")
        machine("allow", "add", "--save", "198.51.100.0/24")
        assert machine.text() == mark + changed.replace("\n", ending), machine.text()
        assert machine.live("max_paths") == "4" and "198.51" in machine.live("allow")

        machine("set", "--save", "max_paths=default")
        machine("allow", "remove", "--save", "198.51.100.0/24; 192.0.2.0/24")
        assert re.findall(r"(?i)\t(allow.*?|max_paths.*?)[\r\n]", machine.text()) == [
            "allow = none"]


@case(HOST)
def what_was_typed_meanwhile_stays_unapplied(t):
    machine = Machine()
    applied = fill(machine.root / "run/rtrs", {"server.conf": "[server]\nallow = any"})
    machine("set", "--save", "max_paths=4")
    assert (applied / "server.conf").read_text() == "[server]\nallow = any\nmax_paths = 4\n"
    assert machine.live("max_sessions") == "4096" and '"10"' in machine.text()


@case(HOST)
def paths_come_and_go(t):
    text = TYPED + "\npath = localhost\npath = ::2@::9 priority=1\npath = ::3@::9 # spare\n"
    machine = Machine(text)
    session, first = machine.session(paths=[FIRST])
    for status, words, said in ((Status.USAGE, "remove s ::9", "several paths"),
                                (Status.NOT_FOUND, "remove s 192.0.2.9", "no path"),
                                (Status.NOT_FOUND, "add other 192.0.2.9", "no session"),
                                (Status.USAGE, "add s 192.0.2.9:9", "have port 1234"),
                                (Status.USAGE, "add --tos=8 s 192.0.2.9", "one tos"),
                                (Status.FAILED, "remove s 192.0.2.1", "no other path")):
        assert said in machine.error(status, "path", *words.split(), "--save"), words
    machine("path", "add", "--save", "s", "192.0.2.1")
    assert machine.text() == text and (session / "add_path").read_text() == "Usage\n"

    for path in "localhost", "::2@::9", "::9":
        machine("path", "remove", "--save", "s", path)
    assert machine.text() == TYPED + "\n"
    assert "only path" in machine.error(Status.FAILED, "path", "remove", "-f", "--save", "s", FIRST)
    machine("path", "add", "--save", "s", "198.51.100.1")
    assert (session / "add_path").read_text() == "ip:198.51.100.1"
    machine("path", "remove", "--force", "--save", "s", FIRST)
    assert (first / "remove_path").read_text() == "1"
    assert machine.text() == TYPED.replace("= 192.0.2.1", "= 198.51.100.1\n")


@case(HOST)
def hostile_names_reach_no_file(t):
    """Whatever a command prints for another machine is made of names that it has taken."""
    machine = Machine(TYPED + "\n[export vol]\ndevice = /dev/vdb\n")
    text, files = machine.text(), list(machine.file.parent.iterdir())
    for name in (HOSTILE, "a b", 'a"b', "a'b", "a\n[core]", "a\rb", "\x1b[2J", "$(id)", "a;b",
                 "a #b", "../a", "a" * 300, ""):
        for words in (["export", "--force", name, "/dev/later", "db1"],
                      ["export", "--force", "new", "/dev/later", name],
                      ["export", "--force", "--id", name + "!", "new", "/dev/later"],
                      ["grant", "vol", name], ["grant", name, "db1"], ["revoke", "vol", name],
                      ["unexport", name], ["map", "--name", name, "vol", "192.0.2.1"],
                      ["map", "--session", name, "vol", "192.0.2.9"], ["unmap", name],
                      ["key", "rotate", name], ["key", "print", name]):
            result = machine.attempt(*words)
            assert result.status and not result.stdout, (words, result)
            assert re.fullmatch(r"(rtrsctl: [ -~]+\n)+", result.stderr), (words, result)
            assert machine.text() == text, words
    assert list(machine.file.parent.iterdir()) == files


@case(HOST)
def a_refusal_changes_nothing(t):
    machine = Machine()
    machine.session(name="other")
    for words, said in ((["max_paths=4", "max_sessions=many"], "expected a number"),
                        (["max_paths=4", "closed=1"], "no such setting"),
                        (["allow=any"], "allow set --save"),
                        (["-s", "other", "mpath_policy=round-robin"], "[session] in rtrs.conf"),
                        (["rt_debug_bitmap=err\n[server]"], "printable ASCII"),
                        (["rt_debug_bitmap=err #cm"], "begins with #"),
                        ([f"rt_debug_bitmap={HOSTILE}"], "printable ASCII")):
        assert said in machine.error(Status.FAILED, "set", "--save", *words), words
        assert machine.text() == TYPED and machine.live("max_paths") == "128"
    machine.file.write_text(TYPED + "\npth = 1")
    assert "rtrs.conf:10: " in machine.error(Status.FAILED, "set", "--save", "max_paths=4")
    assert machine.live("max_paths") == "128"


@case(HOST)
def a_save_that_is_cut_off_leaves_the_old_file(t):
    """The limit on a file's size kills the command, or fails its write, after so many bytes."""
    machine = Machine()
    for size in range(1, len(TYPED), 11):
        for action, status in (signal.SIG_DFL, -signal.SIGXFSZ), (signal.SIG_IGN, Status.FAILED):
            def limit():
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
                signal.signal(signal.SIGXFSZ, action)

            done = subprocess.run([rtrsctl(), "--sysroot", machine.root, "set", "--save",
                                   "max_paths=4"], preexec_fn=limit, capture_output=True)
            assert done.returncode == status and machine.text() == TYPED, done
            assert status < 0 or b"in effect, but is not saved" in done.stderr
    machine("set", "--save", "max_paths=4")
    assert "max_paths = 4" in machine.text()


@case(HOST)
def a_link_and_a_mode_stay(t):
    machine = Machine()
    target = machine.file.rename(machine.root / "kept.conf")
    machine.file.symlink_to(target)
    target.chmod(0o640)
    machine("set", "--save", "max_paths=4")
    assert machine.file.is_symlink() and "max_paths = 4" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640


@case(HOST)
def commands_at_once_all_count(t):
    machine = Machine()
    names = [f"s{n}" for n in range(6)]
    machine.file.write_text(TYPED + "".join(f"\n[session {name}]\npath = ::1" for name in names))
    for name in names:
        machine.session(name=name, paths=[])
    commands = [words for n, name in enumerate(names) for words in (
        ("set", "-s", name, "max_reconnect_attempts=7"), ("allow", "add", f"10.0.0.{n}"))]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda words: machine(*words, "--save"), commands))
    assert machine.text().count("= 7") == machine.text().count("10.0.0.") == len(names)


@case(HOST)
def the_version_is_the_packages(t):
    version = re.search(r"\((.*)\)", (ROOT / "debian/changelog").read_text())[1]
    assert t.run(rtrsctl(), "--version").stdout == f"rtrsctl {version}\n"
