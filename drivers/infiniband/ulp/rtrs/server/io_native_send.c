// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol's way out: replies, and the data of reads.
 *
 * A buffer is mapped for just the work request that uses it, so one that the
 * user has is tied to no device, and can be answered on any path. While it is
 * mapped, its request is on the connection's list of posted ones. The completion
 * takes it off; if the post fails or is flushed, the teardown does. Nobody waits
 * for the buffer of a small read, so several share the completion of a later post.
 *
 * A queue pair sends in order, so a small reply or a pong would wait behind all
 * the bulk data that was posted before it. As in TCP's small queues, a
 * connection therefore gives the device only as much of that, in each direction,
 * as the link carries in a round trip and the time that we may need to post more.
 * The link stays full, and the rest waits here, where small messages can pass it.
 */
#include "../core/fault.h"
#include "../core/setting.h"
#include "io_native.h"

/* Small reads whose buffers share a completion. */
#define RTRS_REAP_BATCH 16

RTRS_PARAMETER(bulk_ahead_us, 250, .max = USEC_PER_SEC);
MODULE_PARM_DESC(bulk_ahead_us, "Bulk data queued on a connection, in link time (default 250)");

/* Returns whether more bulk data may join the @bytes that are under way. */
bool rtrs_native_bulk_room(struct rtrs_srv_conn *conn, u32 bytes)
{
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);
	u64 us = READ_ONCE(path->core.heartbeat.trip.least_us) ?: READ_ONCE(path->first_trip_us);

	us += rtrs_parameter(bulk_ahead_us);
	/* One Mbit/s is a bit in each microsecond. */
	return !path->rate || (u64)bytes * BITS_PER_BYTE <= us * path->rate;
}

static enum dma_data_direction rtrs_native_dma_dir(const struct rtrs_native_req *nreq)
{
	return nreq->req.op.dir == WRITE ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/* Moves the request to the posted ones. If it cannot be mapped, the path is dropped. */
bool rtrs_native_map(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	list_move_tail(&nreq->req.node, &conn->posted);
	sg_init_one(&nreq->sg, nreq->req.data, nreq->req.len);
	nreq->mapped = !rtrs_fault(conn->core.path, MAP) &&
		       ib_dma_map_sg(conn->core.ib, &nreq->sg, 1, rtrs_native_dma_dir(nreq));
	if (unlikely(!nreq->mapped))
		rtrs_path_lacks(conn->core.path, -ENOMEM, "a DMA mapping");
	return nreq->mapped;
}

void rtrs_native_unmap(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	if (nreq->mapped)
		ib_dma_unmap_sg(conn->core.ib, &nreq->sg, 1, rtrs_native_dma_dir(nreq));
	nreq->mapped = false;
}

/* Takes all keys and mappings from a connection that has drained. */
void rtrs_native_revoke(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req;

	rtrs_native_fetch_exit(conn);
	list_for_each_entry(req, &conn->posted, node)
		rtrs_native_unmap(conn, to_native_req(req));
}

/* Large reads join the other replies in their own order, as there is room for them. */
static void rtrs_native_let_through(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req;

	while ((req = rtrs_srv_first_req(&conn->held)) &&
	       rtrs_native_bulk_room(conn, conn->writing)) {
		conn->writing += req->len;
		to_native_req(req)->let_through = true;
		list_move_tail(&req->node, &conn->to_reply);
	}
}

/* Returns the next reply that may go, or NULL. */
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
		if (!nreq->copy.region || !rtrs_native_sends_data(req, req->status) ||
		    nreq->let_through)
			return nreq;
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
			conn->writing -= nreq->req.len;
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
	struct ib_rdma_wr write;
	struct ib_sge write_sge;
	bool has_region;
};

/* Has the completion of @post free the buffers of all reads that have been sent so far. */
static void rtrs_native_reap_with(struct rtrs_srv_conn *conn, struct rtrs_post *post)
{
	post->sent = rtrs_native_data_sent;
	post->context = conn->unreaped;
	conn->unreaped = NULL;
	conn->nr_unreaped = 0;
}

/* For a connection that may have fallen idle. The caller holds the lock. */
void rtrs_native_reap(struct rtrs_srv_conn *conn)
{
	struct rtrs_outgoing out;

	if (!conn->unreaped || !rtrs_chan_begin(&conn->chan, &out))
		return;
	rtrs_native_reap_with(conn, &out.post);
	rtrs_chan_send(&conn->chan, &out, RTRS_NATIVE_CONTROL);
}

/* The buffer is the device's until the message, or a later one, has completed. */
static void rtrs_native_add_read_data(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
				      struct rtrs_native_req *nreq)
{
	struct rtrs_post *post = &msg->out.post;
	u64 dma = sg_dma_address(&nreq->sg);

	nreq->next = conn->unreaped;
	conn->unreaped = nreq;
	post->signal |= ++conn->nr_unreaped >= RTRS_REAP_BATCH || nreq->copy.region ||
			nreq->copy.reserved || conn->core.iwarp;

	if (!nreq->copy.region) {
		rtrs_chan_add_data(&conn->chan, &msg->out, dma, nreq->req.len);
		return;
	}
	msg->write_sge = rtrs_conn_sge(&conn->core, dma, nreq->req.len);
	msg->write = (struct ib_rdma_wr){
		.wr.opcode	= IB_WR_RDMA_WRITE,
		.wr.sg_list	= &msg->write_sge,
		.wr.num_sge	= 1,
		.remote_addr	= nreq->copy.addr,
		.rkey		= nreq->copy.key,
	};
	rtrs_post_add(post, &msg->write.wr);
}

/* Returns 1 if the reply has been added, 0 if it does not fit in the message, or an errno. */
static int rtrs_native_add_reply(struct rtrs_srv_conn *conn, struct rtrs_replies *msg,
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

	/* A message can invalidate only one key, and a post has one RDMA write. */
	if (region && msg->has_region)
		return 0;
	record = rtrs_chan_add_record(&conn->chan, &msg->out, sizeof(*record), reply.inline_len,
				      data && !region, data && region);
	if (!record)
		return 0;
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
	} else if (rtrs_native_map(conn, nreq)) {
		rtrs_native_add_read_data(conn, msg, nreq);
	} else {
		return -ENOMEM;
	}
	return 1;
}

static bool rtrs_native_send_replies(struct rtrs_srv_conn *conn)
{
	struct rtrs_native_req *nreq;
	struct rtrs_replies msg;
	int added = 0;

	if (!rtrs_chan_begin(&conn->chan, &msg.out))
		return false;
	msg.has_region = false;
	do {
		while ((nreq = rtrs_native_next_reply(conn)) &&
		       (added = rtrs_native_add_reply(conn, &msg, nreq)) > 0)
			;
		if (unlikely(added < 0))
			return false;
		rtrs_chan_seal(&conn->chan, &msg.out, RTRS_NATIVE_REPLIES);
	} while (nreq && !nreq->copy.region && rtrs_chan_extend(&conn->chan, &msg.out));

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
	rtrs_chan_send_control(&conn->chan);
	rtrs_native_fetch(conn);
}
