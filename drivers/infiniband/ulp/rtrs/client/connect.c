// SPDX-License-Identifier: GPL-2.0
/*
 * One attempt to connect a client's path.
 *
 * The attempt runs in one task, which holds the path. It makes the control
 * connection, whose accept names the protocol and the sizes, then one
 * connection for each CPU, and then does the protocol's handshake. The CM's
 * handler creates nothing: it notes each step and wakes the task.
 *
 * A step that fails has dropped the path, with a reason. The attempt then just
 * lets go, and the teardown undoes however much was done.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <rdma/ib_cm.h>

#include "../core/addr.h"
#include "../core/sysfs.h"
#include "backoff.h"
#include "request.h"
#include "sysfs.h"

/* With a round trip, the least time that an attempt has to be answered. */
#define RTRS_LEAST_PATIENCE_MS	750

/* The most that the CM allows. For receiver-not-ready it means for ever. */
#define RTRS_RETRY_COUNT	7

const struct rtrs_clt_io *const rtrs_clt_ios[] = {
	RTRS_PROTOCOLS(RTRS_PROTOCOL_ENTRY, rtrs_clt_io)
};

/* It is made before the protocol is known, so it must suit any. */
static const struct rtrs_conn_shape rtrs_control_shape = {
	.send_wrs	= 126,
	.recv_wrs	= 126,
	.send_sge	= 8,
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

static void rtrs_clt_no_listener(struct rtrs_path *path)
{
	rtrs_path_fail(path, RTRS_REASON_NO_LISTENER, 0, "nobody listens on that port");
}

/* The server has refused this attempt, for a @reason that may be none or unknown. */
void rtrs_clt_refused(struct rtrs_clt_path *path, unsigned int reason, int err)
{
	struct rtrs_drop why;

	rtrs_refuse(&why, RTRS_REASON_REJECTED, "the server's reason: %s%s",
		    reason ? rtrs_reason_name(reason) : "not given",
		    reason == RTRS_REASON_NOT_CONFIGURED ?
		    ", so give it a key, or a rule in its parameter allow" : "");
	why.code = reason ?: why.code;
	why.err = err ?: why.err;
	rtrs_path_fail_for(&path->core, &why);
	rtrs_clt_sess_refused(path, reason);
}

static void rtrs_clt_cm_rejected(struct rtrs_path *path, struct rdma_cm_id *id,
				 struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	bool iwarp = rdma_protocol_iwarp(id->device, id->port_num);
	unsigned int reason;
	int err;

	/* rdma_consumer_reject_data() would miss siw's, which come with another status. */
	if (iwarp ? param->private_data_len : event->status == IB_CM_REJ_CONSUMER_DEFINED) {
		err = rtrs_reject_decode(&reason, param->private_data, param->private_data_len);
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
		rtrs_clt_no_listener(path);
	} else {
		rtrs_path_fail(path, RTRS_REASON_REJECTED, 0, "by the peer's CM: %s",
			       rdma_reject_msg(id, event->status));
	}
}

static int rtrs_clt_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rtrs_clt_conn *conn = id->context;
	struct rtrs_path *path = conn->core.path;

	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		rtrs_clt_cm_accepted(conn, &event->param.conn);
	else if (event->event == RDMA_CM_EVENT_REJECTED)
		rtrs_clt_cm_rejected(path, id, event);
	rtrs_conn_cm_event(&conn->core, event);

	/* Pairs with rtrs_clt_cm_reached(). */
	smp_store_release(&conn->cm_event, event->event);
	wake_up_all(&path->wait);
	return 0;
}

/* As rtrs_clt_check_attempt(), after a wait for @what, which may have looked for no signal. */
static int rtrs_clt_waited(struct rtrs_path *path, long left, const char *what)
{
	if (left <= 0 && !signal_pending(current))
		rtrs_path_fail(path, RTRS_REASON_CONNECT_TIMEOUT, 0, "waited in vain for %s", what);
	return rtrs_clt_check_attempt(path);
}

