// SPDX-License-Identifier: GPL-2.0
/*
 * A client's paths: adding, reconnecting, disconnecting and removing them.
 *
 * These may race with each other and with a failure, and no lock orders them.
 * The state table does: whoever makes the change from down to connecting has
 * the attempt, and whoever makes it from down to dead has the removal.
 */
#include <linux/random.h>

#include "../core/sysfs.h"
#include "connect.h"
#include "request.h"

/* Keeps the clients of a server that has restarted from returning all at once. */
#define RTRS_RECONNECT_JITTER_MS 1000

/* This can take minutes on siw, whose rdma_connect() waits for TCP and cannot be aborted. */
static void rtrs_clt_path_wait_idle(struct rtrs_clt_path *path)
{
	wait_event_idle(path->core.wait, !rtrs_state_in_teardown(rtrs_path_state(&path->core)));
}

static bool rtrs_clt_path_may_retry(struct rtrs_clt_path *path)
{
	int limit = READ_ONCE(rtrs_clt_sess_of(path)->max_reconnect_attempts);

	return path->established && (limit < 0 || path->attempts < limit);
}

static void rtrs_clt_path_retry(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, reconnect.work);
	u32 jitter_ms = get_random_u32() % RTRS_RECONNECT_JITTER_MS;
	struct rtrs_path *core = &path->core;

	/* Added to the long delay, the jitter would be lost in the timer wheel's rounding. */
	wait_event_idle_timeout(core->wait, rtrs_path_state(core) != RTRS_PATH_WAITING,
				msecs_to_jiffies(jitter_ms));

	/* The limit may have been lowered while we waited. */
	spin_lock_irq(&core->sess->lock);
	if (core->state == RTRS_PATH_WAITING && !rtrs_clt_path_may_retry(path))
		rtrs_path_set_state(core, RTRS_PATH_DOWN);
	spin_unlock_irq(&core->sess->lock);

	if (rtrs_path_begin(core, RTRS_PATH_WAITING)) {
		path->attempts++;
		rtrs_clt_connect(path);
	}
}

static void rtrs_clt_path_schedule_retry(struct rtrs_clt_path *path)
{
	u32 delay_ms = rtrs_clt_sess_of(path)->reconnect_delay_sec * MSEC_PER_SEC;

	/* Nothing is wrong with a path whose attempt merely began in the previous epoch. */
	if (path->core.drop.reason == RTRS_REASON_SUPERSEDED)
		delay_ms = 0;
	rtrs_trace(reconnect_timer, &path->core.who, path->attempts + 1, delay_ms);
	mod_delayed_work(rtrs_clt_reconnect_wq, &path->reconnect, msecs_to_jiffies(delay_ms));
}

void rtrs_clt_path_drained(struct rtrs_path *core)
{
	struct rtrs_clt_path *path = to_clt_path(core);

	rtrs_clt_fail_over(path);
	rtrs_clt_sess_path_drained(path);
	rtrs_clt_connect_undo(path);
}

void rtrs_clt_path_down(struct rtrs_path *core)
{
	struct rtrs_clt_path *path = to_clt_path(core);

	/* A submitter who saw the path up may still be about to find its connection stopped. */
	if (path->established)
		synchronize_rcu();
	rtrs_path_free_conns(core);

	spin_lock_irq(&core->sess->lock);
	if (rtrs_clt_path_may_retry(path) && rtrs_path_set_state(core, RTRS_PATH_WAITING))
		rtrs_clt_path_schedule_retry(path);
	else
		rtrs_path_set_state(core, RTRS_PATH_DOWN);
	spin_unlock_irq(&core->sess->lock);
}

static void rtrs_clt_path_free(struct rtrs_clt_path *path)
{
	free_percpu(path->migrations);
	rtrs_path_put(&path->core);
}

