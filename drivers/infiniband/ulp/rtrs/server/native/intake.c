// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol's way in: from messages to requests with buffers.
 *
 * A message's records are copied out, with the data of small writes, and its
 * receive is reposted at once. So a few receives serve any queue depth.
 *
 * That happens in the completion handler, for as long as buffers are at hand.
 * Finding more may sleep, which would hold up pings, so a work item takes over.
 *
 * When the pool has no buffer for the next record, the intake stops there. The
 * receives then stay unposted, the client gets no credits, and it holds its
 * requests. Pings have credits of their own, and are still answered.
 */
#include <linux/nospec.h>

#include "io.h"

/* A path's own requests wake it. This is for what other sessions, or the kernel, free. */
#define RTRS_STARVED_RETRY (HZ / 20)

/* The session's share may be taken up by reads that have long been sent. */
static void rtrs_native_reap_all(struct rtrs_srv_path *path)
{
	struct rtrs_conn *conn;
	u32 cid;

	guard(rcu)();
	rtrs_for_each_conn(&path->core, cid, conn) {
		spin_lock_irq(&conn->lock);
		rtrs_native_reap(to_srv_conn(conn));
		spin_unlock_irq(&conn->lock);
	}
}

static struct rtrs_native_req *rtrs_native_get(struct rtrs_srv_conn *conn, size_t size,
					       bool may_sleep)
{
	struct rtrs_account *account = &native_sess(rtrs_srv_sess_of(conn))->account;
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);
	struct rtrs_buf *buf = rtrs_buf_try_get(account, size);
	struct rtrs_native_req *nreq;
	bool reserved;

	if (unlikely(!buf)) {
		if (!may_sleep)
			return NULL;
		buf = rtrs_buf_get(account, size);
	}
	reserved = !buf;
	if (unlikely(reserved)) {
		/* Ordered by the exchange, which pairs with that in rtrs_native_release(). */
		WRITE_ONCE(native_path(path)->starved, true);
		rtrs_native_reap_all(path);
		if (atomic_xchg(&native_path(path)->reserve_taken, 1))
			return NULL;
		buf = rtrs_buf_get_reserved(account, size);
		if (!buf) {
			atomic_set(&native_path(path)->reserve_taken, 0);
			return NULL;
		}
	}
	nreq = container_of(buf, struct rtrs_native_req, buf);
	nreq->copy.reserved = reserved;
	nreq->more = NULL;
	return nreq;
}

/* A large request that finds no memory does not wait for it, but goes on to be refused. */
static struct rtrs_native_req *rtrs_native_get_for(struct rtrs_srv_conn *conn,
						   const struct rtrs_native_request *record,
						   bool may_sleep)
{
	struct rtrs_srv_sess *sess = rtrs_srv_sess_of(conn);
	u32 size = record->len + (record->usr_len > RTRS_SHORT_USR_SIZE ? record->usr_len : 0);
	bool large = size > sess->chunk_size;
	struct rtrs_native_req *nreq;

	if (large) {
		nreq = rtrs_native_get_large(&native_sess(sess)->account, size, may_sleep);
		if (nreq)
			nreq->req.refused = false;
		if (nreq || !may_sleep)
			return nreq;
	}
	nreq = rtrs_native_get(conn, large ? 0 : size, may_sleep);
	if (likely(nreq)) {
		nreq->req.refused = large;
		nreq->size = record->len;
	}
	return nreq;
}

static bool rtrs_native_may_be_large(const struct rtrs_srv_sess *sess,
				     const struct rtrs_native_request *record)
{
	return sess->large && record->len <= RTRS_LARGE_SIZE &&
	       record->usr_len <= RTRS_SHORT_USR_SIZE && !(record->flags & RTRS_NATIVE_ADMIN);
}

static const char *rtrs_native_check(struct rtrs_srv_conn *conn,
				     const struct rtrs_native_request *record)
{
	const u16 pull = RTRS_NATIVE_WRITE | RTRS_NATIVE_REGION;
	struct rtrs_srv_sess *sess = rtrs_srv_sess_of(conn);

	if (record->slot >= sess->queue_depth)
		return "slot out of range";
	if (record->len > sess->chunk_size - record->usr_len &&
	    !rtrs_native_may_be_large(sess, record))
		return "request too long";
	if (!(record->flags & RTRS_NATIVE_REGION) && record->len > chan_of(conn)->inline_max)
		return "too much inline data for the connection";
	if ((record->flags & pull) == pull && !rtrs_native_can_fetch(conn))
		return "write by region on a connection without RDMA reads";
	return NULL;
}

