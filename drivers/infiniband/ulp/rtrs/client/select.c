// SPDX-License-Identifier: GPL-2.0
/* The names of the policies by which paths are chosen. */
#include <linux/mm.h>

#include "../core/text.h"
#include "select.h"

static const struct {
	const char *name;
	const char *initials;
} rtrs_policies[] = {
	[RTRS_ROUND_ROBIN]	= { "round-robin", "RR" },
	[RTRS_MIN_INFLIGHT]	= { "min-inflight", "MI" },
	[RTRS_MIN_LATENCY]	= { "min-latency", "ML" },
	[RTRS_SERVICE_TIME]	= { "service-time", "ST" },
};

int rtrs_policy_print(int policy, char *page)
{
	return scnprintf(page, PAGE_SIZE, "%s (%s: %d)\n", rtrs_policies[policy].name,
			 rtrs_policies[policy].initials, policy);
}

/* Anything may follow a name, so that what was read can be written back. */
const char *rtrs_policy_parse(const char *text, size_t len, int *policy)
{
	if (!rtrs_text_to_int(text, len, policy) && *policy >= 0 && *policy < RTRS_NR_POLICIES)
		return NULL;

	for (*policy = 0; *policy < RTRS_NR_POLICIES; ++*policy)
		if (rtrs_text_starts(text, len, rtrs_policies[*policy].name) ||
		    rtrs_text_is(text, len, rtrs_policies[*policy].initials))
			return NULL;
	return "expected round-robin, min-inflight, min-latency or service-time";
}
