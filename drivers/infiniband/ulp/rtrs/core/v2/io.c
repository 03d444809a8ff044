// SPDX-License-Identifier: GPL-2.0
/* The heartbeats of v2.0. The caller holds the connection's lock. */
#include "io.h"

static void rtrs_v2_pay(struct rtrs_conn *conn, bool *owed, enum rtrs_v2_imm_type type)
{
	struct ib_rdma_wr wr = rtrs_v2_imm_wr(rtrs_v2_imm(type, 0));
	struct rtrs_post post = {};

	if (!*owed || !rtrs_send_room(conn, 1))
		return;
	*owed = false;
	rtrs_post_add(&post, &wr.wr);
	rtrs_send_post(conn, &post);
}

void __rtrs_v2_send_heartbeats(struct rtrs_conn *conn)
{
	rtrs_v2_pay(conn, &conn->owes_pong, RTRS_V2_IMM_HEARTBEAT_ACK);
	rtrs_v2_pay(conn, &conn->owes_ping, RTRS_V2_IMM_HEARTBEAT);
}
EXPORT_SYMBOL_GPL(__rtrs_v2_send_heartbeats);

/* For immediate data that is no request or response. Returns NULL or what is wrong. */
const char *rtrs_v2_receive_heartbeat(struct rtrs_conn *conn, __be32 imm)
{
	unsigned int type = rtrs_v2_imm_type(imm);

	if (type != RTRS_V2_IMM_HEARTBEAT && type != RTRS_V2_IMM_HEARTBEAT_ACK)
		return "unknown type of immediate data";
	if (conn->cid)
		return "heartbeat on an I/O connection";

	if (type == RTRS_V2_IMM_HEARTBEAT)
		rtrs_heartbeat_ping_received(conn);
	else
		rtrs_heartbeat_pong_received(conn);
	return NULL;
}
EXPORT_SYMBOL_GPL(rtrs_v2_receive_heartbeat);
