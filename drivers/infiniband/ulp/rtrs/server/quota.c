// SPDX-License-Identifier: GPL-2.0
/*
 * The limits on what clients can make the server hold.
 *
 * A request is judged, and what it adds is counted, in one hold of
 * rtrs_srv_mutex. Counts fall in any context.
 *
 * Memory is counted from the connect request that will cost it, since mainline has no
 * way to hear a reason later. A path's connections count one by one as they come,
 * so that a single request cannot claim thousands.
 */
#include "../core/addr.h"
#include "request.h"

/* An entry of a queue: the adapter's, its completion's and our own. Drivers do not tell. */
#define RTRS_QUEUE_ENTRY_BYTES 256

bool rtrs_quota_admits_sess(struct rtrs_srv_policy *policy, struct rtrs_drop *why)
{
	int sessions = atomic_read(&policy->usage.sessions);

	return sessions < READ_ONCE(policy->max_sessions.value) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_SESSIONS, "%d reach max_sessions", sessions);
}

/* Judges one more path for a session that has @members. */
bool rtrs_quota_admits_member(struct rtrs_srv_sess *sess, unsigned int members,
			      struct rtrs_drop *why)
{
	return members < READ_ONCE(sess->policy->max_paths.value) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_PATHS, "the session's %u reach max_paths",
			   members);
}

/* A source may have no more than what is left for the others, so it cannot lock them out. */
static bool rtrs_quota_admits_handshake(struct rtrs_srv_policy *policy,
					const struct sockaddr_storage *from, struct rtrs_drop *why)
{
	struct rtrs_srv_path *path;
	unsigned int all, own = 0;

	spin_lock_irq(&policy->usage.lock);
	all = atomic_read(&policy->usage.handshakes);
	list_for_each_entry(path, &policy->usage.unfinished, quota.unfinished)
		own += rtrs_addr_equal(&path->core.client_addr, from);
	spin_unlock_irq(&policy->usage.lock);

	return all + own < READ_ONCE(policy->max_handshakes.value) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_HANDSHAKES,
			   "%u of %u unfinished are from this address; see max_handshakes",
			   own, all);
}

static bool rtrs_quota_admits_bytes(struct rtrs_srv_policy *policy, u64 bytes, bool optional,
				    struct rtrs_drop *why)
{
	u64 limit = (u64)READ_ONCE(policy->memory_limit_mb.value) * SZ_1M ?:
		    (u64)totalram_pages() * PAGE_SIZE / 2;

	/* What a path can do without must not take the room of one that is coming back. */
	if (optional)
		limit -= limit / 4;
	return atomic_long_read(&policy->usage.bytes) + bytes <= limit ||
	       rtrs_refuse(why, RTRS_REASON_MEMORY_LIMIT,
			   "%llu KiB more would exceed memory_limit_mb", bytes / SZ_1K);
}

static unsigned long rtrs_conn_bytes(const struct rtrs_srv_sess *sess, u32 cid)
{
	struct rtrs_conn_shape shape = sess->io->shape(sess, cid);

	return (shape.send_wrs + shape.recv_wrs) * RTRS_QUEUE_ENTRY_BYTES + RTRS_RING_SIZE +
	       sess->io->recv_bytes;
}

/* A path always gets one request beyond the pool's limit, and its client may enlarge that. */
static unsigned long rtrs_path_bytes(const struct rtrs_srv_sess *sess)
{
	return sess->io->path_bytes ? sess->io->path_bytes(sess) :
	       max((int)sess->chunk_size - sess->policy->max_chunk_size, 0);
}

bool rtrs_quota_admits_path(struct rtrs_srv_sess *sess, const struct sockaddr_storage *source,
			    u32 nr_conns, struct rtrs_drop *why)
{
	struct rtrs_srv_policy *policy = sess->policy;
	u64 bytes = rtrs_path_bytes(sess) + rtrs_conn_bytes(sess, 0) +
		    (u64)(nr_conns - 1) * rtrs_conn_bytes(sess, 1);

	if (nr_conns > READ_ONCE(policy->max_connections.value))
		return rtrs_refuse(why, RTRS_REASON_TOO_MANY_CONNECTIONS,
				   "the path's %u exceed max_connections", nr_conns);
	return rtrs_quota_admits_handshake(policy, source, why) &&
	       rtrs_quota_admits_bytes(policy, bytes, false, why);
}

/* Other paths may have taken the room that this one's first request found. */
bool rtrs_quota_admits_conn(const struct rtrs_path *path, u32 cid, struct rtrs_drop *why)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->sess);

	return rtrs_quota_admits_bytes(sess->policy, rtrs_conn_bytes(sess, cid),
				       path->on_demand && cid >= RTRS_FIRST_CONNS, why);
}

static void rtrs_quota_charge(struct rtrs_srv_path *path, long bytes)
{
	atomic_long_add(bytes, &path->quota.bytes);
	atomic_long_add(bytes, &rtrs_policy_of(path)->usage.bytes);
}

static void rtrs_quota_deadline(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, quota.deadline.work);

	if (rtrs_path_is_connecting(&path->core))
		rtrs_path_fail(&path->core, RTRS_REASON_HANDSHAKE_TIMEOUT, 0,
			       "not up within handshake_timeout_ms");
}

/* The path is about to begin connecting. The caller holds its session's lock. */
void rtrs_quota_path_begin(struct rtrs_srv_path *path)
{
	struct rtrs_srv_policy *policy = rtrs_policy_of(path);

	rtrs_quota_charge(path, rtrs_path_bytes(to_srv_sess(path->core.sess)));

	spin_lock(&policy->usage.lock);
	list_add(&path->quota.unfinished, &policy->usage.unfinished);
	atomic_inc(&policy->usage.handshakes);
	spin_unlock(&policy->usage.lock);

	INIT_DELAYED_WORK(&path->quota.deadline, rtrs_quota_deadline);
	queue_delayed_work(rtrs_srv_io_wq, &path->quota.deadline,
			   msecs_to_jiffies(READ_ONCE(policy->handshake_timeout_ms.value)));
}

/* A fetch connection has no buffers, and next to no queues. */
static long rtrs_quota_of_conn(struct rtrs_srv_conn *conn)
{
	return rtrs_conn_only_fetches(&conn->core) ?
	       0 : rtrs_conn_bytes(rtrs_srv_sess_of(conn), conn->core.cid);
}

void rtrs_quota_add_conn(struct rtrs_srv_conn *conn)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_quota_charge(to_srv_path(conn->core.path), rtrs_quota_of_conn(conn));
}

/* For one that goes before its path. */
void rtrs_quota_remove_conn(struct rtrs_srv_conn *conn)
{
	rtrs_quota_charge(to_srv_path(conn->core.path), -rtrs_quota_of_conn(conn));
}

/* The path has come up, or is gone. One that is refused has a task waiting until then. */
void rtrs_quota_handshake_over(struct rtrs_srv_path *path)
{
	struct rtrs_usage *usage = &rtrs_policy_of(path)->usage;

	guard(spinlock_irqsave)(&usage->lock);
	list_del(&path->quota.unfinished);
	atomic_dec(&usage->handshakes);
}

/* The path's connections have been destroyed. */
void rtrs_quota_path_end(struct rtrs_srv_path *path)
{
	if (!path->admitted)
		rtrs_quota_handshake_over(path);
	cancel_delayed_work_sync(&path->quota.deadline);
	atomic_long_sub(atomic_long_read(&path->quota.bytes), &rtrs_policy_of(path)->usage.bytes);
}
