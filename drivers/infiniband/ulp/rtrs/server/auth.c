// SPDX-License-Identifier: GPL-2.0
/*
 * The server's end of authentication; core/auth.c has the exchange.
 *
 * A hello that offers a key is answered where it is received. The handshake's
 * work begins only with the proof, so a client that withholds it keeps no task waiting.
 */
#include <linux/random.h>

#include "../core/text.h"
#include "request.h"

/* For a further challenge, beyond the path's round trip. */
#define RTRS_REAUTH_TIMEOUT_MS 3000

static struct rtrs_srv_auth *rtrs_auth_of(struct rtrs_srv_conn *conn)
{
	return &to_srv_path(conn->core.path)->auth;
}

/* Connection 0 is about to be accepted. The caller holds its lock. */
void rtrs_srv_auth_begin(struct rtrs_srv_path *path, const struct rtrs_wire_connect *request,
			 const struct rtrs_wire_response *accept)
{
	struct rtrs_transcript *transcript = &path->auth.transcript;

	rtrs_transcript_begin(transcript, &path->core.client_addr, &path->core.server_addr);
	rtrs_transcript_add(transcript, request, sizeof(*request));
	rtrs_transcript_add(transcript, accept, sizeof(*accept));
}

/* Returns false if there is no credit or room for it. The caller holds the connection's lock. */
static bool rtrs_srv_send_challenge(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_auth *auth = rtrs_auth_of(conn);

	get_random_bytes(&auth->challenge, sizeof(auth->challenge));
	auth->answered = false;
	rtrs_path_step(conn->core.path, "challenging the client");
	auth->challenged = rtrs_srv_sess_of(conn)->io->challenge(conn, &auth->challenge);
	return auth->challenged;
}

/* Answers a hello that offers a key. The caller holds the connection's lock. */
const char *rtrs_srv_auth_challenge(struct rtrs_srv_conn *conn, const void *hello, u16 len)
{
	rtrs_transcript_add(&rtrs_auth_of(conn)->transcript, hello, len);
	return rtrs_srv_send_challenge(conn) ? NULL : "no credit left for the challenge";
}

/* The caller holds the connection's lock. */
const char *rtrs_srv_auth_take_proof(struct rtrs_srv_conn *conn, const void *proof, u32 len)
{
	struct rtrs_srv_auth *auth = rtrs_auth_of(conn);

	if (conn->core.cid || !auth->challenged || auth->answered)
		return "unexpected message type";
	if (len != sizeof(auth->proof))
		return "proof of the wrong length";
	memcpy(&auth->proof, proof, sizeof(auth->proof));
	if (!rtrs_key_name_valid(auth->proof.key_name))
		return "proof with a malformed key name";

	auth->answered = true;
	return NULL;
}

static const char *rtrs_proof_fault(enum rtrs_reason reason)
{
	switch (reason) {
	case RTRS_REASON_UNKNOWN_KEY:
		return "no such key here";
	case RTRS_REASON_REPLAYED_PROOF:
		return "it answers another challenge";
	case RTRS_REASON_DOWNGRADE:
		return "the handshake was altered";
	default:
		return "the secrets differ";
	}
}

/* Returns a reference to the key if the client's latest proof is right, or else NULL. */
static struct key *rtrs_srv_check_proof(struct rtrs_srv_path *path,
					struct rtrs_transcript *transcript, struct rtrs_drop *why)
{
	enum rtrs_reason reason = RTRS_REASON_UNKNOWN_KEY;
	struct rtrs_srv_auth *auth = &path->auth;
	const char *name = auth->proof.key_name;
	struct key *key = rtrs_key_find(&rtrs_policy_of(path)->keyring, name);

	if (key)
		reason = rtrs_proof_judge(&auth->proof, &auth->challenge, transcript,
					  rtrs_key_hmac(key));
	if (reason) {
		key_put(key);
		rtrs_refuse(why, reason, "%s: %s", rtrs_proof_fault(reason), name);
		return NULL;
	}
	auth->proved = auth->proof;
	auth->serial = key_serial(key);
	rtrs_path_set_key_name(&path->core, name);
	return key;
}

/* Returns false if the client has offered a key and not proved it. */
bool rtrs_srv_auth_verify(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_auth *auth = &path->auth;
	const char *name = auth->proof.key_name;

	if (!auth->answered)
		return true;

	auth->key = rtrs_srv_check_proof(path, &auth->transcript, why);
	if (auth->key)
		memcpy(auth->identity, name, strcspn(name, ":"));
	return auth->key;
}

/* A key that has been added again is another, but may well have the same secret. */
bool rtrs_srv_proof_stands(struct rtrs_srv_path *path)
{
	struct rtrs_srv_auth *auth = &path->auth;
	struct key *key = rtrs_key_find(&rtrs_policy_of(path)->keyring, auth->proved.key_name);
	bool stands = key && (key_serial(key) == auth->serial ||
			      rtrs_proof_is_genuine(&auth->proved, rtrs_key_hmac(key)));

	if (stands)
		auth->serial = key_serial(key);
	key_put(key);
	return stands;
}

static bool rtrs_srv_check_further_proof(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_auth *auth = &path->auth;
	struct rtrs_transcript transcript = auth->transcript;
	struct key *key;

	if (strncmp(auth->proof.key_name, auth->proved.key_name, strlen(auth->identity) + 1))
		return rtrs_refuse(why, RTRS_REASON_WRONG_IDENTITY, "another identity's key: %s",
				   auth->proof.key_name);
	key = rtrs_srv_check_proof(path, &transcript, why);
	key_put(key);
	auth->deadline = 0;
	return key;
}

/* Returns whether the further challenge has been answered. Sends it, if that is still to do. */
static bool rtrs_srv_ask_again(struct rtrs_srv_path *path)
{
	struct rtrs_srv_conn *conn = to_srv_conn(path->core.conns[0]);
	struct rtrs_srv_auth *auth = &path->auth;
	bool answered;

	spin_lock_irq(&conn->core.lock);
	if (!auth->deadline) {
		auth->challenged = false;
		auth->deadline = jiffies + msecs_to_jiffies(RTRS_REAUTH_TIMEOUT_MS +
				 rtrs_trip_due_ms(&path->core.heartbeat.trip)) ?: 1;
	}
	if (!auth->challenged)
		rtrs_srv_send_challenge(conn);
	answered = auth->answered;
	spin_unlock_irq(&conn->core.lock);
	return answered;
}

/*
 * Sees that a path which has had its welcome still rests on a key that we have. If
 * that has gone, the client may prove another. One that cannot be asked, or does not
 * answer, loses the path, and may connect it anew. Returns false for a wrong answer.
 */
bool rtrs_srv_auth_renew(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_auth *auth = &path->auth;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!auth->deadline && rtrs_srv_proof_stands(path))
		return true;
	if (auth->repeats && rtrs_srv_ask_again(path))
		return rtrs_srv_check_further_proof(path, why);
	if (!auth->repeats || time_is_before_jiffies(auth->deadline))
		rtrs_path_fail(&path->core, RTRS_REASON_REVOKED, 0,
			       "its key has gone, and it has proved no other: %s",
			       auth->proved.key_name);
	return true;
}

void rtrs_srv_auth_end(struct rtrs_srv_path *path)
{
	key_put(path->auth.key);
	path->auth.key = NULL;
}
