// SPDX-License-Identifier: GPL-2.0
/*
 * The native protocol's large writes: fetching their data with RDMA reads.
 *
 * A request waits on to_fetch, is mapped and moves to the posted ones, and is run
 * when its read has completed. If the post fails or is flushed, the teardown takes
 * it back. The client gets no key to the buffer, except that iWARP names the sink
 * of an RDMA read by one. That key is invalidated by the read's own completion. A sink spans
 * one block, so there a large request takes a read for each.
 *
 * A connection normally fetches for itself. Where acknowledgments spoil reads (see
 * quirks.h), the path has a fetch connection, which carries nothing else. While the
 * client has made none, the data is read a packet at a time. One that has come on demand
 * is closed from here when the client asks, since only we know that no read is due.
 *
 * A reply invalidates the client's key, and travels apart from the fetch connection.
 * If it overtook a read that the device has repeated, rxe would fail the client's queue
 * pair. The device repeats a read when the response to a later one comes first, or after
 * a timeout. So unless its read was alone and quick, a request waits for a read that is
 * posted behind all such repeats. If none is due, one byte is read again.
 *
 * Even a quick read can be repeated, by a timer that an earlier one has left running. So
 * a fetch connection that has come on demand may fail, and that costs nothing else: each
 * of its requests is read anew on its own connection.
 *
 * The fetch connection's lock nests inside that of a request's own connection.
 */
#include <linux/random.h>

#include "../../core/quirks.h"
#include "io.h"

/* RDMA reads that an iWARP connection has under way. */
#define RTRS_NATIVE_SINKS 8

/* Less than the device's timeout. */
#define RTRS_FETCH_QUICK	(HZ / 4)

#define RTRS_FETCH_ROUND_MS	500
/* About as long as an adapter retries. */
#define RTRS_FETCH_PATIENCE_MS	4000

int rtrs_native_sinks_create(struct rtrs_srv_conn *conn)
{
	u32 pages = rtrs_srv_sess_of(conn)->chunk_size / RTRS_MR_PAGE_SIZE;
	struct rtrs_fetch *fetch = fetch_of(conn);
	int i, err = 0;

	fetch->sinks = kzalloc_objs(*fetch->sinks, RTRS_NATIVE_SINKS);
	if (!fetch->sinks)
		return -ENOMEM;
	for (i = 0; !err && i < RTRS_NATIVE_SINKS; i++)
		err = rtrs_mr_alloc(conn->core.path, &fetch->sinks[i], pages);
	fetch->free_sinks = GENMASK(RTRS_NATIVE_SINKS - 1, 0);
	return err;
}

static bool rtrs_native_add_sink(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq,
				 struct rtrs_post *post, struct ib_reg_wr *reg)
{
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_mr *sink = &fetch->sinks[__ffs(fetch->free_sinks)];
	struct rtrs_path *path = conn->core.path;
	int err = rtrs_mr_map(path, sink, post->req, &nreq->sg, 1, DMA_FROM_DEVICE);

	if (err) {
		rtrs_path_lacks(path, err, "a region for an RDMA read");
		return false;
	}
	__clear_bit(sink - fetch->sinks, &fetch->free_sinks);
	nreq->sink = sink;
	rtrs_mr_register(path, sink, reg);
	rtrs_post_add(post, &reg->wr);
	return true;
}

static void rtrs_native_put_sink(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	if (!nreq->sink)
		return;
	rtrs_mr_unmap(conn->core.path, nreq->sink);
	__set_bit(nreq->sink - fetch_of(conn)->sinks, &fetch_of(conn)->free_sinks);
	nreq->sink = NULL;
}

static void rtrs_native_sink_filled(struct rtrs_srv_conn *conn, struct rtrs_native_req *block)
{
	if (block->sink)
		rtrs_mr_invalidated(conn->core.path, block->sink, RTRS_BY_US);
	rtrs_native_put_sink(conn, block);
}

/* Returns the last bytes of the data, or of the block before if the last is shorter than a mark. */
static void *rtrs_native_end(const struct rtrs_native_req *block)
{
	while (block->more && block->more->size >= sizeof(block->mark))
		block = block->more;
	return block->size < sizeof(block->mark) ? NULL :
	       block->buf.data + block->size - sizeof(block->mark);
}

/* A read fills its buffer in order, so one that has ended early leaves this mark at the end. */
static void rtrs_native_mark_end(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	void *end = fetch_of(conn)->packet && nreq->wanted > 1 ? rtrs_native_end(nreq) : NULL;

	nreq->mark = end ? get_random_u64() : 0;
	if (nreq->mark)
		memcpy(end, &nreq->mark, sizeof(nreq->mark));
}

