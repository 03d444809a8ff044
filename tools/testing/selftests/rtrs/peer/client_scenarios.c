// SPDX-License-Identifier: GPL-2.0
/* The client's scenarios that are the same in both protocols. */
#include <string.h>

#include "faults.h"
#include "peer.h"
#include "protocol.h"
#include "rnbd.h"

static void wrong_magic(struct path *path)
{
	path->connect.magic++;
}

static void cid_out_of_range(struct path *path)
{
	path->connect.cid = path->connect.cid_num;
}

static void unknown_session(struct path *path)
{
	other_session(path);
	path->connect.flags = 0;
}

static void duplicate_path(struct path *path)
{
	path->address = path->sibling->address;
}

static void stale_attempt(struct path *path)
{
	duplicate_path(path);
	path->connect = path->sibling->connect;
	path->connect.recon_cnt--;
}

static void send_request(struct path *path)
{
	struct request req = rnbd_greeting(path);

	path->protocol->submit(&req);
}

/* A server's queue pairs take their count of transport retries from the client. */
static void allow_no_retry(struct path *path)
{
	path->param.retry_count = 0;
}

/* The server's next heartbeat then gets no acknowledgment. */
static void go_deaf(struct path *path)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	expect(!ibv_modify_qp(path->conns[0].id->qp, &attr, IBV_QP_STATE));
}

const struct scenario client_scenarios[] = {
	{ "correct",		HARMLESS,	NULL,			rnbd_exchange },
	{ "wrong-magic",	AT_CONNECT,	wrong_magic,		NULL },
	{ "cid-out-of-range",	AT_CONNECT,	cid_out_of_range,	NULL },
	{ "unknown-session",	AT_CONNECT,	unknown_session,	NULL },
	{ "duplicate-path",	AT_CONNECT,	duplicate_path,		NULL },
	{ "stale-attempt",	AT_CONNECT,	stale_attempt,		NULL },
	{ "oversized-send",	WHEN_UP,	NULL,			send_oversized },
	{ "no-receives",	WHEN_UP,	starve,			send_request },
	{ "no-acks",		WHEN_UP,	allow_no_retry,		go_deaf },
	{}
};
