/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses: IPv4, IPv6 and InfiniBand GIDs. */
#ifndef RTRS_CORE_ADDR_H
#define RTRS_CORE_ADDR_H

#include <rdma/rdma_cm.h>
#include <rdma/rtrs.h>

#define RTRS_IPV4_BITS	32
#define RTRS_IPV6_BITS	128

void rtrs_addr_set_port(struct sockaddr_storage *addr, u16 port);
struct in6_addr rtrs_addr_key(const struct sockaddr_storage *addr);
bool rtrs_addr_equal(const struct sockaddr_storage *a, const struct sockaddr_storage *b);

static inline enum rdma_ucm_port_space rtrs_addr_port_space(const struct sockaddr_storage *addr)
{
	return addr->ss_family == AF_IB ? RDMA_PS_IB : RDMA_PS_TCP;
}

#endif /* RTRS_CORE_ADDR_H */
