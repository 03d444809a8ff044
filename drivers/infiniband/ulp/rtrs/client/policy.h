/* SPDX-License-Identifier: GPL-2.0 */
/* The policies for choosing a path. */
#ifndef RTRS_CLIENT_POLICY_H
#define RTRS_CLIENT_POLICY_H

#include <linux/types.h>

/* The numbers are those of the sysfs file. */
enum rtrs_policy {
	RTRS_ROUND_ROBIN,
	RTRS_MIN_INFLIGHT,
	RTRS_MIN_LATENCY,
	RTRS_SERVICE_TIME,
	RTRS_NR_POLICIES
};

static inline bool rtrs_policy_needs_load(enum rtrs_policy policy)
{
	return policy == RTRS_MIN_INFLIGHT || policy == RTRS_SERVICE_TIME;
}

const char *rtrs_policy_parse(const char *text, size_t len, int *policy);
int rtrs_policy_print(int policy, char *page);

#endif /* RTRS_CLIENT_POLICY_H */
