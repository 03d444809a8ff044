// SPDX-License-Identifier: GPL-2.0
/*
 * Opening a disk at its server, for the first time and again.
 *
 * A reopen presents the proof that the last open has given, and the server judges it before it
 * touches the device. It is sent only when the disk has nothing in flight, so that what it says
 * of unflushed writes stays true. A plain server proves nothing, so it is asked only for a disk
 * that nobody has open, or by an administrator.
 *
 * All of this runs in one work item of the disk, which goes on under memory pressure.
 */
#include <linux/sched/mm.h>

#include "client.h"

#define RNBD_FIRST_RETRY_MS	20U
#define RNBD_HOLDING_RETRY_MS	500U
#define RNBD_FAILED_RETRY_MS	8000U

/* How long a map waits for a device that is busy. */
#define RNBD_BUSY_PATIENCE	(15 * HZ)

static bool rnbd_has_handle(struct rnbd_disk *disk)
{
	return rnbd_epoch_is_up(disk->handle_epoch) &&
	       disk->handle_epoch == READ_ONCE(disk->sess->epoch);
}

static void rnbd_prepare_open(struct rnbd_disk *disk, bool extended, bool resume)
{
	struct rnbd_open *open = &disk->open;

	guard(spinlock_irq)(&disk->lock);
	open->extended = extended;
	open->proof = resume ? disk->device.proof : (struct rnbd_proof){};
	open->flags = !resume ? 0 : RNBD_RESUME | (disk->has_cache ? RNBD_FLUSHES : 0) |
				    (rnbd_is_unflushed(disk) ? RNBD_UNFLUSHED : 0);
}

/* Opens the device for a disk in state @from. With @fresh it takes whatever is there. */
static enum rnbd_reason rnbd_open_device(struct rnbd_disk *disk, enum rnbd_state from, bool fresh,
					 struct rnbd_description *device)
{
	u32 epoch = READ_ONCE(disk->sess->epoch);
	enum rnbd_reason reason;
	bool extended;

	reason = rnbd_greet(disk, epoch, &extended);
	if (reason)
		return reason;
	if (from == RNBD_HOLDING && !extended)
		return RNBD_UNPROVEN;
	rnbd_prepare_open(disk, extended, !fresh && extended && disk->extended);
	reason = rnbd_call_open(disk, epoch, device);
	if (reason && reason != RNBD_BAD_REPLY)
		return reason;

	scoped_guard(spinlock_irq, &disk->lock) {
		disk->handle_epoch = epoch;
		WRITE_ONCE(disk->device.id, device->id);
	}
	if (!reason && disk->open.flags & RNBD_RESUME)
		reason = rnbd_judge_device(&disk->open.proof, &device->proof);
	return reason ?: from == RNBD_HOLDING ? RNBD_NONE : rnbd_limits_set(disk, device);
}

/* Lets the disk go on with a device that it has opened, unless something has happened since. */
static enum rnbd_reason rnbd_adopt(struct rnbd_disk *disk, enum rnbd_state from,
				   const struct rnbd_description *device)
{
	enum rnbd_reason reason = RNBD_NONE;
	unsigned long flags;

	spin_lock_irqsave(&disk->lock, flags);
	if (!rnbd_has_handle(disk)) {
		reason = RNBD_OUTAGE;
	} else if (disk->state != from || disk->unmapping) {
		reason = RNBD_UNMAPPED;
	} else {
		/* The server has flushed the last handle, or else the loss has been accepted. */
		if (!(disk->open.flags & RNBD_RESUME) || !(device->features & RNBD_HAS_CACHE))
			disk->written_at = 0;
		if (rnbd_is_unflushed(disk))
			rnbd_settle_later(disk);
		WRITE_ONCE(disk->marked, false);
		disk->device = *device;
		WRITE_ONCE(disk->extended, disk->open.extended);
		rnbd_disk_go_on(disk);
	}
	rnbd_disk_unlock(disk, flags, UINT_MAX);
	if (!reason)
		set_capacity_and_notify(disk->gd, device->proof.sectors);
	return reason;
}

/* News that came while the disk was being opened may be later than the server's answer. */
static void rnbd_catch_up(struct rnbd_disk *disk)
{
	guard(spinlock_irq)(&disk->lock);
	if (disk->stale)
		rnbd_mend_soon(disk);
}

enum rnbd_reason rnbd_first_open(struct rnbd_disk *disk)
{
	unsigned long deadline = jiffies + RNBD_BUSY_PATIENCE;
	struct rnbd_description device;
	enum rnbd_reason reason;

