// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's send queue.
 *
 * Senders ask for room before they post, so the queue never overflows. One who
 * finds none keeps its message, and the connection's ->send() is called when a
 * completion has made room.
 *
 * Headers and user messages are written into a ring that stays mapped. They
 * remain there until the device has reported the post complete, however early
 * the reply comes, so no request has to wait for that on their account.
 *
 * Most posts are unsignalled. A signalled one gives back the space of all since
 * the previous one, and a post is signalled whenever those amount to a quarter
 * of the queue or of the ring. So whoever waits for up to half of either is
 * sure of a completion. Completions are handled in any order, by two pollers at
 * once: each only adds to the free space, and a later one implies the earlier.
 */
#include "conn.h"
#include "diag/fault.h"

static_assert(RTRS_RING_SIZE / 4 + 2 * RTRS_SEND_MAX_BYTES <= RTRS_RING_SIZE);

struct rtrs_signal {
	struct ib_cqe cqe;
	struct rtrs_signal *next;
	rtrs_sent_fn *sent;
	void *context;
	struct rtrs_send_space space;
	u32 cid;
};

static void rtrs_quiet_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_conn *conn = cq->cq_context;

	if (wc->status != IB_WC_SUCCESS && !READ_ONCE(conn->forsaken))
		rtrs_conn_wc_failed(conn, RTRS_SQ, 0, wc);
}

static void rtrs_signal_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_signal *signal = container_of(wc->wr_cqe, struct rtrs_signal, cqe);
	struct rtrs_conn *conn = cq->cq_context;
	rtrs_sent_fn *sent = signal->sent;
	void *context = signal->context;
	struct rtrs_sq *sq = &conn->sq;
	unsigned long flags;

	if (unlikely(READ_ONCE(conn->forsaken)))
		return;
	rtrs_trace(wc_send, &conn->path->who, cq->res.id, signal->cid,
		   rtrs_wc_status_name(wc->status), wc->vendor_err, 0U);
	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		rtrs_conn_wc_failed(conn, RTRS_SQ, signal->cid, wc);
		return;
	}

	spin_lock_irqsave(&conn->lock, flags);
	sq->free.wrs += signal->space.wrs;
	sq->free.bytes += signal->space.bytes;
	signal->next = sq->idle;
	sq->idle = signal;
	sq->pending--;
	if (sq->blocked) {
		sq->blocked = false;
		conn->ops->send(conn);
	}
	spin_unlock_irqrestore(&conn->lock, flags);

	if (sent)
		sent(conn, context);
}

/* rtrs_send_free() undoes whatever part of this was done. */
int rtrs_send_init(struct rtrs_conn *conn, u32 depth, u32 max_sge)
{
	struct rtrs_sq *sq = &conn->sq;
	u32 i;

	sq->free = (struct rtrs_send_space){ depth, RTRS_RING_SIZE };
	sq->signal_every = depth / 4;
	sq->max_sge = max_sge;
	sq->quiet.done = rtrs_quiet_done;

	sq->signals = kvzalloc_objs(*sq->signals, depth);
	if (!sq->signals)
		return -ENOMEM;
	for (i = 0; i < depth; i++) {
		sq->signals[i].cqe.done = rtrs_signal_done;
		sq->signals[i].next = sq->idle;
		sq->idle = &sq->signals[i];
	}
	return 0;
}

/* For a connection that sends messages. */
int rtrs_send_add_ring(struct rtrs_conn *conn)
{
	void *ring = kzalloc_node(RTRS_RING_SIZE, conn->gfp, ibdev_to_node(conn->ib));
	struct rtrs_sq *sq = &conn->sq;

	if (!ring)
		return -ENOMEM;
	sq->ring_dma = ib_dma_map_single(conn->ib, ring, RTRS_RING_SIZE, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(conn->ib, sq->ring_dma)) {
		kfree(ring);
		return -ENOMEM;
	}
	sq->ring = ring;
	return 0;
}

void rtrs_send_free(struct rtrs_conn *conn)
{
	struct rtrs_sq *sq = &conn->sq;

	if (sq->ring)
		ib_dma_unmap_single(conn->ib, sq->ring_dma, RTRS_RING_SIZE, DMA_TO_DEVICE);
	kfree(sq->ring);
	kvfree(sq->signals);
}

/* Returns whether @wrs work requests may be posted now. */
bool rtrs_send_room(struct rtrs_conn *conn, u32 wrs)
{
	lockdep_assert_held(&conn->lock);

	if (likely(conn->open && conn->sq.free.wrs >= wrs))
		return true;
	conn->sq.blocked = true;
	return false;
}
EXPORT_SYMBOL_GPL(rtrs_send_room);

