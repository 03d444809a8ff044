# SPDX-License-Identifier: GPL-2.0
"""The counters of both ends equal the I/O that was done."""

from lab import SINGLE, case
from paths import Stats, stats
from variants import PROTOCOLS, shallow
from workloads import caching_disk, largest_request

# RNBD's user message, which counts among a request's bytes.
MESSAGE = 32


@case(SINGLE, variants=shallow(PROTOCOLS))
def exact(t):
    disk = t.map(backing=caching_disk(t))
    client_paths = [disk.client_path(link) for link in t.links]
    server_paths = [disk.server_path(link) for link in t.links]
    t.client.write(f"{disk.client_dir}/mpath_policy", "round-robin")
    for client_path, server_path in zip(client_paths, server_paths):
        t.client.write(f"{client_path}/stats/reset_all", 1)
        t.server.write(f"{server_path}/stats/rdma", 1)

    # From both CPUs at once. A flush is a read without data, and a discard a write.
    # Busybox's dd does no direct I/O in blocks smaller than a page.
    largest = largest_request(disk)
    t.client.run(f"taskset 1 /usr/bin/dd if={disk.dev} of=/dev/null bs=512 count=40 "
                 "iflag=direct &\n"
                 f"taskset 2 dd if=/dev/zero of={disk.dev} bs={largest} count=5 seek=1 "
                 "oflag=direct conv=fsync\n"
                 f"taskset 2 dd if={disk.dev} of=/dev/null bs=4k count=9 iflag=direct\n"
                 f"wait $!\nbusybox blkdiscard -l 4096 {disk.dev}")
    reads, writes = [512] * 40 + [4096] * 9 + [0], [largest] * 5 + [0]
    done = Stats(len(reads), sum(reads) + MESSAGE * len(reads),
                 len(writes), sum(writes) + MESSAGE * len(writes))

    assert (seen := stats(t.client, *client_paths)) == done, (seen, done)
    for client_path, server_path in zip(client_paths, server_paths):
        assert stats(t.client, client_path) == stats(t.server, server_path)
        left, arrived = (sum(map(int, t.client.read(f"{client_path}/stats/{name}").split()))
                         for name in ("cpu_migration_from", "cpu_migration_to"))
        assert left == arrived
