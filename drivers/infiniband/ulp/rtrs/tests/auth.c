// SPDX-License-Identifier: GPL-2.0
/* Tests of the proofs. The known answers are those of the manual, from Python's hmac. */
#include <linux/hex.h>
#include <linux/in.h>

#include "../core/auth.h"
#include "../core/keys.h"
#include "codec.h"

#define SECRET		"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define CLIENT_MAC	"c3fb371c4677c7c528109e2ad7b342ff719d8371fd29f20b072cfcec468ad96d"
#define SERVER_MAC	"0d70d95dcd59cf4c3f92d9533313f87399b194fe0dd96f1f22c284eced772071"
#define WELCOME		"welcome!"

/* The two ends, at the moment that the client has made its proof. */
struct exchange {
	struct hmac_sha256_key hmac;
	struct rtrs_transcript client;
	struct rtrs_transcript server;
	struct rtrs_wire_challenge challenge;
	struct rtrs_wire_proof proof;
	u8 welcome[sizeof(WELCOME) - 1 + RTRS_MAC_SIZE];
};

/* The hosts are in 192.0.2.0/24. */
static void begin(struct rtrs_transcript *transcript, u8 client, u8 server, const char *hello)
{
	struct sockaddr_storage ends[2] = { { .ss_family = AF_INET }, { .ss_family = AF_INET } };

	((struct sockaddr_in *)&ends[0])->sin_addr.s_addr = htonl(0xc0000200 | client);
	((struct sockaddr_in *)&ends[1])->sin_addr.s_addr = htonl(0xc0000200 | server);
	rtrs_transcript_begin(transcript, &ends[0], &ends[1]);
	rtrs_transcript_add(transcript, hello, strlen(hello));
}

static int exchange_init(struct kunit *test)
{
	struct exchange *x = kunit_kzalloc(test, sizeof(*x), GFP_KERNEL);

	if (!x)
		return -ENOMEM;
	if (!rtrs_hmac_parse(&x->hmac, SECRET, strlen(SECRET)))
		return -EINVAL;
	test->priv = x;

	begin(&x->client, 2, 1, "hello");
	x->server = x->client;
	memset(&x->challenge, 0x11, sizeof(x->challenge));
	x->proof = (struct rtrs_wire_proof){ .key_name = "host:1", .challenge = x->challenge };
	memset(x->proof.nonce, 0x22, sizeof(x->proof.nonce));
	memcpy(x->welcome, WELCOME, strlen(WELCOME));
	rtrs_proof_make(&x->proof, &x->client, &x->hmac);
	return 0;
}

/* Both work on a copy of the transcript, so that a test can ask again. */
static enum rtrs_reason judge(struct exchange *x)
{
	struct rtrs_transcript server = x->server;

	return rtrs_proof_judge(&x->proof, &x->challenge, &server, &x->hmac);
}

static bool verify(struct exchange *x, u16 len)
{
	struct rtrs_transcript client = x->client;

	return rtrs_welcome_verify(x->welcome, len, &client, &x->hmac);
}

static void welcome(struct kunit *test, struct exchange *x)
{
	KUNIT_ASSERT_EQ(test, rtrs_proof_judge(&x->proof, &x->challenge, &x->server, &x->hmac),
			RTRS_REASON_NONE);
	rtrs_welcome_sign(x->welcome, sizeof(x->welcome), &x->server, &x->hmac);
}

static void expect_mac(struct kunit *test, const u8 *mac, const char *hex)
{
	u8 want[RTRS_MAC_SIZE];

	KUNIT_ASSERT_EQ(test, hex2bin(want, hex, sizeof(want)), 0);
	rtrs_test_expect_bytes(test, mac, want, sizeof(want));
}

static void gives_the_known_answers(struct kunit *test)
{
	struct exchange *x = test->priv;

	expect_mac(test, x->proof.mac, CLIENT_MAC);
	welcome(test, x);
	expect_mac(test, x->welcome + strlen(WELCOME), SERVER_MAC);
	KUNIT_EXPECT_TRUE(test, verify(x, sizeof(x->welcome)));
}

static void covers_every_byte_of_a_proof(struct kunit *test)
{
	struct exchange *x = test->priv;
	u8 *bytes = (u8 *)&x->proof;
	int i;

	for (i = 0; i < sizeof(x->proof); i++) {
		bytes[i] ^= 1;
		KUNIT_EXPECT_EQ_MSG(test, judge(x), RTRS_REASON_WRONG_KEY, "byte %d", i);
		bytes[i] ^= 1;
	}
}

