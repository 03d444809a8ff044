// SPDX-License-Identifier: GPL-2.0
/* A client's end of the native protocol's authentication. */
#include <stdio.h>
#include <string.h>

#include "auth.h"
#include "protocol.h"

static void keyed_hash(const uint8_t *secret, uint8_t pad, SHA256_CTX *hash)
{
	uint8_t block[SHA256_CBLOCK];

	memset(block, pad, sizeof(block));
	for (unsigned int i = 0; i < SHA256_DIGEST_LENGTH; i++)
		block[i] ^= secret[i];
	SHA256_Init(hash);
	SHA256_Update(hash, block, sizeof(block));
}

/* HMAC, as in RFC 2104. */
static void hmac(const uint8_t *secret, const char *role, const void *data, size_t len,
		 uint8_t *mac)
{
	SHA256_CTX hash;

	keyed_hash(secret, 0x36, &hash);
	SHA256_Update(&hash, role, strlen(role));
	SHA256_Update(&hash, data, len);
	SHA256_Final(mac, &hash);
	keyed_hash(secret, 0x5c, &hash);
	SHA256_Update(&hash, mac, MAC_SIZE);
	SHA256_Final(mac, &hash);
}

static void sign(const char *key_name, const char *role, const void *data, size_t len, uint8_t *mac)
{
	uint8_t secret[SHA256_DIGEST_LENGTH];
	SHA256_CTX hash;

	SHA256_Init(&hash);
	SHA256_Update(&hash, key_name, strlen(key_name));
	SHA256_Final(secret, &hash);
	hmac(secret, role, data, len, mac);
}

static void note(struct handshake *shake, const void *item, uint16_t len)
{
	SHA256_Update(&shake->transcript, &len, sizeof(len));
	SHA256_Update(&shake->transcript, item, len);
}

static void digest(const struct handshake *shake, uint8_t *sum)
{
	SHA256_CTX hash = shake->transcript;

	SHA256_Final(sum, &hash);
}

static void map_address(uint8_t *end, const struct sockaddr *address)
{
	expect(address->sa_family == AF_INET);
	memcpy(mempcpy(end + 10, "\xff\xff", 2), &((struct sockaddr_in *)address)->sin_addr, 4);
}

/* The path is connected. Without a key's name, the handshake will offer no key. */
struct handshake auth_begin(struct path *path, const char *key_name)
{
	struct handshake shake = {
		.path = path, .key_name = key_name, .connect = path->connect,
		.response = path->response, .hello.features = key_name ? NATIVE_AUTH : 0,
		.hello.client_id = "one for all",
	};

	map_address(shake.ends[0], rdma_get_local_addr(path->conns->id));
	map_address(shake.ends[1], rdma_get_peer_addr(path->conns->id));
	snprintf(shake.hello.name, sizeof(shake.hello.name), "%s-own", path->options->session);
	return shake;
}

void auth_send_hello(struct handshake *shake)
{
	native_send(shake->path->conns, NATIVE_HELLO, &shake->hello, sizeof(shake->hello), 0);
}

/* Takes the challenge, and answers it according to what the client believes. */
void auth_make_proof(struct handshake *shake)
{
	const void *challenge = native_receive(shake->path, NATIVE_CHALLENGE);
	struct native_proof *proof = &shake->proof;
	uint8_t sum[SHA256_DIGEST_LENGTH];

	expect(challenge);
	SHA256_Init(&shake->transcript);
	note(shake, shake->ends, sizeof(shake->ends));
	note(shake, &shake->connect, sizeof(shake->connect));
	note(shake, &shake->response, sizeof(shake->response));
	note(shake, &shake->hello, sizeof(shake->hello));

	snprintf(proof->key_name, sizeof(proof->key_name), "%s", shake->key_name);
	memcpy(proof->challenge, challenge, sizeof(proof->challenge));
	path_new_uuid(proof->nonce);
	digest(shake, proof->transcript);
	sign(shake->key_name, "RTRS client proof", proof, offsetof(struct native_proof, mac),
	     proof->mac);
	note(shake, proof, sizeof(*proof));

	digest(shake, sum);
	sign(shake->key_name, "RTRS ticket key", sum, sizeof(sum), shake->ticket_key);
}

void auth_make_ticket(const uint8_t *key, uint32_t cid, uint32_t serial, uint8_t *ticket)
{
	uint32_t covered[] = { cid, serial };
	uint8_t mac[MAC_SIZE];

	hmac(key, "RTRS ticket", covered, sizeof(covered), mac);
	memcpy(mempcpy(ticket, &serial, sizeof(serial)), mac, TICKET_MAC_SIZE);
}

void auth_send_proof(struct handshake *shake)
{
	native_send(shake->path->conns, NATIVE_PROOF, &shake->proof, sizeof(shake->proof), 0);
}

/* False if the server refuses, in which case it must have signed nothing. */
bool auth_take_welcome(struct handshake *shake)
{
	const struct native_welcome *welcome = native_receive(shake->path, NATIVE_WELCOME);
	const struct native_header *header = (void *)shake->path->message.data;
	uint8_t sum[SHA256_DIGEST_LENGTH], mac[MAC_SIZE];

	expect(welcome);
	if (welcome->reason || !shake->key_name) {
		expect(header->records_len == sizeof(*welcome));
		if (welcome->reason)
			path_hang_up(shake->path);
		return !welcome->reason;
	}

	expect(welcome->features == NATIVE_AUTH);
	expect(header->records_len == sizeof(*welcome) + MAC_SIZE);
	note(shake, welcome, sizeof(*welcome));
	digest(shake, sum);
	sign(shake->key_name, "RTRS server proof", sum, sizeof(sum), mac);
	expect(!memcmp(welcome + 1, mac, sizeof(mac)));
	return true;
}

bool auth_introduce(struct handshake *shake)
{
	auth_send_hello(shake);
	if (shake->key_name) {
		auth_make_proof(shake);
		auth_send_proof(shake);
	}
	return auth_take_welcome(shake);
}
