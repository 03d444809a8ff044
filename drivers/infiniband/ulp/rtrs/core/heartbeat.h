/* SPDX-License-Identifier: GPL-2.0 */
/* Heartbeats: whether a path is alive, and how far away its peer is. */
#ifndef RTRS_CORE_HEARTBEAT_H
#define RTRS_CORE_HEARTBEAT_H

#include <linux/workqueue.h>

struct rtrs_conn;
struct rtrs_path;

/**
 * struct rtrs_heartbeat - a path's watchdog
 * @work: the tick
 * @silent_ticks: since the peer was last heard
 * @latency_ns: the latest round trip, or 0
 * @least_us: the shortest one, which has the least queueing in it; or 0
 */
struct rtrs_heartbeat {
	struct delayed_work work;
	unsigned int silent_ticks;
	atomic64_t latency_ns;
	u32 least_us;
};

void rtrs_heartbeat_init(struct rtrs_path *path);
void rtrs_heartbeat_start(struct rtrs_path *path);
void rtrs_heartbeat_stop(struct rtrs_path *path);
void rtrs_heartbeat_ping_received(struct rtrs_conn *conn);
void rtrs_heartbeat_pong_received(struct rtrs_conn *conn);

#endif /* RTRS_CORE_HEARTBEAT_H */
