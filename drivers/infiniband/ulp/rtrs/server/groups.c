// SPDX-License-Identifier: GPL-2.0
/*
 * Groups of the requests that the user has, such as those of one disk.
 *
 * A request that is stuck in a backend holds its client's permit, and its session's end.
 * Abandoning it splits it in two. A stand-in takes its slot, and is answered at once. The
 * user keeps the buffer, which is freed when the user answers at last.
 */
#include "request.h"

static bool rtrs_slot_is_of(struct rtrs_slot *slot, const void *group)
{
	lockdep_assert_held(&slot->lock);
	return slot->owner && READ_ONCE(slot->owner->op.group) == group;
}

/**
 * rtrs_srv_count() - count the unanswered requests of a group
 * @sess: their session
 * @group: what the user has put in their &rtrs_srv_op.group; not NULL
 *
 * Context: A task. It looks at every slot.
 * Return: how many there are.
 */
unsigned int rtrs_srv_count(struct rtrs_srv_sess *sess, const void *group)
{
	unsigned int count = 0;
	u32 tag;

	for (tag = 0; tag < sess->queue_depth; tag++) {
		struct rtrs_slot *slot = rtrs_srv_slot(sess, tag);

		if (!READ_ONCE(slot->since))
			continue;
		spin_lock_irq(&slot->lock);
		count += rtrs_slot_is_of(slot, group);
		spin_unlock_irq(&slot->lock);
	}
	return count;
}
EXPORT_SYMBOL_NS(rtrs_srv_count, "RTRS");

/* Returns the stand-in that has been made of @memory, or NULL. */
static struct rtrs_srv_req *rtrs_slot_abandon(struct rtrs_slot *slot, const void *group,
					      void *memory)
{
	struct rtrs_srv_req *req, *stand_in;

	guard(spinlock_irq)(&slot->lock);
	req = slot->owner;
	if (!rtrs_slot_is_of(slot, group) ||
	    atomic_cmpxchg(&req->fate, RTRS_FATE_OPEN, RTRS_FATE_ABANDONED))
		return NULL;
	stand_in = req->op.sess->io->detach(req, memory);
	rtrs_slot_occupy(slot, stand_in);
	rtrs_srv_req_let_go(req);
	return stand_in;
}

/**
 * rtrs_srv_abandon() - fail the requests of a group, while the user goes on using their buffers
 * @sess: their session
 * @group: what the user has put in their &rtrs_srv_op.group; not NULL
 * @errno: their answer, which is negative
 *
 * The user must still answer each, which then only frees it, even after the session has
 * gone. It is now up to the user that no later request overtakes one of these.
 *
 * This does nothing in a protocol whose clients write into the server's buffers.
 *
 * Context: Sleeps.
 */
void rtrs_srv_abandon(struct rtrs_srv_sess *sess, const void *group, int errno)
{
	struct rtrs_srv_req *stand_in;
	void *memory = NULL;
	u32 tag;

	for (tag = 0; sess->io->detach && tag < sess->queue_depth; tag++) {
		memory = memory ?: kmalloc(sess->io->req_size, GFP_NOIO | __GFP_NOFAIL);
		stand_in = rtrs_slot_abandon(rtrs_srv_slot(sess, tag), group, memory);
		if (stand_in) {
			memory = NULL;
			rtrs_srv_answer(&stand_in->op, errno ?: -EIO, false);
		}
	}
	kfree(memory);
}
EXPORT_SYMBOL_NS(rtrs_srv_abandon, "RTRS");
