// SPDX-License-Identifier: GPL-2.0
/* Opening the session of rtrs-perf's client. */
#include <linux/err.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "perf.h"

#define RTRS_PERF_RECONNECT_DELAY_SEC	5
#define RTRS_PERF_RECONNECT_FOREVER	-1

struct rtrs_perf_paths {
	struct rtrs_addr addr[RTRS_PERF_MAX_PATHS];
	struct sockaddr_storage src[RTRS_PERF_MAX_PATHS];
	struct sockaddr_storage dst[RTRS_PERF_MAX_PATHS];
};

/* A driver whose server keeps state would rebuild that after RECONNECTED. */
static void rtrs_perf_clt_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
}

static struct rtrs_clt_sess *rtrs_perf_open(const struct rtrs_perf_connect *to,
					    struct rtrs_perf_paths *paths)
{
	struct rtrs_clt_ops ops = { .link_ev = rtrs_perf_clt_link_ev };
	unsigned int i;

	if (to->nr_paths > RTRS_PERF_MAX_PATHS || !memchr(to->name, 0, sizeof(to->name)))
		return ERR_PTR(-EINVAL);

	for (i = 0; i < to->nr_paths; i++) {
		paths->addr[i] = (struct rtrs_addr){ &paths->src[i], &paths->dst[i] };
		if (rtrs_addr_to_sockaddr(to->paths[i], sizeof(to->paths[i]), to->port,
					  &paths->addr[i]))
			return ERR_PTR(-EINVAL);
	}
	return rtrs_clt_open(&ops, to->name, paths->addr, to->nr_paths, to->port, 0,
			     RTRS_PERF_RECONNECT_DELAY_SEC, RTRS_PERF_RECONNECT_FOREVER, 0);
}

/* Returns a session for rtrs_clt_close(), with its limits in @to; or an ERR_PTR(). */
struct rtrs_clt_sess *rtrs_perf_connect(struct rtrs_perf_connect *to)
{
	struct rtrs_perf_paths *paths = kzalloc_obj(*paths);
	struct rtrs_clt_sess *sess;
	struct rtrs_attrs attrs;
	int err;

	if (!paths)
		return ERR_PTR(-ENOMEM);
	sess = rtrs_perf_open(to, paths);
	kfree(paths);
	if (IS_ERR(sess))
		return sess;

	err = rtrs_clt_query(sess, &attrs);
	if (err) {
		rtrs_clt_close(sess);
		return ERR_PTR(err);
	}
	to->queue_depth = attrs.queue_depth;
	to->max_size = attrs.max_io_size;
	return sess;
}
