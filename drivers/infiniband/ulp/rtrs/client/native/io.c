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
#include "../../core/native/chan.h"
#include "../../core/quirks.h"
#include "../../core/setting.h"
#include "../request.h"
#include "burst.h"

/* If a read by region costs no round trip, as a write does, a copy pays only if it is short. */
#define RTRS_INLINE_READ_MAX SZ_8K

/* Registrations in one post. */
#define RTRS_NATIVE_MAX_REGS 16

/**
 * struct rtrs_native_clt_conn - a connection; under its lock
 * @clt: the common part
 * @chan: the credits
 * @regs: for the post that is being built
 * @gathered: the bytes that the waiting requests would take in messages
 * @burst: how its requests come, if the server is near
 */
struct rtrs_native_clt_conn {
	struct rtrs_clt_conn clt;
	struct rtrs_chan chan;
	struct ib_reg_wr regs[RTRS_NATIVE_MAX_REGS];
	u32 gathered;
	struct rtrs_burst burst;
};

#define native_conn(conn)	container_of(conn, struct rtrs_native_clt_conn, clt)
#define chan_of(conn)		(&native_conn(conn)->chan)

RTRS_PARAMETER(gather_rtt_us, 250, .max = USEC_PER_SEC);
MODULE_PARM_DESC(gather_rtt_us, "Round trip below which busy connections batch (default 250)");

/* A path's priv is its shield, if the device needs one: a region that is only invalidated. */
static int rtrs_native_path_init(struct rtrs_clt_path *path)
{
	int err;

	if (!rtrs_quirk_repeats_registrations(path->core.port->dev->ib))
		return 0;
	path->priv = kzalloc_obj(struct rtrs_mr);
	err = path->priv ? rtrs_mr_alloc(&path->core, path->priv, 1) : -ENOMEM;
	return err ? rtrs_path_lacks(&path->core, err, "the memory regions") : 0;
}

static void rtrs_native_path_exit(struct rtrs_clt_path *path)
{
	rtrs_mr_free(&path->core, path->priv);
}

static struct rtrs_conn_shape rtrs_native_shape(struct rtrs_clt_path *path)
{
	return (struct rtrs_conn_shape)RTRS_CHAN_SHAPE;
}

static int rtrs_native_conn_init(struct rtrs_clt_conn *conn)
{
	return rtrs_chan_init(chan_of(conn), &conn->core);
}

static void rtrs_native_greet(struct rtrs_clt_conn *conn)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_native_wire_hello hello;

	rtrs_native_hello_encode(&hello, path->core.sess->name, &rtrs_clt_id);
	if (path->auth.key) {
		hello.features |= cpu_to_le64(RTRS_NATIVE_AUTH | RTRS_NATIVE_REAUTH);
		rtrs_clt_auth_offer(path, &hello, sizeof(hello));
	}
	if (!rtrs_chan_send_record(chan_of(conn), RTRS_NATIVE_HELLO, &hello, sizeof(hello)))
		rtrs_path_violation(&path->core, "the server spoke before the handshake");
}

static bool rtrs_native_prove(struct rtrs_clt_conn *conn, const struct rtrs_wire_proof *proof)
{
	return rtrs_chan_send_record(chan_of(conn), RTRS_NATIVE_PROOF, proof, sizeof(*proof));
}

/* A control message needs two credits. */
static bool rtrs_native_leave(struct rtrs_clt_conn *conn)
{
	chan_of(conn)->leaving = rtrs_chan_credits(chan_of(conn)) >= RTRS_NATIVE_RESERVE;
	return chan_of(conn)->leaving;
}

/* Returns the most data that is worth a copy at the receiver, to save a region. */
static u32 rtrs_native_inline_limit(struct rtrs_clt_conn *conn, const struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	u32 most = chan_of(conn)->inline_max;

	/* A shield is that round trip. */
	if (req->dir == READ && !path->priv)
		return min_t(u32, most, RTRS_INLINE_READ_MAX);
	if (path->terms.options & RTRS_NATIVE_LONG_INLINE && req->usr_len <= RTRS_SHORT_USR_SIZE)
		return most;
	return min_t(u32, most, RTRS_NATIVE_SHORT_INLINE);
}

static int rtrs_native_prepare(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	if (req->dir == WRITE && rtrs_clt_path_of(conn)->terms.fetch_conn)
		rtrs_demand_note_write(conn);
	if (req->len > rtrs_native_inline_limit(conn, req))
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
	struct rtrs_burst *burst = &native_conn(conn)->burst;

	if (trip_us >= rtrs_parameter(gather_rtt_us)) {
		rtrs_burst_forget(burst);
		return false;
	}
	rtrs_burst_add(burst, rtrs_conn_heard(&conn->core), req->mr ? RTRS_BURST_BYTES : req->len);
	if (!conn->core.sq.pending || !rtrs_burst_is_busy(burst, conn->nr_reqs))
		return false;

	/* A post that has no room for another message gains nothing by waiting. */
	native_conn(conn)->gathered += rtrs_native_request_size(req->usr_len) +
			  (req->nents && !req->mr ? req->len : 0);
	if (native_conn(conn)->gathered > (RTRS_CHAN_CHAIN - 1) * RTRS_NATIVE_MSG_SIZE)
		return false;
	conn->core.sq.blocked = true;
	return true;
}

