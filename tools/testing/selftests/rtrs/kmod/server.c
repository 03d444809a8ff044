// SPDX-License-Identifier: GPL-2.0
/* The test server: the rules that hold for every callback are checked here. */
#include <linux/mm.h>

#include "rtrs-srv.h"
#include "pattern.h"
#include "server.h"

static struct test_server servers[NR_SERVERS];
static DEFINE_MUTEX(held_lock);

static u8 op_seed(const struct test_op *op)
{
	return op->usr_len ? op->usr[0] : 0;
}

static void check_op(const struct test_op *op)
{
	EXPECT(virt_addr_valid(op->data));
	EXPECT(!op->len || PAGE_ALIGNED(op->data));
	EXPECT(pattern_matches(op->usr, op->usr_len, op_seed(op), PATTERN_USR));
	if (op->dir == WRITE)
		EXPECT(pattern_matches(op->data, op->len, op_seed(op), PATTERN_DATA));
}

static int rdma_ev(void *priv, struct rtrs_srv_op *id, void *data, size_t len,
		   const void *usr, size_t usr_len)
{
	struct test_op op = { id, id->dir, data, len, usr, usr_len };
	struct test_server *srv = priv;

	check_may_sleep();
	EXPECT(srv->sess);
	check_op(&op);
	if (op.dir == READ)
		pattern_fill(data, len, op_seed(&op), PATTERN_DATA);
	srv->last = op;
	atomic_inc(&srv->unanswered);
	atomic_inc(&srv->arrived);
	return srv->serve(srv, &op);
}

static int connected(struct test_server *srv, struct rtrs_srv_sess *sess, void *priv)
{
	char stump[4];

	EXPECT(!priv);
	EXPECT(!srv->sess);
	EXPECT_EQ(rtrs_srv_get_path_name(sess, srv->name, sizeof(srv->name)), 0);
	EXPECT_EQ(rtrs_srv_get_path_name(sess, stump, sizeof(stump)), 0);
	EXPECT(!stump[sizeof(stump) - 1] && strstarts(srv->name, stump));
	srv->queue_depth = rtrs_srv_get_queue_depth(sess);
	if (!srv->verdict) {
		rtrs_srv_set_sess_priv(sess, srv);
		srv->sess = sess;
	}
	event_log_add(&srv->events, srv->verdict ? 'X' : 'C');
	return srv->verdict;
}

static int disconnected(struct test_server *srv, struct rtrs_srv_sess *sess, void *priv)
{
	EXPECT(priv == srv);
	EXPECT(sess == srv->sess);
	EXPECT_EQ(atomic_read(&srv->unanswered), 0);
	srv->sess = NULL;
	event_log_add(&srv->events, 'D');
	return 0;
}

static int link_ev(struct test_server *srv, struct rtrs_srv_sess *sess,
		   enum rtrs_srv_link_ev ev, void *priv)
{
	check_may_sleep();
	if (ev == RTRS_SRV_LINK_EV_CONNECTED)
		return connected(srv, sess, priv);
	return disconnected(srv, sess, priv);
}

/* CONNECTED does not name its context, so each has a callback of its own. */
static int link_ev_0(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	return link_ev(&servers[0], sess, ev, priv);
}

static int link_ev_1(struct rtrs_srv_sess *sess, enum rtrs_srv_link_ev ev, void *priv)
{
	return link_ev(&servers[1], sess, ev, priv);
}

/* Returns server @nr, closed and with no history. */
struct test_server *server_create(unsigned int nr)
{
	struct test_server *srv = &servers[nr];

	memset(srv, 0, sizeof(*srv));
	srv->port = TEST_PORT + nr;
	srv->serve = serve_at_once;
	return srv;
}

bool server_open(struct test_server *srv)
{
	struct rtrs_srv_ops ops = {
		.rdma_ev = rdma_ev,
		.link_ev = srv == servers ? link_ev_0 : link_ev_1,
	};
	struct rtrs_srv_ctx *ctx = rtrs_srv_open(&ops, srv->port);

	memzero_explicit(&ops, sizeof(ops));
	if (!EXPECT_EQ(PTR_ERR_OR_ZERO(ctx), 0))
		return false;
	srv->ctx = ctx;
	return true;
}

void server_close(struct test_server *srv)
{
	if (!srv->ctx)
		return;
	rtrs_srv_close(srv->ctx);
	srv->ctx = NULL;
	EXPECT(!srv->sess);
}

void server_answer(struct test_server *srv, struct rtrs_srv_op *id, int status)
{
	atomic_dec(&srv->unanswered);
	rtrs_srv_resp_rdma(id, status);
}

/* Answers the held requests, newest first. They must be intact, path or no path. */
void server_answer_held(struct test_server *srv)
{
	mutex_lock(&held_lock);
	while (srv->nr_held) {
		const struct test_op *op = &srv->held[--srv->nr_held];

		check_op(op);
		server_answer(srv, op->id, 0);
	}
	mutex_unlock(&held_lock);
}

int serve_at_once(struct test_server *srv, const struct test_op *op)
{
	server_answer(srv, op->id, srv->status);
	return 0;
}

int serve_by_refusal(struct test_server *srv, const struct test_op *op)
{
	atomic_dec(&srv->unanswered);
	return srv->status;
}

int serve_later(struct test_server *srv, const struct test_op *op)
{
	mutex_lock(&held_lock);
	if (EXPECT(srv->nr_held < MAX_HELD))
		srv->held[srv->nr_held++] = *op;
	else
		server_answer(srv, op->id, -EBUSY);
	mutex_unlock(&held_lock);
	return 0;
}
