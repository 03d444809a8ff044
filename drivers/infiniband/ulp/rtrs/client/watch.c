// SPDX-License-Identifier: GPL-2.0
/*
 * The watch over a session's paths: suspect first, drop later.
 *
 * It makes its rounds only while some connection owes an answer. One that has
 * requests and has been silent for a round is pinged, which tells a slow disk
 * from a dead link. If it stays silent its path is suspect, and new requests
 * avoid it; that costs nothing, and ends with the next message.
 *
 * Dropping the path is not free, so silence counts towards that only while the
 * same CPU's connection of another path answers. If both are its own, one CPU serves
 * them at each end, so a busy CPU mostly silences both; stall.c covers the rest. The last
 * path is left to the heartbeat.
 *
 * Connections are watched one by one, since a fabric may route each its own way.
 * In a protocol that pings only the control connection, that stands for all.
 *
 * A round runs under RCU, which keeps the connections of a path that is up.
 */
#include "request.h"
#include "watch.h"

/* A path that our own stall silences for longer than this is of no use either. */
#define RTRS_LONGEST_EXCUSE_MS 10000

/**
 * struct rtrs_round - a round of the watch
 * @sess: the session
 * @ms: the time that it accounts for
 * @busy: there have been requests since the last
 * @owed: an answer is still to come
 */
struct rtrs_round {
	struct rtrs_clt_sess *sess;
	u32 ms;
	bool busy;
	bool owed;
};

/* A round that is later than this has been kept from running, and saw nothing meanwhile. */
static u32 rtrs_longest_round_ms(const struct rtrs_clt_sess *sess)
{
	return 3 * rtrs_watch_interval_ms(&sess->watch);
}

/* Returns how many connections are watched as one. */
static u32 rtrs_watch_span(const struct rtrs_path *path)
{
	return rtrs_sess_has(path->sess, RTRS_PINGS_EACH_CONN) ? 1 : path->nr_conns;
}

/* Returns the next connection from *@cid on that stands for those which are watched as one. */
static struct rtrs_conn *rtrs_watch_next(struct rtrs_path *path, u32 *cid)
{
	struct rtrs_conn *conn = rtrs_next_conn(path, cid);

	return conn && !rtrs_conn_only_fetches(conn) ? conn : NULL;
}

#define rtrs_for_each_watched(path, cid, conn) \
	for ((cid) = 0; ((conn) = rtrs_watch_next(path, &(cid))); (cid) += rtrs_watch_span(path))

static struct rtrs_silence *rtrs_silence_of(struct rtrs_conn *conn)
{
	return &to_clt_conn(conn)->silence;
}

/* Returns @setting, or more if the path is so far away. */
static u32 rtrs_watch_limit(struct rtrs_path *path, const int *setting)
{
	return max_t(u32, READ_ONCE(*setting), rtrs_trip_due_ms(&path->heartbeat.trip));
}

static void rtrs_watch_ping(struct rtrs_round *round, struct rtrs_conn *conn)
{
	spin_lock_irq(&conn->lock);
	if (conn->pinged)
		rtrs_clt_conn_prod(conn);
	else
		rtrs_heartbeat_ping(conn);
	spin_unlock_irq(&conn->lock);
	round->owed = true;
}

/* Looks at the connections from @first on that are watched as one. */
static void rtrs_watch_listen(struct rtrs_round *round, struct rtrs_conn *first)
{
	struct rtrs_silence *silence = rtrs_silence_of(first);
	struct rtrs_path *path = first->path;
	bool requests = false, pinged = false;
	u32 i, heard = 0;

	/* The answer may be there, and the CPU that should handle it too busy. */
	if (silence->ms)
		rtrs_conn_poll(first);

	for (i = 0; i < rtrs_watch_span(path); i++) {
		struct rtrs_clt_conn *conn = to_clt_conn(i ? path->conns[i] : first);

		spin_lock_irq(&conn->core.lock);
		heard += rtrs_conn_heard(&conn->core);
		pinged |= !!conn->core.pinged;
		requests |= !!conn->nr_reqs;
		round->busy |= conn->used || conn->nr_reqs;
		conn->used = false;
		spin_unlock_irq(&conn->core.lock);
	}

	rtrs_silence_pass(silence, heard, pinged, round->ms);
	round->owed |= requests || pinged;
	if (requests && !silence->answered)
		rtrs_watch_ping(round, first);
}

