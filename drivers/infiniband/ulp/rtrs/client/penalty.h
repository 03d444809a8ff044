/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules by which a path that connects, but fails under load, is held down.
 *
 * One failure proves nothing, and neither does a second after an outage that the attempts
 * to connect could see. A path earns a hold when it came straight back, and failed again.
 */
#ifndef RTRS_CLIENT_PENALTY_H
#define RTRS_CLIENT_PENALTY_H

#include <linux/minmax.h>
#include <linux/time64.h>

#include "../core/diag/reason.h"

#define RTRS_FIRST_HOLD_MS	2000U
/* A path that stays up for so long, and for longer than its last hold, starts afresh. */
#define RTRS_PARDON_MS		(600 * MSEC_PER_SEC)
/* The server may disconnect for any reason. Only after a wait like this was it the path. */
#define RTRS_STALL_MS		1000

/**
 * struct rtrs_penalty - a path's record
 * @hold_ms: its latest hold, or 0
 * @on_trial: it has failed under load, and no attempt since has found its link dead
 */
struct rtrs_penalty {
	u32 hold_ms;
	bool on_trial;
};

/* Is the path to blame, if it was dropped for @reason with a request @waited_ms old? */
static inline bool rtrs_penalty_blames(enum rtrs_reason reason, u32 waited_ms)
{
	switch (reason) {
	case RTRS_REASON_UNRESPONSIVE:
	case RTRS_REASON_HEARTBEAT_TIMEOUT:
	case RTRS_REASON_RETRY_EXCEEDED:
	case RTRS_REASON_COMPLETION_ERROR:
	case RTRS_REASON_QP_ERROR:
	case RTRS_REASON_POST_FAILED:
	case RTRS_REASON_PROTOCOL_ERROR:
		return true;
	default:
		return reason == RTRS_REASON_PEER_DISCONNECT && waited_ms >= RTRS_STALL_MS;
	}
}

/* The path has failed under load, after being up for @up_ms. Returns its hold, or 0. */
static inline u32 rtrs_penalty_strike(struct rtrs_penalty *penalty, u64 up_ms, u32 most_ms)
{
	bool again;

	if (up_ms > max_t(u64, RTRS_PARDON_MS, penalty->hold_ms))
		*penalty = (struct rtrs_penalty){};
	again = penalty->on_trial;
	penalty->on_trial = true;
	if (!again)
		return 0;
	penalty->hold_ms = min(2 * penalty->hold_ms ?: RTRS_FIRST_HOLD_MS, most_ms);
	return penalty->hold_ms;
}

/* An attempt to connect has failed for @reason. */
static inline void rtrs_penalty_attempt_failed(struct rtrs_penalty *penalty,
					       enum rtrs_reason reason)
{
	if (reason == RTRS_REASON_CONNECT_TIMEOUT || reason == RTRS_REASON_UNREACHABLE ||
	    reason == RTRS_REASON_LINK_DOWN)
		penalty->on_trial = false;
}

#endif /* RTRS_CLIENT_PENALTY_H */