static bool rtrs_native_is_whole(const struct rtrs_native_req *nreq)
{
	return !nreq->mark || memcmp(rtrs_native_end(nreq), &nreq->mark, sizeof(nreq->mark));
}

/* Moves to @ready the requests that no repeated read can outlive, now that @nreq has its data. */
static void rtrs_native_settle(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq,
			       struct list_head *ready)
{
	bool quick = jiffies - nreq->since < RTRS_FETCH_QUICK || nreq->wanted == 1;
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_srv_req *req;

	fetch->completed++;
	nreq->after = fetch->begun + !(quick && nreq->alone && !fetch->bytes);
	list_move_tail(&nreq->req.node, &conn->held);
	while ((req = rtrs_srv_first_req(&conn->held)) &&
	       (s32)(fetch->completed - to_native_req(req)->after) >= 0)
		list_move_tail(&req->node, ready);

	if (req && !fetch->bytes && list_empty(&conn->to_fetch)) {
		nreq->wanted = 1;
		list_move(&nreq->req.node, &conn->to_fetch);
	}
}

static void rtrs_native_fetched(struct rtrs_conn *core, void *context)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);
	struct rtrs_native_req *block, *nreq = context;
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(ready);

	spin_lock_irq(&core->lock);
	rtrs_for_each_block(block, nreq)
		rtrs_native_sink_filled(conn, block);
	rtrs_native_unmap(conn, nreq);
	fetch_of(conn)->bytes -= nreq->paced ? (nreq->wanted - 1) % RTRS_BLOCK_SIZE + 1 :
					       nreq->wanted;
	fetch_of(conn)->stuck_ms = 0;

	if (unlikely(!rtrs_native_is_whole(nreq))) {
		rtrs_path_fail(core->path, RTRS_REASON_COMPLETION_ERROR, 0,
			       "the device completed an RDMA read before its data had come");
	} else if (rtrs_conn_only_fetches(core)) {
		rtrs_native_settle(conn, nreq, &ready);
	} else {
		list_move_tail(&nreq->req.node, &ready);
	}
	rtrs_native_fetch(conn);
	spin_unlock_irq(&core->lock);

	list_for_each_entry_safe(req, next, &ready, node) {
		if (rtrs_native_is_prompt(to_native_req(req)))
			rtrs_srv_req_run(req);
		else
			rtrs_srv_req_hand_in(req);
	}
}

static void rtrs_native_block_fetched(struct rtrs_conn *core, void *context)
{
	struct rtrs_srv_conn *conn = to_srv_conn(core);

	guard(spinlock_irq)(&core->lock);
	rtrs_native_sink_filled(conn, context);
	fetch_of(conn)->bytes -= RTRS_BLOCK_SIZE;
	fetch_of(conn)->stuck_ms = 0;
	rtrs_native_fetch(conn);
}

/* Points @wr at up to @most further bytes of the current request. Returns their first block. */
static struct rtrs_native_req *rtrs_native_scatter(struct rtrs_srv_conn *conn,
						   struct ib_send_wr *wr, u32 most)
{
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_conn *core = &conn->core;
	u32 room = clamp_t(u32, core->ib->attrs.max_sge_rd, 1, core->sq.max_sge);
	u32 len, offset = fetch->asked;
	struct rtrs_native_req *block, *first = rtrs_native_seek(fetch->req, &offset);

	if (fetch->req->paced)
		room = 1;
	most = min(most, fetch->req->wanted - fetch->asked);
	for (block = first; most && room--; block = block->more, most -= len, offset = 0) {
		len = min(most, block->size - offset);
		wr->sg_list[wr->num_sge++] =
			rtrs_conn_sge(core, sg_dma_address(&block->sg) + offset, len);
		fetch->asked += len;
	}
	return first;
}

/* Posts a read of up to @most further bytes of the current request. */
static bool rtrs_native_read(struct rtrs_srv_conn *conn, u32 most)
{
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_native_req *block, *nreq = fetch->req;
	struct ib_sge sges[RTRS_MAX_BLOCKS];
	struct ib_rdma_wr read = {
		.wr		= { .opcode = IB_WR_RDMA_READ, .sg_list = sges },
		.remote_addr	= nreq->copy.addr + fetch->asked,
		.rkey		= nreq->copy.key,
	};
	struct rtrs_post post = { .req = rtrs_srv_req_id(&nreq->req) };
	struct ib_reg_wr reg;

	nreq->alone &= !fetch->asked;
	block = rtrs_native_scatter(conn, &read.wr, most);
	if (conn->core.iwarp) {
		if (!rtrs_native_add_sink(conn, block, &post, &reg)) {
			fetch->req = NULL;
			return false;
		}
		sges->addr = block->sink->addr;
		sges->lkey = block->sink->ib->lkey;
		read.wr.opcode = IB_WR_RDMA_READ_WITH_INV;
		read.wr.ex.invalidate_rkey = sges->lkey;
	}
	if (fetch->asked == nreq->wanted) {
		post.sent = rtrs_native_fetched;
		post.context = nreq;
		fetch->req = NULL;
	} else if (nreq->paced && IS_ALIGNED(fetch->asked, RTRS_BLOCK_SIZE)) {
		post.sent = rtrs_native_block_fetched;
		post.context = block;
	}
	rtrs_post_add(&post, &read.wr);
	rtrs_send_post(&conn->core, &post);
	return true;
}

