# SPDX-License-Identifier: GPL-2.0
"""A map that fails for a common mistake leaves its cause and its cure in the kernel's log."""

import errno

from block_devices import SHALLOW
from lab import MAP_DEVICE, SINGLE, ram_disk
from lab.exports import Export
from variants import quick_case


@quick_case(SINGLE, [SHALLOW])
def mistakes(t):
    server, locked = t.links[0].server.address(), ram_disk(t.server, 1)
    t.server.run(f"blockdev --setro {locked}")
    Export(t.server, "locked", locked)
    Export(t.server, "readable", locked, {"any": "read"})
    t.client.run("ip link add plain0 up type dummy\nip address add 203.0.113.2/24 dev plain0")
    t.defer(t.client.run, "ip link delete plain0")

    for path, name, error, words in (
            ("ip:198.18.0.1", "any", errno.ENETUNREACH, "no route leads to the server; check"),
            ("ip:203.0.113.1", "any", None, "its interface has no RDMA device; see rdma link"),
            (f"ip:192.0.2.99@{server}", "any", errno.EADDRNOTAVAIL, "not an address of this"),
            ("storage1", "any", errno.EPROTONOSUPPORT, "only rtrsctl takes host names"),
            (server, "locked", errno.EROFS, "the device is read-only, so use access_mode=ro"),
            (server, "readable", errno.EACCES, "only to read, so use access_mode=ro")):
        mark = t.client.mark()
        seen = t.client.write_errno(MAP_DEVICE, f"sessname=s path={path} device_path={name}")
        log = t.client.dmesg(mark)
        assert seen and seen == (error or seen), (path, name, seen)
        assert any(words in line for line in log), (path, name, log)
