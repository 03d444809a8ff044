// SPDX-License-Identifier: GPL-2.0
/*
 * The limits on what clients can make the server hold.
 *
 * A request is judged, and what it adds is counted, in one hold of
 * rtrs_srv_mutex. Counts fall in any context.
 *
 * Memory is counted from the connect request that will cost it, since v2.0 has no
 * way to give a reason later. A path's connections count one by one as they come,
 * so that a single request cannot claim thousands.
 */
#include <linux/module.h>

#include "../core/addr.h"
#include "../core/setting.h"
#include "request.h"

/* An entry of a queue: the adapter's, its completion's and our own. Drivers do not tell. */
#define RTRS_QUEUE_ENTRY_BYTES 256

RTRS_PARAMETER(max_sessions, 4096, .min = 1, .max = INT_MAX);
MODULE_PARM_DESC(max_sessions, "Sessions in all (default 4096)");
RTRS_PARAMETER(max_paths, RTRS_MAX_PATHS, .min = 1, .max = RTRS_MAX_PATHS);
MODULE_PARM_DESC(max_paths, "Paths in a session (default 128)");
RTRS_PARAMETER(max_connections, RTRS_MAX_CONNS, .min = 2, .max = RTRS_MAX_CONNS);
MODULE_PARM_DESC(max_connections, "Connections in a path (default 4096)");
RTRS_PARAMETER(max_handshakes, 1024, .min = 1, .max = U16_MAX);
MODULE_PARM_DESC(max_handshakes, "Paths that are connecting at once (default 1024)");
RTRS_PARAMETER(handshake_timeout_ms, 60000, .min = 100, .max = RTRS_MAX_TIMEOUT_MS);
MODULE_PARM_DESC(handshake_timeout_ms, "Time for a path to come up (default 60000)");
RTRS_PARAMETER(memory_limit_mb, 0, .max = INT_MAX);
MODULE_PARM_DESC(memory_limit_mb, "MiB for connections and v2 chunks (default 0: half of RAM)");

struct rtrs_usage rtrs_srv_usage;

static DEFINE_SPINLOCK(rtrs_unfinished_lock);
static LIST_HEAD(rtrs_unfinished);

bool rtrs_quota_admits_sess(struct rtrs_drop *why)
{
	int sessions = atomic_read(&rtrs_srv_usage.sessions);

	return sessions < rtrs_parameter(max_sessions) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_SESSIONS, "%d reach max_sessions", sessions);
}

/* Judges one more path for a session that has @members. */
bool rtrs_quota_admits_member(unsigned int members, struct rtrs_drop *why)
{
	return members < rtrs_parameter(max_paths) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_PATHS, "the session's %u reach max_paths",
			   members);
}

/* A source may have no more than what is left for the others, so it cannot lock them out. */
static bool rtrs_quota_admits_handshake(const struct sockaddr_storage *source,
					struct rtrs_drop *why)
{
	struct rtrs_srv_path *path;
	unsigned int all, own = 0;

	spin_lock_irq(&rtrs_unfinished_lock);
	all = atomic_read(&rtrs_srv_usage.handshakes);
	list_for_each_entry(path, &rtrs_unfinished, quota.unfinished)
		own += rtrs_addr_equal(&path->core.client_addr, source);
	spin_unlock_irq(&rtrs_unfinished_lock);

	return all + own < rtrs_parameter(max_handshakes) ||
	       rtrs_refuse(why, RTRS_REASON_TOO_MANY_HANDSHAKES,
			   "%u of %u unfinished are from this address; see max_handshakes",
			   own, all);
}

static bool rtrs_quota_admits_bytes(u64 bytes, struct rtrs_drop *why)
{
	u64 limit = (u64)rtrs_parameter(memory_limit_mb) * SZ_1M ?:
		    (u64)totalram_pages() * PAGE_SIZE / 2;

	return atomic_long_read(&rtrs_srv_usage.bytes) + bytes <= limit ||
	       rtrs_refuse(why, RTRS_REASON_MEMORY_LIMIT,
			   "%llu KiB more would exceed memory_limit_mb", bytes / SZ_1K);
}

