# SPDX-License-Identifier: GPL-2.0
"""Driving kmod/'s rnbd-peer, which sends any bytes to our RNBD and answers it with any."""

import struct
from collections import namedtuple

import rnbd_messages as msg
from lab import wait_for
from peers import PEER_PORT, RNBD_PORT

FILES = "/sys/kernel/debug/rnbd-peer"
ONCE, ECHO, HOLD, QUIT = 1, 2, 4, 8

Reply = namedtuple("Reply", "errno data")
Heard = namedtuple("Heard", "type message data_len")


def _load(guest):
    if "rnbd_peer" not in guest.modules():
        guest.insmod("rnbd-peer")


def _records(guest, file):
    log, at = guest.read_bytes(f"{FILES}/{file}"), 0
    while at < len(log):
        number, size = struct.unpack_from("<iI", log, at)
        at += 8 + size
        yield number, log[at - size:at]


class RawClient:
    """A session with the guest's RNBD server. A new one ends the last."""

    def __init__(self, t, extended=False, name="raw"):
        self._guest, self.extended = t.client, extended
        _load(t.client)
        t.client.write(f"{FILES}/connect", f"{name} {RNBD_PORT} {t.links[0].server.address()}")
        t.defer(t.client.write, f"{FILES}/connect", "none")
        reply = self.call(msg.extended_greeting() if extended else msg.greeting())
        assert msg.GREETING_REPLY.unpack(reply).version == (msg.EXTENDED if extended else msg.PLAIN)

    def send(self, *requests):
        """Send them one after another, and return a Reply for each."""
        self._guest.write(f"{FILES}/requests", b"".join(
            struct.pack("<IH??B", request.data_len, len(request.message), request.is_read,
                        request.is_admin, request.fill) + request.message for request in requests))
        replies = [Reply(-status, data) for status, data in _records(self._guest, "requests")]
        assert len(replies) == len(requests)
        return replies

    def errnos(self, *requests):
        return [reply.errno for reply in self.send(*requests)]

    def call(self, request):
        """The data of a request that must succeed."""
        reply, = self.send(request)
        assert not reply.errno, (request, reply.errno)
        return reply.data

    def expect(self, rows):
        """Each row is a label, a request and its errno. Returns the replies."""
        labels, requests, wanted = zip(*rows)
        replies = self.send(*requests)
        wrong = [f"{label}: errno {reply.errno}, not {errno}"
                 for label, reply, errno in zip(labels, replies, wanted) if reply.errno != errno]
        assert not wrong, "\n" + "\n".join(wrong)
        return replies

    def opening(self, name, **fields):
        return (msg.attach if self.extended else msg.open_)(name, **fields)

    def open(self, name, **fields):
        """The fields of the reply to an open or an attach, which must succeed."""
        data = self.call(self.opening(name, **fields))
        if not self.extended:
            return msg.OPEN_REPLY.unpack(data)
        assert reason(data) == "none", reason(data)
        return msg.DESCRIPTION.unpack(data)


def reason(description):
    return msg.REASONS[msg.DESCRIPTION.unpack(description).reason]


def answer(layout, reply=b"", flags=0, errno=0):
    """For the requests of a layout's type."""
    return struct.pack("<iHHB", -errno, layout.type, len(reply), flags) + reply


class RawServer:
    """A server for the guest's RNBD client. Its disk reads as zeros, and takes any request."""

    def __init__(self, t, extended=False):
        self._t, self.extended = t, extended
        self.opening = msg.ATTACH if extended else msg.OPEN
        self.layout = msg.DESCRIPTION if extended else msg.OPEN_REPLY
        _load(t.server)
        self.listen()
        t.defer(self.answer)

    def listen(self):
        """Start afresh, which ends any session."""
        self._t.server.write(f"{FILES}/listen", PEER_PORT)
        self.answer()

    def greeting(self, flags=0, **fields):
        """An extended reply's nonce is added to the client's."""
        if self.extended:
            fields, flags = {"version": msg.EXTENDED, "tag": msg.TAG, **fields}, flags | ECHO
        return answer(msg.GREETING, msg.GREETING_REPLY.pack(**fields), flags)

    def disk(self, flags=0, **fields):
        reply = self.layout.pack(**fields)
        query = answer(msg.QUERY, reply) if self.extended and not flags else b""
        return answer(self.opening, reply, flags) + query

    def answer(self, *answers):
        """Release what is held. From now on these answers come before the correct ones."""
        self._t.server.write(f"{FILES}/answers", b"".join([*answers, self.greeting(), self.disk()]))

    def heard(self):
        """The requests since the last call."""
        return [Heard(int.from_bytes(message[:2], "little"), message, data_len)
                for data_len, message in _records(self._t.server, "answers")]

    def heard_of(self, layout):
        return [layout.unpack(heard.message.ljust(layout.size, b"\0"))
                for heard in self.heard() if heard.type == layout.type]

    def wait_to_hear(self, layout):
        wait_for(lambda: self.heard_of(layout), f"a request of type {layout.type}")

    def options(self, name="any", session="canned"):
        """What map_device takes."""
        return (f"sessname={session} dest_port={PEER_PORT} path={self._t.links[0].path()} "
                f"device_path={name}")

    def map(self, name="any", session="canned", **options):
        return self._t.map(session, [], name, dest_port=PEER_PORT, path=self._t.links[0].path(),
                           **options)
