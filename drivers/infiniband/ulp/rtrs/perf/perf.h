/* SPDX-License-Identifier: GPL-2.0 */
/* What the two ends of rtrs-perf say to each other, and how main.c starts them. */
#ifndef RTRS_PERF_PERF_H
#define RTRS_PERF_PERF_H

#include <rdma/rtrs.h>
#include <uapi/rdma/rtrs_perf.h>

#define RTRS_PERF_MAGIC	0x66726570	/* "perf" */
#define RTRS_PERF_FLAGS	(RTRS_PERF_WRITE | RTRS_PERF_VERIFY)

/**
 * struct rtrs_perf_msg - the user message of every request
 * @magic: %RTRS_PERF_MAGIC
 * @flags: the job's
 * @size: the bytes of data
 * @seed: chooses the pattern; no two requests share one
 *
 * The answer is 0, -EILSEQ for a write with wrong data, or -EPROTO. A server
 * may find the message at any alignment.
 */
struct rtrs_perf_msg {
	__le32 magic;
	__le32 flags;
	__le32 size;
	__le64 seed;
} __packed;

void rtrs_perf_pattern_fill(void *data, const struct rtrs_perf_msg *msg);
bool rtrs_perf_pattern_check(const void *data, const struct rtrs_perf_msg *msg);

struct rtrs_srv_ctx *rtrs_perf_listen(u16 port);

struct rtrs_clt_sess *rtrs_perf_connect(struct rtrs_perf_connect *to);
int rtrs_perf_run(struct rtrs_clt_sess *sess, const struct rtrs_perf_job *job,
		  struct rtrs_perf_result *result);

#endif /* RTRS_PERF_PERF_H */
