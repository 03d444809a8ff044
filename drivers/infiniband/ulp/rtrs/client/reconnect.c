// SPDX-License-Identifier: GPL-2.0
/*
 * When a client's path is tried again.
 *
 * The first attempt comes at once. Each later one is due a step after the start
 * of the last, and the steps double: up to a second while the outage is young or
 * requests wait for it, and then up to the user's delay. Any news of the
 * link starts the schedule over.
 *
 * An attempt that has heard nothing when the next is due gives way to it, since
 * the CM repeats a lost request only after seconds. One that the server has
 * answered runs to its end. But the server may just be slow, and attempts that give
 * way add to its load. So while a session waits in an outage that is no longer young,
 * each unanswered attempt gives the next one twice as long. That ends when the server
 * answers, or its address is no longer found on the link.
 *
 * A path that keeps failing under load is held down (see penalty.h), but only for as
 * long as another one works.
 *
 * Unless they say otherwise, the functions need the session's lock.
 */
#include <linux/random.h>

#include "backoff.h"
#include "session.h"

#define RTRS_EAGER_TIME		(10 * HZ)
/* A path that fails sooner after it came up goes on with its backoff. */
#define RTRS_SETTLING_TIME	HZ
/* Only an attempt can find out that the server has ended its drain. */
#define RTRS_DRAINED_STEP_MS	5000U

static bool rtrs_reconnect_allowed(struct rtrs_clt_path *path)
{
	int limit = READ_ONCE(rtrs_clt_sess_of(path)->max_reconnect_attempts);

	return path->established && (limit < 0 || path->reconnect.attempts < limit);
}

/* Returns the jiffies until the next attempt. */
static unsigned long rtrs_reconnect_left(struct rtrs_clt_path *path)
{
	u64 due = max(path->reconnect.due, path->reconnect.held_until);

	return max_t(s64, due - get_jiffies_64(), 0);
}

static void rtrs_reconnect_approach(struct rtrs_clt_path *path, unsigned long left)
{
	mod_delayed_work(rtrs_clt_reconnect_wq, &path->reconnect.work, rtrs_timer_step(left));
}

static void rtrs_reconnect_arm(struct rtrs_clt_path *path)
{
	unsigned long left = rtrs_reconnect_left(path);

	rtrs_trace(reconnect_timer, &path->core.who, path->reconnect.attempts + 1,
		   jiffies_to_msecs(left));
	rtrs_reconnect_approach(path, left);
}

/* Sets when the next attempt is due, and returns that delay. */
static u32 rtrs_reconnect_plan(struct rtrs_reconnect *plan, u32 step_ms)
{
	u32 delay_ms = rtrs_backoff_delay(step_ms, get_random_u32());

	WRITE_ONCE(plan->step_ms, step_ms);
	plan->due = get_jiffies_64() + msecs_to_jiffies(delay_ms);
	return delay_ms;
}

/* Returns how long an attempt that begins now may go unanswered, or 0 if none begins. */
u32 rtrs_reconnect_decide(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	u32 limit_ms = sess->reconnect_delay_sec * MSEC_PER_SEC;
	struct rtrs_reconnect *plan = &path->reconnect;
	unsigned long left = rtrs_reconnect_left(path);
	u32 delay_ms;

	if (path->core.state != RTRS_PATH_WAITING || path->drained || plan->asked ||
	    rtrs_sess_in(&sess->core, RTRS_KEPT_OUT))
		return 0;
	/* The limit may have been lowered while we waited. */
	if (!rtrs_reconnect_allowed(path)) {
		rtrs_path_set_state(&path->core, RTRS_PATH_DOWN);
		return 0;
	}
	if (left) {
		rtrs_reconnect_approach(path, left);
		return 0;
	}

	if (!rtrs_clt_is_awaited(sess))
		plan->patience_ms = 0;
	if (rtrs_clt_is_awaited(sess) || time_is_after_jiffies64(plan->eager_until))
		limit_ms = min(limit_ms, RTRS_BACKOFF_EAGER_MS);
	if (rtrs_drop_is_peers_drain(&path->core.drop))
		limit_ms = min(limit_ms, RTRS_DRAINED_STEP_MS);
	delay_ms = rtrs_reconnect_plan(plan, rtrs_backoff_step(plan->step_ms, limit_ms));
	return max(delay_ms, plan->patience_ms);
}

/* As rtrs_path_begin(), and counts the attempt. @patience_ms is 0 unless that is automatic. */
bool rtrs_reconnect_begin(struct rtrs_clt_path *path, u32 patience_ms)
{
	bool afresh = path->core.state == RTRS_PATH_DOWN;

	if (!rtrs_path_begin(&path->core))
		return false;
	path->patience_ms = patience_ms;
	path->reconnect.attempts = afresh ? 1 : path->reconnect.attempts + 1;
	return true;
}

void rtrs_reconnect_path_up(struct rtrs_clt_path *path)
{
	path->reconnect.attempts = 0;
	path->reconnect.patience_ms = 0;
	path->reconnect.held_until = 0;
	path->reconnect.up_since = get_jiffies_64();
	rtrs_reconnect_plan(&path->reconnect, min(path->reconnect.step_ms, RTRS_BACKOFF_EAGER_MS));
}

