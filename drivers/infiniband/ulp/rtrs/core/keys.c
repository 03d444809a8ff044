// SPDX-License-Identifier: GPL-2.0
/*
 * The key type "rtrs", and the keyrings of the client and the server.
 *
 * A key's payload is an HMAC that has been given the secret, so nothing here
 * can hand the secret back. A payload never changes: adding a key again replaces
 * it in the keyring, and a handshake that has the old one ends with that.
 */
#include <crypto/sha2.h>
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/hex.h>
#include <linux/key-type.h>
#include <linux/slab.h>

#include "keys.h"
#include "limits.h"
#include "text.h"

#define RTRS_SECRET_MIN		SHA256_DIGEST_SIZE
#define RTRS_SECRET_MAX		SHA256_BLOCK_SIZE

/* Gives @hmac the secret that @hex spells. Returns false if it spells none. */
bool rtrs_hmac_parse(struct hmac_sha256_key *hmac, const char *hex, size_t len)
{
	u8 secret[RTRS_SECRET_MAX];
	bool valid;

	hex = rtrs_text_trim(hex, &len);
	valid = len % 2 == 0 && len >= 2 * RTRS_SECRET_MIN && len <= 2 * RTRS_SECRET_MAX &&
		!hex2bin(secret, hex, len / 2);
	if (valid)
		hmac_sha256_preparekey(hmac, secret, len / 2);
	memzero_explicit(secret, sizeof(secret));
	return valid;
}
EXPORT_SYMBOL_GPL(rtrs_hmac_parse);

static int rtrs_key_preparse(struct key_preparsed_payload *prep)
{
	const char *name = prep->orig_description ?: "";
	struct hmac_sha256_key *hmac;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	/* The name is not quoted: it may be the secret, given in the wrong place. */
	if (!rtrs_key_name_valid(name)) {
		pr_err("rtrs: key refused: %s\n", RTRS_KEY_NAME_RULE);
		return -EINVAL;
	}

	hmac = kmalloc_obj(*hmac);
	if (!hmac)
		return -ENOMEM;
	prep->payload.data[0] = hmac;
	if (rtrs_hmac_parse(hmac, prep->data, prep->datalen))
		return 0;
	pr_err("rtrs: key %s refused: a secret is an even number of hex digits, from 64 to 128\n",
	       name);
	return -EINVAL;
}

static void rtrs_key_free_preparse(struct key_preparsed_payload *prep)
{
	kfree_sensitive(prep->payload.data[0]);
}

static void rtrs_key_destroy(struct key *key)
{
	kfree_sensitive(rtrs_key_hmac(key));
}

static bool rtrs_key_has_identity(const struct key *key, const struct key_match_data *match)
{
	const char *name = match->raw_data;

	return *name == '!' ? !str_has_prefix(key->description, name + 1) :
			      str_has_prefix(key->description, name);
}

/* A name without a label stands for any key of that identity; after a "!", of any other. */
static int rtrs_key_match_preparse(struct key_match_data *match)
{
	const char *colon = strchr(match->raw_data, ':');

	if (colon && !colon[1]) {
		match->cmp = rtrs_key_has_identity;
		match->lookup_type = KEYRING_SEARCH_LOOKUP_ITERATE;
	}
	return 0;
}

static struct key_type rtrs_key_type = {
	.name		= "rtrs",
	.preparse	= rtrs_key_preparse,
	.free_preparse	= rtrs_key_free_preparse,
	.instantiate	= generic_key_instantiate,
	.match_preparse	= rtrs_key_match_preparse,
	.destroy	= rtrs_key_destroy,
	.describe	= user_describe,
};

/* Returns a reference to the key, or NULL if it is not there, has expired or was revoked. */
struct key *rtrs_key_find(struct rtrs_keyring *keyring, const char *name)
{
	key_ref_t found;

	found = keyring_search(make_key_ref(keyring->keys, true), &rtrs_key_type, name, false);
	return IS_ERR(found) ? NULL : key_ref_to_ptr(found);
}
EXPORT_SYMBOL_GPL(rtrs_key_find);

