// SPDX-License-Identifier: GPL-2.0
/*
 * A session's epochs, and its wait for a path between them.
 *
 * Within an epoch the client makes up no outcome, and may resend any request. A
 * native session that loses its last path stays in its epoch for a time, and
 * holds its requests. If a path reaches the same instance on the server by then,
 * they are sent again, and the user hears nothing.
 *
 * Otherwise the epoch ends: all its requests fail, and the user hears
 * DISCONNECTED. Only after that may a path come up again, in the next epoch. So
 * no request is ever resent across epochs, and a native server, which starts an
 * epoch only when the one before has finished there, orders every failed request
 * before all later ones. Epochs count up across all sessions, so that closing a
 * session and opening its name again is ordered in the same way.
 */
#include "request.h"

static void rtrs_clt_next_epoch(struct rtrs_clt_sess *sess)
{
	static atomic64_t last;

	/* Whoever could guess the next might take its place on the server beforehand. */
	sess->epoch = atomic64_add_return(1ULL + get_random_u32(), &last);
	sess->resume.forbidden = false;
}

static void rtrs_clt_resume_kick(struct rtrs_clt_sess *sess)
{
	mod_delayed_work(rtrs_wq, &sess->resume.work, 0);
}

/* A path that has only just been lost has its own schedule, in case it is flapping. */
static void rtrs_clt_hurry_all(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (!path->live)
			rtrs_reconnect_hurry(path);
}

/* If the session is waiting, it gives up. */
void rtrs_clt_resume_cancel(struct rtrs_clt_sess *sess, const char *why)
{
	if (!sess->core.resuming)
		return;

	rtrs_sess_end_wait(&sess->core, why);
	rtrs_clt_next_epoch(sess);
	rtrs_clt_resume_kick(sess);
}

/* Returns true if the wait is over, and the caller has been given what was held. */
static bool rtrs_clt_resume_collect(struct rtrs_clt_sess *sess, struct list_head *held)
{
	unsigned long step = rtrs_sess_wait_step(&sess->core);
	bool live;

	if (sess->core.resuming && step) {
		queue_delayed_work(rtrs_wq, &sess->resume.work, step);
		return false;
	}

	rtrs_clt_resume_cancel(sess, "no path came back within resume_timeout_ms");
	list_splice_init(&sess->resume.held, held);
	live = sess->resume.live;
	sess->resume.live = false;
	return live;
}

static void rtrs_clt_resume_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, resume.work.work);
	struct rtrs_clt_req *req, *next;
	LIST_HEAD(held);
	bool over;

	spin_lock_irq(&sess->core.lock);
	over = rtrs_clt_resume_collect(sess, &held);
	spin_unlock_irq(&sess->core.lock);
	if (!over)
		return;

	/* They still count as live, so no path of a later epoch can get them. */
	list_for_each_entry_safe(req, next, &held, node)
		rtrs_clt_resubmit(sess, req);

	spin_lock_irq(&sess->core.lock);
	rtrs_clt_sess_put_live(sess);
	spin_unlock_irq(&sess->core.lock);
}

void rtrs_clt_resume_init(struct rtrs_clt_sess *sess)
{
	INIT_LIST_HEAD(&sess->resume.held);
	INIT_DELAYED_WORK(&sess->resume.work, rtrs_clt_resume_work);
	rtrs_clt_next_epoch(sess);
}

void rtrs_clt_resume_path_up(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	if (!sess->core.resuming)
		return;

	rtrs_sess_end_wait(&sess->core, "resumed");
	rtrs_clt_resume_kick(sess);
}

static void rtrs_clt_resume_begin(struct rtrs_clt_sess *sess)
{
	rtrs_sess_begin_wait(&sess->core);
	sess->nr_live += !sess->resume.live;
	sess->resume.live = true;
	rtrs_clt_resume_kick(sess);
	rtrs_clt_hurry_all(sess);
}

/* A path that was up has been dropped. */
void rtrs_clt_resume_path_lost(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	enum rtrs_reason reason = path->core.drop.reason;
	bool meant = sess->closing || reason == RTRS_REASON_ADMIN_DISCONNECT ||
		     reason == RTRS_REASON_ADMIN_REMOVE;

	if (meant && (sess->closing || !sess->core.nr_up) &&
	    rtrs_protocol_fences(sess->core.protocol))
		WRITE_ONCE(path->core.goodbye, RTRS_REASON_CLOSED);
	if (sess->core.nr_up)
		return;

	if (meant || sess->resume.forbidden || sess->link == RTRS_LINK_OPENING ||
	    !rtrs_sess_can_resume(&sess->core))
		rtrs_clt_next_epoch(sess);
	else
		rtrs_clt_resume_begin(sess);
}

