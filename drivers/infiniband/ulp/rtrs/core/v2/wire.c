// SPDX-License-Identifier: GPL-2.0
/* The codec of wire protocol v2.0: bytes to checked structures, and back. */
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "../text.h"
#include "wire.h"

void rtrs_v2_info_req_encode(struct rtrs_v2_info_req *wire, const char *name)
{
	memset(wire, 0, sizeof(*wire));
	wire->type = cpu_to_le16(RTRS_V2_INFO_REQ);
	strscpy(wire->name, name, sizeof(wire->name));
	rtrs_hostname_encode(wire->ext_hostname);
}
EXPORT_SYMBOL_GPL(rtrs_v2_info_req_encode);

/* @name is for rtrs_name_valid() to judge. @hostname is empty if none was sent. */
const char *rtrs_v2_info_req_decode(char *name, char *hostname, const void *data, size_t len)
{
	const struct rtrs_v2_info_req *wire = data;

	if (len != RTRS_V2_INFO_REQ_SIZE && len != sizeof(*wire))
		return "info request of the wrong size";
	if (le16_to_cpu(wire->type) != RTRS_V2_INFO_REQ)
		return "not an info request";

	memcpy(name, wire->name, RTRS_NAME_SIZE);
	rtrs_hostname_decode(hostname, len == sizeof(*wire) ? wire->ext_hostname : "");
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_v2_info_req_decode);

void rtrs_v2_info_rsp_encode(struct rtrs_v2_info_rsp *wire, u16 nr_descs)
{
	memset(wire, 0, sizeof(*wire));
	wire->type = cpu_to_le16(RTRS_V2_INFO_RSP);
	wire->sg_cnt = cpu_to_le16(nr_descs);
}
EXPORT_SYMBOL_GPL(rtrs_v2_info_rsp_encode);

void rtrs_v2_desc_encode(struct rtrs_v2_desc *wire, const struct rtrs_v2_remote *remote)
{
	wire->addr = cpu_to_le64(remote->addr);
	wire->key = cpu_to_le32(remote->key);
	wire->len = cpu_to_le32(remote->len);
}
EXPORT_SYMBOL_GPL(rtrs_v2_desc_encode);

static struct rtrs_v2_remote rtrs_v2_desc_decode(const struct rtrs_v2_desc *wire)
{
	return (struct rtrs_v2_remote){
		.addr	= le64_to_cpu(wire->addr),
		.key	= le32_to_cpu(wire->key),
		.len	= le32_to_cpu(wire->len),
	};
}

/* Cuts the descriptors, each of which may span many chunks, into @queue_depth @chunks. */
const char *rtrs_v2_info_rsp_decode(struct rtrs_v2_remote *chunks, u32 queue_depth,
				    u32 chunk_size, const void *data, size_t len)
{
	const struct rtrs_v2_info_rsp *wire = data;
	u32 i, id = 0;

	if (len < sizeof(*wire) || le16_to_cpu(wire->type) != RTRS_V2_INFO_RSP)
		return "not an info response";
	if (len < rtrs_v2_info_rsp_size(le16_to_cpu(wire->sg_cnt)))
		return "info response cut short";

	for (i = 0; i < le16_to_cpu(wire->sg_cnt); i++) {
		struct rtrs_v2_remote desc = rtrs_v2_desc_decode(&wire->desc[i]);
		u32 count = desc.len / chunk_size;

		if (!count || desc.len % chunk_size)
			return "descriptor is not a whole number of chunks";
		if (count > queue_depth - id)
			return "more chunks than the queue depth";
		for (desc.len = chunk_size; count; count--, desc.addr += chunk_size)
			chunks[id++] = desc;
	}
	return id == queue_depth ? NULL : "fewer chunks than the queue depth";
}
EXPORT_SYMBOL_GPL(rtrs_v2_info_rsp_decode);

