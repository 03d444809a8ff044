// SPDX-License-Identifier: GPL-2.0
/* Tests of the codec of wire protocol v2.0. */
#include "../../core/v2/wire.h"
#include "../codec.h"

#define ADDR		0x0102030405060708
#define KEY		0x0a0b0c0d

static const u8 info_req[272] = { 0, 0, 'd', 'i', 's', 'k' };

/* Four chunks of 4 KiB: three in the first descriptor, and one in the second. */
#define DEPTH 4
static const u8 info_rsp[] = {
	1, 0, 2, 0, 0, 0, 0, 0,
	8, 7, 6, 5, 4, 3, 2, 1, 0x0d, 0x0c, 0x0b, 0x0a, 0x00, 0x30, 0, 0,
	0, 0, 0, 0x80, 0, 0, 0, 0, 7, 0, 0, 0, 0x00, 0x10, 0, 0,
};

/* Chunks that end with their header, which follows 24 bytes of data and 8 of user message. */
#define HEADER 32
static const u8 write_chunk[] = { [HEADER] = 2, 0, 8, 0 };
static const u8 empty_read_chunk[] = { [HEADER] = 3, 0, 8, 0, 0, 0, 0, 0 };
static const u8 read_chunk[] = {
	[HEADER] = 3, 0, 8, 0, 1, 0, 1, 0,
	8, 7, 6, 5, 4, 3, 2, 1, 0x0d, 0x0c, 0x0b, 0x0a, 24, 0, 0, 0,
};

#define CHUNK_ID 0x0103
static const u8 rkey_rsp[] = { 4, 0, 0x03, 0x01, 0x0d, 0x0c, 0x0b, 0x0a };

static void expect_remote(struct kunit *test, const struct rtrs_v2_remote *got, u64 addr, u32 key,
			  u32 len)
{
	KUNIT_ASSERT_EQ(test, got->addr, addr);
	KUNIT_ASSERT_EQ(test, got->key, key);
	KUNIT_ASSERT_EQ(test, got->len, len);
}

static void expect_request(struct kunit *test, const void *chunk, u32 size,
			   const struct rtrs_v2_request *want)
{
	u32 offset = want->len + want->usr_len;
	struct rtrs_v2_request got;

	rtrs_test_expect_verdict(test, rtrs_v2_request_decode(&got, chunk, size, offset), NULL);
	KUNIT_ASSERT_EQ(test, got.len, want->len);
	KUNIT_ASSERT_EQ(test, got.usr_len, want->usr_len);
	KUNIT_ASSERT_EQ(test, got.write, want->write);
	KUNIT_ASSERT_EQ(test, got.need_inval, want->need_inval);
	expect_remote(test, &got.buffer, want->buffer.addr, want->buffer.key, want->buffer.len);
}

static const char *decode_info_req(struct kunit *test, const void *data, size_t len)
{
	char name[RTRS_NAME_SIZE], hostname[RTRS_HOSTNAME_SIZE] = "stale";
	const char *wrong = rtrs_v2_info_req_decode(name, hostname, data, len);

	if (wrong)
		return wrong;
	rtrs_test_expect_bytes(test, name, data + 2, sizeof(name));
	KUNIT_EXPECT_STREQ(test, &hostname[0], "");
	return NULL;
}

static const char *decode_info_rsp(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_v2_remote chunks[DEPTH + 1] = {};
	const char *wrong = rtrs_v2_info_rsp_decode(chunks, DEPTH, SZ_4K, data, len);
	int id;

	KUNIT_EXPECT_EQ(test, chunks[DEPTH].len, 0);
	for (id = 0; !wrong && id < DEPTH; id++)
		KUNIT_EXPECT_EQ(test, chunks[id].len, SZ_4K);
	return wrong;
}

