// SPDX-License-Identifier: GPL-2.0
/*
 * The credits of a native connection, and the building of its messages.
 *
 * Every message uses one of the peer's receives, so it needs a credit, and it
 * carries the sender's grant: the number of receives posted so far. A receive
 * queue therefore never runs dry, which iWARP could not survive.
 *
 * The last two credits are kept from messages with records, so that a ping and
 * a grant can always get through. The very last goes only to a message that
 * raises the grant; the peer can then always answer, and so both ends are never
 * out of credits at once.
 *
 * A connection starts with few receives. A sender that runs short asks for
 * more. No verb takes a posted receive back, so a sender that has been idle
 * uses its spare credits up with empty messages, and the peer frees those.
 */
#include <rdma/rtrs.h>

#include "chan.h"

/* Unannounced receives that are worth a message of their own. */
#define RTRS_CHAN_GRANT_BATCH 16

/* A message with one record, and ahead of it its RDMA writes, or a registration and a shield. */
#define RTRS_CHAN_FIRST_WRS (1 + DIV_ROUND_UP(RTRS_MAX_BLOCKS, RTRS_MIN_SGE))

#define RTRS_CHAN_CONTROL_SIZE \
	(sizeof(struct rtrs_native_wire_header) + sizeof(struct rtrs_native_wire_notice))

static_assert(RTRS_SEND_MAX_BYTES + RTRS_NATIVE_LEAN_INLINE <= RTRS_NATIVE_LEAN_SIZE);

int rtrs_chan_init(struct rtrs_chan *chan, struct rtrs_conn *conn)
{
	bool lean = !conn->cid && conn->path->on_demand;

	chan->conn = conn;
	chan->msg_size = lean ? RTRS_NATIVE_LEAN_SIZE : RTRS_NATIVE_MSG_SIZE;
	chan->inline_max = lean ? RTRS_NATIVE_LEAN_INLINE : RTRS_NATIVE_INLINE_MAX;
	chan->limit = RTRS_NATIVE_MIN_CREDITS;
	chan->granted = RTRS_NATIVE_MIN_CREDITS;
	chan->grantable = RTRS_NATIVE_MIN_CREDITS;
	chan->recvs = RTRS_NATIVE_MIN_CREDITS;
	return rtrs_recv_add(conn, chan->recvs, chan->msg_size, conn->gfp);
}
EXPORT_SYMBOL_GPL(rtrs_chan_init);

static bool rtrs_chan_resize(struct rtrs_chan *chan, long change)
{
	if (chan->charge && !chan->charge(chan->conn, change * chan->msg_size))
		return false;
	chan->recvs += change;
	return true;
}

/* The connection has drained. */
void rtrs_chan_exit(struct rtrs_chan *chan)
{
	if (chan->recvs > RTRS_NATIVE_MIN_CREDITS)
		rtrs_chan_resize(chan, -(long)(chan->recvs - RTRS_NATIVE_MIN_CREDITS));
}
EXPORT_SYMBOL_GPL(rtrs_chan_exit);

/* Adds the receive that has been counted. Without memory, the peer does without it. */
static void rtrs_chan_grow(struct rtrs_chan *chan)
{
	int err = rtrs_recv_add(chan->conn, 1, chan->msg_size, GFP_NOWAIT | __GFP_NOWARN);
	unsigned long flags;

	spin_lock_irqsave(&chan->conn->lock, flags);
	if (err)
		rtrs_chan_resize(chan, -1);
	else
		chan->grantable++;
	spin_unlock_irqrestore(&chan->conn->lock, flags);
}

/* The caller holds the lock, and calls the connection's ->send() soon. */
void rtrs_chan_repost(struct rtrs_chan *chan, struct rtrs_recv *recv)
{
	rtrs_recv_repost(chan->conn, recv);
	chan->grantable++;
}
EXPORT_SYMBOL_GPL(rtrs_chan_repost);

static const char *rtrs_chan_account(struct rtrs_chan *chan, struct rtrs_recv *recv,
				     const struct rtrs_native_msg *msg)
{
	struct rtrs_conn *conn = chan->conn;
	struct rtrs_notice notice;

	if (chan->received == chan->granted)
		return "message without a credit";
	chan->received++;
	if ((s32)(msg->grant - chan->limit) > 0)
		chan->limit = msg->grant;
	rtrs_trace(credits, &conn->path->who, conn->cq->res.id, rtrs_chan_credits(chan),
		   chan->granted - chan->received);

	if (msg->type == RTRS_NATIVE_CONTROL) {
		if ((msg->flags & RTRS_NATIVE_LEAVE) && conn->may_leave) {
			rtrs_conn_dismiss(conn);
			return NULL;
		}
		if ((msg->flags & RTRS_NATIVE_LEAVE) && !conn->cid && chan->release_fetch_conn)
			chan->release_fetch_conn(conn->path);
		if (rtrs_native_notice_decode(&notice, msg)) {
			conn->path->sess->side->notice(conn->path, &notice);
			if (notice.goodbye)
				rtrs_path_goodbye_done(conn->path);
		}
		if ((msg->flags & RTRS_NATIVE_RETURN) && chan->recvs > RTRS_NATIVE_MIN_CREDITS) {
			rtrs_recv_retire(conn, recv);
			rtrs_chan_resize(chan, -1);
		} else {
			rtrs_chan_repost(chan, recv);
		}
	}

	if (unlikely(msg->flags & RTRS_NATIVE_PONG))
		rtrs_heartbeat_pong_received(conn);
	if (unlikely(msg->flags & RTRS_NATIVE_PING))
		rtrs_heartbeat_ping_received(conn);
	else if (msg->type == RTRS_NATIVE_CONTROL)
		conn->ops->send(conn);
	return NULL;
}

