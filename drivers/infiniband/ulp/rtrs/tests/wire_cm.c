// SPDX-License-Identifier: GPL-2.0
/* Tests of the codec of the connect messages. */
#include "../core/wire_cm.h"
#include "codec.h"

/* Connection 2 of 5, on the path's attempt 259. The extension begins at byte 45. */
static const u8 extended_connect[56] = {
	0, 0, 0xbd, 0x1b, 0x00, 0x02, 2, 0, 5, 0, 3, 1,
	'u', 'u', 'i', 'd', ' ', 'o', 'f', ' ', 't', 'h', 'e', ' ', 'p', 'a', 't', 'h',
	't', 'h', 'e', ' ', 's', 'e', 's', 's', 'i', 'o', 'n', ' ', 'u', 'u', 'i', 'd',
	0x81, 0x52, 0x9e, 0x03, 8, 7, 6, 5, 4, 3, 2, 1,
};

/* Mainline's defaults: 512 tags, 126976 and 4096 bytes, and new keys. */
static const u8 plain_accept[56] = {
	0xbd, 0x1b, 0x00, 0x02, 0, 0, 0x00, 0x02, 0x00, 0xf0, 0x01, 0, 0x00, 0x10, 0, 0, 2, 0, 0, 0,
};

static const u8 extended_accept[120] = {
	0xbd, 0x1b, 0x00, 0x02, 0, 0, 0x00, 0x02, 0x00, 0xf0, 0x01, 0, 0x00, 0x10, 0, 0, 2, 0, 0, 0,
	0x52, 0x9e, 1, [56] = 's', '\n', 'v',
};

/* -EEXIST, and duplicate_path. */
static const u8 plain_reject[56] = { 0xbd, 0x1b, 0x00, 0x02, 0xef, 0xff };
static const u8 extended_reject[56] = {
	0xbd, 0x1b, 0x00, 0x02, 0xef, 0xff, [20] = 0x52, 0x9e, 0, 24,
};

static const struct rtrs_connect connect_fields = {
	.path_uuid	= { "uuid of the path" },
	.sess_uuid	= { "the session uuid" },
	.epoch		= 0x0102030405060708,
	.protocols	= BIT(0) | BIT(1),
	.cid		= 2,
	.cid_num	= 5,
	.recon_cnt	= 259,
	.first_conn	= true,
	.extended	= true,
};

static const struct rtrs_accept accept_fields = {
	.protocol	= RTRS_PLAIN_PROTOCOL,
	.queue_depth	= 512,
	.max_io_size	= 126976,
	.max_hdr_size	= 4096,
	.options	= BIT(1),
};

static void expect_connect(struct kunit *test, const void *data, const struct rtrs_connect *want)
{
	struct rtrs_connect got;

	rtrs_test_expect_verdict(test, rtrs_connect_decode(&got, data, RTRS_CM_SIZE), NULL);
	KUNIT_ASSERT_TRUE(test, uuid_equal(&got.path_uuid, &want->path_uuid));
	KUNIT_ASSERT_TRUE(test, uuid_equal(&got.sess_uuid, &want->sess_uuid));
	KUNIT_ASSERT_EQ(test, got.epoch, want->epoch);
	KUNIT_ASSERT_EQ(test, got.protocols, want->protocols);
	KUNIT_ASSERT_EQ(test, got.least_chunk_size, want->least_chunk_size);
	KUNIT_ASSERT_EQ(test, got.cid, want->cid);
	KUNIT_ASSERT_EQ(test, got.cid_num, want->cid_num);
	KUNIT_ASSERT_EQ(test, got.recon_cnt, want->recon_cnt);
	KUNIT_ASSERT_EQ(test, got.first_conn, want->first_conn);
	KUNIT_ASSERT_EQ(test, got.extended, want->extended);
}

static void expect_accept(struct kunit *test, const void *data, size_t len,
			  const struct rtrs_accept *want)
{
	struct rtrs_accept got;

	rtrs_test_expect_verdict(test, rtrs_accept_decode(&got, data, len), NULL);
	KUNIT_ASSERT_EQ(test, got.protocol, want->protocol);
	KUNIT_ASSERT_EQ(test, got.queue_depth, want->queue_depth);
	KUNIT_ASSERT_EQ(test, got.max_io_size, want->max_io_size);
	KUNIT_ASSERT_EQ(test, got.max_hdr_size, want->max_hdr_size);
	KUNIT_ASSERT_EQ(test, got.options, want->options);
	KUNIT_ASSERT_EQ(test, got.fetch_conn, want->fetch_conn);
	KUNIT_ASSERT_EQ(test, got.large, want->large);
	KUNIT_ASSERT_EQ(test, got.extended, want->extended);
	KUNIT_ASSERT_STREQ(test, &got.hostname[0], &want->hostname[0]);
}

