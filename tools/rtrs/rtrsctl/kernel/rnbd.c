// SPDX-License-Identifier: GPL-2.0
/* Reading RNBD's disks and exports. Mainline's disks lack most files, and it has no exports. */
#include <fcntl.h>
#include <unistd.h>

#include "rnbd.h"

#define SECTOR_BYTES 512

struct tallies tallies_read(const char *dir, const char *file)
{
	char *text = file_read(dir, file), *rest = text, *line, *name;
	struct tallies tallies = {};
	struct tally *tally;

	while ((line = strsep(&rest, "\n"))) {
		name = strsep(&line, " ");
		if (!line)
			continue;
		tally = APPEND(tallies.of, tallies.count);
		SET_TEXT(tally->name, name);
		tally->value = atoll(line);
	}
	free(text);
	return tallies;
}

/* With no @name it is the sum of all. */
long long tally_of(const struct tallies *tallies, const char *name)
{
	long long sum = UNKNOWN;
	const struct tally *tally;

	for_each_of(tally, tallies)
		if (!name || !strcasecmp(tally->name, name))
			sum = tally->value + (sum == UNKNOWN ? 0 : sum);
	return sum;
}

/* file_read() would lose the bytes by which the label must agree with a directory's. */
static void read_label(const char *dir, const char *file, char label[LABEL_SIZE])
{
	char path[PATH_MAX], text[NAME_MAX + 2] = "";
	int fd = open(file_path(path, dir, file), O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	if (length > 0 && text[length - 1] == '\n')
		text[length - 1] = '\0';
	text_label(label, text);
	if (fd >= 0)
		close(fd);
}

/* Documentation/block/stat.rst in the kernel has the fields. */
static void read_traffic(struct disk *disk)
{
	long long fields[9];

	file_numbers(disk->dir, "stat", fields, ARRAY_SIZE(fields));
	disk->traffic[STAT_READS] = fields[0];
	disk->traffic[STAT_READ_BYTES] = scaled(fields[2], SECTOR_BYTES);
	disk->traffic[STAT_WRITES] = fields[4];
	disk->traffic[STAT_WRITE_BYTES] = scaled(fields[6], SECTOR_BYTES);
	disk->traffic[STAT_IN_FLIGHT] = fields[8];
}

/* Returns false if the disk is not there yet, or went meanwhile. */
static bool read_disk(struct disk *disk, const char *device)
{
	const char *dir = disk->dir;
	char text[2 * WORD_SIZE];

	SET_TEXT(disk->device, device);
	snprintf(disk->dir, sizeof(disk->dir), "/sys/block/%s", disk->device);
	read_label(dir, "rnbd/session", disk->session);
	read_label(dir, "rnbd/mapping_path", disk->export);
	FILE_READ(dir, "rnbd/access_mode", disk->mode);
	if (!FILE_READ(dir, "rnbd/detailed_state", disk->state)) {
		FILE_READ(dir, "rnbd/state", text);
		SET_TEXT(disk->state, streq(text, "open") ? "open" : "failed");
	}
	FILE_READ(dir, "rnbd/cause", text);
	SET_TEXT(disk->cause, streq(text, "none") ? "" : text);
	FILE_READ(dir, "wwid", text);
	SET_TEXT(disk->uuid, after(text, "uuid.") ?: "");
	disk->hold_ns = !FILE_READ(dir, "rnbd/hold_timeout_ms", text) ? UNKNOWN :
			*text == '-' ? FOREVER : atoll(text) * NS_PER_MS;
	disk->bytes = scaled(file_number(dir, "size"), SECTOR_BYTES);
	read_traffic(disk);
	disk->proves = file_number(dir, "rnbd/proves");
	disk->stats = tallies_read(dir, "rnbd/stats");
	return *disk->session && file_exists(dir, "rnbd/state");
}

void disk_free(struct disk *disk)
{
	free(disk->stats.of);
	uses_free(&disk->uses);
}

struct disks disks_read(void)
{
	struct names names = file_list("/sys/block", "");
	struct disks disks = {};
	size_t i;

	for (i = 0; i < names.count; i++)
		if (after(names.of[i], "rnbd") &&
		    !read_disk(APPEND(disks.of, disks.count), names.of[i]))
			disk_free(&disks.of[--disks.count]);
	names_free(&names);
	return disks;
}

void disks_free(struct disks *disks)
{
	struct disk *disk;

	for_each_of(disk, disks)
		disk_free(disk);
	free(disks->of);
}

/* Whether a file system, a volume manager or the like has it, or one of its partitions. */
bool device_is_claimed(const char *device)
{
	char path[PATH_MAX];
	int fd = open(file_path(path, "/dev", device), O_RDONLY | O_EXCL | O_CLOEXEC);

	if (fd < 0)
		return errno == EBUSY;
	close(fd);
	return false;
}

static char *read_grants(const char *export)
{
	struct names labels = file_list(export, "grants");
	char client[LABEL_SIZE], access[WORD_SIZE], *dir, *text;
	size_t i, length;
	FILE *out = must(open_memstream(&text, &length));

	for (i = 0; i < labels.count; i++) {
		dir = format("%s/grants/%s", export, labels.of[i]);
		read_label(dir, "client", client);
		if (*client && FILE_READ(dir, "access", access) && !streq(access, "none"))
			fprintf(out, "%s%s=%s", ftell(out) ? "," : "", client, access);
		free(dir);
	}
	names_free(&labels);
	return must(fclose(out) ? NULL : text);
}

void export_free(struct export *export)
{
	free(export->device);
	free(export->grants);
	free(export->stats.of);
	free(export->refusals.of);
	uses_free(&export->uses);
}

/* A path that this user may not follow, or that has lost a byte in reading, proves nothing. */
static bool lacks_device(struct export *export)
{
	const char *path = export->device ?: "";

	errno = 0;
	return !device_name(export->kernel_name, sizeof(export->kernel_name), path) &&
	       errno != EACCES && !strchr(path, '?');
}

static const char *state_of(struct export *export)
{
	bool lacking = lacks_device(export);

	if (!export->enabled)
		return "paused";
	if (tally_of(&export->stats, "clients") > 0)
		return "open";
	return lacking ? "no_device" : "idle";
}

/* Returns false if the export went meanwhile. */
static bool read_export(struct export *export, const char *name)
{
	char *dir = format(RNBD_EXPORTS "/%s", name);

	text_label(export->name, name);
	export->device = file_read(dir, "device");
	while (export->device && strchr(export->device, '\n'))
		*strchr(export->device, '\n') = '?';
	FILE_READ(dir, "id", export->id);
	FILE_READ(dir, "uuid", export->uuid);
	export->grants = read_grants(dir);
	export->stats = tallies_read(dir, "stats");
	export->refusals = tallies_read(dir, "refusals");
	export->write_through = file_number(dir, "write_through");
	export->enabled = file_number(dir, "enable");
	SET_TEXT(export->state, state_of(export));
	free(dir);
	return export->enabled != UNKNOWN;
}

static void add_openers(struct openers *openers, const char *device)
{
	char *dir = format(RNBD_SERVER_CONTROL "/devices/%s/sessions", device), *subdir;
	struct names sessions = file_list(dir, "");
	struct opener *opener;
	size_t i;

	for (i = 0; i < sessions.count; i++) {
		subdir = format("%s/%s", dir, sessions.of[i]);
		opener = APPEND(openers->of, openers->count);
		text_label(opener->session, sessions.of[i]);
		read_label(subdir, "mapping_path", opener->name);
		SET_TEXT(opener->kernel_name, device);
		FILE_READ(subdir, "access_mode", opener->mode);
		free(subdir);
	}
	names_free(&sessions);
	free(dir);
}

static struct openers openers_read(void)
{
	struct names devices = file_list(RNBD_SERVER_CONTROL, "devices");
	struct openers openers = {};
	size_t i;

	for (i = 0; i < devices.count; i++)
		add_openers(&openers, devices.of[i]);
	names_free(&devices);
	return openers;
}

struct exports exports_read(void)
{
	struct names names = file_list(RNBD_EXPORTS, "");
	struct exports exports = { .openers = openers_read() };
	size_t i;

	for (i = 0; i < names.count; i++)
		if (!read_export(APPEND(exports.of, exports.count), names.of[i]))
			export_free(&exports.of[--exports.count]);
	names_free(&names);
	return exports;
}

void exports_free(struct exports *exports)
{
	struct export *export;

	for_each_of(export, exports)
		export_free(export);
	free(exports->of);
	free(exports->openers.of);
}
