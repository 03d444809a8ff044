// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol's way out: replies, and the data of reads.
 *
 * Nobody waits for the buffer of a small read, so several share a later completion.
 */
#include "io.h"

/* Small reads whose buffers share a completion. */
#define RTRS_REAP_BATCH 16

/* Returns the read by region whose turn it is, if there is room for more data; or NULL. */
static struct rtrs_native_req *rtrs_native_next_bulk(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req = rtrs_srv_first_req(&conn->held);

	if (likely(!req) || !rtrs_native_bulk_room(conn, native_conn(conn)->writing))
		return NULL;
	return to_native_req(req);
}

static bool rtrs_native_is_too_much(struct rtrs_srv_conn *conn, const struct rtrs_native_req *nreq)
{
	u32 rest = nreq->req.len - nreq->written;

	return nreq->more && rest > RTRS_BLOCK_SIZE && !rtrs_native_bulk_room(conn, rest);
}

/* Reads by region join the other replies in their own order, as there is room for them. */
static void rtrs_native_let_through(struct rtrs_srv_conn *conn)
{
	struct rtrs_native_req *nreq;

	while ((nreq = rtrs_native_next_bulk(conn)) && !rtrs_native_is_too_much(conn, nreq)) {
		nreq->let_through = nreq->req.len - nreq->written;
		native_conn(conn)->writing += nreq->let_through;
		list_move_tail(&nreq->req.node, &conn->to_reply);
	}
}

static void rtrs_native_block_written(struct rtrs_conn *core, void *context)
{
	guard(spinlock_irq)(&core->lock);
	to_native_conn(core)->writing -= RTRS_BLOCK_SIZE;
	rtrs_native_send(core);
}

/* Posts the next block of a large read, ahead of its reply. Returns false if it cannot yet. */
static bool rtrs_native_write_ahead(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	struct rtrs_post post = {
		.req	= rtrs_srv_req_id(&nreq->req),
		.sent	= rtrs_native_block_written,
	};
	u32 offset = nreq->written;
	struct rtrs_native_req *block = rtrs_native_seek(nreq, &offset);
	struct ib_sge sge;
	struct ib_rdma_wr write = {
		.wr		= { .opcode = IB_WR_RDMA_WRITE, .sg_list = &sge, .num_sge = 1 },
		.remote_addr	= nreq->copy.addr + nreq->written,
		.rkey		= nreq->copy.key,
	};

	if (!rtrs_send_room(&conn->core, 1) || !(nreq->mapped || rtrs_native_map(conn, nreq)))
		return false;
	sge = rtrs_conn_sge(&conn->core, sg_dma_address(&block->sg), RTRS_BLOCK_SIZE);
	nreq->written += RTRS_BLOCK_SIZE;
	native_conn(conn)->writing += RTRS_BLOCK_SIZE;
	rtrs_post_add(&post, &write.wr);
	rtrs_send_post(&conn->core, &post);
	return true;
}

/* Returns the next reply that may go, with its data mapped; or NULL. */
static struct rtrs_native_req *rtrs_native_next_reply(struct rtrs_srv_conn *conn)
{
	for (;;) {
		struct rtrs_native_req *nreq;
		struct rtrs_srv_req *req;

		rtrs_native_let_through(conn);
		req = rtrs_srv_first_req(&conn->to_reply);
		if (!req)
			return NULL;
		nreq = to_native_req(req);
		if (!rtrs_native_sends_data(req, req->status))
			return nreq;
		if (!nreq->copy.region || nreq->let_through)
			return nreq->mapped || rtrs_native_map(conn, nreq) ? nreq : NULL;
		list_move_tail(&req->node, &conn->held);
	}
}

static void rtrs_native_data_sent(struct rtrs_conn *core, void *context)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	struct rtrs_native_req *nreq, *next;

	spin_lock_irq(&core->lock);
	for (nreq = context; nreq; nreq = next) {
		next = nreq->next;
		native_conn(conn)->writing -= nreq->let_through;
		rtrs_native_unmap(conn, nreq);
		list_del(&nreq->req.node);
		rtrs_native_release(&nreq->req);
	}
	if (!list_empty(&conn->held))
		rtrs_native_send(core);
	spin_unlock_irq(&core->lock);
}

/* A post of replies, on the sender's stack. */
struct rtrs_replies {
	struct rtrs_outgoing out;
	struct ib_rdma_wr writes[DIV_ROUND_UP(RTRS_MAX_BLOCKS, RTRS_MIN_SGE)];
	struct ib_sge sges[RTRS_MAX_BLOCKS];
	bool has_region;
};

/* Has the completion of @post free the buffers of all reads that have been sent so far. */
static void rtrs_native_reap_with(struct rtrs_srv_conn *conn, struct rtrs_post *post)
{
	post->sent = rtrs_native_data_sent;
	post->context = native_conn(conn)->unreaped;
	native_conn(conn)->unreaped = NULL;
	native_conn(conn)->nr_unreaped = 0;
}

/* For a connection that may have fallen idle. The caller holds the lock. */
void rtrs_native_reap(struct rtrs_srv_conn *conn)
{
	struct rtrs_outgoing out;

	if (!native_conn(conn)->unreaped || !rtrs_chan_begin(chan_of(conn), &out))
		return;
	rtrs_native_reap_with(conn, &out.post);
	rtrs_chan_send(chan_of(conn), &out, RTRS_NATIVE_CONTROL);
}

