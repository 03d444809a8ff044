// SPDX-License-Identifier: GPL-2.0
/*
 * The server's end of wire protocol v2.0.
 *
 * Immediate data says that a request is in its chunk. With always_invalidate the
 * client must not be able to change it while it runs. So the chunk's key is revoked
 * before the header is trusted, and a new one goes back with the response. A small
 * read is instead moved out of the client's reach, and the key stays.
 *
 * Nothing marks a resend, so it is run again. But a tag has one owner in the
 * session: a copy that comes on another path waits until the first has been
 * answered, so the client hears of a write only when no copy of it is running.
 */
#include <linux/nospec.h>

#include <linux/module.h>

#include "../../core/quirks.h"
#include "../../core/v2/io.h"
#include "chunks.h"

/* What a mainline client counts on: for its requests, a heartbeat and an ack. */
#define RTRS_V2_CONTROL_RECVS	512

/* The data, its invalidation, the chunk's registration and the response. */
#define RTRS_V2_RESPONSE_WRS	4

/* Revocations that share a doorbell and a completion. */
#define RTRS_V2_REVOKE_BATCH	8

bool rtrs_always_invalidate = true;
module_param_named(always_invalidate, rtrs_always_invalidate, bool, 0444);
MODULE_PARM_DESC(always_invalidate, "v2: a client cannot change a running request (default Y)");

/* A slot. Requests from other paths wait for its owner's answer; @seq is only for the trace. */
struct rtrs_v2_slot {
	struct rtrs_slot srv;
	struct list_head waiters;
	u32 seq;
};

#define v2_slot(slot) container_of(slot, struct rtrs_v2_slot, srv)

static u32 rtrs_v2_options(void)
{
	return rtrs_always_invalidate ? RTRS_V2_NEW_KEYS : 0;
}

static int rtrs_v2_sess_init(struct rtrs_srv_sess *sess)
{
	u32 tag;

	for (tag = 0; tag < sess->queue_depth; tag++)
		INIT_LIST_HEAD(&v2_slot(rtrs_srv_slot(sess, tag))->waiters);
	return 0;
}

static struct rtrs_chunk *to_chunk(struct rtrs_srv_req *req)
{
	return container_of(req, struct rtrs_chunk, req);
}

static struct rtrs_conn_shape rtrs_v2_shape(const struct rtrs_srv_sess *sess, u32 cid)
{
	return (struct rtrs_conn_shape){
		.send_wrs	= RTRS_V2_SEND_WRS,
		.recv_wrs	= cid ? sess->queue_depth : RTRS_V2_CONTROL_RECVS + 1,
		.send_sge	= 1,
	};
}

static int rtrs_v2_conn_init(struct rtrs_srv_conn *conn)
{
	u32 info = conn->core.cid ? 0 : 1;

	if (rtrs_always_invalidate && rtrs_quirk_cannot_invalidate(conn->core.ib)) {
		rtrs_conn_fail(&conn->core, RTRS_REASON_PROTOCOL_MISMATCH, 0,
			       "this adapter cannot invalidate its keys, so v2 needs always_invalidate=N");
		return -EPROTONOSUPPORT;
	}
	return rtrs_recv_add(&conn->core, info, sizeof(struct rtrs_v2_info_req), GFP_KERNEL) ?:
	       rtrs_recv_add(&conn->core, conn->core.rq.depth - info, 0, GFP_KERNEL);
}

static void rtrs_v2_release(struct rtrs_srv_req *req)
{
	struct rtrs_chunk *chunk = to_chunk(req);
	struct rtrs_delivery to = req->to;

	put_page(virt_to_page(req->data));
	clear_bit_unlock(0, &chunk->busy);
	rtrs_delivery_end(&to);
}

/* The part of the chunk that its request uses. */
static u32 rtrs_chunk_extent(const struct rtrs_chunk *chunk)
{
	return min_t(u32, chunk->offset + sizeof(struct rtrs_v2_header), chunk->sg.length);
}

static bool rtrs_chunk_uses_annex(const struct rtrs_chunk *chunk)
{
	return chunk->req.data != page_address(chunk->page);
}

/* Takes the request from the device, from byte @start on, and decodes its header. */
static const char *rtrs_v2_read_header(struct rtrs_srv_conn *conn, struct rtrs_chunk *chunk,
				       u32 start)
{
	ib_dma_sync_single_for_cpu(conn->core.ib, sg_dma_address(&chunk->sg) + start,
				   rtrs_chunk_extent(chunk) - start, DMA_BIDIRECTIONAL);
	return rtrs_v2_request_decode(&chunk->header, page_address(chunk->page), chunk->sg.length,
				      chunk->offset);
}

