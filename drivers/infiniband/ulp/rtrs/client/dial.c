// SPDX-License-Identifier: GPL-2.0
/*
 * Making a client's connections, for an attempt or for a path that is up.
 *
 * One task takes several through each step together, so they share their round trips. The
 * CM's handler creates nothing: it notes each step and wakes the task. A step that fails has
 * failed its connection, with a reason.
 *
 * On iWARP a connect request cannot be taken back while TCP repeats its SYN, which is for
 * minutes. So the request is made by a work item, and one that has had no answer when its
 * attempt ends is cut loose from the path, and destroyed in the background.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "backoff.h"
#include "request.h"

/* With a round trip, the least time that an attempt has to be answered. */
#define RTRS_LEAST_PATIENCE_MS	750

/* The most that the CM allows. For receiver-not-ready it means for ever. */
#define RTRS_RETRY_COUNT	7

const struct rtrs_clt_io *const rtrs_clt_ios[] = {
	RTRS_PROTOCOLS(RTRS_PROTOCOL_ENTRY, rtrs_clt_io)
};

static void rtrs_clt_cm_accepted(struct rtrs_clt_conn *conn, const struct rdma_conn_param *param)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	const char *wrong;

	/* The others' terms need not be filled in, and the handshake covers the rest. */
	if (conn->core.cid)
		return;
	wrong = rtrs_accept_decode(&path->terms, param->private_data, param->private_data_len);
	if (wrong)
		rtrs_path_violation(&path->core, wrong);
	else if (path->terms.extended)
		rtrs_transcript_add(&path->auth.transcript, param->private_data,
				    sizeof(struct rtrs_wire_response));
}

static void rtrs_clt_no_listener(struct rtrs_conn *conn)
{
	rtrs_conn_fail(conn, RTRS_REASON_NO_LISTENER, 0,
		       "nobody listens on that port; start the server, or check the port");
}

/* Each must fit a drop's detail, after the reason's name. */
static const char *rtrs_refusal_cure(unsigned int reason)
{
	switch (reason) {
	case RTRS_REASON_NOT_CONFIGURED:
		return ", so make a key there, with rtrsctl export or rtrsctl grant";
	case RTRS_REASON_AUTH_REQUIRED:
		return ", so bring the key from rtrsctl key print there to rtrsctl map --key";
	case RTRS_REASON_UNKNOWN_KEY:
	case RTRS_REASON_WRONG_KEY:
		return ", so fetch the key anew, with rtrsctl key print there";
	case RTRS_REASON_ADDRESS_NOT_ALLOWED:
	case RTRS_REASON_NAME_NOT_ALLOWED:
		return ", so add a rule with rtrsctl allow add there";
	default:
		return "";
	}
}

/* The server has refused this attempt, for a @reason that may be none or unknown. */
void rtrs_clt_refused(struct rtrs_clt_path *path, unsigned int reason, int err)
{
	struct rtrs_drop why;

	rtrs_refuse(&why, RTRS_REASON_REJECTED, "the server's reason: %s%s",
		    reason ? rtrs_reason_name(reason) : "not given", rtrs_refusal_cure(reason));
	if (reason == RTRS_REASON_DRAINED) {
		rtrs_refuse(&why, reason,
			    "the server has drained it; rtrsctl undrain there ends that");
		why.by_peer = true;
	}
	why.code = reason ?: why.code;
	why.err = err ?: why.err;
	rtrs_path_fail_for(&path->core, &why);
	rtrs_clt_sess_refused(path, reason);
}

