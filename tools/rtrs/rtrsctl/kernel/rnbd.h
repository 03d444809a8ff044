/* SPDX-License-Identifier: GPL-2.0 */
/* RNBD's disks and exports, as they were at one moment. */
#ifndef RTRSCTL_KERNEL_RNBD_H
#define RTRSCTL_KERNEL_RNBD_H

#include "mount.h"
#include "session.h"
#include "util/file.h"
#include "util/text.h"

#define RNBD_CLIENT_CONTROL	"/sys/class/rnbd-client/ctl"
#define RNBD_CLIENT_PARAMETERS	"/sys/module/rnbd_client/parameters"
#define RNBD_SERVER_CONTROL	"/sys/class/rnbd-server/ctl"
#define RNBD_SERVER_PARAMETERS	"/sys/module/rnbd_server/parameters"
#define RNBD_EXPORTS		"/sys/kernel/config/rnbd/exports"

/* A line "name count". */
struct tally {
	char name[WORD_SIZE];
	long long value;
};

/* The owner frees the array. */
struct tallies {
	struct tally *of;
	size_t count;
};

/*
 * All text is safe to print, and empty if it is not known. @name is the configuration's.
 * @traffic is by enum stat_id. Only a survey fills @uses, here and in an export.
 */
struct disk {
	char device[WORD_SIZE];
	char dir[2 * WORD_SIZE];
	char name[MAX_NAME + 1];
	char session[LABEL_SIZE];
	char export[LABEL_SIZE];
	char mode[WORD_SIZE];
	char state[WORD_SIZE];
	char cause[WORD_SIZE];
	char uuid[2 * WORD_SIZE];
	long long hold_ns;
	long long bytes;
	long long proves;
	long long traffic[STAT_IN_FLIGHT + 1];
	struct tallies stats;
	struct uses uses;
};

struct disks {
	struct disk *of;
	size_t count;
};

/* A session that has a device open, under @name. That is an export's, or in dev_search_path. */
struct opener {
	char session[LABEL_SIZE];
	char name[LABEL_SIZE];
	char kernel_name[WORD_SIZE];
	char mode[WORD_SIZE];
};

struct openers {
	struct opener *of;
	size_t count;
};

/* @state is open, idle, paused or no_device. @kernel_name is that of @device. */
struct export {
	char name[LABEL_SIZE];
	char state[WORD_SIZE];
	char kernel_name[WORD_SIZE];
	char id[NAME_MAX + 1];
	char uuid[2 * WORD_SIZE];
	char *device;
	char *grants;
	long long enabled;
	long long write_through;
	struct tallies stats;
	struct tallies refusals;
	struct uses uses;
	bool configured;
};

struct exports {
	struct export *of;
	size_t count;
	struct openers openers;
};

struct tallies tallies_read(const char *dir, const char *file);
long long tally_of(const struct tallies *tallies, const char *name);

/* What to call a disk, in a message or as an operand. */
static inline const char *disk_title(const struct disk *disk)
{
	return *disk->name ? disk->name : disk->device;
}

struct disks disks_read(void);
void disk_free(struct disk *disk);
void disks_free(struct disks *disks);
bool device_is_claimed(const char *device);

struct exports exports_read(void);
void export_free(struct export *export);
void exports_free(struct exports *exports);

#endif /* RTRSCTL_KERNEL_RNBD_H */
