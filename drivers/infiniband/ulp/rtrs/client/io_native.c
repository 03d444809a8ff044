// SPDX-License-Identifier: GPL-2.0
/*
 * The client's end of the native protocol.
 *
 * A small write is gathered from the caller's pages into its request, and a
 * small read is copied out of its reply; neither registers anything. Larger
 * data is exposed in a region, for that request alone. The server reads or
 * writes it there, and invalidates the key with its reply.
 *
 * Requests that have had to wait share messages, and those share a post. They
 * wait for a credit, or, on a busy connection to a near server, until the peer's
 * adapter has acknowledged an earlier post. That takes a round trip, whatever the
 * disk does, and saves doorbells, packets and completions at both ends.
 */
#include "../core/quirks.h"
#include "../core/setting.h"
#include "connect.h"
#include "request.h"

/* A read by region costs no round trip, as a write does, so a copy pays only if it is short. */
#define RTRS_INLINE_READ_MAX SZ_8K

RTRS_PARAMETER(gather_rtt_us, 250, .max = USEC_PER_SEC);
MODULE_PARM_DESC(gather_rtt_us, "Round trip below which busy connections batch (default 250)");

static int rtrs_native_path_init(struct rtrs_clt_path *path)
{
	int err = 0;

	if (rtrs_quirk_repeats_registrations(path->core.port->dev->ib))
		err = rtrs_mr_alloc(&path->core, &path->shield, 1);
	return err ? rtrs_path_lacks(&path->core, err, "the memory regions") : 0;
}

static struct rtrs_conn_shape rtrs_native_shape(struct rtrs_clt_path *path)
{
	return (struct rtrs_conn_shape)RTRS_CHAN_SHAPE;
}

static int rtrs_native_conn_init(struct rtrs_clt_conn *conn)
{
	return rtrs_chan_init(&conn->chan, &conn->core);
}

static void rtrs_native_greet(struct rtrs_clt_conn *conn)
{
	struct rtrs_native_wire_hello *hello;
	struct rtrs_outgoing out;

	if (!rtrs_chan_begin(&conn->chan, &out)) {
		rtrs_path_violation(conn->core.path, "the server spoke before the handshake");
		return;
	}
	hello = rtrs_chan_add_record(&conn->chan, &out, sizeof(*hello), 0, 0, 0);
	rtrs_native_hello_encode(hello, conn->core.path->sess->name, &rtrs_clt_id);
	rtrs_clt_auth_offer(rtrs_clt_path_of(conn), hello);
	rtrs_chan_send(&conn->chan, &out, RTRS_NATIVE_HELLO);
}

static int rtrs_native_prepare(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	if (req->len > (req->dir == READ ? RTRS_INLINE_READ_MAX : RTRS_NATIVE_INLINE_MAX))
		return rtrs_clt_req_expose(conn, req);
	if (req->dir == READ || !req->len)
		return 0;
	/* The message's own header takes one entry. */
	return req->sg_cnt < conn->core.sq.max_sge ? rtrs_clt_req_map(conn, req) :
						     rtrs_clt_req_expose(conn, req);
}

static bool rtrs_native_defer(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	u32 trip_us = READ_ONCE(conn->core.path->heartbeat.trip.least_us);
	struct rtrs_burst *burst = &conn->burst;

	if (trip_us >= rtrs_parameter(gather_rtt_us)) {
		rtrs_burst_forget(burst);
		return false;
	}
	rtrs_burst_add(burst, rtrs_conn_heard(&conn->core), req->mr ? RTRS_BURST_BYTES : req->len);
	if (!conn->core.sq.pending || !rtrs_burst_is_busy(burst, conn->nr_reqs))
		return false;

	/* A post that has no room for another message gains nothing by waiting. */
	conn->gathered += rtrs_native_request_size(req->usr_len) +
			  (req->nents && !req->mr ? req->len : 0);
	if (conn->gathered > (RTRS_CHAN_CHAIN - 1) * RTRS_NATIVE_MSG_SIZE)
		return false;
	conn->core.sq.blocked = true;
	return true;
}

