// SPDX-License-Identifier: GPL-2.0
/* The client's scenarios in protocol v2.0. */
#include "faults.h"
#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

static void bad_name(struct path *path)
{
	v2_send_name(path, "a/b");
}

static void same_name(struct path *path)
{
	v2_send_name(path, path->options->session);
}

static void short_info(struct path *path)
{
	struct v2_info_request info = { .type = V2_INFO_REQUEST, .name = "short" };

	conn_send(path->conns, &info, sizeof(info) / 2);
}

static void bad_key(struct path *path)
{
	struct request req = rnbd_greeting(path);

	path->chunks[req.slot].key = BAD_KEY(path->chunks[req.slot].key);
	v2_protocol.submit(&req);
}

/* Only a depth that is no power of two leaves room for such an id. */
static void id_out_of_range(struct path *path)
{
	uint32_t imm = v2_request_imm(path, path->response.queue_depth, 0);

	expect(imm >> V2_PAYLOAD_BITS == V2_IMM_REQUEST);
	v2_signal(io_conn(path), imm);
}

static void offset_out_of_range(struct path *path)
{
	v2_signal(io_conn(path), v2_request_imm(path, 0, path->chunks[0].len));
}

static void header_past_end(struct path *path)
{
	struct v2_header header = { .type = V2_READ };
	uint32_t len = sizeof(header.type) + sizeof(header.usr_len);
	uint32_t offset = path->chunks[0].len - len;

	v2_write_chunk(io_conn(path), 0, offset, &header, len, offset);
}

static void send_header(struct path *path, struct v2_header header)
{
	v2_write_chunk(io_conn(path), 0, 0, &header, sizeof(header), 0);
}

static void unknown_type(struct path *path)
{
	send_header(path, (struct v2_header){ .type = V2_NEW_KEY });
}

static void user_message_too_long(struct path *path)
{
	send_header(path, (struct v2_header){ .type = V2_WRITE, .usr_len = 1 });
}

static void two_descriptors(struct path *path)
{
	send_header(path, (struct v2_header){ .type = V2_READ, .count = 2 });
}

static void read_too_long(struct path *path)
{
	send_header(path, (struct v2_header){
		.type = V2_READ, .count = 1, .buffer.len = path->chunks[0].len + 1
	});
}

/* The repeat carries no bytes, as the chunk's key may have been revoked. */
static void id_in_flight(struct path *path)
{
	struct request req = rnbd_start_read(path);

	v2_signal(req.conn, v2_request_imm(path, req.slot, req.len + req.usr_len));
}

const struct scenario client_v2_scenarios[] = {
	{ "bad-name",			AT_HANDSHAKE,	other_session,	bad_name },
	{ "name-in-use",		AT_HANDSHAKE,	other_session,	same_name },
	{ "short-info",			AT_HANDSHAKE,	NULL,		short_info },
	{ "bad-key",			WHEN_UP,	NULL,		bad_key },
	{ "id-out-of-range",		WHEN_UP,	NULL,		id_out_of_range },
	{ "offset-out-of-range",	WHEN_UP,	NULL,		offset_out_of_range },
	{ "header-past-end",		WHEN_UP,	NULL,		header_past_end },
	{ "unknown-type",		WHEN_UP,	NULL,		unknown_type },
	{ "unknown-immediate",		WHEN_UP,	NULL,		v2_unknown_immediate },
	{ "user-message-too-long",	WHEN_UP,	NULL,		user_message_too_long },
	{ "two-descriptors",		WHEN_UP,	NULL,		two_descriptors },
	{ "read-too-long",		WHEN_UP,	NULL,		read_too_long },
	{ "id-in-flight",		WHEN_UP,	NULL,		id_in_flight },
	{}
};
