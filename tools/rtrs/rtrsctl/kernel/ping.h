/* SPDX-License-Identifier: GPL-2.0 */
/* The IP route under a path, and whether it carries large packets. */
#ifndef RTRSCTL_KERNEL_PING_H
#define RTRSCTL_KERNEL_PING_H

#include <net/if.h>

#include "util/address.h"

/* The bare addresses of a path's two ends. One that is not known is empty. */
struct ends {
	char client[PATH_NAME_SIZE];
	char server[PATH_NAME_SIZE];
};

/**
 * struct route - how this machine reaches the other end of a path
 * @netdev: the interface that has its own address
 * @mtu: the largest packet
 * @ping_bytes: the data of a ping that is as large as RoCE's largest packet there
 */
struct route {
	char netdev[IFNAMSIZ];
	int mtu;
	int ping_bytes;
};

struct ends ends_of(const char *path);

/* Addresses are bare, and @own may be empty. Both are false on a GID, or under --sysroot. */
bool route_find(struct route *route, const char *own, const char *peer);
bool route_drops_large_packets(struct route *route, const char *own, const char *peer);

#endif /* RTRSCTL_KERNEL_PING_H */
