// SPDX-License-Identifier: GPL-2.0
/* Tests of which counter each completion status and each event raises. */
#include <kunit/test.h>

#include "../core/diag/counters.h"

/* Beyond the last status and the last event, so that unknown ones are tried too. */
#define NR_CODES 64

#define COUNTER_NAME(name) { #name },
static const char names[][16] = { RTRS_COUNTERS(COUNTER_NAME) "none" };

/* In these tables, whatever has no entry raises no counter. */
static const char * const by_status[NR_CODES][2] = {
	[IB_WC_LOC_LEN_ERR]	  = { [RTRS_SQ] = "sq_num_lle",   [RTRS_RQ] = "rq_num_lle" },
	[IB_WC_LOC_QP_OP_ERR]	  = { [RTRS_SQ] = "sq_num_lqpoe", [RTRS_RQ] = "rq_num_lqpoe" },
	[IB_WC_LOC_PROT_ERR]	  = { [RTRS_SQ] = "sq_num_lpe",   [RTRS_RQ] = "rq_num_lpe" },
	[IB_WC_WR_FLUSH_ERR]	  = { [RTRS_SQ] = "sq_num_wrfe",  [RTRS_RQ] = "rq_num_wrfe" },
	[IB_WC_REM_INV_REQ_ERR]	  = { [RTRS_SQ] = "sq_num_rire",  [RTRS_RQ] = "rq_num_rire" },
	[IB_WC_REM_ACCESS_ERR]	  = { [RTRS_SQ] = "sq_num_rae",   [RTRS_RQ] = "rq_num_rae" },
	[IB_WC_MW_BIND_ERR]	  = { [RTRS_SQ] = "sq_num_mwbe" },
	[IB_WC_BAD_RESP_ERR]	  = { [RTRS_SQ] = "sq_num_bre" },
	[IB_WC_REM_OP_ERR]	  = { [RTRS_SQ] = "sq_num_roe" },
	[IB_WC_RETRY_EXC_ERR]	  = { [RTRS_SQ] = "sq_num_tree" },
	[IB_WC_RNR_RETRY_EXC_ERR] = { [RTRS_SQ] = "sq_num_rree" },
	[IB_WC_LOC_ACCESS_ERR]	  = { [RTRS_RQ] = "rq_num_lae" },
};

static const char * const by_event[NR_CODES] = {
	[IB_EVENT_QP_REQ_ERR]	 = "rq_num_rire",
	[IB_EVENT_QP_ACCESS_ERR] = "rq_num_rae",
	[IB_EVENT_CQ_ERR]	 = "num_cqovf",
};

static void expect_counter(struct kunit *test, enum rtrs_counter got, const char *want, int code)
{
	KUNIT_ASSERT_LE(test, got, RTRS_CNT_NONE);
	KUNIT_EXPECT_STREQ_MSG(test, &names[got][0], want ?: "none", "status or event %d", code);
}

static void every_status_on_either_queue(struct kunit *test)
{
	int queue, status;

	for (queue = RTRS_SQ; queue <= RTRS_RQ; queue++)
		for (status = 0; status < NR_CODES; status++)
			expect_counter(test, rtrs_counter_of_status(queue, status),
				       by_status[status][queue], status);
}

static void every_event(struct kunit *test)
{
	int event;

	for (event = 0; event < NR_CODES; event++)
		expect_counter(test, rtrs_counter_of_event(event), by_event[event], event);
}

/* The counters that some status or event raises. */
static u32 raisable(void)
{
	u32 set = 0;
	int code;

	for (code = 0; code < NR_CODES; code++)
		set |= BIT(rtrs_counter_of_status(RTRS_SQ, code)) |
		       BIT(rtrs_counter_of_status(RTRS_RQ, code)) |
		       BIT(rtrs_counter_of_event(code));
	return set & ~BIT(RTRS_CNT_NONE);
}

static void infiniband_shows_just_what_can_rise(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, hweight32(raisable()), RTRS_FIRST_BORROWED);
	KUNIT_EXPECT_EQ(test, rtrs_counters_measurable(RDMA_DRIVER_MLX5, RDMA_TRANSPORT_IB),
			raisable());
}

static void iwarp_leaves_out_what_it_cannot_measure(struct kunit *test)
{
	u32 iwarp = raisable() & ~BIT(RTRS_CNT_sq_num_rree);
	u32 siw = iwarp & ~(BIT(RTRS_CNT_sq_num_tree) | BIT(RTRS_CNT_sq_num_roe) |
			    BIT(RTRS_CNT_sq_num_mwbe));

	KUNIT_EXPECT_EQ(test, rtrs_counters_measurable(RDMA_DRIVER_CXGB4, RDMA_TRANSPORT_IWARP),
			iwarp);
	KUNIT_EXPECT_EQ(test, rtrs_counters_measurable(RDMA_DRIVER_SIW, RDMA_TRANSPORT_IWARP), siw);
}

static struct kunit_case rtrs_counters_cases[] = {
	KUNIT_CASE(every_status_on_either_queue),
	KUNIT_CASE(every_event),
	KUNIT_CASE(infiniband_shows_just_what_can_rise),
	KUNIT_CASE(iwarp_leaves_out_what_it_cannot_measure),
	{}
};

static struct kunit_suite rtrs_counters_suite = {
	.name		= "rtrs_counters",
	.test_cases	= rtrs_counters_cases,
};

kunit_test_suite(rtrs_counters_suite);