/* The server does not have the session that this attempt of @path asked for. */
void rtrs_clt_resume_refused(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	spin_lock_irq(&sess->core.lock);
	/* A path that has never been up may simply lead to the wrong server. */
	if (sess->core.resuming && path->established && path->epoch == sess->epoch) {
		rtrs_clt_resume_cancel(sess, "the server has lost the session");
		rtrs_clt_hurry_all(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}

/* On the server, somebody else has the session that this attempt of @path would have made. */
void rtrs_clt_epoch_taken(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	unsigned long flags;

	spin_lock_irqsave(&sess->core.lock, flags);
	if (!rtrs_sess_is_alive(&sess->core) && path->epoch == sess->epoch)
		rtrs_clt_next_epoch(sess);
	spin_unlock_irqrestore(&sess->core.lock, flags);
}

/* The administrator has taken a path away. If none is left to come back, why wait? */
void rtrs_clt_resume_reconsider(struct rtrs_clt_sess *sess)
{
	struct rtrs_path *path;
	bool hope = false;

	spin_lock_irq(&sess->core.lock);
	list_for_each_entry(path, &sess->core.paths, node)
		hope |= rtrs_state_may_change(path->state, RTRS_PATH_CLOSING) ||
			path->state == RTRS_PATH_WAITING;
	if (!hope)
		rtrs_clt_resume_cancel(sess, "the last path was disconnected or removed");
	spin_unlock_irq(&sess->core.lock);
}

void rtrs_clt_resume_timeout_changed(struct rtrs_sess *core)
{
	struct rtrs_path *path;

	rtrs_clt_resume_kick(to_clt_sess(core));
	rcu_read_lock();
	rtrs_for_each_up_path(path, core)
		rtrs_conn_send_notice(path->conns[0]);
	rcu_read_unlock();
}

/* Whoever has the disks now must not lose them to a client that merely tries again. */
static void rtrs_clt_stay_away(struct rtrs_clt_sess *sess)
{
	if (!sess->evicted)
		pr_notice("rtrs: client %s: evicted: it stays down until it is opened anew, or a path's reconnect is written\n",
			  sess->core.label);
	WRITE_ONCE(sess->evicted, true);
}

/* The server has told this attempt of @path that the session was evicted. Any context. */
void rtrs_clt_found_evicted(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	unsigned long flags;

	spin_lock_irqsave(&sess->core.lock, flags);
	/* A refusal proves nothing, so a path that is up outweighs it. */
	if (path->established && !sess->core.nr_up &&
	    uuid_equal(&path->sess_uuid, &sess->core.uuid)) {
		rtrs_clt_resume_cancel(sess, "the server has evicted the session");
		rtrs_clt_stay_away(sess);
	}
	spin_unlock_irqrestore(&sess->core.lock, flags);
}

/*
 * An administrator has begun an attempt of a path. If the session was evicted, it may
 * return, under a UUID that the server does not know.
 */
void rtrs_clt_sess_readmit(struct rtrs_clt_sess *sess)
{
	uuid_t uuid;

	uuid_gen(&uuid);
	spin_lock_irq(&sess->core.lock);
	if (sess->evicted && !rtrs_sess_is_alive(&sess->core)) {
		WRITE_ONCE(sess->evicted, false);
		sess->core.uuid = uuid;
		rtrs_clt_next_epoch(sess);
		rtrs_clt_hurry_all(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}

/*
 * Drops every path that is up, with no wait afterwards. The caller has something
 * that counts as live, so these are paths of its own epoch.
 */
void rtrs_clt_end_epoch(struct rtrs_clt_sess *sess, enum rtrs_reason reason, const char *detail)
{
	struct rtrs_path *path;
	unsigned long flags;

	spin_lock_irqsave(&sess->core.lock, flags);
	rtrs_clt_resume_cancel(sess, detail);
	sess->resume.forbidden = sess->core.nr_up;
	if (reason == RTRS_REASON_EVICTED)
		rtrs_clt_stay_away(sess);
	spin_unlock_irqrestore(&sess->core.lock, flags);

	rcu_read_lock();
	rtrs_for_each_up_path(path, &sess->core)
		rtrs_path_fail(path, reason, 0, "%s", detail);
	rcu_read_unlock();
}

/* The CM's disconnect may overtake the goodbye that explains it. @path is no longer up. */
static void rtrs_clt_explain_disconnect(struct rtrs_clt_path *path, enum rtrs_reason reason,
					const char *detail)
{
	struct rtrs_drop *drop = &path->core.drop;
	unsigned long flags;

	spin_lock_irqsave(&path->core.sess->lock, flags);
	if (drop->reason == RTRS_REASON_PEER_DISCONNECT) {
		rtrs_drop_init(drop, reason, 0, detail);
		path->outage = *drop;
	}
	spin_unlock_irqrestore(&path->core.sess->lock, flags);
}

/* A path stays live until it has drained, so a goodbye counts even if its disconnect was first. */
void rtrs_clt_notice(struct rtrs_path *core, const struct rtrs_notice *notice)
{
	enum rtrs_reason reason = RTRS_REASON_PEER_DISCONNECT;
	const char *detail = "the server is closing";
	struct rtrs_clt_path *path = to_clt_path(core);

	if (!notice->goodbye || !READ_ONCE(path->live))
		return;

	if (notice->goodbye == RTRS_REASON_EVICTED) {
		reason = RTRS_REASON_EVICTED;
		detail = "the server has evicted the session";
	} else if (notice->goodbye == RTRS_REASON_REVOKED) {
		reason = RTRS_REASON_REVOKED;
		detail = "the server no longer has the session's key or rule";
	}
	rtrs_clt_end_epoch(rtrs_clt_sess_of(path), reason, detail);
	rtrs_clt_explain_disconnect(path, reason, detail);
}
