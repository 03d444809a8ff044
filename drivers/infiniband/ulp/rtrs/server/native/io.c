// SPDX-License-Identifier: GPL-2.0
/*
 * The server's end of the native protocol: its set-up, its handshake, and what
 * is done with each verdict of the slot rules in slots.h.
 */
#include "io.h"
#include "slots.h"

/**
 * struct rtrs_native_slot - a slot; under its lock
 * @srv: the common part
 * @last: its latest request
 * @len: of that, which a repeat must match
 * @kind: its flags, likewise
 * @status: its outcome
 * @kept: its data, if it was an admin read that is not too long
 */
struct rtrs_native_slot {
	struct rtrs_slot srv;
	struct rtrs_slot_history last;
	u32 len;
	u16 kind;
	s16 status;
	void *kept;
};

#define native_slot(slot) container_of(slot, struct rtrs_native_slot, srv)

static int rtrs_native_sess_init(struct rtrs_srv_sess *sess)
{
	native_sess(sess)->instance = get_random_u64();
	return rtrs_account_init(&native_sess(sess)->account,
				 sizeof(struct rtrs_native_req) + sess->ctx->options.pdu_size);
}

static void rtrs_native_sess_exit(struct rtrs_srv_sess *sess)
{
	u32 tag;

	rtrs_account_exit(&native_sess(sess)->account);
	for (tag = 0; tag < sess->queue_depth; tag++)
		kfree(native_slot(rtrs_srv_slot(sess, tag))->kept);
}

static long rtrs_native_pool_bytes(struct rtrs_srv_sess *sess)
{
	return atomic_long_read(&native_sess(sess)->account.held);
}

static u32 rtrs_native_options(void)
{
	return RTRS_NATIVE_LONG_INLINE;
}

static struct rtrs_conn_shape rtrs_native_shape(const struct rtrs_srv_sess *sess, u32 cid)
{
	return (struct rtrs_conn_shape)RTRS_CHAN_SHAPE;
}

/* A peer that has not been let in gets nothing from the pool. */
static bool rtrs_native_charge(struct rtrs_conn *core, long bytes)
{
	struct rtrs_native_sess *sess = native_sess(to_srv_sess(core->path->sess));

	return (bytes < 0 || rtrs_path_is_up(core->path)) &&
	       rtrs_account_charge_receives(&sess->account, bytes);
}

static int rtrs_native_conn_init(struct rtrs_srv_conn *conn)
{
	rtrs_native_fetch_init(conn);
	if (rtrs_conn_only_fetches(&conn->core)) {
		conn->core.ops = &rtrs_native_fetch_ops;
		return 0;
	}

	INIT_LIST_HEAD(&native_conn(conn)->inbox);
	INIT_DELAYED_WORK(&native_conn(conn)->intake, rtrs_native_intake);
	chan_of(conn)->charge = rtrs_native_charge;
	chan_of(conn)->release_fetch_conn = rtrs_native_release_fetch_conn;

	return rtrs_chan_init(chan_of(conn), &conn->core) ?:
	       conn->core.iwarp ? rtrs_native_sinks_create(conn) : 0;
}

static int rtrs_native_path_init(struct rtrs_srv_path *path)
{
	native_path(path)->aside = PAGE_ALIGN(to_srv_sess(path->core.sess)->chunk_size);
	rtrs_pool_set_aside(native_path(path)->aside);
	return 0;
}

static void rtrs_native_stop_intake(struct rtrs_srv_conn *conn)
{
	if (chan_of(conn)->conn)
		cancel_delayed_work_sync(&native_conn(conn)->intake);
}

/* Takes all keys and mappings from a connection that has drained. */
static void rtrs_native_conn_drained(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req;

	rtrs_native_stop_intake(conn);
	rtrs_native_fetch_exit(conn);
	list_for_each_entry(req, &conn->posted, node)
		rtrs_native_reclaim(conn, to_native_req(req));
	spin_lock_irq(&conn->core.lock);
	list_for_each_entry(req, &conn->to_reply, node)
		rtrs_native_reclaim(conn, to_native_req(req));
	list_for_each_entry(req, &conn->held, node)
		rtrs_native_reclaim(conn, to_native_req(req));
	spin_unlock_irq(&conn->core.lock);
	if (rtrs_conn_only_fetches(&conn->core))
		rtrs_native_fetch_give_back(conn);
	rtrs_chan_exit(chan_of(conn));
}

