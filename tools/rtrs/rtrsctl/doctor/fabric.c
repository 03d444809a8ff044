// SPDX-License-Identifier: GPL-2.0
/*
 * The counters that tell of a lossy, congested or paused fabric.
 *
 * Congestion notices and pause frames are how a lossless fabric works, so only a
 * high rate of them is a fault. A pause frame stops a link of 10 Gb/s for at most
 * 3.4 ms, so to stop it altogether takes about 300 in a second.
 */
#include <sys/param.h>

#include "fabric.h"
#include "kernel/netdev.h"

const struct ailment ailments[NR_AILMENTS] = {
	{ .cause = "packet_loss", .usual_rate = 0, .signs = {
		{ "sq_num_oos", SIGN_SEQUENCE },
		{ "rq_num_oos", SIGN_SEQUENCE },
		/* mlx5 and bnxt_re */
		{ "implied_nak_seq_err", SIGN_DEVICE },
		{ "local_ack_timeout_err", SIGN_TIMEOUT },
		{ "roce_adp_retrans", SIGN_TIMEOUT },
		/* bnxt_re up to Linux 6.12 */
		{ "missing_resp", SIGN_DEVICE },
		{ "to_retransmits", SIGN_TIMEOUT },
		/* irdma */
		{ "Nak Sequence Error Implied", SIGN_DEVICE },
		{ "Rcvd Out of order packets", SIGN_DEVICE },
		{ "RetransSegs", SIGN_TIMEOUT },
		{ "RTO", SIGN_TIMEOUT },
	} },
	{ .cause = "congestion", .usual_rate = 1000, .signs = {
		/* mlx5 and bnxt_re */
		{ "rp_cnp_handled", SIGN_DEVICE },
		{ "np_ecn_marked_roce_packets", SIGN_DEVICE },
		{ "np_cnp_sent", SIGN_DEVICE },
		{ "np_cnp_pkts", SIGN_DEVICE },
		/* bnxt_re up to Linux 6.12 */
		{ "rx_cnp_pkts", SIGN_DEVICE },
		{ "rx_ecn_marked_pkts", SIGN_DEVICE },
		{ "tx_cnp_pkts", SIGN_DEVICE },
		/* irdma */
		{ "cnpHandled", SIGN_DEVICE },
		{ "RxECNMrkd", SIGN_DEVICE },
		{ "cnpSent", SIGN_DEVICE },
	} },
	{ .cause = "paused_by_switch", .usual_rate = 100, .signs = {
		{ "the count of received pause frames", SIGN_PAUSES_RECEIVED },
	} },
	{ .cause = "pausing_switch", .usual_rate = 100, .signs = {
		{ "the count of sent pause frames", SIGN_PAUSES_SENT },
	} },
};

static long long read_sign(const struct sign *sign, const struct port *port,
			   const struct pauses *pauses)
{
	if (!sign->name)
		return UNKNOWN;
	switch (sign->kind) {
	case SIGN_SEQUENCE:
		return port_count(port, sign->name);
	case SIGN_PAUSES_RECEIVED:
		return pauses->received;
	case SIGN_PAUSES_SENT:
		return pauses->sent;
	default:
		return port_hw_count(port, sign->name);
	}
}

static void read_fabric(struct fabric *fabric, const struct port *port)
{
	char netdev[WORD_SIZE];
	struct pauses pauses = netdev_pauses(port_netdev(netdev, port));
	size_t i, n;

	fabric->time_ns = now_ns();
	for (i = 0; i < NR_AILMENTS; i++)
		for (n = 0; n < MAX_SIGNS; n++)
			fabric->counts[i][n] = read_sign(&ailments[i].signs[n], port, &pauses);
}

/*
 * Returns one for each of the @ports, for the caller to free. Reading takes commands
 * to the firmware, so a port that no path uses is left out, and has a time of 0.
 */
struct fabric *fabrics_read(const struct ports *ports, const struct sessions *sessions)
{
	struct fabric *fabric, *fabrics = must(calloc(ports->count + 1, sizeof(*fabrics)));
	const struct session *session;
	const struct path *path;
	const struct port *port;

	for_each_session(session, sessions) {
		for_each_path(path, session) {
			port = port_of_path(ports, path);
			if (!port)
				continue;
			fabric = &fabrics[port - ports->of];
			if (!fabric->time_ns)
				read_fabric(fabric, port);
			fabric->silent_peer |= streq(path->state, "suspect");
		}
	}
	return fabrics;
}

/* Returns the first sign of an ailment that has risen too fast, and its @rise; or NULL. */
const struct sign *fabric_sign(const struct fabric *before, const struct fabric *now,
			       size_t ailment, long long *rise)
{
	long long ms = MAX(now->time_ns - before->time_ns, NS_PER_SEC) / NS_PER_MS;
	long long least = MAX(ailments[ailment].usual_rate * ms / 1000, 1);
	const struct sign *signs = ailments[ailment].signs;
	size_t i;

	for (i = 0; before->time_ns && i < MAX_SIGNS; i++) {
		if (before->counts[ailment][i] == UNKNOWN ||
		    (signs[i].kind == SIGN_TIMEOUT && (before->silent_peer || now->silent_peer)))
			continue;
		*rise = now->counts[ailment][i] - before->counts[ailment][i];
		if (*rise >= least)
			return &signs[i];
	}
	return NULL;
}
