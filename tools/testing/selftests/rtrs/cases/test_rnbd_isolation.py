# SPDX-License-Identifier: GPL-2.0
"""One stuck disk holds up nothing else, and a forced unmap ends its I/O."""

from dataclasses import replace

from block_devices import Linear, assert_reaches, attach, kernel_name, loop_device, opener_dir
from lab import DEBUG, SINGLE, VERIFY, Fio, Variant, case, ram_disk, wait_for
from lab.exports import Export
from workloads import largest_io, round_trip

DEPTH = 32


def variant(name, blocks=False, **params):
    return Variant(server_params={"sess_queue_depth": DEPTH, **params}, args={"blocks": blocks},
                   name=name)


SUSPENDED = variant("suspended")
SMALL_POOL = variant("small-pool", pool_limit_mb=1)
BLOCKING = variant("blocking", blocks=True)
ON_V2 = variant("v2", protocol="v2")
DEFAULTS = replace(variant("defaults"), server_params={})


def stalling_device(t):
    """A volume to suspend, and the device to export.

    A suspended volume puts requests aside. A loop device on top of it runs out of tags, and then
    blocks whoever submits another.
    """
    volume = Linear(t.server, DEPTH)
    device = volume.dev
    if t.variant.args["blocks"]:
        device = loop_device(t, volume.dev, "--direct-io=on")
        for file, value in ("scheduler", "none"), ("nr_requests", 4), ("nomerges", 2):
            t.server.write(f"/sys/block/{kernel_name(device)}/queue/{file}", value)
    t.defer(volume.resume)
    return volume, device


def wait_until_full(disk):
    depth = int(disk.read("queue/nr_requests"))
    wait_for(lambda: sum(map(int, disk.read("inflight").split())) >= depth, "a full queue")


def fill(disk):
    """More of the largest writes than the disk has tags for."""
    assert disk.write("queue/nomerges", 2) == 0
    count = int(disk.read("queue/nr_requests")) + 4
    job = disk.client.spawn(f"exec dd if=/dev/zero of={disk.dev} count=1 oflag=direct "
                            f"bs={count * largest_io(disk)}")
    wait_until_full(disk)
    return job


def others_go_on(t, healthy, name):
    round_trip(healthy, 4)
    t.client.run(f"sync {healthy.dev}")
    export = Export(t.server, name, ram_disk(t.server, 1))
    third = attach(t, name)
    assert_reaches(t, third, export.device)
    third.unmap()
    export.remove()


@case(SINGLE, kernels=["6.12"], variants=[SUSPENDED, SMALL_POOL, BLOCKING])
@case(SINGLE, kernels=[DEBUG], variants=[SUSPENDED, SMALL_POOL, BLOCKING], soak=True)
def forced_unmap(t):
    volume, device = stalling_device(t)
    Export(t.server, "stuck", device)
    stuck, healthy = attach(t, "stuck"), attach(t, ram_disk(t.server, 4, cache_size=4))
    volume.suspend()
    writer = fill(stuck)
    others_go_on(t, healthy, "third")
    assert writer.running and stuck.read("rnbd/state") == "open"

    stuck.unmap("force")
    assert writer.wait(check=False).status
    others_go_on(t, healthy, "fourth")
    volume.resume()
    wait_for(lambda: not t.server.exists(opener_dir(device)), "the server to close the device")
    assert_reaches(t, attach(t, "stuck"), volume.dev)


@case(SINGLE, kernels=["6.12"], variants=[SUSPENDED, BLOCKING], soak=True)
def revoked_while_stuck(t):
    """The server's administrator may have to wait for the device, but nobody waits for them."""
    volume, device = stalling_device(t)
    export = Export(t.server, "stuck", device)
    stuck, healthy = attach(t, "stuck"), attach(t, ram_disk(t.server, 4))
    volume.suspend()
    writer = fill(stuck)
    revoking = t.server.start_write(f"{export.grant_dirs['any']}/access", "none")
    t.server.wait_for(f"{export.grant_dirs['any']}/access", "none")
    others_go_on(t, healthy, "third")
    volume.resume()
    revoking.result()
    stuck.wait_for("rnbd/cause", "revoked")
    writer.end()


@case(SINGLE, kernels=["6.12"], variants=[SUSPENDED, SMALL_POOL, BLOCKING, ON_V2, DEFAULTS],
      soak=True)
def verified_load(t):
    """The healthy disk is loaded to its own full depth. The stuck one loses nothing."""
    volume, device = stalling_device(t)
    stuck, healthy = t.map(backing=device), t.map()
    depth = int(stuck.read("queue/nr_requests"))
    assert stuck.write("queue/nomerges", 2) == 0
    volume.suspend()
    fio = Fio(t.client, stuck.dev, **{**VERIFY, "bsrange": None, "bs": "32k", "size": "16m",
                                      "iodepth": 2 * depth, "verify_backlog": None})
    wait_until_full(stuck)
    assert t.verify(healthy, iodepth=2 * depth, size="8m")["read"]["io_bytes"] > 0
    others_go_on(t, healthy, "third")
    assert fio.job.running
    volume.resume()
    assert fio.wait()["read"]["io_bytes"] == 16 << 20
