// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's coming and going.
 *
 * Both may wait for I/O and for the server, so they run in the disk's work item "life", and
 * whoever has asked for them can be killed. A removal goes in these steps:
 *
 *   1. its link and its files go, and the disk is synced while it still works
 *   2. the block layer's disk goes; the judge ends the I/O that hangs
 *   3. the server is told, and the disk leaves its session
 *
 * Whoever still has the disk open then keeps only memory, and its number.
 */
#include <linux/file.h>
#include <linux/hdreg.h>

#include "../text.h"
#include "client.h"

/* How long an unmap waits for its last step. */
#define RNBD_CLOSE_PATIENCE (5 * HZ)

static DEFINE_IDA(rnbd_indices);

static void rnbd_disk_free(struct kref *refs)
{
	struct rnbd_disk *disk = container_of(refs, struct rnbd_disk, refs);

	mutex_destroy(&disk->ask_mutex);
	rnbd_listings_free(disk);
	kfree(disk->reply);
	kfree(disk->label);
	kfree(disk);
}

void rnbd_disk_put(struct rnbd_disk *disk)
{
	kref_put(&disk->refs, rnbd_disk_free);
}

static int rnbd_disk_open(struct gendisk *gd, blk_mode_t mode)
{
	struct rnbd_disk *disk = gd->private_data;

	if (READ_ONCE(disk->unmapping))
		return -ENXIO;
	if (!(mode & BLK_OPEN_WRITE))
		return 0;
	if (disk->open.mode == RNBD_MODE_RO)
		return -EPERM;
	rnbd_reserve_opened(&disk->reserve);
	return 0;
}

static void rnbd_disk_release(struct gendisk *gd)
{
	struct rnbd_disk *disk = gd->private_data;

	guard(spinlock_irq)(&disk->lock);
	if (!disk->removed && !disk_openers(gd) && READ_ONCE(disk->reserve.wanted))
		rnbd_reserve_want(&disk->reserve, false);
	if (disk->state == RNBD_FAILED)
		rnbd_mend_soon(disk);
}

static int rnbd_disk_getgeo(struct gendisk *gd, struct hd_geometry *geometry)
{
	geometry->heads = 4;
	geometry->sectors = 16;
	geometry->cylinders = min_t(sector_t, get_capacity(gd) / (4 * 16), U16_MAX);
	return 0;
}

static void rnbd_disk_freed(struct gendisk *gd)
{
	struct rnbd_disk *disk = gd->private_data;

	ida_free(&rnbd_indices, disk->index);
	rnbd_disk_put(disk);
}

static const struct block_device_operations rnbd_disk_ops = {
	.owner		= THIS_MODULE,
	.open		= rnbd_disk_open,
	.release	= rnbd_disk_release,
	.getgeo		= rnbd_disk_getgeo,
	.free_disk	= rnbd_disk_freed,
};

static int rnbd_disk_make_queue(struct rnbd_disk *disk)
{
	struct blk_mq_tag_set *tags = &disk->tags;
	struct gendisk *gd;
	int err;

	tags->ops = &rnbd_mq_ops;
	tags->nr_hw_queues = num_online_cpus() + disk->nr_poll_queues;
	tags->nr_maps = disk->nr_poll_queues ? HCTX_MAX_TYPES : 1;
	tags->queue_depth = clamp_t(u32, disk->sess->depth / 2, 1, BLK_MQ_MAX_DEPTH);
	tags->numa_node = NUMA_NO_NODE;
	tags->cmd_size = sizeof(struct rnbd_req);
	/* The permits are the session's, so a depth for each CPU would only cost memory. */
	tags->flags = BLK_MQ_F_TAG_HCTX_SHARED | BLK_MQ_F_NO_SCHED_BY_DEFAULT;
	err = blk_mq_alloc_tag_set(tags);
	if (err)
		return err;

	gd = blk_mq_alloc_disk(tags, NULL, disk);
	if (IS_ERR(gd)) {
		blk_mq_free_tag_set(tags);
		return PTR_ERR(gd);
	}
	gd->major = rnbd_major;
	gd->first_minor = disk->index * RNBD_MINORS;
	gd->minors = RNBD_MINORS;
	gd->fops = &rnbd_disk_ops;
	gd->private_data = disk;
	snprintf(gd->disk_name, sizeof(gd->disk_name), "rnbd%u", disk->index);
	set_disk_ro(gd, disk->open.mode == RNBD_MODE_RO);
	disk->gd = gd;
	return 0;
}

