/* SPDX-License-Identifier: GPL-2.0 */
/* The secrets that paths authenticate with, and the keyrings that hold them. */
#ifndef RTRS_CORE_KEYS_H
#define RTRS_CORE_KEYS_H

#include <crypto/sha2.h>
#include <linux/key.h>

/* One side's keys. @serial is for a parameter, through which user space finds them. */
struct rtrs_keyring {
	struct key *keys;
	key_serial_t serial;
};

/* The HMAC-SHA-256 with the key's secret. It may be used in any context, by several at once. */
static inline const struct hmac_sha256_key *rtrs_key_hmac(const struct key *key)
{
	return key->payload.data[0];
}

bool rtrs_hmac_parse(struct hmac_sha256_key *hmac, const char *hex, size_t len);
struct key *rtrs_key_find(struct rtrs_keyring *keyring, const char *name);
bool rtrs_identity_has_key(struct rtrs_keyring *keyring, const char *identity);
bool rtrs_others_have_keys(struct rtrs_keyring *keyring, const char *identity);
bool rtrs_keyring_was_used(const struct rtrs_keyring *keyring);
bool rtrs_keyring_is_empty(const struct rtrs_keyring *keyring);
void rtrs_keyring_forget_use(struct rtrs_keyring *keyring);
int rtrs_keyring_init(struct rtrs_keyring *keyring, const char *name);
void rtrs_keyring_exit(struct rtrs_keyring *keyring);
int rtrs_keys_init(void);
void rtrs_keys_exit(void);

#endif /* RTRS_CORE_KEYS_H */