static void rtrs_native_path_free(struct rtrs_srv_path *path)
{
	struct rtrs_conn *conn;
	u32 cid;

	/* Each request that was released since may have queued it again. */
	rtrs_for_each_conn(&path->core, cid, conn)
		rtrs_native_stop_intake(to_srv_conn(conn));
	rtrs_pool_set_aside(-native_path(path)->aside);
}

static void rtrs_native_greeted(struct rtrs_conn *core, void *context)
{
	struct rtrs_native_path *path = native_path(to_srv_path(core->path));

	spin_lock_irq(&core->lock);
	WRITE_ONCE(path->first_trip_us, ktime_us_delta(ktime_get(), path->answered));
	spin_unlock_irq(&core->lock);
}

static bool rtrs_native_challenge(struct rtrs_srv_conn *conn,
				  const struct rtrs_wire_challenge *challenge)
{
	return rtrs_chan_send_record(chan_of(conn), RTRS_NATIVE_CHALLENGE, challenge,
				     sizeof(*challenge));
}

/* A client that has proved its key gets our proof too, unless it is refused. */
static bool rtrs_native_answer_hello(struct rtrs_srv_path *path, enum rtrs_reason reason)
{
	struct rtrs_srv_conn *conn = to_srv_conn(path->core.conns[0]);
	u64 instance = reason ? 0 : native_sess(rtrs_srv_sess_of(conn))->instance;
	struct rtrs_native_wire_welcome *welcome;
	struct rtrs_outgoing out;
	bool room;

	spin_lock_irq(&conn->core.lock);
	room = rtrs_chan_begin(chan_of(conn), &out);
	if (room) {
		welcome = rtrs_chan_add_record(chan_of(conn), &out, sizeof(*welcome), 0, 0, 0);
		rtrs_native_welcome_encode(welcome, instance, reason);
		if (!reason && path->auth.key) {
			welcome->features |= cpu_to_le64(RTRS_NATIVE_AUTH);
			rtrs_chan_add_record(chan_of(conn), &out, RTRS_MAC_SIZE, 0, 0, 0);
			rtrs_welcome_sign(welcome, out.records_len, &path->auth.transcript,
					  rtrs_key_hmac(path->auth.key));
		}
		out.post.sent = rtrs_native_greeted;
		native_path(path)->answered = ktime_get();
		rtrs_chan_send(chan_of(conn), &out, RTRS_NATIVE_WELCOME);
	}
	spin_unlock_irq(&conn->core.lock);
	return room;
}

static void rtrs_native_welcome(struct rtrs_srv_path *path)
{
	if (!rtrs_native_answer_hello(path, RTRS_REASON_NONE))
		rtrs_path_violation(&path->core, "no credit left for the welcome");
}

/*
 * The path has been dropped, but is held, so its connections are not yet stopped. A disconnect
 * of ours could overtake the refusal, even one that the client's device has acknowledged.
 */
static void rtrs_native_decline(struct rtrs_srv_path *path)
{
	if (rtrs_native_answer_hello(path, path->core.drop.reason))
		wait_event_idle_timeout(path->core.wait, READ_ONCE(path->core.conns[0]->ended),
					msecs_to_jiffies(RTRS_HANG_UP_MS));
}

static const char *rtrs_native_take_hello(struct rtrs_srv_conn *conn,
					  const struct rtrs_native_msg *msg)
{
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);
	struct rtrs_hello *hello = rtrs_srv_hello_expected(conn);
	const char *wrong;

	if (!hello)
		return "unexpected message type";
	wrong = rtrs_native_hello_decode(hello->name, hello->hostname, &hello->client_id, msg);
	if (wrong)
		return wrong;
	path->auth.repeats = rtrs_native_has_feature(msg, RTRS_NATIVE_REAUTH);
	if (rtrs_native_has_feature(msg, RTRS_NATIVE_AUTH))
		return rtrs_srv_auth_challenge(conn, msg->records, msg->records_len);
	rtrs_srv_hello_received(conn);
	return NULL;
}

