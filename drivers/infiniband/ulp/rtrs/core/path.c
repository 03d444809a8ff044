// SPDX-License-Identifier: GPL-2.0
/*
 * A path's state, and its drops.
 *
 * Anyone, in any context, may drop a path that is connecting or up. The first
 * to do so gives the reason, and queues the work of teardown.c.
 */
#include "conn.h"
#include "path.h"

static const char * const rtrs_state_names[] = {
	[RTRS_PATH_DOWN]	= "down",
	[RTRS_PATH_WAITING]	= "waiting",
	[RTRS_PATH_CONNECTING]	= "connecting",
	[RTRS_PATH_UP]		= "up",
	[RTRS_PATH_FAILING]	= "failing",
	[RTRS_PATH_CLOSING]	= "closing",
	[RTRS_PATH_DEAD]	= "dead",
};

const char *rtrs_path_state_name(const struct rtrs_path *path)
{
	return READ_ONCE(path->suspect) ? "suspect" : rtrs_state_names[rtrs_path_state(path)];
}
EXPORT_SYMBOL_GPL(rtrs_path_state_name);

/* Returns whether the table allowed the change. The caller holds the session's lock. */
bool rtrs_path_set_state(struct rtrs_path *path, enum rtrs_state state)
{
	struct rtrs_sess *sess = path->sess;
	enum rtrs_state old = path->state;

	lockdep_assert_held(&sess->lock);
	if (!rtrs_state_may_change(old, state))
		return false;

	/* Pairs with rtrs_path_state(). */
	smp_store_release(&path->state, state);
	WRITE_ONCE(sess->nr_up, sess->nr_up + (state == RTRS_PATH_UP) - (old == RTRS_PATH_UP));

	rtrs_trace(path_state, &path->who, rtrs_state_names[old], rtrs_state_names[state]);
	if (state == RTRS_PATH_UP)
		rtrs_trace(path_up, &path->who, rtrs_protocol_name(sess->protocol));
	WRITE_ONCE(path->suspect, false);
	if (state == RTRS_PATH_UP || old == RTRS_PATH_UP)
		rtrs_path_uevent(path, rtrs_path_state_name(path));
	sess->side->state_changed(path, old);
	wake_up_all(&path->wait);
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_path_set_state);

