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
#include "drops.h"
#include "handshake.h"
#include "request.h"
#include "resume.h"

static void rtrs_srv_path_release(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, release);
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);
	struct rtrs_conn *conn;
	u32 cid;

	flush_work(&path->core.teardown);
	flush_work(&path->handshake);
	/* An rdma_ev that has answered its request may not have returned yet. */
	rtrs_for_each_conn(&path->core, cid, conn) {
		cancel_work_sync(&to_srv_conn(conn)->run);
		cancel_work_sync(&to_srv_conn(conn)->flush);
	}
	sess->io->path_free(path);

	mutex_lock(&rtrs_srv_mutex);
	spin_lock_irq(&sess->core.lock);
	rtrs_path_set_state(&path->core, RTRS_PATH_DEAD);
	rtrs_path_unlink(&path->core);
	if (!sess->core.nr_paths && !sess->core.resuming)
		queue_work(rtrs_srv_release_wq, &sess->finish);
	spin_unlock_irq(&sess->core.lock);
	mutex_unlock(&rtrs_srv_mutex);

	rtrs_path_put(&path->core);
}

static void rtrs_srv_path_put(struct rtrs_srv_path *path)
{
	if (refcount_dec_and_test(&path->refs))
		queue_work(rtrs_srv_release_wq, &path->release);
}

/* Any context. */
void rtrs_srv_conn_put(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);

	if (refcount_dec_and_test(&conn->refs))
		rtrs_srv_path_put(path);
}

static bool rtrs_srv_path_link(struct rtrs_srv_path *path, struct rtrs_srv_sess *sess)
{
	bool linked;

	spin_lock_irq(&sess->core.lock);
	linked = !sess->ending;
	if (linked) {
		rtrs_path_link(&path->core);
		sess->nr_active++;
	}
	spin_unlock_irq(&sess->core.lock);
	return linked;
}

/*
 * Returns a new path that is connecting and that the caller holds, -ESTALE if
 * the session has begun to end, or -ENOMEM.
 */
struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_sess *sess, struct rdma_cm_id *id,
					   const struct rtrs_connect *req)
{
	struct rtrs_srv_path *path = kzalloc_obj(*path);
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (!path)
		return ERR_PTR(-ENOMEM);

	err = rtrs_path_init(&path->core, &sess->core) ?:
	      rtrs_path_alloc_conns(&path->core, req->cid_num);
	path->core.tos = rtrs_srv_tos_of(id);
	rtrs_path_set_addrs(&path->core, &id->route.addr.dst_addr, &id->route.addr.src_addr);
	path->core.uuid = req->path_uuid;
	path->core.recon_cnt = req->recon_cnt;
	path->founder = req->first_conn;
	refcount_set(&path->refs, 1);
	INIT_WORK(&path->release, rtrs_srv_path_release);
	INIT_WORK(&path->handshake, rtrs_srv_handshake);
	if (err || !rtrs_srv_path_link(path, sess)) {
		rtrs_path_put(&path->core);
		return ERR_PTR(err ?: -ESTALE);
	}

	rtrs_quota_path_begin(path);
	rtrs_path_begin(&path->core, RTRS_PATH_DOWN);
	return path;
}

/* The caller holds the path, and the mutex, which keeps @cid free. */
struct rtrs_srv_conn *rtrs_srv_conn_create(struct rtrs_srv_path *path, u32 cid)
{
	struct rtrs_srv_conn *conn = kzalloc_obj(*conn);

	if (!conn)
		return NULL;
	refcount_set(&conn->refs, 1);
	refcount_inc(&path->refs);
	rtrs_quota_add_conn(path, cid);
	rtrs_srv_queues_init(conn);
	conn->core.ops = &to_srv_sess(path->core.sess)->io->conn_ops;
	rtrs_conn_init(&conn->core, &path->core, cid);
	return conn;
}

void rtrs_srv_path_state_changed(struct rtrs_path *core, enum rtrs_state old)
{
	if (old == RTRS_PATH_CONNECTING)
		rtrs_quota_handshake_over(to_srv_path(core));

	if (core->state == RTRS_PATH_UP) {
		to_srv_path(core)->admitted = true;
		rtrs_srv_resume_path_up(to_srv_sess(core->sess));
	} else if (rtrs_state_active(old)) {
		rtrs_srv_drop_record(&core->who, &core->drop);
		rtrs_srv_resume_path_lost(core, old);
		rtrs_srv_changed();
	}
}

/*
 * The last path stays. The client cannot be told of its drop, and so would not
 * reconnect in time, whereas the connections may outlive a short loss.
 */
void rtrs_srv_path_link_event(struct rtrs_path *core, enum rtrs_link_event event)
{
	if (event != RTRS_LINK_CHANGED && !rtrs_path_is_last(core))
		rtrs_link_drop(core, event);
}

void rtrs_srv_path_stopping(struct rtrs_path *core)
{
	rtrs_path_unpublish(core);
	rtrs_srv_changed();
}

void rtrs_srv_path_drained(struct rtrs_path *core)
{
	struct rtrs_conn *conn;
	u32 cid;

	to_srv_sess(core->sess)->io->drained(to_srv_path(core));
	rtrs_for_each_conn(core, cid, conn)
		rtrs_srv_queues_purge(to_srv_conn(conn));
}

void rtrs_srv_path_down(struct rtrs_path *core)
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
