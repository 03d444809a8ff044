// SPDX-License-Identifier: GPL-2.0
/*
 * Volumes: who may join a device's openers, and whether a returning writer may go on.
 *
 * A client that returns sends its unanswered writes again. That is harmless only if:
 *
 * - No old copy can still land. So a writer waits until closed ones have been released.
 * - Nobody else has written. A new writer changes the token, durably, before its first write.
 *   Those who are connected hear of the new one; those who are away cannot come back.
 * - No acknowledged write was lost. The record says, durably, that there is a writer, until the
 *   last has been flushed. If a reboot finds it so, or a flush fails, the cache's id changes.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/major.h>
#include <linux/part_stat.h>

#include "server.h"

#define RNBD_VOLUME_TABLE_BITS	10

/* RTRS no longer counts the buffers of abandoned I/O, so they are bounded here. */
#define RNBD_MAX_ABANDONED	8

static DEFINE_HASHTABLE(rnbd_volumes, RNBD_VOLUME_TABLE_BITS);

static u32 rnbd_uuid_hash(const uuid_t *uuid)
{
	return jhash(uuid, sizeof(*uuid), 0);
}

static struct rnbd_volume *rnbd_volume_find(const uuid_t *uuid)
{
	struct rnbd_volume *volume;

	hash_for_each_possible(rnbd_volumes, volume, by_uuid, rnbd_uuid_hash(uuid))
		if (uuid_equal(&volume->uuid, uuid))
			return volume;
	return NULL;
}

static bool rnbd_volume_is_other(struct rnbd_volume *volume, struct block_device *bdev)
{
	struct rnbd_handle *other;

	list_for_each_entry(other, &volume->handles, in_volume)
		if (!other->closed && other->bdev != bdev && disk_live(other->bdev->bd_disk))
			return true;
	return false;
}

/* Returns a reference, or NULL. The caller holds rnbd_srv_mutex. */
static struct rnbd_volume *rnbd_volume_find_or_make(const uuid_t *uuid)
{
	struct rnbd_volume *volume = rnbd_volume_find(uuid);

	if (!volume) {
		volume = kzalloc_obj(*volume);
		if (!volume)
			return NULL;
		volume->uuid = *uuid;
		mutex_init(&volume->mutex);
		INIT_LIST_HEAD(&volume->handles);
		hash_add(rnbd_volumes, &volume->by_uuid, rnbd_uuid_hash(uuid));
	}
	volume->users++;
	return volume;
}

/* Returns a reference, or NULL. An identity that two open devices claim is none. */
struct rnbd_volume *rnbd_volume_get(struct rnbd_handle *handle, struct block_device *bdev)
{
	struct rnbd_identity *identity = &handle->identity;
	struct rnbd_volume *volume;

	guard(mutex)(&rnbd_srv_mutex);
	volume = rnbd_volume_find(&identity->uuid);
	if (volume && rnbd_volume_is_other(volume, bdev)) {
		pr_warn_ratelimited("rnbd: server: %pg has the identity of another device; give its export an id\n",
				    bdev);
		identity->uuid = identity->instance;
	}
	return rnbd_volume_find_or_make(&identity->uuid);
}

static void rnbd_volume_free(struct rnbd_volume *volume)
{
	hash_del(&volume->by_uuid);
	mutex_destroy(&volume->mutex);
	kfree(volume);
}

/* The caller holds rnbd_srv_mutex. A record that is nowhere else stays. */
void rnbd_volume_put(struct rnbd_volume *volume)
{
	struct rnbd_record *record = &volume->record;

	if (!--volume->users && (volume->saved || (!record->token && uuid_is_null(&record->alias))))
		rnbd_volume_free(volume);
}

void rnbd_volume_renew(u64 *id)
{
	guard(mutex)(&rnbd_srv_mutex);
	*id = get_random_u64() | 1;
}

/* Fails if the ledger is left with an older record, which could later be believed. */
enum rnbd_reason rnbd_volume_save(struct rnbd_volume *volume)
{
	int err = rnbd_ledger_write(&volume->uuid, &volume->record);

	volume->saved = !err;
	volume->in_ledger |= !err;
	if (err && *rnbd_state_dir)
		pr_warn_ratelimited("rnbd: server: cannot write to %s: %pe; writers will not ride through a restart\n",
				    rnbd_state_dir, ERR_PTR(err));
	return err && volume->in_ledger ? RNBD_LEDGER : RNBD_NONE;
}

