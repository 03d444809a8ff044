/* SPDX-License-Identifier: GPL-2.0 */
/* Mapping a request's data for a connection's device. */
#ifndef RTRS_CORE_DMA_H
#define RTRS_CORE_DMA_H

#include "conn.h"
#include "diag/fault.h"

/* Returns the most that one entry of a list may have. It takes a lock that is not for softirqs. */
static inline size_t rtrs_dma_longest(struct ib_device *ib)
{
	return ib_uses_virt_dma(ib) ? SIZE_MAX : dma_max_mapping_size(ib->dma_device);
}

int rtrs_dma_wait(struct rtrs_conn *conn, const char *what);
int rtrs_dma_refused(struct rtrs_conn *conn, struct scatterlist *list, int count);
void rtrs_dma_retry(struct work_struct *work);

/*
 * The caller holds the lock of an open connection. Returns the number of mapped entries;
 * -EAGAIN if mappings are short, and the connection will be called again soon; or -EINVAL if
 * the list can never be mapped.
 */
static inline int rtrs_dma_map(struct rtrs_conn *conn, struct scatterlist *list, int count,
			       enum dma_data_direction dir)
{
	int nents = rtrs_fault(conn->path, DMA) ? 0 :
		    ib_dma_map_sg_attrs(conn->ib, list, count, dir, DMA_ATTR_NO_WARN);

	if (unlikely(!nents))
		return rtrs_dma_refused(conn, list, count);
	conn->short_since = 0;
	return nents;
}

#endif /* RTRS_CORE_DMA_H */
