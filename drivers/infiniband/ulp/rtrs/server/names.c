// SPDX-License-Identifier: GPL-2.0
/*
 * Which session has a name.
 *
 * A name has one holder, until that holder's connections have drained, its
 * requests have been answered and the user has heard DISCONNECTED. A successor
 * waits for this in its handshake, which is what keeps a request of an old
 * incarnation from running after, or beside, one of the new.
 *
 * A newcomer ends the holder at once if it is the same client in a later epoch.
 * A client that has restarted cannot show that. It must come from an address
 * that the holder has, and the holder must then fail to answer a ping.
 *
 * A holder that has an identity yields only to that identity. A key is no substitute
 * for the address: a cloned machine has the key too. If the user shares names, each
 * identity has its own, so that no tenant can keep another out.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "../core/addr.h"
#include "lifecycle.h"
#include "members.h"

#define RTRS_NAME_TABLE_BITS	8
/* What a holder has to answer in, beyond its round trip. */
#define RTRS_PROBE_TIMEOUT_MS	1000
#define RTRS_PROBE_INTERVAL	(HZ / 20)

/**
 * struct rtrs_claim - a path's request for its session's name
 * @path: the path
 * @holder_id: the core's id of the session that is being probed, or 0
 * @since: when that began
 */
struct rtrs_claim {
	struct rtrs_path *path;
	u32 holder_id;
	ktime_t since;
};

static DEFINE_HASHTABLE(rtrs_by_name, RTRS_NAME_TABLE_BITS);

static u32 rtrs_name_hash(const char *name)
{
	return jhash(name, strlen(name), 0);
}

static bool rtrs_srv_may_share_name(struct rtrs_srv_sess *sess, struct rtrs_srv_sess *other)
{
	return sess->ctx->options.shares_names && *sess->identity && *other->identity &&
	       strcmp(sess->identity, other->identity);
}

/* Returns the holder that stands in the way of @sess, or NULL if it now has its name. */
static struct rtrs_srv_sess *rtrs_srv_take_free_name(struct rtrs_srv_sess *sess)
{
	const char *name = sess->core.name;
	struct rtrs_srv_sess *other;
	bool shared = false;

	if (hash_hashed(&sess->by_name))
		return NULL;
	hash_for_each_possible(rtrs_by_name, other, by_name, rtrs_name_hash(name)) {
		if (strcmp(other->core.name, name))
			continue;
		if (!rtrs_srv_may_share_name(sess, other))
			return other;
		shared |= !strcmp(dev_name(&other->core.dev), name);
	}
	/* No name has a dot. If this fails, so does the publishing of the directory. */
	if (shared)
		dev_set_name(&sess->core.dev, "%.*s.%s", RTRS_NAME_SIZE - RTRS_KEY_NAME_SIZE - 1,
			     name, sess->identity);
	hash_add(rtrs_by_name, &sess->by_name, rtrs_name_hash(name));
	return NULL;
}

static bool rtrs_srv_has_source(struct rtrs_srv_sess *sess, const struct rtrs_path *path)
{
	struct rtrs_source *source;

	rtrs_for_each_source(source, sess)
		if (rtrs_addr_equal(&source->addr, &path->client_addr))
			return true;
	return false;
}

/* An address that a path has left is forgotten, since another machine may get it next. */
static void rtrs_srv_note_source(struct rtrs_srv_sess *sess, const struct rtrs_path *path)
{
	struct rtrs_source *source;

	rtrs_for_each_source(source, sess) {
		if (uuid_equal(&source->path, &path->uuid)) {
			source->addr = path->client_addr;
			return;
		}
	}
	sess->sources[sess->nr_sources++ % RTRS_NR_SOURCES] =
		(struct rtrs_source){ path->uuid, path->client_addr };
}

