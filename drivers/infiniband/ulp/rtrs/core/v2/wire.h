/* SPDX-License-Identifier: GPL-2.0 */
/* The messages of wire protocol v2.0, after the connect. */
#ifndef RTRS_CORE_V2_WIRE_H
#define RTRS_CORE_V2_WIRE_H

#include <linux/bitfield.h>
#include <linux/build_bug.h>
#include <linux/log2.h>
#include <linux/overflow.h>
#include <linux/types.h>

#include "../limits.h"

enum rtrs_v2_msg_type {
	RTRS_V2_INFO_REQ,
	RTRS_V2_INFO_RSP,
	RTRS_V2_WRITE,
	RTRS_V2_READ,
	RTRS_V2_RKEY_RSP,
};

enum rtrs_v2_imm_type {
	RTRS_V2_IMM_REQUEST		= 0,
	RTRS_V2_IMM_RESPONSE		= 1,
	RTRS_V2_IMM_RESPONSE_INV	= 2,
	RTRS_V2_IMM_HEARTBEAT		= 8,
	RTRS_V2_IMM_HEARTBEAT_ACK	= 9,
};

/* In a server's heartbeat: its user has news. Mainline does not look there. */
#define RTRS_V2_NEWS		BIT(0)

/* An option of an accept: every response brings a new key for its chunk. */
#define RTRS_V2_NEW_KEYS	BIT(1)

#define RTRS_V2_PAYLOAD_BITS	RTRS_GEOMETRY_BITS
#define RTRS_V2_IMM_TYPE	GENMASK(31, RTRS_V2_PAYLOAD_BITS)
#define RTRS_V2_IMM_PAYLOAD	GENMASK(RTRS_V2_PAYLOAD_BITS - 1, 0)
#define RTRS_V2_RSP_ERRNO	GENMASK(27, 19)
#define RTRS_V2_RSP_ID		GENMASK(18, 0)

#define RTRS_V2_NEED_INVAL	BIT(0)

struct rtrs_v2_desc {
	__le64	addr;
	__le32	key;
	__le32	len;
} __packed;

struct rtrs_v2_info_req {
	__le16	type;
	char	name[RTRS_NAME_SIZE];
	u8	reserved[15];
	char	ext_hostname[RTRS_HOSTNAME_SIZE - 1];	/* only between two of ours */
} __packed;
#define RTRS_V2_INFO_REQ_SIZE offsetof(struct rtrs_v2_info_req, ext_hostname)
static_assert(RTRS_V2_INFO_REQ_SIZE == 272);

struct rtrs_v2_info_rsp {
	__le16	type;
	__le16	sg_cnt;
	u8	reserved[4];
	struct rtrs_v2_desc desc[];
} __packed;

/* A write's header ends before the flags; a read's has a descriptor if sg_cnt is 1. */
struct rtrs_v2_header {
	__le16	type;
	__le16	usr_len;
	__le16	flags;
	__le16	sg_cnt;
	struct rtrs_v2_desc desc;
} __packed;
#define RTRS_V2_WRITE_HDR_SIZE	offsetof(struct rtrs_v2_header, flags)
#define RTRS_V2_READ_HDR_SIZE	offsetof(struct rtrs_v2_header, desc)
static_assert(offsetof(struct rtrs_v2_header, flags) == RTRS_WRITE_HDR_SIZE);
static_assert(sizeof(struct rtrs_v2_header) == RTRS_READ_HDR_SIZE + RTRS_BUFFER_DESC_SIZE);

struct rtrs_v2_rkey_rsp {
	__le16	type;
	__le16	buf_id;
	__le32	rkey;
} __packed;

/* Where a chunk is, or the client's buffer for a read. */
struct rtrs_v2_remote {
	u64 addr;
	u32 key;
	u32 len;
};

/**
 * struct rtrs_v2_request - a request's header
 * @buffer: for a read, where the data goes; of length 0 if nowhere
 * @len: the data length
 * @usr_len: the length of the user message, which follows the data
 * @write: it is a write
 * @need_inval: the server must invalidate the key of @buffer
 */
