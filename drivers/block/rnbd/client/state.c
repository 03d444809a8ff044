// SPDX-License-Identifier: GPL-2.0
/*
 * The states of a disk.
 *
 *                   lose                  a proof fails, or the wait ends
 *   new -> open  <------->  holding  ------------------------------------>  failed
 *           ^     a proof                                                     |
 *           +------- nobody has it open, or an administrator says so ---------+
 *
 * A disk that may not hold goes straight to failed. Whoever changes the state does so under
 * the disk's lock, and drops that with rnbd_disk_unlock(), which sends the held requests on
 * or fails them.
 */
#include <trace/events/rnbd_clt.h>

#include "client.h"

const char * const rnbd_state_names[] = { "new", "open", "holding", "failed" };

/* For a disk that a mirror shares with other users, whose requests cannot be told apart. */
#define RNBD_MIRROR_HOLD_MS 10000

/* Legs whose servers return together still come back apart, by a reconnect and a reopen. */
#define RNBD_RETURN_SPREAD (2 * HZ)

static DEFINE_RATELIMIT_STATE(rnbd_state_limit, 5 * HZ, 100);

/* The removal takes the work over, once it has marked the disk as removed. */
void rnbd_mend_soon(struct rnbd_disk *disk)
{
	lockdep_assert_held(&disk->lock);
	disk->retry_ms = 0;
	if (disk->state != RNBD_NEW && !disk->removed)
		mod_delayed_work(rnbd_mend_wq, &disk->mend, 0);
}

static void rnbd_disk_log(struct rnbd_disk *disk)
{
	const struct rnbd_reason_row *cause = &rnbd_clt_reasons[disk->cause];

	if (disk->cause == RNBD_UNMAPPED || !__ratelimit(&rnbd_state_limit))
		return;
	if (disk->state == RNBD_OPENED)
		pr_notice("rnbd: client %s: rnbd%u (%s) goes on\n", disk->sess->label, disk->index,
			  disk->label);
	else if (disk->state == RNBD_HOLDING)
		pr_notice("rnbd: client %s: rnbd%u (%s) holds its I/O: %s: %s\n", disk->sess->label,
			  disk->index, disk->label, cause->name, cause->text);
	else
		pr_err("rnbd: client %s: rnbd%u (%s) has failed: %s: %s%s\n", disk->sess->label,
		       disk->index, disk->label, cause->name, cause->text,
		       rnbd_is_failed_proof(disk->cause) ?
		       "; unmount and check it, then write 1 to its file accept" : "");
}

static void rnbd_disk_enter(struct rnbd_disk *disk, enum rnbd_state state, enum rnbd_reason cause)
{
	enum rnbd_state old = disk->state;

	lockdep_assert_held(&disk->lock);
	trace_rnbd_clt_state(disk->index, rnbd_state_names[old], rnbd_state_names[state],
			     rnbd_clt_reasons[cause].name);
	WRITE_ONCE(disk->cause, cause);
	/* Pairs with rnbd_queue_rq(): whoever sees it open sees its id. */
	smp_store_release(&disk->state, state);
	if (old != RNBD_NEW)
		rnbd_disk_log(disk);
	if (old == state)
		return;

	disk->since = get_jiffies_64();
	if (old != RNBD_NEW)
		disk->counts[state == RNBD_OPENED ? RNBD_REOPENS :
			     state == RNBD_HOLDING ? RNBD_HOLDS : RNBD_FAILURES]++;
	if (disk->unmapping)
		wake_up_all(&rnbd_clt_wait);
	else if (old == RNBD_FAILED || state == RNBD_FAILED)
		queue_work(rnbd_clt_wq, &disk->announce);
	rnbd_judge_soon(disk->sess);
}

/* An outage is over, whether the disk has held or its server was only silent. */
void rnbd_disk_returned(struct rnbd_disk *disk)
{
	disk->impatient = false;
	disk->returning_until = get_jiffies_64() + RNBD_RETURN_SPREAD;
}

/* The server has the disk open. */
void rnbd_disk_go_on(struct rnbd_disk *disk)
{
	if (disk->state > RNBD_OPENED || disk->impatient)
		rnbd_disk_returned(disk);
	rnbd_disk_enter(disk, RNBD_OPENED, RNBD_NONE);
}

/* A failed disk keeps its first cause, unless a proof fails later. */
void rnbd_disk_fail(struct rnbd_disk *disk, enum rnbd_reason cause)
{
	if (disk->state == RNBD_NEW || disk->cause == cause ||
	    (disk->state == RNBD_FAILED && !rnbd_is_failed_proof(cause)))
		return;
	disk->may_retry = cause != RNBD_CLOSED_BY_SERVER;
	rnbd_disk_enter(disk, RNBD_FAILED, cause);
	rnbd_mend_soon(disk);
}

