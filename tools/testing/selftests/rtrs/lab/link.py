# SPDX-License-Identifier: GPL-2.0
"""A link between the client and the server, and the faults that it can suffer.

Packets are dropped at the receiver, and delayed by a qdisc that is always there, because rxe
takes any local transmit error for the end of the queue pair.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .errors import LabError
from .guest import Guest
from .host import wait_for

RXE = "rxe"
SIW = "siw"

# The documentation prefixes, one for each link.
_IPV4_PREFIXES = ("192.0.2", "198.51.100")
LINKS = len(_IPV4_PREFIXES)

SERVER_HOST = 1
CLIENT_HOST = 2

# Room for RoCE's largest payload, 4096 bytes.
MTU = 4400
NETEM = "root handle 1: netem limit 100000"

# RoCE's have opcode 0x11. TCP's are its only packets of under 64 bytes.
_ACKNOWLEDGEMENTS = {RXE: "match ip dport 4791 0xffff match u8 0x11 0xff at 28",
                     SIW: "match ip protocol 6 0xff match u16 0 0xffc0 at 2"}


def mac_address(link: int, host: int) -> str:
    return f"52:54:00:00:{link:02x}:{host:02x}"


@dataclass
class End:
    """One guest's attachment to a link."""

    guest: Guest
    link: int
    host: int
    driver: str = RXE

    @property
    def netdev(self) -> str:
        return f"eth{self.link}"

    @property
    def device(self) -> str:
        """The name of the RDMA device."""
        return f"{self.driver}{self.link}"

    @property
    def ip4(self) -> str:
        return f"{_IPV4_PREFIXES[self.link]}.{self.host}"

    @property
    def ip6(self) -> str:
        return f"2001:db8:{self.link + 1}::{self.host}"

    def address(self, family: int = 4) -> str:
        """The address as RTRS writes it."""
        return f"ip:{self.ip4 if family == 4 else self.ip6}"

    @property
    def add_command(self) -> str:
        return f"rdma link add {self.device} type {self.driver} netdev {self.netdev}"

    def await_link(self) -> None:
        """The kernel can take a second to call an interface up. A dummy's state is unknown."""
        def read(file: str) -> str:
            return self.guest.read(f"/sys/class/net/{self.netdev}/{file}").strip()

        wait_for(lambda: read("carrier") == "1" and read("operstate") in ("up", "unknown"),
                 f"{self.netdev} to be up")

    def add_device(self) -> None:
        self.guest.run(self.add_command)

    def delete_device(self) -> None:
        self.guest.run(f"rdma link delete {self.device}")

    def provide(self, driver: str) -> None:
        """See that the link has an RDMA device, of this driver."""
        present = self.guest.exists(f"/sys/class/infiniband/{self.device}")
        if present and driver == self.driver:
            return
        if present:
            self.delete_device()
        self.driver = driver
        self.add_device()