/* Waits for @condition for up to @timeout, but not once the path has been dropped. */
#define rtrs_clt_wait(path, condition, timeout) \
	wait_event_interruptible_timeout((path)->wait, \
					 !rtrs_path_is_connecting(path) || (condition), timeout)

static bool rtrs_clt_cm_reached(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	/* Pairs with rtrs_clt_cm_handler(). */
	return smp_load_acquire(&conn->cm_event) == event;
}

/* Waits as long as an automatic attempt may, before the server has answered it. */
static bool rtrs_clt_cm_wait_unanswered(struct rtrs_clt_conn *conn, enum rdma_cm_event_type event)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	u32 least_ms = RTRS_LEAST_PATIENCE_MS + rtrs_trip_due_ms(&path->core.heartbeat.trip);

	rtrs_clt_wait(&path->core, rtrs_clt_cm_reached(conn, event), msecs_to_jiffies(least_ms));
	if (path->patience_ms > least_ms)
		rtrs_clt_wait(&path->core,
			      rtrs_clt_cm_reached(conn, event) ||
			      !READ_ONCE(path->reconnect.step_ms),
			      msecs_to_jiffies(path->patience_ms - least_ms));
	return rtrs_clt_cm_reached(conn, event);
}

/* Waits for the event that follows a call of the CM, which returned @err. */
static int rtrs_clt_cm_wait(struct rtrs_clt_conn *conn, int err, enum rdma_cm_event_type event)
{
	struct rtrs_path *path = conn->core.path;
	long left;

	/* siw knows this at once. */
	if (err == -ECONNREFUSED)
		rtrs_clt_no_listener(path);
	if (err) {
		rtrs_path_fail(path, event == RDMA_CM_EVENT_ESTABLISHED ?
			       RTRS_REASON_CONNECT_ERROR : RTRS_REASON_UNREACHABLE,
			       err, "the CM refused the step to \"%s\"", rdma_event_msg(event));
		return err;
	}
	/* On iWARP, TCP repeats a lost request soon enough. */
	if (!conn->core.cid && !conn->core.iwarp && to_clt_path(path)->patience_ms)
		left = rtrs_clt_cm_wait_unanswered(conn, event);
	else
		left = rtrs_clt_wait(path, rtrs_clt_cm_reached(conn, event),
				     msecs_to_jiffies(RTRS_CONNECT_TIMEOUT_MS));
	return rtrs_clt_waited(path, left, rdma_event_msg(event));
}

