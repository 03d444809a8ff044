// SPDX-License-Identifier: GPL-2.0
/*
 * From the addresses that a path was given to those that it uses.
 *
 * Every attempt resolves them anew, so a path without a source takes whichever address
 * and interface the routes now give, and its directory is renamed to match.
 *
 * Such a path may thus have taken a detour while its own link was gone, and now share
 * another path's. So when its route changes while it is up, we ask the CM again, and
 * move it if the server can be reached through another interface.
 */
#include <linux/netdevice.h>
#include <net/ipv6.h>

#include "../core/addr.h"
#include "request.h"

/* Changes come in bursts, and a new address gets its GID a little later. */
#define RTRS_ROUTE_SETTLING_TIME (2 * HZ)

/* Returns where a link-local address has its interface's index, or NULL for any other. */
static u32 *rtrs_scope_of(struct sockaddr_storage *addr)
{
	struct sockaddr_in6 *sin6 = (struct sockaddr_in6 *)addr;

	if (addr->ss_family != AF_INET6 ||
	    !(ipv6_addr_type(&sin6->sin6_addr) & IPV6_ADDR_LINKLOCAL))
		return NULL;
	return &sin6->sin6_scope_id;
}

static void rtrs_set_scope(struct sockaddr_storage *addr, u32 ifindex)
{
	u32 *scope = rtrs_scope_of(addr);

	if (scope)
		*scope = ifindex;
}

static bool rtrs_route_chooses_source(const struct rtrs_clt_path *path)
{
	struct in6_addr key = rtrs_addr_key(&path->route.source);

	return ipv6_addr_any(&key) || (ipv6_addr_v4mapped(&key) && !key.s6_addr32[3]);
}

/* Starts the CM's query. */
int rtrs_route_query(struct rdma_cm_id *id, struct sockaddr_storage *src,
		     struct sockaddr_storage *dst)
{
	int err;

	/* A device's removal in the midst of this would miss the query, which then outlives @id. */
	rdma_lock_handler(id);
	err = rdma_set_reuseaddr(id, 1) ?:
	      rdma_resolve_addr(id, (struct sockaddr *)src, (struct sockaddr *)dst,
				RTRS_RESOLVE_TIMEOUT_MS);
	rdma_unlock_handler(id);
	return err;
}

/* An attempt begins. An interface that has been made again has its name, but another index. */
void rtrs_route_begin(struct rtrs_clt_path *path)
{
	struct net_device *ndev = dev_get_by_name(&init_net, path->route.scope);

	spin_lock_irq(&path->core.sess->lock);
	WRITE_ONCE(path->core.tos, rtrs_clt_path_tos(path));
	if (ndev) {
		rtrs_set_scope(&path->route.source, ndev->ifindex);
		rtrs_set_scope(&path->core.server_addr, ndev->ifindex);
	}
	spin_unlock_irq(&path->core.sess->lock);
	dev_put(ndev);
}

/* The attempt's first connection has found the source that all of them will use. */
void rtrs_route_adopt(struct rtrs_clt_path *path, struct rdma_cm_id *id)
{
	struct sockaddr_storage src = id->route.addr.src_addr;
	struct rtrs_path *core = &path->core;

	rtrs_addr_set_port(&src, 0);
	rtrs_set_scope(&src, id->route.addr.dev_addr.bound_dev_if);

	spin_lock_irq(&core->sess->lock);
	rtrs_path_set_addrs(core, &src, &core->server_addr);
	spin_unlock_irq(&core->sess->lock);
}

static int rtrs_route_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rtrs_clt_path *path = id->context;

	/* Pairs with rtrs_route_answered(). */
	smp_store_release(&path->route.answer, event->event);
	wake_up_all(&path->core.wait);
	return 0;
}

static bool rtrs_route_answered(struct rtrs_clt_path *path)
{
	/* Pairs with rtrs_route_handler(). */
	return smp_load_acquire(&path->route.answer) != RDMA_CM_EVENT_CONNECT_REQUEST;
}

/* Returns whether @path could move to where @id has been resolved, at no cost to its user. */
static bool rtrs_route_is_new(struct rtrs_path *path, struct rdma_cm_id *id)
{
	bool covered = rtrs_sess_can_resume(path->sess);
	struct rtrs_path *other;

	list_for_each_entry(other, &path->sess->paths, node) {
		if (other == path)
			continue;
		if (rtrs_addr_equal(&other->server_addr, &path->server_addr) &&
		    rtrs_addr_equal(&other->client_addr, &id->route.addr.src_addr))
			return false;
		covered |= other->state == RTRS_PATH_UP && !other->suspect;
	}
	return covered && path->state == RTRS_PATH_UP &&
	       id->route.addr.dev_addr.bound_dev_if != path->link.ifindex;
}

