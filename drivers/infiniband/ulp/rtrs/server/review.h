/* SPDX-License-Identifier: GPL-2.0 */
/* Putting out the sessions whose rule or key has gone. */
#ifndef RTRS_SERVER_REVIEW_H
#define RTRS_SERVER_REVIEW_H

void rtrs_review_rules(void);
void rtrs_review_keys_later(void);
void rtrs_review_exit(void);

#endif /* RTRS_SERVER_REVIEW_H */
