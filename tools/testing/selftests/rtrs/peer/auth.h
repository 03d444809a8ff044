/* SPDX-License-Identifier: GPL-2.0 */
/* The native protocol's authentication, in steps that scenarios can put together wrongly. */
#ifndef PEER_AUTH_H
#define PEER_AUTH_H

#define OPENSSL_SUPPRESS_DEPRECATED	/* the newer calls load providers, which is slow */
#include <openssl/sha.h>

#include "path.h"

enum { NATIVE_CHALLENGE = 5, NATIVE_PROOF };
enum { NATIVE_AUTH = 0x1, NONCE_SIZE = 32, MAC_SIZE = 32, TICKET_MAC_SIZE = 12 };

struct native_proof {
	char key_name[64];
	uint8_t challenge[NONCE_SIZE];
	uint8_t nonce[NONCE_SIZE];
	uint8_t transcript[SHA256_DIGEST_LENGTH];
	uint8_t mac[MAC_SIZE];
};

/* What the client believes of a handshake. Its key's secret is the SHA-256 of the key's name. */
struct handshake {
	struct path *path;
	const char *key_name;
	uint8_t ends[2][16];
	struct cm_request connect;
	struct cm_response response;
	struct native_hello hello;
	struct native_proof proof;
	SHA256_CTX transcript;
	uint8_t ticket_key[MAC_SIZE];
};

struct handshake auth_begin(struct path *path, const char *key_name);
void auth_send_hello(struct handshake *shake);
void auth_make_proof(struct handshake *shake);
void auth_make_ticket(const uint8_t *key, uint32_t cid, uint32_t serial, uint8_t *ticket);
void auth_send_proof(struct handshake *shake);
bool auth_take_welcome(struct handshake *shake);
bool auth_introduce(struct handshake *shake);

#endif /* PEER_AUTH_H */
