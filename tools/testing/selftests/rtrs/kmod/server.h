/* SPDX-License-Identifier: GPL-2.0 */
/* A user of the server API that checks every callback it gets. */
#ifndef RTRS_API_TEST_SERVER_H
#define RTRS_API_TEST_SERVER_H

#include <linux/limits.h>

#include "rtrs.h"
#include "check.h"

/* Server n listens on TEST_PORT + n. Nothing listens on CLOSED_PORT. */
#define NR_SERVERS	2
#define TEST_PORT	4321
#define CLOSED_PORT	(TEST_PORT + NR_SERVERS)
#define MAX_HELD	8

/* The arguments of one rdma_ev. */
struct test_op {
	struct rtrs_srv_op *id;
	int dir;
	void *data;
	size_t len;
	const u8 *usr;
	size_t usr_len;
};

/**
 * struct test_server - one server context, with at most one session
 * @ctx: the context, or NULL while closed
 * @port: where it listens
 * @serve: what rdma_ev does with a checked request; its result is rdma_ev's
 * @status: the outcome that serve_at_once() and serve_by_refusal() give
 * @verdict: what CONNECTED returns
 * @events: 'C' for CONNECTED, 'X' if that was refused, 'D' for DISCONNECTED
 * @sess: the session, between CONNECTED and DISCONNECTED
 * @name: its name
 * @queue_depth: its depth
 * @arrived: how many requests have come
 * @unanswered: how many of them still need an answer
 * @last: the latest request
 * @held: the requests that serve_later() has kept
 * @nr_held: their number
 */
struct test_server {
	struct rtrs_srv_ctx *ctx;
	u16 port;
	int (*serve)(struct test_server *srv, const struct test_op *op);
	int status;
	int verdict;
	struct event_log events;
	struct rtrs_srv_sess *sess;
	char name[NAME_MAX];
	int queue_depth;
	atomic_t arrived;
	atomic_t unanswered;
	struct test_op last;
	struct test_op held[MAX_HELD];
	int nr_held;
};

struct test_server *server_create(unsigned int nr);
bool server_open(struct test_server *srv);
void server_close(struct test_server *srv);
void server_answer(struct test_server *srv, struct rtrs_srv_op *id, int status);
void server_answer_held(struct test_server *srv);

int serve_at_once(struct test_server *srv, const struct test_op *op);
int serve_by_refusal(struct test_server *srv, const struct test_op *op);
int serve_later(struct test_server *srv, const struct test_op *op);

#endif
