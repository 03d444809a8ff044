// SPDX-License-Identifier: GPL-2.0
/*
 * An open: from a name to a handle.
 *
 *   1. find the export, or else the path under dev_search_path
 *   2. look at the device; a returning client that had another goes no further
 *   3. claim it, be judged among its other openers, and be recorded as a writer
 *   4. look at the grant again, since all that has slept, and start the handle
 *
 * Nothing is read from the device or written to it on the way.
 */
#include <linux/hashtable.h>

#include "server.h"

#define RNBD_SESSNAME		"%SESSNAME%"

/* How long one open waits for closed handles. A plain client would not ask again. */
#define RNBD_BUSY_PATIENCE	HZ
#define RNBD_PLAIN_PATIENCE	(600 * HZ)
#define RNBD_BUSY_STEP		(HZ / 10)

/* Each takes a worker, which the opens of other devices need too. */
#define RNBD_MAX_WAITERS	32

/* Clients that hold try each second, so this lets a writer back in before its standby. */
#define RNBD_GRACE		(3 * HZ)

/**
 * struct rnbd_opening - an open that is under way
 * @open: the request
 * @handle: what it makes
 * @generation: of the handle's export, when it was found
 * @id: that export's configured identity, or empty
 * @path: of the device
 */
struct rnbd_opening {
	const struct rnbd_open *open;
	struct rnbd_handle *handle;
	u32 generation;
	char id[RNBD_ID_SIZE];
	char path[PATH_MAX];
};

static enum rnbd_reason rnbd_search(struct rnbd_opening *opening)
{
	const char *mark = strstr(rnbd_search_path, RNBD_SESSNAME), *name = opening->open->name;
	struct rnbd_srv_sess *sess = opening->handle->sess;
	int len;

	if (!*rnbd_search_path)
		return RNBD_NOT_FOUND;
	if (strstr(name, ".."))
		return RNBD_BAD_NAME;
	if (mark && !rtrs_srv_owns_name(sess->rtrs))
		return RNBD_FOREIGN_NAME;

	if (mark)
		len = snprintf(opening->path, PATH_MAX, "%.*s/%s%s/%s",
			       (int)(mark - rnbd_search_path), rnbd_search_path, sess->name,
			       mark + strlen(RNBD_SESSNAME), name);
	else
		len = snprintf(opening->path, PATH_MAX, "%s/%s", rnbd_search_path, name);
	opening->handle->access = RNBD_ACCESS_WRITE;
	return len < PATH_MAX ? RNBD_NONE : RNBD_BAD_NAME;
}

static enum rnbd_reason rnbd_access_suffices(const struct rnbd_handle *handle,
					     const struct rnbd_open *open)
{
	if (handle->access > RNBD_ACCESS_READ || !rnbd_handle_writes(handle))
		return RNBD_NONE;
	if (!(open->flags & RNBD_RESUME))
		return RNBD_NOT_WRITABLE;
	return rnbd_export_may_yet_grant(handle->export, handle->sess) ? RNBD_NOT_FOUND :
									 RNBD_REVOKED;
}

/* An export that the client may not open is passed over, exactly as if there were none. */
static enum rnbd_reason rnbd_resolve(struct rnbd_opening *opening)
{
	struct rnbd_handle *handle = opening->handle;
	struct rnbd_export *export;

	guard(mutex)(&rnbd_srv_mutex);
	export = rnbd_export_find(handle->name);
	handle->access = export ? rnbd_export_access(export, handle->sess) : RNBD_ACCESS_NONE;
	if (!handle->access)
		return rnbd_search(opening);

	config_group_get(&export->group);
	export->users++;
	handle->export = export;
	handle->write_through = export->write_through;
	opening->generation = export->generation;
	strscpy(opening->id, export->id, sizeof(opening->id));
	strscpy(opening->path, export->device, sizeof(opening->path));
	return rnbd_access_suffices(handle, opening->open);
}

