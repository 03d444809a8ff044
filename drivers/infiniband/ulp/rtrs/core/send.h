/* SPDX-License-Identifier: GPL-2.0 */
/* A connection's send queue, and the ring that its headers are sent from. */
#ifndef RTRS_CORE_SEND_H
#define RTRS_CORE_SEND_H

#include <rdma/ib_verbs.h>

#include "diag/debug.h"
#include "limits.h"

#define RTRS_RING_SIZE SZ_16K
/* The most that one post may take from the ring. */
#define RTRS_SEND_MAX_BYTES (RTRS_MAX_HDR_SIZE + 64)

struct rtrs_conn;
struct rtrs_signal;

/* A post has completed without error. Called without the connection's lock. */
typedef void rtrs_sent_fn(struct rtrs_conn *conn, void *context);

/* An amount of the send queue and of the ring. */
struct rtrs_send_space {
	u32 wrs;
	u32 bytes;
};

/**
 * struct rtrs_sq - a send queue; under its connection's lock
 * @free: what may be posted now
 * @unsignalled: what the next signalled post will give back
 * @pending: signalled posts that have not completed
 * @signal_every: work requests
 * @max_sge: in one work request
 * @max_inline: bytes that a work request can hold in itself
 * @head: where the next message goes in @ring
 * @last_cid: numbers the posts
 * @blocked: somebody must be called back at the next completion
 * @ring: mapped for the life of the connection
 * @ring_dma: its address for the device
 * @idle: the unused ones of @signals
 * @signals: one for each work request that the queue holds
 * @quiet: the completion of every work request that has none of its own
 */
struct rtrs_sq {
	struct rtrs_send_space free;
	struct rtrs_send_space unsignalled;
	u32 pending;
	u32 signal_every;
	u32 max_sge;
	u32 max_inline;
	u32 head;
	u32 last_cid;
	bool blocked;
	void *ring;
	u64 ring_dma;
	struct rtrs_signal *idle;
	struct rtrs_signal *signals;
	struct ib_cqe quiet;
};

/**
 * struct rtrs_post - work requests that ring the doorbell once
 * @first: the head of the chain
 * @last: its tail
 * @wrs: its length
 * @req: the first request that it carries, for the trace
 * @signal: asks for a completion, though there is no @sent
 * @sent: optional; asks for a completion. It is not called if the post fails
 *	or is flushed: the path is then dropped, and the side takes back what it
 *	had posted once the queue has drained.
 * @context: for @sent
 */
struct rtrs_post {
	struct ib_send_wr *first;
	struct ib_send_wr *last;
	u32 wrs;
	struct rtrs_req_id req;
	bool signal;
	rtrs_sent_fn *sent;
	void *context;
};

static inline void rtrs_post_add(struct rtrs_post *post, struct ib_send_wr *wr)
{
	if (post->last)
		post->last->next = wr;
	else
		post->first = wr;
	post->last = wr;
	post->wrs++;
}

int rtrs_send_init(struct rtrs_conn *conn, u32 depth, u32 max_sge);
int rtrs_send_add_ring(struct rtrs_conn *conn);
void rtrs_send_free(struct rtrs_conn *conn);
bool rtrs_send_room(struct rtrs_conn *conn, u32 wrs);
void *rtrs_send_reserve(struct rtrs_conn *conn, u32 wrs, u32 bytes);
void rtrs_send_commit(struct rtrs_conn *conn, u32 bytes, struct ib_sge *sge);
void rtrs_send_post(struct rtrs_conn *conn, struct rtrs_post *post);

#endif /* RTRS_CORE_SEND_H */
