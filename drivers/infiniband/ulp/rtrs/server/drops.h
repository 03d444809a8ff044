/* SPDX-License-Identifier: GPL-2.0 */
/* The server's memory of dropped paths and refused connections. */
#ifndef RTRS_SERVER_DROPS_H
#define RTRS_SERVER_DROPS_H

#include "../core/diag/debug.h"
#include "../core/diag/reason.h"

void rtrs_srv_drop_record(const struct rtrs_ident *who, const struct rtrs_drop *drop);
ssize_t rtrs_srv_recent_drops_show(char *page);
ssize_t rtrs_srv_drop_counts_show(char *page);

#endif /* RTRS_SERVER_DROPS_H */
