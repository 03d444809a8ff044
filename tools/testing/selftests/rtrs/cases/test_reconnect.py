# SPDX-License-Identifier: GPL-2.0
"""When a lost path is tried again, and the events of links that change that."""

import re
from collections import defaultdict

from diagnostics import clear_trace, ends, events, read_trace, start_trace
from lab import DEBUG, MAINLINE, PAIR, SINGLE, Variant, case, null_disk, wait_for
from lab.link import mac_address
from paths import paths_of
from variants import NATIVE, V2, by_hand, quick_case, shallow
from workloads import round_trip

SESSIONS = 20


def delays(t):
    """The delay of each attempt that has been planned, by session."""
    planned = defaultdict(list)
    for event in events(read_trace(t.client)):
        planned[event.session].append(int(re.search(r"delay_ms=(\d+)", event.fields)[1]))
    return planned


@quick_case(SINGLE, shallow([NATIVE]))
def server_restart(t):
    """The sessions try at once, back off, drift apart, and all return."""
    disks = [t.map(f"s{number}", t.links[:1], null_disk(t.server, size=1), hold_timeout_ms=0)
             for number in range(SESSIONS)]
    start_trace(t, t.client, "reconnect_timer")
    t.server.rmmod("rnbd-server")
    wait_for(lambda: min(map(len, (delays(t)[disk.session] for disk in disks))) >= 7, "retries")
    # A delay counts from the start of an attempt, which the debug kernel takes longer over.
    wait_for(lambda: t.kernel.name == DEBUG or
             all(max(steps[4:]) > 200 for steps in delays(t).values()), "the backoff", 30)
    t.load_rnbd_server()
    for disk in disks:
        t.client.wait_for(f"/sys/block/{disk.name}/rnbd/state", "open")

    planned = [steps[:7] for steps in delays(t).values()]
    assert all(steps[0] <= 100 and max(steps) <= 1000 for steps in planned), planned
    totals = sorted(map(sum, planned))
    assert len(set(totals)) > SESSIONS / 2 and totals[-1] - totals[0] > 250, totals


def back_off_without_an_address(t, path):
    end = path.link.client
    t.defer(t.client.run, f"ip address replace {end.ip4}/24 dev {end.netdev}")
    t.client.run(f"ip address del {end.ip4}/24 dev {end.netdev}")
    assert not path.connected and path.outage == "address_change"
    round_trip(path.disk, 1)
    start_trace(t, t.client, "reconnect_timer")
    wait_for(lambda: max(delays(t)[path.disk.session], default=0) > 300, "the attempts to back off")
    clear_trace(t.client)


def wait_for_fresh_schedule(t, path):
    wait_for(lambda: f"{ends(path.link)} attempt=1 delay_ms=0" in read_trace(t.client),
             "an attempt at once", 30)


@quick_case(SINGLE, shallow([NATIVE, V2]))
def address_comes_and_goes(t):
    """A timer would bring the path back too, but only news starts the schedule over."""
    first, second = paths_of(t, t.map())
    back_off_without_an_address(t, first)
    t.client.run(f"ip address add {first.link.client.ip4}/24 dev {first.link.client.netdev}")
    wait_for_fresh_schedule(t, first)
    first.wait_for_state("up")
    assert second.outage is None


@quick_case(SINGLE, shallow([NATIVE]))
def an_outage_hurries_the_other_paths(t):
    first, second = paths_of(t, t.map())
    back_off_without_an_address(t, first)
    second.bounce()
    wait_for_fresh_schedule(t, first)


@quick_case(PAIR, by_hand(shallow([NATIVE])))
def hardware_address_changes(t):
    """The RDMA core replaces the link's GIDs, and the CM says nothing: a send just fails."""
    disk = t.map()
    first, _ = paths_of(t, disk)
    end = first.link.client
    fio = t.start_load(disk, bsrange="4k-8k")
    first.wait_for_traffic()

    def restore():
        # A CM message from a GID that is being replaced would leave rxe unfit for the next test.
        end.delete_device()
        t.client.run(f"ip link set {end.netdev} address {mac_address(end.link, end.host)}\n"
                     f"{first.link.neighbours_script(end)}")
        end.add_device()

    t.defer(restore)
    t.client.run(f"ip link set {end.netdev} address {mac_address(end.link, 99)}")
    assert (reason := wait_for(lambda: first.outage, "the drop")) == "address_change", reason
    disk.wait_for_io()
    fio.stop()


