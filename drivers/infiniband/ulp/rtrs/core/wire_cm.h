/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The private data of the RDMA CM's request, accept and reject.
 *
 * The layout is mainline's. Bytes that mainline reserves and ignores carry an
 * extension, marked by a tag, through which the two ends choose a protocol.
 */
#ifndef RTRS_CORE_WIRE_CM_H
#define RTRS_CORE_WIRE_CM_H

#include <linux/build_bug.h>
#include <linux/uuid.h>

#include "diag/reason.h"
#include "limits.h"
#include "protocol.h"

#define RTRS_CM_MAGIC		0x1bbd
#define RTRS_CM_VERSION		0x0200
#define RTRS_CM_MAJOR		GENMASK(15, 8)
#define RTRS_CM_EXT_TAG		0x9e52
#define RTRS_CM_SIZE		56

/* Flags of a request. */
#define RTRS_CM_FIRST_CONN	BIT(0)
#define RTRS_CM_IS_FETCH_CONN	BIT(1)
#define RTRS_CM_CHUNK_ORDER	GENMASK(4, 2)	/* the least chunk is 8 KiB shifted by this */
#define RTRS_CM_ON_DEMAND	BIT(5)	/* offered on connection 0; on others, a ticket */
#define RTRS_CM_FIRST_CONN_BE	BIT(7)	/* where a big-endian mainline client puts it */

#define RTRS_CM_MIN_CHUNK	SZ_8K
#define RTRS_CM_MAX_CHUNK	SZ_1M

/* Flags of an accept. The others are the protocol's own. */
#define RTRS_CM_MAKE_FETCH_CONN	BIT(2)
#define RTRS_CM_TAKES_LARGE	BIT(3)

struct rtrs_wire_connect {
	u8	cm_version;
	u8	ip_version;
	__le16	magic;
	__le16	version;
	__le16	cid;
	__le16	cid_num;
	__le16	recon_cnt;
	uuid_t	path_uuid;
	uuid_t	sess_uuid;
	u8	flags;
	__le16	ext_tag;
	u8	ext_protocols;
	__le64	ext_epoch;
} __packed;
static_assert(sizeof(struct rtrs_wire_connect) == RTRS_CM_SIZE);

struct rtrs_wire_response {
	__le16	magic;
	__le16	version;
	__le16	errno;
	__le16	queue_depth;
	__le32	max_io_size;
	__le32	max_hdr_size;
	__le32	flags;
	__le16	ext_tag;
	u8	ext_protocol;
	u8	ext_reason;
	__le16	ext_conns;
	u8	reserved[30];
	char	ext_hostname[RTRS_HOSTNAME_SIZE - 1];
} __packed;
static_assert(offsetof(struct rtrs_wire_response, ext_hostname) == RTRS_CM_SIZE);

/**
 * struct rtrs_connect - a connect request
 * @path_uuid: names the path, across reconnects; or is a ticket, see @on_demand
 * @sess_uuid: names the session
 * @epoch: the session's incarnation; 0 unless @extended
 * @protocols: the set that the client offers
 * @least_chunk_size: that the session's user counts on; 0 for any. It travels as a power
 *	of two, of at most %RTRS_CM_MAX_CHUNK.
 * @cid: this connection: below @cid_num, or equal to it for the fetch connection
 * @cid_num: the connections of the path
 * @recon_cnt: counts the path's attempts
 * @first_conn: the server may create the session
 * @extended: the client is one of ours
 * @on_demand: on connection 0, the client can make the others after the handshake. Any
 *	other is such a one, and has a &struct rtrs_wire_ticket for its @path_uuid.
 */
struct rtrs_connect {
	uuid_t path_uuid;
	uuid_t sess_uuid;
	u64 epoch;
	unsigned int protocols;
	u32 least_chunk_size;
	u16 cid;
	u16 cid_num;
	u16 recon_cnt;
	bool first_conn;
	bool extended;
	bool on_demand;
};

/**
 * struct rtrs_accept - the terms on which a server accepts
 * @protocol: the one it chose
 * @queue_depth: the number of tags
 * @max_io_size: the most data in a request
 * @max_hdr_size: the most that a user message and its header may take
 * @options: the protocol's own flags
 * @conns: how many connections the path may have, on demand; 0 if it needs all at once
 * @fetch_conn: the server would like a connection for its RDMA reads alone
 * @large: the server takes large requests
 * @extended: both ends are ours
 * @hostname: the server's, when decoded and @extended
 */
struct rtrs_accept {
	u8 protocol;
	u16 queue_depth;
	u32 max_io_size;
	u32 max_hdr_size;
	u32 options;
	u16 conns;
	bool fetch_conn;
	bool large;
	bool extended;
	char hostname[RTRS_HOSTNAME_SIZE];
};

/* Decoders, here and in the other codecs, return NULL or what is wrong, in words. */
void rtrs_connect_encode(struct rtrs_wire_connect *wire, const struct rtrs_connect *req);
const char *rtrs_connect_decode(struct rtrs_connect *req, const void *data, size_t len);
size_t rtrs_accept_encode(struct rtrs_wire_response *wire, const struct rtrs_accept *accept);
const char *rtrs_accept_decode(struct rtrs_accept *accept, const void *data, size_t len);
size_t rtrs_reject_encode(struct rtrs_wire_response *wire, int err, enum rtrs_reason reason);
int rtrs_reject_decode(unsigned int *reason, const void *data, size_t len);

#endif /* RTRS_CORE_WIRE_CM_H */
