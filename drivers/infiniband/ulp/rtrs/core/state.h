/* SPDX-License-Identifier: GPL-2.0 */
/* The states of paths and of sessions, and the changes between them that are allowed. */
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

/**
 * enum rtrs_sess_state - the state of a session
 * @RTRS_SESS_NEW: a client's, whose first path is not up yet
 * @RTRS_SESS_OPENING: a path is up, and rtrs_clt_open() has not returned
 * @RTRS_SESS_UP: a path is up
 * @RTRS_SESS_RESUMING: none is, and it waits for one in the same epoch
 * @RTRS_SESS_LOST: its epoch has ended; its requests fail, and then its user is told
 * @RTRS_SESS_DOWN: a path may come up, and begin an epoch. A server's starts here.
 * @RTRS_SESS_EVICTING: as lost, and it tries no path by itself
 * @RTRS_SESS_EVICTED: as down, and it tries no path by itself
 * @RTRS_SESS_CLOSED: no path of it is connecting or up, nor ever will be
 * @RTRS_NR_SESS_STATES: the number of states
 */
enum rtrs_sess_state {
	RTRS_SESS_NEW,
	RTRS_SESS_OPENING,
	RTRS_SESS_UP,
	RTRS_SESS_RESUMING,
	RTRS_SESS_LOST,
	RTRS_SESS_DOWN,
	RTRS_SESS_EVICTING,
	RTRS_SESS_EVICTED,
	RTRS_SESS_CLOSED,
	RTRS_NR_SESS_STATES
};

enum rtrs_sess_event {
	RTRS_ON_PATH_UP,
	RTRS_ON_OPENED,		/* rtrs_clt_open() has all its paths */
	RTRS_ON_OUTAGE,		/* the last path is lost, and may come back */
	RTRS_ON_GIVE_UP,	/* the epoch cannot go on */
	RTRS_ON_EVICT,		/* the server has put the client out */
	RTRS_ON_SETTLED,	/* every request has failed, and the user knows */
	RTRS_ON_READMIT,	/* an administrator asks for an attempt */
	RTRS_ON_CLOSE,
	RTRS_NR_SESS_EVENTS
};

/* Returns the state after @event. No event leads to "new", so that stands for no change. */
static inline enum rtrs_sess_state rtrs_sess_next(enum rtrs_sess_state state,
						  enum rtrs_sess_event event)
{
#define ON(event, next)[RTRS_ON_##event] = RTRS_SESS_##next
	static const u8 table[RTRS_NR_SESS_STATES][RTRS_NR_SESS_EVENTS] = {
		[RTRS_SESS_NEW]		= { ON(PATH_UP, OPENING), ON(CLOSE, CLOSED) },
		[RTRS_SESS_OPENING]	= { ON(OPENED, UP), ON(OUTAGE, CLOSED), ON(GIVE_UP, CLOSED),
					    ON(EVICT, CLOSED), ON(CLOSE, CLOSED) },
		[RTRS_SESS_UP]		= { ON(OUTAGE, RESUMING), ON(GIVE_UP, LOST),
					    ON(EVICT, EVICTING), ON(CLOSE, CLOSED) },
		[RTRS_SESS_RESUMING]	= { ON(PATH_UP, UP), ON(GIVE_UP, LOST), ON(EVICT, EVICTING),
					    ON(CLOSE, CLOSED) },
		[RTRS_SESS_LOST]	= { ON(SETTLED, DOWN), ON(EVICT, EVICTING),
					    ON(CLOSE, CLOSED) },
		[RTRS_SESS_DOWN]	= { ON(PATH_UP, UP), ON(EVICT, EVICTED),
					    ON(CLOSE, CLOSED) },
		[RTRS_SESS_EVICTING]	= { ON(SETTLED, EVICTED), ON(READMIT, LOST),
					    ON(CLOSE, CLOSED) },
		[RTRS_SESS_EVICTED]	= { ON(PATH_UP, UP), ON(READMIT, DOWN), ON(CLOSE, CLOSED) },
	};
#undef ON

	return table[state][event];
}

/* Sets of those states. An epoch lasts for as long as its session is alive. */
#define RTRS_ALIVE	(BIT(RTRS_SESS_OPENING) | BIT(RTRS_SESS_UP) | BIT(RTRS_SESS_RESUMING))
#define RTRS_KEPT_OUT	(BIT(RTRS_SESS_EVICTING) | BIT(RTRS_SESS_EVICTED))

#endif /* RTRS_CORE_STATE_H */
