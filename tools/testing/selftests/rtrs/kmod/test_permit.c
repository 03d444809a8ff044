// SPDX-License-Identifier: GPL-2.0
/* Permits: one pool of queue_depth tags, and those who wait for it. */
#include <linux/irq_work.h>
#include <linux/slab.h>

#include "rtrs-clt.h"
#include "tests.h"

/* More uses of one permit than a memory key has values in its low byte. */
#define REUSES	260

/* All permits of a session, by tag. The last is the one that tests pass around. */
struct pool {
	struct test_client *clt;
	struct irq_work irq;
	struct rtrs_permit **last;
	struct rtrs_permit *permits[];
};

static struct rtrs_permit *try_permit(struct test_client *clt, enum rtrs_clt_con_type con)
{
	return rtrs_clt_get_permit(clt->sess, con, RTRS_PERMIT_NOWAIT);
}

/* Takes permits of both types in turn. Each tag must come up once, and no more. */
static void take_all(struct pool *pool)
{
	struct test_client *clt = pool->clt;
	unsigned int i;

	for (i = 0; i < clt->attrs.queue_depth; i++) {
		struct rtrs_permit *permit = try_permit(clt, i % 2 ? RTRS_IO_CON : RTRS_ADMIN_CON);

		if (EXPECT(permit) && EXPECT(permit->mem_id < clt->attrs.queue_depth) &&
		    EXPECT(!pool->permits[permit->mem_id]))
			pool->permits[permit->mem_id] = permit;
	}
	EXPECT(!try_permit(clt, RTRS_IO_CON));
	EXPECT(!try_permit(clt, RTRS_ADMIN_CON));
}

static void put(struct pool *pool, struct rtrs_permit **permit)
{
	struct rtrs_permit *taken = *permit;

	*permit = NULL;
	if (EXPECT(taken))
		rtrs_clt_put_permit(pool->clt->sess, taken);
}

static void put_last_in_hardirq(struct irq_work *irq)
{
	struct pool *pool = container_of(irq, struct pool, irq);

	EXPECT(in_hardirq());
	put(pool, pool->last);
}

static void wait_for_last(void *arg)
{
	struct pool *pool = arg;

	*pool->last = rtrs_clt_get_permit(pool->clt->sess, RTRS_IO_CON, RTRS_PERMIT_WAIT);
}

static void put_makes_available_at_once(struct pool *pool)
{
	put(pool, pool->last);
	*pool->last = try_permit(pool->clt, RTRS_IO_CON);
	EXPECT(*pool->last);
}

static void put_in_hardirq_wakes_waiter(struct pool *pool)
{
	struct job waiter;

	job_start(&waiter, wait_for_last, pool);
	EXPECT(job_is_blocked(&waiter));
	pool->irq = IRQ_WORK_INIT(put_last_in_hardirq);
	irq_work_queue(&pool->irq);
	irq_work_sync(&pool->irq);
	job_join(&waiter);
}

static void put_in_conf_fn_wakes_waiter(struct pool *pool)
{
	struct test_request *req;
	struct job waiter;

	put(pool, pool->last);
	req = request_start_held(pool->clt, BLOCK_SHAPE(READ));
	job_start(&waiter, wait_for_last, pool);
	EXPECT(job_is_blocked(&waiter));
	server_answer_held(pool->clt->srv);
	EXPECT_EQ(request_wait(req), 0);
	job_join(&waiter);
}

static void permit_exhaustion(struct test_client *clt)
{
	unsigned int i, depth = clt->attrs.queue_depth;
	struct pool *pool = kzalloc(struct_size(pool, permits, depth), GFP_KERNEL);

	if (!EXPECT(pool))
		return;
	pool->clt = clt;
	pool->last = &pool->permits[depth - 1];
	take_all(pool);
	put_makes_available_at_once(pool);
	put_in_hardirq_wakes_waiter(pool);
	put_in_conf_fn_wakes_waiter(pool);
	for (i = 0; i < depth; i++)
		put(pool, &pool->permits[i]);
	kfree(pool);
}

static void permit_reuse(struct test_client *clt)
{
	struct test_request *req = request_create(clt, BLOCK_SHAPE(READ));
	unsigned int i;

	req->permit = rtrs_clt_get_permit(clt->sess, RTRS_IO_CON, RTRS_PERMIT_WAIT);
	req->keep_permit = true;
	for (i = 0; i < REUSES; i++)
		if (!EXPECT_EQ(request_run(req), 0))
			break;
	req->shape.dir = WRITE;
	EXPECT_EQ(request_run(req), 0);
	rtrs_clt_put_permit(clt->sess, req->permit);
}

static void close_client(void *clt)
{
	client_close(clt);
}

static void permit_delays_close(struct test_client *clt)
{
	struct rtrs_clt_sess *sess = clt->sess;
	struct rtrs_permit *permit = rtrs_clt_get_permit(sess, RTRS_IO_CON, RTRS_PERMIT_WAIT);
	struct job closer;

	job_start(&closer, close_client, clt);
	EXPECT_SOON(event_log_is(&clt->events, "D"));
	if (EXPECT(job_is_blocked(&closer)))
		rtrs_clt_put_permit(sess, permit);
	job_join(&closer);
}

const struct api_test permit_tests[] = {
	{ "permit_exhaustion", .with_session = permit_exhaustion },
	{ "permit_reuse", .with_session = permit_reuse },
	{ "permit_delays_close", .with_session = permit_delays_close },
	{}
};
