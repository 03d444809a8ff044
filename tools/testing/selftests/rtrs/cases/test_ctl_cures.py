# SPDX-License-Identifier: GPL-2.0
"""Real faults between two Debian systems: the doctor names each, and its advice cures it.

A fault's steps are "machine:cause", in the order in which an administrator meets them. Each
must be the first thing that its machine's doctor says. The commands that it prints are then
typed, as they are. A fault yields once it has struck; what follows is what the advice asks
for in words, such as mending a cable. The cure must outlast a reload of both ends.
"""

import inspect
import re
import shlex
import time
from functools import partial

from lab import HOST, case, wait_for
from lab.ctl import GuestCtl
from lab.link import MTU
from live_ctl import SECRET
from prometheus import dashboard_queries, watching
from storage_pair import PATIENCE, outcomes, stop_rtrs, storage_pair, typed

VOLUME, OTHER, LINK = "/dev/vg0/volume1", "/dev/vg0/other", "/dev/store-volume1"
DISK, CONFIG = "/dev/rtrs/data", "/etc/rtrs/rtrs.conf"
KEY = "key = db1:2026 db1.key\n"
GRANT = "grant = db1 write\n"
EXPORT = f"[export volume1]\ndevice = {LINK}\n{GRANT}"
FILES = {
    "server": f"[server]\nsess_queue_depth = 32\n{KEY}{EXPORT}",
    "client": "[session db1]\npath = 192.0.2.1\npath = 198.51.100.1\nheartbeat_timeout_ms = 10000\n"
              f"{KEY}[disk data]\nsession = db1\ndevice = volume1\n",
}
KEYLESS = {KEY: "allow = any\n", GRANT: "grant = any write\n"}

# The words in capitals that the doctor leaves to its reader.
CAPITALS = {"DEVICE": VOLUME, "CLIENT": "db1"}

# An emulator that is kept from running makes a path slow, and makes rxe resend.
NOISE = {"slow_path", "packet_loss"}
PENDING_NOISE = {"client:RtrsPathSlow", "server:RtrsPathSlow"}

# Longer than the "for" of each critical alert.
QUIET_SECONDS = 75

STEPS = {}


class Installed(GuestCtl):
    def spawn(self, *words):
        return self.guest.spawn("exec " + shlex.join(map(str, ["rtrsctl", *words])))


def present(guest):
    return [found for found in Installed(guest).findings(f"--{guest.name}", "--since=0", "-i0")
            if found["cause"] not in NOISE]


def configure(guest, changes=None, secret=SECRET):
    text = FILES[guest.name]
    for old, new in (changes or {}).items():
        assert old in text, old
        text = text.replace(old, new)
    guest.create(CONFIG, text)
    guest.run(f"umask 077\necho {secret} > /etc/rtrs/db1.key")


def start(guest, changes=None, secret=SECRET):
    configure(guest, changes, secret)
    guest.run(f"systemctl start rtrs-{guest.name}", PATIENCE)


def is_up(t):
    states = t.client.glob("/sys/class/rtrs-client/db1/paths/*/state")
    return (t.client.exists(DISK) and
            t.client.attempt("cat /sys/block/rnbd*/rnbd/detailed_state " + " ".join(states))
            .stdout.split() == ["open", "connected", "connected"])


def up(t, server=None, client=None):
    start(t.server, server)
    start(t.client, client)
    wait_for(lambda: is_up(t), "the disk and both paths", PATIENCE, poll=0.5)


def mounted(t, **changes):
    up(t, **changes)
    t.client.run(f"mount {DISK} /mnt\nsync")


def check_health(t):
    """It is the right disk, it takes writes, and neither doctor has anything to say."""
    wait_for(lambda: is_up(t), "the disk and both paths", PATIENCE, poll=0.5)
    t.client.run(f"mountpoint -q /mnt || mount {DISK} /mnt\n"
                 "dd if=/mnt/proof of=/mnt/copy bs=64k iflag=direct oflag=direct conv=fsync\n"
                 "dd if=/mnt/copy bs=64k iflag=direct | cmp - /usr/bin/dash\numount /mnt", PATIENCE)
    wait_for(lambda: not any(map(present, t.guests)), "both doctors to be silent", 30, poll=1)


def reset(t):
    for link in t.links:
        link.heal()
    t.server.run(f"dmsetup resume {VOLUME}\nblockdev --setrw {VOLUME}\nln -sfn {VOLUME} {LINK}")
    stop_rtrs(t)
    for link in t.links:
        t.client.write(f"/sys/class/net/{link.client.netdev}/mtu", MTU)
        link.client.provide(link.client.driver)


