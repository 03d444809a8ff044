// SPDX-License-Identifier: GPL-2.0
/* RNBD's disks, as [disk] sections describe them. */
#include <sys/param.h>
#include <unistd.h>

#include "applied.h"
#include "disk.h"
#include "kernel/klog.h"
#include "util/process.h"

#define CONTROL		RNBD_CLIENT_CONTROL
#define DIR_SIZE	(sizeof(CONTROL "/devices/") + NAME_MAX)

/* The port is before the path, which RNBD gives the port that it has read so far. */
#define MAP_LINE "sessname=%s dest_port=%s%s%s device_path=%s access_mode=%s nr_poll_queues=%s%s%s"

/* udev opens a disk for a moment after each of its events. */
#define BUSY_PATIENCE_NS	(2 * NS_PER_SEC)
#define BUSY_RETRY_NS		(100 * NS_PER_MS)

/* An unmap spends most of its time waiting for the block layer, so several run at once. */
#define MAX_UNMAPPERS		32

/* RNBD's link to the disk's directory. */
static const char *directory_of(char dir[DIR_SIZE], const struct section *disk)
{
	char *name = stpcpy(dir, CONTROL "/devices/"), *slash;

	snprintf(name, NAME_MAX + 1, "%s@%s", section_value(disk, "device"),
		 section_value(disk, "session"));
	while ((slash = strchr(name, '/')))
		*slash = '!';
	return dir;
}

bool disk_is_mapped(const struct section *disk)
{
	char dir[DIR_SIZE];

	return file_exists(directory_of(dir, disk), "rnbd");
}

bool disk_is_claimed(const struct section *disk)
{
	char dir[DIR_SIZE], link[PATH_MAX], target[PATH_MAX];

	return realpath(file_path(link, directory_of(dir, disk), ""), target) &&
	       device_is_claimed(basename(target));
}

static int compare_devices(const void *device, const void *disk)
{
	return strverscmp(device, ((const struct disk *)disk)->device);
}

/* Reads the mapped disks, and gives them the names that the client has applied. */
struct disks disks_read_named(void)
{
	char dir[DIR_SIZE], link[PATH_MAX], target[PATH_MAX];
	struct disks disks = disks_read();
	const struct section *section;
	struct config config;
	struct disk *disk;

	if (!disks.count)
		return disks;
	if (!applied_read(&config, CLIENT)) {
		for_each_of_kind(section, &config, SECTION_DISK) {
			if (!realpath(file_path(link, directory_of(dir, section), ""), target))
				continue;
			disk = bsearch(basename(target), disks.of, disks.count, sizeof(*disk),
				       compare_devices);
			if (disk)
				SET_TEXT(disk->name, section->name);
		}
	}
	config_free(&config);
	return disks;
}

/* One that has been mapped by hand is taken over, if it is what the file asks for. */
int disk_check_mode(const struct section *disk)
{
	char dir[DIR_SIZE], mode[WORD_SIZE];

	if (!FILE_READ(directory_of(dir, disk), "rnbd/access_mode", mode) ||
	    streq(mode, section_value(disk, "access_mode")))
		return STATUS_OK;
	return fail(STATUS_FAILED, "disk %s is already mapped, with access_mode %s", disk->name,
		    mode);
}

/* Has udev name it, if it is mapped. */
void disk_announce(const struct section *disk)
{
	char dir[DIR_SIZE];

	file_write(directory_of(dir, disk), "uevent", "online");
}

/* Returns what the server means by refusing a disk with this errno, or NULL. */
const char *disk_refusal(int err)
{
	static const char * const meanings[] = {
		[ENOENT] =
		"the server has no such disk, or none for this client; see \"rtrsctl exports\" there",
		[ENOTBLK] = "on the server it is not a block device",
		[EPERM] = "another client is writing to it, and their grants are not both shared",
		[EACCES] =
		"the grant or the device is read-only; map it with --read-only (access_mode = ro), or grant write on the server",
		[EROFS] =
		"the server's device is read-only; map it with --read-only (access_mode = ro)",
		[EBUSY] =
		"the server has the device mounted or in use, or its old I/O has not ended",
		[EIO] = "the server cannot open the device, or record its writer; see dmesg there",
		[EOPNOTSUPP] = "the server cannot export a device of that kind",
		[EMFILE] = "the session has too many disks",
	};

	return (size_t)err < ARRAY_SIZE(meanings) ? meanings[err] : NULL;
}

