# SPDX-License-Identifier: GPL-2.0
"""Power cuts of the server. The host reads its disks, to see what has really been lost."""

import os
import random
import time
from collections import Counter
from contextlib import suppress

from lab import HOST, GuestDied, case, say, wait_for
from lab.exports import Export
from lab.power import powered
from lab.ride import await_state, await_verdict, sectors_moved, status
from riding import (OPEN, SOON, assert_failed, assert_io_error, first_word, hold, keep_open,
                    read_command, start_io, write_command)
from volumes import WATCHFUL, Scribe, Volume

CUTS = int(os.environ.get("CUTS") or 100)
SEED = int(os.environ.get("SEED") or random.randrange(1 << 32))


def assert_untouched(t, volume, cause, device):
    """A read is waiting when the export returns."""
    read = start_io(volume.disk)
    before = sectors_moved(t.server, device)
    volume.serve(device)
    assert_failed(volume.disk, cause)
    assert_io_error(read)
    assert sectors_moved(t.server, device) == before


def assert_shutdown_ends_a_hold(t, volume):
    hold(volume.export, volume.disk, read_command(volume.disk))
    with suppress(GuestDied):
        t.client.spawn("poweroff -n -f")
    wait_for(lambda: not t.client.qemu.running and not t.client.alive, "the client's end", SOON)
    console = t.client.qemu.console()
    assert f"I/O error, dev {volume.disk.name}," in console and "reboot: Power down" in console


@case(HOST, alone=True)
def two_cuts(t):
    with powered("6.12", WATCHFUL) as t:
        plain, swapped, deserted = (Volume(t, number) for number in range(3))
        flushed, unflushed = (Volume(t, number, cached=True) for number in (3, 4))
        through = Volume(t, 5, cached=True, write_through=1)
        keep_open(flushed.disk)
        t.client.run(f"{write_command(flushed.disk, 'flushed')} conv=fsync")
        scribes = {volume: Scribe(t, volume) for volume in (plain, through, unflushed)}

        t.cut_power()
        # Two disks trade their kernel names.
        t.order[:2] = 1, 0
        t.power_on()
        written = {volume: scribe.count("written") for volume, scribe in scribes.items()}
        lost = {volume: scribe.missing(written[volume]) for volume, scribe in scribes.items()}
        assert lost[unflushed] and not lost[plain] and not lost[through], list(lost.values())
        for volume in plain, through, unflushed, swapped:
            await_state(volume.disk, "holding")

        assert_untouched(t, swapped, "other_device", swapped.export.device)
        swapped.export.pause()
        assert_untouched(t, unflushed, "lost_writes", t.caching_disk(unflushed.number))
        assert "failed write" in scribes[unflushed].job.wait(SOON, check=False).stdout
        assert t.client.attempt(f"sync {unflushed.disk.dev}").status
        for volume in plain, through, flushed:
            volume.serve()
        assert first_word(flushed.disk) == "flushed"
        for volume in plain, through:
            assert scribes[volume].passes("written", written[volume] + 10)
            scribes[volume].stop()
            assert not scribes[volume].missing(scribes[volume].count("written"))
            assert not volume.disk.stats["failures"]

        Export(t.server, "standby", t.plain_disk(deserted.number))
        standby = t.map("standby", t.links[:1], "standby")
        t.client.run(write_command(standby, "standby"))
        standby.unmap()
        t.cut_power()
        t.power_on()
        assert_untouched(t, deserted, "other_writer", t.plain_disk(deserted.number))
        deserted.accept()
        assert first_word(deserted.disk) == "standby"
        assert status(unflushed.disk) == ("failed", "lost_writes")
        assert_shutdown_ends_a_hold(t, deserted)


def cut_once(t, volume, rng):
    """Returns whether blocks were lost, and whether the disk has failed."""
    scribe, reopens = Scribe(t, volume, rng.choice((30, 100, 400)), SEED), volume.disk.stats
    time.sleep(rng.random() / 2)
    t.cut_power()
    t.power_on()
    written = scribe.count("written")
    lost = scribe.missing(written)
    volume.serve()
    went_on = scribe.passes("synced", written)
    verdict = await_verdict(volume.disk)
    scribe.stop()

    synced = scribe.count("synced")
    assert not scribe.missing(synced), f"fsync covered {synced} blocks; the cut took {lost}"
    if went_on:
        assert verdict == OPEN and volume.disk.stats["reopens"] > reopens["reopens"]
    else:
        assert verdict == ("failed", "lost_writes") and "failed fsync" in scribe.job.output()
        volume.accept()
    return bool(lost), not went_on


@case(HOST, soak=True)
def random_cuts(t):
    """No fsync succeeds for data that is gone."""
    say(f"# make soak T=ride_power.random_cuts SEED={SEED} CUTS={CUTS}")
    rng, seen, start = random.Random(SEED), Counter(), time.monotonic()
    with powered("6.12", WATCHFUL) as t:
        volume = Volume(t, 0, cached=True)
        for number in range(1, CUTS + 1):
            seen[cut_once(t, volume, rng)] += 1
            if number % 10 == 0 or number == CUTS:
                say(f"# {number} cuts in {time.monotonic() - start:.0f} s: "
                    f"{seen[False, False]} rode through, {seen[True, True]} lost data and failed, "
                    f"{seen[False, True]} failed and had lost nothing")
    assert seen[True, True] and seen[False, False], "the cuts must have both outcomes"
