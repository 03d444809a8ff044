# SPDX-License-Identifier: GPL-2.0
"""RNBD's files, as the rnbd tool and blktests use them, and faults of mainline's that ours lacks.

The contract also runs on the kernel's own RNBD, which shows that it is the contract.
"""

import errno
import struct
from dataclasses import replace

from block_devices import (CLIENT_CTL, SERVER_CTL, SHALLOW, Linear, assert_failed, assert_reaches,
                           attach, can_read, can_write, get, keep_open, kernel_name, loop_device,
                           map_errno, opener_dir, partition, parts)
from lab import MAP_DEVICE, MIXED, SINGLE, case, ram_disk, wait_for
from variants import quick_case
from workloads import Loop

KERNELS_OWN = replace(SHALLOW, client=MIXED, server=MIXED, name="mixed")

MAP_USAGE = ('Usage: echo "[dest_port=server port number] sessname=<name of the rtrs session> '
             'path=<[srcaddr@]dstaddr> [path=<[srcaddr@]dstaddr>] device_path=<full path on remote '
             'side> [access_mode=<ro|rw|migration>] [nr_poll_queues=<number of queues>]" > '
             'map_device\n\naddr ::= [ ip:<ipv4> | ip:<ipv6> | gid:<gid> ]\n')


def names(guest, directory):
    return [path.rpartition("/")[2] for path in guest.glob(f"{directory}/*")]


def target(guest, link):
    return guest.run(f"readlink -f {link}").strip()


def lose_session(t, disk):
    t.client.write(f"{disk.client_path(t.links[0])}/disconnect", 1)
    disk.wait_for("rnbd/state", "closed")


def regain_session(t, disk):
    wait_for(lambda: not t.client.write_errno(f"{disk.client_path(t.links[0])}/reconnect", 1),
             "the path to return")


def files(t):
    """What the rnbd tool reads."""
    device = ram_disk(t.server, 1)
    disk = attach(t, device, access_mode="migration")
    own, opener = f"/sys/block/{disk.name}/rnbd", opener_dir(device)
    expected = {
        MAP_DEVICE: (644, MAP_USAGE),
        f"{own}/state": (444, "open\n"),
        f"{own}/session": (444, "s\n"),
        f"{own}/mapping_path": (444, f"{device}\n"),
        f"{own}/access_mode": (444, "migration\n"),
        f"{own}/nr_poll_queues": (444, "0\n"),
        f"{own}/unmap_device": (644, "Usage: echo <normal|force> > unmap_device\n"),
        f"{own}/remap_device": (644, "Usage: echo <1> > remap_device\n"),
        f"{own}/resize": (644, "Usage: echo <new size in sectors> > resize\n"),
        f"{opener}/read_only": (444, "0\n"),
        f"{opener}/access_mode": (444, "migration\n"),
        f"{opener}/mapping_path": (444, f"{device}\n"),
        f"{opener}/force_close": (644, "Usage: echo 1 > force_close\n"),
        "/sys/module/rnbd_server/parameters/port_nr": (444, "1234\n"),
        "/sys/module/rnbd_server/parameters/dev_search_path": (444, "/\n"),
    }
    modes = t.client.run(f"stat -c %a {' '.join(expected)}").split()
    for (file, wanted), mode in zip(expected.items(), modes):
        assert (seen := (int(mode), t.client.read(file))) == wanted, (file, seen)

    link, name = f"{device.replace('/', '!')}@s", kernel_name(device)
    assert names(t.client, f"{CLIENT_CTL}/devices") == [link]
    assert names(t.server, f"{SERVER_CTL}/devices") == [name]
    assert names(t.server, f"{SERVER_CTL}/devices/{name}/sessions") == ["s"]
    for source, goal in ((f"{CLIENT_CTL}/devices/{link}", f"block/{disk.name}"),
                         (f"{SERVER_CTL}/devices/{name}/block_dev", f"block/{name}"),
                         (CLIENT_CTL, "rnbd-client/ctl"), (SERVER_CTL, "rnbd-server/ctl")):
        assert target(t.client, source) == f"/sys/devices/virtual/{goal}"
    major, minor = disk.read("dev").split(":")
    assert f"{major} rnbd\n" in t.client.read("/proc/devices")
    assert (disk.name, minor, disk.read("range")) == ("rnbd0", "0", "64")

    assert_reaches(t, disk, device)
    for statistics in disk.read("stat"), t.server.read(f"/sys/block/{name}/stat"):
        assert int(statistics.split()[2]) >= 8 and int(statistics.split()[6]) == 8, statistics
    disk.unmap()
    assert not names(t.client, f"{CLIENT_CTL}/devices") + names(t.server, f"{SERVER_CTL}/devices")


