// SPDX-License-Identifier: GPL-2.0
/*
 * The server's slots, when it has fewer than the session has permits.
 *
 * The user has sized its queues by the first server's depth, and may hold any permit
 * for as long as it likes. So the permits stay as they are. Normally a permit's number
 * is its requests' tag on the wire. When the server has come back with less depth, each
 * request borrows a tag instead, and waits here if none is free.
 */
#include "request.h"

void rtrs_clt_slots_init(struct rtrs_clt_slots *slots)
{
	spin_lock_init(&slots->lock);
	INIT_LIST_HEAD(&slots->waiting);
}

/* The session is down, and has no requests. The caller keeps it so by holding its mutex. */
int rtrs_clt_slots_resize(struct rtrs_clt_sess *sess, u32 depth)
{
	u32 tag, scarce = depth < sess->permits.depth ? depth : 0;
	struct rtrs_clt_slots *slots = &sess->slots;

	if (scarce == slots->scarce)
		return 0;
	if (!slots->of)
		slots->of = kvzalloc_objs(*slots->of, sess->permits.depth);
	if (!slots->of)
		return -ENOMEM;

	/* Pairs with rtrs_clt_req_of_tag(). */
	smp_store_release(&slots->scarce, scarce);
	/* No submitter may take its tag by the old rule, and then find a path. */
	synchronize_rcu();

	INIT_LIST_HEAD(&slots->free);
	for (tag = 0; tag < scarce; tag++)
		list_add_tail(&slots->of[tag].node, &slots->free);
	return 0;
}

static void rtrs_clt_slot_lend(struct rtrs_clt_sess *sess, struct rtrs_clt_slot *slot,
			       struct rtrs_clt_req *req)
{
	slot->seq = rtrs_next_seq(slot->seq);
	req->seq = slot->seq;
	req->tag = slot - sess->slots.of;
	req->lender = sess;
	WRITE_ONCE(slot->req, req);
}

/*
 * Returns 0 if @req has a slot, -EINPROGRESS if it waits for one and is no longer
 * the caller's, or -ECONNABORTED. The caller is in an RCU read-side critical section.
 */
int rtrs_clt_slot_take(struct rtrs_clt_sess *sess, struct rtrs_clt_req *req)
{
	struct rtrs_clt_slots *slots = &sess->slots;
	struct rtrs_clt_slot *slot;
	unsigned long flags;

	/* The slots were made before the session came up. */
	if (!rtrs_sess_is_alive(&sess->core))
		return -ECONNABORTED;

	spin_lock_irqsave(&slots->lock, flags);
	slot = list_first_entry_or_null(&slots->free, struct rtrs_clt_slot, node);
	if (slot) {
		list_del(&slot->node);
		rtrs_clt_slot_lend(sess, slot, req);
	} else {
		list_add_tail(&req->node, &slots->waiting);
	}
	spin_unlock_irqrestore(&slots->lock, flags);
	return slot ? 0 : -EINPROGRESS;
}

/* Takes the slot from @req. Returns the waiting request that has it now, or NULL. */
struct rtrs_clt_req *rtrs_clt_slot_pass(struct rtrs_clt_req *req)
{
	struct rtrs_clt_sess *sess = req->lender;
	struct rtrs_clt_slots *slots = &sess->slots;
	struct rtrs_clt_slot *slot = &slots->of[req->tag];
	struct rtrs_clt_req *next;
	unsigned long flags;

	req->lender = NULL;
	spin_lock_irqsave(&slots->lock, flags);
	next = rtrs_clt_first_req(&slots->waiting);
	if (next) {
		list_del(&next->node);
		rtrs_clt_slot_lend(sess, slot, next);
	} else {
		list_add(&slot->node, &slots->free);
	}
	spin_unlock_irqrestore(&slots->lock, flags);
	return next;
}
