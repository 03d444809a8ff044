# SPDX-License-Identifier: GPL-2.0
"""Real traces have the documented order and pass the checker; with a flaw put in, they fail it."""

import re
from collections import Counter

from diagnostics import (TRACING, StallingDisk, check_trace, events, logged_events, read_trace,
                         start_trace, through_trace_cmd)
from lab import SINGLE, case, wait_for
from paths import paths_of
from variants import ANY_ON_SIW, NATIVE_CLIENT, V2_CLIENT, by_hand

# The checker's exit status.
FAULTS = 1

# No other request has this length. It is too long to travel inline.
LENGTH = 36864

READ_ORDER = ["mr_map", "marshal", "mr_fastreg", "post_send", "wc_receive", "post_recvs", "reply",
              "mr_reminv", "mr_unmap"]


def record(t):
    """A session's whole life: reads and writes, then a failover, then its teardown.

    Returns the trace, and the number of requests that had to move.
    """
    backend = StallingDisk(t.server)
    t.client.write(f"{TRACING}/trace_clock", "global")
    t.defer(t.client.write, f"{TRACING}/trace_clock", "local")
    start_trace(t, t.client)
    disk = t.map(backing=backend.dev)
    read, write = (f"dd if={disk.dev} of=/dev/null iflag=direct",
                   f"dd if=/dev/zero of={disk.dev} oflag=direct")
    t.client.run(f"{read} bs={LENGTH} count=1\n{write} bs=4k count=2\n{write} bs=64k count=2")

    paths = paths_of(t, disk)
    t.client.write(f"/sys/block/{disk.name}/queue/max_sectors_kb", 100)
    with backend.stalled():
        job = t.client.spawn(f"{read} bs=200k count=1 &\n{write} bs=200k count=1\nwait $!")
        wait_for(lambda: sum(path.stats.in_flight for path in paths) == 4, "stalled requests")
        # Two CPUs that choose at the same moment take the same path.
        busier = max(paths, key=lambda path: path.stats.in_flight)
        moved = busier.stats.in_flight
        t.client.write(f"{busier.client_dir}/disconnect", 1)
    job.wait()
    disk.unmap()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the session to end")
    t.server.rmmod("rnbd-server")
    return read_trace(t.client), moved


def request_of(event):
    return event.fields.split()[0]


def life_of_the_read(trace):
    """The client's events from the submission of the first read to its confirmation."""
    mine = [event for event in trace if event.side == "client"]
    first = next(index for index, event in enumerate(mine)
                 if event.name == "req_submit" and f" len={LENGTH} " in event.fields)
    last = next(index for index, event in enumerate(mine)
                if event.name == "req_confirm" and request_of(event) == request_of(mine[first]))
    return [event for event in mine[first:last + 1]
            if not event.fields.startswith("req=") or request_of(event) == request_of(mine[first])]


def check_order(life):
    names = [event.name for event in life]
    remaining = iter(names)
    assert all(name in remaining for name in READ_ORDER), names
    regions = [event.fields for event in life if event.name.startswith("mr_")]
    assert len(regions) == 4 and len(set(regions)) == 1, regions
    assert re.fullmatch(rf"req=\S+ mr\.id=\d+ nents=\d+ {LENGTH}@0x\w+:0x\w+ \(FROM_DEVICE\)",
                        regions[0]), regions[0]


def check_pairing(trace):
    """Each completion names an earlier post of its queue, and none completes twice."""
    outstanding = set()
    for event in trace:
        if not (ids := re.search(r"cq\.id=(\d+) cid=(\d+)", event.fields)):
            continue
        post = (event.ends, "recv" in event.name or "receive" in event.name, *ids.groups())
        if event.name.startswith("post_"):
            outstanding.add(post)
        elif "status=SUCCESS" in event.fields:
            assert post in outstanding, event.line
            outstanding.remove(post)


def check_flaws(text, life):
    invalidation, unmap = (next(event.line + "\n" for event in life if event.name == name)
                           for name in ("mr_reminv", "mr_unmap"))
    removed = text.replace(invalidation, "")
    assert "no invalidation" in check_trace(removed, FAULTS)
    doubled = text.replace(invalidation, invalidation * 2)
    assert "already invalidated" in check_trace(doubled, FAULTS)
    assert "too late" in check_trace(removed.replace(unmap, unmap + invalidation), FAULTS)


@case(SINGLE, variants=by_hand([V2_CLIENT, NATIVE_CLIENT, ANY_ON_SIW]))
def life_of_a_session(t):
    mark = t.client.mark()
    text, moved = record(t)
    assert not logged_events(t.client, mark), "tracefs alone must not turn the log on"
    trace = events(text)
    seen = Counter(event.name for event in trace)
    assert seen["req_failover"] == moved and seen["mr_dereg"], seen
    assert t.variant.name != V2_CLIENT.name or seen["mr_localinv"], seen

    verdict = check_trace(text)
    assert f"paired {seen['mr_fastreg']} regions" in verdict, (verdict, seen)
    life = life_of_the_read(trace)
    check_order(life)
    check_pairing(trace)
    check_flaws(text, life)
    if t.variant.name == NATIVE_CLIENT.name:
        assert check_trace(through_trace_cmd(t.client)) == verdict
