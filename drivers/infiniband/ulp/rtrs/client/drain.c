// SPDX-License-Identifier: GPL-2.0
/*
 * Paths that are drained for maintenance at the client.
 *
 * New requests avoid a drained path at once. It is dropped when it has none left, because
 * a protocol that cannot resend safely would keep them in quarantine. It then stays waiting,
 * with no attempt planned, so its session and its disks wait for it as in any outage.
 *
 * A path that is up has no use for its reconnect work, so that work does the dropping.
 */
#include <linux/module.h>

#include "../core/drain.h"
#include "request.h"

/* How long its requests get to finish, and how often we look. */
#define RTRS_DRAIN_PATIENCE	(2 * HZ)
#define RTRS_DRAIN_STEP		(HZ / 50)

static struct rtrs_drains rtrs_clt_drains = RTRS_DRAINS_INIT(rtrs_clt_drains);
module_param_cb(drained, &rtrs_drains_ops, &rtrs_clt_drains, 0644);
MODULE_PARM_DESC(drained, "Addresses whose paths are kept down, or any (default none)");

/* The list or the path's addresses have changed. Any context. */
void rtrs_drain_review(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;
	bool was;

	guard(spinlock_irqsave)(&core->sess->lock);
	was = path->drained;
	WRITE_ONCE(path->drained,
		   rtrs_drains_have(&rtrs_clt_drains, &core->client_addr, &core->server_addr));

	if (path->drained && core->state == RTRS_PATH_CONNECTING) {
		rtrs_path_drop(core, RTRS_PATH_FAILING,
			       rtrs_because(RTRS_REASON_DRAINED, RTRS_DRAINED_HERE));
	} else if (path->drained && !was && core->state == RTRS_PATH_UP) {
		path->drain_by = jiffies + RTRS_DRAIN_PATIENCE;
		mod_delayed_work(rtrs_clt_reconnect_wq, &path->reconnect.work, RTRS_DRAIN_STEP);
	} else if (!path->drained && was) {
		rtrs_reconnect_hurry(path);
	}
}

/* The session's lock keeps the connections of a path that is up. */
static bool rtrs_path_has_requests(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	u32 cid;

	rtrs_for_each_conn(path, cid, conn)
		if (READ_ONCE(to_clt_conn(conn)->nr_reqs))
			return true;
	return false;
}

/* Drops a drained path that is up, or looks again soon. The caller holds the session's lock. */
void rtrs_drain_proceed(struct rtrs_clt_path *path)
{
	if (!path->drained || path->core.state != RTRS_PATH_UP)
		return;
	if (time_is_after_jiffies(path->drain_by) && rtrs_path_has_requests(&path->core))
		mod_delayed_work(rtrs_clt_reconnect_wq, &path->reconnect.work, RTRS_DRAIN_STEP);
	else
		rtrs_path_drop(&path->core, RTRS_PATH_FAILING,
			       rtrs_because(RTRS_REASON_DRAINED, RTRS_DRAINED_HERE));
}

/* Returns which side keeps the path out of use, if any. */
const char *rtrs_drain_side(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;

	guard(spinlock_irq)(&core->sess->lock);
	if (path->drained)
		return "client";
	return core->state != RTRS_PATH_UP && rtrs_drop_is_peers_drain(&core->drop) ? "server" :
										      "no";
}
