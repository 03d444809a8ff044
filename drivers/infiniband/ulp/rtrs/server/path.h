/* SPDX-License-Identifier: GPL-2.0 */
/* A server's paths and their connections. */
#ifndef RTRS_SERVER_PATH_H
#define RTRS_SERVER_PATH_H

#include "../core/io_native.h"
#include "../core/mr.h"
#include "auth.h"
#include "quota.h"
#include "session.h"

/**
 * struct rtrs_srv_path - a path, from one connect to its drop
 * @core: the common part
 * @refs: one for each connection that still has references, and one until the
 *	teardown has ended
 * @release: frees it then
 * @handshake: answers @hello
 * @hello: the client's greeting
 * @greeting: @hello has come; under the control connection's lock
 * @greeted: it has been answered; under the control connection's lock
 * @member: it counts in its session; under rtrs_srv_mutex, see members.c
 * @enrolled: its session has taken its @hello in; under rtrs_srv_mutex
 * @founder: its client has no other path, and would have the session made
 * @admitted: it has been up; under the session's lock
 * @auth: what its client has proved
 * @quota: what it counts for in the limits
 * @chunks: v2.0: one for each tag
 * @info: v2.0: the answer to @hello, while it is mapped
 * @info_dma: v2.0: its address for the device
 * @aside: native: the bytes that the pool has set aside for it
 * @rate: native: of its port, in Mbit/s; 0 if it is not known
 * @answered: native: when @hello was
 * @first_trip_us: native: how long that took; the round trip until a ping has measured it
 * @reserve_taken: native: a request has the bytes of @aside
 * @starved: native: a connection waits for a buffer
 */
struct rtrs_srv_path {
	struct rtrs_path core;
	refcount_t refs;
	struct work_struct release;
	struct work_struct handshake;
	struct rtrs_hello hello;
	bool greeting;
	bool greeted;
	bool member;
	bool enrolled;
	bool founder;
	bool admitted;
	struct rtrs_srv_auth auth;
	struct rtrs_quota quota;
	struct rtrs_chunk *chunks;
	void *info;
	u64 info_dma;
	long aside;
	u32 rate;
	ktime_t answered;
	u32 first_trip_us;
	atomic_t reserve_taken;
	bool starved;
};

/**
 * struct rtrs_fetch - the RDMA reads of a native connection; under its lock
 * @bytes: of the large writes that are being read from the client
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
 * struct rtrs_srv_conn - a server's connection
 * @core: the common part, whose lock guards the lists
 * @refs: one for each request that is to be answered here, and one until the
 *	teardown has ended
 * @to_fetch: requests that need a work request before they can run
 * @to_run: requests for the user, in their order
 * @to_reply: answered requests that wait for room or a credit
 * @held: answered large reads that wait for @writing to fall; on the fetch
 *	connection, writes that wait for later RDMA reads
 * @posted: requests that wait for a completion
 * @run: calls the user
 * @flush: posts what was left to gather
 * @accepted: it has its queue pair and its receives
 * @reads: RDMA reads that the client answers at once
 * @chan: native: the credits
 * @inbox: native: messages that have not been begun
 * @intake: native: turns messages into requests, if that needs memory
 * @taking: native: @intake or the completion handler is doing that
 * @reading: native: the message that they are in, or NULL
 * @unread: native: what is left of it
 * @unreaped: native: reads whose data has been posted with no completion asked for
 * @nr_unreaped: native: how many
 * @writing: native: bytes of large reads that have been let through
 * @fetch: native: its RDMA reads
 */
struct rtrs_srv_conn {
	struct rtrs_conn core;
	refcount_t refs;
	struct list_head to_fetch;
	struct list_head to_run;
	struct list_head to_reply;
	struct list_head held;
	struct list_head posted;
	struct work_struct run;
	struct work_struct flush;
	bool accepted;
	u8 reads;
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

/* The CM answers with the client's type of service. Only on RoCE is it told what that is. */
static inline int rtrs_srv_tos_of(const struct rdma_cm_id *id)
{
	if (!rdma_protocol_roce(id->device, id->port_num))
		return -1;
	return id->route.path_rec->traffic_class;
}

static inline struct rtrs_srv_path *to_srv_path(struct rtrs_path *path)
{
	return container_of(path, struct rtrs_srv_path, core);
}

static inline bool rtrs_srv_path_active(const struct rtrs_srv_path *path)
{
	return rtrs_state_active(rtrs_path_state(&path->core));
}

static inline struct rtrs_srv_conn *to_srv_conn(struct rtrs_conn *conn)
{
	return container_of(conn, struct rtrs_srv_conn, core);
}

static inline struct rtrs_srv_sess *rtrs_srv_sess_of(struct rtrs_srv_conn *conn)
{
	return to_srv_sess(conn->core.path->sess);
}

struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_sess *sess, struct rdma_cm_id *id,
					   const struct rtrs_connect *req);
struct rtrs_srv_conn *rtrs_srv_conn_create(struct rtrs_srv_path *path, u32 cid);
void rtrs_srv_conn_put(struct rtrs_srv_conn *conn);
void rtrs_srv_path_state_changed(struct rtrs_path *core, enum rtrs_state old);
void rtrs_srv_path_link_event(struct rtrs_path *core, enum rtrs_link_event event);
void rtrs_srv_path_stopping(struct rtrs_path *core);
void rtrs_srv_path_drained(struct rtrs_path *core);
void rtrs_srv_path_down(struct rtrs_path *core);

#endif /* RTRS_SERVER_PATH_H */
