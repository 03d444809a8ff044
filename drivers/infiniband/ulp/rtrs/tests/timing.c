// SPDX-License-Identifier: GPL-2.0
/* Tests of the rules that involve time: round trips, silence, backoff and holds. */
#include <kunit/test.h>

#include "../client/backoff.h"
#include "../client/penalty.h"
#include "../client/silence.h"
#include "../core/trip.h"

#define ROUND_MS 20

static void add_samples(struct rtrs_trip *trip, u64 us, int count)
{
	while (count--)
		rtrs_trip_add(trip, us);
}

static void the_first_trip_is_taken_whole(struct kunit *test)
{
	struct rtrs_trip trip = {};

	KUNIT_EXPECT_EQ(test, rtrs_trip_due_ms(&trip), 0);
	rtrs_trip_add(&trip, 2 * USEC_PER_SEC);
	KUNIT_EXPECT_EQ(test, trip.mean_us, 2 * USEC_PER_SEC);
	KUNIT_EXPECT_EQ(test, rtrs_trip_due_ms(&trip), 4000);
}

static void one_stall_is_soon_forgotten(struct kunit *test)
{
	struct rtrs_trip trip = {};

	add_samples(&trip, 100, 10);
	rtrs_trip_add(&trip, U64_MAX);
	KUNIT_EXPECT_LT(test, rtrs_trip_due_ms(&trip), 300);
	add_samples(&trip, 100, 30);
	KUNIT_EXPECT_LT(test, trip.mean_us, 120);
	KUNIT_EXPECT_EQ(test, trip.least_us, 100);
}

static void a_lasting_delay_is_learnt(struct kunit *test)
{
	struct rtrs_trip trip = {};

	add_samples(&trip, 100, 10);
	add_samples(&trip, 3 * USEC_PER_SEC, 15);
	KUNIT_EXPECT_GT(test, rtrs_trip_due_ms(&trip), 3000);
	add_samples(&trip, U64_MAX, 100);
	KUNIT_EXPECT_LE(test, trip.mean_us, RTRS_TRIP_MAX_US);
	KUNIT_EXPECT_GT(test, rtrs_trip_due_ms(&trip), RTRS_TRIP_MAX_US / USEC_PER_MSEC);
}

static void only_an_unanswered_ping_is_silence(struct kunit *test)
{
	struct rtrs_silence silence = {};

	rtrs_silence_pass(&silence, 0, false, ROUND_MS);
	KUNIT_EXPECT_EQ(test, silence.ms, 0);
	rtrs_silence_pass(&silence, 0, true, ROUND_MS);
	rtrs_silence_pass(&silence, 0, true, ROUND_MS);
	KUNIT_EXPECT_EQ(test, silence.ms, 2 * ROUND_MS);
	KUNIT_EXPECT_FALSE(test, silence.answered);
}

static void any_message_clears_the_record(struct kunit *test)
{
	struct rtrs_silence silence = { .ms = 300, .against_ms = 200, .undecided_ms = 20 };

	rtrs_silence_pass(&silence, 1, true, ROUND_MS);
	KUNIT_EXPECT_TRUE(test, silence.answered);
	KUNIT_EXPECT_EQ(test, silence.ms + silence.against_ms + silence.undecided_ms, 0);
}

static void silence_counts_only_while_another_answers(struct kunit *test)
{
	struct rtrs_silence silence = {};
	int round;

	for (round = 0; round < 500; round++)
		rtrs_silence_weigh(&silence, 0, ROUND_MS);
	KUNIT_EXPECT_EQ(test, silence.against_ms, 0);

	/* The first answer after a stall vouches for little of it. */
	rtrs_silence_weigh(&silence, 60, ROUND_MS);
	KUNIT_EXPECT_EQ(test, silence.against_ms, 60);
	rtrs_silence_weigh(&silence, 0, ROUND_MS);
	rtrs_silence_weigh(&silence, 60, ROUND_MS);
	KUNIT_EXPECT_EQ(test, silence.against_ms, 60 + 2 * ROUND_MS);
}

