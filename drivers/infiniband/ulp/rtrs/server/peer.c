// SPDX-License-Identifier: GPL-2.0
/* What the user can learn of a session's client, and tell it. */
#include "access.h"

static_assert(sizeof_field(struct rtrs_srv_peer, identity) == RTRS_KEY_NAME_SIZE);
static_assert(sizeof_field(struct rtrs_srv_peer, directory) == RTRS_NAME_SIZE);

/**
 * rtrs_srv_get_peer() - get who has a session
 * @sess: the session
 * @peer: where to put that. A session without an identity may get one later.
 *
 * Context: A task.
 */
void rtrs_srv_get_peer(struct rtrs_srv_sess *sess, struct rtrs_srv_peer *peer)
{
	strscpy(peer->directory, dev_name(&sess->core.dev), sizeof(peer->directory));
	guard(spinlock_irq)(&sess->core.lock);
	strscpy(peer->identity, sess->identity, sizeof(peer->identity));
}
EXPORT_SYMBOL_NS(rtrs_srv_get_peer, "RTRS");

/**
 * rtrs_srv_comes_from() - ask whether a session's client has an address
 * @sess: the session
 * @source: a text that rtrs_source_check() has passed
 *
 * Context: Sleeps.
 * Return: whether one of the session's paths last came up from there.
 */
bool rtrs_srv_comes_from(struct rtrs_srv_sess *sess, const char *source)
{
	struct rtrs_source *known;

	guard(mutex)(&rtrs_srv_mutex);
	rtrs_for_each_source(known, sess)
		if (rtrs_source_has(source, &known->addr))
			return true;
	return false;
}
EXPORT_SYMBOL_NS(rtrs_srv_comes_from, "RTRS");

static bool rtrs_name_has_identity(struct rtrs_srv_sess *sess)
{
	size_t len = str_has_prefix(sess->core.name, sess->identity);

	return len && (!sess->core.name[len] ||
		       (sess->core.name[len] == '@' &&
			!rtrs_identity_has_key(&sess->policy->keyring, sess->core.name)));
}

/**
 * rtrs_srv_owns_name() - ask whether a session's name can be trusted
 * @sess: the session
 *
 * A client chooses its session's name. That is its own if it is its identity, or begins with
 * that and "@"; if an allow rule has it by name; or if no other identity has a key.
 *
 * Context: Sleeps.
 * Return: whether it is.
 */
bool rtrs_srv_owns_name(struct rtrs_srv_sess *sess)
{
	struct rtrs_applicant who = {
		.name = sess->core.name, .identity = sess->identity, .by_name = true
	};
	struct rtrs_source *known;

	guard(mutex)(&rtrs_srv_mutex);
	rtrs_for_each_source(known, sess) {
		who.source = &known->addr;
		if (!rtrs_access_consult(sess->policy, &who))
			return true;
	}
	return rtrs_name_has_identity(sess) ||
	       !rtrs_others_have_keys(&sess->policy->keyring, sess->identity);
}
EXPORT_SYMBOL_NS(rtrs_srv_owns_name, "RTRS");

/* The caller holds rtrs_srv_mutex. A connection that is stopped sends nothing. */
static void rtrs_srv_tell_news(struct rtrs_srv_path *path)
{
	if (READ_ONCE(path->welcomed))
		rtrs_conn_send_notice(path->core.conns[0]);
}

/**
 * rtrs_srv_send_news() - give the client's user %RTRS_CLT_HINT_NEWS, so that it asks
 * @sess: the session
 *
 * Several calls may give one hint, and one call several. A session that is resuming gives it
 * when it has resumed. It may wait for the next heartbeat.
 *
 * Context: Sleeps.
 */
void rtrs_srv_send_news(struct rtrs_srv_sess *sess)
{
	struct rtrs_srv_path *path;

	guard(mutex)(&rtrs_srv_mutex);
	WRITE_ONCE(sess->core.has_news, true);
	list_for_each_entry(path, &sess->core.paths, core.node)
		if (rtrs_path_is_up(&path->core))
			rtrs_srv_tell_news(path);
}
EXPORT_SYMBOL_NS(rtrs_srv_send_news, "RTRS");

/* A path has been welcomed. The last news may have been lost with another. */
void rtrs_srv_repeat_news(struct rtrs_srv_path *path)
{
	guard(mutex)(&rtrs_srv_mutex);
	if (path->core.sess->has_news)
		rtrs_srv_tell_news(path);
}
