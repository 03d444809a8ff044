/* SPDX-License-Identifier: GPL-2.0 */
/* A path's regions for large requests. */
#ifndef RTRS_CLIENT_WIDE_H
#define RTRS_CLIENT_WIDE_H

#include <rdma/rtrs.h>

#include "../core/mr.h"

#define RTRS_LARGE_SEGMENTS	(RTRS_LARGE_SIZE / RTRS_MR_PAGE_SIZE)

struct rtrs_clt_path;

/**
 * struct rtrs_wide - the regions that span a large request
 * @lock: guards the next three. It nests inside a connection's lock.
 * @free: those that no request has, the latest used first
 * @missed: requests that have found none since @tend last looked
 * @used: one has been asked for since then
 * @count: of all; only @tend changes it
 * @tend: makes them, and frees them
 */
struct rtrs_wide {
	spinlock_t lock;	/* see above */
	struct list_head free;
	u32 missed;
	bool used;
	u32 count;
	struct delayed_work tend;
};

bool rtrs_wide_suits(const struct ib_device *ib);
void rtrs_wide_init(struct rtrs_wide *wide);
struct rtrs_mr *rtrs_wide_get(struct rtrs_clt_path *path);
void rtrs_wide_put(struct rtrs_clt_path *path, struct rtrs_mr *mr);
void rtrs_wide_release(struct rtrs_clt_path *path);

#endif /* RTRS_CLIENT_WIDE_H */