/* Returns -EEXIST if the path has answered, -EINPROGRESS if it still may, or 0. */
static int rtrs_srv_probe_path(struct rtrs_path *path, const struct rtrs_claim *claim, bool first)
{
	u32 limit_ms = RTRS_PROBE_TIMEOUT_MS + rtrs_trip_due_ms(&path->heartbeat.trip);
	struct rtrs_conn *control = path->conns[0];
	bool answered;

	spin_lock_irq(&control->lock);
	if (first)
		rtrs_heartbeat_ping(control);
	answered = !first && (!control->pinged || ktime_after(control->pinged, claim->since));
	spin_unlock_irq(&control->lock);

	if (answered)
		return -EEXIST;
	return first || ktime_ms_delta(ktime_get(), claim->since) < limit_ms ? -EINPROGRESS : 0;
}

/* The same for all paths of @holder. One that has none up is waiting to resume. */
static int rtrs_srv_probe(struct rtrs_srv_sess *holder, struct rtrs_claim *claim)
{
	bool first = claim->holder_id != holder->core.id;
	struct rtrs_path *path;
	int verdict = 0;

	list_for_each_entry(path, &holder->core.paths, node)
		if (verdict != -EEXIST && rtrs_path_is_up(path))
			verdict = rtrs_srv_probe_path(path, claim, first) ?: verdict;

	if (first) {
		claim->holder_id = holder->core.id;
		claim->since = ktime_get();
	}
	return verdict;
}

/* Returns 0 if the claim beats @holder, -EINPROGRESS if that is not yet known, or a refusal. */
static int rtrs_srv_challenge(struct rtrs_srv_sess *holder, struct rtrs_claim *claim)
{
	struct rtrs_srv_sess *sess = to_srv_sess(claim->path->sess);

	if (*holder->identity && strcmp(holder->identity, sess->identity))
		return -EEXIST;
	if (!uuid_is_null(&sess->client_id) && uuid_equal(&sess->client_id, &holder->client_id))
		return sess->epoch > holder->epoch ? 0 : -ESTALE;
	return rtrs_srv_has_source(holder, claim->path) ? rtrs_srv_probe(holder, claim) : -EEXIST;
}

/* Returns 0 if the session has its name, -EAGAIN if the holder is on its way out, or as above. */
static int rtrs_srv_contest_name(struct rtrs_claim *claim)
{
	struct rtrs_srv_sess *sess = to_srv_sess(claim->path->sess);
	struct rtrs_srv_sess *holder = rtrs_srv_take_free_name(sess);
	int err;

	if (!holder)
		return 0;
	if (rtrs_sess_is(&holder->core, CLOSED))
		return -EAGAIN;

	err = rtrs_srv_challenge(holder, claim);
	if (!err)
		rtrs_srv_sess_end(holder, rtrs_because(RTRS_REASON_SUPERSEDED,
						       "its client has begun anew"));
	return err ?: -EAGAIN;
}

static int rtrs_srv_try_name(struct rtrs_claim *claim)
{
	struct rtrs_srv_sess *sess = to_srv_sess(claim->path->sess);
	int err;

	guard(mutex)(&rtrs_srv_mutex);
	err = rtrs_sess_is(&sess->core, CLOSED) ? -ECONNABORTED : rtrs_srv_contest_name(claim);
	if (!err)
		rtrs_srv_note_source(sess, claim->path);
	return err;
}

/*
 * Gets the session of @path its name, and waits for an earlier holder to go.
 * Returns 0, -EEXIST if another client has the name, -ESTALE if a later
 * incarnation has it, or -ECONNABORTED if the path or the session is lost.
 */
int rtrs_srv_claim_name(struct rtrs_path *path)
{
	struct rtrs_claim claim = { .path = path };

	while (rtrs_path_is_connecting(path)) {
		unsigned int seen = rtrs_srv_changes();
		int err = rtrs_srv_try_name(&claim);

		if (err == -EINPROGRESS) {
			wait_event_idle_timeout(path->wait, !rtrs_path_is_connecting(path),
						RTRS_PROBE_INTERVAL);
		} else if (err == -EAGAIN) {
			rtrs_path_step(path, "waiting for the name's last holder to finish");
			rtrs_srv_await_change(path, seen);
		} else {
			return err;
		}
	}
	return -ECONNABORTED;
}
