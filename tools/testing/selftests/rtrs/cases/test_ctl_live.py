# SPDX-License-Identifier: GPL-2.0
"""rtrsctl's commands on live sessions, of our modules and of mainline's."""

import re

from access import SIDES, parameter
from diagnostics import TRACING
from lab import MAINLINE, MAP_DEVICE, SINGLE, Variant, case, null_disk, wait_for
from lab.ctl import GuestCtl, Status, rtrsctl
from live_ctl import add_key, forget_history, move_data, paths_by_name
from paths import paths_of, stats
from prometheus import promtool, samples, total
from sysroot import COUNTERS, pick
from variants import NATIVE_CLIENT, SHORT, quick_case
from workloads import Loop

OLD = Variant(MAINLINE, MAINLINE, server_params=SHORT, name=MAINLINE)
TOTALS = ("reads", "read_bytes", "writes", "write_bytes")

# RNBD splits its options at spaces, so this has none.
ODD_NAME, ODD_LABEL = 'a\x1b[2J"\\é', r"a\x1b[2J\x22\x5c\xc3\xa9"


def lists_what_sysfs_has(t, ctl, disk):
    move_data(disk, reads=5, writes=3)
    for side in SIDES:
        shown = paths_by_name(ctl, side)
        assert list(shown) == [link.path() for link in t.links], shown
        for link in t.links:
            counted = stats(t.client, getattr(disk, f"{side}_path")(link))
            assert pick(shown[link.path()], "state", "device", "port", *TOTALS) == (
                "up", link.server.device, 1, *counted[:4]), shown
    lines = [line.split() for line in ctl("list", "-o", "name,side,writes,up").splitlines()]
    assert len(lines) == 7 and lines[1::3] == [["s", "client", "3", "2"],
                                               ["s", "server", "3", "2"]], lines


def top_sees_reads(ctl, disk):
    """Returns the client's session."""
    def busy():
        sessions = ctl.rows("top", "--count=1", "--delay=300ms")
        return all(session["r_iops"] for session in sessions) and sessions

    load = Loop(disk.client, f"dd if={disk.dev} of=/dev/null bs=4k count=100 iflag=direct")
    sessions = wait_for(busy, "top to see reads")
    load.stop()
    for session in sessions:
        assert session["r_rate"] > 2048 * session["r_iops"] and not session["w_iops"], session
    return sessions[0]


def steers_paths(t, ctl, disk):
    path, other = paths_of(t, disk)
    ctl("path", "disconnect", "--client", "s", path.link.client.device)
    assert not path.connected and paths_by_name(ctl, "client")[path.name]["state"] == "down"
    assert "--force" in ctl.error(Status.FAILED, "path", "remove", "s", other.name)
    wait_for(lambda: not t.server.exists(path.server_dir), "the server to drop the path")
    ctl("path", "reconnect", "s", path.name)
    assert path.connected

    ctl("path", "remove", "s", path.link.server.ip4)
    assert not t.client.exists(path.client_dir)
    wait_for(lambda: not t.server.exists(path.server_dir), "the server to drop the path")
    ctl("path", "add", "s", path.link.server.ip4)
    assert path.connected

    ctl("set", "-Cs", "s", "mpath_policy=round-robin", "max_reconnect_attempts=0")
    assert t.client.read(f"{disk.client_dir}/mpath_policy").startswith("round-robin")
    ctl("path", "disconnect", "--server", "s", other.name)
    wait_for(lambda: not other.connected, "the client to lose the path")
    return path, other


@quick_case(SINGLE, [NATIVE_CLIENT])
def looking(t):
    ctl, disk = GuestCtl(t.client), t.map()
    lists_what_sysfs_has(t, ctl, disk)
    assert [pick(row, "protocol", "policy", "peer", "identity") for row in ctl.rows("show")] == [
        ("native", "service-time", "guest", None), ("native", None, "guest", None)]
    assert all(path["rtt"] and path["srtt"] for path in paths_by_name(ctl, "client").values())
    assert re.search(r"-PROTOCOL +native\n", ctl("show", "s"))

    ctl("histogram", "--client", "s", "on")
    busiest = max(top_sees_reads(ctl, disk)["children"], key=lambda path: path["r_iops"])
    assert 0 < busiest["p50"] <= busiest["p99"], busiest
    ctl("histogram", "--client", "s", "off")
    assert t.client.read(f"{disk.client_path(t.links[0])}/stats/latency_histogram_enable") == "0\n"

    t.client.write(MAP_DEVICE, f"sessname={ODD_NAME} path={t.links[0].path()} "
                               f"device_path={null_disk(t.server)}")
    assert [row["name"] for row in ctl.rows("list", "--server")] == [ODD_LABEL, "s"]
    promtool("check", "metrics", stdin=ctl("metrics"))
    ctl("evict", ODD_LABEL)
    assert [row["name"] for row in ctl.rows("list", "--server")] == ["s"]
    wait_for(lambda: [path["last_outage"] for path in paths_by_name(
        ctl, "client", ODD_LABEL).values()] == ["evicted"], "the client to name its eviction")