static void covers_every_byte_of_a_welcome(struct kunit *test)
{
	struct exchange *x = test->priv;
	int i;

	welcome(test, x);
	for (i = 0; i < sizeof(x->welcome); i++) {
		x->welcome[i] ^= 1;
		KUNIT_EXPECT_FALSE_MSG(test, verify(x, sizeof(x->welcome)), "byte %d", i);
		x->welcome[i] ^= 1;
		KUNIT_EXPECT_FALSE_MSG(test, verify(x, i), "%d bytes", i);
	}
}

static void a_proof_suits_one_challenge(struct kunit *test)
{
	struct exchange *x = test->priv;

	x->challenge.nonce[RTRS_NONCE_SIZE - 1]++;
	KUNIT_EXPECT_EQ(test, judge(x), RTRS_REASON_REPLAYED_PROOF);
}

static void a_welcome_suits_one_nonce(struct kunit *test)
{
	struct exchange *x = test->priv;

	welcome(test, x);
	begin(&x->client, 2, 1, "hello");
	x->proof.nonce[0]++;
	rtrs_proof_make(&x->proof, &x->client, &x->hmac);
	KUNIT_EXPECT_FALSE(test, verify(x, sizeof(x->welcome)));
}

static void a_proof_suits_one_path_and_its_terms(struct kunit *test)
{
	struct exchange *x = test->priv;

	begin(&x->server, 2, 1, "hellO");
	KUNIT_EXPECT_EQ(test, judge(x), RTRS_REASON_DOWNGRADE);
	begin(&x->server, 3, 1, "hello");
	KUNIT_EXPECT_EQ(test, judge(x), RTRS_REASON_DOWNGRADE);
	begin(&x->server, 1, 2, "hello");
	KUNIT_EXPECT_EQ(test, judge(x), RTRS_REASON_DOWNGRADE);

	begin(&x->server, 2, 1, "hel");
	rtrs_transcript_add(&x->server, "lo", 2);
	KUNIT_EXPECT_EQ(test, judge(x), RTRS_REASON_DOWNGRADE);
}

static void a_proof_cannot_be_sent_back(struct kunit *test)
{
	struct exchange *x = test->priv;

	memcpy(x->welcome + strlen(WELCOME), x->proof.mac, RTRS_MAC_SIZE);
	KUNIT_EXPECT_FALSE(test, verify(x, sizeof(x->welcome)));
}

static void expect_secret(struct kunit *test, const char *hex, bool valid, enum rtrs_reason verdict)
{
	struct exchange other = *(struct exchange *)test->priv;

	KUNIT_EXPECT_EQ_MSG(test, rtrs_hmac_parse(&other.hmac, hex, strlen(hex)), valid, "%s", hex);
	if (valid)
		KUNIT_EXPECT_EQ_MSG(test, judge(&other), verdict, "%s", hex);
}

static void a_secret_has_32_to_64_bytes_in_hex(struct kunit *test)
{
	expect_secret(test, " " SECRET "\r\n", true, RTRS_REASON_NONE);
	expect_secret(test, SECRET "Ff", true, RTRS_REASON_WRONG_KEY);
	expect_secret(test, SECRET SECRET, true, RTRS_REASON_WRONG_KEY);
	expect_secret(test, SECRET SECRET "00", false, 0);
	expect_secret(test, &SECRET[2], false, 0);
	expect_secret(test, SECRET "0", false, 0);
	expect_secret(test, SECRET "0g", false, 0);
	expect_secret(test, "", false, 0);
}

static struct kunit_case rtrs_auth_cases[] = {
	KUNIT_CASE(gives_the_known_answers),
	KUNIT_CASE(covers_every_byte_of_a_proof),
	KUNIT_CASE(covers_every_byte_of_a_welcome),
	KUNIT_CASE(a_proof_suits_one_challenge),
	KUNIT_CASE(a_welcome_suits_one_nonce),
	KUNIT_CASE(a_proof_suits_one_path_and_its_terms),
	KUNIT_CASE(a_proof_cannot_be_sent_back),
	KUNIT_CASE(a_secret_has_32_to_64_bytes_in_hex),
	{}
};

static struct kunit_suite rtrs_auth_suite = {
	.name		= "rtrs_auth",
	.init		= exchange_init,
	.test_cases	= rtrs_auth_cases,
};

kunit_test_suite(rtrs_auth_suite);
