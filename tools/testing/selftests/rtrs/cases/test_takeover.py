# SPDX-License-Identifier: GPL-2.0
"""A disk changes hands only when its holder is gone, or an administrator says so."""

import errno
from dataclasses import replace

from access import configure, parameter, secret_of, share_key
from diagnostics import SERVER, counts, recent_drops
from lab import MAINLINE, PAIR, Variant, case, wait_for
from lab.rnbd import map_disk
from paths import paths_of
from variants import NATIVE, V2, quick_case, shallow
from workloads import round_trip


def rnbd_state(disk):
    return f"/sys/block/{disk.name}/rnbd/state"


@quick_case(PAIR, shallow([NATIVE]))
def cloned_machine(t):
    """The clone runs beside the server, with the key and the session name of the first."""
    link = t.links[0]
    share_key(t, "vm:1")
    configure(t, "client", auth_keys="vm:1")
    disk = t.map(paths=[link])
    t.server.insmod("rtrs-client", auth_keys="vm:1")
    t.server.insmod("rnbd-client")
    t.server.run(f"echo {secret_of('vm:1')} | "
                 f"keyctl padd rtrs vm:1 $(cat {parameter('client', 'keyring')})")

    def assert_clone_refused():
        try:
            map_disk(t.server, disk.session, [t.links[1].server.address()], disk.backing)
        except OSError:
            assert recent_drops(t.server)[0][2] == "name_in_use"
        else:
            raise AssertionError("the clone has taken the disk")

    link.cut()
    assert_clone_refused()
    t.server.write(f"{disk.server_path(link)}/disconnect", 1)
    t.server.wait_for(f"{disk.server_dir}/session_state", "resuming")
    assert_clone_refused()
    link.heal()
    round_trip(disk, 1)


@quick_case(PAIR, shallow([replace(NATIVE, args={"cut": cut}, name=name)
                           for name, cut in (("heard", False), ("unheard", True))] + [V2]))
def eviction_holds(t):
    """The client stops trying, until its administrator tells it to."""
    disk = t.map(paths=t.links[:1])
    path, _ = paths_of(t, disk)
    if t.variant.args.get("cut"):
        path.link.cut()
    t.server.write(f"{disk.server_dir}/evict", 1)
    path.link.heal()
    t.client.wait_for(f"{disk.client_dir}/evicted", "1", 40)
    t.client.wait_for(rnbd_state(disk), "closed")
    path.wait_for_state("waiting")
    attempts = t.client.read(f"{path.client_dir}/stats/reconnects")

    # News of a link would start the attempts over.
    path.link.unplug()
    path.link.heal()
    assert t.client.write_errno(f"{disk.client_dir}/add_path",
                                t.links[1].path()) == errno.ECONNRESET
    assert t.client.read(f"{path.client_dir}/stats/reconnects") == attempts
    assert not t.server.exists(disk.server_dir)

    t.client.write(f"{path.client_dir}/reconnect", 1)
    t.client.wait_for(rnbd_state(disk), "open")
    round_trip(disk, 1)


@case(PAIR, kernels=["6.12"], variants=shallow([Variant(client=MAINLINE, name="mainline")]),
      soak=True)
def eviction_holds_for_mainline(t):
    """It tries again after 30 s."""
    disk = t.map(paths=t.links[:1])
    t.server.write(f"{disk.server_dir}/evict", 1)
    wait_for(lambda: counts(t.server, f"{SERVER}/drops")["evicted"] > 1, "its next attempt", 60)
    assert t.client.read(rnbd_state(disk)) == "closed\n"
    disk.unmap()
    round_trip(t.map(paths=t.links[:1], backing=disk.backing), 1)
