/* SPDX-License-Identifier: GPL-2.0 */
/* A server's requests, and the seam to the protocols. */
#ifndef RTRS_SERVER_REQUEST_H
#define RTRS_SERVER_REQUEST_H

#include "path.h"

/**
 * struct rtrs_delivery - where a request is to be answered
 * @conn: the connection, to which this is a reference
 * @clock: for the latency histogram
 * @inflight: it counts in that path's requests in flight
 */
struct rtrs_delivery {
	struct rtrs_srv_conn *conn;
	ktime_t clock;
	bool inflight;
};

/* Who gets to a running request first. The user and its abandoner each add one to the last. */
enum rtrs_fate {
	RTRS_FATE_OPEN,
	RTRS_FATE_ANSWERED,
	RTRS_FATE_ABANDONED,
};

/**
 * struct rtrs_srv_req - a request; each protocol has more around it
 * @op: what the user holds
 * @to: where its answer goes. While the user has it, the slot's lock guards this.
 * @node: in one of the connection's lists, or of its protocol's
 * @data: its buffer
 * @usr: its user message, of which %RTRS_SHORT_USR_SIZE bytes may always be read
 * @len: of the data
 * @seq: for the slot
 * @status: its answer
 * @usr_len: of the user message
 * @refused: it is large, and has found no memory; so it fails, unless it is a repeat
 * @fate: an &enum rtrs_fate
 * @discard: frees it, once it has been abandoned and may have outlived its session
 */
struct rtrs_srv_req {
	struct rtrs_srv_op op;
	struct rtrs_delivery to;
	struct list_head node;
	void *data;
	const void *usr;
	u32 len;
	u32 seq;
	int status;
	u16 usr_len;
	bool refused;
	atomic_t fate;
	void (*discard)(struct rtrs_srv_req *req);
};

/**
 * struct rtrs_srv_io - a wire protocol, as the server uses it
 * @conn_ops: receives requests, and posts what is waiting
 * @batches: several replies can share a message, so they are worth gathering
 * @sess_size: of its structure for a session
 * @slot_size: likewise
 * @path_size: likewise
 * @conn_size: likewise
 * @recv_bytes: of the buffers that @conn_init posts
 * @path_bytes: optional; returns how much memory @path_init takes
 * @pool_bytes: optional; returns how much of the pool a session has
 * @options: optional; returns its flags for an accept
 * @sess_init: returns 0 or an errno
 * @sess_exit: optional; undoes that, when no request is left
 * @shape: of a connection
 * @conn_init: posts the receives
 * @path_init: readies a path that has its name; on failure the path is dropped
 * @challenge: with %RTRS_PROVES_KEYS; returns false if there is no room to send it. Called
 *	under the lock of the control connection.
 * @decline: optional; tells the client why its greeting has cost it the path
 * @welcome: answers the greeting of a path that is up
 * @admit: a request's turn has come. Returns true if it has made it the slot's
 *	owner, to be run; otherwise it has dealt with it.
 * @finish: the owner has been answered. Called under the slot's lock. Requests that it
 *	puts on the list get their turn again.
 * @req_size: with @detach, the size of its structure for a request
 * @detach: optional; makes a request out of that much memory, which has no buffer and takes
 *	the place of @req. That keeps only its memory, and gets a discard function.
 * @release: is done with a request, answered or not. Any context.
 * @conn_drained: with %RTRS_ON_DEMAND; frees what a connection has on its device, as far
 *	as it got
 * @drained: optional; the same for the path
 * @path_free: frees the rest, when no request is left
 */
struct rtrs_srv_io {
	struct rtrs_conn_ops conn_ops;
	bool batches;
	u32 sess_size, slot_size, path_size, conn_size;
	u32 recv_bytes;
	unsigned long (*path_bytes)(const struct rtrs_srv_sess *sess);
	long (*pool_bytes)(struct rtrs_srv_sess *sess);
	u32 (*options)(void);
	int (*sess_init)(struct rtrs_srv_sess *sess);
	void (*sess_exit)(struct rtrs_srv_sess *sess);
	struct rtrs_conn_shape (*shape)(const struct rtrs_srv_sess *sess, u32 cid);
	int (*conn_init)(struct rtrs_srv_conn *conn);
	int (*path_init)(struct rtrs_srv_path *path);
	bool (*challenge)(struct rtrs_srv_conn *conn, const struct rtrs_wire_challenge *challenge);
	void (*decline)(struct rtrs_srv_path *path);
	void (*welcome)(struct rtrs_srv_path *path);
	bool (*admit)(struct rtrs_slot *slot, struct rtrs_srv_req *req);
	void (*finish)(struct rtrs_slot *slot, struct rtrs_srv_req *req, struct list_head *next);
	u32 req_size;
	struct rtrs_srv_req *(*detach)(struct rtrs_srv_req *req, void *memory);
	void (*release)(struct rtrs_srv_req *req);
	void (*conn_drained)(struct rtrs_srv_conn *conn);
	void (*drained)(struct rtrs_srv_path *path);
	void (*path_free)(struct rtrs_srv_path *path);
};

RTRS_DECLARE_PROTOCOLS(rtrs_srv_io, rtrs_srv_ios);

static inline struct rtrs_slot *rtrs_srv_slot(const struct rtrs_srv_sess *sess, u32 tag)
{
	return sess->slots + tag * sess->io->slot_size;
}

static inline struct rtrs_srv_req *rtrs_srv_first_req(struct list_head *list)
{
	return list_first_entry_or_null(list, struct rtrs_srv_req, node);
}

static inline struct rtrs_req_id rtrs_srv_req_id(const struct rtrs_srv_req *req)
{
	return (struct rtrs_req_id){ req->op.tag, req->seq };
}

/* The caller holds the slot's lock. */
static inline void rtrs_slot_occupy(struct rtrs_slot *slot, struct rtrs_srv_req *req)
{
	slot->owner = req;
	req->op.group = NULL;
	atomic_set(&req->fate, RTRS_FATE_OPEN);
	WRITE_ONCE(slot->since, rtrs_stamp());
}

/* The caller is done with an abandoned request. */
static inline void rtrs_srv_req_let_go(struct rtrs_srv_req *req)
{
	if (atomic_inc_return(&req->fate) == RTRS_FATE_ABANDONED + 2)
		req->discard(req);
}

void rtrs_srv_queues_init(struct rtrs_srv_conn *conn);
void rtrs_srv_queues_exit(struct rtrs_srv_conn *conn);
void rtrs_srv_queues_purge(struct rtrs_srv_conn *conn);
void rtrs_delivery_begin(struct rtrs_delivery *to, struct rtrs_srv_conn *conn);
void rtrs_delivery_end(struct rtrs_delivery *to);
void rtrs_srv_req_ready(struct rtrs_srv_req *req);
void rtrs_srv_req_hand_in(struct rtrs_srv_req *req);
void rtrs_srv_req_run(struct rtrs_srv_req *req);
bool rtrs_srv_req_reply(struct rtrs_srv_req *req, bool more);

#endif /* RTRS_SERVER_REQUEST_H */
