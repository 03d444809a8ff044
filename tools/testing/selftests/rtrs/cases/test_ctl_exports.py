# SPDX-License-Identifier: GPL-2.0
"""[export] sections, hold times and failed disks, through rtrsctl and against the kernel."""

from contextlib import contextmanager

from lab import MIXED, SINGLE, Variant, case, ram_disk, wait_for
from lab.ctl import Status
from lab.exports import EXPORTS, Export
from lab.rnbd import Disk, map_disk
from live_ctl import FILE, Admin, forget_history, move_data, start_udev
from prometheus import samples, total
from sysroot import pick
from variants import NATIVE, quick_case

SERVER = "[server]\nkey = db:1 key\nsess_queue_depth = 16\n"
HOLD = "/sys/module/rnbd_client/parameters/hold_timeout_ms"


def lines(*texts):
    return "".join(f"{text}\n" for text in texts)


def export(name, device, *more):
    return lines(f"[export {name}]", f"device = {device}", *more)


def disk(name, *more):
    return lines(f"[disk {name}]", "session = s", f"device = {name}", *more)


class Host(Admin):
    """A machine that maps its own exports, and applies each side from a file of its own."""

    def __init__(self, t):
        super().__init__(t, t.client)
        self.link = t.links[0]
        self.session = lines("[session s]", f"path = {self.link.server.ip4}", "key = db:1 key")

    def serve(self, *exports):
        self.apply(SERVER + "".join(exports), "--server")

    def map(self, *sections):
        self.apply(self.session + "".join(sections), "--client")
        return [Disk(self.guest, "s", row["export"], row["device"]) for row in self.rows("disks")]

    def exports(self, *columns):
        return {row["name"]: pick(row, *columns) for row in self.rows("exports", "-o", "all")}

    def awaits(self, name, *state_and_cause):
        wait_for(lambda: pick(*self.rows("disks", name), "state", "cause") == state_and_cause,
                 f"{name} to be {state_and_cause}")

    @contextmanager
    def holding_open(self, mapped):
        job = self.guest.spawn(f"exec 3<>{mapped.dev}\necho open\nexec sleep 600")
        wait_for(job.output, "the disk to be open")
        yield
        job.end()


@quick_case(SINGLE, [NATIVE], load=None)
def a_reload_reconciles(t):
    host, guest = Host(t), t.client
    devices = [ram_disk(guest) for _ in range(3)]
    guest.run("rm -rf /var/lib/rnbd")
    a, b = (export(name, device, "grant = db write") for name, device in zip("ab", devices))
    host.serve(a, b)
    first, second = host.map(disk("a"), disk("b"))
    Export(guest, "mine", devices[2])

    # The server is prepared before the client's change is refused.
    before = host.exports("device", "enabled", "grants", "clients", "opens")
    changed = SERVER + a + "grant = any read\n" + export("c", devices[2], "grant = any write")
    with host.holding_open(second):
        for text, words in ((changed + host.session + disk("a"), "disk b is in use"),
                            (changed + export("mine", devices[0]) + host.session, "made by hand")):
            assert words in host.refuses(text)
            assert host.exports("device", "enabled", "grants", "clients", "opens") == before
            assert len(guest.glob(f"{EXPORTS}/a/grants/*")) == 1
    assert len(guest.glob("/var/lib/rnbd/*")) == 2

    # The client moves to other grants, and keeps its access throughout.
    for grants in ([f"{host.link.client.ip4}/32 write", "db read"], ["any read", "db write"]):
        a = export("a", devices[0], *(f"grant = {grant}" for grant in grants))
        host.serve(a, b)
        move_data(first, 1, 1)
    assert host.exports("grants", "opens")["a"] == ("any=read,db=write", 1)
    assert not any(first.stats[name] + second.stats[name] for name in ("holds", "failures"))

    with host.holding_open(first), host.holding_open(second):
        host.serve(a + "write_through = yes\n")
        host.awaits("b", "failed", "revoked")
        move_data(first, 1, 1)
        assert not first.stats["failures"]
        assert host.exports("enabled", "write_through") == {"a": (1, 1), "mine": (1, 0)}
        host.serve(export("a", devices[0], "grant = db read", "write_through = yes"))
        host.awaits("a", "failed", "revoked")
    assert "export mine, which was made by hand" in host("config", "stop")
    assert "rnbd_server" not in guest.modules()


