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

/* Another path with the same addresses, which has not shaken hands either. */
static struct path *connect_twin(const struct path *path)
{
	struct path *twin = path_new(path->options);

	memcpy(twin->connect.session_uuid, path->connect.session_uuid,
	       sizeof(twin->connect.session_uuid));
	expect(path_connect(twin));
	return twin;
}

/* The twin comes up first, and so keeps the addresses. */
static void be_overtaken(struct path *path)
{
	struct path *twin = connect_twin(path);

	twin->protocol->introduce(twin);

	misleading = true;
	expect(!path->protocol->introduce(path));
	misleading = false;
	rnbd_greet(twin);
}

/* The twin connects anew at a third address, for which the session must have no room. */
static void move_twin(struct path *path)
{
	struct path *twin = connect_twin(path), *moved = path_new(path->options);

	moved->connect = twin->connect;
	moved->connect.recon_cnt++;
	moved->address = path->options->spare_address;
	expect(!path_connect(moved));
	path_hang_up(twin);
	path_hang_up(path);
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
	{ "overtaken",		AT_HANDSHAKE,	NULL,			be_overtaken },
	{ "twin-moves",		AT_HANDSHAKE,	NULL,			move_twin },
	{ "oversized-send",	WHEN_UP,	NULL,			send_oversized },
	{ "no-receives",	WHEN_UP,	starve,			send_request },
	{ "no-acks",		WHEN_UP,	allow_no_retry,		go_deaf },
	{}
};
