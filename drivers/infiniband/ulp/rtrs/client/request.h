/* SPDX-License-Identifier: GPL-2.0 */
/* A client's requests, the connections that carry them, and the seam to the protocols. */
#ifndef RTRS_CLIENT_REQUEST_H
#define RTRS_CLIENT_REQUEST_H

#include "../core/conn.h"
#include "../rtrs-clt.h"
#include "session.h"
#include "silence.h"

/* What a request waits for. It is confirmed when there is nothing left. */
#define RTRS_AWAIT_POST		BIT(0)	/* room or a credit */
#define RTRS_AWAIT_REPLY	BIT(1)
#define RTRS_AWAIT_SEND		BIT(2)	/* the device may still read its pages */
#define RTRS_AWAIT_INVALIDATE	BIT(3)	/* the server may still reach them */

/**
 * struct rtrs_clt_req - a permit, and the request that it carries
 * @permit: what the user holds
 * @conn: where it is in flight, or NULL. That connection's lock guards the rest.
 * @node: in one of that connection's lists, or among those that the session holds
 * @next: the next request whose pages the same post reads
 * @batch: that of the permit's next request, or NULL
 * @ops: how to confirm it
 * @sg: its data
 * @len: the bytes there
 * @sg_cnt: the entries there
 * @nents: the entries as mapped for DMA; 0 if it is not mapped
 * @staging: pages of our own that stand in for @sg, or NULL; see expose.c
 * @mr: the region that exposes it to the server, or NULL
 * @lender: its session, if @tag is borrowed; see slots.c
 * @tag: on the wire
 * @seq: counts the uses of the tag
 * @attempt: counts the resends of this use
 * @status: the server's answer
 * @usr_len: of the user message
 * @dir: %READ or %WRITE
 * @awaits: RTRS_AWAIT_* bits
 * @large: it needs a wide region; see wide.c
 * @in_load: it counts in its path's load
 * @since: an rtrs_stamp() while it is in flight
 * @clock: for the latency histogram
 * @long_usr: holds a longer user message; allocated for the first, and kept
 * @short_usr: holds any other
 */
struct rtrs_clt_req {
	struct rtrs_permit permit;
	struct rtrs_clt_conn *conn;
	struct list_head node;
	struct rtrs_clt_req *next;
	struct rtrs_clt_batch *batch;
	struct rtrs_clt_req_ops ops;
	struct scatterlist *sg;
	u32 len;
	u16 sg_cnt;
	u16 nents;
	struct rtrs_staging *staging;
	struct rtrs_mr *mr;
	struct rtrs_clt_sess *lender;
	u32 tag;
	u32 seq;
	u32 attempt;
	int status;
	u16 usr_len;
	u8 dir;
	u8 awaits;
	bool large;
	bool in_load;
	unsigned long since;
	ktime_t clock;
	void *long_usr;
	u8 short_usr[RTRS_SHORT_USR_SIZE];
} ____cacheline_aligned_in_smp;

/**
 * struct rtrs_clt_conn - a client's connection; the first member of its protocol's
 * @core: the common part, whose lock guards the rest
 * @unmapped: requests that wait for a DMA mapping, oldest first
 * @waiting: requests that are not yet posted, oldest first
 * @posted: requests that wait for the server or the device
 * @invalidating: requests whose invalidation is not yet posted
 * @nr_reqs: on those lists
 * @used: a request has come since the watch last looked
 * @wrote: likewise for a write and the review, if the server wants a fetch connection
 * @requests: that have come so far
 * @cpu: the one that it was made for
 * @silence: the watch's own
 * @requests_seen: the review's own: @requests when it was last found busy
 * @busy_at: the jiffies of that
 * @retiring: the review's own: it is no longer chosen
 * @entered: it was made on demand, and has been in its path; under the session's lock
 * @attempt: its path's recon_cnt, when it was made
 * @io: its protocol, if it was made on demand
 * @shape: of its queues
 * @request: what it asks the server
 * @reads: it offers to answer RDMA reads
 * @calling: @call has been queued
 * @call: sends @request, on iWARP
 * @errand: makes or unmakes it, outside its path
 * @cm_event: the latest
 */
struct rtrs_clt_conn {
	struct rtrs_conn core;
	struct list_head unmapped;
	struct list_head waiting;
	struct list_head posted;
	struct list_head invalidating;
	u32 nr_reqs;
	bool used;
	bool wrote;
	u32 requests;
	unsigned int cpu;
	struct rtrs_silence silence;
	u32 requests_seen;
	unsigned long busy_at;
	bool retiring;
	bool entered;
	u16 attempt;
	const struct rtrs_clt_io *io;
	struct rtrs_conn_shape shape;
	struct rtrs_wire_connect request;
	bool reads;
	bool calling;
	struct work_struct call;
	struct work_struct errand;
	enum rdma_cm_event_type cm_event;
};

/**
 * struct rtrs_clt_io - a wire protocol, as the client uses it
 * @conn_ops: receives replies, and posts what is waiting
 * @conn_size: of its structure for a connection
 * @shields: it keeps a device from repeating its registrations
 * @path_init: optional; checks the server's terms; on failure the path is dropped
 * @path_exit: optional; called before the path's priv is freed, if it has one
 * @shape: of an I/O connection
 * @conn_init: posts the receives
 * @greet: sends the handshake, whose answer leads to rtrs_clt_greeted().
 *	Called under the lock of the control connection.
 * @prove: with %RTRS_PROVES_KEYS; returns false if there is no room to send the proof.
 *	Called under the lock of the control connection.
 * @leave: with %RTRS_ON_DEMAND; returns whether the next send can and will tell the server that
 *	we are done with the connection; on number 0, with the fetch connection. Called under
 *	its lock.
 * @prepare: maps or exposes a request's data, or returns -EAGAIN. Called under the lock.
 * @defer: optional; returns true if it sees to it that the newest waiting request
 *	is sent soon, with others. Called under the lock.
 * @attracts: optional; returns whether the request could share messages with those that
 *	have just come. Called under RCU alone.
 */
