// SPDX-License-Identifier: GPL-2.0
/*
 * The traffic statistics of a path.
 *
 * A reset of the totals only notes where they stand, so it cannot lose a count
 * that another CPU is making, and it leaves the requests in flight alone.
 */
#include <linux/mutex.h>
#include <linux/sysfs.h>

#include "stats.h"

struct static_key_false rtrs_histograms_key = STATIC_KEY_FALSE_INIT;
EXPORT_SYMBOL_GPL(rtrs_histograms_key);

/* Serialises those who read, reset and switch; counting takes no lock. */
static DEFINE_MUTEX(rtrs_stats_mutex);

int rtrs_stats_init(struct rtrs_stats *stats)
{
	stats->cpu = alloc_percpu(struct rtrs_totals);
	return stats->cpu ? 0 : -ENOMEM;
}

void rtrs_stats_free(struct rtrs_stats *stats)
{
	rtrs_histogram_switch(stats, false);
	free_percpu(stats->histogram);
	free_percpu(stats->cpu);
}

static void rtrs_totals_add(struct rtrs_totals *sum, const struct rtrs_totals *more, int sign)
{
	int dir;

	for (dir = READ; dir <= WRITE; dir++) {
		sum->requests[dir] += sign * READ_ONCE(more->requests[dir]);
		sum->bytes[dir] += sign * READ_ONCE(more->bytes[dir]);
	}
	sum->failovers += sign * READ_ONCE(more->failovers);
}

static void rtrs_stats_sum(struct rtrs_stats *stats, struct rtrs_totals *sum)
{
	int cpu;

	*sum = (struct rtrs_totals){};
	for_each_possible_cpu(cpu) {
		const struct rtrs_totals *totals = per_cpu_ptr(stats->cpu, cpu);

		rtrs_totals_add(sum, totals, 1);
		sum->inflight += READ_ONCE(totals->inflight);
	}
	/* A request may have come and gone, on two CPUs, while we were adding. */
	sum->inflight = max(sum->inflight, 0L);
}

/* Gives the totals since the last reset. */
void rtrs_stats_read(struct rtrs_stats *stats, struct rtrs_totals *totals)
{
	guard(mutex)(&rtrs_stats_mutex);
	rtrs_stats_sum(stats, totals);
	rtrs_totals_add(totals, &stats->base, -1);
}
EXPORT_SYMBOL_GPL(rtrs_stats_read);

void rtrs_stats_reset(struct rtrs_stats *stats)
{
	guard(mutex)(&rtrs_stats_mutex);
	rtrs_stats_sum(stats, &stats->base);
}

void __rtrs_stats_stop_clock(struct rtrs_stats *stats, ktime_t start)
{
	ktime_t latency;
	int bucket;

	/* Pairs with rtrs_histogram_switch(), which allocates before it switches on. */
	if (!start || !smp_load_acquire(&stats->histogram_on))
		return;
	latency = ktime_sub(ktime_get(), start);
	bucket = min(fls64(ktime_to_us(latency)), RTRS_HISTOGRAM_BUCKETS - 1);
	this_cpu_inc(stats->histogram->bucket[bucket]);
	this_cpu_add(stats->histogram->sum_ns, ktime_to_ns(latency));
}
EXPORT_SYMBOL_GPL(__rtrs_stats_stop_clock);

int rtrs_histogram_switch(struct rtrs_stats *stats, bool on)
{
	int err = 0;

	guard(mutex)(&rtrs_stats_mutex);
	if (on && !stats->histogram)
		stats->histogram = alloc_percpu(struct rtrs_histogram);
	if (on && !stats->histogram) {
		err = -ENOMEM;
	} else if (on != stats->histogram_on) {
		/* Pairs with __rtrs_stats_stop_clock(). */
		smp_store_release(&stats->histogram_on, on);
		if (on)
			static_branch_inc(&rtrs_histograms_key);
		else
			static_branch_dec(&rtrs_histograms_key);
	}
	return err;
}

void rtrs_histogram_reset(struct rtrs_stats *stats)
{
	int cpu;

	guard(mutex)(&rtrs_stats_mutex);
	if (stats->histogram)
		for_each_possible_cpu(cpu)
			memset(per_cpu_ptr(stats->histogram, cpu), 0, sizeof(*stats->histogram));
}
EXPORT_SYMBOL_GPL(rtrs_histogram_reset);

static unsigned long rtrs_histogram_count(struct rtrs_stats *stats, int bucket)
{
	unsigned long count = 0;
	int cpu;

	if (stats->histogram)
		for_each_possible_cpu(cpu)
			count += READ_ONCE(per_cpu_ptr(stats->histogram, cpu)->bucket[bucket]);
	return count;
}

u64 rtrs_histogram_sum_ns(struct rtrs_stats *stats)
{
	u64 sum = 0;
	int cpu;

	guard(mutex)(&rtrs_stats_mutex);
	if (stats->histogram)
		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(stats->histogram, cpu)->sum_ns);
	return sum;
}

ssize_t rtrs_histogram_show(struct rtrs_stats *stats, char *page)
{
	int i, n = 0;

	guard(mutex)(&rtrs_stats_mutex);
	for (i = 0; i < RTRS_HISTOGRAM_BUCKETS - 1; i++)
		n += sysfs_emit_at(page, n, "%lu %lu\n", BIT(i), rtrs_histogram_count(stats, i));
	n += sysfs_emit_at(page, n, "inf %lu\n", rtrs_histogram_count(stats, i));
	return n;
}
