/* SPDX-License-Identifier: GPL-2.0 */
/* The limits on what clients can make the server hold. */
#ifndef RTRS_SERVER_QUOTA_H
#define RTRS_SERVER_QUOTA_H

#include "session.h"

struct rtrs_srv_conn;
struct rtrs_srv_path;

/**
 * struct rtrs_quota - what a path counts for
 * @unfinished: in the list of handshakes, until the path is up or gone
 * @deadline: drops it if that takes too long
 * @bytes: of memory; changed while the path is held
 */
struct rtrs_quota {
	struct list_head unfinished;
	struct delayed_work deadline;
	atomic_long_t bytes;
};

bool rtrs_quota_admits_sess(struct rtrs_srv_policy *policy, struct rtrs_drop *why);
bool rtrs_quota_admits_member(struct rtrs_srv_sess *sess, unsigned int members,
			      struct rtrs_drop *why);
bool rtrs_quota_admits_path(struct rtrs_srv_sess *sess, const struct sockaddr_storage *source,
			    u32 nr_conns, struct rtrs_drop *why);
bool rtrs_quota_admits_conn(const struct rtrs_path *path, u32 cid, struct rtrs_drop *why);

void rtrs_quota_path_begin(struct rtrs_srv_path *path);
void rtrs_quota_add_conn(struct rtrs_srv_conn *conn);
void rtrs_quota_remove_conn(struct rtrs_srv_conn *conn);
void rtrs_quota_handshake_over(struct rtrs_srv_path *path);
void rtrs_quota_path_end(struct rtrs_srv_path *path);

#endif /* RTRS_SERVER_QUOTA_H */
