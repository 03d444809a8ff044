// SPDX-License-Identifier: GPL-2.0
/*
 * From a complete request to the user, and from the user's answer to a reply.
 *
 * The user is called from a work item of the connection, and not from where
 * completions are handled. So an rdma_ev that sleeps holds up the requests
 * behind it on that connection, and nothing else: not heartbeats, not replies,
 * not a teardown. A prompt user has promised not to sleep, and is spared that step.
 *
 * A request is on one of its connection's lists, or the user has it, or it waits
 * for a slot. The teardown releases those on the lists. The others are released
 * when they next meet the stopped connection.
 */
#include "request.h"

/* Requests that a connection runs before it lets other work have the CPU. */
#define RTRS_RUN_BUDGET 32

void rtrs_delivery_begin(struct rtrs_delivery *to, struct rtrs_srv_conn *conn)
{
	refcount_inc(&conn->refs);
	rtrs_stats_inflight(&conn->core.path->stats, 1);
	*to = (struct rtrs_delivery){ conn, rtrs_stats_start_clock(), true };
}

static void rtrs_delivery_settle(struct rtrs_delivery *to)
{
	if (to->inflight)
		rtrs_stats_inflight(&to->conn->core.path->stats, -1);
	to->inflight = false;
}

/* The connection, its path and its session may be gone afterwards. */
void rtrs_delivery_end(struct rtrs_delivery *to)
{
	rtrs_delivery_settle(to);
	rtrs_srv_conn_put(to->conn);
}

/* Queues @req for the user. The caller holds its connection's lock. */
void rtrs_srv_req_ready(struct rtrs_srv_req *req)
{
	struct rtrs_srv_conn *conn = req->to.conn;
	bool idle = list_empty(&conn->to_run);

	lockdep_assert_held(&conn->core.lock);
	list_add_tail(&req->node, &conn->to_run);
	if (idle)
		queue_work(rtrs_srv_run_wq, &conn->run);
}

/* The same for a caller that holds no lock. Any context. */
void rtrs_srv_req_hand_in(struct rtrs_srv_req *req)
{
	struct rtrs_conn *conn = &req->to.conn->core;
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	rtrs_srv_req_ready(req);
	spin_unlock_irqrestore(&conn->lock, flags);
}

/* Gives @req its turn. The caller is a task that the teardown waits for, and holds no lock. */
void rtrs_srv_req_run(struct rtrs_srv_req *req)
{
	struct rtrs_srv_conn *conn = req->to.conn;
	struct rtrs_srv_sess *sess = req->op.sess;
	int err;

	if (unlikely(!rtrs_path_is_up(conn->core.path))) {
		sess->io->release(req);
		return;
	}
	if (!sess->io->admit(rtrs_srv_slot(sess, req->op.tag), req))
		return;

	rtrs_trace(srv_request, &conn->core.path->who, req->op.tag, req->seq,
		   req->op.dir == WRITE ? "write" : "read", req->len, req->usr_len);
	err = unlikely(req->refused) ? -EMSGSIZE :
	      sess->ctx->user.rdma_ev(READ_ONCE(sess->priv), &req->op, req->data, req->len,
				      req->usr, req->usr_len);
	if (unlikely(err))
		rtrs_srv_resp_rdma(&req->op, err);
}

static void rtrs_srv_run(struct work_struct *work)
{
	struct rtrs_srv_conn *conn = container_of(work, struct rtrs_srv_conn, run);
	int budget = RTRS_RUN_BUDGET;
	struct rtrs_srv_req *req;
	bool more;

	do {
		spin_lock_irq(&conn->core.lock);
		req = rtrs_srv_first_req(&conn->to_run);
		if (req)
			list_del(&req->node);
		more = !list_empty(&conn->to_run);
		spin_unlock_irq(&conn->core.lock);

		if (req)
			rtrs_srv_req_run(req);
	} while (more && --budget);

	if (more)
		queue_work(rtrs_srv_run_wq, &conn->run);
}

static void rtrs_srv_flush(struct work_struct *work)
{
	struct rtrs_conn *conn = &container_of(work, struct rtrs_srv_conn, flush)->core;

	spin_lock_irq(&conn->lock);
	conn->ops->send(conn);
	spin_unlock_irq(&conn->lock);
}

/* Does the flush's work, which then need not run. The caller holds the lock. */
static void rtrs_srv_flush_now(struct rtrs_srv_conn *conn)
{
	if (work_pending(&conn->flush))
		cancel_work(&conn->flush);
	conn->core.ops->send(&conn->core);
}

/*
 * Sends the reply to @req, whose status is set, and releases it. Returns false
 * if the reply has been left for later. Any context.
 *
 * While more requests are about to run or be answered, their replies can share a message.
 * The flush then follows on this CPU as soon as the running work ends or sleeps.
 */
