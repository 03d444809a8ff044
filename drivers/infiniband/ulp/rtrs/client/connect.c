// SPDX-License-Identifier: GPL-2.0
/*
 * One attempt to connect a client's path.
 *
 * The attempt runs in one task, which holds the path. It makes the control connection,
 * whose accept names the protocol and the sizes. If the server takes connections on demand,
 * the handshake follows, and then one connection for I/O. Otherwise one for each CPU comes
 * first.
 *
 * A step that fails has dropped the path, with a reason. The attempt then just
 * lets go, and the teardown undoes however much was done.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "../core/sysfs.h"
#include "request.h"
#include "sysfs.h"

/* Connections that are made at once. It is the backlog of a server's listener. */
#define RTRS_CONNECT_BATCH 64U
#define RTRS_PROD_INTERVAL (HZ / 4)

/* It is made before the protocol is known, so it must suit any. */
static const struct rtrs_conn_shape rtrs_control_shape = {
	.send_wrs	= 126,
	.recv_wrs	= 126,
	.send_sge	= 8,
};

/* As rtrs_clt_check_attempt(), after a wait for @what, which may have looked for no signal. */
static int rtrs_clt_waited(struct rtrs_path *path, long left, const char *what)
{
	if (left <= 0 && !signal_pending(current))
		rtrs_path_fail(path, RTRS_REASON_CONNECT_TIMEOUT, 0, "timed out waiting for %s",
			       what);
	return rtrs_clt_check_attempt(path);
}

/* Waits for @condition for up to @timeout, but not once the path has been dropped. */
#define rtrs_clt_wait(path, condition, timeout) \
	wait_event_interruptible_timeout((path)->wait, \
					 !rtrs_path_is_connecting(path) || (condition), timeout)

