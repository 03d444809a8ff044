// SPDX-License-Identifier: GPL-2.0
/*
 * From the API to a connection: checking a request, and choosing where it goes.
 *
 * Paths are chosen under RCU. A path that is seen up keeps the memory of its
 * connections for a grace period, and a connection's own lock then tells
 * whether it still takes requests.
 */
#include <linux/uio.h>

#include "request.h"

/*
 * The control connection has receives for the replies to about this many
 * requests. Further admin requests go with the I/O.
 */
#define RTRS_CONTROL_DEPTH 56

/* A request that costs every path its life must not keep its user waiting for ever. */
#define RTRS_MAX_RESENDS 32

static struct rtrs_clt_conn *rtrs_clt_pick_conn(struct rtrs_clt_path *path,
						const struct rtrs_permit *permit)
{
	struct rtrs_clt_conn *control = to_clt_conn(path->core.conns[0]);
	struct rtrs_lane *lane = per_cpu_ptr(path->lanes, permit->cpu_id);

	if (permit->con_type == RTRS_ADMIN_CON && READ_ONCE(control->nr_reqs) < RTRS_CONTROL_DEPTH)
		return control;
	if (unlikely(READ_ONCE(lane->may_wish)))
		rtrs_lane_borrowed(path, lane);
	return rcu_dereference(lane->conn);
}

/* Returns the path of order @last, if @req can share messages with this CPU's burst there. */
static struct rtrs_clt_path *rtrs_clt_follow_burst(struct rtrs_clt_sess *sess,
						   const struct rtrs_clt_req *req, u32 last)
{
	struct rtrs_clt_path *path;

	if (READ_ONCE(sess->core.nr_up) < 2)
		return NULL;
	list_for_each_entry_rcu(path, &sess->core.paths, core.node) {
		if (path->order != last)
			continue;
		if (rtrs_path_is_up(&path->core) && !READ_ONCE(path->core.suspect) &&
		    path->io->attracts &&
		    path->io->attracts(rtrs_clt_io_conn(path, req->permit.cpu_id), req))
			return path;
		break;
	}
	return NULL;
}

static struct rtrs_clt_path *rtrs_clt_choose_path(struct rtrs_clt_sess *sess,
						  const struct rtrs_clt_req *req)
{
	enum rtrs_policy policy = READ_ONCE(sess->policy);
	u32 last = this_cpu_read(*sess->last_choice);
	struct rtrs_clt_path *path = NULL;

	/* Mainline's policies promise a choice for each request. */
	if (policy == RTRS_SERVICE_TIME)
		path = rtrs_clt_follow_burst(sess, req, last);
	path = path ?: rtrs_select_path(&sess->core.paths, policy, last);
	if (path && path->order != last) {
		this_cpu_write(*sess->last_choice, path->order);
		rtrs_trace(path_choice, &path->core.who, "now chosen");
	}
	return path;
}

/*
 * Returns a path for @req; or NULL if the session now holds it, and it is no
 * longer the caller's; or -ECONNABORTED if the epoch has ended. A walk of the list
 * without the lock could miss a path that came up while another went down.
 */
static struct rtrs_clt_path *rtrs_clt_pick_path(struct rtrs_clt_sess *sess,
						struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path = rtrs_clt_choose_path(sess, req);
	unsigned long flags;

	if (likely(path))
		return path;

	spin_lock_irqsave(&sess->core.lock, flags);
	if (rtrs_sess_is(&sess->core, RESUMING))
		rtrs_clt_hold(&sess->held, &req->node);
	else
		path = rtrs_clt_choose_path(sess, req) ?: ERR_PTR(-ECONNABORTED);
	spin_unlock_irqrestore(&sess->core.lock, flags);
	return path;
}

/**
 * rtrs_clt_batch_add() - make the next request of a permit a part of a batch
 * @batch: the batch, which one task has to itself
 * @permit: the permit, which the caller hands to rtrs_clt_request() next
 *
 * The request may then wait for rtrs_clt_batch_send(), and share a message and a doorbell
 * with the others.
 *
 * Context: Any. One RCU read-side critical section lasts from here until the batch is sent.
 */
