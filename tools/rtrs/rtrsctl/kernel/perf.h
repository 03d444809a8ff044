/* SPDX-License-Identifier: GPL-2.0 */
/* Working the rtrs-perf module. */
#ifndef RTRSCTL_KERNEL_PERF_H
#define RTRSCTL_KERNEL_PERF_H

#include <rdma/rtrs_perf.h>

#include "util/util.h"

/* These two return a file descriptor, whose closing ends what they began; or else -1. */
int perf_listen(__u16 port);
int perf_connect(struct rtrs_perf_connect *to);

int perf_run(int fd, const struct rtrs_perf_job *job, size_t threads,
	     struct rtrs_perf_result *total);
long long perf_percentile(const struct rtrs_perf_result *result, double fraction);

#endif /* RTRSCTL_KERNEL_PERF_H */