/* Returns false if the ledger cannot be read now. */
static bool rnbd_volume_load(struct rnbd_volume *volume)
{
	struct rnbd_record record = {};
	int err;

	if (volume->loaded)
		return true;
	err = rnbd_ledger_read(&volume->uuid, &record);
	if (err && err != -ENOENT && err != -ENOTDIR)
		return false;
	if (!record.clean)
		record.cache_id = get_random_u64();
	scoped_guard(mutex, &rnbd_srv_mutex)
		volume->record = record;
	volume->loaded = true;
	volume->in_ledger = !err;
	volume->saved = !err;
	return true;
}

void rnbd_volume_leave(struct rnbd_volume *volume)
{
	mutex_unlock(&volume->mutex);
	guard(mutex)(&rnbd_srv_mutex);
	rnbd_volume_put(volume);
}

/* Gives an identity's volume, with its record and its mutex, until rnbd_volume_leave(). */
enum rnbd_reason rnbd_volume_enter(const uuid_t *uuid, struct rnbd_volume **entered)
{
	struct rnbd_volume *volume = NULL;

	scoped_guard(mutex, &rnbd_srv_mutex)
		volume = rnbd_volume_find_or_make(uuid);
	if (!volume)
		return RNBD_NO_MEMORY;
	mutex_lock(&volume->mutex);
	*entered = volume;
	if (rnbd_volume_load(volume))
		return RNBD_NONE;
	rnbd_volume_leave(volume);
	return RNBD_LEDGER;
}

static u32 rnbd_writer_hash(const struct rnbd_handle *handle)
{
	const char *name = handle->sess->peer.directory;

	return jhash(name, strlen(name), 0) | 1;
}

/* Returns whether this server's restart has put out another writer, who may be on its way back. */
bool rnbd_volume_awaits_other(struct rnbd_handle *handle)
{
	struct rnbd_volume *volume = handle->volume;
	struct rnbd_record *record = &volume->record;

	guard(mutex)(&volume->mutex);
	rnbd_volume_load(volume);
	return record->absent && record->absent != rnbd_writer_hash(handle) &&
	       record->run != rnbd_run_id && !record->shared;
}

static u64 rnbd_sectors_written(struct block_device *bdev)
{
	return part_stat_read(bdev, sectors[STAT_WRITE]) +
	       part_stat_read(bdev, sectors[STAT_DISCARD]);
}

/*
 * The device's own counters show a writer on this machine. Loop devices keep theirs for good,
 * and a partition's start over when the table is read again.
 */
static bool rnbd_was_written_here(struct rnbd_handle *handle)
{
	const struct rnbd_record *record = &handle->volume->record;
	u64 written = rnbd_sectors_written(handle->bdev);
	int major = handle->bdev->bd_disk->major;

	if (uuid_equal(&record->instance, &handle->identity.instance))
		return record->clean && written && written != record->written;
	return written && major != LOOP_MAJOR && major != NBD_MAJOR;
}

static enum rnbd_reason rnbd_volume_prove(struct rnbd_handle *handle, const struct rnbd_open *open)
{
	struct rnbd_volume *volume = handle->volume;
	struct rnbd_record *record = &volume->record;

	if (!record->token)
		return RNBD_NO_RECORD;
	if (!volume->writers && record->token == open->proof.token &&
	    rnbd_was_written_here(handle)) {
		rnbd_volume_renew(&record->token);
		rnbd_volume_save(volume);
	}
	if (record->token != open->proof.token)
		return RNBD_OTHER_WRITER;
	if (open->flags & RNBD_UNFLUSHED && record->cache_id != open->proof.cache_id)
		return RNBD_LOST_WRITES;
	return RNBD_NONE;
}

/* Without an export, a second writer must be migrating, or returning with the first's token. */
static bool rnbd_may_join(const struct rnbd_handle *handle, const struct rnbd_handle *writer,
			  const struct rnbd_open *open)
{
	if (handle->export || writer->export)
		return handle->access == RNBD_ACCESS_SHARED && writer->access == RNBD_ACCESS_SHARED;
	return handle->mode == RNBD_MODE_MIGRATION || open->flags & RNBD_RESUME;
}

