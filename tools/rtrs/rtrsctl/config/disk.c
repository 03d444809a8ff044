// SPDX-License-Identifier: GPL-2.0
/* RNBD's disks, as [disk] sections describe them. */
#include <fcntl.h>
#include <unistd.h>

#include "disk.h"
#include "kernel/klog.h"
#include "util/file.h"
#include "util/process.h"

#define CONTROL		"/sys/class/rnbd-client/ctl"
#define DIR_SIZE	(sizeof(CONTROL "/devices/") + NAME_MAX)

/* The port is before the path, which RNBD gives the port that it has read so far. */
#define MAP_LINE "sessname=%s dest_port=%s%s%s device_path=%s access_mode=%s nr_poll_queues=%s"

/* udev opens a disk for a moment after each of its events. */
#define BUSY_PATIENCE_NS	(2 * NS_PER_SEC)
#define BUSY_RETRY_NS		(100 * NS_PER_MS)

/* How long an unmap may wait for the server, and then for the session's end. */
#define UNMAP_PATIENCE_NS	(4 * NS_PER_SEC)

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

/* Whether a file system, a volume manager or the like has it, or one of its partitions. */
bool disk_is_claimed(const struct section *disk)
{
	char dir[DIR_SIZE], link[PATH_MAX], target[PATH_MAX];
	int fd;

	if (!realpath(file_path(link, directory_of(dir, disk), ""), target))
		return false;
	fd = open(file_path(link, "/dev", basename(target)), O_RDONLY | O_EXCL | O_CLOEXEC);
	if (fd < 0)
		return errno == EBUSY;
	close(fd);
	return false;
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

static void explain(int err, const struct section *disk, const char *path)
{
	char *subject = format("client %s <", section_value(disk, "session"));

	if (!file_exists(CONTROL, ""))
		fail(STATUS_FAILED, "cannot map disk %s: rnbd-client is not loaded", disk->name);
	else if (err == ENOENT || err == ENOTBLK)
		fail(STATUS_FAILED,
		     "cannot map disk %s: the server's dev_search_path has no disk %s",
		     disk->name, section_value(disk, "device"));
	else if (err == EPERM)
		fail(STATUS_FAILED, "cannot map disk %s as %s: is another client writing to it?",
		     disk->name, section_value(disk, "access_mode"));
	else
		klog_fail(err, subject, "map disk %s over %s", disk->name, path ?: "its session");
	free(subject);
}

/* @path opens the session, or is NULL if that is open. Complains, and returns an errno. */
int disk_map(const struct section *disk, const struct section *session, const char *path)
{
	char *line;
	int err;

	line = format(MAP_LINE, session->name, section_value(session, "port"),
		      path ? " path=" : "", path ?: "", section_value(disk, "device"),
		      section_value(disk, "access_mode"), section_value(disk, "nr_poll_queues"));
	klog_mark();
	err = file_write(CONTROL, "map_device", line);
	if (err)
		explain(err, disk, path);
	free(line);
	return err;
}

/* A server that is not ours may come back taking less in a request than the disk was made for. */
void disk_fit(const char *dir)
{
	char session[NAME_MAX + 1], *file, *kib;
	long long most;

	if (!FILE_READ(dir, "rnbd/session", session))
		return;
	file = format("%s/max_io_size", session);
	most = file_number(CLIENT->sessions, file) / 1024;
	kib = format("%lld", most);
	if (most > 0 && file_number(dir, "queue/max_sectors_kb") > most)
		file_write(dir, "queue/max_sectors_kb", kib);
	free(kib);
	free(file);
}

/* RNBD asks a server that has returned only once, which may be before that has the device. */
int disk_reopen(const struct section *disk)
{
	char dir[DIR_SIZE], state[WORD_SIZE];
	int err;

	disk_fit(directory_of(dir, disk));
	FILE_READ(dir, "rnbd/state", state);
	err = streq(state, "closed") ? file_write(dir, "rnbd/remap_device", "1") : 0;
	if (!err || err == EALREADY)
		return STATUS_OK;
	return fail(STATUS_FAILED, "cannot open disk %s again: %s", disk->name, strerror(err));
}

static void unmap(const struct section *disk)
{
	long long deadline = now_ns() + BUSY_PATIENCE_NS;
	char dir[DIR_SIZE];

	while (file_write(directory_of(dir, disk), "rnbd/unmap_device", "normal") == EBUSY &&
	       now_ns() < deadline)
		sleep_ns(BUSY_RETRY_NS);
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

/* Fails whatever the session waits for. It may go meanwhile, so errors mean nothing. */
static void abandon(const char *session)
{
	char *dir = format("%s/%s", CLIENT->sessions, session), *file;
	struct names paths = file_list(dir, "paths");
	size_t i;

	file_write(dir, "resume_timeout_ms", "0");
	for (i = 0; i < paths.count; i++) {
		file = format("paths/%s/disconnect", paths.of[i]);
		file_write(dir, file, "1");
		free(file);
	}
	names_free(&paths);
	free(dir);
}

/*
 * Unmaps those of the disks that are not in use, and takes a bounded time.
 *
 * RNBD removes a disk and then tells the server, which waits out an outage and
 * takes no signal. So each unmap has a process of its own, and a session that
 * does not answer is abandoned, unless that would fail another disk's I/O.
 */
int disks_unmap(const struct section * const *disks, size_t count)
{
	pid_t *children = must(calloc(count + 1, sizeof(*children)));
	int status = STATUS_OK, ignored;
	long long deadline;
	size_t i;

	for (i = 0; i < count; i++) {
		children[i] = process_fork();
		if (!children[i]) {
			unmap(disks[i]);
			_exit(STATUS_OK);
		}
	}
	deadline = now_ns() + UNMAP_PATIENCE_NS;
	for (i = 0; i < count; i++)
		if (process_wait(children[i], deadline, &ignored))
			children[i] = 0;
	for (i = 0; i < count; i++)
		if (children[i] && !session_has_disks(section_value(disks[i], "session")))
			abandon(section_value(disks[i], "session"));

	deadline = now_ns() + UNMAP_PATIENCE_NS;
	for (i = 0; i < count; i++) {
		if (children[i])
			process_wait(children[i], deadline, &ignored);
		if (disk_is_mapped(disks[i]))
			status = fail(STATUS_FAILED, "disk %s is in use, and stays mapped",
				      disks[i]->name);
	}
	free(children);
	return status;
}