/* A chunk is never smaller than the smallest header, and the decoder relies on that. */
static const char *decode_request(struct kunit *test, const void *data, size_t len)
{
	struct rtrs_v2_request req;
	const char *wrong;

	if (len < RTRS_V2_WRITE_HDR_SIZE)
		return "not a chunk";
	wrong = rtrs_v2_request_decode(&req, data, len, HEADER);
	if (wrong)
		return wrong;
	KUNIT_EXPECT_EQ(test, (u64)req.len + req.usr_len, HEADER);
	KUNIT_EXPECT_LE(test, req.buffer.len, req.write ? 0 : req.len);
	KUNIT_EXPECT_TRUE(test, req.buffer.len || !req.need_inval);
	return NULL;
}

static const char *decode_rkey_rsp(struct kunit *test, const void *data, size_t len)
{
	u32 rkey = 0;
	const char *wrong = rtrs_v2_rkey_rsp_decode(&rkey, CHUNK_ID, data, len);

	KUNIT_EXPECT_EQ(test, rkey, wrong ? 0 : le32_to_cpup(data + 4));
	return wrong;
}

static void immediate_data_values(struct kunit *test)
{
	__be32 response = rtrs_v2_response_imm(RTRS_V2_IMM_RESPONSE, 3, 0);
	__be32 failure = rtrs_v2_response_imm(RTRS_V2_IMM_RESPONSE_INV, 3, -EIO);

	KUNIT_EXPECT_EQ(test, be32_to_cpu(rtrs_v2_request_imm(512, 3, 4096 + 32)), 0x00181020);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(response), 0x10000003);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(failure), 0x20280003);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(rtrs_v2_imm(RTRS_V2_IMM_HEARTBEAT, 0)), 0x80000000);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(rtrs_v2_imm(RTRS_V2_IMM_HEARTBEAT_ACK, 0)), 0x90000000);
}

static void id_and_offset_share_28_bits(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rtrs_v2_offset_bits(1), 28);
	KUNIT_EXPECT_EQ(test, rtrs_v2_offset_bits(512), 19);
	KUNIT_EXPECT_EQ(test, rtrs_v2_offset_bits(513), 18);
	KUNIT_EXPECT_TRUE(test, rtrs_v2_geometry_valid(512, SZ_512K));
	KUNIT_EXPECT_FALSE(test, rtrs_v2_geometry_valid(512, SZ_512K + 1));
	KUNIT_EXPECT_FALSE(test, rtrs_v2_geometry_valid(513, SZ_512K));
}

static void immediate_data_round_trips(struct kunit *test)
{
	struct rnd_state rnd;
	int round;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		u32 depth = 1 + rtrs_test_below(&rnd, U16_MAX >> (round % 16));
		u32 id = rtrs_test_below(&rnd, depth);
		u32 offset = rtrs_test_below(&rnd, BIT(rtrs_v2_offset_bits(depth)));
		int status = -(round % (RTRS_MAX_ERRNO + 1));
		__be32 request = rtrs_v2_request_imm(depth, id, offset);
		__be32 response = rtrs_v2_response_imm(RTRS_V2_IMM_RESPONSE_INV, id, status);

		KUNIT_ASSERT_EQ(test, rtrs_v2_imm_type(request), RTRS_V2_IMM_REQUEST);
		KUNIT_ASSERT_EQ(test, rtrs_v2_request_id(depth, request), id);
		KUNIT_ASSERT_EQ(test, rtrs_v2_request_offset(depth, request), offset);
		KUNIT_ASSERT_EQ(test, rtrs_v2_imm_type(response), RTRS_V2_IMM_RESPONSE_INV);
		KUNIT_ASSERT_EQ(test, rtrs_v2_response_id(response), id);
		KUNIT_ASSERT_EQ(test, rtrs_v2_response_status(response), status);
	}
}

static void info_request_bytes(struct kunit *test)
{
	struct rtrs_v2_info_req *wire = rtrs_test_dirty(test, sizeof(*wire));

	rtrs_v2_info_req_encode(wire, "disk");
	rtrs_test_expect_bytes(test, wire, info_req, sizeof(info_req));
	rtrs_test_expect_hostname(test, (char *)wire + sizeof(info_req));
}

