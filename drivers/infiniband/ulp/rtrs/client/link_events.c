// SPDX-License-Identifier: GPL-2.0
/* What paths that come and go mean to their session, and what its user is told. */
#include "session.h"

/* Mainline refuses a path's addresses until it has finished closing the last such path. */
#define RTRS_MAINLINE_CLOSE_TIME HZ

static void rtrs_clt_sess_wake_paths(struct rtrs_clt_sess *sess)
{
	struct rtrs_path *path;

	lockdep_assert_held(&sess->core.lock);
	list_for_each_entry(path, &sess->core.paths, node)
		wake_up_all(&path->wait);
}

static void rtrs_clt_sess_report(struct rtrs_clt_sess *sess, enum rtrs_clt_link_ev event)
	__must_hold(&sess->core.lock)
{
	spin_unlock_irq(&sess->core.lock);
	sess->user.link_ev(sess->user.priv, event);
	/* A submitter who has not yet seen the user's new state must not reach the next epoch. */
	if (event == RTRS_CLT_LINK_EV_DISCONNECTED && !READ_ONCE(sess->closing))
		synchronize_rcu();
	spin_lock_irq(&sess->core.lock);
}

/* Whatever changes the conditions below queues this again. */
void rtrs_clt_sess_link_work(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, link_work);

	spin_lock_irq(&sess->core.lock);
	if (sess->link == RTRS_LINK_DOWN && sess->core.nr_up) {
		sess->link = RTRS_LINK_UP;
		rtrs_clt_sess_report(sess, RTRS_CLT_LINK_EV_RECONNECTED);
	}
	if (sess->link == RTRS_LINK_UP && !sess->nr_live) {
		rtrs_clt_sess_report(sess, RTRS_CLT_LINK_EV_DISCONNECTED);
		sess->link = RTRS_LINK_DOWN;
		rtrs_clt_sess_wake_paths(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}

static void rtrs_clt_sess_path_up(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path)
{
	if (path->established) {
		atomic_inc(&path->reconnects);
		rtrs_trace(failback, &path->core.who, "carries requests again");
	}
	path->established = true;
	WRITE_ONCE(path->live, true);
	sess->nr_live++;
	WRITE_ONCE(sess->evicted, false);
	rtrs_reconnect_path_up(path);
	rtrs_clt_resume_path_up(path);
	rtrs_quarantine_lift(path);
	rtrs_clt_sess_wake_paths(sess);
	queue_work(system_dfl_wq, &sess->link_work);
}

void rtrs_clt_state_changed(struct rtrs_path *core, enum rtrs_state old)
{
	struct rtrs_clt_path *path = to_clt_path(core);

	if (core->state == RTRS_PATH_UP) {
		rtrs_clt_sess_path_up(rtrs_clt_sess_of(path), path);
		return;
	}
	if (old != RTRS_PATH_CONNECTING && old != RTRS_PATH_UP)
		return;

	atomic_inc(&path->drops.of[core->drop.reason]);
	if (old == RTRS_PATH_CONNECTING) {
		atomic_inc(&path->failed_reconnects);
		rtrs_penalty_attempt_failed(&path->reconnect.penalty, core->drop.reason);
	} else {
		path->outage = core->drop;
		rtrs_reconnect_path_lost(path);
		rtrs_clt_resume_path_lost(path);
		rtrs_quarantine_reconsider(core->sess);
		rtrs_reconnect_review_holds(core->sess);
	}
}

/* Something that counted as live has no requests any more. The caller holds the lock. */
void rtrs_clt_sess_put_live(struct rtrs_clt_sess *sess)
{
	sess->nr_live--;
	rtrs_clt_sess_wake_paths(sess);
	queue_work(system_dfl_wq, &sess->link_work);
}

/* Waits until the user has heard of what has happened so far. */
void rtrs_clt_sess_settle(struct rtrs_clt_sess *sess)
{
	flush_delayed_work(&sess->resume.work);
	flush_work(&sess->link_work);
}

/* Every request of @path has moved on or been confirmed. */
void rtrs_clt_sess_path_drained(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);

	spin_lock_irq(&sess->core.lock);
	if (path->live) {
		WRITE_ONCE(path->live, false);
		if (!path->terms.extended)
			sess->quiet_until = get_jiffies_64() + RTRS_MAINLINE_CLOSE_TIME;
		rtrs_clt_sess_put_live(sess);
	}
	spin_unlock_irq(&sess->core.lock);
}