static const char *rtrs_native_recv_locked(struct rtrs_srv_conn *conn, struct rtrs_recv *recv,
					   const struct rtrs_native_msg *msg)
{
	const char *wrong;

	if (likely(msg->type == RTRS_NATIVE_REQUESTS)) {
		if (unlikely(!rtrs_path_is_up(conn->core.path)))
			return "request before the handshake";
		list_add_tail(&recv->queued, &native_conn(conn)->inbox);
		rtrs_native_take_in(conn, false);
		return NULL;
	}

	if (msg->type == RTRS_NATIVE_PROOF) {
		wrong = rtrs_srv_auth_take_proof(conn, msg->records, msg->records_len);
		/* It does nothing for a path that is up, and has been challenged again. */
		if (!wrong)
			rtrs_srv_hello_received(conn);
	} else {
		wrong = rtrs_native_take_hello(conn, msg);
	}
	rtrs_chan_repost(chan_of(conn), recv);
	return wrong;
}

static void rtrs_native_recv(struct rtrs_conn *core, struct rtrs_recv *recv, const struct ib_wc *wc)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	struct rtrs_native_msg msg;
	const char *wrong;

	if (!rtrs_chan_receive(chan_of(conn), recv, &msg))
		return;

	spin_lock_irq(&core->lock);
	wrong = rtrs_native_recv_locked(conn, recv, &msg);
	/* The message may have brought the credit that replies were waiting for. */
	if (unlikely(!list_empty(&conn->to_reply) || core->owes_ping || core->owes_pong))
		rtrs_native_send(core);
	spin_unlock_irq(&core->lock);
	if (unlikely(wrong))
		rtrs_path_violation(core->path, wrong);
}

static void rtrs_native_tick(struct rtrs_conn *core)
{
	rtrs_native_reap(to_srv_conn(core));
	rtrs_chan_tick(&to_native_conn(core)->chan);
}

static void rtrs_native_finish(struct rtrs_slot *common, struct rtrs_srv_req *req,
			       struct list_head *next)
{
	struct rtrs_native_slot *slot = native_slot(common);
	struct rtrs_native_req *nreq = to_native_req(req);
	bool data = rtrs_native_sends_data(req, req->status);

	slot->status = req->status;
	slot->last.state = data && !(nreq->kind & RTRS_NATIVE_ADMIN) ? RTRS_SLOT_DONE_READ :
								       RTRS_SLOT_DONE;
	if (data && slot->kept)
		memcpy(slot->kept, req->data, req->len);
}

/* Gives @nreq the outcome of the run that it repeats. */
static void rtrs_native_replay(const struct rtrs_native_slot *slot, struct rtrs_native_req *nreq)
{
	nreq->req.status = slot->status;
	if (!rtrs_native_sends_data(&nreq->req, slot->status))
		return;
	if (slot->kept)
		memcpy(nreq->req.data, slot->kept, nreq->req.len);
	else
		nreq->req.status = -ENODATA;
}

/*
 * Judges @nreq, and does what the verdict asks of the slot. A new run takes
 * *@kept for its reply data, and leaves there what the last one had.
 */
static enum rtrs_verdict rtrs_native_judge(struct rtrs_native_slot *slot,
					   struct rtrs_native_req *nreq, void **kept)
{
	struct rtrs_srv_req *req = &nreq->req;
	enum rtrs_verdict verdict = rtrs_slot_judge(&slot->last, req->seq, nreq->copy.attempt);

	if (verdict == RTRS_VERDICT_DROP || verdict == RTRS_VERDICT_VIOLATION)
		return verdict;
	if (verdict != RTRS_VERDICT_RUN && (slot->len != req->len || slot->kind != nreq->kind))
		return RTRS_VERDICT_VIOLATION;
	slot->last.attempt = nreq->copy.attempt;