def diagnosis(t, step):
    """Wait until the doctor puts this cause first. Returns its commands for that cause."""
    machine, cause = step.split(":")

    def named():
        findings = present(getattr(t, machine))
        return findings if findings and findings[0]["cause"] == cause else None

    findings = wait_for(named, f"the {machine}'s doctor to name {cause}", PATIENCE, poll=1)
    return list(dict.fromkeys(line for found in findings if found["cause"] == cause
                              for line in (found["commands"] or "").splitlines()))


def follow(t, lines, later_steps):
    for line in lines:
        print(f"#     {line}")
        machine, command = line.split("# ", 1)
        if command == "rtrsctl doctor":
            assert any(step.startswith(machine) for step in later_steps), line
        elif command.startswith("ping "):
            assert getattr(t, machine).attempt(command).status == 1, "the ping must fail too"
        else:
            typed(getattr(t, machine),
                  re.sub("|".join(CAPITALS), lambda word: CAPITALS[word[0]], command), t.server)


def check_alerts(t, alerts):
    """The first must fire, and none but these may. With no names, none may even be pending."""
    with watching(t) as prometheus:
        if alerts:
            wait_for(lambda: alerts[0] in prometheus.alerts("firing"), alerts[0], 180, poll=1)
        else:
            wait_for(lambda: prometheus.query("count_over_time(up[1m]) > 4"), "more scrapes")
            assert prometheus.alerts("pending") <= PENDING_NOISE, prometheus.alerts("pending")
        fired = prometheus.alerts("firing")
    print(f"#     Prometheus fired {', '.join(sorted(fired)) or 'nothing'}")
    assert fired <= set(alerts), fired


def suffer(function, steps, alerts, t):
    reset(t)
    by_hand = function(t)
    if inspect.isgenerator(by_hand):
        next(by_hand)
    for number, step in enumerate(steps):
        lines = diagnosis(t, step)
        print(f"#     {step}")
        if not number and alerts is not None:
            check_alerts(t, alerts.split())
            lines = diagnosis(t, step)
        follow(t, lines, steps[number + 1:])
    if inspect.isgenerator(by_hand):
        next(by_hand, None)
    wait_for(lambda: is_up(t), "the cure", PATIENCE, poll=0.5)
    t.each(lambda guest: guest.run(f"systemctl reload rtrs-{guest.name}", PATIENCE))
    t.client.run("rtrsctl path reconnect db1 192.0.2.1")
    check_health(t)


def fault(steps, alerts=None):
    def register(function):
        STEPS[function.__name__] = partial(suffer, function, steps.split(), alerts)
    return register


def a_healthy_pair(t):
    """Under load no alert fires, and the dashboard has data, but for its panels of errors."""
    reset(t)
    up(t)
    t.each(lambda guest: guest.run("rtrsctl histogram db1 on"))
    load = t.client.spawn(f"exec fio --name=load --filename={DISK} --direct=1 --rw=randread "
                          "--rate_iops=10 --time_based --runtime=1h")
    try:
        with watching(t) as prometheus:
            time.sleep(QUIET_SECONDS)
            assert not prometheus.query("min_over_time(up[1h]) == 0")
            assert not prometheus.alerts("firing"), prometheus.alerts("firing")
            assert prometheus.alerts("pending") <= PENDING_NOISE, prometheus.alerts("pending")
            empty = [query for query in dashboard_queries() if not prometheus.query(query)]
    finally:
        load.kill(15)
        load.wait(check=False)
    assert all(query.endswith("> 0") for query in empty), empty
    check_health(t)


STEPS["a_healthy_pair"] = a_healthy_pair


@fault("server:wrong_key client:wrong_key",
       "server:RtrsClientRefused client:RtrsSessionDown client:RtrsDiskMissing")
def wrong_key(t):
    start(t.server)
    start(t.client, secret="ab" * 32)


@fault("server:no_key client:no_key")
def no_key(t):
    start(t.server)
    start(t.client, {KEY: ""})


@fault("client:wrong_key")
def key_rotated_without_the_client(t):
    up(t)
    t.server.run("rtrsctl key rotate db1\nrtrsctl key rotate --force db1")


@fault("client:not_allowed server:not_allowed")
def second_link_not_allowed(t):
    start(t.server, {KEY: f"{KEY}allow = 192.0.2.0/24\n"})
    start(t.client)


@fault("client:no_listener",
       "client:RtrsDiskHolding client:RtrsSessionDown server:RtrsExportUnavailable")
def server_stopped(t):
    mounted(t)
    t.server.run("systemctl stop rtrs-server", PATIENCE)


@fault("client:not_started")
def client_never_started(t):
    start(t.server)
    configure(t.client)


@fault("client:server_closed")
def server_closed(t):
    start(t.server)
    t.server.run("rtrsctl set closed=1")
    start(t.client)


@fault("client:limit_reached server:limit_reached")
def too_many_paths(t):
    start(t.server, {KEY: f"{KEY}max_paths = 1\n"})
    start(t.client)


