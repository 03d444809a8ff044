// SPDX-License-Identifier: GPL-2.0
/* Whether a link works now, and how fast. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "addr.h"
#include "link.h"
#include "quirks.h"

bool rtrs_netdev_is_down(const struct net_device *ndev)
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

/* Returns the speed that the network device under a port reports, or 0. */
static u32 rtrs_ethernet_rate(struct ib_device *device, u32 port)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(device, port, 0);
	struct ethtool_link_ksettings settings;
	struct net_device *ndev;
	u32 rate = 0;

	if (IS_ERR(gid))
		return 0;
	rtnl_lock();
	scoped_guard(rcu)
		ndev = rdma_read_gid_attr_ndev_rcu(gid);
	if (!IS_ERR(ndev) && !__ethtool_get_link_ksettings(ndev, &settings) &&
	    settings.base.speed != (u32)SPEED_UNKNOWN)
		rate = settings.base.speed;
	rtnl_unlock();
	rdma_put_gid_attr(gid);
	return rate;
}

/* Returns the nominal rate in Mbit/s, or 0 if it is not known. It may take the RTNL. */
u32 rtrs_link_rate(struct ib_device *device, u32 port)
{
	/* Of one lane, for each bit of enum ib_port_speed. */
	static const u32 lane[] = { 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000, 200000 };
	struct ib_port_attr attr;
	u32 rate;

	if (ib_query_port(device, port, &attr) || !attr.active_speed ||
	    __fls(attr.active_speed) >= ARRAY_SIZE(lane))
		return 0;
	rate = lane[__fls(attr.active_speed)] * max(ib_width_enum_to_int(attr.active_width), 0);

	/* The RDMA core gives the lowest rate also to an Ethernet link whose speed nobody knows. */
	if (rate == lane[0] && rdma_port_get_link_layer(device, port) == IB_LINK_LAYER_ETHERNET &&
	    !rtrs_ethernet_rate(device, port))
		return 0;
	return rate;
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
