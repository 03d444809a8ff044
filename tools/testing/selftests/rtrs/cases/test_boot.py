# SPDX-License-Identifier: GPL-2.0
"""The units, the udev rule and rtrs.conf, on Debian systems that reboot.

Boots are slow, so these are stories, in which each step leaves what the next one needs.
"""

import re
import time
from contextlib import contextmanager

from installed import bare_image, blocks, built, install_tools, install_without_dkms
from lab import HOST, RELEASED, ROOT, UNTIL_STOPPED, VERIFY, Fio, Outcome, Variant, case, wait_for
from lab.ctl import Status
from lab.debian import install
from lab.exports import counters
from lab.stack import get_stack, released_source
from lab.system import DATA_DISK, systems
from live_ctl import SECRET
from prometheus import samples

CONFIG = "/etc/rtrs/rtrs.conf"
POLICY = "/sys/module/rtrs_server/parameters"
MOUNT = "/srv/data"
PATIENCE = 240
SERVER_MODULES = ("rtrs_core", "rtrs_server", "rnbd_server")

SERVER = """
[export volume1]
device = /dev/disk/by-id/virtio-SPARE
grant = db1 write

[server]
allow = 192.0.2.0/24 identity=db1
allow = 198.51.100.0/24 identity=db1
require_auth = yes
key = db1:2026 db1.key
"""

# The first session's server never answers. The second would wait an hour for its own.
CLIENT = """
[session absent]
path = 192.0.2.77

[disk never]
session = absent
device = volume1

[session db1]
path = 192.0.2.1
path = 198.51.100.1
key = db1:2026 db1.key
heartbeat_timeout_ms = 3600000
resume_timeout_ms = 3600000

[disk data]
session = db1
device = volume1
"""

# One Linux partition, of 128 MiB from 1 MiB on.
PARTITION_TABLE = (bytes(450) + b"\x83" + bytes(3) + (2048).to_bytes(4, "little") +
                   (262144).to_bytes(4, "little") + bytes(48) + b"\x55\xaa")


def mounted(t):
    return not t.client.attempt(f"mountpoint -q {MOUNT}").status


def paths_up(t):
    return sorted(state.split("/")[-2]
                  for state in t.client.glob("/sys/class/rtrs-client/db1/paths/*/state")
                  if t.client.read(state) == "connected\n")


def add_data(t, name, sync="sync"):
    """Write a file, whose checksum goes to the client's own disk."""
    t.client.run(f"head -c 1M /dev/urandom > {MOUNT}/{name}\n"
                 f"sha256sum {MOUNT}/{name} >> /root/sums\n{sync}")


def check_data(t):
    wait_for(lambda: mounted(t), "the disk to be mounted", PATIENCE)
    t.client.run("echo 1 > /proc/sys/vm/drop_caches\nsha256sum -c /root/sums")


def set_fstab(t, options):
    t.client.create("/etc/fstab", f"/dev/rtrs/data-part1 {MOUNT} ext4 {options} 0 2\n")
    t.client.run("systemctl daemon-reload")


def disk(t):
    """Its directory in sysfs."""
    return "/sys/block/" + t.client.run("basename $(realpath -e /dev/rtrs/data)").strip()


def links_to(t, device, directory):
    return t.client.run(f"udevadm settle\nfind -L {directory} -samefile {device} | sort",
                        PATIENCE).split()


def disk_stats(t):
    return counters(t.client, f"{disk(t)}/rnbd/stats")


def wait_until_held(t):
    wait_for(lambda: t.client.read(f"{disk(t)}/rnbd/detailed_state") == "holding\n",
             "the disk to hold", PATIENCE)


def wait_for_flushes(t):
    stat = f"{disk(t)}/stat"

    def flushes():
        return int(t.client.read(stat).split()[15])

    enough = flushes() + 10
    wait_for(lambda: flushes() > enough, "the load to go on", PATIENCE, poll=0.5)


