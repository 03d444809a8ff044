# SPDX-License-Identifier: GPL-2.0
"""IPv6 paths, gid: paths, and paths to nowhere."""

import errno

from lab import PAIR, SINGLE, case, rdma_resources
from paths import Path, paths_of
from variants import PROTOCOLS, V2, quick_case, shallow
from workloads import round_trip


def link_local(end):
    return end.guest.run(f"ip -6 -brief address show dev {end.netdev} scope link") \
        .split()[2].partition("/")[0]


def carries_data_alone(t, disk, name):
    """Remove every path but this one, and use it."""
    for path in t.client.glob(f"{disk.client_dir}/paths/*"):
        if not path.endswith(f"/{name}"):
            t.client.write(f"{path}/remove_path", 1)
    assert t.server.exists(f"{disk.server_dir}/paths/{name}")
    round_trip(disk, 1)


@quick_case(PAIR, shallow(PROTOCOLS))
def ipv6(t):
    disk = t.map(paths=[link.server.address(6) for link in t.links])
    for path in paths_of(t, disk, 6):
        for guest, directory in ((t.client, path.client_dir), (t.server, path.server_dir)):
            assert guest.read(f"{directory}/src_addr") == f"{path.link.client.address(6)}\n"
            assert guest.read(f"{directory}/dst_addr") == f"{path.link.server.address(6)}\n"
    link = t.links[1]
    carries_data_alone(t, disk, link.path(6))

    source, destination = link_local(link.client), link_local(link.server)
    t.client.write(f"{disk.client_dir}/add_path", f"ip:{destination}%{link.client.netdev}")
    carries_data_alone(t, disk, f"ip:{source}@ip:{destination}")

    Path(t, disk, link).add()
    carries_data_alone(t, disk, link.path(4))


@case(PAIR, variants=shallow([V2]), soak=True)
def unresolved(t):
    """An address on the link that neither guest has. The CM tries until its time is up."""
    disk = t.map(paths=t.links[:1])
    vacant = t.links[1].server.address() + "0"
    assert t.client.write_errno(f"{disk.client_dir}/add_path", vacant) == errno.EHOSTUNREACH
    assert t.client.glob(f"{disk.client_dir}/paths/*") == [disk.client_path(t.links[0])]


@case(SINGLE, variants=shallow([V2]))
def gid(t):
    """A gid: path reaches the RDMA CM, which refuses it on RoCE, and no harm is done.

    The CM takes an AF_IB source for an InfiniBand address, and binds it to no other kind of
    port. With no source it finds the port, but a RoCE route needs a network device, and only
    the resolution of an IP address supplies one. Both end in ENODEV.
    """
    disk = t.map(paths=t.links[:1])
    device = t.links[1].server.device
    address = "gid:" + t.server.read(f"/sys/class/infiniband/{device}/ports/1/gids/0").strip()
    for path in (address, f"{address}@{address}"):
        error = t.client.write_errno(f"{disk.client_dir}/add_path", path)
        assert error in (errno.ENODEV, errno.EHOSTUNREACH), (path, error)
    assert t.client.glob(f"{disk.client_dir}/paths/*") == [disk.client_path(t.links[0])]
    round_trip(disk, 1)

    # On the idle device, the server's listeners: for IPv4, for IPv6 and for GIDs.
    assert rdma_resources(t.server)[device, "cm_id"] == 3