static void rtrs_native_marshal(struct rtrs_clt_req *req, void *record)
{
	struct rtrs_native_request request = {
		.usr		= rtrs_clt_req_usr(req),
		.usr_len	= req->usr_len,
		.len		= req->len,
		.slot		= req->tag,
		.seq		= req->seq,
		.attempt	= req->attempt,
		.flags		= (req->dir == WRITE ? RTRS_NATIVE_WRITE : 0) |
				  (req->permit.con_type == RTRS_ADMIN_CON ? RTRS_NATIVE_ADMIN : 0),
	};

	if (req->mr) {
		request.flags |= RTRS_NATIVE_REGION;
		request.addr = req->mr->addr;
		request.key = req->mr->key;
	}
	rtrs_native_request_encode(record, &request);
}

/*
 * On a device that repeats registrations (see quirks.h), they come first in their post,
 * behind a shield. Each shield costs a round trip, so requests gather for the next one.
 */
static bool rtrs_native_awaits_shield(struct rtrs_clt_conn *conn, const struct rtrs_clt_req *req)
{
	if (!req->mr || !rtrs_clt_path_of(conn)->shield.ib || !conn->core.sq.pending)
		return false;
	conn->core.sq.blocked = true;
	return true;
}

/* Returns how many work requests a registration would add to @out, or 0 if it cannot go there. */
static u32 rtrs_native_reg_wrs(struct rtrs_clt_conn *conn, struct rtrs_outgoing *out,
			       const struct rtrs_clt_req *req)
{
	if (out->post.wrs >= RTRS_NATIVE_MAX_REGS)
		return 0;
	if (!rtrs_clt_path_of(conn)->shield.ib)
		return 1;
	if (out->wr != conn->chan.wrs || rtrs_native_awaits_shield(conn, req))
		return 0;
	return out->post.wrs ? 1 : 2;
}

static void rtrs_native_register(struct rtrs_clt_conn *conn, struct rtrs_post *post,
				 struct rtrs_clt_req *req)
{
	struct rtrs_mr *shield = &rtrs_clt_path_of(conn)->shield;

	if (shield->ib && !post->wrs) {
		conn->regs[0].wr = rtrs_mr_invalidate_wr(shield);
		rtrs_post_add(post, &conn->regs[0].wr);
		post->signal = true;
	}
	rtrs_clt_req_register(conn, req, post, &conn->regs[post->wrs]);
}

/* Returns false if @req does not fit in the message. */
static bool rtrs_native_add_request(struct rtrs_clt_conn *conn, struct rtrs_outgoing *out,
				    struct rtrs_clt_req *req)
{
	u32 i, size = rtrs_native_request_size(req->usr_len), sges = req->mr ? 0 : req->nents;
	u32 wrs = req->mr ? rtrs_native_reg_wrs(conn, out, req) : 0;
	struct scatterlist *sg;
	void *record;

	if (req->mr && !wrs)
		return false;
	record = rtrs_chan_add_record(&conn->chan, out, size, sges ? req->len : 0, sges, wrs);
	if (!record)
		return false;

	rtrs_native_marshal(req, record);
	rtrs_clt_req_posted(conn, req, &out->post, size);
	if (req->mr)
		rtrs_native_register(conn, &out->post, req);
	for_each_sg(req->sg, sg, sges, i)
		rtrs_chan_add_data(&conn->chan, out, sg_dma_address(sg), sg_dma_len(sg));
	return true;
}

static void rtrs_native_send(struct rtrs_conn *core)
{
	struct rtrs_clt_conn *conn = to_clt_conn(core);
	struct rtrs_outgoing out;
	struct rtrs_clt_req *req;

	rtrs_clt_send_invalidations(conn);
	while ((req = rtrs_clt_first_req(&conn->waiting)) &&
	       !rtrs_native_awaits_shield(conn, req) && rtrs_chan_begin(&conn->chan, &out)) {
		do {
			while ((req = rtrs_clt_first_req(&conn->waiting)) &&
			       rtrs_native_add_request(conn, &out, req))
				;
			rtrs_chan_seal(&conn->chan, &out, RTRS_NATIVE_REQUESTS);
		} while (req && !req->mr && rtrs_chan_extend(&conn->chan, &out));

		out.post.signal |= !core->sq.pending &&
				   rtrs_burst_expects_more(&conn->burst, conn->nr_reqs);
		conn->gathered = 0;
		rtrs_send_post(core, &out.post);
	}
	rtrs_chan_send_control(&conn->chan);
}

