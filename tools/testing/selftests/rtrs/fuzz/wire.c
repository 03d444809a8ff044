// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer of the codecs. What a decoder accepts lies within its input and
 * within the protocol's limits, and encoding it gives the same message again.
 */
#include "core/native/wire.h"
#include "core/text.h"
#include "core/v2/wire.h"
#include "core/wire_cm.h"
#include "fuzz.h"

static void check_hostname(const char *name)
{
	require(strnlen(name, RTRS_HOSTNAME_SIZE) < RTRS_HOSTNAME_SIZE && is_word(name));
}

static bool connect_request(const void *data, size_t len)
{
	struct rtrs_connect req, again;
	struct rtrs_wire_connect wire;

	if (rtrs_connect_decode(&req, data, len))
		return false;
	require(req.cid < req.cid_num + req.extended && req.cid_num <= RTRS_MAX_CONNS);
	require(!(req.protocols & ~RTRS_ALL_PROTOCOLS));
	require(req.extended || (req.protocols == BIT(RTRS_PLAIN_PROTOCOL) && !req.epoch));

	rtrs_connect_encode(&wire, &req);
	require(SAME_SPAN(&wire, data, cid, flags));
	require(!rtrs_connect_decode(&again, &wire, sizeof(wire)));
	require(SAME(&req, &again, epoch) && SAME(&req, &again, protocols) &&
		SAME(&req, &again, first_conn));
	return true;
}

static bool connect_accept(const void *data, size_t len)
{
	struct rtrs_accept terms, again;
	struct rtrs_wire_response wire;

	if (rtrs_accept_decode(&terms, data, len))
		return false;
	require(terms.queue_depth && terms.max_io_size && terms.max_hdr_size);
	require((u64)terms.max_io_size + terms.max_hdr_size <= INT_MAX);
	require(terms.extended ? BIT(terms.protocol) & RTRS_ALL_PROTOCOLS : !terms.protocol);
	check_hostname(terms.hostname);

	len = rtrs_accept_encode(&wire, &terms);
	require(SAME_SPAN(&wire, data, errno, flags));
	require(!rtrs_accept_decode(&again, &wire, len));
	require(SAME(&terms, &again, protocol) && SAME(&terms, &again, options));
	require(!strcmp(again.hostname, terms.extended ? OWN_HOSTNAME : ""));
	return true;
}

static bool connect_reject(const void *data, size_t len)
{
	struct rtrs_wire_response wire;
	unsigned int reason, again;
	int err = rtrs_reject_decode(&reason, data, len);

	require(err < 0 && err >= -RTRS_MAX_ERRNO);
	len = rtrs_reject_encode(&wire, err, reason);
	require(rtrs_reject_decode(&again, &wire, len) == err && again == reason);
	return reason;
}

static bool v2_info_request(const void *data, size_t len)
{
	char name[RTRS_NAME_SIZE], again[RTRS_NAME_SIZE], hostname[RTRS_HOSTNAME_SIZE];
	struct rtrs_v2_info_req wire;

	if (rtrs_v2_info_req_decode(name, hostname, data, len))
		return false;
	check_hostname(hostname);
	if (!rtrs_name_valid(name))
		return false;

	rtrs_v2_info_req_encode(&wire, name);
	require(!rtrs_v2_info_req_decode(again, hostname, &wire, len) && !strcmp(name, again));
	return true;
}

static void check_chunks(const struct rtrs_v2_remote *chunks, u32 depth, u32 chunk_size)
{
	size_t len = rtrs_v2_info_rsp_size(depth);
	struct rtrs_v2_remote *again = calloc(depth, sizeof(*again));
	struct rtrs_v2_info_rsp *wire = malloc(len);

	rtrs_v2_info_rsp_encode(wire, depth);
	for (u32 id = 0; id < depth; id++) {
		require(chunks[id].len == chunk_size);
		rtrs_v2_desc_encode(&wire->desc[id], &chunks[id]);
	}
	require(!rtrs_v2_info_rsp_decode(again, depth, chunk_size, wire, len));
	require(!memcmp(chunks, again, depth * sizeof(*again)));
	free(wire);
	free(again);
}

