// SPDX-License-Identifier: GPL-2.0
/* Opening and closing a client's session. */
#include "../core/text.h"
#include "request.h"
#include "sysfs.h"

static unsigned long rtrs_clt_oldest(struct rtrs_sess *sess)
{
	return rtrs_permits_oldest(&to_clt_sess(sess)->permits);
}

static void rtrs_clt_pinged(struct rtrs_path *path)
{
	rtrs_watch_arm(&to_clt_sess(path->sess)->watch);
}

static void rtrs_clt_link_event(struct rtrs_path *path, enum rtrs_link_event event)
{
	if (event == RTRS_LINK_DRAINS_CHANGED)
		rtrs_drain_review(to_clt_path(path));
	else
		rtrs_reconnect_link_event(path, event);
}

static const struct rtrs_side rtrs_clt_side = {
	.name		= "client",
	.peer		= "server",
	.first_state	= RTRS_SESS_NEW,
	.owner		= THIS_MODULE,
	.class		= &rtrs_clt_class,
	.sess_groups	= rtrs_clt_sess_groups,
	.settings	= &rtrs_clt_settings,
	.path_group	= &rtrs_clt_path_group,
	.stats_group	= &rtrs_clt_stats_group,
	.state_changed	= rtrs_clt_state_changed,
	.expired	= rtrs_clt_sess_expired,
	.link_event	= rtrs_clt_link_event,
	.notice		= rtrs_clt_notice,
	.pinged		= rtrs_clt_pinged,
	.map_again	= rtrs_clt_map_again,
	.conn_lost	= rtrs_clt_conn_lost,
	.drained	= rtrs_clt_path_drained,
	.down		= rtrs_clt_path_down,
	.oldest		= rtrs_clt_oldest,
};

static struct rtrs_clt_sess *rtrs_clt_sess_alloc(const struct rtrs_clt_ops *ops)
{
	struct rtrs_clt_sess *sess = kzalloc_obj(*sess);

	if (!sess)
		return NULL;
	rtrs_sess_init(&sess->core, &rtrs_clt_side);
	uuid_gen(&sess->core.uuid);
	sess->user = *ops;
	rtrs_clt_slots_init(&sess->slots);
	INIT_DELAYED_WORK(&sess->watch.work, rtrs_watch_round);
	rtrs_holding_init(&sess->held, sess);
	rtrs_clt_lifecycle_init(sess);
	sess->limits = (struct rtrs_clt_limits){
		.max_io_size	= U32_MAX,
		.max_hdr_size	= RTRS_MAX_HDR_SIZE,
		.chunk_size	= U32_MAX,
		.max_segments	= RTRS_MAX_SEGMENTS,
	};
	return sess;
}

static int rtrs_clt_sess_start(struct rtrs_clt_sess *sess, const char *name,
			       const struct rtrs_addr *paths, size_t path_cnt)
{
	size_t i;
	int err;

	sess->last_choice = alloc_percpu(u32);
	if (!sess->last_choice)
		return -ENOMEM;
	err = rtrs_sess_set_name(&sess->core, name) ?: rtrs_sess_publish(&sess->core);
	for (i = 0; !err && i < path_cnt; i++)
		err = rtrs_clt_path_add(sess, &paths[i], RTRS_TOS_OF_MODULE);
	if (err)
		return err;

	spin_lock_irq(&sess->core.lock);
	sess->user_has_it = rtrs_clt_sess_handle(sess, RTRS_ON_OPENED, NULL);
	err = sess->user_has_it ? 0 : -ECONNABORTED;
	spin_unlock_irq(&sess->core.lock);
	return err;
}

/**
 * rtrs_clt_open() - open a session, and connect all its paths
 * @ops: the link callback; it is copied
 * @pathname: the session's name: 1 to 254 bytes, without '/' or '.'
 * @paths: the addresses of each path; they are copied
 * @path_cnt: how many, 1 to 128
 * @port: the server's port for paths that are added through sysfs
 * @pdu_sz: unused
 * @reconnect_delay_sec: the longest wait between attempts to reconnect a path
 * @max_reconnect_attempts: for each path, in a row; -1 for no limit
 * @nr_poll_queues: unused, since every connection can be polled
 *
 * Context: Sleeps, interruptibly.
 * Return: the session, or an ERR_PTR() if any path fails: -EINVAL for a bad
 * argument, -EEXIST if the name or a path is in use here, -EHOSTUNREACH,
 * -ETIMEDOUT, -ECONNRESET if nobody listens or the server refuses,
 * -EPROTONOSUPPORT if no protocol suits both ends, -ECONNABORTED if a path was
 * lost meanwhile, -ERESTARTSYS, -ENOMEM, or another error of the server or the
 * device. The log says more.
 */
