# SPDX-License-Identifier: GPL-2.0
"""Each of the server's limits lets in what fits, and names and counts what does not."""

import errno

from access import (assert_refused, configure, configured, parameter, server_counts, usage,
                    watch_user)
from lab import SINGLE, ram_disk, wait_for
from peers import BadClient
from variants import ANY_PROTOCOL, PROTOCOL_NAMES, SHORT, quick_case
from workloads import round_trip

MIB = 1 << 20
CHUNKS = SHORT["sess_queue_depth"] * 128 * 1024


def all_given_back(t):
    wait_for(lambda: not any(usage(t, name) for name in ("sessions", "handshakes", "memory_bytes")),
             "the server to hold nothing")


def small_disk(t, session):
    return t.map(session, t.links[:1], ram_disk(t.server, 1))


@quick_case(SINGLE, [ANY_PROTOCOL])
def counts_and_memory(t):
    watch_user(t)
    connections = int(t.client.read("/sys/devices/system/cpu/possible").split("-")[-1]) + 2
    assert t.server.write_errno(parameter("server", "max_paths"), 129) == errno.EINVAL
    configure(t, "server", max_sessions=1, max_paths=1, max_connections=connections - 1)
    # A native path would just get fewer.
    with configured(t, "client", protocol="v2"):
        assert_refused(t, "too_many_connections")
    configure(t, "server", max_connections=connections)
    native = small_disk(t, "native")
    assert usage(t, "sessions") == 1
    assert_refused(t, "too_many_sessions")

    with server_counts(t, "too_many_paths"):
        assert t.client.write_errno(f"{native.client_dir}/add_path", t.links[1].path())
    one_path = usage(t, "memory_bytes")
    configure(t, "server", max_sessions=3, max_paths=2)
    t.client.write(f"{native.client_dir}/add_path", t.links[1].path())
    assert usage(t, "memory_bytes") == 2 * one_path

    # There is room for a v2.0 path's chunks or for its connections, but not for both.
    configure(t, "client", protocol="v2")
    with configured(t, "server", memory_limit_mb=(2 * one_path + CHUNKS) // MIB):
        assert assert_refused(t, "memory_limit") == errno.ENOMEM
    v2 = small_disk(t, "v2")
    assert usage(t, "memory_bytes") > 2 * one_path + CHUNKS

    for disk in (native, v2):
        round_trip(disk, 1)
        disk.unmap()
    all_given_back(t)


def play_with_two_paths_allowed(t, script, counted):
    peer = BadClient(t, "/dev/any")
    configure(t, "server", max_paths=2)
    for protocol in PROTOCOL_NAMES:
        with server_counts(t, counted), peer.session(protocol, script):
            pass
        all_given_back(t)


@quick_case(SINGLE, [ANY_PROTOCOL])
def unfinished_path_is_in_nobodys_way(t):
    """A client that removes a path in mid-connect leaves one behind, and may add it again."""
    play_with_two_paths_allowed(t, "overtaken", counted="duplicate_path")


@quick_case(SINGLE, [ANY_PROTOCOL])
def unfinished_paths_cannot_spread_past_the_limit(t):
    """Two that share their addresses count as one, but only until they part."""
    play_with_two_paths_allowed(t, "twin-moves", counted="too_many_paths")


class StallingClient(BadClient):
    def go_on(self):
        self._guest.write(self._input, "\n")


@quick_case(SINGLE, [ANY_PROTOCOL])
def handshakes(t):
    """The peer stalls one from the first link's address, and then another until its deadline."""
    watch_user(t)
    peer = StallingClient(t, "/dev/any")
    with peer.session("native", "stall"):
        peer.expect("challenged")
        assert usage(t, "handshakes") == 1
        configure(t, "server", max_handshakes=1)
        assert_refused(t, "too_many_handshakes", links=t.links[1:])
        configure(t, "server", max_handshakes=2)
        assert_refused(t, "too_many_handshakes", links=t.links[:1])
        disk = t.map("other-address", t.links[1:])

        configure(t, "server", max_handshakes=8, handshake_timeout_ms=2000)
        with server_counts(t, "handshake_timeout"):
            peer.go_on()
    round_trip(disk, 1)
    disk.unmap()
    all_given_back(t)
