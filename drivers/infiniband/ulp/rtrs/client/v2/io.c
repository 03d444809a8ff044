// SPDX-License-Identifier: GPL-2.0
/*
 * The client's end of wire protocol v2.0.
 *
 * A request is an RDMA write into its tag's chunk on the server, announced by
 * immediate data. A write's data is gathered straight from the caller's pages,
 * so nothing is registered for it. A read exposes its pages in a region; the
 * server writes there, invalidates the key, and then responds.
 */
#include "../../core/v2/io.h"
#include "../request.h"

#define RTRS_V2_MAX_SGE		32

/* A read takes one for the invalidation and one for the response. */
#define RTRS_V2_RECVS_PER_REQ	2

/* The server may have @invalidated a @key for its next response. Under the lock. */
struct rtrs_v2_clt_conn {
	struct rtrs_clt_conn clt;
	bool invalidated;
	u32 key;
};

#define v2_conn(conn) container_of(conn, struct rtrs_v2_clt_conn, clt)

/* A path's priv says where each tag's requests go. */
#define v2_chunks(path) ((struct rtrs_v2_remote *)(path)->priv)

static int rtrs_v2_path_init(struct rtrs_clt_path *path)
{
	if (!rtrs_v2_geometry_valid(path->terms.queue_depth, rtrs_clt_chunk_size(path))) {
		rtrs_path_violation(&path->core, "queue depth and chunk size exceed 28 bits");
		return -ECONNRESET;
	}
	path->priv = kvzalloc_objs(struct rtrs_v2_remote, path->terms.queue_depth);
	return path->priv ? 0 : rtrs_path_lacks(&path->core, -ENOMEM, "the table of chunks");
}

static struct rtrs_conn_shape rtrs_v2_shape(struct rtrs_clt_path *path)
{
	return (struct rtrs_conn_shape){
		.send_wrs	= RTRS_V2_SEND_WRS,
		.recv_wrs	= RTRS_V2_RECVS_PER_REQ * path->terms.queue_depth,
		.send_sge	= RTRS_V2_MAX_SGE,
	};
}

static int rtrs_v2_conn_init(struct rtrs_clt_conn *conn)
{
	const struct rtrs_accept *terms = &rtrs_clt_path_of(conn)->terms;
	u32 size = terms->options & RTRS_V2_NEW_KEYS ? sizeof(struct rtrs_v2_rkey_rsp) : 0;
	u32 info = conn->core.cid ? 0 : 1;

	return rtrs_recv_add(&conn->core, info, rtrs_v2_info_rsp_size(terms->queue_depth),
			     GFP_KERNEL) ?:
	       rtrs_recv_add(&conn->core, conn->core.rq.depth - info, size, GFP_KERNEL);
}

static void rtrs_v2_greet(struct rtrs_clt_conn *conn)
{
	struct rtrs_v2_info_req *info = rtrs_send_reserve(&conn->core, 1, sizeof(*info));
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct ib_sge sge;
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };
	struct rtrs_post post = {};

	if (!info) {
		rtrs_path_violation(&path->core, "the server spoke before the handshake");
		return;
	}
	rtrs_v2_info_req_encode(info, path->core.sess->name);
	rtrs_send_commit(&conn->core, path->terms.extended ? sizeof(*info) : RTRS_V2_INFO_REQ_SIZE,
			 &sge);
	rtrs_post_add(&post, &wr);
	rtrs_send_post(&conn->core, &post);
}

static int rtrs_v2_prepare(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	size_t header = req->dir == WRITE ? RTRS_V2_WRITE_HDR_SIZE : sizeof(struct rtrs_v2_header);
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);

	if (!req->len)
		return 0;
	/* The request may be older than this path, and this server's chunks smaller. */
	if (unlikely(req->len + req->usr_len + header > rtrs_clt_chunk_size(path)))
		return -EMSGSIZE;
	return req->dir == WRITE ? rtrs_clt_req_map(conn, req) : rtrs_clt_req_expose(conn, req);
}

