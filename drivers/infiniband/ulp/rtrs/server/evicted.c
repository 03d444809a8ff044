// SPDX-License-Identifier: GPL-2.0
/*
 * The sessions that have been evicted.
 *
 * A client that was cut off has not heard of its eviction, and one that speaks v2.0
 * cannot. Every client keeps a session's UUID for as long as that is open, so refusing
 * the UUID keeps it out until its administrator opens another.
 */
#include <linux/minmax.h>

#include "evicted.h"

/* Beyond this many, the oldest is forgotten. */
#define RTRS_MAX_EVICTED 4096U

static uuid_t rtrs_evicted[RTRS_MAX_EVICTED];
static unsigned int rtrs_nr_evicted;

bool rtrs_evicted_has(const uuid_t *sess)
{
	unsigned int i;

	for (i = 0; i < min(rtrs_nr_evicted, RTRS_MAX_EVICTED); i++)
		if (uuid_equal(&rtrs_evicted[i], sess))
			return true;
	return false;
}

void rtrs_evicted_add(const uuid_t *sess)
{
	rtrs_evicted[rtrs_nr_evicted++ % RTRS_MAX_EVICTED] = *sess;
}
