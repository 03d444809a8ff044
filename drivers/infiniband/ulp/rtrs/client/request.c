// SPDX-License-Identifier: GPL-2.0
/*
 * A request while it is on a connection, in any protocol.
 *
 * It enters, is mapped, waits for room, is posted and is answered. It is confirmed only
 * when neither the device nor the server can touch its pages any more: a reply
 * may be seen before the completion of the send that read them, and a server
 * may leave a key for us to invalidate.
 *
 * If a post fails or is flushed, the request stays on the connection's lists.
 * When the path has drained, rtrs_clt_fail_over() takes back all that is there.
 */
#include <linux/nospec.h>
#include <linux/sched/mm.h>

#include "request.h"

/* Sends the newest waiting request, or sees to it that it goes with others. */
static void rtrs_clt_req_send(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			      struct rtrs_clt_batch *batch)
{
	const struct rtrs_clt_io *io = rtrs_clt_path_of(conn)->io;

	if (io->defer && io->defer(conn, req))
		return;
	if (io->defer && batch)
		batch->unsent = conn;
	else
		conn->core.ops->send(&conn->core);
}

/*
 * Puts @req on an open connection. If this succeeds, it may be confirmed at any time.
 * @batch is optional, and has nothing unsent on another connection.
 */
int rtrs_clt_req_enter(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
		       struct rtrs_clt_batch *batch)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	/* Smaller requests must not take every mapping from one that waits. */
	int err = likely(list_empty(&conn->unmapped)) || !req->len ? path->io->prepare(conn, req) :
								     -EAGAIN;

	if (unlikely(err)) {
		if (err != -EAGAIN)
			return err;
		/* A new large request waits for nothing. */
		if (req->large && !req->attempt)
			return -EMSGSIZE;
	}

	rtrs_stats_count(&path->core.stats, req->dir, req->len + req->usr_len);
	rtrs_stats_inflight(&path->core.stats, 1);
	if (unlikely(req->attempt))
		this_cpu_inc(path->core.stats.cpu->failovers);
	/* All CPUs share the load, so it is kept only while there is a choice to make by it. */
	req->in_load = rtrs_policy_needs_load(READ_ONCE(sess->policy)) &&
		       READ_ONCE(sess->core.nr_paths) > 1;
	if (req->in_load)
		atomic_inc(&path->load);

	req->clock = rtrs_stats_start_clock();
	req->awaits = RTRS_AWAIT_POST | RTRS_AWAIT_REPLY;
	WRITE_ONCE(req->conn, conn);
	WRITE_ONCE(conn->nr_reqs, conn->nr_reqs + 1);
	list_add_tail(&req->node, unlikely(err) ? &conn->unmapped : &conn->waiting);
	if (likely(!err))
		rtrs_clt_req_send(conn, req, batch);
	conn->used = true;
	WRITE_ONCE(conn->requests, conn->requests + 1);
	rtrs_watch_arm(&sess->watch);
	return 0;
}

static void rtrs_clt_req_leave(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);

	rtrs_clt_req_unmap(conn, req);
	rtrs_stats_inflight(&path->core.stats, -1);
	if (req->in_load)
		atomic_dec(&path->load);
	WRITE_ONCE(conn->nr_reqs, conn->nr_reqs - 1);
	WRITE_ONCE(req->conn, NULL);
}

/* If @req now waits for nothing, it moves to @done. */
static void rtrs_clt_req_advance(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req, u8 event,
				 struct list_head *done)
{
	req->awaits &= ~event;
	if (req->awaits)
		return;
	rtrs_stats_stop_clock(&conn->core.path->stats, req->clock);
	rtrs_clt_req_leave(conn, req);
	list_move_tail(&req->node, done);
}

/* Called with no lock held: the user may submit again from its callback. */
void rtrs_clt_confirm(const struct rtrs_ident *who, struct rtrs_clt_req *req)
{
	rtrs_trace(req_confirm, who, req->tag, req->seq, req->status);
	WRITE_ONCE(req->since, 0);
	if (unlikely(req->lender))
		rtrs_clt_return_slot(req);
	req->ops.conf_fn(req->ops.priv, req->status);
}

