// SPDX-License-Identifier: GPL-2.0
/* Tests of the slot rules. */
#include <kunit/test.h>

#include "../../server/native/slots.h"

/* The attempt that the server saw last. */
#define ATTEMPT 5

/* What a copy gets, for each state that a used slot can be in. */
struct verdicts {
	enum rtrs_verdict running, done, done_read;
};

static const struct verdicts dropped = { RTRS_VERDICT_DROP, RTRS_VERDICT_DROP, RTRS_VERDICT_DROP };

/* Judges a copy that is @ahead of the slot, wherever in the circle of numbers the slot is. */
static void expect_verdict(struct kunit *test, enum rtrs_slot_state state, s32 ahead, u32 attempt,
			   enum rtrs_verdict want)
{
	static const u32 seqs[] = { 0, 1, 1000, S32_MAX, S32_MAX + 1U, U32_MAX };
	int i;

	for (i = 0; i < ARRAY_SIZE(seqs); i++) {
		struct rtrs_slot_history last = { seqs[i], ATTEMPT, state };

		KUNIT_EXPECT_EQ_MSG(test, rtrs_slot_judge(&last, last.seq + ahead, attempt), want,
				    "state %d, seq %u%+d, attempt %u", state, last.seq, ahead,
				    attempt);
	}
}

static void expect_verdicts(struct kunit *test, s32 ahead, u32 attempt, const struct verdicts *want)
{
	expect_verdict(test, RTRS_SLOT_UNUSED, ahead, attempt, RTRS_VERDICT_RUN);
	expect_verdict(test, RTRS_SLOT_RUNNING, ahead, attempt, want->running);
	expect_verdict(test, RTRS_SLOT_DONE, ahead, attempt, want->done);
	expect_verdict(test, RTRS_SLOT_DONE_READ, ahead, attempt, want->done_read);
}

static void a_newer_request_runs_unless_the_slot_is_busy(struct kunit *test)
{
	static const struct verdicts want = {
		RTRS_VERDICT_VIOLATION, RTRS_VERDICT_RUN, RTRS_VERDICT_RUN
	};

	expect_verdicts(test, 1, 0, &want);
	expect_verdicts(test, 2, ATTEMPT, &want);
	expect_verdicts(test, S32_MAX, ATTEMPT + 1, &want);
}

static void a_resend_runs_again_only_to_read(struct kunit *test)
{
	static const struct verdicts want = {
		RTRS_VERDICT_REDIRECT, RTRS_VERDICT_REPLAY, RTRS_VERDICT_RERUN
	};

	expect_verdicts(test, 0, ATTEMPT + 1, &want);
	expect_verdicts(test, 0, U32_MAX, &want);
}

static void an_overtaken_copy_is_dropped(struct kunit *test)
{
	expect_verdicts(test, 0, ATTEMPT, &dropped);
	expect_verdicts(test, 0, ATTEMPT - 1, &dropped);
	expect_verdicts(test, 0, 0, &dropped);
}

static void an_older_request_is_dropped_whatever_its_attempt(struct kunit *test)
{
	expect_verdicts(test, -1, 0, &dropped);
	expect_verdicts(test, -1, ATTEMPT + 1, &dropped);
	expect_verdicts(test, -S32_MAX, U32_MAX, &dropped);
}

static struct kunit_case rtrs_slots_cases[] = {
	KUNIT_CASE(a_newer_request_runs_unless_the_slot_is_busy),
	KUNIT_CASE(a_resend_runs_again_only_to_read),
	KUNIT_CASE(an_overtaken_copy_is_dropped),
	KUNIT_CASE(an_older_request_is_dropped_whatever_its_attempt),
	{}
};

static struct kunit_suite rtrs_slots_suite = {
	.name		= "rtrs_slots",
	.test_cases	= rtrs_slots_cases,
};

kunit_test_suite(rtrs_slots_suite);
