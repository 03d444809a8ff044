/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The messages of both protocols. They are declared here afresh, so that a
 * mistake in the modules' own structures cannot cancel itself out.
 */
#ifndef PEER_WIRE_H
#define PEER_WIRE_H

#include <assert.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are used as they travel");

enum {
	CM_MAGIC	= 0x1bbd,
	CM_VERSION	= 0x0200,
	CM_EXTENSION	= 0x9e52,
	CM_FIRST_CONN	= 0x1,
	CM_ON_DEMAND	= 0x20,
	CM_NEW_RKEY	= 0x2,
	CM_V2		= 0,
	CM_NATIVE	= 1,
};

struct cm_request {
	uint8_t cm_header[2];
	uint16_t magic;
	uint16_t version;
	uint16_t cid;
	uint16_t cid_num;
	uint16_t recon_cnt;
	uint8_t path_uuid[16];
	uint8_t session_uuid[16];
	uint8_t flags;
	uint8_t extension[2];
	uint8_t protocols;
	uint64_t epoch;
};

struct cm_response {
	uint16_t magic;
	uint16_t version;
	int16_t error;
	uint16_t queue_depth;
	uint32_t max_io_size;
	uint32_t max_hdr_size;
	uint32_t flags;
	uint16_t extension;
	uint8_t protocol;
	uint8_t reason;
	uint16_t conns;
	uint8_t reserved[30];
	char hostname[64];
};

enum { V2_INFO_REQUEST, V2_INFO_RESPONSE, V2_WRITE, V2_READ, V2_NEW_KEY };

enum {
	V2_IMM_REQUEST		= 0,
	V2_IMM_RESPONSE		= 1,
	V2_IMM_INVALIDATED	= 2,
	V2_IMM_HEARTBEAT	= 8,
	V2_IMM_ACK		= 9,
	V2_PAYLOAD_BITS		= 28,
	V2_ID_BITS		= 19,
	V2_NEED_INVAL		= 0x1,
};

struct v2_descriptor {
	uint64_t addr;
	uint32_t key;
	uint32_t len;
};

struct v2_info_request {
	uint16_t type;
	char name[255];
	uint8_t reserved[15];
};

struct v2_info_response {
	uint16_t type;
	uint16_t count;
	uint32_t reserved;
	struct v2_descriptor descriptors[];
};

/* A write's ends before the flags. A read's has the descriptor only if the count is 1. */
struct v2_header {
	uint16_t type;
	uint16_t usr_len;
	uint16_t flags;
	uint16_t count;
	struct v2_descriptor buffer;
};

struct v2_new_key {
	uint16_t type;
	uint16_t id;
	uint32_t key;
};

enum { NATIVE_CONTROL, NATIVE_HELLO, NATIVE_WELCOME, NATIVE_REQUESTS, NATIVE_REPLIES };

enum {
	NATIVE_PING		= 0x1,
	NATIVE_PONG		= 0x2,
	NATIVE_WRITE		= 0x1,
	NATIVE_ADMIN		= 0x2,
	NATIVE_REGION		= 0x4,
	NATIVE_CREDITS		= 6,
	NATIVE_RESERVE		= 2,
	NATIVE_INLINE_MAX	= 16384,
	NATIVE_LONG_INLINE_MAX	= 28672,
	NATIVE_LARGE_MAX	= 1048576,
	NATIVE_MESSAGE_MAX	= 32768,
};

struct native_header {
	uint8_t type;
	uint8_t flags;
	uint16_t records_len;
	uint32_t grant;
};

struct native_hello {
	uint64_t features;
	uint8_t client_id[16];
	char hostname[64];
	char name[255];
	uint8_t reserved;
};

struct native_welcome {
	uint64_t features;
	uint64_t instance;
	uint8_t reason;
	uint8_t reserved[7];
};

/* The user message follows, padded to a multiple of 8 bytes. */
struct native_request {
	uint16_t slot;
	uint16_t flags;
	uint32_t seq;
	uint32_t attempt;
	uint32_t len;
	uint64_t addr;
	uint32_t key;
	uint16_t usr_len;
	uint16_t reserved;
};

struct native_reply {
	uint16_t slot;
	uint16_t error;
	uint32_t seq;
	uint32_t attempt;
	uint32_t inline_len;
};

#endif /* PEER_WIRE_H */
