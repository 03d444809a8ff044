/* SPDX-License-Identifier: GPL-2.0 */
/* A session's epochs, and its wait for a path between them. */
#ifndef RTRS_CLIENT_RESUME_H
#define RTRS_CLIENT_RESUME_H

#include <linux/workqueue.h>

#include "../core/reason.h"

struct rtrs_clt_path;
struct rtrs_clt_sess;
struct rtrs_notice;
struct rtrs_path;
struct rtrs_sess;

/**
 * struct rtrs_resume - a session's wait; under its lock
 * @held: the requests that wait for a path, oldest first
 * @work: the timer; it also sends those on, or fails them, when the wait has ended
 * @live: they count as one in the session's &rtrs_clt_sess.nr_live
 * @forbidden: this epoch must end with its last path
 */
struct rtrs_resume {
	struct list_head held;
	struct delayed_work work;
	bool live;
	bool forbidden;
};

void rtrs_clt_resume_init(struct rtrs_clt_sess *sess);

/* These need the session's lock. */
void rtrs_clt_resume_path_up(struct rtrs_clt_path *path);
void rtrs_clt_resume_path_lost(struct rtrs_clt_path *path);
void rtrs_clt_resume_cancel(struct rtrs_clt_sess *sess, const char *why);

/* These take it. */
void rtrs_clt_resume_refused(struct rtrs_clt_path *path);
void rtrs_clt_epoch_taken(struct rtrs_clt_path *path);
void rtrs_clt_found_evicted(struct rtrs_clt_path *path);
void rtrs_clt_sess_readmit(struct rtrs_clt_sess *sess);
void rtrs_clt_resume_reconsider(struct rtrs_clt_sess *sess);
void rtrs_clt_resume_timeout_changed(struct rtrs_sess *core);
void rtrs_clt_end_epoch(struct rtrs_clt_sess *sess, enum rtrs_reason reason, const char *detail);
void rtrs_clt_notice(struct rtrs_path *core, const struct rtrs_notice *notice);

#endif /* RTRS_CLIENT_RESUME_H */
