// SPDX-License-Identifier: GPL-2.0
/* The codec of the native protocol: bytes to checked structures, and back. */
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "../text.h"
#include "wire.h"

void rtrs_native_header_encode(struct rtrs_native_wire_header *wire, u8 type, u8 flags,
			       u16 records_len, u32 grant)
{
	wire->type = type;
	wire->flags = flags;
	wire->records_len = cpu_to_le16(records_len);
	wire->grant = cpu_to_le32(grant);
}
EXPORT_SYMBOL_GPL(rtrs_native_header_encode);

static bool rtrs_native_length_fits(const struct rtrs_native_msg *msg, size_t len)
{
	if (msg->type != RTRS_NATIVE_CONTROL)
		return msg->records_len;
	if (msg->flags & RTRS_NATIVE_NOTICE)
		return len == msg->records_len && len >= sizeof(struct rtrs_native_wire_notice);
	return !len;
}

const char *rtrs_native_msg_decode(struct rtrs_native_msg *msg, const void *data, size_t len)
{
	const struct rtrs_native_wire_header *wire = data;

	if (len < sizeof(*wire))
		return "message shorter than a header";
	len -= sizeof(*wire);

	msg->type = wire->type;
	msg->flags = wire->flags;
	msg->grant = le32_to_cpu(wire->grant);
	msg->records_len = le16_to_cpu(wire->records_len);
	if (msg->type > RTRS_NATIVE_PROOF)
		return "unknown message type";
	if (msg->records_len > len)
		return "records cross the end of the message";
	if (!rtrs_native_length_fits(msg, len))
		return "wrong length for the message type";

	msg->records = wire + 1;
	msg->data = msg->records + msg->records_len;
	msg->data_len = len - msg->records_len;
	if (msg->data_len && msg->type != RTRS_NATIVE_REQUESTS && msg->type != RTRS_NATIVE_REPLIES)
		return "data that belongs to no record";
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_native_msg_decode);

void rtrs_native_hello_encode(struct rtrs_native_wire_hello *wire, const char *name,
			      const uuid_t *client_id)
{
	memset(wire, 0, sizeof(*wire));
	wire->client_id = *client_id;
	rtrs_hostname_encode(wire->hostname);
	strscpy(wire->name, name, sizeof(wire->name));
}
EXPORT_SYMBOL_GPL(rtrs_native_hello_encode);

/* A later version's hello may be longer. @name is for rtrs_name_valid() to judge. */
const char *rtrs_native_hello_decode(char *name, char *hostname, uuid_t *client_id,
				     const struct rtrs_native_msg *msg)
{
	const struct rtrs_native_wire_hello *wire = msg->records;

	if (msg->type != RTRS_NATIVE_HELLO || msg->records_len < sizeof(*wire))
		return "not a hello";

	*client_id = wire->client_id;
	rtrs_hostname_decode(hostname, wire->hostname);
	memcpy(name, wire->name, RTRS_NAME_SIZE);
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_native_hello_decode);

void rtrs_native_welcome_encode(struct rtrs_native_wire_welcome *wire, u64 instance, u8 reason)
{
	*wire = (struct rtrs_native_wire_welcome){
		.instance	= cpu_to_le64(instance),
		.reason		= reason,
	};
}
EXPORT_SYMBOL_GPL(rtrs_native_welcome_encode);

const char *rtrs_native_welcome_decode(u64 *instance, u8 *reason,
				       const struct rtrs_native_msg *msg)
{
	const struct rtrs_native_wire_welcome *wire = msg->records;

	if (msg->type != RTRS_NATIVE_WELCOME || msg->records_len < sizeof(*wire))
		return "not a welcome";
	if (le64_to_cpu(wire->features) & ~RTRS_NATIVE_AUTH)
		return "a feature that was not offered";

	*instance = le64_to_cpu(wire->instance);
	*reason = wire->reason;
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_native_welcome_decode);

void rtrs_native_notice_encode(struct rtrs_native_wire_notice *wire,
			       const struct rtrs_notice *notice)
{
	*wire = (struct rtrs_native_wire_notice){
		.resume_timeout_ms	= cpu_to_le32(notice->resume_timeout_ms),
		.goodbye		= notice->goodbye,
		.news			= notice->news,
	};
}
EXPORT_SYMBOL_GPL(rtrs_native_notice_encode);

/* Returns whether @msg has a notice. A later version's may be longer. */
bool rtrs_native_notice_decode(struct rtrs_notice *notice, const struct rtrs_native_msg *msg)
{
	const struct rtrs_native_wire_notice *wire = msg->records;

	if (msg->type != RTRS_NATIVE_CONTROL || !(msg->flags & RTRS_NATIVE_NOTICE))
		return false;

	notice->resume_timeout_ms = le32_to_cpu(wire->resume_timeout_ms);
	notice->goodbye = wire->goodbye;
	notice->news = wire->news;
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_native_notice_decode);

