// SPDX-License-Identifier: GPL-2.0
/*
 * Whom the server lets in.
 *
 * A connect request shows only an address and a protocol, and is judged by those
 * before anything is allocated for it. The rest is judged with the hello, before
 * the path has any effect on a session. A path that is up is not judged again.
 */
#include <linux/module.h>
#include <rdma/ib_sa.h>

#include "../core/addr.h"
#include "../core/rules.h"
#include "../core/rules_param.h"
#include "../core/setting.h"
#include "../core/text.h"
#include "access.h"
#include "auth.h"

RTRS_PARAMETER(closed, .max = 1);
MODULE_PARM_DESC(closed, "Refuse every new connection (default 0)");
RTRS_PARAMETER(require_auth, .max = 1);
MODULE_PARM_DESC(require_auth, "Refuse clients that do not prove a key (default 0)");
RTRS_RULES_PARAM(allow, rtrs_allow_check, "any");
MODULE_PARM_DESC(allow, "Rules \"source [name=glob] [identity=glob];...\", or none (default any)");

bool rtrs_access_requires_auth(void)
{
	return rtrs_parameter(require_auth);
}

static enum rtrs_reason rtrs_access_consult(const struct rtrs_applicant *who)
{
	enum rtrs_reason reason;

	mutex_lock(&rtrs_rules_allow.lock);
	reason = rtrs_allow_judge(rtrs_rules_allow.text, who);
	mutex_unlock(&rtrs_rules_allow.lock);
	return reason;
}

static bool rtrs_access_admits_source(const struct sockaddr_storage *source, struct rtrs_drop *why)
{
	struct rtrs_applicant who = { .source = source };

	if (rtrs_parameter(closed))
		return rtrs_refuse(why, RTRS_REASON_SERVER_CLOSED, "the parameter closed is set");
	if (rtrs_access_consult(&who))
		return rtrs_refuse(why, RTRS_REASON_ADDRESS_NOT_ALLOWED,
				   "no rule of the allow list has the address");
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

bool rtrs_access_admits_connect(struct rdma_cm_id *id, enum rtrs_protocol protocol,
				struct rtrs_drop *why)
{
	if (!rtrs_source_is_genuine(id))
		return rtrs_refuse(why, RTRS_REASON_BAD_CONNECT,
				   "the source address is not that of its GID");
	if (!rtrs_access_admits_source(&id->route.addr.dst_addr, why))
		return false;
	if (rtrs_access_requires_auth() && !(BIT(protocol) & RTRS_AUTH_PROTOCOLS))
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
	if (!rtrs_access_consult(&who))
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
	if (!rtrs_access_admits_source(&path->core.client_addr, why) ||
	    !rtrs_srv_auth_verify(path, why))
		return false;
	if (rtrs_access_requires_auth() && !*path->auth.identity)
		return rtrs_refuse(why, RTRS_REASON_AUTH_REQUIRED, "the client offers no key");
	return rtrs_access_admits_name(path, why);
}
