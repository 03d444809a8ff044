// SPDX-License-Identifier: GPL-2.0
/* Working the rtrs-perf module. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "klog.h"
#include "perf.h"
#include "util/file.h"
#include "util/text.h"

#define DEVICE "/dev/rtrs-perf"

struct worker {
	pthread_t thread;
	int fd;
	int err;
	struct rtrs_perf_run run;
};

static int perf_open(void)
{
	int fd;

	if (refuse_sysroot())
		return -1;
	fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		fail(STATUS_NOT_FOUND, "there is no " DEVICE ": load the module rtrs-perf");
	else if (fd < 0)
		fail(STATUS_FAILED, "cannot open " DEVICE ": %m");
	klog_mark();
	return fd;
}

int perf_listen(__u16 port)
{
	int fd = perf_open();

	if (fd < 0 || !ioctl(fd, RTRS_PERF_LISTEN, &port))
		return fd;
	/* The RDMA CM's errno for a second listener on all addresses would mislead. */
	fail(STATUS_FAILED, "cannot listen on port %u: %s", port,
	     strerror(errno == EADDRNOTAVAIL ? EADDRINUSE : errno));
	close(fd);
	return -1;
}

int perf_connect(struct rtrs_perf_connect *to)
{
	char label[LABEL_SIZE], subject[LABEL_SIZE + WORD_SIZE];
	int fd = perf_open();

	snprintf(subject, sizeof(subject), "client %s <", text_label(label, to->name));
	if (fd < 0 || !ioctl(fd, RTRS_PERF_CONNECT, to))
		return fd;
	klog_fail(errno, errno == EINVAL ? "refused" : subject, "open the session %s to port %u",
		  label, to->port);
	close(fd);
	return -1;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->err = ioctl(worker->fd, RTRS_PERF_RUN, &worker->run) ? errno :
		      -worker->run.result.error;
	return NULL;
}

static void add_result(struct rtrs_perf_result *total, const struct rtrs_perf_result *result)
{
	size_t i;

	total->elapsed_ns = MAX(total->elapsed_ns, result->elapsed_ns);
	total->max_ns = MAX(total->max_ns, result->max_ns);
	total->requests += result->requests;
	total->corrupt += result->corrupt;
	total->total_ns += result->total_ns;
	for (i = 0; i < RTRS_PERF_BUCKETS; i++)
		total->histogram[i] += result->histogram[i];
}

/* Runs a job in each of some threads. Returns the first errno; @total is valid even so. */
int perf_run(int fd, const struct rtrs_perf_job *job, size_t threads,
	     struct rtrs_perf_result *total)
{
	struct worker *workers = must(calloc(threads, sizeof(*workers)));
	size_t i, started = 0;
	int err = 0;

	while (!err && started < threads) {
		workers[started].fd = fd;
		workers[started].run.job = *job;
		err = pthread_create(&workers[started].thread, NULL, work, &workers[started]);
		started += !err;
	}
	*total = (struct rtrs_perf_result){};
	for (i = 0; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		add_result(total, &workers[i].run.result);
		err = err ?: workers[i].err;
	}
	free(workers);
	return err;
}

static __u64 bucket_start(size_t bucket)
{
	if (bucket < RTRS_PERF_STEPS)
		return bucket;
	return (__u64)(RTRS_PERF_STEPS + bucket % RTRS_PERF_STEPS) <<
	       (bucket / RTRS_PERF_STEPS - 1);
}

/* Returns a latency that this fraction of the requests did not exceed. */
long long perf_percentile(const struct rtrs_perf_result *result, double fraction)
{
	__u64 seen = 0;
	size_t i;

	for (i = 0; i < RTRS_PERF_BUCKETS - 1; i++) {
		seen += result->histogram[i];
		if (seen >= fraction * result->requests)
			return MIN(bucket_start(i + 1), result->max_ns);
	}
	return result->max_ns;
}