/*
 * Gathers a write's data into @wr, leaving an entry for the message. What does
 * not fit is posted ahead, in plain RDMA writes.
 */
static void rtrs_v2_gather(struct rtrs_conn *conn, struct rtrs_clt_req *req, struct ib_rdma_wr *wr)
{
	struct scatterlist *sg;
	u32 i, bytes = 0;

	for_each_sg(req->sg, sg, req->nents, i) {
		struct rtrs_post post = { .req = rtrs_clt_req_id(req) };

		wr->wr.sg_list[wr->wr.num_sge++] = rtrs_conn_sge(conn, sg_dma_address(sg),
								 sg_dma_len(sg));
		bytes += sg_dma_len(sg);
		if (wr->wr.num_sge < conn->sq.max_sge)
			continue;

		rtrs_post_add(&post, &wr->wr);
		rtrs_send_post(conn, &post);
		wr->remote_addr += bytes;
		wr->wr.send_flags = 0;
		wr->wr.num_sge = 0;
		bytes = 0;
	}
}

/* Writes the user message and the header at @msg, and returns their length. */
static u32 rtrs_v2_marshal(struct rtrs_clt_req *req, void *msg)
{
	struct rtrs_v2_request header = {
		.usr_len	= req->usr_len,
		.write		= req->dir == WRITE,
		.need_inval	= req->mr,
	};

	if (req->mr)
		header.buffer = (struct rtrs_v2_remote){ req->mr->addr, req->mr->key, req->len };
	memcpy(msg, rtrs_clt_req_usr(req), req->usr_len);
	return req->usr_len + rtrs_v2_request_encode(msg + req->usr_len, &header);
}

static bool rtrs_v2_send_request(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	const struct rtrs_v2_remote *chunk = &v2_chunks(path)[req->tag];
	struct ib_sge sge[RTRS_V2_MAX_SGE];
	struct ib_rdma_wr wr = {
		.wr		= { .opcode = IB_WR_RDMA_WRITE, .sg_list = sge },
		.remote_addr	= chunk->addr + (req->dir == READ ? req->len : 0),
		.rkey		= chunk->key,
	};
	u32 msg_len, wrs = req->mr ? 2 : 1 + req->nents / conn->core.sq.max_sge;
	struct rtrs_post post = {};
	struct ib_reg_wr reg;
	void *msg;

	msg = rtrs_send_reserve(&conn->core, wrs, req->usr_len + sizeof(struct rtrs_v2_header));
	if (!msg)
		return false;
	msg_len = rtrs_v2_marshal(req, msg);
	rtrs_clt_req_posted(conn, req, &post, msg_len);

	if (req->mr)
		rtrs_clt_req_register(conn, req, &post, &reg);
	else
		rtrs_v2_gather(&conn->core, req, &wr);
	/* If part of the data was refused, the server must not be told that it is there. */
	if (unlikely(!conn->core.open))
		return false;

	rtrs_send_commit(&conn->core, msg_len, &sge[wr.wr.num_sge++]);
	wr.wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;
	wr.wr.ex.imm_data = rtrs_v2_request_imm(path->terms.queue_depth, req->tag,
						req->len + req->usr_len);
	rtrs_post_add(&post, &wr.wr);
	rtrs_send_post(&conn->core, &post);
	return true;
}

static void rtrs_v2_send(struct rtrs_conn *core)
{
	struct rtrs_clt_conn *conn = to_clt_conn(core);
	struct rtrs_clt_req *req;

	rtrs_v2_send_heartbeats(core);
	rtrs_clt_send_invalidations(conn);
	while ((req = rtrs_clt_first_req(&conn->waiting)) && rtrs_v2_send_request(conn, req))
		;
}