static enum rnbd_reason rnbd_reason_of(struct file *error)
{
	switch (PTR_ERR(error)) {
	case -ENOENT:
	case -ENOTDIR:
	case -ENXIO:
	case -ENODEV:
	case -ENOMEDIUM:
		return RNBD_NOT_FOUND;
	case -ENOTBLK:
		return RNBD_NOT_BLOCK;
	case -EBUSY:
		return RNBD_CLAIMED;
	case -EROFS:
		return RNBD_READ_ONLY;
	case -ENOMEM:
		return RNBD_NO_MEMORY;
	default:
		return RNBD_OPEN_FAILED;
	}
}

static enum rnbd_reason rnbd_inspect(struct rnbd_opening *opening, struct block_device *bdev)
{
	struct rnbd_handle *handle = opening->handle;
	const struct rnbd_open *open = opening->open;
	struct rnbd_proof found = {
		.sectors = bdev_nr_sectors(bdev),
		.logical_block_size = bdev_logical_block_size(bdev),
	};
	enum rnbd_reason reason;

	/* A loop, dm or md device that is still being set up. */
	if (open->flags & RNBD_RESUME && open->proof.sectors && !found.sectors)
		return RNBD_NOT_FOUND;
	if (!open->extended && found.logical_block_size > U16_MAX)
		return RNBD_UNSUPPORTED;
	handle->diskseq = READ_ONCE(bdev->bd_disk->diskseq);
	if (rnbd_identify(bdev, opening->id, &handle->identity))
		return RNBD_NO_MEMORY;
	handle->volume = rnbd_volume_get(handle, bdev);
	if (!handle->volume)
		return RNBD_NO_MEMORY;

	found.uuid = handle->identity.uuid;
	reason = open->flags & RNBD_RESUME ? rnbd_judge_device(&open->proof, &found) : RNBD_NONE;
	return reason ?: rnbd_handle_writes(handle) && bdev_read_only(bdev) ? RNBD_READ_ONLY :
									      RNBD_NONE;
}

/* A reader claims the device if it can, so that it is not mounted afterwards. */
static enum rnbd_reason rnbd_claim(struct rnbd_handle *handle, struct block_device *bdev,
				   const struct rnbd_open *open)
{
	blk_mode_t mode = BLK_OPEN_READ | (rnbd_handle_writes(handle) ? BLK_OPEN_WRITE : 0);
	struct file *file = bdev_file_open_by_dev(bdev->bd_dev, mode, handle->volume, NULL);

	if (file == ERR_PTR(-EBUSY) && !rnbd_handle_writes(handle))
		file = bdev_file_open_by_dev(bdev->bd_dev, mode, NULL, NULL);
	if (IS_ERR(file))
		return rnbd_reason_of(file);
	handle->file = file;
	handle->bdev = file_bdev(file);

	/* A client that knows of no cache sends no flush, even if the device gains one later. */
	handle->write_through |= !bdev_write_cache(bdev) ||
				 (open->flags & (RNBD_RESUME | RNBD_FLUSHES)) == RNBD_RESUME;
	return handle->bdev == bdev ? RNBD_NONE : RNBD_NOT_FOUND;
}

static enum rnbd_reason rnbd_take_device(struct rnbd_opening *opening)
{
	struct file *peek = rnbd_device_peek(opening->path);
	enum rnbd_reason reason;

	if (IS_ERR(peek))
		return rnbd_reason_of(peek);
	reason = rnbd_inspect(opening, file_bdev(peek)) ?:
		 rnbd_claim(opening->handle, file_bdev(peek), opening->open);
	rnbd_device_close(peek);
	return reason;
}

/*
 * Returns whether the session's other handles settle the open. Failover repeats opens, so one
 * of the same name and mode gives its description again. The caller holds the mutex.
 */
static bool rnbd_is_settled(struct rnbd_handle *handle, enum rnbd_reason *reason,
			    struct rnbd_description *device)
{
	struct rnbd_handle *other;
	unsigned long id;