void rtrs_clt_confirm_all(struct rtrs_path *path, struct list_head *done)
{
	struct rtrs_clt_req *req, *next;

	list_for_each_entry_safe(req, next, done, node)
		rtrs_clt_confirm(&path->who, req);
}

/* A request of which an earlier copy may yet run fails only with the epoch. */
void rtrs_clt_map_again(struct rtrs_conn *core)
{
	struct rtrs_clt_conn *conn = to_clt_conn(core);
	unsigned int noio = memalloc_noio_save();
	struct rtrs_clt_req *req;
	LIST_HEAD(done);
	int err = 0;

	spin_lock_irq(&core->lock);
	while (!err && core->open && (req = rtrs_clt_first_req(&conn->unmapped))) {
		err = rtrs_clt_path_of(conn)->io->prepare(conn, req);
		if (!err) {
			list_move_tail(&req->node, &conn->waiting);
		} else if (err != -EAGAIN && req->attempt) {
			rtrs_path_lacks(core->path, err, "a request that is failing over");
		} else if (err != -EAGAIN) {
			req->status = err;
			rtrs_clt_req_advance(conn, req, req->awaits, &done);
			err = 0;
		}
	}
	spin_unlock_irq(&core->lock);
	memalloc_noio_restore(noio);
	rtrs_clt_confirm_all(core->path, &done);
}

static void rtrs_clt_pages_sent(struct rtrs_conn *core, void *context)
{
	struct rtrs_clt_req *req;
	unsigned long flags;
	LIST_HEAD(done);

	spin_lock_irqsave(&core->lock, flags);
	for (req = context; req; req = req->next)
		rtrs_clt_req_advance(to_clt_conn(core), req, RTRS_AWAIT_SEND, &done);
	spin_unlock_irqrestore(&core->lock, flags);
	rtrs_clt_confirm_all(core->path, &done);
}

/* @req, the first that is waiting, has been written into @post. */
void rtrs_clt_req_posted(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			 struct rtrs_post *post, u32 header_len)
{
	rtrs_trace(marshal, &conn->core.path->who, req->tag, req->seq, header_len,
		   req->len, !req->len ? "none" : req->mr ? "region" : "inline");

	req->awaits &= ~RTRS_AWAIT_POST;
	list_move_tail(&req->node, &conn->posted);
	if (!post->req.seq)
		post->req = rtrs_clt_req_id(req);

	if (req->nents && !req->mr) {
		req->awaits |= RTRS_AWAIT_SEND;
		req->next = post->context;
		post->context = req;
		post->sent = rtrs_clt_pages_sent;
	}
}

/* Adds the registration of an exposed request to @post, ahead of its message. */
void rtrs_clt_req_register(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			   struct rtrs_post *post, struct ib_reg_wr *wr)
{
	rtrs_mr_register(conn->core.path, req->mr, wr);
	rtrs_post_add(post, &wr->wr);
	req->awaits |= RTRS_AWAIT_INVALIDATE;
}

static void rtrs_clt_invalidated(struct rtrs_conn *core, void *context)
{
	struct rtrs_clt_req *req = context;
	unsigned long flags;
	LIST_HEAD(done);

	spin_lock_irqsave(&core->lock, flags);
	rtrs_mr_invalidated(core->path, req->mr, RTRS_BY_US);
	rtrs_clt_req_advance(to_clt_conn(core), req, RTRS_AWAIT_INVALIDATE, &done);
	spin_unlock_irqrestore(&core->lock, flags);
	rtrs_clt_confirm_all(core->path, &done);
}

