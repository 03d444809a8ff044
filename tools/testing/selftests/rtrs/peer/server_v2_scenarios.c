// SPDX-License-Identifier: GPL-2.0
/* The server's scenarios in protocol v2.0. */
#include "faults.h"
#include "peer.h"
#include "protocol.h"

static void descriptors_missing(struct path *path)
{
	v2_take_name(path);
	v2_send_chunks(path, SERVER_DEPTH, v2_own_chunks(path));
}

static void too_many_chunks(struct path *path)
{
	struct v2_descriptor chunks = v2_own_chunks(path);

	chunks.len += CHUNK_SIZE;
	v2_take_name(path);
	v2_send_chunks(path, 1, chunks);
}

/* The path comes up, and fails at its first request. */
static void bad_key(struct path *path)
{
	struct v2_descriptor chunks = v2_own_chunks(path);

	chunks.key = BAD_KEY(chunks.key);
	v2_take_name(path);
	v2_send_chunks(path, 1, chunks);
}

static void respond(struct path *path, uint16_t id, uint16_t type, uint16_t key_id)
{
	v2_respond(path->request.conn, v2_imm(V2_IMM_RESPONSE, id),
		   (struct v2_new_key){ type, key_id, path->mr->rkey });
}

static uint16_t idle_id(const struct path *path)
{
	return (path->request.slot + 1) % SERVER_DEPTH;
}

static void id_out_of_range(struct path *path)
{
	respond(path, SERVER_DEPTH, V2_NEW_KEY, SERVER_DEPTH);
}

static void id_idle(struct path *path)
{
	respond(path, idle_id(path), V2_NEW_KEY, idle_id(path));
}

static void unknown_type(struct path *path)
{
	respond(path, path->request.slot, V2_READ, path->request.slot);
}

static void key_for_other_id(struct path *path)
{
	respond(path, path->request.slot, V2_NEW_KEY, idle_id(path));
}

static void key_missing(struct path *path)
{
	v2_signal(path->request.conn, v2_imm(V2_IMM_RESPONSE, path->request.slot));
}

const struct scenario server_v2_scenarios[] = {
	{ "descriptors-missing", AT_HANDSHAKE,	NULL,	descriptors_missing },
	{ "too-many-chunks",	 AT_HANDSHAKE,	NULL,	too_many_chunks },
	{ "bad-key",		 AT_HANDSHAKE,	NULL,	bad_key },
	{ "id-out-of-range",	 WHEN_UP,	NULL,	id_out_of_range },
	{ "id-idle",		 WHEN_UP,	NULL,	id_idle },
	{ "unknown-type",	 WHEN_UP,	NULL,	unknown_type },
	{ "unknown-immediate",	 WHEN_UP,	NULL,	v2_unknown_immediate },
	{ "key-for-other-id",	 WHEN_UP,	NULL,	key_for_other_id },
	{ "key-missing",	 WHEN_UP,	NULL,	key_missing },
	{}
};
