/* SPDX-License-Identifier: GPL-2.0 */
/* The rules by which a silent connection becomes suspect, and then loses its path. */
#ifndef RTRS_CLIENT_SILENCE_H
#define RTRS_CLIENT_SILENCE_H

#include <linux/minmax.h>
#include <linux/types.h>

/**
 * struct rtrs_silence - what the watch knows of a connection
 * @heard: rtrs_conn_heard() at the last round
 * @answered: something came between the last two rounds
 * @ms: for which a ping has been outstanding, and nothing has come
 * @against_ms: of that, once it was suspect, the time in which another path answered
 * @undecided_ms: since another path last did
 */
struct rtrs_silence {
	u32 heard;
	bool answered;
	u32 ms;
	u32 against_ms;
	u32 undecided_ms;
};

/* A round has passed. Only a ping is owed at once: a request may wait for a disk. */
static inline void rtrs_silence_pass(struct rtrs_silence *silence, u32 heard, bool pinged, u32 ms)
{
	bool answered = heard != silence->heard;

	if (answered || !pinged)
		*silence = (struct rtrs_silence){ .heard = heard };
	else
		silence->ms += ms;
	silence->answered = answered;
}

/*
 * A round has passed for a suspect connection. @vouched_ms is how much of the
 * past an answer on another path shows the server to have been responsive for,
 * or 0 if none came. So a stall of either machine, or of all links, never counts.
 */
static inline void rtrs_silence_weigh(struct rtrs_silence *silence, u32 vouched_ms, u32 ms)
{
	silence->undecided_ms += ms;
	if (!vouched_ms)
		return;
	silence->against_ms += min(silence->undecided_ms, vouched_ms);
	silence->undecided_ms = 0;
}

#endif /* RTRS_CLIENT_SILENCE_H */
