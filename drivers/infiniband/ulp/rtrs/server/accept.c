// SPDX-License-Identifier: GPL-2.0
/*
 * What becomes of a connect request.
 *
 * A request is refused, or its identity passes to a connection of a path. From
 * then on only that connection's end destroys it, whatever else goes wrong.
 */
#include <rdma/ib_cm.h>

#include "../core/addr.h"
#include "../core/diag/fault.h"
#include "../core/quirks.h"
#include "access.h"
#include "drops.h"
#include "main.h"
#include "members.h"
#include "request.h"

#define RTRS_RNR_RETRY_FOREVER 7

/* Room for the reads under way, and as many again. */
static const struct rtrs_conn_shape rtrs_fetch_shape = {
	.send_wrs	= 2 * RTRS_MAX_READS - 2,
	.send_sge	= RTRS_MAX_BLOCKS,
};

/**
 * struct rtrs_caller - a connect request that is being judged
 * @ctx: whom it is for
 * @id: its identity
 * @wire: its private data
 * @req: what that says
 * @attempt: which one of which path it belongs to
 * @protocol: the one chosen for it
 * @who: its addresses
 * @refusal: why not, if so
 */
struct rtrs_caller {
	struct rtrs_srv_ctx *ctx;
	struct rdma_cm_id *id;
	const struct rtrs_wire_connect *wire;
	struct rtrs_connect req;
	struct rtrs_attempt attempt;
	u8 protocol;
	struct rtrs_ident who;
	struct rtrs_drop refusal;
};

static void *rtrs_turn_away(struct rtrs_caller *caller, enum rtrs_reason reason, const char *detail)
{
	rtrs_drop_init(&caller->refusal, reason, 0, detail);
	return NULL;
}

static void rtrs_srv_reject(struct rdma_cm_id *id, const struct rtrs_drop *why)
{
	struct rtrs_wire_response wire;

	rdma_reject(id, &wire, rtrs_reject_encode(&wire, why->err, why->reason),
		    IB_CM_REJ_CONSUMER_DEFINED);
}

static void rtrs_srv_refuse(struct rtrs_caller *caller)
{
	struct rtrs_drop *why = &caller->refusal;

	why->side = caller->who.side;
	rtrs_trace(refuse, &caller->who, rtrs_reason_name(why->reason), why->err, why->detail);
	/* Every client keeps asking during a drain, which would bury all other news. */
	if (why->reason != RTRS_REASON_DRAINED) {
		rtrs_drop_log(why, &caller->who, "connect refused");
		rtrs_srv_drop_record(&caller->who, why);
	}
	rtrs_srv_reject(caller->id, why);
}

static bool rtrs_srv_wants_fetch_conn(const struct rtrs_caller *caller)
{
	return rtrs_protocol_has(caller->protocol, RTRS_FETCHES) &&
	       rtrs_quirk_acks_spoil_reads(caller->id->device);
}

static struct rtrs_srv_path *rtrs_srv_join_path(struct rtrs_path *path, struct rtrs_caller *caller)
{
	if (caller->req.on_demand != path->on_demand)
		return rtrs_turn_away(caller, RTRS_REASON_BAD_CONNECT,
				      "its path takes connections only by ticket");
	if (caller->req.cid_num != path->nr_conns || rtrs_path_conn(path, caller->req.cid))
		return rtrs_turn_away(caller, RTRS_REASON_BAD_CONNECT,
				      "the connection exists, or does not fit its path");
	if (caller->req.cid < path->nr_conns &&
	    !rtrs_quota_admits_conn(path, caller->req.cid, &caller->refusal))
		return NULL;
	if (!rtrs_path_hold(path, path->on_demand ? RTRS_PATH_UP : RTRS_PATH_CONNECTING))
		return rtrs_turn_away(caller, RTRS_REASON_STALE_ATTEMPT, "the path was dropped");
	return to_srv_path(path);
}

/* Returns a new path of @sess, held; NULL, with a refusal; or -ESTALE if the session is closed. */
static struct rtrs_srv_path *rtrs_srv_add_path(struct rtrs_srv_sess *sess,
					       struct rtrs_caller *caller)
{
	bool member = !rtrs_srv_sess_is_guarded(sess);
	struct rtrs_srv_path *path;

	if (sess->chunk_size > rtrs_srv_chunk_limit(sess->io, caller->id))
		return rtrs_turn_away(caller, RTRS_REASON_PARAMETER_MISMATCH,
				      "its adapter cannot take the session's requests; lower max_chunk_size");
	if (member && !rtrs_srv_make_room(sess, &caller->attempt, &caller->refusal))
		return NULL;
	if (!rtrs_quota_admits_path(sess, caller->attempt.client,
				    caller->req.on_demand ? RTRS_FIRST_CONNS : caller->req.cid_num,
				    &caller->refusal))
		return NULL;