@fault("client:fallback", "client:RtrsProtocolFallback")
def server_set_to_v2(t):
    up(t, KEYLESS | {KEY: "allow = any\nprotocol = v2\n"}, {KEY: ""})


@fault("client:evicted")
def evicted(t):
    up(t)
    t.server.run("rtrsctl evict db1")


@fault("client:deliberate")
def path_disconnected(t):
    up(t)
    t.client.run("rtrsctl path disconnect db1 198.51.100.1")


@fault("client:drained server:drained", "")
def drain_forgotten_on_the_server(t):
    up(t)
    t.server.run("rtrsctl drain 198.51.100.0/24")


@fault("client:drained")
def drain_forgotten_on_the_client(t):
    start(t.server)
    start(t.client, {"[session": "[client]\ndrained = 198.51.100.1\n[session"})


@fault("client:not_exported server:no_export")
def no_export(t):
    start(t.server, {EXPORT: ""})
    start(t.client)


@fault("client:not_exported server:no_grant")
def no_grant(t):
    start(t.server, {GRANT: ""})
    start(t.client)


@fault("client:read_only_grant")
def read_only_grant(t):
    start(t.server, {GRANT: "grant = db1 read\n"})
    start(t.client)


@fault("client:read_only_device server:read_only_device")
def read_only_device(t):
    t.server.run(f"blockdev --setro {VOLUME}")
    start(t.server)
    start(t.client)


@fault("client:device_in_use server:device_in_use")
def mounted_on_the_server(t):
    t.server.run(f"mount {VOLUME} /mnt")
    start(t.server)
    start(t.client)


@fault("client:has_writer server:has_writer")
def another_writer(t):
    """The server's own machine is the other client."""
    start(t.server)
    t.server.run("rtrsctl grant volume1 db2\n"
                 "rtrsctl key print db2 | rtrsctl map --key - volume1 192.0.2.1", PATIENCE)
    start(t.client)


@fault("client:not_exported server:export_no_device")
def device_has_moved(t):
    start(t.server)
    t.server.run(f"rm {LINK}")
    start(t.client)


@fault("client:export_paused")
def export_paused(t):
    mounted(t)
    t.server.write("/sys/kernel/config/rnbd/exports/volume1/enable", 0)


@fault("client:disk_withdrawn")
def grant_revoked(t):
    mounted(t)
    t.server.run("rtrsctl revoke volume1 db1")


@fault("client:disk_changed", "client:RtrsDiskFailed")
def swapped_disk(t):
    mounted(t)
    t.server.run(f"ln -sfn {OTHER} {LINK}\nsystemctl restart rtrs-server", PATIENCE)


@fault("client:disk_no_record")
def records_lost(t):
    mounted(t)
    t.server.run("systemctl stop rtrs-server\nrm /var/lib/rnbd/*\nsystemctl start rtrs-server",
                 PATIENCE)


@fault("client:stalled_backend server:stalled_backend")
def volume_suspended(t):
    up(t)
    t.server.run(f"dmsetup suspend {VOLUME}")
    t.client.spawn(f"dd if={DISK} of=/dev/null bs=4k count=1 iflag=direct")


@fault("client:no_device")
def rdma_device_gone(t):
    up(t)
    t.links[1].client.delete_device()


@fault("client:large_frames")
def link_drops_large_frames(t):
    """The link stays as it is: the advice makes the client's frames fit."""
    up(t)
    t.client.run("rtrsctl set --session db1 mpath_policy=round-robin")
    for end in t.links[1].ends:
        t.links[1].lose_large_packets(end)
    load = t.client.spawn(f"while dd if={DISK} of=/dev/null bs=64k count=4 iflag=direct; do\n"
                          "sleep 1\ndone")
    yield
    assert load.running, load.errors()
    load.end()
    path = f"/sys/class/rtrs-client/db1/paths/{t.links[1].path()}"
    t.client.run(f"rtrsctl drain 192.0.2.1\ndd if={DISK} of=/dev/null bs=64k count=8 iflag=direct\n"
                 f"grep -x up {path}/detailed_state\nrtrsctl undrain all", PATIENCE)


@fault("client:link_cut", "client:RtrsRedundancyLost")
def link_cut(t):
    up(t)
    t.links[1].cut()
    yield
    t.links[1].heal()


@fault("client:link_down")
def cable_pulled(t):
    up(t)
    t.links[1].unplug(t.links[1].client)
    yield
    t.links[1].heal()


@case(HOST, soak=True)
def faults(_):
    with storage_pair() as t:
        t.server.run(f"lvcreate -qL 32M -n other vg0\nlvcreate -qL 32M -n volume1 vg0\n"
                     f"mkdir /run/files\ncp /usr/bin/dash /run/files/proof\n"
                     f"mkfs.ext4 -q {OTHER}\nmkfs.ext4 -qd /run/files {VOLUME}", PATIENCE)
        yield from outcomes(t, STEPS)
