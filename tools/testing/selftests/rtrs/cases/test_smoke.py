# SPDX-License-Identifier: GPL-2.0
"""The shortest way from nothing to verified data, on every kernel."""

from lab import ALL_KERNELS, NEWEST, PAIR, SINGLE, case


def carries_data(t):
    disk = t.map()
    for link in t.links:
        assert t.client.read(f"{disk.client_path(link)}/state") == "connected\n"
    report = t.verify(disk)
    assert report["read"]["io_bytes"] == report["write"]["io_bytes"] > 0
    disk.unmap()


@case(SINGLE, kernels=ALL_KERNELS)
def one_guest(t):
    carries_data(t)


@case(PAIR, kernels=[NEWEST, "6.12", "6.1"])
def two_guests(t):
    carries_data(t)