@contextmanager
def riding_through(t):
    """Under verified load the disk is opened again, and nothing above it notices."""
    def seen_from_above():
        return (t.client.run("systemctl show -p ActiveState,StateChangeTimestampMonotonic "
                             f"srv-data.mount\ngrep {MOUNT} /proc/self/mountinfo"),
                re.findall(r".*(?:I/O error|error, dev|EXT4-fs).*", t.client.run("dmesg")),
                links_to(t, "/dev/rtrs/data", "/dev/rtrs /dev/disk/by-id"),
                disk_stats(t)["failures"])

    before, reopens = seen_from_above(), disk_stats(t)["reopens"]
    load = Fio(t.client, f"{MOUNT}/load", **VERIFY, **UNTIL_STOPPED, size="8m", fsync=8,
               rate_iops=100)
    wait_for_flushes(t)
    yield
    wait_for(lambda: disk_stats(t)["reopens"] > reopens, "the disk to be opened again", PATIENCE)
    wait_for_flushes(t)
    report = load.stop()
    assert not report["error"] and report["read"]["io_bytes"] and report["sync"]["total_ios"]
    assert (after := seen_from_above()) == before, (before, after)
    check_data(t)


def restart_with_new_modules(server):
    def instances():
        return set(server.run(f"cd /sys/module\nstat -c '%n %i' {' '.join(SERVER_MODULES)}")
                   .splitlines())

    old = instances()
    server.run("systemctl restart rtrs-server", PATIENCE)
    assert not old & instances(), f"not loaded anew: {old & instances()}"


def the_shipped_file_does_nothing(t):
    def enable(guest):
        guest.install_built()
        guest.run("systemctl enable --now rtrs-server rtrs-client")
        assert not guest.glob("/sys/module/r[tn][rb][sd]_*")

    t.each(enable)
    t.server.run("modprobe rnbd-server")
    assert t.server.read(f"{POLICY}/allow") == "unset\n"


def a_disk_is_mapped_beside_an_absent_server(t):
    for guest, text in (t.server, SERVER), (t.client, CLIENT):
        guest.create(CONFIG, text)
        guest.run(f"umask 077\necho {SECRET} > /etc/rtrs/db1.key")
    t.server.create("/run/table", PARTITION_TABLE)
    t.server.run(f"dd if=/run/table of={DATA_DISK} conv=fsync\n"
                 "echo rnbd-server > /etc/modules-load.d/early.conf\n"
                 "systemctl reload rtrs-server")
    assert t.server.read("/sys/module/rnbd_server/parameters/dev_search_path") == "\n"
    t.client.run("systemctl reload rtrs-client\n"
                 f"udevadm wait --settle -t {PATIENCE} /dev/rtrs/data /dev/rtrs/data-part1\n"
                 f"mkfs.ext4 -qL payload /dev/rtrs/data-part1\nmkdir {MOUNT}\n"
                 f"udevadm wait -t {PATIENCE} /dev/disk/by-label/payload", 3 * PATIENCE)
    set_fstab(t, "_netdev,nofail,x-systemd.device-timeout=5")
    t.client.run(f"mount {MOUNT}")
    add_data(t, "first")
    wait_for(lambda: len(paths_up(t)) == 2, "both paths")


def the_disk_has_a_name_by_its_identity(t):
    names = links_to(t, "/dev/rtrs/data", "/dev/disk/by-id")
    uuid = t.server.read("/sys/kernel/config/rnbd/exports/volume1/uuid").strip()
    assert uuid and any(uuid in name for name in names), (uuid, names)
    assert links_to(t, "/dev/rtrs/data-part1", "/dev/disk/by-id") == [
        f"{name}-part1" for name in names]


def load_rides_through_a_restart_of_the_server(t):
    with riding_through(t):
        t.server.run("systemctl restart rtrs-server", PATIENCE)


