/* SPDX-License-Identifier: GPL-2.0 */
/* The client's end of authentication. */
#ifndef RTRS_CLIENT_AUTH_H
#define RTRS_CLIENT_AUTH_H

#include "../core/auth.h"

struct rtrs_clt_conn;
struct rtrs_clt_path;
struct work_struct;

/**
 * struct rtrs_clt_auth - the authentication of one attempt to connect
 * @transcript: of its handshake
 * @key: NULL if the session has none; then nothing is proved
 * @offered: our hello has offered @key; under the control connection's lock
 * @challenge: the server's latest; under the control connection's lock
 * @proved: we have answered a challenge; under the control connection's lock
 * @ticket_key: for its further connections, once the server has answered
 * @tickets: how many it has made; under the session's lock while the path is up
 */
struct rtrs_clt_auth {
	struct rtrs_transcript transcript;
	struct key *key;
	bool offered;
	struct rtrs_wire_challenge challenge;
	bool proved;
	struct hmac_sha256_key ticket_key;
	u32 tickets;
};

int rtrs_clt_auth_begin(struct rtrs_clt_path *path);
unsigned int rtrs_clt_auth_narrow(struct rtrs_clt_path *path, unsigned int protocols);
void rtrs_clt_auth_offer(struct rtrs_clt_path *path, const void *hello, u16 len);
const char *rtrs_clt_auth_answer(struct rtrs_clt_conn *conn, const void *challenge, u32 len);
bool rtrs_clt_auth_verify(struct rtrs_clt_path *path, bool chosen, const void *welcome, u16 len);
void rtrs_clt_auth_again(struct work_struct *work);
void rtrs_clt_auth_end(struct rtrs_clt_path *path);
int rtrs_clt_auth_init(void);
void rtrs_clt_auth_exit(void);

#endif /* RTRS_CLIENT_AUTH_H */
