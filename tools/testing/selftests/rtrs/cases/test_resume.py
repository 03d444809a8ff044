# SPDX-License-Identifier: GPL-2.0
"""A session without a path: what it holds, for how long, and what ends the wait."""

import errno
import re
import time
from dataclasses import replace

from diagnostics import events, logged_drops, read_trace, recent_drops, start_trace
from lab import PAIR, SINGLE, case, ram_disk, wait_for
from lab.mirror import Mirror
from lab.rnbd import map_disk
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, mixed, quick_case, shallow
from workloads import FileSystem, round_trip

# No case lasts this long, so whatever ends such a wait is not its timer.
FOR_EVER = {"resume_timeout_ms": 3_600_000}
# A wait is counted from the last tick, which a busy emulator delivers late.
JIFFY = 0.5
PATIENT = [replace(variant, client_params={**variant.client_params, **FOR_EVER})
           for variant in shallow([NATIVE, NATIVE_ON_SIW])]


def rnbd_state(disk):
    return f"/sys/block/{disk.name}/rnbd/state"


def start_read(disk):
    return disk.client.spawn(f"dd if={disk.dev} of=/dev/null bs=4k count=1 iflag=direct")


def assert_fails(disk, read):
    assert "Input/output error" in read.wait(30, check=False).stderr
    disk.client.wait_for(rnbd_state(disk), "closed")


def strand(t, session):
    """Map a disk, take its only path away for good, and start a read, which is held."""
    disk = t.map(session, t.links[:1], ram_disk(t.server, 1))
    path, _ = paths_of(t, disk)
    t.server.wait_for(f"{disk.server_dir}/resume_timeout_ms",
                      t.client.read(f"{disk.client_dir}/resume_timeout_ms").strip())
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 0)
    path.drop_at_server()
    for guest, directory in ((t.client, disk.client_dir), (t.server, disk.server_dir)):
        guest.wait_for(f"{directory}/session_state", "resuming")
    read = start_read(disk)
    wait_for(lambda: int(t.client.read(f"{disk.client_dir}/oldest_request_ms")), "a held read")
    assert read.running and t.client.read(rnbd_state(disk)) == "open\n"
    return disk, path, read


def wait_until_forgotten(t, disk):
    wait_for(lambda: not t.server.exists(disk.server_dir), "the server's session to go", 30)


@case(SINGLE, variants=mixed(PATIENT))
def ends_of_a_wait(t):
    disk, path, read = strand(t, "returns")
    path.reconnect()
    read.wait()
    assert t.server.read(f"{disk.server_dir}/session_state") == "up\n"
    # The server is told of a change, and of a close.
    t.client.write(f"{disk.client_dir}/resume_timeout_ms", "3599999\n")
    t.server.wait_for(f"{disk.server_dir}/resume_timeout_ms", "3599999")
    disk.unmap()
    wait_until_forgotten(t, disk)

    for control in ("disconnect", "remove_path"):
        disk, path, read = strand(t, control)
        t.client.write(f"{path.client_dir}/{control}", 1)
        assert_fails(disk, read)

    disk, path, read = strand(t, "lost")
    t.server.write(f"{disk.server_dir}/evict", 1)
    assert not t.server.exists(disk.server_dir) and read.running
    assert t.client.write_errno(f"{path.client_dir}/reconnect", 1) == errno.ENOTCONN
    assert_fails(disk, read)
    path.reconnect()
    t.client.wait_for(rnbd_state(disk), "open")

    # The last path that is up, and then the whole server.
    t.client.write(f"{path.client_dir}/disconnect", 1)
    assert t.client.read(rnbd_state(disk)) == "closed\n"
    wait_until_forgotten(t, disk)
    path.reconnect()
    t.client.wait_for(rnbd_state(disk), "open")
    t.server.rmmod("rnbd-server")
    t.client.wait_for(rnbd_state(disk), "closed")


