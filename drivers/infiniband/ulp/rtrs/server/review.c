// SPDX-License-Identifier: GPL-2.0
/*
 * Putting out the sessions whose rule or key has gone.
 *
 * Rules are reviewed when the list is written. Keys are reviewed every second while
 * any session has used one, since a key can be unlinked or expire without a word to
 * its type.
 *
 * A path that has lost its right is dropped. A session ends if no path of it could
 * come back. All of this is under rtrs_srv_mutex.
 */
#include "access.h"
#include "lifecycle.h"

#define RTRS_REVIEW_INTERVAL HZ

static bool rtrs_rules_admit(struct rtrs_srv_sess *sess, const struct sockaddr_storage *source,
			     const char *identity)
{
	struct rtrs_applicant who = { source, sess->core.name, identity };

	return rtrs_access_consult(sess->policy, &who) == RTRS_REASON_NONE;
}

static bool rtrs_rules_admit_path(struct rtrs_srv_path *path)
{
	return rtrs_rules_admit(to_srv_sess(path->core.sess), &path->core.client_addr,
				path->auth.identity);
}

static bool rtrs_rules_admit_sess(struct rtrs_srv_sess *sess)
{
	struct rtrs_source *source;
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (path->enrolled && rtrs_srv_path_active(path) && rtrs_rules_admit_path(path))
			return true;
	rtrs_for_each_source(source, sess)
		if (rtrs_rules_admit(sess, &source->addr, sess->identity))
			return true;
	return false;
}

static void rtrs_review_sess_rules(struct rtrs_srv_sess *sess)
{
	static const char detail[] = "the allow list no longer has it";
	struct rtrs_srv_path *path;

	/* Its first hello is still to be judged. */
	if (!sess->core.label)
		return;
	if (!rtrs_rules_admit_sess(sess))
		rtrs_srv_sess_end(sess, rtrs_because(RTRS_REASON_REVOKED, detail));
	list_for_each_entry(path, &sess->core.paths, core.node)
		if (path->enrolled && !rtrs_rules_admit_path(path))
			rtrs_path_close(&path->core, RTRS_REASON_REVOKED, detail);
}

/* When this returns, no further request of a path that has lost its rule begins to run. */
void rtrs_review_rules(void)
{
	rtrs_srv_visit_sessions(rtrs_review_sess_rules);
}

static bool rtrs_path_is_welcome(struct rtrs_srv_path *path)
{
	return path->enrolled && rtrs_path_is_up(&path->core) && READ_ONCE(path->welcomed);
}

/* A key is found quickly by its name, but by its identity only in a search of them all. */
static bool rtrs_sess_has_key(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_path *path;

	list_for_each_entry(path, &sess->core.paths, core.node)
		if (rtrs_path_is_welcome(path) && rtrs_srv_proof_stands(path))
			return true;
	return rtrs_identity_has_key(&sess->policy->keyring, sess->identity);
}

static void rtrs_review_sess_keys(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_path *path;
	struct rtrs_drop why;

	if (*sess->identity) {
		rtrs_review_keys_later();
		if (!rtrs_sess_has_key(sess))
			rtrs_srv_sess_end(sess, rtrs_because(RTRS_REASON_REVOKED,
							     "its key has gone"));
	}
	list_for_each_entry(path, &sess->core.paths, core.node) {
		if (!path->enrolled || !*path->auth.identity)
			continue;
		rtrs_review_keys_later();
		if (rtrs_path_is_welcome(path) && !rtrs_srv_auth_renew(path, &why))
			rtrs_srv_sess_end(sess, rtrs_because(RTRS_REASON_REVOKED, why.detail));
	}
}

static void rtrs_review_keys(struct work_struct *work)
{
	rtrs_srv_visit_sessions(rtrs_review_sess_keys);
}

static DECLARE_DELAYED_WORK(rtrs_review_work, rtrs_review_keys);

void rtrs_review_keys_later(void)
{
	queue_delayed_work(rtrs_srv_release_wq, &rtrs_review_work, RTRS_REVIEW_INTERVAL);
}

/* No session is left. */
void rtrs_review_exit(void)
{
	cancel_delayed_work_sync(&rtrs_review_work);
}
