# SPDX-License-Identifier: GPL-2.0
"""A stalled backend shows in the age of the oldest request, and in the latency histograms."""

import time

from diagnostics import StallingDisk, counts
from lab import SINGLE, case, wait_for
from variants import NATIVE_CLIENT, V2_CLIENT

STALL_MS = 1000


def oldest(t, disk):
    """The client's, then the server's."""
    return [int(t.client.read(f"{session}/oldest_request_ms"))
            for session in (disk.client_dir, disk.server_dir)]


def histogram(t, stats):
    """The count of requests under each upper bound, in milliseconds."""
    return {float(bound) / 1000: count
            for bound, count in counts(t.client, f"{stats}/latency_histogram").items()}


def reads(disk, count):
    return f"dd if={disk.dev} of=/dev/null bs=4k count={count} iflag=direct"


@case(SINGLE, variants=[V2_CLIENT, NATIVE_CLIENT])
def stalled_backend(t):
    backend = StallingDisk(t.server)
    disk = t.map(paths=t.links[:1], backing=backend.dev)
    both = [f"{path(t.links[0])}/stats" for path in (disk.client_path, disk.server_path)]

    def totals():
        return [sum(histogram(t, stats).values()) for stats in both]

    def sums_ms():
        return [int(t.client.read(f"{stats}/latency_sum_ns")) / 1e6 for stats in both]

    def set_both(file, value):
        for stats in both:
            t.client.write(f"{stats}/{file}", value)

    t.client.run(reads(disk, 3))
    assert totals() == [0, 0] and oldest(t, disk) == [0, 0]
    set_both("latency_histogram_enable", 1)
    t.client.run(reads(disk, 5))
    assert totals() == [5, 5], totals()
    set_both("latency_histogram", 1)
    assert totals() == [0, 0] and sums_ms() == [0, 0]

    with backend.stalled():
        start = time.monotonic()
        job = t.client.spawn(reads(disk, 1))
        wait_for(lambda: min(oldest(t, disk)) > STALL_MS, "both ends to show the stall")
        assert max(oldest(t, disk)) < (time.monotonic() - start) * 1000 + STALL_MS
    job.wait()
    assert oldest(t, disk) == [0, 0]
    took_ms = (time.monotonic() - start) * 1000
    assert all(STALL_MS < ms < took_ms + STALL_MS for ms in sums_ms()), (sums_ms(), took_ms)
    for stats in both:
        buckets = histogram(t, stats)
        assert list(buckets) == sorted(buckets) and max(buckets) == float("inf"), buckets
        assert [count for bound, count in buckets.items() if count and bound > STALL_MS] == [1]

    set_both("latency_histogram_enable", 0)
    t.client.run(reads(disk, 3))
    assert totals() == [1, 1], totals()
