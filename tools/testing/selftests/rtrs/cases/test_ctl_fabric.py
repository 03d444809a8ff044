# SPDX-License-Identifier: GPL-2.0
"""What rtrsctl makes of the counters of mlx5, bnxt_re and irdma, on made-up machines."""

import re

from lab import HOST, ROOT, case
from lab.ctl import TOOLS
from lab.debian import RTRS
from prometheus import samples, total
from sysroot import FIRST, SANITIZERS, Sysroot, fill, pick, scripted

BORROWED = ["sq_num_rnr", "rq_num_rnr", "sq_num_oos", "rq_num_oos"]
IRDMA = {"packet_loss": ["RetransSegs"], "congestion": ["cnpHandled", "cnpSent", "RxECNMrkd"],
         None: ["InSegs", "OutSegs", "InRdmaWrites"]}

# For each driver, its names for BORROWED, and the files of hw_counters by what their rise means.
DRIVERS = {
    "mlx5": (["rnr_nak_retry_err", "out_of_buffer", "packet_seq_err", "out_of_sequence"], {
        "packet_loss": ["implied_nak_seq_err", "local_ack_timeout_err", "roce_adp_retrans"],
        "congestion": ["rp_cnp_handled", "np_cnp_sent", "np_ecn_marked_roce_packets"],
        None: ["rx_write_requests", "req_cqe_flush_error"]}),
    "bnxt_re": (["rnr_nak_retry_err", "out_of_buffer", "packet_seq_err", "out_of_sequence"], {
        "packet_loss": ["implied_nak_seq_err", "local_ack_timeout_err"],
        "congestion": ["rp_cnp_handled", "np_cnp_pkts", "np_ecn_marked_roce_packets"],
        None: ["rx_pkts", "tx_write_req"]}),
    "bnxt_re of 6.12": (
        ["rnr_naks_rcvd", "rx_out_of_buffer", "seq_err_naks_rcvd", "oos_drop_count"], {
            "packet_loss": ["missing_resp", "to_retransmits"],
            "congestion": ["rx_cnp_pkts", "tx_cnp_pkts", "rx_ecn_marked_pkts"],
            None: ["rx_pkts", "tx_write_req"]}),
    "irdma of the second generation": ([], IRDMA),
    "irdma": (["RNR received", "RNR sent", "Nak Sequence Error"], IRDMA | {"packet_loss": [
        "RetransSegs", "Nak Sequence Error Implied", "RTO", "Rcvd Out of order packets"]}),
}

# What "ethtool -S" calls the pause frames received, those sent, and what is not to be added.
PAUSES = {
    "mlx5": ("rx_global_pause rx_prio3_pause", "tx_global_pause tx_prio3_pause",
             "rx_pause_ctrl_phy rx_prio3_pause_duration rx_prio3_packets"),
    "bnxt_en": ("rx_pause_frames rx_pfc_frames", "tx_pause_frames tx_pfc_frames",
                "rx_pfc_ena_frames_pri3 pfc_pri3_rx_duration_us"),
    "ice": ("link_xoff_rx.nic rx_priority_3_xoff.nic", "link_xoff_tx.nic tx_priority_3_xoff.nic",
            "link_xon_rx.nic rx_priority_3_xon.nic"),
    "i40e": ("port.link_xoff_rx port.rx_priority_3_xoff_rx",
             "port.link_xoff_tx port.tx_priority_3_xoff_tx", "port.rx_priority_3_xon_2_xoff"),
}


def machine(driver):
    """Its first port has counted much, long ago. Returns that port's hw_counters too."""
    ctl, (borrowed, others) = Sysroot(), DRIVERS[driver]
    ctl.session()
    fill(ctl.ib_stats("dev0"), dict.fromkeys(BORROWED[:len(borrowed)], 7000))
    return ctl, fill(ctl.port("dev0") / "hw_counters",
                     dict.fromkeys(sum(others.values(), borrowed), 7000))


def verdict(ctl, file, before, after, interval=0):
    """Each sample reads the paths first, and the file changes then."""
    def becomes(value):
        return lambda: fill(file.parent, {file.name: value}) and 1

    port = ctl.sys / f"class/rtrs-client/s/paths/{FIRST}/hca_port"
    with scripted(port, becomes(before), becomes(after)):
        findings = ctl.findings(f"--interval={interval}")
    fill(port.parent, {port.name: 1})
    assert all(found["path"] == FIRST for found in findings), findings
    return [pick(found, "cause", "detail") for found in findings]