void rtrs_clt_batch_add(struct rtrs_clt_batch *batch, struct rtrs_permit *permit)
{
	container_of(permit, struct rtrs_clt_req, permit)->batch = batch;
}
EXPORT_SYMBOL_NS(rtrs_clt_batch_add, "RTRS");

/**
 * rtrs_clt_batch_send() - send the requests of a batch that have waited for this
 * @batch: the batch, which can then be used again
 *
 * Context: See rtrs_clt_batch_add().
 */
void rtrs_clt_batch_send(struct rtrs_clt_batch *batch)
{
	struct rtrs_clt_conn *conn = batch->unsent;

	if (!conn)
		return;
	batch->unsent = NULL;
	guard(spinlock_irqsave)(&conn->core.lock);
	if (likely(conn->core.open))
		conn->core.ops->send(&conn->core);
}
EXPORT_SYMBOL_NS(rtrs_clt_batch_send, "RTRS");

/* Returns -ECONNABORTED if the path has been dropped meanwhile. */
static int rtrs_clt_try_path(struct rtrs_clt_path *path, struct rtrs_clt_req *req,
			     struct rtrs_clt_batch *batch)
{
	struct rtrs_clt_conn *conn = rtrs_clt_pick_conn(path, &req->permit);
	unsigned long flags;
	int err;

	if (batch && batch->unsent != conn)
		rtrs_clt_batch_send(batch);
	spin_lock_irqsave(&conn->core.lock, flags);
	err = likely(conn->core.open) ? rtrs_clt_req_enter(conn, req, batch) : -ECONNABORTED;
	spin_unlock_irqrestore(&conn->core.lock, flags);
	return err;
}

/* Places a request that has never been sent. */
static int rtrs_clt_place(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path;
	int err;

	do {
		path = rtrs_clt_pick_path(sess, req);
		if (IS_ERR_OR_NULL(path))
			return PTR_ERR_OR_ZERO(path);
		err = rtrs_clt_try_path(path, req, NULL);
	} while (err == -ECONNABORTED);
	return err;
}

static int rtrs_clt_submit(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req,
			   struct rtrs_clt_batch *batch)
{
	struct rtrs_clt_path *path = rtrs_clt_choose_path(sess, req);
	const struct rtrs_ident *who = likely(path) ? &path->core.who : &sess->core.who;
	int err;

	rtrs_trace(req_submit, who, req->tag, req->seq,
		   req->dir == WRITE ? "write" : "read", req->len, req->usr_len);

	err = likely(path) ? rtrs_clt_try_path(path, req, batch) : -ECONNABORTED;
	if (unlikely(err == -ECONNABORTED))
		err = rtrs_clt_place(sess, req);
	if (unlikely(err)) {
		WRITE_ONCE(req->since, 0);
		rtrs_trace(req_confirm, who, req->tag, req->seq, err);
	}
	return err;
}

/* Hands the borrowed slot of @req to the next that waits for one, and submits that. */
void rtrs_clt_return_slot(struct rtrs_clt_req *req)
{
	struct rtrs_clt_sess *sess = req->lender;
	struct rtrs_clt_req *next;
	int err;

	rcu_read_lock();
	next = rtrs_clt_slot_pass(req);
	while (next && (err = rtrs_clt_submit(sess, next, NULL))) {
		req = next;
		next = rtrs_clt_slot_pass(req);
		req->ops.conf_fn(req->ops.priv, err);
	}
	rcu_read_unlock();
}

static int rtrs_clt_borrow_and_submit(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req)
{
	int err = rtrs_clt_slot_take(sess, req);

	if (err == -EINPROGRESS)
		return 0;
	if (err) {
		WRITE_ONCE(req->since, 0);
		return err;
	}
	err = rtrs_clt_submit(sess, req, NULL);
	if (err)
		rtrs_clt_return_slot(req);
	return err;
}

/*
 * Places a request of which an earlier copy may yet run. It may therefore fail
 * only with the epoch: a path that cannot take it is dropped too.
 */