static void rtrs_native_fill(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq,
			     const struct rtrs_native_request *record)
{
	struct rtrs_srv_req *req = &nreq->req;

	req->op.sess = rtrs_srv_sess_of(conn);
	req->op.tag = array_index_nospec(record->slot, req->op.sess->queue_depth);
	req->op.dir = record->flags & RTRS_NATIVE_WRITE ? WRITE : READ;
	req->op.last_buffer = nreq->copy.reserved;
	req->op.blocks = nreq->more ? nreq->blocks : NULL;
	req->op.pdu = nreq + 1;
	req->data = nreq->buf.data;
	req->len = record->len;
	req->seq = record->seq;
	req->usr_len = record->usr_len;
	req->usr = memcpy(record->usr_len > RTRS_SHORT_USR_SIZE ? req->data + req->len :
								  nreq->short_usr,
			  record->usr, record->usr_len);
	if (record->data)
		memcpy(req->data, record->data, req->len);

	nreq->kind = record->flags & ~RTRS_NATIVE_REGION;
	nreq->written = 0;
	nreq->let_through = 0;
	nreq->copy.addr = record->addr;
	nreq->copy.key = record->key;
	nreq->copy.attempt = record->attempt;
	nreq->copy.region = record->flags & RTRS_NATIVE_REGION;

	rtrs_delivery_begin(&req->to, conn);
	rtrs_stats_count(&conn->core.path->stats, req->op.dir, req->len + req->usr_len);
}

static bool rtrs_native_lacks_data(const struct rtrs_native_req *nreq)
{
	return nreq->req.op.dir == WRITE && nreq->copy.region && !nreq->req.refused;
}

/* Runs the next record's request, or puts it on @taken. Returns false if the intake must stop. */
static bool rtrs_native_take(struct rtrs_srv_conn *conn, struct list_head *taken, bool may_sleep)
{
	struct rtrs_native_msg rest = native_conn(conn)->unread;
	struct rtrs_native_request record;
	struct rtrs_native_req *nreq;
	const char *wrong;

	wrong = rtrs_native_request_decode(&record, &rest) ?: rtrs_native_check(conn, &record);
	if (unlikely(wrong)) {
		rtrs_path_violation(conn->core.path, wrong);
		return false;
	}

	nreq = rtrs_native_get_for(conn, &record, may_sleep);
	if (unlikely(!nreq)) {
		queue_delayed_work(rtrs_srv_io_wq, &native_conn(conn)->intake,
				   may_sleep ? RTRS_STARVED_RETRY : 0);
		return false;
	}

	rtrs_native_fill(conn, nreq, &record);
	native_conn(conn)->unread = rest;
	if (rtrs_native_is_prompt(nreq) && !rtrs_native_lacks_data(nreq))
		rtrs_srv_req_run(&nreq->req);
	else
		list_add_tail(&nreq->req.node, taken);
	return true;
}

/* Hands on what has been taken. The caller holds the lock. */
static void rtrs_native_dispatch(struct rtrs_srv_conn *conn, struct list_head *taken)
{
	struct rtrs_srv_req *req;

	while ((req = rtrs_srv_first_req(taken))) {
		list_del(&req->node);
		if (rtrs_native_lacks_data(to_native_req(req)))
			rtrs_native_want_data(conn, req);
		else
			rtrs_srv_req_ready(req);
	}
}

/* Moves on to the next message if this one is used up. The caller holds the lock. */
static bool rtrs_native_next_message(struct rtrs_srv_conn *conn)
{
	struct rtrs_recv *recv;

	if (native_conn(conn)->unread.records_len)
		return true;
	if (native_conn(conn)->reading)
		rtrs_chan_repost(chan_of(conn), native_conn(conn)->reading);

	recv = list_first_entry_or_null(&native_conn(conn)->inbox, struct rtrs_recv, queued);
	WRITE_ONCE(native_conn(conn)->reading, recv);
	if (recv) {
		list_del(&recv->queued);
		/* It was checked when it came. */
		rtrs_native_msg_decode(&native_conn(conn)->unread, recv->buf, recv->len);
	}
	return recv;
}

/* Whoever is taking in already will also find what has come since. Drops the lock meanwhile. */
void rtrs_native_take_in(struct rtrs_srv_conn *conn, bool may_sleep)
	__must_hold(&conn->core.lock)
{
	struct rtrs_conn *core = &conn->core;
	bool going = true;
	LIST_HEAD(taken);

	if (native_conn(conn)->taking)
		return;

	native_conn(conn)->taking = true;
	while (going && core->open && rtrs_native_next_message(conn)) {
		spin_unlock_irq(&core->lock);
		while (going && native_conn(conn)->unread.records_len)
			going = rtrs_native_take(conn, &taken, may_sleep);
		spin_lock_irq(&core->lock);
		rtrs_native_dispatch(conn, &taken);
	}
	native_conn(conn)->taking = false;

	/* A grant rides on the replies if they come before the flush. */
	if (!list_empty(&conn->to_fetch))
		rtrs_native_send(core);
	else if (core->open && rtrs_chan_grant_due(chan_of(conn)))
		queue_work(rtrs_srv_io_wq, &conn->flush);
}

/*
 * The teardown waits for this work once the connection is stopped. A later run
 * finds it stopped, and touches no receive.
 */
void rtrs_native_intake(struct work_struct *work)
{
	struct rtrs_srv_conn *conn = &container_of(work, struct rtrs_native_srv_conn,
						   intake.work)->srv;

	spin_lock_irq(&conn->core.lock);
	/* The handler may have queued us, and not yet have let go. */
	if (native_conn(conn)->taking)
		queue_delayed_work(rtrs_srv_io_wq, &native_conn(conn)->intake, 1);
	rtrs_native_take_in(conn, true);
	spin_unlock_irq(&conn->core.lock);
}
