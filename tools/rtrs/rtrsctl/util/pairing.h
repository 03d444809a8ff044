/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing paths between the addresses of a client and those of a server. */
#ifndef RTRSCTL_UTIL_PAIRING_H
#define RTRSCTL_UTIL_PAIRING_H

#include <netinet/in.h>

#include "address.h"
#include "names.h"

/**
 * struct end - an IP address at which a machine has RDMA
 * @name: as the kernel prints it
 * @subnet: the same with its prefix length, if that is known
 * @family: AF_INET or AF_INET6
 * @bytes: the address, from the beginning
 * @port: the same for all addresses of one RDMA port
 * @used: a path has been chosen for that port
 */
struct end {
	char name[PATH_NAME_SIZE];
	char subnet[PATH_NAME_SIZE];
	int family;
	struct in6_addr bytes;
	int port;
	bool used;
};

/* The owner frees the array. */
struct ends {
	struct end *of;
	size_t count;
};

void ends_add(struct ends *ends, const char *text, int port);
struct names pair_ends(struct ends *client, struct ends *server, const char *first);

#endif /* RTRSCTL_UTIL_PAIRING_H */
