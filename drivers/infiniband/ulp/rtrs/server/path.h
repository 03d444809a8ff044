/* SPDX-License-Identifier: GPL-2.0 */
/* A server's paths and their connections. */
#ifndef RTRS_SERVER_PATH_H
#define RTRS_SERVER_PATH_H

#include "../core/conn.h"
#include "../core/mr.h"
#include "auth.h"
#include "quota.h"

/**
 * struct rtrs_srv_path - a path, from one connect to its drop; the first member of its
 *	protocol's structure
 * @core: the common part
 * @refs: one for each connection that still has references, and one until the
 *	teardown has ended
 * @release: frees it then
 * @handshake: answers @hello
 * @hello: the client's greeting
 * @greeting: @hello has come; under the control connection's lock
 * @welcomed: it has been answered
 * @member: it counts in its session; under rtrs_srv_mutex, see members.c
 * @enrolled: its session has taken its @hello in; under rtrs_srv_mutex
 * @founder: its client has no other path, and would have the session made
 * @admitted: it has been up; under the session's lock
 * @auth: what its client has proved
 * @quota: what it counts for in the limits
 * @tickets: on demand, the serial number of each connection's latest; under rtrs_srv_mutex
 */
struct rtrs_srv_path {
	struct rtrs_path core;
	refcount_t refs;
	struct work_struct release;
	struct work_struct handshake;
	struct rtrs_hello hello;
	bool greeting;
	bool welcomed;
	bool member;
	bool enrolled;
	bool founder;
	bool admitted;
	struct rtrs_srv_auth auth;
	struct rtrs_quota quota;
	u32 *tickets;
};

/**
 * struct rtrs_srv_conn - a server's connection; the first member of its protocol's
 * @core: the common part, whose lock guards the lists
 * @refs: one for each request that is to be answered here, and one until the
 *	teardown has ended
 * @to_fetch: requests that need a work request before they can run
 * @to_run: requests for the user, in their order
 * @to_reply: answered requests that wait for room or a credit
 * @held: requests that the protocol holds back
 * @posted: requests that wait for a completion
 * @run: calls the user
 * @flush: posts what was left to gather
 * @close: closes it while its path stays up
 * @release: then frees it
 * @retired: it is not in its path, whose release therefore does not free it
 * @accepted: it has its queue pair and its receives
 * @reads: RDMA reads that the client answers at once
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
	struct rcu_work close;
	struct work_struct release;
	bool retired;
	bool accepted;
	u8 reads;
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

static inline struct rtrs_srv_policy *rtrs_policy_of(struct rtrs_srv_path *path)
{
	return to_srv_sess(path->core.sess)->policy;
}

/* Has it come with a ticket? */
static inline bool rtrs_srv_conn_is_late(const struct rtrs_srv_conn *conn)
{
	return conn->core.cid && conn->core.path->on_demand;
}

static inline void rtrs_srv_path_put(struct rtrs_srv_path *path)
{
	if (refcount_dec_and_test(&path->refs))
		queue_work(rtrs_srv_release_wq, &path->release);
}

/* Any context. */
static inline void rtrs_srv_conn_put(struct rtrs_srv_conn *conn)
{
	struct rtrs_srv_path *path = to_srv_path(conn->core.path);

	if (!refcount_dec_and_test(&conn->refs))
		return;
	if (conn->retired)
		queue_work(rtrs_srv_release_wq, &conn->release);
	else
		rtrs_srv_path_put(path);
}

struct rtrs_srv_path *rtrs_srv_path_create(struct rtrs_srv_sess *sess, struct rdma_cm_id *id,
					   const struct rtrs_connect *req);
struct rtrs_srv_conn *rtrs_srv_conn_create(struct rtrs_srv_path *path, u32 cid);

/* late.c */
struct rtrs_srv_path *rtrs_srv_path_of_ticket(struct rtrs_srv_sess *sess,
					      const struct rtrs_connect *req,
					      const struct rdma_cm_id *id, struct rtrs_drop *why);
void rtrs_srv_late_init(struct rtrs_srv_conn *conn);
bool rtrs_srv_late_enter(struct rtrs_srv_conn *conn);
void rtrs_srv_conn_lost(struct rtrs_conn *core, const struct rtrs_drop *why);

/* peer.c */
void rtrs_srv_repeat_news(struct rtrs_srv_path *path);

/* handshake.c */
struct rtrs_hello *rtrs_srv_hello_expected(struct rtrs_srv_conn *conn);
void rtrs_srv_hello_received(struct rtrs_srv_conn *conn);
void rtrs_srv_handshake(struct work_struct *work);

#endif /* RTRS_SERVER_PATH_H */