@quick_case(SINGLE, [NATIVE_CLIENT])
def steering(t):
    ctl, disk = GuestCtl(t.client), t.map()
    path, other = steers_paths(t, ctl, disk)
    assert "duplicate_path" in ctl.error(Status.FAILED, "path", "add", "s", path.name)
    ctl("path", "add", "s", path.link.path(6), "--tos=32")
    assert paths_by_name(ctl, "client")[path.link.path(6)]["tos"] == 32

    ctl("set", "-Ss", "s", "heartbeat_timeout_ms=40000")
    ctl("set", "resume_timeout_ms=20000", "server.max_paths=9")
    assert t.server.read(f"{disk.server_dir}/heartbeat_timeout_ms") == "40000\n"
    assert t.client.read(parameter("client", "resume_timeout_ms")) == "20000\n"
    before = ctl.rows("get")
    assert {"name": "server.max_paths", "access": "rw", "value": "9"} in before
    assert "from 1 to 128" in ctl.error(Status.FAILED, "set", "mpath_policy=rr", "max_paths=129")
    assert ctl.rows("get") == before

    ctl("debug", "CM", "err")
    mark = t.client.mark()
    ctl("path", "reconnect", "s", other.name)
    assert ctl("debug") == "err,cm\n" and any("path_up" in line for line in t.client.dmesg(mark))
    assert "nonsense" in ctl.error(Status.FAILED, "debug", "nonsense").splitlines()[1]
    ctl("debug", "off")
    assert t.client.read(parameter("core", "rt_debug_bitmap")) == "0\n"


@quick_case(SINGLE, [NATIVE_CLIENT])
def keys_and_rules(t):
    ctl, (first, second) = GuestCtl(t.client), t.links
    secret = ctl("key", "generate")
    assert secret != ctl("key", "generate")
    for side in SIDES:
        add_key(ctl, side, "db:1", secret)
    ctl("set", "auth_keys=db:1", "require_auth=on")
    ctl("allow", "set", "192.0.2.0/24", "identity=db")
    t.map(paths=[first])
    assert ctl.rows("show", "--server")[0]["identity"] == "db"
    assert [pick(key, "name", "side", "paths") for key in ctl.rows("key", "list")] == [
        ("db:1", "client", 1), ("db:1", "server", 1)]

    add_second = ("path", "add", "s", second.path())
    assert "address_not_allowed" in ctl.error(Status.FAILED, *add_second)
    ctl("allow", "add", second.client.ip4)
    ctl(*add_second)
    assert "the kernel says" in ctl.error(Status.FAILED, "allow", "add", "192.0.2.0/33")
    ctl("allow", "remove", "192.0.2.0/24 identity=db")
    assert ctl.rows("allow", "list") == [{"rule": second.client.address()}]

    t.client.create("/run/short", "abcd")
    assert "hex digits" in ctl.error(Status.FAILED, "key", "add", "-S", "db:2", "/run/short")
    ctl("key", "remove", "--server", "db:1")
    ctl.error(Status.NOT_FOUND, "key", "remove", "--server", "db:1")
    t.client.wait_for("/sys/class/rtrs-client/s/session_state", "down")
    assert "unknown_key" in ctl.error(Status.FAILED, "path", "reconnect", "-f", "s", second.path())


