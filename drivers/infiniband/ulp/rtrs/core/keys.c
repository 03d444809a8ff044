// SPDX-License-Identifier: GPL-2.0
/*
 * The key type "rtrs", and the keyrings of the client and the server.
 *
 * A key's payload is an HMAC that has been given the secret. So a handshake
 * allocates nothing and loads no module, though I/O may be waiting for it, and
 * nothing here can hand the secret back. A payload never changes: adding a key
 * again replaces it in the keyring, and a handshake that has the old one ends
 * with that.
 */
#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/key-type.h>

#include "keys.h"
#include "text.h"

#define RTRS_SECRET_MIN		SHA256_DIGEST_SIZE
#define RTRS_SECRET_MAX		SHA256_BLOCK_SIZE

static struct crypto_shash *rtrs_hmac_with(const u8 *secret, size_t size)
{
	struct crypto_shash *hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	int err;

	if (IS_ERR(hmac))
		return hmac;
	err = crypto_shash_setkey(hmac, secret, size);
	if (!err)
		return hmac;
	crypto_free_shash(hmac);
	return ERR_PTR(err);
}

/* Returns an HMAC with the secret that @hex spells, or an ERR_PTR(): -EINVAL if it spells none. */
struct crypto_shash *rtrs_hmac_create(const char *hex, size_t len)
{
	struct crypto_shash *hmac = ERR_PTR(-EINVAL);
	u8 secret[RTRS_SECRET_MAX];

	hex = rtrs_text_trim(hex, &len);
	if (len % 2 == 0 && len >= 2 * RTRS_SECRET_MIN && len <= 2 * RTRS_SECRET_MAX &&
	    !hex2bin(secret, hex, len / 2))
		hmac = rtrs_hmac_with(secret, len / 2);
	memzero_explicit(secret, sizeof(secret));
	return hmac;
}
EXPORT_SYMBOL_GPL(rtrs_hmac_create);

static int rtrs_key_preparse(struct key_preparsed_payload *prep)
{
	const char *name = prep->orig_description ?: "";
	struct crypto_shash *hmac;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	/* The name is not quoted: it may be the secret, given in the wrong place. */
	if (!rtrs_key_name_valid(name)) {
		pr_err("rtrs: key refused: %s\n", RTRS_KEY_NAME_RULE);
		return -EINVAL;
	}

	hmac = rtrs_hmac_create(prep->data, prep->datalen);
	if (IS_ERR(hmac)) {
		pr_err("rtrs: key %s refused: %s\n", name, hmac == ERR_PTR(-EINVAL) ?
		       "a secret is an even number of hex digits, from 64 to 128" :
		       "cannot set up hmac(sha256)");
		return PTR_ERR(hmac);
	}
	prep->payload.data[0] = hmac;
	return 0;
}

static void rtrs_key_free_preparse(struct key_preparsed_payload *prep)
{
	crypto_free_shash(prep->payload.data[0]);
}

static void rtrs_key_destroy(struct key *key)
{
	crypto_free_shash(rtrs_key_hmac(key));
}

static struct key_type rtrs_key_type = {
	.name		= "rtrs",
	.preparse	= rtrs_key_preparse,
	.free_preparse	= rtrs_key_free_preparse,
	.instantiate	= generic_key_instantiate,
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

/* Only root can see and change the keyring. */
int rtrs_keyring_init(struct rtrs_keyring *keyring, const char *name)
{
	key_perm_t perm = (KEY_POS_ALL | KEY_USR_ALL) & ~(KEY_POS_SETATTR | KEY_USR_SETATTR);
	struct key *keys = keyring_alloc(name, GLOBAL_ROOT_UID, GLOBAL_ROOT_GID, current_cred(),
					 perm, KEY_ALLOC_NOT_IN_QUOTA, NULL, NULL);

	if (IS_ERR(keys))
		return PTR_ERR(keys);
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