/*
 * Takes in a message's header. Returns true if it has records: they are then the
 * caller's to read, and @recv is the caller's to repost.
 */
bool rtrs_chan_receive(struct rtrs_chan *chan, struct rtrs_recv *recv, struct rtrs_native_msg *msg)
{
	const char *wrong = rtrs_native_msg_decode(msg, recv->buf, recv->len);
	struct rtrs_conn *conn = chan->conn;
	unsigned long flags;
	bool grow = false;

	if (likely(!wrong)) {
		spin_lock_irqsave(&conn->lock, flags);
		wrong = rtrs_chan_account(chan, recv, msg);
		grow = !wrong && (msg->flags & RTRS_NATIVE_MORE) &&
		       chan->recvs < RTRS_CHAN_MAX_RECVS && rtrs_chan_resize(chan, 1);
		spin_unlock_irqrestore(&conn->lock, flags);
	}
	if (unlikely(wrong)) {
		rtrs_path_violation(conn->path, wrong);
		return false;
	}

	if (grow)
		rtrs_chan_grow(chan);
	return msg->type != RTRS_NATIVE_CONTROL;
}
EXPORT_SYMBOL_GPL(rtrs_chan_receive);

/* Starts the message that is number @nth in its post. */
static bool rtrs_chan_reserve(struct rtrs_chan *chan, struct rtrs_outgoing *out, u32 nth,
			      u32 wrs, u32 bytes)
{
	if (!nth)
		out->post = (struct rtrs_post){};
	out->header = rtrs_send_reserve(chan->conn, out->post.wrs + wrs, bytes);
	out->wr = &chan->wrs[nth];
	*out->wr = (struct ib_send_wr){
		.opcode = IB_WR_SEND, .sg_list = chan->sges[nth], .num_sge = 1
	};
	out->records_len = 0;
	out->len = sizeof(*out->header);
	return out->header;
}

static bool rtrs_chan_begin_nth(struct rtrs_chan *chan, struct rtrs_outgoing *out, u32 nth)
{
	return nth < RTRS_CHAN_CHAIN && rtrs_chan_credits(chan) > RTRS_NATIVE_RESERVE &&
	       rtrs_chan_reserve(chan, out, nth, RTRS_CHAN_FIRST_WRS, RTRS_SEND_MAX_BYTES);
}

/*
 * Starts a message, if there is a credit and room; any one record will then
 * fit. The caller holds the lock until it has sent the message.
 */
bool rtrs_chan_begin(struct rtrs_chan *chan, struct rtrs_outgoing *out)
{
	return rtrs_chan_begin_nth(chan, out, 0);
}
EXPORT_SYMBOL_GPL(rtrs_chan_begin);

/* The same for a further message in the post of one that has been sealed. */
bool rtrs_chan_extend(struct rtrs_chan *chan, struct rtrs_outgoing *out)
{
	return rtrs_chan_begin_nth(chan, out, out->wr - chan->wrs + 1);
}
EXPORT_SYMBOL_GPL(rtrs_chan_extend);

/*
 * Returns where to encode a record of @size bytes, or NULL if it does not fit
 * with its inline data (@data_len bytes in @sges pieces) and the @wrs work
 * requests that must go ahead of the message for it.
 */
void *rtrs_chan_add_record(struct rtrs_chan *chan, struct rtrs_outgoing *out, u32 size,
			   u32 data_len, u32 sges, u32 wrs)
{
	struct rtrs_sq *sq = &chan->conn->sq;
	void *record = (void *)(out->header + 1) + out->records_len;

	if (sizeof(*out->header) + out->records_len + size > RTRS_SEND_MAX_BYTES ||
	    out->len + size + data_len > chan->msg_size ||
	    out->wr->num_sge + sges > min_t(u32, sq->max_sge, RTRS_CHAN_MAX_SGE) ||
	    out->post.wrs + wrs + 1 > sq->free.wrs)
		return NULL;

	out->records_len += size;
	out->len += size + data_len;
	return record;
}
EXPORT_SYMBOL_GPL(rtrs_chan_add_record);

