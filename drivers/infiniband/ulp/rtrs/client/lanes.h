/* SPDX-License-Identifier: GPL-2.0 */
/* Which connection of a path each CPU uses, and whether it should have one of its own. */
#ifndef RTRS_CLIENT_LANES_H
#define RTRS_CLIENT_LANES_H

#include <linux/bitmap.h>
#include <linux/workqueue.h>

#include "../core/limits.h"

/* So many requests within the window make a CPU busy, and within the idle time a connection. */
#define RTRS_BUSY_REQUESTS	32
#define RTRS_BUSY_WINDOW	(HZ / 2)

struct rtrs_clt_conn;
struct rtrs_clt_path;
struct rtrs_conn;
struct rtrs_drop;

/**
 * struct rtrs_lane - a CPU's part of a path
 * @conn: where its requests go; valid under RCU while the path is up
 * @own: the connection that was made for it, or NULL; for rtrs_lanes_map() alone
 * @since: the jiffies when it began to count @borrowed
 * @borrowed: its requests since then. Tasks may race for this, which only delays the wish.
 * @may_wish: @conn is another CPU's, and the path could have one more
 * @wishes: it is busy, and would like its own
 * @opening: that is being made; under the session's lock
 */
struct rtrs_lane {
	struct rtrs_clt_conn __rcu *conn;
	struct rtrs_clt_conn *own;
	unsigned long since;
	u32 borrowed;
	bool may_wish;
	bool wishes;
	bool opening;
};

/**
 * struct rtrs_demand - the connections of a path that come and go; under the session's lock
 * @review: opens and closes them
 * @claimed: a bit for each number that is in use, from a connection's start to its end
 * @retry_at: the jiffies before which none is opened, since one has failed
 * @wants_fetch_conn: there has been a write; cleared at that connection's end
 * @keeps_fetch_conn: reclaim has written, so the path does not let it go
 * @retiring: a connection is no longer chosen; for @review alone
 */
struct rtrs_demand {
	struct delayed_work review;
	DECLARE_BITMAP(claimed, RTRS_MAX_CONNS + 1);
	u64 retry_at;
	bool wants_fetch_conn;
	bool keeps_fetch_conn;
	bool retiring;
};

/* lanes.c */
void rtrs_lanes_begin(struct rtrs_clt_path *path);
void rtrs_lanes_map(struct rtrs_clt_path *path, bool may_wish);
void rtrs_lane_borrowed(struct rtrs_clt_path *path, struct rtrs_lane *lane);
void rtrs_demand_note_write(struct rtrs_clt_conn *conn);
void rtrs_demand_review(struct rtrs_clt_path *path);

/* demand.c */
void rtrs_demand_work(struct work_struct *work);
void rtrs_clt_conn_lost(struct rtrs_conn *conn, const struct rtrs_drop *why);

#endif /* RTRS_CLIENT_LANES_H */
