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
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "addr.h"
#include "hangup.h"
#include "path.h"
#include "quirks.h"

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

static bool rtrs_netdev_is_down(const struct net_device *ndev)
{
	return !netif_running(ndev) || !netif_carrier_ok(ndev) || !netif_oper_up(ndev);
}

/* A network device knows better than its port, whose cached state siw and irdma leave stale. */
bool rtrs_port_is_down(struct ib_device *device, u32 port, int ifindex)
{
	struct net_device *ndev;
	enum ib_port_state state;
	bool down;

	rcu_read_lock();
	ndev = dev_get_by_index_rcu(&init_net, ifindex);
	down = ndev && rtrs_netdev_is_down(ndev);
	rcu_read_unlock();
	if (ndev)
		return down;

	return !ib_get_cached_port_state(device, port, &state) &&
	       state != IB_PORT_ACTIVE && state != IB_PORT_ACTIVE_DEFER;
}

/* The RDMA core deletes a RoCE GID with its IP address, and when the MAC address changes. */
bool rtrs_gid_is_gone(const struct ib_gid_attr *gid)
{
	bool gone;

	rcu_read_lock();
	gone = IS_ERR(rdma_read_gid_attr_ndev_rcu(gid));
	rcu_read_unlock();
	return gone;
}

/* For an identity that has a device. */
bool rtrs_link_is_down(struct rdma_cm_id *id)
{
	return rtrs_port_is_down(id->device, id->port_num, id->route.addr.dev_addr.bound_dev_if);
}
EXPORT_SYMBOL_GPL(rtrs_link_is_down);

static bool rtrs_netdev_has_address(struct net_device *ndev, const struct sockaddr_storage *addr)
{
	struct in6_addr key = rtrs_addr_key(addr);

	if (addr->ss_family == AF_INET)
		return inet_addr_type_dev_table(&init_net, ndev, key.s6_addr32[3]) == RTN_LOCAL;
	return !IS_ENABLED(CONFIG_IPV6) || addr->ss_family != AF_INET6 ||
	       ipv6_chk_addr(&init_net, &key, ndev, 0);
}

/*
 * Returns whether the CM must never again send for @id, because its GID has gone or is
 * about to, and the device would not survive the attempt.
 */
bool rtrs_link_is_mute(struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *bound = &id->route.addr.dev_addr;
	struct net_device *ndev;
	bool mute;

	if (!rtrs_quirk_unsent_mad_is_fatal(id->device) || !bound->sgid_attr)
		return false;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(bound->sgid_attr);
	mute = IS_ERR(ndev) || !rtrs_netdev_has_address(ndev, &id->route.addr.src_addr) ||
	       (ndev->ifindex == bound->bound_dev_if &&
		memcmp(ndev->dev_addr, bound->src_dev_addr, ndev->addr_len));
	rcu_read_unlock();
	return mute;
}
EXPORT_SYMBOL_GPL(rtrs_link_is_mute);

/* Drops @path for a loss. */
void rtrs_link_drop(struct rtrs_path *path, enum rtrs_link_event event)
{
	if (event == RTRS_LINK_ADDRESS_LOST)
		rtrs_path_fail(path, RTRS_REASON_ADDRESS_CHANGE, 0, "its address was removed");
	else
		rtrs_path_fail(path, RTRS_REASON_LINK_DOWN, 0, "its link went down");
}
EXPORT_SYMBOL_GPL(rtrs_link_drop);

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

/* It may be a device that has come back under another name, so it concerns every path. */
void rtrs_link_device_added(void)
{
	rtrs_link_tell(&(struct rtrs_path_link){}, RTRS_LINK_CHANGED);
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