static const char *decode_connect(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_connect req;
	const char *wrong = rtrs_connect_decode(&req, data, len);

	if (wrong)
		return wrong;
	KUNIT_EXPECT_LT(test, req.cid, req.cid_num + req.extended);
	KUNIT_EXPECT_LE(test, req.least_chunk_size, req.extended ? SZ_1M : 0);
	KUNIT_EXPECT_LE(test, req.cid_num, 4096);
	KUNIT_EXPECT_EQ(test, req.protocols & ~RTRS_ALL_PROTOCOLS, 0);
	KUNIT_EXPECT_TRUE(test, req.extended || (!req.epoch && req.protocols == 1));
	return NULL;
}

static const char *decode_accept(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_accept accept;
	const char *wrong = rtrs_accept_decode(&accept, data, len);

	if (wrong)
		return wrong;
	KUNIT_EXPECT_TRUE(test, accept.queue_depth && accept.max_io_size && accept.max_hdr_size);
	KUNIT_EXPECT_LE(test, (u64)accept.max_io_size + accept.max_hdr_size, INT_MAX);
	KUNIT_EXPECT_LT(test, accept.protocol, accept.extended ? fls(RTRS_ALL_PROTOCOLS) : 1);
	KUNIT_EXPECT_LT(test, strnlen(accept.hostname, RTRS_HOSTNAME_SIZE), RTRS_HOSTNAME_SIZE);
	return NULL;
}

/* This decoder has no verdict in words: -ECONNRESET stands for all that it cannot use. */
static const char *decode_reject(struct kunit *test, const void *data, size_t len)
{
	unsigned int reason;
	int err = rtrs_reject_decode(&reason, data, len);

	KUNIT_EXPECT_LT(test, err, 0);
	KUNIT_EXPECT_GE(test, err, -RTRS_MAX_ERRNO);
	return err == -ECONNRESET ? "reset" : NULL;
}

static void connect_bytes(struct kunit *test)
{
	struct rtrs_wire_connect *wire = rtrs_test_dirty(test, sizeof(*wire));

	rtrs_connect_encode(wire, &connect_fields);
	rtrs_test_expect_bytes(test, wire, extended_connect, sizeof(extended_connect));
	expect_connect(test, extended_connect, &connect_fields);
}

static void connect_without_the_tag_is_plain(struct kunit *test)
{
	struct rtrs_connect want = connect_fields;
	u8 bytes[RTRS_CM_SIZE] = {};

	want.epoch = 0;
	want.protocols = BIT(RTRS_PLAIN_PROTOCOL);
	want.extended = false;
	memcpy(bytes, extended_connect, 44);
	bytes[44] = 0x01;
	expect_connect(test, bytes, &want);

	/* A big-endian client, with another use for the reserved bytes. */
	bytes[44] = 0x80;
	memset(bytes + 45, 0xff, 11);
	expect_connect(test, bytes, &want);

	bytes[44] = 0x7e;
	want.first_conn = false;
	expect_connect(test, bytes, &want);
}

static void connect_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 0xffff,	NULL },
		{ 2, 2, 0xbd1b,	"wrong magic number" },
		{ 4, 2, 0x0100,	"unknown major version" },
		{ 4, 2, 0x0300,	"unknown major version" },
		{ 4, 2, 0x02ff,	NULL },
		{ 6, 2, 4,	NULL },
		{ 6, 2, 5,	"connection number out of range" },
		{ 8, 2, 0,	"connection number out of range" },
		{ 8, 2, 4096,	NULL },
		{ 8, 2, 4097,	"connection number out of range" },
		{ 47, 1, 0xff,	NULL },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_connect, extended_connect);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void connect_flags(struct kunit *test)
{
	struct rtrs_connect req = connect_fields;
	struct rtrs_wire_connect wire;

	req.cid = req.cid_num;
	req.least_chunk_size = SZ_64K + 1;
	rtrs_connect_encode(&wire, &req);
	KUNIT_EXPECT_EQ(test, wire.flags, 0x81 | 0x02 | 4 << 2);

	req.least_chunk_size = SZ_256M;
	rtrs_connect_encode(&wire, &req);
	KUNIT_EXPECT_EQ(test, wire.flags, 0x81 | 0x02 | 7 << 2);

	/* Mainline has no connection to spare. */
	wire.ext_tag = 0;
	KUNIT_EXPECT_NOT_NULL(test, rtrs_connect_decode(&req, &wire, sizeof(wire)));
}

static void connect_round_trips(struct kunit *test)
{
	struct rtrs_connect req = { .extended = true };
	struct rtrs_wire_connect wire;
	struct rnd_state rnd;
	int round;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		prandom_bytes_state(&rnd, &req.path_uuid, sizeof(req.path_uuid));
		prandom_bytes_state(&rnd, &req.sess_uuid, sizeof(req.sess_uuid));
		req.epoch = rtrs_test_u64(&rnd);
		req.protocols = rtrs_test_below(&rnd, RTRS_ALL_PROTOCOLS + 1);
		req.cid_num = 1 + rtrs_test_below(&rnd, RTRS_MAX_CONNS);
		req.cid = round % 8 ? rtrs_test_below(&rnd, req.cid_num) : req.cid_num;
		req.least_chunk_size = round % 3 ? SZ_16K << rtrs_test_below(&rnd, 7) : 0;
		req.recon_cnt = prandom_u32_state(&rnd);
		req.first_conn = round % 2;
		rtrs_connect_encode(&wire, &req);
		expect_connect(test, &wire, &req);
	}
}