static void rtrs_ring_advance(struct rtrs_sq *sq, u32 bytes)
{
	sq->head = (sq->head + bytes) % RTRS_RING_SIZE;
	sq->free.bytes -= bytes;
	sq->unsignalled.bytes += bytes;
}

/*
 * Returns where to write a message of up to @bytes, or NULL if there is no room
 * for it and @wrs work requests. Nothing is used up until rtrs_send_commit().
 */
void *rtrs_send_reserve(struct rtrs_conn *conn, u32 wrs, u32 bytes)
{
	struct rtrs_sq *sq = &conn->sq;
	u32 skip = 0;

	bytes = ALIGN(bytes, 8);
	if (sq->head + bytes > RTRS_RING_SIZE)
		skip = RTRS_RING_SIZE - sq->head;
	if (!rtrs_send_room(conn, wrs) || sq->free.bytes < skip + bytes) {
		sq->blocked = true;
		return NULL;
	}
	rtrs_ring_advance(sq, skip);
	return sq->ring + sq->head;
}
EXPORT_SYMBOL_GPL(rtrs_send_reserve);

/* Hands the first @bytes of the reservation to the device, and points @sge at them. */
void rtrs_send_commit(struct rtrs_conn *conn, u32 bytes, struct ib_sge *sge)
{
	struct rtrs_sq *sq = &conn->sq;

	*sge = rtrs_conn_sge(conn, sq->ring_dma + sq->head, bytes);
	ib_dma_sync_single_for_device(conn->ib, sge->addr, bytes, DMA_TO_DEVICE);
	rtrs_ring_advance(sq, ALIGN(bytes, 8));
}
EXPORT_SYMBOL_GPL(rtrs_send_commit);

static void rtrs_send_signal(struct rtrs_sq *sq, struct rtrs_post *post)
{
	struct rtrs_signal *signal = sq->idle;

	sq->idle = signal->next;
	sq->pending++;
	signal->sent = post->sent;
	signal->context = post->context;
	signal->cid = sq->last_cid;
	signal->space = sq->unsignalled;
	sq->unsignalled = (struct rtrs_send_space){};

	post->last->wr_cqe = &signal->cqe;
	post->last->send_flags |= IB_SEND_SIGNALED;
}

/* A short message from the ring goes in the work request itself, and saves the device a read. */
static void rtrs_send_try_inline(struct rtrs_sq *sq, struct ib_send_wr *wr)
{
	struct ib_sge *sge = wr->sg_list;

	if (wr->num_sge != 1 || !sq->ring || sge->length > sq->max_inline ||
	    sge->addr - sq->ring_dma >= RTRS_RING_SIZE)
		return;
	sge->addr = (uintptr_t)(sq->ring + (sge->addr - sq->ring_dma));
	wr->send_flags |= IB_SEND_INLINE;
}

/* Posts a chain that there is room for. If that fails, the path is dropped. */
void rtrs_send_post(struct rtrs_conn *conn, struct rtrs_post *post)
{
	struct rtrs_sq *sq = &conn->sq;
	struct ib_send_wr *wr;
	bool signalled;
	int err;

	lockdep_assert_held(&conn->lock);

	for (wr = post->first; wr; wr = wr->next) {
		wr->wr_cqe = &sq->quiet;
		/* Software iWARP lends unsignalled memory to TCP, for as long as TCP likes. */
		if (conn->iwarp && wr->num_sge)
			wr->send_flags |= IB_SEND_SIGNALED;
		else
			rtrs_send_try_inline(sq, wr);
	}

	sq->last_cid++;
	sq->free.wrs -= post->wrs;
	sq->unsignalled.wrs += post->wrs;
	signalled = post->sent || post->signal || conn->iwarp ||
		    sq->unsignalled.wrs >= sq->signal_every ||
		    sq->unsignalled.bytes >= RTRS_RING_SIZE / 4;
	if (signalled)
		rtrs_send_signal(sq, post);

	rtrs_trace(post_send, &conn->path->who, post->req.tag, post->req.seq, conn->cq->res.id,
		   sq->last_cid, post->last->num_sge, post->wrs, signalled);
	err = rtrs_fault(conn->path, SEND) ?: ib_post_send(conn->qp, post->first, NULL);
	if (unlikely(err))
		rtrs_conn_post_failed(conn, err);
}
EXPORT_SYMBOL_GPL(rtrs_send_post);
