/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One path and its connections, below the protocols.
 *
 * Every call blocks. Whatever a scenario does not expect ends the process,
 * which is also all the teardown that there is.
 */
#ifndef PEER_PATH_H
#define PEER_PATH_H

#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "wire.h"

#define unexpected(condition) errx(1, "%s: expected %s", __func__, #condition)
#define expect(condition) ((condition) ? (void)0 : unexpected(condition))

/* The same while the peer is honest. Once it misleads the other end, this just gives false. */
#define agreed(condition) ((condition) || (misleading ? (void)0 : unexpected(condition), false))

/*
 * Whether the peer has set out to mislead, and for how long it waits for news
 * once it has edited a message. That is for ever unless it expects silence.
 */
extern bool misleading;
extern int patience_ms;

enum {
	MAX_CONNS	= 16,
	MAX_DEPTH	= 512,
	MAX_DATA	= 32768,
	MAX_HEADER	= 4096,
	NR_RECEIVES	= 8,
	SERVER_DEPTH	= 4,
	CHUNK_SIZE	= MAX_DATA + MAX_HEADER,
};

struct options {
	const struct protocol *protocol;
	const char *address;
	const char *port;
	const char *sibling_address;
	const char *session;
	const char *device;
	const char *spare_address;
};

/* The counts of messages are the native protocol's. */
struct conn {
	struct path *path;
	struct rdma_cm_id *id;
	struct ibv_mr *receives;
	uint32_t sent;
	uint32_t may_send;
	uint32_t received;
	uint32_t granted;
};

struct message {
	struct message *next;
	struct conn *conn;
	uint32_t len;
	uint32_t imm;
	bool has_imm;
	bool invalidated;
	uint64_t data[NATIVE_MESSAGE_MAX / sizeof(uint64_t)];
};

/* The address and key are those of the client's buffer, if it exposes one. */
struct request {
	struct conn *conn;
	uint16_t slot;
	uint32_t seq;
	uint32_t attempt;
	bool write;
	bool admin;
	bool exposed;
	uint64_t addr;
	uint32_t key;
	const void *usr;
	uint16_t usr_len;
	void *data;
	uint32_t len;
};

/* Registered as one region. Only a v2.0 server uses the chunks. */
struct memory {
	char out[CHUNK_SIZE];
	char data[MAX_DATA];
	char chunks[SERVER_DEPTH][CHUNK_SIZE];
};

struct path {
	const struct options *options;
	const struct protocol *protocol;
	const struct path *sibling;

	/* The terms, which a scenario may alter. */
	const char *address;
	struct cm_request connect;
	struct cm_response response;
	struct rdma_conn_param param;
	bool starved;		/* only connection 0 has receives */

	struct ibv_comp_channel *completions;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr;
	struct memory *memory;
	struct conn conns[MAX_CONNS];
	unsigned int established;
	bool dropped;		/* by the CM */
	bool broken;		/* a work request has failed */
	bool stalled;		/* our patience has run out */

	struct message message;	/* the latest */
	struct message *unread;	/* native: what came while we waited for a credit */
	struct request request;	/* the latest that a server took */
	uint32_t seq;		/* the latest that a client used */
	uint32_t next_record;	/* native: offsets of what is unread in the message */
	uint32_t next_data;
	struct v2_descriptor chunks[MAX_DEPTH];
};

/* cm.c */
struct path *path_new(const struct options *options);
void path_new_uuid(uint8_t *uuid);
bool path_connect_one(struct path *path, unsigned int cid);
bool path_connect(struct path *path);
struct rdma_cm_id *path_listen(const struct path *path);
bool path_accept(struct path *path);
long now_ms(void);
void renew_patience(void);
bool path_sleep(struct path *path, int fd);
void path_hang_up(struct path *path);
void path_await_drop(struct path *path);

/* verbs.c. False means that the path has failed. */
void conn_create(struct path *path, unsigned int cid, struct rdma_cm_id *id);
bool conn_post(struct conn *conn, struct ibv_send_wr wr, const void *data, uint32_t len);
bool conn_send(struct conn *conn, const void *data, uint32_t len);
bool conn_transfer(const struct request *req, enum ibv_wr_opcode opcode);
void conn_expose(struct request *req);
bool path_receive(struct path *path, struct message *message);

static inline struct conn *io_conn(struct path *path)
{
	return &path->conns[1];
}

#endif /* PEER_PATH_H */
