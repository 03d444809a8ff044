/* SPDX-License-Identifier: GPL-2.0 */
/* Whom the server lets in. */
#ifndef RTRS_SERVER_ACCESS_H
#define RTRS_SERVER_ACCESS_H

#include "path.h"

bool rtrs_access_requires_auth(void);
bool rtrs_access_admits_connect(struct rdma_cm_id *id, enum rtrs_protocol protocol,
				struct rtrs_drop *why);
bool rtrs_access_admits_hello(struct rtrs_srv_path *path, struct rtrs_drop *why);

#endif /* RTRS_SERVER_ACCESS_H */
