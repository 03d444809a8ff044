// SPDX-License-Identifier: GPL-2.0
/* The test client: its addresses, its session and the rules of its link events. */
#include <linux/moduleparam.h>

#include "request.h"

#define RECONNECT_DELAY_SEC	1
#define RECONNECT_FOR_EVER	(-1)
#define NR_POLL_QUEUES		1

static char *links[NR_LINKS] = { "", "" };
module_param_array(links, charp, NULL, 0444);
MODULE_PARM_DESC(links, "Two addresses of this machine, each on an RDMA device (ip:...,ip:...)");

static char *unrouted = "";
module_param(unrouted, charp, 0444);
MODULE_PARM_DESC(unrouted, "An address to which this machine has no route (ip:...)");

int path_parse(struct test_path *path, const char *text, u16 port)
{
	memset(path, 0, sizeof(*path));
	path->addr.src = &path->src;
	path->addr.dst = &path->dst;
	return rtrs_addr_to_sockaddr(text, strlen(text), port, &path->addr);
}

struct rtrs_addr path_on_link(struct test_path *path, unsigned int link, u16 port)
{
	EXPECT_EQ(path_parse(path, links[link], port), 0);
	return path->addr;
}

struct rtrs_addr path_without_route(struct test_path *path)
{
	EXPECT_EQ(path_parse(path, unrouted, TEST_PORT), 0);
	return path->addr;
}

static void link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
	struct test_client *clt = priv;
	bool was_up = atomic_read(&clt->events.count) % 2 == 0;

	check_may_sleep();
	EXPECT_EQ(ev, was_up ? RTRS_CLT_LINK_EV_DISCONNECTED : RTRS_CLT_LINK_EV_RECONNECTED);
	if (ev == RTRS_CLT_LINK_EV_DISCONNECTED)
		EXPECT_EQ(atomic_read(&clt->in_flight), 0);
	else if (clt->on_reconnect)
		clt->on_reconnect(clt);
	event_log_add(&clt->events, ev == RTRS_CLT_LINK_EV_DISCONNECTED ? 'D' : 'R');
}

/* Returns what rtrs_clt_open() did. Opening raises no event, whatever its result. */
int client_try_open(struct test_client *clt, struct test_server *srv, const char *name,
		    const struct rtrs_addr *paths, size_t nr_paths)
{
	struct rtrs_clt_ops ops = { .priv = clt, .link_ev = link_ev };
	struct rtrs_clt_sess *sess;

	*clt = (struct test_client) { .srv = srv };
	sess = rtrs_clt_open(&ops, name, paths, nr_paths, srv->port, 0, RECONNECT_DELAY_SEC,
			     RECONNECT_FOR_EVER, NR_POLL_QUEUES);
	memzero_explicit(&ops, sizeof(ops));
	EXPECT_STR(clt->events.text, "");
	if (IS_ERR(sess))
		return PTR_ERR(sess);

	clt->sess = sess;
	EXPECT_EQ(rtrs_clt_query(sess, &clt->attrs), 0);
	EXPECT_EQ(clt->attrs.queue_depth, srv->queue_depth);
	EXPECT_STR(srv->name, name);
	return 0;
}

/* Opens a session with one path, which must succeed. */
bool client_open(struct test_client *clt, struct test_server *srv, const char *name)
{
	struct test_path path;
	struct rtrs_addr addr = path_on_link(&path, 0, srv->port);

	return EXPECT_EQ(client_try_open(clt, srv, name, &addr, 1), 0);
}

void client_close(struct test_client *clt)
{
	if (!clt->sess)
		return;
	rtrs_clt_close(clt->sess);
	clt->sess = NULL;
	EXPECT_EQ(atomic_read(&clt->events.count) % 2, 1);
	requests_free(clt);
}
