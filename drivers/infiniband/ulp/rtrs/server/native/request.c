// SPDX-License-Identifier: GPL-2.0
/*
 * A native request's buffer, and when the device may have it.
 *
 * A buffer is mapped for just the work request that uses it, so one that the
 * user has is tied to no device, and can be answered on any path. While it is
 * mapped, its request is on the connection's list of posted ones, or among the next to be
 * answered. The completion unmaps it; if the post fails or is flushed, the teardown does.
 *
 * A large request has a chain of ordinary buffers, its blocks. So it needs no larger piece of
 * contiguous memory than any other, and no session keeps any for it.
 *
 * A queue pair sends in order, so a small reply or a pong would wait behind all
 * the bulk data that was posted before it. As in TCP's small queues, a
 * connection therefore gives the device only as much of that, in each direction,
 * as the link carries in a round trip and the time that we may need to post more.
 * The link stays full, and the rest waits here, where small messages can pass it. On a link
 * for which one large request is too much, that goes a block at a time.
 */
#include "../../core/dma.h"
#include "io.h"

RTRS_PARAMETER(bulk_ahead_us, 250, .max = USEC_PER_SEC);
MODULE_PARM_DESC(bulk_ahead_us, "Bulk data queued on a connection, in link time (default 250)");

/* Returns whether more bulk data may join the @bytes that are under way. */
bool rtrs_native_bulk_room(struct rtrs_srv_conn *conn, u32 bytes)
{
	struct rtrs_native_path *path = native_path(to_srv_path(conn->core.path));
	/* A connection that is stopped may have outlived its port. */
	u32 rate = conn->core.open ? READ_ONCE(conn->core.port->rate) : 0;
	u32 pinged = READ_ONCE(conn->core.path->heartbeat.trip.least_us);
	u32 first = READ_ONCE(path->first_trip_us);
	/* Every ping may have met a load. But on iWARP a send can complete before it arrives. */
	u64 us = conn->core.iwarp ? pinged ?: first : min_not_zero(pinged, first);

	us += rtrs_parameter(bulk_ahead_us);
	/* One Mbit/s is a bit in each microsecond. */
	return !rate || (u64)bytes * BITS_PER_BYTE <= us * rate;
}

static void rtrs_native_put_blocks(struct rtrs_account *account, struct rtrs_native_req *block)
{
	struct rtrs_native_req *next;

	for (; block; block = next) {
		next = block->more;
		rtrs_buf_put(account, &block->buf);
	}
}

/* Returns the first of enough blocks for @len bytes, or NULL. */
struct rtrs_native_req *rtrs_native_get_large(struct rtrs_account *account, u32 len,
					      bool may_sleep)
{
	struct rtrs_native_req *first = NULL, **link = &first;
	u32 n;

	for (n = 0; len; n++, len -= (*link)->size, link = &(*link)->more) {
		struct rtrs_buf *buf = rtrs_buf_try_get(account, RTRS_BLOCK_SIZE);

		if (!buf && may_sleep)
			buf = rtrs_buf_get_optional(account, RTRS_BLOCK_SIZE);
		if (!buf) {
			rtrs_native_put_blocks(account, first);
			return NULL;
		}
		*link = container_of(buf, struct rtrs_native_req, buf);
		(*link)->size = min_t(u32, len, RTRS_BLOCK_SIZE);
		(*link)->more = NULL;
		first->blocks[n] = buf->data;
	}
	first->copy.reserved = false;
	return first;
}

static enum dma_data_direction rtrs_native_dma_dir(const struct rtrs_native_req *nreq)
{
	return nreq->req.op.dir == WRITE ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/* If this fails, the connection will send again soon, or its path has been dropped. */
bool rtrs_native_map(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	unsigned long short_since = conn->core.short_since;
	struct rtrs_native_req *block;
	int nents = 1;

	if (unlikely(!conn->core.open))
		return false;
	for (block = nreq; block && nents > 0; block = block->more) {
		/* A shortage ends only when all blocks have been mapped. */
		conn->core.short_since = short_since;
		sg_init_one(&block->sg, block->buf.data, block->size);
		nents = rtrs_dma_map(&conn->core, &block->sg, 1, rtrs_native_dma_dir(nreq));
		block->mapped = nents > 0;
	}
	if (likely(nents > 0))
		return true;
	if (nents == -EINVAL)
		rtrs_path_lacks(conn->core.path, nents, "a DMA mapping of that size");
	rtrs_native_unmap(conn, nreq);
	return false;
}

void rtrs_native_unmap(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	struct rtrs_native_req *block;

	for (block = nreq; block && block->mapped; block = block->more) {
		ib_dma_unmap_sg(conn->core.ib, &block->sg, 1, rtrs_native_dma_dir(nreq));
		block->mapped = false;
	}
}

/* The connection has drained. If the device has kept its queues, it keeps these pages too. */
void rtrs_native_reclaim(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq)
{
	struct rtrs_native_req *block;

	for (block = nreq; conn->core.forsaken && block && block->mapped; block = block->more) {
		block->buf.data = NULL;
		block->mapped = false;
	}
	rtrs_native_unmap(conn, nreq);
}

static void rtrs_native_discard(struct rtrs_srv_req *req)
{
	struct rtrs_native_req *block, *next;

	for (block = to_native_req(req); block; block = next) {
		next = block->more;
		rtrs_buf_destroy(&block->buf);
	}
}

/* The stand-in has the buffer's place in the session's share, and gives it up when released. */
struct rtrs_srv_req *rtrs_native_detach(struct rtrs_srv_req *req, void *memory)
{
	struct rtrs_native_req *block, *stand_in = memory;

	*stand_in = *to_native_req(req);
	rtrs_for_each_block(block, stand_in->more)
		rtrs_buf_disown(&native_sess(req->op.sess)->account, &block->buf);
	stand_in->more = NULL;
	stand_in->buf.data = NULL;
	req->discard = rtrs_native_discard;
	return &stand_in->req;
}

/* @req is not mapped. Any context. */
void rtrs_native_release(struct rtrs_srv_req *req)
{
	struct rtrs_native_req *nreq = to_native_req(req);
	struct rtrs_delivery to = req->to;
	struct rtrs_srv_path *path = to_srv_path(to.conn->core.path);
	bool reserved = nreq->copy.reserved;
	struct rtrs_conn *conn;
	u32 cid;

	rtrs_native_put_blocks(&native_sess(req->op.sess)->account, nreq);
	if (unlikely(reserved))
		atomic_xchg(&native_path(path)->reserve_taken, 0);

	if (unlikely(READ_ONCE(native_path(path)->starved))) {
		WRITE_ONCE(native_path(path)->starved, false);
		guard(rcu)();
		rtrs_for_each_conn(&path->core, cid, conn)
			if (READ_ONCE(to_native_conn(conn)->reading))
				mod_delayed_work(rtrs_srv_io_wq, &to_native_conn(conn)->intake, 0);
	}
	rtrs_delivery_end(&to);
}
