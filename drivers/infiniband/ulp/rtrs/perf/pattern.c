// SPDX-License-Identifier: GPL-2.0
/*
 * The data of a verified request. Each word depends on the request's seed and on
 * its place, so data that is stale, shifted or another request's is wrong too.
 */
#include <linux/hash.h>
#include <linux/printk.h>

#include "perf.h"

static __le64 rtrs_perf_word(u64 seed, u32 index)
{
	return cpu_to_le64((seed + index) * GOLDEN_RATIO_64);
}

void rtrs_perf_pattern_fill(void *data, const struct rtrs_perf_msg *msg)
{
	u32 i, nr = le32_to_cpu(msg->size) / sizeof(__le64);
	u64 seed = le64_to_cpu(msg->seed);
	__le64 *words = data;

	for (i = 0; i < nr; i++)
		words[i] = rtrs_perf_word(seed, i);
}

bool rtrs_perf_pattern_check(const void *data, const struct rtrs_perf_msg *msg)
{
	u32 i, nr = le32_to_cpu(msg->size) / sizeof(__le64);
	u64 seed = le64_to_cpu(msg->seed);
	const __le64 *words = data;

	for (i = 0; i < nr; i++) {
		if (words[i] == rtrs_perf_word(seed, i))
			continue;
		pr_err_ratelimited("rtrs-perf: wrong data at byte %zu of %u: %016llx, not %016llx\n",
				   i * sizeof(__le64), le32_to_cpu(msg->size),
				   le64_to_cpu(words[i]), le64_to_cpu(rtrs_perf_word(seed, i)));
		return false;
	}
	return true;
}
