# SPDX-License-Identifier: GPL-2.0
"""A client that stalls must not blame its paths."""

import time

from lab import PAIR, case
from paths import paths_of
from variants import NATIVE, shallow


def loaded(t):
    disk = t.map()
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    return disk, t.start_load(disk, numjobs=2, size="16m", offset_increment="16m",
                              cpus_allowed="0,1", cpus_allowed_policy="split")


def assert_unharmed(t, disk, fio):
    disk.wait_for_io()
    fio.stop()
    assert (seen := [path.outage for path in paths_of(t, disk)]) == [None, None], seen


@case(PAIR, kernels=["6.12"], variants=shallow([NATIVE]))
def paused_machine(t):
    disk, fio = loaded(t)
    for seconds in (0.7, 2, 0.7, 1.2):
        with t.client.qemu.paused():
            time.sleep(seconds)
        disk.wait_for_io()
    assert_unharmed(t, disk, fio)


@case(PAIR, kernels=["6.1"], variants=shallow([NATIVE]))
@case(PAIR, variants=shallow([NATIVE]), soak=True)
def hogged_cpu(t):
    """Linux 6.1 leaves a soft device's work waiting on the CPU that a real-time task has."""
    disk, fio = loaded(t)
    for cpu in (0, 1, 0, 1):
        t.client.attempt(f"/usr/bin/chrt -f 99 /usr/bin/timeout 3 taskset {1 << cpu} "
                         "/usr/bin/chrt -f 90 sh -c 'while :; do :; done'")
        disk.wait_for_io()
    assert_unharmed(t, disk, fio)
