// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol's way out: replies, and the data of reads.
 *
 * Nobody waits for the buffer of a small read, so several share a later completion.
 */
#include "io.h"

/* Small reads whose buffers share a completion. */
#define RTRS_REAP_BATCH 16

/* Large reads join the other replies in their own order, as there is room for them. */
static void rtrs_native_let_through(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req;

	while ((req = rtrs_srv_first_req(&conn->held)) &&
	       rtrs_native_bulk_room(conn, native_conn(conn)->writing)) {
		native_conn(conn)->writing += req->len;
		to_native_req(req)->let_through = true;
		list_move_tail(&req->node, &conn->to_reply);
	}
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
		if (nreq->let_through)
			native_conn(conn)->writing -= nreq->req.len;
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
	return DIV_ROUND_UP(nreq->req.len, RTRS_BLOCK_SIZE * conn->core.sq.max_sge);
}

static void rtrs_native_add_writes(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
				   struct rtrs_native_req *nreq)
{
	struct ib_rdma_wr *write = msg->writes;
	struct rtrs_native_req *block = nreq;
	struct ib_sge *sge = msg->sges;
	u64 addr = nreq->copy.addr;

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

	while (rtrs_native_next_reply(conn) && rtrs_native_send_replies(conn))
		;
	/* Reads that have been sent may have the mappings that the next one lacks. */
	if (unlikely(core->short_since))
		rtrs_native_reap(conn);
	rtrs_chan_send_control(chan_of(conn));
	rtrs_native_fetch(conn);
}