static int rnbd_disk_set_up(struct rnbd_disk *disk)
{
	int err = rnbd_disk_make_queue(disk);
	enum rnbd_reason reason;

	if (err)
		return err;
	reason = rnbd_first_open(disk);
	if (reason) {
		pr_err_ratelimited("rnbd: client %s: cannot map %s: %s: %s\n", disk->sess->label,
				   disk->label, rnbd_clt_reasons[reason].name,
				   rnbd_clt_reasons[reason].text);
		/* A plain server has only one errno for this and for a lack of permission. */
		return reason == RNBD_READ_ONLY && disk->open.extended ? -EROFS :
		       rnbd_clt_reasons[reason].err;
	}
	err = device_add_disk(NULL, disk->gd, rnbd_disk_groups);
	if (err)
		return err;
	/* The scan for partitions has had it open, and a worker's close comes late. */
	flush_delayed_fput();

	kref_get(&disk->refs);
	err = rnbd_disk_publish(disk);
	if (!err)
		kobject_uevent(&disk_to_dev(disk->gd)->kobj, KOBJ_ONLINE);
	WRITE_ONCE(disk->added, true);
	queue_work(rnbd_clt_wq, &disk->announce);
	return err;
}

static void rnbd_disk_delete(struct rnbd_disk *disk)
{
	rnbd_disk_unpublish(disk);
	cancel_work_sync(&disk->announce);
	sync_blockdev(disk->gd->part0);
	rnbd_flush_if_needed(disk);
	del_gendisk(disk->gd);
}

static void rnbd_disk_reach(struct rnbd_disk *disk, int step)
{
	scoped_guard(spinlock_irq, &disk->lock)
		WRITE_ONCE(disk->removed, step);
	wake_up_all(&rnbd_clt_wait);
}

static void rnbd_disk_remove(struct rnbd_disk *disk)
{
	if (disk->added)
		rnbd_disk_delete(disk);
	rnbd_disk_reach(disk, 1);
	scoped_guard(spinlock_irq, &disk->lock) {
		if (disk->state != RNBD_FAILED)
			disk->unmap_since = jiffies;
		rnbd_disk_fail(disk, RNBD_UNMAPPED);
	}
	cancel_work_sync(&disk->announce);
	cancel_work_sync(&disk->survey);
	cancel_delayed_work_sync(&disk->settle);
	cancel_delayed_work_sync(&disk->mend);
	rnbd_call_close(disk);
	rnbd_sess_leave(disk);
	rnbd_reserve_exit(&disk->reserve);

	xa_erase(&rnbd_disks, disk->index);
	if (!disk->added)
		ida_free(&rnbd_indices, disk->index);
	if (disk->gd) {
		put_disk(disk->gd);
		blk_mq_free_tag_set(&disk->tags);
	}
	rnbd_disk_reach(disk, 2);
	rnbd_disk_put(disk);
}

/* Returns whether the caller is the first. */
static bool rnbd_disk_doom(struct rnbd_disk *disk)
{
	guard(spinlock_irq)(&disk->lock);
	if (disk->unmapping)
		return false;
	WRITE_ONCE(disk->unmapping, true);
	disk->unmap_since = jiffies;
	rnbd_judge_soon(disk->sess);
	wake_up_all(&rnbd_clt_wait);
	return true;
}

static void rnbd_disk_life(struct work_struct *work)
{
	struct rnbd_disk *disk = container_of(work, struct rnbd_disk, life);
	int result = disk->result;

	if (result > 0) {
		result = rnbd_is_discovery(disk) ? rnbd_list(disk) : rnbd_disk_set_up(disk);
		if (result || rnbd_is_discovery(disk))
			rnbd_disk_doom(disk);
		/* Pairs with rnbd_disk_start(): whoever sees the result sees the listings. */
		smp_store_release(&disk->result, result);
		wake_up_all(&rnbd_clt_wait);
	}
	if (READ_ONCE(disk->unmapping) && !disk->removed)
		rnbd_disk_remove(disk);
	rnbd_disk_put(disk);
}

static void rnbd_disk_queue_life(struct rnbd_disk *disk)
{
	kref_get(&disk->refs);
	if (!queue_work(rnbd_clt_wq, &disk->life))
		rnbd_disk_put(disk);
}