@quick_case(SINGLE, [NATIVE], load=None)
def a_restart_is_ridden_through(t):
    forget_history(t)
    host, guest = Host(t), t.client
    served = export("a", ram_disk(guest, cache_size=8), "grant = db write", "id = one")
    host.serve(served)
    mapped, = host.map(disk("a"))
    with host.holding_open(mapped):
        guest.run(f"head -c 64k /dev/urandom >/run/etc/data\n"
                  f"dd if=/run/etc/data of={mapped.dev} bs=64k oflag=direct")
        host("config", "stop", "--server")
        assert "rnbd_server" not in guest.modules()
        host.awaits("a", "holding", "outage")
        read = guest.spawn(f"dd if={mapped.dev} bs=64k count=1 iflag=direct | cmp /run/etc/data")
        assert ("disk_holding", mapped.name) in [
            pick(found, "cause", "disk") for found in host.findings("-i0", "--since=0")]
        assert total(samples(host("metrics")), "rtrs_disk_state", name="a", state="holding") == 1
        assert read.running
        host.serve(served)
        read.wait()
        move_data(mapped, 2, 3)
    assert pick(*host.rows("disks", "-o", "all"), "state", "holds", "failures") == ("open", 1, 0)
    assert host.exports("clients", "writes", "write_bytes") == {"a": (1, 3, 3 * 4096)}
    assert total(samples(host("metrics")), "rtrs_export_requests_total", op="write") == 3


@quick_case(SINGLE, [NATIVE], load=None)
def only_accept_takes_another_device(t):
    host, guest = Host(t), t.client
    guest.run("modprobe ext4")
    one, other = (export("a", ram_disk(guest), "grant = db write") for _ in range(2))
    host.serve(one)
    mapped, = host.map(disk("a"))
    guest.run(f"mkfs.ext4 -q {mapped.dev}\nmount -t ext4 -o ro {mapped.dev} /mnt")
    t.defer(guest.attempt, "umount /mnt")
    host.serve(other)
    host.awaits("a", "failed", "other_device")
    assert "--force" in host.error(Status.FAILED, "accept", "a")
    guest.run("umount /mnt")

    keeper = host.spawn("config", "keep")
    wait_for(lambda: "disk a has failed (other_device)" in keeper.errors(), "the keeper's word")
    host.map(disk("a"))
    assert ("disk_changed", "other_device") in [
        pick(found, "cause", "reason") for found in host.findings("-i0", "--since=0")]
    assert mapped.read("rnbd/cause") == "other_device" and host.exports("clients")["a"] == (0,)

    guest.write(f"{EXPORTS}/a/enable", 0)
    assert "no such disk" in host.error(Status.FAILED, "accept", "a")
    host.serve(other)
    assert mapped.read("rnbd/state") == "closed"
    host("accept", mapped.dev)
    host.awaits("a", "open", None)
    move_data(mapped, 1, 1)
    host("config", "stop")
    keeper.wait()


@quick_case(SINGLE, [NATIVE], load=None)
def hold_times(t):
    """A disk's own line wins over [client], and a line that goes takes its value along."""
    host, guest = Host(t), t.client
    host.serve(*(export(name, ram_disk(guest), "grant = db write") for name in "ab"))

    def holds(client="", own=""):
        disks = host.map(disk("a", own), disk("b"), lines("[client]", client))
        return [int(mapped.read("rnbd/hold_timeout_ms")) for mapped in disks]

    assert holds(own="hold_timeout_ms = -1") == [-1, 600000]
    assert holds("hold_timeout_ms = 7000", "hold_timeout_ms = 2147483647") == [2**31 - 1, 7000]
    assert holds("hold_timeout_ms = 8000") == [8000, 8000]
    assert holds() == [600000, 600000]
    assert holds(own="hold_timeout_ms = -1") == [-1, 600000]
    assert host.exports("opens") == {"a": (1,), "b": (1,)}

    guest.write(f"{EXPORTS}/a/enable", 0)
    read = guest.spawn("dd if=/dev/rnbd0 of=/dev/null count=1 iflag=direct")
    host.awaits("a", "holding", "paused")
    assert read.running
    host("hook", "shutdown")
    assert read.wait(check=False).status and guest.read(HOLD) == "0\n"


@quick_case(SINGLE, [NATIVE], load=None)
def refused_maps_are_explained(t):
    """None of them keeps the last disk from being mapped."""
    host, guest = Host(t), t.client
    reader, claimed, taken, good = (ram_disk(guest) for _ in range(4))
    guest.run(f"mkswap {claimed}\nswapon {claimed}")
    t.defer(guest.run, f"swapoff {claimed}")
    host.serve(export("reader", reader, "grant = db read"),
               export("foreign", good, "grant = other write"),
               *(export(name, device, "grant = db write") for name, device in (
                   ("claimed", claimed), ("null", "/dev/null"), ("taken", taken), ("good", good))))
    host.apply(host.session + "[client]", "--client")
    host("set", "auth_keys=db:1")
    map_disk(guest, "rival", [host.link.path()], "taken")
    refusals = {"reader": "read-only", "claimed": "mounted or in use", "foreign": "no such disk",
                "null": "not a block device", "taken": "another client is writing"}
    guest.create(FILE, host.session + "".join(map(disk, [*refusals, "good"])))
    said = host.error(Status.FAILED, "config", "apply", "--client", FILE).splitlines()
    assert len(said) == len(refusals), said
    for line, (name, words) in zip(said, refusals.items()):
        assert f"disk {name} " in line and words in line, said
    assert {row["name"]: row["state"] for row in host.rows("disks")} == {
        None: "open", "good": "open", **dict.fromkeys(refusals, "missing")}

    # The transport's refusal has the errno of a read-only grant.
    host("config", "stop", "--client")
    guest.create(FILE, host.session.replace("db:1", "db:9") + disk("good"))
    said = host.error(Status.FAILED, "config", "apply", "--client", FILE)
    assert "the kernel says" in said and "read-only" not in said, said


