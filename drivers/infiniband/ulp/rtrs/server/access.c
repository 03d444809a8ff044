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
#include <linux/module.h>
#include <rdma/ib_sa.h>

#include "../core/addr.h"
#include "../core/rules_param.h"
#include "../core/setting.h"
#include "../core/text.h"
#include "access.h"
#include "auth.h"
#include "review.h"

RTRS_PARAMETER(closed, 0, .max = 1);
MODULE_PARM_DESC(closed, "Refuse every new connection (default 0)");
RTRS_RULES_PARAM(allow, rtrs_allow_check, RTRS_ALLOW_UNSET, .changed = rtrs_review_rules);
MODULE_PARM_DESC(allow,
		 "Rules \"source [name=glob] [identity=glob];...\", any or none (default: keys alone)");

#define RTRS_AUTO (-1)

static int rtrs_require_auth = RTRS_AUTO;

static int rtrs_require_auth_set(const char *text, const struct kernel_param *kp)
{
	size_t len = strlen(text);
	int value = RTRS_AUTO;

	if (rtrs_text_is(text, len, "auto") || rtrs_text_is(text, len, "default")) {
		rtrs_srv_forget_old_keys();
	} else if (rtrs_text_to_switch(text, len, &value)) {
		rtrs_text_refuse("parameter", kp->name, text, len, "expected 0, 1 or auto");
		return -EINVAL;
	}
	WRITE_ONCE(rtrs_require_auth, value);
	return 0;
}

static int rtrs_require_auth_get(char *page, const struct kernel_param *kp)
{
	if (rtrs_require_auth == RTRS_AUTO)
		return scnprintf(page, PAGE_SIZE, "auto\n");
	return scnprintf(page, PAGE_SIZE, "%d\n", rtrs_require_auth);
}

static const struct kernel_param_ops rtrs_require_auth_ops = {
	.set = rtrs_require_auth_set,
	.get = rtrs_require_auth_get,
};

module_param_cb(require_auth, &rtrs_require_auth_ops, NULL, 0644);
MODULE_PARM_DESC(require_auth,
		 "Refuse clients that prove no key: 0, 1 or auto (the default: once a key is added)");

static bool rtrs_access_has_rules(void)
{
	bool unset;

	mutex_lock(&rtrs_rules_allow.lock);
	unset = rtrs_allow_is_unset(rtrs_rules_allow.text);
	mutex_unlock(&rtrs_rules_allow.lock);
	return !unset;
}

/* The loss of its last key must not open a server, so it counts until auto is written. */
bool rtrs_access_requires_auth(void)
{
	int wanted = READ_ONCE(rtrs_require_auth);

	return (wanted == RTRS_AUTO ? rtrs_srv_has_had_keys() : wanted) || !rtrs_access_has_rules();
}

static bool rtrs_access_is_configured(void)
{
	return rtrs_access_has_rules() || rtrs_srv_has_had_keys();
}

/* The server is about to listen. */
void rtrs_access_announce(void)
{
	if (!rtrs_access_is_configured())
		pr_notice_once("rtrs: the server admits nobody until it has a key, or a rule in its parameter allow; allow=any admits all\n");
}

/* Returns why no rule lets @who in, or no reason. */
enum rtrs_reason rtrs_access_consult(const struct rtrs_applicant *who)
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
	if (!rtrs_access_is_configured())
		return rtrs_refuse(why, RTRS_REASON_NOT_CONFIGURED,
				   "the server has no rule or key");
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
