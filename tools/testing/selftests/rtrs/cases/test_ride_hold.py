# SPDX-License-Identifier: GPL-2.0
"""A disk whose server is away: what it holds, for how long, and what ends the wait."""

import errno
import os
import time

from diagnostics import Uevents
from lab import MAINLINE, OURS, PAIR, SINGLE, Variant, case, ram_disk, wait_for
from lab.exports import Export, counters
from lab.ride import (await_state, control, device_stat, export_again, server_stopped, status,
                      stop_server)
from lab.rnbd import NULL_BLK
from lab.stack import MIXED
from paths import Path, shorten_heartbeats
from riding import (OPEN, QUICK, SOON, Database, assert_failed, assert_io_error, first_word,
                    hold, keep_open, loop_device, read_command, serve, start_io, write_command)
from variants import V2, quick_case, shallow

PARAMETER = "/sys/module/rnbd_client/parameters/hold_timeout_ms"
REFUSALS = "/sys/class/rnbd-server/ctl/refusals"
OUTAGE_SECONDS = int(os.environ.get("OUTAGE") or 300)


class DiskEvents(Uevents):
    def actions(self, disk):
        return [record.split()[0] for record in self._output().split("ACTION=")[1:]
                if f"/block/{disk.name}\n" in record]


@quick_case(SINGLE, QUICK)
@case(SINGLE, kernels=["6.12"], variants=shallow([V2]), soak=True)
def planned_stops(t):
    """A pause and a reload under a file system, of which user space hears nothing."""
    export, disk = serve(t, "db", ram_disk(t.server, 24, cache_size=24), t.links)
    database, events = Database(t, export, disk), DiskEvents(t.client)
    export.pause()
    wait_for(lambda: status(disk) == ("holding", "paused"), "the pause", SOON)
    assert t.client.read(control(disk, "state")) == "open\n"
    export.resume()
    database.goes_on()
    with server_stopped(t, export):
        await_state(disk, "holding")
    database.goes_on()
    counts = disk.stats
    assert counts["holds"] == counts["reopens"] == 2, counts
    assert not {"offline", "remove"} & set(events.actions(disk))
    database.check()


@quick_case(SINGLE, QUICK)
def late_exports_and_devices(t):
    link, device = "/run/late", ram_disk(t.server, 4)
    t.server.run(f"ln -sf {device} {link}")
    export, disk = serve(t, "late", link)
    write = hold(export, disk, write_command(disk, "late"))
    t.server.run(f"rm {link}")
    stop_server(t, export)
    t.load_server(rnbd={})
    wait_for(lambda: status(disk) == ("holding", "not_found"), "the disk to miss its export")
    export_again(export)
    wait_for(lambda: export.refusals["not_found"] > 1, "the disk to miss its device twice")
    assert write.running and status(disk) == ("holding", "not_found")
    t.server.run(f"ln -s {device} {link}")
    write.wait(SOON)
    assert t.server.run(f"head -n1 {device}") == "late\n"


@quick_case(SINGLE, QUICK)
def other_name_is_unexported(t):
    """It led to the disk's device by mistake, as after a swap of kernel names."""
    export, disk = serve(t, "right")
    read = hold(export, disk)
    with server_stopped(t, export, enable=0):
        pass
    wrong = Export(t.server, "wrong", export.device)
    wait_for(lambda: wrong.read("uuid"), "the server to find the device")
    wrong.remove()
    refusals = sum(counters(t.server, REFUSALS).values())
    wait_for(lambda: sum(counters(t.server, REFUSALS).values()) > refusals + 1, "two attempts")
    assert status(disk)[0] == "holding"
    export.resume()
    read.wait(SOON)