static int rtrs_clt_place_again(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path;
	int err;

	while (!IS_ERR_OR_NULL(path = rtrs_clt_pick_path(sess, req))) {
		if (req->attempt > RTRS_MAX_RESENDS) {
			rtrs_clt_end_epoch(sess, rtrs_because(RTRS_REASON_SESSION_LOST,
							      "a request was resent too often"));
			continue;
		}
		rtrs_trace(req_failover, &path->core.who, req->tag, req->seq,
			   req->attempt, "moves here");
		err = rtrs_clt_try_path(path, req, NULL);
		if (!err)
			return 0;
		req->attempt += err != -ECONNABORTED;
		rtrs_path_lacks(&path->core, err, "a request that is failing over");
	}
	return PTR_ERR_OR_ZERO(path);
}

/*
 * Finds a place for a request of a drained path, or one that was held. Returns
 * false if it has had to confirm the request with an error.
 */
bool rtrs_clt_resubmit(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req)
{
	int err;

	rcu_read_lock();
	err = req->attempt ? rtrs_clt_place_again(sess, req) : rtrs_clt_place(sess, req);
	rcu_read_unlock();
	if (err) {
		req->status = err;
		rtrs_clt_confirm(&sess->core.who, req);
	}
	return !err;
}

/* The sizes are the same under every protocol, so that a user sees no difference. */
static bool rtrs_clt_size_ok(const struct rtrs_clt_limits *limits, int dir, size_t usr_len,
			     size_t len, unsigned int sg_cnt)
{
	size_t header = RTRS_WRITE_HDR_SIZE, claimed = header;

	if (dir == READ) {
		header = RTRS_READ_HDR_SIZE + (len ? RTRS_BUFFER_DESC_SIZE : 0);
		claimed = size_add(RTRS_READ_HDR_SIZE, size_mul(sg_cnt, RTRS_BUFFER_DESC_SIZE));
	}
	return size_add(usr_len, claimed) <= READ_ONCE(limits->max_hdr_size) &&
	       size_add(len, usr_len + header) <= READ_ONCE(limits->chunk_size);
}

/* Would it fit one region? Asked of every list, so that the answer is not a matter of size. */
static bool rtrs_clt_list_ok(struct scatterlist *list, unsigned int sg_cnt, size_t len, u32 most)
{
	struct scatterlist *sg;
	phys_addr_t end = 0;
	unsigned int i;

	if (sg_cnt > most)
		return false;

	for_each_sg(list, sg, sg_cnt, i) {
		if (!sg->length || sg->length > len ||
		    (i && sg_phys(sg) != end && !IS_ALIGNED(sg_phys(sg) | end, RTRS_MR_PAGE_SIZE)))
			return false;
		end = sg_phys(sg) + sg->length;
		len -= sg->length;
	}
	return !len;
}

static bool rtrs_clt_is_large(const struct rtrs_clt_sess *sess, const struct rtrs_permit *permit,
			      size_t usr_len, size_t len)
{
	return len > rtrs_clt_max_io_size(sess) && READ_ONCE(sess->limits.large) &&
	       len <= RTRS_LARGE_SIZE && usr_len <= RTRS_SHORT_USR_SIZE &&
	       permit->con_type == RTRS_IO_CON;
}

static int rtrs_clt_keep_usr(struct rtrs_clt_req *req, const struct kvec *vec, size_t nr,
			     size_t usr_len)
{
	void *to;

	if (unlikely(usr_len > RTRS_SHORT_USR_SIZE && !req->long_usr)) {
		req->long_usr = kmalloc(RTRS_MAX_HDR_SIZE, GFP_ATOMIC);
		if (!req->long_usr)
			return -ENOMEM;
	}
	req->usr_len = usr_len;
	for (to = rtrs_clt_req_usr(req); nr; nr--, to += vec->iov_len, vec++)
		memcpy(to, vec->iov_base, vec->iov_len);
	return 0;
}

/**
 * rtrs_clt_request() - submit a request
 * @dir: %READ or %WRITE
 * @ops: how to confirm it; it is copied
 * @sess: the session
 * @permit: one that has no request in flight
 * @vec: the pieces of the user message; they are copied
 * @nr: how many
 * @len: the total length of @sg
 * @sg: the data. Only its start and its end may fall inside a 4 KiB page. RTRS
 *	maps it for DMA, and has it until the request is confirmed.
 * @sg_cnt: its entries; 0 if there is no data
 *
 * Requests have no order among themselves. One whose path fails moves to
 * another. Between two ends of this RTRS it still runs at most once, unless it is an
 * I/O read with data. With mainline's protocol any request may run twice. A session
 * that has lost its last path holds its requests while it waits to resume. A request
 * also waits while the device is short of DMA mappings.
 *
 * Context: Any; it does not sleep.
 * Return: 0 if the request will be confirmed, which may be before this returns.
 * Otherwise -ECONNABORTED if the session is down, -EMSGSIZE if the message or the data
 * is too long, -EINVAL if the list is bad or can never be mapped, or -ENOMEM if the
 * permit's first user message of over 272 bytes finds no memory.
 */
