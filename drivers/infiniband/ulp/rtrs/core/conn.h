/* SPDX-License-Identifier: GPL-2.0 */
/* A connection: one queue pair of a path. */
#ifndef RTRS_CORE_CONN_H
#define RTRS_CORE_CONN_H

#include "path.h"
#include "recv.h"
#include "send.h"

/* RDMA reads that a connection has outstanding, or answers, at once. */
#define RTRS_MAX_READS 16

/**
 * struct rtrs_conn_ops - how a protocol drives a connection
 * @recv: a message has come. Called without the lock, perhaps on two CPUs at once.
 * @send: post whatever waits and now has room. Called under the lock.
 * @tick: optional; a heartbeat interval has passed. Called under the lock.
 */
struct rtrs_conn_ops {
	void (*recv)(struct rtrs_conn *conn, struct rtrs_recv *recv, const struct ib_wc *wc);
	void (*send)(struct rtrs_conn *conn);
	void (*tick)(struct rtrs_conn *conn);
};

/**
 * struct rtrs_conn_shape - what a protocol needs of a queue pair
 * @send_wrs: a device that has fewer is refused
 * @recv_wrs: cut to what the device has
 * @send_sge: cut to what the device has
 */
struct rtrs_conn_shape {
	u32 send_wrs;
	u32 recv_wrs;
	u32 send_sge;
};

/**
 * struct rtrs_conn - the first member of either side's connection
 * @lock: guards the queues, and the side's lists of requests. A connection
 *	serves one CPU of the client, so it is seldom contended.
 * @open: work may be posted. Cleared only after the path has been dropped.
 * @iwarp: its transport
 * @owes_ping: the protocol should send one
 * @owes_pong: the protocol should answer the peer's
 * @owes_notice: the protocol should send one, if it has them
 * @cid: its number in the path; 0 is the control connection
 * @lkey: for all memory that is mapped for the device
 * @path: its path
 * @ops: its protocol; set before the first receive is posted
 * @ib: its device
 * @qp: its queue pair
 * @cq: for both queues
 * @sq: the send queue
 * @rq: the receive queue
 * @pinged: when the unanswered ping was made, or 0
 * @short_since: the jiffies since which it has got no DMA mapping, or 0
 * @poll_lock: held while a caller of rtrs_conn_poll() handles completions
 * @cm_id: its identity with the RDMA CM
 * @retry: tries for a mapping again
 * @shut: disconnects and drains it
 * @connected: as far as the CM has said; under the lock of its handler
 * @removed: the CM has said that the device is going; likewise
 */
struct rtrs_conn {
	spinlock_t lock;	/* see above */
	bool open;
	bool iwarp;
	bool owes_ping;
	bool owes_pong;
	bool owes_notice;
	u32 cid;
	u32 lkey;
	struct rtrs_path *path;
	const struct rtrs_conn_ops *ops;
	struct ib_device *ib;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct rtrs_sq sq;
	struct rtrs_rq rq;
	ktime_t pinged;
	unsigned long short_since;
	spinlock_t poll_lock;	/* see above */
	struct rdma_cm_id *cm_id;
	struct delayed_work retry;
	struct work_struct shut;
	bool connected;
	bool removed;
};

static inline struct ib_sge rtrs_conn_sge(const struct rtrs_conn *conn, u64 dma, u32 len)
{
	return (struct ib_sge){ .addr = dma, .length = len, .lkey = conn->lkey };
}

/* Changes whenever a message has come. */
static inline u32 rtrs_conn_heard(const struct rtrs_conn *conn)
{
	return atomic_read(&conn->rq.completions);
}

static inline bool rtrs_conn_only_fetches(const struct rtrs_conn *conn)
{
	return conn->cid == conn->path->nr_conns;
}

/* The client's CPU whose I/O the connection carries. */
static inline unsigned int rtrs_conn_home_cpu(const struct rtrs_conn *conn)
{
	return conn->cid ? conn->cid - 1 : 0;
}

/* How many RDMA reads we could issue, and answer, on this connection. */
static inline u8 rtrs_conn_max_reads(const struct rtrs_conn *conn)
{
	return min_t(u32, RTRS_MAX_READS,
		     min(conn->ib->attrs.max_qp_rd_atom, conn->ib->attrs.max_qp_init_rd_atom));
}

struct rdma_cm_id *rtrs_create_id(rdma_cm_event_handler handler, void *context,
				  const struct sockaddr_storage *server);
void rtrs_conn_init(struct rtrs_conn *conn, struct rtrs_path *path, u32 cid);
int rtrs_conn_attach(struct rtrs_conn *conn);
int rtrs_conn_create_qp(struct rtrs_conn *conn, const struct rtrs_conn_shape *shape,
			enum ib_poll_context context);
void rtrs_conn_cm_event(struct rtrs_conn *conn, const struct rdma_cm_event *event);
void rtrs_conn_send_notice(struct rtrs_conn *conn);
int rtrs_conn_poll(struct rtrs_conn *conn);
void rtrs_conn_stop(struct rtrs_conn *conn);
void rtrs_conn_drain(struct rtrs_conn *conn);
void rtrs_conn_destroy(struct rtrs_conn *conn);

const char *rtrs_wc_status_name(enum ib_wc_status status);
void rtrs_conn_wc_failed(struct rtrs_conn *conn, enum rtrs_queue queue, u32 cid,
			 const struct ib_wc *wc);
void rtrs_conn_post_failed(struct rtrs_conn *conn, int err);
void rtrs_conn_async_event(struct ib_event *event, void *context);

#endif /* RTRS_CORE_CONN_H */
