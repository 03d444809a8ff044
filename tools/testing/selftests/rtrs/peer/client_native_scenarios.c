// SPDX-License-Identifier: GPL-2.0
/* The client's scenarios in the native protocol. */
#include "faults.h"
#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

static void unknown_protocol(struct path *path)
{
	other_session(path);
	path->connect.protocols = 0x80;
}

static void older_epoch(struct path *path)
{
	path->connect.epoch--;
}

static void bad_name(struct path *path)
{
	native_send_hello(path, "a/b");
}

static void same_name(struct path *path)
{
	native_send_hello(path, path->options->session);
}

static void send_record(struct path *path, struct native_request record)
{
	native_send(io_conn(path), NATIVE_REQUESTS, &record, sizeof(record), 0);
}

static void empty_request(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1 });
}

/* The server fails to fetch the data, so the request never runs. */
static void bad_key(struct path *path)
{
	send_record(path, (struct native_request){
		.seq = 1, .flags = NATIVE_WRITE | NATIVE_REGION, .len = MAX_DATA,
		.key = BAD_KEY(path->mr->rkey),
	});
}

static void slot_out_of_range(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1, .slot = path->response.queue_depth });
}

static void unknown_flag(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1, .flags = 0x8000 });
}

static void inline_too_long(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1, .len = NATIVE_LONG_INLINE_MAX + 1 });
}

static void region_too_long(struct path *path)
{
	send_record(path, (struct native_request){
		.seq = 1, .flags = NATIVE_REGION, .len = NATIVE_LARGE_MAX + 1,
	});
}

static void admin_too_long(struct path *path)
{
	send_record(path, (struct native_request){
		.seq = 1, .flags = NATIVE_REGION | NATIVE_ADMIN,
		.len = path->response.max_io_size + path->response.max_hdr_size + 1,
	});
}

static void data_missing(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1, .flags = NATIVE_WRITE, .len = 1 });
}

static void user_message_missing(struct path *path)
{
	send_record(path, (struct native_request){ .seq = 1, .usr_len = 1 });
}

static void reply_to_server(struct path *path)
{
	struct native_reply reply = { .seq = 1 };

	native_send(io_conn(path), NATIVE_REPLIES, &reply, sizeof(reply), 0);
}

static void slot_in_flight(struct path *path)
{
	struct request req = rnbd_start_read(path);

	req.seq++;
	native_protocol.submit(&req);
}

/*
 * The server must drop these two copies. Were it to answer one, that answer
 * would come in place of the next request's.
 */
static void stale_copies(struct path *path)
{
	struct request older = rnbd_greeting(path), latest = rnbd_greeting(path);

	rnbd_call(&latest);
	native_protocol.submit(&older);
	native_protocol.submit(&latest);
}

static void next_attempt(struct path *path)
{
	struct request req = rnbd_greeting(path);

	rnbd_call(&req);
	req.attempt++;
	rnbd_call(&req);
}

const struct scenario client_native_scenarios[] = {
	{ "stale-copies",	  HARMLESS,	NULL,			stale_copies },
	{ "next-attempt",	  HARMLESS,	NULL,			next_attempt },
	{ "unknown-protocol",	  AT_CONNECT,	unknown_protocol,	NULL },
	{ "older-epoch",	  AT_HANDSHAKE,	older_epoch,		same_name },
	{ "bad-name",		  AT_HANDSHAKE,	other_session,		bad_name },
	{ "name-in-use",	  AT_HANDSHAKE,	other_session,		same_name },
	{ "request-before-hello", AT_HANDSHAKE,	NULL,			empty_request },
	{ "second-hello",	  WHEN_UP,	NULL,			same_name },
	{ "bad-key",		  WHEN_UP,	NULL,			bad_key },
	{ "short-message",	  WHEN_UP,	NULL,			native_short_message },
	{ "unknown-type",	  WHEN_UP,	NULL,			native_unknown_type },
	{ "records-past-end",	  WHEN_UP,	NULL,			native_records_past_end },
	{ "exceed-credits",	  WHEN_UP,	NULL,			native_exceed_credits },
	{ "slot-out-of-range",	  WHEN_UP,	NULL,			slot_out_of_range },
	{ "unknown-flag",	  WHEN_UP,	NULL,			unknown_flag },
	{ "inline-too-long",	  WHEN_UP,	NULL,			inline_too_long },
	{ "region-too-long",	  WHEN_UP,	NULL,			region_too_long },
	{ "admin-too-long",	  WHEN_UP,	NULL,			admin_too_long },
	{ "data-missing",	  WHEN_UP,	NULL,			data_missing },
	{ "user-message-missing", WHEN_UP,	NULL,			user_message_missing },
	{ "reply-to-server",	  WHEN_UP,	NULL,			reply_to_server },
	{ "slot-in-flight",	  WHEN_UP,	NULL,			slot_in_flight },
	{}
};