def outage(t, seconds):
    export, disk = serve(t, "db", ram_disk(t.server, 24, cache_size=24), t.links)
    database, end = Database(t, export, disk), time.monotonic() + seconds
    for link in t.links:
        link.cut()
    assert await_state(disk, "holding") == "outage"
    wait_for(lambda: not t.server.exists(disk.server_dir), "the server to forget the session")
    time.sleep(max(0, end - time.monotonic()))
    assert status(disk) == ("holding", "outage")
    for link in t.links:
        link.heal()
    database.goes_on()
    assert disk.stats["resent"]
    database.check()


@quick_case(PAIR, QUICK)
def short_outage(t):
    """The transport's timers are short, so that both ends give up."""
    shorten_heartbeats(t, 3000)
    t.client.write("/sys/module/rtrs_client/parameters/resume_timeout_ms", 500)
    outage(t, 0)


@case(PAIR, kernels=["6.12"], soak=True, timeout=900 + OUTAGE_SECONDS)
def long_outage(t):
    """With the default settings. The kernel would report the file system's tasks as hung."""
    detector = "/proc/sys/kernel/hung_task_timeout_secs"
    t.defer(t.client.write, detector, t.client.read(detector))
    t.client.write(detector, 0)
    outage(t, OUTAGE_SECONDS)


@quick_case(SINGLE, QUICK)
def ends_of_a_wait(t):
    def ends(name, cause, action):
        export, disk = serve(t, name)
        holder = keep_open(disk)
        read = hold(export, disk)
        action(export, disk)
        assert_io_error(read)
        if cause:
            assert_failed(disk, cause)
        holder.end()
        if cause:
            disk.unmap()

    def by_path(file):
        return lambda _, disk: t.client.write(f"{disk.client_path(t.links[0])}/{file}", 1)

    def lower_grant(export, _):
        export.grant("any", "read")
        export.resume()

    ends("disconnect", "disconnected", by_path("disconnect"))
    ends("remove_path", "disconnected", by_path("remove_path"))
    ends("evict", "evicted", lambda _, disk: t.server.write(f"{disk.server_dir}/evict", 1))
    ends("grant", "revoked", lower_grant)
    ends("impatience", "hold_timeout",
         lambda _, disk: t.client.write(control(disk, "hold_timeout_ms"), 1))
    ends("unmap", None, lambda _, disk: disk.unmap("force"))


@quick_case(SINGLE, QUICK)
def no_wait(t):
    """What somebody has asked for fails a disk that is in use, and user space is told."""
    events = DiskEvents(t.client)

    def fails(name, cause, action):
        export, disk = serve(t, name)
        keep_open(disk)
        action(export, disk)
        assert_failed(disk, cause)
        assert_io_error(t.client.spawn(read_command(disk)))
        assert not disk.stats["holds"], name
        wait_for(lambda: "offline" in events.actions(disk), f"{name} to go offline", SOON)

    def drop_without_resume(_, disk):
        t.client.write(f"{disk.client_dir}/resume_timeout_ms", 0)
        Path(t, disk, t.links[0]).drop_at_server()

    def remove_device(export, _):
        t.server.write(f"{NULL_BLK}/{export.device.removeprefix('/dev/')}/power", 0)

    fails("grant", "revoked", lambda export, _: export.revoke("any"))
    fails("export", "revoked", lambda export, _: export.remove())
    fails("device", "removed", remove_device)
    fails("resume", "no_hold", drop_without_resume)