static int rtrs_clt_resolve(struct rtrs_clt_conn *conn)
{
	struct rtrs_path *path = conn->core.path;
	struct rdma_cm_id *id;
	int err;

	WRITE_ONCE(path->step, RTRS_STEP_RESOLVE);
	id = rtrs_create_id(rtrs_clt_cm_handler, conn, &path->server_addr);
	if (IS_ERR(id))
		return rtrs_path_lacks(path, PTR_ERR(id), "a CM identity");
	conn->core.cm_id = id;
	if (path->tos >= 0)
		rdma_set_service_type(id, path->tos);

	err = rtrs_route_query(id, conn->core.cid ? &path->client_addr :
						    &to_clt_path(path)->route.source,
			       &path->server_addr);
	err = rtrs_clt_cm_wait(conn, err, RDMA_CM_EVENT_ADDR_RESOLVED);
	if (err)
		return err;
	if (!conn->core.cid)
		rtrs_route_adopt(to_clt_path(path), id);
	/*
	 * A device's removal then ends this attempt before the CM hears of it. The CM
	 * cannot cancel a route query while its identity is being destroyed.
	 */
	err = rtrs_conn_attach(&conn->core);
	if (err)
		return err;
	if (rtrs_link_is_down(id)) {
		rtrs_path_fail(path, RTRS_REASON_LINK_DOWN, -EHOSTUNREACH, "its link is down");
		return -EHOSTUNREACH;
	}

	err = rdma_resolve_route(id, RTRS_CONNECT_TIMEOUT_MS);
	return rtrs_clt_cm_wait(conn, err, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

/* A path that joins or resumes a session must use its protocol; otherwise the choice is open. */
static unsigned int rtrs_clt_offer(struct rtrs_clt_conn *conn)
{
	struct rtrs_clt_path *path = rtrs_clt_path_of(conn);
	struct rtrs_sess *sess = path->core.sess;

	if (conn->core.cid)
		return BIT(path->terms.protocol);
	return rtrs_sess_is_alive(sess) ? BIT(sess->protocol) : READ_ONCE(rtrs_clt_protocols);
}

/* An epoch that the server has lost cannot go on, so it is not made anew. */
static bool rtrs_clt_may_create(struct rtrs_clt_path *path)
{
	struct rtrs_clt_sess *sess = rtrs_clt_sess_of(path);
	bool may;

	spin_lock_irq(&sess->core.lock);
	if (rtrs_sess_is_alive(&sess->core))
		may = path->known && !rtrs_sess_has(&sess->core, RTRS_RESUMES);
	else
		may = path->epoch == sess->epoch;
	spin_unlock_irq(&sess->core.lock);
	return may;
}

static int rtrs_clt_dial(struct rtrs_clt_conn *conn, unsigned int offer)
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
		.first_conn	= rtrs_clt_may_create(path),
	};
	u8 reads = offer & rtrs_protocols_with(RTRS_FETCHES) ? rtrs_conn_max_reads(&conn->core) : 0;
	struct rtrs_wire_connect wire;
	struct rdma_conn_param param = {
		.private_data		= &wire,
		.private_data_len	= sizeof(wire),
		.responder_resources	= reads,
		.initiator_depth	= reads,
		.retry_count		= RTRS_RETRY_COUNT,
		.rnr_retry_count	= RTRS_RETRY_COUNT,
	};

	WRITE_ONCE(path->core.step, RTRS_STEP_CONNECT);
	if (rtrs_link_is_mute(conn->core.cm_id)) {
		rtrs_link_drop(&path->core, RTRS_LINK_ADDRESS_LOST);
		return -EADDRNOTAVAIL;
	}
	rtrs_connect_encode(&wire, &req);
	if (!req.cid) {
		rtrs_transcript_begin(&path->auth.transcript, &path->core.client_addr,
				      &path->core.server_addr);
		rtrs_transcript_add(&path->auth.transcript, &wire, sizeof(wire));
	}
	return rtrs_clt_cm_wait(conn, rdma_connect(conn->core.cm_id, &param),
				RDMA_CM_EVENT_ESTABLISHED);
}

/* The server has accepted the control connection, on which we made @offer. */
static int rtrs_clt_agree(struct rtrs_clt_path *path, unsigned int offer)
{
	if (!rtrs_clt_auth_narrow(path, BIT(path->terms.protocol)))
		return -EACCES;
	path->known = true;
	if (!(offer & BIT(path->terms.protocol))) {
		rtrs_path_fail(&path->core, RTRS_REASON_PROTOCOL_MISMATCH, 0,
			       "the server speaks %s, which is not allowed here",
			       rtrs_protocol_name(path->terms.protocol));
		return -EPROTONOSUPPORT;
	}
	path->io = rtrs_clt_ios[path->terms.protocol];
	return path->io->path_init ? path->io->path_init(path) : 0;
}

/* It has room for any protocol, since the first is made before the server has chosen. */
static struct rtrs_clt_conn *rtrs_clt_conn_alloc(struct rtrs_clt_path *path, u32 cid)
{
	struct rtrs_clt_conn *conn;
	size_t i, size = 0;

	for (i = 0; i < ARRAY_SIZE(rtrs_clt_ios); i++)
		size = max(size, rtrs_clt_ios[i] ? rtrs_clt_ios[i]->conn_size : 0);
	conn = kzalloc(size, GFP_KERNEL);
	if (!conn)
		return NULL;
	INIT_LIST_HEAD(&conn->unmapped);
	INIT_LIST_HEAD(&conn->waiting);
	INIT_LIST_HEAD(&conn->posted);
	INIT_LIST_HEAD(&conn->invalidating);
	conn->cm_event = RDMA_CM_EVENT_CONNECT_REQUEST;		/* one that never comes here */
	rtrs_conn_init(&conn->core, &path->core, cid);
	return conn;
}

