/* SPDX-License-Identifier: GPL-2.0 */
/* A client's path. */
#ifndef RTRS_CLIENT_PATH_H
#define RTRS_CLIENT_PATH_H

#include <linux/sched/signal.h>

#include "../core/mr.h"
#include "../core/wire_cm.h"
#include "auth.h"
#include "lanes.h"
#include "lifecycle.h"
#include "reconnect.h"
#include "route.h"
#include "wide.h"

/* For a path that has no type of service of its own. */
#define RTRS_TOS_OF_MODULE INT_MIN

/* Completions that were handled away from their connection's home CPU. */
struct rtrs_migrations {
	atomic_t from;
	atomic_t to;
};

/**
 * struct rtrs_clt_path - a path, which outlives its connections
 * @core: the common part
 * @order: counts up from 1 as paths are added to the session; 0 once it has left
 * @priority: it carries requests only while no path with a lower number works
 * @drained: the parameter of that name has one of its addresses; under the session's lock
 * @drain_by: the jiffies when it is then dropped, even if it still has requests
 * @tos: that it was added with, or %RTRS_TOS_OF_MODULE
 * @route: the addresses that it was added with
 * @io: the protocol of this attempt, once the server has chosen it
 * @terms: what the server said on accepting this attempt
 * @auth: of this attempt
 * @reauth: answers a challenge that comes after the handshake
 * @mrs: one for each tag
 * @nr_mrs: how many
 * @has_regions: this attempt has those; otherwise they may be parked
 * @wide: further ones, for large requests
 * @spare: pages to stage one request in, unless a request has them; see expose.c
 * @lanes: for each CPU
 * @demand: its connections that come and go
 * @priv: the protocol's own, for this attempt; it is freed with kvfree()
 * @epoch: the session's, when this attempt began
 * @sess_uuid: likewise
 * @instance: the server's session that this attempt reached, if the protocol tells
 * @patience_ms: how long this attempt may go unanswered; 0 if somebody asked for it
 * @greeted: the server has answered this attempt's handshake
 * @known: the server has accepted it at some time
 * @established: it has been up at some time, so it is worth reconnecting
 * @live: it has been up, and its requests have not all been taken back; under the session's lock
 * @reconnect: its schedule
 * @quarantine: its requests that may not move yet
 * @reconnects: that succeeded
 * @failed_reconnects: that did not
 * @drops: by reason
 * @outage: the latest drop while it was up; under the session's lock
 * @migrations: for each CPU
 * @load: its requests in flight, counted only while a policy needs them
 */
struct rtrs_clt_path {
	struct rtrs_path core;
	u32 order;
	u8 priority;
	bool drained;
	unsigned long drain_by;
	int tos;
	struct rtrs_route route;
	const struct rtrs_clt_io *io;
	struct rtrs_accept terms;
	struct rtrs_clt_auth auth;
	struct delayed_work reauth;
	struct rtrs_mr *mrs;
	u32 nr_mrs;
	bool has_regions;
	struct rtrs_wide wide;
	struct rtrs_staging *spare;
	struct rtrs_lane __percpu *lanes;
	struct rtrs_demand demand;
	void *priv;
	u64 epoch;
	uuid_t sess_uuid;
	u64 instance;
	u32 patience_ms;
	bool greeted;
	bool known;
	bool established;
	bool live;
	struct rtrs_reconnect reconnect;
	struct rtrs_holding quarantine;
	atomic_t reconnects;
	atomic_t failed_reconnects;
	struct rtrs_drop_counts drops;
	struct rtrs_drop outage;
	struct rtrs_migrations __percpu *migrations;
	atomic_t load;
};

static inline struct rtrs_clt_path *to_clt_path(struct rtrs_path *path)
{
	return container_of(path, struct rtrs_clt_path, core);
}

static inline u32 rtrs_clt_chunk_size(const struct rtrs_clt_path *path)
{
	return path->terms.max_io_size + path->terms.max_hdr_size;
}

/* Returns 0 if the attempt goes on: no signal has come, and the path has not been dropped. */
static inline int rtrs_clt_check_attempt(struct rtrs_path *path)
{
	if (signal_pending(current))
		rtrs_path_fail(path, RTRS_REASON_INTERRUPTED, 0, "a signal came");
	return rtrs_path_is_connecting(path) ? 0 : -ECONNABORTED;
}

int rtrs_clt_path_add(struct rtrs_clt_sess *sess, const struct rtrs_addr *addr, int tos);
void rtrs_clt_path_disconnect(struct rtrs_clt_path *path, enum rtrs_reason reason,
			      const char *detail);
int rtrs_clt_path_reconnect(struct rtrs_clt_path *path);
void rtrs_clt_path_remove(struct rtrs_clt_path *path, enum rtrs_reason reason, const char *detail);
void rtrs_clt_path_drained(struct rtrs_path *core);
void rtrs_clt_path_down(struct rtrs_path *core);

/* drain.c */
void rtrs_drain_review(struct rtrs_clt_path *path);
void rtrs_drain_proceed(struct rtrs_clt_path *path);
const char *rtrs_drain_side(struct rtrs_clt_path *path);

/* regions.c */
int rtrs_regions_get(struct rtrs_clt_path *path);
void rtrs_regions_put(struct rtrs_clt_path *path);
void rtrs_regions_free(struct rtrs_clt_path *path);

/* connect.c */
/* For each step of a connection, and for the handshake. */
#define RTRS_CONNECT_TIMEOUT_MS	30000

int rtrs_clt_connect(struct rtrs_clt_path *path);
void rtrs_clt_connect_undo(struct rtrs_clt_path *path);
void rtrs_clt_greeted(struct rtrs_clt_path *path);

/* dial.c */
void rtrs_clt_refused(struct rtrs_clt_path *path, unsigned int reason, int err);

#endif /* RTRS_CLIENT_PATH_H */
