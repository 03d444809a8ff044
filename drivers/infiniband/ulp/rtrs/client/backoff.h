/* SPDX-License-Identifier: GPL-2.0 */
/* How long to wait between attempts to connect. */
#ifndef RTRS_CLIENT_BACKOFF_H
#define RTRS_CLIENT_BACKOFF_H

#include <linux/minmax.h>
#include <linux/types.h>

#define RTRS_BACKOFF_FIRST_MS	100U
/* The longest step while a path is likely to return soon, or a session waits for it. */
#define RTRS_BACKOFF_EAGER_MS	1000U

/* Returns the step after @last_ms, which is 0 before the first. */
static inline u32 rtrs_backoff_step(u32 last_ms, u32 limit_ms)
{
	return max(min(2 * last_ms, limit_ms), RTRS_BACKOFF_FIRST_MS);
}

/* Returns a delay in the second half of the step, so that clients drift apart. */
static inline u32 rtrs_backoff_delay(u32 step_ms, u32 random)
{
	return step_ms - random % (step_ms / 2 + 1);
}

#endif /* RTRS_CLIENT_BACKOFF_H */