/* Returns whether the error is about the disk, so that another path would get it too. */
static bool explain(int err, const struct section *disk, const char *path)
{
	char *subject = format("client %s <", section_value(disk, "session"));
	const char *why = disk_refusal(err);

	/* The transport gives this errno too, to a client that is not admitted. */
	if (err == EACCES && path && strstr(klog_latest(subject) ?: "", "errno -13)"))
		why = NULL;
	if (err == EEXIST && !path)
		why = "the session already has that device, under another name";
	if (!file_exists(CONTROL, ""))
		fail(STATUS_FAILED, "cannot map disk %s: rnbd-client is not loaded", disk->name);
	else if (why)
		fail(STATUS_FAILED, "cannot map disk %s (%s, %s): %s", disk->name,
		     section_value(disk, "device"), section_value(disk, "access_mode"), why);
	else
		klog_fail(err, subject, "map disk %s over %s", disk->name, path ?: "its session");
	free(subject);
	return why;
}

/* @path opens the session, or is NULL if that is open. Returns whether the server answered. */
bool disk_map(const struct section *disk, const struct section *session, const char *path)
{
	const char *hold = section_value(disk, "hold_timeout_ms");
	char *line;
	int err;

	line = format(MAP_LINE, session->name, section_value(session, "port"),
		      path ? " path=" : "", path ?: "", section_value(disk, "device"),
		      section_value(disk, "access_mode"), section_value(disk, "nr_poll_queues"),
		      hold ? " hold_timeout_ms=" : "", hold ?: "");
	klog_mark();
	err = file_write(CONTROL, "map_device", line);
	free(line);
	return !err || explain(err, disk, path);
}

/* A disk with no line of its own follows the parameter. @old may be NULL. */
int disk_set_hold(const struct section *disk, const struct section *old)
{
	const struct entry *hold = section_next(disk, "hold_timeout_ms", NULL);
	char dir[DIR_SIZE];
	int err;

	if (!hold && !(old && section_value(old, "hold_timeout_ms")))
		return STATUS_OK;
	err = file_write(directory_of(dir, disk), "rnbd/hold_timeout_ms",
			 hold ? hold->value : "default");
	if (!err || !hold || !disk_is_mapped(disk))
		return STATUS_OK;
	blamed.line = hold->line;
	return fail(STATUS_FAILED, "cannot set hold_timeout_ms of disk %s: %s", disk->name,
		    err == ENOENT ? "the loaded rnbd-client is mainline's" : strerror(err));
}

/* Only the kernel, or the administrator, opens a failed disk again. */
void disk_note_failure(const struct section *disk)
{
	char dir[DIR_SIZE], state[WORD_SIZE], cause[WORD_SIZE];

	FILE_READ(directory_of(dir, disk), "rnbd/state", state);
	if (streq(state, "closed"))
		note("disk %s has failed (%s); see \"rtrsctl doctor\"", disk->name,
		     FILE_READ(dir, "rnbd/cause", cause) ? cause : "closed");
}

bool session_has_disks(const char *session)
{
	struct names links = file_list(CONTROL, "devices");
	char *suffix = format("@%s", session);
	bool found = false;
	size_t i;

	for (i = 0; i < links.count; i++)
		found |= text_ends_in(links.of[i], suffix);
	free(suffix);
	names_free(&links);
	return found;
}

static int unmap(const char *dir, const char *how, long long deadline)
{
	int err;

	while ((err = file_write(dir, "rnbd/unmap_device", how)) == EBUSY && now_ns() < deadline)
		sleep_ns(BUSY_RETRY_NS);
	return err;
}

/* @how is "normal" or "force". */
int disk_unmap(const struct disk *disk, const char *how)
{
	int err = unmap(disk->dir, how, now_ns() + BUSY_PATIENCE_NS);

	if (err == EBUSY)
		return fail(STATUS_FAILED,
			    "a program has /dev/%s open; \"fuser -v\" names it, and --force unmaps the disk under it",
			    disk->device);
	return err ? fail(STATUS_FAILED, "cannot unmap %s: %s", disk->device, strerror(err)) : 0;
}

/* Unmaps those of the disks that are not in use. */
int disks_unmap(const struct section * const *disks, size_t count)
{
	size_t i, next, nr_children = MIN(count, MAX_UNMAPPERS);
	long long deadline = now_ns() + BUSY_PATIENCE_NS;
	int status = STATUS_OK, ignored;
	pid_t children[MAX_UNMAPPERS];
	char dir[DIR_SIZE];

	for (i = 0; i < nr_children; i++) {
		children[i] = process_fork();
		if (children[i])
			continue;
		for (next = i; next < count; next += nr_children)
			unmap(directory_of(dir, disks[next]), "normal", deadline);
		_exit(STATUS_OK);
	}
	for (i = 0; i < nr_children; i++)
		process_wait(children[i], UNKNOWN, &ignored);
	for (i = 0; i < count; i++)
		if (disk_is_mapped(disks[i]))
			status = fail(STATUS_FAILED, "disk %s is in use, and stays mapped",
				      disks[i]->name);
	return status;
}
