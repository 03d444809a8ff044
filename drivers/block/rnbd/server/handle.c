// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a handle.
 *
 * Started	It is in its session, and takes I/O.
 * Closed	It takes no more. This never waits, whoever asks for it.
 * Released	Its I/O has ended. It has flushed the device, and let go of it.
 * Forgotten	It has left its session. Until then an extended client can ask why it was closed.
 *
 * The last two come in either order. Each drops a reference.
 *
 * The block layer does not tell a holder of a new size, nor in all kernels of a removal. So
 * the devices of open handles are looked at each second.
 */
#include <trace/events/rnbd_srv.h>

#include "../text.h"
#include "server.h"

static LIST_HEAD(rnbd_open_handles);
static unsigned int rnbd_nr_unreleased;

/* The caller holds the mutex, and the handle is not released. */
void rnbd_handle_describe(struct rnbd_handle *handle, struct rnbd_description *device)
{
	struct block_device *bdev = handle->bdev;
	bool lasting = !uuid_equal(&handle->identity.uuid, &handle->identity.instance);
	bool fua = !handle->write_through && bdev_fua(bdev);

	*device = (struct rnbd_description){
		.proof.uuid		= handle->identity.uuid,
		.proof.sectors		= bdev_nr_sectors(bdev),
		.proof.logical_block_size = bdev_logical_block_size(bdev),
		.id			= handle->told.id,
		.features		= (handle->write_through ? 0 : RNBD_HAS_CACHE) |
					  (fua ? RNBD_HAS_FUA : 0) |
					  (bdev_rot(bdev) ? RNBD_ROTATES : 0) |
					  (lasting ? RNBD_HAS_LASTING_UUID : 0),
		.physical_block_size	= bdev_physical_block_size(bdev),
		.alignment_offset	= max(bdev_alignment_offset(bdev), 0),
		.io_min			= bdev_io_min(bdev),
		.io_opt			= bdev_io_opt(bdev),
		.max_discard_sectors	= bdev_max_discard_sectors(bdev),
		.discard_granularity	= bdev_discard_granularity(bdev),
		.discard_alignment	= bdev_discard_alignment(bdev),
		.max_zeroes_sectors	= bdev_write_zeroes_sectors(bdev),
		.max_erase_sectors	= bdev_max_secure_erase_sectors(bdev),
	};
	if (rnbd_handle_writes(handle)) {
		device->proof.token = handle->volume->record.token;
		device->proof.cache_id = handle->volume->record.cache_id;
	}
}

/* A device that was empty, such as an unbound loop device, has lost nothing by a new medium. */
static bool rnbd_device_is_gone(struct rnbd_handle *handle)
{
	struct gendisk *disk = handle->bdev->bd_disk;

	if (!handle->told.proof.sectors)
		handle->diskseq = READ_ONCE(disk->diskseq);
	return !disk_live(disk) || READ_ONCE(disk->diskseq) != handle->diskseq;
}

static void rnbd_handle_check(struct rnbd_handle *handle)
{
	struct rnbd_description now;

	if (rnbd_device_is_gone(handle)) {
		rnbd_handle_close(handle, RNBD_REMOVED);
		return;
	}
	rnbd_handle_describe(handle, &now);
	if (handle->extended && (now.proof.sectors != handle->told.proof.sectors ||
				 now.proof.token != handle->told.proof.token))
		handle->sess->has_news = true;
	handle->told = now;
}

static void rnbd_handles_check(struct work_struct *work);
static DECLARE_DELAYED_WORK(rnbd_check_work, rnbd_handles_check);

static void rnbd_handles_check(struct work_struct *work)
{
	struct rnbd_handle *handle, *next;

	guard(mutex)(&rnbd_srv_mutex);
	list_for_each_entry_safe(handle, next, &rnbd_open_handles, node)
		rnbd_handle_check(handle);
	list_for_each_entry(handle, &rnbd_open_handles, node) {
		if (handle->sess->has_news)
			rtrs_srv_send_news(handle->sess->rtrs);
		handle->sess->has_news = false;
	}
	if (!list_empty(&rnbd_open_handles))
		queue_delayed_work(rnbd_srv_wq, &rnbd_check_work, HZ);
}

void rnbd_handles_check_now(void)
{
	mod_delayed_work(rnbd_srv_wq, &rnbd_check_work, 0);
}

/* The caller holds the mutex, or is the release. */
void rnbd_handle_add_stats(struct rnbd_handle *handle, struct rnbd_stats *sum)
{
	int cpu, stat;

	for_each_possible_cpu(cpu)
		for (stat = 0; stat < RNBD_NR_STATS; stat++)
			sum->of[stat] += per_cpu_ptr(handle->queues, cpu)->stats.of[stat];
}

/* Lets go of all that an open has gathered, however far it came. It has no I/O. */
void rnbd_handle_undo(struct rnbd_handle *handle)
{
	struct rnbd_volume *volume = handle->volume;

	rnbd_handle_unpublish(handle);
	scoped_guard(mutex, &rnbd_srv_mutex) {
		if (handle->export)
			rnbd_handle_add_stats(handle, &handle->export->stats);
		list_del_init(&handle->in_export);
		handle->bdev = NULL;
	}
	if (handle->file)
		rnbd_device_close(handle->file);
	percpu_ref_exit(&handle->inflight);
	free_percpu(handle->queues);

	scoped_guard(mutex, &rnbd_srv_mutex) {
		list_del_init(&handle->in_volume);
		if (volume)
			rnbd_volume_put(volume);
		if (handle->export)
			WRITE_ONCE(handle->export->users, handle->export->users - 1);
		WRITE_ONCE(handle->released, true);
		rnbd_nr_unreleased--;
	}
	if (handle->export)
		config_group_put(&handle->export->group);
	wake_up_all(&rnbd_srv_wait);
	kobject_put(&handle->kobj);
}