bool rtrs_srv_req_reply(struct rtrs_srv_req *req, bool more)
{
	const struct rtrs_srv_io *io = req->op.sess->io;
	struct rtrs_srv_conn *conn = req->to.conn;
	bool open, sent = true;
	unsigned long flags;

	rtrs_stats_stop_clock(&conn->core.path->stats, req->to.clock);
	rtrs_delivery_settle(&req->to);

	spin_lock_irqsave(&conn->core.lock, flags);
	open = conn->core.open;
	if (likely(open)) {
		list_add_tail(&req->node, &conn->to_reply);
		if (io->batches && (more || !list_empty(&conn->to_run)))
			queue_work(rtrs_srv_io_wq, &conn->flush);
		else
			rtrs_srv_flush_now(conn);
		sent = list_empty(&conn->to_reply) && list_empty(&conn->held);
	}
	spin_unlock_irqrestore(&conn->core.lock, flags);

	if (unlikely(!open))
		io->release(req);
	return sent;
}

/**
 * rtrs_srv_resp_rdma() - answer a request
 * @id: as given to rdma_ev. Neither it nor its buffers may be used afterwards.
 * @errno: 0, with which a read's data is sent, or a negative errno. One beyond
 *	511 does not fit the wire, and arrives as -EIO.
 *
 * Context: Any, inside rdma_ev and hard interrupts included.
 * Return: true if the reply was sent, or dropped because its path is down; false
 * if RTRS sends it later. The caller has nothing more to do in either case.
 */
bool rtrs_srv_resp_rdma(struct rtrs_srv_op *id, int errno)
{
	return WARN_ON_ONCE(!id) || rtrs_srv_answer(id, errno, false);
}
EXPORT_SYMBOL_NS(rtrs_srv_resp_rdma, "RTRS");

/**
 * rtrs_srv_answer() - answer a request, perhaps as one of several
 * @id: as for rtrs_srv_resp_rdma()
 * @errno: likewise
 * @more: the caller is about to answer others. The replies may then share a message, which
 *	goes at the latest when the caller's work item ends or sleeps.
 *
 * Context: Any.
 * Return: as rtrs_srv_resp_rdma().
 */
bool rtrs_srv_answer(struct rtrs_srv_op *id, int errno, bool more)
{
	struct rtrs_srv_req *req = container_of(id, struct rtrs_srv_req, op);
	struct rtrs_srv_req *waiter, *next;
	struct rtrs_slot *slot;
	unsigned long flags;
	LIST_HEAD(waiters);

	if (unlikely(atomic_cmpxchg(&req->fate, RTRS_FATE_OPEN, RTRS_FATE_ANSWERED))) {
		rtrs_srv_req_let_go(req);
		return true;
	}
	slot = rtrs_srv_slot(id->sess, id->tag);
	req->status = errno < -RTRS_MAX_ERRNO || errno > RTRS_MAX_ERRNO ? -EIO : -abs(errno);

	spin_lock_irqsave(&slot->lock, flags);
	rtrs_trace(srv_answer, &req->to.conn->core.path->who, id->tag, req->seq, req->status);
	id->sess->io->finish(slot, req, &waiters);
	slot->owner = NULL;
	WRITE_ONCE(slot->since, 0);
	spin_unlock_irqrestore(&slot->lock, flags);

	list_for_each_entry_safe(waiter, next, &waiters, node)
		rtrs_srv_req_hand_in(waiter);
	return rtrs_srv_req_reply(req, more);
}
EXPORT_SYMBOL_NS(rtrs_srv_answer, "RTRS");

void rtrs_srv_queues_init(struct rtrs_srv_conn *conn)
{
	INIT_LIST_HEAD(&conn->to_fetch);
	INIT_LIST_HEAD(&conn->to_run);
	INIT_LIST_HEAD(&conn->to_reply);
	INIT_LIST_HEAD(&conn->held);
	INIT_LIST_HEAD(&conn->posted);
	INIT_WORK(&conn->run, rtrs_srv_run);
	INIT_WORK(&conn->flush, rtrs_srv_flush);
}

/* An rdma_ev that has answered the connection's last request may not have returned yet. */
void rtrs_srv_queues_exit(struct rtrs_srv_conn *conn)
{
	cancel_work_sync(&conn->run);
	cancel_work_sync(&conn->flush);
}

/* Releases the requests on the lists of a connection that has drained. */
void rtrs_srv_queues_purge(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);

	spin_lock_irq(&conn->core.lock);
	list_splice_init(&conn->to_fetch, &reqs);
	list_splice_init(&conn->to_run, &reqs);
	list_splice_init(&conn->to_reply, &reqs);
	list_splice_init(&conn->held, &reqs);
	list_splice_init(&conn->posted, &reqs);
	spin_unlock_irq(&conn->core.lock);

	list_for_each_entry_safe(req, next, &reqs, node)
		req->op.sess->io->release(req);
}
