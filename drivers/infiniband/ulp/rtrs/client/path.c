// SPDX-License-Identifier: GPL-2.0
/*
 * A client's paths: adding, reconnecting, disconnecting and removing them.
 *
 * These may race with each other and with a failure, and no lock orders them.
 * The state table does: whoever makes the change from down to connecting has
 * the attempt, and whoever makes it from down to dead has the removal.
 */
#include "../core/sysfs.h"
#include "path.h"
#include "request.h"

static void rtrs_clt_path_wait_idle(struct rtrs_clt_path *path)
{
	wait_event_idle(path->core.wait, !rtrs_state_in_teardown(rtrs_path_state(&path->core)));
}

void rtrs_clt_path_drained(struct rtrs_path *core)
{
	rtrs_clt_fail_over(to_clt_path(core));
	rtrs_clt_connect_undo(to_clt_path(core));
}

void rtrs_clt_path_down(struct rtrs_path *core)
{
	struct rtrs_clt_path *path = to_clt_path(core);

	/* A submitter who saw the path up may still be about to find its connection stopped. */
	if (path->greeted)
		synchronize_rcu();
	rtrs_path_free_conns(core);

	spin_lock_irq(&core->sess->lock);
	rtrs_reconnect_or_rest(path);
	spin_unlock_irq(&core->sess->lock);
}

static void rtrs_clt_path_retry(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, reconnect.work.work);
	u32 patience_ms;
	bool begun;

	spin_lock_irq(&path->core.sess->lock);
	rtrs_drain_proceed(path);
	patience_ms = rtrs_reconnect_decide(path);
	begun = patience_ms && rtrs_reconnect_begin(path, patience_ms);
	spin_unlock_irq(&path->core.sess->lock);
	if (begun)
		rtrs_clt_connect(path);
}

static void rtrs_clt_path_free(struct rtrs_clt_path *path)
{
	free_percpu(path->lanes);
	free_percpu(path->migrations);
	rtrs_path_put(&path->core);
}

static struct rtrs_clt_path *rtrs_clt_path_alloc(struct rtrs_clt_sess *sess,
						 const struct rtrs_addr *addr, int tos)
{
	struct rtrs_clt_path *path = kzalloc_obj(*path);

	if (!path)
		return NULL;
	path->migrations = alloc_percpu(struct rtrs_migrations);
	path->lanes = alloc_percpu(struct rtrs_lane);
	if (rtrs_path_init(&path->core, &sess->core) || !path->migrations || !path->lanes) {
		rtrs_clt_path_free(path);
		return NULL;
	}
	uuid_gen(&path->core.uuid);
	path->tos = tos;
	rtrs_route_init(path, addr);
	INIT_DELAYED_WORK(&path->reconnect.work, rtrs_clt_path_retry);
	rtrs_holding_init(&path->quarantine, sess);
	rtrs_wide_init(&path->wide);
	INIT_DELAYED_WORK(&path->reauth, rtrs_clt_auth_again);
	INIT_DELAYED_WORK(&path->demand.review, rtrs_demand_work);
	rtrs_link_aim(&path->core, addr->dst);
	return path;
}

/* Adds a path and connects it. If that fails, no path is left. */
int rtrs_clt_path_add(struct rtrs_clt_sess *sess, const struct rtrs_addr *addr, int tos)
{
	struct rtrs_clt_path *path = rtrs_clt_path_alloc(sess, addr, tos);
	int err;

	if (!path)
		return -ENOMEM;

	/* The session's list takes the first reference, and may lose the path at any time. */
	rtrs_path_get(&path->core);
	err = rtrs_clt_sess_enlist(sess, path);
	if (err) {
		rtrs_clt_path_free(path);
	} else {
		err = rtrs_clt_connect(path);
		if (err || READ_ONCE(sess->core.nr_paths) > 1)
			rtrs_route_advise(path);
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
	flush_delayed_work(&path->quarantine.work);
}

/*
 * Begins an attempt for an administrator. Returns false if another has one, or removes the path.
 *
 * An automatic attempt may have begun before the fault was mended, so it gives way. The path
 * fails, and does not close: it is meant to return, so its requests must keep their quarantine.
 */
static bool rtrs_clt_path_take(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;

	scoped_guard(spinlock_irq, &core->sess->lock) {
		if (path->reconnect.asked ||
		    (core->state == RTRS_PATH_CONNECTING && !path->patience_ms))
			return false;
		path->reconnect.asked = true;
		rtrs_path_drop(core, RTRS_PATH_FAILING,
			       rtrs_because(RTRS_REASON_ADMIN_RECONNECT, "reconnect was written"));
	}
	rtrs_clt_path_wait_idle(path);

	guard(spinlock_irq)(&core->sess->lock);
	path->reconnect.asked = false;
	return rtrs_reconnect_begin(path, 0);
}

/* Makes one attempt now. Returns 0, -EBUSY if somebody else has the path, or -ENOTCONN. */
int rtrs_clt_path_reconnect(struct rtrs_clt_path *path)
{
	if (!rtrs_clt_path_take(path))
		return -EBUSY;

	rtrs_clt_sess_readmit(rtrs_clt_sess_of(path));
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

	cancel_delayed_work_sync(&path->reconnect.work);
	cancel_delayed_work_sync(&path->route.check);
	flush_delayed_work(&path->quarantine.work);
	flush_work(&core->teardown);
	cancel_delayed_work_sync(&path->demand.review);
	rtrs_regions_free(path);
	rtrs_path_unpublish(core);

	spin_lock_irq(&core->sess->lock);
	rtrs_path_delist(core);
	WRITE_ONCE(path->order, 0);
	spin_unlock_irq(&core->sess->lock);
	wake_up_all(&core->wait);
	rtrs_clt_path_free(path);
}
