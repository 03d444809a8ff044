/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the server's native protocol share. */
#ifndef RTRS_SERVER_NATIVE_IO_H
#define RTRS_SERVER_NATIVE_IO_H

#include "../../core/native/chan.h"
#include "../buffers.h"
#include "../request.h"

/**
 * struct rtrs_copy - what differs between the copies of one request
 * @addr: of the client's region
 * @key: of the client's region
 * @attempt: its number
 * @region: the data travels through that region, and not inline
 * @reserved: it has the buffer that is set aside for its path
 */
struct rtrs_copy {
	u64 addr;
	u32 key;
	u32 attempt;
	bool region;
	bool reserved;
};

/**
 * struct rtrs_native_req - a request with its buffer; the user's pdu follows it
 * @buf: from the pool
 * @req: the common part
 * @copy: the one to answer; guarded as &rtrs_srv_req.to is
 * @kind: %RTRS_NATIVE_WRITE and %RTRS_NATIVE_ADMIN
 * @size: the bytes of the data that are in @buf
 * @more: the next block of a large request, of which only the buffer, @size, @more, @mapped,
 *	@sg and @sink are used; or NULL
 * @blocks: the data of them all, for the user
 * @mapped: @sg is mapped, for one work request
 * @paced: it is a large write, and each block is read by itself
 * @written: the bytes of a large read that have gone ahead of its reply
 * @let_through: the rest of a read by region, once that counts in what its connection is writing
 * @sg: the data
 * @sink: on iWARP, the region that a write's data is being read into
 * @wanted: how many bytes of a write to read from the client
 * @since: the jiffies when that began
 * @alone: no other RDMA read was under way then
 * @after: how many of the fetch connection's reads must complete before it runs
 * @mark: what the last bytes of a write hold until its data has come, or 0
 * @next: the next request whose data the same completion frees
 * @short_usr: the user message; a longer one follows the data
 */
struct rtrs_native_req {
	struct rtrs_buf buf;
	struct rtrs_srv_req req;
	struct rtrs_copy copy;
	u16 kind;
	u32 size;
	struct rtrs_native_req *more;
	void *blocks[RTRS_MAX_BLOCKS];
	bool mapped;
	bool paced;
	u32 written;
	u32 let_through;
	struct scatterlist sg;
	struct rtrs_mr *sink;
	u32 wanted;
	unsigned long since;
	bool alone;
	u32 after;
	u64 mark;
	struct rtrs_native_req *next;
	u8 short_usr[RTRS_SHORT_USR_SIZE] __aligned(8);
};

/**
 * struct rtrs_fetch - the RDMA reads of a connection; under its lock
 * @bytes: that are still to come, of the writes that are being read from the client
 * @req: the one whose reads have not all been posted, or NULL
 * @asked: the bytes of @req whose reads have
 * @begun: how many requests it has begun to read for
 * @completed: how many of those have their data; kept on the fetch connection
 * @sinks: on iWARP: regions for reads to land in
 * @free_sinks: a bit for each that is unused
 * @packet: the most data in a packet, if the device needs the rest; or else 0
 * @watch: notices reads that never complete
 * @heard: rtrs_path_heard() at its last round
 * @stuck_ms: for which the client has been heard since a read last completed
 */
struct rtrs_fetch {
	u32 bytes;
	struct rtrs_native_req *req;
	u32 asked;
	u32 begun;
	u32 completed;
	struct rtrs_mr *sinks;
	unsigned long free_sinks;
	u32 packet;
	struct delayed_work watch;
	u32 heard;
	u32 stuck_ms;
};

/**
 * struct rtrs_native_srv_conn - a connection; under its lock
 * @srv: the common part. It holds back answered large reads until @writing falls; and on
 *	the fetch connection, writes that wait for later RDMA reads.
 * @chan: the credits
 * @inbox: messages that have not been begun
 * @intake: turns messages into requests, if that needs memory
 * @taking: @intake or the completion handler is doing that
 * @reading: the message that they are in, or NULL
 * @unread: what is left of it
 * @unreaped: reads whose data has been posted with no completion asked for
 * @nr_unreaped: how many
 * @writing: bytes of large reads that have been let through
 * @fetch: its RDMA reads
 */
