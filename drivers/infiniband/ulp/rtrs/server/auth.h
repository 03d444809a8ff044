/* SPDX-License-Identifier: GPL-2.0 */
/* The server's end of authentication. */
#ifndef RTRS_SERVER_AUTH_H
#define RTRS_SERVER_AUTH_H

#include <linux/key.h>

#include "../core/auth.h"
#include "../core/wire_cm.h"

struct rtrs_srv_conn;
struct rtrs_srv_path;

/**
 * struct rtrs_srv_auth - how far a path's client has proved itself
 * @transcript: of the path's handshake
 * @challenged: @challenge has been sent; under the control connection's lock
 * @answered: @proof has come; under the control connection's lock
 * @challenge: ours
 * @proof: the client's, not yet checked
 * @repeats: the client answers further challenges
 * @proved: the latest proof that was right; under rtrs_srv_mutex
 * @serial: of the key that @proved was last checked with; likewise
 * @deadline: the jiffies by which a further challenge must be answered, or 0; likewise
 * @key: that it has proved, until the handshake is over
 * @ticket_key: for its further connections, once it is up
 * @identity: that it has proved, or empty
 */
struct rtrs_srv_auth {
	struct rtrs_transcript transcript;
	bool challenged;
	bool answered;
	struct rtrs_wire_challenge challenge;
	struct rtrs_wire_proof proof;
	bool repeats;
	struct rtrs_wire_proof proved;
	key_serial_t serial;
	unsigned long deadline;
	struct key *key;
	struct hmac_sha256_key ticket_key;
	char identity[RTRS_KEY_NAME_SIZE];
};

void rtrs_srv_auth_begin(struct rtrs_srv_path *path, const struct rtrs_wire_connect *request,
			 const struct rtrs_wire_response *accept);
const char *rtrs_srv_auth_challenge(struct rtrs_srv_conn *conn, const void *hello, u16 len);
const char *rtrs_srv_auth_take_proof(struct rtrs_srv_conn *conn, const void *proof, u32 len);
bool rtrs_srv_auth_verify(struct rtrs_srv_path *path, struct rtrs_drop *why);
void rtrs_srv_auth_end(struct rtrs_srv_path *path);
bool rtrs_srv_proof_stands(struct rtrs_srv_path *path);
bool rtrs_srv_auth_renew(struct rtrs_srv_path *path, struct rtrs_drop *why);

#endif /* RTRS_SERVER_AUTH_H */
