# SPDX-License-Identifier: GPL-2.0
"""A link through a switch, for guests that come and go.

On a plain cable, a guest that is off or still booting would stall the other's transmit queue.
"""

import select
import socket
import threading
from contextlib import suppress

from .guest import Guest
from .link import End, Link

FRAME_BYTES = 65536
# A guest that takes no frame for this long is not listening.
PATIENCE_SECONDS = 2


class SwitchedLink(Link):
    """A link whose cuts are made in the switch, and so outlast a reboot."""

    def __init__(self, index: int, client: Guest, server: Guest) -> None:
        super().__init__(index, client, server)
        self._ports: dict[int, socket.socket] = {}
        self._cut: set[int] = set()

    def plug(self, end: End) -> socket.socket:
        """A new cable from the switch to one end, in place of any that it had."""
        self.pull(end)
        port, cable = socket.socketpair(type=socket.SOCK_DGRAM)
        self._ports[end.host] = port
        peer = self.client if end is self.server else self.server
        threading.Thread(target=self._forward, args=(port, peer.host), daemon=True).start()
        return cable

    def pull(self, end: End) -> None:
        """Take an end's cable away, which ends the thread that forwards its frames."""
        if port := self._ports.get(end.host):
            with suppress(OSError):
                port.shutdown(socket.SHUT_RD)

    def _forward(self, source: socket.socket, host: int) -> None:
        listening = True
        with source, suppress(ConnectionError):
            while frame := source.recv(FRAME_BYTES):
                if host in self._ports and host not in self._cut:
                    listening = _send(self._ports[host], frame, PATIENCE_SECONDS * listening)

    def cut(self, to: End | None = None) -> None:
        self._cut |= {end.host for end in self._chosen(to)}

    def heal(self) -> None:
        self._cut.clear()
        super().heal()


def _send(port: socket.socket, frame: bytes, seconds: float) -> bool:
    # The other direction's thread closes the port once it is pulled.
    with suppress(OSError, ValueError):
        room = select.poll()
        room.register(port, select.POLLOUT)
        room.poll(seconds * 1000)
        return bool(port.send(frame, socket.MSG_DONTWAIT))
    return False
