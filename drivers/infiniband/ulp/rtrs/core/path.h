/* SPDX-License-Identifier: GPL-2.0 */
/* A path: a pair of addresses, and the connections between them. */
#ifndef RTRS_CORE_PATH_H
#define RTRS_CORE_PATH_H

#include <rdma/rtrs.h>

#include "device.h"
#include "diag/reason.h"
#include "diag/stats.h"
#include "heartbeat.h"
#include "session.h"

/* Teardowns, heartbeats and timers. Nothing on it needs memory; only a goodbye awaits a peer. */
extern struct workqueue_struct *rtrs_wq;

/**
 * struct rtrs_path - the first member of either side's path
 * @node: in its session's list
 * @state: changed by rtrs_path_set_state() alone
 * @suspect: it is up, but overdue with an answer; under the session's lock
 * @on_demand: connections come and go while it is up
 * @nr_conns: how many connections for messages it can have
 * @conns: those by cid, and then the fetch connection; each is NULL unless it is there.
 *	While the path is up they change under the session's lock, and are read under RCU.
 * @sess: its session
 * @stats: its traffic
 * @port: where its connections are, or NULL; changed under the session's lock
 * @gid: its source on RoCE, or NULL; held while @port is set
 * @domain: its protection domain; likewise
 * @parked: what it keeps on a device while it is down
 * @dev_node: in the device's list, while @port is set
 * @holds: those who are building it; see rtrs_path_hold()
 * @step: how far its attempt to connect has come
 * @wait: woken when @state changes, and at each step of a connect
 * @teardown: queued when it is dropped
 * @heartbeat: its watchdog
 * @uuid: names it on the wire
 * @recon_cnt: the number of the current attempt
 * @client_addr: "src" on both sides
 * @server_addr: "dst" on both sides
 * @tos: its type of service, or -1 for the RDMA CM's default
 * @link: what it runs over
 * @who: names it in the log and the trace
 * @hca_name: the device of its latest connect
 * @hca_port: the port of its latest connect
 * @key_name: that its latest connect authenticated with, or empty; under the session's lock
 * @drop: the latest one; under the session's lock
 * @goodbye: why the session ends, if the side wants the peer told before this
 *	teardown; cleared when the wait for that ends
 * @counters: its errors
 * @kobj: its directory and its reference count
 * @stats_dir: the directory "stats"; NULL unless the path is published
 * @rcu: for freeing it
 */
struct rtrs_path {
	struct list_head node;
	enum rtrs_state state;
	bool suspect;
	bool on_demand;
	u32 nr_conns;
	struct rtrs_conn **conns;
	struct rtrs_sess *sess;
	struct rtrs_stats stats;
	struct rtrs_port *port;
	const struct ib_gid_attr *gid;
	struct rtrs_domain *domain;
	struct rtrs_parked parked;
	struct list_head dev_node;
	unsigned int holds;
	enum rtrs_step step;
	wait_queue_head_t wait;
	struct work_struct teardown;
	struct rtrs_heartbeat heartbeat;
	uuid_t uuid;
	u16 recon_cnt;
	struct sockaddr_storage client_addr;
	struct sockaddr_storage server_addr;
	int tos;
	struct rtrs_path_link link;
	struct rtrs_ident who;
	char hca_name[IB_DEVICE_NAME_MAX];
	u32 hca_port;
	char key_name[RTRS_KEY_NAME_SIZE];
	struct rtrs_drop drop;
	enum rtrs_reason goodbye;
	struct rtrs_counters *counters;
	struct kobject kobj;
	struct kobject *stats_dir;
	struct rcu_head rcu;
};

#define RTRS_PATH_NAME_SIZE (2 * RTRS_ADDR_SIZE)

/* The connections that every path has: the control connection, and one for I/O. */
#define RTRS_FIRST_CONNS 2

/* How long a peer may take to read a goodbye or a refusal, and hang up. */
#define RTRS_HANG_UP_MS 1000

/* Returns connection @cid, or NULL. */
static inline struct rtrs_conn *rtrs_path_conn(const struct rtrs_path *path, u32 cid)
{
	/* Pairs with rtrs_conn_publish(). */
	return smp_load_acquire(&path->conns[cid]);
}

/* Returns the first connection from *@cid on, and leaves its number there. */
static inline struct rtrs_conn *rtrs_next_conn(struct rtrs_path *path, u32 *cid)
{
	struct rtrs_conn *conn = NULL;

	for (; path->nr_conns && *cid <= path->nr_conns; ++*cid) {
		conn = rtrs_path_conn(path, *cid);
		if (conn)
			break;
	}
	return conn;
}

#define rtrs_for_each_conn(path, cid, conn) \
	for ((cid) = 0; ((conn) = rtrs_next_conn(path, &(cid))); (cid)++)

