/* SPDX-License-Identifier: GPL-2.0 */
/* When a client's path is tried again. */
#ifndef RTRS_CLIENT_RECONNECT_H
#define RTRS_CLIENT_RECONNECT_H

#include <linux/workqueue.h>

#include "../core/link.h"
#include "penalty.h"

struct rtrs_clt_path;
struct rtrs_sess;

/**
 * struct rtrs_reconnect - a path's schedule; under the session's lock
 * @work: the next attempt
 * @attempts: that count towards the limit, since the schedule began
 * @step_ms: of the backoff; 0 if there is reason to try at once
 * @patience_ms: the least that an attempt may go unanswered, whatever the step
 * @asked: an administrator makes the next attempt, once the teardown is over
 * @due: the jiffies of the next attempt
 * @eager_until: the jiffies until which the steps stay short
 * @up_since: the jiffies when the path last came up
 * @penalty: its failures under load
 * @held_until: the jiffies before which it is held down for them
 */
struct rtrs_reconnect {
	struct delayed_work work;
	unsigned int attempts;
	u32 step_ms;
	u32 patience_ms;
	bool asked;
	u64 due;
	u64 eager_until;
	u64 up_since;
	struct rtrs_penalty penalty;
	u64 held_until;
};

u32 rtrs_reconnect_decide(struct rtrs_clt_path *path);
bool rtrs_reconnect_begin(struct rtrs_clt_path *path, u32 patience_ms);
void rtrs_reconnect_path_up(struct rtrs_clt_path *path);
void rtrs_reconnect_path_lost(struct rtrs_clt_path *path);
bool rtrs_some_path_works(struct rtrs_sess *sess);
void rtrs_reconnect_failed_under_load(struct rtrs_clt_path *path, u32 waited_ms);
void rtrs_reconnect_review_holds(struct rtrs_sess *sess);
u32 rtrs_reconnect_held_ms(struct rtrs_clt_path *path);
void rtrs_reconnect_or_rest(struct rtrs_clt_path *path);
void rtrs_reconnect_hurry(struct rtrs_clt_path *path);
void rtrs_reconnect_link_event(struct rtrs_path *core, enum rtrs_link_event event);

#endif /* RTRS_CLIENT_RECONNECT_H */
