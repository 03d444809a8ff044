// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a client's session: events come in here, and core/state.h says where they lead.
 *
 * Within an epoch the client makes up no outcome, and may resend any request. A
 * session that can resume stays in its epoch for a time after it has lost its last
 * path, and holds its requests. If a path reaches the same instance on the server by
 * then, they are sent again, and the user hears nothing.
 *
 * Otherwise the epoch ends: all its requests fail, and the user hears
 * DISCONNECTED. Only after that may a path come up again, in the next epoch. So
 * no request is ever resent across epochs, and a server that starts an epoch only
 * when the one before has finished there orders every failed request before all
 * later ones. Epochs count up across all sessions, so that closing a session and
 * opening its name again is ordered in the same way.
 */
#include "session.h"

static void rtrs_clt_next_epoch(struct rtrs_clt_sess *sess)
{
	static atomic64_t last;

	/* Whoever could guess the next might take its place on the server beforehand. */
	sess->epoch = atomic64_add_return(1ULL + get_random_u32(), &last);
}

/* A path that has only just been lost has its own schedule, in case it is flapping. */
void rtrs_clt_hurry_all(struct rtrs_clt_sess *sess)
{
	struct rtrs_clt_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (!path->live)
			rtrs_reconnect_hurry(path);
}

void rtrs_clt_hold(struct rtrs_holding *holding, struct list_head *node)
{
	holding->sess->nr_live += list_empty(&holding->reqs);
	list_add_tail(node, &holding->reqs);
}

static void rtrs_clt_let_go(struct rtrs_holding *holding)
{
	if (!list_empty(&holding->reqs))
		mod_delayed_work(rtrs_wq, &holding->work, 0);
}

/* Only an observer has promised a callback that memory reclaim can wait for. */
static void rtrs_clt_queue_report(struct rtrs_clt_sess *sess)
{
	queue_work(READ_ONCE(sess->hint) ? rtrs_clt_report_wq : system_dfl_wq, &sess->report);
}

/* Returns whether the state has changed; see rtrs_sess_handle(). */
bool rtrs_clt_sess_handle(struct rtrs_clt_sess *sess, enum rtrs_sess_event event,
			  const struct rtrs_drop *why)
{
	unsigned int was = BIT(sess->core.state);
	struct rtrs_path *path;

	if (!rtrs_sess_handle(&sess->core, event, why))
		return false;

	if ((was & RTRS_ALIVE) && !rtrs_sess_is_alive(&sess->core))
		rtrs_clt_next_epoch(sess);
	if (rtrs_sess_is(&sess->core, RESUMING) ||
	    ((was & RTRS_KEPT_OUT) && !rtrs_sess_in(&sess->core, RTRS_KEPT_OUT)))
		rtrs_clt_hurry_all(sess);
	/* Whoever has the disks now must not lose them to a client that merely tries again. */
	if (event == RTRS_ON_EVICT)
		pr_notice("rtrs: client %s: evicted: it stays down until it is opened anew, or a path's reconnect is written\n",
			  sess->core.label);

	rtrs_clt_let_go(&sess->held);
	list_for_each_entry(path, &sess->core.paths, node)
		wake_up_all(&path->wait);
	if (event == RTRS_ON_PATH_UP) {
		sess->outlook = RTRS_CLT_MAY_RETURN;
		sess->server_closed = false;
	}
	rtrs_clt_hint(sess, RTRS_CLT_HINT_STATUS);
	rtrs_clt_queue_report(sess);
	return true;
}

static void rtrs_clt_tell_user(struct rtrs_clt_sess *sess, enum rtrs_clt_link_ev event)
	__must_hold(&sess->core.lock)
{
	sess->user_has_it = event == RTRS_CLT_LINK_EV_RECONNECTED;
	spin_unlock_irq(&sess->core.lock);
	sess->user.link_ev(sess->user.priv, event);
	/* A submitter who has not yet seen the user's new state must not reach the next epoch. */
	if (event == RTRS_CLT_LINK_EV_DISCONNECTED && !rtrs_sess_is(&sess->core, CLOSED))
		synchronize_rcu();
	spin_lock_irq(&sess->core.lock);
}

