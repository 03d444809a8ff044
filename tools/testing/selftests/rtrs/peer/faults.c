// SPDX-License-Identifier: GPL-2.0
/* The faults that more than one table of scenarios uses. */
#include "faults.h"
#include "protocol.h"

enum { UNKNOWN_TYPE = 7, FLOOD = 1000 };

/* The count of RNR retries that one end names is the one that the other end uses. */
void starve(struct path *path)
{
	path->starved = true;
	path->param.rnr_retry_count = 0;
}

void other_session(struct path *path)
{
	path_new_uuid(path->connect.session_uuid);
}

void send_oversized(struct path *path)
{
	conn_send(io_conn(path), NULL, NATIVE_MESSAGE_MAX + 1);
}

void v2_unknown_immediate(struct path *path)
{
	v2_signal(io_conn(path), v2_imm(UNKNOWN_TYPE, 0));
}

void native_short_message(struct path *path)
{
	struct native_header header = { .type = NATIVE_CONTROL };

	conn_send(io_conn(path), &header, sizeof(header) - 1);
}

void native_unknown_type(struct path *path)
{
	native_send(io_conn(path), UNKNOWN_TYPE, "", 0, 0);
}

void native_records_past_end(struct path *path)
{
	struct native_header header = {
		.type = path->sibling ? NATIVE_REQUESTS : NATIVE_REPLIES,
		.records_len = UINT16_MAX, .grant = io_conn(path)->granted,
	};

	conn_send(io_conn(path), &header, sizeof(header));
}

/* These messages grant nothing, so the other end soon cannot send a grant of its own. */
void native_exceed_credits(struct path *path)
{
	struct native_header header = { .type = NATIVE_CONTROL, .grant = io_conn(path)->granted };
	unsigned int sent = 0;

	while (conn_send(io_conn(path), &header, sizeof(header)))
		expect(++sent < FLOOD);
}
