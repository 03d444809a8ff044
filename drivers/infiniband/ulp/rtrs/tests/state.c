// SPDX-License-Identifier: GPL-2.0
/* Tests of the tables of states. */
#include <kunit/test.h>

#include "../core/state.h"

static void only_these_changes_are_allowed(struct kunit *test)
{
	/* Columns, as rows: down, waiting, connecting, up, failing, closing, dead. */
	static const char * const allowed[RTRS_NR_STATES] = {
		[RTRS_PATH_DOWN]	= "..x...x",
		[RTRS_PATH_WAITING]	= "x.x....",
		[RTRS_PATH_CONNECTING]	= "...xxx.",
		[RTRS_PATH_UP]		= "....xx.",
		[RTRS_PATH_FAILING]	= "xx...x.",
		[RTRS_PATH_CLOSING]	= "x......",
		[RTRS_PATH_DEAD]	= ".......",
	};
	int from, to;

	for (from = 0; from < RTRS_NR_STATES; from++)
		for (to = 0; to < RTRS_NR_STATES; to++)
			KUNIT_EXPECT_EQ_MSG(test, rtrs_state_may_change(from, to),
					    allowed[from][to] == 'x', "%d -> %d", from, to);
}

/* The states that one or more changes lead to, never entering any in @avoid. */
static unsigned long reachable(enum rtrs_state start, unsigned long avoid)
{
	unsigned long seen = 0;
	int step, from, to;

	for (step = 0; step < RTRS_NR_STATES; step++)
		for (from = 0; from < RTRS_NR_STATES; from++)
			for (to = 0; to < RTRS_NR_STATES; to++)
				if ((from == start || seen & BIT(from)) &&
				    rtrs_state_may_change(from, to))
					seen |= BIT(to) & ~avoid;
	return seen;
}

static void every_path_can_be_removed(struct kunit *test)
{
	int state;

	for (state = 0; state < RTRS_NR_STATES; state++)
		KUNIT_EXPECT_EQ_MSG(test, !(reachable(state, 0) & BIT(RTRS_PATH_DEAD)),
				    state == RTRS_PATH_DEAD, "state %d", state);
}

static void connections_end_only_by_teardown(struct kunit *test)
{
	unsigned long teardown = BIT(RTRS_PATH_FAILING) | BIT(RTRS_PATH_CLOSING);

	KUNIT_EXPECT_EQ(test, reachable(RTRS_PATH_CONNECTING, teardown), BIT(RTRS_PATH_UP));
}

static void a_closed_path_does_not_reconnect_by_itself(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, reachable(RTRS_PATH_CLOSING, BIT(RTRS_PATH_DOWN)), 0);
}

static void active_and_in_teardown(struct kunit *test)
{
	unsigned long active = 0, teardown = 0;
	int state;

	for (state = 0; state < RTRS_NR_STATES; state++) {
		active |= rtrs_state_active(state) ? BIT(state) : 0;
		teardown |= rtrs_state_in_teardown(state) ? BIT(state) : 0;
	}
	KUNIT_EXPECT_EQ(test, active, BIT(RTRS_PATH_CONNECTING) | BIT(RTRS_PATH_UP));
	KUNIT_EXPECT_EQ(test, teardown, BIT(RTRS_PATH_FAILING) | BIT(RTRS_PATH_CLOSING));
}

/* One letter for each state, in their order. */
static const char sess_letters[] = "NOURLDeEC";

static void every_event_in_every_state(struct kunit *test)
{
	/* Columns: path up, opened, outage, give up, evict, settled, readmit, close. */
	static const char * const want[RTRS_NR_SESS_STATES] = {
		[RTRS_SESS_NEW]		= "O......C",
		[RTRS_SESS_OPENING]	= ".UCCC..C",
		[RTRS_SESS_UP]		= "..RLe..C",
		[RTRS_SESS_RESUMING]	= "U..Le..C",
		[RTRS_SESS_LOST]	= "....eD.C",
		[RTRS_SESS_DOWN]	= "U...E..C",
		[RTRS_SESS_EVICTING]	= ".....ELC",
		[RTRS_SESS_EVICTED]	= "U.....DC",
		[RTRS_SESS_CLOSED]	= "........",
	};
	int state, event, next;

	for (state = 0; state < RTRS_NR_SESS_STATES; state++) {
		KUNIT_ASSERT_EQ(test, strlen(want[state]), RTRS_NR_SESS_EVENTS);
		for (event = 0; event < RTRS_NR_SESS_EVENTS; event++) {
			next = rtrs_sess_next(state, event);
			KUNIT_EXPECT_EQ_MSG(test, next ? sess_letters[next] : '.',
					    want[state][event], "event %d in %d", event, state);
		}
	}
}

/* The states that any events but @except lead to from those in @set, and those themselves. */
static unsigned long sess_reachable(unsigned long set, unsigned long except)
{
	int step, state, event;

	for (step = 0; step < RTRS_NR_SESS_STATES; step++)
		for_each_set_bit(state, &set, RTRS_NR_SESS_STATES)
			for_each_clear_bit(event, &except, RTRS_NR_SESS_EVENTS)
				set |= BIT(rtrs_sess_next(state, event) ?: state);
	return set;
}

static void no_epoch_begins_before_the_last_has_settled(struct kunit *test)
{
	unsigned long ended = sess_reachable(RTRS_ALIVE, BIT(RTRS_ON_SETTLED)) & ~RTRS_ALIVE;

	KUNIT_EXPECT_EQ(test, sess_reachable(ended, BIT(RTRS_ON_SETTLED)), ended);
}

static void an_open_that_loses_its_paths_fails(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, sess_reachable(BIT(RTRS_SESS_NEW), BIT(RTRS_ON_OPENED)),
			BIT(RTRS_SESS_NEW) | BIT(RTRS_SESS_OPENING) | BIT(RTRS_SESS_CLOSED));
}

static void an_eviction_does_not_wear_off(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test,
			sess_reachable(RTRS_KEPT_OUT, BIT(RTRS_ON_READMIT) | BIT(RTRS_ON_PATH_UP)),
			RTRS_KEPT_OUT | BIT(RTRS_SESS_CLOSED));
}

static struct kunit_case rtrs_state_cases[] = {
	KUNIT_CASE(only_these_changes_are_allowed),
	KUNIT_CASE(every_path_can_be_removed),
	KUNIT_CASE(connections_end_only_by_teardown),
	KUNIT_CASE(a_closed_path_does_not_reconnect_by_itself),
	KUNIT_CASE(active_and_in_teardown),
	KUNIT_CASE(every_event_in_every_state),
	KUNIT_CASE(no_epoch_begins_before_the_last_has_settled),
	KUNIT_CASE(an_open_that_loses_its_paths_fails),
	KUNIT_CASE(an_eviction_does_not_wear_off),
	{}
};

static struct kunit_suite rtrs_state_suite = {
	.name		= "rtrs_state",
	.test_cases	= rtrs_state_cases,
};

kunit_test_suite(rtrs_state_suite);
