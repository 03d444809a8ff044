// SPDX-License-Identifier: GPL-2.0
/*
 * Opening and closing connections while their path is up.
 *
 * A path's review decides, and each connection then has an errand of its own. That works on
 * a connection which is not in the path, so neither a request nor a failover ever waits for
 * it. It keeps the path's memory and the device, and may outlast the attempt and the session.
 * It touches the path only under the session's lock, and while its attempt is current.
 *
 * A connection that is idle goes in these steps, and so loses nothing:
 *
 *   1. no CPU chooses it any more, and a grace period passes
 *   2. its last request is answered; until then it is watched like any other
 *   3. it is taken out of the path, and tells the server, which hangs up
 */
#include <linux/sched/mm.h>

#include "request.h"

#define RTRS_REVIEW_INTERVAL	HZ
#define RTRS_DEMAND_RETRY	(5 * HZ)

/* The caller holds the session's lock. */
static void rtrs_demand_release(struct rtrs_clt_conn *conn)
{
	struct rtrs_demand *demand = &rtrs_clt_path_of(conn)->demand;

	if (!rtrs_clt_conn_is_current(conn))
		return;
	__clear_bit(conn->core.cid, demand->claimed);
	if (rtrs_conn_only_fetches(&conn->core))
		WRITE_ONCE(demand->wants_fetch_conn, false);
}

/* Returns whether @conn, which has been made or has failed, is now its path's. */
static bool rtrs_demand_enter(struct rtrs_clt_conn *conn)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	bool fetches = rtrs_conn_only_fetches(&conn->core);

	guard(spinlock_irq)(&path->core.sess->lock);
	if (!rtrs_clt_conn_is_current(conn))
		return false;
	if (!fetches)
		per_cpu_ptr(path->lanes, conn->cpu)->opening = false;
	if (rtrs_conn_is(&conn->core, LOST)) {
		path->demand.retry_at = get_jiffies_64() + RTRS_DEMAND_RETRY;
		rtrs_demand_release(conn);
		return false;
	}

	/* The server can do without the fetch connection at any time. */
	if (!fetches)
		WRITE_ONCE(conn->core.standing, RTRS_CONN_VITAL);
	conn->busy_at = jiffies;
	conn->entered = true;
	rtrs_conn_publish(&conn->core);
	rtrs_conn_note(&conn->core, "opened");
	rtrs_demand_review(path);
	return true;
}

static void rtrs_demand_open(struct work_struct *work)
{
	struct rtrs_clt_conn *conn = container_of(work, struct rtrs_clt_conn, errand);
	struct rtrs_conn *core = &conn->core;
	struct rtrs_path *path = core->path;
	/* The CM allocates under locks that a reconnect needs. */
	unsigned int noio = memalloc_noio_save();

	if (rtrs_clt_prepare_conns(&core, 1) || rtrs_clt_dial_conns(&core, 1) ||
	    rtrs_clt_conn_start(conn, conn->io))
		rtrs_conn_dismiss(core);
	memalloc_noio_restore(noio);
	if (rtrs_demand_enter(conn))
		rtrs_path_put(path);
	else
		rtrs_clt_conn_discard(conn);
}

static void rtrs_demand_close(struct work_struct *work)
{
	struct rtrs_clt_conn *conn = container_of(work, struct rtrs_clt_conn, errand);
	struct rtrs_path *path = conn->core.path;

	/* A disconnect of ours could overtake the message, and cost the path or its goodbye. */
	wait_event_idle_timeout(path->wait, rtrs_conn_is(&conn->core, LOST) ||
				(!rtrs_clt_conn_is_current(conn) && !READ_ONCE(path->goodbye)),
				msecs_to_jiffies(READ_ONCE(path->sess->heartbeat_timeout_ms)));
	scoped_guard(spinlock_irq, &path->sess->lock)
		rtrs_demand_release(conn);
	synchronize_rcu();
	rtrs_clt_conn_discard(conn);
}

/* Returns false if the path has been dropped, and its teardown has the connection. */
static bool rtrs_demand_take_out(struct rtrs_clt_conn *conn)
{
	struct rtrs_path *path = conn->core.path;

	guard(spinlock_irqsave)(&path->sess->lock);
	if (path->state != RTRS_PATH_UP)
		return false;
	if (rtrs_conn_is(&conn->core, VITAL))
		WRITE_ONCE(conn->core.standing, RTRS_CONN_OPTIONAL);
	WRITE_ONCE(path->conns[conn->core.cid], NULL);
	rtrs_path_get(path);
	INIT_WORK(&conn->errand, rtrs_demand_close);
	queue_work(rtrs_clt_conns_wq, &conn->errand);
	return true;
}

