/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that a v2.0 client writes its requests into. */
#ifndef RTRS_SERVER_V2_CHUNKS_H
#define RTRS_SERVER_V2_CHUNKS_H

#include "../../core/v2/wire.h"
#include "../request.h"

/**
 * struct rtrs_chunk - the memory of one tag on one path, and the request in it
 * @req: the request
 * @header: its header, as it was when it came
 * @offset: of the header
 * @busy: bit 0 is set from its arrival until its response
 * @page: a compound page; the path has a reference, and so has a request whose data is there
 * @sg: all of it, mapped until the path has drained
 * @mr: through which the client writes
 * @annex: for a small read's data, or NULL. It is held and mapped like @page, but no
 *	key leads to it.
 * @annex_dma: its mapping
 * @usr_copy: the user message, if it cannot be used where it lies
 */
struct rtrs_chunk {
	struct rtrs_srv_req req;
	struct rtrs_v2_request header;
	u32 offset;
	unsigned long busy;
	struct page *page;
	struct scatterlist sg;
	struct rtrs_mr mr;
	struct page *annex;
	u64 annex_dma;
	u8 usr_copy[RTRS_SHORT_USR_SIZE] __aligned(8);
};

/**
 * struct rtrs_v2_path - a path
 * @srv: the common part
 * @chunks: one for each tag, and behind them the user's pdus
 * @info: the answer to its hello, while it is mapped
 * @info_dma: its address for the device
 * @greeted: that has been posted; under the control connection's lock
 */
struct rtrs_v2_path {
	struct rtrs_srv_path srv;
	struct rtrs_chunk *chunks;
	void *info;
	u64 info_dma;
	bool greeted;
};

#define v2_path(path) container_of(path, struct rtrs_v2_path, srv)

extern bool rtrs_always_invalidate;

/* Beside a larger read a change of key costs little, and an annex would cost much. */
static inline u32 rtrs_annex_size(const struct rtrs_srv_sess *sess)
{
	return min_t(u32, SZ_16K, sess->chunk_size);
}

bool rtrs_chunk_provide_annex(struct rtrs_chunk *chunk, struct ib_device *ib);
unsigned long rtrs_chunks_bytes(const struct rtrs_srv_sess *sess);
int rtrs_chunks_create(struct rtrs_srv_path *path);
void rtrs_chunks_advertise(struct rtrs_srv_path *path);
void rtrs_chunks_revoke(struct rtrs_srv_path *path);
void rtrs_chunks_free(struct rtrs_srv_path *path);

#endif /* RTRS_SERVER_V2_CHUNKS_H */
