/* SPDX-License-Identifier: GPL-2.0 */
/* A server's contexts and sessions. */
#ifndef RTRS_SERVER_SESSION_H
#define RTRS_SERVER_SESSION_H

#include "../core/path.h"
#include "../core/wire_cm.h"
#include "main.h"
#include "policy.h"

/* IPv4, IPv6 and GIDs. */
#define RTRS_NR_FAMILIES 3

/* How many of its client's addresses a session remembers. */
#define RTRS_NR_SOURCES 16

/**
 * struct rtrs_srv_ctx - a listener: a user of the server, and its port
 * @user: its callbacks
 * @options: what else it has asked for
 * @policy: whom it lets in, and on which terms
 * @ids: NULL for an address family that the kernel lacks
 * @sessions: under rtrs_srv_mutex
 * @port: the one to listen on
 * @early: in the list of those that were opened before the module had started
 */
struct rtrs_srv_ctx {
	struct rtrs_srv_ops user;
	struct rtrs_srv_options options;
	struct rtrs_srv_policy *policy;
	struct rdma_cm_id *ids[RTRS_NR_FAMILIES];
	struct list_head sessions;
	u16 port;
	struct list_head early;
};

/**
 * struct rtrs_slot - what a session knows of one tag, across its paths; the first
 *	member of its protocol's structure
 * @lock: guards the rest. It is never held together with a connection's.
 * @owner: the request that the user has, or NULL
 * @since: an rtrs_stamp() while there is one
 */
struct rtrs_slot {
	spinlock_t lock;	/* see above */
	struct rtrs_srv_req *owner;
	unsigned long since;
};

/**
 * struct rtrs_hello - what a client says of itself in the handshake
 * @name: of the session, not yet checked
 * @hostname: empty unless the client is ours
 * @client_id: null, or the same for all sessions of one loaded client module
 */
struct rtrs_hello {
	char name[RTRS_NAME_SIZE];
	char hostname[RTRS_HOSTNAME_SIZE];
	uuid_t client_id;
};

/* Where a path of a session last came up from. */
struct rtrs_source {
	uuid_t path;
	struct sockaddr_storage addr;
};

/**
 * struct rtrs_srv_sess - a server's session; the first member of its protocol's
 * @core: the common part
 * @ctx: its user
 * @policy: that of @ctx, which it outlives
 * @priv: the user's own
 * @io: its protocol
 * @queue_depth: its tags
 * @chunk_size: the most bytes in a request, with its headers
 * @large: it takes requests of up to %RTRS_LARGE_SIZE, when it has the memory
 * @slots: one for each tag; see rtrs_srv_slot()
 * @epoch: the client's incarnation of it; 0 unless the protocol resumes
 * @client_id: from the first handshake
 * @identity: that all its paths have proved, or empty; changed under rtrs_srv_mutex
 *	and the core's lock
 * @sources: of its latest paths; changed under rtrs_srv_mutex
 * @nr_sources: how many have been noted
 * @ending: tells the user that it has been closed
 * @finish: tells the user, and frees it
 * @connected: the user has accepted it; under @announce_mutex
 * @announce_mutex: serialises the first steps of its paths that concern the session
 * @by_uuid: in the table of sessions
 * @by_name: in the table of names, once it holds its name
 * @in_ctx: in @ctx
 * @stale: copies of requests that were dropped
 * @repeated: copies that were answered without a new run, or were reads run again
 */
struct rtrs_srv_sess {
	struct rtrs_sess core;
	struct rtrs_srv_ctx *ctx;
	struct rtrs_srv_policy *policy;
	void *priv;
	const struct rtrs_srv_io *io;
	u32 queue_depth;
	u32 chunk_size;
	bool large;
	void *slots;
	u64 epoch;
	uuid_t client_id;
	char identity[RTRS_KEY_NAME_SIZE];
	struct rtrs_source sources[RTRS_NR_SOURCES];
	unsigned int nr_sources;
	struct work_struct ending;
	struct work_struct finish;
	bool connected;
	struct mutex announce_mutex;	/* see above */
	struct hlist_node by_uuid;
	struct hlist_node by_name;
	struct list_head in_ctx;
	atomic_long_t stale;
	atomic_long_t repeated;
};

/*
 * Guards the tables of sessions, and the adding and removing of paths and
 * connections. The CM's handlers take it, so nothing slow is done under it.
 */
extern struct mutex rtrs_srv_mutex;

static inline struct rtrs_srv_sess *to_srv_sess(struct rtrs_sess *sess)
{
	return container_of(sess, struct rtrs_srv_sess, core);
}

#define rtrs_for_each_source(source, sess)					\
	for ((source) = (sess)->sources;					\
	     (source) < (sess)->sources + min_t(u32, (sess)->nr_sources, RTRS_NR_SOURCES); \
	     (source)++)

extern const struct rtrs_side rtrs_srv_side;

struct rtrs_srv_sess *rtrs_srv_sess_find(struct rtrs_srv_ctx *ctx, const struct rtrs_connect *req,
					 u8 protocol);
struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_ctx *ctx, const struct rtrs_connect *req,
					   u8 protocol, const struct rdma_cm_id *id);
u32 rtrs_srv_chunk_limit(const struct rtrs_srv_io *io, const struct rdma_cm_id *id);
void rtrs_srv_visit_sessions(void (*action)(struct rtrs_srv_sess *sess));
int rtrs_srv_sess_evict(struct rtrs_srv_sess *sess);
void rtrs_srv_sess_discard(struct rtrs_srv_sess *sess);
void rtrs_srv_close_sessions(struct rtrs_srv_ctx *ctx);

#endif /* RTRS_SERVER_SESSION_H */
