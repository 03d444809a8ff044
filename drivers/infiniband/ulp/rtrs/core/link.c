// SPDX-License-Identifier: GPL-2.0
/*
 * What happens to the links under the paths.
 *
 * Events come from the RDMA core, and from the network stack, since not every
 * driver turns a lost carrier into a port event. Each goes to the paths that it
 * concerns, up or not, and their side decides what to do. Others hear nothing,
 * so a machine whose unrelated interfaces come and go keeps its backoff.
 *
 * The RDMA CM has its own event for a bond that fails over to another hardware
 * address, which drops the path; see rtrs_conn_cm_event().
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "addr.h"
#include "hangup.h"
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
	     what != NETDEV_BONDING_FAILOVER))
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

static struct notifier_block rtrs_netdev_nb = { .notifier_call = rtrs_netdev_event };
static struct notifier_block rtrs_inet_nb = { .notifier_call = rtrs_inet_event };
static struct notifier_block rtrs_inet6_nb = { .notifier_call = rtrs_inet6_event };

int __init rtrs_links_init(void)
{
	int err = register_netdevice_notifier(&rtrs_netdev_nb);

	if (err)
		return err;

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
	unregister_netdevice_notifier(&rtrs_netdev_nb);
}
