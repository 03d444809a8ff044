// SPDX-License-Identifier: GPL-2.0
/*
 * Every field and message that the peer sends, and what the other end must make
 * of each edit. The letters are those of enum verdict.
 *
 * A field has four: at 0, at its limit, at limit + 1 and all ones. An edit is
 * left out if it changes nothing, or is the same as another; so a field without
 * a limit has only the first and the last. A message has five: twice, never,
 * after the next, on the other connection, and as a plain SEND.
 */
#include <stddef.h>

#include "trial.h"

#define AT(base, type, member) \
	{ BYTES, (int)(base) + (int)offsetof(struct type, member), \
	  sizeof(((struct type *)0)->member) }
#define IN(type, member)	AT(0, type, member)
#define HEADER(member)		IN(native_header, member)
#define RECORD(type, member)	AT(sizeof(struct native_header), native_##type, member)
#define V2_READ_HEADER(member)	AT(-sizeof(struct v2_header), v2_header, member)
#define V2_WRITE_HEADER(member)	AT(-offsetof(struct v2_header, flags), v2_header, member)
#define DESCRIPTOR(member)	AT(sizeof(struct v2_info_response), v2_descriptor, member)
#define BITS(first, end)	{ IMMEDIATE, first, (end) - (first) }
#define IMM_TYPE		BITS(V2_PAYLOAD_BITS, 32)
#define ITS(part)		{ part, 0, 0 }

enum {
	ANY		= 0,
	LAST_MINOR	= CM_VERSION | UINT8_MAX,
	MOST_CONNS	= 4096,
	MOST_SIZE	= 256 << 20,
	MOST_ERRNO	= 511,
	LONGEST_NAME	= 254,
	LONGEST_HOST	= 64,
	OFFSET_BITS	= V2_PAYLOAD_BITS - 4,	/* at TRIAL_DEPTH */
};

#define FARTHEST_GRANT (NATIVE_CREDITS + (uint64_t)INT32_MAX)

const struct target client_targets[] = {
	{ "connect.cm_header",	CONNECT, 0, IN(cm_request, cm_header),	  ANY,	      "---B" },
	{ "connect.magic",	CONNECT, 0, IN(cm_request, magic),	  AS_SENT,    "R-RR" },
	{ "connect.version",	CONNECT, 0, IN(cm_request, version),	  LAST_MINOR, "RBRR" },
	{ "connect.cid",	CONNECT, 1, IN(cm_request, cid),	  AS_SENT,    "R-RR" },
	{ "connect.cid_num",	CONNECT, 0, IN(cm_request, cid_num),	  MOST_CONNS, "RDRR" },
	{ "connect.recon_cnt",	CONNECT, 0, IN(cm_request, recon_cnt),	  ANY,	      "B--B" },
	{ "connect.path_uuid",	CONNECT, 0, IN(cm_request, path_uuid),	  ANY,	      "B--B" },
	{ "connect.sess_uuid",	CONNECT, 0, IN(cm_request, session_uuid), ANY,	      "B--B" },
	{ "connect.flags",	CONNECT, 0, IN(cm_request, flags),	  ANY,	      "R--B" },
	{ "greeting",		GREETING, 0, ITS(WHOLE),		  ANY,	      "DS-D-" },
	{ "greeting.length",	GREETING, 0, ITS(LENGTH),		  AS_SENT,    "D-DD" },
	{}
};