/* Returns why a disk that has lost its server may not wait for it, or no longer. */
static enum rnbd_reason rnbd_why_not_hold(struct rnbd_disk *disk)
{
	static const enum rnbd_reason outlooks[] = {
		[RTRS_CLT_NO_WAIT]	= RNBD_NO_HOLD,
		[RTRS_CLT_WITHDRAWN]	= RNBD_DISCONNECTED,
		[RTRS_CLT_EVICTED]	= RNBD_EVICTED,
		[RTRS_CLT_REVOKED]	= RNBD_REVOKED,
	};
	int hold_ms = rnbd_hold_ms(disk);
	struct rtrs_clt_status status;

	rtrs_clt_get_status(disk->sess->rtrs, &status);
	if (disk->unmapping)
		return RNBD_UNMAPPED;
	if (status.outlook)
		return outlooks[status.outlook];
	if (!disk->extended)
		return RNBD_UNPROVEN;
	if (!hold_ms || READ_ONCE(rnbd_rebooting))
		return RNBD_NO_HOLD;
	if (disk->stalls_mirror)
		hold_ms = min_t(unsigned int, hold_ms, RNBD_MIRROR_HOLD_MS);
	if (disk->state == RNBD_HOLDING && hold_ms != RNBD_HOLD_FOR_EVER &&
	    time_is_before_eq_jiffies64(disk->since + msecs_to_jiffies(hold_ms)))
		return RNBD_HOLD_TIMEOUT;
	return RNBD_NONE;
}

/* The server no longer has the disk open, for a reason that may pass. */
void rnbd_disk_lose(struct rnbd_disk *disk, enum rnbd_reason cause)
{
	enum rnbd_reason why_not;

	if (disk->state == RNBD_NEW || disk->state == RNBD_FAILED)
		return;
	why_not = rnbd_why_not_hold(disk);
	if (why_not)
		rnbd_disk_fail(disk, why_not);
	else if (disk->cause != cause)
		rnbd_disk_enter(disk, RNBD_HOLDING, cause);
}

/* Takes from the held requests those that have waited enough. */
static void rnbd_take_held(struct rnbd_disk *disk, unsigned int most, struct list_head *taken)
{
	struct rnbd_req *req, *next;

	if (disk->state == RNBD_FAILED) {
		list_splice_init(&disk->held, taken);
	} else if (disk->state == RNBD_OPENED) {
		for (; most && !list_empty(&disk->held); most--) {
			list_move_tail(disk->held.next, taken);
			disk->counts[RNBD_RESENT]++;
		}
	} else if (disk->impatient && most) {
		bool expendable = rnbd_mirror_goes_on(disk);

		list_for_each_entry_safe(req, next, &disk->held, node) {
			if (expendable || rnbd_fails_fast(blk_mq_rq_from_pdu(req))) {
				list_move_tail(&req->node, taken);
				disk->counts[RNBD_FAILED_FAST]++;
			}
		}
	}
}

/*
 * Drops the lock. A failed disk's held requests fail. With @most, an open disk sends that
 * many again, and one that holds fails those that cannot wait.
 */
void rnbd_disk_unlock(struct rnbd_disk *disk, unsigned long flags, unsigned int most)
	__releases(&disk->lock)
{
	enum rnbd_state state = disk->state;
	struct rnbd_req *req, *next;
	LIST_HEAD(taken);

	rnbd_take_held(disk, most, &taken);
	spin_unlock_irqrestore(&disk->lock, flags);

	list_for_each_entry_safe(req, next, &taken, node) {
		struct request *rq = blk_mq_rq_from_pdu(req);

		if (state == RNBD_OPENED)
			blk_mq_requeue_request(rq, true);
		else
			blk_mq_end_request(rq, state == RNBD_FAILED ? BLK_STS_IOERR :
								      BLK_STS_TRANSPORT);
	}
}

/* A disk that holds is still there, so systemd hears nothing of that. */
void rnbd_announce(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, announce);
	struct kobject *kobj = &disk_to_dev(disk->gd)->kobj;
	unsigned long failures;
	bool failed;

	if (!READ_ONCE(disk->added))
		return;
	scoped_guard(spinlock_irq, &disk->lock) {
		failures = disk->counts[RNBD_FAILURES];
		failed = disk->state == RNBD_FAILED;
	}
	if (failures != disk->announced && !disk->offline) {
		kobject_uevent(kobj, KOBJ_OFFLINE);
		disk->offline = true;
	}
	if (!failed && disk->offline)
		kobject_uevent(kobj, KOBJ_ONLINE);
	disk->announced = failures;
	disk->offline = failed;
}
