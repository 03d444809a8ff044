// SPDX-License-Identifier: GPL-2.0
/* Tests of the codec of the native protocol. */
#include "../../core/native/wire.h"
#include "../codec.h"

#define HEADER		sizeof(struct rtrs_native_wire_header)
#define GRANT		0x01020304

static const u8 ping[] = { 0, 0x01, 0, 0, 4, 3, 2, 1 };

static const u8 hello[8 + 344] = {
	1, 0, 0x58, 0x01, 4, 3, 2, 1,
	[16] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
	[32] = 'c', ' ', 't',
	[96] = 'd', 'i', 's', 'k',
};

static const u8 welcome[8 + 24] = { 2, 0, 24, 0, 4, 3, 2, 1, [16] = 8, 7, 6, 5, 4, 3, 2, 1, 29 };

/* An inline write with a user message, an admin read into a region, and the write's data. */
static const u8 requests[] = {
	3, 0x04, 72, 0, 4, 3, 2, 1,
	2, 1, 0x01, 0, 7, 0, 0, 1, 0, 0, 0, 0, 4, 0, 0, 0,
	0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0,
	'u', 's', 'r', 0, 0, 0, 0, 0,
	9, 0, 0x06, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 2, 0,
	8, 7, 6, 5, 4, 3, 2, 1, 0x0d, 0x0c, 0x0b, 0x0a, 0, 0, 0, 0,
	'd', 'a', 't', 'a',
};

#define SECOND_REQUEST 48

static const struct rtrs_native_request request_fields[] = {
	{ .slot = 0x0102, .flags = RTRS_NATIVE_WRITE, .seq = 0x01000007, .len = 4, .data = "data",
	  .usr = "usr", .usr_len = 3 },
	{ .slot = 9, .flags = RTRS_NATIVE_ADMIN | RTRS_NATIVE_REGION, .seq = 1, .attempt = 2,
	  .len = SZ_128K, .addr = 0x0102030405060708, .key = 0x0a0b0c0d, .usr = "" },
};

/* A failure, a read with inline data, and that data. */
static const u8 replies[] = {
	4, 0, 32, 0, 4, 3, 2, 1,
	2, 1, 5, 0, 7, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0,
	9, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0,
	'a', 'b', 'c',
};

#define SECOND_REPLY 24

static const struct rtrs_native_reply reply_fields[] = {
	{ .slot = 0x0102, .status = -EIO, .seq = 0x01000007 },
	{ .slot = 9, .seq = 1, .attempt = 2, .inline_len = 3, .data = "abc" },
};

static struct rtrs_native_msg open_msg(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_native_msg msg;

	rtrs_test_expect_verdict(test, rtrs_native_msg_decode(&msg, data, len), NULL);
	return msg;
}

/* Returns the length of the message, which must fit in @buf. */
static size_t encode_requests(void *buf, const struct rtrs_native_request *reqs, int count)
{
	size_t len = HEADER;
	int i;

	for (i = 0; i < count; i++) {
		rtrs_native_request_encode(buf + len, &reqs[i]);
		len += rtrs_native_request_size(reqs[i].usr_len);
	}
	rtrs_native_header_encode(buf, RTRS_NATIVE_REQUESTS, RTRS_NATIVE_MORE, len - HEADER, GRANT);
	for (i = 0; i < count; i++) {
		if (!reqs[i].data)
			continue;
		memcpy(buf + len, reqs[i].data, reqs[i].len);
		len += reqs[i].len;
	}
	return len;
}

static void expect_requests(struct kunit *test, const void *data, size_t len,
			    const struct rtrs_native_request *want, int count)
{
	struct rtrs_native_msg msg = open_msg(test, data, len);
	struct rtrs_native_request got;

	for (; count; count--, want++) {
		rtrs_test_expect_verdict(test, rtrs_native_request_decode(&got, &msg), NULL);
		KUNIT_ASSERT_EQ(test, got.slot, want->slot);
		KUNIT_ASSERT_EQ(test, got.flags, want->flags);
		KUNIT_ASSERT_EQ(test, got.seq, want->seq);
		KUNIT_ASSERT_EQ(test, got.attempt, want->attempt);
		KUNIT_ASSERT_EQ(test, got.len, want->len);
		KUNIT_ASSERT_EQ(test, got.addr, want->addr);
		KUNIT_ASSERT_EQ(test, got.key, want->key);
		KUNIT_ASSERT_EQ(test, got.usr_len, want->usr_len);
		KUNIT_ASSERT_EQ(test, !got.data, !want->data);
		rtrs_test_expect_bytes(test, got.usr, want->usr, got.usr_len);
		rtrs_test_expect_bytes(test, got.data, want->data, got.data ? got.len : 0);
	}
	KUNIT_ASSERT_EQ(test, msg.records_len + msg.data_len, 0);
}

