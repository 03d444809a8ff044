/* SPDX-License-Identifier: GPL-2.0 */
/* The server's slots, when it has fewer than the session has permits. */
#ifndef RTRS_CLIENT_SLOTS_H
#define RTRS_CLIENT_SLOTS_H

#include <linux/list.h>
#include <linux/spinlock.h>

struct rtrs_clt_req;
struct rtrs_clt_sess;

/**
 * struct rtrs_clt_slot - a tag on the wire
 * @node: in the list of free ones
 * @req: the request that has it, or had it last
 * @seq: counts its uses
 */
struct rtrs_clt_slot {
	struct list_head node;
	struct rtrs_clt_req *req;
	u32 seq;
};

/**
 * struct rtrs_clt_slots - a session's slots
 * @scarce: how many there are; 0 if every permit's number is one
 * @of: indexed by tag; NULL until they are first scarce
 * @lock: guards the lists; no other is taken under it
 * @free: the unused ones
 * @waiting: requests that have none, oldest first
 */
struct rtrs_clt_slots {
	u32 scarce;
	struct rtrs_clt_slot *of;
	spinlock_t lock;	/* see above */
	struct list_head free;
	struct list_head waiting;
};

void rtrs_clt_slots_init(struct rtrs_clt_slots *slots);
int rtrs_clt_slots_resize(struct rtrs_clt_sess *sess, u32 depth);
int rtrs_clt_slot_take(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req);
struct rtrs_clt_req *rtrs_clt_slot_pass(struct rtrs_clt_req *req);

#endif /* RTRS_CLIENT_SLOTS_H */