@quick_case(SINGLE, mixed(PATIENT[:1]))
def server_leaves_unheard(t):
    """No path was up to carry its goodbye. The attempts use up none of those that are allowed."""
    disk, path, read = strand(t, "s")
    t.server.rmmod("rnbd-server")
    t.client.write(f"{disk.client_dir}/max_reconnect_attempts", 1)
    assert t.client.write_errno(f"{path.client_dir}/reconnect", 1) == errno.ENOTCONN
    assert_fails(disk, read)


@quick_case(PAIR, PATIENT[:1])
def server_answers_slowly(t):
    """Each answer comes after the next attempt was due."""
    disk = t.map("s", t.links[:1], ram_disk(t.server, 1))
    path, _ = paths_of(t, disk)
    mark = t.client.mark()
    path.link.delay(1500, path.link.server)
    t.server.write(f"{path.server_dir}/disconnect", 1)
    t.client.wait_for(f"{disk.client_dir}/session_state", "resuming")
    start_read(disk).wait(120)
    assert "connect_timeout" in [reason for _, _, reason in logged_drops(t.client, mark, "client")]
    path.link.heal()


@quick_case(SINGLE, mixed(shallow([NATIVE])))
def timer(t):
    """Both ends give up, and no sooner than was asked. With 0 neither waits."""
    longer_than_the_default = 11
    t.client.write("/sys/module/rtrs_client/parameters/resume_timeout_ms",
                   longer_than_the_default * 1000)
    start_trace(t, t.client, "sess_state")
    disk, path, read = strand(t, "s")
    assert_fails(disk, read)
    wait_until_forgotten(t, disk)
    for side in "client", "server":
        begun, ended = (float(re.search(r" (\d+\.\d+): ", event.line)[1])
                        for event in events(read_trace(t.client))
                        if event.side == side and "resuming" in event.fields)
        assert ended - begun > longer_than_the_default - JIFFY, (side, ended - begun)

    t.client.write(f"{disk.client_dir}/resume_timeout_ms", 0)
    path.reconnect()
    t.client.wait_for(rnbd_state(disk), "open")
    mark = t.client.mark()
    path.drop_at_server()
    t.client.wait_for(rnbd_state(disk), "closed")
    wait_until_forgotten(t, disk)
    assert not [line for line in t.client.dmesg(mark) if "resume" in line]


@quick_case(PAIR, [NATIVE])
def file_system_outlives_an_outage(t):
    """With the default settings, both cables are out for 5 s."""
    disk = t.map(backing=ram_disk(t.server, 16))
    paths = paths_of(t, disk)
    files = FileSystem(t, disk)
    disk.wait_for_io(10)
    mark = t.client.mark()
    for link in t.links:
        link.unplug()
    t.client.wait_for(f"{disk.client_dir}/session_state", "resuming")
    time.sleep(5)
    assert not any(path.connected for path in paths)
    for link in t.links:
        link.heal()
    for path in paths:
        path.wait_for_state("up")
    disk.wait_for_io(10)
    log = t.client.dmesg(mark)
    assert not [line for line in log if "rnbd" in line or "EXT4" in line], log
    files.check()


@quick_case(PAIR, PATIENT[:1])
def mirror_loses_a_server(t):
    mirror = Mirror(t)
    t.defer(mirror.stop)
    fio = t.start_load(mirror.disk, size="8m", iodepth=4)
    t.defer(fio.job.wait, 60, False)
    t.defer(fio.job.kill)
    mirror.remote.wait_for_io(10)
    t.server.unload()
    wait_for(lambda: mirror.degraded, "the array to lose a leg", 30)
    mirror.disk.wait_for_io()
    assert fio.stop()["read"]["io_bytes"] > 0


@quick_case(PAIR, PATIENT[:1])
def eviction(t):
    """The standby runs beside the server. The evicted client stays away meanwhile."""
    disk = t.map()
    t.server.insmod("rtrs-client")
    t.server.insmod("rnbd-client")

    def take_over():
        return map_disk(t.server, "standby", [t.links[0].server.address()], disk.backing,
                        access_mode="rw")

    try:
        take_over()
        raise AssertionError("two clients have the disk read-write")
    except OSError as error:
        assert error.errno == errno.EPERM, error
    t.server.write(f"{disk.server_dir}/evict", 1)
    standby = take_over()
    round_trip(standby, 1)
    t.client.wait_for(rnbd_state(disk), "closed")
    for path in paths_of(t, disk):
        path.wait_for_state("waiting")
    assert [(path.outage, path.state) for path in paths_of(t, disk)] == [("evicted", "waiting")] * 2
    standby.unmap()


