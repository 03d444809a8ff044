// SPDX-License-Identifier: GPL-2.0
/*
 * Fault injection.
 *
 * Each kind of fault has a directory in debugfs, under rtrs/, with the files of
 * Documentation/fault-injection/. Every point has the size 1, so "space" counts
 * points: n fails the n-th from now.
 */
#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/sched.h>
#include <linux/spinlock.h>

#include "../path.h"
#include "fault.h"

static const struct {
	const char *name;
	int err;
} rtrs_fault_kinds[RTRS_NR_FAULTS] = {
	[RTRS_FAULT_ALLOC]	= { "fail_alloc", -ENOMEM },
	[RTRS_FAULT_CM]		= { "fail_cm", -EIO },
	[RTRS_FAULT_DMA]	= { "fail_dma", -ENOMEM },
	[RTRS_FAULT_MAP]	= { "fail_map", -EINVAL },
	[RTRS_FAULT_REG]	= { "fail_reg", -EACCES },
	[RTRS_FAULT_RECV]	= { "fail_recv", -EIO },
	[RTRS_FAULT_SEND]	= { "fail_send", -EIO },
};

static struct fault_attr rtrs_fault_attrs[RTRS_NR_FAULTS] = {
	[0 ... RTRS_NR_FAULTS - 1] = FAULT_ATTR_INITIALIZER,
};

static struct dentry *rtrs_fault_dir;

/*
 * should_fail() tests "space" and "times" first and counts them down later, so
 * two CPUs could both take the last fault.
 */
static DEFINE_SPINLOCK(rtrs_fault_lock);

/* By debugfs, or by the task's fail-nth. */
static bool rtrs_fault_armed(const struct fault_attr *attr)
{
	return (READ_ONCE(attr->probability) && atomic_read(&attr->times)) ||
	       (in_task() && READ_ONCE(current->fail_nth));
}

static bool rtrs_fault_strikes(struct fault_attr *attr)
{
	unsigned long flags;
	bool strikes;

	if (likely(!rtrs_fault_armed(attr)))
		return false;

	spin_lock_irqsave(&rtrs_fault_lock, flags);
	strikes = should_fail(attr, 1);
	spin_unlock_irqrestore(&rtrs_fault_lock, flags);
	return strikes;
}

int __rtrs_fault(const struct rtrs_path *path, enum rtrs_fault kind, const char *func)
{
	const char *name = rtrs_fault_kinds[kind].name;

	if (!rtrs_fault_strikes(&rtrs_fault_attrs[kind]))
		return 0;

	if (path)
		pr_info("rtrs: %s %s %s: injected %s in %s\n", path->who.side, path->who.sess,
			path->who.ends, name, func);
	else
		pr_info("rtrs: injected %s in %s\n", name, func);
	return rtrs_fault_kinds[kind].err;
}
EXPORT_SYMBOL_GPL(__rtrs_fault);

void __init rtrs_faults_init(void)
{
	int kind;

	rtrs_fault_dir = debugfs_create_dir("rtrs", NULL);
	for (kind = 0; kind < RTRS_NR_FAULTS; kind++)
		fault_create_debugfs_attr(rtrs_fault_kinds[kind].name, rtrs_fault_dir,
					  &rtrs_fault_attrs[kind]);
}

void rtrs_faults_exit(void)
{
	debugfs_remove(rtrs_fault_dir);
}
