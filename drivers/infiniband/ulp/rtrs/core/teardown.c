// SPDX-License-Identifier: GPL-2.0
/*
 * A path's teardown, which is the same for every cause and every stage of construction:
 *
 *   1. wait for those who are still building the path
 *   2. stop new posts, and move the queue pairs to the error state
 *   3. drain them; now the device touches no memory for this path
 *   4. let the side take back its requests
 *   5. destroy the connections, and let go of the device
 *
 * No step waits for the peer. But a session that is ended on purpose first says goodbye,
 * and gives the peer a moment to hang up. A disconnect of ours could overtake the goodbye.
 */
#include <linux/sched/mm.h>

#include "conn.h"
#include "sysfs.h"

static void rtrs_path_say_goodbye(struct rtrs_path *path)
{
	u32 ms = RTRS_HANG_UP_MS + min(rtrs_trip_due_ms(&path->heartbeat.trip), 1000U);

	rtrs_conn_send_notice(path->conns[0]);
	wait_event_timeout(path->wait, !READ_ONCE(path->goodbye), msecs_to_jiffies(ms));
	rtrs_path_goodbye_done(path);
}

static void rtrs_path_teardown(struct work_struct *work)
{
	struct rtrs_path *path = container_of(work, struct rtrs_path, teardown);
	const struct rtrs_side *side = path->sess->side;
	unsigned int noio = memalloc_noio_save();
	struct rtrs_conn *conn;
	u32 cid;

	cancel_delayed_work_sync(&path->heartbeat.work);
	if (READ_ONCE(path->goodbye))
		rtrs_path_say_goodbye(path);
	rtrs_for_each_conn(path, cid, conn)
		rtrs_conn_stop(conn);
	if (side->stopping)
		side->stopping(path);
	rtrs_for_each_conn(path, cid, conn)
		rtrs_conn_drain(conn);

	side->drained(path);

	rtrs_for_each_conn(path, cid, conn)
		rtrs_conn_destroy(conn);
	rtrs_dev_detach(path);
	side->down(path);
	memalloc_noio_restore(noio);
}

/* @path is at the start of zeroed memory from kmalloc(). Put it even if this fails. */
int rtrs_path_init(struct rtrs_path *path, struct rtrs_sess *sess)
{
	get_device(&sess->dev);
	path->sess = sess;
	path->who = sess->who;
	init_waitqueue_head(&path->wait);
	INIT_WORK(&path->teardown, rtrs_path_teardown);
	rtrs_heartbeat_init(path);
	kobject_init(&path->kobj, &rtrs_path_type);
	rtrs_link_follow(path);

	path->counters = rtrs_counters_alloc();
	return path->counters ? rtrs_stats_init(&path->stats) : -ENOMEM;
}
EXPORT_SYMBOL_GPL(rtrs_path_init);