def load_rides_through_an_upgrade_of_the_server(t):
    with riding_through(t):
        t.server.install_built("lib", "usr", "var")
        restart_with_new_modules(t.server)


def the_mount_follows_a_server_that_outstays_the_hold(t):
    hold = f"{disk(t)}/rnbd/hold_timeout_ms"
    t.client.run("sync")
    t.client.write(hold, "1000")
    t.server.run("systemctl stop rtrs-server", PATIENCE)
    wait_for(lambda: not mounted(t), "the disk to be unmounted", PATIENCE)
    t.server.run("systemctl start rtrs-server", PATIENCE)
    check_data(t)
    t.client.write(hold, "default")
    wait_for(lambda: len(paths_up(t)) == 2, "both paths")


def restarting_the_client_leaves_a_mounted_disk(t):
    t.client.run("systemctl restart rtrs-client\nsystemctl is-active rtrs-client")
    assert mounted(t) and len(paths_up(t)) == 2
    check_data(t)


def the_timer_writes_metrics(t):
    file = "/var/lib/prometheus/node-exporter/rtrs.prom"
    t.client.run("systemctl start rtrs-metrics.timer")
    for _ in range(2):
        wait_for(lambda: t.client.exists(file), "the metrics", PATIENCE)
        text = t.client.read(file)
        assert samples(text) and 'session="db1"' in text, text
        t.client.run(f"rm {file}")
    t.client.run("systemctl stop rtrs-metrics.timer\n! systemctl is-failed rtrs-metrics.service")


def shutdown_unmounts_then_unmaps_then_stops_the_network(t):
    add_data(t, "unsynced", sync="")
    t.client.shut_down()
    assert not t.server.glob("/sys/class/rtrs-server/*"), "the server was not told"
    order = re.findall(r"(Unmounted|Stopping|Stopped) (srv-data|rtrs-client|lab-network)\.",
                       t.client.qemu.console())
    assert order[-5:-1] == [("Unmounted", "srv-data"), ("Stopping", "rtrs-client"),
                            ("Stopped", "rtrs-client"), ("Stopping", "lab-network")], order


def a_client_boots_without_its_server(t):
    t.server.create(CONFIG, SERVER + "alow = any\n")
    t.server.shut_down()
    t.links[0].cut()
    assert t.client.boot() == "running"
    t.client.run("systemctl is-active rtrs-client")
    assert not mounted(t)


def a_server_with_a_bad_file_admits_nobody(t):
    """Something else has loaded RNBD, and the client is knocking."""
    assert t.server.boot() == "degraded"
    line = len(SERVER.splitlines()) + 1
    assert f"{CONFIG}:{line}: " in t.server.run("journalctl -b -u rtrs-server")
    wait_for(lambda: "not_configured" in t.server.read("/sys/kernel/rtrs-server/recent_drops"),
             "the client to be turned away", PATIENCE)
    assert not t.server.glob("/sys/class/rtrs-server/*") and not mounted(t)


def a_late_server_is_mounted_with_one_link_down(t):
    t.server.create(CONFIG, SERVER)
    t.server.run("systemctl restart rtrs-server")
    check_data(t)
    assert paths_up(t) == [t.links[1].path()]
    assert t.server.read("/sys/class/rtrs-server/db1/identity") == "db1\n"


def the_other_link_joins_later(t):
    t.links[0].heal()
    wait_for(lambda: len(paths_up(t)) == 2, "the path to join", PATIENCE)