static void rtrs_chan_close(struct rtrs_chan *chan, struct rtrs_outgoing *out, u8 type, u8 flags)
{
	chan->sent++;
	chan->granted = chan->grantable;
	chan->grant_now = false;

	rtrs_native_header_encode(out->header, type, flags, out->records_len, chan->granted);
	rtrs_send_commit(chan->conn, sizeof(*out->header) + out->records_len, out->wr->sg_list);
	rtrs_post_add(&out->post, out->wr);
}

/* Ends a message, and adds it to its post. */
void rtrs_chan_seal(struct rtrs_chan *chan, struct rtrs_outgoing *out, u8 type)
{
	bool last = rtrs_chan_credits(chan) == RTRS_NATIVE_RESERVE + 1;

	chan->busy = true;
	chan->to_return = 0;
	rtrs_chan_close(chan, out, type, last ? RTRS_NATIVE_MORE : 0);
}
EXPORT_SYMBOL_GPL(rtrs_chan_seal);

void rtrs_chan_send(struct rtrs_chan *chan, struct rtrs_outgoing *out, u8 type)
{
	rtrs_chan_seal(chan, out, type);
	rtrs_send_post(chan->conn, &out->post);
}
EXPORT_SYMBOL_GPL(rtrs_chan_send);

/* Sends a message of one record, if there is a credit and room. The caller holds the lock. */
bool rtrs_chan_send_record(struct rtrs_chan *chan, u8 type, const void *record, u32 size)
{
	struct rtrs_outgoing out;

	if (!rtrs_chan_begin(chan, &out))
		return false;
	memcpy(rtrs_chan_add_record(chan, &out, size, 0, 0, 0), record, size);
	rtrs_chan_send(chan, &out, type);
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_chan_send_record);

/* Returns whether the peer should not have to wait for a message with records. */
bool rtrs_chan_grant_due(const struct rtrs_chan *chan)
{
	u32 unannounced = chan->grantable - chan->granted;

	return unannounced && (chan->granted - chan->received <= RTRS_NATIVE_RESERVE ||
			       unannounced >= RTRS_CHAN_GRANT_BATCH || chan->grant_now);
}
EXPORT_SYMBOL_GPL(rtrs_chan_grant_due);

/* Returns whether a control message is due and may be sent, and its flags. */
static bool rtrs_chan_control_due(const struct rtrs_chan *chan, u8 *flags)
{
	u32 credits = rtrs_chan_credits(chan);

	if (credits < (chan->grantable != chan->granted ? 1 : 2))
		return false;

	*flags = (chan->conn->owes_ping ? RTRS_NATIVE_PING : 0) |
		 (chan->conn->owes_pong ? RTRS_NATIVE_PONG : 0) |
		 (chan->conn->owes_notice ? RTRS_NATIVE_NOTICE : 0) |
		 (chan->leaving ? RTRS_NATIVE_LEAVE : 0);
	if (chan->to_return && credits > RTRS_NATIVE_MIN_CREDITS)
		*flags |= RTRS_NATIVE_RETURN;

	return *flags || rtrs_chan_grant_due(chan);
}

static void rtrs_chan_add_notice(struct rtrs_path *path, struct rtrs_outgoing *out)
{
	struct rtrs_notice notice = {
		.resume_timeout_ms	= READ_ONCE(path->sess->resume_timeout_ms),
		.goodbye		= READ_ONCE(path->goodbye),
		.news			= READ_ONCE(path->sess->has_news),
	};

	rtrs_native_notice_encode((void *)(out->header + 1), &notice);
	out->records_len = sizeof(struct rtrs_native_wire_notice);
}

/* Sends what no message with records has carried. The caller holds the lock. */
void rtrs_chan_send_control(struct rtrs_chan *chan)
{
	struct rtrs_outgoing out;
	u8 flags;

	while (rtrs_chan_control_due(chan, &flags) &&
	       rtrs_chan_reserve(chan, &out, 0, 1, RTRS_CHAN_CONTROL_SIZE)) {
		chan->conn->owes_ping = false;
		chan->conn->owes_pong = false;
		chan->conn->owes_notice = false;
		chan->leaving = false;
		if (flags & RTRS_NATIVE_NOTICE)
			rtrs_chan_add_notice(chan->conn->path, &out);
		if (flags & RTRS_NATIVE_RETURN)
			chan->to_return--;
		rtrs_chan_close(chan, &out, RTRS_NATIVE_CONTROL, flags);
		rtrs_send_post(chan->conn, &out.post);
	}
}
EXPORT_SYMBOL_GPL(rtrs_chan_send_control);

/* The peer can give up only those credits that it has been told of. */
void rtrs_chan_tick(struct rtrs_chan *chan)
{
	chan->to_return = chan->busy ? 0 : RTRS_CHAN_MAX_RECVS;
	chan->grant_now = !chan->busy && chan->recvs > RTRS_NATIVE_MIN_CREDITS;
	chan->busy = false;
}
EXPORT_SYMBOL_GPL(rtrs_chan_tick);