def map_options(t):
    first, second = ram_disk(t.server, 1), ram_disk(t.server, 1)
    path = f"path={t.links[0].path()}"
    good = f"sessname=s {path} device_path={first}"
    for text, error in ((f"{good} colour=red", errno.EINVAL),
                        (f"{good} access_mode=", errno.EINVAL),
                        (f"{good} access_mode=rx", errno.EINVAL),
                        (f"{good} dest_port=65536", errno.EINVAL),
                        (f"{good} path=nonsense", errno.EPROTONOSUPPORT),
                        (f"{good} sessname=a/b", errno.EINVAL),
                        (f"{good} sessname={'n' * 256}", errno.EINVAL),
                        (f"{path} device_path={first}", errno.EINVAL),
                        (f"sessname=s {path}", errno.EINVAL),
                        (good + f" {path}" * 6, errno.ENOMEM),
                        (f"sessname=s device_path={first}", errno.ENXIO),
                        (f"{good} device_path=/dev/absent", errno.ENOENT)):
        assert (seen := t.client.write_errno(MAP_DEVICE, text)) == error, (text, seen)
    assert not t.client.exists("/sys/block/rnbd*")
    wait_for(lambda: not t.client.exists("/sys/class/rtrs-client/s"), "the session to go")

    text = (f"  device_path=/dev/absent dest_port=0x4d2 {path.replace('@', ',')} "
            f"access_mode=ro sessname=s device_path={first} access_mode=rw\n")
    assert t.client.write(MAP_DEVICE, text) == len(text)
    assert t.client.read("/sys/block/rnbd0/rnbd/access_mode") == "rw\n"
    assert map_errno(t, first) == errno.EEXIST
    assert map_errno(t, second, nr_poll_queues=1) == errno.EINVAL
    assert map_errno(t, "/dev/null") == errno.ENOTBLK
    assert map_errno(t, f"/dev/..{second}") == errno.EINVAL
    assert_reaches(t, t.map("s", [], second), second)


def writers(t):
    device = ram_disk(t.server, 1)
    reader = attach(t, device, "a", access_mode="ro")
    assert reader.read("ro") == "1" and not can_write(reader)
    assert t.server.read(f"{opener_dir(device, 'a')}/read_only") == "1\n"
    writer = attach(t, device, "b")
    assert map_errno(t, device, "c") == errno.EPERM
    successor = attach(t, device, "c", access_mode="migration")
    assert map_errno(t, device, "d", access_mode="migration") == errno.EPERM
    writer.unmap()
    assert map_errno(t, device, "b") == errno.EPERM
    assert_reaches(t, successor, reader.dev)


def rnbd_tool(t):
    """What it writes: no newlines, every path again, and a session unmapped and mapped at once."""
    devices = [ram_disk(t.server, 1), ram_disk(t.server, 1)]
    for _ in range(2):
        for device in devices:
            t.client.write(MAP_DEVICE, f"sessname=me@here device_path={device} "
                           f"path={t.links[0].path()} path={t.links[1].path()} access_mode=rw")
        assert len(t.client.glob("/sys/class/rtrs-client/me@here/paths/*")) == 2
        assert names(t.client, "/sys/block").count("rnbd1") == 1
        t.client.write("/sys/block/rnbd0/rnbd/unmap_device", "normal")
        t.client.write("/sys/block/rnbd1/rnbd/unmap_device", " force\n")

    disk = attach(t, devices[0])
    assert disk.write("rnbd/remap_device", 1) == errno.EALREADY
    for text, sectors in ("1024", 1024), ("0x200", 512), ("04000\n", 2048):
        assert disk.write("rnbd/resize", text) == 0 and disk.read("size") == str(sectors)
    for file, text, error in (("resize", "big", errno.EINVAL), ("resize", 1 << 64, errno.ERANGE),
                              ("remap_device", 2, errno.EINVAL),
                              ("unmap_device", "gently", errno.EINVAL)):
        assert (seen := disk.write(f"rnbd/{file}", text)) == error, (file, text, seen)
    assert t.server.write_errno(f"{opener_dir(disk.backing)}/force_close", 0) == errno.EINVAL

    lose_session(t, disk)
    assert not can_read(disk)
    assert disk.write("rnbd/remap_device", 1) == errno.ECONNABORTED
    assert disk.write("rnbd/resize", 1024) == errno.ENOENT
    regain_session(t, disk)
    disk.wait_for("rnbd/state", "open")
    assert_reaches(t, disk, disk.backing)


