# SPDX-License-Identifier: GPL-2.0
"""Exports and grants: who may open what, and what keeps tenants apart."""

import errno
import re

from access import configure, secret_of, share_key
from block_devices import (SERVER_CTL, SHALLOW, assert_failed, assert_reaches, assert_refused,
                           attach, can_read, can_write, get, keep_open, loop_device, map_errno,
                           opener_dir, partition, parts, put, reload_server)
from diagnostics import TRACING, clear_trace, read_trace
from lab import PAIR, SINGLE, VERIFY, Fio, case, ram_disk, rnbd, wait_for
from lab.exports import EXPORTS, Export, counters
from variants import quick_case
from workloads import caching_disk

TENANTS = ("alice", "bob")


def settings(t):
    """An export is made step by step, and a bad value changes nothing."""
    device = ram_disk(t.server, 1)
    home = f"{EXPORTS}/data"
    t.server.run(f"mkdir {home} {home}/grants/one")
    assert t.server.read(f"{home}/grants/one/access") == "none\n"
    for file, text in (("enable", 1), ("enable", "perhaps"), ("write_through", "x"),
                       ("grants/one/access", "all"), ("grants/one/client", "ip:192.0.2.300"),
                       ("grants/one/client", "ip:192.0.2.0/33")):
        assert (seen := t.server.write_errno(f"{home}/{file}", text)) == errno.EINVAL, (text, seen)
    for file, text in ("device", "/run/late"), ("grants/one/client", "any"), ("enable", 1):
        t.server.write(f"{home}/{file}", f"{text}\n")
        assert t.server.read(f"{home}/{file}") == f"{text}\n"
    for file, text in ("device", device), ("id", "other"), ("write_through", 1):
        assert t.server.write_errno(f"{home}/{file}", text) == errno.EBUSY, file
    assert map_errno(t, "data") == errno.ENOENT
    t.server.write(f"{home}/grants/one/access", "write")
    assert map_errno(t, "data") == errno.ENOENT
    t.server.run(f"ln -sf {device} /run/late")
    assert_reaches(t, attach(t, "data"), device)
    assert t.server.read(f"{opener_dir(device)}/export") == "data\n"
    try:
        t.server.rmmod("rnbd-server")
        raise AssertionError("an export did not pin the module")
    except BlockingIOError:
        pass


def best_grant(t):
    """Of the grants that match, the one that gives most counts."""
    address = t.links[0].client.address()
    network = f"{address.rpartition('.')[0]}.0/24"
    export = Export(t.server, "data", ram_disk(t.server, 1),
                    {"any": "none", network: "read", t.links[1].client.address(): "write"})
    assert_refused(t, errno.EACCES, "not_writable", "data")
    export.grant(address, "write")
    disk = attach(t, "data")
    export.revoke("any")
    export.revoke(network)
    assert_reaches(t, disk, export.device)
    disk.unmap()

    export.revoke(address)
    assert map_errno(t, "data") == errno.ENOENT
    export.grant(t.links[0].client.address(6), "write")
    assert_reaches(t, t.map("six", [t.links[0].path(6)], "data"), export.device)


def read_only(t):
    export = Export(t.server, "data", ram_disk(t.server, 1), {"any": "read"})
    put(t.server, export.device, "kept")
    disk = attach(t, "data", access_mode="ro")
    for mode in "rw", "migration":
        assert_refused(t, errno.EACCES, "not_writable", "data", "other", access_mode=mode)
    t.client.attempt(f"blockdev --setrw {disk.dev}")
    assert not can_write(disk)
    for command in "busybox blkdiscard", "busybox blkdiscard -s", "blkdiscard -fz":
        assert t.client.attempt(f"{command} {disk.dev}").status, command
    assert get(t.server, export.device) == get(t.client, disk.dev) == "kept"
    assert export.stats["writes"] == export.stats["discards"] == 0

    Export(t.server, "locked", loop_device(t, options="-r"))
    assert_refused(t, errno.EROFS, "read_only", "locked")
    assert can_read(attach(t, "locked", access_mode="ro"))