static void expect_reply(struct kunit *test, struct rtrs_native_msg *msg,
			 const struct rtrs_native_reply *want)
{
	struct rtrs_native_reply got;

	rtrs_test_expect_verdict(test, rtrs_native_reply_decode(&got, msg), NULL);
	KUNIT_ASSERT_EQ(test, got.slot, want->slot);
	KUNIT_ASSERT_EQ(test, got.status, want->status);
	KUNIT_ASSERT_EQ(test, got.seq, want->seq);
	KUNIT_ASSERT_EQ(test, got.attempt, want->attempt);
	KUNIT_ASSERT_EQ(test, got.inline_len, want->inline_len);
	rtrs_test_expect_bytes(test, got.data, want->data, got.inline_len);
}

static const char *decode_header(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_native_msg msg;
	const char *wrong = rtrs_native_msg_decode(&msg, data, len);

	if (wrong)
		return wrong;
	KUNIT_EXPECT_LE(test, msg.type, RTRS_NATIVE_PROOF);
	KUNIT_EXPECT_EQ(test, (u64)HEADER + msg.records_len + msg.data_len, len);
	return NULL;
}

static const char *decode_hello(struct kunit *test, const void *data, size_t len)
{
	char name[RTRS_NAME_SIZE], hostname[RTRS_HOSTNAME_SIZE];
	struct rtrs_native_msg msg;
	const char *wrong;
	uuid_t id;

	wrong = rtrs_native_msg_decode(&msg, data, len) ?:
		rtrs_native_hello_decode(name, hostname, &id, &msg);
	if (wrong)
		return wrong;
	rtrs_test_expect_bytes(test, &id, data + 16, sizeof(id));
	rtrs_test_expect_bytes(test, name, data + 96, sizeof(name));
	KUNIT_EXPECT_NULL(test, strpbrk(hostname, " \t\n\x01\x7f\xff"));
	return NULL;
}

static const char *decode_welcome(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_native_msg msg;
	const char *wrong;
	u64 instance;
	u8 reason;

	wrong = rtrs_native_msg_decode(&msg, data, len) ?:
		rtrs_native_welcome_decode(&instance, &reason, &msg);
	if (wrong)
		return wrong;
	KUNIT_EXPECT_EQ(test, instance, le64_to_cpup(data + 16));
	KUNIT_EXPECT_EQ(test, reason, *(const u8 *)(data + 24));
	return NULL;
}

/* Whatever is accepted, the records and their data add up to the message. */
static const char *decode_requests(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_native_request req;
	struct rtrs_native_msg msg;
	u64 claimed = HEADER;
	const char *wrong;

	wrong = rtrs_native_msg_decode(&msg, data, len);
	if (wrong)
		return wrong;
	while (msg.records_len) {
		wrong = rtrs_native_request_decode(&req, &msg);
		if (wrong)
			return wrong;
		claimed += rtrs_native_request_size(req.usr_len) + (req.data ? req.len : 0);
		KUNIT_EXPECT_TRUE(test, req.len <= 28672 || req.flags & RTRS_NATIVE_REGION);
	}
	KUNIT_EXPECT_EQ(test, claimed, len);
	return NULL;
}

static const char *decode_replies(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_native_reply reply;
	struct rtrs_native_msg msg;
	u64 claimed = HEADER;
	const char *wrong;

	wrong = rtrs_native_msg_decode(&msg, data, len);
	if (wrong)
		return wrong;
	while (msg.records_len) {
		wrong = rtrs_native_reply_decode(&reply, &msg);
		if (wrong)
			return wrong;
		claimed += sizeof(struct rtrs_native_wire_reply) + reply.inline_len;
		KUNIT_EXPECT_TRUE(test, reply.status <= 0 && reply.status >= -RTRS_MAX_ERRNO);
	}
	KUNIT_EXPECT_EQ(test, claimed, len);
	return NULL;
}

static void header_bytes(struct kunit *test)
{
	struct rtrs_native_msg msg = open_msg(test, ping, sizeof(ping));
	void *wire = rtrs_test_dirty(test, sizeof(ping));

	rtrs_native_header_encode(wire, RTRS_NATIVE_CONTROL, RTRS_NATIVE_PING, 0, GRANT);
	rtrs_test_expect_bytes(test, wire, ping, sizeof(ping));
	KUNIT_EXPECT_EQ(test, msg.type, RTRS_NATIVE_CONTROL);
	KUNIT_EXPECT_EQ(test, msg.flags, RTRS_NATIVE_PING);
	KUNIT_EXPECT_EQ(test, msg.grant, GRANT);
}

