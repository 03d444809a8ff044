/* SPDX-License-Identifier: GPL-2.0 */
/* The sessions that have been evicted. The caller holds rtrs_srv_mutex. */
#ifndef RTRS_SERVER_EVICTED_H
#define RTRS_SERVER_EVICTED_H

#include <linux/uuid.h>

void rtrs_evicted_add(const uuid_t *sess);
bool rtrs_evicted_has(const uuid_t *sess);

#endif /* RTRS_SERVER_EVICTED_H */