static void rtrs_clt_cm_rejected(struct rtrs_conn *conn, struct rdma_cm_id *id,
				 struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct rtrs_path *path = conn->path;
	bool iwarp = conn->iwarp;
	unsigned int reason;
	int err = rtrs_reject_decode(&reason, param->private_data, param->private_data_len);

	if (!rtrs_conn_is(conn, VITAL)) {
		rtrs_conn_fail(conn, RTRS_REASON_REJECTED, err, "the server's reason: %s",
			       reason ? rtrs_reason_name(reason) : "not given");
		return;
	}
	/* rdma_consumer_reject_data() would miss siw's, which come with another status. */
	if (iwarp ? param->private_data_len : event->status == IB_CM_REJ_CONSUMER_DEFINED) {
		rtrs_clt_refused(to_clt_path(path), reason, err);
		/* Mainline gives the same errno for a session that it does not know. */
		if (err == rtrs_reason_errno(RTRS_REASON_UNKNOWN_SESSION) ||
		    reason == RTRS_REASON_PROTOCOL_MISMATCH)
			rtrs_clt_sess_refused(to_clt_path(path), RTRS_REASON_UNKNOWN_SESSION);
	} else if (iwarp || event->status == IB_CM_REJ_INVALID_SERVICE_ID) {
		/* A device has none as it comes and goes, and on iWARP also while it is gone. */
		if (!iwarp && READ_ONCE(path->drop.reason) == RTRS_REASON_NO_LISTENER &&
		    READ_ONCE(to_clt_path(path)->reconnect.step_ms) >= RTRS_BACKOFF_EAGER_MS)
			rtrs_clt_sess_refused(to_clt_path(path), RTRS_REASON_UNKNOWN_SESSION);
		rtrs_clt_no_listener(conn);
	} else {
		rtrs_path_fail(path, RTRS_REASON_REJECTED, 0, "by the peer's CM: %s",
			       rdma_reject_msg(id, event->status));
	}
}

/* The caller holds the connection's lock, so it cannot be cut loose meanwhile. */
static void rtrs_clt_cm_reach(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	/* Pairs with rtrs_clt_cm_reached(). */
	smp_store_release(&conn->cm_event, event);
	wake_up_all(&conn->core.path->wait);
}

static int rtrs_clt_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rtrs_clt_conn *conn = id->context;

	guard(spinlock_irq)(&conn->core.lock);
	if (event->event == RDMA_CM_EVENT_ESTABLISHED && rtrs_conn_is(&conn->core, VITAL))
		rtrs_clt_cm_accepted(conn, &event->param.conn);
	else if (event->event == RDMA_CM_EVENT_REJECTED)
		rtrs_clt_cm_rejected(&conn->core, id, event);
	rtrs_conn_cm_event(&conn->core, event);
	rtrs_clt_cm_reach(conn, event->event);
	return 0;
}

static bool rtrs_clt_cm_reached(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	/* Pairs with rtrs_clt_cm_reach(). */
	return smp_load_acquire(&conn->cm_event) == event;
}

static bool rtrs_clt_conn_is_wanted(struct rtrs_clt_conn *conn)
{
	if (rtrs_conn_is(&conn->core, VITAL))
		return rtrs_path_is_connecting(conn->core.path);
	return !rtrs_conn_is(&conn->core, LOST) && rtrs_clt_conn_is_current(conn);
}

#define rtrs_clt_conn_wait(conn, condition, ms)						\
	wait_event_interruptible_timeout((conn)->core.path->wait,			\
					 !rtrs_clt_conn_is_wanted(conn) || (condition),	\
					 msecs_to_jiffies(ms))

/* Waits as long as an automatic attempt may, before the server has answered it. */
static void rtrs_clt_cm_wait_unanswered(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	u32 least_ms = RTRS_LEAST_PATIENCE_MS + rtrs_trip_due_ms(&path->core.heartbeat.trip);

	rtrs_clt_conn_wait(conn, rtrs_clt_cm_reached(conn, event), least_ms);
	if (path->patience_ms > least_ms)
		rtrs_clt_conn_wait(conn, rtrs_clt_cm_reached(conn, event) ||
				   !READ_ONCE(path->reconnect.step_ms),
				   path->patience_ms - least_ms);
}

static int rtrs_clt_cm_wait(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	/* On iWARP, TCP repeats a lost request soon enough. */
	if (!conn->core.cid && !conn->core.iwarp && rtrs_clt_path_of(conn)->patience_ms)
		rtrs_clt_cm_wait_unanswered(conn, event);
	else
		rtrs_clt_conn_wait(conn, rtrs_clt_cm_reached(conn, event), RTRS_CONNECT_TIMEOUT_MS);

	if (signal_pending(current))
		rtrs_conn_fail(&conn->core, RTRS_REASON_INTERRUPTED, 0, "a signal came");
	else if (!rtrs_clt_cm_reached(conn, event))
		rtrs_conn_fail(&conn->core, RTRS_REASON_CONNECT_TIMEOUT, 0,
			       "timed out waiting for %s", rdma_event_msg(event));
	return rtrs_clt_conn_is_wanted(conn) ? 0 : -ECONNABORTED;
}

