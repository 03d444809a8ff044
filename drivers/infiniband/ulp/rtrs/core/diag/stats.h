/* SPDX-License-Identifier: GPL-2.0 */
/* The traffic statistics of a path. Counting touches only the local CPU's memory. */
#ifndef RTRS_CORE_DIAG_STATS_H
#define RTRS_CORE_DIAG_STATS_H

#include <linux/jiffies.h>
#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/timekeeping.h>

/* Bucket n counts latencies below 2^n microseconds; the last counts all the rest. */
#define RTRS_HISTOGRAM_BUCKETS 26

/* The arrays are indexed by READ and WRITE. */
struct rtrs_totals {
	u64 requests[2];
	u64 bytes[2];
	u64 failovers;
	long inflight;
};

struct rtrs_histogram {
	unsigned long bucket[RTRS_HISTOGRAM_BUCKETS];
	u64 sum_ns;
};

/**
 * struct rtrs_stats - the statistics of a path
 * @cpu: the totals; they only ever count on
 * @histogram: allocated when it is first switched on
 * @histogram_on: latencies are being measured
 * @base: the totals at the last reset
 */
struct rtrs_stats {
	struct rtrs_totals __percpu *cpu;
	struct rtrs_histogram __percpu *histogram;
	bool histogram_on;
	struct rtrs_totals base;
};

DECLARE_STATIC_KEY_FALSE(rtrs_histograms_key);

static inline void rtrs_stats_count(struct rtrs_stats *stats, int dir, size_t bytes)
{
	this_cpu_inc(stats->cpu->requests[dir]);
	this_cpu_add(stats->cpu->bytes[dir], bytes);
}

static inline void rtrs_stats_inflight(struct rtrs_stats *stats, int change)
{
	this_cpu_add(stats->cpu->inflight, change);
}

void __rtrs_stats_stop_clock(struct rtrs_stats *stats, ktime_t start);

/* Returns 0 unless a histogram is on. */
static inline ktime_t rtrs_stats_start_clock(void)
{
	return static_branch_unlikely(&rtrs_histograms_key) ? ktime_get() : 0;
}

static inline void rtrs_stats_stop_clock(struct rtrs_stats *stats, ktime_t start)
{
	if (static_branch_unlikely(&rtrs_histograms_key))
		__rtrs_stats_stop_clock(stats, start);
}

/* When a request began, in jiffies. It is never 0, which stands for no request. */
static inline unsigned long rtrs_stamp(void)
{
	return jiffies ?: -1UL;
}

static inline unsigned long rtrs_stamp_age(unsigned long stamp)
{
	return stamp ? jiffies - stamp : 0;
}

int rtrs_stats_init(struct rtrs_stats *stats);
void rtrs_stats_free(struct rtrs_stats *stats);
void rtrs_stats_read(struct rtrs_stats *stats, struct rtrs_totals *totals);
void rtrs_stats_reset(struct rtrs_stats *stats);
int rtrs_histogram_switch(struct rtrs_stats *stats, bool on);
void rtrs_histogram_reset(struct rtrs_stats *stats);
u64 rtrs_histogram_sum_ns(struct rtrs_stats *stats);
ssize_t rtrs_histogram_show(struct rtrs_stats *stats, char *page);

#endif /* RTRS_CORE_DIAG_STATS_H */