struct rtrs_v2_request {
	struct rtrs_v2_remote buffer;
	u32 len;
	u16 usr_len;
	bool write;
	bool need_inval;
};

/* A request's immediate data holds an id and an offset; this many bits are the offset. */
static inline unsigned int rtrs_v2_offset_bits(u32 queue_depth)
{
	return RTRS_V2_PAYLOAD_BITS - order_base_2(queue_depth);
}

static inline bool rtrs_v2_geometry_valid(u32 queue_depth, u32 chunk_size)
{
	return order_base_2(chunk_size) <= rtrs_v2_offset_bits(queue_depth);
}

static inline __be32 rtrs_v2_imm(enum rtrs_v2_imm_type type, u32 payload)
{
	return cpu_to_be32(FIELD_PREP(RTRS_V2_IMM_TYPE, type) | payload);
}

static inline unsigned int rtrs_v2_imm_type(__be32 imm)
{
	return be32_get_bits(imm, RTRS_V2_IMM_TYPE);
}

static inline __be32 rtrs_v2_request_imm(u32 queue_depth, u32 id, u32 offset)
{
	return rtrs_v2_imm(RTRS_V2_IMM_REQUEST, id << rtrs_v2_offset_bits(queue_depth) | offset);
}

static inline u32 rtrs_v2_request_id(u32 queue_depth, __be32 imm)
{
	return be32_get_bits(imm, RTRS_V2_IMM_PAYLOAD) >> rtrs_v2_offset_bits(queue_depth);
}

static inline u32 rtrs_v2_request_offset(u32 queue_depth, __be32 imm)
{
	return be32_to_cpu(imm) & (BIT(rtrs_v2_offset_bits(queue_depth)) - 1);
}

/* @status is 0 or a negative errno within RTRS_MAX_ERRNO. */
static inline __be32 rtrs_v2_response_imm(enum rtrs_v2_imm_type type, u32 id, int status)
{
	return rtrs_v2_imm(type, FIELD_PREP(RTRS_V2_RSP_ERRNO, -status) |
				 FIELD_PREP(RTRS_V2_RSP_ID, id));
}

static inline u32 rtrs_v2_response_id(__be32 imm)
{
	return be32_get_bits(imm, RTRS_V2_RSP_ID);
}

static inline int rtrs_v2_response_status(__be32 imm)
{
	return -(int)be32_get_bits(imm, RTRS_V2_RSP_ERRNO);
}

static inline size_t rtrs_v2_info_rsp_size(u32 nr_descs)
{
	return sizeof(struct rtrs_v2_info_rsp) + nr_descs * sizeof(struct rtrs_v2_desc);
}

void rtrs_v2_info_req_encode(struct rtrs_v2_info_req *wire, const char *name);
const char *rtrs_v2_info_req_decode(char *name, char *hostname, const void *data, size_t len);
void rtrs_v2_info_rsp_encode(struct rtrs_v2_info_rsp *wire, u16 nr_descs);
void rtrs_v2_desc_encode(struct rtrs_v2_desc *wire, const struct rtrs_v2_remote *remote);
const char *rtrs_v2_info_rsp_decode(struct rtrs_v2_remote *chunks, u32 queue_depth,
				    u32 chunk_size, const void *data, size_t len);
size_t rtrs_v2_request_encode(struct rtrs_v2_header *wire, const struct rtrs_v2_request *req);
const char *rtrs_v2_request_decode(struct rtrs_v2_request *req, const void *chunk,
				   u32 chunk_size, u32 offset);
void rtrs_v2_rkey_rsp_encode(struct rtrs_v2_rkey_rsp *wire, u16 id, u32 rkey);
const char *rtrs_v2_rkey_rsp_decode(u32 *rkey, u32 id, const void *data, size_t len);

#endif /* RTRS_CORE_V2_WIRE_H */
