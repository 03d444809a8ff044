// SPDX-License-Identifier: GPL-2.0
/* The heartbeats of v2.0. The caller holds the connection's lock. */
#include "io.h"

/* Returns whether it has sent something. */
static bool rtrs_v2_pay(struct rtrs_conn *conn, bool *owed, __be32 imm)
{
	struct ib_rdma_wr wr = rtrs_v2_imm_wr(imm);
	struct rtrs_post post = {};

	if (!*owed || !rtrs_send_room(conn, 1))
		return false;
	*owed = false;
	rtrs_post_add(&post, &wr.wr);
	rtrs_send_post(conn, &post);
	return true;
}

void __rtrs_v2_send_heartbeats(struct rtrs_conn *conn)
{
	u32 news = conn->owes_notice && READ_ONCE(conn->path->sess->has_news) ? RTRS_V2_NEWS : 0;

	rtrs_v2_pay(conn, &conn->owes_pong, rtrs_v2_imm(RTRS_V2_IMM_HEARTBEAT_ACK, 0));
	if (rtrs_v2_pay(conn, &conn->owes_ping, rtrs_v2_imm(RTRS_V2_IMM_HEARTBEAT, news)))
		conn->owes_notice = false;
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