void rtrs_reconnect_path_lost(struct rtrs_clt_path *path)
{
	struct rtrs_reconnect *plan = &path->reconnect;

	plan->eager_until = get_jiffies_64() + RTRS_EAGER_TIME;
	if (time_is_before_jiffies64(plan->due + RTRS_SETTLING_TIME))
		rtrs_reconnect_plan(plan, 0);
}

bool rtrs_some_path_works(struct rtrs_sess *sess)
{
	struct rtrs_path *path;

	list_for_each_entry(path, &sess->paths, node)
		if (path->state == RTRS_PATH_UP && !path->suspect)
			return true;
	return false;
}

/* The drained path had requests, of which the oldest has @waited_ms. Takes the lock itself. */
void rtrs_reconnect_failed_under_load(struct rtrs_clt_path *path, u32 waited_ms)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	struct rtrs_reconnect *plan = &path->reconnect;
	u64 now = get_jiffies_64();
	u32 hold_ms = 0;

	spin_lock_irq(&sess->core.lock);
	/* If no other path works, the fault may well lie elsewhere. */
	if (rtrs_penalty_blames(path->core.drop.reason, waited_ms) &&
	    rtrs_some_path_works(&sess->core))
		hold_ms = rtrs_penalty_strike(&plan->penalty,
					      jiffies64_to_msecs(now - plan->up_since),
					      READ_ONCE(sess->max_hold_down_ms));
	if (hold_ms) {
		plan->held_until = now + msecs_to_jiffies(hold_ms);
		pr_notice_ratelimited("rtrs: client %s %s: it connects, but fails under load: held down for %u ms\n",
				      path->core.who.sess, path->core.who.ends, hold_ms);
	}
	spin_unlock_irq(&sess->core.lock);
}

/* Returns for how much longer the path is held down. */
u32 rtrs_reconnect_held_ms(struct rtrs_clt_path *path)
{
	return jiffies64_to_msecs(max_t(s64, path->reconnect.held_until - get_jiffies_64(), 0));
}

/* A path has been lost, or is suspect. */
void rtrs_reconnect_review_holds(struct rtrs_sess *sess)
{
	struct rtrs_clt_path *path;

	if (rtrs_some_path_works(sess))
		return;
	list_for_each_entry(path, &sess->paths, core.node)
		if (rtrs_reconnect_held_ms(path))
			rtrs_reconnect_hurry(path);
}

static void rtrs_reconnect_unanswered(struct rtrs_clt_path *path)
{
	struct rtrs_reconnect *plan = &path->reconnect;

	if (time_is_before_jiffies64(plan->eager_until))
		plan->patience_ms = rtrs_backoff_step(max(plan->patience_ms, RTRS_BACKOFF_EAGER_MS),
						      RTRS_CONNECT_TIMEOUT_MS);
}

/* The path's teardown has ended. */
void rtrs_reconnect_or_rest(struct rtrs_clt_path *path)
{
	enum rtrs_reason reason = path->core.drop.reason;

	if (reason == RTRS_REASON_CONNECT_TIMEOUT && path->core.drop.step != RTRS_STEP_RESOLVE)
		rtrs_reconnect_unanswered(path);
	else
		path->reconnect.patience_ms = 0;
	/* Nothing is wrong with a path whose attempt merely began in the previous epoch. */
	if (reason == RTRS_REASON_SUPERSEDED)
		path->reconnect.due = get_jiffies_64();
	/* Only attempts that could have worked count, and none while requests wait for one. */
	if (path->reconnect.attempts && (rtrs_sess_is(path->core.sess, RESUMING) ||
					 reason == RTRS_REASON_SUPERSEDED ||
					 reason == RTRS_REASON_ADMIN_RECONNECT ||
					 reason == RTRS_REASON_DRAINED ||
					 reason == RTRS_REASON_LINK_DOWN))
		path->reconnect.attempts--;

	if (rtrs_reconnect_allowed(path) && rtrs_path_set_state(&path->core, RTRS_PATH_WAITING))
		rtrs_reconnect_arm(path);
	else
		rtrs_path_set_state(&path->core, RTRS_PATH_DOWN);
}

/* Starts the schedule over. An unanswered attempt is given up as soon as it may be. */
void rtrs_reconnect_hurry(struct rtrs_clt_path *path)
{
	path->reconnect.attempts = 0;
	path->reconnect.patience_ms = 0;
	path->reconnect.held_until = 0;
	path->reconnect.eager_until = get_jiffies_64() + RTRS_EAGER_TIME;
	rtrs_reconnect_plan(&path->reconnect, 0);
	if (path->core.state == RTRS_PATH_WAITING)
		rtrs_reconnect_arm(path);
	wake_up_all(&path->core.wait);
}

/*
 * Takes the lock itself. A session that cannot resume keeps its last path through
 * the loss of its link, since the connections may outlive a short one.
 */
void rtrs_reconnect_link_event(struct rtrs_path *core, enum rtrs_link_event event)
{
	struct rtrs_sess *sess = core->sess;
	unsigned long flags;

	if (event == RTRS_LINK_CHANGED) {
		spin_lock_irqsave(&sess->lock, flags);
		rtrs_reconnect_hurry(to_clt_path(core));
		rtrs_route_changed(to_clt_path(core));
		spin_unlock_irqrestore(&sess->lock, flags);
	} else if (!rtrs_path_is_last(core) || rtrs_sess_can_resume(sess)) {
		rtrs_link_drop(core, event);
	}
}