	xa_for_each(&handle->sess->handles, id, other) {
		bool same_name = !strcmp(other->name, handle->name);

		if (other->closed) {
			if (same_name && other->released)
				rnbd_handle_forget(other);
		} else if (same_name || other->volume == handle->volume) {
			*reason = same_name && other->mode == handle->mode &&
				  other->extended == handle->extended ? RNBD_NONE : RNBD_DUPLICATE;
			rnbd_handle_describe(other, device);
			return true;
		}
	}
	return false;
}

/* All that may have changed while the open has slept. The caller holds both mutexes. */
static enum rnbd_reason rnbd_may_start(struct rnbd_opening *opening)
{
	struct rnbd_handle *handle = opening->handle;
	struct rnbd_export *export = handle->export;

	if (handle->sess->ending)
		return RNBD_BUSY;
	if (handle->sess->nr_handles >= RNBD_MAX_DISKS)
		return RNBD_TOO_MANY;
	if (export && (!hash_hashed(&export->by_name) ||
		       export->generation != opening->generation ||
		       rnbd_export_access(export, handle->sess) < handle->access))
		return RNBD_NOT_FOUND;
	return rnbd_volume_has_room(handle, opening->open);
}

/* If the handle is started, it is no longer the opening's. */
static enum rnbd_reason rnbd_start(struct rnbd_opening *opening, struct rnbd_description *device)
{
	struct rnbd_handle *handle = opening->handle;
	enum rnbd_reason reason;

	guard(mutex)(&rnbd_srv_mutex);
	/* The name has led two opens at once to two devices. */
	if (rnbd_is_settled(handle, &reason, device))
		return RNBD_DUPLICATE;
	reason = rnbd_may_start(opening) ?: rnbd_handle_start(handle);
	if (!reason) {
		*device = handle->told;
		opening->handle = NULL;
	}
	return reason;
}

static enum rnbd_reason rnbd_start_writer(struct rnbd_opening *opening,
					  struct rnbd_description *device)
{
	struct rnbd_volume *volume = opening->handle->volume;
	struct rnbd_record before = volume->record;
	enum rnbd_reason reason;

	reason = rnbd_volume_add_writer(opening->handle, opening->open) ?:
		 rnbd_start(opening, device);
	if (reason)
		rnbd_volume_restore(volume, &before);
	return reason;
}

static enum rnbd_reason rnbd_admit(struct rnbd_opening *opening, struct rnbd_description *device)
{
	struct rnbd_handle *handle = opening->handle;
	enum rnbd_reason reason;

	guard(mutex)(&handle->volume->mutex);
	scoped_guard(mutex, &rnbd_srv_mutex)
		if (rnbd_is_settled(handle, &reason, device))
			return reason;
	reason = rnbd_volume_judge(handle, opening->open);
	scoped_guard(mutex, &rnbd_srv_mutex)
		reason = reason ?: rnbd_may_start(opening);
	if (reason)
		return reason;

	if (rnbd_handle_publish(handle))
		return RNBD_NO_MEMORY;
	reason = rnbd_handle_writes(handle) ? rnbd_start_writer(opening, device) :
					      rnbd_start(opening, device);
	if (reason)
		rnbd_handle_unpublish(handle);
	return reason;
}

/* Sleeps until a count of the volume's changes. Returns false if too many opens do so already. */
static bool rnbd_await_change(struct rnbd_handle *handle, const unsigned int *count,
			      unsigned int was, long timeout)
{
	bool may = atomic_inc_return(&handle->volume->waiters) <= RNBD_MAX_WAITERS;

	if (may)
		wait_event_idle_timeout(rnbd_srv_wait,
					READ_ONCE(*count) != was || READ_ONCE(handle->sess->ending),
					timeout);
	atomic_dec(&handle->volume->waiters);
	return may && !READ_ONCE(handle->sess->ending);
}