	while ((reason = rnbd_open_device(disk, RNBD_NEW, true, &device)) == RNBD_BUSY &&
	       time_is_after_jiffies(deadline) && !READ_ONCE(disk->unmapping))
		schedule_timeout_idle(HZ / 10);
	reason = reason ?: rnbd_adopt(disk, RNBD_NEW, &device);
	if (!reason)
		rnbd_catch_up(disk);
	return reason;
}

/* Returns whether waiting cannot help. */
static bool rnbd_is_final(enum rnbd_reason reason)
{
	return rnbd_is_failed_proof(reason) || reason == RNBD_REVOKED || reason == RNBD_REMOVED ||
	       reason == RNBD_CLOSED_BY_SERVER || reason == RNBD_UNPROVEN ||
	       reason == RNBD_BAD_REPLY;
}

/* Acts on what the server has said of a disk. */
static void rnbd_heed(struct rnbd_disk *disk, enum rnbd_reason reason)
{
	unsigned long flags;

	spin_lock_irqsave(&disk->lock, flags);
	if (rnbd_is_final(reason))
		rnbd_disk_fail(disk, reason);
	/* A paused export looks like none, and its cause says more. */
	else if (reason != RNBD_UNMAPPED &&
		 (reason != RNBD_NOT_FOUND || disk->cause != RNBD_PAUSED))
		rnbd_disk_lose(disk, reason);
	rnbd_disk_unlock(disk, flags, 0);
}

/* Asks about an open disk, for its size and its token. */
static enum rnbd_reason rnbd_refresh(struct rnbd_disk *disk)
{
	struct rnbd_description device;
	enum rnbd_reason reason = rnbd_call_query(disk, &device);
	u64 sectors = disk->device.proof.sectors;

	if (!reason && device.id != disk->device.id) {
		/* A plain server had closed it, and has opened whatever has the name now. */
		scoped_guard(spinlock_irq, &disk->lock)
			rnbd_disk_fail(disk, RNBD_CLOSED_BY_SERVER);
		synchronize_rcu();
		WRITE_ONCE(disk->device.id, device.id);
		reason = RNBD_CLOSED_BY_SERVER;
	}
	if (reason) {
		if (disk->extended || rnbd_is_final(reason))
			rnbd_heed(disk, reason);
		return reason;
	}
	scoped_guard(spinlock_irq, &disk->lock) {
		disk->device.proof.sectors = device.proof.sectors;
		disk->device.proof.token = device.proof.token;
	}
	if (disk->extended && sectors != device.proof.sectors)
		set_capacity_and_notify(disk->gd, device.proof.sectors);
	return RNBD_NONE;
}

static enum rnbd_reason rnbd_resume(struct rnbd_disk *disk)
{
	struct rnbd_description device;
	enum rnbd_reason reason;

	/* In the same epoch, the server knows why it has closed the handle. */
	if (rnbd_has_handle(disk) && disk->cause != RNBD_PAUSED) {
		reason = rnbd_call_query(disk, &device);
		if (reason)
			rnbd_heed(disk, reason);
		if (rnbd_is_final(reason))
			return reason;
	}
	if (rnbd_flight_of(disk).count)
		return RNBD_BUSY;
	reason = rnbd_open_device(disk, RNBD_HOLDING, false, &device) ?:
		 rnbd_adopt(disk, RNBD_HOLDING, &device);
	if (reason)
		rnbd_heed(disk, reason);
	return reason;
}

/* An opener that has had errors must not find the disk working again, with nobody asked. */
static enum rnbd_reason rnbd_adopt_unused(struct rnbd_disk *disk,
					  const struct rnbd_description *device)
{
	enum rnbd_reason reason = RNBD_CLAIMED;

	/* An opener may be waiting for memory, under this mutex. */
	if (!mutex_trylock(&disk->gd->open_mutex))
		return reason;
	if (!disk_openers(disk->gd))
		reason = rnbd_adopt(disk, RNBD_FAILED, device);
	mutex_unlock(&disk->gd->open_mutex);
	return reason;
}

static enum rnbd_reason rnbd_revive(struct rnbd_disk *disk, enum rnbd_wish wish)
{
	struct rnbd_description device;
	enum rnbd_reason reason;

	if (rnbd_flight_of(disk).count)
		return RNBD_BUSY;
	reason = rnbd_open_device(disk, RNBD_FAILED, wish == RNBD_WISH_ACCEPT, &device);
	if (rnbd_is_failed_proof(reason))
		rnbd_heed(disk, reason);
	if (!reason && !(disk->open.flags & RNBD_RESUME)) {
		invalidate_bdev(disk->gd->part0);
		if (wish == RNBD_WISH_ACCEPT)
			set_bit(GD_NEED_PART_SCAN, &disk->gd->state);
	}
	reason = reason ?: wish ? rnbd_adopt(disk, RNBD_FAILED, &device) :
				  rnbd_adopt_unused(disk, &device);
	if (reason)
		rnbd_call_close(disk);
	return reason;
}