static void rtrs_native_watch_reads(struct rtrs_fetch *fetch)
{
	queue_delayed_work(rtrs_srv_io_wq, &fetch->watch, msecs_to_jiffies(RTRS_FETCH_ROUND_MS));
}

/* A read that has no completion to wait for must go on. */
static bool rtrs_native_may_read_on(struct rtrs_srv_conn *conn)
{
	struct rtrs_fetch *fetch = fetch_of(conn);

	return !fetch->req->paced || !IS_ALIGNED(fetch->asked, RTRS_BLOCK_SIZE) ||
	       rtrs_native_bulk_room(conn, fetch->bytes - (fetch->req->wanted - fetch->asked));
}

/* Returns whether there is a request to read for, and room for a read. */
static bool rtrs_native_next_fetch(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req = rtrs_srv_first_req(&conn->to_fetch);
	struct rtrs_fetch *fetch = fetch_of(conn);

	if ((!fetch->req && (!req || !rtrs_native_bulk_room(conn, fetch->bytes))) ||
	    (conn->core.iwarp && !fetch->free_sinks) || !rtrs_send_room(&conn->core, 2))
		return false;
	if (fetch->req)
		return rtrs_native_may_read_on(conn);

	rtrs_native_mark_end(conn, to_native_req(req));
	if (!rtrs_native_map(conn, to_native_req(req)))
		return false;
	list_move_tail(&req->node, &conn->posted);
	fetch->req = to_native_req(req);
	fetch->asked = 0;
	fetch->req->since = jiffies;
	fetch->req->alone = !fetch->bytes;
	fetch->req->paced = fetch->req->more &&
			    (conn->core.iwarp || !rtrs_native_bulk_room(conn, req->len));
	fetch->bytes += fetch->req->wanted;
	fetch->begun++;
	if (fetch->packet)
		rtrs_native_watch_reads(fetch);
	return true;
}

/* Posts the reads that there is room for. The caller holds the lock. */
void rtrs_native_fetch(struct rtrs_srv_conn *conn)
{
	struct rtrs_fetch *fetch = fetch_of(conn);
	u32 most = rtrs_conn_only_fetches(&conn->core) ? U32_MAX : fetch->packet ?: U32_MAX;

	while (rtrs_native_next_fetch(conn) && rtrs_native_read(conn, most))
		;
}

/* A fetch connection that comes on demand may go again, so it cannot be counted on. */
bool rtrs_native_can_fetch(struct rtrs_srv_conn *conn)
{
	struct rtrs_path *path = conn->core.path;

	return to_srv_conn((path->on_demand ? NULL : rtrs_fetch_conn(path)) ?: &conn->core)->reads;
}

/* Returns whether the path has a fetch connection, which then has @req. */
static bool rtrs_native_fetch_apart(struct rtrs_path *path, struct rtrs_srv_req *req)
{
	struct rtrs_conn *core;
	bool taken;

	guard(rcu)();
	core = rtrs_fetch_conn(path);
	if (!core)
		return false;

	spin_lock_nested(&core->lock, SINGLE_DEPTH_NESTING);
	taken = (rtrs_conn_is(core, OPTIONAL) || rtrs_conn_is(core, VITAL)) &&
		to_srv_conn(core)->reads;
	if (taken) {
		list_add_tail(&req->node, &to_srv_conn(core)->to_fetch);
		rtrs_native_fetch(to_srv_conn(core));
	}
	spin_unlock(&core->lock);
	return taken;
}

/* The caller holds the lock of @conn, and afterwards sends if its to_fetch is not empty. */
void rtrs_native_want_data(struct rtrs_srv_conn *conn, struct rtrs_srv_req *req)
{
	to_native_req(req)->wanted = req->len;
	if (!rtrs_native_fetch_apart(conn->core.path, req))
		list_add_tail(&req->node, &conn->to_fetch);
}

/*
 * rxe retries for ever, and pings do not travel with the reads. So a link that loses
 * only large packets would hold a write for good. A client that is silent altogether
 * may just have been paused, and is left to the heartbeat.
 */