/* Whatever changes the conditions below queues this again. */
static void rtrs_clt_report(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, report);

	spin_lock_irq(&sess->core.lock);
	if (rtrs_sess_is(&sess->core, UP) && !sess->user_has_it)
		rtrs_clt_tell_user(sess, RTRS_CLT_LINK_EV_RECONNECTED);
	if (!rtrs_sess_is_alive(&sess->core) && !sess->nr_live) {
		if (sess->user_has_it)
			rtrs_clt_tell_user(sess, RTRS_CLT_LINK_EV_DISCONNECTED);
		rtrs_clt_sess_handle(sess, RTRS_ON_SETTLED, NULL);
	}
	spin_unlock_irq(&sess->core.lock);
}

void rtrs_clt_lifecycle_init(struct rtrs_clt_sess *sess)
{
	INIT_WORK(&sess->report, rtrs_clt_report);
	rtrs_clt_next_epoch(sess);
}

/* Something that counted as live has no requests any more. */
void rtrs_clt_sess_put_live(struct rtrs_clt_sess *sess)
{
	if (!--sess->nr_live)
		rtrs_clt_queue_report(sess);
}

/* Waits until the user has heard of what has happened so far. */
void rtrs_clt_sess_settle(struct rtrs_clt_sess *sess)
{
	flush_delayed_work(&sess->held.work);
	flush_work(&sess->report);
}

/* The session has lost a path, or has a new setting. */
void rtrs_clt_review_quarantines(struct rtrs_sess *core)
{
	struct rtrs_clt_path *path;

	if (!rtrs_clt_needs_quarantine(to_clt_sess(core)))
		list_for_each_entry(path, &core->paths, core.node)
			rtrs_clt_let_go(&path->quarantine);
}

static void rtrs_clt_path_up(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path)
{
	if (path->established) {
		atomic_inc(&path->reconnects);
		rtrs_trace(failback, &path->core.who, "carries requests again");
	}
	path->established = true;
	path->live = true;
	sess->nr_live++;
	rtrs_reconnect_path_up(path);
	rtrs_clt_sess_handle(sess, RTRS_ON_PATH_UP, NULL);
	rtrs_clt_let_go(&path->quarantine);
}

static void rtrs_clt_path_lost(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path)
{
	enum rtrs_reason reason = path->core.drop.reason;
	bool meant = reason == RTRS_REASON_ADMIN_DISCONNECT || reason == RTRS_REASON_ADMIN_REMOVE;
	bool last = !sess->core.nr_up;

	path->outage = path->core.drop;
	rtrs_reconnect_path_lost(path);
	if (rtrs_sess_has(&sess->core, RTRS_RESUMES) &&
	    (rtrs_sess_is(&sess->core, CLOSED) || (meant && last)))
		WRITE_ONCE(path->core.goodbye, RTRS_REASON_CLOSED);
	if (meant && last)
		sess->outlook = RTRS_CLT_WITHDRAWN;
	rtrs_clt_hint(sess, RTRS_CLT_HINT_STATUS);
	if (last)
		rtrs_clt_sess_handle(sess, meant || !rtrs_sess_can_resume(&sess->core) ?
				     RTRS_ON_GIVE_UP : RTRS_ON_OUTAGE, RTRS_LAST_PATH_LOST);
	rtrs_clt_review_quarantines(&sess->core);
	rtrs_reconnect_review_holds(&sess->core);
}

void rtrs_clt_state_changed(struct rtrs_path *core, enum rtrs_state old)
{
	struct rtrs_clt_path *path = to_clt_path(core);

	if (rtrs_state_active(old) && core->state != RTRS_PATH_UP)
		atomic_inc(&path->drops.of[core->drop.reason]);

	if (core->state == RTRS_PATH_UP) {
		rtrs_clt_path_up(rtrs_clt_sess_of(path), path);
	} else if (old == RTRS_PATH_UP) {
		rtrs_clt_path_lost(rtrs_clt_sess_of(path), path);
	} else if (old == RTRS_PATH_CONNECTING) {
		atomic_inc(&path->failed_reconnects);
		rtrs_penalty_attempt_failed(&path->reconnect.penalty, core->drop.reason);
	}
}

void rtrs_clt_sess_expired(struct rtrs_sess *core, const struct rtrs_drop *why)
{
	rtrs_clt_sess_handle(to_clt_sess(core), RTRS_ON_GIVE_UP, why);
}

/* The caller has something that counts as live, so the epoch is its own. Any context. */
void rtrs_clt_end_epoch(struct rtrs_clt_sess *sess, const struct rtrs_drop *why)
{
	unsigned long flags;

	spin_lock_irqsave(&sess->core.lock, flags);
	rtrs_clt_sess_handle(sess, RTRS_ON_GIVE_UP, why);
	spin_unlock_irqrestore(&sess->core.lock, flags);
}