class Link:
    """A cable between two guests; or, where one guest is both ends, a dummy device."""

    def __init__(self, index: int, client: Guest, server: Guest) -> None:
        self.server = End(server, index, SERVER_HOST)
        self.client = self.server if client is server else End(client, index, CLIENT_HOST)
        self.ends = [self.server] if client is server else [self.client, self.server]
        self._cures: dict[tuple[str, str], Callable[[], object]] = {}

    def set_up_script(self, end: End, dummy: bool = False) -> str:
        """The commands that configure one end."""
        dev = f"dev {end.netdev}"
        ip = [f"link set {dev} mtu {MTU} up",
              f"address add {end.ip4}/24 {dev}",
              f"address add {end.ip6}/64 {dev} nodad"]
        if self.client is self.server:
            return _batch("ip", [f"link add {end.netdev} type dummy"] * dummy + ip)
        return (_batch("ip", ip) + self.neighbours_script(end) +
                _batch("tc", [f"qdisc add {dev} {NETEM}", f"qdisc add {dev} ingress"]))

    def neighbours_script(self, end: End) -> str:
        """Fixed neighbours keep ARP's timers out of every outage. A new MAC address voids them."""
        peer = self.client if end is self.server else self.server
        mac = mac_address(peer.link, peer.host)
        return _batch("ip", [f"neighbour replace {address} lladdr {mac} dev {end.netdev}"
                             for address in (peer.ip4, peer.ip6)])

    def path(self, family: int = 4) -> str:
        """The name of the RTRS path over this link, which add_path and RNBD accept too."""
        return f"{self.client.address(family)}@{self.server.address(family)}"

    def _chosen(self, end: End | None) -> list[End]:
        if self.client is self.server:
            raise LabError("faults on a link need two guests")
        return [end] if end else self.ends

    def _tc(self, ends: list[End], fault: str, cure: str) -> None:
        """Apply a fault at these ends together, and note its cure."""
        for job in [end.guest.spawn(f"tc {fault}") for end in ends]:
            job.wait()
        for end in ends:
            self._cures[cure, end.guest.name] = partial(end.guest.run, f"tc {cure}")

    def cut(self, to: End | None = None) -> None:
        """Silently drop every packet, or those on their way to one end."""
        where = f"dev {self.server.netdev} ingress"
        self._tc(self._chosen(to), f"filter add {where} matchall action drop",
                 f"filter del {where}")

    def netem(self, options: str, sender: End | None = None) -> None:
        """Apply netem's options to what both ends send, or one. They replace earlier ones."""
        change = f"qdisc change dev {self.server.netdev} {NETEM}"
        self._tc(self._chosen(sender), f"{change} {options}", change)

    def delay(self, milliseconds: int, sender: End | None = None) -> None:
        """Delay packets. Those under way keep their delay when the link heals."""
        self.netem(f"delay {milliseconds}ms", sender)

    def lose(self, percent: float, sender: End | None = None) -> None:
        self.netem(f"loss {percent}%", sender)

    def netem_for(self, match: str, options: str, sender: End) -> None:
        """The same for only those of one end's IPv4 packets that meet a u32 match."""
        dev = f"dev {sender.netdev}"
        sender.guest.run("modprobe -a sch_prio cls_u32\n" + _batch("tc", [
            f"qdisc add {dev} parent 1: handle 2: prio bands 2 priomap{' 0' * 16}",
            f"qdisc add {dev} parent 2:2 netem limit 100000 {options}",
            f"filter add {dev} parent 2: protocol ip u32 {match} flowid 2:2"]))
        self._cures["some", sender.guest.name] = partial(
            sender.guest.run, f"tc qdisc del {dev} parent 1: handle 2:")

    def delay_acknowledgements(self, options: str, sender: End) -> None:
        """Delay an end's acknowledgements, so that its other packets overtake them."""
        self.netem_for(_ACKNOWLEDGEMENTS[sender.driver], f"delay {options}", sender)

    def delay_reads(self, size: int, milliseconds: int) -> None:
        """Delay the server's RDMA READ requests for exactly so many bytes, on RoCE."""
        self.netem_for(f"match u8 0x0c 0xff at 28 match u32 {size} 0xffffffff at 52",
                       f"delay {milliseconds}ms", self.server)

    def lose_cm_messages(self, sender: End) -> None:
        """Drop those for queue pair 1, on RoCE."""
        self.netem_for("match u32 1 0xffffff at 32", "loss 100%", sender)

    def lose_large_packets(self, sender: End) -> None:
        """Drop those of 4 KiB and more, as a switch with too small an MTU does."""
        self.netem_for("match u16 0x1000 0x1000 at 2", "loss 100%", sender)

    def unplug(self, at: End | None = None) -> None:
        """Take the carrier from both ends, or one."""
        for end in self._chosen(at):
            self._cures["carrier", end.guest.name] = partial(_set_carrier, end, up=True)
            _set_carrier(end, up=False)

    def set_mtu(self, mtu: int) -> None:
        for end in self._chosen(None):
            file = f"/sys/class/net/{end.netdev}/mtu"
            self._cures["mtu", end.guest.name] = partial(end.guest.write, file, MTU)
            end.guest.write(file, mtu)

    def heal(self) -> None:
        """Undo every cut, delay, loss, unplugging and change of MTU."""
        while self._cures:
            self._cures.popitem()[1]()


def _set_carrier(end: End, up: bool) -> None:
    end.guest.qemu.qmp("set_link", name=end.netdev, up=up)
    end.guest.wait_for(f"/sys/class/net/{end.netdev}/operstate", "up" if up else "down")


def _batch(program: str, commands: list[str]) -> str:
    return "\n".join([f"{program} -batch - <<END", *commands, "END\n"])