static unsigned long rtrs_conn_bytes(const struct rtrs_srv_io *io, u32 cid)
{
	struct rtrs_conn_shape shape = io->shape(cid);

	return (shape.send_wrs + shape.recv_wrs) * RTRS_QUEUE_ENTRY_BYTES + RTRS_RING_SIZE +
	       io->recv_bytes;
}

/* A path always gets one request beyond the pool's limit, and its client may enlarge that. */
static unsigned long rtrs_path_bytes(const struct rtrs_srv_sess *sess)
{
	return sess->io->path_bytes ? sess->io->path_bytes(sess) :
				      sess->chunk_size - rtrs_srv_params.max_chunk_size;
}

bool rtrs_quota_admits_path(const struct rtrs_srv_sess *sess, const struct sockaddr_storage *source,
			    u32 nr_conns, struct rtrs_drop *why)
{
	u64 bytes = rtrs_path_bytes(sess) + rtrs_conn_bytes(sess->io, 0) +
		    (u64)(nr_conns - 1) * rtrs_conn_bytes(sess->io, 1);

	if (nr_conns > rtrs_parameter(max_connections))
		return rtrs_refuse(why, RTRS_REASON_TOO_MANY_CONNECTIONS,
				   "the path's %u exceed max_connections", nr_conns);
	return rtrs_quota_admits_handshake(source, why) && rtrs_quota_admits_bytes(bytes, why);
}

/* Other paths may have taken the room that this one's first request found. */
bool rtrs_quota_admits_conn(const struct rtrs_srv_io *io, u32 cid, struct rtrs_drop *why)
{
	return rtrs_quota_admits_bytes(rtrs_conn_bytes(io, cid), why);
}

static void rtrs_quota_charge(struct rtrs_srv_path *path, unsigned long bytes)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	path->quota.bytes += bytes;
	atomic_long_add(bytes, &rtrs_srv_usage.bytes);
}

static void rtrs_quota_deadline(struct work_struct *work)
{
	struct rtrs_srv_path *path = container_of(work, struct rtrs_srv_path, quota.deadline.work);

	if (rtrs_path_is_connecting(&path->core))
		rtrs_path_fail(&path->core, RTRS_REASON_HANDSHAKE_TIMEOUT, 0,
			       "not up within handshake_timeout_ms");
}

/* The path is about to begin connecting. */
void rtrs_quota_path_begin(struct rtrs_srv_path *path)
{
	rtrs_quota_charge(path, rtrs_path_bytes(to_srv_sess(path->core.sess)));

	spin_lock_irq(&rtrs_unfinished_lock);
	list_add(&path->quota.unfinished, &rtrs_unfinished);
	atomic_inc(&rtrs_srv_usage.handshakes);
	spin_unlock_irq(&rtrs_unfinished_lock);

	INIT_DELAYED_WORK(&path->quota.deadline, rtrs_quota_deadline);
	queue_delayed_work(rtrs_srv_io_wq, &path->quota.deadline,
			   msecs_to_jiffies(rtrs_parameter(handshake_timeout_ms)));
}

void rtrs_quota_add_conn(struct rtrs_srv_path *path, u32 cid)
{
	/* A fetch connection has no buffers, and next to no queues. */
	if (cid < path->core.nr_conns)
		rtrs_quota_charge(path, rtrs_conn_bytes(to_srv_sess(path->core.sess)->io, cid));
}

/* The path has come up, or been dropped before that. Any context. */
void rtrs_quota_handshake_over(struct rtrs_srv_path *path)
{
	unsigned long flags;

	spin_lock_irqsave(&rtrs_unfinished_lock, flags);
	list_del(&path->quota.unfinished);
	atomic_dec(&rtrs_srv_usage.handshakes);
	spin_unlock_irqrestore(&rtrs_unfinished_lock, flags);
}

/* The path's connections have been destroyed. */
void rtrs_quota_path_end(struct rtrs_srv_path *path)
{
	cancel_delayed_work_sync(&path->quota.deadline);
	atomic_long_sub(path->quota.bytes, &rtrs_srv_usage.bytes);
}
