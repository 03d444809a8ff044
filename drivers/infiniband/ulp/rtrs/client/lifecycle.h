/* SPDX-License-Identifier: GPL-2.0 */
/* The life of a client's session. */
#ifndef RTRS_CLIENT_LIFECYCLE_H
#define RTRS_CLIENT_LIFECYCLE_H

#include "../core/path.h"

struct rtrs_clt_path;
struct rtrs_clt_sess;

/**
 * struct rtrs_holding - requests that are on no path; under the session's lock
 * @reqs: oldest first. If there are any, they count as one in &rtrs_clt_sess.nr_live.
 * @work: sends them on, or fails them, unless the session is resuming
 * @sess: their session
 */
struct rtrs_holding {
	struct list_head reqs;
	struct delayed_work work;
	struct rtrs_clt_sess *sess;
};

/* All that the files of a request may call. The first needs the session's lock. */
void rtrs_clt_hold(struct rtrs_holding *holding, struct list_head *node);
void rtrs_clt_end_epoch(struct rtrs_clt_sess *sess, const struct rtrs_drop *why);

/* These need the lock. */
bool rtrs_clt_sess_handle(struct rtrs_clt_sess *sess, enum rtrs_sess_event event,
			  const struct rtrs_drop *why);
void rtrs_clt_sess_expired(struct rtrs_sess *core, const struct rtrs_drop *why);
void rtrs_clt_state_changed(struct rtrs_path *core, enum rtrs_state old);
void rtrs_clt_hurry_all(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_put_live(struct rtrs_clt_sess *sess);
void rtrs_clt_review_quarantines(struct rtrs_sess *core);

/* These do not. */
void rtrs_clt_lifecycle_init(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_refused(struct rtrs_clt_path *path, unsigned int code);
void rtrs_clt_sess_readmit(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_path_withdrawn(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_settle(struct rtrs_clt_sess *sess);
void rtrs_clt_notice(struct rtrs_path *core, const struct rtrs_notice *notice);

#endif /* RTRS_CLIENT_LIFECYCLE_H */