static void notice_bytes(struct kunit *test)
{
	static const u8 bytes[] = { 0, 0x10, 8, 0, 6, 0, 0, 0, 0x10, 0x27, 0, 0, 36, 1, 0, 0 };
	struct rtrs_native_msg msg = open_msg(test, bytes, sizeof(bytes));
	void *wire = rtrs_test_dirty(test, 8);
	struct rtrs_notice notice = {};

	KUNIT_EXPECT_TRUE(test, rtrs_native_notice_decode(&notice, &msg));
	KUNIT_EXPECT_EQ(test, notice.resume_timeout_ms, 10000);
	KUNIT_EXPECT_EQ(test, notice.goodbye, 36);
	KUNIT_EXPECT_TRUE(test, notice.news);
	rtrs_native_notice_encode(wire, &notice);
	rtrs_test_expect_bytes(test, wire, bytes + 8, 8);

	KUNIT_EXPECT_NOT_NULL(test, rtrs_native_msg_decode(&msg, bytes, sizeof(bytes) - 1));
	msg = open_msg(test, ping, sizeof(ping));
	KUNIT_EXPECT_FALSE(test, rtrs_native_notice_decode(&notice, &msg));
}

static void header_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 1, 7,	"unknown message type" },
		{ 0, 1, 0,	"wrong length for the message type" },
		{ 0, 4, 0,	"wrong length for the message type" },
		{ 1, 1, 0xff,	NULL },
		{ 2, 2, 0,	"wrong length for the message type" },
		{ 2, 2, 35,	NULL },
		{ 2, 2, 36,	"records cross the end of the message" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_header, replies);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, RTRS_TEST_SAMPLE(decode_header, ping));
	rtrs_test_mutations(test, sample);
}

static void hello_bytes(struct kunit *test)
{
	static const uuid_t id = { { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 } };
	void *wire = rtrs_test_dirty(test, sizeof(hello) - HEADER);

	rtrs_native_hello_encode(wire, "disk", &id);
	rtrs_test_expect_bytes(test, wire, hello + HEADER, 24);
	rtrs_test_expect_hostname(test, wire + 24);
	rtrs_test_expect_bytes(test, wire + 88, hello + HEADER + 88, 256);
}

static void hello_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 1, 2,		"not a hello" },
		{ 2, 2, 343,		"data that belongs to no record" },
		{ 8, 4, U32_MAX,	NULL },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_hello, hello);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void a_later_version_may_send_a_longer_hello(struct kunit *test)
{
	const size_t len = sizeof(hello) + 8;
	void *data = rtrs_test_dirty(test, len);

	memcpy(data, hello, sizeof(hello));
	rtrs_native_header_encode(data, RTRS_NATIVE_HELLO, 0, len - HEADER, GRANT);
	rtrs_test_expect_verdict(test, decode_hello(test, data, len), NULL);
}

static void welcome_bytes(struct kunit *test)
{
	void *wire = rtrs_test_dirty(test, sizeof(welcome) - HEADER);

	rtrs_native_welcome_encode(wire, 0x0102030405060708, 29);
	rtrs_test_expect_bytes(test, wire, welcome + HEADER, sizeof(welcome) - HEADER);
}

static void welcome_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 1, 1,		"not a welcome" },
		{ 2, 2, 23,		"data that belongs to no record" },
		{ 8, 1, 1,		NULL },
		{ 8, 1, 2,		"a feature that was not offered" },
		{ 15, 1, 0x80,		"a feature that was not offered" },
		{ 28, 4, U32_MAX,	NULL },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_welcome, welcome);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void request_bytes(struct kunit *test)
{
	void *wire = rtrs_test_dirty(test, sizeof(requests));

	KUNIT_EXPECT_EQ(test, encode_requests(wire, request_fields, 2), sizeof(requests));
	rtrs_test_expect_bytes(test, wire, requests, sizeof(requests));
	expect_requests(test, requests, sizeof(requests), request_fields, 2);
}

