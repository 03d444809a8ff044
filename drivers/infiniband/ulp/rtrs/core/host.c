// SPDX-License-Identifier: GPL-2.0
/*
 * The IP addresses at which this machine has RDMA.
 *
 * Which port serves an address differs between RoCE, iWARP and IPoIB, and with VLANs and
 * bonds. The CM knows all that, so we bind an identity to each address and see where it lands.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "addr.h"
#include "conn.h"

/* Addresses beyond these are not looked at. */
#define RTRS_MAX_CANDIDATES 1024

#define RTRS_UNSTEADY_IPV6 (IFA_F_TENTATIVE | IFA_F_TEMPORARY | IFA_F_DEPRECATED)

/* @device may be gone: it is only compared. */
struct rtrs_candidate {
	struct rtrs_host_addr host;
	const void *device;
	u32 port_num;
};

struct rtrs_candidates {
	unsigned int count;
	struct rtrs_candidate of[RTRS_MAX_CANDIDATES];
};

static void rtrs_candidate_add(struct rtrs_candidates *all, const struct in6_addr *addr, u8 bits)
{
	if (all->count < RTRS_MAX_CANDIDATES)
		all->of[all->count++].host = (struct rtrs_host_addr){ *addr, bits };
}

static void rtrs_collect_ipv4(struct rtrs_candidates *all, struct net_device *ndev)
{
	struct in_device *idev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;
	struct in6_addr addr;

	if (!idev)
		return;
	in_dev_for_each_ifa_rcu(ifa, idev) {
		ipv6_addr_set_v4mapped(ifa->ifa_local, &addr);
		rtrs_candidate_add(all, &addr,
				   RTRS_IPV6_BITS - RTRS_IPV4_BITS + ifa->ifa_prefixlen);
	}
}

/* A link-local address means nothing to another machine without its interface there. */
static void rtrs_collect_ipv6(struct rtrs_candidates *all, struct net_device *ndev)
{
	struct inet6_dev *idev = __in6_dev_get(ndev);
	const struct inet6_ifaddr *ifa;

	if (!idev)
		return;
	list_for_each_entry_rcu(ifa, &idev->addr_list, if_list)
		if (!(ipv6_addr_type(&ifa->addr) & IPV6_ADDR_LINKLOCAL) &&
		    !(READ_ONCE(ifa->flags) & RTRS_UNSTEADY_IPV6))
			rtrs_candidate_add(all, &ifa->addr, ifa->prefix_len);
}

static void rtrs_collect(struct rtrs_candidates *all)
{
	struct net_device *ndev;

	guard(rcu)();
	for_each_netdev_rcu(&init_net, ndev) {
		if (!netif_running(ndev) || ndev->flags & IFF_LOOPBACK)
			continue;
		rtrs_collect_ipv4(all, ndev);
		rtrs_collect_ipv6(all, ndev);
	}
}

static int rtrs_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Notes the candidate's device and port, if it has any. Returns 0 or -ENOMEM. */
static int rtrs_candidate_locate(struct rtrs_candidate *candidate)
{
	struct sockaddr_storage addr;
	struct rdma_cm_id *id;
	int err;

	rdma_gid2ip((struct sockaddr *)&addr, (union ib_gid *)&candidate->host.addr);
	id = rtrs_create_id(rtrs_ignore_event, NULL, &addr);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = rdma_bind_addr(id, (struct sockaddr *)&addr);
	if (!err) {
		candidate->device = id->device;
		candidate->port_num = id->port_num;
	}
	rdma_destroy_id(id);
	return err == -ENOMEM ? err : 0;
}

/* Returns the number of an earlier candidate on the same port, or else the next free one. */
static u8 rtrs_port_number(const struct rtrs_candidates *all, const struct rtrs_candidate *new)
{
	const struct rtrs_candidate *old;
	u8 next = 0;

	for (old = all->of; old != new; old++) {
		if (old->device == new->device && old->port_num == new->port_num)
			return old->host.port;
		if (old->device)
			next = max_t(u8, next, old->host.port + 1);
	}
	return next;
}

/**
 * rtrs_get_host_addrs() - get the IP addresses at which this machine has RDMA
 * @addrs: where to put them
 * @room: for how many; any further ones are left out
 *
 * Link-local and temporary IPv6 addresses are left out too.
 *
 * Context: Sleeps.
 * Return: how many it has put there, or -ENOMEM.
 */
int rtrs_get_host_addrs(struct rtrs_host_addr *addrs, u8 room)
{
	struct rtrs_candidates *all = kvzalloc_objs(*all, 1);
	struct rtrs_candidate *candidate;
	int err = 0, count = 0;

	if (!all)
		return -ENOMEM;
	rtrs_collect(all);
	for (candidate = all->of; candidate != all->of + all->count && count < room; candidate++) {
		err = rtrs_candidate_locate(candidate);
		if (err)
			break;
		if (!candidate->device)
			continue;
		candidate->host.port = rtrs_port_number(all, candidate);
		addrs[count++] = candidate->host;
	}
	kvfree(all);
	return err ?: count;
}
EXPORT_SYMBOL_NS(rtrs_get_host_addrs, "RTRS");
