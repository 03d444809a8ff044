// SPDX-License-Identifier: GPL-2.0
/*
 * Which paths belong in a server's session.
 *
 * A path finds its session by UUID, before it has proved anything. It has an
 * effect on the others only as a member: it then replaces its own earlier
 * attempt, and counts towards the limit.
 *
 * Without keys the UUIDs are all the proof there is, so a path is a member from
 * its connect request on. A session that has an identity is guarded, and so is
 * any while keys are required. There a path becomes a member when its hello has
 * been admitted, and until then it can only use up its own handshake.
 *
 * Either way, a pair of addresses belongs to the first path whose hello is
 * admitted. A connect request can arrive after its client has given up and removed
 * the path, and what it leaves here must not keep that path from being added again.
 *
 * All of this is under rtrs_srv_mutex.
 */
#include "../core/addr.h"
#include "access.h"
#include "members.h"

bool rtrs_srv_sess_is_guarded(struct rtrs_srv_sess *sess)
{
	return *sess->identity || rtrs_access_requires_auth(sess->policy);
}

static bool rtrs_path_has_ends(const struct rtrs_path *path, const struct rtrs_attempt *attempt)
{
	return rtrs_addr_equal(&path->client_addr, attempt->client) &&
	       rtrs_addr_equal(&path->server_addr, attempt->server);
}

/* Returns the active path that is this very attempt, or NULL. */
struct rtrs_srv_path *rtrs_srv_find_attempt(struct rtrs_srv_sess *sess,
					    const struct rtrs_attempt *attempt)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (rtrs_srv_path_active(path) && uuid_equal(&path->core.uuid, attempt->uuid) &&
		    path->core.recon_cnt == attempt->recon_cnt &&
		    rtrs_path_has_ends(&path->core, attempt))
			return path;
	return NULL;
}

static bool rtrs_srv_ends_free(struct rtrs_srv_sess *sess, const struct rtrs_attempt *attempt,
			       struct rtrs_drop *why)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (path->enrolled && rtrs_srv_path_active(path) &&
		    !uuid_equal(&path->core.uuid, attempt->uuid) &&
		    rtrs_path_has_ends(&path->core, attempt))
			return rtrs_refuse(why, RTRS_REASON_DUPLICATE_PATH,
					   "the session has a path with these addresses");
	return true;
}

/* Returns whether @attempt may be a member, and if so has closed its predecessor. */
bool rtrs_srv_make_room(struct rtrs_srv_sess *sess, const struct rtrs_attempt *attempt,
			struct rtrs_drop *why)
{
	struct rtrs_srv_path *path, *earlier = NULL;
	unsigned int others = 0;

	list_for_each_entry(path, &sess->core.paths, core.node) {
		if (!path->member || !rtrs_srv_path_active(path))
			continue;
		/* Of those with its addresses only one can come up, so they count as one. */
		if (uuid_equal(&path->core.uuid, attempt->uuid))
			earlier = path;
		else if (!rtrs_path_has_ends(&path->core, attempt))
			others++;
	}

	if (earlier && (s16)(attempt->recon_cnt - earlier->core.recon_cnt) <= 0)
		return rtrs_refuse(why, RTRS_REASON_STALE_ATTEMPT,
				   "a later attempt of the path has come");
	if (!rtrs_srv_ends_free(sess, attempt, why))
		return false;
	/* A path keeps its place within the limit for as long as it keeps its addresses. */
	if ((!earlier || !rtrs_path_has_ends(&earlier->core, attempt)) &&
	    !rtrs_quota_admits_member(sess, others, why))
		return false;
	if (earlier)
		rtrs_path_close(&earlier->core, RTRS_REASON_REPLACED,
				"its client has connected it anew");
	return true;
}

static bool rtrs_srv_owns(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);

	if (*sess->identity && strcmp(sess->identity, path->auth.identity))
		return rtrs_refuse(why, RTRS_REASON_WRONG_IDENTITY, "the session belongs to %s",
				   sess->identity);
	/* A client with a key that means to begin a session must not land in a stranger's. */
	if (path->founder && *path->auth.identity && sess->core.label && !*sess->identity)
		return rtrs_refuse(why, RTRS_REASON_WRONG_IDENTITY,
				   "the session was begun without a key");
	/* The allow list has judged the hello's name, and that alone. */
	if (sess->core.label && strcmp(sess->core.name, path->hello.name))
		return rtrs_refuse(why, RTRS_REASON_WRONG_IDENTITY, "the session has another name");
	return true;
}

static bool rtrs_srv_make_member(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_sess *sess = to_srv_sess(path->core.sess);
	struct rtrs_path *core = &path->core;
	struct rtrs_attempt attempt = {
		&core->uuid, core->recon_cnt, &core->client_addr, &core->server_addr
	};

	if (path->member)
		return rtrs_srv_ends_free(sess, &attempt, why);
	path->member = rtrs_srv_make_room(sess, &attempt, why);
	return path->member;
}

/* The first hello names the session. */
static bool rtrs_srv_name_sess(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_sess *sess = path->core.sess;

	if (!sess->label) {
		if (rtrs_sess_set_name(sess, path->hello.name))
			return rtrs_refuse(why, RTRS_REASON_NO_RESOURCES,
					   "cannot set up the session's name");
		rtrs_sess_set_hostname(sess, path->hello.hostname);
		to_srv_sess(sess)->client_id = path->hello.client_id;
	}
	WRITE_ONCE(path->core.who.sess, sess->label);
	return true;
}

/*
 * A session gets an identity once all its paths have proved the same one. That is
 * at its first path, unless it began without a key and has reconnected since.
 */
static void rtrs_srv_identify(struct rtrs_srv_sess *sess, const char *identity)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (path->enrolled && rtrs_srv_path_active(path) &&
		    strcmp(path->auth.identity, identity))
			return;

	spin_lock_irq(&sess->core.lock);
	strscpy(sess->identity, identity, sizeof(sess->identity));
	spin_unlock_irq(&sess->core.lock);
}

/* Takes in a path whose hello has been admitted, if the session is its client's. */
bool rtrs_srv_enrol(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	path->enrolled = rtrs_srv_owns(path, why) && rtrs_srv_make_member(path, why) &&
			 rtrs_srv_name_sess(path, why);
	if (path->enrolled)
		rtrs_srv_identify(to_srv_sess(path->core.sess), path->auth.identity);
	return path->enrolled;
}
