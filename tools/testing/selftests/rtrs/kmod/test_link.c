// SPDX-License-Identifier: GPL-2.0
/* Link events, and what closing either end does to the other. */
#include "tests.h"

/* Only the first path to come and the last to go are events. */
static void link_two_paths(struct test_server *srv)
{
	struct test_path first, second;
	struct rtrs_addr addrs[] = {
		path_on_link(&first, 0, srv->port),
		path_on_link(&second, 1, srv->port),
	};
	struct test_client clt;

	if (!EXPECT_EQ(client_try_open(&clt, srv, "two_paths", addrs, 2), 0))
		return;
	EXPECT_EQ(exchange(&clt, BLOCK_SHAPE(READ)), 0);
	EXPECT_STR(srv->events.text, "C");
	client_close(&clt);
	EXPECT_STR(clt.events.text, "D");
	EXPECT_SOON(event_log_is(&srv->events, "CD"));
}

/* The client does not wait for the server's user, but the server's DISCONNECTED does. */
static void link_client_closes(struct test_client *clt)
{
	struct test_server *srv = clt->srv;
	char name[NAME_MAX];

	request_start_held(clt, BLOCK_SHAPE(WRITE));
	request_start_held(clt, BLOCK_SHAPE(READ));
	client_close(clt);
	EXPECT_STR(clt->events.text, "D");
	EXPECT_SOON(!srv->sess ||
		    rtrs_srv_get_path_name(srv->sess, name, sizeof(name)) == -ENOTCONN);
	EXPECT_STR(srv->events.text, "C");
	server_answer_held(srv);
	EXPECT_SOON(event_log_is(&srv->events, "CD"));
}

static void close_server(void *srv)
{
	server_close(srv);
}

static void server_close_waits_for_answers(struct test_client *clt)
{
	struct test_request *req = request_start_held(clt, BLOCK_SHAPE(WRITE));
	struct job closer;

	job_start(&closer, close_server, clt->srv);
	EXPECT_EQ(request_wait(req), -ECONNABORTED);
	EXPECT(job_is_blocked(&closer));
	EXPECT_STR(clt->srv->events.text, "C");
	server_answer_held(clt->srv);
	job_join(&closer);
	EXPECT_STR(clt->srv->events.text, "CD");
}

static void calls_without_a_path(struct test_client *clt)
{
	struct rtrs_attrs attrs;

	EXPECT_EQ(rtrs_clt_query(clt->sess, &attrs), -ECOMM);
	EXPECT_EQ(request_submit(request_create(clt, BLOCK_SHAPE(READ))), -ECONNABORTED);
	EXPECT_EQ(rtrs_clt_rdma_cq_direct(clt->sess, 0), -1);
}

static void calls_inside_reconnected(struct test_client *clt)
{
	struct shape admin = { .dir = READ, .con = RTRS_ADMIN_CON, .usr_len = 36, .len = 36 };
	struct rtrs_attrs attrs;

	EXPECT_EQ(rtrs_clt_query(clt->sess, &attrs), 0);
	EXPECT(!memcmp(&attrs, &clt->attrs, sizeof(attrs)));
	EXPECT_EQ(exchange(clt, admin), 0);
	EXPECT_EQ(exchange(clt, BLOCK_SHAPE(WRITE)), 0);
}

static void link_server_restarts(struct test_client *clt)
{
	server_close_waits_for_answers(clt);
	EXPECT_SOON(event_log_is(&clt->events, "D"));
	calls_without_a_path(clt);

	clt->on_reconnect = calls_inside_reconnected;
	clt->srv->serve = serve_at_once;
	if (!server_open(clt->srv))
		return;
	EXPECT_SOON(event_log_is(&clt->events, "DR"));
	EXPECT_STR(clt->srv->events.text, "CDC");
	client_close(clt);
	EXPECT_STR(clt->events.text, "DRD");
}

const struct api_test link_tests[] = {
	{ "link_two_paths", .with_server = link_two_paths },
	{ "link_client_closes", .with_session = link_client_closes },
	{ "link_server_restarts", .with_session = link_server_restarts },
	{}
};
