# SPDX-License-Identifier: GPL-2.0
"""A thousand exports, and 256 disks in one session.

The guest's clock counts instructions, so the times are work, and do not vary with the host.
"""

import re

from block_devices import SERVER_CTL, attach
from lab import MAP_DEVICE, SINGLE, Machine, case, ram_disk, say, wait_for
from lab.exports import EXPORTS

SIZES = ((250, 64), (1000, 256))

# How much more each one may cost, when there are four times as many. A square law would give 4.
GROWTH = 1.5

# For each step, whether it is repeated for the disks or else for the exports, and its commands.
STEPS = {
    "export": (False, f"""
        mkdir {EXPORTS}/e$n {EXPORTS}/e$n/grants/all; cd {EXPORTS}/e$n
        echo /dev/ram$n >device; echo any >grants/all/client; echo write >grants/all/access
        echo 1 >enable; cd /"""),
    "map": (True, f"echo sessname=s device_path=e$n >{MAP_DEVICE}"),
    "use": (True, """
        echo disk$n | dd of=/dev/rnbd$((n + 1)) bs=4k conv=sync oflag=direct status=none
        for device in rnbd$((n + 1)) ram$n; do
            [ "$(dd if=/dev/$device bs=4k count=1 iflag=direct status=none)" = disk$n ]
        done"""),
    "unmap": (True, "echo normal >/sys/block/rnbd$((n + 1))/rnbd/unmap_device"),
    "unexport": (False, f"rmdir {EXPORTS}/e$n/grants/all {EXPORTS}/e$n"),
}


def kernel_kib(guest):
    guest.run("echo 3 >/proc/sys/vm/drop_caches\nsleep 1")
    figures = dict(re.findall(r"(\w+): +(\d+)", guest.read("/proc/meminfo")))
    return sum(int(figures[name]) for name in ("Slab", "VmallocUsed", "Percpu", "KernelStack"))


def measure(guest, commands, count):
    """The milliseconds and the KiB that each repetition takes."""
    before = kernel_kib(guest)
    start, end = guest.run(f"read start _ </proc/uptime\nfor n in $(seq 0 {count - 1}); do\n"
                           f"{commands}\ndone\nread end _ </proc/uptime\necho $start $end",
                           timeout=1200).split()
    return (float(end) - float(start)) * 1000 / count, (kernel_kib(guest) - before) / count


@case(SINGLE, kernels=["6.12"], machine=Machine(cpus=1, icount=True), soak=True, timeout=3600)
def in_proportion(t):
    guest = t.client
    guest.run(f"modprobe brd rd_nr={SIZES[-1][0]} rd_size=64 max_part=1")
    attach(t, ram_disk(guest, 1))
    costs = {name: [] for name in STEPS}
    for exports, disks in SIZES:
        for name, (for_disks, commands) in STEPS.items():
            count = disks if for_disks else exports
            ms, kib = measure(guest, commands, count)
            costs[name].append((ms, kib))
            say(f"# {name}, {count} times: {ms:.2f} ms and {kib:.1f} KiB for each")
            if name == "map":
                assert len(guest.glob(f"{SERVER_CTL}/devices/ram*")) == disks
                last = attach(t, f"e{exports - 1}")
                last.unmap()
        wait_for(lambda: not guest.exists(f"{SERVER_CTL}/devices/ram*"), "the devices' release")
    for name, (few, many) in costs.items():
        assert many[0] <= GROWTH * few[0], (name, few, many)
    for name in "export", "map":
        few, many = costs[name]
        assert many[1] <= GROWTH * few[1], (name, few, many)