/* A call of the CM that should lead to @event has returned @err. */
static int rtrs_clt_cm_called(struct rtrs_clt_conn *conn, int err, enum rdma_cm_event_type event)
{
	/* siw knows this at once. */
	if (err == -ECONNREFUSED)
		rtrs_clt_no_listener(&conn->core);
	else if (event == RDMA_CM_EVENT_ADDR_RESOLVED && rtrs_resolve_advice(err))
		rtrs_conn_fail(&conn->core, RTRS_REASON_UNREACHABLE, err, "%s",
			       rtrs_resolve_advice(err));
	else if (err)
		rtrs_conn_fail(&conn->core, event == RDMA_CM_EVENT_ESTABLISHED ?
			       RTRS_REASON_CONNECT_ERROR : RTRS_REASON_UNREACHABLE,
			       err, "the CM refused the step to \"%s\"", rdma_event_msg(event));
	return err;
}

static void rtrs_clt_conn_step(struct rtrs_clt_conn *conn, enum rtrs_step step)
{
	if (rtrs_conn_is(&conn->core, VITAL))
		WRITE_ONCE(conn->core.path->step, step);
}

static int rtrs_clt_find_address(struct rtrs_clt_conn *conn)
{
	struct rtrs_path *path = conn->core.path;
	struct sockaddr_storage src, dst;
	struct rdma_cm_id *id;
	int tos;

	scoped_guard(spinlock_irq, &path->sess->lock) {
		src = conn->core.cid ? path->client_addr : to_clt_path(path)->route.source;
		dst = path->server_addr;
		tos = path->tos;
	}
	rtrs_clt_conn_step(conn, RTRS_STEP_RESOLVE);
	id = rtrs_create_id(rtrs_clt_cm_handler, conn, &dst);
	if (IS_ERR(id))
		return rtrs_conn_lacks(&conn->core, PTR_ERR(id), "a CM identity");
	conn->core.cm_id = id;
	if (tos >= 0)
		rdma_set_service_type(id, tos);
	return rtrs_clt_cm_called(conn, rtrs_route_query(id, &src, &dst),
				  RDMA_CM_EVENT_ADDR_RESOLVED);
}

