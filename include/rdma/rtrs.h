/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RTRS: reliable request and response over RDMA, on several paths.
 *
 * A client opens a session, takes a permit and submits a request. The server
 * hands the request to its user, who answers it. The functions are documented
 * where they are defined.
 */
#ifndef _RDMA_RTRS_H
#define _RDMA_RTRS_H

#include <linux/in6.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <linux/socket.h>
#include <linux/types.h>

/*
 * Another RTRS has the same functions, but other structures. Even a kernel without symbol
 * versions refuses a mix: the other's users lack this namespace, and its core this symbol.
 */
MODULE_INFO(import_ns, "RTRS");
extern const bool rtrs_modules_must_match;
static const bool *const rtrs_modules_match __used = &rtrs_modules_must_match;

struct kvec;
struct rtrs_clt_conn;
struct rtrs_clt_sess;
struct rtrs_permit;
struct rtrs_srv_ctx;
struct rtrs_srv_sess;

/* The most data in a large request, and the blocks in which a server's user gets that. */
#define RTRS_LARGE_SIZE		SZ_1M
#define RTRS_BLOCK_SIZE		SZ_128K
#define RTRS_MAX_BLOCKS		(RTRS_LARGE_SIZE / RTRS_BLOCK_SIZE)

/**
 * struct rtrs_addr - the two ends of a path
 * @src: the client's address, or NULL to let routing choose it
 * @dst: the server's address and port
 */
struct rtrs_addr {
	struct sockaddr_storage *src;
	struct sockaddr_storage *dst;
};

/**
 * struct rtrs_host_addr - an IP address at which this machine has RDMA
 * @addr: an IPv6 address, or an IPv4 address in its mapped form
 * @prefix_len: of its subnet, in bits of @addr
 * @port: a small number, which the addresses of one RDMA port share
 */
struct rtrs_host_addr {
	struct in6_addr addr;
	u8 prefix_len;
	u8 port;
};

int rtrs_get_host_addrs(struct rtrs_host_addr *addrs, u8 room);
int rtrs_addr_to_sockaddr(const char *str, size_t len, u16 port, struct rtrs_addr *addr);
int sockaddr_to_str(const struct sockaddr *addr, char *buf, size_t len);
int rtrs_addr_to_str(const struct rtrs_addr *addr, char *buf, size_t len);
const char *rtrs_source_check(const char *source);

/**
 * enum rtrs_clt_link_ev - what happened to a client's session
 * @RTRS_CLT_LINK_EV_RECONNECTED: a path is up again. The server may have
 *	forgotten the session meanwhile. Requests work inside the callback.
 * @RTRS_CLT_LINK_EV_DISCONNECTED: the last path is down, and every request has
 *	been confirmed
 *
 * The two alternate, starting with %RTRS_CLT_LINK_EV_DISCONNECTED.
 */
enum rtrs_clt_link_ev {
	RTRS_CLT_LINK_EV_RECONNECTED,
	RTRS_CLT_LINK_EV_DISCONNECTED,
};

/**
 * struct rtrs_clt_ops - a client's session callback
 * @priv: passed to @link_ev
 * @link_ev: runs in process context, one call at a time, and may sleep
 */
struct rtrs_clt_ops {
	void *priv;
	void (*link_ev)(void *priv, enum rtrs_clt_link_ev ev);
};

/**
 * enum wait_type - what to do when every permit is taken
 * @RTRS_PERMIT_NOWAIT: return NULL
 * @RTRS_PERMIT_WAIT: sleep until one is put
 */
enum wait_type {
	RTRS_PERMIT_NOWAIT,
	RTRS_PERMIT_WAIT,
};

/**
 * enum rtrs_clt_con_type - the kind of request that a permit carries
 * @RTRS_ADMIN_CON: a control message. It travels apart from I/O, and may have
 *	side effects even if it is a read.
 * @RTRS_IO_CON: I/O, on the connection of the CPU that took the permit. A read
 *	with data must bear being run twice.
 */
enum rtrs_clt_con_type {
	RTRS_ADMIN_CON,
	RTRS_IO_CON,
};

/**
 * struct rtrs_clt_req_ops - how a request is confirmed
 * @priv: passed to @conf_fn
 * @conf_fn: called once with 0 or a negative errno, when the pages are the
 *	caller's again. It must not sleep.
 */
