// SPDX-License-Identifier: GPL-2.0
/* The server's scenarios in the native protocol. */
#include "faults.h"
#include "peer.h"
#include "protocol.h"

static void send_welcome(struct path *path, struct native_welcome welcome)
{
	native_take_hello(path);
	native_send(path->conns, NATIVE_WELCOME, &welcome, sizeof(welcome), 0);
}

static void unknown_feature(struct path *path)
{
	send_welcome(path, (struct native_welcome){ .features = 1ULL << 63 });
}

static void other_instance(struct path *path)
{
	send_welcome(path, (struct native_welcome){ .instance = UINT64_MAX });
}

static void bad_key(struct path *path)
{
	path->request.key = BAD_KEY(path->request.key);
	native_send_reply(&path->request, native_reply_to(&path->request));
}

static void slot_out_of_range(struct path *path)
{
	path->request.slot = SERVER_DEPTH;
	native_protocol.answer(&path->request);
}

static void slot_idle(struct path *path)
{
	path->request.slot = (path->request.slot + 1) % SERVER_DEPTH;
	native_protocol.answer(&path->request);
}

static void other_sequence(struct path *path)
{
	path->request.seq++;
	native_protocol.answer(&path->request);
}

static void other_attempt(struct path *path)
{
	path->request.attempt++;
	native_protocol.answer(&path->request);
}

static void other_connection(struct path *path)
{
	path->request.conn = path->conns;
	native_protocol.answer(&path->request);
}

static void errno_out_of_range(struct path *path)
{
	struct native_reply reply = native_reply_to(&path->request);

	reply.error = UINT16_MAX;
	native_send_reply(&path->request, reply);
}

static void data_unasked(struct path *path)
{
	struct native_reply reply = native_reply_to(&path->request);

	reply.inline_len = NATIVE_INLINE_MAX;
	native_send_reply(&path->request, reply);
}

static void request_to_client(struct path *path)
{
	struct native_request record = { .seq = 1 };

	native_send(io_conn(path), NATIVE_REQUESTS, &record, sizeof(record), 0);
}

const struct scenario server_native_scenarios[] = {
	{ "unknown-feature",	AT_HANDSHAKE,	NULL,	unknown_feature },
	{ "other-instance",	AT_HANDSHAKE,	NULL,	other_instance },
	{ "bad-key",		WHEN_UP,	NULL,	bad_key },
	{ "short-message",	WHEN_UP,	NULL,	native_short_message },
	{ "unknown-type",	WHEN_UP,	NULL,	native_unknown_type },
	{ "records-past-end",	WHEN_UP,	NULL,	native_records_past_end },
	{ "exceed-credits",	WHEN_UP,	NULL,	native_exceed_credits },
	{ "slot-out-of-range",	WHEN_UP,	NULL,	slot_out_of_range },
	{ "slot-idle",		WHEN_UP,	NULL,	slot_idle },
	{ "other-sequence",	WHEN_UP,	NULL,	other_sequence },
	{ "other-attempt",	WHEN_UP,	NULL,	other_attempt },
	{ "other-connection",	WHEN_UP,	NULL,	other_connection },
	{ "errno-out-of-range",	WHEN_UP,	NULL,	errno_out_of_range },
	{ "data-unasked",	WHEN_UP,	NULL,	data_unasked },
	{ "request-to-client",	WHEN_UP,	NULL,	request_to_client },
	{}
};