/* Queues a request whose header has been read. The caller holds the lock. */
static void rtrs_v2_queue(struct rtrs_srv_conn *conn, struct rtrs_chunk *chunk)
{
	struct rtrs_srv_req *req = &chunk->req;

	req->op.dir = chunk->header.write ? WRITE : READ;
	req->len = chunk->header.len;
	req->usr = page_address(chunk->page) + req->len;
	req->usr_len = chunk->header.usr_len;
	if (rtrs_chunk_uses_annex(chunk) || chunk->sg.length - req->len < RTRS_SHORT_USR_SIZE)
		req->usr = memcpy(chunk->usr_copy, req->usr, req->usr_len);
	rtrs_stats_count(&conn->core.path->stats, req->op.dir, chunk->offset);
	rtrs_srv_req_ready(req);
}

/* Runs the request where it lies. The caller holds the lock. */
static const char *rtrs_v2_take(struct rtrs_srv_conn *conn, struct rtrs_chunk *chunk)
{
	const char *wrong = rtrs_v2_read_header(conn, chunk, 0);

	if (unlikely(wrong))
		rtrs_v2_release(&chunk->req);
	else
		rtrs_v2_queue(conn, chunk);
	return wrong;
}

/* Runs the request in the annex, or returns false if it cannot. The caller holds the lock. */
static bool rtrs_v2_take_small_read(struct rtrs_srv_conn *conn, struct rtrs_chunk *chunk)
{
	u32 start = chunk->offset - min_t(u32, chunk->offset, RTRS_SHORT_USR_SIZE);
	const struct rtrs_v2_request *header = &chunk->header;
	u32 room = rtrs_annex_size(chunk->req.op.sess);

	if (start > room || rtrs_v2_read_header(conn, chunk, start) || header->write ||
	    header->usr_len > RTRS_SHORT_USR_SIZE || header->len > room ||
	    !rtrs_chunk_provide_annex(chunk, conn->core.ib))
		return false;

	ib_dma_sync_single_for_cpu(conn->core.ib, chunk->annex_dma, room, DMA_TO_DEVICE);
	get_page(chunk->annex);
	put_page(chunk->page);
	chunk->req.data = page_address(chunk->annex);
	rtrs_v2_queue(conn, chunk);
	return true;
}

/*
 * The keys of the posted requests are gone, up to that of @last. A server never
 * polls, so it handles a connection's completions in order.
 */
static void rtrs_v2_keys_revoked(struct rtrs_conn *core, void *last)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	const char *wrong = NULL;
	struct rtrs_chunk *chunk;

	do {
		spin_lock_irq(&core->lock);
		chunk = to_chunk(rtrs_srv_first_req(&conn->posted));
		rtrs_mr_invalidated(core->path, &chunk->mr, RTRS_BY_US);
		list_del(&chunk->req.node);
		wrong = rtrs_v2_take(conn, chunk) ?: wrong;
		spin_unlock_irq(&core->lock);
	} while (chunk != last);
	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
}

/* Returns whether it has posted any. */
static bool rtrs_v2_revoke_keys(struct rtrs_srv_conn *conn)
{
	struct rtrs_post post = { .sent = rtrs_v2_keys_revoked };
	struct ib_send_wr wrs[RTRS_V2_REVOKE_BATCH];
	struct rtrs_srv_req *req;

	while (post.wrs < ARRAY_SIZE(wrs) && (req = rtrs_srv_first_req(&conn->to_fetch)) &&
	       rtrs_send_room(&conn->core, post.wrs + 1)) {
		if (!post.wrs)
			post.req.tag = req->op.tag;
		wrs[post.wrs] = rtrs_mr_invalidate_wr(&to_chunk(req)->mr);
		rtrs_post_add(&post, &wrs[post.wrs]);
		post.context = to_chunk(req);
		list_move_tail(&req->node, &conn->posted);
	}
	if (post.wrs)
		rtrs_send_post(&conn->core, &post);
	return post.wrs;
}

/* The work requests of a response, on the sender's stack. */
struct rtrs_v2_response {
	struct rtrs_post post;
	struct ib_rdma_wr data;
	struct ib_sge data_sge;
	struct ib_send_wr invalidate;
	struct ib_reg_wr reg;
	struct ib_rdma_wr final;
	struct ib_sge final_sge;
};

/* The memory stays mapped, and the client leaves the tag alone until it has the response. */
static void rtrs_v2_add_data(struct rtrs_conn *conn, struct rtrs_chunk *chunk,
			     struct rtrs_v2_response *rsp)
{
	const struct rtrs_v2_remote *buffer = &chunk->header.buffer;

