# SPDX-License-Identifier: GPL-2.0
"""Real RDMA errors raise their own counter, on their own path and port only."""

from diagnostics import ib_stats, last_error, port_of
from lab import PAIR, RXE, SINGLE, SIW, case, wait_for
from peers import BadClient, BadServer, outcome
from variants import ANY_ON_SIW, ANY_PROTOCOL, PROTOCOL_NAMES, quick_case

FLUSHES = {"sq_num_wrfe", "rq_num_wrfe"}

# A device counts these only for a whole port, and siw not at all.
OF_THE_DEVICE = {RXE: {"sq_num_rnr", "rq_num_rnr", "sq_num_oos", "rq_num_oos"}, SIW: set()}

OF_A_PATH = {RXE: FLUSHES | set("""
    sq_num_lle rq_num_lle sq_num_lqpoe rq_num_lqpoe sq_num_lpe rq_num_lpe sq_num_mwbe sq_num_bre
    rq_num_lae sq_num_rire rq_num_rire sq_num_rae rq_num_rae sq_num_roe sq_num_tree sq_num_rree
    """.split())}
OF_A_PATH[SIW] = OF_A_PATH[RXE] - {"sq_num_mwbe", "sq_num_roe", "sq_num_tree", "sq_num_rree"}

# The counter that each scenario raises, and the reason of the drop. To the receiver, rxe
# reports an oversized send as a local QP operation error, and a key that cannot be invalidated
# as an invalid request.
AT_SERVER = {
    ("v2", "bad-key"): ("rq_num_rae", "completion_error"),
    ("v2", "oversized-send"): ("rq_num_lqpoe", "completion_error"),
    ("v2", "no-receives"): ("sq_num_rree", "retry_exceeded"),
    ("native", "bad-key"): ("sq_num_rae", "completion_error"),
    ("native", "oversized-send"): ("rq_num_lqpoe", "completion_error"),
    ("native", "no-receives"): ("sq_num_rree", "retry_exceeded"),
    ("native", "no-acks"): ("sq_num_tree", "retry_exceeded"),
}
AT_CLIENT = {
    "v2": {"bad-key": ("sq_num_rae", "completion_error"),
           "oversized-send": ("rq_num_lqpoe", "completion_error"),
           "no-receives": ("sq_num_rree", "retry_exceeded")},
    "native": {"bad-key": ("rq_num_rire", "completion_error"),
               "oversized-send": ("rq_num_lqpoe", "completion_error"),
               "no-receives": ("sq_num_rree", "retry_exceeded")},
}


def errors(counters):
    """Those that are not 0, but for the flushes that follow any drop."""
    return {name: count for name, count in counters.items()
            if count and name not in FLUSHES | OF_THE_DEVICE[RXE]}


def of_ports(t):
    return [ib_stats(t.server, port_of(link.server)) for link in t.links]


def of_paths(t, disk, link):
    return [ib_stats(t.client, f"{disk.client_path(link)}/stats"),
            ib_stats(t.server, f"{disk.server_path(link)}/stats")]


def only_first_port_counted(t, before, counter):
    risen = [errors(now - earlier) for now, earlier in zip(of_ports(t), before)]
    assert risen == [{counter: 1}, {}], risen


def server_counts(t, peer, protocol, scenario):
    counter, reason = AT_SERVER[protocol, scenario]
    before = of_ports(t)
    drops = peer.play(protocol, scenario)
    only_first_port_counted(t, before, counter)
    assert drops == {reason: 1}, drops


def client_counts(t, peer, scenario, counter, reason):
    before = of_ports(t)
    with peer.dropped_path(scenario) as path:
        assert (seen := errors(ib_stats(t.client, f"{path}/stats"))) == {counter: 1}, seen
        assert (seen := last_error(t.client, path)) == reason, seen
    only_first_port_counted(t, before, counter)


@quick_case(SINGLE, [ANY_PROTOCOL])
def errors_of_a_peer(t):
    """The ports are read after each path has gone. A session beside the peer's counts nothing."""
    bystander = t.map()
    peer = BadClient(t, bystander.backing)
    for protocol, scenario in AT_SERVER:
        yield outcome(f"ib_stats.at_server:{protocol}:{scenario}",
                      server_counts, t, peer, protocol, scenario)
    for protocol in PROTOCOL_NAMES:
        peer = BadServer(t, protocol)
        with peer.mapped():
            for scenario, expected in AT_CLIENT[protocol].items():
                yield outcome(f"ib_stats.at_client:{protocol}:{scenario}",
                              client_counts, t, peer, scenario, *expected)
            assert not ib_stats(t.client, f"{peer.disk.client_path(t.links[1])}/stats").total()
    for link in t.links:
        assert not any(counters.total() for counters in of_paths(t, bystander, link))


@quick_case(SINGLE, [ANY_PROTOCOL])
def receiver_not_ready(t):
    peer, before = BadClient(t, "/dev/any"), of_ports(t)
    peer.play("native", "no-receives")
    risen = [now - earlier for now, earlier in zip(of_ports(t), before)]
    assert risen[0]["sq_num_rnr"] and risen[0]["rq_num_rnr"] and not risen[1]["sq_num_rnr"], risen


@quick_case(PAIR, [ANY_PROTOCOL])
def lost_packets(t):
    """The receiver sees a gap, and the sender hears of it."""
    link = t.links[0]
    disk = t.map("s", [link])

    def counted():
        return [ib_stats(end.guest, port_of(end))[name]
                for end, name in ((link.client, "sq_num_oos"), (link.server, "rq_num_oos"))]

    before = counted()
    link.lose(5, link.client)
    fio = t.start_load(disk, bsrange="16k-16k")
    wait_for(lambda: all(now > earlier for now, earlier in zip(counted(), before)), "both counts")
    link.heal()
    fio.stop()


@case(SINGLE, variants=[ANY_PROTOCOL, ANY_ON_SIW])
def files_and_flushes(t):
    disk = t.map()
    names = OF_A_PATH[t.variant.driver]
    for counters in of_paths(t, disk, t.links[0]):
        assert set(counters) == names and not counters.total(), counters
    for counters in of_ports(t):
        assert set(counters) == names | {"num_cqovf"} | OF_THE_DEVICE[t.variant.driver], counters
        assert not any(counters[name] for name in names), counters

    path = disk.client_path(t.links[0])
    t.client.write(f"{path}/disconnect", 1)
    flushed = ib_stats(t.client, f"{path}/stats")["rq_num_wrfe"]
    assert flushed
    wait_for(lambda: of_ports(t)[0]["rq_num_wrfe"] > flushed, "the server's flushes too")
    assert not any(counters[name] for name in names
                   for counters in (of_ports(t)[1], *of_paths(t, disk, t.links[1])))

    disk.unmap()
    wait_for(lambda: not t.server.exists(disk.server_dir), "the session to end")
    assert of_ports(t)[0]["rq_num_wrfe"] > flushed