def revocation(t):
    """When the server's command returns, the client can do no more. Other disks go on."""
    export, other = (Export(t.server, name, ram_disk(t.server, 1)) for name in ("data", "other"))
    bystander = attach(t, "other")
    for take_away in (lambda: export.grant("any", "read"), lambda: export.revoke("any"),
                      export.remove):
        export.grant("any", "write")
        disk = attach(t, "data")
        opener = keep_open(t.client, disk.dev)
        load = t.client.spawn(f"while dd if=/dev/urandom of={disk.dev} bs=4k count=64 "
                              "oflag=direct; do :; done")
        disk.wait_for_io(4)
        take_away()
        written = t.server.run(f"dd if={export.device} bs=256k count=1 iflag=direct | md5sum")
        assert not can_write(disk)
        load.wait()
        assert_failed(disk, "revoked")
        assert t.server.run(f"dd if={export.device} bs=256k count=1 iflag=direct | md5sum"
                            ) == written
        opener.end()
        disk.unmap()
    assert_reaches(t, bystander, other.device)


def granted_again(t):
    """A disk stays failed for those who have it open, and returns by itself after them."""
    export = Export(t.server, "data", ram_disk(t.server, 1))
    disk = attach(t, "data")
    opener = keep_open(t.client, disk.dev)
    export.revoke("any")
    assert_failed(disk, "revoked")
    export.grant("any", "write")
    assert_failed(disk, "revoked")
    opener.end()
    disk.wait_for("rnbd/state", "open")
    assert_reaches(t, disk, export.device)


def no_exclusive_open(t):
    whole = loop_device(t)
    first, second = partition(t.server, whole)
    for name, device in ("whole", whole), ("first", first), ("second", second):
        Export(t.server, name, device)
    t.server.run(f"mke2fs -q {first}\nmkswap {second}")
    neighbour = attach(t, "second")
    assert map_errno(t, "whole", "other") in (errno.EBUSY, errno.EPERM)
    assert t.server.attempt(f"swapon {second}").status

    for claim, let_go in (
            (f"mount -t ext4 {first} /mnt", "umount /mnt"),
            (f"modprobe dm-mod\ndmsetup create holder --noudevsync --table '0 8 linear {first} 0'",
             "dmsetup remove --noudevsync holder")):
        disk = attach(t, "first")
        assert "busy" in t.server.attempt(claim).stderr, claim
        disk.unmap()
        t.server.run(claim)
        assert_refused(t, errno.EBUSY, "claimed", "first")
        reader = attach(t, "first", access_mode="ro")
        assert can_read(reader)
        reader.unmap()
        t.server.run(let_go)

    neighbour.unmap()
    t.server.run(f"swapon {second}")
    for name in "second", "whole":
        assert_refused(t, errno.EBUSY, "claimed", name)
    t.server.run(f"swapoff {second}")
    attach(t, "whole")
    assert map_errno(t, "first", "other") in (errno.EBUSY, errno.EPERM)
    assert "busy" in t.server.attempt(f"mount -t ext4 {first} /mnt").stderr


def shared_write(t):
    """Any number of clients write, and see each other's data; but only if all of them share."""
    export = Export(t.server, "data", ram_disk(t.server, 1))
    alone = attach(t, "data", "a")
    for mode in "rw", "migration":
        assert_refused(t, errno.EPERM, "has_writer", "data", "b", access_mode=mode)
    alone.unmap()

    export.grant("any", "shared")
    disks = [attach(t, "data", session) for session in "abcd"]
    assert export.stats["clients"] == 4
    for block, disk in enumerate(disks):
        assert_reaches(t, disk, disks[block - 1].dev, block)
    Export(t.server, "alias", export.device)
    assert_refused(t, errno.EPERM, "has_writer", "alias", "e")
    disks.pop().unmap()
    assert_reaches(t, disks[0], export.device)