const struct target client_v2_targets[] = {
	{ "connect.tag",	CONNECT, 0, IN(cm_request, extension),	  ANY,	      "---B" },
	{ "info.type",		GREETING, 0, IN(v2_info_request, type),	  AS_SENT,    "--DD" },
	{ "info.name",		GREETING, 0, IN(v2_info_request, name),	LONGEST_NAME, "DBDD" },
	{ "info.reserved",	GREETING, 0, IN(v2_info_request, reserved), ANY,      "---B" },
	{ "heartbeat",		PING, 0, ITS(WHOLE),			  ANY,	      "BBBDD" },
	{ "heartbeat.type",	PING, 0, IMM_TYPE,			  V2_IMM_ACK, "DBDD" },
	{ "heartbeat.payload",	PING, 0, BITS(0, V2_PAYLOAD_BITS),	  ANY,	      "---B" },
	{ "write",		REQUEST, 0, ITS(WHOLE),			  ANY,	      "DBBBD" },
	{ "write.length",	REQUEST, 0, ITS(LENGTH),		  AS_SENT,    "D-BD" },
	{ "write.imm_type",	REQUEST, 0, IMM_TYPE,			  V2_IMM_ACK, "-DDD" },
	{ "write.id",		REQUEST, 0, BITS(OFFSET_BITS, V2_PAYLOAD_BITS), AS_SENT, "D-DD" },
	{ "write.offset",	REQUEST, 0, BITS(0, OFFSET_BITS),    TRIAL_CHUNK - 4, "DDDD" },
	{ "write.usr_len",	REQUEST, 0, V2_WRITE_HEADER(usr_len), 64 + TRIAL_USR, "BBDD" },
	{ "read.type",		REQUEST, 3, V2_READ_HEADER(type),	  AS_SENT,    "D-DD" },
	{ "read.usr_len",	REQUEST, 3, V2_READ_HEADER(usr_len),	  AS_SENT,    "B-DD" },
	{ "read.flags",		REQUEST, 3, V2_READ_HEADER(flags),	  ANY,	      "B--B" },
	{ "read.count",		REQUEST, 3, V2_READ_HEADER(count),	  AS_SENT,    "D-DD" },
	{ "read.addr",		REQUEST, 3, V2_READ_HEADER(buffer.addr),  ANY,	      "D--D" },
	{ "read.key",		REQUEST, 3, V2_READ_HEADER(buffer.key),	  ANY,	      "D--D" },
	{ "read.len",		REQUEST, 3, V2_READ_HEADER(buffer.len),	  AS_SENT,    "D-DD" },
	{}
};

const struct target client_native_targets[] = {
	{ "connect.tag",	CONNECT, 0, IN(cm_request, extension),	  ANY,	      "P--P" },
	{ "connect.protocols",	CONNECT, 0, IN(cm_request, protocols),	  0x3,	      "RBRB" },
	{ "connect.epoch",	CONNECT, 0, IN(cm_request, epoch),	  ANY,	      "B--B" },
	{ "hello.type",		GREETING, 0, HEADER(type),	      NATIVE_REPLIES, "DDDD" },
	{ "hello.records_len",	GREETING, 0, HEADER(records_len),	  AS_SENT,    "D-DD" },
	{ "hello.features",	GREETING, 0, RECORD(hello, features),	  ~1ULL,      "-B--" },
	{ "hello.client_id",	GREETING, 0, RECORD(hello, client_id),	  ANY,	      "B--B" },
	{ "hello.hostname",	GREETING, 0, RECORD(hello, hostname),	LONGEST_HOST, "BB-B" },
	{ "hello.name",		GREETING, 0, RECORD(hello, name),	LONGEST_NAME, "DBDD" },
	{ "control",		PING, 0, ITS(WHOLE),			  ANY,	      "BBBB-" },
	{ "control.length",	PING, 0, ITS(LENGTH),			  AS_SENT,    "D-DD" },
	{ "control.flags",	PING, 0, HEADER(flags),			  ANY,	      "B--D" },
	{ "control.records_len", PING, 0, HEADER(records_len),		  AS_SENT,    "--DD" },
	{ "write",		REQUEST, 0, ITS(WHOLE),			  ANY,	      "BBBB-" },
	{ "write.length",	REQUEST, 0, ITS(LENGTH),		  AS_SENT,    "D-DD" },
	{ "write.type",		REQUEST, 0, HEADER(type),	      NATIVE_REPLIES, "DDDD" },
	{ "write.header_flags",	REQUEST, 0, HEADER(flags),		  ANY,	      "---B" },
	{ "write.records_len",	REQUEST, 0, HEADER(records_len),	  AS_SENT,    "D-DD" },
	{ "write.grant",	REQUEST, 0, HEADER(grant),	      FARTHEST_GRANT, "BBBB" },
	{ "write.slot",		REQUEST, 0, RECORD(request, slot),	  AS_SENT,    "B-DD" },
	{ "write.seq",		REQUEST, 0, RECORD(request, seq),	  ANY,	      "B--B" },
	{ "write.attempt",	REQUEST, 0, RECORD(request, attempt),	  ANY,	      "B--B" },
	{ "write.len",		REQUEST, 0, RECORD(request, len),	  AS_SENT,    "D-DD" },
	{ "write.reserved",	REQUEST, 0, RECORD(request, reserved),	  ANY,	      "---B" },
	{ "read.len",		REQUEST, 1, RECORD(request, len),	  AS_SENT,    "B-DD" },
	{ "read.usr_len",	REQUEST, 1, RECORD(request, usr_len),	  AS_SENT,    "D-DD" },
	{ "pull.flags",		REQUEST, 2, RECORD(request, flags),	  0x7,	      "BBDD" },
	{ "pull.len",		REQUEST, 2, RECORD(request, len), TRIAL_CHUNK - TRIAL_USR, "DBDD" },
	{ "pull.addr",		REQUEST, 2, RECORD(request, addr),	  ANY,	      "D--D" },
	{ "pull.key",		REQUEST, 2, RECORD(request, key),	  ANY,	      "D--D" },
	{ "push.len",		REQUEST, 3, RECORD(request, len), TRIAL_CHUNK - TRIAL_USR, "DBDD" },
	{ "push.addr",		REQUEST, 3, RECORD(request, addr),	  ANY,	      "D--D" },
	{ "push.key",		REQUEST, 3, RECORD(request, key),	  ANY,	      "D--D" },
	{}
};

