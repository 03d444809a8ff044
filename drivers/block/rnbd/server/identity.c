// SPDX-License-Identifier: GPL-2.0
/*
 * What tells a device from all others, across reboots if it can.
 *
 * That is the first there is of: a configured text; what the driver shows in sysfs; a loop
 * device's file; a partition's UUID. A kernel name such as vdb is none, so a device without
 * these is known only by its instance. Clients get a hash, in the form of a UUID.
 */
#include <crypto/sha2.h>
#include <linux/major.h>
#include <linux/namei.h>

#include "../file.h"
#include "server.h"

/* An identity that is being put together. */
struct rnbd_tracer {
	struct sha256_ctx hash;
	struct gendisk *disk;
	char path[64];
	char text[PATH_MAX];
};

static void rnbd_mix(struct rnbd_tracer *tracer, const char *text)
{
	sha256_update(&tracer->hash, text, strlen(text) + 1);
}

static void rnbd_mix_number(struct rnbd_tracer *tracer, u64 number)
{
	__le64 bytes = cpu_to_le64(number);

	sha256_update(&tracer->hash, (u8 *)&bytes, sizeof(bytes));
}

/* Returns the text of the file, or NULL if it says nothing: drivers show zeros for "none". */
static const char *rnbd_mix_file(struct rnbd_tracer *tracer, const char *path)
{
	const char *text = rnbd_file_text(path, tracer->text, sizeof(tracer->text));

	if (!text[strspn(text, "0-")])
		return NULL;
	rnbd_mix(tracer, text);
	return text;
}

static const char *rnbd_mix_attribute(struct rnbd_tracer *tracer, const char *name)
{
	dev_t devt = disk_devt(tracer->disk);

	snprintf(tracer->path, sizeof(tracer->path), "/sys/dev/block/%u:%u/%s", MAJOR(devt),
		 MINOR(devt), name);
	return rnbd_mix_file(tracer, tracer->path);
}

/* Two servers' disks must not look alike to a client, though their serials do. */
static bool rnbd_mix_machine(struct rnbd_tracer *tracer)
{
	rnbd_mix_file(tracer, "/etc/machine-id");
	return true;
}

static int rnbd_stat(const char *name, struct kstat *stat)
{
	struct path path;
	int err = 0;

	scoped_with_init_fs()
		err = kern_path(name, LOOKUP_FOLLOW, &path);
	if (err)
		return err;
	err = vfs_getattr(&path, stat, STATX_INO | STATX_BTIME, AT_STATX_SYNC_AS_STAT);
	path_put(&path);
	return err;
}

/* Another file under the same name is another device. */
static bool rnbd_mix_loop(struct rnbd_tracer *tracer)
{
	const char *name = rnbd_mix_attribute(tracer, "loop/backing_file");
	struct kstat stat;

	if (!name || rnbd_stat(name, &stat) || !S_ISREG(stat.mode))
		return false;
	rnbd_mix_number(tracer, stat.ino);
	if (stat.result_mask & STATX_BTIME)
		rnbd_mix_number(tracer, timespec64_to_ns(&stat.btime));
	rnbd_mix_attribute(tracer, "loop/offset");
	return true;
}

static bool rnbd_mix_disk(struct rnbd_tracer *tracer)
{
	static const char * const unique[] = { "dm/uuid", "md/uuid", "wwid", "device/wwid" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(unique); i++)
		if (rnbd_mix_attribute(tracer, unique[i]))
			return true;
	return (rnbd_mix_attribute(tracer, "serial") || rnbd_mix_loop(tracer)) &&
	       rnbd_mix_machine(tracer);
}

/* A DOS partition's is the disk's signature, which may be zero, and its number. */
static bool rnbd_mix_partition(struct rnbd_tracer *tracer, struct block_device *bdev)
{
	if (!bdev_is_partition(bdev))
		return false;
	rnbd_mix_number(tracer, get_start_sect(bdev));
	if (!bdev->bd_meta_info || !*bdev->bd_meta_info->uuid)
		return false;
	rnbd_mix(tracer, bdev->bd_meta_info->uuid);
	return !str_has_prefix(bdev->bd_meta_info->uuid, "00000000-");
}

static bool rnbd_mix_device(struct rnbd_tracer *tracer, struct block_device *bdev)
{
	bool disk = rnbd_mix_disk(tracer), partition = rnbd_mix_partition(tracer, bdev);

	return disk || (partition && rnbd_mix_machine(tracer));
}

/* Without the boot's id, no instance is taken for one of an earlier load of the module. */
static void rnbd_mix_instance(struct rnbd_tracer *tracer, struct block_device *bdev)
{
	if (!rnbd_mix_file(tracer, "/proc/sys/kernel/random/boot_id"))
		rnbd_mix_number(tracer, rnbd_run_id);
	rnbd_mix_number(tracer, bdev->bd_disk->diskseq);
	rnbd_mix_number(tracer, get_start_sect(bdev));
}

/* It is of version 8, as RFC 9562 has it for such hashes. The tracer starts over. */
static void rnbd_mix_finish(struct rnbd_tracer *tracer, uuid_t *uuid)
{
	u8 digest[SHA256_DIGEST_SIZE];

	sha256_final(&tracer->hash, digest);
	sha256_init(&tracer->hash);
	digest[6] = (digest[6] & 0x0f) | 0x80;
	digest[8] = (digest[8] & 0x3f) | 0x80;
	import_uuid(uuid, digest);
}

/* @id is the configured identity, or empty. For a kernel thread. Returns 0 or -ENOMEM. */
int rnbd_identify(struct block_device *bdev, const char *id, struct rnbd_identity *identity)
{
	struct rnbd_tracer *tracer __free(kfree) = kmalloc_obj(*tracer);

	if (!tracer)
		return -ENOMEM;
	tracer->disk = bdev->bd_disk;
	sha256_init(&tracer->hash);
	rnbd_mix_instance(tracer, bdev);
	rnbd_mix_finish(tracer, &identity->instance);

	if (strlen(id) == UUID_STRING_LEN && !uuid_parse(id, &identity->uuid))
		return 0;
	rnbd_mix(tracer, id);
	if (*id || rnbd_mix_device(tracer, bdev))
		rnbd_mix_finish(tracer, &identity->uuid);
	else
		identity->uuid = identity->instance;
	return 0;
}

/* Opens a device for reading, without a claim. For a kernel thread. */
struct file *rnbd_device_peek(const char *path)
{
	dev_t devt = 0;
	int err = 0;

	scoped_with_init_fs()
		err = lookup_bdev(path, &devt);
	return err ? ERR_PTR(err) : bdev_file_open_by_dev(devt, BLK_OPEN_READ, NULL, NULL);
}

/* The device is free when this returns, which a plain bdev_fput() leaves for a later tick. */
void rnbd_device_close(struct file *file)
{
	get_file(file);
	bdev_fput(file);
	rnbd_file_close(file);
}