static void rtrs_demand_try_leave(struct rtrs_clt_conn *conn)
{
	guard(spinlock_irq)(&conn->core.lock);
	if (!conn->nr_reqs && conn->io->leave(conn) && rtrs_demand_take_out(conn))
		conn->core.ops->send(&conn->core);
}

static bool rtrs_demand_is_idle(struct rtrs_clt_conn *conn, u32 idle_ms)
{
	u32 requests = READ_ONCE(conn->requests);

	if (requests - conn->requests_seen >= RTRS_BUSY_REQUESTS) {
		conn->requests_seen = requests;
		conn->busy_at = jiffies;
	}
	return jiffies - conn->busy_at > msecs_to_jiffies(idle_ms);
}

/**
 * struct rtrs_review - a look at a path's connections
 * @least: that it should have
 * @most: that it may have
 * @count: that it has, or is making, and will keep
 * @graced: no submitter still has one that was retiring when the review began
 * @again: another review is needed
 */
struct rtrs_review {
	u32 least;
	u32 most;
	u32 count;
	bool graced;
	bool again;
};

/* Only the server knows that no read is about to be posted there, so it is the one to close. */
static void rtrs_demand_review_fetch(struct rtrs_clt_path *path, struct rtrs_clt_conn *fetch,
				     u32 idle_ms)
{
	struct rtrs_conn *conn, *control = path->core.conns[0];
	u32 cid;

	rtrs_for_each_conn(&path->core, cid, conn) {
		if (READ_ONCE(to_clt_conn(conn)->wrote))
			fetch->busy_at = jiffies;
		WRITE_ONCE(to_clt_conn(conn)->wrote, false);
	}
	if (rtrs_conn_is(&fetch->core, LOST)) {
		rtrs_demand_take_out(fetch);
	} else if (!READ_ONCE(path->demand.keeps_fetch_conn) &&
		   jiffies - fetch->busy_at > msecs_to_jiffies(idle_ms)) {
		guard(spinlock_irq)(&control->lock);
		if (path->io->leave(to_clt_conn(control)))
			control->ops->send(control);
	}
}

/* Under RCU, with the path up. */
static void rtrs_demand_shrink(struct rtrs_clt_path *path, struct rtrs_review *review)
{
	u32 cid, idle_ms = READ_ONCE(rtrs_clt_sess_of(path)->connection_idle_ms);
	struct rtrs_conn *core = rtrs_fetch_conn(&path->core);

	if (core) {
		rtrs_demand_review_fetch(path, to_clt_conn(core), idle_ms);
		review->again = true;
	}

	path->demand.retiring = false;
	for (cid = path->core.nr_conns - 1; cid >= RTRS_FIRST_CONNS; cid--) {
		struct rtrs_clt_conn *conn;

		core = rtrs_path_conn(&path->core, cid);
		if (!core)
			continue;
		conn = to_clt_conn(core);
		if (conn->retiring) {
			if (review->graced)
				rtrs_demand_try_leave(conn);
		} else if (review->count > review->most ||
			   (rtrs_demand_is_idle(conn, idle_ms) && review->count > review->least)) {
			conn->retiring = true;
			review->count--;
		}
		path->demand.retiring |= conn->retiring;
		review->again = true;
	}
}

/* Returns the number for a new connection of @cpu, or 0. The caller holds the session's lock. */
static u32 rtrs_demand_pick_cid(struct rtrs_clt_path *path, unsigned int cpu)
{
	u32 cid, nr = path->core.nr_conns;

	if (per_cpu_ptr(path->lanes, cpu)->opening)
		return 0;
	/* The same on every path, if it can be: the server picks its own CPU by the number. */
	if (nr > nr_cpu_ids)
		return test_bit(1 + cpu, path->demand.claimed) ? 0 : 1 + cpu;
	cid = find_first_zero_bit(path->demand.claimed, nr);
	return cid < nr ? cid : 0;
}