static bool v2_info_response(const void *data, size_t len)
{
	u32 depth = take(&data, &len, 1) ?: 1, chunk_size = take(&data, &len, 4) ?: 1;
	struct rtrs_v2_remote *chunks = calloc(depth, sizeof(*chunks));
	bool good = !rtrs_v2_info_rsp_decode(chunks, depth, chunk_size, data, len);

	if (good)
		check_chunks(chunks, depth, chunk_size);
	free(chunks);
	return good;
}

/* The input is the header's offset, and then the whole chunk. */
static bool v2_request(const void *chunk, size_t len)
{
	u32 offset = take(&chunk, &len, 4);
	struct rtrs_v2_header wire = {};
	struct rtrs_v2_request req;
	size_t size;

	if (len < sizeof(wire) || rtrs_v2_request_decode(&req, chunk, len, offset))
		return false;
	require((u64)req.len + req.usr_len == offset && req.buffer.len <= req.len);
	require(!(req.write && req.buffer.len) && (req.buffer.len || !req.need_inval));

	size = rtrs_v2_request_encode(&wire, &req);
	require(offset + size <= len);
	if (!req.write)
		wire.flags |= ((struct rtrs_v2_header *)(chunk + offset))->flags &
			      ~RTRS_V2_NEED_INVAL;
	require(!memcmp(&wire, chunk + offset, size));
	return true;
}

/* The input is the queue depth, the immediate data, and then a message with a new key. */
static bool v2_response(const void *data, size_t len)
{
	u32 depth = take(&data, &len, 2) ?: 1, key;
	__be32 imm = take(&data, &len, 4);
	u32 type = rtrs_v2_imm_type(imm), id = rtrs_v2_response_id(imm);
	int status = rtrs_v2_response_status(imm);
	struct rtrs_v2_rkey_rsp wire;

	require(status <= 0 && status >= -RTRS_MAX_ERRNO);
	require(rtrs_v2_response_imm(type, id, status) == imm);
	require(type || rtrs_v2_request_imm(depth, rtrs_v2_request_id(depth, imm),
					    rtrs_v2_request_offset(depth, imm)) == imm);

	if (rtrs_v2_rkey_rsp_decode(&key, id, data, len))
		return false;
	rtrs_v2_rkey_rsp_encode(&wire, id, key);
	require(id <= UINT16_MAX && len == sizeof(wire) && !memcmp(&wire, data, len));
	return true;
}

static bool decode_native(struct rtrs_native_msg *msg, const void *data, size_t len)
{
	struct rtrs_native_wire_header wire;

	if (rtrs_native_msg_decode(msg, data, len))
		return false;
	require(msg->records == data + sizeof(wire));
	require(msg->data == msg->records + msg->records_len);
	require(msg->data + msg->data_len == data + len);
	rtrs_native_header_encode(&wire, msg->type, msg->flags, msg->records_len, msg->grant);
	require(!memcmp(&wire, data, sizeof(wire)));
	return true;
}

static bool native_hello(const void *data, size_t len)
{
	char name[RTRS_NAME_SIZE], hostname[RTRS_HOSTNAME_SIZE];
	struct rtrs_native_wire_hello wire;
	const typeof(wire) *theirs;
	struct rtrs_native_msg msg;
	uuid_t client_id;

	if (!decode_native(&msg, data, len) ||
	    rtrs_native_hello_decode(name, hostname, &client_id, &msg))
		return false;
	check_hostname(hostname);
	require(msg.type == RTRS_NATIVE_HELLO && !msg.data_len);
	if (!rtrs_name_valid(name))
		return false;

	theirs = msg.records;
	rtrs_native_hello_encode(&wire, name, &client_id);
	require(SAME(&wire, theirs, client_id) && !strcmp(wire.name, theirs->name));
	return true;
}

