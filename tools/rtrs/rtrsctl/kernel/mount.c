// SPDX-License-Identifier: GPL-2.0
/*
 * What this machine does with a block device: its mounts, and the devices built on it.
 *
 * Nothing here opens a device or looks at a mounted file system, since either may wait
 * for a disk that holds its I/O.
 */
#include <mntent.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "mount.h"
#include "util/file.h"
#include "util/text.h"

/*
 * Finds the kernel's name for the block device at @path. Returns false if there is none.
 * A copy of a system has no device nodes, so there any file stands for one of its name.
 */
bool device_name(char *name, size_t size, const char *path)
{
	char link[PATH_MAX], target[PATH_MAX], label[LABEL_SIZE];
	struct stat node;

	*name = '\0';
	if (*path != '/' || stat(file_path(link, "", path + 1), &node))
		return false;
	if (!sysroot)
		snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", major(node.st_rdev),
			 minor(node.st_rdev));
	if ((sysroot || S_ISBLK(node.st_mode)) && realpath(link, target))
		set_text(name, size, text_label(label, basename(target)));
	return *name;
}

static void mounts_add(struct mounts *mounts, const char *device, const char *place)
{
	names_add(&mounts->devices, device);
	names_add(&mounts->places, place);
}

/* /proc/swaps begins its lines as /proc/mounts does. With no @place, each has its own. */
static void read_table(struct mounts *mounts, const char *file, const char *place)
{
	char path[PATH_MAX], device[NAME_MAX + 1], label[LABEL_SIZE];
	FILE *table = setmntent(file_path(path, "/proc", file), "re");
	const struct mntent *entry;

	if (!table)
		return;
	while ((entry = getmntent(table)))
		if (after(entry->mnt_fsname, "/dev/") &&
		    device_name(device, sizeof(device), entry->mnt_fsname))
			mounts_add(mounts, device, place ?: text_label(label, entry->mnt_dir));
	endmntent(table);
}

struct mounts mounts_read(void)
{
	struct mounts mounts = {};

	read_table(&mounts, "mounts", NULL);
	read_table(&mounts, "swaps", SWAP_PLACE);
	return mounts;
}

void mounts_free(struct mounts *mounts)
{
	names_free(&mounts->devices);
	names_free(&mounts->places);
}

static void add_uses(struct uses *uses, const struct mounts *all, const char *device)
{
	char *dir = format(BLOCK_DEVICES "/%s", device);
	struct names entries = file_list(dir, ""), holders = file_list(dir, "holders");
	size_t i;

	for (i = 0; i < all->devices.count; i++)
		if (streq(all->devices.of[i], device))
			mounts_add(&uses->mounts, device, all->places.of[i]);
	/* A partition's name begins with its disk's. */
	for (i = 0; i < entries.count; i++)
		if (*(after(entries.of[i], device) ?: ""))
			add_uses(uses, all, entries.of[i]);
	for (i = 0; i < holders.count; i++) {
		if (names_find(&uses->holders, holders.of[i]))
			continue;
		names_add(&uses->holders, holders.of[i]);
		add_uses(uses, all, holders.of[i]);
	}
	names_free(&entries);
	names_free(&holders);
	free(dir);
}

struct uses uses_of(const struct mounts *all, const char *device)
{
	struct uses uses = {};

	if (*device)
		add_uses(&uses, all, device);
	return uses;
}

void uses_free(struct uses *uses)
{
	mounts_free(&uses->mounts);
	names_free(&uses->holders);
}
