// SPDX-License-Identifier: GPL-2.0
/*
 * The server's end of a path's handshake, in any protocol.
 *
 * It runs in a work item that holds the path. Each step returns 0, or has dropped
 * the path with a reason. Every wait but a refusal's ends when the path is dropped,
 * which its deadline sees to if the client has given up without a word.
 */
#include "../core/sysfs.h"
#include "access.h"
#include "lifecycle.h"
#include "members.h"
#include "request.h"

/*
 * Returns where to decode a greeting that has come on @conn, or NULL if none may
 * come there now. The caller holds the connection's lock.
 */
struct rtrs_hello *rtrs_srv_hello_expected(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);

	if (conn->core.cid || path->greeting)
		return NULL;
	path->greeting = true;
	return &path->hello;
}

void rtrs_srv_hello_received(struct rtrs_srv_conn *conn)
{
	if (rtrs_path_hold(conn->core.path, RTRS_PATH_CONNECTING))
		queue_work(rtrs_srv_greet_wq, &to_srv_path(conn->core.path)->handshake);
}

static int rtrs_srv_decline(struct rtrs_srv_path *path, enum rtrs_reason reason, int err,
			    const char *detail)
{
	const struct rtrs_srv_io *io = to_srv_sess(path->core.sess)->io;

	rtrs_path_fail(&path->core, reason, err, "%s", detail);
	if (io->decline)
		io->decline(path);
	return -ECONNRESET;
}

static int rtrs_srv_check_conns(struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	u32 cid, made = 0;
	bool ready = true;

	/* One whose accept is still under way has no queue pair to use yet. */
	mutex_lock(&rtrs_srv_mutex);
	rtrs_for_each_conn(path, cid, conn) {
		spin_lock_irq(&conn->lock);
		ready &= to_srv_conn(conn)->accepted;
		spin_unlock_irq(&conn->lock);
		made += !rtrs_conn_only_fetches(conn);
	}
	mutex_unlock(&rtrs_srv_mutex);
	if (ready && made == (path->on_demand ? 1 : path->nr_conns))
		return 0;
	rtrs_path_violation(path, "handshake before all connections were made");
	return -EPROTO;
}

static int rtrs_srv_let_in(struct rtrs_srv_path *path)
{
	struct rtrs_drop why;
	bool admitted;

	/* In one hold, so that a review of the rules either comes first or finds the path. */
	mutex_lock(&rtrs_srv_mutex);
	admitted = rtrs_access_admits_hello(path, &why) && rtrs_srv_enrol(path, &why);
	mutex_unlock(&rtrs_srv_mutex);
	if (!admitted)
		return rtrs_srv_decline(path, why.reason, 0, why.detail);

	rtrs_ticket_key_make(&path->auth.ticket_key, &path->auth.transcript,
			     path->auth.key ? rtrs_key_hmac(path->auth.key) : NULL,
			     &path->core.uuid);
	if (*path->auth.identity)
		rtrs_review_keys_later();
	return 0;
}

static int rtrs_srv_take_name(struct rtrs_srv_path *path)
{
	int err = rtrs_srv_claim_name(&path->core);

	switch (err) {
	case 0:
		return 0;
	case -EEXIST:
		return rtrs_srv_decline(path, RTRS_REASON_NAME_IN_USE, 0,
					"another client has a session of that name");
	case -ESTALE:
		return rtrs_srv_decline(path, RTRS_REASON_SUPERSEDED, 0,
					"its client has begun anew");
	default:
		return rtrs_srv_decline(path, RTRS_REASON_SESSION_LOST, 0, RTRS_SESSION_LOST);
	}
}

static int rtrs_srv_publish_sess(struct rtrs_path *path)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->sess);
	int err = 0;

	guard(mutex)(&sess->announce_mutex);
	if (!rtrs_path_is_connecting(path))
		err = -ECONNABORTED;
	else if (!sess->core.paths_dir)
		err = rtrs_sess_publish(&sess->core);
	/* A device cannot be added twice, so no other path may try. */
	if (err && err != -ECONNABORTED)
		rtrs_srv_sess_end(sess, rtrs_because(RTRS_REASON_NO_RESOURCES,
						     "cannot set up the session's directory"));
	return err;
}

static int rtrs_srv_publish(struct rtrs_path *path)
{
	int err = rtrs_srv_publish_sess(path);

	while (!err) {
		unsigned int seen = rtrs_srv_changes();

		/* A directory of that name is a dropped path's, and about to go. */
		err = rtrs_path_publish(path);
		if (err != -EEXIST)
			break;
		err = rtrs_srv_await_change(path, seen);
	}
	return err ? rtrs_path_lacks(path, err, "the directories") : 0;
}

static int rtrs_srv_tell_user(struct rtrs_srv_path *path)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);
	int err = 0;

	mutex_lock(&sess->announce_mutex);
	if (!sess->connected && rtrs_path_is_connecting(&path->core)) {
		sess->priv = NULL;
		err = sess->ctx->user.link_ev(sess, RTRS_SRV_LINK_EV_CONNECTED, NULL);
		sess->connected = !err;
	}
	mutex_unlock(&sess->announce_mutex);

	if (!err)
		return 0;
	return rtrs_srv_decline(path, RTRS_REASON_USER_REFUSED, min(err, 0),
				"the server's user did not accept the session");
}

static int rtrs_srv_bring_up(struct rtrs_path *path)
{
	bool up;

	spin_lock_irq(&path->sess->lock);
	up = rtrs_path_set_state(path, RTRS_PATH_UP);
	spin_unlock_irq(&path->sess->lock);
	return up ? 0 : -ECONNABORTED;
}

void rtrs_srv_handshake(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, handshake);
	const struct rtrs_srv_io *io = to_srv_sess(path->core.sess)->io;
	struct rtrs_path *core = &path->core;

	rtrs_path_step(core, "greeted by the client");
	if (!rtrs_srv_check_conns(core) && !rtrs_srv_let_in(path) && !rtrs_srv_take_name(path) &&
	    !io->path_init(path) && !rtrs_srv_publish(core) && !rtrs_srv_tell_user(path) &&
	    !rtrs_srv_bring_up(core)) {
		io->welcome(path);
		WRITE_ONCE(path->welcomed, true);
		rtrs_srv_repeat_news(path);
		rtrs_heartbeat_start(core);
	}
	rtrs_srv_auth_end(path);
	rtrs_path_unhold(core);
}
