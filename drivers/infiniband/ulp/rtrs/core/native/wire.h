/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The messages of the native protocol.
 *
 * Each is one SEND: a header, then its records, then the inline data of those
 * records, in their order and without padding.
 */
#ifndef RTRS_CORE_NATIVE_WIRE_H
#define RTRS_CORE_NATIVE_WIRE_H

#include <asm/byteorder.h>
#include <linux/align.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/uuid.h>

#include "../limits.h"
#include "../protocol.h"

#define RTRS_NATIVE_MSG_SIZE	SZ_32K	/* of a receive buffer */
#define RTRS_NATIVE_INLINE_MAX	(SZ_32K - SZ_4K) /* data that travels in a request or a reply */
#define RTRS_NATIVE_SHORT_INLINE SZ_16K	/* the same, without RTRS_NATIVE_LONG_INLINE */
#define RTRS_NATIVE_LEAN_SIZE	SZ_8K	/* the sizes on connection 0, if others come on demand */
#define RTRS_NATIVE_LEAN_INLINE	SZ_2K
#define RTRS_NATIVE_KEPT_MAX	SZ_4K	/* reply data that is kept for an admin read */
#define RTRS_NATIVE_MIN_CREDITS	6	/* what each end starts with, and may keep */
#define RTRS_NATIVE_RESERVE	2	/* credits that only control messages may use */

enum rtrs_native_type {
	RTRS_NATIVE_CONTROL,	/* no records, but for a notice */
	RTRS_NATIVE_HELLO,
	RTRS_NATIVE_WELCOME,
	RTRS_NATIVE_REQUESTS,
	RTRS_NATIVE_REPLIES,
	RTRS_NATIVE_CHALLENGE,	/* auth.h has the records of these two */
	RTRS_NATIVE_PROOF,
};

/* Our flag in an accept. */
#define RTRS_NATIVE_LONG_INLINE	BIT(4)

/* Features, in a hello and its welcome. */
#define RTRS_NATIVE_AUTH	BIT_ULL(0)
#define RTRS_NATIVE_REAUTH	BIT_ULL(1)	/* only offered: it answers later challenges */

/* Flags of a message. Unknown ones are ignored. */
#define RTRS_NATIVE_PING	BIT(0)
#define RTRS_NATIVE_PONG	BIT(1)
#define RTRS_NATIVE_MORE	BIT(2)	/* the sender would like more credits */
#define RTRS_NATIVE_RETURN	BIT(3)	/* the sender gives this credit up */
#define RTRS_NATIVE_NOTICE	BIT(4)	/* this control message has a notice */
#define RTRS_NATIVE_LEAVE	BIT(5)	/* the client is done with a connection */

/* Flags of a request. Unknown ones are an error. */
#define RTRS_NATIVE_WRITE	BIT(0)
#define RTRS_NATIVE_ADMIN	BIT(1)
#define RTRS_NATIVE_REGION	BIT(2)	/* the data is in the client's memory, not inline */

struct rtrs_native_wire_header {
	u8	type;
	u8	flags;
	__le16	records_len;
	__le32	grant;
} __packed;
static_assert(sizeof(struct rtrs_native_wire_header) == 8);

struct rtrs_native_wire_hello {
	__le64	features;
	uuid_t	client_id;
	char	hostname[RTRS_HOSTNAME_SIZE - 1];
	char	name[RTRS_NAME_SIZE];
	u8	reserved;
} __packed;
static_assert(sizeof(struct rtrs_native_wire_hello) == 344);

struct rtrs_native_wire_welcome {
	__le64	features;
	__le64	instance;
	u8	reason;
	u8	reserved[7];
} __packed;
static_assert(sizeof(struct rtrs_native_wire_welcome) == 24);

struct rtrs_native_wire_notice {
	__le32	resume_timeout_ms;
	u8	goodbye;
	u8	news;
	u8	reserved[2];
} __packed;
static_assert(sizeof(struct rtrs_native_wire_notice) == 8);

/* The user message follows, padded with zeros to a multiple of 8 bytes. */
struct rtrs_native_wire_request {
	__le16	slot;
	__le16	flags;
	__le32	seq;
	__le32	attempt;
	__le32	len;
	__le64	addr;
	__le32	key;
	__le16	usr_len;
	__le16	reserved;
} __packed;
static_assert(sizeof(struct rtrs_native_wire_request) == 32);

struct rtrs_native_wire_reply {
	__le16	slot;
	__le16	errno;
	__le32	seq;
	__le32	attempt;
	__le32	inline_len;
} __packed;
static_assert(sizeof(struct rtrs_native_wire_reply) == 16);

/**
 * struct rtrs_native_msg - a received message, and how far it has been read
 * @records: those not yet decoded
 * @data: the inline data not yet claimed by a record
 * @records_len: the bytes at @records
 * @data_len: the bytes at @data
 * @grant: how many messages we may have sent on this connection, in all
 * @type: an &enum rtrs_native_type
 * @flags: its flags
 */
struct rtrs_native_msg {
	const void *records;
	const void *data;
	u32 records_len;
	u32 data_len;
	u32 grant;
	u8 type;
	u8 flags;
};

struct rtrs_native_request {
	const void *usr;
	const void *data;	/* of an inline write, when decoded */
	u64 addr;
	u32 key;
	u32 len;
	u32 seq;
	u32 attempt;
	u16 slot;
	u16 flags;
	u16 usr_len;
};

struct rtrs_native_reply {
	const void *data;	/* when decoded */
	u32 inline_len;
	u32 seq;
	u32 attempt;
	int status;
	u16 slot;
};

static inline size_t rtrs_native_request_size(u16 usr_len)
{
	return sizeof(struct rtrs_native_wire_request) + ALIGN(usr_len, 8);
}

/* For a hello or a welcome that its decoder has accepted. Both begin with their features. */
static inline bool rtrs_native_has_feature(const struct rtrs_native_msg *msg, u64 feature)
{
	const struct rtrs_native_wire_welcome *wire = msg->records;

	return le64_to_cpu(wire->features) & feature;
}

void rtrs_native_header_encode(struct rtrs_native_wire_header *wire, u8 type, u8 flags,
			       u16 records_len, u32 grant);
const char *rtrs_native_msg_decode(struct rtrs_native_msg *msg, const void *data, size_t len);
void rtrs_native_hello_encode(struct rtrs_native_wire_hello *wire, const char *name,
			      const uuid_t *client_id);
const char *rtrs_native_hello_decode(char *name, char *hostname, uuid_t *client_id,
				     const struct rtrs_native_msg *msg);
void rtrs_native_welcome_encode(struct rtrs_native_wire_welcome *wire, u64 instance, u8 reason);
const char *rtrs_native_welcome_decode(u64 *instance, u8 *reason,
				       const struct rtrs_native_msg *msg);
void rtrs_native_notice_encode(struct rtrs_native_wire_notice *wire,
			       const struct rtrs_notice *notice);
bool rtrs_native_notice_decode(struct rtrs_notice *notice, const struct rtrs_native_msg *msg);
void rtrs_native_request_encode(struct rtrs_native_wire_request *wire,
				const struct rtrs_native_request *req);
const char *rtrs_native_request_decode(struct rtrs_native_request *req,
				       struct rtrs_native_msg *msg);
void rtrs_native_reply_encode(struct rtrs_native_wire_reply *wire,
			      const struct rtrs_native_reply *reply);
const char *rtrs_native_reply_decode(struct rtrs_native_reply *reply, struct rtrs_native_msg *msg);

#endif /* RTRS_CORE_NATIVE_WIRE_H */
