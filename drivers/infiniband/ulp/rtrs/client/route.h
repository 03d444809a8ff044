/* SPDX-License-Identifier: GPL-2.0 */
/* From the addresses that a path was given to those that it uses. */
#ifndef RTRS_CLIENT_ROUTE_H
#define RTRS_CLIENT_ROUTE_H

#include <linux/if.h>
#include <rdma/rdma_cm.h>

/* Longer than ARP tries. The core can miss a quick answer, and then looks again only now. */
#define RTRS_RESOLVE_TIMEOUT_MS	5000

struct rtrs_addr;
struct rtrs_clt_path;

/**
 * struct rtrs_route - what a path was asked to use
 * @source: its family is %AF_UNSPEC if routing chooses it
 * @scope: the name of the interface that a link-local address was given with, or empty
 * @check: asks whether the route of a path that is up still leads the same way
 * @answer: the CM's to that
 */
struct rtrs_route {
	struct sockaddr_storage source;
	char scope[IFNAMSIZ];
	struct delayed_work check;
	enum rdma_cm_event_type answer;
};

void rtrs_route_init(struct rtrs_clt_path *path, const struct rtrs_addr *addr);
void rtrs_route_advise(struct rtrs_clt_path *path);
void rtrs_route_begin(struct rtrs_clt_path *path);
int rtrs_route_query(struct rdma_cm_id *id, struct sockaddr_storage *src,
		     struct sockaddr_storage *dst);
void rtrs_route_adopt(struct rtrs_clt_path *path, struct rdma_cm_id *id);
void rtrs_route_changed(struct rtrs_clt_path *path);

#endif /* RTRS_CLIENT_ROUTE_H */