/* Of all errnos, a welcome can make our user see only that access is denied. */
static int rtrs_refusal_errno(u8 reason)
{
	return reason < RTRS_NR_REASONS && rtrs_reason_errno(reason) == -EACCES ? -EACCES : 0;
}

static const char *rtrs_native_recv_welcome(struct rtrs_clt_conn *conn,
					    const struct rtrs_native_msg *msg)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	const char *wrong;
	u8 reason;

	if (conn->core.cid || path->greeted)
		return "unexpected message type";
	wrong = rtrs_native_welcome_decode(&path->instance, &reason, msg);
	if (wrong)
		return wrong;

	if (reason == RTRS_REASON_WRONG_IDENTITY)
		rtrs_clt_epoch_taken(path);
	if (reason)
		rtrs_clt_refused(path, reason, rtrs_refusal_errno(reason));
	else if (rtrs_clt_auth_verify(path, msg))
		rtrs_clt_greeted(path);
	return NULL;
}

/* Takes the outcome and the data of the next reply in @msg. Its request goes on @replied. */
static const char *rtrs_native_take_reply(struct rtrs_clt_conn *conn, struct rtrs_native_msg *msg,
					  struct list_head *replied)
{
	struct rtrs_native_reply reply;
	const char *wrong = rtrs_native_reply_decode(&reply, msg);
	struct rtrs_clt_req *req;

	if (wrong)
		return wrong;
	req = rtrs_clt_req_claim(conn, reply.slot);
	if (!req || req->seq != reply.seq || req->attempt != reply.attempt)
		return "reply to no request";
	if (reply.inline_len != (req->dir == READ && !req->mr && !reply.status ? req->len : 0))
		return "reply with the wrong amount of data";

	if (reply.inline_len)
		sg_copy_from_buffer(req->sg, req->sg_cnt, reply.data, reply.inline_len);
	req->status = reply.status;
	req->awaits &= ~RTRS_AWAIT_REPLY;
	list_move_tail(&req->node, replied);
	return NULL;
}

static void rtrs_native_recv(struct rtrs_conn *core, struct rtrs_recv *recv, const struct ib_wc *wc)
{
	const u32 *key = wc->wc_flags & IB_WC_WITH_INVALIDATE ? &wc->ex.invalidate_rkey : NULL;
	struct rtrs_clt_conn *conn = to_clt_conn(core);
	struct rtrs_clt_req *req, *next;
	struct rtrs_native_msg msg;
	const char *wrong = NULL;
	unsigned long flags;
	LIST_HEAD(replied);
	LIST_HEAD(done);

	if (!rtrs_chan_receive(&conn->chan, recv, &msg))
		return;

	spin_lock_irqsave(&core->lock, flags);
	if (unlikely(msg.type != RTRS_NATIVE_REPLIES))
		wrong = msg.type == RTRS_NATIVE_CHALLENGE ? rtrs_clt_auth_answer(conn, &msg) :
							    rtrs_native_recv_welcome(conn, &msg);
	else
		while (!wrong && msg.records_len)
			wrong = rtrs_native_take_reply(conn, &msg, &replied);
	rtrs_chan_repost(&conn->chan, recv);

	list_for_each_entry_safe(req, next, &replied, node) {
		list_move_tail(&req->node, &conn->posted);
		rtrs_clt_req_replied(conn, req, key, rtrs_chan_credits(&conn->chan), &done);
	}
	rtrs_native_send(core);
	spin_unlock_irqrestore(&core->lock, flags);

	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
	rtrs_clt_confirm_all(core->path, &done);
}

static void rtrs_native_tick(struct rtrs_conn *core)
{
	rtrs_chan_tick(&to_clt_conn(core)->chan);
}

const struct rtrs_clt_io rtrs_clt_io_native = {
	.conn_ops	= {
		.recv	= rtrs_native_recv,
		.send	= rtrs_native_send,
		.tick	= rtrs_native_tick,
	},
	.path_init	= rtrs_native_path_init,
	.shape		= rtrs_native_shape,
	.conn_init	= rtrs_native_conn_init,
	.greet		= rtrs_native_greet,
	.prepare	= rtrs_native_prepare,
	.defer		= rtrs_native_defer,
};
