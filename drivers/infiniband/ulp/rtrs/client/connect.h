/* SPDX-License-Identifier: GPL-2.0 */
/* One attempt to connect a client's path. */
#ifndef RTRS_CLIENT_CONNECT_H
#define RTRS_CLIENT_CONNECT_H

#include <linux/types.h>

struct rtrs_clt_path;

/* For each step of a connection, and for the handshake. */
#define RTRS_CONNECT_TIMEOUT_MS	30000

int rtrs_clt_connect(struct rtrs_clt_path *path, u32 patience_ms);
void rtrs_clt_connect_undo(struct rtrs_clt_path *path);
void rtrs_clt_refused(struct rtrs_clt_path *path, unsigned int reason, int err);
void rtrs_clt_greeted(struct rtrs_clt_path *path);

#endif /* RTRS_CLIENT_CONNECT_H */
