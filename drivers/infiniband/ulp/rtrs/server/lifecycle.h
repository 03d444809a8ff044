/* SPDX-License-Identifier: GPL-2.0 */
/* The life of a server's session. */
#ifndef RTRS_SERVER_LIFECYCLE_H
#define RTRS_SERVER_LIFECYCLE_H

#include "session.h"

/* Woken when a path has been dropped, or a directory or a session has gone. */
extern wait_queue_head_t rtrs_change_wait;

unsigned int rtrs_srv_changes(void);
void rtrs_srv_changed(void);
int rtrs_srv_await_change(struct rtrs_path *path, unsigned int seen);

void rtrs_srv_sess_close(struct rtrs_sess *sess, const struct rtrs_drop *why);
void rtrs_srv_sess_end(struct rtrs_srv_sess *sess, const struct rtrs_drop *why);
void rtrs_srv_state_changed(struct rtrs_path *path, enum rtrs_state old);
void rtrs_srv_notice(struct rtrs_path *path, const struct rtrs_notice *notice);

#endif /* RTRS_SERVER_LIFECYCLE_H */
