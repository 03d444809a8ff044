// SPDX-License-Identifier: GPL-2.0
/*
 * A server's sessions: making, finding and finishing them.
 *
 * A session is created by its first connect request, and found by its UUID, its
 * protocol and its epoch. It gets its name in the handshake; see names.c.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "../core/dma.h"
#include "lifecycle.h"
#include "request.h"

#define RTRS_TABLE_BITS 8

const struct rtrs_srv_io *const rtrs_srv_ios[] = {
	RTRS_PROTOCOLS(RTRS_PROTOCOL_ENTRY, rtrs_srv_io)
};

DEFINE_MUTEX(rtrs_srv_mutex);	/* see session.h */
static DEFINE_HASHTABLE(rtrs_by_uuid, RTRS_TABLE_BITS);

static u32 rtrs_uuid_hash(const uuid_t *uuid)
{
	return jhash(uuid, sizeof(*uuid), 0);
}

/* Without epochs, a path of any attempt may join what is left of its session. */
static u64 rtrs_epoch_of(const struct rtrs_connect *req, u8 protocol)
{
	return rtrs_protocol_has(protocol, RTRS_RESUMES) ? req->epoch : 0;
}

/* Returns the session that @req may join, or NULL. It may be closed at any time. */
struct rtrs_srv_sess *rtrs_srv_sess_find(struct rtrs_srv_ctx *ctx, const struct rtrs_connect *req,
					 u8 protocol)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	hash_for_each_possible(rtrs_by_uuid, sess, by_uuid, rtrs_uuid_hash(&req->sess_uuid))
		if (sess->ctx == ctx && uuid_equal(&sess->core.uuid, &req->sess_uuid) &&
		    sess->core.protocol == protocol &&
		    sess->epoch == rtrs_epoch_of(req, protocol) &&
		    !rtrs_sess_is(&sess->core, CLOSED))
			return sess;
	return NULL;
}

/* Calls @action, under rtrs_srv_mutex, for every session that is not closed. */
void rtrs_srv_visit_sessions(void (*action)(struct rtrs_srv_sess *sess))
{
	struct rtrs_srv_sess *sess;
	int bucket;

	guard(mutex)(&rtrs_srv_mutex);
	hash_for_each(rtrs_by_uuid, bucket, sess, by_uuid)
		if (!rtrs_sess_is(&sess->core, CLOSED))
			action(sess);
}

static void rtrs_srv_sess_free(struct rtrs_srv_sess *sess)
{
	kvfree(sess->slots);
	mutex_destroy(&sess->announce_mutex);
	rtrs_sess_put(&sess->core);
}

/* A timer of the protocol's must be gone before rtrs_srv_close() can return. */
static void rtrs_srv_sess_exit(struct rtrs_srv_sess *sess)
{
	if (sess->io->sess_exit)
		sess->io->sess_exit(sess);
}

static void rtrs_srv_sess_unlist(struct rtrs_srv_sess *sess)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	hash_del(&sess->by_uuid);
	hash_del(&sess->by_name);
	list_del(&sess->in_ctx);
	atomic_dec(&sess->policy->usage.sessions);
	rtrs_srv_changed();
}

static void rtrs_srv_sess_ending(struct work_struct *work)
{
	struct rtrs_srv_sess *sess = container_of(work, struct rtrs_srv_sess, ending);

	guard(mutex)(&sess->announce_mutex);
	if (sess->connected && sess->ctx->options.ending)
		sess->ctx->options.ending(sess->priv);
}

/* The session's last path has been released, so every request has been answered. */
static void rtrs_srv_sess_finish(struct work_struct *work)
{
	struct rtrs_srv_sess *sess = container_of(work, struct rtrs_srv_sess, finish);

	flush_work(&sess->ending);
	rtrs_sess_unpublish(&sess->core);
	if (sess->connected)
		sess->ctx->user.link_ev(sess, RTRS_SRV_LINK_EV_DISCONNECTED, sess->priv);
	rtrs_srv_sess_exit(sess);

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_sess_unlist(sess);
	mutex_unlock(&rtrs_srv_mutex);
	rtrs_srv_sess_free(sess);
}

static int rtrs_srv_alloc_slots(struct rtrs_srv_sess *sess)
{
	int tag;

	sess->slots = kvcalloc(sess->queue_depth, sess->io->slot_size, GFP_KERNEL);
	if (!sess->slots)
		return -ENOMEM;
	for (tag = 0; tag < sess->queue_depth; tag++)
		spin_lock_init(&rtrs_srv_slot(sess, tag)->lock);
	return 0;
}

/* Returns the most that the device of @id can take in one request. */
u32 rtrs_srv_chunk_limit(const struct rtrs_srv_io *io, const struct rdma_cm_id *id)
{
	u64 limit = min_t(u64, rtrs_dma_longest(id->device), KMALLOC_MAX_SIZE);

	/* Chunks are regions, and so on iWARP are the buffers that RDMA reads land in. */
	if (io->path_bytes || rdma_protocol_iwarp(id->device, id->port_num))
		limit = min(limit,
			    (u64)id->device->attrs.max_fast_reg_page_list_len * RTRS_MR_PAGE_SIZE);
	return rounddown_pow_of_two(max_t(u64, limit, RTRS_CM_MIN_CHUNK));
}

/*
 * A client that has known a larger max_chunk_size keeps it, since its user's queues
 * are sized for that. It pays with fewer tags where each has a chunk set aside.
 */
