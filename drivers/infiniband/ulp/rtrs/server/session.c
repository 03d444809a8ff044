// SPDX-License-Identifier: GPL-2.0
/*
 * A server's sessions: finding them, their names, and their end.
 *
 * A session is created by its first connect request, and found by its UUID, its
 * protocol and its epoch. It gets its name in the handshake. It is ending from
 * the moment that its last path which was up is dropped, and takes no path after
 * that: a client that comes back gets a new session.
 *
 * A name has one holder, until that holder's connections have drained, its
 * requests have been answered and the user has heard DISCONNECTED. A successor
 * waits for this in its handshake, which is what keeps a request of an old
 * incarnation from running after, or beside, one of the new.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/random.h>

#include "request.h"
#include "sysfs.h"

#define RTRS_TABLE_BITS 8

DEFINE_MUTEX(rtrs_srv_mutex);	/* see session.h */
static DEFINE_HASHTABLE(rtrs_by_uuid, RTRS_TABLE_BITS);
static DEFINE_HASHTABLE(rtrs_by_name, RTRS_TABLE_BITS);

/* Counts what a handshake may wait for: a path dropped, or a directory or a session gone. */
static atomic_t rtrs_change_count;
static DECLARE_WAIT_QUEUE_HEAD(rtrs_change_wait);

/* Read this before looking at what may have to be waited for. */
unsigned int rtrs_srv_changes(void)
{
	return atomic_read_acquire(&rtrs_change_count);
}

void rtrs_srv_changed(void)
{
	atomic_inc_return(&rtrs_change_count);
	wake_up_all(&rtrs_change_wait);
}

/* Waits for a change after @seen. Returns 0 if @path is still connecting then. */
int rtrs_srv_await_change(struct rtrs_path *path, unsigned int seen)
{
	wait_event_idle(rtrs_change_wait,
			rtrs_srv_changes() != seen || !rtrs_path_is_connecting(path));
	return rtrs_path_is_connecting(path) ? 0 : -ECONNABORTED;
}

static u32 rtrs_uuid_hash(const uuid_t *uuid)
{
	return jhash(uuid, sizeof(*uuid), 0);
}

static u32 rtrs_name_hash(const char *name)
{
	return jhash(name, strlen(name), 0);
}

/* v2.0 has no epochs: a path of any attempt may join what is left of its session. */
static u64 rtrs_epoch_of(const struct rtrs_connect *req, enum rtrs_protocol protocol)
{
	return protocol == RTRS_PROTO_V2 ? 0 : req->epoch;
}

/* Returns the session that @req may join, or NULL. It may begin to end at any time. */
struct rtrs_srv_sess *rtrs_srv_sess_find(struct rtrs_srv_ctx *ctx, const struct rtrs_connect *req,
					 enum rtrs_protocol protocol)
{
	struct rtrs_srv_sess *sess;

	lockdep_assert_held(&rtrs_srv_mutex);
	hash_for_each_possible(rtrs_by_uuid, sess, by_uuid, rtrs_uuid_hash(&req->sess_uuid))
		if (sess->ctx == ctx && uuid_equal(&sess->core.uuid, &req->sess_uuid) &&
		    sess->core.protocol == protocol &&
		    sess->epoch == rtrs_epoch_of(req, protocol) && !READ_ONCE(sess->ending))
			return sess;
	return NULL;
}

static unsigned long rtrs_srv_oldest(struct rtrs_sess *core)
{
	struct rtrs_slot *slots = to_srv_sess(core)->slots;
	unsigned long oldest = 0;
	int tag;

	for (tag = 0; tag < rtrs_srv_params.queue_depth; tag++)
		oldest = max(oldest, rtrs_stamp_age(READ_ONCE(slots[tag].since)));
	return oldest;
}

static const struct rtrs_side rtrs_srv_side = {
	.name		= "server",
	.owner		= THIS_MODULE,
	.class		= &rtrs_srv_class,
	.sess_groups	= rtrs_srv_sess_groups,
	.path_group	= &rtrs_srv_path_group,
	.stats_group	= &rtrs_srv_stats_group,
	.state_changed	= rtrs_srv_path_state_changed,
	.stopping	= rtrs_srv_path_stopping,
	.drained	= rtrs_srv_path_drained,
	.down		= rtrs_srv_path_down,
	.oldest		= rtrs_srv_oldest,
};