	if (buffer->len && !chunk->req.status) {
		u64 addr = sg_dma_address(&chunk->sg);

		if (rtrs_chunk_uses_annex(chunk)) {
			addr = chunk->annex_dma;
			ib_dma_sync_single_for_device(conn->ib, addr, buffer->len, DMA_TO_DEVICE);
		}
		rsp->data_sge = rtrs_conn_sge(conn, addr, buffer->len);
		rsp->data = (struct ib_rdma_wr){
			.wr.opcode	= IB_WR_RDMA_WRITE,
			.wr.sg_list	= &rsp->data_sge,
			.wr.num_sge	= 1,
			.remote_addr	= buffer->addr,
			.rkey		= buffer->key,
		};
		rtrs_post_add(&rsp->post, &rsp->data.wr);
	}
	if (chunk->header.need_inval) {
		rsp->invalidate = (struct ib_send_wr){
			.opcode			= IB_WR_SEND_WITH_INV,
			.ex.invalidate_rkey	= buffer->key,
		};
		rtrs_post_add(&rsp->post, &rsp->invalidate);
	}
}

static void rtrs_v2_add_key(struct rtrs_conn *conn, struct rtrs_chunk *chunk,
			    struct rtrs_v2_response *rsp, struct rtrs_v2_rkey_rsp *msg)
{
	if (!chunk->mr.registered) {
		rtrs_mr_next_key(&chunk->mr);
		rtrs_mr_register(conn->path, &chunk->mr, &rsp->reg);
		rtrs_post_add(&rsp->post, &rsp->reg.wr);
	}

	rtrs_v2_rkey_rsp_encode(msg, chunk->req.op.tag, chunk->mr.key);
	rtrs_send_commit(conn, sizeof(*msg), &rsp->final_sge);
	rsp->final.wr.opcode = IB_WR_SEND_WITH_IMM;
	rsp->final.wr.sg_list = &rsp->final_sge;
	rsp->final.wr.num_sge = 1;
}

static bool rtrs_v2_respond(struct rtrs_conn *conn, struct rtrs_chunk *chunk)
{
	struct rtrs_v2_rkey_rsp *msg = rtrs_send_reserve(conn, RTRS_V2_RESPONSE_WRS, sizeof(*msg));
	struct rtrs_srv_req *req = &chunk->req;
	struct rtrs_v2_response rsp;

	if (!msg)
		return false;
	ib_dma_sync_single_for_device(conn->ib, sg_dma_address(&chunk->sg),
				      rtrs_chunk_extent(chunk), DMA_BIDIRECTIONAL);

	rsp.post = (struct rtrs_post){ .req = rtrs_srv_req_id(req) };
	rsp.final = rtrs_v2_imm_wr(rtrs_v2_response_imm(chunk->header.need_inval ?
							RTRS_V2_IMM_RESPONSE_INV :
							RTRS_V2_IMM_RESPONSE,
							req->op.tag, req->status));
	rtrs_v2_add_data(conn, chunk, &rsp);
	if (rtrs_always_invalidate)
		rtrs_v2_add_key(conn, chunk, &rsp, msg);
	rtrs_post_add(&rsp.post, &rsp.final.wr);

	/* The tag's next request may come, on any connection, before the post returns. */
	list_del(&req->node);
	rtrs_v2_release(req);
	rtrs_send_post(conn, &rsp.post);
	return true;
}

static void rtrs_v2_send(struct rtrs_conn *core)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	struct rtrs_srv_req *req;

	/* The info response must be the first thing that the client receives here. */
	if (unlikely(!core->cid && !v2_path(to_srv_path(core->path))->greeted)) {
		wake_up_all(&core->path->wait);
		return;
	}

	rtrs_v2_send_heartbeats(core);
	while ((req = rtrs_srv_first_req(&conn->to_reply)) && rtrs_v2_respond(core, to_chunk(req)))
		;
	while (!list_empty(&conn->to_fetch) && rtrs_v2_revoke_keys(conn))
		;
}

static const char *rtrs_v2_recv_request(struct rtrs_srv_conn *conn, __be32 imm)
{
	struct rtrs_srv_sess *sess = rtrs_srv_sess_of(conn);
	u32 depth = sess->queue_depth, tag = rtrs_v2_request_id(depth, imm);
	struct rtrs_chunk *chunk;

	if (unlikely(!rtrs_path_is_up(conn->core.path)))
		return "request before the handshake";
	if (tag >= depth)
		return "request id out of range";
	if (rtrs_v2_request_offset(depth, imm) >= sess->chunk_size)
		return "request offset out of range";
	chunk = &v2_path(to_srv_path(conn->core.path))->chunks[array_index_nospec(tag, depth)];
	if (test_and_set_bit_lock(0, &chunk->busy))
		return "request id already in flight";

	get_page(chunk->page);
	chunk->req.data = page_address(chunk->page);
	chunk->offset = rtrs_v2_request_offset(depth, imm);
	rtrs_delivery_begin(&chunk->req.to, conn);
	if (!rtrs_always_invalidate)
		return rtrs_v2_take(conn, chunk);
	if (rtrs_v2_take_small_read(conn, chunk))
		return NULL;

	list_add_tail(&chunk->req.node, &conn->to_fetch);
	/* In a burst, the flush follows when the completions at hand have been handled. */
	if (list_empty(&conn->posted))
		rtrs_v2_send(&conn->core);
	else
		queue_work(rtrs_srv_io_wq, &conn->flush);
	return NULL;
}