static struct rtrs_clt_path *rtrs_clt_path_alloc(struct rtrs_clt_sess *sess,
						 const struct rtrs_addr *addr)
{
	static const struct sockaddr_storage unspecified;
	struct rtrs_clt_path *path = kzalloc(sizeof(*path), GFP_KERNEL);

	if (!path)
		return NULL;
	path->migrations = alloc_percpu(struct rtrs_migrations);
	if (rtrs_path_init(&path->core, &sess->core) || !path->migrations) {
		rtrs_clt_path_free(path);
		return NULL;
	}
	uuid_gen(&path->core.uuid);
	rtrs_path_set_addrs(&path->core, addr->src ?: &unspecified, addr->dst);
	INIT_DELAYED_WORK(&path->reconnect, rtrs_clt_path_retry);
	return path;
}

/* Adds a path and connects it. If that fails, no path is left. */
int rtrs_clt_path_add(struct rtrs_clt_sess *sess, const struct rtrs_addr *addr)
{
	struct rtrs_clt_path *path = rtrs_clt_path_alloc(sess, addr);
	int err;

	if (!path)
		return -ENOMEM;

	/* The session's list takes the first reference, and may lose the path at any time. */
	rtrs_path_get(&path->core);
	err = rtrs_clt_sess_link(sess, path);
	if (err) {
		rtrs_clt_path_free(path);
	} else {
		err = rtrs_path_begin(&path->core, RTRS_PATH_DOWN) ? rtrs_clt_connect(path) :
								     -ECONNABORTED;
		if (err)
			rtrs_clt_path_remove(path, RTRS_REASON_CLOSED, "it was not added");
	}
	rtrs_path_put(&path->core);
	return err;
}

/* Closes the path, and waits until its requests have moved. It does not reconnect. */
void rtrs_clt_path_disconnect(struct rtrs_clt_path *path, enum rtrs_reason reason,
			      const char *detail)
{
	rtrs_path_close(&path->core, reason, detail);
	rtrs_clt_path_wait_idle(path);
}

/* Makes one attempt now. Returns 0, -EBUSY if somebody else has the path, or -ENOTCONN. */
int rtrs_clt_path_reconnect(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;

	if (rtrs_path_is_up(core))
		rtrs_path_close(core, RTRS_REASON_ADMIN_RECONNECT, "reconnect was written");
	rtrs_clt_path_wait_idle(path);

	if (rtrs_path_begin(core, RTRS_PATH_DOWN))
		path->attempts = 1;
	else if (rtrs_path_begin(core, RTRS_PATH_WAITING))
		path->attempts++;
	else
		return -EBUSY;

	if (!rtrs_clt_connect(path))
		return 0;
	rtrs_clt_path_wait_idle(path);
	return -ENOTCONN;
}

/* Returns false if somebody else has killed the path. */
static bool rtrs_clt_path_kill(struct rtrs_clt_path *path, enum rtrs_reason reason,
			       const char *detail)
{
	struct rtrs_path *core = &path->core;
	bool killed = false;

	while (!killed && rtrs_path_state(core) != RTRS_PATH_DEAD) {
		rtrs_clt_path_disconnect(path, reason, detail);
		spin_lock_irq(&core->sess->lock);
		killed = rtrs_path_set_state(core, RTRS_PATH_DEAD);
		spin_unlock_irq(&core->sess->lock);
	}
	return killed;
}

/* When this returns, the path has left its session. The caller has a reference to it. */
void rtrs_clt_path_remove(struct rtrs_clt_path *path, enum rtrs_reason reason, const char *detail)
{
	struct rtrs_path *core = &path->core;

	if (!rtrs_clt_path_kill(path, reason, detail)) {
		wait_event_idle(core->wait, !READ_ONCE(path->order));
		return;
	}

	cancel_delayed_work_sync(&path->reconnect);
	flush_work(&core->teardown);
	rtrs_path_unpublish(core);

	spin_lock_irq(&core->sess->lock);
	rtrs_path_unlink(core);
	WRITE_ONCE(path->order, 0);
	spin_unlock_irq(&core->sess->lock);
	wake_up_all(&core->wait);
	rtrs_clt_path_free(path);
}