static int rtrs_clt_find_route(struct rtrs_clt_conn *conn)
{
	int err = rtrs_clt_cm_wait(conn, RDMA_CM_EVENT_ADDR_RESOLVED);
	struct rdma_cm_id *id = conn->core.cm_id;

	if (err)
		return err;
	if (!conn->core.cid)
		rtrs_route_adopt(rtrs_clt_path_of(conn), id);
	/*
	 * A device's removal then ends this wait before the CM hears of it. The CM
	 * cannot cancel a route query while its identity is being destroyed.
	 */
	err = rtrs_conn_attach(&conn->core);
	if (err)
		return err;
	if (rtrs_link_is_down(id)) {
		rtrs_conn_fail(&conn->core, RTRS_REASON_LINK_DOWN, -EHOSTUNREACH,
			       "its link is down");
		return -EHOSTUNREACH;
	}
	return rtrs_clt_cm_called(conn, rdma_resolve_route(id, RTRS_CONNECT_TIMEOUT_MS),
				  RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static int rtrs_clt_make_queues(struct rtrs_clt_conn *conn)
{
	return rtrs_clt_cm_wait(conn, RDMA_CM_EVENT_ROUTE_RESOLVED) ?:
	       rtrs_conn_create_qp(&conn->core, &conn->shape, IB_POLL_SOFTIRQ);
}

static int rtrs_clt_call(struct rtrs_clt_conn *conn)
{
	u8 reads = conn->reads ? rtrs_conn_max_reads(&conn->core) : 0;
	struct rdma_conn_param param = {
		.private_data		= &conn->request,
		.private_data_len	= sizeof(conn->request),
		.responder_resources	= reads,
		.initiator_depth	= reads,
		.retry_count		= RTRS_RETRY_COUNT,
		.rnr_retry_count	= RTRS_RETRY_COUNT,
	};
	int err = rdma_connect(conn->core.cm_id, &param);

	if (err) {
		guard(spinlock_irq)(&conn->core.lock);
		rtrs_clt_cm_called(conn, err, RDMA_CM_EVENT_ESTABLISHED);
		rtrs_clt_cm_reach(conn, RDMA_CM_EVENT_CONNECT_ERROR);
	}
	return err;
}

static void rtrs_clt_call_work(struct work_struct *work)
{
	unsigned int noio = memalloc_noio_save();

	rtrs_clt_call(container_of(work, struct rtrs_clt_conn, call));
	memalloc_noio_restore(noio);
}

static int rtrs_clt_request_conn(struct rtrs_clt_conn *conn)
{
	rtrs_clt_conn_step(conn, RTRS_STEP_CONNECT);
	if (rtrs_link_is_mute(conn->core.cm_id)) {
		rtrs_conn_fail(&conn->core, RTRS_REASON_ADDRESS_CHANGE, 0,
			       "its address was removed");
		return -EADDRNOTAVAIL;
	}
	if (!conn->core.iwarp || !rtrs_conn_is(&conn->core, VITAL))
		return rtrs_clt_call(conn);
	conn->calling = true;
	queue_work(rtrs_clt_call_wq, &conn->call);
	return 0;
}

static int rtrs_clt_await_accept(struct rtrs_clt_conn *conn)
{
	return rtrs_clt_cm_wait(conn, RDMA_CM_EVENT_ESTABLISHED);
}

static int rtrs_clt_each(struct rtrs_conn **conns, u32 count, int (*step)(struct rtrs_clt_conn *))
{
	int err = 0;

	while (!err && count--)
		err = step(to_clt_conn(*conns++));
	return err;
}

/* Takes connections as far as their queue pairs. */
int rtrs_clt_prepare_conns(struct rtrs_conn **conns, u32 count)
{
	return rtrs_clt_each(conns, count, rtrs_clt_find_address) ?:
	       rtrs_clt_each(conns, count, rtrs_clt_find_route) ?:
	       rtrs_clt_each(conns, count, rtrs_clt_make_queues);
}

/* Sends their requests, and waits until the server has accepted them. */
int rtrs_clt_dial_conns(struct rtrs_conn **conns, u32 count)
{
	return rtrs_clt_each(conns, count, rtrs_clt_request_conn) ?:
	       rtrs_clt_each(conns, count, rtrs_clt_await_accept);
}

static void rtrs_clt_fetch_conn_recv(struct rtrs_conn *conn, struct rtrs_recv *recv,
				     const struct ib_wc *wc)
{
	rtrs_path_violation(conn->path, "message on the fetch connection");
}

static void rtrs_clt_fetch_conn_send(struct rtrs_conn *conn)
{
}

/* The device answers the server's reads there. Our one receive is flushed if that fails. */
static const struct rtrs_conn_shape rtrs_fetch_shape = { .recv_wrs = 1, .send_sge = 1 };
static const struct rtrs_conn_ops rtrs_fetch_ops = {
	.recv	= rtrs_clt_fetch_conn_recv,
	.send	= rtrs_clt_fetch_conn_send,
};

/* Posts the receives. In every protocol the server says nothing until we have spoken. */
int rtrs_clt_conn_start(struct rtrs_clt_conn *conn, const struct rtrs_clt_io *io)
{
	bool fetches = rtrs_conn_only_fetches(&conn->core);
	int err;

	conn->core.ops = fetches ? &rtrs_fetch_ops : &io->conn_ops;
	err = fetches ? rtrs_recv_add(&conn->core, 1, 0, GFP_KERNEL) : io->conn_init(conn);
	return err ? rtrs_conn_lacks(&conn->core, err, "the receives") : 0;
}

/*
 * siw accepts a connection before it is ready to receive, and reads what came in between only
 * when more comes. Any iWARP peer may be siw, so one that owes its first answer is sent an
 * RDMA write of no bytes, which its user never sees. The caller holds the connection's lock.
 */
void rtrs_clt_conn_prod(struct rtrs_conn *conn)
{
	/* The target of an empty write must not be checked, but some adapters refuse zeros. */
	struct ib_rdma_wr empty = { .wr.opcode = IB_WR_RDMA_WRITE, .remote_addr = 1, .rkey = 1 };
	struct rtrs_post post = {};

	if (!conn->iwarp || rtrs_conn_heard(conn) || !rtrs_send_room(conn, 1))
		return;
	rtrs_post_add(&post, &empty.wr);
	rtrs_send_post(conn, &post);
}

/* Undoes a connection that is in no path, and has a reference to its own. */
void rtrs_clt_conn_discard(struct rtrs_clt_conn *conn)
{
	struct rtrs_path *path = conn->core.path;
	unsigned int noio = memalloc_noio_save();

	rtrs_conn_dismiss(&conn->core);
	flush_work(&conn->call);
	rtrs_conn_stop(&conn->core);
	rtrs_conn_drain(&conn->core);
	rtrs_conn_destroy(&conn->core);
	rtrs_conn_free(&conn->core);
	rtrs_path_put(path);
	memalloc_noio_restore(noio);
}

static void rtrs_clt_conn_expire(struct work_struct *work)
{
	rtrs_clt_conn_discard(container_of(work, struct rtrs_clt_conn, errand));
}

/* Its attempt is over. Afterwards nothing of the connection can keep a teardown waiting. */
void rtrs_clt_conn_settle(struct rtrs_clt_conn *conn)
{
	struct rtrs_path *path = conn->core.path;
	bool unanswered;

	if (!conn->calling)
		return;

	scoped_guard(spinlock_irq, &conn->core.lock) {
		guard(spinlock)(&path->sess->lock);
		unanswered = !conn->core.connected &&
			     (conn->cm_event == RDMA_CM_EVENT_ROUTE_RESOLVED ||
			      conn->cm_event == RDMA_CM_EVENT_ADDR_CHANGE);
		if (unanswered) {
			WRITE_ONCE(conn->core.standing, RTRS_CONN_LOST);
			WRITE_ONCE(path->conns[conn->core.cid], NULL);
		}
	}
	if (!unanswered) {
		flush_work(&conn->call);
		return;
	}
	rtrs_path_get(path);
	INIT_WORK(&conn->errand, rtrs_clt_conn_expire);
	queue_work(rtrs_clt_conns_wq, &conn->errand);
}

/* It has room for any protocol, since the first is made before the server has chosen. */
struct rtrs_clt_conn *rtrs_clt_conn_alloc(unsigned int cpu)
{
	struct rtrs_clt_conn *conn;
	size_t i, size = 0;

	for (i = 0; i < ARRAY_SIZE(rtrs_clt_ios); i++)
		size = max(size, rtrs_clt_ios[i] ? rtrs_clt_ios[i]->conn_size : 0);
	conn = kzalloc_node(size, GFP_KERNEL, cpu_to_node(cpu));
	if (!conn)
		return NULL;
	INIT_LIST_HEAD(&conn->unmapped);
	INIT_LIST_HEAD(&conn->waiting);
	INIT_LIST_HEAD(&conn->posted);
	INIT_LIST_HEAD(&conn->invalidating);
	INIT_WORK(&conn->call, rtrs_clt_call_work);
	conn->cm_event = RDMA_CM_EVENT_CONNECT_REQUEST;		/* one that never comes here */
	conn->cpu = cpu;
	conn->core.vector = cpu;
	conn->busy_at = jiffies;
	return conn;
}

/* Writes the connect request, which may @create the session. The path's attempt is current. */
void rtrs_clt_conn_address(struct rtrs_clt_conn *conn, unsigned int offer, bool create)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_connect req = {
		.path_uuid	= path->core.uuid,
		.sess_uuid	= path->sess_uuid,
		.epoch		= path->epoch,
		.protocols	= offer,
		.least_chunk_size = READ_ONCE(rtrs_clt_sess_of(path)->promised_chunk_size),
		.cid		= conn->core.cid,
		.cid_num	= path->core.nr_conns,
		.recon_cnt	= path->core.recon_cnt,
		.first_conn	= create,
		.on_demand	= conn->core.cid ? path->core.on_demand :
						   offer & rtrs_protocols_with(RTRS_ON_DEMAND),
	};

	if (req.cid && req.on_demand)
		rtrs_ticket_make(&req.path_uuid, &path->auth.ticket_key, req.cid,
				 ++path->auth.tickets);
	rtrs_connect_encode(&conn->request, &req);
	conn->reads = offer & rtrs_protocols_with(RTRS_FETCHES);
}

/* Makes @conn the further connection @cid of a path whose terms are agreed. */
void rtrs_clt_conn_assign(struct rtrs_clt_conn *conn, struct rtrs_clt_path *path, u32 cid,
			  bool create)
{
	rtrs_conn_init(&conn->core, &path->core, cid);
	conn->shape = rtrs_conn_only_fetches(&conn->core) ? rtrs_fetch_shape :
							    path->io->shape(path);
	conn->attempt = path->core.recon_cnt;
	rtrs_clt_conn_address(conn, BIT(path->terms.protocol), create);
}
