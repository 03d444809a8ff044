# SPDX-License-Identifier: GPL-2.0
"""Legs of md-raid1, which must not make the array wait while another leg can serve it."""

import re
import time

from diagnostics import TRACING, clear_trace, read_trace
from lab import PAIR, SINGLE, case, ram_disk, wait_for
from lab.mirror import MD, MIB, ManagedMirror, local_leg, mdadm
from lab.ride import await_state, control, sectors_moved, server_stopped, status
from riding import OPEN, QUICK, SOON, hold, serve, start_io, write_command
from workloads import Loop

# Three times as long as a leg that has a partner waits.
PAST_THE_SHORT_WAIT = 3


def mirror_case(topology):
    """The debug kernel's md has no bitmaps."""
    return case(topology, kernels=["6.12"], variants=QUICK)


def serve_legs(t, **options):
    """Each in a session and on a link of its own, as if from two servers."""
    return zip(*(serve(t, f"leg{number}", ram_disk(t.server, MIB), [link], **options)
                 for number, link in enumerate(t.links)))


def assemble(t, legs):
    mirror = ManagedMirror(t, legs)
    t.defer(mirror.stop)
    t.defer(end_users, t, legs)
    return mirror


def end_users(t, legs):
    for leg in legs:
        t.client.write(control(leg, "hold_timeout_ms"), 0)
    for job in [job for job in t.client.jobs if job.running]:
        job.end()


def start_checks(mirror):
    """Write new data to the array's first MiB, and read it back."""
    dd, dev = "dd bs=8k count=1 status=none", mirror.disk.dev
    loop = Loop(mirror.disk.client, f"{dd} if=/dev/urandom of=/run/sent\n"
                f"{dd} if=/run/sent of={dev} seek=$((round % 128)) oflag=direct\n"
                f"{dd} if={dev} skip=$((round % 128)) iflag=direct | cmp - /run/sent")
    mirror.disk.wait_for_io(4)
    return loop


def assert_drops(mirror, leg):
    wait_for(lambda: mirror.degraded, "the array to lose a leg", SOON)
    mirror.disk.wait_for_io(4, SOON)
    assert mirror.faulty == [leg] and leg.stats["failed_fast"]


def assert_waits(mirror, faulty):
    time.sleep(PAST_THE_SHORT_WAIT / 2)
    before = mirror.disk.completed()
    time.sleep(PAST_THE_SHORT_WAIT / 2)
    assert mirror.disk.completed() == before and mirror.faulty == faulty


@mirror_case(PAIR)
def silent_servers(t):
    """First both, and then one. The transport is never going to give up."""
    t.client.write("/sys/module/rtrs_client/parameters/resume_timeout_ms", 3_600_000)
    _, legs = serve_legs(t)
    mirror = assemble(t, legs)
    checks = start_checks(mirror)
    with t.server.qemu.paused():
        assert_waits(mirror, [])
    mirror.disk.wait_for_io(4, SOON)
    assert not mirror.degraded

    t.links[0].cut()
    assert_drops(mirror, legs[0])
    t.links[1].cut()
    assert_waits(mirror, [legs[0]])
    t.links[1].heal()
    mirror.disk.wait_for_io(4, SOON)
    checks.stop()


@mirror_case(PAIR)
def server_stops(t):
    """The leg returns by itself. When it is added again, md copies only what has changed."""
    export, leg = serve(t, "remote", ram_disk(t.server, MIB))
    mirror = assemble(t, [leg, local_leg(t)])
    checks = start_checks(mirror)
    with server_stopped(t, export):
        assert_drops(mirror, leg)
        assert status(leg)[0] == "holding"
        checks.stop()
    await_state(leg, "open", SOON)

    before = sectors_moved(t.server, export.device)[1]
    mdadm(t.client, f"/dev/md0 --remove {leg.dev} --re-add {leg.dev}")
    t.client.wait_for(f"{MD}/degraded", "0", SOON)
    assert 0 < sectors_moved(t.server, export.device)[1] - before < MIB * 2048 / 4
    offset = int(t.client.read(f"{MD}/dev-{leg.name}/offset"))
    sums = {t.client.run(f"dd if={disk.dev} bs=64k skip={offset // 128} count=32 iflag=direct "
                         "status=none | md5sum") for disk in mirror.legs}
    assert len(sums) == 1 and not leg.stats["failures"]


