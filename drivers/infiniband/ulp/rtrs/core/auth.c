// SPDX-License-Identifier: GPL-2.0
/*
 * The proofs with which the two ends of a path show that they have a key.
 *
 *	client			server
 *	connect request	->			the transcript begins with the
 *			<-	accept		path's addresses, and has each
 *	hello		->			of these but the challenge
 *			<-	challenge
 *	proof		->			MAC of both nonces and the transcript
 *			<-	welcome		MAC of the transcript
 *
 * Each end's proof covers a nonce of the other's, so it is of no use twice. It
 * covers the transcript, so nothing that was negotiated can have been changed.
 * And it covers its sender's role, so it cannot be sent back. The client goes
 * first, so a server signs nothing for a stranger.
 *
 * If its key goes while the path is up, the server challenges the client again. That
 * proof covers the whole transcript, and is not added to it.
 *
 * Each further connection shows a ticket, made with a key that both ends derive from the
 * transcript up to the client's proof. It names the connection, and is good only once.
 *
 * Nothing here sleeps or allocates.
 */
#include <crypto/utils.h>

#include "addr.h"
#include "auth.h"

#define RTRS_CLIENT_ROLE "RTRS client proof"
#define RTRS_SERVER_ROLE "RTRS server proof"
#define RTRS_TICKET_KEY_ROLE "RTRS ticket key"
#define RTRS_TICKET_ROLE "RTRS ticket"

void rtrs_transcript_add(struct rtrs_transcript *transcript, const void *item, u16 len)
{
	__le16 prefix = cpu_to_le16(len);

	sha256_update(&transcript->hash, (const u8 *)&prefix, sizeof(prefix));
	sha256_update(&transcript->hash, item, len);
}
EXPORT_SYMBOL_GPL(rtrs_transcript_add);

void rtrs_transcript_begin(struct rtrs_transcript *transcript,
			   const struct sockaddr_storage *client,
			   const struct sockaddr_storage *server)
{
	struct in6_addr ends[] = { rtrs_addr_key(client), rtrs_addr_key(server) };

	sha256_init(&transcript->hash);
	rtrs_transcript_add(transcript, ends, sizeof(ends));
}
EXPORT_SYMBOL_GPL(rtrs_transcript_begin);

/* The transcript can go on afterwards. */
static void rtrs_transcript_digest(const struct rtrs_transcript *transcript, u8 *digest)
{
	struct sha256_ctx hash = transcript->hash;

	sha256_final(&hash, digest);
}

static void rtrs_mac(const struct hmac_sha256_key *hmac, const char *role, const void *data,
		     u32 len, u8 *mac)
{
	struct hmac_sha256_ctx ctx;

	hmac_sha256_init(&ctx, hmac);
	hmac_sha256_update(&ctx, role, strlen(role));
	hmac_sha256_update(&ctx, data, len);
	hmac_sha256_final(&ctx, mac);
}

/* Tells whether the MAC that was @given is the @right one, and wipes that. */
static bool rtrs_mac_matches(u8 *right, const u8 *given)
{
	bool matches = !crypto_memneq(right, given, RTRS_MAC_SIZE);

	memzero_explicit(right, RTRS_MAC_SIZE);
	return matches;
}

static void rtrs_client_mac(const struct rtrs_wire_proof *proof,
			    const struct hmac_sha256_key *hmac, u8 *mac)
{
	rtrs_mac(hmac, RTRS_CLIENT_ROLE, proof, offsetof(struct rtrs_wire_proof, mac), mac);
}

/* Completes a proof that has its key's name and both nonces, and adds it to the transcript. */
void rtrs_proof_make(struct rtrs_wire_proof *proof, struct rtrs_transcript *transcript,
		     const struct hmac_sha256_key *hmac)
{
	rtrs_transcript_digest(transcript, proof->transcript);
	rtrs_client_mac(proof, hmac, proof->mac);
	rtrs_transcript_add(transcript, proof, sizeof(*proof));
}
EXPORT_SYMBOL_GPL(rtrs_proof_make);

/* Returns whether @proof was made with the secret of @hmac. */
bool rtrs_proof_is_genuine(const struct rtrs_wire_proof *proof, const struct hmac_sha256_key *hmac)
{
	u8 mac[RTRS_MAC_SIZE];

	rtrs_client_mac(proof, hmac, mac);
	return rtrs_mac_matches(mac, proof->mac);
}
EXPORT_SYMBOL_GPL(rtrs_proof_is_genuine);

