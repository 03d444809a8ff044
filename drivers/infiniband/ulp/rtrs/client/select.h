/* SPDX-License-Identifier: GPL-2.0 */
/* Path choice: each policy gives a path a cost, and the cheapest that is up wins. */
#ifndef RTRS_CLIENT_SELECT_H
#define RTRS_CLIENT_SELECT_H

#include <linux/rculist.h>

#include "path.h"

/* The numbers are those of the sysfs file. */
enum rtrs_policy {
	RTRS_ROUND_ROBIN,
	RTRS_MIN_INFLIGHT,
	RTRS_MIN_LATENCY,
	RTRS_SERVICE_TIME,
	RTRS_NR_POLICIES
};

static inline bool rtrs_policy_needs_load(enum rtrs_policy policy)
{
	return policy == RTRS_MIN_INFLIGHT || policy == RTRS_SERVICE_TIME;
}

const char *rtrs_policy_parse(const char *text, size_t len, int *policy);
int rtrs_policy_print(int policy, char *page);

/* What a path is taken to need, until its first ping is answered. */
#define RTRS_UNMEASURED_US	USEC_PER_SEC
/* Above any policy's cost, so that a suspect path is chosen only if all are. */
#define RTRS_SUSPECT_COST	BIT_ULL(63)
/* Likewise for one that is being drained. It still works, so it is better than a suspect. */
#define RTRS_DRAINED_COST	BIT_ULL(62)
/* Of each step of priority. All of them stay below those: a standby is better than either. */
#define RTRS_PRIORITY_COST	BIT_ULL(54)

static inline u64 rtrs_path_cost(const struct rtrs_clt_path *path, enum rtrs_policy policy,
				 u32 last)
{
	switch (policy) {
	case RTRS_ROUND_ROBIN:
		return (u32)(path->order - last - 1);
	case RTRS_MIN_LATENCY:
		return atomic64_read(&path->core.heartbeat.latency_ns);
	case RTRS_MIN_INFLIGHT:
		return atomic_read(&path->load);
	default:
		/* Pings measure the path without the disk, and go on while it is avoided. */
		return (atomic_read(&path->load) + 1ULL) *
		       (READ_ONCE(path->core.heartbeat.trip.mean_us) ?: RTRS_UNMEASURED_US);
	}
}

/*
 * Returns the path for the next request, or NULL if none is up. @last is the
 * order of this CPU's previous choice. The earliest path wins a tie. The caller
 * is in an RCU read-side critical section.
 */
static inline struct rtrs_clt_path *rtrs_select_path(struct list_head *paths,
						     enum rtrs_policy policy, u32 last)
{
	struct rtrs_clt_path *path, *best = NULL;
	u64 lowest = U64_MAX;

	list_for_each_entry_rcu(path, paths, core.node) {
		u64 cost = min(rtrs_path_cost(path, policy, last), RTRS_PRIORITY_COST - 1);

		cost += READ_ONCE(path->priority) * RTRS_PRIORITY_COST;
		if (unlikely(READ_ONCE(path->core.suspect)))
			cost += RTRS_SUSPECT_COST;
		if (unlikely(READ_ONCE(path->drained)))
			cost += RTRS_DRAINED_COST;
		if (cost < lowest && rtrs_path_is_up(&path->core)) {
			lowest = cost;
			best = path;
		}
	}
	return best;
}

#endif /* RTRS_CLIENT_SELECT_H */