@mirror_case(SINGLE)
def last_leg_holds(t):
    exports, legs = serve_legs(t)
    mirror = assemble(t, legs)
    checks = start_checks(mirror)
    exports[0].pause()
    assert_drops(mirror, legs[0])
    exports[1].pause()
    assert_waits(mirror, [legs[0]])
    exports[1].resume()
    mirror.disk.wait_for_io(4, SOON)
    checks.stop()
    assert not legs[1].stats["failed_fast"]


@mirror_case(SINGLE)
def legs_return_apart(t):
    """After both were away, the array waits a moment for the second, but no longer."""
    exports, legs = serve_legs(t)
    mirror = assemble(t, legs)

    def one_returns():
        for export, leg in zip(exports, legs):
            export.pause()
            await_state(leg, "holding")
        time.sleep(PAST_THE_SHORT_WAIT)
        exports[1].resume()
        await_state(legs[1], "open", SOON)
        return start_io(mirror.disk, write_command(mirror.disk, "both"))

    write = one_returns()
    time.sleep(0.1)
    exports[0].resume()
    write.wait(SOON)
    assert not mirror.degraded

    one_returns().wait(SOON)
    assert mirror.faulty == [legs[0]]


@mirror_case(SINGLE)
def a_bad_block_is_not_a_lost_leg(t):
    """Until the block is on record, md calls a leg faulty that it still counts on."""
    exports, legs = serve_legs(t)
    mirror = assemble(t, legs)
    t.client.write(f"{MD}/dev-{legs[0].name}/unacknowledged_bad_blocks", "16384 1")
    assert "faulty,in_sync" in t.client.read(mirror.state_file(legs[0]))
    for export, leg in zip(exports, legs):
        export.pause()
        await_state(leg, "holding")
    read = start_io(legs[0], f"dd if={legs[0].dev} of=/dev/null count=1 iflag=direct")
    time.sleep(PAST_THE_SHORT_WAIT / 2)
    assert read.running and not legs[0].stats["failed_fast"]
    for export in exports:
        export.resume()
    read.wait(SOON)


@mirror_case(SINGLE)
def one_survey_fails_many(t):
    """md retries a failed write sector by sector. Its sysfs is read every 50 ms at most."""
    exports, legs = serve_legs(t)
    assemble(t, legs)
    exports[0].pause()
    await_state(legs[0], "holding")
    event = f"{TRACING}/events/workqueue/workqueue_queue_work"
    t.client.write(f"{event}/filter", "function.function == rnbd_survey")
    t.defer(t.client.write, f"{event}/filter", 0)
    t.client.write(f"{event}/enable", 1)
    t.defer(t.client.write, f"{event}/enable", 0)
    clear_trace(t.client)

    t.client.attempt(f"dd if={legs[0].dev} of=/dev/null count=500 iflag=direct conv=noerror,sync "
                     "2>/dev/null")
    assert legs[0].stats["failed_fast"] >= 500
    times = [float(at) for at in re.findall(r"([\d.]+): workqueue_queue_work: .*rnbd_survey",
                                            read_trace(t.client))]
    assert times and len(times) <= 3 + (times[-1] - times[0]) / 0.04, times


@mirror_case(SINGLE)
def fail_fast(t):
    """A leg with a timeout of its own makes the array wait, unless md asks it not to."""
    exports, legs = serve_legs(t, hold_timeout_ms=-1)
    mirror = assemble(t, legs)
    write = hold(exports[0], legs[0], write_command(mirror.disk, "patient"))
    assert_waits(mirror, [])
    exports[0].resume()
    write.wait(SOON)

    checks = start_checks(mirror)
    t.client.write(mirror.state_file(legs[0]), "failfast")
    exports[0].pause()
    assert_drops(mirror, legs[0])
    checks.stop()


@case(SINGLE, kernels=["6.12"], variants=QUICK)
def readahead(t):
    """It is marked fail-fast too, but nobody else could serve it."""
    export, disk = serve(t, "ahead")
    t.client.run(write_command(disk, "ahead"))
    export.pause()
    await_state(disk, "holding")
    read = start_io(disk, f"dd if={disk.dev} bs=4k count=1 status=none")
    time.sleep(PAST_THE_SHORT_WAIT / 2)
    assert read.running and not disk.stats["failed_fast"]
    export.resume()
    assert read.wait(SOON).stdout.startswith("ahead\n") and status(disk) == OPEN