/* Returns why @proof does not answer @challenge, or no reason. Adds it to the transcript. */
enum rtrs_reason rtrs_proof_judge(const struct rtrs_wire_proof *proof,
				  const struct rtrs_wire_challenge *challenge,
				  struct rtrs_transcript *transcript,
				  const struct hmac_sha256_key *hmac)
{
	u8 digest[SHA256_DIGEST_SIZE];

	rtrs_transcript_digest(transcript, digest);
	rtrs_transcript_add(transcript, proof, sizeof(*proof));
	if (!rtrs_proof_is_genuine(proof, hmac))
		return RTRS_REASON_WRONG_KEY;
	if (memcmp(&proof->challenge, challenge, sizeof(*challenge)))
		return RTRS_REASON_REPLAYED_PROOF;
	if (memcmp(proof->transcript, digest, sizeof(digest)))
		return RTRS_REASON_DOWNGRADE;
	return RTRS_REASON_NONE;
}
EXPORT_SYMBOL_GPL(rtrs_proof_judge);

static void rtrs_server_mac(const void *welcome, u16 len, struct rtrs_transcript *transcript,
			    const struct hmac_sha256_key *hmac, u8 *mac)
{
	u8 digest[SHA256_DIGEST_SIZE];

	rtrs_transcript_add(transcript, welcome, len);
	rtrs_transcript_digest(transcript, digest);
	rtrs_mac(hmac, RTRS_SERVER_ROLE, digest, sizeof(digest), mac);
}

/* Of the @len bytes of a welcome's records, fills the last %RTRS_MAC_SIZE. */
void rtrs_welcome_sign(void *records, u16 len, struct rtrs_transcript *transcript,
		       const struct hmac_sha256_key *hmac)
{
	len -= RTRS_MAC_SIZE;
	rtrs_server_mac(records, len, transcript, hmac, records + len);
}
EXPORT_SYMBOL_GPL(rtrs_welcome_sign);

bool rtrs_welcome_verify(const void *records, u16 len, struct rtrs_transcript *transcript,
			 const struct hmac_sha256_key *hmac)
{
	u8 mac[RTRS_MAC_SIZE];

	if (len < RTRS_MAC_SIZE)
		return false;
	len -= RTRS_MAC_SIZE;
	rtrs_server_mac(records, len, transcript, hmac, mac);
	return rtrs_mac_matches(mac, records + len);
}
EXPORT_SYMBOL_GPL(rtrs_welcome_verify);

/* For a path that has proved no key, @hmac is NULL. Its UUID is then all that it has. */
void rtrs_ticket_key_make(struct hmac_sha256_key *key, const struct rtrs_transcript *transcript,
			  const struct hmac_sha256_key *hmac, const uuid_t *path_uuid)
{
	u8 digest[SHA256_DIGEST_SIZE], secret[RTRS_MAC_SIZE];

	if (!hmac) {
		hmac_sha256_preparekey(key, path_uuid->b, sizeof(path_uuid->b));
		return;
	}
	rtrs_transcript_digest(transcript, digest);
	rtrs_mac(hmac, RTRS_TICKET_KEY_ROLE, digest, sizeof(digest), secret);
	hmac_sha256_preparekey(key, secret, sizeof(secret));
	memzero_explicit(secret, sizeof(secret));
}
EXPORT_SYMBOL_GPL(rtrs_ticket_key_make);

void rtrs_ticket_make(uuid_t *ticket, const struct hmac_sha256_key *key, u16 cid, u32 serial)
{
	struct rtrs_wire_ticket *wire = (struct rtrs_wire_ticket *)ticket;
	__le32 covered[] = { cpu_to_le32(cid), cpu_to_le32(serial) };
	u8 mac[RTRS_MAC_SIZE];

	rtrs_mac(key, RTRS_TICKET_ROLE, covered, sizeof(covered), mac);
	wire->serial = cpu_to_le32(serial);
	memcpy(wire->mac, mac, sizeof(wire->mac));
}
EXPORT_SYMBOL_GPL(rtrs_ticket_make);

/* Returns the serial number of a ticket that is genuine, or else 0. */
u32 rtrs_ticket_check(const uuid_t *ticket, const struct hmac_sha256_key *key, u16 cid)
{
	u32 serial = le32_to_cpu(((const struct rtrs_wire_ticket *)ticket)->serial);
	uuid_t right;

	rtrs_ticket_make(&right, key, cid, serial);
	return crypto_memneq(&right, ticket, sizeof(right)) ? 0 : serial;
}
EXPORT_SYMBOL_GPL(rtrs_ticket_check);