/* Returns why it should be tried again later, if at all. The last close of the disk calls too. */
static enum rnbd_reason rnbd_mend_failed(struct rnbd_disk *disk, enum rnbd_wish wish)
{
	bool unmapping = READ_ONCE(disk->unmapping);

	/* Only our server ends the I/O of a handle that is closed, and that only an unmap wants. */
	if (rnbd_has_handle(disk) && !(unmapping && disk->extended) && rnbd_flight_of(disk).count)
		return RNBD_BUSY;
	rnbd_call_close(disk);
	if (unmapping)
		return RNBD_UNMAPPED;
	if (wish == RNBD_WISH_ACCEPT)
		return rnbd_revive(disk, wish);
	if (rnbd_is_failed_proof(disk->cause))
		return disk->cause;
	if (wish == RNBD_WISH_REMAP)
		return rnbd_revive(disk, wish);
	if (!READ_ONCE(disk->may_retry) || disk_openers(disk->gd))
		return RNBD_CLOSED_BY_SERVER;
	return rnbd_revive(disk, RNBD_NO_WISH);
}

static void rnbd_retry_later(struct rnbd_disk *disk, enum rnbd_reason reason)
{
	guard(spinlock_irq)(&disk->lock);
	if (disk->removed || !rnbd_epoch_is_up(READ_ONCE(disk->sess->epoch)) ||
	    (disk->state == RNBD_FAILED &&
	     (rnbd_is_failed_proof(reason) || reason == RNBD_CLOSED_BY_SERVER)))
		return;
	disk->retry_ms = clamp(2 * disk->retry_ms, RNBD_FIRST_RETRY_MS,
			       disk->state == RNBD_HOLDING ? RNBD_HOLDING_RETRY_MS :
							     RNBD_FAILED_RETRY_MS);
	queue_delayed_work(rnbd_mend_wq, &disk->mend, msecs_to_jiffies(disk->retry_ms));
}

static int rnbd_wish_result(enum rnbd_wish wish, enum rnbd_state state, enum rnbd_reason reason)
{
	if (wish == RNBD_WISH_SIZE && state != RNBD_OPENED)
		return -ENOENT;
	if (wish != RNBD_WISH_SIZE && state != RNBD_FAILED)
		return -EALREADY;
	return rnbd_clt_reasons[reason].err;
}

void rnbd_mend(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, mend.work);
	unsigned int noio = memalloc_noio_save();
	enum rnbd_reason reason = RNBD_NONE;
	enum rnbd_state state;
	enum rnbd_wish wish;
	bool stale;

	scoped_guard(spinlock_irq, &disk->lock) {
		state = disk->state;
		wish = disk->wish;
		stale = disk->stale;
		disk->stale = false;
	}
	if (state == RNBD_HOLDING)
		reason = rnbd_resume(disk);
	else if (state == RNBD_FAILED)
		reason = rnbd_mend_failed(disk, wish == RNBD_WISH_SIZE ? RNBD_NO_WISH : wish);
	else if (wish == RNBD_WISH_SIZE || (stale && disk->extended))
		reason = rnbd_refresh(disk);

	if (reason)
		rnbd_retry_later(disk, reason);
	if (wish) {
		scoped_guard(spinlock_irq, &disk->lock) {
			disk->wish_result = rnbd_wish_result(wish, state, reason);
			disk->wish = RNBD_NO_WISH;
		}
		wake_up_all(&rnbd_clt_wait);
	}
	memalloc_noio_restore(noio);
}

/* Returns -EINPROGRESS while the disk has a wish. */
static int rnbd_wish_state(struct rnbd_disk *disk)
{
	guard(spinlock_irq)(&disk->lock);
	return disk->unmapping ? -ENODEV : disk->wish ? -EINPROGRESS : disk->wish_result;
}

static int rnbd_await_wish(struct rnbd_disk *disk)
{
	return wait_event_killable(rnbd_clt_wait, rnbd_wish_state(disk) != -EINPROGRESS);
}

/* Has the disk's work see to a wish, and returns the outcome. Sleeps, killably. */
int rnbd_disk_ask(struct rnbd_disk *disk, enum rnbd_wish wish)
{
	int err = mutex_lock_killable(&disk->ask_mutex);

	if (err)
		return err;
	/* One whose asker was killed may still be under way. */
	err = rnbd_await_wish(disk);
	if (!err) {
		scoped_guard(spinlock_irq, &disk->lock) {
			disk->wish = wish;
			rnbd_mend_soon(disk);
		}
		err = rnbd_await_wish(disk) ?: rnbd_wish_state(disk);
	}
	mutex_unlock(&disk->ask_mutex);
	return err;
}
