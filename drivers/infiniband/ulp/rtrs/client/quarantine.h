/* SPDX-License-Identifier: GPL-2.0 */
/* Requests of a lost path that the server may still run, and could not tell from a resend. */
#ifndef RTRS_CLIENT_QUARANTINE_H
#define RTRS_CLIENT_QUARANTINE_H

#include <linux/workqueue.h>

struct rtrs_clt_path;
struct rtrs_sess;

/**
 * struct rtrs_quarantine - a path's; under the session's lock
 * @reqs: they count as one in the session's &rtrs_clt_sess.nr_live
 * @work: lets them go
 */
struct rtrs_quarantine {
	struct list_head reqs;
	struct delayed_work work;
};

void rtrs_quarantine_init(struct rtrs_clt_path *path);
void rtrs_quarantine_take(struct rtrs_clt_path *path, struct list_head *reqs);
void rtrs_quarantine_lift(struct rtrs_clt_path *path);
void rtrs_quarantine_reconsider(struct rtrs_sess *sess);

#endif /* RTRS_CLIENT_QUARANTINE_H */