static void rtrs_srv_sess_free(struct rtrs_srv_sess *sess)
{
	int tag;

	rtrs_account_exit(&sess->account);
	for (tag = 0; sess->slots && tag < rtrs_srv_params.queue_depth; tag++)
		kfree(sess->slots[tag].kept);
	kvfree(sess->slots);
	mutex_destroy(&sess->link_mutex);
	rtrs_sess_put(&sess->core);
}

static int rtrs_srv_alloc_slots(struct rtrs_srv_sess *sess)
{
	int tag;

	sess->slots = kvcalloc(rtrs_srv_params.queue_depth, sizeof(*sess->slots), GFP_KERNEL);
	if (!sess->slots)
		return -ENOMEM;
	for (tag = 0; tag < rtrs_srv_params.queue_depth; tag++) {
		spin_lock_init(&sess->slots[tag].lock);
		INIT_LIST_HEAD(&sess->slots[tag].waiters);
	}
	return 0;
}

/* Before it drops the mutex, the caller gives the session a path or discards it. */
struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_ctx *ctx,
					   const struct rtrs_connect *req,
					   enum rtrs_protocol protocol)
{
	static const struct rtrs_srv_io *const ios[] = {
		[RTRS_PROTO_V2]		= &rtrs_srv_io_v2,
		[RTRS_PROTO_NATIVE]	= &rtrs_srv_io_native,
	};
	struct rtrs_srv_sess *sess = kzalloc(sizeof(*sess), GFP_KERNEL);

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!sess)
		return NULL;
	rtrs_sess_init(&sess->core, &rtrs_srv_side);
	mutex_init(&sess->link_mutex);
	sess->core.uuid = req->sess_uuid;
	sess->core.protocol = protocol;
	sess->ctx = ctx;
	sess->io = ios[protocol];
	sess->epoch = rtrs_epoch_of(req, protocol);
	sess->instance = get_random_u64();

	if (rtrs_srv_alloc_slots(sess) || (sess->io->sess_init && sess->io->sess_init(sess))) {
		rtrs_srv_sess_free(sess);
		return NULL;
	}
	hash_add(rtrs_by_uuid, &sess->by_uuid, rtrs_uuid_hash(&req->sess_uuid));
	list_add(&sess->in_ctx, &ctx->sessions);
	return sess;
}

static void rtrs_srv_sess_unlist(struct rtrs_srv_sess *sess)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	hash_del(&sess->by_uuid);
	hash_del(&sess->by_name);
	list_del(&sess->in_ctx);
	rtrs_srv_changed();
}

/* Undoes rtrs_srv_sess_create(), for a session that never got a path. */
void rtrs_srv_sess_discard(struct rtrs_srv_sess *sess)
{
	rtrs_srv_sess_unlist(sess);
	rtrs_srv_sess_free(sess);
}

/* The session's last path has been released, so every request has been answered. */
void rtrs_srv_sess_finish(struct rtrs_srv_sess *sess)
{
	rtrs_sess_unpublish(&sess->core);
	if (sess->connected)
		sess->ctx->user.link_ev(sess, RTRS_SRV_LINK_EV_DISCONNECTED, sess->priv);
	/* Its timer must be gone before rtrs_srv_close() can return. */
	rtrs_account_exit(&sess->account);

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_sess_unlist(sess);
	mutex_unlock(&rtrs_srv_mutex);
	rtrs_srv_sess_free(sess);
}

void rtrs_srv_sess_drop_paths(struct rtrs_srv_sess *sess, enum rtrs_reason reason,
			      const char *detail)
{
	struct rtrs_path *path;

	lockdep_assert_held(&rtrs_srv_mutex);
	list_for_each_entry(path, &sess->core.paths, node)
		rtrs_path_close(path, reason, detail);
}