/*
 * A ping follows the greeting. The first reply is to a small admin read, the
 * second to a large read, and then come four at once.
 */
const struct target server_targets[] = {
	{ "reject.error",	REJECT, 0, IN(cm_response, error), 0xffff - MOST_ERRNO, "RR-R" },
	{ "reject.magic",	REJECT, 0, IN(cm_response, magic),	  ANY,	      "R--R" },
	{ "accept.magic",	ACCEPT, 0, IN(cm_response, magic),	  AS_SENT,    "D-DD" },
	{ "accept.version",	ACCEPT, 0, IN(cm_response, version),	  LAST_MINOR, "DBDD" },
	{ "accept.error",	ACCEPT, 0, IN(cm_response, error),	  AS_SENT,    "--DD" },
	{}
};

const struct target server_v2_targets[] = {
	{ "accept.queue_depth",	ACCEPT, 0, IN(cm_response, queue_depth),  AS_SENT,    "D-DD" },
	{ "accept.max_io_size",	ACCEPT, 0, IN(cm_response, max_io_size),  MOST_SIZE,  "DDDD" },
	{ "accept.max_hdr_size", ACCEPT, 0, IN(cm_response, max_hdr_size), MOST_SIZE, "DDDD" },
	{ "accept.flags",	ACCEPT, 0, IN(cm_response, flags),	  ANY,	      "D--B" },
	{ "accept.tag",		ACCEPT, 0, IN(cm_response, extension),	  ANY,	      "---B" },
	{ "info",		GREETING, 0, ITS(WHOLE),		  ANY,	      "DD-D-" },
	{ "info.length",	GREETING, 0, ITS(LENGTH),		  AS_SENT,    "D-BD" },
	{ "info.type",		GREETING, 0, IN(v2_info_response, type),  AS_SENT,    "D-DD" },
	{ "info.count",		GREETING, 0, IN(v2_info_response, count), AS_SENT,    "D-DD" },
	{ "info.reserved",	GREETING, 0, IN(v2_info_response, reserved), ANY,     "---B" },
	{ "info.addr",		GREETING, 0, DESCRIPTOR(addr),		  ANY,	      "D--D" },
	{ "info.key",		GREETING, 0, DESCRIPTOR(key),		  ANY,	      "D--D" },
	{ "info.len",		GREETING, 0, DESCRIPTOR(len),		  AS_SENT,    "D-DD" },
	{ "heartbeat",		PING, 0, ITS(WHOLE),			  ANY,	      "BBBDD" },
	{ "heartbeat.type",	PING, 0, IMM_TYPE,			  V2_IMM_ACK, "DBDD" },
	{ "data",		DATA, 1, ITS(WHOLE),			  ANY,	      "BBD-D" },
	{ "data.length",	DATA, 1, ITS(LENGTH),			  AS_SENT,    "B-DD" },
	{ "invalidation",	INVALIDATION, 1, ITS(WHOLE),		  ANY,	      "BB--D" },
	{ "invalidation.key",	INVALIDATION, 1, ITS(KEY),		  AS_SENT,    "D-DD" },
	{ "response",		REPLY, 0, ITS(WHOLE),			  ANY,	      "DS-DD" },
	{ "one-of-four",	REPLY, 2, ITS(WHOLE),			  ANY,	      "--B--" },
	{ "response.length",	REPLY, 1, ITS(LENGTH),			  AS_SENT,    "D-DD" },
	{ "response.imm_type",	REPLY, 1, IMM_TYPE,			  V2_IMM_ACK, "DDDD" },
	{ "response.errno",	REPLY, 1, BITS(V2_ID_BITS, V2_PAYLOAD_BITS), ANY,     "---B" },
	{ "response.id",	REPLY, 1, BITS(0, V2_ID_BITS),	    SERVER_DEPTH - 1, "DDDD" },
	{ "new_key.type",	REPLY, 1, IN(v2_new_key, type),		  AS_SENT,    "D-DD" },
	{ "new_key.id",		REPLY, 1, IN(v2_new_key, id),	    SERVER_DEPTH - 1, "DDDD" },
	{ "new_key.key",	REPLY, 1, IN(v2_new_key, key),		  ANY,	      "D--D" },
	{}
};

