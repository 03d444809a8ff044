# SPDX-License-Identifier: GPL-2.0
"""The lab's own instruments: a fault that does not bite would make other tests pass."""

from lab import MAINLINE, PAIR, VERIFY, Fio, Variant, case, ram_disk, wait_for

# These cases test no RTRS, and so need not wait for ours to build.
ANY_STACK = [Variant(MAINLINE, MAINLINE, name="self")]


def round_trip_ms(t, address):
    """None if there is no answer."""
    result = t.client.attempt(f"ping -c 1 -W 2 {address}")
    return None if result.status else float(result.stdout.split("time=")[1].split()[0])


@case(PAIR, kernels=["6.12"], variants=ANY_STACK, load=None)
def faults_bite_and_heal(t):
    link, other = t.links
    for fault in (lambda: link.cut(to=link.server), lambda: link.cut(to=link.client),
                  lambda: link.lose(100), link.unplug):
        fault()
        assert round_trip_ms(t, link.server.ip4) is None
        assert round_trip_ms(t, other.server.ip6) is not None
        link.heal()
        wait_for(lambda: round_trip_ms(t, link.server.ip4), "the link to heal")
    link.delay(300)
    assert round_trip_ms(t, link.server.ip4) >= 600


@case(variants=ANY_STACK, load=None)
def fio_notices_wrong_data(t):
    device = ram_disk(t.server, 4)
    job = {**VERIFY, "size": "1m", "verify_backlog": None}
    Fio(t.server, device, **job).wait()
    t.server.run(f"dd if=/dev/urandom of={device} bs=4k seek=9 count=1 oflag=direct")
    result = Fio(t.server, device, **job, verify_only=1).job.wait(check=False)
    assert result.status and "verify" in result.stdout + result.stderr, result