@quick_case(SINGLE, [NATIVE_CLIENT])
def tracing(t):
    ctl = GuestCtl(t.client)
    t.client.create("/run/work", f"echo sessname=s path={t.links[0].path()} "
                    f"device_path={null_disk(t.server)} >{MAP_DEVICE}\n"
                    "dd if=/dev/rnbd0 of=/dev/null bs=64k count=7 iflag=direct\n"
                    "echo normal >/sys/block/rnbd0/rnbd/unmap_device")
    ctl("trace", "record", "-b4M", "-f/run/trace", "-e", "mr_*,req_*,srv_*", "--",
        "sh", "-e", "/run/work")
    trace = t.client.read("/run/trace")
    regions = trace.count("rtrs_mr_fastreg:")
    assert regions >= 7 and "rtrs_post_send" not in trace, trace
    assert f"paired {regions} regions" in (verdict := ctl("trace", "check", "/run/trace")), verdict

    ctl.error(Status.NOT_FOUND, "trace", "record", "-b1M", "-e", "nonsense")
    assert not t.client.glob(f"{TRACING}/instances/*")


@quick_case(SINGLE, [NATIVE_CLIENT])
def paths_vanish_meanwhile(t):
    ctl, disk = GuestCtl(t.client), t.map()
    path, _ = paths_of(t, disk)
    churn = Loop(t.client, f"echo 1 >{path.client_dir}/remove_path\n"
                           f"while [ -e {path.server_dir} ]; do sleep 0.1; done\n"
                           f"echo {path.name} >{disk.client_dir}/add_path\nsleep 0.5")
    sizes = []

    def seen_both_ways():
        sizes.extend(len(session["children"]) for session in ctl.rows("show"))
        return len(sizes) >= 20 and set(sizes) == {1, 2}

    wait_for(seen_both_ways, "the path to come and go")
    churn.stop()


@case(SINGLE, variants=[OLD], kernels=["6.12"])
def on_mainline(t):
    forget_history(t)
    ctl, disk = GuestCtl(t.client), t.map()
    lists_what_sysfs_has(t, ctl, disk)
    metrics = ctl("metrics")
    promtool("check", "metrics", stdin=metrics)
    assert total(samples(metrics), "rtrs_path_requests_total", side="server", op="write") == 3
    top_sees_reads(ctl, disk)

    counters = ctl.rows("counters", "rxe0")[0]["children"]
    assert [row["name"] for row in counters] == COUNTERS
    assert {row["source"] for row in counters} == {"device", "unmeasurable"}
    assert ctl("get", "-n", "sess_queue_depth").split() == [
        "server.sess_queue_depth", "ro", str(SHORT["sess_queue_depth"])]
    assert "mainline's" in ctl.error(Status.FAILED, "evict", "s")
    assert "mainline's" in ctl.error(Status.NOT_FOUND, "key", "list", "--server")

    _, down = steers_paths(t, ctl, disk)
    assert [pick(found, "when", "cause", "path") for found in ctl.findings("-i0")] == [
        ("now", "unknown", down.name)]


def reads_by_list(guest):
    """A shell's counts include those of the children that it has waited for."""
    text = guest.run(f"{rtrsctl()} list >/run/list\ncat /proc/$$/io")
    return int(re.search(r"syscr: (\d+)", text)[1])


@case(SINGLE, variants=[Variant(server_params=SHORT, args={"sessions": 200}, name="200")],
      kernels=["6.12"], soak=True)
@case(SINGLE, variants=[Variant(server_params=SHORT, args={"sessions": 4}, name="4")],
      kernels=["6.12"])
def list_grows_with_the_paths(t):
    """Each quarter of the sessions costs as many reads as the first."""
    backing, quarter = null_disk(t.server, size=1), t.variant.args["sessions"] // 4
    reads = [reads_by_list(t.client)]
    for done in range(0, 4 * quarter, quarter):
        for number in range(done, done + quarter):
            t.client.write(MAP_DEVICE, f"sessname=s{number} path={t.links[0].path()} "
                                       f"device_path={backing} access_mode=ro")
        reads.append(reads_by_list(t.client))
    steps = {more - fewer for fewer, more in zip(reads, reads[1:])}
    assert len(steps) == 1 and steps.pop() >= quarter, reads

    sessions, disks = t.client.read("/run/list").split("\n\n")
    assert len(disks.splitlines()) == 1 + 4 * quarter, disks
    rows = [line.split()[:3] for line in sessions.splitlines()[1:]]
    assert rows == [[name, side, "up"] for side in ("client", "server")
                    for number in range(4 * quarter)
                    for name in (f"s{number}", f"`-{t.links[0].path()}")], rows