/* Returns the header's size; nothing beyond it is written. */
size_t rtrs_v2_request_encode(struct rtrs_v2_header *wire, const struct rtrs_v2_request *req)
{
	wire->type = cpu_to_le16(req->write ? RTRS_V2_WRITE : RTRS_V2_READ);
	wire->usr_len = cpu_to_le16(req->usr_len);
	if (req->write)
		return RTRS_V2_WRITE_HDR_SIZE;

	wire->flags = cpu_to_le16(req->need_inval ? RTRS_V2_NEED_INVAL : 0);
	wire->sg_cnt = cpu_to_le16(req->buffer.len ? 1 : 0);
	if (!req->buffer.len)
		return RTRS_V2_READ_HDR_SIZE;

	rtrs_v2_desc_encode(&wire->desc, &req->buffer);
	return sizeof(*wire);
}
EXPORT_SYMBOL_GPL(rtrs_v2_request_encode);

static const char *rtrs_v2_read_decode(struct rtrs_v2_request *req,
				       const struct rtrs_v2_header *wire, size_t room)
{
	u16 sg_cnt = le16_to_cpu(wire->sg_cnt);

	if (sg_cnt > 1)
		return "read with several descriptors";
	if (room < (sg_cnt ? sizeof(*wire) : RTRS_V2_READ_HDR_SIZE))
		return "header crosses the end of its chunk";

	req->need_inval = le16_to_cpu(wire->flags) & RTRS_V2_NEED_INVAL;
	if (!sg_cnt)
		return req->need_inval ? "invalidation asked for without a key" : NULL;

	req->buffer = rtrs_v2_desc_decode(&wire->desc);
	if (!req->buffer.len || req->buffer.len > req->len)
		return "read buffer is empty or longer than the data";
	return NULL;
}

/* The client may still be able to write to @chunk, so the header is read just once. */
const char *rtrs_v2_request_decode(struct rtrs_v2_request *req, const void *chunk,
				   u32 chunk_size, u32 offset)
{
	struct rtrs_v2_header wire = {};
	size_t room;

	if (offset > chunk_size - RTRS_V2_WRITE_HDR_SIZE)
		return "header crosses the end of its chunk";
	room = min_t(size_t, chunk_size - offset, sizeof(wire));
	memcpy(&wire, chunk + offset, room);
	barrier();

	if (le16_to_cpu(wire.usr_len) > offset)
		return "user message begins before its chunk";
	*req = (struct rtrs_v2_request){
		.len		= offset - le16_to_cpu(wire.usr_len),
		.usr_len	= le16_to_cpu(wire.usr_len),
		.write		= le16_to_cpu(wire.type) == RTRS_V2_WRITE,
	};
	if (req->write)
		return NULL;
	if (le16_to_cpu(wire.type) != RTRS_V2_READ)
		return "unknown request type";
	return rtrs_v2_read_decode(req, &wire, room);
}
EXPORT_SYMBOL_GPL(rtrs_v2_request_decode);

void rtrs_v2_rkey_rsp_encode(struct rtrs_v2_rkey_rsp *wire, u16 id, u32 rkey)
{
	wire->type = cpu_to_le16(RTRS_V2_RKEY_RSP);
	wire->buf_id = cpu_to_le16(id);
	wire->rkey = cpu_to_le32(rkey);
}
EXPORT_SYMBOL_GPL(rtrs_v2_rkey_rsp_encode);

const char *rtrs_v2_rkey_rsp_decode(u32 *rkey, u32 id, const void *data, size_t len)
{
	const struct rtrs_v2_rkey_rsp *wire = data;

	if (len != sizeof(*wire) || le16_to_cpu(wire->type) != RTRS_V2_RKEY_RSP)
		return "response without a new key";
	if (le16_to_cpu(wire->buf_id) != id)
		return "new key for another chunk";
	*rkey = le32_to_cpu(wire->rkey);
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_v2_rkey_rsp_decode);
