/* SPDX-License-Identifier: GPL-2.0 */
/* Heartbeats: whether a path is alive, and how far away its peer is. */
#ifndef RTRS_CORE_HEARTBEAT_H
#define RTRS_CORE_HEARTBEAT_H

#include <linux/workqueue.h>

#include "trip.h"

/* As in mainline, which drops a path after 30 to 35 s. */
#define RTRS_HEARTBEAT_TIMEOUT_MS	30000
#define RTRS_HEARTBEAT_MIN_TIMEOUT_MS	1000
#define RTRS_HEARTBEAT_MAX_INTERVAL_MS	5000

struct rtrs_conn;
struct rtrs_path;

/**
 * struct rtrs_heartbeat - a path's watchdog
 * @work: the tick
 * @interval_ms: until the next tick
 * @silent_ms: the intervals since the last tick that heard something
 * @heard: rtrs_path_heard() at the last tick
 * @latency_ns: the latest round trip on the control connection, or 0
 * @trip: from the pings of all connections
 * @trip_lock: serialises changes to @trip; inside a connection's lock
 */
struct rtrs_heartbeat {
	struct delayed_work work;
	u32 interval_ms;
	u32 silent_ms;
	u32 heard;
	atomic64_t latency_ns;
	struct rtrs_trip trip;
	spinlock_t trip_lock;	/* see above */
};

void rtrs_heartbeat_init(struct rtrs_path *path);
void rtrs_heartbeat_start(struct rtrs_path *path);
void rtrs_heartbeat_ping(struct rtrs_conn *conn);
void rtrs_heartbeat_ping_received(struct rtrs_conn *conn);
void rtrs_heartbeat_pong_received(struct rtrs_conn *conn);

#endif /* RTRS_CORE_HEARTBEAT_H */
