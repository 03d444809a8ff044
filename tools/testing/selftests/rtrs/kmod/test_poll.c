// SPDX-License-Identifier: GPL-2.0
/*
 * Polling. Connections keep their interrupts, so a poller races them. It holds
 * off its own CPU's bottom halves and sends requests until it has won once.
 */
#include <linux/bottom_half.h>
#include <linux/cpumask.h>

#include "tests.h"

/* How long bottom halves are held off at a time. */
#define BURST_USEC	2000
#define BATCH		8

/* Polls until a call finds something, or for one burst; returns what it found. */
static int poll_burst(struct test_client *clt, unsigned int index)
{
	ktime_t end = ktime_add_us(ktime_get(), BURST_USEC);
	int found;

	local_bh_disable();
	do {
		found = rtrs_clt_rdma_cq_direct(clt->sess, index);
		cpu_relax();
	} while (!found && ktime_before(ktime_get(), end));
	local_bh_enable();
	cond_resched();
	return found;
}

/* Returns whether polling confirmed one of @reqs, in this task, and said so. */
static bool poll_batch(struct test_client *clt, struct test_request **reqs)
{
	/* What RNBD passes for its first poll queue. */
	unsigned int index = num_online_cpus();
	unsigned long end = jiffies + PATIENCE_SEC * HZ;
	int i, found = 0, mine = 0;

	for (i = 0; i < BATCH; i++)
		EXPECT_EQ(request_submit(reqs[i]), 0);
	while (atomic_read(&clt->in_flight) && time_before(jiffies, end))
		found += poll_burst(clt, index);
	for (i = 0; i < BATCH; i++) {
		EXPECT_EQ(request_wait(reqs[i]), 0);
		mine += reqs[i]->confirmed_by == current;
	}
	return found > 0 && mine;
}

static void poll_completes(struct test_client *clt)
{
	unsigned long end = jiffies + PATIENCE_SEC * HZ;
	struct test_request *reqs[BATCH];
	unsigned int i, batches = 0;
	bool won;

	for (i = 0; i < BATCH; i++)
		reqs[i] = request_create(clt, BLOCK_SHAPE(i % 2 ? READ : WRITE));
	do {
		won = poll_batch(clt, reqs);
		batches++;
	} while (!won && time_before(jiffies, end));
	pr_info("polled %u batches\n", batches);
	EXPECT(won);
}

static void poll_any_index(struct test_client *clt)
{
	const unsigned int indexes[] = { 0, nr_cpu_ids, nr_cpu_ids + 1, 4096, INT_MAX, UINT_MAX };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(indexes); i++)
		EXPECT(rtrs_clt_rdma_cq_direct(clt->sess, indexes[i]) >= 0);
	EXPECT_EQ(exchange(clt, BLOCK_SHAPE(READ)), 0);
}

const struct api_test poll_tests[] = {
	{ "poll_completes", .with_session = poll_completes },
	{ "poll_any_index", .with_session = poll_any_index },
	{}
};
