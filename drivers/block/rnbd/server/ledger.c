// SPDX-License-Identifier: GPL-2.0
/*
 * The ledger: a file in state_dir for each device that has had a writer.
 *
 * That a standby has written must be known after a reboot, and before any client is let in
 * again, so the kernel writes it itself. A record is overwritten in place. One that is torn,
 * missing or of another format proves nothing, and so only costs its client the ride.
 */
#include <linux/crc32.h>

#include "../file.h"
#include "server.h"

#define RNBD_LEDGER_MAGIC	0x3167646c44424e52ULL	/* "RNBDldg1" */

struct rnbd_stored_record {
	__le64	magic;
	__le64	token;
	__le64	cache_id;
	uuid_t	instance;
	__le64	written;
	__le64	run;
	__le32	absent;
	u8	clean;
	u8	shared;
	u8	reserved[2];
	uuid_t	alias;
	__le32	crc;
} __packed;
static_assert(sizeof(struct rnbd_stored_record) == 84);

static __le32 rnbd_record_crc(const struct rnbd_stored_record *stored)
{
	return cpu_to_le32(crc32_le(~0, (const u8 *)stored, offsetof(typeof(*stored), crc)));
}

static char *rnbd_ledger_path(const uuid_t *uuid)
{
	return kasprintf(GFP_KERNEL, "%s/%pUb", rnbd_state_dir, uuid);
}

/* Returns 0, -ENOENT if there is no record that can be believed, or another errno. */
int rnbd_ledger_read(const uuid_t *uuid, struct rnbd_record *record)
{
	char *path __free(kfree) = rnbd_ledger_path(uuid);
	struct rnbd_stored_record stored;
	ssize_t len;

	if (!*rnbd_state_dir)
		return -ENOENT;
	len = path ? rnbd_file_read(path, &stored, sizeof(stored)) : -ENOMEM;
	if (len < 0)
		return len;
	if (len != sizeof(stored) || le64_to_cpu(stored.magic) != RNBD_LEDGER_MAGIC ||
	    stored.crc != rnbd_record_crc(&stored))
		return -ENOENT;

	*record = (struct rnbd_record){
		.token		= le64_to_cpu(stored.token),
		.cache_id	= le64_to_cpu(stored.cache_id),
		.instance	= stored.instance,
		.alias		= stored.alias,
		.written	= le64_to_cpu(stored.written),
		.run		= le64_to_cpu(stored.run),
		.absent		= le32_to_cpu(stored.absent),
		.clean		= stored.clean,
		.shared		= stored.shared,
	};
	return 0;
}

/* Returns 0 once the record is durable, -ENOENT if there is no state_dir, or another errno. */
int rnbd_ledger_write(const uuid_t *uuid, const struct rnbd_record *record)
{
	char *path __free(kfree) = rnbd_ledger_path(uuid);
	struct rnbd_stored_record stored = {
		.magic		= cpu_to_le64(RNBD_LEDGER_MAGIC),
		.token		= cpu_to_le64(record->token),
		.cache_id	= cpu_to_le64(record->cache_id),
		.instance	= record->instance,
		.alias		= record->alias,
		.written	= cpu_to_le64(record->written),
		.run		= cpu_to_le64(record->run),
		.absent		= cpu_to_le32(record->absent),
		.clean		= record->clean,
		.shared		= record->shared,
	};
	struct file *file;
	loff_t pos = 0;
	ssize_t len;
	int err;

	if (!*rnbd_state_dir)
		return -ENOENT;
	file = path ? rnbd_file_open(path, O_WRONLY | O_CREAT | O_NOFOLLOW) : ERR_PTR(-ENOMEM);
	if (IS_ERR(file))
		return PTR_ERR(file);

	stored.crc = rnbd_record_crc(&stored);
	len = kernel_write(file, &stored, sizeof(stored), &pos);
	err = len < 0 ? len : len != sizeof(stored) ? -EIO : vfs_fsync(file, 0);
	rnbd_file_close(file);
	return err;
}