static int rtrs_clt_connect_conn(struct rtrs_clt_path *path, u32 cid)
{
	struct rtrs_conn_shape shape = cid ? path->io->shape(path) : rtrs_control_shape;
	struct rtrs_clt_conn *conn = rtrs_clt_conn_alloc(path, cid);
	unsigned int offer;
	int err;

	if (!conn)
		return rtrs_path_lacks(&path->core, -ENOMEM, "a connection");
	err = rtrs_clt_resolve(conn) ?: rtrs_conn_create_qp(&conn->core, &shape, IB_POLL_SOFTIRQ);
	if (err)
		return err;

	offer = rtrs_clt_offer(conn);
	if (!(offer & rtrs_protocols_of_port(conn->core.cm_id))) {
		rtrs_path_fail(&path->core, RTRS_REASON_PROTOCOL_MISMATCH, 0,
			       "%s cannot run on iWARP", rtrs_protocol_name(__ffs(offer)));
		return -EPROTONOSUPPORT;
	}
	offer = rtrs_clt_auth_narrow(path, offer & rtrs_protocols_of_port(conn->core.cm_id));
	err = offer ? rtrs_clt_dial(conn, offer) : -EACCES;
	if (!err && !cid)
		err = rtrs_clt_agree(path, offer);
	if (err)
		return err;

	/* In every protocol the server says nothing until we have. */
	conn->core.ops = &path->io->conn_ops;
	err = path->io->conn_init(conn);
	return err ? rtrs_path_lacks(&path->core, err, "the receives") : 0;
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
static int rtrs_clt_connect_fetch_conn(struct rtrs_clt_path *path)
{
	static const struct rtrs_conn_shape shape = { .recv_wrs = 1, .send_sge = 1 };
	static const struct rtrs_conn_ops ops = {
		.recv	= rtrs_clt_fetch_conn_recv,
		.send	= rtrs_clt_fetch_conn_send,
	};
	struct rtrs_clt_conn *conn;
	int err;

	if (!path->terms.fetch_conn)
		return 0;
	conn = rtrs_clt_conn_alloc(path, path->core.nr_conns);
	if (!conn)
		return rtrs_path_lacks(&path->core, -ENOMEM, "a connection");
	conn->core.ops = &ops;
	err = rtrs_clt_resolve(conn) ?: rtrs_conn_create_qp(&conn->core, &shape, IB_POLL_SOFTIRQ) ?:
	      rtrs_clt_dial(conn, BIT(path->terms.protocol)) ?:
	      rtrs_recv_add(&conn->core, 1, 0, GFP_KERNEL);
	return err ? rtrs_path_lacks(&path->core, err, "the receives") : 0;
}

/* The protocol has had the answer to its greeting. */
void rtrs_clt_greeted(struct rtrs_clt_path *path)
{
	/* Pairs with rtrs_clt_handshake(). */
	smp_store_release(&path->greeted, true);
	wake_up_all(&path->core.wait);
}

static int rtrs_clt_handshake(struct rtrs_clt_path *path)
{
	struct rtrs_clt_conn *control = to_clt_conn(path->core.conns[0]);
	long left;

	rtrs_path_step(&path->core, "greeting the server");
	spin_lock_irq(&control->core.lock);
	path->io->greet(control);
	spin_unlock_irq(&control->core.lock);

	/* Pairs with rtrs_clt_greeted(). */
	left = rtrs_clt_wait(&path->core, smp_load_acquire(&path->greeted),
			     msecs_to_jiffies(RTRS_CONNECT_TIMEOUT_MS));
	return rtrs_clt_waited(&path->core, left, "the answer to the handshake");
}

static int rtrs_clt_await_turn(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;
	s64 quiet;
	long left;

	spin_lock_irq(&core->sess->lock);
	quiet = rtrs_clt_sess_of(path)->quiet_until - get_jiffies_64();
	spin_unlock_irq(&core->sess->lock);
	/* An automatic attempt that comes too soon is simply made again. */
	if (quiet > 0 && !path->patience_ms)
		rtrs_clt_wait(core, false, quiet);

	left = rtrs_clt_wait(core, rtrs_clt_sess_ready_for(path),
			     msecs_to_jiffies(RTRS_CONNECT_TIMEOUT_MS));
	return rtrs_clt_waited(core, left, "the user's link callback");
}

static int rtrs_clt_publish(struct rtrs_clt_path *path)
{
	int err = rtrs_path_publish(&path->core);

	if (err == -EEXIST)
		rtrs_path_fail(&path->core, RTRS_REASON_DUPLICATE_PATH, 0,
			       "the session has a path with these addresses");
	else if (err)
		rtrs_path_lacks(&path->core, err, "the path's directory");
	return err;
}

/* Measures a path that is about to come up, and tells the server how long to keep the session. */
static void rtrs_clt_introduce(struct rtrs_path *path)
{
	struct rtrs_conn *control = path->conns[0];

	spin_lock_irq(&control->lock);
	path->heartbeat.trip = (struct rtrs_trip){};
	control->owes_notice = true;
	rtrs_heartbeat_ping(control);
	spin_unlock_irq(&control->lock);
}

/* The caller holds a path, so the session's directory is there. */
static void rtrs_clt_set_hostname(struct rtrs_clt_sess *sess, const char *hostname)
{
	guard(mutex)(&sess->core.mutex);
	if (rtrs_sess_set_hostname(&sess->core, hostname) &&
	    sysfs_update_group(&sess->core.dev.kobj, &rtrs_clt_hostname_group))
		pr_warn("rtrs: %s: out of memory: srv_hostname is missing\n", sess->core.label);
}

static int rtrs_clt_attempt(struct rtrs_clt_path *path)
{
	struct rtrs_path *core = &path->core;
	int err = rtrs_clt_await_turn(path) ?: rtrs_clt_auth_begin(path);
	u32 cid;

	if (!err && rtrs_path_alloc_conns(core, min_t(u32, 1 + nr_cpu_ids, RTRS_MAX_CONNS)))
		err = rtrs_path_lacks(core, -ENOMEM, "the connections");
	for (cid = 0; !err && cid < core->nr_conns; cid++)
		err = rtrs_clt_connect_conn(path, cid);
	err = err ?: rtrs_clt_connect_fetch_conn(path);

	err = err ?: rtrs_clt_handshake(path) ?: rtrs_regions_get(path) ?: rtrs_clt_publish(path);
	if (err)
		return err;

	rtrs_clt_introduce(core);
	err = rtrs_clt_sess_join(path);
	if (err)
		return err;

	rtrs_clt_set_hostname(rtrs_clt_sess_of(path), path->terms.hostname);
	rtrs_heartbeat_start(core);
	return 0;
}

/*
 * Connects a path for which rtrs_path_begin() has succeeded, and lets go of it.
 * @patience_ms is 0 unless the attempt is automatic; see reconnect.c.
 * Returns 0, or the errno of its drop; the teardown may still be running then.
 */
int rtrs_clt_connect(struct rtrs_clt_path *path, u32 patience_ms)
{
	/* I/O may be waiting for this path, so reclaim must not wait for I/O. */
	unsigned int noio = memalloc_noio_save();
	int err;

	path->core.recon_cnt++;
	path->patience_ms = patience_ms;
	path->greeted = false;
	path->instance = 0;
	rtrs_route_begin(path);
	err = rtrs_clt_attempt(path) ? path->core.drop.err : 0;

	rtrs_path_unhold(&path->core);
	memalloc_noio_restore(noio);
	return err;
}

/* Frees what an attempt has made beside the connections, which have drained. */
void rtrs_clt_connect_undo(struct rtrs_clt_path *path)
{
	rtrs_regions_put(path);
	if (path->priv && path->io->path_exit)
		path->io->path_exit(path);
	kvfree(path->priv);
	path->priv = NULL;
	rtrs_clt_auth_end(path);
}