struct rtrs_clt_req_ops {
	void *priv;
	void (*conf_fn)(void *priv, int errno);
};

/**
 * struct rtrs_clt_batch - requests that are submitted together; it begins zeroed
 * @unsent: RTRS's own
 */
struct rtrs_clt_batch {
	struct rtrs_clt_conn *unsent;
};

/**
 * struct rtrs_attrs - the limits of a session
 * @queue_depth: the number of permits
 * @max_io_size: the most data bytes in a request
 * @max_segments: the most scatterlist entries in a request
 */
struct rtrs_attrs {
	u32 queue_depth;
	u32 max_io_size;
	u32 max_segments;
};

/**
 * enum rtrs_clt_hint - why an observer is called
 * @RTRS_CLT_HINT_STATUS: rtrs_clt_get_status() may give something else now
 * @RTRS_CLT_HINT_NEWS: the server's user has called rtrs_srv_send_news()
 */
enum rtrs_clt_hint {
	RTRS_CLT_HINT_STATUS,
	RTRS_CLT_HINT_NEWS,
};

/**
 * enum rtrs_clt_outlook - whether a session that is down is worth waiting for
 * @RTRS_CLT_MAY_RETURN: it is, or it is not down
 * @RTRS_CLT_NO_WAIT: the administrator has set its resume_timeout_ms to 0
 * @RTRS_CLT_WITHDRAWN: the administrator has disconnected or removed its last path
 * @RTRS_CLT_EVICTED: the server has evicted it
 * @RTRS_CLT_REVOKED: the server no longer has its key or rule
 */
enum rtrs_clt_outlook {
	RTRS_CLT_MAY_RETURN,
	RTRS_CLT_NO_WAIT,
	RTRS_CLT_WITHDRAWN,
	RTRS_CLT_EVICTED,
	RTRS_CLT_REVOKED,
};

/**
 * struct rtrs_clt_status - how a session is doing
 * @outlook: if it is down, whether it is worth waiting for
 * @silent: it still takes requests, but the server answers on no path
 * @closed: it is down because the server has said that it is closing
 */
struct rtrs_clt_status {
	enum rtrs_clt_outlook outlook;
	bool silent;
	bool closed;
};

struct rtrs_clt_sess *rtrs_clt_open(struct rtrs_clt_ops *ops, const char *pathname,
				    const struct rtrs_addr *paths, size_t path_cnt, u16 port,
				    size_t pdu_sz, u8 reconnect_delay_sec,
				    s16 max_reconnect_attempts, u32 nr_poll_queues);
void rtrs_clt_close(struct rtrs_clt_sess *clt);
int rtrs_clt_query(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr);
struct rtrs_permit *rtrs_clt_get_permit(struct rtrs_clt_sess *sess,
					enum rtrs_clt_con_type con_type, enum wait_type wait);
void rtrs_clt_put_permit(struct rtrs_clt_sess *sess, struct rtrs_permit *permit);
int rtrs_clt_request(int dir, struct rtrs_clt_req_ops *ops, struct rtrs_clt_sess *sess,
		     struct rtrs_permit *permit, const struct kvec *vec, size_t nr, size_t len,
		     struct scatterlist *sg, unsigned int sg_cnt);
int rtrs_clt_rdma_cq_direct(struct rtrs_clt_sess *clt, unsigned int index);

int rtrs_clt_query_large(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr);
void rtrs_clt_batch_add(struct rtrs_clt_batch *batch, struct rtrs_permit *permit);
void rtrs_clt_batch_send(struct rtrs_clt_batch *batch);
void rtrs_clt_observe(struct rtrs_clt_sess *sess, void (*hint)(void *priv, enum rtrs_clt_hint why));
void rtrs_clt_get_status(struct rtrs_clt_sess *sess, struct rtrs_clt_status *status);
void rtrs_clt_set_awaited(struct rtrs_clt_sess *sess, bool awaited);
void rtrs_clt_give_up(struct rtrs_clt_sess *sess, const char *why);

/**
 * struct rtrs_srv_op - a request that awaits its answer
 * @sess: its session
 * @tag: the tag of the client's permit
 * @dir: %READ or %WRITE
 * @last_buffer: until it is answered, the session may get no further request in
 * @group: NULL, until the user sets it for rtrs_srv_count() and rtrs_srv_abandon()
 * @blocks: NULL, unless the data is not contiguous; see &rtrs_srv_options.takes_large. Each
 *	block has %RTRS_BLOCK_SIZE bytes, but for the last, and is otherwise like rdma_ev's data.
 * @pdu: &rtrs_srv_options.pdu_size bytes for the user; they are not cleared
 */