/* Begins to make a connection for @cpu, or the fetch connection. Returns whether it has. */
static bool rtrs_demand_begin(struct rtrs_clt_path *path, unsigned int cpu, bool fetches)
{
	struct rtrs_clt_conn *conn __free(kfree) = rtrs_clt_conn_alloc(cpu);
	struct rtrs_path *core = &path->core;
	u32 cid;

	guard(spinlock_irq)(&core->sess->lock);
	if (!conn || core->state != RTRS_PATH_UP || !core->on_demand ||
	    time_is_after_jiffies64(path->demand.retry_at))
		return false;
	cid = fetches ? core->nr_conns : rtrs_demand_pick_cid(path, cpu);
	if (!cid || __test_and_set_bit(cid, path->demand.claimed))
		return false;
	per_cpu_ptr(path->lanes, cpu)->opening |= !fetches;

	rtrs_clt_conn_assign(conn, path, cid, false);
	rtrs_conn_share_device(&conn->core);
	conn->core.standing = RTRS_CONN_OPTIONAL;
	conn->core.gfp = RTRS_GFP_MAY_FAIL;
	conn->io = path->io;
	rtrs_path_get(core);
	INIT_WORK(&conn->errand, rtrs_demand_open);
	queue_work_node(cpu_to_node(cpu), rtrs_clt_conns_wq, &no_free_ptr(conn)->errand);
	return true;
}

/* Busy CPUs come first. Connections that are only pinned go to those near the adapter. */
static void rtrs_demand_grow(struct rtrs_clt_path *path, struct rtrs_review *review, int node)
{
	struct rtrs_lane *lane;
	unsigned int i, cpu;

	if (READ_ONCE(path->demand.wants_fetch_conn)) {
		if (!test_bit(READ_ONCE(path->core.nr_conns), path->demand.claimed))
			rtrs_demand_begin(path, 0, true);
		review->again = true;
	}
	for_each_possible_cpu(cpu) {
		lane = per_cpu_ptr(path->lanes, cpu);
		if (!READ_ONCE(lane->wishes))
			continue;
		WRITE_ONCE(lane->wishes, false);
		if (!READ_ONCE(lane->own) && review->count < review->most)
			review->count += rtrs_demand_begin(path, cpu, false);
	}
	for (i = 0; i < num_online_cpus() && review->count < review->least; i++) {
		cpu = cpumask_local_spread(i, node);
		if (!READ_ONCE(per_cpu_ptr(path->lanes, cpu)->own))
			review->count += rtrs_demand_begin(path, cpu, false);
		review->again = true;
	}
}

/* The caller holds the session's lock, and the path is up. */
static u32 rtrs_demand_count(struct rtrs_clt_path *path)
{
	struct rtrs_conn *conn;
	u32 cid, count = 0;
	unsigned int cpu;

	rtrs_for_each_conn(&path->core, cid, conn)
		count += !rtrs_conn_only_fetches(conn) && !to_clt_conn(conn)->retiring;
	for_each_possible_cpu(cpu)
		count += per_cpu_ptr(path->lanes, cpu)->opening;
	return count;
}

void rtrs_demand_work(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, demand.review.work);
	struct rtrs_review review = { .graced = path->demand.retiring };
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	unsigned int noio;
	int node;

	if (review.graced)
		synchronize_rcu();

	scoped_guard(rcu) {
		scoped_guard(spinlock_irq, &sess->core.lock) {
			if (path->core.state != RTRS_PATH_UP || !path->core.on_demand)
				return;
			node = ibdev_to_node(path->core.port->dev->ib);
			review.count = rtrs_demand_count(path);
		}
		review.most = min_t(u32, READ_ONCE(sess->max_connections), path->core.nr_conns);
		review.least = min_t(u32, READ_ONCE(sess->min_connections), review.most);
		rtrs_demand_shrink(path, &review);
		rtrs_lanes_map(path, review.count < review.most);
	}

	/* The path's removal waits for this, and reclaim may wait for that. */
	noio = memalloc_noio_save();
	rtrs_demand_grow(path, &review, node);
	memalloc_noio_restore(noio);
	if (review.again)
		queue_delayed_work(rtrs_clt_conns_wq, &path->demand.review, RTRS_REVIEW_INTERVAL);
}

void rtrs_clt_conn_lost(struct rtrs_conn *core, const struct rtrs_drop *why)
{
	struct rtrs_clt_conn *conn = to_clt_conn(core);

	if (!rtrs_clt_conn_is_current(conn))
		return;
	if (conn->entered)
		rtrs_demand_review(rtrs_clt_path_of(conn));
	if (!conn->entered ||
	    (rtrs_conn_only_fetches(core) && why->reason != RTRS_REASON_PEER_DISCONNECT))
		pr_notice_ratelimited("rtrs: client %s %s: goes on without connection %u: %s: %s\n",
				      core->path->who.sess, core->path->who.ends, core->cid,
				      rtrs_reason_name(why->reason), why->detail);
}