static void rtrs_srv_size_sess(struct rtrs_srv_sess *sess, const struct rtrs_connect *req,
			       u32 limit)
{
	u32 usual = min_t(u32, sess->policy->max_chunk_size, limit);

	sess->chunk_size = clamp(req->least_chunk_size, usual, limit);
	sess->large = sess->ctx->options.takes_large && usual >= RTRS_BLOCK_SIZE &&
		      rtrs_sess_has(&sess->core, RTRS_LARGE_REQUESTS);
	sess->queue_depth = sess->policy->queue_depth;
	if (sess->io->path_bytes)
		sess->queue_depth = sess->queue_depth / (sess->chunk_size / usual) ?: 1;
}

/* Before it drops the mutex, the caller gives the session a path or discards it. */
struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_ctx *ctx, const struct rtrs_connect *req,
					   u8 protocol, const struct rdma_cm_id *id)
{
	struct rtrs_srv_sess *sess = kzalloc(rtrs_srv_ios[protocol]->sess_size, GFP_KERNEL);

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!sess)
		return NULL;
	rtrs_sess_init(&sess->core, &rtrs_srv_side);
	mutex_init(&sess->announce_mutex);
	INIT_WORK(&sess->ending, rtrs_srv_sess_ending);
	INIT_WORK(&sess->finish, rtrs_srv_sess_finish);
	sess->core.uuid = req->sess_uuid;
	sess->core.protocol = protocol;
	sess->ctx = ctx;
	sess->policy = ctx->policy;
	sess->io = rtrs_srv_ios[protocol];
	sess->epoch = rtrs_epoch_of(req, protocol);
	rtrs_srv_size_sess(sess, req, rtrs_srv_chunk_limit(sess->io, id));

	if (rtrs_srv_alloc_slots(sess) || sess->io->sess_init(sess)) {
		rtrs_srv_sess_free(sess);
		return NULL;
	}
	hash_add(rtrs_by_uuid, &sess->by_uuid, rtrs_uuid_hash(&req->sess_uuid));
	list_add(&sess->in_ctx, &ctx->sessions);
	atomic_inc(&sess->policy->usage.sessions);
	return sess;
}

/* Undoes rtrs_srv_sess_create(), for a session that never got a path. */
void rtrs_srv_sess_discard(struct rtrs_srv_sess *sess)
{
	rtrs_srv_sess_exit(sess);
	rtrs_srv_sess_unlist(sess);
	rtrs_srv_sess_free(sess);
}

/* Ends a session to which the caller has a reference, and waits until it has gone. */
int rtrs_srv_sess_evict(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_policy *policy = sess->policy;
	struct rtrs_srv_sess *any;

	mutex_lock(&rtrs_srv_mutex);
	policy->evicted[policy->nr_evicted++ % RTRS_MAX_EVICTED] = sess->core.uuid;
	/* Its next epoch may be connecting already. */
	hash_for_each_possible(rtrs_by_uuid, any, by_uuid, rtrs_uuid_hash(&sess->core.uuid))
		if (uuid_equal(&any->core.uuid, &sess->core.uuid))
			rtrs_srv_sess_end(any, rtrs_because(RTRS_REASON_EVICTED,
							    "evict was written"));
	mutex_unlock(&rtrs_srv_mutex);

	return wait_event_killable(rtrs_change_wait, hlist_unhashed_lockless(&sess->by_uuid));
}

/* No connect request can come for @ctx any more. Returns when its last session has gone. */
void rtrs_srv_close_sessions(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_sess *sess;

	mutex_lock(&rtrs_srv_mutex);
	list_for_each_entry(sess, &ctx->sessions, in_ctx)
		rtrs_srv_sess_end(sess, rtrs_because(RTRS_REASON_CLOSED, "the server is closing"));
	mutex_unlock(&rtrs_srv_mutex);

	wait_event_idle(rtrs_change_wait, list_empty(&ctx->sessions));
	/* Whoever emptied the list may not be done with it. */
	mutex_lock(&rtrs_srv_mutex);
	mutex_unlock(&rtrs_srv_mutex);
}

/**
 * rtrs_srv_set_sess_priv() - set what the callbacks get as priv
 * @sess: the session
 * @priv: the value
 *
 * Context: Any.
 */
void rtrs_srv_set_sess_priv(struct rtrs_srv_sess *sess, void *priv)
{
	WRITE_ONCE(sess->priv, priv);
}
EXPORT_SYMBOL_NS(rtrs_srv_set_sess_priv, "RTRS");

/**
 * rtrs_srv_get_path_name() - get the name of a session
 * @sess: the session
 * @pathname: where to copy it; it is cut to fit, and terminated
 * @len: the size of @pathname; 255 bytes hold any name
 *
 * Context: Any.
 * Return: 0, or -ENOTCONN if the session is ending.
 */
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname, size_t len)
{
	if (rtrs_sess_is(&sess->core, CLOSED))
		return -ENOTCONN;
	strscpy(pathname, sess->core.name, len);
	return 0;
}
EXPORT_SYMBOL_NS(rtrs_srv_get_path_name, "RTRS");

/**
 * rtrs_srv_get_queue_depth() - get how many requests a session may have in flight
 * @sess: the session
 *
 * Context: Any.
 * Return: the queue depth.
 */
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess)
{
	return sess->queue_depth;
}
EXPORT_SYMBOL_NS(rtrs_srv_get_queue_depth, "RTRS");
