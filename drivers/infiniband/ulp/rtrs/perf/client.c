// SPDX-License-Identifier: GPL-2.0
/*
 * The client of rtrs-perf: one task keeps a number of requests in flight.
 *
 * A request belongs to RTRS from its submission until its confirmation, which
 * may come in softirq on any CPU, and only hands it back. The task then checks
 * it, counts it and submits it again. A request cannot be cancelled, so a job
 * ends, for whatever reason, only when all have come back.
 */
#include <linux/completion.h>
#include <linux/llist.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "perf.h"

struct rtrs_perf_req {
	struct rtrs_perf_task *task;
	struct llist_node node;
	struct rtrs_permit *permit;
	struct rtrs_perf_msg msg;
	struct scatterlist sg;
	void *data;
	ktime_t submitted;
	ktime_t confirmed;
	int err;
};

/**
 * struct rtrs_perf_task - a job that is running
 * @sess: its session
 * @job: what to do
 * @result: what has come of it
 * @start: when it began
 * @submitted: the requests so far
 * @confirmed: the requests that are back
 * @nr_confirmed: completed once for each of them
 * @reqs: one for each unit of depth
 */
struct rtrs_perf_task {
	struct rtrs_clt_sess *sess;
	const struct rtrs_perf_job *job;
	struct rtrs_perf_result *result;
	ktime_t start;
	u64 submitted;
	struct llist_head confirmed;
	struct completion nr_confirmed;
	struct rtrs_perf_req reqs[];
};

static void rtrs_perf_confirm(void *priv, int errno)
{
	struct rtrs_perf_req *req = priv;
	struct rtrs_perf_task *task = req->task;

	req->confirmed = ktime_get();
	req->err = errno;
	rtrs_clt_put_permit(task->sess, req->permit);
	llist_add(&req->node, &task->confirmed);
	complete(&task->nr_confirmed);
}

static int rtrs_perf_submit(struct rtrs_perf_task *task, struct rtrs_perf_req *req)
{
	struct rtrs_clt_req_ops ops = { .priv = req, .conf_fn = rtrs_perf_confirm };
	struct kvec vec = { .iov_base = &req->msg, .iov_len = sizeof(req->msg) };
	const struct rtrs_perf_job *job = task->job;
	int dir = job->flags & RTRS_PERF_WRITE ? WRITE : READ;
	int err;

	if (job->flags & RTRS_PERF_VERIFY) {
		req->msg.seed = cpu_to_le64(get_random_u64());
		if (dir == WRITE)
			rtrs_perf_pattern_fill(req->data, &req->msg);
	}

	req->permit = rtrs_clt_get_permit(task->sess, RTRS_IO_CON, RTRS_PERMIT_WAIT);
	req->submitted = ktime_get();
	err = rtrs_clt_request(dir, &ops, task->sess, req->permit, &vec, 1, job->size, &req->sg, 1);
	if (err)
		rtrs_clt_put_permit(task->sess, req->permit);
	return err;
}

/* Returns whether @req is in flight, as it is unless the job is over. */
static bool rtrs_perf_continue(struct rtrs_perf_task *task, struct rtrs_perf_req *req)
{
	const struct rtrs_perf_job *job = task->job;

	if (task->result->error || signal_pending(current) ||
	    (job->count && task->submitted == job->count) ||
	    (job->duration_ms && ktime_ms_delta(ktime_get(), task->start) >= job->duration_ms))
		return false;

	task->submitted++;
	task->result->error = rtrs_perf_submit(task, req);
	return !task->result->error;
}

static unsigned int rtrs_perf_bucket(u64 ns)
{
	unsigned int shift = fls64(ns / (2 * RTRS_PERF_STEPS));

	return min_t(u64, shift * RTRS_PERF_STEPS + (ns >> shift), RTRS_PERF_BUCKETS - 1);
}

static void rtrs_perf_count(struct rtrs_perf_task *task, const struct rtrs_perf_req *req)
{
	u64 ns = ktime_to_ns(ktime_sub(req->confirmed, req->submitted));
	bool ours_to_check = task->job->flags == RTRS_PERF_VERIFY;
	struct rtrs_perf_result *result = task->result;

	if (req->err && req->err != -EILSEQ) {
		result->error = result->error ?: req->err;
		return;
	}
	if (req->err || (ours_to_check && !rtrs_perf_pattern_check(req->data, &req->msg)))
		result->corrupt++;
	result->requests++;
	result->total_ns += ns;
	result->max_ns = max(result->max_ns, ns);
	result->histogram[rtrs_perf_bucket(ns)]++;
}

static void rtrs_perf_work(struct rtrs_perf_task *task)
{
	struct rtrs_perf_req *req;
	u32 in_flight = 0;

	task->start = ktime_get();
	while (in_flight < task->job->depth && rtrs_perf_continue(task, &task->reqs[in_flight]))
		in_flight++;

	while (in_flight) {
		wait_for_completion_state(&task->nr_confirmed, TASK_IDLE);
		req = llist_entry(llist_del_first(&task->confirmed), struct rtrs_perf_req, node);
		rtrs_perf_count(task, req);
		if (!rtrs_perf_continue(task, req))
			in_flight--;
		cond_resched();
	}
	task->result->elapsed_ns = ktime_to_ns(ktime_sub(ktime_get(), task->start));
}

static int rtrs_perf_req_init(struct rtrs_perf_task *task, struct rtrs_perf_req *req)
{
	const struct rtrs_perf_job *job = task->job;

	/* RTRS maps it for DMA. It is zeroed because a write may send it as it is. */
	req->data = kzalloc(job->size, GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!req->data)
		return -ENOMEM;
	sg_init_one(&req->sg, req->data, job->size);

	req->task = task;
	req->msg.magic = cpu_to_le32(RTRS_PERF_MAGIC);
	req->msg.flags = cpu_to_le32(job->flags);
	req->msg.size = cpu_to_le32(job->size);
	return 0;
}

static int rtrs_perf_check_job(struct rtrs_clt_sess *sess, const struct rtrs_perf_job *job)
{
	struct rtrs_attrs attrs;

	if (rtrs_clt_query(sess, &attrs))
		return -ENOTCONN;
	if ((job->flags & ~RTRS_PERF_FLAGS) || !job->depth || job->depth > attrs.queue_depth ||
	    !job->size || job->size > attrs.max_io_size || job->size % sizeof(__le64))
		return -EINVAL;
	return 0;
}

/* A request that fails is no error of this function's: @result has it. */
int rtrs_perf_run(struct rtrs_clt_sess *sess, const struct rtrs_perf_job *job,
		  struct rtrs_perf_result *result)
{
	int err = rtrs_perf_check_job(sess, job);
	struct rtrs_perf_task *task;
	u32 i;

	if (err)
		return err;
	task = kvzalloc(struct_size(task, reqs, job->depth), GFP_KERNEL);
	if (!task)
		return -ENOMEM;
	task->sess = sess;
	task->job = job;
	task->result = result;
	init_llist_head(&task->confirmed);
	init_completion(&task->nr_confirmed);

	for (i = 0; !err && i < job->depth; i++)
		err = rtrs_perf_req_init(task, &task->reqs[i]);
	if (!err)
		rtrs_perf_work(task);

	for (i = 0; i < job->depth; i++)
		kfree(task->reqs[i].data);
	kvfree(task);
	return signal_pending(current) ? -EINTR : err;
}
