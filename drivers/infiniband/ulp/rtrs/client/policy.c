// SPDX-License-Identifier: GPL-2.0
/* The names of the policies, and the parameter that chooses the default. */
#include <linux/mm.h>
#include <linux/moduleparam.h>

#include "../core/text.h"
#include "policy.h"

static const struct {
	const char *name;
	const char *initials;
} rtrs_policies[] = {
	[RTRS_ROUND_ROBIN]	= { "round-robin", "RR" },
	[RTRS_MIN_INFLIGHT]	= { "min-inflight", "MI" },
	[RTRS_MIN_LATENCY]	= { "min-latency", "ML" },
	[RTRS_SERVICE_TIME]	= { "service-time", "ST" },
};

enum rtrs_policy rtrs_default_policy = RTRS_SERVICE_TIME;

int rtrs_policy_show(enum rtrs_policy policy, char *page)
{
	return scnprintf(page, PAGE_SIZE, "%s (%s: %d)\n", rtrs_policies[policy].name,
			 rtrs_policies[policy].initials, policy);
}

/* Anything may follow a name, so that what was read can be written back. */
static int rtrs_policy_parse(const char *text, size_t len)
{
	int policy;

	if (!rtrs_text_to_int(text, len, &policy))
		return policy >= 0 && policy < RTRS_NR_POLICIES ? policy : -EINVAL;

	for (policy = 0; policy < RTRS_NR_POLICIES; policy++)
		if (rtrs_text_starts(text, len, rtrs_policies[policy].name) ||
		    rtrs_text_is(text, len, rtrs_policies[policy].initials))
			return policy;
	return -EINVAL;
}

/* If the text names no policy, it logs that for @owner, and changes nothing. */
int rtrs_policy_store(enum rtrs_policy *policy, const char *owner, const char *text, size_t len)
{
	int parsed = rtrs_policy_parse(text, len);

	if (parsed < 0) {
		rtrs_text_refuse(owner, "mpath_policy", text, len,
				 "expected round-robin, min-inflight, min-latency or service-time");
		return parsed;
	}
	WRITE_ONCE(*policy, parsed);
	return 0;
}

static int rtrs_policy_param_set(const char *text, const struct kernel_param *kp)
{
	return rtrs_policy_store(&rtrs_default_policy, "parameter", text, strlen(text));
}

static int rtrs_policy_param_get(char *page, const struct kernel_param *kp)
{
	return rtrs_policy_show(rtrs_default_policy, page);
}

static const struct kernel_param_ops rtrs_policy_param_ops = {
	.set = rtrs_policy_param_set,
	.get = rtrs_policy_param_get,
};

module_param_cb(mpath_policy, &rtrs_policy_param_ops, NULL, 0644);
MODULE_PARM_DESC(mpath_policy, "How new sessions choose paths (default service-time)");
