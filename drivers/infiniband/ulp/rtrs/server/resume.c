// SPDX-License-Identifier: GPL-2.0
/*
 * A session's wait for its client, and its end.
 *
 * A native session that loses its last path keeps its slots, its name and its
 * user's state for as long as its client has said that it would wait. Any other
 * is ending from that moment, and takes no more paths.
 *
 * A session is finished when it has no paths and is not waiting. Whoever brings
 * about the second of these, under the session's lock, queues that.
 */
#include "../core/setting.h"
#include "path.h"
#include "resume.h"

/* Ends the session, whatever it is doing. The caller holds rtrs_srv_mutex. */
void rtrs_srv_sess_end(struct rtrs_srv_sess *sess, enum rtrs_reason reason, const char *detail)
{
	struct rtrs_path *path;

	lockdep_assert_held(&rtrs_srv_mutex);
	spin_lock_irq(&sess->core.lock);
	WRITE_ONCE(sess->ending, true);
	if (sess->core.resuming && !sess->core.nr_paths)
		queue_work(rtrs_srv_release_wq, &sess->finish);
	rtrs_sess_end_wait(&sess->core, detail);
	spin_unlock_irq(&sess->core.lock);

	list_for_each_entry(path, &sess->core.paths, node)
		rtrs_path_close(path, reason, detail);
}

static void rtrs_srv_resume_kick(struct rtrs_srv_sess *sess)
{
	mod_delayed_work(rtrs_srv_release_wq, &sess->expiry, 0);
}

/* Returns why the session ends, or NULL if it does not. The caller holds its lock. */
static const char *rtrs_srv_resume_verdict(struct rtrs_srv_sess *sess)
{
	unsigned long step = rtrs_sess_wait_step(&sess->core);

	if (sess->ending)
		return sess->dismissed ? "its client has ended the session" : RTRS_SESSION_LOST;
	if (!sess->core.resuming)
		return NULL;
	if (step) {
		queue_delayed_work(rtrs_srv_release_wq, &sess->expiry, step);
		return NULL;
	}
	WRITE_ONCE(sess->ending, true);
	return "no path came back within resume_timeout_ms";
}

static void rtrs_srv_resume_work(struct work_struct *work)
{
	struct rtrs_srv_sess *sess = container_of(work, struct rtrs_srv_sess, expiry.work);
	enum rtrs_reason reason;
	const char *why;

	spin_lock_irq(&sess->core.lock);
	why = rtrs_srv_resume_verdict(sess);
	reason = sess->dismissed ? RTRS_REASON_PEER_DISCONNECT : RTRS_REASON_SESSION_LOST;
	spin_unlock_irq(&sess->core.lock);
	if (!why)
		return;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_sess_end(sess, reason, why);
	mutex_unlock(&rtrs_srv_mutex);
}

void rtrs_srv_resume_init(struct rtrs_srv_sess *sess)
{
	INIT_DELAYED_WORK(&sess->expiry, rtrs_srv_resume_work);
}

/* The caller holds the session's lock. */
void rtrs_srv_resume_path_up(struct rtrs_srv_sess *sess)
{
	rtrs_sess_end_wait(&sess->core, "resumed");
}

/* A client that has not heard of the drop finds out at its own heartbeat, and waits from then. */
static void rtrs_srv_resume_begin(struct rtrs_path *path)
{
	enum rtrs_reason reason = path->drop.reason;

	rtrs_sess_begin_wait(path->sess);
	/* On iWARP a local failure looks like the peer's disconnect. */
	if (reason != RTRS_REASON_ADMIN_DISCONNECT &&
	    (reason != RTRS_REASON_PEER_DISCONNECT || path->conns[0]->iwarp))
		path->sess->resume_since += msecs_to_jiffies(RTRS_HEARTBEAT_MAX_INTERVAL_MS);
}

/* @path was in the active state @old. The caller holds the session's lock. */
void rtrs_srv_resume_path_lost(struct rtrs_path *path, enum rtrs_state old)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->sess);
	enum rtrs_reason reason = path->drop.reason;
	bool was_up = old == RTRS_PATH_UP;

	sess->nr_active--;
	if (was_up && sess->ending && rtrs_protocol_fences(sess->core.protocol) &&
	    (reason == RTRS_REASON_CLOSED || reason == RTRS_REASON_EVICTED ||
	     reason == RTRS_REASON_REVOKED))
		WRITE_ONCE(path->goodbye, reason);

	if (sess->core.nr_up || sess->core.resuming || sess->ending || (!was_up && sess->nr_active))
		return;

	if (was_up && rtrs_sess_can_resume(&sess->core))
		rtrs_srv_resume_begin(path);
	else
		WRITE_ONCE(sess->ending, true);
	rtrs_srv_resume_kick(sess);
}

/* A goodbye counts even if its disconnect was first. A path that was never up has no say. */
void rtrs_srv_notice(struct rtrs_path *path, const struct rtrs_notice *notice)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->sess);

	spin_lock(&sess->core.lock);
	if (to_srv_path(path)->admitted) {
		WRITE_ONCE(sess->core.resume_timeout_ms,
			   min_t(u32, notice->resume_timeout_ms, RTRS_MAX_TIMEOUT_MS));
		if (notice->goodbye) {
			WRITE_ONCE(sess->ending, true);
			sess->dismissed = true;
			rtrs_srv_resume_kick(sess);
		}
	}
	spin_unlock(&sess->core.lock);
}
