/* SPDX-License-Identifier: GPL-2.0 */
/* The part of a permit that its holder may read. */
#ifndef RTRS_CLT_H
#define RTRS_CLT_H

#include "rtrs.h"

/**
 * struct rtrs_permit - the right to have one request in flight
 * @con_type: what it was taken for
 * @cpu_id: the CPU that took it
 * @mem_id: its tag, below the queue depth
 */
struct rtrs_permit {
	enum rtrs_clt_con_type con_type;
	unsigned int cpu_id;
	unsigned int mem_id;
};

#endif /* RTRS_CLT_H */
