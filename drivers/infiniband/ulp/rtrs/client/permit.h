/* SPDX-License-Identifier: GPL-2.0 */
/* The permits of a session. */
#ifndef RTRS_CLIENT_PERMIT_H
#define RTRS_CLIENT_PERMIT_H

#include <linux/sbitmap.h>
#include <linux/wait.h>

struct rtrs_clt_req;

/**
 * struct rtrs_permits - the tags of a session, and the request behind each
 * @depth: how many; 0 until the first server has said
 * @reqs: indexed by tag
 * @taken: a bit for each tag
 * @wait: for a permit, or for all to be back
 * @waiters: those who wait for a permit
 */
struct rtrs_permits {
	u32 depth;
	struct rtrs_clt_req *reqs;
	struct sbitmap taken;
	wait_queue_head_t wait;
	atomic_t waiters;
};

int rtrs_permits_init(struct rtrs_permits *permits, u32 depth);
void rtrs_permits_free(struct rtrs_permits *permits);
unsigned long rtrs_permits_oldest(struct rtrs_permits *permits);

#endif /* RTRS_CLIENT_PERMIT_H */
