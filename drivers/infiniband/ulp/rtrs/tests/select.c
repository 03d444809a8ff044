// SPDX-License-Identifier: GPL-2.0
/* Tests of path choice. */
#include <kunit/test.h>

#include "../client/select.h"

#define NR_PATHS	3
#define NONE		0

/* A session's paths. Their orders have gaps, as when others have been removed. */
struct fixture {
	struct list_head list;
	struct rtrs_clt_path path[NR_PATHS];
};

enum { FIRST = 1, SECOND = 4, THIRD = 5 };

/* All are up, idle and not yet measured. */
static struct fixture *three_paths(struct kunit *test)
{
	static const u32 orders[NR_PATHS] = { FIRST, SECOND, THIRD };
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, f);
	INIT_LIST_HEAD(&f->list);
	for (i = 0; i < NR_PATHS; i++) {
		f->path[i].order = orders[i];
		f->path[i].core.state = RTRS_PATH_UP;
		list_add_tail(&f->path[i].core.node, &f->list);
	}
	return f;
}

static void measure(struct rtrs_clt_path *path, int load, s64 latency_ns)
{
	atomic_set(&path->load, load);
	atomic64_set(&path->core.heartbeat.latency_ns, latency_ns);
}

/* Returns the order of the chosen path. */
static u32 choose(struct fixture *f, enum rtrs_policy policy, u32 last)
{
	struct rtrs_clt_path *path;

	rcu_read_lock();
	path = rtrs_select_path(&f->list, policy, last);
	rcu_read_unlock();
	return path ? path->order : NONE;
}

static void round_robin_takes_turns(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	measure(&f->path[1], 100, NSEC_PER_SEC);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, NONE), FIRST);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, FIRST), SECOND);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, SECOND), THIRD);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, THIRD), FIRST);
}

static void round_robin_goes_on_from_a_removed_path(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, FIRST + 1), SECOND);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, THIRD + 1), FIRST);
}

static void round_robin_steps_over_a_path_that_is_down(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	f->path[1].core.state = RTRS_PATH_WAITING;
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, FIRST), THIRD);
	f->path[2].core.state = RTRS_PATH_WAITING;
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, FIRST), FIRST);
}

static void each_policy_goes_by_its_own_measure(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	/* The first latency would be the lowest if it were cut to 32 bits. */
	measure(&f->path[0], 7, BIT_ULL(32) + 1);
	measure(&f->path[1], 2, 900);
	measure(&f->path[2], 3, 800);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_MIN_INFLIGHT, SECOND), SECOND);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_MIN_LATENCY, THIRD), THIRD);
}

static void the_earliest_path_wins_a_tie(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	measure(&f->path[0], 3, 900);
	measure(&f->path[1], 2, 800);
	measure(&f->path[2], 2, 800);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_MIN_INFLIGHT, SECOND), SECOND);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_MIN_LATENCY, SECOND), SECOND);
}

static void a_path_not_yet_measured_counts_as_fastest(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	measure(&f->path[0], 0, 1);
	measure(&f->path[1], 0, 1);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_MIN_LATENCY, NONE), THIRD);
}

static void service_time_weighs_the_queue_by_the_round_trip(struct kunit *test)
{
	struct fixture *f = three_paths(test);

	/* The third is not yet measured, and so is not preferred. */
	f->path[0].core.heartbeat.trip.mean_us = 30000;
	f->path[1].core.heartbeat.trip.mean_us = 1000;
	measure(&f->path[1], 28, 0);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_SERVICE_TIME, NONE), SECOND);
	measure(&f->path[1], 30, 0);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_SERVICE_TIME, NONE), FIRST);
}

static void a_suspect_path_is_the_last_resort(struct kunit *test)
{
	struct fixture *f = three_paths(test);
	int policy;

	f->path[0].core.suspect = true;
	measure(&f->path[1], INT_MAX, S64_MAX);
	f->path[2].core.state = RTRS_PATH_DOWN;
	for (policy = 0; policy < RTRS_NR_POLICIES; policy++) {
		f->path[1].core.state = RTRS_PATH_UP;
		KUNIT_EXPECT_EQ(test, choose(f, policy, NONE), SECOND);
		f->path[1].core.state = RTRS_PATH_DOWN;
		KUNIT_EXPECT_EQ(test, choose(f, policy, NONE), FIRST);
	}
}

static void a_standby_serves_only_while_no_better_path_works(struct kunit *test)
{
	struct fixture *f = three_paths(test);
	int policy;

	f->path[0].priority = U8_MAX;
	f->path[1].priority = 1;
	measure(&f->path[2], INT_MAX, S64_MAX);
	f->path[2].core.heartbeat.trip.mean_us = U32_MAX;
	for (policy = 0; policy < RTRS_NR_POLICIES; policy++) {
		f->path[1].core.state = RTRS_PATH_UP;
		f->path[2].core.suspect = false;
		KUNIT_EXPECT_EQ(test, choose(f, policy, THIRD), THIRD);
		f->path[2].core.suspect = true;
		KUNIT_EXPECT_EQ(test, choose(f, policy, THIRD), SECOND);
		f->path[1].core.state = RTRS_PATH_DOWN;
		KUNIT_EXPECT_EQ(test, choose(f, policy, THIRD), FIRST);
	}
}

static void only_a_path_that_is_up_is_chosen(struct kunit *test)
{
	struct fixture *f = three_paths(test);
	int policy, state;

	measure(&f->path[1], INT_MAX, S64_MAX);
	f->path[2].core.state = RTRS_PATH_DOWN;
	for (policy = 0; policy < RTRS_NR_POLICIES; policy++) {
		for (state = 0; state < RTRS_NR_STATES; state++) {
			f->path[0].core.state = state;
			KUNIT_EXPECT_EQ_MSG(test, choose(f, policy, SECOND),
					    state == RTRS_PATH_UP ? FIRST : SECOND,
					    "policy %d, state %d", policy, state);
		}
	}
}

static void no_path_is_up(struct kunit *test)
{
	struct fixture *f = three_paths(test);
	int i, policy;

	for (i = 0; i < NR_PATHS; i++)
		f->path[i].core.state = RTRS_PATH_FAILING;
	for (policy = 0; policy < RTRS_NR_POLICIES; policy++)
		KUNIT_EXPECT_EQ(test, choose(f, policy, FIRST), NONE);
	INIT_LIST_HEAD(&f->list);
	KUNIT_EXPECT_EQ(test, choose(f, RTRS_ROUND_ROBIN, FIRST), NONE);
}

static struct kunit_case rtrs_select_cases[] = {
	KUNIT_CASE(round_robin_takes_turns),
	KUNIT_CASE(round_robin_goes_on_from_a_removed_path),
	KUNIT_CASE(round_robin_steps_over_a_path_that_is_down),
	KUNIT_CASE(each_policy_goes_by_its_own_measure),
	KUNIT_CASE(the_earliest_path_wins_a_tie),
	KUNIT_CASE(a_path_not_yet_measured_counts_as_fastest),
	KUNIT_CASE(service_time_weighs_the_queue_by_the_round_trip),
	KUNIT_CASE(a_suspect_path_is_the_last_resort),
	KUNIT_CASE(a_standby_serves_only_while_no_better_path_works),
	KUNIT_CASE(only_a_path_that_is_up_is_chosen),
	KUNIT_CASE(no_path_is_up),
	{}
};

static struct kunit_suite rtrs_select_suite = {
	.name		= "rtrs_select",
	.test_cases	= rtrs_select_cases,
};

kunit_test_suite(rtrs_select_suite);
