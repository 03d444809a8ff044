// SPDX-License-Identifier: GPL-2.0
/*
 * Making and unmaking a connection.
 *
 * A connection belongs to its path while it is published there. The path's teardown
 * then stops, drains and destroys it, at whichever stage it has reached. Otherwise
 * whoever has made it, or has taken it out, does that.
 */
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "addr.h"
#include "dma.h"
#include "quirks.h"

/* Completions that one call of rtrs_conn_poll() handles at most. */
#define RTRS_POLL_BUDGET 64

/* Receives are reposted within microseconds; the default would wait 655 ms. */
#define RTRS_RNR_TIMER IB_RNR_TIMER_000_64

/* If this fails, as with dead firmware, a drain would return without waiting. */
static bool rtrs_conn_can_drain(struct rtrs_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return conn->iwarp ||
	       !(rtrs_fault(conn->path, CM) ?: ib_modify_qp(conn->qp, &attr, IB_QP_STATE));
}

/*
 * With stalled firmware a driver may refuse to destroy a queue pair. The device can then
 * still use all that was posted, so that is leaked, and its completions are ignored.
 */
static void rtrs_conn_forsake(struct rtrs_conn *conn)
{
	pr_err_ratelimited("rtrs: %s cannot destroy a queue pair; its memory is given up, and rtrs_core stays loaded\n",
			   dev_name(&conn->ib->dev));
	__module_get(THIS_MODULE);
	WRITE_ONCE(conn->forsaken, true);
	synchronize_rcu();
	if (conn->cq->poll_ctx == IB_POLL_WORKQUEUE)
		flush_work(&conn->cq->work);
}

static void rtrs_conn_free_cq(struct rtrs_conn *conn)
{
	if (!conn->cq || conn->forsaken)
		return;
	if (atomic_read(&conn->cq->usecnt)) {
		rtrs_conn_forsake(conn);
		return;
	}
	ib_free_cq(conn->cq);
	conn->cq = NULL;
}

/* The other way to be sure that no further completion is handled. */
static void rtrs_conn_discard_queues(struct rtrs_conn *conn)
{
	rdma_destroy_qp(conn->cm_id);
	rtrs_conn_free_cq(conn);
	conn->qp = NULL;
}

static void rtrs_conn_shut(struct work_struct *work)
{
	struct rtrs_conn *conn = container_of(work, struct rtrs_conn, shut);
	unsigned int noio = memalloc_noio_save();

	/* This tells the peer, or answers it. It fails harmlessly if we never connected. */
	if (conn->iwarp || !(rtrs_link_is_down(conn->cm_id) || rtrs_link_is_mute(conn->cm_id)))
		rdma_disconnect(conn->cm_id);
	if (rtrs_conn_can_drain(conn))
		ib_drain_qp(conn->qp);
	else
		rtrs_conn_discard_queues(conn);
	memalloc_noio_restore(noio);
}

/* The RDMA core keeps a pointer to the creator's name, and an identity may outlive its side. */
struct rdma_cm_id *rtrs_create_id(rdma_cm_event_handler handler, void *context,
				  const struct sockaddr_storage *server)
{
	return rdma_create_id(&init_net, handler, context, rtrs_addr_port_space(server), IB_QPT_RC);
}
EXPORT_SYMBOL_GPL(rtrs_create_id);

/* @conn is at the start of zeroed memory from kmalloc(). */
void rtrs_conn_init(struct rtrs_conn *conn, struct rtrs_path *path, u32 cid)
{
	spin_lock_init(&conn->lock);
	spin_lock_init(&conn->poll_lock);
	INIT_LIST_HEAD(&conn->rq.all);
	INIT_DELAYED_WORK(&conn->retry, rtrs_dma_retry);
	INIT_WORK(&conn->shut, rtrs_conn_shut);
	conn->path = path;
	conn->cid = cid;
	conn->gfp = GFP_KERNEL;
	conn->fetches = cid == path->nr_conns;
}
EXPORT_SYMBOL_GPL(rtrs_conn_init);

