# SPDX-License-Identifier: GPL-2.0
"""rt_debug_bitmap: what each bit shows, how it is written, and changing it under load."""

import errno
import re

from diagnostics import TRACING, clear_trace, events, logged_events, read_trace
from lab import MAP_DEVICE, RXE, SINGLE, SIW, case, ram_disk, wait_for
from paths import paths_of
from peers import outcome
from variants import ANY_ON_SIW, NATIVE_CLIENT, V2_CLIENT, by_hand, quick_case
from workloads import Loop

BITMAP = "/sys/module/rtrs_core/parameters/rt_debug_bitmap"

FEATURES = {
    "err": (0x1, "async_error path_drop refuse"),
    "err_ext": (0x2, "wc_error"),
    "cm": (0x8, "path_up path_drop refuse resume"),
    "cm_ext": (0x10, "cm_event handshake connection path_state sess_state"),
    "cm_ext_p": (0x20, "heartbeat reconnect_timer"),
    "act_bnd": (0x80, "port_event suspect resume failover failback"),
    "act_bnd_ext": (0x100, "req_failover path_choice srv_repeat"),
    "rcv": (0x800, "wc_receive reply req_confirm srv_request"),
    "rcv_ext": (0x1000, "post_recv post_recvs credits"),
    "snd": (0x4000, "req_submit marshal srv_answer"),
    "snd_ext": (0x8000, "post_send wc_send"),
    "mr": (0x20000, "mr_map mr_fastreg mr_reminv mr_localinv mr_dereg mr_unmap"),
}
BITS = {name: (value, set(names.split())) for name, (value, names) in FEATURES.items()}
EVERY_EVENT = set().union(*(names for _, names in BITS.values()))
OF_CLIENT = set("""reconnect_timer failover failback req_failover path_choice reply req_confirm
                   req_submit marshal""".split())
OF_SERVER = {"refuse", "srv_repeat", "srv_request", "srv_answer"}
BITS |= {
    "client": (0x200000, OF_CLIENT),
    "server": (0x400000, OF_SERVER),
    "core": (0x100000, EVERY_EVENT - OF_CLIENT - OF_SERVER),
    "rdma_ib": (0x800000, EVERY_EVENT),
    "rdma_iw": (0x4000000, EVERY_EVENT),
}

# What a native session on a sound device does not raise when it loses a path.
NOT_CAUSED = {"async_error", "port_event", "mr_localinv", "suspect", "resume", "sess_state"}
# These come by a timer or by luck, so only their own feature's bit waits for them.
OCCASIONAL = {"connection", "heartbeat", "mr_dereg", "srv_repeat"}

OTHER_TRANSPORT = {RXE: "rdma_iw", SIW: "rdma_ib"}


def enabled_events(guest):
    return set(re.findall(r"^rtrs:rtrs_(\w+)$", guest.read(f"{TRACING}/set_event"), re.MULTILINE))


class Turmoil:
    """Verified I/O to a slow disk, so that requests are in flight whenever a path is dropped."""

    def __init__(self, t):
        self._t = t
        self.disk = t.map(backing=ram_disk(t.server, irqmode=2, completion_nsec=300_000_000))
        self.fio = t.start_load(self.disk, iodepth=4, bsrange="20k-36k", verify_backlog=4)
        self._path = paths_of(t, self.disk)[0]

    def stir(self):
        """Drop a path, bring it back, and have its duplicate refused."""
        self._path.bounce()
        error = self._t.client.write_errno(f"{self.disk.client_dir}/add_path", self._path.name)
        assert error == errno.EEXIST, error
        self.disk.wait_for_io(1)


def shows(t, turmoil, value, allowed, in_trace, in_log):
    """Stir until the trace and the log have these events. Returns those of the log."""
    t.client.write(BITMAP, value)
    assert (enabled := enabled_events(t.client)) == allowed, enabled ^ allowed
    clear_trace(t.client)
    mark = t.client.mark()
    for _ in range(20):
        turmoil.stir()
        logged = {event.name for event in logged_events(t.client, mark)}
        if logged >= in_log:
            break
    t.client.write(BITMAP, 0)
    traced = {event.name for event in events(read_trace(t.client))}
    assert in_trace <= traced <= allowed, (in_trace - traced, traced - allowed)
    assert in_log <= logged <= allowed, (in_log - logged, logged - allowed)
    return logged


