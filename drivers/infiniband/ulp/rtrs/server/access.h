/* SPDX-License-Identifier: GPL-2.0 */
/* Whom the server lets in, and puts out again. */
#ifndef RTRS_SERVER_ACCESS_H
#define RTRS_SERVER_ACCESS_H

#include "../core/rules.h"
#include "path.h"

void rtrs_access_announce(struct rtrs_srv_policy *policy);
enum rtrs_reason rtrs_access_consult(struct rtrs_srv_policy *policy,
				     const struct rtrs_applicant *who);
bool rtrs_access_requires_auth(struct rtrs_srv_policy *policy);
bool rtrs_access_has_evicted(struct rtrs_srv_policy *policy, const uuid_t *sess);
bool rtrs_access_admits_connect(struct rtrs_srv_policy *policy, struct rdma_cm_id *id, u8 protocol,
				struct rtrs_drop *why);
bool rtrs_access_admits_hello(struct rtrs_srv_path *path, struct rtrs_drop *why);

/* review.c */
void rtrs_review_rules(void);
void rtrs_review_keys_later(void);
void rtrs_review_exit(void);

#endif /* RTRS_SERVER_ACCESS_H */