static enum rnbd_reason rnbd_admit_patiently(struct rnbd_opening *opening,
					     struct rnbd_description *device)
{
	bool returns = opening->open->flags & RNBD_RESUME;
	struct rnbd_handle *handle = opening->handle;
	struct rnbd_volume *volume = handle->volume;
	enum rnbd_reason reason;
	unsigned long deadline;
	unsigned int users;

	if (rnbd_handle_writes(handle)) {
		if (!returns && rnbd_volume_awaits_other(handle) &&
		    !rnbd_await_change(handle, &volume->writers, 0, RNBD_GRACE))
			return RNBD_BUSY;
		/* An open that comes to nothing should cost nobody a token. */
		scoped_guard(mutex, &rnbd_srv_mutex)
			if (rnbd_is_settled(handle, &reason, device))
				return reason;
		reason = rnbd_void_overlaps(handle, returns);
		if (reason)
			return reason;
	}

	deadline = jiffies + (handle->extended ? RNBD_BUSY_PATIENCE : RNBD_PLAIN_PATIENCE);
	do {
		users = READ_ONCE(volume->users);
		reason = rnbd_admit(opening, device);
	} while (reason == RNBD_BUSY && time_is_after_jiffies(deadline) &&
		 rnbd_await_change(handle, &volume->users, users, RNBD_BUSY_STEP));
	return reason;
}

/* A handle that is started may be released at once, so this has its own use of the volume. */
static enum rnbd_reason rnbd_queue_for_volume(struct rnbd_opening *opening,
					      struct rnbd_description *device)
{
	struct rnbd_volume *volume = opening->handle->volume;
	enum rnbd_reason reason;

	scoped_guard(mutex, &rnbd_srv_mutex)
		volume->users++;
	reason = rnbd_admit_patiently(opening, device);
	scoped_guard(mutex, &rnbd_srv_mutex)
		rnbd_volume_put(volume);
	return reason;
}

static enum rnbd_reason rnbd_try_open(struct rnbd_opening *opening, struct rnbd_description *device)
{
	enum rnbd_reason reason;

	scoped_guard(mutex, &rnbd_srv_mutex)
		if (rnbd_is_settled(opening->handle, &reason, device))
			return reason;
	return rnbd_resolve(opening) ?: rnbd_take_device(opening) ?:
	       rnbd_queue_for_volume(opening, device);
}

/* Counts a refusal. Returns the reason that the client may hear. */
static enum rnbd_reason rnbd_refuse_open(struct rnbd_handle *handle, const struct rnbd_open *open,
					 enum rnbd_reason reason)
{
	bool unknown = reason == RNBD_NOT_FOUND || reason == RNBD_FOREIGN_NAME;

	guard(mutex)(&rnbd_srv_mutex);
	if (unknown && !handle->export && rnbd_export_was_withdrawn(handle->sess, open))
		reason = RNBD_REVOKED;
	rnbd_srv_refuse(handle->sess, handle->export ?: rnbd_export_find(open->name), handle->label,
			reason, open->flags & RNBD_RESUME && !rnbd_is_failed_proof(reason));
	return reason == RNBD_FOREIGN_NAME ? RNBD_NOT_FOUND : reason;
}

/* Returns %RNBD_NONE and the description, or why not. */
enum rnbd_reason rnbd_srv_open(struct rnbd_srv_sess *sess, const struct rnbd_open *open,
			       struct rnbd_description *device)
{
	struct rnbd_opening *opening __free(kfree) = kzalloc_obj(*opening);
	enum rnbd_reason reason;

	if (opening)
		opening->handle = rnbd_handle_alloc(sess, open);
	if (!opening || !opening->handle)
		return RNBD_NO_MEMORY;
	opening->open = open;

	reason = rnbd_try_open(opening, device);
	if (reason)
		reason = rnbd_refuse_open(opening->handle, open, reason);
	if (opening->handle)
		rnbd_handle_undo(opening->handle);
	return reason;
}
