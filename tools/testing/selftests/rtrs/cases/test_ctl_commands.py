# SPDX-License-Identifier: GPL-2.0
"""export, grant, map, key rotate and their opposites, against the kernel."""

import os
import re

from installed import block
from lab import PAIR, SINGLE, Variant, case, null_disk, ram_disk, wait_for
from lab.ctl import Status
from lab.exports import EXPORTS
from lab.rnbd import Disk
from live_ctl import FILE, SECRET, Admin, add_key, paths_by_name, told_to_run, without_ssh
from sysroot import pick
from variants import NATIVE, quick_case, shallow

COMMENTS = "# Ask Kim before you change this.\n"


class Operator(Admin):
    def __init__(self, t, guest, text=COMMENTS):
        super().__init__(t, guest)
        guest.create(FILE, text)

    def follow(self, output, server=None):
        """Run what the server has printed."""
        return self.start(without_ssh(told_to_run(output), (server or self).typed,
                                      self.guest)).wait(check=False)

    def typed(self, script):
        return self.start(script).wait().stdout

    def maps(self, output, server=None):
        result = self.follow(output, server)
        assert not result.status, result
        return result

    def file(self):
        return self.guest.read(FILE)

    def everything(self):
        return (self.guest.run("cd /run\ntail etc/*.conf rtrs/*.conf -n+1; ls etc"),
                self("key", "list", "-o", "name,side"), self("get"), self("disks"))

    def disk(self, name):
        row, = self.rows("disks", name)
        return Disk(self.guest, row["session"], row["export"], row["device"])

    def keys(self, side):
        return [row["name"] for row in self.rows("key", "list", f"--{side}")]


@quick_case(SINGLE, [NATIVE], load=None)
def from_nothing_to_a_disk_and_back(t):
    host, guest = Operator(t, t.client), t.client
    device = ram_disk(guest)
    guest.run(f"mkdir -p /dev/disk/by-id\nln -s {device} /dev/disk/by-id/ram-1")
    t.defer(guest.run, "rm -r /dev/disk")
    told = host("export", "vol.1", device, "db1")
    assert told_to_run(told) == (block("quick-start", "Map and mount it", "rtrsctl map")
                                 .strip().replace("volume1", "vol.1"))
    result = host.maps(told)
    assert result.stdout == "Mapped vol.1 as /dev/rnbd0, over 2 paths.\n" and not result.stderr
    assert guest.read("/sys/class/rtrs-server/db1/identity") == "db1\n"
    t.verify(host.disk("vol-1"))

    name, secret = host("key", "print", "db1").split()
    key = f"key = {name} {name.replace(':', '-')}.key"
    saved = (f"{COMMENTS}\n[server]\n{key}\n\n[export vol.1]\ndevice = /dev/disk/by-id/ram-1\n"
             f"grant = db1 write\n\n[session db1]\npath = 192.0.2.1\npath = 198.51.100.1\n{key}\n"
             "\n[disk vol-1]\nsession = db1\ndevice = vol.1\n")
    assert host.file() == saved and secret not in told
    assert guest.run("stat -c %a /run/etc/*.key") == "600\n"

    # Neither repeating them nor a reload changes anything.
    before = host.everything()
    host.maps(host("export", "vol.1", device, "db1"))
    host("config", "apply")
    assert host.everything()[1:] == before[1:] and host.file() == saved

    host("map", "vol.1", "--hold=90s")
    assert host.rows("disks")[0]["hold"] == 90 * 10**9 and "ms = 90000\n" in host.file()
    assert "is open on 1 client" in host.error(Status.FAILED, "unexport", "vol.1")
    assert "is in use" in host.error(Status.FAILED, "key", "remove", "--save", name)
    holder = guest.spawn("exec 3</dev/rnbd0\necho open\nexec sleep 600")
    wait_for(holder.output, "the disk to be open")
    assert "has /dev/rnbd0 open" in host.error(Status.FAILED, "unmap", "vol-1")
    assert "[disk vol-1]" in host.file()
    holder.end()

    assert name in host.error(Status.NOT_FOUND, "key", "remove", "--save", "db1")
    assert "Its key stays" in host("revoke", "vol.1", "db1")
    wait_for(lambda: pick(*host.rows("disks"), "state", "cause") == ("failed", "revoked"),
             "the disk to fail")
    host("unmap", "--forget", "/dev/rnbd0")
    host("unexport", "vol.1")
    assert not guest.glob("/sys/block/rnbd*") and not guest.glob(f"{EXPORTS}/*")
    assert not host.keys("client")
    host("key", "remove", "--save", name)
    assert host.file() == f"{COMMENTS}\n[server]\nallow = none\n"
    assert not guest.glob("/run/etc/*.key") and not host.keys("server")
    host.maps(host("export", "again", device, "db2"))


