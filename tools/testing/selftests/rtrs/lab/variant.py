# SPDX-License-Identifier: GPL-2.0
"""What a test runs against: whose modules at each end, their parameters, and the driver."""

from dataclasses import dataclass, field, replace

from .guest import Params
from .link import RXE
from .stack import MIXED, OURS


@dataclass(frozen=True)
class Variant:
    """One way to run a case. The parameters are rtrs-client's, rtrs-server's and rtrs-core's.

    With an adapter, the driver is as strict as that one; see strict/main.c.
    """

    client: str = OURS
    server: str = OURS
    client_params: Params = field(default_factory=dict)
    server_params: Params = field(default_factory=dict)
    core_params: Params = field(default_factory=dict)
    driver: str = RXE
    adapter: str = ""
    args: Params = field(default_factory=dict)
    name: str = ""

    @property
    def label(self) -> str:
        """The name, or else all that differs from the defaults."""
        if self.name:
            return self.name
        alike = self.client == self.server in (OURS, MIXED)
        words = [] if alike else [f"{self.client}-{self.server}"]
        words += [] if self.driver == RXE else [self.driver]
        words += [self.adapter] if self.adapter else []
        for prefix, params in (("clt.", self.client_params), ("srv.", self.server_params),
                               ("core.", self.core_params), ("", self.args)):
            words += [f"{prefix}{key}={value}" for key, value in params.items()]
        return ":".join(words)

    @property
    def our_client(self) -> bool:
        """Whether the client has this tree's RTRS, under whichever RNBD."""
        return self.client in (OURS, MIXED)

    def with_subject(self, stack: str) -> "Variant":
        """The same, with another stack wherever ours was."""
        return replace(self, client=stack if self.client == OURS else self.client,
                       server=stack if self.server == OURS else self.server)
