/* SPDX-License-Identifier: GPL-2.0 */
/* As much of RNBD as it takes to give the other end's RTRS real requests. */
#ifndef PEER_RNBD_H
#define PEER_RNBD_H

#include "path.h"

struct request rnbd_greeting(struct path *path);
void rnbd_call(struct request *req);
void rnbd_greet(struct path *path);
void rnbd_exchange(struct path *path);
struct request rnbd_start_read(struct path *path);
void rnbd_run(const struct request *req);

#endif /* PEER_RNBD_H */
