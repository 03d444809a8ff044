# SPDX-License-Identifier: GPL-2.0
"""The server comes back with another depth or size, under a disk that was sized for the first."""

from lab import MAINLINE, PAIR, SINGLE, Variant, case
from paths import paths_of
from variants import NATIVE, NATIVE_ON_SIW, V2, quick_case
from workloads import largest_request, round_trip

KIB = 1024


def restart_server(t, disk, **params):
    state = f"/sys/block/{disk.name}/rnbd/state"
    t.client.write(f"/sys/block/{disk.name}/rnbd/hold_timeout_ms", 0)
    for module in ("rnbd-server", "rtrs-server"):
        t.server.rmmod(module)
    t.client.wait_for(state, "closed")
    t.load_server(**params)
    t.client.wait_for(state, "open", 60)
    for path in paths_of(t, disk):
        path.wait_for_state("up", 60)


def shown(t, disk, name):
    return int(t.client.read(f"{disk.client_dir}/{name}"))


def work_hard(t, disk):
    t.verify(disk, iodepth=32, size="1m", bsrange=f"4k-{largest_request(disk)}")
    round_trip(disk, 2)


def start(t, **params):
    t.load_server(**params)
    t.load_client()
    return t.map()


@case(PAIR, kernels=["6.12"], variants=[Variant(server=MAINLINE, name="mainline")], load=None)
@quick_case(SINGLE, [NATIVE, V2], load=None)
def other_depth(t):
    """A session uses what the server has, up to what it began with."""
    disk = start(t, sess_queue_depth=32)
    for depth, used in ((3, 3), (64, 32), (1, 1)):
        restart_server(t, disk, sess_queue_depth=depth)
        assert shown(t, disk, "queue_depth") == used
        work_hard(t, disk)


@quick_case(PAIR, [NATIVE], load=None)
def failover_with_few_slots(t):
    """Requests that wait for a slot survive the loss of a path, and fail with the session."""
    disk = start(t, sess_queue_depth=32)
    restart_server(t, disk, sess_queue_depth=4)
    fio = t.start_load(disk, iodepth=32)
    for path in paths_of(t, disk):
        path.bounce()
        disk.wait_for_io()
    t.server.rmmod("rnbd-server")
    assert "Input/output error" in fio.job.wait(60, check=False).stderr
    assert shown(t, disk, "oldest_request_ms") == 0


@case(SINGLE, variants=[NATIVE_ON_SIW], load=None, soak=True)
@quick_case(SINGLE, [NATIVE, V2], load=None)
def other_size(t):
    """The server keeps the size that a returning session has been promised."""
    disk = start(t, sess_queue_depth=32)
    restart_server(t, disk, sess_queue_depth=32, max_chunk_size=32 * KIB)
    assert largest_request(disk) == 124 * KIB
    work_hard(t, disk)
    assert largest_request(newcomer := t.map("new")) == 28 * KIB
    newcomer.unmap()

    restart_server(t, disk, sess_queue_depth=32, max_chunk_size=256 * KIB)
    work_hard(t, disk)
    assert largest_request(further := t.map(paths=[])) == 252 * KIB
    round_trip(further, 2)


@case(PAIR, kernels=["6.12"], variants=[Variant(server=MAINLINE, name="mainline")], load=None)
def smaller_mainline(t):
    """It cannot be asked for more. The log says so, and the disk takes the new limit."""
    disk = start(t, sess_queue_depth=32)
    mark = t.client.mark()
    restart_server(t, disk, sess_queue_depth=32, max_chunk_size=32 * KIB)
    assert any("only 28672 bytes" in line and "max_sectors_kb" in line
               for line in t.client.dmesg(mark))
    assert largest_request(disk) == shown(t, disk, "max_io_size") == 28 * KIB
    work_hard(t, disk)

    restart_server(t, disk, sess_queue_depth=32)
    assert largest_request(disk) == 124 * KIB
    work_hard(t, disk)
