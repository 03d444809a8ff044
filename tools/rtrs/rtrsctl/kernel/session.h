/* SPDX-License-Identifier: GPL-2.0 */
/* The sessions and paths of this machine, as they were at one moment. */
#ifndef RTRSCTL_KERNEL_SESSION_H
#define RTRSCTL_KERNEL_SESSION_H

#include "drop.h"
#include "side.h"

/* Bucket n is of requests that took less than 2^n microseconds; the last has the rest. */
#define HISTOGRAM_BUCKETS 26

/* The numbers of a path or a session. Any may be UNKNOWN. */
enum stat_id {
	/* A path's, in the order of its files. A session has their sums. */
	STAT_READS,
	STAT_READ_BYTES,
	STAT_WRITES,
	STAT_WRITE_BYTES,
	STAT_IN_FLIGHT,
	STAT_FAILOVERS,
	STAT_RECONNECTS,
	STAT_FAILED_RECONNECTS,
	STAT_DROPS,
	STAT_ERRORS,
	STAT_UP,
	NR_SUMMED_STATS,

	/* Only a path's. */
	STAT_PORT = NR_SUMMED_STATS,
	STAT_TOS,
	STAT_ROUND_TRIP_NS,
	STAT_SMOOTHED_NS,

	/* Only a session's. */
	STAT_OLDEST_NS,
	STAT_POOL_BYTES,
	STAT_STALE,
	STAT_REPEATED,

	/* A path's, which are last so that no column moves. A session has the sum of the first. */
	STAT_CONNECTIONS,
	STAT_PRIORITY,

	/* Whether a client's path should be up. A session has the sum. */
	STAT_WANTED,
	NR_STATS
};

/* The state of a path that is down for maintenance, and the kernel's reason for that. */
#define DRAINED "drained"

/*
 * Text that is not known is empty. Only @dir is not safe to print; it is NULL if the kernel
 * lacks the path. @drained_by is the side that keeps a client's path out of use, or NULL.
 */
struct path {
	char *dir;
	char name[PATH_NAME_SIZE];
	char state[WORD_SIZE];
	char device[LABEL_SIZE / 4];
	char key[2 * WORD_SIZE];
	const struct side *drained_by;
	long long stats[NR_STATS];
	bool has_histogram;
	long long histogram[HISTOGRAM_BUCKETS];
	long long histogram_sum_ns;
	struct drop last_error;
	struct drop last_outage;
};

struct session {
	const struct side *side;
	char *dir;
	char label[LABEL_SIZE];
	char state[WORD_SIZE];
	char protocol[WORD_SIZE];
	char policy[WORD_SIZE];
	char peer[4 * WORD_SIZE];
	char identity[2 * WORD_SIZE];
	long long stats[NR_STATS];
	struct path *paths;
	size_t nr_paths;
};

struct sessions {
	struct session *of;
	size_t count;
};

#define for_each_session(session, sessions) \
	for (session = (sessions)->of; session != (sessions)->of + (sessions)->count; session++)

#define for_each_path(path, session) \
	for (path = (session)->paths; path != (session)->paths + (session)->nr_paths; path++)

bool session_is_among(const char *name, char * const *names);
struct sessions sessions_read(char * const *names);
struct session *sessions_add_missing(struct sessions *sessions, const struct side *side,
				     const char *name);
int sessions_check(const struct sessions *sessions, char * const *names);
void sessions_free(struct sessions *sessions);
const struct session *sessions_find(const struct sessions *sessions, const struct side *side,
				    const char *label);

int session_read_one(struct session *session, const struct side *side, const char *name);
void session_free(struct session *session);
struct path *session_add_missing_path(struct session *session, const char *name,
				      const struct side *drained_by);
bool session_has_fallen_back(const struct session *session);
const struct path *session_path(const struct session *session, const char *name);

#endif /* RTRSCTL_KERNEL_SESSION_H */
