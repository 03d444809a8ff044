// SPDX-License-Identifier: GPL-2.0
/* The codec of the connect messages: bytes to checked structures, and back. */
#include <linux/bitfield.h>
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/log2.h>

#include "text.h"
#include "wire_cm.h"

/* Far above what any server can allocate, and far below an overflow. */
#define RTRS_CM_MAX_SIZE SZ_256M

static const char *rtrs_cm_check(__le16 magic, __le16 version)
{
	if (le16_to_cpu(magic) != RTRS_CM_MAGIC)
		return "wrong magic number";
	if (le16_get_bits(version, RTRS_CM_MAJOR) != FIELD_GET(RTRS_CM_MAJOR, RTRS_CM_VERSION))
		return "unknown major version";
	return NULL;
}

void rtrs_connect_encode(struct rtrs_wire_connect *wire, const struct rtrs_connect *req)
{
	u32 chunk = clamp_t(u32, req->least_chunk_size, RTRS_CM_MIN_CHUNK, RTRS_CM_MAX_CHUNK);

	*wire = (struct rtrs_wire_connect){
		.magic		= cpu_to_le16(RTRS_CM_MAGIC),
		.version	= cpu_to_le16(RTRS_CM_VERSION),
		.cid		= cpu_to_le16(req->cid),
		.cid_num	= cpu_to_le16(req->cid_num),
		.recon_cnt	= cpu_to_le16(req->recon_cnt),
		.path_uuid	= req->path_uuid,
		.sess_uuid	= req->sess_uuid,
		.flags		= req->first_conn ? RTRS_CM_FIRST_CONN | RTRS_CM_FIRST_CONN_BE : 0,
		.ext_tag	= cpu_to_le16(RTRS_CM_EXT_TAG),
		.ext_protocols	= req->protocols,
		.ext_epoch	= cpu_to_le64(req->epoch),
	};
	wire->flags |= FIELD_PREP(RTRS_CM_CHUNK_ORDER,
				  order_base_2(chunk) - ilog2(RTRS_CM_MIN_CHUNK));
	if (req->cid == req->cid_num)
		wire->flags |= RTRS_CM_IS_FETCH_CONN;
	if (req->on_demand)
		wire->flags |= RTRS_CM_ON_DEMAND;
}
EXPORT_SYMBOL_GPL(rtrs_connect_encode);

const char *rtrs_connect_decode(struct rtrs_connect *req, const void *data, size_t len)
{
	const struct rtrs_wire_connect *wire = data;
	const char *wrong;
	bool fetch;

	if (len < RTRS_CM_SIZE)
		return "connect request too short";
	wrong = rtrs_cm_check(wire->magic, wire->version);
	if (wrong)
		return wrong;

	*req = (struct rtrs_connect){
		.path_uuid	= wire->path_uuid,
		.sess_uuid	= wire->sess_uuid,
		.protocols	= BIT(RTRS_PLAIN_PROTOCOL),
		.cid		= le16_to_cpu(wire->cid),
		.cid_num	= le16_to_cpu(wire->cid_num),
		.recon_cnt	= le16_to_cpu(wire->recon_cnt),
		.first_conn	= wire->flags & (RTRS_CM_FIRST_CONN | RTRS_CM_FIRST_CONN_BE),
		.extended	= le16_to_cpu(wire->ext_tag) == RTRS_CM_EXT_TAG,
	};
	if (req->extended) {
		req->protocols = wire->ext_protocols & RTRS_ALL_PROTOCOLS;
		req->epoch = le64_to_cpu(wire->ext_epoch);
		req->on_demand = wire->flags & RTRS_CM_ON_DEMAND;
		if (wire->flags & RTRS_CM_CHUNK_ORDER)
			req->least_chunk_size =
				RTRS_CM_MIN_CHUNK << FIELD_GET(RTRS_CM_CHUNK_ORDER, wire->flags);
	}
	fetch = req->extended && (wire->flags & RTRS_CM_IS_FETCH_CONN);
	if (!req->cid_num || req->cid_num > RTRS_MAX_CONNS || req->cid >= req->cid_num + fetch)
		return "connection number out of range";
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_connect_decode);

