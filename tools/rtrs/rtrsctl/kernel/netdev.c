// SPDX-License-Identifier: GPL-2.0
/*
 * The pause frames that a network interface has counted.
 *
 * They are in no file. The standard pause statistics leave out priority flow
 * control, which RoCE uses, so these are the driver's own, as in "ethtool -S".
 */
#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "netdev.h"
#include "util/file.h"
#include "util/text.h"

/* Under --sysroot, a file here for each interface has the output of "ethtool -S". */
#define SAVED_STATISTICS "/run/ethtool"

/* The list can grow between two calls, and an old kernel then writes all of it. */
#define SPARE_STATISTICS 32768

/* For each driver, those for the whole link and those for one priority. */
static const struct {
	const char *received;
	const char *sent;
} patterns[] = {
	/* mlx4_en */
	{ "rx_pause", "tx_pause" },
	{ "rx_pause_prio_?", "tx_pause_prio_?" },
	/* mlx5_core */
	{ "rx_global_pause", "tx_global_pause" },
	{ "rx_prio?_pause", "tx_prio?_pause" },
	/* bnxt_en */
	{ "rx_pause_frames", "tx_pause_frames" },
	{ "rx_pfc_frames", "tx_pfc_frames" },
	/* ice */
	{ "link_xoff_rx.nic", "link_xoff_tx.nic" },
	{ "rx_priority_?_xoff.nic", "tx_priority_?_xoff.nic" },
	/* i40e */
	{ "port.link_xoff_rx", "port.link_xoff_tx" },
	{ "port.rx_priority_?_xoff_rx", "port.tx_priority_?_xoff_tx" },
};

static void add_statistic(struct pauses *pauses, const char *name, long long value)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (!fnmatch(patterns[i].received, name, 0))
			add_known(&pauses->received, value);
		if (!fnmatch(patterns[i].sent, name, 0))
			add_known(&pauses->sent, value);
	}
}

static bool ask_driver(const char *netdev, void *command)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_data = command };
	bool answered;

	if (fd < 0)
		return false;
	SET_TEXT(request.ifr_name, netdev);
	answered = !ioctl(fd, SIOCETHTOOL, &request);
	close(fd);
	return answered;
}

static size_t count_statistics(const char *netdev)
{
	struct ethtool_sset_info *info = must(calloc(1, sizeof(*info) + sizeof(*info->data)));
	size_t count;

	info->cmd = ETHTOOL_GSSET_INFO;
	info->sset_mask = BIT(ETH_SS_STATS);
	count = ask_driver(netdev, info) ? info->data[0] : 0;
	free(info);
	return count;
}

static void add_from_driver(struct pauses *pauses, const char *netdev)
{
	size_t i, count = count_statistics(netdev), room = count + SPARE_STATISTICS;
	struct ethtool_gstrings *names = must(calloc(1, sizeof(*names) + room * ETH_GSTRING_LEN));
	struct ethtool_stats *values = must(calloc(1, sizeof(*values) + room * sizeof(__u64)));
	char name[ETH_GSTRING_LEN + 1] = "";

	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_STATS;
	names->len = count;
	values->cmd = ETHTOOL_GSTATS;
	values->n_stats = count;
	if (count && ask_driver(netdev, names) && ask_driver(netdev, values) &&
	    names->len == count && values->n_stats == count) {
		for (i = 0; i < count; i++) {
			memcpy(name, &names->data[i * ETH_GSTRING_LEN], ETH_GSTRING_LEN);
			add_statistic(pauses, name, values->data[i]);
		}
	}
	free(names);
	free(values);
}

static void add_from_file(struct pauses *pauses, const char *netdev)
{
	char *text = file_read(SAVED_STATISTICS, netdev), *rest = text, *line, *name;

	while ((line = strsep(&rest, "\n"))) {
		name = text_trim(strsep(&line, ":"));
		if (line)
			add_statistic(pauses, name, atoll(line));
	}
	free(text);
}

/* A bond or a VLAN has the counts of the interfaces under it. */
static void add_netdev(struct pauses *pauses, const char *netdev)
{
	struct names files = file_list("/sys/class/net", netdev);
	size_t i;

	if (sysroot)
		add_from_file(pauses, netdev);
	else
		add_from_driver(pauses, netdev);
	for (i = 0; i < files.count; i++)
		if (after(files.of[i], "lower_"))
			add_netdev(pauses, after(files.of[i], "lower_"));
	names_free(&files);
}

/* @name may be empty, for no interface. */
struct pauses netdev_pauses(const char *name)
{
	struct pauses pauses = { UNKNOWN, UNKNOWN };

	if (*name)
		add_netdev(&pauses, name);
	return pauses;
}
