/* SPDX-License-Identifier: GPL-2.0 */
/* The part of a request that the server's user may read. */
#ifndef RTRS_SRV_H
#define RTRS_SRV_H

#include "rtrs.h"

/**
 * struct rtrs_srv_op - a request that awaits its answer
 * @sess: its session
 * @tag: the tag of the client's permit
 * @dir: %READ or %WRITE
 */
struct rtrs_srv_op {
	struct rtrs_srv_sess *sess;
	u32 tag;
	u8 dir;
};

#endif /* RTRS_SRV_H */