def bit_shows_its_events(t, turmoil, name):
    value, names = BITS[name]
    caused = names - NOT_CAUSED - (set() if name in FEATURES else OCCASIONAL)
    if name == OTHER_TRANSPORT[t.variant.driver]:
        logged = shows(t, turmoil, value, names, {"path_up", "req_submit"}, set())
        assert not logged, logged
    else:
        shows(t, turmoil, value, names, caused, caused)


def zero_is_silent(t, turmoil):
    """Only the lines that are always logged may appear: those of drops and refusals."""
    mark = t.client.mark()
    shows(t, turmoil, 0, set(), set(), set())
    lines = [line for line in t.client.dmesg(mark) if line.startswith("rtrs")
             and not re.search("path dropped|connect refused", line)]
    assert not lines, lines


@case(SINGLE, variants=by_hand([ANY_ON_SIW]))
@quick_case(SINGLE, by_hand([NATIVE_CLIENT]))
def each_bit(t):
    # The trace buffer has its least size until tracefs is used, which a module cannot change.
    t.client.write(f"{TRACING}/buffer_size_kb", 1024)
    turmoil, label = Turmoil(t), f"debug_bitmap.each_bit:{t.variant.label}"
    for name in BITS if t.variant.driver == RXE else OTHER_TRANSPORT.values():
        yield outcome(f"{label}:{name}", bit_shows_its_events, t, turmoil, name)
    zero_is_silent(t, turmoil)
    turmoil.fio.stop()


@case(SINGLE, variants=by_hand([V2_CLIENT, NATIVE_CLIENT]))
def flipping(t):
    turmoil, mark = Turmoil(t), t.client.mark()
    loop = Loop(t.client, f"for bits in all 0 mr,cm 0; do echo $bits >{BITMAP}; done")
    wait_for(lambda: turmoil.stir() or
             sum(event.name == "path_up" for event in logged_events(t.client, mark)) >= 3,
             "paths to come up while their bit is set")
    loop.stop()
    turmoil.fio.stop()
    assert not enabled_events(t.client)


SPELLINGS = {"0x9": 9, "9": 9, "err,cm": 9, "cm\n": 8, "0X20000\n": 0x20000, "010": 10,
             "mr,0x1": 0x20001, "0xffffffff": 0xffffffff, "4294967295": 0xffffffff, "0": 0}
REFUSED = ["bogus", "err,bogus", "er", "errors", "0x4", "0x80000000", "0x7fffffff", "0x100000000",
           "-1", "1x", "\n"]


@case(SINGLE, load=None)
def spellings(t):
    guest = t.client
    try:
        guest.insmod("rtrs-core", rt_debug_bitmap="err,bogus")
    except OSError as error:
        assert error.errno == errno.EINVAL, error
    assert not guest.exists(BITMAP)
    guest.insmod("rtrs-core")
    assert guest.read(BITMAP) == "0\n" and not enabled_events(guest)
    guest.rmmod("rtrs-core")

    guest.insmod("rtrs-core", rt_debug_bitmap="err,cm")
    for text in REFUSED:
        assert guest.write_errno(BITMAP, text) == errno.EINVAL, text
        assert guest.read(BITMAP) == "9\n", text
    assert enabled_events(guest) == BITS["err"][1] | BITS["cm"][1]
    t.load()
    mark = guest.mark()
    assert guest.write_errno(MAP_DEVICE,
                             f"sessname=s dest_port=1 path={t.links[0].path()} device_path=/any")
    assert [event.name for event in logged_events(guest, mark)] == ["path_drop"]

    guest.unload()
    guest.insmod("rtrs-core")
    for text, value in {**SPELLINGS, **{name: bit for name, (bit, _) in BITS.items()}}.items():
        guest.write(BITMAP, text)
        assert guest.read(BITMAP) == f"{value}\n", text