static void request_refusals(struct kunit *test)
{
	static const char wrong_length[] = "wrong length for the way the data travels";
	static const struct rtrs_test_edit edits[] = {
		{ 2, 2, 71,			"record cut short" },
		{ HEADER + 2, 2, 0x09,		"unknown request flag" },
		{ HEADER + 12, 4, 3,		"data that belongs to no record" },
		{ HEADER + 12, 4, 5,		"inline data cut short" },
		{ HEADER + 12, 4, 28672,	"inline data cut short" },
		{ HEADER + 12, 4, 28672 + 1,	wrong_length },
		{ HEADER + 28, 2, SZ_4K,	"record cut short" },
		{ HEADER + 28, 2, SZ_4K + 1,	"user message too long" },
		{ HEADER + 30, 2, 0xffff,	NULL },
		{ SECOND_REQUEST + 2, 2, 0,	wrong_length },
		{ SECOND_REQUEST + 2, 2, 0x05,	NULL },
		{ SECOND_REQUEST + 12, 4, 0,	wrong_length },
		{ SECOND_REQUEST + 28, 2, 1,	"record cut short" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_requests, requests);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

/* The user message and inline data are drawn from the bytes of @requests. */
static void random_request(struct rtrs_native_request *req, struct rnd_state *rnd)
{
	prandom_bytes_state(rnd, req, sizeof(*req));
	req->flags &= RTRS_NATIVE_WRITE | RTRS_NATIVE_ADMIN | RTRS_NATIVE_REGION;
	req->usr_len %= 20;
	req->usr = requests + rtrs_test_below(rnd, 20);
	req->data = NULL;
	if (req->flags & RTRS_NATIVE_REGION) {
		req->len |= 1;
		return;
	}
	req->len %= 20;
	if (req->flags & RTRS_NATIVE_WRITE)
		req->data = requests + rtrs_test_below(rnd, 20);
}

static void requests_round_trip(struct kunit *test)
{
	void *wire = rtrs_test_dirty(test, RTRS_NATIVE_MSG_SIZE);
	struct rtrs_native_request reqs[3];
	struct rnd_state rnd;
	int round, count, i;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		count = 1 + round % ARRAY_SIZE(reqs);
		for (i = 0; i < count; i++)
			random_request(&reqs[i], &rnd);
		expect_requests(test, wire, encode_requests(wire, reqs, count), reqs, count);
	}
}

static void reply_bytes(struct kunit *test)
{
	struct rtrs_native_msg msg = open_msg(test, replies, sizeof(replies));
	struct rtrs_native_wire_reply *wire = rtrs_test_dirty(test, 2 * sizeof(*wire));

	rtrs_native_reply_encode(&wire[0], &reply_fields[0]);
	rtrs_native_reply_encode(&wire[1], &reply_fields[1]);
	rtrs_test_expect_bytes(test, wire, replies + HEADER, 2 * sizeof(*wire));
	expect_reply(test, &msg, &reply_fields[0]);
	expect_reply(test, &msg, &reply_fields[1]);
}

static void reply_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 2, 2, 31,				"record cut short" },
		{ HEADER + 2, 2, 511,			NULL },
		{ HEADER + 2, 2, 512,			"errno out of range" },
		{ SECOND_REPLY + 12, 4, 2,		"data that belongs to no record" },
		{ SECOND_REPLY + 12, 4, 4,		"inline data cut short" },
		{ SECOND_REPLY + 12, 4, U32_MAX,	"inline data cut short" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_replies, replies);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void replies_round_trip(struct kunit *test)
{
	struct rtrs_native_wire_reply wire;
	struct rtrs_native_reply reply;
	struct rnd_state rnd;
	int round;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		struct rtrs_native_msg msg = { &wire, replies, sizeof(wire) };

		prandom_bytes_state(&rnd, &reply, sizeof(reply));
		reply.status = -(round % (RTRS_MAX_ERRNO + 1));
		reply.inline_len %= sizeof(replies);
		reply.data = replies;
		msg.data_len = reply.inline_len;
		rtrs_native_reply_encode(&wire, &reply);
		expect_reply(test, &msg, &reply);
	}
}

static struct kunit_case rtrs_wire_native_cases[] = {
	KUNIT_CASE(header_bytes),
	KUNIT_CASE(notice_bytes),
	KUNIT_CASE(header_refusals),
	KUNIT_CASE(hello_bytes),
	KUNIT_CASE(hello_refusals),
	KUNIT_CASE(a_later_version_may_send_a_longer_hello),
	KUNIT_CASE(welcome_bytes),
	KUNIT_CASE(welcome_refusals),
	KUNIT_CASE(request_bytes),
	KUNIT_CASE(request_refusals),
	KUNIT_CASE(requests_round_trip),
	KUNIT_CASE(reply_bytes),
	KUNIT_CASE(reply_refusals),
	KUNIT_CASE(replies_round_trip),
	{}
};

static struct kunit_suite rtrs_wire_native_suite = {
	.name		= "rtrs_wire_native",
	.test_cases	= rtrs_wire_native_cases,
};

kunit_test_suite(rtrs_wire_native_suite);
