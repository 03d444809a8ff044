// SPDX-License-Identifier: GPL-2.0
/*
 * The client's end of authentication; core/auth.c has the exchange.
 *
 * Each attempt looks its key up anew, and so does each later challenge. An
 * attempt that has a key never goes on without the server's proof: whoever could
 * make it fall back would need no key.
 */
#include <linux/module.h>
#include <linux/random.h>

#include "../core/keys.h"
#include "../core/rules.h"
#include "../core/rules_param.h"
#include "request.h"

#define RTRS_CREDIT_WAIT (HZ / 50)

static struct rtrs_keyring rtrs_clt_keyring;
module_param_named(keyring, rtrs_clt_keyring.serial, int, 0444);
MODULE_PARM_DESC(keyring, "Shows the serial number of the keyring .rtrs-client");

static struct rtrs_rules_param rtrs_key_rules =
	RTRS_RULES_INIT(rtrs_key_rules, rtrs_key_rules_check, "none");
module_param_cb(auth_keys, &rtrs_rules_param_ops, &rtrs_key_rules, 0644);
MODULE_PARM_DESC(auth_keys, "Keys that sessions use: \"key [name=glob];...\" (default none)");

/* Returns whether the session has a key, and if so fills @name. */
static bool rtrs_clt_choose_key(struct rtrs_clt_path *path, char *name)
{
	guard(mutex)(&rtrs_key_rules.lock);
	return rtrs_key_rules_choose(rtrs_key_rules.text, path->core.sess->name, name);
}

/* Finds the attempt's key, if its session has one. On failure the path is dropped. */
int rtrs_clt_auth_begin(struct rtrs_clt_path *path)
{
	char name[RTRS_KEY_NAME_SIZE] = "";
	bool wanted = rtrs_clt_choose_key(path, name);

	rtrs_path_set_key_name(&path->core, name);
	path->auth.key = wanted ? rtrs_key_find(&rtrs_clt_keyring, name) : NULL;
	if (!wanted || path->auth.key)
		return 0;
	rtrs_path_fail(&path->core, RTRS_REASON_UNKNOWN_KEY, 0, "no such key here: %s", name);
	return -EACCES;
}

/* Returns those of @protocols that the attempt may use. If there are none, the path is dropped. */
unsigned int rtrs_clt_auth_narrow(struct rtrs_clt_path *path, unsigned int protocols)
{
	unsigned int fit = path->auth.key ? protocols & rtrs_protocols_with(RTRS_PROVES_KEYS) :
					    protocols;

	if (!fit)
		rtrs_path_fail(&path->core, RTRS_REASON_AUTH_UNSUPPORTED, 0,
			       "the session has a key, and %s cannot prove one",
			       rtrs_protocol_name(__ffs(protocols)));
	return fit;
}

/* A hello that offers the key is about to be sent. The caller holds the connection's lock. */
void rtrs_clt_auth_offer(struct rtrs_clt_path *path, const void *hello, u16 len)
{
	rtrs_transcript_add(&path->auth.transcript, hello, len);
	path->auth.offered = true;
}

/* Returns false if there is no credit for the proof. The caller holds the connection's lock. */
static bool rtrs_clt_prove(struct rtrs_clt_conn *conn, const struct key *key,
			   struct rtrs_transcript *transcript)
{
	struct rtrs_wire_proof proof = { .challenge = rtrs_clt_path_of(conn)->auth.challenge };

	strscpy(proof.key_name, key->description, sizeof(proof.key_name));
	get_random_bytes(proof.nonce, sizeof(proof.nonce));
	rtrs_path_step(conn->core.path, "proving the key");

	rtrs_proof_make(&proof, transcript, rtrs_key_hmac(key));
	return rtrs_clt_path_of(conn)->io->prove(conn, &proof);
}

/* Answers a challenge. The caller holds the connection's lock. */
const char *rtrs_clt_auth_answer(struct rtrs_clt_conn *conn, const void *challenge, u32 len)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_clt_auth *auth = &path->auth;

	if (conn->core.cid || !auth->offered || (auth->proved && !path->greeted))
		return "unexpected message type";
	if (len != sizeof(auth->challenge))
		return "challenge of the wrong length";

	memcpy(&auth->challenge, challenge, sizeof(auth->challenge));
	if (auth->proved) {
		queue_delayed_work(rtrs_wq, &path->reauth, 0);
		return NULL;
	}
	auth->proved = true;
	return rtrs_clt_prove(conn, auth->key, &auth->transcript) ? NULL :
								    "no credit left for the proof";
}

/* The server no longer has the key of this path. If we cannot answer, it drops the path. */
void rtrs_clt_auth_again(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, reauth.work);
	struct rtrs_clt_conn *control = to_clt_conn(path->core.conns[0]);
	struct rtrs_transcript transcript = path->auth.transcript;
	char name[RTRS_KEY_NAME_SIZE];
	struct key *key;

	key = rtrs_clt_choose_key(path, name) ? rtrs_key_find(&rtrs_clt_keyring, name) : NULL;
	if (!key)
		return;
	spin_lock_irq(&control->core.lock);
	if (!rtrs_clt_prove(control, key, &transcript) && control->core.open)
		queue_delayed_work(rtrs_wq, &path->reauth, RTRS_CREDIT_WAIT);
	spin_unlock_irq(&control->core.lock);
	rtrs_path_set_key_name(&path->core, name);
	key_put(key);
}

/* Returns whether a welcome, which has @chosen the key or not, is good; or drops the path. */
bool rtrs_clt_auth_verify(struct rtrs_clt_path *path, bool chosen, const void *welcome, u16 len)
{
	struct rtrs_clt_auth *auth = &path->auth;

	rtrs_ticket_key_make(&auth->ticket_key, &auth->transcript,
			     auth->key ? rtrs_key_hmac(auth->key) : NULL, &path->core.uuid);
	if (!auth->key && !chosen)
		return true;
	if (!auth->key)
		rtrs_path_violation(&path->core, "a feature that was not offered");
	else if (!chosen || !auth->proved)
		rtrs_path_fail(&path->core, RTRS_REASON_DOWNGRADE, 0,
			       "the server skipped the authentication");
	else if (!rtrs_welcome_verify(welcome, len, &auth->transcript, rtrs_key_hmac(auth->key)))
		rtrs_path_fail(&path->core, RTRS_REASON_WRONG_KEY, 0,
			       "the server did not prove %s", auth->key->description);
	else
		return true;
	return false;
}

/* The path's connections have drained. */
void rtrs_clt_auth_end(struct rtrs_clt_path *path)
{
	cancel_delayed_work_sync(&path->reauth);
	key_put(path->auth.key);
	path->auth = (struct rtrs_clt_auth){};
}

int __init rtrs_clt_auth_init(void)
{
	return rtrs_keyring_init(&rtrs_clt_keyring, ".rtrs-client");
}

void rtrs_clt_auth_exit(void)
{
	rtrs_keyring_exit(&rtrs_clt_keyring);
}
