/* SPDX-License-Identifier: GPL-2.0 */
/* The limits on what clients can make the server hold. */
#ifndef RTRS_SERVER_QUOTA_H
#define RTRS_SERVER_QUOTA_H

#include <linux/socket.h>
#include <linux/workqueue.h>

#include "../core/reason.h"

struct rtrs_srv_io;
struct rtrs_srv_path;
struct rtrs_srv_sess;

/**
 * struct rtrs_quota - what a path counts for
 * @unfinished: in the list of handshakes, while the path is connecting
 * @deadline: drops it if that takes too long
 * @bytes: of memory; changed under rtrs_srv_mutex while the path is held
 */
struct rtrs_quota {
	struct list_head unfinished;
	struct delayed_work deadline;
	unsigned long bytes;
};

/* What all clients together hold now. */
struct rtrs_usage {
	atomic_t sessions;
	atomic_t handshakes;
	atomic_long_t bytes;
};

extern struct rtrs_usage rtrs_srv_usage;

bool rtrs_quota_admits_sess(struct rtrs_drop *why);
bool rtrs_quota_admits_member(unsigned int members, struct rtrs_drop *why);
bool rtrs_quota_admits_path(const struct rtrs_srv_sess *sess, const struct sockaddr_storage *source,
			    u32 nr_conns, struct rtrs_drop *why);
bool rtrs_quota_admits_conn(const struct rtrs_srv_io *io, u32 cid, struct rtrs_drop *why);

void rtrs_quota_path_begin(struct rtrs_srv_path *path);
void rtrs_quota_add_conn(struct rtrs_srv_path *path, u32 cid);
void rtrs_quota_handshake_over(struct rtrs_srv_path *path);
void rtrs_quota_path_end(struct rtrs_srv_path *path);

#endif /* RTRS_SERVER_QUOTA_H */
