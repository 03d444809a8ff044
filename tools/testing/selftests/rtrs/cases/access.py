# SPDX-License-Identifier: GPL-2.0
"""Giving the two ends keys and rules, and seeing the server turn somebody away."""

import hashlib
import re
from contextlib import contextmanager

from diagnostics import SERVER, TRACING, clear_trace, counts, read_trace
from lab import wait_for

SIDES = ("server", "client")

# What our RNBD's server traces when RTRS tells it of a session, and what the kernel's does.
USER_EVENTS = {True: "rnbd_srv_session", False: "create_sess"}


def parameter(side, name):
    return f"/sys/module/rtrs_{side}/parameters/{name}"


def configure(t, side, **values):
    for name, value in values.items():
        getattr(t, side).write(parameter(side, name), value)


@contextmanager
def configured(t, side, **values):
    before = {name: getattr(t, side).read(parameter(side, name)) for name in values}
    configure(t, side, **values)
    try:
        yield
    finally:
        configure(t, side, **before)


def secret_of(name):
    """The one that the test peer uses for a key of this name."""
    return hashlib.sha256(name.encode()).hexdigest()


def keyring(t, side):
    return int(getattr(t, side).read(parameter(side, "keyring")))


def add_key(t, side, name, secret=None):
    """Returns the key's serial number."""
    return int(getattr(t, side).run(
        f"echo {secret or secret_of(name)} | keyctl padd rtrs {name} {keyring(t, side)}"))


def share_key(t, name):
    return {side: add_key(t, side, name) for side in SIDES}


def remove_keys(t, serials):
    for side, serial in serials.items():
        getattr(t, side).run(f"keyctl unlink {serial} {keyring(t, side)}")


def watch_user(t):
    switch = f"{TRACING}/events/rnbd_srv/{USER_EVENTS[t.server.stack.own_rnbd]}/enable"
    t.server.write(switch, 1)
    t.defer(t.server.write, switch, 0)


def sessions_told(t):
    """How many the server's user has heard of, since the trace was cleared."""
    return len(re.findall(r"rnbd_srv_session: .* begins$|create_sess:", read_trace(t.server), re.M))


def usage(t, name):
    return int(t.server.read(f"{SERVER}/{name}"))


@contextmanager
def server_counts(t, reason):
    """The block costs somebody a path for this reason, once. Others may only hang up."""
    def new():
        drops = counts(t.server, f"{SERVER}/drops") - before
        del drops["peer_disconnect"]
        return drops

    before = counts(t.server, f"{SERVER}/drops")
    yield
    assert (seen := wait_for(new, f"the server to count {reason}")) == {reason: 1}, seen


def fails_to_map(t, session, words, links=None, **options):
    """The client must say these words of the session. Returns the errno."""
    mark = t.client.mark()
    try:
        t.map(session, t.links[:1] if links is None else links, "/dev/any", **options)
    except OSError as error:
        log = t.client.dmesg(mark)
        assert any(f"client {session} " in line and words in line for line in log), log
        return error.errno
    raise AssertionError(f"{session} was not refused")


def assert_refused(t, reason, session="refused", links=None):
    """Both ends name the reason, and the server's user hears nothing. Returns the errno."""
    clear_trace(t.server)
    with server_counts(t, reason):
        error = fails_to_map(t, session, f"the server's reason: {reason},", links)
    assert not sessions_told(t)
    assert not t.server.exists(f"/sys/class/rtrs-server/{session}")
    return error