@quick_case(SINGLE, [NATIVE], load=None)
def a_refusal_leaves_nothing_behind(t):
    host, guest = Operator(t, t.client), t.client
    locked = ram_disk(guest)
    guest.run(f"blockdev --setro {locked}")
    host.maps(host("export", "a", ram_disk(guest), "db1"))
    told = host("export", "--access=read", "b", locked, "db1")
    guest.create("/run/etc/wrong", f"db2:1 {SECRET}\n")
    before = host.everything()
    for status, command, words in (
            (Status.FAILED, f"export c {locked} db2", 'is read-only; give the access "read"'),
            (Status.FAILED, "grant b db2", "is read-only"),
            (Status.FAILED, f"export a {locked}", "--force changes that"),
            (Status.FAILED, "export c /dev/null db2", "not a block device"),
            (Status.NOT_FOUND, "export c /dev/absent db2", "No such file"),
            (Status.NOT_FOUND, "revoke a db2", "no grant for db2"),
            (Status.FAILED, "map b", "map it with --read-only"),
            (Status.FAILED, "map absent", "no such disk"),
            (Status.FAILED, "map --key /run/etc/wrong --name c a 192.0.2.1", "fetch the key anew"),
            (Status.FAILED, "map --name c a 192.0.2.1:9", "nothing was saved"),
            (Status.FAILED, "map --name c a 198.18.0.1", "no route leads"),
            (Status.FAILED, "map --name c --session other a 192.0.2.1", "bring the key"),
            (Status.FAILED, "map --key /run/etc/key b", "key print"),
            (Status.FAILED, "map --name a b", "choose another --name"),
            (Status.NOT_FOUND, "map b nowhere.invalid", "cannot look up the host nowhere")):
        said = host.error(status, *command.split())
        assert words in said and SECRET not in said, (command, said)
    assert host.everything() == before
    host.maps(told)
    assert host.rows("disks", "b", "-o", "all")[0]["mode"] == "ro"


@quick_case(SINGLE, [NATIVE], load=None)
def a_server_that_runs_loses_nothing(t):
    """It has no key, and much has been done to it by hand."""
    host, guest = Operator(t, t.client, "[server]\nport = 4321\nallow = 192.0.2.1\n"), t.client
    guest.create("/run/hosts", "192.0.2.1 store\n198.51.100.1 other\n")
    guest.run("mount --bind /run/hosts /etc/hosts")
    t.defer(guest.run, "umount /etc/hosts")
    host("export", "a", ram_disk(guest), "ip:store")
    assert "over 1 path." in host("map", "--one-path", "--session=plain", "a", "store:4321")
    assert "grant = ip:192.0.2.1 write" in host.file() and "path = 192.0.2.1\n" in host.file()

    host("export", "paused", ram_disk(guest), "any")
    guest.write(f"{EXPORTS}/paused/enable", "0")
    host("allow", "add", "203.0.113.0/24")
    host("set", "server.max_paths=9")
    add_key(host, "client", "hand:1")
    guest.create(FILE, host.file() + "\n[export later]\ndevice = /dev/later\n")

    host("grant", "--no-save", "paused", "198.51.100.1", "read")
    assert "198.51.100.1" not in host.file()
    result = host.attempt("export", "b", ram_disk(guest), "db1")
    assert "still admits clients that have no key" in result.stderr
    assert "over 2 paths" in host.maps(result.stdout).stdout
    add_key(host, "server", "hand:1")
    host("revoke", "paused", "any")

    host("path", "reconnect", "--force", "plain", "store")
    t.verify(host.disk("a"))
    assert {row["name"]: row["state"] for row in host.rows("exports")} == {
        "a": "open", "b": "open", "paused": "paused"}
    assert "203.0.113.0/24" in host("allow", "list") and " 9\n" in host("get", "max_paths")
    assert "hand:1" in host.keys("client") and "hand:1" in host.keys("server")
    assert "[export later]" in host.file()

    # A name in the file is looked up when its path connects.
    guest.create(FILE, host.file().replace("path = 192.0.2.1\nport = 4321", "path = store:4321"))
    assert "store:4321" in host.file()
    host("config", "stop")
    host("config", "apply", "--server")
    host.attempt("config", "apply", "--client")
    assert list(paths_by_name(host, "client", "plain")) == [t.links[0].path()]


