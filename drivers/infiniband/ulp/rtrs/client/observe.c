// SPDX-License-Identifier: GPL-2.0
/* For a user that keeps its requests when the session has given them up, and sends them anew. */
#include "session.h"

/**
 * rtrs_clt_observe() - be told when something about a session may have changed
 * @sess: the session
 * @hint: gets the priv of the session's &struct rtrs_clt_ops. It runs in any context, under
 *	locks of RTRS, so it should only queue work.
 *
 * From now on the session's link_ev is called even under memory pressure. It must then not
 * wait for memory reclaim, nor flush a workqueue that lacks %WQ_MEM_RECLAIM.
 *
 * Context: Any.
 */
void rtrs_clt_observe(struct rtrs_clt_sess *sess, void (*hint)(void *priv, enum rtrs_clt_hint why))
{
	WRITE_ONCE(sess->hint, hint);
}
EXPORT_SYMBOL_NS(rtrs_clt_observe, "RTRS");

static enum rtrs_clt_outlook rtrs_clt_outlook(struct rtrs_clt_sess *sess)
{
	if (rtrs_sess_is_alive(&sess->core))
		return RTRS_CLT_MAY_RETURN;
	if (rtrs_sess_in(&sess->core, RTRS_KEPT_OUT))
		return RTRS_CLT_EVICTED;
	return sess->outlook ?: READ_ONCE(sess->core.resume_timeout_ms) ? RTRS_CLT_MAY_RETURN :
									  RTRS_CLT_NO_WAIT;
}

/**
 * rtrs_clt_get_status() - get how a session is doing
 * @sess: the session
 * @status: where to put that
 *
 * Context: Any, but not the observer.
 */
void rtrs_clt_get_status(struct rtrs_clt_sess *sess, struct rtrs_clt_status *status)
{
	guard(spinlock_irqsave)(&sess->core.lock);
	*status = (struct rtrs_clt_status){
		.outlook	= rtrs_clt_outlook(sess),
		.silent		= rtrs_sess_is_alive(&sess->core) &&
				  !rtrs_some_path_works(&sess->core),
		.closed		= sess->server_closed,
	};
}
EXPORT_SYMBOL_NS(rtrs_clt_get_status, "RTRS");

/**
 * rtrs_clt_set_awaited() - say whether requests of the user's wait for a session
 * @sess: the session
 * @awaited: if so, attempts to reconnect are at most a second apart while it is down
 *
 * Context: Any, but not the observer.
 */
void rtrs_clt_set_awaited(struct rtrs_clt_sess *sess, bool awaited)
{
	guard(spinlock_irqsave)(&sess->core.lock);
	if (awaited && !sess->awaited && !sess->core.nr_up)
		rtrs_clt_hurry_all(sess);
	sess->awaited = awaited;
}
EXPORT_SYMBOL_NS(rtrs_clt_set_awaited, "RTRS");

/**
 * rtrs_clt_give_up() - stop waiting for the server
 * @sess: the session
 * @why: for the log
 *
 * The session loses its paths, and all its requests fail, as at the end of a wait to resume.
 * It then reconnects as usual.
 *
 * Context: Any, but not the observer.
 */
void rtrs_clt_give_up(struct rtrs_clt_sess *sess, const char *why)
{
	rtrs_clt_end_epoch(sess, rtrs_because(RTRS_REASON_SESSION_LOST, why));
}
EXPORT_SYMBOL_NS(rtrs_clt_give_up, "RTRS");
