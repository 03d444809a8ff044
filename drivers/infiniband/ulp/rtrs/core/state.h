/* SPDX-License-Identifier: GPL-2.0 */
/* The states of a path, and the changes between them that are allowed. */
#ifndef RTRS_CORE_STATE_H
#define RTRS_CORE_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

/**
 * enum rtrs_state - the state of a path
 * @RTRS_PATH_DOWN: it has no connections, and nothing is planned
 * @RTRS_PATH_WAITING: it has no connections, and the client will try again
 * @RTRS_PATH_CONNECTING: connections are being made, or the handshake runs
 * @RTRS_PATH_UP: it carries requests
 * @RTRS_PATH_FAILING: it is being torn down, and may be tried again
 * @RTRS_PATH_CLOSING: it is being torn down, and will stay down
 * @RTRS_PATH_DEAD: it is being removed from its session
 * @RTRS_NR_STATES: the number of states
 */
enum rtrs_state {
	RTRS_PATH_DOWN,
	RTRS_PATH_WAITING,
	RTRS_PATH_CONNECTING,
	RTRS_PATH_UP,
	RTRS_PATH_FAILING,
	RTRS_PATH_CLOSING,
	RTRS_PATH_DEAD,
	RTRS_NR_STATES
};

static inline bool rtrs_state_may_change(enum rtrs_state from, enum rtrs_state to)
{
	static const u8 next[RTRS_NR_STATES] = {
		[RTRS_PATH_DOWN]	= BIT(RTRS_PATH_CONNECTING) | BIT(RTRS_PATH_DEAD),
		[RTRS_PATH_WAITING]	= BIT(RTRS_PATH_CONNECTING) | BIT(RTRS_PATH_DOWN),
		[RTRS_PATH_CONNECTING]	= BIT(RTRS_PATH_UP) | BIT(RTRS_PATH_FAILING) |
					  BIT(RTRS_PATH_CLOSING),
		[RTRS_PATH_UP]		= BIT(RTRS_PATH_FAILING) | BIT(RTRS_PATH_CLOSING),
		[RTRS_PATH_FAILING]	= BIT(RTRS_PATH_WAITING) | BIT(RTRS_PATH_CLOSING) |
					  BIT(RTRS_PATH_DOWN),
		[RTRS_PATH_CLOSING]	= BIT(RTRS_PATH_DOWN),
	};

	return next[from] & BIT(to);
}

/* Has connections, and has not been dropped. */
static inline bool rtrs_state_active(enum rtrs_state state)
{
	return state == RTRS_PATH_CONNECTING || state == RTRS_PATH_UP;
}

static inline bool rtrs_state_in_teardown(enum rtrs_state state)
{
	return state == RTRS_PATH_FAILING || state == RTRS_PATH_CLOSING;
}

#endif /* RTRS_CORE_STATE_H */