	path = rtrs_srv_path_create(sess, caller->id, &caller->req);
	if (!IS_ERR(path))
		path->member = member;
	else if (path != ERR_PTR(-ESTALE))
		return rtrs_turn_away(caller, RTRS_REASON_NO_RESOURCES, "cannot set up a path");
	return path;
}

static struct rtrs_srv_path *rtrs_srv_first_path(struct rtrs_caller *caller)
{
	struct rtrs_srv_sess *sess;
	struct rtrs_srv_path *path;

	if (rtrs_access_has_evicted(caller->ctx->policy, &caller->req.sess_uuid))
		return rtrs_turn_away(caller, RTRS_REASON_EVICTED, "the session was evicted");
	if (!caller->req.first_conn)
		return rtrs_turn_away(caller, RTRS_REASON_UNKNOWN_SESSION,
				      "a further path of a session that is not here");
	if (!rtrs_quota_admits_sess(caller->ctx->policy, &caller->refusal))
		return NULL;

	sess = rtrs_srv_sess_create(caller->ctx, &caller->req, caller->protocol, caller->id);
	if (!sess)
		return rtrs_turn_away(caller, RTRS_REASON_NO_RESOURCES, "cannot set up a session");
	/* Nobody else knows the session yet, so it cannot be closed. */
	path = rtrs_srv_add_path(sess, caller);
	if (!path)
		rtrs_srv_sess_discard(sess);
	return path;
}

/* Returns the path for the caller's connection, held; or NULL, with a refusal. */
static struct rtrs_srv_path *rtrs_srv_place(struct rtrs_caller *caller)
{
	struct rtrs_srv_path *path = NULL;
	struct rtrs_srv_sess *sess;

	sess = rtrs_srv_sess_find(caller->ctx, &caller->req, caller->protocol);
	if (caller->req.on_demand && caller->req.cid) {
		path = rtrs_srv_path_of_ticket(sess, &caller->req, caller->id, &caller->refusal);
		if (!path)
			return NULL;
	} else if (sess && !caller->req.on_demand) {
		path = rtrs_srv_find_attempt(sess, &caller->attempt);
	}
	if (caller->req.cid == caller->req.cid_num &&
	    (!path || (READ_ONCE(path->greeting) && !path->core.on_demand) ||
	     !rtrs_srv_wants_fetch_conn(caller)))
		return rtrs_turn_away(caller, RTRS_REASON_BAD_CONNECT,
				      "a fetch connection that no path waits for");
	if (path)
		return rtrs_srv_join_path(&path->core, caller);
	if (!sess)
		return rtrs_srv_first_path(caller);

	path = rtrs_srv_add_path(sess, caller);
	return IS_ERR(path) ? rtrs_srv_first_path(caller) : path;
}

static int rtrs_srv_conn_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	rtrs_conn_cm_event(id->context, event);
	return 0;
}

static int rtrs_srv_send_accept(struct rtrs_srv_conn *conn, struct rtrs_caller *caller)
{
	struct rtrs_srv_sess *sess = rtrs_srv_sess_of(conn);
	struct rtrs_accept terms = {
		.protocol	= caller->protocol,
		.queue_depth	= sess->queue_depth,
		.max_io_size	= sess->chunk_size - RTRS_MAX_HDR_SIZE,
		.max_hdr_size	= RTRS_MAX_HDR_SIZE,
		.options	= sess->io->options ? sess->io->options() : 0,
		.conns		= conn->core.path->on_demand ? conn->core.path->nr_conns : 0,
		.fetch_conn	= rtrs_srv_wants_fetch_conn(caller),
		.large		= sess->large,
		.extended	= caller->req.extended,
	};
	struct rtrs_wire_response wire;
	struct rdma_conn_param param = {
		.private_data		= &wire,
		.private_data_len	= rtrs_accept_encode(&wire, &terms),
		.responder_resources	= conn->reads,
		.initiator_depth	= conn->reads,
		.rnr_retry_count	= RTRS_RNR_RETRY_FOREVER,
	};

	spin_lock_irq(&conn->core.lock);
	if (!conn->core.cid)
		rtrs_srv_auth_begin(to_srv_path(conn->core.path), caller->wire, &wire);
	conn->accepted = true;
	spin_unlock_irq(&conn->core.lock);
	return rtrs_fault(conn->core.path, CM) ?: rdma_accept(caller->id, &param);
}