static bool rtrs_keyring_has(struct rtrs_keyring *keyring, const char *not, const char *identity)
{
	char name[RTRS_KEY_NAME_SIZE + 2];
	struct key *key;

	snprintf(name, sizeof(name), "%s%s:", not, identity);
	key = rtrs_key_find(keyring, name);
	key_put(key);
	return key;
}

/* Returns whether the keyring has a usable key of @identity. */
bool rtrs_identity_has_key(struct rtrs_keyring *keyring, const char *identity)
{
	return rtrs_keyring_has(keyring, "", identity);
}
EXPORT_SYMBOL_GPL(rtrs_identity_has_key);

/* The same for any other identity. */
bool rtrs_others_have_keys(struct rtrs_keyring *keyring, const char *identity)
{
	return rtrs_keyring_has(keyring, "!", identity);
}
EXPORT_SYMBOL_GPL(rtrs_others_have_keys);

/* The keyring owns this, and frees it. */
struct rtrs_keyring_gate {
	struct key_restriction restriction;
	bool passed;
};

static struct rtrs_keyring_gate *rtrs_gate_of(const struct key *keys)
{
	return container_of(keys->restrict_link, struct rtrs_keyring_gate, restriction);
}

static int rtrs_keyring_admit(struct key *keys, const struct key_type *type,
			      const union key_payload *payload, struct key *unused)
{
	if (type != &rtrs_key_type)
		return -EOPNOTSUPP;
	WRITE_ONCE(rtrs_gate_of(keys)->passed, true);
	return 0;
}

/* Returns whether a key has been added, though it may have gone since. */
bool rtrs_keyring_was_used(const struct rtrs_keyring *keyring)
{
	return keyring->keys && READ_ONCE(rtrs_gate_of(keyring->keys)->passed);
}
EXPORT_SYMBOL_GPL(rtrs_keyring_was_used);

bool rtrs_keyring_is_empty(const struct rtrs_keyring *keyring)
{
	return !keyring->keys || !READ_ONCE(keyring->keys->keys.nr_leaves_on_tree);
}
EXPORT_SYMBOL_GPL(rtrs_keyring_is_empty);

/* From now on, only the keys that are there or come later count as a use. */
void rtrs_keyring_forget_use(struct rtrs_keyring *keyring)
{
	struct key *keys = keyring->keys;

	if (!keys)
		return;
	down_read(&keys->sem);
	WRITE_ONCE(rtrs_gate_of(keys)->passed, keys->keys.nr_leaves_on_tree);
	up_read(&keys->sem);
}
EXPORT_SYMBOL_GPL(rtrs_keyring_forget_use);

/* Only root can see and change the keyring. */
int rtrs_keyring_init(struct rtrs_keyring *keyring, const char *name)
{
	key_perm_t perm = (KEY_POS_ALL | KEY_USR_ALL) & ~(KEY_POS_SETATTR | KEY_USR_SETATTR);
	struct rtrs_keyring_gate *gate = kzalloc_obj(*gate);
	struct key *keys;

	if (!gate)
		return -ENOMEM;
	gate->restriction.check = rtrs_keyring_admit;
	gate->restriction.keytype = &rtrs_key_type;
	keys = keyring_alloc(name, GLOBAL_ROOT_UID, GLOBAL_ROOT_GID, current_cred(), perm,
			     KEY_ALLOC_NOT_IN_QUOTA, &gate->restriction, NULL);
	if (IS_ERR(keys)) {
		kfree(gate);
		return PTR_ERR(keys);
	}
	keyring->keys = keys;
	keyring->serial = key_serial(keys);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_keyring_init);

/* A process may have linked the keyring into its own, which must not keep the keys alive. */
void rtrs_keyring_exit(struct rtrs_keyring *keyring)
{
	key_invalidate(keyring->keys);
	key_put(keyring->keys);
	keyring->keys = NULL;
}
EXPORT_SYMBOL_GPL(rtrs_keyring_exit);

int __init rtrs_keys_init(void)
{
	return register_key_type(&rtrs_key_type);
}

void rtrs_keys_exit(void)
{
	unregister_key_type(&rtrs_key_type);
}
