// SPDX-License-Identifier: GPL-2.0
/*
 * Writers who know the same sectors under different identities.
 *
 * A new writer takes the tokens of those who are away from the whole disk, or from its
 * partitions. Any of these may have been exported with a configured identity, and that export
 * may be gone. So the record of a device's own identity names the writer's, as its alias.
 */
#include "server.h"

static enum rnbd_reason rnbd_void_token(const uuid_t *uuid)
{
	struct rnbd_volume *volume;
	enum rnbd_reason reason = rnbd_volume_enter(uuid, &volume);

	if (reason)
		return reason;
	if (volume->record.token && !volume->writers) {
		rnbd_volume_renew(&volume->record.token);
		reason = rnbd_volume_save(volume);
	}
	rnbd_volume_leave(volume);
	return reason;
}

/* Voids the tokens under a device's own identity and under its alias, except that of @writer. */
static enum rnbd_reason rnbd_void_device(const uuid_t *own, const uuid_t *writer)
{
	struct rnbd_volume *volume;
	enum rnbd_reason reason = rnbd_volume_enter(own, &volume);
	uuid_t alias;

	if (reason)
		return reason;
	alias = volume->record.alias;
	rnbd_volume_leave(volume);

	if (!uuid_is_null(&alias) && !uuid_equal(&alias, writer))
		reason = rnbd_void_token(&alias);
	return reason ?: uuid_equal(own, writer) ? RNBD_NONE : rnbd_void_token(own);
}

static enum rnbd_reason rnbd_set_alias(const uuid_t *own, const uuid_t *writer, bool replace)
{
	const uuid_t *alias = uuid_equal(own, writer) ? &uuid_null : writer;
	struct rnbd_volume *volume;
	enum rnbd_reason reason = rnbd_volume_enter(own, &volume);

	if (reason)
		return reason;
	if (!uuid_equal(&volume->record.alias, alias) &&
	    (replace || uuid_is_null(&volume->record.alias))) {
		volume->record.alias = *alias;
		volume->saved = false;
	}
	if (!volume->saved && (volume->in_ledger || !uuid_is_null(alias)))
		reason = rnbd_volume_save(volume);
	rnbd_volume_leave(volume);
	return reason;
}

/* A partition that has gone has no writer who could return to it. */
static enum rnbd_reason rnbd_void_part(dev_t devt, const uuid_t *writer)
{
	struct file *peek = bdev_file_open_by_dev(devt, BLK_OPEN_READ, NULL, NULL);
	struct rnbd_identity identity;
	int err;

	if (IS_ERR(peek))
		return PTR_ERR(peek) == -ENOMEM ? RNBD_NO_MEMORY : RNBD_NONE;
	err = rnbd_identify(file_bdev(peek), "", &identity);
	rnbd_device_close(peek);
	return err ? RNBD_NO_MEMORY : rnbd_void_device(&identity.uuid, writer);
}

/* Returns the device number of the first part from *@number on, or 0. The whole disk is part 0. */
static dev_t rnbd_next_part(struct gendisk *disk, unsigned long *number)
{
	struct block_device *part;

	guard(rcu)();
	part = xa_find(&disk->part_tbl, number, ULONG_MAX, XA_PRESENT);
	return part ? part->bd_dev : 0;
}

static enum rnbd_reason rnbd_void_other_parts(struct block_device *bdev, const uuid_t *writer)
{
	enum rnbd_reason reason = RNBD_NONE;
	unsigned long number;
	dev_t devt;

	if (bdev_is_partition(bdev))
		return rnbd_void_part(disk_devt(bdev->bd_disk), writer);
	for (number = 1; !reason && (devt = rnbd_next_part(bdev->bd_disk, &number)); number++)
		reason = rnbd_void_part(devt, writer);
	return reason;
}

/* For a writer that has claimed its device, and has no mutex. One that @returns voids nothing. */
enum rnbd_reason rnbd_void_overlaps(struct rnbd_handle *handle, bool returns)
{
	const uuid_t *writer = &handle->identity.uuid;
	struct rnbd_identity own;

	if (rnbd_identify(handle->bdev, "", &own))
		return RNBD_NO_MEMORY;
	if (returns)
		return rnbd_set_alias(&own.uuid, writer, false);
	return rnbd_void_other_parts(handle->bdev, writer) ?: rnbd_void_device(&own.uuid, writer) ?:
	       rnbd_set_alias(&own.uuid, writer, true);
}
