/* SPDX-License-Identifier: GPL-2.0 */
/* Listening, and taking connect requests. The rest is part of the API. */
#ifndef RTRS_SERVER_LISTEN_H
#define RTRS_SERVER_LISTEN_H

#include <rdma/rdma_cm.h>

void rtrs_srv_listen_init(int status);
int rtrs_srv_listen_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);

#endif /* RTRS_SERVER_LISTEN_H */
