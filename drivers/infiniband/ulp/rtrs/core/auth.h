/* SPDX-License-Identifier: GPL-2.0 */
/* The proofs with which the two ends of a path show that they have a key. */
#ifndef RTRS_CORE_AUTH_H
#define RTRS_CORE_AUTH_H

#include <crypto/sha2.h>
#include <linux/build_bug.h>
#include <linux/socket.h>
#include <linux/uuid.h>

#include "diag/reason.h"
#include "limits.h"

#define RTRS_NONCE_SIZE	32
#define RTRS_MAC_SIZE	SHA256_DIGEST_SIZE

struct rtrs_wire_challenge {
	u8	nonce[RTRS_NONCE_SIZE];
} __packed;

/* It repeats what it answers, so that a server can tell why it is not the right one. */
struct rtrs_wire_proof {
	char	key_name[RTRS_KEY_NAME_SIZE];
	struct rtrs_wire_challenge challenge;
	u8	nonce[RTRS_NONCE_SIZE];
	u8	transcript[SHA256_DIGEST_SIZE];
	u8	mac[RTRS_MAC_SIZE];
} __packed;
static_assert(sizeof(struct rtrs_wire_proof) == 192);

/* Admits one connection to a path that has had its handshake. */
struct rtrs_wire_ticket {
	__le32	serial;
	u8	mac[12];
} __packed;
static_assert(sizeof(struct rtrs_wire_ticket) == sizeof(uuid_t));

/* A running hash of what the two ends have told each other in one attempt to connect. */
struct rtrs_transcript {
	struct sha256_ctx hash;
};

void rtrs_transcript_begin(struct rtrs_transcript *transcript,
			   const struct sockaddr_storage *client,
			   const struct sockaddr_storage *server);
void rtrs_transcript_add(struct rtrs_transcript *transcript, const void *item, u16 len);

void rtrs_proof_make(struct rtrs_wire_proof *proof, struct rtrs_transcript *transcript,
		     const struct hmac_sha256_key *hmac);
bool rtrs_proof_is_genuine(const struct rtrs_wire_proof *proof, const struct hmac_sha256_key *hmac);
enum rtrs_reason rtrs_proof_judge(const struct rtrs_wire_proof *proof,
				  const struct rtrs_wire_challenge *challenge,
				  struct rtrs_transcript *transcript,
				  const struct hmac_sha256_key *hmac);
void rtrs_welcome_sign(void *records, u16 len, struct rtrs_transcript *transcript,
		       const struct hmac_sha256_key *hmac);
bool rtrs_welcome_verify(const void *records, u16 len, struct rtrs_transcript *transcript,
			 const struct hmac_sha256_key *hmac);

void rtrs_ticket_key_make(struct hmac_sha256_key *key, const struct rtrs_transcript *transcript,
			  const struct hmac_sha256_key *hmac, const uuid_t *path_uuid);
void rtrs_ticket_make(uuid_t *ticket, const struct hmac_sha256_key *key, u16 cid, u32 serial);
u32 rtrs_ticket_check(const uuid_t *ticket, const struct hmac_sha256_key *key, u16 cid);

#endif /* RTRS_CORE_AUTH_H */