int rtrs_clt_request(int dir, struct rtrs_clt_req_ops *ops, struct rtrs_clt_sess *sess,
		     struct rtrs_permit *permit, const struct kvec *vec, size_t nr, size_t len,
		     struct scatterlist *sg, unsigned int sg_cnt)
{
	struct rtrs_clt_req *req = container_of(permit, struct rtrs_clt_req, permit);
	struct rtrs_clt_batch *batch = req->batch;
	size_t i, usr_len = 0;
	int err;

	req->batch = NULL;
	dir = dir == READ ? READ : WRITE;
	for (i = 0; i < nr; i++)
		usr_len = size_add(usr_len, vec[i].iov_len);
	req->large = rtrs_clt_is_large(sess, permit, usr_len, len);
	if (unlikely(!req->large && !rtrs_clt_size_ok(&sess->limits, dir, usr_len, len, sg_cnt)))
		return -EMSGSIZE;
	if (unlikely(!rtrs_clt_list_ok(sg, sg_cnt, len, req->large ? RTRS_LARGE_SEGMENTS :
						       READ_ONCE(sess->limits.max_segments))))
		return -EINVAL;
	err = rtrs_clt_keep_usr(req, vec, nr, usr_len);
	if (unlikely(err))
		return err;

	req->ops = *ops;
	req->dir = dir;
	req->sg = sg;
	req->sg_cnt = sg_cnt;
	req->len = len;
	req->tag = permit->mem_id;
	req->seq = rtrs_next_seq(req->seq);
	req->attempt = 0;
	WRITE_ONCE(req->since, rtrs_stamp());

	rcu_read_lock();
	err = unlikely(READ_ONCE(sess->slots.scarce)) ? rtrs_clt_borrow_and_submit(sess, req) :
							rtrs_clt_submit(sess, req, batch);
	rcu_read_unlock();
	return err;
}
EXPORT_SYMBOL_NS(rtrs_clt_request, "RTRS");

static int rtrs_clt_poll_path(struct rtrs_clt_path *path, unsigned int index)
{
	struct rtrs_conn *own = &rtrs_clt_io_conn(path, raw_smp_processor_id())->core;
	struct rtrs_conn *asked = own;

	if (index < nr_cpu_ids && cpu_possible(index))
		asked = &rtrs_clt_io_conn(path, index)->core;
	return (asked != own ? rtrs_conn_poll(asked) : 0) ?: rtrs_conn_poll(own);
}

/**
 * rtrs_clt_rdma_cq_direct() - handle completions in the caller
 * @clt: the session
 * @index: a CPU whose connections to poll, before those of the calling CPU. Any
 *	larger number, such as that of a poll queue, means just the latter.
 *
 * Requests are confirmed from here. The connections keep their interrupts, so
 * nothing is lost if the caller stops polling.
 *
 * Context: Task or softirq; it does not sleep.
 * Return: the completions handled on the first path that had any, 0 if none
 * had, or -1 if the session is down.
 */
int rtrs_clt_rdma_cq_direct(struct rtrs_clt_sess *clt, unsigned int index)
{
	struct rtrs_clt_path *path;
	int handled = rtrs_sess_is_alive(&clt->core) ? 0 : -1;

	rcu_read_lock();
	list_for_each_entry_rcu(path, &clt->core.paths, core.node) {
		if (!rtrs_path_is_up(&path->core))
			continue;
		handled = rtrs_clt_poll_path(path, index);
		if (handled)
			break;
	}
	rcu_read_unlock();
	return handled;
}
EXPORT_SYMBOL_NS(rtrs_clt_rdma_cq_direct, "RTRS");
