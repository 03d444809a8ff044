// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a server's session: events come in here, and core/state.h says where they lead.
 *
 * A session that can resume keeps its slots, its name and its user's state after it has
 * lost its last path, for as long as its client has said that it would wait. Any other is
 * closed at that moment. A client that comes back later gets a new one.
 *
 * A session is finished when it is closed and has no paths. Whoever brings about the
 * second of these, under the session's lock, queues that.
 */
#include "drops.h"
#include "lifecycle.h"
#include "path.h"

static atomic_t rtrs_change_count;
DECLARE_WAIT_QUEUE_HEAD(rtrs_change_wait);

/* Read this before looking at what may have to be waited for. */
unsigned int rtrs_srv_changes(void)
{
	return atomic_read_acquire(&rtrs_change_count);
}

void rtrs_srv_changed(void)
{
	atomic_inc_return(&rtrs_change_count);
	wake_up_all(&rtrs_change_wait);
}

/* Waits for a change after @seen. Returns 0 if @path is still connecting then. */
int rtrs_srv_await_change(struct rtrs_path *path, unsigned int seen)
{
	wait_event_idle(rtrs_change_wait,
			rtrs_srv_changes() != seen || !rtrs_path_is_connecting(path));
	return rtrs_path_is_connecting(path) ? 0 : -ECONNABORTED;
}

/* The caller holds the session's lock. */
void rtrs_srv_sess_close(struct rtrs_sess *sess, const struct rtrs_drop *why)
{
	if (!rtrs_sess_handle(sess, RTRS_ON_CLOSE, why))
		return;
	queue_work(rtrs_srv_release_wq, &to_srv_sess(sess)->ending);
	if (!sess->nr_paths)
		queue_work(rtrs_srv_release_wq, &to_srv_sess(sess)->finish);
}

/* The same for a caller that holds rtrs_srv_mutex, or a path of the session. */
void rtrs_srv_sess_end(struct rtrs_srv_sess *sess, const struct rtrs_drop *why)
{
	spin_lock_irq(&sess->core.lock);
	rtrs_srv_sess_close(&sess->core, why);
	spin_unlock_irq(&sess->core.lock);
}

static void rtrs_srv_path_lost(struct rtrs_path *path)
{
	enum rtrs_reason reason = path->drop.reason;
	struct rtrs_sess *sess = path->sess;

	if (rtrs_sess_is(sess, CLOSED) && rtrs_sess_has(sess, RTRS_RESUMES) &&
	    (reason == RTRS_REASON_CLOSED || reason == RTRS_REASON_EVICTED ||
	     reason == RTRS_REASON_REVOKED))
		WRITE_ONCE(path->goodbye, reason);
	if (sess->nr_up)
		return;

	if (!rtrs_sess_can_resume(sess))
		rtrs_srv_sess_close(sess, RTRS_LAST_PATH_LOST);
	/*
	 * A client that has not heard of the drop finds out at its own heartbeat, and waits
	 * from then. On iWARP a local failure looks like the peer's disconnect.
	 */
	else if (rtrs_sess_handle(sess, RTRS_ON_OUTAGE, NULL) &&
		 reason != RTRS_REASON_ADMIN_DISCONNECT &&
		 (reason != RTRS_REASON_PEER_DISCONNECT || path->conns[0]->iwarp))
		sess->resume_since += msecs_to_jiffies(RTRS_HEARTBEAT_MAX_INTERVAL_MS);
}

void rtrs_srv_state_changed(struct rtrs_path *path, enum rtrs_state old)
{
	struct rtrs_sess *sess = path->sess;

	if (path->state == RTRS_PATH_UP) {
		rtrs_quota_handshake_over(to_srv_path(path));
		to_srv_path(path)->admitted = true;
		rtrs_sess_handle(sess, RTRS_ON_PATH_UP, NULL);
	}
	if (!rtrs_state_active(old) || path->state == RTRS_PATH_UP)
		return;

	rtrs_srv_drop_record(&path->who, &path->drop);
	if (old == RTRS_PATH_UP)
		rtrs_srv_path_lost(path);
	else if (rtrs_sess_is(sess, DOWN) &&
		 !rtrs_sess_has_path_in(sess, BIT(RTRS_PATH_CONNECTING)))
		rtrs_srv_sess_close(sess, RTRS_LAST_PATH_LOST);
	rtrs_srv_changed();
}

/* A goodbye counts even if its disconnect was first. A path that was never up has no say. */
void rtrs_srv_notice(struct rtrs_path *path, const struct rtrs_notice *notice)
{
	struct rtrs_sess *sess = path->sess;
	struct rtrs_drop why;

	rtrs_refuse(&why, RTRS_REASON_PEER_DISCONNECT, "its client has ended the session");
	why.code = RTRS_REASON_CLOSED;

	spin_lock(&sess->lock);
	if (to_srv_path(path)->admitted) {
		WRITE_ONCE(sess->resume_timeout_ms,
			   min_t(u32, notice->resume_timeout_ms, RTRS_MAX_TIMEOUT_MS));
		if (notice->goodbye)
			rtrs_srv_sess_close(sess, &why);
	}
	spin_unlock(&sess->lock);
}
