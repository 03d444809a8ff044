// SPDX-License-Identifier: GPL-2.0
/*
 * Heartbeats.
 *
 * Every tick pings the peer on the control connection, unless the last ping is
 * still unanswered. Any message on any connection proves that the peer is
 * alive, and one that stays silent loses the path. Before the path is up nothing
 * counts as proof, so the same ticks are the deadline of a server's handshake.
 *
 * This file only decides what is owed; each protocol sends it in its own form.
 */
#include "conn.h"

#define RTRS_HEARTBEAT_INTERVAL_SEC	5
#define RTRS_HEARTBEAT_MAX_SILENT	6	/* ticks */
#define RTRS_HANDSHAKE_MAX_TICKS	12

/* Returns whether anything came since the last call. */
static bool rtrs_heartbeat_heard(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	bool heard = false;
	u32 cid;

	rtrs_for_each_conn(path, cid, conn) {
		if (READ_ONCE(conn->heard)) {
			WRITE_ONCE(conn->heard, false);
			heard = true;
		}
	}
	return heard;
}

static void rtrs_heartbeat_tick_conn(struct rtrs_conn *conn)
{
	spin_lock_irq(&conn->lock);
	if (conn->cid == 0 && !conn->pinged) {
		rtrs_trace(heartbeat, &conn->path->who, "ping", conn->cid, 0ULL);
		conn->pinged = ktime_get();
		conn->owes_ping = true;
	}
	if (conn->ops->tick)
		conn->ops->tick(conn);
	conn->ops->send(conn);
	spin_unlock_irq(&conn->lock);
}

static void rtrs_heartbeat_tick_up(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	u32 cid;

	if (rtrs_heartbeat_heard(path))
		path->heartbeat.silent_ticks = 0;
	if (++path->heartbeat.silent_ticks > RTRS_HEARTBEAT_MAX_SILENT) {
		rtrs_path_fail(path, RTRS_REASON_HEARTBEAT_TIMEOUT, 0,
			       "nothing from the peer for %d s",
			       RTRS_HEARTBEAT_MAX_SILENT * RTRS_HEARTBEAT_INTERVAL_SEC);
		return;
	}
	rtrs_for_each_conn(path, cid, conn)
		rtrs_heartbeat_tick_conn(conn);
}

static void rtrs_heartbeat_tick(struct work_struct *work)
{
	struct rtrs_path *path = container_of(work, struct rtrs_path, heartbeat.work.work);
	struct rtrs_heartbeat *heartbeat = &path->heartbeat;

	if (rtrs_path_is_up(path))
		rtrs_heartbeat_tick_up(path);
	else if (++heartbeat->silent_ticks >= RTRS_HANDSHAKE_MAX_TICKS)
		rtrs_path_fail(path, RTRS_REASON_CONNECT_TIMEOUT, 0, "no handshake within %d s",
			       RTRS_HANDSHAKE_MAX_TICKS * RTRS_HEARTBEAT_INTERVAL_SEC);
	queue_delayed_work(rtrs_wq, &heartbeat->work, RTRS_HEARTBEAT_INTERVAL_SEC * HZ);
}

void rtrs_heartbeat_init(struct rtrs_path *path)
{
	INIT_DELAYED_WORK(&path->heartbeat.work, rtrs_heartbeat_tick);
}

/* The caller holds the path (see rtrs_path_hold()), so this cannot follow the stop. */
void rtrs_heartbeat_start(struct rtrs_path *path)
{
	path->heartbeat.silent_ticks = 0;
	queue_delayed_work(rtrs_wq, &path->heartbeat.work, RTRS_HEARTBEAT_INTERVAL_SEC * HZ);
}
EXPORT_SYMBOL_GPL(rtrs_heartbeat_start);

void rtrs_heartbeat_stop(struct rtrs_path *path)
{
	cancel_delayed_work_sync(&path->heartbeat.work);
}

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
	atomic64_set(&heartbeat->latency_ns, rtt);
	WRITE_ONCE(heartbeat->least_us,
		   min_not_zero(heartbeat->least_us, (u32)DIV_ROUND_UP_ULL(rtt, NSEC_PER_USEC)));
	rtrs_trace(heartbeat, &conn->path->who, "answered", conn->cid, rtt);
}
