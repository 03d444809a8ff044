# SPDX-License-Identifier: GPL-2.0
"""The client's network changes under a path. As long as the server is in reach, the path lives."""

from lab import PAIR, SINGLE, wait_for
from variants import NATIVE, quick_case, shallow
from workloads import round_trip

# Far less than the heartbeat's timeout, or the longest step of the backoff.
PROMPTLY = 20


def restore_later(t, end):
    """An address that has gone leaves rxe unfit for the next test, unless it is added again."""
    link = t.links[end.link]

    def restore():
        end.delete_device()
        end.guest.run(f"ip address flush dev {end.netdev} scope global\n"
                      f"ip address add {end.ip4}/24 dev {end.netdev}\n"
                      f"ip address add {end.ip6}/64 dev {end.netdev} nodad\n"
                      f"{link.neighbours_script(end)}")
        end.add_device()

    t.defer(restore)


def wait_for_path(t, disk, name):
    """The only path is up under this name at both ends, and works."""
    t.client.wait_for(f"{disk.client_dir}/paths/{name}/state", "connected", PROMPTLY)
    for guest, directory in ((t.client, disk.client_dir), (t.server, disk.server_dir)):
        wait_for(lambda: guest.glob(f"{directory}/paths/*") == [f"{directory}/paths/{name}"],
                 f"{guest.name} to have only {name}", PROMPTLY)
        assert guest.read(f"{directory}/paths/{name}/src_addr") == name.split("@")[0] + "\n"
    t.client.wait_for(f"/sys/block/{disk.name}/rnbd/state", "open")
    round_trip(disk, 1)


@quick_case(PAIR, shallow([NATIVE]))
def new_lease(t):
    link = t.links[0]
    end, server = link.client, link.server.address()
    restore_later(t, end)
    disk = t.map(paths=[server])
    fio = t.start_load(disk, offset="1m")
    for old, new in ((end.ip4, "192.0.2.77"), ("192.0.2.77", "192.0.2.78")):
        t.client.run(f"ip address del {old}/24 dev {end.netdev}\n"
                     f"ip address add {new}/24 dev {end.netdev}")
        wait_for_path(t, disk, f"ip:{new}@{server}")
    fio.stop()
    disk.unmap()


@quick_case(PAIR, shallow([NATIVE]))
def detour_and_back(t):
    """The server has one address on both links, and the client's routes choose between them."""
    first, second = t.links
    service = "203.0.113.1"
    for link in t.links:
        t.server.run(f"ip address add {service}/32 dev {link.server.netdev}")
        t.defer(t.server.run, f"ip address del {service}/32 dev {link.server.netdev}")
    t.defer(t.client.run, f"ip route flush {service}")
    t.client.run(f"ip route add {service} via {first.server.ip4} metric 1\n"
                 f"ip route add {service} via {second.server.ip4} metric 2")
    disk = t.map(paths=[f"ip:{service}"])
    for change, link in (("del", second), ("add", first)):
        t.client.run(f"ip route {change} {service} via {first.server.ip4} metric 1")
        wait_for_path(t, disk, f"{link.client.address()}@ip:{service}")
    disk.unmap()


@quick_case(SINGLE, shallow([NATIVE]))
def interface_made_again(t):
    """It has another index then, which a link-local address and its scope must follow."""
    def make():
        t.client.run("ip link add again0 mtu 4400 up type dummy\n"
                     "ip address add fe80::9/64 dev again0 nodad\n"
                     "rdma link add rxe9 type rxe netdev again0")

    def destroy():
        t.client.run("rdma link delete rxe9\nip link delete again0")

    make()
    t.defer(destroy)
    disk = t.map(paths=["ip:fe80::9%again0"])
    name, = (path.split("/")[-1] for path in t.client.glob(f"{disk.client_dir}/paths/*"))
    destroy()
    t.client.wait_for(f"{disk.client_dir}/paths/{name}/state", "disconnected")
    make()
    t.client.wait_for(f"{disk.client_dir}/session_state", "up", PROMPTLY)
    round_trip(disk, 1)