/*
 * The server has turned this attempt of @path away. That proves nothing, so a path that is
 * up outweighs it. And one that has never been up may simply lead to the wrong server.
 */
static void rtrs_clt_weigh_refusal(struct rtrs_clt_path *path, unsigned int code)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	bool alive = rtrs_sess_is_alive(&sess->core);

	if (code == RTRS_REASON_EVICTED && path->established &&
	    uuid_equal(&path->sess_uuid, &sess->core.uuid)) {
		rtrs_clt_sess_handle(sess, RTRS_ON_EVICT,
				     rtrs_because(code, "the server has evicted the session"));
	} else if (code == RTRS_REASON_UNKNOWN_SESSION && path->established && alive &&
		   path->epoch == sess->epoch) {
		rtrs_clt_sess_handle(sess, RTRS_ON_GIVE_UP,
				     rtrs_because(code, "the server has lost the session"));
		rtrs_clt_hurry_all(sess);
	} else if (code == RTRS_REASON_WRONG_IDENTITY && !alive && path->epoch == sess->epoch) {
		/* Somebody else has the session that this attempt would have made. */
		rtrs_clt_next_epoch(sess);
	}
}

/* Any context. */
void rtrs_clt_sess_refused(struct rtrs_clt_path *path, unsigned int code)
{
	struct rtrs_sess *sess = path->core.sess;
	unsigned long flags;

	spin_lock_irqsave(&sess->lock, flags);
	if (!sess->nr_up)
		rtrs_clt_weigh_refusal(path, code);
	spin_unlock_irqrestore(&sess->lock, flags);
}

/* An administrator has begun an attempt. An evicted session may return, under a new UUID. */
void rtrs_clt_sess_readmit(struct rtrs_clt_sess *sess)
{
	spin_lock_irq(&sess->core.lock);
	if (rtrs_clt_sess_handle(sess, RTRS_ON_READMIT, NULL)) {
		uuid_gen(&sess->core.uuid);
		rtrs_clt_next_epoch(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}

/* An administrator has taken a path away. If none is left to come back, why wait? */
void rtrs_clt_sess_path_withdrawn(struct rtrs_clt_sess *sess)
{
	spin_lock_irq(&sess->core.lock);
	if (!rtrs_sess_has_path_in(&sess->core, BIT(RTRS_PATH_WAITING) | BIT(RTRS_PATH_CONNECTING) |
						BIT(RTRS_PATH_UP) | BIT(RTRS_PATH_FAILING))) {
		sess->outlook = RTRS_CLT_WITHDRAWN;
		rtrs_clt_hint(sess, RTRS_CLT_HINT_STATUS);
		rtrs_clt_sess_handle(sess, RTRS_ON_GIVE_UP,
				     rtrs_because(RTRS_REASON_CLOSED,
						  "the last path was disconnected or removed"));
	}
	spin_unlock_irq(&sess->core.lock);
	rtrs_clt_sess_settle(sess);
}

/* A path stays live until it has drained, so a goodbye counts even if its disconnect was first. */
void rtrs_clt_notice(struct rtrs_path *core, const struct rtrs_notice *notice)
{
	struct rtrs_clt_sess *sess = to_clt_sess(core->sess);
	bool evicted = notice->goodbye == RTRS_REASON_EVICTED;
	struct rtrs_drop why;

	if (notice->news)
		rtrs_clt_hint(sess, RTRS_CLT_HINT_NEWS);
	if (!notice->goodbye)
		return;
	if (evicted)
		rtrs_refuse(&why, RTRS_REASON_EVICTED, "the server has evicted the session");
	else if (notice->goodbye == RTRS_REASON_REVOKED)
		rtrs_refuse(&why, RTRS_REASON_REVOKED,
			    "the server no longer has the session's key or rule");
	else
		rtrs_refuse(&why, RTRS_REASON_PEER_DISCONNECT, "the server is closing");
	why.code = notice->goodbye;
	why.by_peer = true;

	spin_lock(&core->sess->lock);
	if (to_clt_path(core)->live) {
		if (notice->goodbye == RTRS_REASON_REVOKED)
			sess->outlook = RTRS_CLT_REVOKED;
		sess->server_closed = notice->goodbye == RTRS_REASON_CLOSED;
		rtrs_clt_sess_handle(sess, evicted ? RTRS_ON_EVICT : RTRS_ON_GIVE_UP, &why);
	}
	spin_unlock(&core->sess->lock);
	/* One that is still connecting must not come up. */
	rtrs_path_fail_for(core, &why);
}
