// SPDX-License-Identifier: GPL-2.0
/*
 * Queues that have exactly the room that was asked for.
 *
 * As on hardware, a send's place is free only when its completion, or a later one, has been
 * polled. The soft drivers themselves refuse a key that has been invalidated.
 */
#include <linux/moduleparam.h>
#include <linux/xarray.h>

#include "strict.h"

/**
 * struct account - of a kernel user's queue pair
 * @lock: guards the counts
 * @qp: the queue pair
 * @abandoned: its user could not destroy it
 * @cap: its sizes
 * @receives: that are outstanding
 * @posted: sends so far
 * @freed: those of them whose places are free
 * @signalled: sends so far that will have a completion
 * @completed: those of them that have had it
 * @rcu: frees this
 * @marks: for each in between, @posted after it
 */
struct account {
	spinlock_t lock;	/* see above */
	struct ib_qp *qp;
	bool abandoned;
	struct ib_qp_cap cap;
	u32 receives;
	u32 posted;
	u32 freed;
	u64 signalled;
	u64 completed;
	struct rcu_head rcu;
	u32 marks[];
};

static DEFINE_XARRAY(accounts);

static unsigned long index_of(const struct ib_qp *qp)
{
	return (unsigned long)qp / sizeof(long);
}

static int strict_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			    struct uverbs_attr_bundle *bundle)
{
	int err = soft_ops(cq->device)->create_cq(cq, attr, bundle);

	cq->cqe = attr->cqe;
	return err;
}

static int strict_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	const struct ib_device_attr *limits = &qp->device->attrs;
	struct ib_qp_cap cap = attr->cap;
	struct account *account;
	int err;

	if (udata || attr->qp_type != IB_QPT_RC)
		return soft_ops(qp->device)->create_qp(qp, attr, udata);
	if (cap.max_send_sge > limits->max_send_sge)
		return -EINVAL;
	/* An error flushes both queues whole. */
	violates(attr->send_cq == attr->recv_cq &&
		 cap.max_send_wr + cap.max_recv_wr > attr->send_cq->cqe,
		 "a completion queue can overrun");

	account = kvzalloc(struct_size(account, marks, cap.max_send_wr), GFP_KERNEL);
	if (!account)
		return -ENOMEM;
	spin_lock_init(&account->lock);
	account->qp = qp;
	err = xa_insert(&accounts, index_of(qp), account, GFP_KERNEL) ?:
	      soft_ops(qp->device)->create_qp(qp, attr, udata);
	if (err) {
		xa_erase(&accounts, index_of(qp));
		kvfree(account);
		return err;
	}
	cap.max_inline_data = min(attr->cap.max_inline_data,
				  max(cap.max_inline_data, profile->spare_inline));
	account->cap = cap;
	attr->cap = cap;
	return 0;
}

static int strict_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			    struct ib_udata *udata)
{
	return firmware_command() ?: soft_ops(qp->device)->modify_qp(qp, attr, mask, udata);
}

static int strict_destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	struct account *account = xa_load(&accounts, index_of(qp));
	int err = firmware_command() ?: soft_ops(qp->device)->destroy_qp(qp, udata);

	if (account && err) {
		account->abandoned = true;
	} else if (account) {
		xa_erase(&accounts, index_of(qp));
		kvfree_rcu(account, rcu);
	}
	return err;
}

/* Firmware that comes back to life flushes the queue pairs that it has kept. */
static int revive(const char *value, const struct kernel_param *param)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct account *account;
	unsigned long index;

	xa_for_each(&accounts, index, account)
		if (account->abandoned)
			ib_modify_qp(account->qp, &attr, IB_QP_STATE);
	return 0;
}
module_param_call(revive, revive, NULL, NULL, 0200);

/* RTRS gives rxe alone an invalidation that only stands before another region's registration. */
static bool is_shield(const struct ib_send_wr *wr)
{
	return wr->next && wr->next->opcode == IB_WR_REG_MR &&
	       reg_wr(wr->next)->key >> 8 != wr->ex.invalidate_rkey >> 8;
}

static bool fits(const struct ib_qp *qp, const struct ib_qp_cap *cap, const struct ib_send_wr *wr)
{
	bool reads = wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_READ_WITH_INV;
	u32 len = 0;

	if (!(wr->send_flags & IB_SEND_INLINE))
		return !violates(wr->num_sge > cap->max_send_sge ||
				 (reads && wr->num_sge > qp->device->attrs.max_sge_rd),
				 "too many entries in a send");
	for (int i = 0; i < wr->num_sge; i++)
		len += wr->sg_list[i].length;
	return !violates(len > cap->max_inline_data, "too much inline data") &&
	       !violates(profile->rounds_inline_down && len > 32 && len % 16,
			 "the end of inline data can be overwritten");
}

static bool admit_sends(struct ib_qp *qp, struct account *account, const struct ib_send_wr *first)
{
	const struct ib_send_wr *wr;

	for (wr = first; wr; wr = wr->next)
		if (!fits(qp, &account->cap, wr) ||
		    (profile->cannot_invalidate && wr->opcode == IB_WR_LOCAL_INV && !is_shield(wr)))
			return false;

	guard(spinlock_irqsave)(&account->lock);
	for (wr = first; wr; wr = wr->next) {
		if (violates(++account->posted - account->freed > account->cap.max_send_wr,
			     "the send queue overflows"))
			return false;
		if (wr->send_flags & IB_SEND_SIGNALED)
			account->marks[account->signalled++ % account->cap.max_send_wr] =
				account->posted;
	}
	return true;
}

static int strict_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad)
{
	struct account *account = xa_load(&accounts, index_of(qp));

	if (!account || admit_sends(qp, account, wr))
		return soft_ops(qp->device)->post_send(qp, wr, bad);
	*bad = wr;
	return -EINVAL;
}

static int strict_post_recv(struct ib_qp *qp, const struct ib_recv_wr *first,
			    const struct ib_recv_wr **bad)
{
	struct account *account = xa_load(&accounts, index_of(qp));

	for (const struct ib_recv_wr *wr = first; account && wr; wr = wr->next) {
		guard(spinlock_irqsave)(&account->lock);
		violates(++account->receives > account->cap.max_recv_wr,
			 "the receive queue overflows");
	}
	return soft_ops(qp->device)->post_recv(qp, first, bad);
}

/* A failed completion does not tell its queue. Nothing but the drain is posted after one. */
static void note_completion(const struct ib_wc *wc)
{
	struct account *account;

	guard(rcu)();
	account = wc->status == IB_WC_SUCCESS ? xa_load(&accounts, index_of(wc->qp)) : NULL;
	if (!account)
		return;

	guard(spinlock_irqsave)(&account->lock);
	if (wc->opcode & IB_WC_RECV)
		account->receives--;
	else if (account->completed < account->signalled)
		account->freed = account->marks[account->completed++ % account->cap.max_send_wr];
}

static int strict_poll_cq(struct ib_cq *cq, int entries, struct ib_wc *wc)
{
	int count = soft_ops(cq->device)->poll_cq(cq, entries, wc);

	for (int i = 0; i < count; i++)
		note_completion(&wc[i]);
	return count;
}

void watch_queues(struct ib_device *ib)
{
	ib->ops.create_cq = strict_create_cq;
	ib->ops.poll_cq = strict_poll_cq;
	ib->ops.create_qp = strict_create_qp;
	ib->ops.modify_qp = strict_modify_qp;
	ib->ops.destroy_qp = strict_destroy_qp;
	ib->ops.post_send = strict_post_send;
	ib->ops.post_recv = strict_post_recv;
}