/* Fails the connection if need be, and tells the caller why. */
static void rtrs_srv_accept(struct rtrs_srv_conn *conn, struct rtrs_caller *caller,
			    const struct rdma_conn_param *theirs)
{
	const struct rtrs_srv_sess *sess = rtrs_srv_sess_of(conn);
	struct rtrs_conn_shape shape = rtrs_conn_only_fetches(&conn->core) ?
				       rtrs_fetch_shape : sess->io->shape(sess, conn->core.cid);
	struct rtrs_path *path = conn->core.path;
	int err;

	conn->core.cm_id = caller->id;
	caller->id->context = &conn->core;
	caller->id->event_handler = rtrs_srv_conn_handler;

	err = rtrs_conn_attach(&conn->core) ?:
	      rtrs_conn_create_qp(&conn->core, &shape, IB_POLL_WORKQUEUE) ?:
	      sess->io->conn_init(conn);
	if (err) {
		rtrs_conn_lacks(&conn->core, err, "the receives");
		rtrs_srv_reject(caller->id, rtrs_conn_is(&conn->core, VITAL) ? &path->drop :
				rtrs_because(RTRS_REASON_NO_RESOURCES, ""));
	} else {
		/* The CM gives the depths from our point of view; irdma on iWARP only this one. */
		conn->reads = min(theirs->initiator_depth, rtrs_conn_max_reads(&conn->core));
	}
	if ((rtrs_srv_conn_is_late(conn) && !rtrs_srv_late_enter(conn)) || err)
		return;

	err = rtrs_srv_send_accept(conn, caller);
	if (err)
		rtrs_conn_fail(&conn->core, RTRS_REASON_CONNECT_ERROR, err,
			       "the CM refused to accept");
}

static struct rtrs_srv_conn *rtrs_srv_admit(struct rtrs_caller *caller)
{
	struct rtrs_srv_policy *policy = caller->ctx->policy;
	unsigned int common = caller->req.protocols & READ_ONCE(policy->protocols) &
			      rtrs_protocols_of_port(caller->id);
	struct rtrs_srv_conn *conn = NULL;
	struct rtrs_srv_path *path;

	if (!common)
		return rtrs_turn_away(caller, RTRS_REASON_PROTOCOL_MISMATCH,
				      "the client offers no protocol that is allowed here");
	caller->protocol = __fls(common);
	caller->req.on_demand &= rtrs_protocol_has(caller->protocol, RTRS_ON_DEMAND) &&
				 caller->req.cid_num >= RTRS_FIRST_CONNS;
	if (!rtrs_access_admits_connect(policy, caller->id, caller->protocol, &caller->refusal))
		return NULL;
	caller->attempt = (struct rtrs_attempt){
		&caller->req.path_uuid, caller->req.recon_cnt,
		&caller->id->route.addr.dst_addr, &caller->id->route.addr.src_addr
	};

	mutex_lock(&rtrs_srv_mutex);
	path = rtrs_srv_place(caller);
	if (path)
		conn = rtrs_srv_conn_create(path, caller->req.cid);
	mutex_unlock(&rtrs_srv_mutex);

	if (path && !conn) {
		if (!path->core.on_demand || caller->req.cid < RTRS_FIRST_CONNS)
			rtrs_path_lacks(&path->core, -ENOMEM, "a connection");
		rtrs_path_unhold(&path->core);
		return rtrs_turn_away(caller, RTRS_REASON_NO_RESOURCES,
				      "cannot set up a connection");
	}
	return conn;
}

/* Returning an error has the CM destroy the request's identity. */
int rtrs_srv_listen_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rtrs_caller caller = { .ctx = id->context, .id = id };
	const struct rdma_conn_param *param = &event->param.conn;
	struct rtrs_srv_conn *conn;
	const char *wrong;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

	caller.who.side = "server";
	caller.who.sess = "-";
	caller.who.transport = rtrs_transport_bit(id->device, id->port_num);
	rtrs_ident_set_ends(&caller.who, &id->route.addr.dst_addr, &id->route.addr.src_addr,
			    max(rtrs_srv_tos_of(id), 0));

	caller.wire = param->private_data;
	wrong = rtrs_connect_decode(&caller.req, caller.wire, param->private_data_len);
	conn = wrong ? rtrs_turn_away(&caller, RTRS_REASON_BAD_CONNECT, wrong) :
		       rtrs_srv_admit(&caller);
	if (!conn) {
		rtrs_srv_refuse(&caller);
		return caller.refusal.err;
	}

	rtrs_srv_accept(conn, &caller, param);
	rtrs_path_unhold(conn->core.path);
	return 0;
}