struct rtrs_clt_sess *rtrs_clt_open(struct rtrs_clt_ops *ops, const char *pathname,
				    const struct rtrs_addr *paths, size_t path_cnt, u16 port,
				    size_t pdu_sz, u8 reconnect_delay_sec,
				    s16 max_reconnect_attempts, u32 nr_poll_queues)
{
	struct rtrs_clt_sess *sess;
	int err;

	if (!rtrs_name_valid(pathname) || !path_cnt || path_cnt > RTRS_MAX_PATHS) {
		rtrs_text_refuse("client", "session", pathname, strnlen(pathname, RTRS_NAME_SIZE),
				 "it needs a name of 1 to 254 bytes without / or ., and 1 to 128 paths");
		return ERR_PTR(-EINVAL);
	}

	sess = rtrs_clt_sess_alloc(ops);
	if (!sess)
		return ERR_PTR(-ENOMEM);
	sess->port = port;
	sess->reconnect_delay_sec = reconnect_delay_sec;
	sess->user_reconnect_attempts = max_reconnect_attempts;
	sess->max_reconnect_attempts = max_reconnect_attempts;

	err = rtrs_clt_sess_start(sess, pathname, paths, path_cnt);
	if (!err)
		return sess;
	rtrs_clt_close(sess);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_NS(rtrs_clt_open, "RTRS");

/* Returns a reference to some path of a session that will get no more, or NULL. */
static struct rtrs_path *rtrs_clt_sess_any_path(struct rtrs_clt_sess *sess)
{
	struct rtrs_path *path;

	spin_lock_irq(&sess->core.lock);
	path = list_first_entry_or_null(&sess->core.paths, struct rtrs_path, node);
	if (path)
		rtrs_path_get(path);
	spin_unlock_irq(&sess->core.lock);
	return path;
}

/**
 * rtrs_clt_close() - close a session, and free it
 * @clt: the session
 *
 * Requests in flight fail, and %RTRS_CLT_LINK_EV_DISCONNECTED is reported if a
 * path was up. Then it waits until every permit has been put. No callback runs
 * after it has returned.
 *
 * Context: Sleeps. Not from the session's own callbacks.
 */
void rtrs_clt_close(struct rtrs_clt_sess *clt)
{
	static const char detail[] = "the session is closing";
	struct rtrs_path *path;

	spin_lock_irq(&clt->core.lock);
	rtrs_clt_sess_handle(clt, RTRS_ON_CLOSE, rtrs_because(RTRS_REASON_CLOSED, detail));
	spin_unlock_irq(&clt->core.lock);

	while ((path = rtrs_clt_sess_any_path(clt))) {
		rtrs_clt_path_remove(to_clt_path(path), RTRS_REASON_CLOSED, detail);
		rtrs_path_put(path);
	}
	rtrs_sess_unpublish(&clt->core);
	cancel_delayed_work_sync(&clt->watch.work);
	rtrs_clt_sess_settle(clt);

	rtrs_permits_free(&clt->permits);
	kvfree(clt->slots.of);
	free_percpu(clt->last_choice);
	rtrs_sess_put(&clt->core);
}
EXPORT_SYMBOL_NS(rtrs_clt_close, "RTRS");

/**
 * rtrs_clt_query() - get the limits of a session
 * @sess: the session
 * @attr: where to put them. The sizes may change when a path is added or reconnects.
 *
 * Context: Any.
 * Return: 0, or -ECOMM if no path is up and the session is not waiting to resume.
 */
int rtrs_clt_query(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr)
{
	if (!rtrs_sess_is_alive(&sess->core))
		return -ECOMM;

	attr->queue_depth = sess->permits.depth;
	attr->max_segments = READ_ONCE(sess->limits.max_segments);
	attr->max_io_size = rtrs_clt_max_io_size(sess);
	return 0;
}
EXPORT_SYMBOL_NS(rtrs_clt_query, "RTRS");

/**
 * rtrs_clt_query_large() - get the limits of a session, for a user that can split its requests
 * @sess: the session
 * @attr: where to put them. They are those of rtrs_clt_query() unless the server's user takes
 *	large requests, and the devices can.
 *
 * An I/O request with more data than rtrs_clt_query() allows is large, and its user message
 * may have up to 272 bytes. Nothing is set aside for large requests. So either end may refuse
 * one at any time with -EMSGSIZE; it has then not run, and never will. The user goes on with
 * a request of the ordinary size.
 *
 * Context: Any.
 * Return: as rtrs_clt_query().
 */
int rtrs_clt_query_large(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr)
{
	int err = rtrs_clt_query(sess, attr);

	if (!err && READ_ONCE(sess->limits.large)) {
		attr->max_segments = RTRS_LARGE_SEGMENTS;
		attr->max_io_size = RTRS_LARGE_SIZE;
	}
	return err;
}
EXPORT_SYMBOL_NS(rtrs_clt_query_large, "RTRS");
