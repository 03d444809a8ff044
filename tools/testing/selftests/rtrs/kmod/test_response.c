// SPDX-License-Identifier: GPL-2.0
/* How, when and from where the server may answer. */
#include <linux/irq_work.h>

#include "tests.h"

/* The largest errno that a response can carry. */
#define MAX_WIRE_ERRNO	511

struct irq_answer {
	struct irq_work irq;
	struct test_server *srv;
	struct rtrs_srv_op *id;
};

static DECLARE_COMPLETION(asleep);
static DECLARE_COMPLETION(wake_up_call);

/* By rtrs_srv_resp_rdma() and by rdma_ev's result, for a read and for a write. */
static void expect_status(struct test_client *clt, int sent, int want)
{
	int dir;

	clt->srv->status = sent;
	for (dir = READ; dir <= WRITE; dir++) {
		clt->srv->serve = serve_at_once;
		EXPECT_EQ(exchange(clt, BLOCK_SHAPE(dir)), want);
		clt->srv->serve = serve_by_refusal;
		EXPECT_EQ(exchange(clt, BLOCK_SHAPE(dir)), want);
	}
}

static void response_errno(struct test_client *clt)
{
	expect_status(clt, -EPERM, -EPERM);
	expect_status(clt, -ENOSPC, -ENOSPC);
	expect_status(clt, -ECONNABORTED, -ECONNABORTED);
	expect_status(clt, -MAX_WIRE_ERRNO, -MAX_WIRE_ERRNO);

	clt->srv->status = 0;
	clt->srv->serve = serve_at_once;
	EXPECT_EQ(exchange(clt, BLOCK_SHAPE(READ)), 0);
	EXPECT_STR(clt->events.text, "");
}

static void response_large_errno(struct test_client *clt)
{
	expect_status(clt, -(MAX_WIRE_ERRNO + 1), -EIO);
	expect_status(clt, -ENOTSUPP, -EIO);
	expect_status(clt, -MAX_ERRNO, -EIO);
}

static void answer_in_hardirq(struct irq_work *irq)
{
	struct irq_answer *answer = container_of(irq, struct irq_answer, irq);

	EXPECT(in_hardirq());
	server_answer(answer->srv, answer->id, 0);
}

static int serve_from_hardirq(struct test_server *srv, const struct test_op *op)
{
	struct irq_answer answer = { IRQ_WORK_INIT(answer_in_hardirq), srv, op->id };

	irq_work_queue(&answer.irq);
	irq_work_sync(&answer.irq);
	return 0;
}

static void answers_from_hardirq(struct test_client *clt)
{
	struct shape large = BLOCK_SHAPE(READ);

	large.len = clt->attrs.max_io_size;
	clt->srv->serve = serve_from_hardirq;
	EXPECT_EQ(exchange(clt, BLOCK_SHAPE(READ)), 0);
	EXPECT_EQ(exchange(clt, BLOCK_SHAPE(WRITE)), 0);
	EXPECT_EQ(exchange(clt, large), 0);
}

static void answers_out_of_order(struct test_client *clt)
{
	struct test_request *reqs[MAX_HELD];
	unsigned int i;

	for (i = 0; i < MAX_HELD; i++)
		reqs[i] = request_start_held(clt, BLOCK_SHAPE(i % 2 ? READ : WRITE));
	EXPECT_EQ(atomic_read(&clt->in_flight), MAX_HELD);
	server_answer_held(clt->srv);
	for (i = 0; i < MAX_HELD; i++)
		EXPECT_EQ(request_wait(reqs[i]), 0);
}

static int serve_after_sleep(struct test_server *srv, const struct test_op *op)
{
	complete(&asleep);
	wait_for_completion(&wake_up_call);
	return serve_at_once(srv, op);
}

/* An answer passes an rdma_ev that sleeps on the same connection. */
static void answers_beside_sleeper(struct test_client *clt)
{
	struct test_request *sleeper = request_create(clt, BLOCK_SHAPE(WRITE));
	struct test_request *earlier;

	reinit_completion(&asleep);
	reinit_completion(&wake_up_call);
	migrate_disable();
	earlier = request_start_held(clt, BLOCK_SHAPE(READ));
	clt->srv->serve = serve_after_sleep;
	EXPECT_EQ(request_submit(sleeper), 0);
	migrate_enable();

	EXPECT_SOON(completion_done(&asleep));
	server_answer_held(clt->srv);
	EXPECT_EQ(request_wait(earlier), 0);
	EXPECT(!completion_done(&sleeper->done));
	complete_all(&wake_up_call);
	EXPECT_EQ(request_wait(sleeper), 0);
}

static void response_contexts(struct test_client *clt)
{
	answers_from_hardirq(clt);
	answers_out_of_order(clt);
	answers_beside_sleeper(clt);
}

const struct api_test response_tests[] = {
	{ "response_errno", .with_session = response_errno },
	{ "response_large_errno", .with_session = response_large_errno },
	{ "response_contexts", .with_session = response_contexts },
	{}
};