static void rnbd_handle_release(struct work_struct *work)
{
	struct rnbd_handle *handle = container_of(work, struct rnbd_handle, release);
	int cpu;

	/* Whoever has submitted the last I/O may not be done with its queue. */
	for_each_possible_cpu(cpu)
		cancel_work_sync(&per_cpu_ptr(handle->queues, cpu)->work);
	if (rnbd_handle_writes(handle))
		rnbd_volume_remove_writer(handle);
	rnbd_handle_undo(handle);
}

static void rnbd_handle_drained(struct percpu_ref *inflight)
{
	queue_work(rnbd_srv_wq, &container_of(inflight, struct rnbd_handle, inflight)->release);
}

static void rnbd_handle_free(struct kobject *kobj)
{
	struct rnbd_handle *handle = container_of(kobj, struct rnbd_handle, kobj);

	kref_put(&handle->sess->refs, rnbd_srv_sess_release);
	kfree(handle->label);
	kfree_rcu(handle, rcu);
}

static const struct kobj_type rnbd_handle_type = {
	.release	= rnbd_handle_free,
	.sysfs_ops	= &kobj_sysfs_ops,
	.default_groups	= rnbd_handle_groups,
};

/* Returns a handle that must be started or undone, or NULL. */
struct rnbd_handle *rnbd_handle_alloc(struct rnbd_srv_sess *sess, const struct rnbd_open *open)
{
	struct rnbd_handle *handle = kzalloc_obj(*handle);
	int cpu;

	if (!handle)
		return NULL;
	handle->sess = sess;
	handle->mode = open->mode;
	handle->extended = open->extended;
	strscpy(handle->name, open->name, sizeof(handle->name));
	INIT_LIST_HEAD(&handle->in_volume);
	INIT_LIST_HEAD(&handle->in_export);
	INIT_WORK(&handle->release, rnbd_handle_release);
	kobject_init(&handle->kobj, &rnbd_handle_type);
	kref_get(&sess->refs);
	scoped_guard(mutex, &rnbd_srv_mutex)
		rnbd_nr_unreleased++;

	handle->label = rnbd_escape(open->name);
	handle->queues = alloc_percpu(struct rnbd_queue);
	if (!handle->label || !handle->queues ||
	    percpu_ref_init(&handle->inflight, rnbd_handle_drained, 0, GFP_KERNEL)) {
		rnbd_handle_undo(handle);
		return NULL;
	}
	for_each_possible_cpu(cpu)
		INIT_WORK(&per_cpu_ptr(handle->queues, cpu)->work, rnbd_queue_run);
	return handle;
}

/* The caller holds the mutex, and that of the volume. If this succeeds, I/O may come at once. */
enum rnbd_reason rnbd_handle_start(struct rnbd_handle *handle)
{
	struct rnbd_srv_sess *sess = handle->sess;

	if (xa_alloc_cyclic(&sess->handles, &handle->told.id, handle, xa_limit_31b, &sess->next_id,
			    GFP_KERNEL) < 0)
		return RNBD_NO_MEMORY;
	sess->nr_handles++;
	kobject_get(&handle->kobj);

	list_add_tail(&handle->node, &rnbd_open_handles);
	list_add_tail(&handle->in_volume, &handle->volume->handles);
	if (handle->export) {
		list_add_tail(&handle->in_export, &handle->export->handles);
		handle->export->uuid = handle->identity.uuid;
		handle->export->opens++;
	}
	rnbd_handle_describe(handle, &handle->told);
	trace_rnbd_srv_open(sess->label, handle->told.id, handle->label,
			    rnbd_handle_writes(handle) ? "write" : "read");
	queue_delayed_work(rnbd_srv_wq, &rnbd_check_work, HZ);
	wake_up_all(&rnbd_srv_wait);
	return RNBD_NONE;
}

/* Takes a closed handle from its session, unless that has been done. The caller holds the mutex. */
void rnbd_handle_forget(struct rnbd_handle *handle)
{
	struct rnbd_srv_sess *sess = handle->sess;

	if (xa_cmpxchg(&sess->handles, handle->told.id, handle, NULL, 0) != handle)
		return;
	sess->nr_handles--;
	kobject_put(&handle->kobj);
}

/*
 * The caller holds the mutex. @why is %RNBD_UNMAPPED if the client has asked, %RNBD_OUTAGE if
 * the session is ending, and otherwise a reason that the client is told.
 */
void rnbd_handle_close(struct rnbd_handle *handle, enum rnbd_reason why)
{
	struct rnbd_srv_sess *sess = handle->sess;
	bool ours = why < RNBD_NR_SERVER_REASONS;

	if (handle->closed)
		return;
	handle->closed = why;
	list_del(&handle->node);
	percpu_ref_kill(&handle->inflight);
	trace_rnbd_srv_close(sess->label, handle->told.id, handle->label,
			     ours ? rnbd_srv_reasons[why].name :
			     why == RNBD_UNMAPPED ? "unmapped" : "session_ended");
	if (!ours)
		return;

	pr_notice_ratelimited("rnbd: server %s: closed %s: %s: %s\n", sess->label, handle->label,
			      rnbd_srv_reasons[why].name, rnbd_srv_reasons[why].text);
	if (handle->extended)
		rtrs_srv_send_news(sess->rtrs);
}

/* Every session has ended. This waits for the I/O that they have abandoned. */
void rnbd_handles_exit(void)
{
	wait_event_idle(rnbd_srv_wait, !READ_ONCE(rnbd_nr_unreleased));
	cancel_delayed_work_sync(&rnbd_check_work);
	flush_workqueue(rnbd_srv_wq);
}