	if (verdict == RTRS_VERDICT_REPLAY) {
		rtrs_native_replay(slot, nreq);
	} else if (verdict == RTRS_VERDICT_REDIRECT) {
		/* What is left in @nreq is the earlier copy, which nobody waits for. */
		swap(slot->srv.owner->to, req->to);
		swap(to_native_req(slot->srv.owner)->copy, nreq->copy);
	} else {
		rtrs_slot_occupy(&slot->srv, req);
		slot->last.seq = req->seq;
		slot->last.state = RTRS_SLOT_RUNNING;
		slot->len = req->len;
		slot->kind = nreq->kind;
		swap(slot->kept, *kept);
	}
	return verdict;
}

static bool rtrs_native_admit(struct rtrs_slot *slot, struct rtrs_srv_req *req)
{
	static const char * const verdicts[] = {
		[RTRS_VERDICT_RERUN]		= "is read again",
		[RTRS_VERDICT_REDIRECT]		= "gets the answer of the running copy",
		[RTRS_VERDICT_REPLAY]		= "gets the first outcome",
		[RTRS_VERDICT_DROP]		= "is stale",
		[RTRS_VERDICT_VIOLATION]	= "does not fit its slot",
	};
	struct rtrs_native_req *nreq = to_native_req(req);
	struct rtrs_path *path = req->to.conn->core.path;
	struct rtrs_srv_sess *sess = req->op.sess;
	u32 attempt = nreq->copy.attempt;
	enum rtrs_verdict verdict;
	void *kept = NULL;

	if (unlikely(nreq->kind == RTRS_NATIVE_ADMIN) && req->len &&
	    req->len <= RTRS_NATIVE_KEPT_MAX)
		kept = kmalloc(req->len, GFP_NOIO | __GFP_NOFAIL);

	spin_lock_irq(&slot->lock);
	verdict = rtrs_native_judge(native_slot(slot), nreq, &kept);
	spin_unlock_irq(&slot->lock);
	kfree(kept);
	if (likely(verdict == RTRS_VERDICT_RUN))
		return true;

	rtrs_trace(srv_repeat, &path->who, req->op.tag, req->seq, attempt, verdicts[verdict]);
	if (verdict == RTRS_VERDICT_VIOLATION)
		rtrs_path_violation(path, "request for a running slot, or a changed repeat");
	else
		atomic_long_inc(verdict == RTRS_VERDICT_DROP ? &sess->stale : &sess->repeated);

	if (verdict == RTRS_VERDICT_REPLAY)
		rtrs_srv_req_reply(req, false);
	else if (verdict != RTRS_VERDICT_RERUN)
		rtrs_native_release(req);
	return verdict == RTRS_VERDICT_RERUN;
}

const struct rtrs_srv_io rtrs_srv_io_native = {
	.conn_ops	= {
		.recv	= rtrs_native_recv,
		.send	= rtrs_native_send,
		.tick	= rtrs_native_tick,
	},
	.batches	= true,
	.sess_size	= sizeof(struct rtrs_native_sess),
	.slot_size	= sizeof(struct rtrs_native_slot),
	.path_size	= sizeof(struct rtrs_native_path),
	.conn_size	= sizeof(struct rtrs_native_srv_conn),
	.recv_bytes	= RTRS_NATIVE_MIN_CREDITS * RTRS_NATIVE_MSG_SIZE,
	.pool_bytes	= rtrs_native_pool_bytes,
	.options	= rtrs_native_options,
	.sess_init	= rtrs_native_sess_init,
	.sess_exit	= rtrs_native_sess_exit,
	.shape		= rtrs_native_shape,
	.conn_init	= rtrs_native_conn_init,
	.path_init	= rtrs_native_path_init,
	.challenge	= rtrs_native_challenge,
	.decline	= rtrs_native_decline,
	.welcome	= rtrs_native_welcome,
	.admit		= rtrs_native_admit,
	.finish		= rtrs_native_finish,
	.req_size	= sizeof(struct rtrs_native_req),
	.detach		= rtrs_native_detach,
	.release	= rtrs_native_release,
	.conn_drained	= rtrs_native_conn_drained,
	.path_free	= rtrs_native_path_free,
};
