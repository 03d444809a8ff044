# SPDX-License-Identifier: GPL-2.0
"""Having the program in peer/ play its scenarios against the modules of a single guest.

A scenario is played over the first link. The session's other path, over the second, is correct.
"""

import itertools
import os
from contextlib import contextmanager

from diagnostics import SERVER, counts, last_error
from lab import Outcome, build_program, wait_for
from lab.report import explain

RNBD_PORT = 1234
PEER_PORT = 1235

# What the peer's server has on its disk.
CONTENT = bytes(offset % 251 for offset in range(32768))

_numbers = itertools.count()


def program():
    return build_program("peer") / "rtrs-peer"


def map_from_peer(t, session, link):
    """RNBD applies dest_port only to the paths that follow it."""
    return t.map(session, [], "/any", dest_port=PEER_PORT, path=link.path())


@contextmanager
def healthy_session(t):
    """Another session verifies data meanwhile, slowly, and must lose no path."""
    disk = t.map("healthy")
    # A busy emulator can starve one path for a second, which is no peer's doing.
    t.client.write(f"{disk.client_dir}/suspect_timeout_ms", 10_000)
    fio = t.start_load(disk, iodepth=1, thinktime="200ms", bsrange="4k-36k", verify_backlog=2)
    yield
    disk.wait_for_io(2)
    fio.stop()
    for link in t.links:
        assert last_error(t.client, disk.client_path(link)) is None


class Peer:
    """One process, which plays one scenario at a time."""

    def __init__(self, guest):
        self._guest = guest
        self._launch()

    def _launch(self):
        self._input = f"/run/peer{next(_numbers)}"
        self._job = self._guest.spawn(f"mkfifo {self._input}\n"
                                      f"exec {program()} <>{self._input} 2>&1")
        self._start = 0
        self.expect("ready")

    def lines(self):
        """What the latest scenario has printed."""
        return self._job.output()[self._start:].splitlines()

    def expect(self, line):
        def printed():
            lines = self.lines()
            assert "failed" not in lines and self._job.running, lines
            return line in lines

        wait_for(printed, f"the peer to print {line!r}")

    @contextmanager
    def playing(self, *words):
        """Start a scenario, and at the end of the block wait until it has passed."""
        self._start = len(self._job.output())
        self._guest.write(self._input, " ".join(map(str, words)) + "\n")
        try:
            yield
            self.expect("passed")
        except Exception:
            self._job.end()
            self._launch()
            raise


class BadClient(Peer):
    """The peer as a client of the guest's RNBD server."""

    def __init__(self, t, device):
        super().__init__(t.server)
        self._links, self._device = t.links, device

    def session(self, protocol, scenario):
        """The context of a scenario, whose session is named after it."""
        first, second = (link.server.ip4 for link in self._links)
        return self.playing("client", protocol, scenario, first, RNBD_PORT, second,
                            f"{protocol}-{scenario}", self._device, self._links[0].server.ip6)

    def play(self, protocol, scenario):
        """Returns the server's counts of drops, less the one of the correct path at the end."""
        before = counts(self._guest, f"{SERVER}/drops")
        with self.session(protocol, scenario):
            pass

        def both_ended():
            drops = counts(self._guest, f"{SERVER}/drops") - before
            return drops.total() >= 2 and drops

        drops = wait_for(both_ended, "both of the peer's paths to end")
        drops["peer_disconnect"] -= 1
        return {reason: count for reason, count in drops.items() if count}


class BadServer(Peer):
    """The peer as the server of a disk, which the guest has mapped over the second link."""

    def __init__(self, t, protocol):
        super().__init__(t.client)
        self._t, self._protocol = t, protocol

    def _serving(self, peer, scenario, link):
        return peer.playing("server", self._protocol, scenario, link.server.ip4, PEER_PORT)

    @contextmanager
    def mapped(self):
        guest, link, correct = self._guest, self._t.links[1], Peer(self._guest)
        with self._serving(correct, "correct", link):
            correct.expect("listening")
            self.disk = map_from_peer(self._t, f"peer-{self._protocol}", link)
            guest.write(f"{self.disk.client_dir}/mpath_policy", "round-robin")
            guest.write(f"{self.disk.client_dir}/max_reconnect_attempts", 0)
            # A scenario may leave pings unanswered.
            guest.write(f"{self.disk.client_dir}/suspect_timeout_ms", 3_600_000)
            # Otherwise each dropped v2.0 path would keep its read for the heartbeat timeout.
            guest.write(f"{self.disk.client_dir}/v2_fast_failover", 1)
            yield
            self.disk.unmap()

    @contextmanager
    def adding_path(self, scenario):
        """Add a path that leads to a scenario, and give the errno. The path goes at the end."""
        link = self._t.links[0]
        with self._serving(self, scenario, link):
            self.expect("listening")
            try:
                yield self._guest.write_errno(f"{self.disk.client_dir}/add_path", link.path())
            finally:
                self._guest.write_errno(f"{self.disk.client_path(link)}/remove_path", 1)

    def read_disk(self):
        assert self._guest.read_bytes(self.disk.dev) == CONTENT

    @contextmanager
    def dropped_path(self, scenario):
        """Read the disk, which must never fail, until a scenario's path is down. Gives the path."""
        path = self.disk.client_path(self._t.links[0])

        def dropped():
            self.read_disk()
            return self._guest.read(f"{path}/state") == "disconnected\n"

        with self.adding_path(scenario) as error:
            assert not error, os.strerror(error)
            wait_for(dropped, "the client to drop the path")
            yield path


def outcome(name, check, *args):
    """The result of one scenario, whose failure need not stop the next."""
    try:
        check(*args)
    except Exception as error:
        return Outcome(name, False, explain(error))
    return Outcome(name, True)