def map_an_empty_loop_device(t, rounds):
    address = t.links[0].server.address()
    t.client.run(f"""modprobe loop
        device=$(losetup -f)
        for round in $(seq {rounds}); do
            echo "sessname=blktest path={address} device_path=$device" \\
                >/sys/devices/virtual/rnbd-client/ctl/map_device
            cd /sys/block/rnbd*/rnbd
            read session <session; read size <../size
            [ "$session $size" = "blktest 0" ]
            echo normal >unmap_device
        done""", timeout=900)
    assert not t.client.exists("/sys/block/rnbd*")


def blktests(t):
    map_an_empty_loop_device(t, 3)


@quick_case(SINGLE, [SHALLOW])
@case(SINGLE, kernels=["6.12"], variants=[KERNELS_OWN], soak=True)
def contract(t):
    yield from parts(t, files, map_options, writers, rnbd_tool, blktests)


@case(variants=[SHALLOW], soak=True)
def blktests_in_full(t):
    map_an_empty_loop_device(t, 100)


def ids_reused(t):
    old = attach(t, ram_disk(t.server, 1))
    t.server.write(f"{opener_dir(old.backing)}/force_close", 1)
    new = attach(t, ram_disk(t.server, 1))
    assert not can_write(old)
    assert get(t.server, new.backing) == ""
    old.unmap()
    assert_reaches(t, new, new.backing)


def churn(t, device, session="s", options=""):
    """Map and unmap until stopped."""
    link = f"{CLIENT_CTL}/devices/{device.replace('/', '!')}@{session}"
    return Loop(t.client, f"echo sessname={session} path={t.links[0].path()} device_path={device} "
                f"{options} >{MAP_DEVICE}\necho normal >'{link}/rnbd/unmap_device'")


def force_close(t):
    """It works while the session opens and closes another disk, and the client hears of it."""
    disks = [attach(t, ram_disk(t.server, 1)) for _ in range(4)]
    loop = churn(t, ram_disk(t.server, 1))
    for disk in disks:
        t.server.write(f"{opener_dir(disk.backing)}/force_close", 1)
        assert not t.server.exists(opener_dir(disk.backing))
        assert not can_write(disk)
    loop.stop()
    for disk in disks:
        assert_failed(disk, "closed_by_server")
    assert disks[0].write("rnbd/remap_device", 1) == 0
    assert_reaches(t, disks[0], disks[0].backing)
    lose_session(t, disks[0])
    regain_session(t, disks[0])
    for disk in disks:
        disk.wait_for("rnbd/state", "open")


def server_lifetimes(t):
    """One device under two names, opens that race with the last close, and closes with closes."""
    device, contested = ram_disk(t.server, 1), ram_disk(t.server, 1)
    disk = attach(t, device, "a", access_mode="ro")
    mark = t.server.mark()
    assert map_errno(t, f"/{device}", "a", access_mode="ro") == errno.EEXIST
    assert "Call Trace" not in str(t.server.dmesg(mark))
    attach(t, device, "b", access_mode="ro")

    loops = [churn(t, contested, session, "access_mode=ro") for session in "ab"]
    for _ in range(20):
        file = wait_for(lambda: t.server.glob(f"{opener_dir(contested, '*')}/force_close"),
                        "an opener", poll=0)[0]
        assert t.server.write_errno(file, 1) in (0, errno.ENOENT, errno.ENODEV)
    for loop in loops:
        loop.stop()
    assert can_read(disk)

    t.server.rmmod("rnbd-server")
    assert not t.server.exists(SERVER_CTL)
    t.server.insmod("rnbd-server", dev_search_path="/")
    wait_for(lambda: can_read(disk), "the disk to return")
    assert t.server.exists(opener_dir(device, "a"))


def client_lifetimes(t):
    """Maps that race with a map that has no path, and with the loss of their session."""
    devices = [ram_disk(t.server, 1) for _ in range(4)]
    paths = ["", f"path={t.links[0].path()}"] * 2
    maps = [t.client.start_write(MAP_DEVICE, f"sessname=s {path} device_path={device}")
            for device, path in zip(devices, paths)]
    for call, path in zip(maps, paths):
        try:
            call.result()
        except OSError as error:
            assert not path and error.errno == errno.ENXIO, error

    for _ in range(3):
        device = ram_disk(t.server, 1)
        call = t.client.start_write(MAP_DEVICE, f"sessname=s device_path={device}")
        t.client.write(f"/sys/class/rtrs-client/s/paths/{t.links[0].path()}/disconnect", 1)
        try:
            call.result()
        except OSError as error:
            assert error.errno in (errno.ECONNABORTED, errno.ENOTCONN), error
        t.client.write(f"/sys/class/rtrs-client/s/paths/{t.links[0].path()}/reconnect", 1)
        for state in t.client.glob("/sys/block/rnbd*/rnbd/state"):
            t.client.wait_for(state, "open")
        t.client.run("for disk in /dev/rnbd*; do dd if=$disk bs=4k count=1 iflag=direct; done")

    opener = keep_open(t.client, t.client.glob("/dev/rnbd*")[0])
    try:
        t.client.rmmod("rnbd-client")
        raise AssertionError("an open disk did not pin the module")
    except BlockingIOError:
        opener.end()
    t.client.rmmod("rnbd-client")
    assert not t.client.exists("/sys/block/rnbd*")
    t.client.insmod("rnbd-client")


