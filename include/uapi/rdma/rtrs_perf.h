/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/rtrs-perf: testing a fabric through RTRS, with no disk.
 *
 * An open file may become a server, a client, or both. Closing it ends them.
 */
#ifndef _UAPI_RDMA_RTRS_PERF_H
#define _UAPI_RDMA_RTRS_PERF_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define RTRS_PERF_MAX_PATHS	16

/**
 * struct rtrs_perf_connect - the argument of %RTRS_PERF_CONNECT
 * @name: the session's name, ending in a NUL
 * @paths: "dst" or "src@dst" for each path, ending in a NUL
 * @nr_paths: how many
 * @port: the server's
 * @queue_depth: returns the most requests in flight
 * @max_size: returns the most bytes in a request
 */
struct rtrs_perf_connect {
	char name[256];
	char paths[RTRS_PERF_MAX_PATHS][128];
	__u16 nr_paths;
	__u16 port;
	__u32 queue_depth;
	__u32 max_size;
};

#define RTRS_PERF_WRITE		0x1	/* data goes to the server, not from it */
#define RTRS_PERF_VERIFY	0x2	/* it is a pattern, which the receiver checks */

/**
 * struct rtrs_perf_job - what to do
 * @flags: %RTRS_PERF_WRITE and %RTRS_PERF_VERIFY
 * @size: the bytes of each request, a multiple of 8
 * @depth: the requests to keep in flight
 * @duration_ms: when to stop submitting, or 0 for no limit
 * @count: the requests to submit, or 0 for no limit
 */
struct rtrs_perf_job {
	__u32 flags;
	__u32 size;
	__u32 depth;
	__u32 duration_ms;
	__aligned_u64 count;
};

/*
 * Latencies are counted in steps of a sixteenth of a power of two. Bucket b
 * starts at b ns if b < 16, and else at (16 + b % 16) << (b / 16 - 1). The last
 * has no end.
 */
#define RTRS_PERF_STEPS		16
#define RTRS_PERF_BUCKETS	512

/**
 * struct rtrs_perf_result - what came of it
 * @elapsed_ns: from the first submission to the last confirmation
 * @requests: those that were answered, with right data or wrong
 * @corrupt: those of them whose data was wrong
 * @total_ns: the sum of their latencies
 * @max_ns: the longest
 * @error: 0, or the negative errno of the request that ended the job early
 * @reserved: 0
 * @histogram: their latencies
 */
struct rtrs_perf_result {
	__aligned_u64 elapsed_ns;
	__aligned_u64 requests;
	__aligned_u64 corrupt;
	__aligned_u64 total_ns;
	__aligned_u64 max_ns;
	__s32 error;
	__u32 reserved;
	__aligned_u64 histogram[RTRS_PERF_BUCKETS];
};

/**
 * struct rtrs_perf_run - the argument of %RTRS_PERF_RUN
 * @job: given
 * @result: returned
 */
struct rtrs_perf_run {
	struct rtrs_perf_job job;
	struct rtrs_perf_result result;
};

#define RTRS_PERF_IOCTL		0x1b	/* the RDMA subsystem's */

/* Serves on a port. Fails with EBUSY the second time, or as rtrs_srv_open() does. */
#define RTRS_PERF_LISTEN	_IOW(RTRS_PERF_IOCTL, 0xc0, __u16)

/* Opens a session. Fails with EBUSY the second time, or as rtrs_clt_open() does. */
#define RTRS_PERF_CONNECT	_IOWR(RTRS_PERF_IOCTL, 0xc1, struct rtrs_perf_connect)

/*
 * Runs a job in the calling thread; several threads may at once. Fails with
 * ENOTCONN, EINVAL or ENOMEM. After a signal it fails with EINTR, once the
 * requests in flight have ended.
 */
#define RTRS_PERF_RUN		_IOWR(RTRS_PERF_IOCTL, 0xc2, struct rtrs_perf_run)

#endif /* _UAPI_RDMA_RTRS_PERF_H */