static void steps_double_up_to_the_limit(struct kunit *test)
{
	static const u32 expected[] = { 100, 200, 400, 800, 1600, 3000, 3000 };
	u32 i, step = 0;

	for (i = 0; i < ARRAY_SIZE(expected); i++) {
		step = rtrs_backoff_step(step, 3000);
		KUNIT_EXPECT_EQ(test, step, expected[i]);
	}
	KUNIT_EXPECT_EQ(test, rtrs_backoff_step(step, RTRS_BACKOFF_EAGER_MS), 1000);
	KUNIT_EXPECT_EQ(test, rtrs_backoff_step(step, 0), RTRS_BACKOFF_FIRST_MS);
}

static void delays_fill_the_second_half_of_a_step(struct kunit *test)
{
	u32 random, lowest = U32_MAX, highest = 0;

	for (random = U32_MAX - 1000; random != 1000; random++) {
		lowest = min(lowest, rtrs_backoff_delay(1000, random));
		highest = max(highest, rtrs_backoff_delay(1000, random));
		KUNIT_EXPECT_EQ(test, rtrs_backoff_delay(0, random), 0);
	}
	KUNIT_EXPECT_EQ(test, lowest, 500);
	KUNIT_EXPECT_EQ(test, highest, 1000);
}

static void holds_double_from_the_second_failure(struct kunit *test)
{
	static const u32 expected[] = { 0, 2000, 4000, 8000, 10000, 10000 };
	struct rtrs_penalty penalty = {};
	int i;

	for (i = 0; i < ARRAY_SIZE(expected); i++)
		KUNIT_EXPECT_EQ(test, rtrs_penalty_strike(&penalty, 100, 10000), expected[i]);
	KUNIT_EXPECT_EQ(test, rtrs_penalty_strike(&penalty, 100, 0), 0);
}

static void a_long_life_or_a_dead_link_earns_no_hold(struct kunit *test)
{
	struct rtrs_penalty penalty = { .hold_ms = 8000, .on_trial = true };

	KUNIT_EXPECT_EQ(test, rtrs_penalty_strike(&penalty, RTRS_PARDON_MS + 1, 10000), 0);
	rtrs_penalty_attempt_failed(&penalty, RTRS_REASON_CONNECT_TIMEOUT);
	KUNIT_EXPECT_EQ(test, rtrs_penalty_strike(&penalty, 100, 10000), 0);
	rtrs_penalty_attempt_failed(&penalty, RTRS_REASON_REJECTED);
	KUNIT_EXPECT_EQ(test, rtrs_penalty_strike(&penalty, 100, 10000), RTRS_FIRST_HOLD_MS);

	KUNIT_EXPECT_FALSE(test, rtrs_penalty_blames(RTRS_REASON_LINK_DOWN, U32_MAX));
	KUNIT_EXPECT_FALSE(test, rtrs_penalty_blames(RTRS_REASON_PEER_DISCONNECT, 0));
}

static struct kunit_case rtrs_timing_cases[] = {
	KUNIT_CASE(the_first_trip_is_taken_whole),
	KUNIT_CASE(one_stall_is_soon_forgotten),
	KUNIT_CASE(a_lasting_delay_is_learnt),
	KUNIT_CASE(only_an_unanswered_ping_is_silence),
	KUNIT_CASE(any_message_clears_the_record),
	KUNIT_CASE(silence_counts_only_while_another_answers),
	KUNIT_CASE(steps_double_up_to_the_limit),
	KUNIT_CASE(delays_fill_the_second_half_of_a_step),
	KUNIT_CASE(holds_double_from_the_second_failure),
	KUNIT_CASE(a_long_life_or_a_dead_link_earns_no_hold),
	{}
};

static struct kunit_suite rtrs_timing_suite = {
	.name		= "rtrs_timing",
	.test_cases	= rtrs_timing_cases,
};

kunit_test_suite(rtrs_timing_suite);