struct rtrs_clt_io {
	struct rtrs_conn_ops conn_ops;
	size_t conn_size;
	bool shields;
	int (*path_init)(struct rtrs_clt_path *path);
	void (*path_exit)(struct rtrs_clt_path *path);
	struct rtrs_conn_shape (*shape)(struct rtrs_clt_path *path);
	int (*conn_init)(struct rtrs_clt_conn *conn);
	void (*greet)(struct rtrs_clt_conn *conn);
	bool (*prove)(struct rtrs_clt_conn *conn, const struct rtrs_wire_proof *proof);
	bool (*leave)(struct rtrs_clt_conn *conn);
	int (*prepare)(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req);
	bool (*defer)(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req);
	bool (*attracts)(struct rtrs_clt_conn *conn, const struct rtrs_clt_req *req);
};

RTRS_DECLARE_PROTOCOLS(rtrs_clt_io, rtrs_clt_ios);

static inline struct rtrs_clt_conn *to_clt_conn(struct rtrs_conn *conn)
{
	return container_of(conn, struct rtrs_clt_conn, core);
}

static inline struct rtrs_clt_path *rtrs_clt_path_of(struct rtrs_clt_conn *conn)
{
	return to_clt_path(conn->core.path);
}

/* Is its path up, and still in the attempt that it was made for? */
static inline bool rtrs_clt_conn_is_current(const struct rtrs_clt_conn *conn)
{
	return rtrs_path_is_up(conn->core.path) &&
	       READ_ONCE(conn->core.path->recon_cnt) == conn->attempt;
}

/* Returns the connection for the I/O of @cpu. The caller has seen the path up, under RCU. */
static inline struct rtrs_clt_conn *rtrs_clt_io_conn(struct rtrs_clt_path *path, unsigned int cpu)
{
	return rcu_dereference(per_cpu_ptr(path->lanes, cpu)->conn);
}

static inline struct rtrs_req_id rtrs_clt_req_id(const struct rtrs_clt_req *req)
{
	return (struct rtrs_req_id){ req->tag, req->seq };
}

static inline void *rtrs_clt_req_usr(struct rtrs_clt_req *req)
{
	return req->usr_len > RTRS_SHORT_USR_SIZE ? req->long_usr : req->short_usr;
}

static inline struct rtrs_clt_req *rtrs_clt_first_req(struct list_head *list)
{
	return list_first_entry_or_null(list, struct rtrs_clt_req, node);
}

/* dial.c */
struct rtrs_clt_conn *rtrs_clt_conn_alloc(unsigned int cpu);
void rtrs_clt_conn_address(struct rtrs_clt_conn *conn, unsigned int offer, bool create);
void rtrs_clt_conn_assign(struct rtrs_clt_conn *conn, struct rtrs_clt_path *path, u32 cid,
			  bool create);
int rtrs_clt_prepare_conns(struct rtrs_conn **conns, u32 count);
int rtrs_clt_dial_conns(struct rtrs_conn **conns, u32 count);
int rtrs_clt_conn_start(struct rtrs_clt_conn *conn, const struct rtrs_clt_io *io);
void rtrs_clt_conn_prod(struct rtrs_conn *conn);
void rtrs_clt_conn_settle(struct rtrs_clt_conn *conn);
void rtrs_clt_conn_discard(struct rtrs_clt_conn *conn);

/* expose.c; all that take a connection need its lock */
int rtrs_staging_reserve(struct rtrs_clt_path *path);
void rtrs_staging_release(struct rtrs_clt_path *path);
int rtrs_clt_req_map(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req);
int rtrs_clt_req_expose(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req);
void rtrs_clt_req_unmap(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req);

/* submit.c */
void rtrs_clt_return_slot(struct rtrs_clt_req *req);
bool rtrs_clt_resubmit(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req);

/* request.c; all that take a connection need its lock, unless they say otherwise */
int rtrs_clt_req_enter(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
		       struct rtrs_clt_batch *batch);
void rtrs_clt_req_posted(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			 struct rtrs_post *post, u32 header_len);
void rtrs_clt_req_register(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			   struct rtrs_post *post, struct ib_reg_wr *wr);
void rtrs_clt_send_invalidations(struct rtrs_clt_conn *conn);
struct rtrs_clt_req *rtrs_clt_req_claim(struct rtrs_clt_conn *conn, u32 tag);
void rtrs_clt_req_replied(struct rtrs_clt_conn *conn, struct rtrs_clt_req *req,
			  const u32 *invalidated_key, u32 credits, struct list_head *done);
void rtrs_clt_confirm(const struct rtrs_ident *who, struct rtrs_clt_req *req);
void rtrs_clt_confirm_all(struct rtrs_path *path, struct list_head *done);
void rtrs_clt_map_again(struct rtrs_conn *core);
void rtrs_clt_take_back(struct rtrs_clt_conn *conn, struct list_head *taken);

#endif /* RTRS_CLIENT_REQUEST_H */
