// SPDX-License-Identifier: GPL-2.0
/*
 * Which connection of a path each CPU uses.
 *
 * A CPU that has none of its own borrows one, from its NUMA node if it can, and never waits.
 * If it does that often, it wishes for its own; see demand.c.
 */
#include "request.h"

/* The caller has seen the path up, under RCU or the session's lock; or holds it. Any context. */
void rtrs_demand_review(struct rtrs_clt_path *path)
{
	if (path->core.on_demand)
		mod_delayed_work(rtrs_clt_conns_wq, &path->demand.review, 0);
}

/* A request goes on another CPU's connection. */
void rtrs_lane_borrowed(struct rtrs_clt_path *path, struct rtrs_lane *lane)
{
	u32 borrowed = READ_ONCE(lane->borrowed) + 1;

	if (jiffies - READ_ONCE(lane->since) > RTRS_BUSY_WINDOW) {
		WRITE_ONCE(lane->since, jiffies);
		borrowed = 1;
	}
	WRITE_ONCE(lane->borrowed, borrowed);
	if (borrowed == RTRS_BUSY_REQUESTS) {
		WRITE_ONCE(lane->wishes, true);
		rtrs_demand_review(path);
	}
}

/*
 * The server wants a fetch connection for large writes. Without one it reads each packet on
 * its own, and rxe spoils such a read if we have no memory for the packet. So any write asks
 * for the connection, and a path that cleans memory keeps it. The caller holds the lock.
 */
void rtrs_demand_note_write(struct rtrs_clt_conn *conn)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_demand *demand = &path->demand;

	WRITE_ONCE(conn->wrote, true);
	if (unlikely(current->flags & PF_MEMALLOC) && !READ_ONCE(demand->keeps_fetch_conn))
		WRITE_ONCE(demand->keeps_fetch_conn, true);
	if (READ_ONCE(demand->wants_fetch_conn))
		return;
	WRITE_ONCE(demand->wants_fetch_conn, true);
	rtrs_demand_review(path);
}

static struct rtrs_clt_conn *rtrs_usable_conn(struct rtrs_path *path, u32 cid)
{
	struct rtrs_conn *conn = rtrs_path_conn(path, cid);

	return conn && !to_clt_conn(conn)->retiring ? to_clt_conn(conn) : NULL;
}

/* Returns the next connection after *@cid that is on @node, or else the next of any. */
static struct rtrs_clt_conn *rtrs_neighbour(struct rtrs_path *path, u32 *cid, int node)
{
	struct rtrs_clt_conn *conn, *best = NULL;
	u32 i, nr = path->nr_conns - 1;

	for (i = 0; i < nr; i++) {
		conn = rtrs_usable_conn(path, 1 + (*cid + i) % nr);
		best = best ?: conn;
		if (conn && cpu_to_node(conn->cpu) == node) {
			best = conn;
			break;
		}
	}
	*cid = best->core.cid;
	return best;
}

/* For the path's attempt, or for its review under RCU. Connection 1 is always there. */
void rtrs_lanes_map(struct rtrs_clt_path *path, bool may_wish)
{
	struct rtrs_clt_conn *conn;
	struct rtrs_lane *lane;
	unsigned int cpu;
	u32 cid;

	for_each_possible_cpu(cpu)
		per_cpu_ptr(path->lanes, cpu)->own = NULL;
	for (cid = 1; cid < path->core.nr_conns; cid++) {
		conn = rtrs_usable_conn(&path->core, cid);
		if (conn)
			per_cpu_ptr(path->lanes, conn->cpu)->own = conn;
	}

	cid = 0;
	for_each_possible_cpu(cpu) {
		lane = per_cpu_ptr(path->lanes, cpu);
		conn = lane->own ?: rtrs_neighbour(&path->core, &cid, cpu_to_node(cpu));
		rcu_assign_pointer(lane->conn, conn);
		WRITE_ONCE(lane->may_wish, may_wish && !lane->own);
	}
}

/* The path has its first connections, and is about to come up. */
void rtrs_lanes_begin(struct rtrs_clt_path *path)
{
	struct rtrs_conn *fetch = path->core.on_demand ? rtrs_fetch_conn(&path->core) : NULL;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		memset(per_cpu_ptr(path->lanes, cpu), 0, sizeof(struct rtrs_lane));
	bitmap_zero(path->demand.claimed, RTRS_MAX_CONNS + 1);
	bitmap_set(path->demand.claimed, 0, RTRS_FIRST_CONNS);
	path->demand.retry_at = get_jiffies_64();
	path->demand.wants_fetch_conn = fetch;
	if (fetch) {
		guard(spinlock_irq)(&path->core.sess->lock);
		__set_bit(fetch->cid, path->demand.claimed);
		to_clt_conn(fetch)->entered = true;
		WRITE_ONCE(fetch->standing, RTRS_CONN_OPTIONAL);
	}
	rtrs_lanes_map(path, path->core.on_demand);
}