static bool native_welcome(const void *data, size_t len)
{
	struct rtrs_native_wire_welcome wire;
	struct rtrs_native_msg msg;
	u64 instance;
	u8 reason;

	if (!decode_native(&msg, data, len) || rtrs_native_welcome_decode(&instance, &reason, &msg))
		return false;
	require(msg.type == RTRS_NATIVE_WELCOME && !msg.data_len);
	rtrs_native_welcome_encode(&wire, instance, reason);
	require(SAME_SPAN(&wire, msg.records, instance, reserved));
	return true;
}

static bool native_notice(const void *data, size_t len)
{
	struct rtrs_native_wire_notice wire;
	struct rtrs_native_msg msg;
	struct rtrs_notice notice;

	if (!decode_native(&msg, data, len) || !rtrs_native_notice_decode(&notice, &msg))
		return false;
	rtrs_native_notice_encode(&wire, &notice);
	require(!msg.data_len && SAME_SPAN(&wire, msg.records, resume_timeout_ms, news));
	require(wire.news == !!((const struct rtrs_native_wire_notice *)msg.records)->news);
	return true;
}

/* Decoding a record has taken @after from @before. */
static void check_step(const struct rtrs_native_msg *before, const struct rtrs_native_msg *after,
		       u32 record_len, u32 data_len)
{
	require(record_len <= before->records_len && data_len <= before->data_len);
	require(after->records == before->records + record_len);
	require(after->records_len == before->records_len - record_len);
	require(after->data == before->data + data_len);
	require(after->data_len == before->data_len - data_len);
	require(after->records_len || !after->data_len);
}

static bool native_request(struct rtrs_native_msg *msg)
{
	const struct rtrs_native_msg before = *msg;
	struct rtrs_native_wire_request *wire;
	struct rtrs_native_request req;
	bool region;

	if (rtrs_native_request_decode(&req, msg))
		return false;
	region = req.flags & RTRS_NATIVE_REGION;
	require(req.usr_len <= RTRS_MAX_HDR_SIZE);
	require(region ? req.len : req.len <= RTRS_NATIVE_INLINE_MAX);
	require(req.data == (!region && (req.flags & RTRS_NATIVE_WRITE) ? before.data : NULL));
	check_step(&before, msg, rtrs_native_request_size(req.usr_len), req.data ? req.len : 0);

	wire = malloc(rtrs_native_request_size(req.usr_len));
	rtrs_native_request_encode(wire, &req);
	require(SAME_SPAN(wire, before.records, slot, reserved));
	require(!memcmp(wire + 1, before.records + sizeof(*wire), req.usr_len));
	free(wire);
	return true;
}

static bool native_reply(struct rtrs_native_msg *msg)
{
	const struct rtrs_native_msg before = *msg;
	struct rtrs_native_wire_reply wire;
	struct rtrs_native_reply reply;

	if (rtrs_native_reply_decode(&reply, msg))
		return false;
	require(reply.status <= 0 && reply.status >= -RTRS_MAX_ERRNO && reply.data == before.data);
	check_step(&before, msg, sizeof(wire), reply.inline_len);
	rtrs_native_reply_encode(&wire, &reply);
	require(!memcmp(&wire, before.records, sizeof(wire)));
	return true;
}

static bool native_records(const void *data, size_t len, bool (*record)(struct rtrs_native_msg *))
{
	struct rtrs_native_msg msg;
	bool good = decode_native(&msg, data, len) && msg.records_len;

	while (good && msg.records_len)
		good = record(&msg);
	return good;
}

static bool native_requests(const void *data, size_t len)
{
	return native_records(data, len, native_request);
}

static bool native_replies(const void *data, size_t len)
{
	return native_records(data, len, native_reply);
}

const struct subject subjects[] = {
	{ 'c', connect_request },
	{ 'a', connect_accept },
	{ 'j', connect_reject },
	{ 'i', v2_info_request },
	{ 'd', v2_info_response },
	{ 'q', v2_request },
	{ 'k', v2_response },
	{ 'H', native_hello },
	{ 'W', native_welcome },
	{ 'N', native_notice },
	{ 'Q', native_requests },
	{ 'R', native_replies },
	{}
};
