/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The slot rules of the native protocol, which make a request run at most once.
 *
 * A permit's tag is a slot. Each use of the permit takes the next sequence
 * number, and each resend the next attempt number. The server remembers the
 * last of each, for the whole session and across its paths. A copy is judged at
 * the last moment, when its data has arrived and it is about to run, so one
 * that is still on its way has no claim on the slot.
 */
#ifndef RTRS_SERVER_NATIVE_SLOTS_H
#define RTRS_SERVER_NATIVE_SLOTS_H

#include <linux/types.h>

/**
 * enum rtrs_slot_state - what became of a slot's latest request
 * @RTRS_SLOT_UNUSED: there has been none
 * @RTRS_SLOT_RUNNING: the user has it
 * @RTRS_SLOT_DONE: it was answered, and must not run again
 * @RTRS_SLOT_DONE_READ: it was an I/O read with data that succeeded; the data
 *	is not kept, so a repeat reads it again
 */
enum rtrs_slot_state {
	RTRS_SLOT_UNUSED,
	RTRS_SLOT_RUNNING,
	RTRS_SLOT_DONE,
	RTRS_SLOT_DONE_READ,
};

struct rtrs_slot_history {
	u32 seq;
	u32 attempt;
	enum rtrs_slot_state state;
};

/**
 * enum rtrs_verdict - what to do with a copy of a request
 * @RTRS_VERDICT_RUN: it is new: run it
 * @RTRS_VERDICT_RERUN: it repeats a read whose data is gone: run it again
 * @RTRS_VERDICT_REDIRECT: it is running: send the answer to this copy instead
 * @RTRS_VERDICT_REPLAY: it has run: repeat the outcome
 * @RTRS_VERDICT_DROP: a later copy or request has overtaken it
 * @RTRS_VERDICT_VIOLATION: the client reused a slot that it had no answer for
 */
enum rtrs_verdict {
	RTRS_VERDICT_RUN,
	RTRS_VERDICT_RERUN,
	RTRS_VERDICT_REDIRECT,
	RTRS_VERDICT_REPLAY,
	RTRS_VERDICT_DROP,
	RTRS_VERDICT_VIOLATION,
};

/* Sequence numbers wrap; a copy cannot outlive 2^31 later uses of its slot. */
static inline enum rtrs_verdict rtrs_slot_judge(const struct rtrs_slot_history *last,
						u32 seq, u32 attempt)
{
	s32 ahead = seq - last->seq;

	if (last->state == RTRS_SLOT_UNUSED)
		return RTRS_VERDICT_RUN;
	if (ahead > 0)
		return last->state == RTRS_SLOT_RUNNING ? RTRS_VERDICT_VIOLATION : RTRS_VERDICT_RUN;
	if (ahead < 0 || attempt <= last->attempt)
		return RTRS_VERDICT_DROP;
	if (last->state == RTRS_SLOT_RUNNING)
		return RTRS_VERDICT_REDIRECT;
	return last->state == RTRS_SLOT_DONE_READ ? RTRS_VERDICT_RERUN : RTRS_VERDICT_REPLAY;
}

#endif /* RTRS_SERVER_NATIVE_SLOTS_H */
