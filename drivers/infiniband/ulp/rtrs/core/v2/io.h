/* SPDX-License-Identifier: GPL-2.0 */
/* What both ends of a v2.0 connection do alike. */
#ifndef RTRS_CORE_V2_IO_H
#define RTRS_CORE_V2_IO_H

#include "../conn.h"
#include "wire.h"

#define RTRS_V2_SEND_WRS 254

/* An RDMA write of nothing: all that it says is in @imm. */
static inline struct ib_rdma_wr rtrs_v2_imm_wr(__be32 imm)
{
	return (struct ib_rdma_wr){
		.wr.opcode	= IB_WR_RDMA_WRITE_WITH_IMM,
		.wr.ex.imm_data	= imm,
	};
}

void __rtrs_v2_send_heartbeats(struct rtrs_conn *conn);
const char *rtrs_v2_receive_heartbeat(struct rtrs_conn *conn, __be32 imm);

static inline void rtrs_v2_send_heartbeats(struct rtrs_conn *conn)
{
	if (unlikely(conn->owes_ping || conn->owes_pong))
		__rtrs_v2_send_heartbeats(conn);
}

#endif /* RTRS_CORE_V2_IO_H */
