/* SPDX-License-Identifier: GPL-2.0 */
/* Which session has a name. */
#ifndef RTRS_SERVER_NAMES_H
#define RTRS_SERVER_NAMES_H

#include "session.h"

int rtrs_srv_claim_name(struct rtrs_path *path);

#endif /* RTRS_SERVER_NAMES_H */