def unmap(t):
    """Only an opener makes a disk busy, and even a forced unmap first writes what is dirty."""
    device = ram_disk(t.server, 1)
    disk = attach(t, device)
    writer = t.client.spawn(f"exec 3<>{disk.dev}\nprintf dirty >&3\necho done\nexec sleep 1d")
    wait_for(writer.output, "a buffered write")
    assert disk.write("rnbd/unmap_device", "normal") == errno.EBUSY
    disk.unmap("force")
    assert get(t.server, device) == "dirty"
    assert not t.server.exists(opener_dir(device))
    wait_for(lambda: not t.client.exists(disk.client_dir), "the session to go")
    writer.end()

    other = attach(t, ram_disk(t.server, 1))
    for _ in range(3):
        disk = attach(t, device)
        t.server.write(f"{opener_dir(device)}/force_close", 1)
        disk.wait_for("rnbd/state", "closed")
        remap = t.client.start_write(f"/sys/block/{disk.name}/rnbd/remap_device", 1)
        disk.unmap()
        wait_for(remap.done, "the remap to end")
        wait_for(lambda: not t.server.exists(opener_dir(device)), "the server to close the device")
    assert_reaches(t, other, other.backing)


def uevents(t):
    """A handler finds the state that the event tells of. A refused reopen brings no online."""
    def heard():
        return [line.split() for line in listener.output().splitlines() if line != "ready"]

    def expect(*events):
        seen.extend(event.split() for event in events)
        wait_for(lambda: len(heard()) >= len(seen), f"the uevents {events}")
        assert heard() == seen, heard()

    t.client.create("/run/handler", """case $DEVNAME:$ACTION in
        null:*) echo ready;;
        rnbd*line) read state </sys$DEVPATH/rnbd/state; echo $ACTION $state;;
        rnbd*) echo $ACTION $RESIZE;;
        esac""")
    volume, seen = Linear(t.server, 2), []
    listener = t.client.spawn("exec busybox uevent sh /run/handler")
    wait_for(lambda: t.client.write("/sys/class/mem/null/uevent", "change") and listener.output(),
             "the listener for uevents")
    disk = attach(t, volume.dev)
    expect("add", "online open")
    assert disk.write("rnbd/resize", 2048) == 0
    expect("change 1")
    assert disk.write("rnbd/resize", 4096) == 0
    expect("change 1")
    lose_session(t, disk)
    expect("offline closed")
    regain_session(t, disk)
    expect("online open")
    lose_session(t, disk)
    expect("offline closed")
    volume.resize(1)
    regain_session(t, disk)
    disk.wait_for("rnbd/cause", "shrunk")
    disk.unmap()
    expect("remove")


def small_ones(t):
    whole = loop_device(t)
    first, second = partition(t.server, whole)
    t.server.run(f"mkdir -p /run/a\nln -sf {first} /run/a/b\nln -sf {second} '/run/a!b'")
    disk = attach(t, "/run/a/b")
    link = f"{SERVER_CTL}/devices/{kernel_name(first)}/block_dev"
    assert target(t.server, link).endswith(f"/{kernel_name(first)}")

    assert disk.write("rnbd/resize", 8193) == errno.EINVAL and disk.read("size") == "8192"

    getgeo = ("open(my $disk, '<', $ARGV[0]) or die; my $geometry = ' ' x 16; "
              "ioctl($disk, 0x301, $geometry) or die; print unpack('H8', $geometry)")
    t.client.create("/run/getgeo", getgeo)
    geometry = struct.unpack("<BBH", bytes.fromhex(t.client.run(f"perl /run/getgeo {disk.dev}")))
    assert geometry == (4, 16, 8192 // 64), geometry

    twin = attach(t, "/run/a!b")
    links = [target(t.client, f"'{link}'") for link in t.client.glob(f"{CLIENT_CTL}/devices/*")]
    assert sorted(link.rpartition("/")[2] for link in links) == [disk.name, twin.name], links
    disk.unmap()
    assert_reaches(t, twin, second)


@case(variants=[SHALLOW])
@case(kernels=["6.1", "6.12"], variants=[SHALLOW], soak=True)
def faults_of_mainline(t):
    yield from parts(t, ids_reused, force_close, unmap, uevents, small_ones, client_lifetimes,
                     server_lifetimes)
