/* SPDX-License-Identifier: GPL-2.0 */
/* The server's end of a path's handshake. */
#ifndef RTRS_SERVER_HANDSHAKE_H
#define RTRS_SERVER_HANDSHAKE_H

#include "path.h"

struct rtrs_hello *rtrs_srv_hello_expected(struct rtrs_srv_conn *conn);
void rtrs_srv_hello_received(struct rtrs_srv_conn *conn);
void rtrs_srv_handshake(struct work_struct *work);

#endif /* RTRS_SERVER_HANDSHAKE_H */
