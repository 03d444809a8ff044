/* SPDX-License-Identifier: GPL-2.0 */
/* A user of the client API that checks every callback it gets. */
#ifndef RTRS_API_TEST_CLIENT_H
#define RTRS_API_TEST_CLIENT_H

#include "server.h"

#define NR_LINKS	2

/* An address pair with its storage. */
struct test_path {
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr;
};

int path_parse(struct test_path *path, const char *text, u16 port);
struct rtrs_addr path_on_link(struct test_path *path, unsigned int link, u16 port);
struct rtrs_addr path_without_route(struct test_path *path);

/**
 * struct test_client - one session
 * @sess: the session, or NULL while closed
 * @srv: the server that it talks to
 * @attrs: what rtrs_clt_query() said after the open
 * @events: 'D' for DISCONNECTED and 'R' for RECONNECTED, each as it returns
 * @on_reconnect: if set, runs inside RECONNECTED
 * @in_flight: requests accepted and not yet confirmed
 * @requests: every request made; they outlive the session
 */
struct test_client {
	struct rtrs_clt_sess *sess;
	struct test_server *srv;
	struct rtrs_attrs attrs;
	struct event_log events;
	void (*on_reconnect)(struct test_client *clt);
	atomic_t in_flight;
	struct llist_head requests;
};

int client_try_open(struct test_client *clt, struct test_server *srv, const char *name,
		    const struct rtrs_addr *paths, size_t nr_paths);
bool client_open(struct test_client *clt, struct test_server *srv, const char *name);
void client_close(struct test_client *clt);

#endif