/* The caller keeps the path attached: it holds it, or has seen it up under the session's lock. */
void rtrs_conn_share_device(struct rtrs_conn *conn)
{
	conn->domain = conn->path->domain;
	refcount_inc(&conn->domain->refs);
	conn->port = conn->path->port;
	conn->ib = conn->port->dev->ib;
	conn->lkey = conn->domain->pd->local_dma_lkey;
	conn->iwarp = rdma_protocol_iwarp(conn->ib, conn->port->num);
}
EXPORT_SYMBOL_GPL(rtrs_conn_share_device);

/* Ties the connection, and its path, to the device that its identity has; or fails it. */
int rtrs_conn_attach(struct rtrs_conn *conn)
{
	struct rdma_cm_id *id = conn->cm_id;
	int err;

	if (conn->domain)
		err = conn->ib == id->device ? 0 : -EXDEV;
	else
		err = rtrs_dev_attach(conn->path, id);
	if (err == -ENODEV)
		rtrs_conn_fail(conn, RTRS_REASON_DEVICE_REMOVAL, 0, "its RDMA device is going");
	if (err)
		return rtrs_conn_lacks(conn, err, "the use of the device");
	if (!conn->domain)
		rtrs_conn_share_device(conn);
	/* It fails only for another kind of queue pair. */
	if (!conn->iwarp)
		rdma_set_min_rnr_timer(id, RTRS_RNR_TIMER);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_conn_attach);

/* Each queue gets one entry more than the protocol uses, for the drain. */
static bool rtrs_conn_fit(const struct ib_device_attr *dev, const struct rtrs_conn_shape *shape,
			  struct ib_qp_cap *cap)
{
	u32 send_wrs = shape->send_wrs + 1;

	if (!(dev->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    dev->max_send_sge < RTRS_MIN_SGE || dev->max_qp_wr < send_wrs ||
	    dev->max_cqe < 2 * send_wrs)
		return false;

	cap->max_send_wr = send_wrs;
	cap->max_recv_wr = min3(shape->recv_wrs + 1, (u32)dev->max_qp_wr, dev->max_cqe - send_wrs);
	cap->max_send_sge = min_t(u32, shape->send_sge, dev->max_send_sge);
	cap->max_recv_sge = 1;
	return true;
}

static int rtrs_conn_create_cq(struct rtrs_conn *conn, int entries, enum ib_poll_context context)
{
	struct ib_cq *cq = ib_alloc_cq(conn->ib, conn, entries,
				       conn->vector % conn->ib->num_comp_vectors, context);

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	cq->event_handler = rtrs_conn_async_event;
	conn->cq = cq;
	return 0;
}

/* Gives an attached connection its queues, or fails it. */
int rtrs_conn_create_qp(struct rtrs_conn *conn, const struct rtrs_conn_shape *shape,
			enum ib_poll_context context)
{
	struct ib_qp_init_attr attr = {
		.event_handler	= rtrs_conn_async_event,
		.qp_context	= conn,
		.sq_sig_type	= IB_SIGNAL_REQ_WR,
		.qp_type	= IB_QPT_RC,
	};
	struct rtrs_path *path = conn->path;
	int err;

	if (!rtrs_conn_fit(&conn->ib->attrs, shape, &attr.cap))
		return rtrs_conn_lacks(conn, -ENOMEM, "a path on a device with such low limits");

	conn->rq.depth = attr.cap.max_recv_wr - 1;
	err = rtrs_send_init(conn, shape->send_wrs, attr.cap.max_send_sge) ?:
	      (rtrs_conn_only_fetches(conn) ? 0 : rtrs_send_add_ring(conn)) ?:
	      rtrs_fault(path, ALLOC) ?:
	      rtrs_conn_create_cq(conn, attr.cap.max_send_wr + attr.cap.max_recv_wr, context);
	if (err)
		return rtrs_conn_lacks(conn, err, "a connection's queues");