def every_command_works_under_lockdown(t):
    """The guests have no firmware to enrol a key with, so the modules are loaded first."""
    path = t.links[0].path()
    for guest in t.client, t.server:
        guest.run("modprobe rtrs-perf")
        guest.write("/sys/kernel/security/lockdown", "integrity")
        assert "[integrity]" in guest.read("/sys/kernel/security/lockdown")
    t.server.run("echo 'allow = any name=perf identity=db1' >> " + CONFIG)
    both = ["list", "show db1", "top --count 1", "counters", "metrics", "get", "set protocol=auto",
            "debug err", "debug off", "histogram db1 on", "key generate", "key list",
            "key add db1:2 /etc/rtrs/db1.key", "key remove db1:2", "config check", "config show",
            "config apply --no-map", "trace record --time 1 --file /run/trace"]
    commands = {t.server: ["allow list", "allow add 203.0.113.0/24", "allow remove 203.0.113.0/24",
                           "allow set any"],
                t.client: [f"path disconnect db1 {path}", f"path reconnect db1 {path}",
                           "set auth_keys=db1:2026"]}
    for guest, side in (t.server, "--server"), (t.client, "--client"):
        for command in both + commands[guest]:
            chosen = side if command.startswith(("set", "key add", "key remove")) else ""
            guest.run(f"rtrsctl {command} {chosen}", PATIENCE)
        doctor = guest.attempt("rtrsctl doctor --record", PATIENCE)
        assert doctor.status in (Status.OK, Status.FAULTS) and not doctor.stderr, doctor
    serving = t.server.spawn("exec rtrsctl perf serve")
    wait_for(serving.output, "perf to serve")
    t.client.run("rtrsctl trace record --file /run/trace -- "
                 "rtrsctl perf run --count 10 --size 4K 192.0.2.1\ngrep -q rtrs /run/trace\n"
                 f"rtrsctl path remove db1 {path}", PATIENCE)
    serving.kill()
    for guest in t.client, t.server:
        assert not [line for line in guest.run("dmesg").splitlines() if "Lockdown: rtrs" in line]
    wait_for(lambda: len(paths_up(t)) == 2, "the configured path to return", PATIENCE)


def load_rides_through_a_reboot_of_the_server(t):
    add_data(t, "second")
    with riding_through(t):
        t.server.shut_down()
        wait_until_held(t)
        assert t.server.boot() == "running"
    add_data(t, "third")


def shut_down_alone(t):
    t.client.run(f"head -c 1M /dev/urandom > {MOUNT}/lost")
    start, earlier = time.monotonic(), len(t.client.qemu.console())
    t.client.shut_down()
    print(f"    shutdown without the server took {time.monotonic() - start:.0f} s")
    console = t.client.qemu.console()[earlier:]
    assert "Unmounted srv-data" in console and "Stopped rtrs-client" in console
    assert not re.search("timed out|Failed unmounting", console, re.I)


def shutdown_ends_with_the_server_gone(t):
    set_fstab(t, "_netdev")
    t.server.run("sync")
    t.server.stop()
    shut_down_alone(t)


def the_disk_is_mounted_when_the_boot_ends(t):
    """The server is first this time, and the mount has no nofail."""
    assert t.server.boot() == "running"
    assert t.client.boot() == "running" and mounted(t)
    check_data(t)


def shutdown_ends_while_the_disk_holds(t):
    # What the last write needs to know of the file system is then in memory.
    add_data(t, "fourth")
    t.client.run(f"head -c 1M /dev/urandom > {MOUNT}/lost")
    t.client.write(f"{disk(t)}/rnbd/hold_timeout_ms", "-1")
    t.server.run("systemctl stop rtrs-server", PATIENCE)
    wait_until_held(t)
    shut_down_alone(t)


def the_disk_returns(t):
    assert t.client.boot() == "running"
    check_data(t)


STORY = [
    the_shipped_file_does_nothing,
    a_disk_is_mapped_beside_an_absent_server,
    the_disk_has_a_name_by_its_identity,
    load_rides_through_a_restart_of_the_server,
    load_rides_through_an_upgrade_of_the_server,
    the_mount_follows_a_server_that_outstays_the_hold,
    restarting_the_client_leaves_a_mounted_disk,
    the_timer_writes_metrics,
    shutdown_unmounts_then_unmaps_then_stops_the_network,
    a_client_boots_without_its_server,
    a_server_with_a_bad_file_admits_nobody,
    a_late_server_is_mounted_with_one_link_down,
    the_other_link_joins_later,
    every_command_works_under_lockdown,
    load_rides_through_a_reboot_of_the_server,
    shutdown_ends_with_the_server_gone,
    the_disk_is_mounted_when_the_boot_ends,
    shutdown_ends_while_the_disk_holds,
]

