// SPDX-License-Identifier: GPL-2.0
/*
 * Whether this machine is itself the reason for a silence.
 *
 * Two paths need not be served by the same CPU: an interrupt, its thread or a soft
 * device's work may be on any. So one can answer while the other waits behind a
 * real-time task. While a path is suspect, we therefore ask each CPU to run a work item.
 *
 * Packets may have been dropped during a stall, so it also excuses the time after it
 * in which the peer resends them.
 */
#include <linux/jiffies.h>
#include <linux/percpu.h>
#include <linux/sched/isolation.h>
#include <linux/workqueue.h>

#include "watch.h"

/* Work that starts later than this has met a stall. */
#define RTRS_STALL_TIME		(HZ / 10)
/* RoCE resends a connection's last packet after up to 1.07 s. */
#define RTRS_STALL_AFTERMATH	(HZ * 5L / 4)

struct rtrs_cpu_probe {
	struct work_struct work;
	unsigned long since;
};

static DEFINE_PER_CPU(struct rtrs_cpu_probe, rtrs_cpu_probes);
static atomic64_t rtrs_excused_until;
static unsigned long rtrs_last_probed;

/* The caller should have run at the jiffies @due. */
void rtrs_stall_note(unsigned long due)
{
	long late = jiffies - due;
	u64 until = get_jiffies_64() + min(2 * late, RTRS_STALL_AFTERMATH);

	if (late > RTRS_STALL_TIME && time_after64(until, (u64)atomic64_read(&rtrs_excused_until)))
		atomic64_set(&rtrs_excused_until, until);
}

static void rtrs_cpu_answers(struct work_struct *work)
{
	rtrs_stall_note(READ_ONCE(container_of(work, struct rtrs_cpu_probe, work)->since));
}

/* Isolated CPUs are meant to be hogged, and to be left alone. */
static void rtrs_probe_cpus(void)
{
	int cpu;

	for_each_cpu_and(cpu, cpu_active_mask, housekeeping_cpumask(HK_TYPE_DOMAIN)) {
		struct rtrs_cpu_probe *probe = per_cpu_ptr(&rtrs_cpu_probes, cpu);

		if (work_pending(&probe->work)) {
			rtrs_stall_note(READ_ONCE(probe->since));
		} else if (housekeeping_cpu(cpu, HK_TYPE_WQ)) {
			WRITE_ONCE(probe->since, jiffies);
			schedule_work_on(cpu, &probe->work);
		}
	}
}

/* Returns whether a stall excuses silence now. Under RCU, which keeps active CPUs on line. */
bool rtrs_stall_check(void)
{
	/* All sessions share the probes. */
	if (jiffies - READ_ONCE(rtrs_last_probed) > RTRS_STALL_TIME / 4) {
		WRITE_ONCE(rtrs_last_probed, jiffies);
		rtrs_probe_cpus();
	}
	return time_is_after_jiffies64((u64)atomic64_read(&rtrs_excused_until));
}

void __init rtrs_stall_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		INIT_WORK(&per_cpu_ptr(&rtrs_cpu_probes, cpu)->work, rtrs_cpu_answers);
}

/* No session is left. */
void rtrs_stall_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		cancel_work_sync(&per_cpu_ptr(&rtrs_cpu_probes, cpu)->work);
}