@quick_case(SINGLE, QUICK)
def timeouts(t):
    """From none to for ever. A disk that has timed out returns only if unused, or if asked."""
    assert t.client.read(PARAMETER) == "600000\n"
    t.client.write(PARAMETER, 1500)
    served = [serve(t, name, **options) for name, options in (
        ("none", {"hold_timeout_ms": 0}), ("usual", {}), ("ever", {"hold_timeout_ms": -1}))]
    none, usual, ever = disks = [disk for _, disk in served]
    file = control(ever, "hold_timeout_ms")
    assert [int(t.client.read(control(disk, "hold_timeout_ms"))) for disk in disks] == [0, 1500, -1]
    for text in "-2", "5s", "\n", 1 << 40:
        assert t.client.write_errno(file, text) in (errno.EINVAL, errno.ERANGE), text
    holders = [keep_open(disk) for disk in disks]

    patient = hold(*served[2])
    served[0][0].pause()
    assert_failed(none, "no_hold")
    start = time.monotonic()
    served[1][0].pause()
    assert_io_error(t.client.spawn(read_command(usual)))
    assert time.monotonic() - start > 1.5
    assert_failed(usual, "hold_timeout")
    assert patient.running and status(ever) == ("holding", "paused")

    for export, _ in served:
        export.resume()
    patient.wait(SOON)
    holders[0].end()
    await_state(none, "open", SOON)
    assert status(usual) == ("failed", "hold_timeout")
    t.client.write(control(usual, "remap_device"), 1)
    assert status(usual) == OPEN
    t.client.run(read_command(usual))
    for command in "remap_device", "accept":
        assert t.client.write_errno(control(usual, command), 1) == errno.EALREADY
    t.client.write(file, "default")
    assert t.client.read(file) == "1500\n"


@case(SINGLE, kernels=["6.12"], variants=QUICK, load=None)
@case(PAIR, kernels=["6.12"], variants=[Variant(server=MAINLINE)], load=None, soak=True)
def plain_server(t):
    """Mainline's RNBD proves nothing, so a disk that is open must not return by itself."""
    t.load_client()
    t.load_server(MIXED if t.variant.server == OURS else None)
    used, unused = (t.map("s", t.links[:1], ram_disk(t.server, 4)) for _ in range(2))
    assert t.client.read(control(used, "proves")) == "0\n"
    t.client.run(write_command(used, "kept"))
    holder = keep_open(used)

    def restart():
        t.server.rmmod("rnbd-server")
        for disk in used, unused:
            assert_failed(disk, "unproven")
        t.load_rnbd_server()
        await_state(unused, "open")
        t.client.run(read_command(unused))
        assert_io_error(t.client.spawn(read_command(used)))
        assert status(used) == ("failed", "unproven") and not used.stats["holds"]

    restart()
    t.client.write(control(used, "remap_device"), 1)
    assert first_word(used) == "kept"
    restart()
    holder.end()
    await_state(used, "open", SOON)
    assert first_word(used) == "kept"


def flushes(t, device):
    return device_stat(t.server, device)[15]


@quick_case(SINGLE, QUICK)
def device_gains_a_cache(t):
    device = loop_device(t, "/run/gains")
    cache = f"/sys/block/{device.removeprefix('/dev/')}/queue/write_cache"
    t.server.write(cache, "write through")
    export, disk = serve(t, "gains", device)
    assert t.client.read(f"/sys/block/{disk.name}/queue/write_cache") == "write through\n"
    keep_open(disk)
    write = hold(export, disk, f"{write_command(disk, 'durable')} conv=fsync")
    t.server.write(cache, "write back")
    before = flushes(t, device)
    export.resume()
    write.wait(SOON)
    assert flushes(t, device) > before


@quick_case(SINGLE, QUICK)
def flushes_unasked(t):
    """A write that nobody syncs is flushed by idleness, by a pause and by an unmap."""
    export, disk = serve(t, "lazy", loop_device(t, "/run/lazy"))
    count = f"awk '{{ print $16 }}' /sys/block/{export.device.removeprefix('/dev/')}/stat"

    def flushed_by(command):
        """One script, which leaves the disk no time to fall idle."""
        before, after = t.client.run(f"{count}\n{write_command(disk, 'lazy')}\n{command}\n"
                                     f"{count}").split()
        return int(after) > int(before)

    keep_open(disk)
    assert not flushed_by(": nothing")
    before = flushes(t, export.device)
    wait_for(lambda: flushes(t, export.device) > before, "an idle disk to flush", SOON)
    assert flushed_by(f"echo 0 >{export.dir}/enable")
    export.resume()
    start_io(disk).wait(SOON)
    assert flushed_by(f"echo force >{control(disk, 'unmap_device')}")