@quick_case(SINGLE, [NATIVE], load=None)
def a_start_without_configfs_is_undone(t):
    host, guest = Host(t), t.client
    text = SERVER + export("a", ram_disk(guest), "grant = db write")
    guest.run("umount /sys/kernel/config")
    try:
        assert "mount -t configfs" in host.refuses(text)
    finally:
        guest.run("mount -t configfs config /sys/kernel/config")
    assert "rnbd_server" not in guest.modules() and not guest.glob("/run/rtrs/*.conf")
    host.apply(text)
    move_data(*host.map(disk("a")), 1, 1)


@case(SINGLE, variants=[Variant(client=MIXED, server=MIXED)], kernels=["6.12"], load=None)
def mainlines_rnbd_is_never_left_exporting_everything(t):
    admin = Admin(t, t.client, MIXED)
    for more in "", "dev_search_path = /dev/%SESSNAME%/public", export("a", "/dev/a"):
        assert "mainline's" in admin.refuses(SERVER + more)
        assert "rnbd_server" not in t.client.modules()
    admin.apply(SERVER + "dev_search_path = /dev/%SESSNAME%/")
    admin("config", "stop")


@quick_case(SINGLE, [NATIVE], load=None)
def udev_keeps_the_links_of_a_holding_disk(t):
    host, guest = Host(t), t.client
    device, udevadm = ram_disk(guest), start_udev(t, guest)
    served = export("a", device, "grant = db write", "id = one")
    host.serve(served)
    mapped, = host.map(disk("a"))
    udevadm("settle")
    guest.run(f"echo , | flock {mapped.dev} sfdisk -q {mapped.dev}")
    udevadm(f"wait --settle -t 30 {mapped.dev}p1")
    guest.run(f"mkswap -L payload {mapped.dev}p1")
    udevadm("wait --settle -t 30 /dev/disk/by-label/payload")
    uuid, = host.exports("uuid")["a"]

    def links():
        udevadm("trigger --settle --subsystem-match=block --sysname-match='rnbd*'")
        assert "SYSTEMD_READY" not in udevadm(f"info {mapped.dev} {mapped.dev}p1")
        return [set(udevadm(f"info -q symlink {mapped.dev}{part}").split()) for part in ("", "p1")]

    before = links()
    assert before[0] == {"rtrs/a", f"disk/by-id/rnbd-{uuid}"}, before
    assert before[1] > {"rtrs/a-part1", f"disk/by-id/rnbd-{uuid}-part1", "disk/by-label/payload"}
    guest.write(f"{EXPORTS}/a/enable", 0)
    read = guest.spawn(f"dd if={mapped.dev} of=/dev/null count=1 iflag=direct")
    host.awaits("a", "holding", "paused")
    assert links() == links() == before and read.running
    host.serve(served)
    read.wait()
    assert links() == before

    host.serve(served.replace("one", "two"))
    read = guest.spawn(f"dd if={mapped.dev} of=/dev/null count=1 iflag=direct")
    wait_for(lambda: "SYSTEMD_READY=0" in udevadm(f"info {mapped.dev}p1"), "the disk to fail")
    host("accept", "/dev/rtrs/a")
    udevadm(f"wait --settle -t 30 /dev/disk/by-id/rnbd-{host.exports('uuid')['a'][0]}-part1")
    assert not guest.exists(f"/dev/disk/by-id/rnbd-{uuid}")


@case(SINGLE, variants=[NATIVE], kernels=["6.12"], load=None, soak=True, timeout=1800)
def a_thousand_exports_and_256_disks(t):
    host, guest = Host(t), t.client
    devices = [ram_disk(guest, 1, hw_queue_depth=4) for _ in range(256)]
    served = [export(f"e{n}", devices[n % 256], "grant = db write") for n in range(1000)]
    host.serve(*served)
    disks = host.map(*(disk(f"e{n}") for n in range(256)))
    host.serve(*served[:500])
    assert list(host.exports("opens").values()) == [(1,)] * 256 + [(0,)] * 244
    host("config", "stop", "--server")
    host.serve(*served)
    wait_for(lambda: {pick(row, "state", "reopens") for row in host.rows("disks", "-o", "all")} ==
             {("open", 1)}, "every disk to be back", 300)
    move_data(disks[-1], 1, 1)
    host("config", "stop")
    assert not guest.glob("/sys/block/rnbd*") and "rnbd_server" not in guest.modules()