/* Pings the other paths. Returns for how long their latest answers vouch. */
static u32 rtrs_watch_ask_others(struct rtrs_round *round, struct rtrs_conn *suspect)
{
	struct rtrs_conn *twin;
	struct rtrs_path *path;
	u32 vouched_ms = 0;

	rtrs_for_each_up_path(path, &round->sess->core) {
		if (path == suspect->path)
			continue;
		twin = !suspect->cid ? path->conns[0] :
		       &rtrs_clt_io_conn(to_clt_path(path), to_clt_conn(suspect)->cpu)->core;
		rtrs_watch_ping(round, twin);
		if (rtrs_silence_of(twin)->answered)
			vouched_ms = max(vouched_ms, rtrs_longest_round_ms(round->sess) +
						     rtrs_trip_due_ms(&path->heartbeat.trip));
	}
	return vouched_ms;
}

/* Returns whether the connection is suspect. */
static bool rtrs_watch_judge(struct rtrs_round *round, struct rtrs_conn *conn)
{
	struct rtrs_silence *silence = rtrs_silence_of(conn);
	struct rtrs_watch *watch = &round->sess->watch;
	struct rtrs_path *path = conn->path;
	u32 vouched_ms, cid = conn->cid;

	if (silence->ms < rtrs_watch_limit(path, &watch->suspect_timeout_ms))
		return false;
	/* The heartbeat would go on hearing the path's other connections. */
	if (cid && silence->ms >= READ_ONCE(path->sess->heartbeat_timeout_ms))
		rtrs_path_fail(path, RTRS_REASON_HEARTBEAT_TIMEOUT, 0,
			       "connection %u was silent for %u ms", cid, silence->ms);
	if (!rtrs_clt_may_resend(round->sess))
		return true;

	vouched_ms = rtrs_watch_ask_others(round, conn);
	if (READ_ONCE(path->sess->nr_up) > 1 && silence->ms < RTRS_LONGEST_EXCUSE_MS &&
	    rtrs_stall_check())
		return true;

	rtrs_silence_weigh(silence, vouched_ms, round->ms);
	if (silence->against_ms >= rtrs_watch_limit(path, &watch->failover_timeout_ms))
		rtrs_path_fail(path, RTRS_REASON_UNRESPONSIVE, 0,
			       "connection %u was silent for %u ms, while another path answered",
			       cid, silence->ms);
	return true;
}

static void rtrs_watch_judge_path(struct rtrs_round *round, struct rtrs_path *path)
{
	struct rtrs_conn *conn;
	bool suspect = false;
	u32 cid;

	rtrs_for_each_watched(path, cid, conn)
		suspect |= rtrs_watch_judge(round, conn);
	rtrs_path_set_suspect(path, suspect);
	if (suspect) {
		spin_lock_irq(&path->sess->lock);
		rtrs_reconnect_review_holds(path->sess);
		if (!rtrs_some_path_works(path->sess))
			rtrs_clt_hint(round->sess, RTRS_CLT_HINT_STATUS);
		spin_unlock_irq(&path->sess->lock);
	}
}

static void rtrs_watch_measure(struct rtrs_round *round)
{
	struct rtrs_watch *watch = &round->sess->watch;
	struct rtrs_path *path;

	if (!round->busy || READ_ONCE(round->sess->core.nr_up) < 2 ||
	    jiffies - watch->last_measured <
	    msecs_to_jiffies(RTRS_WATCH_ROUNDS * rtrs_watch_interval_ms(watch)))
		return;

	watch->last_measured = jiffies;
	rtrs_for_each_up_path(path, &round->sess->core)
		rtrs_watch_ping(round, path->conns[0]);
}

void rtrs_watch_round(struct work_struct *work)
{
	struct rtrs_clt_sess *sess = container_of(work, struct rtrs_clt_sess, watch.work.work);
	struct rtrs_round round = { .sess = sess };
	unsigned long now = jiffies;
	struct rtrs_conn *conn;
	struct rtrs_path *path;
	u32 cid;

	round.ms = min(jiffies_to_msecs(now - sess->watch.last_round), rtrs_longest_round_ms(sess));
	sess->watch.last_round = now;
	rtrs_stall_note(READ_ONCE(sess->watch.work.timer.expires));

	rcu_read_lock();
	rtrs_for_each_up_path(path, &sess->core)
		rtrs_for_each_watched(path, cid, conn)
			rtrs_watch_listen(&round, conn);
	rtrs_for_each_up_path(path, &sess->core)
		rtrs_watch_judge_path(&round, path);
	rtrs_watch_measure(&round);
	rcu_read_unlock();

	if (round.owed)
		rtrs_watch_arm(&sess->watch);
}
