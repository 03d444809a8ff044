// SPDX-License-Identifier: GPL-2.0
/*
 * Heartbeats.
 *
 * Every tick pings the peer on the control connection, unless the last ping is
 * still unanswered. Any message on any connection proves that the peer is
 * alive, and one that stays silent loses the path.
 *
 * This is the last resort, for a path that has no other to be compared with. The
 * client judges sooner when it can; see client/watch.c.
 *
 * This file only decides what is owed; each protocol sends it in its own form.
 */
#include "conn.h"

#define RTRS_HEARTBEATS_IN_TIMEOUT	6

/* Pings the peer, unless a ping is unanswered. The caller holds the connection's lock. */
void rtrs_heartbeat_ping(struct rtrs_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (conn->pinged)
		return;

	rtrs_trace(heartbeat, &conn->path->who, "ping", conn->cid, 0ULL);
	conn->pinged = ktime_get();
	conn->owes_ping = true;
	conn->ops->send(conn);
}
EXPORT_SYMBOL_GPL(rtrs_heartbeat_ping);

/* Returns whether anything came since the last call. */
static bool rtrs_heartbeat_heard(struct rtrs_path *path)
{
	u32 heard = rtrs_path_heard(path);

	swap(heard, path->heartbeat.heard);
	return heard != path->heartbeat.heard;
}

static void rtrs_heartbeat_tick_conn(struct rtrs_conn *conn)
{
	spin_lock_irq(&conn->lock);
	if (conn->ops->tick)
		conn->ops->tick(conn);
	if (!conn->cid)
		rtrs_heartbeat_ping(conn);
	conn->ops->send(conn);
	spin_unlock_irq(&conn->lock);
}

static void rtrs_heartbeat_tick_up(struct rtrs_path *path)
{
	struct rtrs_heartbeat *heartbeat = &path->heartbeat;
	struct rtrs_sess *sess = path->sess;
	struct rtrs_conn *conn;
	u32 cid;

	if (rtrs_heartbeat_heard(path))
		heartbeat->silent_ms = 0;
	if (heartbeat->silent_ms >= READ_ONCE(sess->heartbeat_timeout_ms)) {
		rtrs_path_fail(path, RTRS_REASON_HEARTBEAT_TIMEOUT, 0,
			       "nothing from the peer for %u ms", heartbeat->silent_ms);
		return;
	}

	rcu_read_lock();
	rtrs_for_each_conn(path, cid, conn)
		rtrs_heartbeat_tick_conn(conn);
	rcu_read_unlock();
	if (sess->side->pinged)
		sess->side->pinged(path);
}

static void rtrs_heartbeat_arm(struct rtrs_path *path)
{
	struct rtrs_heartbeat *heartbeat = &path->heartbeat;

	heartbeat->interval_ms = min(DIV_ROUND_UP(READ_ONCE(path->sess->heartbeat_timeout_ms),
						  RTRS_HEARTBEATS_IN_TIMEOUT),
				     RTRS_HEARTBEAT_MAX_INTERVAL_MS);
	queue_delayed_work(rtrs_wq, &heartbeat->work, msecs_to_jiffies(heartbeat->interval_ms));
}

static void rtrs_heartbeat_tick(struct work_struct *work)
{
	struct rtrs_path *path = container_of(work, struct rtrs_path, heartbeat.work.work);
	struct rtrs_heartbeat *heartbeat = &path->heartbeat;

	heartbeat->silent_ms += heartbeat->interval_ms;
	if (rtrs_path_is_up(path))
		rtrs_heartbeat_tick_up(path);
	rtrs_heartbeat_arm(path);
}

void rtrs_heartbeat_init(struct rtrs_path *path)
{
	INIT_DELAYED_WORK(&path->heartbeat.work, rtrs_heartbeat_tick);
	spin_lock_init(&path->heartbeat.trip_lock);
}

/* The caller holds the path (see rtrs_path_hold()), so this cannot follow the teardown. */
void rtrs_heartbeat_start(struct rtrs_path *path)
{
	path->heartbeat.silent_ms = 0;
	path->heartbeat.heard = 0;
	rtrs_heartbeat_arm(path);
}
EXPORT_SYMBOL_GPL(rtrs_heartbeat_start);

void rtrs_heartbeat_ping_received(struct rtrs_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	rtrs_trace(heartbeat, &conn->path->who, "pong", conn->cid, 0ULL);
	conn->owes_pong = true;
	conn->ops->send(conn);
}

void rtrs_heartbeat_pong_received(struct rtrs_conn *conn)
{
	struct rtrs_heartbeat *heartbeat = &conn->path->heartbeat;
	u64 rtt;

	lockdep_assert_held(&conn->lock);
	if (!conn->pinged)
		return;

	rtt = ktime_to_ns(ktime_sub(ktime_get(), conn->pinged));
	conn->pinged = 0;
	if (!conn->cid)
		atomic64_set(&heartbeat->latency_ns, rtt);
	spin_lock(&heartbeat->trip_lock);
	rtrs_trip_add(&heartbeat->trip, DIV_ROUND_UP_ULL(rtt, NSEC_PER_USEC));
	spin_unlock(&heartbeat->trip_lock);
	rtrs_trace(heartbeat, &conn->path->who, "answered", conn->cid, rtt);
}