struct rtrs_srv_op {
	struct rtrs_srv_sess *sess;
	u32 tag;
	u8 dir;
	bool last_buffer;
	const void *group;
	void *const *blocks;
	void *pdu;
};

/**
 * enum rtrs_srv_link_ev - what happened to a server's session
 * @RTRS_SRV_LINK_EV_CONNECTED: a session begins; no request has run yet. To
 *	refuse it, return an errno; no further event follows then.
 * @RTRS_SRV_LINK_EV_DISCONNECTED: its last path is gone, and every request has
 *	been answered
 */
enum rtrs_srv_link_ev {
	RTRS_SRV_LINK_EV_CONNECTED,
	RTRS_SRV_LINK_EV_DISCONNECTED,
};

/**
 * struct rtrs_srv_ops - a server's callbacks, which may both sleep
 * @rdma_ev: serves a request. @data holds a write's bytes or is to be filled
 *	for a read; it is page-aligned, physically contiguous and in the linear
 *	map. @usr is the client's message. Either return 0 and call
 *	rtrs_srv_resp_rdma() once, now or later, or return a negative errno,
 *	which is sent as the answer. Calls for different connections overlap.
 * @link_ev: reports the beginning and the end of a session
 */
struct rtrs_srv_ops {
	int (*rdma_ev)(void *priv, struct rtrs_srv_op *id, void *data, size_t datalen,
		       const void *usr, size_t usrlen);
	int (*link_ev)(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv);
};

/**
 * struct rtrs_srv_options - what a server's user may ask for beyond its callbacks
 * @pdu_size: of &rtrs_srv_op.pdu
 * @shares_names: sessions of different identities may have the same name
 * @takes_large: I/O requests may have up to %RTRS_LARGE_SIZE bytes, in &rtrs_srv_op.blocks
 * @prompt: rdma_ev never waits for anything, so it may be called where requests arrive. That
 *	is still in a task.
 * @ending: optional; a session will get no more requests in, but some may be unanswered, or
 *	just reaching rdma_ev. It may sleep, and %RTRS_SRV_LINK_EV_DISCONNECTED follows it.
 */
struct rtrs_srv_options {
	u32 pdu_size;
	bool shares_names;
	bool takes_large;
	bool prompt;
	void (*ending)(void *priv);
};

/**
 * struct rtrs_srv_peer - who has a session
 * @identity: what it has proved with a key, or empty
 * @directory: of the session in sysfs: its name, with the identity after a dot if another
 *	identity had that name first
 */
struct rtrs_srv_peer {
	char identity[64];
	char directory[255];
};

struct rtrs_srv_ctx *rtrs_srv_open(struct rtrs_srv_ops *ops, u16 port);
struct rtrs_srv_ctx *rtrs_srv_open_with(const struct rtrs_srv_ops *ops,
					const struct rtrs_srv_options *options, u16 port);
void rtrs_srv_close(struct rtrs_srv_ctx *ctx);
bool rtrs_srv_resp_rdma(struct rtrs_srv_op *id, int errno);
void rtrs_srv_set_sess_priv(struct rtrs_srv_sess *sess, void *priv);
int rtrs_srv_get_path_name(struct rtrs_srv_sess *sess, char *pathname, size_t len);
int rtrs_srv_get_queue_depth(struct rtrs_srv_sess *sess);

bool rtrs_srv_answer(struct rtrs_srv_op *id, int errno, bool more);
unsigned int rtrs_srv_count(struct rtrs_srv_sess *sess, const void *group);
void rtrs_srv_abandon(struct rtrs_srv_sess *sess, const void *group, int errno);
void rtrs_srv_send_news(struct rtrs_srv_sess *sess);
void rtrs_srv_get_peer(struct rtrs_srv_sess *sess, struct rtrs_srv_peer *peer);
bool rtrs_srv_comes_from(struct rtrs_srv_sess *sess, const char *source);
bool rtrs_srv_owns_name(struct rtrs_srv_sess *sess);

#endif /* _RDMA_RTRS_H */