/* A path that joins or resumes a session must use its protocol; otherwise the choice is open. */
static unsigned int rtrs_clt_offer(struct rtrs_clt_path *path, struct rdma_cm_id *id)
{
	struct rtrs_sess *sess = path->core.sess;
	unsigned int offer = rtrs_sess_is_alive(sess) ? BIT(sess->protocol) :
							READ_ONCE(rtrs_clt_protocols);

	if (offer & rtrs_protocols_of_port(id))
		return rtrs_clt_auth_narrow(path, offer & rtrs_protocols_of_port(id));
	rtrs_path_fail(&path->core, RTRS_REASON_PROTOCOL_MISMATCH, 0, "%s cannot run on iWARP",
		       rtrs_protocol_name(__ffs(offer)));
	return 0;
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

/* The server has accepted the control connection, on which we made @offer. */
static int rtrs_clt_agree(struct rtrs_clt_path *path, unsigned int offer)
{
	u32 conns = path->terms.conns;

	if (!rtrs_clt_auth_narrow(path, BIT(path->terms.protocol)))
		return -EACCES;
	path->known = true;
	if (!(offer & BIT(path->terms.protocol))) {
		rtrs_path_fail(&path->core, RTRS_REASON_PROTOCOL_MISMATCH, 0,
			       "the server speaks %s, which is not allowed here",
			       rtrs_protocol_name(path->terms.protocol));
		return -EPROTONOSUPPORT;
	}
	if (conns) {
		if (!rtrs_protocol_has(path->terms.protocol, RTRS_ON_DEMAND) ||
		    conns < RTRS_FIRST_CONNS || conns > path->core.nr_conns) {
			rtrs_path_violation(&path->core, "connections that were not offered");
			return -ECONNRESET;
		}
		path->core.nr_conns = conns;
		path->core.on_demand = true;
	}
	path->io = rtrs_clt_ios[path->terms.protocol];
	return path->io->path_init ? path->io->path_init(path) : 0;
}

static int rtrs_clt_connect_control(struct rtrs_clt_path *path)
{
	u32 most = READ_ONCE(rtrs_clt_sess_of(path)->max_connections);
	struct rtrs_path *core = &path->core;
	struct rtrs_clt_conn *conn;
	unsigned int offer;
	int err;

	err = rtrs_path_alloc_conns(core, min(1 + nr_cpu_ids, most));
	conn = err ? NULL : rtrs_clt_conn_alloc(0);
	if (!conn)
		return rtrs_path_lacks(core, -ENOMEM, "a connection");
	rtrs_conn_init(&conn->core, core, 0);
	rtrs_conn_publish(&conn->core);
	conn->shape = rtrs_control_shape;
	err = rtrs_clt_prepare_conns(core->conns, 1);
	if (err)
		return err;

	/* A path that was given no source has only now found its own. */
	rtrs_drain_review(path);
	if (!rtrs_path_is_connecting(core))
		return -ECONNABORTED;

	offer = rtrs_clt_offer(path, conn->core.cm_id);
	if (!offer)
		return -EPROTONOSUPPORT;
	rtrs_clt_conn_address(conn, offer, rtrs_clt_may_create(path));
	rtrs_transcript_begin(&path->auth.transcript, &core->client_addr, &core->server_addr);
	rtrs_transcript_add(&path->auth.transcript, &conn->request, sizeof(conn->request));
	return rtrs_clt_dial_conns(core->conns, 1) ?: rtrs_clt_agree(path, offer) ?:
	       rtrs_clt_conn_start(conn, path->io);
}

/* Makes the connections from @first to before @end. Fewer than CPUs are spread over them. */
static int rtrs_clt_connect_batch(struct rtrs_clt_path *path, u32 first, u32 end)
{
	struct rtrs_path *core = &path->core;
	struct rtrs_clt_conn *conn;
	u32 cid;
	int err;

	for (cid = first; cid < end; cid++) {
		unsigned int cpu = (cid - 1) * nr_cpu_ids / (core->nr_conns - 1);

		conn = rtrs_clt_conn_alloc(cpu < nr_cpu_ids && cpu_possible(cpu) ? cpu : 0);
		if (!conn)
			return rtrs_path_lacks(core, -ENOMEM, "a connection");
		rtrs_clt_conn_assign(conn, path, cid, rtrs_clt_may_create(path));
		rtrs_conn_publish(&conn->core);
	}
	err = rtrs_clt_prepare_conns(core->conns + first, end - first) ?:
	      rtrs_clt_dial_conns(core->conns + first, end - first);
	for (cid = first; !err && cid < end; cid++)
		err = rtrs_clt_conn_start(to_clt_conn(core->conns[cid]), path->io);
	return err;
}

/* A path that was writing comes back with its fetch connection, unless that has just failed. */
static int rtrs_clt_connect_first(struct rtrs_clt_path *path)
{
	struct rtrs_demand *demand = &path->demand;
	u32 cid = path->core.nr_conns;
	int err = rtrs_clt_connect_batch(path, 1, RTRS_FIRST_CONNS);

	if (err || !path->terms.fetch_conn ||
	    !(demand->wants_fetch_conn || demand->keeps_fetch_conn))
		return err;
	err = rtrs_clt_connect_batch(path, cid, cid + 1);
	if (err) {
		demand->wants_fetch_conn = false;
		demand->keeps_fetch_conn = false;
	}
	return err;
}

static int rtrs_clt_connect_all(struct rtrs_clt_path *path)
{
	u32 cid, end = path->core.nr_conns + path->terms.fetch_conn;
	int err = 0;

	for (cid = 1; !err && cid < end; cid += RTRS_CONNECT_BATCH)
		err = rtrs_clt_connect_batch(path, cid, min(cid + RTRS_CONNECT_BATCH, end));
	return err;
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
	unsigned long deadline = jiffies + msecs_to_jiffies(RTRS_CONNECT_TIMEOUT_MS);
	long left;

	rtrs_path_step(&path->core, "greeting the server");
	spin_lock_irq(&control->core.lock);
	path->io->greet(control);
	spin_unlock_irq(&control->core.lock);

	for (;;) {
		/* Pairs with rtrs_clt_greeted(). */
		left = rtrs_clt_wait(&path->core, smp_load_acquire(&path->greeted),
				     RTRS_PROD_INTERVAL);
		if (left || time_is_before_jiffies(deadline))
			break;
		spin_lock_irq(&control->core.lock);
		rtrs_clt_conn_prod(&control->core);
		spin_unlock_irq(&control->core.lock);
	}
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
	int err = rtrs_clt_await_turn(path) ?: rtrs_clt_auth_begin(path) ?:
		  rtrs_clt_connect_control(path);
	struct rtrs_conn *conn;
	u32 cid;

	if (!err && core->on_demand)
		err = rtrs_clt_handshake(path) ?: rtrs_clt_connect_first(path);
	else if (!err)
		err = rtrs_clt_connect_all(path) ?: rtrs_clt_handshake(path);
	rtrs_for_each_conn(core, cid, conn)
		rtrs_clt_conn_settle(to_clt_conn(conn));

	err = err ?: rtrs_clt_check_attempt(core) ?: rtrs_regions_get(path) ?:
	      rtrs_staging_reserve(path) ?: rtrs_clt_publish(path);
	if (err)
		return err;

	rtrs_lanes_begin(path);
	rtrs_clt_introduce(core);
	err = rtrs_clt_sess_join(path);
	if (err)
		return err;

	rtrs_clt_set_hostname(rtrs_clt_sess_of(path), path->terms.hostname);
	rtrs_heartbeat_start(core);
	rtrs_demand_review(path);
	return 0;
}

/*
 * Connects a path for which rtrs_path_begin() has succeeded, and lets go of it.
 * Returns 0, or the errno of its drop; the teardown may still be running then.
 */
int rtrs_clt_connect(struct rtrs_clt_path *path)
{
	/* I/O may be waiting for this path, so reclaim must not wait for I/O. */
	unsigned int noio = memalloc_noio_save();
	int err;

	WRITE_ONCE(path->core.recon_cnt, path->core.recon_cnt + 1);
	path->core.on_demand = false;
	path->greeted = false;
	path->instance = 0;
	rtrs_route_begin(path);
	rtrs_drain_review(path);
	err = rtrs_clt_attempt(path) ? path->core.drop.err : 0;

	rtrs_path_unhold(&path->core);
	memalloc_noio_restore(noio);
	return err;
}

/* Frees what an attempt has made beside the connections, which have drained. */
void rtrs_clt_connect_undo(struct rtrs_clt_path *path)
{
	rtrs_wide_release(path);
	rtrs_regions_put(path);
	rtrs_staging_release(path);
	if (path->priv && path->io->path_exit)
		path->io->path_exit(path);
	kvfree(path->priv);
	path->priv = NULL;
	rtrs_clt_auth_end(path);
}
