// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's receive queue.
 *
 * A receive that completes is the protocol's, until it reposts or retires it.
 * One that fails or is flushed stays on the connection's list, and is freed
 * with the connection.
 */
#include "conn.h"
#include "diag/fault.h"

static void rtrs_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rtrs_recv *recv = container_of(wc->wr_cqe, struct rtrs_recv, cqe);
	struct rtrs_conn *conn = cq->cq_context;
	bool good = wc->status == IB_WC_SUCCESS;

	if (unlikely(READ_ONCE(conn->forsaken)))
		return;
	rtrs_trace(wc_receive, &conn->path->who, cq->res.id, recv->cid,
		   rtrs_wc_status_name(wc->status), wc->vendor_err, good ? wc->byte_len : 0);
	if (unlikely(!good)) {
		rtrs_conn_wc_failed(conn, RTRS_RQ, recv->cid, wc);
		return;
	}

	if (unlikely(!rtrs_conn_is(conn, VITAL)) && !rtrs_conn_pass_trial(conn))
		return;
	atomic_inc(&conn->rq.completions);

	/* An RDMA write with immediate data reports its length, but puts nothing here. */
	recv->len = wc->opcode == IB_WC_RECV ? min(wc->byte_len, recv->size) : 0;
	if (recv->len)
		ib_dma_sync_single_for_cpu(conn->ib, recv->dma, recv->len, DMA_FROM_DEVICE);
	conn->ops->recv(conn, recv, wc);
}

static struct rtrs_recv *rtrs_recv_alloc(struct rtrs_conn *conn, u32 size, gfp_t gfp)
{
	struct rtrs_recv *recv = kzalloc_obj(*recv, gfp);

	if (!recv)
		return NULL;
	recv->cqe.done = rtrs_recv_done;
	recv->size = size;
	if (!size)
		return recv;

	recv->buf = kmalloc_node(size, gfp | __GFP_NOWARN, ibdev_to_node(conn->ib));
	if (recv->buf && !rtrs_fault(conn->path, ALLOC)) {
		recv->dma = ib_dma_map_single(conn->ib, recv->buf, size, DMA_FROM_DEVICE);
		if (!ib_dma_mapping_error(conn->ib, recv->dma))
			return recv;
	}
	kfree(recv->buf);
	kfree(recv);
	return NULL;
}

static void rtrs_recv_post(struct rtrs_conn *conn, struct rtrs_recv *recv)
{
	struct ib_sge sge = rtrs_conn_sge(conn, recv->dma, recv->size);
	struct ib_recv_wr wr = {
		.wr_cqe		= &recv->cqe,
		.sg_list	= &sge,
		.num_sge	= recv->size ? 1 : 0,
	};
	int err;

	lockdep_assert_held(&conn->lock);
	if (unlikely(!conn->open))
		return;

	recv->cid = ++conn->rq.posts;
	rtrs_trace(post_recv, &conn->path->who, conn->cq->res.id, recv->cid, recv->size);
	err = rtrs_fault(conn->path, RECV) ?: ib_post_recv(conn->qp, &wr, NULL);
	if (unlikely(err))
		rtrs_conn_post_failed(conn, err);
}

static void rtrs_recv_trace_posted(struct rtrs_conn *conn, u32 added)
{
	rtrs_trace(post_recvs, &conn->path->who, conn->cq->res.id, added,
		   conn->rq.posts - atomic_read(&conn->rq.completions));
}

/* Posts @count new receives of @size bytes. The caller does not hold the lock. */
int rtrs_recv_add(struct rtrs_conn *conn, u32 count, u32 size, gfp_t gfp)
{
	unsigned long flags;
	u32 i;

	for (i = 0; i < count; i++) {
		struct rtrs_recv *recv = rtrs_recv_alloc(conn, size, gfp);

		if (!recv)
			return -ENOMEM;
		spin_lock_irqsave(&conn->lock, flags);
		list_add(&recv->node, &conn->rq.all);
		rtrs_recv_post(conn, recv);
		if (i == count - 1)
			rtrs_recv_trace_posted(conn, count);
		spin_unlock_irqrestore(&conn->lock, flags);
	}
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_recv_add);

void rtrs_recv_repost(struct rtrs_conn *conn, struct rtrs_recv *recv)
{
	if (recv->len)
		ib_dma_sync_single_for_device(conn->ib, recv->dma, recv->len, DMA_FROM_DEVICE);
	rtrs_recv_post(conn, recv);
	rtrs_recv_trace_posted(conn, 1);
}
EXPORT_SYMBOL_GPL(rtrs_recv_repost);

/* Frees a receive that is not posted. The caller holds the lock, or is the teardown. */
void rtrs_recv_retire(struct rtrs_conn *conn, struct rtrs_recv *recv)
{
	list_del(&recv->node);
	if (recv->size)
		ib_dma_unmap_single(conn->ib, recv->dma, recv->size, DMA_FROM_DEVICE);
	kfree(recv->buf);
	kfree(recv);
}
EXPORT_SYMBOL_GPL(rtrs_recv_retire);

void rtrs_recv_free_all(struct rtrs_conn *conn)
{
	struct rtrs_recv *recv, *next;

	list_for_each_entry_safe(recv, next, &conn->rq.all, node)
		rtrs_recv_retire(conn, recv);
}
