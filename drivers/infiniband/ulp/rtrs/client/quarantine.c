// SPDX-License-Identifier: GPL-2.0
/*
 * Requests of a lost path that the server may still run, and could not tell from a resend.
 *
 * A v2.0 server has no fence. If a resend were answered first, the first copy could
 * land on top of a later write. However the path was lost, its requests therefore
 * move only when the server must have let go of it: when it has accepted the path
 * anew, or after the silence that ends any path. An administrator can hurry them.
 */
#include "request.h"

static void rtrs_quarantine_end(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, quarantine.work.work);
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_clt_req *req, *next;
	LIST_HEAD(reqs);

	spin_lock_irq(&sess->core.lock);
	list_splice_init(&path->quarantine.reqs, &reqs);
	spin_unlock_irq(&sess->core.lock);
	if (list_empty(&reqs))
		return;

	list_for_each_entry_safe(req, next, &reqs, node)
		rtrs_clt_resubmit(sess, req);

	spin_lock_irq(&sess->core.lock);
	rtrs_clt_sess_put_live(sess);
	spin_unlock_irq(&sess->core.lock);
}

void rtrs_quarantine_init(struct rtrs_clt_path *path)
{
	INIT_LIST_HEAD(&path->quarantine.reqs);
	INIT_DELAYED_WORK(&path->quarantine.work, rtrs_quarantine_end);
}

/* With no path up, the requests fail, and nothing is resent. */
static bool rtrs_quarantine_applies(struct rtrs_clt_sess *sess)
{
	return !rtrs_protocol_fences(sess->core.protocol) && sess->core.nr_up &&
	       !READ_ONCE(sess->watch.v2_fast_failover);
}

/* Returns for how long the server may yet keep a path that has been dropped. */
static int rtrs_quarantine_ms(const struct rtrs_path *path)
{
	if (path->state == RTRS_PATH_CLOSING || path->drop.reason == RTRS_REASON_HEARTBEAT_TIMEOUT)
		return 0;
	return READ_ONCE(path->sess->heartbeat_timeout_ms) - path->heartbeat.silent_ms;
}

/* Of the requests on @reqs, which the drained @path had sent, keeps those that must wait. */
void rtrs_quarantine_take(struct rtrs_clt_path *path, struct list_head *reqs)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_quarantine *quarantine = &path->quarantine;
	int ms;

	spin_lock_irq(&sess->core.lock);
	ms = rtrs_quarantine_ms(&path->core);
	if (!list_empty(reqs) && ms > 0 && rtrs_quarantine_applies(sess)) {
		sess->nr_live += list_empty(&quarantine->reqs);
		list_splice_tail_init(reqs, &quarantine->reqs);
		mod_delayed_work(rtrs_wq, &quarantine->work, msecs_to_jiffies(ms));
		pr_notice_ratelimited("rtrs: client %s %s: the server may still run its requests; they wait for the path, up to %d ms\n",
				      path->core.who.sess, path->core.who.ends, ms);
	}
	spin_unlock_irq(&sess->core.lock);
}

/* The caller holds the session's lock. */
void rtrs_quarantine_lift(struct rtrs_clt_path *path)
{
	if (!list_empty(&path->quarantine.reqs))
		mod_delayed_work(rtrs_wq, &path->quarantine.work, 0);
}

/* The session has lost a path, or has a new setting. The caller holds its lock. */
void rtrs_quarantine_reconsider(struct rtrs_sess *sess)
{
	struct rtrs_clt_path *path;

	if (!rtrs_quarantine_applies(to_clt_sess(sess)))
		list_for_each_entry(path, &sess->paths, core.node)
			rtrs_quarantine_lift(path);
}