/* Steps over a record and its inline data. The last record must use up the data. */
static const char *rtrs_native_consume(struct rtrs_native_msg *msg, u32 record_len, u32 data_len)
{
	if (record_len > msg->records_len)
		return "record cut short";
	if (data_len > msg->data_len)
		return "inline data cut short";

	msg->records += record_len;
	msg->records_len -= record_len;
	msg->data += data_len;
	msg->data_len -= data_len;
	return !msg->records_len && msg->data_len ? "data that belongs to no record" : NULL;
}

/* Writes rtrs_native_request_size() bytes. */
void rtrs_native_request_encode(struct rtrs_native_wire_request *wire,
				const struct rtrs_native_request *req)
{
	*wire = (struct rtrs_native_wire_request){
		.slot		= cpu_to_le16(req->slot),
		.flags		= cpu_to_le16(req->flags),
		.seq		= cpu_to_le32(req->seq),
		.attempt	= cpu_to_le32(req->attempt),
		.len		= cpu_to_le32(req->len),
		.addr		= cpu_to_le64(req->addr),
		.key		= cpu_to_le32(req->key),
		.usr_len	= cpu_to_le16(req->usr_len),
	};
	memcpy_and_pad(wire + 1, ALIGN(req->usr_len, 8), req->usr, req->usr_len, 0);
}
EXPORT_SYMBOL_GPL(rtrs_native_request_encode);

/* Decodes the next record of @msg, and steps over it. */
const char *rtrs_native_request_decode(struct rtrs_native_request *req,
				       struct rtrs_native_msg *msg)
{
	const struct rtrs_native_wire_request *wire = msg->records;
	bool region;

	if (msg->records_len < sizeof(*wire))
		return "record cut short";

	*req = (struct rtrs_native_request){
		.usr		= wire + 1,
		.addr		= le64_to_cpu(wire->addr),
		.key		= le32_to_cpu(wire->key),
		.len		= le32_to_cpu(wire->len),
		.seq		= le32_to_cpu(wire->seq),
		.attempt	= le32_to_cpu(wire->attempt),
		.slot		= le16_to_cpu(wire->slot),
		.flags		= le16_to_cpu(wire->flags),
		.usr_len	= le16_to_cpu(wire->usr_len),
	};
	region = req->flags & RTRS_NATIVE_REGION;
	if (req->flags & ~(RTRS_NATIVE_WRITE | RTRS_NATIVE_ADMIN | RTRS_NATIVE_REGION))
		return "unknown request flag";
	if (req->usr_len > RTRS_MAX_HDR_SIZE)
		return "user message too long";
	if (region ? !req->len : req->len > RTRS_NATIVE_INLINE_MAX)
		return "wrong length for the way the data travels";

	if (!region && (req->flags & RTRS_NATIVE_WRITE))
		req->data = msg->data;
	return rtrs_native_consume(msg, rtrs_native_request_size(req->usr_len),
				   req->data ? req->len : 0);
}
EXPORT_SYMBOL_GPL(rtrs_native_request_decode);

void rtrs_native_reply_encode(struct rtrs_native_wire_reply *wire,
			      const struct rtrs_native_reply *reply)
{
	*wire = (struct rtrs_native_wire_reply){
		.slot		= cpu_to_le16(reply->slot),
		.errno		= cpu_to_le16(-reply->status),
		.seq		= cpu_to_le32(reply->seq),
		.attempt	= cpu_to_le32(reply->attempt),
		.inline_len	= cpu_to_le32(reply->inline_len),
	};
}
EXPORT_SYMBOL_GPL(rtrs_native_reply_encode);

/* Decodes the next record of @msg, and steps over it. */
const char *rtrs_native_reply_decode(struct rtrs_native_reply *reply, struct rtrs_native_msg *msg)
{
	const struct rtrs_native_wire_reply *wire = msg->records;

	if (msg->records_len < sizeof(*wire))
		return "record cut short";
	if (le16_to_cpu(wire->errno) > RTRS_MAX_ERRNO)
		return "errno out of range";

	*reply = (struct rtrs_native_reply){
		.data		= msg->data,
		.inline_len	= le32_to_cpu(wire->inline_len),
		.seq		= le32_to_cpu(wire->seq),
		.attempt	= le32_to_cpu(wire->attempt),
		.status		= -(int)le16_to_cpu(wire->errno),
		.slot		= le16_to_cpu(wire->slot),
	};
	return rtrs_native_consume(msg, sizeof(*wire), reply->inline_len);
}
EXPORT_SYMBOL_GPL(rtrs_native_reply_decode);
