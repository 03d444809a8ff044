// SPDX-License-Identifier: GPL-2.0
/* The server of rtrs-perf. It keeps no state, and answers each request at once. */
#include <linux/errno.h>

#include "perf.h"

static int rtrs_perf_serve(void *data, size_t datalen, const struct rtrs_perf_msg *msg)
{
	u32 flags = le32_to_cpu(msg->flags);

	if (le32_to_cpu(msg->magic) != RTRS_PERF_MAGIC || (flags & ~RTRS_PERF_FLAGS) ||
	    le32_to_cpu(msg->size) != datalen)
		return -EPROTO;
	if (!(flags & RTRS_PERF_VERIFY))
		return 0;
	if (flags & RTRS_PERF_WRITE)
		return rtrs_perf_pattern_check(data, msg) ? 0 : -EILSEQ;
	rtrs_perf_pattern_fill(data, msg);
	return 0;
}

static int rtrs_perf_rdma_ev(void *priv, struct rtrs_srv_op *id, void *data, size_t datalen,
			     const void *usr, size_t usrlen)
{
	struct rtrs_perf_msg msg;

	if (usrlen != sizeof(msg))
		return -EPROTO;

	/* A client may be able to change the message, so judge and use one copy. */
	memcpy(&msg, usr, sizeof(msg));
	barrier();

	/* A driver with a backend would start it here, and answer from its completion. */
	rtrs_srv_resp_rdma(id, rtrs_perf_serve(data, datalen, &msg));
	return 0;
}

/* A driver with state for each session would attach it with rtrs_srv_set_sess_priv(). */
static int rtrs_perf_srv_link_ev(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	return 0;
}

/* Returns a context for rtrs_srv_close(), or an ERR_PTR(). */
struct rtrs_srv_ctx *rtrs_perf_listen(u16 port)
{
	struct rtrs_srv_ops ops = {
		.rdma_ev = rtrs_perf_rdma_ev,
		.link_ev = rtrs_perf_srv_link_ev,
	};

	return rtrs_srv_open(&ops, port);
}
