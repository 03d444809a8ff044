/* SPDX-License-Identifier: GPL-2.0 */
/* A client's session. */
#ifndef RTRS_CLIENT_SESSION_H
#define RTRS_CLIENT_SESSION_H

#include "../core/setting.h"
#include "permit.h"
#include "select.h"
#include "slots.h"
#include "watch.h"

extern unsigned int rtrs_clt_protocols;
extern struct rtrs_setting rtrs_clt_tos;
extern struct class rtrs_clt_class;

/* An attempt may wait long for a peer, so it must not stand before a failover. */
extern struct workqueue_struct *rtrs_clt_reconnect_wq;

/* Calls link_ev for the users that hold I/O across it, so it goes on under memory pressure. */
extern struct workqueue_struct *rtrs_clt_report_wq;

/* Makes the connect requests of iWARP, for which attempts wait. */
extern struct workqueue_struct *rtrs_clt_call_wq;

/* Opens and closes connections outside their paths. No I/O waits for it. */
extern struct workqueue_struct *rtrs_clt_conns_wq;

/* Drawn when the module loads. It lets a new session replace our own old one. */
extern uuid_t rtrs_clt_id;

/**
 * struct rtrs_clt_limits - what the latest server allows, and every device so far
 * @max_io_size: as the server reports it
 * @max_hdr_size: for a user message with its header
 * @chunk_size: for the data, the user message and the header together
 * @max_segments: in a scatterlist
 * @large: requests of up to %RTRS_LARGE_SIZE may be tried
 * @narrow: a device has had no regions for those
 */
struct rtrs_clt_limits {
	u32 max_io_size;
	u32 max_hdr_size;
	u32 chunk_size;
	u32 max_segments;
	bool large;
	bool narrow;
};

/**
 * struct rtrs_clt_sess - a client's session
 * @core: the common part, whose lock guards the fields from @epoch on
 * @permits: its tags and requests
 * @slots: the server's, if it has fewer than @permits
 * @limits: changed under the core's mutex
 * @promised_chunk_size: the largest that @limits has had; the user may still count on it
 * @policy: how paths are chosen; an &enum rtrs_policy
 * @last_choice: the order of the path that each CPU chose last
 * @watch: over its paths
 * @user: the caller's callback
 * @report: calls that
 * @hint: the user's observer, or NULL
 * @port: for paths that are added through sysfs
 * @reconnect_delay_sec: the most between attempts
 * @max_reconnect_attempts: in a row, for each path; -1 for no limit
 * @user_reconnect_attempts: that, as rtrs_clt_open() had it
 * @max_hold_down_ms: a setting
 * @min_connections: a setting
 * @max_connections: a setting
 * @connection_idle_ms: a setting
 * @epoch: its incarnation; see lifecycle.c
 * @held: the requests that wait for it to resume
 * @instance: the server's session that its paths reach, if the protocol tells
 * @nr_live: paths that are up, or whose requests are still being taken back; and
 *	holdings that have requests
 * @last_order: of the newest path
 * @quiet_until: jiffies before which the server may refuse a new attempt
 * @user_has_it: the user has been told that it is up, and not yet that it is down
 * @awaited: the user has requests of its own that wait for it
 * @outlook: what has ended its last epoch, if that was deliberate
 * @server_closed: that was the server's goodbye
 */
struct rtrs_clt_sess {
	struct rtrs_sess core;
	struct rtrs_permits permits;
	struct rtrs_clt_slots slots;
	struct rtrs_clt_limits limits;
	u32 promised_chunk_size;
	int policy;
	u32 __percpu *last_choice;
	struct rtrs_watch watch;
	struct rtrs_clt_ops user;
	struct work_struct report;
	void (*hint)(void *priv, enum rtrs_clt_hint why);
	u16 port;
	u8 reconnect_delay_sec;
	int max_reconnect_attempts;
	s16 user_reconnect_attempts;
	int max_hold_down_ms;
	int min_connections;
	int max_connections;
	int connection_idle_ms;
	u64 epoch;
	struct rtrs_holding held;
	u64 instance;
	unsigned int nr_live;
	u32 last_order;
	u64 quiet_until;
	bool user_has_it;
	bool awaited;
	enum rtrs_clt_outlook outlook;
	bool server_closed;
};

static inline struct rtrs_clt_sess *to_clt_sess(struct rtrs_sess *sess)
{
	return container_of(sess, struct rtrs_clt_sess, core);
}

static inline struct rtrs_clt_sess *rtrs_clt_sess_of(struct rtrs_clt_path *path)
{
	return to_clt_sess(path->core.sess);
}

/* Returns how many requests can be at the server at once. */
static inline u32 rtrs_clt_sess_depth(const struct rtrs_clt_sess *sess)
{
	return READ_ONCE(sess->slots.scarce) ?: READ_ONCE(sess->permits.depth);
}

static inline u32 rtrs_clt_max_io_size(const struct rtrs_clt_sess *sess)
{
	return min_t(u32, READ_ONCE(sess->limits.max_io_size),
		     READ_ONCE(sess->limits.max_segments) * RTRS_MR_PAGE_SIZE);
}

/* Returns whether a request may move while the server could still run its first copy. */
static inline bool rtrs_clt_may_resend(const struct rtrs_clt_sess *sess)
{
	return rtrs_sess_has(&sess->core, RTRS_AT_MOST_ONCE) ||
	       READ_ONCE(sess->watch.fast_failover);
}

/* With no path up, the requests fail, and nothing is resent. The caller holds the lock. */
static inline bool rtrs_clt_needs_quarantine(const struct rtrs_clt_sess *sess)
{
	return sess->core.nr_up && !rtrs_clt_may_resend(sess);
}

/* Returns whether requests wait for a path. The caller holds the lock. */
static inline bool rtrs_clt_is_awaited(const struct rtrs_clt_sess *sess)
{
	return rtrs_sess_is(&sess->core, RESUMING) || (sess->awaited && !sess->core.nr_up);
}

static inline void rtrs_clt_hint(struct rtrs_clt_sess *sess, enum rtrs_clt_hint why)
{
	typeof(sess->hint) hint = READ_ONCE(sess->hint);

	if (hint)
		hint(sess->user.priv, why);
}

/* Returns the type of service for an attempt that begins now. */
static inline int rtrs_clt_path_tos(const struct rtrs_clt_path *path)
{
	return path->tos == RTRS_TOS_OF_MODULE ? READ_ONCE(rtrs_clt_tos.value) : path->tos;
}

/* join.c */
int rtrs_clt_sess_enlist(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path);
bool rtrs_clt_sess_ready_for(struct rtrs_clt_path *path);
int rtrs_clt_sess_join(struct rtrs_clt_path *path);

/* failover.c */
void rtrs_holding_init(struct rtrs_holding *holding, struct rtrs_clt_sess *sess);
void rtrs_clt_fail_over(struct rtrs_clt_path *path);

#endif /* RTRS_CLIENT_SESSION_H */
