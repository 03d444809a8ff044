/* SPDX-License-Identifier: GPL-2.0 */
/* The error counters of an ib_stats directory, for a path or a port. */
#ifndef RTRS_CORE_DIAG_COUNTERS_H
#define RTRS_CORE_DIAG_COUNTERS_H

#include <rdma/ib_verbs.h>

/* Completions and events reveal those up to num_cqovf. The rest are the device's own. */
#define RTRS_COUNTERS(C)							\
	C(sq_num_lle) C(rq_num_lle) C(sq_num_lqpoe) C(rq_num_lqpoe)		\
	C(sq_num_lpe) C(rq_num_lpe) C(sq_num_wrfe) C(rq_num_wrfe)		\
	C(sq_num_mwbe) C(sq_num_bre) C(rq_num_lae)				\
	C(sq_num_rire) C(rq_num_rire) C(sq_num_rae) C(rq_num_rae)		\
	C(sq_num_roe) C(sq_num_tree) C(sq_num_rree) C(num_cqovf)		\
	C(sq_num_rnr) C(rq_num_rnr) C(sq_num_oos) C(rq_num_oos)

#define RTRS_COUNTER_ID(name) RTRS_CNT_##name,
enum rtrs_counter {
	RTRS_COUNTERS(RTRS_COUNTER_ID)
	RTRS_NR_COUNTERS,
	RTRS_CNT_NONE = RTRS_NR_COUNTERS
};

#define RTRS_COUNTERS_OF_PATHS	((u32)BIT(RTRS_CNT_num_cqovf) - 1)
#define RTRS_FIRST_BORROWED	RTRS_CNT_sq_num_rnr

enum rtrs_queue {
	RTRS_SQ,
	RTRS_RQ,
};

/**
 * struct rtrs_counters - the values of one directory
 * @kobj: the directory
 * @shown: a bit for each counter that has a file
 * @value: the counts
 * @ib: for a port, its device
 * @port: its number
 */
struct rtrs_counters {
	struct kobject kobj;
	u32 shown;
	atomic64_t value[RTRS_FIRST_BORROWED];
	struct ib_device *ib;
	u32 port;
};

enum rtrs_counter rtrs_counter_of_status(enum rtrs_queue queue, enum ib_wc_status status);
enum rtrs_counter rtrs_counter_of_event(enum ib_event_type event);
u32 rtrs_counters_measurable(enum rdma_driver_id driver, enum rdma_transport_type transport);

struct rtrs_counters *rtrs_counters_alloc(void);
void rtrs_counters_borrow(struct rtrs_counters *counters, struct ib_device *ib, u32 port);
int rtrs_counters_publish(struct rtrs_counters *counters, struct kobject *parent);
void rtrs_counters_show_only(struct rtrs_counters *counters, u32 shown);

#endif /* RTRS_CORE_DIAG_COUNTERS_H */