@case(PAIR, kernels=["6.12"], variants=shallow([NATIVE]), soak=True)
def carrier_ends_a_long_backoff(t):
    disk = t.map()
    first, _ = paths_of(t, disk)
    start_trace(t, t.client, "reconnect_timer")
    first.link.unplug()
    wait_for(lambda: first.outage == "link_down", "the drop", 5)
    wait_for(lambda: max(delays(t)[disk.session], default=0) > 8000, "a long delay", 90)
    clear_trace(t.client)
    first.link.heal()
    assert wait_for(lambda: delays(t)[disk.session], "a new plan")[0] == 0
    first.wait_for_state("up")


@case(PAIR, kernels=["6.12"], variants=shallow([Variant(server=MAINLINE, name="mainline")]))
def mainline_hears_of_a_lost_disconnect(t):
    """It refuses the path until it has heard, and would hold on to it for 30 s by itself."""
    disk = t.map()
    first, second = paths_of(t, disk)
    second.bounce()
    first.link.cut()
    t.client.write(f"{first.client_dir}/disconnect", 1)
    first.link.heal()
    assert t.server.exists(first.server_dir)
    wait_for(lambda: not t.server.exists(first.server_dir), "the server to hear", 20)
    first.reconnect()
    round_trip(disk, 1)


class Bond:
    """Both links as one active-backup bond, which has the first link's addresses and device."""

    def __init__(self, t):
        self._t = t
        t.defer(t.each, self._undo)
        t.each(self._make)

    def _ends(self, guest):
        return [(link, end) for link in self._t.links for end in link.ends if end.guest is guest]

    def _make(self, guest):
        ends = [end for _, end in self._ends(guest)]
        for end in ends:
            end.delete_device()
        guest.run("modprobe bonding max_bonds=0\n"
                  "ip link add bond0 mtu 4400 type bond mode active-backup miimon 50 "
                  "fail_over_mac active\n" +
                  "".join(f"ip address flush dev {end.netdev}\nip link set {end.netdev} down\n"
                          f"ip link set {end.netdev} master bond0\n" for end in ends) +
                  f"ip link set bond0 up\nip address add {ends[0].ip4}/24 dev bond0")
        guest.wait_for("/sys/class/net/bond0/operstate", "up")
        self.activate(guest, ends[0])
        guest.run("rdma link add rxe9 type rxe netdev bond0")

    def activate(self, guest, end):
        wait_for(lambda: not guest.write_errno("/sys/class/net/bond0/bonding/active_slave",
                                               end.netdev), f"{end.netdev} to be usable")

    def _undo(self, guest):
        guest.run("rdma link delete rxe9\nip link delete bond0\n" + "".join(
            f"tc qdisc del dev {end.netdev} root\ntc qdisc del dev {end.netdev} ingress\n"
            f"{link.set_up_script(end)}" for link, end in self._ends(guest)))


@quick_case(PAIR, shallow([NATIVE]))
def bond_failover(t):
    """The bond takes another hardware address, so the only path is dropped, and resumes."""
    bond = Bond(t)
    disk = t.map(paths=t.links[:1])
    path, _ = paths_of(t, disk)
    fio = t.start_load(disk, bsrange="4k-8k")
    for end in reversed(t.links[1].ends):
        bond.activate(end.guest, end)
    t.links[0].cut()
    wait_for(lambda: path.reconnects, "the path to return", 30)
    disk.wait_for_io()
    assert fio.stop()["read"]["io_bytes"] > 0
    assert path.outage == "address_change", path.outage
    disk.unmap()


@quick_case(PAIR, shallow([NATIVE]))
def bond_members_come_and_go(t):
    """A new hardware address voids the GIDs. A CM message from one would be the end of rxe."""
    bond = Bond(t)
    disk = t.map(paths=[t.links[0].server.address()])
    fio = t.start_load(disk)

    def leave_and_join(end):
        for command in ("nomaster", "down", "master bond0"):
            t.client.run(f"ip link set {end.netdev} {command}")
            disk.wait_for_io(timeout=20)

    leave_and_join(t.links[1].client)
    wait_for(lambda: "up" in t.client.read("/sys/class/net/eth1/bonding_slave/mii_status"), "eth1")
    bond.activate(t.server, t.links[1].server)
    leave_and_join(t.links[0].client)
    fio.stop()
    disk.unmap()
