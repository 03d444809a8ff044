/* SPDX-License-Identifier: GPL-2.0 */
/* A connection: one queue pair of a path. */
#ifndef RTRS_CORE_CONN_H
#define RTRS_CORE_CONN_H

#include "path.h"
#include "recv.h"
#include "send.h"

/* A request with RTRS_MAX_SEGMENTS must fit in half a send queue. */
#define RTRS_MIN_SGE 3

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

/* For a connection that is not worth the OOM killer, which fragmented memory would call. */
#define RTRS_GFP_MAY_FAIL (GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/**
 * enum rtrs_standing - what a connection's failure means
 * @RTRS_CONN_VITAL: its path is dropped
 * @RTRS_CONN_ON_TRIAL: only it is lost; it is vital from its first message on, and a fetch
 *	connection is optional once it is established
 * @RTRS_CONN_OPTIONAL: only it is lost; it takes no messages
 * @RTRS_CONN_LOST: nothing any more; it takes no messages
 */
enum rtrs_standing {
	RTRS_CONN_VITAL,
	RTRS_CONN_ON_TRIAL,
	RTRS_CONN_OPTIONAL,
	RTRS_CONN_LOST,
};

/**
 * struct rtrs_conn - the first member of either side's connection
 * @lock: guards the queues, and the side's lists of requests. A connection
 *	serves one CPU of the client, so it is seldom contended.
 * @open: work may be posted. Cleared only after the path has been dropped, or it is lost.
 * @standing: an &enum rtrs_standing; changed under the session's lock
 * @may_leave: the peer may close it while its path stays up
 * @forsaken: the device has kept its queues, so it is never freed
 * @iwarp: its transport
 * @owes_ping: the protocol should send one
 * @owes_pong: the protocol should answer the peer's
 * @owes_notice: the protocol should send one, if it has them
 * @fetches: it carries only the server's RDMA reads
 * @cid: its number in the path; 0 is the control connection
 * @vector: for its completions, modulo the number that the device has
 * @gfp: for its ring and its first receives, which need contiguous pages
 * @lkey: for all memory that is mapped for the device
 * @path: its path
 * @ops: its protocol; set before the first receive is posted
 * @ib: its device
 * @port: its port there
 * @domain: its path's; this reference keeps the device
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
 * @ended: the CM has said that it is over, for good; the path's waiters are woken
 * @removed: the CM has said that the device is going; under the lock of its handler
 */
struct rtrs_conn {
	spinlock_t lock;	/* see above */
	bool open;
	u8 standing;
	bool may_leave;
	bool forsaken;
	bool iwarp;
	bool owes_ping;
	bool owes_pong;
	bool owes_notice;
	bool fetches;
	u32 cid;
	u32 vector;
	gfp_t gfp;
	u32 lkey;
	struct rtrs_path *path;
	const struct rtrs_conn_ops *ops;
	struct ib_device *ib;
	struct rtrs_port *port;
	struct rtrs_domain *domain;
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
	bool ended;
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
	return conn->fetches;
}

#define rtrs_conn_is(conn, what) (READ_ONCE((conn)->standing) == RTRS_CONN_##what)

/* Enters it in its path, which the caller holds or has seen up under the session's lock. */
static inline void rtrs_conn_publish(struct rtrs_conn *conn)
{
	/* Pairs with rtrs_path_conn(). */
	smp_store_release(&conn->path->conns[conn->cid], conn);
}

static inline void rtrs_conn_free(struct rtrs_conn *conn)
{
	if (!conn->forsaken)
		kfree(conn);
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
void rtrs_conn_share_device(struct rtrs_conn *conn);
int rtrs_conn_attach(struct rtrs_conn *conn);
int rtrs_conn_create_qp(struct rtrs_conn *conn, const struct rtrs_conn_shape *shape,
			enum ib_poll_context context);
const char *rtrs_resolve_advice(int err);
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
void rtrs_conn_note(struct rtrs_conn *conn, const char *what);
bool rtrs_conn_pass_trial(struct rtrs_conn *conn);
void rtrs_conn_dismiss(struct rtrs_conn *conn);
__printf(4, 5)
void rtrs_conn_fail(struct rtrs_conn *conn, enum rtrs_reason reason, int err, const char *fmt, ...);

/* We could not make or get @what. Returns @err. */
static inline int rtrs_conn_lacks(struct rtrs_conn *conn, int err, const char *what)
{
	rtrs_conn_fail(conn, RTRS_REASON_NO_RESOURCES, err, "cannot set up %s", what);
	return err;
}

#endif /* RTRS_CORE_CONN_H */
