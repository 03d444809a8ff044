/* SPDX-License-Identifier: GPL-2.0 */
/* What happens to the links under the paths. */
#ifndef RTRS_CORE_LINK_H
#define RTRS_CORE_LINK_H

#include <linux/in6.h>
#include <linux/list.h>

struct ib_device;
struct ib_gid_attr;
struct net_device;
struct rdma_cm_id;
struct rtrs_path;
struct sockaddr_storage;

/**
 * enum rtrs_link_event - news for a path
 * @RTRS_LINK_CHANGED: it may work now, if it did not
 * @RTRS_LINK_LOST: its port or its network device is down
 * @RTRS_LINK_ADDRESS_LOST: its local address has been removed
 * @RTRS_LINK_DRAINS_CHANGED: a list of drained addresses has been written
 */
enum rtrs_link_event {
	RTRS_LINK_CHANGED,
	RTRS_LINK_LOST,
	RTRS_LINK_ADDRESS_LOST,
	RTRS_LINK_DRAINS_CHANGED,
};

/**
 * struct rtrs_path_link - where a path was last bound; under the lock in link_events.c
 * @node: in the list of all paths
 * @device: the RDMA device, or NULL. It may be gone: this is only compared.
 * @port: its port
 * @ifindex: the network device, or 0
 * @local: our address, as rtrs_addr_key() gives it
 * @peer: the server's, likewise, on a client
 * @peer_bits: in a pattern for paths, how much of @peer must match
 */
struct rtrs_path_link {
	struct list_head node;
	const void *device;
	u32 port;
	int ifindex;
	struct in6_addr local;
	struct in6_addr peer;
	u8 peer_bits;
};

void rtrs_link_follow(struct rtrs_path *path);
void rtrs_link_aim(struct rtrs_path *path, const struct sockaddr_storage *peer);
void rtrs_link_bind(struct rtrs_path *path, struct rdma_cm_id *id);
void rtrs_link_forget(struct rtrs_path *path);
bool rtrs_netdev_is_down(const struct net_device *ndev);
bool rtrs_port_is_down(struct ib_device *device, u32 port, int ifindex);
u32 rtrs_link_rate(struct ib_device *device, u32 port);
bool rtrs_gid_is_gone(const struct ib_gid_attr *gid);
bool rtrs_link_is_down(struct rdma_cm_id *id);
bool rtrs_link_is_mute(struct rdma_cm_id *id);
void rtrs_link_port_event(struct ib_device *device, u32 port, enum rtrs_link_event event);
int rtrs_links_init(void);
void rtrs_links_exit(void);

/* hangup.c */
bool rtrs_hangup_adopt(struct rdma_cm_id *id);
void rtrs_hangups_kick(void);
void rtrs_hangups_exit(void);

#endif /* RTRS_CORE_LINK_H */