static const char *rtrs_v2_recv_info(struct rtrs_srv_conn *conn, struct rtrs_recv *recv,
				     struct rtrs_hello *hello)
{
	const char *wrong;

	wrong = rtrs_v2_info_req_decode(hello->name, hello->hostname, recv->buf, recv->len);
	rtrs_recv_retire(&conn->core, recv);
	if (!wrong)
		rtrs_srv_hello_received(conn);
	return wrong;
}

static const char *rtrs_v2_recv_locked(struct rtrs_srv_conn *conn, struct rtrs_recv *recv,
				       const struct ib_wc *wc)
{
	struct rtrs_hello *hello = unlikely(recv->size) ? rtrs_srv_hello_expected(conn) : NULL;

	if (hello)
		return rtrs_v2_recv_info(conn, recv, hello);
	if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
		return "message that is no RDMA write with immediate data";

	rtrs_recv_repost(&conn->core, recv);
	if (rtrs_v2_imm_type(wc->ex.imm_data) == RTRS_V2_IMM_REQUEST)
		return rtrs_v2_recv_request(conn, wc->ex.imm_data);
	return rtrs_v2_receive_heartbeat(&conn->core, wc->ex.imm_data);
}

static void rtrs_v2_recv(struct rtrs_conn *core, struct rtrs_recv *recv, const struct ib_wc *wc)
{
	const char *wrong;

	spin_lock_irq(&core->lock);
	wrong = rtrs_v2_recv_locked(to_srv_conn(core), recv, wc);
	spin_unlock_irq(&core->lock);
	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
}

static bool rtrs_v2_admit(struct rtrs_slot *slot, struct rtrs_srv_req *req)
{
	bool free, up;

	spin_lock_irq(&slot->lock);
	free = !slot->owner;
	/* Under the lock, so that rtrs_v2_drained() finds every waiter of a dropped path. */
	up = rtrs_path_is_up(req->to.conn->core.path);
	if (likely(free)) {
		req->seq = rtrs_next_seq(v2_slot(slot)->seq);
		v2_slot(slot)->seq = req->seq;
		rtrs_slot_occupy(slot, req);
	} else if (up) {
		rtrs_trace(srv_repeat, &req->to.conn->core.path->who, req->op.tag,
			   v2_slot(slot)->seq, 0U, "waits for the tag's owner");
		list_add_tail(&req->node, &v2_slot(slot)->waiters);
	}
	spin_unlock_irq(&slot->lock);

	if (unlikely(!free && !up))
		rtrs_v2_release(req);
	return free;
}

static void rtrs_v2_finish(struct rtrs_slot *slot, struct rtrs_srv_req *req, struct list_head *next)
{
	list_splice_init(&v2_slot(slot)->waiters, next);
}

/* Behind a stalled backend, each failover would otherwise leave another set of waiters. */
static void rtrs_v2_drained(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);
	struct rtrs_v2_slot *slots = sess->slots;
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(orphans);
	int tag;

	for (tag = 0; tag < sess->queue_depth; tag++) {
		spin_lock_irq(&slots[tag].srv.lock);
		list_for_each_entry_safe(req, next, &slots[tag].waiters, node)
			if (req->to.conn->core.path == &path->core)
				list_move(&req->node, &orphans);
		spin_unlock_irq(&slots[tag].srv.lock);
	}
	list_for_each_entry_safe(req, next, &orphans, node)
		rtrs_v2_release(req);
	rtrs_chunks_revoke(path);
}

const struct rtrs_srv_io rtrs_srv_io_v2 = {
	.conn_ops	= { .recv = rtrs_v2_recv, .send = rtrs_v2_send },
	.sess_size	= sizeof(struct rtrs_srv_sess),
	.slot_size	= sizeof(struct rtrs_v2_slot),
	.path_size	= sizeof(struct rtrs_v2_path),
	.conn_size	= sizeof(struct rtrs_srv_conn),
	.path_bytes	= rtrs_chunks_bytes,
	.options	= rtrs_v2_options,
	.sess_init	= rtrs_v2_sess_init,
	.shape		= rtrs_v2_shape,
	.conn_init	= rtrs_v2_conn_init,
	.path_init	= rtrs_chunks_create,
	.welcome	= rtrs_chunks_advertise,
	.admit		= rtrs_v2_admit,
	.finish		= rtrs_v2_finish,
	.release	= rtrs_v2_release,
	.drained	= rtrs_v2_drained,
	.path_free	= rtrs_chunks_free,
};
