// SPDX-License-Identifier: GPL-2.0
/*
 * What happens to the links under the paths.
 *
 * Events come from the RDMA core, and from the network stack, since not every
 * driver turns a lost carrier into a port event. Each goes to the paths that it
 * concerns, up or not, and their side decides what to do. Others hear nothing,
 * so a machine whose unrelated interfaces come and go keeps its backoff. A route
 * concerns the paths whose peer it leads to. That covers new addresses and new
 * interfaces too, which bring their routes with them.
 *
 * The RDMA CM has its own event for a bond that fails over to another hardware
 * address, which drops the path; see rtrs_conn_cm_event().
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/fib_notifier.h>
#include <net/ip6_fib.h>
#include <net/ip_fib.h>

#include "addr.h"
#include "path.h"

/* Guards the list, and the paths' links. It is outside a session's lock. */
static DEFINE_SPINLOCK(rtrs_links_lock);
static LIST_HEAD(rtrs_links);

void rtrs_link_follow(struct rtrs_path *path)
{
	spin_lock_irq(&rtrs_links_lock);
	list_add(&path->link.node, &rtrs_links);
	spin_unlock_irq(&rtrs_links_lock);
}

void rtrs_link_aim(struct rtrs_path *path, const struct sockaddr_storage *peer)
{
	spin_lock_irq(&rtrs_links_lock);
	path->link.peer = rtrs_addr_key(peer);
	spin_unlock_irq(&rtrs_links_lock);
}
EXPORT_SYMBOL_GPL(rtrs_link_aim);

void rtrs_link_bind(struct rtrs_path *path, struct rdma_cm_id *id)
{
	spin_lock_irq(&rtrs_links_lock);
	path->link.device = id->device;
	path->link.port = id->port_num;
	path->link.ifindex = id->route.addr.dev_addr.bound_dev_if;
	path->link.local = rtrs_addr_key(&id->route.addr.src_addr);
	spin_unlock_irq(&rtrs_links_lock);
}

void rtrs_link_forget(struct rtrs_path *path)
{
	spin_lock_irq(&rtrs_links_lock);
	list_del(&path->link.node);
	spin_unlock_irq(&rtrs_links_lock);
}

/* What is left zero in @where matches any path. */
static bool rtrs_link_matches(const struct rtrs_path_link *link, const struct rtrs_path_link *where)
{
	return (!where->device || (link->device == where->device && link->port == where->port)) &&
	       (!where->ifindex || link->ifindex == where->ifindex) &&
	       ipv6_prefix_equal(&link->peer, &where->peer, where->peer_bits) &&
	       (ipv6_addr_any(&where->local) || ipv6_addr_equal(&link->local, &where->local));
}

static int rtrs_link_tell(const struct rtrs_path_link *where, enum rtrs_link_event event)
{
	struct rtrs_path *path;
	unsigned long flags;

	spin_lock_irqsave(&rtrs_links_lock, flags);
	list_for_each_entry(path, &rtrs_links, link.node)
		if (rtrs_link_matches(&path->link, where))
			path->sess->side->link_event(path, event);
	spin_unlock_irqrestore(&rtrs_links_lock, flags);

	if (event == RTRS_LINK_CHANGED)
		rtrs_hangups_kick();
	return NOTIFY_DONE;
}

void rtrs_link_port_event(struct ib_device *device, u32 port, enum rtrs_link_event event)
{
	rtrs_link_tell(&(struct rtrs_path_link){ .device = device, .port = port }, event);
}

static int rtrs_netdev_event(struct notifier_block *nb, unsigned long what, void *info)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(info);
	struct rtrs_path_link where = { .ifindex = ndev->ifindex };

	if (!net_eq(dev_net(ndev), &init_net) ||
	    (what != NETDEV_UP && what != NETDEV_DOWN && what != NETDEV_CHANGE &&
	     what != NETDEV_CHANGEMTU && what != NETDEV_BONDING_FAILOVER))
		return NOTIFY_DONE;
	return rtrs_link_tell(&where, rtrs_netdev_is_down(ndev) ? RTRS_LINK_LOST :
								   RTRS_LINK_CHANGED);
}

/* An address may come back on any device, but is lost only from the path's own. */
static int rtrs_address_event(struct net_device *ndev, unsigned long what,
			      const struct in6_addr *addr)
{
	struct rtrs_path_link where = { .local = *addr };

	if (!net_eq(dev_net(ndev), &init_net))
		return NOTIFY_DONE;
	if (what == NETDEV_UP)
		return rtrs_link_tell(&where, RTRS_LINK_CHANGED);

	where.ifindex = ndev->ifindex;
	return rtrs_link_tell(&where, RTRS_LINK_ADDRESS_LOST);
}

static int rtrs_inet_event(struct notifier_block *nb, unsigned long what, void *info)
{
	struct in_ifaddr *ifa = info;
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(ifa->ifa_local, &addr);
	return rtrs_address_event(ifa->ifa_dev->dev, what, &addr);
}

static int rtrs_inet6_event(struct notifier_block *nb, unsigned long what, void *info)
{
	struct inet6_ifaddr *ifa = info;

	return rtrs_address_event(ifa->idev->dev, what, &ifa->addr);
}

static int rtrs_route_event(struct notifier_block *nb, unsigned long what, void *ptr)
{
	struct fib_notifier_info *info = ptr;
	struct rtrs_path_link where = {};

	if (what != FIB_EVENT_ENTRY_REPLACE && what != FIB_EVENT_ENTRY_APPEND &&
	    what != FIB_EVENT_ENTRY_DEL)
		return NOTIFY_DONE;

	if (info->family == AF_INET) {
		struct fib_entry_notifier_info *route = container_of(info, typeof(*route), info);

		ipv6_addr_set_v4mapped(htonl(route->dst), &where.peer);
		where.peer_bits = 96 + route->dst_len;
	} else if (info->family == AF_INET6) {
		struct fib6_entry_notifier_info *route = container_of(info, typeof(*route), info);

		where.peer = route->rt->fib6_dst.addr;
		where.peer_bits = route->rt->fib6_dst.plen;
	} else {
		return NOTIFY_DONE;
	}
	return rtrs_link_tell(&where, RTRS_LINK_CHANGED);
}

static struct notifier_block rtrs_route_nb = { .notifier_call = rtrs_route_event };
static struct notifier_block rtrs_netdev_nb = { .notifier_call = rtrs_netdev_event };
static struct notifier_block rtrs_inet_nb = { .notifier_call = rtrs_inet_event };
static struct notifier_block rtrs_inet6_nb = { .notifier_call = rtrs_inet6_event };

int __init rtrs_links_init(void)
{
	int err = register_netdevice_notifier(&rtrs_netdev_nb);

	if (err)
		return err;

	/* It fails if routes keep changing meanwhile. Paths then find them at their own pace. */
	if (register_fib_notifier(&init_net, &rtrs_route_nb, NULL, NULL))
		pr_notice("rtrs: cannot follow the routing tables; reconnects may come later\n");

	/* These fail only for a block that is registered already. */
	register_inetaddr_notifier(&rtrs_inet_nb);
	if (IS_ENABLED(CONFIG_IPV6))
		register_inet6addr_notifier(&rtrs_inet6_nb);
	return 0;
}

void rtrs_links_exit(void)
{
	if (IS_ENABLED(CONFIG_IPV6))
		unregister_inet6addr_notifier(&rtrs_inet6_nb);
	unregister_inetaddr_notifier(&rtrs_inet_nb);
	unregister_fib_notifier(&init_net, &rtrs_route_nb);
	unregister_netdevice_notifier(&rtrs_netdev_nb);
}
