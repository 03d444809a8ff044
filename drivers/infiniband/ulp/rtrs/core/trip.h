/* SPDX-License-Identifier: GPL-2.0 */
/* The round trip of a path, smoothed in the manner of RFC 6298. */
#ifndef RTRS_CORE_TRIP_H
#define RTRS_CORE_TRIP_H

#include <linux/compiler.h>
#include <linux/minmax.h>
#include <linux/time64.h>

/* One stall of a machine must not make its paths look slow for long. */
#define RTRS_TRIP_MAX_STEP_US	(200 * USEC_PER_MSEC)
#define RTRS_TRIP_MAX_US	(60 * USEC_PER_SEC)

/**
 * struct rtrs_trip - what the pings have shown; all 0 before the first
 * @mean_us: the recent mean
 * @spread_us: the recent mean deviation
 * @least_us: the shortest, which has the least queueing in it
 */
struct rtrs_trip {
	u32 mean_us;
	u32 spread_us;
	u32 least_us;
};

/* Writers are serialised; readers need no lock. */
static inline void rtrs_trip_add(struct rtrs_trip *trip, u64 sample_us)
{
	u32 us = clamp_t(u64, sample_us, 1, RTRS_TRIP_MAX_US);
	u32 mean = trip->mean_us ?: us;

	WRITE_ONCE(trip->least_us, min_not_zero(trip->least_us, us));
	us = min_t(u32, us, 2 * mean + RTRS_TRIP_MAX_STEP_US);
	WRITE_ONCE(trip->spread_us, (3 * trip->spread_us + max(us, mean) - min(us, mean)) / 4);
	WRITE_ONCE(trip->mean_us, (3 * mean + us) / 4);
}

/* Returns the time within which an answer should come. */
static inline u32 rtrs_trip_due_ms(const struct rtrs_trip *trip)
{
	u32 mean = READ_ONCE(trip->mean_us);

	return (mean + max(mean, 4 * READ_ONCE(trip->spread_us))) / USEC_PER_MSEC;
}

#endif /* RTRS_CORE_TRIP_H */