def counters_and_tracepoints(t):
    for system in "rnbd_srv", "rnbd_clt":
        t.server.write(f"{TRACING}/events/{system}/enable", 1)
    clear_trace(t.server)
    export = Export(t.server, "data", caching_disk(t, 1))
    refusals = counters(t.server, f"{SERVER_CTL}/refusals")
    disk = attach(t, "data")
    before = export.stats
    assert (before["opens"], before["clients"]) == (1, 1), before
    t.client.run(f"dd if=/dev/zero of={disk.dev} bs=8k count=3 oflag=direct conv=fsync\n"
                 f"dd if={disk.dev} bs=4k count=5 iflag=direct\nbusybox blkdiscard {disk.dev}")
    grown = {name: count - before[name] for name, count in export.stats.items()}
    assert grown == {"opens": 0, "clients": 0, "reads": 5, "read_bytes": 5 * 4096, "writes": 3,
                     "write_bytes": 3 * 8192, "flushes": grown["flushes"] or "some",
                     "discards": 1, "errors": 0}, grown
    own = counters(t.server, f"{opener_dir(export.device)}/stats")
    assert (own["writes"], own["write_bytes"]) == (3, 3 * 8192), own
    assert disk.stats == dict.fromkeys(
        ("holds", "reopens", "failures", "resent", "failed_fast", "bounced"), 0), disk.stats

    assert map_errno(t, "data", "rival") == errno.EPERM
    assert t.server.read(f"{SERVER_CTL}/last_refusal") == "has_writer rival data\n"
    assert {name: count for name, count in export.refusals.items() if count} == {"has_writer": 1}
    refusals["has_writer"] += 1
    assert counters(t.server, f"{SERVER_CTL}/refusals") == refusals
    export.revoke("any")
    assert_failed(disk, "revoked")
    assert (disk.stats["failures"], export.stats["clients"]) == (1, 0)

    trace = read_trace(t.server)
    for system in "rnbd_srv", "rnbd_clt":
        t.server.write(f"{TRACING}/events/{system}/enable", 0)
    for pattern in ("srv_session: ", "srv_open: .*data", "srv_close: ", "srv_refuse: .*has_writer",
                    "clt_state: .*revoked"):
        assert re.search(f"rnbd_{pattern}", trace), (pattern, trace)
    for side in "srv", "clt":
        assert trace.count(f"rnbd_{side}_done: ") >= 10 <= trace.count(f"rnbd_{side}_io: "), trace


@case(variants=[SHALLOW], load=None)
@case(kernels=["6.1", "6.12"], variants=[SHALLOW], load=None, soak=True)
def grants(t):
    t.load_server(rnbd={})
    t.load_client()
    yield from parts(t, settings, best_grant, read_only, revocation, granted_again,
                     no_exclusive_open, shared_write, counters_and_tracepoints)


@case(kernels=["6.12"], variants=[SHALLOW], soak=True)
def shared_write_under_load(t):
    """Five clients write at once, and each then checks what its neighbour wrote."""
    def jobs(disks, **options):
        return [Fio(t.client, disk.dev, **{**VERIFY, "size": "4m", "offset": f"{4 * n}m",
                                           "verify_backlog": None, **options})
                for n, disk in enumerate(disks)]

    Export(t.server, "data", ram_disk(t.server), {"any": "shared"})
    disks = [attach(t, "data", session) for session in "abcde"]
    for fio in jobs(disks):
        assert fio.wait()["write"]["io_bytes"] > 0
    for fio in jobs(disks[1:] + disks[:1], verify_only=1):
        assert fio.wait()["read"]["io_bytes"] > 0


def act_as(t, tenant):
    """The key of the sessions that are opened from now on."""
    configure(t, "client", auth_keys=f"{tenant}:1" if tenant else "none")


def client_sees(t, name, session):
    """All that a refused client learns: the errno and its own log, less the name it asked for."""
    mark = t.client.mark()
    error = map_errno(t, name, session, access_mode="ro")
    return error, [line.replace(name, "NAME") for line in t.client.dmesg(mark)
                   if line.startswith("rnbd: client")]


def exports_of_others(t):
    """Whatever a tenant calls itself or the disk, another's export is like a missing one."""
    own = {name: Export(t.server, f"{name}-data", ram_disk(t.server, 1), {name: "write"})
           for name in TENANTS}
    secret = own["alice"]
    act_as(t, "bob")
    squatter = attach(t, "bob-data", "alice")
    absent = client_sees(t, "no-such-data", "alice")
    assert absent[0] == errno.ENOENT
    for name in "alice-data", "/alice-data", secret.device:
        assert client_sees(t, name, "alice") == absent, name
    secret.pause()
    assert client_sees(t, "alice-data", "alice") == absent
    secret.resume()
    act_as(t, None)
    assert map_errno(t, "alice-data", "alice@host") == errno.ENOENT

    act_as(t, "alice")
    disk = attach(t, "alice-data", "alice@host")
    assert map_errno(t, "alice-data", "alice") == errno.ENOENT
    assert map_errno(t, "bob-data", "alice@host") == errno.ENOENT
    assert_reaches(t, disk, secret.device)
    assert_reaches(t, squatter, own["bob"].device)
    assert secret.stats["opens"] == 1


