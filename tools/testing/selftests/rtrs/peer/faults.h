/* SPDX-License-Identifier: GPL-2.0 */
/* The faults that more than one table of scenarios uses. */
#ifndef PEER_FAULTS_H
#define PEER_FAULTS_H

#include "path.h"

/* A key that names no region: it differs from a good one in its index. */
#define BAD_KEY(key) ((key) ^ 0x00ff0000)

void starve(struct path *path);
void other_session(struct path *path);
void send_oversized(struct path *path);
void v2_unknown_immediate(struct path *path);
void native_short_message(struct path *path);
void native_unknown_type(struct path *path);
void native_records_past_end(struct path *path);
void native_exceed_credits(struct path *path);

#endif /* PEER_FAULTS_H */