@quick_case(PAIR, [NATIVE], load=None)
def a_key_is_rotated_under_load(t):
    near, far = Operator(t, t.client), Operator(t, t.server)
    near.maps(far("export", "vol", ram_disk(t.server), "db1"), far)
    old, = far.keys("server")
    t.client.write("/sys/class/rtrs-client/db1/suspect_timeout_ms", 10_000)
    load = t.start_load(near.disk("vol"), iodepth=4)

    told = far("key", "rotate", "db1")
    new, = set(far.keys("server")) - {old}
    assert "2 paths still use it" in far.error(Status.FAILED, "key", "rotate", "db1")

    before = near.file()
    t.client.create("/run/wrong", f"{new} {SECRET}")
    assert f"keeps {old}" in near.error(Status.FAILED, "key", "rotate", "--key=/run/wrong", old)
    assert near.file() == before and near.keys("client") == [old]
    assert [path["state"] for path in paths_by_name(near, "client", "db1").values()] == ["up"] * 2

    assert "complete" in far.typed(told_to_run(near.maps(told, far).stdout))
    for end, side in (near, "client"), (far, "server"):
        assert [pick(row, "name", "paths") for row in end.rows("key", "list")] == [(new, 2)]
        assert re.findall(r"key = (\S+)", end.file()) == [new]
        assert [os.path.basename(file) for file in end.guest.glob("/run/etc/*.key")] == [
            f"{new.replace(':', '-')}.key"], side
    near.disk("vol").wait_for_io()
    load.stop()

    near("config", "stop")
    told = far("key", "rotate", "db1")
    assert "is not connected" in far.error(Status.FAILED, "key", "rotate", "db1")
    assert "add --force" in near.follow(told, far).stderr
    near.maps(told.replace("--key -", "--force --key -"), far)
    near("config", "apply")
    assert "complete" in far("key", "rotate", "db1")


@quick_case(PAIR, shallow([NATIVE]), load=None)
def a_rotation_fails_at_the_second_server(t):
    """Only the first has the new key. The client never ends up without the old one."""
    near, far = Operator(t, t.client), Operator(t, t.server)
    near.maps(far("export", "vol", ram_disk(t.server), "db1"), far)
    old, = far.keys("server")
    printed = far("key", "print", "db1")
    t.client.create("/run/old", printed)
    t.client.create("/run/secret", printed.split()[1])
    near("export", "own", ram_disk(t.client), t.links[0].client.ip4)
    near("key", "add", "--server", old, "/run/secret")
    near("map", "--key=/run/old", "--session=second", "--one-path", "own", t.links[0].client.ip4)
    for session in "db1", "second":
        t.client.write(f"/sys/class/rtrs-client/{session}/max_reconnect_attempts", 0)
        t.client.write(f"/sys/class/rtrs-client/{session}/suspect_timeout_ms", 10_000)
    told = far("key", "rotate", "db1")

    def paths(*columns):
        return [pick(path, *columns) for session in ("db1", "second")
                for path in paths_by_name(near, "client", session).values()]

    def refusal():
        before = near.file()
        result = near.follow(told, far)
        assert result.status == Status.FAILED and near.file() == before, result
        return result.stderr

    assert f"keeps {old}" in refusal()
    assert paths("state", "key", "reconnects") == [("up", old, 2), ("up", old, 2), ("up", old, 1)]

    # A server that is away cannot say whether it has the key.
    path, = t.client.glob("/sys/class/rtrs-client/second/paths/*")
    t.client.write(f"{path}/disconnect", 1)
    assert "session second is not connected" in refusal()
    t.client.write(f"{path}/reconnect", 1)

    # The old key no longer works, and the paths cannot all go back.
    t.client.run(f"echo {SECRET} > /run/etc/{old.replace(':', '-')}.key")
    assert "before you finish on the server" in refusal()
    assert [state for state, _ in paths("state", "key")].count("up") == 1


@case(PAIR, kernels=["6.12"], variants=[Variant()], load=None, soak=True)
def two_interfaces_in_one_subnet(t):
    near, far = Operator(t, t.client), Operator(t, t.server)
    for index, link in enumerate(t.links):
        for host, end in (1, link.server), (2, link.client):
            address = f"203.0.113.{10 * index + host}/24 dev {end.netdev}"
            end.guest.run(f"ip address add {address}")
            t.defer(end.guest.run, f"ip address del {address}")
    t.defer(near, "config", "stop")
    far("export", "vol", null_disk(t.server), "203.0.113.0/24")
    for addresses in ["203.0.113.1"], ["203.0.113.1", "203.0.113.11"]:
        near.attempt("unmap", "--forget", "vol")
        assert "over 2 paths" in near("map", "vol", *addresses)
        assert re.findall("path = (.*)", near.file()) == [
            "203.0.113.2@203.0.113.1", "203.0.113.12@203.0.113.11"], near.file()
        session, = near.rows("show")
        assert {path["device"] for path in session["children"]} == {
            link.client.device for link in t.links}
    t.client.create(FILE, near.file().replace("203.0.113.12@", ""))
    assert "name each path's source" in near.attempt("config", "check").stderr