static void rtrs_native_fetch_round(struct work_struct *work)
{
	struct rtrs_srv_conn *conn = &container_of(work, struct rtrs_native_srv_conn,
						   fetch.watch.work)->srv;
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_path *path = conn->core.path;
	u32 heard = rtrs_path_heard(path);
	u32 limit_ms = rtrs_path_is_last(path) ? READ_ONCE(path->sess->heartbeat_timeout_ms) :
		       RTRS_FETCH_PATIENCE_MS + rtrs_trip_due_ms(&path->heartbeat.trip);

	spin_lock_irq(&conn->core.lock);
	if (fetch->bytes && conn->core.open) {
		if (heard != fetch->heard)
			fetch->stuck_ms += RTRS_FETCH_ROUND_MS;
		if (fetch->stuck_ms > limit_ms)
			rtrs_path_fail(path, RTRS_REASON_RETRY_EXCEEDED, 0,
				       "messages come, but no RDMA read has completed for %u ms",
				       fetch->stuck_ms);
		fetch->heard = heard;
		rtrs_native_watch_reads(fetch);
	}
	spin_unlock_irq(&conn->core.lock);
}

/* The connection has its queue pair. */
void rtrs_native_fetch_init(struct rtrs_srv_conn *conn)
{
	if (!rtrs_quirk_acks_spoil_reads(conn->core.ib))
		return;
	INIT_DELAYED_WORK(&fetch_of(conn)->watch, rtrs_native_fetch_round);
	fetch_of(conn)->packet = max(ib_mtu_enum_to_int(conn->core.cm_id->route.path_rec->mtu),
				     ib_mtu_enum_to_int(IB_MTU_256));
}

/* Takes all keys from a connection that has drained. */
void rtrs_native_fetch_exit(struct rtrs_srv_conn *conn)
{
	struct rtrs_fetch *fetch = fetch_of(conn);
	struct rtrs_native_req *block;
	struct rtrs_srv_req *req;
	int i;

	if (fetch->packet)
		cancel_delayed_work_sync(&fetch->watch);
	for (i = 0; fetch->sinks && i < RTRS_NATIVE_SINKS; i++)
		rtrs_mr_free(conn->core.path, &fetch->sinks[i]);
	list_for_each_entry(req, &conn->posted, node)
		rtrs_for_each_block(block, to_native_req(req))
			rtrs_native_put_sink(conn, block);
	kfree(fetch->sinks);
}

/* The fetch connection has drained, and none of its requests is mapped. */
void rtrs_native_fetch_give_back(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_req *req, *next;
	LIST_HEAD(reqs);

	/* Its requests have then lost their buffers, so the client must send them again. */
	if (conn->core.forsaken) {
		rtrs_path_fail(conn->core.path, RTRS_REASON_QP_ERROR, 0,
			       "the device has kept the fetch connection");
		return;
	}
	scoped_guard(spinlock_irq, &conn->core.lock) {
		list_splice_tail_init(&conn->held, &reqs);
		list_splice_tail_init(&conn->posted, &reqs);
		list_splice_tail_init(&conn->to_fetch, &reqs);
	}
	list_for_each_entry_safe(req, next, &reqs, node) {
		struct rtrs_srv_conn *own = req->to.conn;
		bool open;

		list_del(&req->node);
		spin_lock_irq(&own->core.lock);
		open = own->core.open;
		if (open) {
			to_native_req(req)->wanted = req->len;
			list_add_tail(&req->node, &own->to_fetch);
			rtrs_native_fetch(own);
		}
		spin_unlock_irq(&own->core.lock);
		if (!open)
			rtrs_native_release(req);
	}
}

static void rtrs_native_fetch_more(struct rtrs_conn *core)
{
	rtrs_native_fetch(to_srv_conn(core));
}

/* The client asks again if the connection is in use. The caller holds another's lock. */
void rtrs_native_release_fetch_conn(struct rtrs_path *path)
{
	struct rtrs_srv_conn *conn;
	struct rtrs_conn *core;

	guard(rcu)();
	core = rtrs_fetch_conn(path);
	if (!core || !core->may_leave)
		return;
	conn = to_srv_conn(core);
	spin_lock_nested(&core->lock, SINGLE_DEPTH_NESTING);
	if (list_empty(&conn->to_fetch) && list_empty(&conn->posted) && list_empty(&conn->held))
		rtrs_conn_dismiss(core);
	spin_unlock(&core->lock);
}

/* It has no receives. */
const struct rtrs_conn_ops rtrs_native_fetch_ops = {
	.send = rtrs_native_fetch_more,
};
