// SPDX-License-Identifier: GPL-2.0
/*
 * Whom the server lets in.
 *
 * A connect request shows only an address and a protocol, and is judged by those
 * before anything is allocated for it. The rest is judged with the hello, before
 * the path has any effect on a session. review.c judges it again when the
 * rules or the keys change.
 *
 * A server that has neither a rule nor a key admits nobody.
 */
#include <rdma/ib_sa.h>

#include "../core/addr.h"
#include "../core/text.h"
#include "access.h"

static bool rtrs_access_has_rules(struct rtrs_srv_policy *policy)
{
	guard(mutex)(&policy->allow.lock);
	return !rtrs_allow_is_unset(policy->allow.text);
}

/* The loss of its last key must not open a server, so it counts until auto is written. */
bool rtrs_access_requires_auth(struct rtrs_srv_policy *policy)
{
	int wanted = READ_ONCE(policy->require_auth);

	return (wanted == RTRS_AUTO ? rtrs_keyring_was_used(&policy->keyring) : wanted) ||
	       !rtrs_access_has_rules(policy);
}

/* "none" is how its last key leaves a server. A missing rule is not what is wrong then. */
static bool rtrs_access_is_configured(struct rtrs_srv_policy *policy)
{
	guard(mutex)(&policy->allow.lock);
	if (rtrs_rules_none(policy->allow.text))
		return !rtrs_keyring_is_empty(&policy->keyring);
	return !rtrs_allow_is_unset(policy->allow.text) || rtrs_keyring_was_used(&policy->keyring);
}

/* The server is about to listen. */
void rtrs_access_announce(struct rtrs_srv_policy *policy)
{
	if (!rtrs_access_is_configured(policy))
		pr_notice_once("rtrs: the server admits nobody until it has a key, or a rule in its parameter allow; allow=any admits all\n");
}

/* Returns why no rule lets @who in, or no reason. */
enum rtrs_reason rtrs_access_consult(struct rtrs_srv_policy *policy,
				     const struct rtrs_applicant *who)
{
	guard(mutex)(&policy->allow.lock);
	return rtrs_allow_judge(policy->allow.text, who);
}

static bool rtrs_access_admits_ends(struct rtrs_srv_policy *policy,
				    const struct sockaddr_storage *source,
				    const struct sockaddr_storage *ours, struct rtrs_drop *why)
{
	struct rtrs_applicant who = { .source = source };

	if (READ_ONCE(policy->closed.value))
		return rtrs_refuse(why, RTRS_REASON_SERVER_CLOSED, "the parameter closed is set");
	if (!rtrs_access_is_configured(policy))
		return rtrs_refuse(why, RTRS_REASON_NOT_CONFIGURED,
				   "the server has no rule or key");
	if (rtrs_access_consult(policy, &who))
		return rtrs_refuse(why, RTRS_REASON_ADDRESS_NOT_ALLOWED,
				   "no rule of the allow list has the address");
	if (rtrs_drains_have(&policy->drained, source, ours))
		return rtrs_refuse(why, RTRS_REASON_DRAINED, RTRS_DRAINED_HERE);
	return true;
}

/*
 * The CM takes an IP address from a header that the client fills in as it likes.
 * On RoCE the packets go to its GID, which must be that address.
 */
static bool rtrs_source_is_genuine(struct rdma_cm_id *id)
{
	struct in6_addr claimed = rtrs_addr_key(&id->route.addr.dst_addr);

	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&claimed, &id->route.path_rec->dgid, sizeof(claimed));
}

bool rtrs_access_admits_connect(struct rtrs_srv_policy *policy, struct rdma_cm_id *id, u8 protocol,
				struct rtrs_drop *why)
{
	if (!rtrs_source_is_genuine(id))
		return rtrs_refuse(why, RTRS_REASON_BAD_CONNECT,
				   "the source address is not that of its GID");
	if (!rtrs_access_admits_ends(policy, &id->route.addr.dst_addr, &id->route.addr.src_addr,
				     why))
		return false;
	if (rtrs_access_requires_auth(policy) && !rtrs_protocol_has(protocol, RTRS_PROVES_KEYS))
		return rtrs_refuse(why, RTRS_REASON_AUTH_UNSUPPORTED,
				   "a key is required, and %s cannot prove one",
				   rtrs_protocol_name(protocol));
	return true;
}

static bool rtrs_access_admits_name(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_applicant who = {
		.source		= &path->core.client_addr,
		.name		= path->hello.name,
		.identity	= path->auth.identity,
	};
	char *label;

	if (!rtrs_name_valid(who.name))
		return rtrs_refuse(why, RTRS_REASON_BAD_NAME,
				   "the session's name is empty, too long, or has / or .");
	if (!rtrs_access_consult(rtrs_policy_of(path), &who))
		return true;

	label = rtrs_name_escape(who.name);
	rtrs_refuse(why, RTRS_REASON_NAME_NOT_ALLOWED, "no rule has identity=%s name=%s",
		    *who.identity ? who.identity : "none", label ?: "?");
	kfree(label);
	return false;
}

/* The rules may have changed since the path's connect requests, so all are applied. */
bool rtrs_access_admits_hello(struct rtrs_srv_path *path, struct rtrs_drop *why)
{
	struct rtrs_srv_policy *policy = rtrs_policy_of(path);

	if (!rtrs_access_admits_ends(policy, &path->core.client_addr, &path->core.server_addr,
				     why) ||
	    !rtrs_srv_auth_verify(path, why))
		return false;
	if (rtrs_access_requires_auth(policy) && !*path->auth.identity)
		return rtrs_refuse(why, RTRS_REASON_AUTH_REQUIRED, "the client offers no key");
	return rtrs_access_admits_name(path, why);
}

/*
 * A client that was cut off has not heard of its eviction, and mainline's cannot. Every
 * client keeps a session's UUID for as long as that is open, so refusing the UUID keeps it
 * out until its administrator opens another. The caller holds rtrs_srv_mutex.
 */
bool rtrs_access_has_evicted(struct rtrs_srv_policy *policy, const uuid_t *sess)
{
	unsigned int i;

	for (i = 0; i < min(policy->nr_evicted, RTRS_MAX_EVICTED); i++)
		if (uuid_equal(&policy->evicted[i], sess))
			return true;
	return false;
}