/*
 * Begins to remove a disk. Without @force the caller must keep its gendisk, and it is refused
 * if that is open. An open that comes later finds it doomed.
 */
int rnbd_disk_unmap(struct rnbd_disk *disk, bool force)
{
	int err = force ? 0 : mutex_lock_killable(&disk->gd->open_mutex);

	if (err)
		return err;
	if (!force && !READ_ONCE(disk->unmapping) && disk_openers(disk->gd))
		err = -EBUSY;
	else if (!rnbd_disk_doom(disk))
		err = -EALREADY;
	if (!force)
		mutex_unlock(&disk->gd->open_mutex);
	if (!err)
		rnbd_disk_queue_life(disk);
	return err;
}

/* A server that is away is told later, so that the session's other disks can go on waiting. */
int rnbd_disk_await_removal(struct rnbd_disk *disk)
{
	int err = wait_event_killable(rnbd_clt_wait, READ_ONCE(disk->removed));

	if (!err)
		wait_event_killable_timeout(rnbd_clt_wait, READ_ONCE(disk->removed) == 2,
					    RNBD_CLOSE_PATIENCE);
	return err;
}

static struct rnbd_disk *rnbd_disk_alloc(const struct rnbd_map *map)
{
	struct rnbd_disk *disk = kzalloc_obj(*disk);

	if (!disk)
		return NULL;
	disk->open = map->open;
	disk->nr_poll_queues = map->nr_poll_queues;
	disk->hold_ms = map->hold_ms;
	disk->handle_epoch = 1;
	disk->result = 1;
	kref_init(&disk->refs);
	spin_lock_init(&disk->lock);
	mutex_init(&disk->ask_mutex);
	rnbd_reserve_init(&disk->reserve);
	INIT_LIST_HEAD(&disk->held);
	INIT_LIST_HEAD(&disk->listings);
	INIT_DELAYED_WORK(&disk->mend, rnbd_mend);
	INIT_DELAYED_WORK(&disk->settle, rnbd_settle);
	INIT_WORK(&disk->announce, rnbd_announce);
	INIT_WORK(&disk->survey, rnbd_survey);
	INIT_WORK(&disk->life, rnbd_disk_life);

	disk->label = rnbd_escape(map->open.name);
	disk->reply = kmalloc(rnbd_is_discovery(disk) ? sizeof(struct rnbd_wire_listing) :
			      sizeof(struct rnbd_wire_description), GFP_KERNEL);
	if (disk->label && disk->reply)
		return disk;
	rnbd_disk_put(disk);
	return NULL;
}

/* Gives a disk that has its session a number. The table gets a reference. */
static int rnbd_disk_enlist(struct rnbd_disk *disk)
{
	int index = ida_alloc_max(&rnbd_indices, RNBD_MAX_DISKS - 1, GFP_KERNEL), err;

	if (index < 0)
		return index;
	disk->index = index;
	err = xa_insert(&rnbd_disks, index, disk, GFP_KERNEL);
	if (err)
		ida_free(&rnbd_indices, index);
	else
		kref_get(&disk->refs);
	return err;
}

static int rnbd_disk_start(struct rnbd_disk *disk, const struct rnbd_map *map)
{
	int err = rnbd_sess_join(disk, map);

	if (err)
		return err;
	err = rnbd_disk_enlist(disk);
	if (err) {
		rnbd_sess_leave(disk);
		return err;
	}
	rnbd_disk_queue_life(disk);
	/* Pairs with rnbd_disk_life(). */
	err = wait_event_killable(rnbd_clt_wait, smp_load_acquire(&disk->result) <= 0);
	if (err)
		rnbd_disk_unmap(disk, true);
	else if (disk->result || rnbd_is_discovery(disk))
		rnbd_disk_await_removal(disk);
	return err ?: disk->result;
}

/*
 * Returns a reference when the disk, its files and its link exist, or when a discovery has its
 * listings and has left its session. A map that fails leaves nothing, and returns an ERR_PTR().
 */
struct rnbd_disk *rnbd_disk_map(const struct rnbd_map *map)
{
	struct rnbd_disk *disk = rnbd_disk_alloc(map);
	int err;

	if (!disk)
		return ERR_PTR(-ENOMEM);
	err = rnbd_disk_start(disk, map);
	if (!err)
		return disk;
	rnbd_disk_put(disk);
	return ERR_PTR(err);
}
