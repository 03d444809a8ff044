/* SPDX-License-Identifier: GPL-2.0 */
/* A connection's receive queue. */
#ifndef RTRS_CORE_RECV_H
#define RTRS_CORE_RECV_H

#include <rdma/ib_verbs.h>

struct rtrs_conn;

/**
 * struct rtrs_recv - a receive, and its buffer if it has one
 * @cqe: its completion
 * @node: in the list of all that the connection has
 * @queued: for the side, while the receive is not posted
 * @buf: mapped for the receive's life
 * @dma: its address for the device
 * @size: of @buf
 * @len: of the message in it
 * @cid: numbers the post
 */
struct rtrs_recv {
	struct ib_cqe cqe;
	struct list_head node;
	struct list_head queued;
	void *buf;
	u64 dma;
	u32 size;
	u32 len;
	u32 cid;
};

/**
 * struct rtrs_rq - a receive queue; under its connection's lock
 * @all: its receives, posted or not
 * @depth: how many the queue pair can hold
 * @posts: made so far
 * @completions: of those; counted without the lock
 */
struct rtrs_rq {
	struct list_head all;
	u32 depth;
	u32 posts;
	atomic_t completions;
};

int rtrs_recv_add(struct rtrs_conn *conn, u32 count, u32 size, gfp_t gfp);
void rtrs_recv_repost(struct rtrs_conn *conn, struct rtrs_recv *recv);
void rtrs_recv_retire(struct rtrs_conn *conn, struct rtrs_recv *recv);
void rtrs_recv_free_all(struct rtrs_conn *conn);

#endif /* RTRS_CORE_RECV_H */
