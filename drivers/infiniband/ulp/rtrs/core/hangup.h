/* SPDX-License-Identifier: GPL-2.0 */
/* Telling a peer of a disconnect, after the connection is gone. */
#ifndef RTRS_CORE_HANGUP_H
#define RTRS_CORE_HANGUP_H

#include <linux/types.h>

struct rdma_cm_id;

bool rtrs_hangup_adopt(struct rdma_cm_id *id);
void rtrs_hangups_kick(void);
void rtrs_hangups_exit(void);

#endif /* RTRS_CORE_HANGUP_H */