/* The mutex keeps two paths from each counting on the other. */
static void rtrs_route_follow(struct rtrs_path *path, struct rdma_cm_id *id)
{
	struct rtrs_sess *sess = path->sess;
	bool new;

	guard(mutex)(&sess->mutex);
	spin_lock_irq(&sess->lock);
	new = rtrs_route_is_new(path, id);
	spin_unlock_irq(&sess->lock);
	if (new)
		rtrs_path_fail(path, RTRS_REASON_ADDRESS_CHANGE, 0,
			       "its route now leads through another interface");
}

static void rtrs_route_check(struct work_struct *work)
{
	struct rtrs_clt_path *path = container_of(work, struct rtrs_clt_path, route.check.work);
	struct rtrs_path *core = &path->core;
	struct sockaddr_storage dst;
	struct rdma_cm_id *id;
	bool up;

	spin_lock_irq(&core->sess->lock);
	dst = core->server_addr;
	up = core->state == RTRS_PATH_UP;
	/* An attempt that is still under way may have chosen its route before the change. */
	if (!up)
		rtrs_route_changed(path);
	spin_unlock_irq(&core->sess->lock);
	if (!up)
		return;

	path->route.answer = RDMA_CM_EVENT_CONNECT_REQUEST;	/* one that never comes here */
	id = rtrs_create_id(rtrs_route_handler, path, &dst);
	if (IS_ERR(id))
		return;
	if (!rtrs_route_query(id, NULL, &dst))
		wait_event_idle_timeout(core->wait,
					rtrs_route_answered(path) || !rtrs_path_is_up(core),
					2 * msecs_to_jiffies(RTRS_RESOLVE_TIMEOUT_MS));
	if (rtrs_route_answered(path) && path->route.answer == RDMA_CM_EVENT_ADDR_RESOLVED)
		rtrs_route_follow(core, id);
	rdma_destroy_id(id);
}

/* The way to the server may have changed. The caller holds the session's lock. */
void rtrs_route_changed(struct rtrs_clt_path *path)
{
	if (rtrs_state_active(path->core.state) && rtrs_route_chooses_source(path) &&
	    path->core.server_addr.ss_family != AF_IB)
		mod_delayed_work(system_dfl_wq, &path->route.check, RTRS_ROUTE_SETTLING_TIME);
}

/* Returns how many of this machine's RDMA ports are in the subnet of @server, up to 2. */
static unsigned int rtrs_ports_beside(const struct in6_addr *server)
{
	struct rtrs_host_addr *addrs __free(kfree) = kzalloc_objs(*addrs, U8_MAX);
	int i, first = -1, count = addrs ? rtrs_get_host_addrs(addrs, U8_MAX) : 0;

	for (i = 0; i < count; i++) {
		if (!ipv6_prefix_equal(&addrs[i].addr, server, addrs[i].prefix_len))
			continue;
		if (first >= 0 && first != addrs[i].port)
			return 2;
		first = addrs[i].port;
	}
	return first >= 0;
}

/* Routing sends all paths to one subnet through one interface, which is rarely what is meant. */
void rtrs_route_advise(struct rtrs_clt_path *path)
{
	struct in6_addr server = rtrs_addr_key(&path->core.server_addr);
	char text[RTRS_ADDR_SIZE];

	if (!rtrs_route_chooses_source(path) || rtrs_ports_beside(&server) < 2)
		return;
	sockaddr_to_str((struct sockaddr *)&path->core.server_addr, text, sizeof(text));
	pr_notice_ratelimited("rtrs: client %s: several RDMA interfaces are in the subnet of %s, and routing uses only one; give each path its source, as source@destination\n",
			      path->core.who.sess, text);
}

/* Gives a new path its addresses. */
void rtrs_route_init(struct rtrs_clt_path *path, const struct rtrs_addr *addr)
{
	struct rtrs_route *route = &path->route;
	u32 *scope = rtrs_scope_of(addr->dst);
	struct net_device *ndev;

	INIT_DELAYED_WORK(&route->check, rtrs_route_check);
	if (addr->src)
		route->source = *addr->src;
	if (!scope || !*scope)
		scope = rtrs_scope_of(&route->source);

	ndev = scope ? dev_get_by_index(&init_net, *scope) : NULL;
	if (ndev)
		strscpy(route->scope, ndev->name, sizeof(route->scope));
	dev_put(ndev);

	path->core.tos = rtrs_clt_path_tos(path);
	rtrs_path_set_addrs(&path->core, &route->source, addr->dst);
}
