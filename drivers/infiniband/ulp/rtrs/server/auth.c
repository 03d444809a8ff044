// SPDX-License-Identifier: GPL-2.0
/*
 * The server's end of authentication; core/auth.c has the exchange.
 *
 * A hello that offers a key is answered where it is received. The handshake's
 * work begins only with the proof, so a stranger keeps no task waiting.
 */
#include <linux/module.h>
#include <linux/random.h>

#include "../core/keys.h"
#include "../core/text.h"
#include "handshake.h"

static struct rtrs_keyring rtrs_srv_keyring;
module_param_named(keyring, rtrs_srv_keyring.serial, int, 0444);
MODULE_PARM_DESC(keyring, "Shows the serial number of the keyring .rtrs-server");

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

/* Answers a hello that offers a key. The caller holds the connection's lock. */
const char *rtrs_srv_auth_challenge(struct rtrs_srv_conn *conn, const struct rtrs_native_msg *msg)
{
	struct rtrs_srv_auth *auth = rtrs_auth_of(conn);

	rtrs_transcript_add(&auth->transcript, msg->records, msg->records_len);
	get_random_bytes(&auth->challenge, sizeof(auth->challenge));
	auth->challenged = true;
	rtrs_path_step(conn->core.path, "challenging the client");
	if (!rtrs_chan_send_record(&conn->chan, RTRS_NATIVE_CHALLENGE, &auth->challenge,
				   sizeof(auth->challenge)))
		return "no credit left for the challenge";
	return NULL;
}

/* The caller holds the connection's lock. */
const char *rtrs_srv_auth_take_proof(struct rtrs_srv_conn *conn, const struct rtrs_native_msg *msg)
{
	struct rtrs_srv_auth *auth = rtrs_auth_of(conn);

	if (conn->core.cid || !auth->challenged || auth->answered)
		return "unexpected message type";
	if (msg->records_len != sizeof(auth->proof))
		return "proof of the wrong length";
	memcpy(&auth->proof, msg->records, sizeof(auth->proof));
	if (!rtrs_key_name_valid(auth->proof.key_name))
		return "proof with a malformed key name";

	auth->answered = true;
	rtrs_srv_hello_received(conn);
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

/* Returns false if the client has offered a key and not proved it. */
bool rtrs_srv_auth_verify(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	enum rtrs_reason reason = RTRS_REASON_UNKNOWN_KEY;
	struct rtrs_srv_auth *auth = &path->auth;
	const char *name = auth->proof.key_name;

	if (!auth->answered)
		return true;

	auth->key = rtrs_key_find(&rtrs_srv_keyring, name);
	if (auth->key)
		reason = rtrs_proof_judge(&auth->proof, &auth->challenge, &auth->transcript,
					  rtrs_key_hmac(auth->key));
	if (reason)
		return rtrs_refuse(why, reason, "%s: %s", rtrs_proof_fault(reason), name);

	memcpy(auth->identity, name, strcspn(name, ":"));
	rtrs_path_set_key_name(&path->core, name);
	return true;
}

/* Adds our proof to a message that has the welcome, if the client has given its own. */
void rtrs_srv_auth_sign(struct rtrs_srv_conn *conn, struct rtrs_outgoing *out)
{
	struct rtrs_native_wire_welcome *welcome = (void *)(out->header + 1);
	struct rtrs_srv_auth *auth = rtrs_auth_of(conn);
	int err;

	if (!auth->key)
		return;
	welcome->features |= cpu_to_le64(RTRS_NATIVE_AUTH);
	rtrs_chan_add_record(&conn->chan, out, RTRS_MAC_SIZE, 0, 0, 0);
	err = rtrs_welcome_sign(welcome, out->records_len, &auth->transcript,
				rtrs_key_hmac(auth->key));
	if (err)
		rtrs_path_lacks(conn->core.path, err, "the proof");
}

void rtrs_srv_auth_end(struct rtrs_srv_path *path)
{
	key_put(path->auth.key);
	path->auth.key = NULL;
}

int __init rtrs_srv_auth_init(void)
{
	return rtrs_keyring_init(&rtrs_srv_keyring, ".rtrs-server");
}

void rtrs_srv_auth_exit(void)
{
	rtrs_keyring_exit(&rtrs_srv_keyring);
}
