// SPDX-License-Identifier: GPL-2.0
/*
 * Permits.
 *
 * This is a plain sbitmap and not an sbitmap_queue: that wakes its waiters in
 * batches, and here one permit that is put must be enough to wake one.
 */
#include <linux/slab.h>

#include "request.h"

int rtrs_permits_init(struct rtrs_permits *permits, u32 depth)
{
	struct rtrs_clt_req *reqs = kvzalloc_objs(*reqs, depth);
	u32 tag;

	if (!reqs)
		return -ENOMEM;
	if (sbitmap_init_node(&permits->taken, depth, -1, GFP_KERNEL, NUMA_NO_NODE, false, true)) {
		kvfree(reqs);
		return -ENOMEM;
	}
	for (tag = 0; tag < depth; tag++)
		reqs[tag].permit.mem_id = tag;

	init_waitqueue_head(&permits->wait);
	permits->reqs = reqs;
	/* Pairs with rtrs_permits_oldest(), which may run at any time. */
	smp_store_release(&permits->depth, depth);
	return 0;
}

static bool rtrs_permits_idle(struct rtrs_permits *permits)
{
	/* A waiter takes its permit before it stops being counted. */
	return !atomic_read_acquire(&permits->waiters) && !sbitmap_any_bit_set(&permits->taken);
}

/* Waits until every permit has been put. */
void rtrs_permits_free(struct rtrs_permits *permits)
{
	u32 tag;

	if (!permits->depth)
		return;
	wait_event(permits->wait, rtrs_permits_idle(permits));
	/* The last rtrs_clt_put_permit() may not have returned yet. */
	synchronize_rcu();

	for (tag = 0; tag < permits->depth; tag++)
		kfree(permits->reqs[tag].long_usr);
	sbitmap_free(&permits->taken);
	kvfree(permits->reqs);
}

/* Returns the age of the oldest request in flight, in jiffies. */
unsigned long rtrs_permits_oldest(struct rtrs_permits *permits)
{
	/* Pairs with rtrs_permits_init(). */
	u32 tag = smp_load_acquire(&permits->depth);
	unsigned long oldest = 0;

	while (tag--)
		oldest = max(oldest, rtrs_stamp_age(READ_ONCE(permits->reqs[tag].since)));
	return oldest;
}

/**
 * rtrs_clt_get_permit() - reserve the right to have a request in flight
 * @sess: the session
 * @con_type: the kind of request. Both kinds share the session's permits.
 * @wait: whether to wait, uninterruptibly, when all are taken
 *
 * The state of the paths plays no part.
 *
 * Context: Any with %RTRS_PERMIT_NOWAIT; may sleep with %RTRS_PERMIT_WAIT.
 * Return: the permit, or NULL if all are taken and the caller would not wait.
 */
struct rtrs_permit *rtrs_clt_get_permit(struct rtrs_clt_sess *sess,
					enum rtrs_clt_con_type con_type, enum wait_type wait)
{
	struct rtrs_permits *permits = &sess->permits;
	int tag = sbitmap_get(&permits->taken);
	struct rtrs_permit *permit;

	if (unlikely(tag < 0)) {
		if (wait == RTRS_PERMIT_NOWAIT)
			return NULL;
		atomic_inc(&permits->waiters);
		wait_event_idle_exclusive(permits->wait, (tag = sbitmap_get(&permits->taken)) >= 0);
		atomic_dec_return_release(&permits->waiters);
	}

	permit = &permits->reqs[tag].permit;
	permit->con_type = con_type;
	permit->cpu_id = raw_smp_processor_id();
	return permit;
}
EXPORT_SYMBOL_NS(rtrs_clt_get_permit, "RTRS");

/**
 * rtrs_clt_put_permit() - give a permit back
 * @sess: the session
 * @permit: one that has no request in flight; its conf_fn may still be running
 *
 * Context: Any.
 */
void rtrs_clt_put_permit(struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	struct rtrs_permits *permits = &sess->permits;

	rcu_read_lock();
	/* Whoever takes the tag next must find us done with its request. */
	smp_mb__before_atomic();
	sbitmap_put(&permits->taken, permit->mem_id);
	if (wq_has_sleeper(&permits->wait))
		wake_up(&permits->wait);
	rcu_read_unlock();
}
EXPORT_SYMBOL_NS(rtrs_clt_put_permit, "RTRS");
