/* SPDX-License-Identifier: GPL-2.0 */
/* A client's session. */
#ifndef RTRS_CLIENT_SESSION_H
#define RTRS_CLIENT_SESSION_H

#include "../core/setting.h"
#include "permit.h"
#include "resume.h"
#include "select.h"
#include "slots.h"
#include "watch.h"

extern unsigned int rtrs_clt_protocols;
extern struct rtrs_setting rtrs_clt_tos;
extern struct class rtrs_clt_class;

/* An attempt may wait long for a peer, so it must not stand before a failover. */
extern struct workqueue_struct *rtrs_clt_reconnect_wq;

/* Drawn when the module loads. It lets a new session replace our own old one. */
extern uuid_t rtrs_clt_id;

/**
 * struct rtrs_clt_limits - what the latest server allows, and every device so far
 * @max_io_size: as the server reports it
 * @max_hdr_size: for a user message with its header
 * @chunk_size: for the data, the user message and the header together
 * @max_segments: in a scatterlist
 */
struct rtrs_clt_limits {
	u32 max_io_size;
	u32 max_hdr_size;
	u32 chunk_size;
	u32 max_segments;
};

/**
 * enum rtrs_link - what the user knows of the session
 * @RTRS_LINK_OPENING: rtrs_clt_open() has not returned
 * @RTRS_LINK_UP: it was opened, or last heard %RTRS_CLT_LINK_EV_RECONNECTED
 * @RTRS_LINK_DOWN: it last heard %RTRS_CLT_LINK_EV_DISCONNECTED
 */
enum rtrs_link {
	RTRS_LINK_OPENING,
	RTRS_LINK_UP,
	RTRS_LINK_DOWN,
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
 * @link_work: delivers link events
 * @port: for paths that are added through sysfs
 * @reconnect_delay_sec: the most between attempts
 * @max_reconnect_attempts: in a row, for each path; -1 for no limit
 * @user_reconnect_attempts: that, as rtrs_clt_open() had it
 * @max_hold_down_ms: a setting
 * @epoch: its incarnation; see resume.c
 * @resume: its wait for a path
 * @instance: native: the server's session that its paths reach
 * @nr_live: paths that are up, or whose requests are still being taken back; and
 *	one for the requests of a wait, and of each quarantine
 * @last_order: of the newest path
 * @link: what the user knows
 * @quiet_until: jiffies before which the server may refuse a new attempt
 * @evicted: no attempt is made until an administrator asks for one
 * @closing: no path may be added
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
	struct work_struct link_work;
	u16 port;
	u8 reconnect_delay_sec;
	int max_reconnect_attempts;
	s16 user_reconnect_attempts;
	int max_hold_down_ms;
	u64 epoch;
	struct rtrs_resume resume;
	u64 instance;
	unsigned int nr_live;
	u32 last_order;
	enum rtrs_link link;
	u64 quiet_until;
	bool evicted;
	bool closing;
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

/* Returns the type of service for an attempt that begins now. */
static inline int rtrs_clt_path_tos(const struct rtrs_clt_path *path)
{
	return path->tos == RTRS_TOS_OF_MODULE ? READ_ONCE(rtrs_clt_tos.value) : path->tos;
}

/* join.c */
int rtrs_clt_sess_link(struct rtrs_clt_sess *sess, struct rtrs_clt_path *path);
bool rtrs_clt_sess_ready_for(struct rtrs_clt_path *path);
int rtrs_clt_sess_join(struct rtrs_clt_path *path);

/* link_events.c */
void rtrs_clt_sess_link_work(struct work_struct *work);
void rtrs_clt_state_changed(struct rtrs_path *core, enum rtrs_state old);
void rtrs_clt_sess_path_drained(struct rtrs_clt_path *path);
void rtrs_clt_sess_put_live(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_settle(struct rtrs_clt_sess *sess);

#endif /* RTRS_CLIENT_SESSION_H */