static void info_request_with_a_full_unprintable_hostname(struct kunit *test)
{
	char name[RTRS_NAME_SIZE], hostname[RTRS_HOSTNAME_SIZE];
	const size_t len = sizeof(info_req) + 64;
	void *data = rtrs_test_dirty(test, len);

	memcpy(data, info_req, sizeof(info_req));
	rtrs_test_expect_verdict(test, rtrs_v2_info_req_decode(name, hostname, data, len), NULL);
	KUNIT_EXPECT_STREQ(test, &name[0], "disk");
	KUNIT_EXPECT_NULL(test, memchr_inv(hostname, '?', 64));
	KUNIT_EXPECT_EQ(test, hostname[64], '\0');
	rtrs_test_expect_verdict(test, rtrs_v2_info_req_decode(name, hostname, data, len - 1),
				 "info request of the wrong size");
}

static void info_request_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 1,		"not an info request" },
		{ 0, 2, 0x100,		"not an info request" },
		{ 257, 4, U32_MAX,	NULL },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_info_req, info_req);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void info_response_bytes(struct kunit *test)
{
	struct rtrs_v2_info_rsp *wire = rtrs_test_dirty(test, sizeof(info_rsp));

	KUNIT_EXPECT_EQ(test, rtrs_v2_info_rsp_size(2), sizeof(info_rsp));
	rtrs_v2_info_rsp_encode(wire, 2);
	rtrs_v2_desc_encode(&wire->desc[0], &(struct rtrs_v2_remote){ ADDR, KEY, 3 * SZ_4K });
	rtrs_v2_desc_encode(&wire->desc[1], &(struct rtrs_v2_remote){ SZ_2G, 7, SZ_4K });
	rtrs_test_expect_bytes(test, wire, info_rsp, sizeof(info_rsp));
}

static void descriptors_are_cut_into_chunks(struct kunit *test)
{
	struct rtrs_v2_remote chunks[DEPTH];
	const char *wrong;

	wrong = rtrs_v2_info_rsp_decode(chunks, DEPTH, SZ_4K, info_rsp, sizeof(info_rsp));
	rtrs_test_expect_verdict(test, wrong, NULL);
	expect_remote(test, &chunks[0], ADDR, KEY, SZ_4K);
	expect_remote(test, &chunks[1], ADDR + SZ_4K, KEY, SZ_4K);
	expect_remote(test, &chunks[2], ADDR + SZ_8K, KEY, SZ_4K);
	expect_remote(test, &chunks[3], SZ_2G, 7, SZ_4K);
}

static void info_response_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 0,		"not an info response" },
		{ 2, 2, 0,		"fewer chunks than the queue depth" },
		{ 2, 2, 1,		"fewer chunks than the queue depth" },
		{ 2, 2, 3,		"info response cut short" },
		{ 4, 4, U32_MAX,	NULL },
		{ 20, 4, 0,		"descriptor is not a whole number of chunks" },
		{ 20, 4, 3 * SZ_4K + 1,	"descriptor is not a whole number of chunks" },
		{ 20, 4, 0xfffff000,	"more chunks than the queue depth" },
		{ 36, 4, SZ_8K,		"more chunks than the queue depth" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_info_rsp, info_rsp);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static void expect_chunk(struct kunit *test, const u8 *chunk, size_t size,
			 const struct rtrs_v2_request *req)
{
	void *wire = rtrs_test_dirty(test, size - HEADER);

	KUNIT_EXPECT_EQ(test, rtrs_v2_request_encode(wire, req), size - HEADER);
	rtrs_test_expect_bytes(test, wire, chunk + HEADER, size - HEADER);
	expect_request(test, chunk, size, req);
}

static void request_bytes(struct kunit *test)
{
	struct rtrs_v2_request req = { .len = 24, .usr_len = 8, .write = true };

	expect_chunk(test, write_chunk, sizeof(write_chunk), &req);
	req.write = false;
	expect_chunk(test, empty_read_chunk, sizeof(empty_read_chunk), &req);
	req.buffer = (struct rtrs_v2_remote){ ADDR, KEY, 24 };
	req.need_inval = true;
	expect_chunk(test, read_chunk, sizeof(read_chunk), &req);
}