def no_access_control(t):
    """Nothing is exported by default. A tenant gets its own directory, and only that."""
    devices = {name: ram_disk(t.server, 1) for name in ("alice", "alice@host", "bob", "outside")}
    act_as(t, "alice")
    assert_refused(t, errno.ENOENT, "not_found", devices["alice"], "alice")

    t.server.run("".join(f"mkdir -p /run/{name}/disks\nln -sf {device} /run/{name}/disks/data\n"
                         for name, device in devices.items()) +
                 f"ln -sf {devices['outside']} /run/alice/private")
    reload_server(t, dev_search_path="/run/%SESSNAME%/disks")
    for tenant, session in ("bob", "alice"), ("bob", "alice@host"), (None, "alice"):
        act_as(t, tenant)
        assert_refused(t, errno.ENOENT, "foreign_name", "data", session)
    act_as(t, "alice")
    for session in "alice", "alice@host":
        assert_reaches(t, attach(t, "data", session), devices[session])
    assert_refused(t, errno.ENOENT, "not_found", "private", "alice")
    assert_refused(t, errno.EINVAL, "bad_name", "../../bob/disks/data", "alice")

    assert_refused(t, errno.ENOENT, "foreign_name", "data", "outside")
    configure(t, "server", allow="any identity=alice name=outside; any")
    assert_reaches(t, attach(t, "data", "outside"), devices["outside"])


@quick_case(SINGLE, [SHALLOW], load=None)
def tenants(t):
    t.load_server(rnbd={}, require_auth=0)
    t.load_client()
    for name in TENANTS:
        share_key(t, f"{name}:1")
    yield from parts(t, exports_of_others, no_access_control)


@case(PAIR, kernels=["6.12"], variants=[SHALLOW], load=None)
def one_session_name_for_two_tenants(t):
    """Bob, who runs on the server's machine, takes Alice's name before she comes, and after."""
    def bob_maps(name):
        return rnbd.map_disk(t.server, "alice", [t.links[0].server.address()], name)

    t.load_server(rnbd={})
    t.load_client()
    t.server.insmod("rtrs-client")
    t.server.insmod("rnbd-client")
    own = {name: Export(t.server, name, ram_disk(t.server, 1), {name: "write"}) for name in TENANTS}
    for name in TENANTS:
        share_key(t, f"{name}:1")
    parameters = "/sys/module/rtrs_client/parameters"
    t.server.run(f"echo {secret_of('bob:1')} | keyctl padd rtrs bob:1 $(cat {parameters}/keyring)")
    t.server.write(f"{parameters}/auth_keys", "bob:1")
    act_as(t, "alice")

    bobs = bob_maps("bob")
    alices = attach(t, "alice", "alice")
    assert t.server.read("/sys/class/rtrs-server/alice.alice/identity") == "alice\n"
    assert t.server.exists(opener_dir(own["alice"].device, "alice.alice"))
    assert_reaches(t, bobs, own["bob"].device)
    bobs.unmap()
    assert_reaches(t, alices, own["alice"].device)

    bobs = bob_maps("bob")
    assert t.server.write_errno(rnbd.MAP_DEVICE, "sessname=alice device_path=alice") == errno.ENOENT
    assert_reaches(t, bobs, own["bob"].device)
    assert_reaches(t, alices, own["alice"].device)
    assert not any(alices.stats.values()), alices.stats
    assert t.client.read(f"{alices.client_path(t.links[0])}/stats/reconnects").split()[0] == "0"
    bobs.unmap()
    wait_for(lambda: len(t.server.glob("/sys/class/rtrs-server/alice*")) == 1, "Bob to leave")
