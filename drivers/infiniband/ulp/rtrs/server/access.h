/* SPDX-License-Identifier: GPL-2.0 */
/* Whom the server lets in. */
#ifndef RTRS_SERVER_ACCESS_H
#define RTRS_SERVER_ACCESS_H

#include "../core/rules.h"
#include "path.h"

void rtrs_access_announce(void);
enum rtrs_reason rtrs_access_consult(const struct rtrs_applicant *who);
bool rtrs_access_requires_auth(void);
bool rtrs_access_admits_connect(struct rdma_cm_id *id, enum rtrs_protocol protocol,
				struct rtrs_drop *why);
bool rtrs_access_admits_hello(struct rtrs_srv_path *path, struct rtrs_drop *why);

#endif /* RTRS_SERVER_ACCESS_H */
