/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that a v2.0 client writes its requests into. */
#ifndef RTRS_SERVER_CHUNKS_H
#define RTRS_SERVER_CHUNKS_H

#include "../core/wire_v2.h"
#include "request.h"

/**
 * struct rtrs_chunk - the memory of one tag on one path, and the request in it
 * @req: the request
 * @header: its header, as it was when it came
 * @offset: of the header
 * @busy: bit 0 is set from its arrival until its response
 * @usr_copy: its user message, if that lies too near the end of the chunk
 * @page: a compound page; the path and the request have a reference each
 * @sg: all of it, mapped until the path has drained
 * @mr: through which the client writes
 */
struct rtrs_chunk {
	struct rtrs_srv_req req;
	struct rtrs_v2_request header;
	u32 offset;
	unsigned long busy;
	void *usr_copy;
	struct page *page;
	struct scatterlist sg;
	struct rtrs_mr mr;
};

unsigned long rtrs_chunks_bytes(void);
int rtrs_chunks_create(struct rtrs_srv_path *path);
void rtrs_chunks_advertise(struct rtrs_srv_path *path);
void rtrs_chunks_revoke(struct rtrs_srv_path *path);
void rtrs_chunks_free(struct rtrs_srv_path *path);

#endif /* RTRS_SERVER_CHUNKS_H */
