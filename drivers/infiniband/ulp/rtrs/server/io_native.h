/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the server's native protocol share. */
#ifndef RTRS_SERVER_IO_NATIVE_H
#define RTRS_SERVER_IO_NATIVE_H

#include "request.h"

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
 * struct rtrs_native_req - a request with its buffer
 * @buf: from the pool
 * @req: the common part
 * @copy: the one to answer; guarded as &rtrs_srv_req.to is
 * @kind: %RTRS_NATIVE_WRITE and %RTRS_NATIVE_ADMIN
 * @mapped: @sg is mapped, for one work request
 * @let_through: it is a large read, and counts in what its connection is writing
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
	bool mapped;
	bool let_through;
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

static inline struct rtrs_native_req *to_native_req(struct rtrs_srv_req *req)
{
	return container_of(req, struct rtrs_native_req, req);
}

static inline bool rtrs_native_sends_data(const struct rtrs_srv_req *req, int status)
{
	return req->op.dir == READ && req->len && !status;
}

/* io_native_intake.c */
void rtrs_native_take_in(struct rtrs_srv_conn *conn, bool may_sleep);
void rtrs_native_intake(struct work_struct *work);
void rtrs_native_release(struct rtrs_srv_req *req);

/* io_native_fetch.c */
extern const struct rtrs_conn_ops rtrs_native_fetch_ops;
void rtrs_native_fetch_init(struct rtrs_srv_conn *conn);
void rtrs_native_fetch_exit(struct rtrs_srv_conn *conn);
int rtrs_native_sinks_create(struct rtrs_srv_conn *conn);
bool rtrs_native_can_fetch(struct rtrs_srv_conn *conn);
void rtrs_native_want_data(struct rtrs_srv_conn *conn, struct rtrs_srv_req *req);
void rtrs_native_fetch(struct rtrs_srv_conn *conn);

/* io_native_send.c */
bool rtrs_native_bulk_room(struct rtrs_srv_conn *conn, u32 bytes);
bool rtrs_native_map(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq);
void rtrs_native_unmap(struct rtrs_srv_conn *conn, struct rtrs_native_req *nreq);
void rtrs_native_revoke(struct rtrs_srv_conn *conn);
void rtrs_native_reap(struct rtrs_srv_conn *conn);
void rtrs_native_send(struct rtrs_conn *core);

#endif /* RTRS_SERVER_IO_NATIVE_H */