static void plain_accept_bytes(struct kunit *test)
{
	struct rtrs_wire_response *wire = rtrs_test_dirty(test, sizeof(*wire));

	KUNIT_EXPECT_EQ(test, rtrs_accept_encode(wire, &accept_fields), sizeof(plain_accept));
	rtrs_test_expect_bytes(test, wire, plain_accept, sizeof(plain_accept));
	expect_accept(test, plain_accept, sizeof(plain_accept), &accept_fields);
}

static void extended_accept_bytes(struct kunit *test)
{
	struct rtrs_wire_response *wire = rtrs_test_dirty(test, sizeof(*wire));
	struct rtrs_accept accept = accept_fields;

	accept.protocol = 1;
	accept.extended = true;
	KUNIT_EXPECT_EQ(test, rtrs_accept_encode(wire, &accept), sizeof(extended_accept));
	rtrs_test_expect_bytes(test, wire, extended_accept, RTRS_CM_SIZE);
	rtrs_test_expect_hostname(test, (char *)wire + RTRS_CM_SIZE);

	strscpy(accept.hostname, "s?v", sizeof(accept.hostname));
	expect_accept(test, extended_accept, sizeof(extended_accept), &accept);

	accept.fetch_conn = true;
	rtrs_accept_encode(wire, &accept);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(wire->flags), 0x2 | 0x4);

	accept.large = true;
	rtrs_accept_encode(wire, &accept);
	KUNIT_EXPECT_EQ(test, le32_to_cpu(wire->flags), 0x2 | 0x4 | 0x8);
}

static void accept_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 0,		"wrong magic number" },
		{ 2, 2, 0x0300,		"unknown major version" },
		{ 2, 2, 0x0201,		NULL },
		{ 4, 2, 0xfff4,		"accepted with an error" },
		{ 6, 2, 0,		"queue depth of zero" },
		{ 8, 4, 0,		"request size out of range" },
		{ 8, 4, U32_MAX,	"request size out of range" },
		{ 12, 4, 0,		"request size out of range" },
		{ 12, 4, U32_MAX,	"request size out of range" },
		{ 16, 4, U32_MAX,	NULL },
		{ 22, 1, 2,		"malformed extension" },
		{ 20, 4, U32_MAX,	NULL },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_accept, extended_accept);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_truncations(test, RTRS_TEST_SAMPLE(decode_accept, plain_accept));
	rtrs_test_mutations(test, sample);
}

static void reject_bytes(struct kunit *test)
{
	struct rtrs_wire_response *wire = rtrs_test_dirty(test, sizeof(*wire));
	unsigned int reason;

	KUNIT_EXPECT_EQ(test, rtrs_reject_encode(wire, -EEXIST, RTRS_REASON_DUPLICATE_PATH),
			sizeof(extended_reject));
	rtrs_test_expect_bytes(test, wire, extended_reject, sizeof(extended_reject));

	KUNIT_EXPECT_EQ(test, rtrs_reject_decode(&reason, extended_reject, RTRS_CM_SIZE), -EEXIST);
	KUNIT_EXPECT_EQ(test, reason, RTRS_REASON_DUPLICATE_PATH);
	KUNIT_EXPECT_EQ(test, rtrs_reject_decode(&reason, plain_reject, RTRS_CM_SIZE), -EEXIST);
	KUNIT_EXPECT_EQ(test, reason, RTRS_REASON_NONE);
}

static void any_reject_gives_an_errno(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 0,		"reset" },
		{ 2, 2, 0x0300,		"reset" },
		{ 4, 2, 0,		"reset" },
		{ 4, 2, EEXIST,		"reset" },
		{ 4, 2, (u16)-511,	NULL },
		{ 4, 2, (u16)-512,	"reset" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_reject, extended_reject);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static struct kunit_case rtrs_wire_cm_cases[] = {
	KUNIT_CASE(connect_bytes),
	KUNIT_CASE(connect_without_the_tag_is_plain),
	KUNIT_CASE(connect_refusals),
	KUNIT_CASE(connect_flags),
	KUNIT_CASE(connect_round_trips),
	KUNIT_CASE(plain_accept_bytes),
	KUNIT_CASE(extended_accept_bytes),
	KUNIT_CASE(accept_refusals),
	KUNIT_CASE(reject_bytes),
	KUNIT_CASE(any_reject_gives_an_errno),
	{}
};

static struct kunit_suite rtrs_wire_cm_suite = {
	.name		= "rtrs_wire_cm",
	.test_cases	= rtrs_wire_cm_cases,
};

kunit_test_suite(rtrs_wire_cm_suite);
