# SPDX-License-Identifier: GPL-2.0
"""The exports of our RNBD server, through configfs."""

import itertools
from collections.abc import Mapping

from .guest import Guest

EXPORTS = "/sys/kernel/config/rnbd/exports"

_labels = itertools.count()


def counters(guest: Guest, path: str) -> dict[str, int]:
    """A file whose lines are a name and a count."""
    return {name: int(count) for name, count in map(str.split, guest.read(path).splitlines())}


class Export:
    """A device under a name. By default it is enabled, and anybody may write to it."""

    def __init__(self, guest: Guest, name: str, device: str,
                 grants: Mapping[str, str] | None = None, **attributes: object) -> None:
        self.guest, self.name, self.device = guest, name, device
        self.dir = f"{EXPORTS}/{name}"
        self.grant_dirs: dict[str, str] = {}
        grants = {"any": "write"} if grants is None else grants
        for client in grants:
            self._name_grant(client)
        guest.run(f"mkdir -p '{self.dir}'" + "".join(f" '{d}'" for d in self.grant_dirs.values()))
        for client, access in grants.items():
            self._fill_grant(client, access)
        enable = attributes.pop("enable", 1)
        for file, value in {"device": device, **attributes, "enable": enable}.items():
            self.write(file, value)

    def _name_grant(self, client: str) -> str:
        self.grant_dirs[client] = f"{self.dir}/grants/grant{next(_labels)}"
        return self.grant_dirs[client]

    def _fill_grant(self, client: str, access: str) -> None:
        self.guest.write(f"{self.grant_dirs[client]}/client", client)
        self.guest.write(f"{self.grant_dirs[client]}/access", access)

    def read(self, file: str) -> str:
        return self.guest.read(f"{self.dir}/{file}").strip()

    def write(self, file: str, value: object) -> None:
        self.guest.write(f"{self.dir}/{file}", value)

    def pause(self) -> None:
        self.write("enable", 0)

    def resume(self) -> None:
        self.write("enable", 1)

    def grant(self, client: str, access: str) -> None:
        """Add a client's grant, or change the one that it has."""
        if client in self.grant_dirs:
            self.guest.write(f"{self.grant_dirs[client]}/access", access)
        else:
            self.guest.run(f"mkdir '{self._name_grant(client)}'")
            self._fill_grant(client, access)

    def revoke(self, client: str) -> None:
        self.guest.run(f"rmdir '{self.grant_dirs.pop(client)}'")

    def remove(self) -> None:
        """Remove the export. Its clients fail, unless it was paused first."""
        self.guest.run("rmdir" + "".join(f" '{d}'" for d in (*self.grant_dirs.values(), self.dir)))
        self.grant_dirs.clear()

    @property
    def stats(self) -> dict[str, int]:
        return counters(self.guest, f"{self.dir}/stats")

    @property
    def refusals(self) -> dict[str, int]:
        return counters(self.guest, f"{self.dir}/refusals")


def remove_all(guest: Guest) -> None:
    """Remove every export, so that the server can be unloaded."""
    if guest.exists(f"{EXPORTS}/*"):
        guest.run(f"cd {EXPORTS}\n"
                  "find . -mindepth 3 -maxdepth 3 -type d -exec rmdir {} +\n"
                  "find . -mindepth 1 -maxdepth 1 -type d -exec rmdir {} +")
