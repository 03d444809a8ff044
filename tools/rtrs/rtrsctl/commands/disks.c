// SPDX-License-Identifier: GPL-2.0
/* disks and accept: the client's disks, and taking a failed one back. */
#include "config/disk.h"
#include "disks.h"
#include "list.h"
#include "survey/survey.h"

enum {
	COL_DEVICE, COL_NAME, COL_SESSION, COL_EXPORT, COL_STATE, COL_CAUSE, COL_HOLD, COL_MODE,
	COL_SIZE, COL_UUID, COL_PROVES, COL_MOUNTPOINTS, COL_HOLDERS, COL_STATS,
};

static const struct column columns[] = {
	[COL_DEVICE]	= { "DEVICE", COLUMN_TEXT, "its name in /dev" },
	[COL_NAME]	= { "NAME", COLUMN_TEXT, "its name in rtrs.conf and /dev/rtrs" },
	[COL_SESSION]	= { "SESSION", COLUMN_TEXT, "the session that carries it" },
	[COL_EXPORT]	= { "EXPORT", COLUMN_TEXT, "its name on the server" },
	[COL_STATE]	= { "STATE", COLUMN_TEXT, "open, holding, failed or missing" },
	[COL_CAUSE]	= { "CAUSE", COLUMN_TEXT, "why it is not open" },
	[COL_HOLD]	= { "HOLD", COLUMN_NS, "how long it may hold its requests" },
	[COL_MODE]	= { "MODE", COLUMN_TEXT, "ro, rw or migration" },
	[COL_SIZE]	= { "SIZE", COLUMN_BYTES, "its size" },
	[COL_UUID]	= { "UUID", COLUMN_TEXT, "the device's identity, if that lasts" },
	[COL_PROVES]	= { "PROVES", COLUMN_COUNT, "1 if the server can prove it on return" },
	[COL_MOUNTPOINTS] = { "MOUNTPOINTS", COLUMN_TEXT, "where it is mounted, also indirectly" },
	[COL_HOLDERS]	= { "HOLDERS", COLUMN_TEXT, "devices that are built on it, such as md0" },
	/* The kernel has these under the same names. */
	[COL_STATS]	= { "HOLDS", COLUMN_COUNT, "times that it began to hold" },
	{ "REOPENS", COLUMN_COUNT, "times that it was opened again" },
	{ "FAILURES", COLUMN_COUNT, "times that it failed" },
	{ "RESENT", COLUMN_COUNT, "requests that were held, and sent again" },
	{ "FAILED_FAST", COLUMN_COUNT, "requests that got an error rather than wait" },
	{ "BOUNCED", COLUMN_COUNT, "requests that the server sent back unrun" },
	{}
};

static const struct table_spec disks_table = {
	.name		= "disks",
	.columns	= columns,
	.defaults	= "DEVICE,NAME,SESSION,EXPORT,STATE,CAUSE,HOLD,MOUNTPOINTS",
};

static const char *force;

static const struct opt accept_options[] = {
	{ 'f', "force", NULL, &force, "even if it is mounted, and now has other data" },
	{}
};

/* Follows a path in /dev to the kernel's name. Any other text stays as it is. */
static const char *resolve(char target[PATH_MAX], const char *text)
{
	char path[PATH_MAX];

	if (!after(text, "/dev/") || !realpath(file_path(path, "", text + 1), target))
		return text;
	return basename(target);
}

/* A disk's own names come before the server's name for it. */
int disks_find(const struct disks *disks, const char *text, const struct disk **found)
{
	char target[PATH_MAX];
	const char *device = resolve(target, text);
	const struct disk *disk;
	int pass;

	*found = NULL;
	for (pass = 0; pass < 2 && !*found && *text; pass++) {
		for_each_of(disk, disks) {
			if (pass ? !streq(disk->export, text) :
				   !streq(disk->device, device) && !streq(disk->name, text))
				continue;
			if (*found)
				return fail(STATUS_USAGE, "\"%s\" may mean %s or %s", text,
					    disk_title(*found), disk_title(disk));
			*found = disk;
		}
	}
	if (*found)
		return STATUS_OK;
	return fail(STATUS_NOT_FOUND, "there is no disk \"%s\"%s", text,
		    side_loaded(CLIENT) ? "" : ", since this machine is no client");
}

static void add_disk(struct table *table, const struct disk *disk)
{
	char *places = names_join(&disk->uses.mounts.places, " ");
	char *holders = names_join(&disk->uses.holders, " ");
	struct row row = row_empty();
	size_t i;

	row.text[COL_DEVICE] = disk->device;
	row.text[COL_NAME] = disk->name;
	row.text[COL_SESSION] = disk->session;
	row.text[COL_EXPORT] = disk->export;
	row.text[COL_STATE] = disk->state;
	row.text[COL_CAUSE] = disk->cause;
	row.text[COL_MODE] = disk->mode;
	row.text[COL_UUID] = disk->uuid;
	row.text[COL_MOUNTPOINTS] = places;
	row.text[COL_HOLDERS] = holders;
	row.number[COL_HOLD] = disk->hold_ns;
	row.number[COL_SIZE] = disk->bytes;
	row.number[COL_PROVES] = disk->proves;
	for (i = COL_STATS; columns[i].name; i++)
		row.number[i] = tally_of(&disk->stats, columns[i].name);
	table_add(table, NULL, &row);
	free(places);
	free(holders);
}

struct table *disks_table_of(const struct disks *disks)
{
	struct table *table = table_new(&disks_table);
	const struct disk *disk;

	for_each_of(disk, disks)
		add_disk(table, disk);
	return table;
}

static int list_disks(char **names)
{
	struct table *table = *names ? table_new(&disks_table) : NULL;
	const struct disk *disk;
	struct survey survey;

	CLIENT->chosen = "";
	survey = survey_take(NULL);
	for (; *names; names++)
		if (!disks_find(&survey.disks, *names, &disk))
			add_disk(table, disk);
	table_print(table ?: disks_table_of(&survey.disks));
	survey_free(&survey);
	return last_failure;
}

static int accept_one(const struct disk *disk)
{
	int err;

	if (!streq(disk->state, "failed")) {
		note("%s is %s, and has not failed", disk->device, disk->state);
		return STATUS_OK;
	}
	if (!force && (streq(disk->cause, "other_device") || streq(disk->cause, "other_writer")) &&
	    device_is_claimed(disk->device))
		return fail(STATUS_FAILED,
			    "%s is in use, and its user would write over other data (%s); unmount it first, or add --force",
			    disk->device, disk->cause);
	if (!file_exists(disk->dir, "rnbd/accept"))
		return fail(STATUS_FAILED, "%s cannot be accepted: rnbd-client is mainline's",
			    disk->device);
	err = file_write(disk->dir, "rnbd/accept", "1");
	if (!err || err == EALREADY)
		return STATUS_OK;
	return fail(STATUS_FAILED, "cannot open %s: %s", disk->device,
		    err == ECONNABORTED ? "no path is up" : disk_refusal(err) ?: strerror(err));
}

static int accept_disk(char **operands)
{
	struct disks disks = disks_read_named();
	const struct disk *disk;
	int status = disks_find(&disks, operands[0], &disk) ?: accept_one(disk);

	disks_free(&disks);
	return status;
}

const struct command disks_commands[] = {
	{ "disks", "[DISK...]", 0, ANY_NUMBER, "list the client's disks, and their states",
	  {}, &disks_table, list_disks },
	{ "accept", "DISK", 1, 1, "open a failed disk again, as it now is on the server",
	  { accept_options }, NULL, accept_disk },
	{}
};
