// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a server's path.
 *
 * Its teardown never waits for the user, so a stalled backend delays neither a
 * reconnect nor the removal of a device. What is left afterwards is only memory:
 * a request that the user still has keeps its connection's structure, that keeps
 * the path's, and that keeps the session.
 */
#include "../core/sysfs.h"
#include "lifecycle.h"
#include "path.h"
#include "request.h"
#include "sysfs.h"

static void rtrs_srv_path_free(struct rtrs_srv_path *path)
{
	memzero_explicit(&path->auth.ticket_key, sizeof(path->auth.ticket_key));
	kfree(path->tickets);
	rtrs_path_put(&path->core);
}

static void rtrs_srv_path_release(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, release);
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);
	struct rtrs_conn *conn;
	u32 cid;

	flush_work(&path->core.teardown);
	flush_work(&path->handshake);
	rtrs_for_each_conn(&path->core, cid, conn)
		rtrs_srv_queues_exit(to_srv_conn(conn));
	sess->io->path_free(path);

	mutex_lock(&rtrs_srv_mutex);
	spin_lock_irq(&sess->core.lock);
	rtrs_path_set_state(&path->core, RTRS_PATH_DEAD);
	rtrs_path_delist(&path->core);
	if (!sess->core.nr_paths && rtrs_sess_is(&sess->core, CLOSED))
		queue_work(rtrs_srv_release_wq, &sess->finish);
	spin_unlock_irq(&sess->core.lock);
	mutex_unlock(&rtrs_srv_mutex);

	rtrs_srv_path_free(path);
}

static bool rtrs_srv_path_begin(struct rtrs_srv_path *path, struct rtrs_sess *sess)
{
	bool begun;

	spin_lock_irq(&sess->lock);
	begun = rtrs_path_begin(&path->core);
	if (begun) {
		rtrs_path_enlist(&path->core);
		rtrs_quota_path_begin(path);
	}
	spin_unlock_irq(&sess->lock);
	return begun;
}

static int rtrs_srv_path_size(struct rtrs_srv_path *path, const struct rtrs_connect *req)
{
	u32 nr_conns = req->cid_num;

	path->core.on_demand = req->on_demand;
	if (req->on_demand) {
		nr_conns = min_t(u32, nr_conns,
				 READ_ONCE(rtrs_policy_of(path)->max_connections.value));
		path->tickets = kzalloc_objs(*path->tickets, nr_conns + 1);
		if (!path->tickets)
			return -ENOMEM;
	}
	return rtrs_path_alloc_conns(&path->core, nr_conns);
}

/*
 * Returns a new path that is connecting and that the caller holds, -ESTALE if
 * the session has been closed, or -ENOMEM.
 */
struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_sess *sess, struct rdma_cm_id *id,
					   const struct rtrs_connect *req)
{
	struct rtrs_srv_path *path = kzalloc(sess->io->path_size, GFP_KERNEL);
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!path)
		return ERR_PTR(-ENOMEM);

	err = rtrs_path_init(&path->core, &sess->core) ?: rtrs_srv_path_size(path, req);
	path->core.tos = rtrs_srv_tos_of(id);
	rtrs_path_set_addrs(&path->core, &id->route.addr.dst_addr, &id->route.addr.src_addr);
	path->core.uuid = req->path_uuid;
	path->core.recon_cnt = req->recon_cnt;
	path->founder = req->first_conn;
	refcount_set(&path->refs, 1);
	INIT_WORK(&path->release, rtrs_srv_path_release);
	INIT_WORK(&path->handshake, rtrs_srv_handshake);
	if (err || !rtrs_srv_path_begin(path, &sess->core)) {
		rtrs_srv_path_free(path);
		return ERR_PTR(err ?: -ESTALE);
	}
	return path;
}

/* The caller holds the path, and the mutex, which keeps @cid free. */
struct rtrs_srv_conn *rtrs_srv_conn_create(struct rtrs_srv_path *path, u32 cid)
{
	const struct rtrs_srv_io *io = to_srv_sess(path->core.sess)->io;
	struct rtrs_srv_conn *conn = kzalloc(io->conn_size, GFP_KERNEL);

