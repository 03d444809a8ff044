// SPDX-License-Identifier: GPL-2.0
/* Opening sessions and server contexts, and each way in which that fails. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "tests.h"

#define MAX_PATHS	128

/* Returns the result of an open, and leaves no session behind. */
static int open_result(struct test_server *srv, const char *name,
		       const struct rtrs_addr *paths, size_t nr_paths)
{
	struct test_client clt;
	int err = client_try_open(&clt, srv, name, paths, nr_paths);

	client_close(&clt);
	return err;
}

static void open_path_count(struct test_server *srv)
{
	struct rtrs_addr *addrs = kzalloc_objs(*addrs, MAX_PATHS + 1);
	struct test_path path;
	unsigned int i;

	if (!EXPECT(addrs))
		return;
	for (i = 0; i <= MAX_PATHS; i++)
		addrs[i] = path_on_link(&path, 0, srv->port);
	EXPECT_EQ(open_result(srv, "none", addrs, 0), -EINVAL);
	EXPECT_EQ(open_result(srv, "many", addrs, MAX_PATHS + 1), -EINVAL);
	EXPECT_STR(srv->events.text, "");
	kfree(addrs);
}

static void open_names(struct test_server *srv)
{
	struct test_path path;
	struct rtrs_addr addr = path_on_link(&path, 0, srv->port);
	char name[NAME_MAX + 1] = {};
	struct test_client clt;

	memset(name, 'n', NAME_MAX);
	EXPECT_EQ(open_result(srv, name, &addr, 1), -EINVAL);
	EXPECT_EQ(open_result(srv, "a/b", &addr, 1), -EINVAL);
	EXPECT_EQ(open_result(srv, "a.b", &addr, 1), -EINVAL);
	EXPECT_STR(srv->events.text, "");

	name[NAME_MAX - 1] = '\0';
	if (!client_open(&clt, srv, name))
		return;
	EXPECT_EQ(open_result(srv, name, &addr, 1), -EEXIST);
	EXPECT_EQ(exchange(&clt, BLOCK_SHAPE(READ)), 0);
	EXPECT_STR(srv->events.text, "C");
	client_close(&clt);
}

static void open_no_server(struct test_server *srv)
{
	struct test_path path;
	struct rtrs_addr addr;

	addr = path_without_route(&path);
	EXPECT_EQ(open_result(srv, "nobody", &addr, 1), -ENETUNREACH);
	addr = path_on_link(&path, 0, CLOSED_PORT);
	EXPECT_EQ(open_result(srv, "nobody", &addr, 1), -ECONNRESET);
	EXPECT_STR(srv->events.text, "");
}

/* The first path connects, the second does not, and so the first is undone. */
static void open_all_or_nothing(struct test_server *srv)
{
	struct test_path first, second;
	struct rtrs_addr addrs[] = {
		path_on_link(&first, 0, srv->port),
		path_on_link(&second, 1, CLOSED_PORT),
	};

	EXPECT_EQ(open_result(srv, "half", addrs, 2), -ECONNRESET);
	EXPECT_SOON(event_log_is(&srv->events, "CD"));
	addrs[1] = addrs[0];
	EXPECT_EQ(open_result(srv, "twice", addrs, 2), -EEXIST);
	EXPECT_SOON(event_log_is(&srv->events, "CDCD"));
}

static void open_with_signal_pending(void *arg)
{
	struct test_server *srv = arg;
	struct test_path path;
	struct rtrs_addr addr = path_on_link(&path, 0, srv->port);

	allow_signal(SIGINT);
	send_sig(SIGINT, current, 1);
	EXPECT_EQ(open_result(srv, "signal", &addr, 1), -ERESTARTSYS);
}

static void open_interrupted(struct test_server *srv)
{
	struct job job;

	job_start(&job, open_with_signal_pending, srv);
	job_join(&job);
}

static void open_refused(struct test_server *srv)
{
	struct test_path path;
	struct rtrs_addr addr = path_on_link(&path, 0, srv->port);

	srv->verdict = -EPERM;
	EXPECT_EQ(open_result(srv, "unwelcome", &addr, 1), -ECONNRESET);
	srv->verdict = 0;
	EXPECT_EQ(open_result(srv, "welcome", &addr, 1), 0);
	server_close(srv);
	EXPECT_STR(srv->events.text, "XCD");
}

/* Each context gets its own sessions, and closing one leaves the other alone. */
static void open_two_servers(struct test_client *clt)
{
	struct test_server *other_srv = server_create(1);
	struct test_client other;

	if (!server_open(other_srv))
		return;
	if (client_open(&other, other_srv, "other")) {
		EXPECT_EQ(exchange(clt, BLOCK_SHAPE(WRITE)), 0);
		EXPECT_EQ(exchange(&other, BLOCK_SHAPE(READ)), 0);
		server_close(clt->srv);
		EXPECT_SOON(event_log_is(&clt->events, "D"));
		EXPECT_EQ(exchange(&other, BLOCK_SHAPE(WRITE)), 0);
		EXPECT_STR(other.events.text, "");
		EXPECT_STR(other_srv->events.text, "C");
		client_close(&other);
	}
	server_close(other_srv);
}

const struct api_test open_tests[] = {
	{ "open_path_count", .with_server = open_path_count },
	{ "open_names", .with_server = open_names },
	{ "open_no_server", .with_server = open_no_server },
	{ "open_all_or_nothing", .with_server = open_all_or_nothing },
	{ "open_interrupted", .with_server = open_interrupted },
	{ "open_refused", .with_server = open_refused },
	{ "open_two_servers", .with_session = open_two_servers },
	{}
};
