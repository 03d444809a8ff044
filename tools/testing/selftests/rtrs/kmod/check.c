// SPDX-License-Identifier: GPL-2.0
/* Expectations, event logs and background calls. */
#include <linux/kthread.h>
#include <linux/preempt.h>

#include "check.h"

/* How long a call that must block is given to return wrongly. */
#define BLOCKED_MSEC	300

static atomic_t failures;

bool check_number(long got, long want, const char *what, const char *func, int line)
{
	if (got == want)
		return true;
	atomic_inc(&failures);
	pr_err("%s:%d: %s is %ld, not %ld\n", func, line, what, got, want);
	return false;
}

bool check_string(const char *got, const char *want, const char *what,
		  const char *func, int line)
{
	if (!strcmp(got, want))
		return true;
	atomic_inc(&failures);
	pr_err("%s:%d: %s is \"%s\", not \"%s\"\n", func, line, what, got, want);
	return false;
}

void check_may_sleep(void)
{
	if (EXPECT(in_task() && !preempt_count() && !irqs_disabled()))
		might_sleep();
}

int check_failures(void)
{
	return atomic_read(&failures);
}

void event_log_add(struct event_log *log, char event)
{
	unsigned int at = atomic_fetch_inc(&log->count);

	if (EXPECT(at < sizeof(log->text) - 1))
		WRITE_ONCE(log->text[at], event);
}

static int job_thread(void *arg)
{
	struct job *job = arg;

	job->fn(job->arg);
	kthread_complete_and_exit(&job->done, 0);
}

void job_start(struct job *job, void (*fn)(void *arg), void *arg)
{
	job->fn = fn;
	job->arg = arg;
	init_completion(&job->done);
	if (!EXPECT(!IS_ERR(kthread_run(job_thread, job, KBUILD_MODNAME))))
		complete(&job->done);
}

bool job_is_blocked(struct job *job)
{
	msleep(BLOCKED_MSEC);
	return !completion_done(&job->done);
}

void job_join(struct job *job)
{
	wait_for_completion(&job->done);
}