static void request_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ HEADER, 2, 0,			"unknown request type" },
		{ HEADER, 2, 4,			"unknown request type" },
		{ HEADER + 2, 2, HEADER + 1,	"user message begins before its chunk" },
		{ HEADER + 4, 2, 0xfffe,	NULL },
		{ HEADER + 6, 2, 0,		"invalidation asked for without a key" },
		{ HEADER + 6, 2, 2,		"read with several descriptors" },
		{ HEADER + 20, 4, 0,		"read buffer is empty or longer than the data" },
		{ HEADER + 20, 4, 1,		NULL },
		{ HEADER + 20, 4, 25,		"read buffer is empty or longer than the data" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_request, read_chunk);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_truncations(test, RTRS_TEST_SAMPLE(decode_request, empty_read_chunk));
	rtrs_test_truncations(test, RTRS_TEST_SAMPLE(decode_request, write_chunk));
	rtrs_test_mutations(test, sample);
}

/* Nothing is padded, so the header lands at any alignment. */
static void requests_round_trip(struct kunit *test)
{
	void *chunk = rtrs_test_dirty(test, SZ_8K);
	struct rnd_state rnd;
	int round;

	prandom_seed_state(&rnd, RTRS_TEST_SEED);
	for (round = 0; round < RTRS_TEST_ROUNDS; round++) {
		struct rtrs_v2_request req = { .write = round % 2 };

		req.len = rtrs_test_below(&rnd, SZ_4K);
		req.usr_len = rtrs_test_below(&rnd, SZ_2K);
		if (!req.write && req.len) {
			req.buffer.addr = rtrs_test_u64(&rnd);
			req.buffer.key = prandom_u32_state(&rnd);
			req.buffer.len = req.len;
			req.need_inval = rtrs_test_below(&rnd, 2);
		}
		rtrs_v2_request_encode(chunk + req.len + req.usr_len, &req);
		expect_request(test, chunk, SZ_8K, &req);
	}
}

static void key_response_bytes(struct kunit *test)
{
	struct rtrs_v2_rkey_rsp *wire = rtrs_test_dirty(test, sizeof(rkey_rsp));

	rtrs_v2_rkey_rsp_encode(wire, CHUNK_ID, KEY);
	rtrs_test_expect_bytes(test, wire, rkey_rsp, sizeof(rkey_rsp));
}

static void key_response_refusals(struct kunit *test)
{
	static const struct rtrs_test_edit edits[] = {
		{ 0, 2, 3,	"response without a new key" },
		{ 2, 2, 3,	"new key for another chunk" },
	};
	const struct rtrs_test_sample *sample = RTRS_TEST_SAMPLE(decode_rkey_rsp, rkey_rsp);

	rtrs_test_edits(test, sample, edits, ARRAY_SIZE(edits));
	rtrs_test_truncations(test, sample);
	rtrs_test_mutations(test, sample);
}

static struct kunit_case rtrs_wire_v2_cases[] = {
	KUNIT_CASE(immediate_data_values),
	KUNIT_CASE(id_and_offset_share_28_bits),
	KUNIT_CASE(immediate_data_round_trips),
	KUNIT_CASE(info_request_bytes),
	KUNIT_CASE(info_request_with_a_full_unprintable_hostname),
	KUNIT_CASE(info_request_refusals),
	KUNIT_CASE(info_response_bytes),
	KUNIT_CASE(descriptors_are_cut_into_chunks),
	KUNIT_CASE(info_response_refusals),
	KUNIT_CASE(request_bytes),
	KUNIT_CASE(request_refusals),
	KUNIT_CASE(requests_round_trip),
	KUNIT_CASE(key_response_bytes),
	KUNIT_CASE(key_response_refusals),
	{}
};

static struct kunit_suite rtrs_wire_v2_suite = {
	.name		= "rtrs_wire_v2",
	.test_cases	= rtrs_wire_v2_cases,
};

kunit_test_suite(rtrs_wire_v2_suite);