void rtrs_clt_send_invalidations(struct rtrs_clt_conn *conn)
{
	while (unlikely(!list_empty(&conn->invalidating)) && rtrs_send_room(&conn->core, 1)) {
		struct rtrs_clt_req *req = rtrs_clt_first_req(&conn->invalidating);
		struct ib_send_wr wr = rtrs_mr_invalidate_wr(req->mr);
		struct rtrs_post post = {
			.req		= rtrs_clt_req_id(req),
			.sent		= rtrs_clt_invalidated,
			.context	= req,
		};

		list_move_tail(&req->node, &conn->posted);
		rtrs_post_add(&post, &wr);
		rtrs_send_post(&conn->core, &post);
	}
}

static struct rtrs_clt_req *rtrs_clt_req_of_tag(struct rtrs_clt_sess *sess, u32 tag)
{
	/* Pairs with rtrs_clt_slots_resize(): a bad server may reply at any time. */
	u32 depth = smp_load_acquire(&sess->slots.scarce);

	if (unlikely(depth))
		return tag < depth ? READ_ONCE(sess->slots.of[array_index_nospec(tag, depth)].req) :
				     NULL;
	/* Pairs with rtrs_permits_init(). */
	depth = smp_load_acquire(&sess->permits.depth);
	return tag < depth ? &sess->permits.reqs[array_index_nospec(tag, depth)] : NULL;
}

/* Returns the request that awaits a reply on this connection with @tag, or NULL. */
struct rtrs_clt_req *rtrs_clt_req_claim(struct rtrs_clt_conn *conn, u32 tag)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(rtrs_clt_path_of(conn));
	struct rtrs_clt_req *req = rtrs_clt_req_of_tag(sess, tag);

	if (!req || READ_ONCE(req->conn) != conn || req->tag != tag ||
	    (req->awaits & (RTRS_AWAIT_POST | RTRS_AWAIT_REPLY)) != RTRS_AWAIT_REPLY)
		return NULL;
	return req;
}

static void rtrs_clt_count_migration(struct rtrs_clt_conn *conn)
{
	struct rtrs_migrations __percpu *migrations = rtrs_clt_path_of(conn)->migrations;
	unsigned int home = conn->cpu;

	if (home == smp_processor_id())
		return;
	atomic_inc(&per_cpu_ptr(migrations, home)->from);
	atomic_inc(&this_cpu_ptr(migrations)->to);
}

/*
 * The server has answered @req with the status that is now in it.
 * @invalidated_key is the key that the device says was invalidated with the
 * reply, or NULL. The caller calls the connection's ->send() afterwards.
 */
void rtrs_clt_req_replied(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			  const u32 *invalidated_key, u32 credits, struct list_head *done)
{
	u8 event = RTRS_AWAIT_REPLY;

	rtrs_trace(reply, &conn->core.path->who, req->tag, req->seq, req->status,
		   credits);
	rtrs_clt_count_migration(conn);

	if (req->mr && invalidated_key && *invalidated_key == req->mr->key) {
		rtrs_mr_invalidated(conn->core.path, req->mr, RTRS_BY_PEER);
		event |= RTRS_AWAIT_INVALIDATE;
	} else if (req->mr) {
		list_move_tail(&req->node, &conn->invalidating);
	}
	rtrs_clt_req_advance(conn, req, event, done);
}

/* Nobody else touches the lists of a connection that has been stopped and drained. */
void rtrs_clt_take_back(struct rtrs_clt_conn *conn, struct list_head *taken)
{
	struct rtrs_clt_req *req;
	LIST_HEAD(reqs);

	list_splice_tail_init(&conn->invalidating, &reqs);
	list_splice_tail_init(&conn->posted, &reqs);
	list_splice_tail_init(&conn->waiting, &reqs);
	list_splice_tail_init(&conn->unmapped, &reqs);
	list_for_each_entry(req, &reqs, node) {
		/* The key would still work through any other queue pair of the device. */
		if (req->awaits & RTRS_AWAIT_INVALIDATE)
			rtrs_mr_free(conn->core.path, req->mr);
		rtrs_clt_req_leave(conn, req);
	}
	list_splice_tail(&reqs, taken);
}
