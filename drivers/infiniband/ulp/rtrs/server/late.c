// SPDX-License-Identifier: GPL-2.0
/*
 * Connections that come and go while their path is up.
 *
 * One is let in by its ticket, before it costs anything. It is built outside the path, and
 * then entered. Until the client has used it, its failure ends it alone, since the client
 * may just have changed its mind. So does the client's word that it is leaving, and any
 * error or disconnect of the fetch connection.
 *
 * Whoever closes such a connection holds the path, so the teardown comes afterwards.
 */
#include <linux/sched/mm.h>

#include "../core/addr.h"
#include "request.h"

static bool rtrs_srv_ticket_fits(struct rtrs_srv_path *path, const struct rtrs_connect *req,
				 const struct rdma_cm_id *id)
{
	struct rtrs_path *core = &path->core;
	u32 serial;

	if (!core->on_demand || !rtrs_path_is_up(core) || core->recon_cnt != req->recon_cnt ||
	    core->nr_conns != req->cid_num ||
	    !rtrs_addr_equal(&core->client_addr, &id->route.addr.dst_addr) ||
	    !rtrs_addr_equal(&core->server_addr, &id->route.addr.src_addr))
		return false;

	serial = rtrs_ticket_check(&req->path_uuid, &path->auth.ticket_key, req->cid);
	if (serial <= path->tickets[req->cid])
		return false;
	path->tickets[req->cid] = serial;
	return true;
}

/* Returns the path that a request's ticket is for, and uses the ticket up; or NULL. */
struct rtrs_srv_path *rtrs_srv_path_of_ticket(struct rtrs_srv_sess *sess,
					      const struct rtrs_connect *req,
					      const struct rdma_cm_id *id, struct rtrs_drop *why)
{
	struct rtrs_srv_path *path;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (sess)
		list_for_each_entry(path, &sess->core.paths, core.node)
			if (rtrs_srv_ticket_fits(path, req, id))
				return path;
	rtrs_refuse(why, RTRS_REASON_STALE_ATTEMPT, "no path that is up takes its ticket");
	return NULL;
}

/* No request is left that would be answered there. */
static void rtrs_srv_late_free(struct work_struct *work)
{
	struct rtrs_srv_conn *conn = container_of(work, struct rtrs_srv_conn, release);
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);

	rtrs_srv_queues_exit(conn);
	rtrs_conn_free(&conn->core);
	rtrs_srv_path_put(path);
}

static void rtrs_srv_late_close(struct work_struct *work)
{
	struct rtrs_srv_conn *conn = container_of(work, struct rtrs_srv_conn, close.work);
	struct rtrs_path *path = conn->core.path;
	unsigned int noio = memalloc_noio_save();

	/* The accept runs in the CM's handler, and may not have ended yet. */
	rdma_lock_handler(conn->core.cm_id);
	rdma_unlock_handler(conn->core.cm_id);
	rtrs_conn_stop(&conn->core);
	rtrs_conn_drain(&conn->core);
	rtrs_srv_sess_of(conn)->io->conn_drained(conn);
	rtrs_srv_queues_purge(conn);
	rtrs_conn_destroy(&conn->core);
	rtrs_quota_remove_conn(conn);
	rtrs_path_unhold(path);
	memalloc_noio_restore(noio);
	rtrs_srv_conn_put(conn);
}

/* The caller holds the session's lock. The path is up, or held. */
static void rtrs_srv_late_retire(struct rtrs_srv_conn *conn)
{
	WRITE_ONCE(conn->core.standing, RTRS_CONN_LOST);
	conn->retired = true;
	conn->core.path->holds++;
	queue_rcu_work(rtrs_wq, &conn->close);
}

/* The client does not use its path without the first connection for I/O. */
void rtrs_srv_late_init(struct rtrs_srv_conn *conn)
{
	INIT_RCU_WORK(&conn->close, rtrs_srv_late_close);
	INIT_WORK(&conn->release, rtrs_srv_late_free);
	conn->core.may_leave = conn->core.cid >= RTRS_FIRST_CONNS;
	if (conn->core.may_leave)
		conn->core.standing = RTRS_CONN_ON_TRIAL;
}

/* Enters a connection in its path, which the caller holds; or else has it closed. */
bool rtrs_srv_late_enter(struct rtrs_srv_conn *conn)
{
	struct rtrs_path *path = conn->core.path;

	guard(spinlock_irq)(&path->sess->lock);
	if (path->state != RTRS_PATH_UP || rtrs_conn_is(&conn->core, LOST) ||
	    path->conns[conn->core.cid]) {
		rtrs_srv_late_retire(conn);
		return false;
	}
	rtrs_conn_publish(&conn->core);
	rtrs_conn_note(&conn->core, "opened");
	return true;
}

void rtrs_srv_conn_lost(struct rtrs_conn *core, const struct rtrs_drop *why)
{
	struct rtrs_path *path = core->path;

	if (path->state != RTRS_PATH_UP || path->conns[core->cid] != core)
		return;
	WRITE_ONCE(path->conns[core->cid], NULL);
	rtrs_srv_late_retire(to_srv_conn(core));
}