/* A depth of 65535 is good, but an emulator takes minutes to allocate as many regions. */
const struct target server_native_targets[] = {
	{ "accept.queue_depth",	ACCEPT, 0, IN(cm_response, queue_depth),  AS_SENT,    "D-B-" },
	{ "accept.max_io_size",	ACCEPT, 0, IN(cm_response, max_io_size),  MOST_SIZE,  "DBDD" },
	{ "accept.max_hdr_size", ACCEPT, 0, IN(cm_response, max_hdr_size), MOST_SIZE, "DBDD" },
	{ "accept.flags",	ACCEPT, 0, IN(cm_response, flags),	  ANY,	      "---B" },
	{ "accept.tag",		ACCEPT, 0, IN(cm_response, extension),	  ANY,	      "P--P" },
	{ "accept.protocol",	ACCEPT, 0, IN(cm_response, protocol),	  AS_SENT,    "P-DD" },
	{ "accept.reason",	ACCEPT, 0, IN(cm_response, reason),	  ANY,	      "---B" },
	{ "accept.hostname",	ACCEPT, 0, IN(cm_response, hostname),	LONGEST_HOST, "-B-B" },
	{ "reject.reason",	REJECT, 0, IN(cm_response, reason),	  ANY,	      "---R" },
	{ "welcome",		GREETING, 0, ITS(WHOLE),		  ANY,	      "DS-D-" },
	{ "welcome.length",	GREETING, 0, ITS(LENGTH),		  AS_SENT,    "D-DD" },
	{ "welcome.type",	GREETING, 0, HEADER(type),	      NATIVE_REPLIES, "DDDD" },
	{ "welcome.records_len", GREETING, 0, HEADER(records_len),	  AS_SENT,    "D-DD" },
	{ "welcome.features",	GREETING, 0, RECORD(welcome, features),	  AS_SENT,    "--DD" },
	{ "welcome.instance",	GREETING, 0, RECORD(welcome, instance),	  ANY,	      "B--B" },
	{ "welcome.reason",	GREETING, 0, RECORD(welcome, reason),	  AS_SENT,    "--DD" },
	{ "control",		PING, 0, ITS(WHOLE),			  ANY,	      "BBBB-" },
	{ "control.length",	PING, 0, ITS(LENGTH),			  AS_SENT,    "D-DD" },
	{ "control.flags",	PING, 0, HEADER(flags),			  ANY,	      "B--D" },
	{ "data",		DATA, 0, ITS(WHOLE),			  ANY,	      "BBD-D" },
	{ "data.length",	DATA, 0, ITS(LENGTH),			  AS_SENT,    "B-DD" },
	{ "reply",		REPLY, 0, ITS(WHOLE),			  ANY,	      "DS-D-" },
	{ "one-of-four",	REPLY, 2, ITS(WHOLE),			  ANY,	      "--B--" },
	{ "reply.length",	REPLY, 0, ITS(LENGTH),			  AS_SENT,    "D-DD" },
	{ "reply.type",		REPLY, 0, HEADER(type),			  AS_SENT,    "D-DD" },
	{ "reply.header_flags",	REPLY, 0, HEADER(flags),		  ANY,	      "---B" },
	{ "reply.records_len",	REPLY, 0, HEADER(records_len),		  AS_SENT,    "D-DD" },
	{ "reply.grant",	REPLY, 0, HEADER(grant),	      FARTHEST_GRANT, "BBBB" },
	{ "reply.slot",		REPLY, 0, RECORD(reply, slot),	    SERVER_DEPTH - 1, "DDDD" },
	{ "reply.seq",		REPLY, 0, RECORD(reply, seq),		  AS_SENT,    "D-DD" },
	{ "reply.attempt",	REPLY, 0, RECORD(reply, attempt),	  AS_SENT,    "--DD" },
	{ "reply.inline_len",	REPLY, 0, RECORD(reply, inline_len),	  AS_SENT,    "D-DD" },
	{ "pushed",		REPLY, 1, ITS(WHOLE),			  ANY,	      "----B" },
	{ "pushed.errno",	REPLY, 1, RECORD(reply, error),		  MOST_ERRNO, "-BDD" },
	{ "pushed.key",		REPLY, 1, ITS(KEY),			  AS_SENT,    "D-DD" },
	{}
};
