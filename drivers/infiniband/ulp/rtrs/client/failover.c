// SPDX-License-Identifier: GPL-2.0
/*
 * The requests of a lost path: they move to another, wait for a resume, or fail.
 *
 * A server that cannot tell a resend from a new request may still run the first copy. If
 * the resend were answered first, that copy could land on top of a later write. However
 * the path was lost, its requests therefore stay in quarantine until the server must have
 * let go of it: when it has accepted the path anew, or after the silence that ends any
 * path. An administrator can hurry them.
 */
#include "request.h"

/* Mainline refuses a path's addresses until it has finished closing the last such path. */
#define RTRS_MAINLINE_CLOSE_TIME HZ

static void rtrs_holding_release(struct work_struct *work)
{
	struct rtrs_holding *holding = container_of(work, struct rtrs_holding, work.work);
	struct rtrs_clt_sess *sess = holding->sess;
	struct rtrs_clt_req *req, *next;
	LIST_HEAD(reqs);

	spin_lock_irq(&sess->core.lock);
	if (!rtrs_sess_is(&sess->core, RESUMING))
		list_splice_init(&holding->reqs, &reqs);
	spin_unlock_irq(&sess->core.lock);
	if (list_empty(&reqs))
		return;

	/* They still count as live, so no path of a later epoch can get them. */
	list_for_each_entry_safe(req, next, &reqs, node)
		rtrs_clt_resubmit(sess, req);

	spin_lock_irq(&sess->core.lock);
	rtrs_clt_sess_put_live(sess);
	spin_unlock_irq(&sess->core.lock);
}

void rtrs_holding_init(struct rtrs_holding *holding, struct rtrs_clt_sess *sess)
{
	INIT_LIST_HEAD(&holding->reqs);
	INIT_DELAYED_WORK(&holding->work, rtrs_holding_release);
	holding->sess = sess;
}

/* Returns for how long the server may yet keep a path that has been dropped. */
static int rtrs_quarantine_ms(const struct rtrs_path *path)
{
	if (path->state == RTRS_PATH_CLOSING || path->drop.reason == RTRS_REASON_HEARTBEAT_TIMEOUT)
		return 0;
	return READ_ONCE(path->sess->heartbeat_timeout_ms) - path->heartbeat.silent_ms;
}

/* Takes the requests on @reqs, which the drained @path had sent, if they must wait. */
static void rtrs_clt_quarantine(struct rtrs_clt_path *path, struct list_head *reqs)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_clt_req *req;
	int ms;

	spin_lock_irq(&sess->core.lock);
	ms = rtrs_quarantine_ms(&path->core);
	if (!list_empty(reqs) && ms > 0 && rtrs_clt_needs_quarantine(sess)) {
		while ((req = rtrs_clt_first_req(reqs))) {
			list_del(&req->node);
			rtrs_clt_hold(&path->quarantine, &req->node);
		}
		mod_delayed_work(rtrs_wq, &path->quarantine.work, msecs_to_jiffies(ms));
		pr_notice_ratelimited("rtrs: client %s %s: the server may still run its requests; they wait for the path, up to %d ms\n",
				      path->core.who.sess, path->core.who.ends, ms);
	}
	spin_unlock_irq(&sess->core.lock);
}

/* Resends the unanswered requests of a drained path on others, holds them, or fails them. */
static void rtrs_clt_move_requests(struct rtrs_clt_path *path)
{
	struct rtrs_clt_req *req, *next;
	u32 cid, moved = 0, failed = 0;
	unsigned long waited = 0;
	struct rtrs_conn *conn;
	LIST_HEAD(taken);
	LIST_HEAD(sent);

	rtrs_for_each_conn(&path->core, cid, conn)
		rtrs_clt_take_back(to_clt_conn(conn), &taken);

	list_for_each_entry_safe(req, next, &taken, node) {
		if (!(req->awaits & RTRS_AWAIT_REPLY)) {
			list_del(&req->node);
			rtrs_clt_confirm(&path->core.who, req);
			continue;
		}
		req->attempt++;
		waited = max(waited, rtrs_stamp_age(req->since));
		if (!(req->awaits & RTRS_AWAIT_POST))
			list_move_tail(&req->node, &sent);
	}
	if (!list_empty(&sent) || !list_empty(&taken))
		rtrs_reconnect_failed_under_load(path, jiffies_to_msecs(waited));
	rtrs_clt_quarantine(path, &sent);
	list_splice(&sent, &taken);

	list_for_each_entry_safe(req, next, &taken, node) {
		if (rtrs_clt_resubmit(rtrs_clt_sess_of(path), req))
			moved++;
		else
			failed++;
	}

	if (path->live)
		rtrs_trace(failover, &path->core.who, moved, failed);
}

/* @path has drained. Afterwards it has no request, and is no longer live. */
void rtrs_clt_fail_over(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	rtrs_clt_move_requests(path);
	spin_lock_irq(&sess->core.lock);
	if (path->live) {
		path->live = false;
		if (!path->terms.extended)
			sess->quiet_until = get_jiffies_64() + RTRS_MAINLINE_CLOSE_TIME;
		rtrs_clt_sess_put_live(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}