/* Returns how many bytes to send. */
size_t rtrs_accept_encode(struct rtrs_wire_response *wire, const struct rtrs_accept *accept)
{
	*wire = (struct rtrs_wire_response){
		.magic		= cpu_to_le16(RTRS_CM_MAGIC),
		.version	= cpu_to_le16(RTRS_CM_VERSION),
		.queue_depth	= cpu_to_le16(accept->queue_depth),
		.max_io_size	= cpu_to_le32(accept->max_io_size),
		.max_hdr_size	= cpu_to_le32(accept->max_hdr_size),
		.flags		= cpu_to_le32(accept->options),
	};
	if (!accept->extended)
		return RTRS_CM_SIZE;

	wire->ext_tag = cpu_to_le16(RTRS_CM_EXT_TAG);
	wire->ext_protocol = accept->protocol;
	wire->ext_conns = cpu_to_le16(accept->conns);
	if (accept->fetch_conn)
		wire->flags |= cpu_to_le32(RTRS_CM_MAKE_FETCH_CONN);
	if (accept->large)
		wire->flags |= cpu_to_le32(RTRS_CM_TAKES_LARGE);
	rtrs_hostname_encode(wire->ext_hostname);
	return sizeof(*wire);
}
EXPORT_SYMBOL_GPL(rtrs_accept_encode);

const char *rtrs_accept_decode(struct rtrs_accept *accept, const void *data, size_t len)
{
	const struct rtrs_wire_response *wire = data;
	const char *wrong;

	if (len < RTRS_CM_SIZE)
		return "connect response too short";
	wrong = rtrs_cm_check(wire->magic, wire->version);
	if (wrong)
		return wrong;
	if (wire->errno)
		return "accepted with an error";

	*accept = (struct rtrs_accept){
		.protocol	= RTRS_PLAIN_PROTOCOL,
		.queue_depth	= le16_to_cpu(wire->queue_depth),
		.max_io_size	= le32_to_cpu(wire->max_io_size),
		.max_hdr_size	= le32_to_cpu(wire->max_hdr_size),
		.options	= le32_to_cpu(wire->flags) &
				  ~(RTRS_CM_MAKE_FETCH_CONN | RTRS_CM_TAKES_LARGE),
		.extended	= le16_to_cpu(wire->ext_tag) == RTRS_CM_EXT_TAG,
	};
	if (!accept->queue_depth)
		return "queue depth of zero";
	if (!accept->max_io_size || accept->max_io_size > RTRS_CM_MAX_SIZE ||
	    !accept->max_hdr_size || accept->max_hdr_size > RTRS_CM_MAX_SIZE)
		return "request size out of range";
	if (!accept->extended)
		return NULL;

	if (len < sizeof(*wire) || wire->ext_protocol > __fls(RTRS_ALL_PROTOCOLS))
		return "malformed extension";
	accept->protocol = wire->ext_protocol;
	accept->conns = le16_to_cpu(wire->ext_conns);
	accept->fetch_conn = le32_to_cpu(wire->flags) & RTRS_CM_MAKE_FETCH_CONN;
	accept->large = le32_to_cpu(wire->flags) & RTRS_CM_TAKES_LARGE;
	rtrs_hostname_decode(accept->hostname, wire->ext_hostname);
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_accept_decode);

/* Returns how many bytes to send. */
size_t rtrs_reject_encode(struct rtrs_wire_response *wire, int err, enum rtrs_reason reason)
{
	*wire = (struct rtrs_wire_response){
		.magic		= cpu_to_le16(RTRS_CM_MAGIC),
		.version	= cpu_to_le16(RTRS_CM_VERSION),
		.errno		= cpu_to_le16(err),
		.ext_tag	= cpu_to_le16(RTRS_CM_EXT_TAG),
		.ext_reason	= reason,
	};
	return RTRS_CM_SIZE;
}
EXPORT_SYMBOL_GPL(rtrs_reject_encode);

/* Returns a negative errno, whatever the bytes. @reason is the server's, or none. */
int rtrs_reject_decode(unsigned int *reason, const void *data, size_t len)
{
	const struct rtrs_wire_response *wire = data;
	int err;

	*reason = RTRS_REASON_NONE;
	if (len < RTRS_CM_SIZE || rtrs_cm_check(wire->magic, wire->version))
		return -ECONNRESET;

	if (le16_to_cpu(wire->ext_tag) == RTRS_CM_EXT_TAG)
		*reason = wire->ext_reason;
	err = (s16)le16_to_cpu(wire->errno);
	return err < 0 && err >= -RTRS_MAX_ERRNO ? err : -ECONNRESET;
}
EXPORT_SYMBOL_GPL(rtrs_reject_decode);