/* No connect request can come for @ctx any more. Returns when its last session has gone. */
void rtrs_srv_close_sessions(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_sess *sess;

	mutex_lock(&rtrs_srv_mutex);
	list_for_each_entry(sess, &ctx->sessions, in_ctx)
		rtrs_srv_sess_drop_paths(sess, RTRS_REASON_CLOSED, "the server is closing");
	mutex_unlock(&rtrs_srv_mutex);

	wait_event_idle(rtrs_change_wait, list_empty(&ctx->sessions));
	/* Whoever emptied the list may not be done with it. */
	mutex_lock(&rtrs_srv_mutex);
	mutex_unlock(&rtrs_srv_mutex);
}

static struct rtrs_srv_sess *rtrs_srv_holder_of(const char *name)
{
	struct rtrs_srv_sess *sess;

	hash_for_each_possible(rtrs_by_name, sess, by_name, rtrs_name_hash(name))
		if (!strcmp(sess->core.name, name))
			return sess;
	return NULL;
}

/* Returns 0 if @sess has its name, -EAGAIN if the holder is on its way out, or a refusal. */
static int rtrs_srv_contest_name(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_sess *holder = rtrs_srv_holder_of(sess->core.name);

	if (!holder)
		hash_add(rtrs_by_name, &sess->by_name, rtrs_name_hash(sess->core.name));
	if (!holder || holder == sess)
		return 0;
	if (READ_ONCE(holder->ending))
		return -EAGAIN;

	if (uuid_is_null(&sess->client_id) || !uuid_equal(&sess->client_id, &holder->client_id))
		return -EEXIST;
	if (sess->epoch <= holder->epoch)
		return -ESTALE;
	rtrs_srv_sess_drop_paths(holder, RTRS_REASON_SUPERSEDED, "its client has begun anew");
	return -EAGAIN;
}

/* The first handshake names the session; what later ones say is ignored. */
static int rtrs_srv_try_name(struct rtrs_path *path, const struct rtrs_hello *hello)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->sess);
	int err = 0;

	mutex_lock(&rtrs_srv_mutex);
	if (!sess->core.label) {
		err = rtrs_sess_set_name(&sess->core, hello->name);
		rtrs_sess_set_hostname(&sess->core, hello->hostname);
		sess->client_id = hello->client_id;
	}
	if (!err) {
		WRITE_ONCE(path->who.sess, sess->core.label);
		err = READ_ONCE(sess->ending) ? -ECONNABORTED : rtrs_srv_contest_name(sess);
	}
	mutex_unlock(&rtrs_srv_mutex);
	return err;
}

/*
 * Gets the session of @path its name, and waits for an earlier holder to go.
 * Returns 0, -EEXIST if another client has the name, -ESTALE if a later
 * incarnation has it, -ECONNABORTED if the path or the session is lost, or
 * -ENOMEM.
 */
int rtrs_srv_sess_claim_name(struct rtrs_path *path, const struct rtrs_hello *hello)
{
	for (;;) {
		unsigned int seen = rtrs_srv_changes();
		int err = rtrs_srv_try_name(path, hello);

		if (err != -EAGAIN)
			return err;
		rtrs_path_step(path, "waiting for the name's last holder to finish");
		err = rtrs_srv_await_change(path, seen);
		if (err)
			return err;
	}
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
EXPORT_SYMBOL(rtrs_srv_set_sess_priv);

/**
 * rtrs_srv_get_path_name() - get the name of a session
 * @sess: the session
 * @pathname: where to copy it; it is cut to fit, and terminated
 * @len: the size of @pathname; 255 bytes hold any name
 *
 * Context: Any.
 * Return: 0, or -ENOTCONN if the session has lost its last path.
 */
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname, size_t len)
{
	if (READ_ONCE(sess->ending))
		return -ENOTCONN;
	strscpy(pathname, sess->core.name, len);
	return 0;
}
EXPORT_SYMBOL(rtrs_srv_get_path_name);

/**
 * rtrs_srv_get_queue_depth() - get how many requests a session may have in flight
 * @sess: the session
 *
 * Context: Any.
 * Return: the queue depth.
 */
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess)
{
	return rtrs_srv_params.queue_depth;
}
EXPORT_SYMBOL(rtrs_srv_get_queue_depth);