/* Returns the connection that carries only the server's RDMA reads, if the path has one. */
static inline struct rtrs_conn *rtrs_fetch_conn(const struct rtrs_path *path)
{
	return rtrs_path_conn(path, path->nr_conns);
}

static inline enum rtrs_state rtrs_path_state(const struct rtrs_path *path)
{
	/* Pairs with rtrs_path_set_state(): whoever sees it up sees its connections. */
	return smp_load_acquire(&path->state);
}

static inline bool rtrs_path_is_up(const struct rtrs_path *path)
{
	return rtrs_path_state(path) == RTRS_PATH_UP;
}

/* Under RCU. On the client, that also keeps the connections of these paths. */
#define rtrs_for_each_up_path(path, sess)			\
	list_for_each_entry_rcu(path, &(sess)->paths, node)	\
		if (rtrs_path_is_up(path))

static inline bool rtrs_path_is_last(const struct rtrs_path *path)
{
	return rtrs_path_is_up(path) && READ_ONCE(path->sess->nr_up) == 1;
}

static inline bool rtrs_path_is_connecting(const struct rtrs_path *path)
{
	return rtrs_path_state(path) == RTRS_PATH_CONNECTING;
}

/* @name has room for RTRS_PATH_NAME_SIZE bytes. */
static inline void rtrs_path_name(struct rtrs_path *path, char *name)
{
	struct rtrs_addr addr = { &path->client_addr, &path->server_addr };

	rtrs_addr_to_str(&addr, name, RTRS_PATH_NAME_SIZE);
}

static inline void rtrs_path_get(struct rtrs_path *path)
{
	kobject_get(&path->kobj);
}

/* May sleep. The last put frees the side's whole structure. */
static inline void rtrs_path_put(struct rtrs_path *path)
{
	kobject_put(&path->kobj);
}

int rtrs_path_init(struct rtrs_path *path, struct rtrs_sess *sess);
void rtrs_path_release(struct kobject *kobj);
void rtrs_path_enlist(struct rtrs_path *path);
void rtrs_path_delist(struct rtrs_path *path);
void rtrs_path_set_addrs(struct rtrs_path *path, const struct sockaddr_storage *client,
			 const struct sockaddr_storage *server);
void rtrs_path_set_port(struct rtrs_path *path, struct rtrs_port *port);
void rtrs_path_set_key_name(struct rtrs_path *path, const char *name);
int rtrs_path_alloc_conns(struct rtrs_path *path, u32 nr_conns);
void rtrs_path_free_conns(struct rtrs_path *path);
u32 rtrs_path_heard(struct rtrs_path *path);
u32 rtrs_path_count_conns(struct rtrs_path *path);

bool rtrs_path_set_state(struct rtrs_path *path, enum rtrs_state state);
void rtrs_path_set_suspect(struct rtrs_path *path, bool suspect);
const char *rtrs_path_state_name(const struct rtrs_path *path);
bool rtrs_path_begin(struct rtrs_path *path);
bool rtrs_path_hold(struct rtrs_path *path, enum rtrs_state state);
void rtrs_path_unhold(struct rtrs_path *path);
void rtrs_path_step(struct rtrs_path *path, const char *step);
void rtrs_path_drop(struct rtrs_path *path, enum rtrs_state state, const struct rtrs_drop *why);
void rtrs_path_fail_for(struct rtrs_path *path, const struct rtrs_drop *why);
__printf(4, 5)
void rtrs_path_fail(struct rtrs_path *path, enum rtrs_reason reason, int err, const char *fmt, ...);
void rtrs_path_close(struct rtrs_path *path, enum rtrs_reason reason, const char *detail);
void rtrs_path_goodbye_done(struct rtrs_path *path);

/* The peer has broken the protocol in the way that @wrong says. */
static inline void rtrs_path_violation(struct rtrs_path *path, const char *wrong)
{
	rtrs_path_fail(path, RTRS_REASON_PROTOCOL_ERROR, 0, "%s", wrong);
}

/* Drops the path for a loss. */
static inline void rtrs_link_drop(struct rtrs_path *path, enum rtrs_link_event event)
{
	if (event == RTRS_LINK_ADDRESS_LOST)
		rtrs_path_fail(path, RTRS_REASON_ADDRESS_CHANGE, 0, "its address was removed");
	else
		rtrs_path_fail(path, RTRS_REASON_LINK_DOWN, 0, "its link went down");
}

/* We could not make or get @what. Returns @err. */
static inline int rtrs_path_lacks(struct rtrs_path *path, int err, const char *what)
{
	rtrs_path_fail(path, RTRS_REASON_NO_RESOURCES, err, "cannot set up %s", what);
	return err;
}

/* uevent.c */
void rtrs_uevents_send(struct work_struct *work);
void rtrs_path_uevent(struct rtrs_path *path, const char *state);

#endif /* RTRS_CORE_PATH_H */