@quick_case(PAIR, [PATIENT[0], *shallow([V2])])
def restarted_client(t):
    """The server has not heard of the old client's end, and still has its path."""
    disk = t.map(paths=t.links[:1])
    t.links[0].cut()
    for module in ("rnbd-client", "rtrs-client"):
        t.client.rmmod(module)
    # The disconnects are still being repeated, by a module that must be there to give its name.
    assert "[rtrs_core]" in t.client.run("rdma resource show cm_id")
    t.client.unload()
    t.load_client()
    t.links[0].heal()
    assert t.server.exists(disk.server_path(t.links[0]))
    round_trip(t.map(paths=t.links[:1], backing=disk.backing), 1)
    assert [reason for _, _, reason in recent_drops(t.server)] == ["superseded"]


SETTINGS = {"suspect_timeout_ms": (1, 100), "failover_timeout_ms": (1, 400),
            "heartbeat_timeout_ms": (1000, 30_000), "resume_timeout_ms": (0, 10_000),
            "max_hold_down_ms": (0, 300_000)}


def assert_refused(guest, file, texts):
    before = guest.read(file)
    for text in texts:
        mark = guest.mark()
        assert guest.write_errno(file, text) in (errno.EINVAL, errno.ERANGE), (file, text)
        assert len([line for line in guest.dmesg(mark) if "refused" in line]) == 1, (file, text)
    assert guest.read(file) == before


@quick_case(SINGLE, shallow([replace(NATIVE, client_params={"suspect_timeout_ms": None})]))
def settings(t):
    """A parameter reaches every session that has no value of its own. Bad text changes nothing."""
    guest, parameters = t.client, "/sys/module/rtrs_client/parameters"
    old, own = (t.map(name, t.links[:1]) for name in ("old", "own"))
    for name, (lowest, default) in SETTINGS.items():
        for file in (f"{parameters}/{name}", f"{old.client_dir}/{name}"):
            assert guest.read(file) == f"{default}\n", file
            assert_refused(guest, file, [lowest - 1, 3_600_001, 1 << 40, "5s", "\n"])
        guest.write(f"{own.client_dir}/{name}", default)
        guest.write(f"{parameters}/{name}", " 4321\r\n")
    guest.write(f"{parameters}/mpath_policy", "RR\n")
    guest.write(f"{parameters}/v2_fast_failover", "On")
    assert_refused(guest, f"{parameters}/mpath_policy", ["4", "fastest"])
    assert_refused(guest, f"{parameters}/v2_fast_failover", ["2", "maybe"])
    assert_refused(guest, f"{parameters}/tos", [-2, 256])
    assert_refused(guest, f"{old.server_dir}/evict", ["0", "yes"])
    assert_refused(guest, f"{old.client_dir}/add_path",
                   [f"{t.links[1].path()}{tail}"
                    for tail in (" tos=256", ",tos=", " tos=1 x", " 1")])

    new = t.map("new", t.links[:1])
    assert set(guest.read(f"{own.client_dir}/own_settings").split()) == set(SETTINGS)
    t.server.wait_for(f"{old.server_dir}/resume_timeout_ms", "4321")
    for disk in (old, new):
        assert guest.read(f"{disk.client_dir}/mpath_policy") == "round-robin (RR: 0)\n"
        assert guest.read(f"{disk.client_dir}/v2_fast_failover") == "1\n"

    def values(name):
        return [int(guest.read(f"{disk.client_dir}/{name}")) for disk in (old, new, own)]

    for name, (_, default) in SETTINGS.items():
        assert values(name) == [4321, 4321, default], name
        guest.write(f"{own.client_dir}/{name}", "Default\n")
        assert values(name) == [4321] * 3, name
        guest.write(f"{parameters}/{name}", "default")
        assert values(name) == [default] * 3, name
    assert not guest.read(f"{own.client_dir}/own_settings")
