// SPDX-License-Identifier: GPL-2.0
/* What goes wrong on a connection: each error is counted, traced and given its reason. */
#include "conn.h"
#include "diag/fault.h"

/* ib_wc_status_msg() gives phrases; a trace needs one word. */
const char *rtrs_wc_status_name(enum ib_wc_status status)
{
#define RTRS_WC(name)[IB_WC_##name] = #name
	static const char * const names[] = {
		RTRS_WC(SUCCESS), RTRS_WC(LOC_LEN_ERR), RTRS_WC(LOC_QP_OP_ERR),
		RTRS_WC(LOC_PROT_ERR), RTRS_WC(WR_FLUSH_ERR), RTRS_WC(MW_BIND_ERR),
		RTRS_WC(BAD_RESP_ERR), RTRS_WC(LOC_ACCESS_ERR), RTRS_WC(REM_INV_REQ_ERR),
		RTRS_WC(REM_ACCESS_ERR), RTRS_WC(REM_OP_ERR), RTRS_WC(RETRY_EXC_ERR),
		RTRS_WC(RNR_RETRY_EXC_ERR), RTRS_WC(REM_ABORT_ERR), RTRS_WC(FATAL_ERR),
		RTRS_WC(RESP_TIMEOUT_ERR), RTRS_WC(GENERAL_ERR),
	};
#undef RTRS_WC

	return status < ARRAY_SIZE(names) && names[status] ? names[status] : "OTHER_ERR";
}

/* The path keeps its port until its queue pairs and completion queues are gone. */
static void rtrs_conn_count(struct rtrs_conn *conn, enum rtrs_counter counter)
{
	if (counter == RTRS_CNT_NONE)
		return;
	atomic64_inc(&conn->path->counters->value[counter]);
	atomic64_inc(&conn->path->port->counters->value[counter]);
}

static enum rtrs_reason rtrs_wc_reason(const struct rtrs_conn *conn, enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return RTRS_REASON_RETRY_EXCEEDED;
	case IB_WC_WR_FLUSH_ERR:
		/* When the peer closes, iWARP flushes first and reports it afterwards. */
		return conn->iwarp ? RTRS_REASON_PEER_DISCONNECT : RTRS_REASON_QP_ERROR;
	default:
		return RTRS_REASON_COMPLETION_ERROR;
	}
}

/* @cid is that of the post, or 0 if it was unsignalled. */
void rtrs_conn_wc_failed(struct rtrs_conn *conn, enum rtrs_queue queue, u32 cid,
			 const struct ib_wc *wc)
{
	rtrs_conn_count(conn, rtrs_counter_of_status(queue, wc->status));
	rtrs_trace(wc_error, &conn->path->who, conn->cq->res.id, cid,
		   rtrs_wc_status_name(wc->status), wc->vendor_err, 0U);
	rtrs_path_fail(conn->path, rtrs_wc_reason(conn, wc->status), 0, "%s on connection %u: %s",
		       queue == RTRS_SQ ? "send" : "receive", conn->cid,
		       ib_wc_status_msg(wc->status));
}

void rtrs_conn_post_failed(struct rtrs_conn *conn, int err)
{
	lockdep_assert_held(&conn->lock);

	rtrs_path_fail(conn->path, RTRS_REASON_POST_FAILED, err,
		       "the device refused work on connection %u", conn->cid);
	WRITE_ONCE(conn->open, false);
}

/* A message has overtaken the CM's last packet, and shows that the peer is connected. */
static void rtrs_conn_established(struct rtrs_conn *conn)
{
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	if (conn->cm_id)
		rdma_notify(conn->cm_id, IB_EVENT_COMM_EST);
	spin_unlock_irqrestore(&conn->lock, flags);
}

/* An event of the queue pair or of its completion queue. Any context. */
void rtrs_conn_async_event(struct ib_event *event, void *context)
{
	struct rtrs_conn *conn = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rtrs_conn_established(conn);
		break;
	case IB_EVENT_CQ_ERR:
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		rtrs_conn_count(conn, rtrs_counter_of_event(event->event));
		rtrs_trace(async_error, &conn->path->who, ib_event_msg(event->event), 0);
		rtrs_path_fail(conn->path, RTRS_REASON_QP_ERROR, 0, "connection %u: %s", conn->cid,
			       ib_event_msg(event->event));
		break;
	default:
		break;
	}
}

static enum rtrs_reason rtrs_cm_reason(enum rdma_cm_event_type event)
{
	switch (event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_ESTABLISHED:
		return RTRS_REASON_NONE;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return RTRS_REASON_UNREACHABLE;
	case RDMA_CM_EVENT_UNREACHABLE:
		return RTRS_REASON_CONNECT_TIMEOUT;
	case RDMA_CM_EVENT_REJECTED:
		return RTRS_REASON_REJECTED;
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		return RTRS_REASON_PEER_DISCONNECT;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return RTRS_REASON_ADDRESS_CHANGE;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return RTRS_REASON_DEVICE_REMOVAL;
	default:
		return RTRS_REASON_CONNECT_ERROR;
	}
}

/* Drops the path if @event ends the connection. It never waits for the teardown. */
void rtrs_conn_cm_event(struct rtrs_conn *conn, const struct rdma_cm_event *event)
{
	enum rtrs_reason reason = rtrs_cm_reason(event->event);
	struct rtrs_drop why;

	rtrs_trace(cm_event, &conn->path->who, rdma_event_msg(event->event), event->status);
	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		conn->connected = true;
	else if (reason == RTRS_REASON_PEER_DISCONNECT || reason == RTRS_REASON_REJECTED ||
		 reason == RTRS_REASON_DEVICE_REMOVAL)
		conn->connected = false;
	conn->removed |= reason == RTRS_REASON_DEVICE_REMOVAL;

	if (reason == RTRS_REASON_NONE && rtrs_fault(conn->path, CM))
		reason = RTRS_REASON_CONNECT_ERROR;
	if (reason == RTRS_REASON_NONE)
		return;

	rtrs_refuse(&why, reason, "connection %u: %s, status %d", conn->cid,
		    rdma_event_msg(event->event), event->status);
	if (reason == RTRS_REASON_UNREACHABLE && event->status == -ENODEV)
		why.code = RTRS_REASON_DEVICE_REMOVAL;
	/* A client has dealt with its own. So one has taken its connect request back. */
	if (reason == RTRS_REASON_REJECTED)
		why.code = RTRS_REASON_STALE_ATTEMPT;
	rtrs_path_fail_for(conn->path, &why);
	if (!conn->cid && reason == RTRS_REASON_PEER_DISCONNECT)
		rtrs_path_goodbye_done(conn->path);
}
EXPORT_SYMBOL_GPL(rtrs_conn_cm_event);