static bool rtrs_native_attracts(struct rtrs_clt_conn *conn, const struct rtrs_clt_req *req)
{
	const struct rtrs_watch *watch = &to_clt_sess(conn->core.path->sess)->watch;
	const struct rtrs_burst *burst = &native_conn(conn)->burst;

	return req->len <= RTRS_NATIVE_INLINE_MAX &&
	       rtrs_burst_has_room(burst, rtrs_conn_heard(&conn->core), req->len) &&
	       rtrs_burst_is_recent(burst, READ_ONCE(watch->suspect_timeout_ms));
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
	if (!req->mr || !rtrs_clt_path_of(conn)->priv || !conn->core.sq.pending)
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
	if (!rtrs_clt_path_of(conn)->priv)
		return 1;
	if (out->wr != chan_of(conn)->wrs || rtrs_native_awaits_shield(conn, req))
		return 0;
	return out->post.wrs ? 1 : 2;
}

static void rtrs_native_register(struct rtrs_clt_conn *conn, struct rtrs_post *post,
				 struct rtrs_clt_req *req)
{
	struct rtrs_mr *shield = rtrs_clt_path_of(conn)->priv;

	if (shield && !post->wrs) {
		native_conn(conn)->regs[0].wr = rtrs_mr_invalidate_wr(shield);
		rtrs_post_add(post, &native_conn(conn)->regs[0].wr);
		/* A lone request has none behind it that could gather. */
		post->signal = conn->nr_reqs > 1;
	}
	rtrs_clt_req_register(conn, req, post, &native_conn(conn)->regs[post->wrs]);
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
	record = rtrs_chan_add_record(chan_of(conn), out, size, sges ? req->len : 0, sges, wrs);
	if (!record)
		return false;

	rtrs_native_marshal(req, record);
	rtrs_clt_req_posted(conn, req, &out->post, size);
	if (req->mr)
		rtrs_native_register(conn, &out->post, req);
	for_each_sg(req->sg, sg, sges, i)
		rtrs_chan_add_data(chan_of(conn), out, sg_dma_address(sg), sg_dma_len(sg));
	return true;
}

static void rtrs_native_send(struct rtrs_conn *core)
{
	struct rtrs_clt_conn *conn = to_clt_conn(core);
	struct rtrs_native_clt_conn *native = native_conn(conn);
	struct rtrs_outgoing out;
	struct rtrs_clt_req *req;

	rtrs_clt_send_invalidations(conn);
	while ((req = rtrs_clt_first_req(&conn->waiting)) &&
	       !rtrs_native_awaits_shield(conn, req) && rtrs_chan_begin(chan_of(conn), &out)) {
		do {
			while ((req = rtrs_clt_first_req(&conn->waiting)) &&
			       rtrs_native_add_request(conn, &out, req))
				;
			rtrs_chan_seal(chan_of(conn), &out, RTRS_NATIVE_REQUESTS);
		} while (req && !req->mr && rtrs_chan_extend(chan_of(conn), &out));

		out.post.signal |= !core->sq.pending &&
				   rtrs_burst_expects_more(&native->burst, conn->nr_reqs);
		native->gathered = 0;
		rtrs_send_post(core, &out.post);
	}
	rtrs_chan_send_control(chan_of(conn));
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

	if (reason)
		rtrs_clt_refused(path, reason, rtrs_refusal_errno(reason));
	else if (rtrs_clt_auth_verify(path, rtrs_native_has_feature(msg, RTRS_NATIVE_AUTH),
				      msg->records, msg->records_len))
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

	if (!rtrs_chan_receive(chan_of(conn), recv, &msg))
		return;

	spin_lock_irqsave(&core->lock, flags);
	if (unlikely(msg.type != RTRS_NATIVE_REPLIES))
		wrong = msg.type == RTRS_NATIVE_CHALLENGE ?
			rtrs_clt_auth_answer(conn, msg.records, msg.records_len) :
			rtrs_native_recv_welcome(conn, &msg);
	else
		while (!wrong && msg.records_len)
			wrong = rtrs_native_take_reply(conn, &msg, &replied);
	rtrs_chan_repost(chan_of(conn), recv);

	list_for_each_entry_safe(req, next, &replied, node) {
		list_move_tail(&req->node, &conn->posted);
		rtrs_clt_req_replied(conn, req, key, rtrs_chan_credits(chan_of(conn)), &done);
	}
	rtrs_native_send(core);
	spin_unlock_irqrestore(&core->lock, flags);

	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
	rtrs_clt_confirm_all(core->path, &done);
}

static void rtrs_native_tick(struct rtrs_conn *core)
{
	rtrs_chan_tick(&native_conn(to_clt_conn(core))->chan);
}

const struct rtrs_clt_io rtrs_clt_io_native = {
	.conn_ops	= {
		.recv	= rtrs_native_recv,
		.send	= rtrs_native_send,
		.tick	= rtrs_native_tick,
	},
	.conn_size	= sizeof(struct rtrs_native_clt_conn),
	.shields	= true,
	.path_init	= rtrs_native_path_init,
	.path_exit	= rtrs_native_path_exit,
	.shape		= rtrs_native_shape,
	.conn_init	= rtrs_native_conn_init,
	.greet		= rtrs_native_greet,
	.prove		= rtrs_native_prove,
	.leave		= rtrs_native_leave,
	.prepare	= rtrs_native_prepare,
	.defer		= rtrs_native_defer,
	.attracts	= rtrs_native_attracts,
};