struct rtrs_native_srv_conn {
	struct rtrs_srv_conn srv;
	struct rtrs_chan chan;
	struct list_head inbox;
	struct delayed_work intake;
	bool taking;
	struct rtrs_recv *reading;
	struct rtrs_native_msg unread;
	struct rtrs_native_req *unreaped;
	u32 nr_unreaped;
	u32 writing;
	struct rtrs_fetch fetch;
};

/**
 * struct rtrs_native_path - a path
 * @srv: the common part
 * @aside: the bytes that the pool has set aside for it
 * @answered: when its hello was
 * @first_trip_us: how long that took, which is a round trip on a path without load
 * @starved: a connection waits for a buffer
 * @reserve_taken: a request has the bytes of @aside
 */
struct rtrs_native_path {
	struct rtrs_srv_path srv;
	long aside;
	ktime_t answered;
	u32 first_trip_us;
	bool starved;
	atomic_t reserve_taken;
};

/* A session, with its buffers. A client tells it from any other by the random @instance. */
struct rtrs_native_sess {
	struct rtrs_srv_sess srv;
	struct rtrs_account account;
	u64 instance;
};

#define native_conn(conn)	container_of(conn, struct rtrs_native_srv_conn, srv)
#define native_path(path)	container_of(path, struct rtrs_native_path, srv)
#define native_sess(sess)	container_of(sess, struct rtrs_native_sess, srv)
#define chan_of(conn)		(&native_conn(conn)->chan)
#define fetch_of(conn)		(&native_conn(conn)->fetch)
#define to_native_conn(conn)	native_conn(to_srv_conn(conn))

static inline struct rtrs_native_req *to_native_req(struct rtrs_srv_req *req)
{
	return container_of(req, struct rtrs_native_req, req);
}

/* Returns the block that has byte *@offset of the data, and makes that an offset in the block. */
static inline struct rtrs_native_req *rtrs_native_seek(struct rtrs_native_req *block, u32 *offset)
{
	for (; *offset >= block->size; block = block->more)
		*offset -= block->size;
	return block;
}

#define rtrs_for_each_block(block, nreq) for (block = (nreq); block; block = block->more)

static inline bool rtrs_native_sends_data(const struct rtrs_srv_req *req, int status)
{
	return req->op.dir == READ && req->len && !status;
}

/* Admitting an admin request may wait for memory. */
static inline bool rtrs_native_is_prompt(const struct rtrs_native_req *nreq)
{
	return nreq->req.op.sess->ctx->options.prompt && !(nreq->kind & RTRS_NATIVE_ADMIN);
}

/* request.c */
bool rtrs_native_bulk_room(struct rtrs_srv_conn *conn, u32 bytes);
struct rtrs_native_req *rtrs_native_get_large(struct rtrs_account *account, u32 len,
					      bool may_sleep);
bool rtrs_native_map(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq);
void rtrs_native_unmap(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq);
void rtrs_native_reclaim(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq);
struct rtrs_srv_req *rtrs_native_detach(struct rtrs_srv_req *req, void *memory);
void rtrs_native_release(struct rtrs_srv_req *req);

/* intake.c */
void rtrs_native_take_in(struct rtrs_srv_conn *conn, bool may_sleep);
void rtrs_native_intake(struct work_struct *work);

/* fetch.c */
extern const struct rtrs_conn_ops rtrs_native_fetch_ops;
void rtrs_native_fetch_init(struct rtrs_srv_conn *conn);
void rtrs_native_fetch_exit(struct rtrs_srv_conn *conn);
void rtrs_native_fetch_give_back(struct rtrs_srv_conn *conn);
int rtrs_native_sinks_create(struct rtrs_srv_conn *conn);
void rtrs_native_release_fetch_conn(struct rtrs_path *path);
bool rtrs_native_can_fetch(struct rtrs_srv_conn *conn);
void rtrs_native_want_data(struct rtrs_srv_conn *conn, struct rtrs_srv_req *req);
void rtrs_native_fetch(struct rtrs_srv_conn *conn);

/* send.c */
void rtrs_native_reap(struct rtrs_srv_conn *conn);
void rtrs_native_send(struct rtrs_conn *core);

#endif /* RTRS_SERVER_NATIVE_IO_H */
