# SPDX-License-Identifier: GPL-2.0
"""The host's end of the line to a guest's agent. agent.c describes the messages."""

import itertools
import os
import socket
import struct
import threading
from concurrent.futures import Future
from contextlib import suppress

from .errors import GuestDied, Timeout
from .host import WAIT_SECONDS

HEADER = struct.Struct("<iii")


class Call:
    """A request that the guest may still be working on."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.reply: Future[tuple[int, bytes]] = Future()

    def done(self) -> bool:
        return self.reply.done()

    def _outcome(self, timeout: float) -> tuple[int, bytes]:
        try:
            result, data = self.reply.result(timeout)
        except TimeoutError:
            raise Timeout(f"waited {timeout} s for {self.what}") from None
        if result < 0:
            raise OSError(-result, os.strerror(-result), self.what)
        return result, data

    def result(self, timeout: float = WAIT_SECONDS) -> int:
        """Wait for the system call's result. A failure is an OSError, with its errno."""
        return self._outcome(timeout)[0]

    def data(self, timeout: float = WAIT_SECONDS) -> bytes:
        """Wait likewise for what the call read."""
        return self._outcome(timeout)[1]


class Agent:
    """Sends requests from any thread, and matches the replies to them."""

    def __init__(self, name: str, line: socket.socket) -> None:
        self.name = name
        self._line = line
        self._ids = itertools.count()
        self._calls: dict[int, Call] = {}
        self._lock = threading.Lock()
        self.alive = True
        threading.Thread(target=self._receive, daemon=True).start()

    def call(self, operation: str, argument: object = "", data: bytes = b"") -> Call:
        call = Call(f"{self.name}: {operation} {argument}")
        body = f"{operation}\0{argument}\0".encode() + data
        with self._lock:
            if not self.alive:
                raise GuestDied(f"the guest died before {call.what}")
            number = next(self._ids)
            self._calls[number] = call
            # If the line is broken, _receive() fails the call.
            with suppress(ConnectionError):
                self._line.sendall(HEADER.pack(number, 0, len(body)) + body)
        return call

    def _receive(self) -> None:
        with self._line.makefile("rb") as replies, suppress(ConnectionError):
            while len(header := replies.read(HEADER.size)) == HEADER.size:
                number, result, size = HEADER.unpack(header)
                if len(data := replies.read(size)) == size:
                    self._calls.pop(number).reply.set_result((result, data))
        with self._lock:
            self.alive = False
            self._line.close()
            for call in self._calls.values():
                call.reply.set_exception(GuestDied(f"the guest died during {call.what}"))