@case(HOST)
def borrowed_counters_stay_the_devices(t):
    """They include the device's other users, so the alert on source="port" must not see them."""
    for driver, (names, _) in DRIVERS.items():
        ctl, _ = machine(driver)
        rows = {row["name"]: pick(row, "value", "source", "hw_counter")
                for row in ctl.rows("counters", "-z", "dev0")[0].get("children", [])}
        assert rows == {ours: (7000, "device", its) for ours, its in zip(BORROWED, names)}, rows
        assert total(samples(ctl("metrics")), "rtrs_port_errors_total", source="port") == 0

    table = re.search(r"rtrs_device_names\[.*?};", (ROOT / RTRS / "core/diag/counters.c")
                      .read_text(), re.S)[0]
    known = (TOOLS / "rtrsctl/kernel/port.c").read_text()
    assert not [name for name in re.findall(r'"[\w ]+"', table) if name not in known]


@case(HOST)
def each_drivers_counters_are_understood(t):
    for driver, (borrowed, others) in DRIVERS.items():
        ctl, counters = machine(driver)
        assert not ctl.findings("-i0"), driver
        for cause, names in (*others.items(), ("packet_loss", borrowed[2:]), (None, borrowed[:2])):
            for name in names:
                seen = verdict(ctl, counters / name, 7000, 907000)
                assert [found for found, _ in seen] == [cause] * bool(cause), (driver, name, seen)
                assert all("dev0/1 has just risen by 900000" in detail for _, detail in seen), seen


@case(HOST)
def a_working_fabric_is_no_fault(t):
    ctl, counters = machine("mlx5")
    notices, timeouts = counters / "rp_cnp_handled", counters / "local_ack_timeout_err"
    assert verdict(ctl, notices, 0, 5000) and verdict(ctl, timeouts, 0, 1)
    assert not verdict(ctl, notices, 0, 999)
    assert not verdict(ctl, notices, 0, 1500, interval=2)
    assert not verdict(ctl, notices, 7000, 0)

    # A silent peer explains the port's timeouts, also for the paths to other peers.
    fill(ctl.session(name="cut", paths=[FIRST])[1], {"detailed_state": "suspect"})
    assert [cause for cause, _ in verdict(ctl, timeouts, 0, 9)] == ["link_cut"]


@case(HOST)
def pause_frames(t):
    ctl, _ = machine("mlx5")
    fill(ctl.port("dev0"), {"gid_attrs/ndevs/0": "bond0"})
    fill(ctl.sys / "class/net/bond0", {"lower_eth0/mtu": 9000, "lower_eth1/mtu": 9000})
    statistics = fill(ctl.root / "run/ethtool", {"eth1": "NIC statistics:"}) / "eth0"

    def causes(names, rise, *risen):
        return verdict(ctl, statistics, *("NIC statistics:\n" + "\n".join(
            f"     {name}: {7000 + step * (name in risen)}" for name in names.split())
            for step in (0, rise)))

    for received, sent, others in PAUSES.values():
        names = f"{received} {sent} {others}"
        for cause, risen in ("paused_by_switch", received), ("pausing_switch", sent):
            (found, detail), = causes(names, 4000, *risen.split(), *others.split())
            assert found == cause and detail.endswith("by 8000"), (names, found, detail)
        assert not causes(names, 49, *names.split())


DRIVER = r"""
#include <linux/ethtool.h>
#include <net/if.h>
#include "kernel/netdev.h"

/* As an old kernel, it writes all that there is now, whatever the caller has room for. */
static unsigned int count = 2, growth;

int __wrap_ioctl(int fd, unsigned long request, struct ifreq *ifr)
{
    struct ethtool_sset_info *info = (void *)ifr->ifr_data;
    struct ethtool_gstrings *names = (void *)info;
    struct ethtool_stats *values = (void *)info;

    if (strcmp(ifr->ifr_name, "made-up"))
        return -1;
    if (info->cmd == ETHTOOL_GSSET_INFO)
        info->data[0] = count;
    for (unsigned int i = 0; i < count; i++) {
        if (info->cmd == ETHTOOL_GSTRINGS) {
            names->len = count;
            memset(names->data + i * ETH_GSTRING_LEN, 'x', ETH_GSTRING_LEN);
            if (i == 1)
                strcpy((char *)names->data + ETH_GSTRING_LEN, "rx_prio3_pause");
        } else if (info->cmd == ETHTOOL_GSTATS) {
            values->n_stats = count;
            values->data[i] = 40 + i;
        }
    }
    count += growth;
    return 0;
}

int main(void)
{
    printf("%lld ", netdev_pauses("made-up").received);
    printf("%lld ", netdev_pauses("absent").received);
    growth = 500;
    printf("%lld", netdev_pauses("made-up").received);
}
"""


@case(HOST)
def pause_frames_come_from_the_network_driver(t):
    (t.tmp / "driver.c").write_text(DRIVER)
    source = TOOLS / "rtrsctl"
    t.run("cc", *SANITIZERS.split(), "-D_GNU_SOURCE", "-iquote", source, "-Wl,--wrap=ioctl",
          "-o", t.tmp / "driver", t.tmp / "driver.c", source / "kernel/netdev.c",
          *(source / f"util/{name}.c" for name in ("file", "names", "text", "util")))
    assert t.run(t.tmp / "driver").stdout == "41 -1 -1"
