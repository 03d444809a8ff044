/* SPDX-License-Identifier: GPL-2.0 */
/* What this machine does with a block device: its mounts, and the devices built on it. */
#ifndef RTRSCTL_KERNEL_MOUNT_H
#define RTRSCTL_KERNEL_MOUNT_H

#include "util/names.h"

#define BLOCK_DEVICES	"/sys/class/block"
#define SWAP_PLACE	"[SWAP]"

/* For each mount or swap area, the kernel's name for its device, and the label of its place. */
struct mounts {
	struct names devices;
	struct names places;
};

/**
 * struct uses - the uses of one device
 * @mounts: those of the device, its partitions, and whatever is built on them
 * @holders: the devices that are built on it, such as md0 or dm-1
 */
struct uses {
	struct mounts mounts;
	struct names holders;
};

struct mounts mounts_read(void);
void mounts_free(struct mounts *mounts);

bool device_name(char *name, size_t size, const char *path);
struct uses uses_of(const struct mounts *all, const char *device);
void uses_free(struct uses *uses);

#endif /* RTRSCTL_KERNEL_MOUNT_H */