static u32 rtrs_native_nr_writes(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	if (!nreq->more)
		return 1;
	return DIV_ROUND_UP(nreq->let_through, RTRS_BLOCK_SIZE * conn->core.sq.max_sge);
}

static void rtrs_native_add_writes(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
				   struct rtrs_native_req *nreq)
{
	u64 addr = nreq->copy.addr + nreq->written;
	u32 offset = nreq->written;
	struct rtrs_native_req *block = rtrs_native_seek(nreq, &offset);
	struct ib_rdma_wr *write = msg->writes;
	struct ib_sge *sge = msg->sges;

	for (; block; write++) {
		*write = (struct ib_rdma_wr){
			.wr.opcode	= IB_WR_RDMA_WRITE,
			.wr.sg_list	= sge,
			.remote_addr	= addr,
			.rkey		= nreq->copy.key,
		};
		for (; block && write->wr.num_sge < conn->core.sq.max_sge; block = block->more) {
			*sge++ = rtrs_conn_sge(&conn->core, sg_dma_address(&block->sg),
					       block->size);
			write->wr.num_sge++;
			addr += block->size;
		}
		rtrs_post_add(&msg->out.post, &write->wr);
	}
}

/* The buffer is the device's until the message, or a later one, has completed. */
static void rtrs_native_add_read_data(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
				      struct rtrs_native_req *nreq)
{
	struct rtrs_post *post = &msg->out.post;

	nreq->next = native_conn(conn)->unreaped;
	native_conn(conn)->unreaped = nreq;
	post->signal |= ++native_conn(conn)->nr_unreaped >= RTRS_REAP_BATCH || nreq->copy.region ||
			nreq->copy.reserved || conn->core.iwarp;

	if (nreq->copy.region)
		rtrs_native_add_writes(conn, msg, nreq);
	else
		rtrs_chan_add_data(chan_of(conn), &msg->out, sg_dma_address(&nreq->sg), nreq->size);
}

/* Returns false if the reply does not fit in the message. */
static bool rtrs_native_add_reply(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
				  struct rtrs_native_req *nreq)
{
	struct rtrs_srv_req *req = &nreq->req;
	bool data = rtrs_native_sends_data(req, req->status);
	bool region = nreq->copy.region;
	struct rtrs_native_reply reply = {
		.slot		= req->op.tag,
		.seq		= req->seq,
		.attempt	= nreq->copy.attempt,
		.status		= req->status,
		.inline_len	= data && !region ? req->len : 0,
	};
	struct rtrs_native_wire_reply *record;

	/* A message can invalidate only one key, and a post writes into one region. */
	if (region && msg->has_region)
		return false;
	record = rtrs_chan_add_record(chan_of(conn), &msg->out, sizeof(*record), reply.inline_len,
				      data && !region,
				      data && region ? rtrs_native_nr_writes(conn, nreq) : 0);
	if (!record)
		return false;
	rtrs_native_reply_encode(record, &reply);
	if (!msg->out.post.req.seq)
		msg->out.post.req = rtrs_srv_req_id(req);
	if (region) {
		msg->has_region = true;
		msg->out.wr->opcode = IB_WR_SEND_WITH_INV;
		msg->out.wr->ex.invalidate_rkey = nreq->copy.key;
	}

	if (!data) {
		list_del(&req->node);
		rtrs_native_release(req);
	} else {
		list_move_tail(&req->node, &conn->posted);
		rtrs_native_add_read_data(conn, msg, nreq);
	}
	return true;
}

static bool rtrs_native_send_replies(struct rtrs_srv_conn *conn)
{
	struct rtrs_native_req *nreq;
	struct rtrs_replies msg;

	if (!rtrs_chan_begin(chan_of(conn), &msg.out))
		return false;
	msg.has_region = false;
	do {
		while ((nreq = rtrs_native_next_reply(conn)) &&
		       rtrs_native_add_reply(conn, &msg, nreq))
			;
		rtrs_chan_seal(chan_of(conn), &msg.out, RTRS_NATIVE_REPLIES);
	} while (nreq && !nreq->copy.region && rtrs_chan_extend(chan_of(conn), &msg.out));

	if (msg.out.post.signal)
		rtrs_native_reap_with(conn, &msg.out.post);
	rtrs_send_post(&conn->core, &msg.out.post);
	return true;
}

void rtrs_native_send(struct rtrs_conn *core)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	struct rtrs_native_req *nreq;

	do {
		while (rtrs_native_next_reply(conn) && rtrs_native_send_replies(conn))
			;
		nreq = rtrs_native_next_bulk(conn);
	} while (nreq && nreq->more && nreq->req.len - nreq->written > RTRS_BLOCK_SIZE &&
		 rtrs_native_write_ahead(conn, nreq));
	/* Reads that have been sent may have the mappings that the next one lacks. */
	if (unlikely(core->short_since))
		rtrs_native_reap(conn);
	rtrs_chan_send_control(chan_of(conn));
	rtrs_native_fetch(conn);
}