static bool rnbd_volume_is_busy(struct rnbd_handle *handle)
{
	unsigned int abandoned = 0;
	struct rnbd_handle *other;

	guard(mutex)(&rnbd_srv_mutex);
	list_for_each_entry(other, &handle->volume->handles, in_volume) {
		if (!other->closed)
			continue;
		/* The latter still has its directory. */
		if ((rnbd_handle_writes(other) && rnbd_handle_writes(handle)) ||
		    !strcmp(other->sess->peer.directory, handle->sess->peer.directory))
			return true;
		abandoned += other->abandoned;
	}
	return abandoned >= RNBD_MAX_ABANDONED;
}

/* The caller holds rnbd_srv_mutex, and the volume's. */
enum rnbd_reason rnbd_volume_has_room(struct rnbd_handle *handle, const struct rnbd_open *open)
{
	enum rnbd_reason reason = RNBD_NONE;
	unsigned int writers = 0;
	struct rnbd_handle *other;

	list_for_each_entry(other, &handle->volume->handles, in_volume) {
		if (!rnbd_handle_writes(other) || !rnbd_handle_writes(handle))
			continue;
		if (other->closed)
			return RNBD_BUSY;
		if (!rnbd_may_join(handle, other, open) || (!handle->export && ++writers > 1))
			reason = RNBD_HAS_WRITER;
	}
	return reason;
}

/* Judges a handle that has its device open. The caller holds the volume's mutex. */
enum rnbd_reason rnbd_volume_judge(struct rnbd_handle *handle, const struct rnbd_open *open)
{
	if (rnbd_volume_is_busy(handle))
		return RNBD_BUSY;
	if (!rnbd_handle_writes(handle))
		return RNBD_NONE;
	if (!rnbd_volume_load(handle->volume))
		return RNBD_LEDGER;
	return open->flags & RNBD_RESUME ? rnbd_volume_prove(handle, open) : RNBD_NONE;
}

/* Records a handle that has passed, and counts it even on failure. Under the volume's mutex. */
enum rnbd_reason rnbd_volume_add_writer(struct rnbd_handle *handle, const struct rnbd_open *open)
{
	bool shared = handle->access == RNBD_ACCESS_SHARED;
	struct rnbd_volume *volume = handle->volume;
	struct rnbd_record *record = &volume->record;

	if (!(open->flags & RNBD_RESUME) && !(shared && record->shared)) {
		rnbd_volume_renew(&record->token);
		record->shared = shared;
	}
	record->shared &= shared;
	record->instance = handle->identity.instance;
	record->absent = rnbd_writer_hash(handle);
	record->run = rnbd_run_id;
	record->clean = false;
	if (volume->writers++)
		rnbd_handles_check_now();
	return rnbd_volume_save(volume);
}

/* The writer that was just added has not started after all, so it must cost nobody its token. */
void rnbd_volume_restore(struct rnbd_volume *volume, const struct rnbd_record *record)
{
	scoped_guard(mutex, &rnbd_srv_mutex)
		volume->record = *record;
	if (--volume->writers)
		rnbd_handles_check_now();
	rnbd_volume_save(volume);
}

/* The handle has no I/O any more. The flush may take long, so it is outside the mutex. */
void rnbd_volume_remove_writer(struct rnbd_handle *handle)
{
	struct rnbd_volume *volume = handle->volume;
	struct rnbd_record *record = &volume->record;
	int err = blkdev_issue_flush(handle->bdev);

	guard(mutex)(&volume->mutex);
	if (err || handle->closed == RNBD_REMOVED) {
		pr_warn_ratelimited("rnbd: server %s: %s may have lost unflushed writes\n",
				    handle->sess->label, handle->label);
		rnbd_volume_renew(&record->cache_id);
	}
	record->shared &= handle->access == RNBD_ACCESS_SHARED || handle->closed == RNBD_REVOKED;
	if (--volume->writers)
		return;
	record->clean = true;
	record->written = rnbd_sectors_written(handle->bdev);
	if (handle->closed != RNBD_OUTAGE && handle->closed != RNBD_PAUSED)
		record->absent = 0;
	rnbd_volume_save(volume);
}

void rnbd_volumes_exit(void)
{
	struct rnbd_volume *volume;
	struct hlist_node *next;
	int bucket;

	hash_for_each_safe(rnbd_volumes, bucket, next, volume, by_uuid)
		rnbd_volume_free(volume);
}