static const char *rtrs_v2_recv_info(struct rtrs_clt_conn *conn, struct rtrs_recv *recv)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	const char *wrong;

	wrong = rtrs_v2_info_rsp_decode(v2_chunks(path), path->terms.queue_depth,
					rtrs_clt_chunk_size(path), recv->buf, recv->len);
	rtrs_recv_retire(&conn->core, recv);
	if (!wrong)
		rtrs_clt_greeted(path);
	return wrong;
}

/*
 * We go by the invalidation that the device reported, and not by the type of
 * the response, which is only the server's word for it.
 */
static const char *rtrs_v2_recv_response(struct rtrs_clt_conn *conn, struct rtrs_recv *recv,
					 __be32 imm, struct list_head *done)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	u32 tag = rtrs_v2_response_id(imm);
	struct rtrs_clt_req *req = rtrs_clt_req_claim(conn, tag);
	const char *wrong = NULL;

	if (!req)
		return "response to no request";
	if (path->terms.options & RTRS_V2_NEW_KEYS)
		wrong = rtrs_v2_rkey_rsp_decode(&v2_chunks(path)[tag].key, tag, recv->buf,
						recv->len);
	if (wrong)
		return wrong;

	rtrs_recv_repost(&conn->core, recv);
	req->status = rtrs_v2_response_status(imm);
	rtrs_clt_req_replied(conn, req, v2_conn(conn)->invalidated ? &v2_conn(conn)->key : NULL, 0,
			     done);
	v2_conn(conn)->invalidated = false;
	rtrs_clt_send_invalidations(conn);
	return NULL;
}

static const char *rtrs_v2_recv_locked(struct rtrs_clt_conn *conn, struct rtrs_recv *recv,
				       const struct ib_wc *wc, struct list_head *done)
{
	if (unlikely(!conn->core.cid && !rtrs_clt_path_of(conn)->greeted))
		return rtrs_v2_recv_info(conn, recv);

	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		v2_conn(conn)->invalidated = true;
		v2_conn(conn)->key = wc->ex.invalidate_rkey;
		rtrs_recv_repost(&conn->core, recv);
		return NULL;
	}
	if (!(wc->wc_flags & IB_WC_WITH_IMM))
		return "message without immediate data";

	switch (rtrs_v2_imm_type(wc->ex.imm_data)) {
	case RTRS_V2_IMM_RESPONSE:
	case RTRS_V2_IMM_RESPONSE_INV:
		return rtrs_v2_recv_response(conn, recv, wc->ex.imm_data, done);
	case RTRS_V2_IMM_HEARTBEAT:
		if (be32_to_cpu(wc->ex.imm_data) & RTRS_V2_NEWS)
			rtrs_clt_hint(to_clt_sess(conn->core.path->sess), RTRS_CLT_HINT_NEWS);
		fallthrough;
	default:
		rtrs_recv_repost(&conn->core, recv);
		return rtrs_v2_receive_heartbeat(&conn->core, wc->ex.imm_data);
	}
}

static void rtrs_v2_recv(struct rtrs_conn *core, struct rtrs_recv *recv, const struct ib_wc *wc)
{
	unsigned long flags;
	const char *wrong;
	LIST_HEAD(done);

	spin_lock_irqsave(&core->lock, flags);
	wrong = rtrs_v2_recv_locked(to_clt_conn(core), recv, wc, &done);
	spin_unlock_irqrestore(&core->lock, flags);

	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
	rtrs_clt_confirm_all(core->path, &done);
}

const struct rtrs_clt_io rtrs_clt_io_v2 = {
	.conn_ops	= { .recv = rtrs_v2_recv, .send = rtrs_v2_send },
	.conn_size	= sizeof(struct rtrs_v2_clt_conn),
	.path_init	= rtrs_v2_path_init,
	.shape		= rtrs_v2_shape,
	.conn_init	= rtrs_v2_conn_init,
	.greet		= rtrs_v2_greet,
	.prepare	= rtrs_v2_prepare,
};
