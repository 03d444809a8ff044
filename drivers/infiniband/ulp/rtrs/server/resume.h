/* SPDX-License-Identifier: GPL-2.0 */
/* A session's wait for its client, and its end. */
#ifndef RTRS_SERVER_RESUME_H
#define RTRS_SERVER_RESUME_H

#include "session.h"

void rtrs_srv_resume_init(struct rtrs_srv_sess *sess);
void rtrs_srv_resume_path_up(struct rtrs_srv_sess *sess);
void rtrs_srv_resume_path_lost(struct rtrs_path *path, enum rtrs_state old);
void rtrs_srv_sess_end(struct rtrs_srv_sess *sess, enum rtrs_reason reason, const char *detail);
void rtrs_srv_notice(struct rtrs_path *path, const struct rtrs_notice *notice);

#endif /* RTRS_SERVER_RESUME_H */
