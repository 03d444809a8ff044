# SPDX-License-Identifier: GPL-2.0
"""A queue that lets two guests run at a time, among all the runs that share the cache.

A ticket is a file, named for its place in the queue and the guests it is for, and locked by
its owner until they have gone. Its turn comes when it fits beside all the earlier ones.
"""

import fcntl
import math
from collections.abc import Iterator
from contextlib import contextmanager

from .cache import CACHE, abandoned
from .host import step, wait_for

SLOTS = 2
QUEUE = CACHE / "slots"


@contextmanager
def _queue() -> Iterator[list[tuple[int, int]]]:
    """Hold the queue still, and give its live tickets as (place, guests)."""
    QUEUE.mkdir(parents=True, exist_ok=True)
    with open(f"{QUEUE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for path in filter(abandoned, list(QUEUE.iterdir())):
            path.unlink()
        tickets = [path.name.split("-") for path in QUEUE.iterdir()]
        yield [(int(place), int(guests)) for place, guests in tickets]


def _fits(place: int) -> bool:
    with _queue() as tickets:
        return sum(guests for other, guests in tickets if other <= place) <= SLOTS


@contextmanager
def guest_slots(count: int) -> Iterator[None]:
    """Wait for the right to run this many guests."""
    with _queue() as tickets:
        place = max((other for other, _ in tickets), default=0) + 1
        ticket = open(QUEUE / f"{place}-{count}", "w")
        fcntl.flock(ticket, fcntl.LOCK_EX)
    with ticket:
        if not _fits(place):
            with step(f"waiting for other guests to end ({len(tickets)} in the queue)"):
                wait_for(lambda: _fits(place), "a turn", math.inf)
        yield