	if (!conn)
		return NULL;
	refcount_set(&conn->refs, 1);
	refcount_inc(&path->refs);
	rtrs_srv_queues_init(conn);
	conn->core.ops = &io->conn_ops;
	rtrs_conn_init(&conn->core, &path->core, cid);
	conn->core.gfp = RTRS_GFP_MAY_FAIL;
	/* The client counts on one CPU here serving the same connection of each of its paths. */
	conn->core.vector = path->core.sess->id + cid;
	rtrs_quota_add_conn(conn);
	if (rtrs_srv_conn_is_late(conn))
		rtrs_srv_late_init(conn);
	else
		rtrs_conn_publish(&conn->core);
	return conn;
}

/*
 * The last path stays. The client cannot be told of its drop, and so would not
 * reconnect in time, whereas the connections may outlive a short loss.
 */
static void rtrs_srv_path_link_event(struct rtrs_path *core, enum rtrs_link_event event)
{
	if (event == RTRS_LINK_DRAINS_CHANGED) {
		if (rtrs_srv_path_active(to_srv_path(core)) &&
		    rtrs_drains_have(&to_srv_sess(core->sess)->policy->drained, &core->client_addr,
				     &core->server_addr))
			rtrs_path_close(core, RTRS_REASON_DRAINED, RTRS_DRAINED_HERE);
	} else if (event != RTRS_LINK_CHANGED && !rtrs_path_is_last(core)) {
		rtrs_link_drop(core, event);
	}
}

static void rtrs_srv_path_stopping(struct rtrs_path *core)
{
	rtrs_path_unpublish(core);
	rtrs_srv_changed();
}

static void rtrs_srv_path_drained(struct rtrs_path *core)
{
	const struct rtrs_srv_io *io = to_srv_sess(core->sess)->io;
	struct rtrs_conn *conn;
	u32 cid;

	if (io->conn_drained)
		rtrs_for_each_conn(core, cid, conn)
			io->conn_drained(to_srv_conn(conn));
	if (io->drained)
		io->drained(to_srv_path(core));
	rtrs_for_each_conn(core, cid, conn)
		rtrs_srv_queues_purge(to_srv_conn(conn));
}

static void rtrs_srv_path_down(struct rtrs_path *core)
{
	struct rtrs_conn *conn;
	u32 cid;

	rtrs_quota_path_end(to_srv_path(core));
	spin_lock_irq(&core->sess->lock);
	rtrs_path_set_state(core, RTRS_PATH_DOWN);
	spin_unlock_irq(&core->sess->lock);

	rtrs_for_each_conn(core, cid, conn)
		rtrs_srv_conn_put(to_srv_conn(conn));
	rtrs_srv_path_put(to_srv_path(core));
}

static unsigned long rtrs_srv_oldest(struct rtrs_sess *core)
{
	struct rtrs_srv_sess *sess = to_srv_sess(core);
	unsigned long oldest = 0;
	int tag;

	for (tag = 0; tag < sess->queue_depth; tag++)
		oldest = max(oldest, rtrs_stamp_age(READ_ONCE(rtrs_srv_slot(sess, tag)->since)));
	return oldest;
}

const struct rtrs_side rtrs_srv_side = {
	.name		= "server",
	.peer		= "client",
	.first_state	= RTRS_SESS_DOWN,
	.owner		= THIS_MODULE,
	.class		= &rtrs_srv_class,
	.sess_groups	= rtrs_srv_sess_groups,
	.settings	= &rtrs_srv_settings,
	.path_group	= &rtrs_srv_path_group,
	.stats_group	= &rtrs_srv_stats_group,
	.state_changed	= rtrs_srv_state_changed,
	.expired	= rtrs_srv_sess_close,
	.link_event	= rtrs_srv_path_link_event,
	.notice		= rtrs_srv_notice,
	.conn_lost	= rtrs_srv_conn_lost,
	.stopping	= rtrs_srv_path_stopping,
	.drained	= rtrs_srv_path_drained,
	.down		= rtrs_srv_path_down,
	.oldest		= rtrs_srv_oldest,
};