	attr.send_cq = conn->cq;
	attr.recv_cq = conn->cq;
	err = rtrs_fault(path, ALLOC) ?: rdma_create_qp(conn->cm_id, conn->domain->pd, &attr);
	if (err)
		return rtrs_conn_lacks(conn, err, "a queue pair");
	conn->qp = conn->cm_id->qp;
	/* No device states its limit, so we ask for none, and take what its entries have spare. */
	conn->sq.max_inline = min(attr.cap.max_inline_data, rtrs_quirk_inline_limit(conn->ib));
	conn->open = true;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_conn_create_qp);

/* Tells the peer of the session's resume timeout, and of the path's goodbye if it has one. */
void rtrs_conn_send_notice(struct rtrs_conn *conn)
{
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	conn->owes_notice = true;
	conn->ops->send(conn);
	spin_unlock_irqrestore(&conn->lock, flags);
}
EXPORT_SYMBOL_GPL(rtrs_conn_send_notice);

/* Handles completions in the caller, beside the interrupt. Returns their number. */
int rtrs_conn_poll(struct rtrs_conn *conn)
{
	int handled = 0;

	if (!spin_trylock(&conn->poll_lock))
		return 0;
	if (READ_ONCE(conn->open))
		handled = ib_process_cq_direct(conn->cq, RTRS_POLL_BUDGET);
	spin_unlock(&conn->poll_lock);
	return handled;
}
EXPORT_SYMBOL_GPL(rtrs_conn_poll);

/*
 * Afterwards nothing is posted, and only the interrupt handles completions. So
 * when the drain's own completion has been handled, all others have been too.
 *
 * The drain begins here, so that those of a path's connections overlap. Each
 * takes firmware commands, and on irdma 40 ms, while failover waits for them all.
 */
void rtrs_conn_stop(struct rtrs_conn *conn)
{
	spin_lock(&conn->poll_lock);
	spin_lock_irq(&conn->lock);
	WRITE_ONCE(conn->open, false);
	spin_unlock_irq(&conn->lock);
	spin_unlock(&conn->poll_lock);

	if (conn->qp)
		queue_work(rtrs_wq, &conn->shut);
}
EXPORT_SYMBOL_GPL(rtrs_conn_stop);

/* Waits for the drain, or does it if no worker has begun: under reclaim, none may come. */
void rtrs_conn_drain(struct rtrs_conn *conn)
{
	cancel_delayed_work_sync(&conn->retry);
	if (cancel_work_sync(&conn->shut))
		rtrs_conn_shut(&conn->shut);
}
EXPORT_SYMBOL_GPL(rtrs_conn_drain);

/* Returns whether @id has passed to hangup.c, to wait for the peer or to keep quiet. */
static bool rtrs_conn_hand_over(struct rtrs_conn *conn, struct rdma_cm_id *id)
{
	bool adopted;

	/* TCP repeats its own disconnects. */
	if (!conn->qp || conn->iwarp)
		return false;

	rdma_destroy_qp(id);
	conn->qp = NULL;
	rdma_lock_handler(id);
	adopted = !conn->removed && (conn->connected || rtrs_link_is_mute(id)) &&
		  rtrs_hangup_adopt(id);
	rdma_unlock_handler(id);
	return adopted;
}

/* On iWARP the CM identity holds a reference that destroying the queue pair would wait for. */
void rtrs_conn_destroy(struct rtrs_conn *conn)
{
	struct rdma_cm_id *id = conn->cm_id;

	spin_lock_irq(&conn->lock);
	conn->cm_id = NULL;
	spin_unlock_irq(&conn->lock);

	if (id && !rtrs_conn_hand_over(conn, id))
		rdma_destroy_id(id);
	if (conn->qp)
		ib_destroy_qp(conn->qp);
	rtrs_conn_free_cq(conn);
	if (!conn->forsaken) {
		rtrs_recv_free_all(conn);
		rtrs_send_free(conn);
	}
	if (conn->domain)
		rtrs_domain_put(conn->domain);
}
EXPORT_SYMBOL_GPL(rtrs_conn_destroy);
