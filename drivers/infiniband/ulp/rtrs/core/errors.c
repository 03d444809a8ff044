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

/* Traces the coming or going of a connection whose path stays up. */
void rtrs_conn_note(struct rtrs_conn *conn, const char *what)
{
	char text[128];

	snprintf(text, sizeof(text), "%u: %s", conn->cid, what);
	rtrs_trace(connection, &conn->path->who, text);
}
EXPORT_SYMBOL_GPL(rtrs_conn_note);

static void rtrs_conn_lose(struct rtrs_conn *conn, const struct rtrs_drop *why)
{
	if (conn->standing == RTRS_CONN_LOST)
		return;
	WRITE_ONCE(conn->standing, RTRS_CONN_LOST);
	rtrs_conn_note(conn, why->detail);
	conn->path->sess->side->conn_lost(conn, why);
	wake_up_all(&conn->path->wait);
}

/* Drops the path, or loses the connection alone if the path can do without it. Any context. */
static void rtrs_conn_fail_for(struct rtrs_conn *conn, const struct rtrs_drop *why)
{
	guard(spinlock_irqsave)(&conn->path->sess->lock);
	if (conn->standing == RTRS_CONN_VITAL)
		rtrs_path_drop(conn->path, RTRS_PATH_FAILING, why);
	else
		rtrs_conn_lose(conn, why);
}

void rtrs_conn_fail(struct rtrs_conn *conn, enum rtrs_reason reason, int err, const char *fmt, ...)
{
	struct rtrs_drop why;
	va_list args;

	/* A whole queue of flushed completions may come this way. */
	if (rtrs_conn_is(conn, LOST) ||
	    (rtrs_conn_is(conn, VITAL) && !rtrs_state_active(rtrs_path_state(conn->path))))
		return;

	va_start(args, fmt);
	rtrs_drop_vinit(&why, reason, err, fmt, args);
	va_end(args);
	rtrs_conn_fail_for(conn, &why);
}
EXPORT_SYMBOL_GPL(rtrs_conn_fail);

/* Ends a connection that nobody needs any more. Any context. */
void rtrs_conn_dismiss(struct rtrs_conn *conn)
{
	guard(spinlock_irqsave)(&conn->path->sess->lock);
	rtrs_conn_lose(conn, rtrs_because(RTRS_REASON_CLOSED, "it is idle"));
}
EXPORT_SYMBOL_GPL(rtrs_conn_dismiss);

/* The peer has taken the connection up. Returns whether it is vital now. Any context. */
bool rtrs_conn_pass_trial(struct rtrs_conn *conn)
{
	guard(spinlock_irqsave)(&conn->path->sess->lock);
	if (conn->standing == RTRS_CONN_ON_TRIAL)
		WRITE_ONCE(conn->standing,
			   rtrs_conn_only_fetches(conn) ? RTRS_CONN_OPTIONAL : RTRS_CONN_VITAL);
	return conn->standing == RTRS_CONN_VITAL;
}

static void rtrs_conn_count(struct rtrs_conn *conn, enum rtrs_counter counter)
{
	if (counter == RTRS_CNT_NONE)
		return;
	atomic64_inc(&conn->path->counters->value[counter]);
	atomic64_inc(&conn->port->counters->value[counter]);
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
	if (wc->status != IB_WC_WR_FLUSH_ERR || rtrs_conn_is(conn, VITAL))
		rtrs_conn_count(conn, rtrs_counter_of_status(queue, wc->status));
	rtrs_trace(wc_error, &conn->path->who, conn->cq->res.id, cid,
		   rtrs_wc_status_name(wc->status), wc->vendor_err, 0U);
	rtrs_conn_fail(conn, rtrs_wc_reason(conn, wc->status), 0, "%s on connection %u: %s",
		       queue == RTRS_SQ ? "send" : "receive", conn->cid,
		       ib_wc_status_msg(wc->status));
}

void rtrs_conn_post_failed(struct rtrs_conn *conn, int err)
{
	lockdep_assert_held(&conn->lock);

	rtrs_conn_fail(conn, RTRS_REASON_POST_FAILED, err,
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

	guard(rcu)();
	if (READ_ONCE(conn->forsaken))
		return;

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
		rtrs_conn_fail(conn, RTRS_REASON_QP_ERROR, 0, "connection %u: %s", conn->cid,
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

/* Returns the cause and the cure, if the CM could not resolve an address for @err; or NULL. */
const char *rtrs_resolve_advice(int err)
{
	switch (err) {
	case -ENETUNREACH:
		return "no route leads to the server; check its address, and ip route";
	case -EADDRNOTAVAIL:
		return "its source is not an address of this machine; see ip address";
	case -ENODEV:
		return "its interface has no RDMA device; see rdma link, or give another source";
	case -EHOSTUNREACH:
	case -ETIMEDOUT:
	case -ENODATA:
		return "nothing answers at the server's address; check that, and the cable";
	default:
		return NULL;
	}
}
EXPORT_SYMBOL_GPL(rtrs_resolve_advice);

/* Fails the connection if @event ends it. It never waits for the teardown. */
void rtrs_conn_cm_event(struct rtrs_conn *conn, const struct rdma_cm_event *event)
{
	enum rtrs_reason reason = rtrs_cm_reason(event->event);
	struct rtrs_drop why;

	rtrs_trace(cm_event, &conn->path->who, rdma_event_msg(event->event), event->status);
	if (event->event == RDMA_CM_EVENT_ESTABLISHED) {
		conn->connected = true;
	} else if (reason == RTRS_REASON_PEER_DISCONNECT || reason == RTRS_REASON_REJECTED ||
		   reason == RTRS_REASON_DEVICE_REMOVAL) {
		conn->connected = false;
		WRITE_ONCE(conn->ended, true);
		wake_up_all(&conn->path->wait);
	}
	conn->removed |= reason == RTRS_REASON_DEVICE_REMOVAL;

	if (reason == RTRS_REASON_NONE && rtrs_fault(conn->path, CM))
		reason = RTRS_REASON_CONNECT_ERROR;
	/* It gets no message that could tell. */
	if (conn->connected && rtrs_conn_only_fetches(conn))
		rtrs_conn_pass_trial(conn);
	if (reason == RTRS_REASON_NONE)
		return;

	rtrs_refuse(&why, reason, "connection %u: %s, status %d", conn->cid,
		    rdma_event_msg(event->event), event->status);
	if (event->event == RDMA_CM_EVENT_ADDR_ERROR && rtrs_resolve_advice(event->status))
		rtrs_refuse(&why, reason, "%s", rtrs_resolve_advice(event->status));
	if (reason == RTRS_REASON_UNREACHABLE && event->status == -ENODEV)
		why.code = RTRS_REASON_DEVICE_REMOVAL;
	/* A client has dealt with its own. So one has taken its connect request back. */
	if (reason == RTRS_REASON_REJECTED)
		why.code = RTRS_REASON_STALE_ATTEMPT;
	rtrs_conn_fail_for(conn, &why);
	if (!conn->cid && rtrs_conn_is(conn, VITAL) && reason == RTRS_REASON_PEER_DISCONNECT)
		rtrs_path_goodbye_done(conn->path);
}
EXPORT_SYMBOL_GPL(rtrs_conn_cm_event);
