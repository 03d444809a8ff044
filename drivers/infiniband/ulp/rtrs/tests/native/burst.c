// SPDX-License-Identifier: GPL-2.0
/* Tests of the rules by which requests gather. */
#include <kunit/test.h>

#include "../../client/native/burst.h"

static void add_requests(struct rtrs_burst *burst, u32 heard, u32 bytes, int count)
{
	while (count--)
		rtrs_burst_add(burst, heard, bytes);
}

static void one_at_a_time_never_waits(struct kunit *test)
{
	struct rtrs_burst burst = {};
	u32 heard;

	for (heard = 0; heard < 10; heard++) {
		rtrs_burst_add(&burst, heard, SZ_4K);
		KUNIT_EXPECT_FALSE(test, rtrs_burst_is_busy(&burst, 1));
		/* Nor is a completion asked for, if a deep queue is refilled one by one. */
		KUNIT_EXPECT_FALSE(test, rtrs_burst_expects_more(&burst, 32));
		KUNIT_EXPECT_FALSE(test, rtrs_burst_has_room(&burst, heard + 1, SZ_4K));
	}
}

static void a_burst_foretells_the_next_alone(struct kunit *test)
{
	struct rtrs_burst burst = {};

	add_requests(&burst, 1, SZ_4K, RTRS_BUSY_DEPTH);
	rtrs_burst_add(&burst, 2, SZ_4K);
	KUNIT_EXPECT_TRUE(test, rtrs_burst_expects_more(&burst, 1));
	rtrs_burst_add(&burst, 3, SZ_4K);
	KUNIT_EXPECT_FALSE(test, rtrs_burst_is_busy(&burst, 1));
}

static void a_burst_keeps_its_path_for_so_much(struct kunit *test)
{
	static const struct { u32 bytes, requests; } rows[] = {
		{ 0, 32 }, { 512, 32 }, { SZ_4K, 32 }, { 3 * SZ_4K, 10 }, { SZ_16K, 8 },
		{ RTRS_BURST_BYTES, 1 },
	};
	u32 i, count;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rtrs_burst burst = {};

		count = 0;
		do
			rtrs_burst_add(&burst, 0, rows[i].bytes);
		while (++count < 100 && rtrs_burst_has_room(&burst, 0, rows[i].bytes));
		KUNIT_EXPECT_EQ(test, count, rows[i].requests);
	}
}

static void a_far_server_has_no_bursts(struct kunit *test)
{
	struct rtrs_burst burst = {};

	add_requests(&burst, 0, SZ_4K, RTRS_BUSY_DEPTH);
	rtrs_burst_forget(&burst);
	KUNIT_EXPECT_FALSE(test, rtrs_burst_is_busy(&burst, 32));
	KUNIT_EXPECT_FALSE(test, rtrs_burst_has_room(&burst, 0, 0));
}

static void an_unanswered_burst_grows_old(struct kunit *test)
{
	struct rtrs_burst burst = {};

	rtrs_burst_add(&burst, 0, SZ_4K);
	KUNIT_EXPECT_TRUE(test, rtrs_burst_is_recent(&burst, 3600000));
	burst.began -= 3600 * HZ;
	rtrs_burst_add(&burst, 0, SZ_4K);
	KUNIT_EXPECT_FALSE(test, rtrs_burst_is_recent(&burst, 3600000));
	rtrs_burst_add(&burst, 1, SZ_4K);
	KUNIT_EXPECT_TRUE(test, rtrs_burst_is_recent(&burst, 3600000));
}

static struct kunit_case rtrs_burst_cases[] = {
	KUNIT_CASE(one_at_a_time_never_waits),
	KUNIT_CASE(a_burst_foretells_the_next_alone),
	KUNIT_CASE(a_burst_keeps_its_path_for_so_much),
	KUNIT_CASE(a_far_server_has_no_bursts),
	KUNIT_CASE(an_unanswered_burst_grows_old),
	{}
};

static struct kunit_suite rtrs_burst_suite = {
	.name		= "rtrs_burst",
	.test_cases	= rtrs_burst_cases,
};

kunit_test_suite(rtrs_burst_suite);