SHORT_STORY = [
    the_shipped_file_does_nothing,
    a_disk_is_mapped_beside_an_absent_server,
    the_disk_has_a_name_by_its_identity,
    load_rides_through_a_restart_of_the_server,
    shutdown_unmounts_then_unmaps_then_stops_the_network,
    the_disk_returns,
]


def set_up_the_first_release(t, changes):
    """Type its quick start, with some of the text replaced."""
    for guest in t.guests:
        guest.put(get_stack(guest.kernel, RELEASED).modules,
                  f"/lib/modules/{guest.release}/updates/rtrs")
        guest.run("depmod", PATIENCE)
        install_tools(guest, released_source())
        guest.run(f"umask 077\necho {SECRET} > /etc/rtrs/demo.key")
    t.server.run("mkdir /srv/rtrs\nln -s /dev/disk/by-id/virtio-SPARE /srv/rtrs/volume1")
    for guest, section in (t.server, "Export a disk"), (t.client, "Map and mount it"):
        (_, commands), = blocks("quick-start", section, released_source())
        for theirs, ours in changes.items():
            commands = commands.replace(theirs, ours)
        guest.run(commands, 2 * PATIENCE)
    assert not t.client.exists(f"{disk(t)}/rnbd/proves")
    add_data(t, "old")


def the_server_is_upgraded_under_an_old_client(t):
    install_without_dkms(t.server)
    add_data(t, "between")
    t.server.shut_down()
    wait_for(lambda: not mounted(t), "the old client to lose its disk", PATIENCE)
    assert t.server.boot() == "running"
    assert t.server.exists("/sys/module/rnbd_server/parameters/state_dir")
    check_data(t)


def the_client_is_upgraded_and_has_its_disk(t):
    def names():
        return set(links_to(t, "/dev/rtrs/data", "/dev/rtrs /dev/disk/by-uuid"))

    before = names()
    install_without_dkms(t.client)
    add_data(t, "unsynced", sync="")
    t.client.shut_down()
    assert t.client.boot() == "running"
    check_data(t)
    assert before <= names() and len(names()) == 2, (before, names())
    assert t.client.read(f"{disk(t)}/rnbd/proves") == "1\n"
    assert links_to(t, "/dev/rtrs/data", "/dev/disk/by-id")


def load_rides_through_the_next_upgrade(t):
    with riding_through(t):
        install_without_dkms(t.server)
        restart_with_new_modules(t.server)


def tell(story):
    with systems(bare_image()) as t:
        for step in story:
            step(t)
            yield Outcome(step.__name__, True, "")


@case(HOST, alone=True)
def one_reboot(_):
    yield from tell(SHORT_STORY)


@case(HOST, soak=True)
def two_systems(_):
    yield from tell(STORY)


WITH_A_KEY = {
    "dev_search_path = /dev": "dev_search_path = /srv/rtrs\nkey = demo:1 demo.key",
    "[session demo]": "[session demo]\nkey = demo:1 demo.key",
    "device = vdb": "device = volume1",
}


@case(HOST, soak=True, variants=[Variant(name="quick-start"),
                                 Variant(name="keyed", args=WITH_A_KEY)])
def from_the_first_release(context):
    def the_first_release_is_set_up(t):
        set_up_the_first_release(t, context.variant.args)

    install("dh-dkms")
    # Built before the guests take their slots.
    for tree in ROOT, released_source():
        built(tree)
    yield from tell([the_first_release_is_set_up, the_server_is_upgraded_under_an_old_client,
                     the_client_is_upgraded_and_has_its_disk, load_rides_through_the_next_upgrade])