/* Does nothing unless the path is up. */
void rtrs_path_set_suspect(struct rtrs_path *path, bool suspect)
{
	if (READ_ONCE(path->suspect) == suspect)
		return;

	spin_lock_irq(&path->sess->lock);
	if (path->state == RTRS_PATH_UP) {
		WRITE_ONCE(path->suspect, suspect);
		rtrs_trace(suspect, &path->who, suspect ? "overdue with an answer" : "heard again");
		rtrs_path_uevent(path, rtrs_path_state_name(path));
	}
	spin_unlock_irq(&path->sess->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_set_suspect);

/* Starts an attempt to connect. The caller holds the session's lock, and then the path. */
bool rtrs_path_begin(struct rtrs_path *path)
{
	if (rtrs_sess_is(path->sess, CLOSED) || !rtrs_path_set_state(path, RTRS_PATH_CONNECTING))
		return false;
	path->step = RTRS_STEP_CONNECT;
	path->holds++;
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_path_begin);

/*
 * Whoever adds to a path holds it, which keeps the teardown from
 * starting. Once the path is dropped, a holder may wait only to deliver a refusal.
 * Returns false if the path is not in @state, which is connecting or up.
 */
bool rtrs_path_hold(struct rtrs_path *path, enum rtrs_state state)
{
	unsigned long flags;
	bool held;

	spin_lock_irqsave(&path->sess->lock, flags);
	held = path->state == state;
	path->holds += held;
	spin_unlock_irqrestore(&path->sess->lock, flags);
	return held;
}
EXPORT_SYMBOL_GPL(rtrs_path_hold);

void rtrs_path_unhold(struct rtrs_path *path)
{
	struct rtrs_sess *sess = path->sess;

	spin_lock_irq(&sess->lock);
	if (!--path->holds && rtrs_state_in_teardown(path->state))
		queue_work(rtrs_wq, &path->teardown);
	spin_unlock_irq(&sess->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_unhold);

/* Notes a step of the handshake. */
void rtrs_path_step(struct rtrs_path *path, const char *step)
{
	WRITE_ONCE(path->step, RTRS_STEP_HANDSHAKE);
	rtrs_trace(handshake, &path->who, step);
}
EXPORT_SYMBOL_GPL(rtrs_path_step);

/*
 * Silence or a failed queue has a more useful name if the link or the address has
 * gone. The event that says so may come later, and for a new MAC address none does.
 * Silence is not blamed on the GID: irdma's queue pairs can outlive theirs for good.
 */
static enum rtrs_reason rtrs_path_refine(struct rtrs_path *path, enum rtrs_reason reason)
{
	bool silence = reason == RTRS_REASON_HEARTBEAT_TIMEOUT ||
		       reason == RTRS_REASON_UNRESPONSIVE || reason == RTRS_REASON_RETRY_EXCEEDED ||
		       reason == RTRS_REASON_QP_ERROR;
	bool failure = reason == RTRS_REASON_QP_ERROR || reason == RTRS_REASON_COMPLETION_ERROR;
	struct rtrs_port *port = path->port;
	bool moved;

	if (!port)
		return reason;

	moved = failure && path->gid && rtrs_gid_is_gone(path->gid);
	if ((silence || moved) && rtrs_port_is_down(port->dev->ib, port->num, path->link.ifindex))
		return RTRS_REASON_LINK_DOWN;
	return moved ? RTRS_REASON_ADDRESS_CHANGE : reason;
}

/* Takes the path to @state, unless it has been dropped. The caller holds the session's lock. */
void rtrs_path_drop(struct rtrs_path *path, enum rtrs_state state, const struct rtrs_drop *why)
{
	const struct rtrs_side *side = path->sess->side;
	struct rtrs_drop *drop = &path->drop;
	enum rtrs_reason reason;
	bool old_news;

	if (!rtrs_state_active(path->state))
		return;

	/* A client asks a drained server every few seconds, for as long as the work takes. */
	old_news = rtrs_drop_is_peers_drain(drop) && rtrs_drop_is_peers_drain(why);
	*drop = *why;
	reason = rtrs_path_refine(path, why->reason);
	if (reason != why->reason)
		rtrs_drop_init(drop, reason, 0, why->detail);
	drop->side = drop->by_peer ? side->peer : side->name;
	drop->step = path->state == RTRS_PATH_UP ? RTRS_STEP_UP : READ_ONCE(path->step);
	if (!old_news)
		rtrs_drop_log(drop, &path->who, "path dropped");
	rtrs_trace(path_drop, &path->who, rtrs_reason_name(drop->reason), drop->err, drop->detail);

	rtrs_path_set_state(path, state);
	if (!path->holds)
		queue_work(rtrs_wq, &path->teardown);
}
EXPORT_SYMBOL_GPL(rtrs_path_drop);

/* Drops the path, if nobody has yet; a client will try again. Any context. */
void rtrs_path_fail_for(struct rtrs_path *path, const struct rtrs_drop *why)
{
	unsigned long flags;

	spin_lock_irqsave(&path->sess->lock, flags);
	rtrs_path_drop(path, RTRS_PATH_FAILING, why);
	spin_unlock_irqrestore(&path->sess->lock, flags);
}
EXPORT_SYMBOL_GPL(rtrs_path_fail_for);

void rtrs_path_fail(struct rtrs_path *path, enum rtrs_reason reason, int err, const char *fmt, ...)
{
	struct rtrs_drop why;
	va_list args;

	/* A whole queue of flushed completions may come this way. */
	if (!rtrs_state_active(rtrs_path_state(path)))
		return;

	va_start(args, fmt);
	rtrs_drop_vinit(&why, reason, err, fmt, args);
	va_end(args);
	rtrs_path_fail_for(path, &why);
}
EXPORT_SYMBOL_GPL(rtrs_path_fail);

/* Sends the path down from any state, to stay there. Does not wait. Any context. */
void rtrs_path_close(struct rtrs_path *path, enum rtrs_reason reason, const char *detail)
{
	unsigned long flags;

	spin_lock_irqsave(&path->sess->lock, flags);
	if (path->state == RTRS_PATH_WAITING)
		rtrs_path_set_state(path, RTRS_PATH_DOWN);
	else if (path->state == RTRS_PATH_FAILING)
		rtrs_path_set_state(path, RTRS_PATH_CLOSING);
	else
		rtrs_path_drop(path, RTRS_PATH_CLOSING, rtrs_because(reason, detail));
	spin_unlock_irqrestore(&path->sess->lock, flags);
}
EXPORT_SYMBOL_GPL(rtrs_path_close);

/* The peer has hung up, or needs no goodbye. Any context. */
void rtrs_path_goodbye_done(struct rtrs_path *path)
{
	WRITE_ONCE(path->goodbye, RTRS_REASON_NONE);
	wake_up_all(&path->wait);
}

void rtrs_path_release(struct kobject *kobj)
{
	struct rtrs_path *path = container_of(kobj, struct rtrs_path, kobj);

	rtrs_link_forget(path);
	rtrs_path_free_conns(path);
	rtrs_stats_free(&path->stats);
	if (path->counters)
		kobject_put(&path->counters->kobj);
	rtrs_sess_put(path->sess);
	kfree_rcu(path, rcu);
}

void rtrs_path_enlist(struct rtrs_path *path)
{
	lockdep_assert_held(&path->sess->lock);
	list_add_tail_rcu(&path->node, &path->sess->paths);
	path->sess->nr_paths++;
}
EXPORT_SYMBOL_GPL(rtrs_path_enlist);

void rtrs_path_delist(struct rtrs_path *path)
{
	lockdep_assert_held(&path->sess->lock);
	list_del_rcu(&path->node);
	path->sess->nr_paths--;
}
EXPORT_SYMBOL_GPL(rtrs_path_delist);

/* The type of service has been set. A published path needs the session's lock. */
void rtrs_path_set_addrs(struct rtrs_path *path, const struct sockaddr_storage *client,
			 const struct sockaddr_storage *server)
{
	path->client_addr = *client;
	path->server_addr = *server;
	rtrs_ident_set_ends(&path->who, client, server, max(path->tos, 0));
}
EXPORT_SYMBOL_GPL(rtrs_path_set_addrs);

void rtrs_path_set_port(struct rtrs_path *path, struct rtrs_port *port)
{
	spin_lock_irq(&path->sess->lock);
	path->port = port;
	if (port) {
		strscpy(path->hca_name, dev_name(&port->dev->ib->dev), sizeof(path->hca_name));
		path->hca_port = port->num;
		path->who.transport = rtrs_transport_bit(port->dev->ib, port->num);
	}
	spin_unlock_irq(&path->sess->lock);
}

void rtrs_path_set_key_name(struct rtrs_path *path, const char *name)
{
	spin_lock_irq(&path->sess->lock);
	strscpy(path->key_name, name, sizeof(path->key_name));
	spin_unlock_irq(&path->sess->lock);
}
EXPORT_SYMBOL_GPL(rtrs_path_set_key_name);

int rtrs_path_alloc_conns(struct rtrs_path *path, u32 nr_conns)
{
	path->conns = kzalloc_objs(*path->conns, nr_conns + 1);
	if (!path->conns)
		return -ENOMEM;
	path->nr_conns = nr_conns;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_path_alloc_conns);

/* Frees the memory of connections that the teardown has destroyed. */
void rtrs_path_free_conns(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	u32 cid;

	rtrs_for_each_conn(path, cid, conn)
		rtrs_conn_free(conn);
	kfree(path->conns);
	path->nr_conns = 0;
	path->conns = NULL;
}
EXPORT_SYMBOL_GPL(rtrs_path_free_conns);

/* Changes whenever a message has come on any of the path's connections. */
u32 rtrs_path_heard(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	u32 cid, heard = 0;

	guard(rcu)();
	rtrs_for_each_conn(path, cid, conn)
		heard += rtrs_conn_heard(conn);
	return heard;
}
EXPORT_SYMBOL_GPL(rtrs_path_heard);

/* Returns how many connections carry messages now. */
u32 rtrs_path_count_conns(struct rtrs_path *path)
{
	u32 cid, count = 0;

	guard(rcu)();
	if (rtrs_path_is_up(path))
		for (cid = 0; cid < path->nr_conns; cid++)
			count += !!rtrs_path_conn(path, cid);
	return count;
}
EXPORT_SYMBOL_GPL(rtrs_path_count_conns);
