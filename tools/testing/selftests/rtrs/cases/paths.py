# SPDX-License-Identifier: GPL-2.0
"""Watching the paths of a mapped disk, and taking them down and up."""

import errno
import time
from collections import namedtuple

from diagnostics import last_error
from lab import DEBUG, WAIT_SECONDS, wait_for

Stats = namedtuple("Stats", "reads read_bytes writes write_bytes in_flight failovers",
                   defaults=(0, 0))

# Requests that have not moved for this long, on a link that is cut, are stuck.
STUCK_SECONDS = 0.3


def stats(guest, *paths):
    """The sum of some paths' stats/rdma."""
    rows = [map(int, guest.read(f"{path}/stats/rdma").split()) for path in paths]
    return Stats(*map(sum, zip(*rows)))


class Path:
    """The path of a disk's session over one link."""

    def __init__(self, t, disk, link, family=4):
        self.t, self.disk, self.link = t, disk, link
        self.name = link.path(family)
        self.client_dir = disk.client_path(link, family)
        self.server_dir = disk.server_path(link, family)

    @property
    def stats(self):
        return stats(self.t.client, self.client_dir)

    @property
    def connected(self):
        return self.t.client.read(f"{self.client_dir}/state") == "connected\n"

    @property
    def state(self):
        return self.t.client.read(f"{self.client_dir}/detailed_state").strip()

    @property
    def reconnects(self):
        return int(self.t.client.read(f"{self.client_dir}/stats/reconnects").split()[0])

    @property
    def outage(self):
        """Why the path was last lost while it was up, or None."""
        return last_error(self.t.client, self.client_dir, "last_outage")

    def wait_for_state(self, state, timeout=WAIT_SECONDS):
        self.t.client.wait_for(f"{self.client_dir}/detailed_state", state, timeout)

    def bounce(self):
        """Drop the path at the server, and wait until it has come back by itself."""
        before = self.reconnects
        self.drop_at_server()
        wait_for(lambda: self.reconnects > before and self.connected, f"{self.name} to return")

    @property
    def latency_ms(self):
        return int(self.t.client.read(f"{self.client_dir}/cur_latency").split()[0]) / 1e6

    def failovers_to_others(self):
        others = set(self.t.client.glob(f"{self.disk.client_dir}/paths/*")) - {self.client_dir}
        return stats(self.t.client, *others).failovers

    def wait_for_traffic(self, requests=8):
        def submitted():
            now = self.stats
            return now.reads + now.writes

        goal = submitted() + requests
        wait_for(lambda: submitted() >= goal, f"requests on {self.name}")

    def trap_requests(self, to=None):
        """Cut the link, and wait until requests are stuck on it.

        Returns a function that waits until they have moved to another path.
        """
        def stuck():
            earlier = self.stats
            time.sleep(STUCK_SECONDS)
            return earlier.in_flight and self.stats == earlier

        def moved():
            return self.failovers_to_others() > before

        before = self.failovers_to_others()
        self.link.cut(to)
        wait_for(lambda: stuck() or moved(), f"requests to be stuck on {self.name}")
        return lambda: wait_for(moved, f"requests to fail over from {self.name}")

    def drop_at_server(self):
        """Close the server's end of the path, unless it has closed.

        It may have heard from the client, or rxe may have failed a queue pair while resending.
        """
        def reconnects():
            return self.t.client.exists(self.client_dir) and self.reconnects

        before = reconnects()
        error = self.t.server.write_errno(f"{self.server_dir}/disconnect", 1)
        assert error in (0, errno.ENOENT, errno.ENODEV), error
        wait_for(lambda: not self.t.server.exists(self.server_dir) or reconnects() > before,
                 f"the server to drop {self.name}")

    def fail_at_client(self, control):
        """Strand requests in a black hole, and free them by `disconnect` or `remove_path`."""
        wait_until_moved = self.trap_requests()
        write = self.t.client.start_write(f"{self.client_dir}/{control}", 1)
        # Mainline's client may wait for the server before it moves requests.
        if self.t.variant.our_client:
            wait_until_moved()
        self.link.heal()
        if self.t.variant.our_client:
            write.result()
        self.drop_at_server()
        write.result()
        wait_until_moved()

    def fail_at_server(self):
        """Strand requests on their way to the server, and free them by its `disconnect`."""
        wait_until_moved = self.trap_requests(to=self.link.server)
        self.drop_at_server()
        wait_until_moved()
        self.link.heal()

    def reconnect(self):
        """Bring the path up, though an automatic attempt or an old path be in the way."""
        def attempt():
            error = self.t.client.write_errno(f"{self.client_dir}/reconnect", 1)
            assert error in (0, errno.EBUSY, errno.ENOTCONN), error
            assert error or self.connected
            return not error

        wait_for(lambda: self.connected or attempt(), f"{self.name} to reconnect")

    def add(self):
        self.t.client.write(f"{self.disk.client_dir}/add_path", self.name)
        assert self.connected


def paths_of(t, disk, family=4):
    return [Path(t, disk, link, family) for link in t.links]


def shorten_heartbeats(t, timeout_ms=5000):
    """For the sessions that are opened from now on."""
    for guest, side in ((t.client, "client"), (t.server, "server")):
        guest.write(f"/sys/module/rtrs_{side}/parameters/heartbeat_timeout_ms", timeout_ms)


def shorten_quarantine(t):
    """On v2.0 the requests of a path that cannot return wait for the client's heartbeat timeout."""
    if t.variant.our_client and t.kernel.name != DEBUG:
        t.client.write("/sys/module/rtrs_client/parameters/heartbeat_timeout_ms", 10_000)
