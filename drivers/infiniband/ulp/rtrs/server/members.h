/* SPDX-License-Identifier: GPL-2.0 */
/* Which paths belong in a server's session, and which session has a name. */
#ifndef RTRS_SERVER_MEMBERS_H
#define RTRS_SERVER_MEMBERS_H

#include "path.h"

/**
 * struct rtrs_attempt - what tells one attempt to connect a path from any other
 * @uuid: the path's
 * @recon_cnt: the attempt's number
 * @client: its address
 * @server: its address
 */
struct rtrs_attempt {
	const uuid_t *uuid;
	u16 recon_cnt;
	const struct sockaddr_storage *client;
	const struct sockaddr_storage *server;
};

bool rtrs_srv_sess_is_guarded(struct rtrs_srv_sess *sess);
struct rtrs_srv_path *rtrs_srv_find_attempt(struct rtrs_srv_sess *sess,
					    const struct rtrs_attempt *attempt);
bool rtrs_srv_make_room(struct rtrs_srv_sess *sess, const struct rtrs_attempt *attempt,
			struct rtrs_drop *why);
bool rtrs_srv_enrol(struct rtrs_srv_path *path, struct rtrs_drop *why);

/* names.c */
int rtrs_srv_claim_name(struct rtrs_path *path);

#endif /* RTRS_SERVER_MEMBERS_H */
