// SPDX-License-Identifier: GPL-2.0
/* export and unexport: offering a block device under a name. */
#include <sys/stat.h>

#include "config/applied.h"
#include "config/server.h"
#include "config/unit.h"
#include "grant.h"
#include "kernel/rnbd.h"

#define BY_ID "/dev/disk/by-id"

static const char *access_name = "write", *id, *write_through, *force;

static const struct opt export_options[] = {
	{ 'a', "access", "ACCESS", &access_name, "the clients' access: read, write or shared" },
	{ 0, "id", "TEXT", &id, "an identity, for a device that has no WWID or serial number" },
	{ 0, "write-through", NULL, &write_through, "make each write durable at once" },
	{ 'f', "force", NULL, &force, "even if the device is absent, or the export has another" },
	{}
};

static const struct opt unexport_options[] = {
	{ 'f', "force", NULL, &force, "even if clients have it open; their disks then fail" },
	{}
};

/* Returns 0 unless it is a block device. */
static dev_t number_of(const char *device)
{
	char path[PATH_MAX];
	struct stat file;

	return stat(file_path(path, "", device + 1), &file) || !S_ISBLK(file.st_mode) ?
	       0 : file.st_rdev;
}

/* A name such as /dev/sdb can lead to another disk after a reboot. The caller frees the result. */
static char *lasting_path(const char *device)
{
	char path[PATH_MAX], *link = NULL;
	struct names links;
	struct stat file;
	size_t i;

	if (lstat(file_path(path, "", device + 1), &file) || !S_ISBLK(file.st_mode) ||
	    !after(device, "/dev/") || strchr(after(device, "/dev/"), '/'))
		return must(strdup(device));
	links = file_list(BY_ID, "");
	for (i = 0; !link && i < links.count; i++) {
		/* That one comes from what is on the disk, which a client can change. */
		if (after(links.of[i], "lvm-pv-uuid-") || strpbrk(links.of[i], " \"'"))
			continue;
		link = format(BY_ID "/%s", links.of[i]);
		if (number_of(link) != file.st_rdev) {
			free(link);
			link = NULL;
		}
	}
	names_free(&links);
	if (!link)
		note("%s has no link in " BY_ID "; make sure that it has this name at each boot",
		     device);
	return link ?: must(strdup(device));
}

static int check_device(const char *device)
{
	char path[PATH_MAX], target[PATH_MAX];

	if (*device != '/')
		return fail(STATUS_USAGE,
			    "expected a device's full path after the name, not \"%s\"", device);
	if (!realpath(file_path(path, "", device + 1), target))
		return force ? STATUS_OK : fail(STATUS_NOT_FOUND,
						"cannot export %s: %m; --force is for a device that comes later",
						device);
	if (!number_of(device))
		return fail(STATUS_FAILED,
			    "%s is not a block device; for a file, export a loop device", device);
	return STATUS_OK;
}

static int set_device(struct edit *edit, const char *name, const char *device)
{
	const struct entry *old =
		section_find(edit_find(edit, SECTION_EXPORT, name), "device", NULL);
	char path[PATH_MAX], target[PATH_MAX], *lasting;

	if (old && (streq(old->value, device) ||
		    (!force && number_of(device) && number_of(device) == number_of(old->value)))) {
		edit_add_section(edit, SECTION_EXPORT, name);
		return edit->status;
	}
	if (old && !force)
		return fail(STATUS_FAILED,
			    "export %s has the device %s; --force changes that, and may fail its clients' disks",
			    name, old->value);
	if (realpath(file_path(path, "", device + 1), target) &&
	    device_is_claimed(basename(target)))
		note("%s is mounted or in use here; until that ends, clients can only read it",
		     device);
	/* One that was made by hand is taken over only with the same path. */
	snprintf(target, sizeof(target), "%s/device", name);
	FILE_READ(RNBD_EXPORTS, target, path);
	lasting = streq(path, device) ? must(strdup(device)) : lasting_path(device);
	edit_set(edit, SECTION_EXPORT, name, "device", lasting);
	free(lasting);
	return edit->status;
}

static int describe(struct edit *edit, const char *name, const char *device)
{
	if (*name == '-')
		return fail(STATUS_USAGE, "an export's name cannot begin with \"-\"");
	if (config_check_name(SECTION_EXPORT, name) || check_device(device))
		return last_failure;
	edit_add_section(edit, SECTION_SERVER, "");
	if (edit->status || set_device(edit, name, device))
		return STATUS_FAILED;
	if (id)
		edit_set(edit, SECTION_EXPORT, name, "id", id);
	if (write_through)
		edit_set(edit, SECTION_EXPORT, name, "write_through", "yes");
	return edit->status;
}

/* Starting it from the file would put its clients out. */
static int check_not_by_hand(void)
{
	if (applied_exists(SERVER) || !server_listens() ||
	    file_number(SERVER_FILES, "sessions") <= 0)
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "this server was started by hand, and has clients; describe it in rtrs.conf, and run \"rtrsctl config apply\" first");
}

static int export(char **operands)
{
	const char *name = operands[0];
	struct givens givens = {};
	struct edit edit;
	int status;

	status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT) ?: check_not_by_hand() ?:
		 describe(&edit, name, operands[1]) ?:
		 grants_give(&edit, name, operands + 2, access_name, &givens) ?: edit_apply(&edit);
	if (!status) {
		printf("Exported %s as %s.\n",
		       section_value(edit_find(&edit, SECTION_EXPORT, name), "device"), name);
		grants_print_steps(&edit, name, access_name, &givens);
		if (!section_find(edit_find(&edit, SECTION_EXPORT, name), "grant", NULL))
			note("nobody can open it until you run \"rtrsctl grant %s CLIENT\"", name);
	}
	free(givens.of);
	return unit_end_edit(&edit, status);
}

static int check_unused(const char *name)
{
	char *dir = format(RNBD_EXPORTS "/%s", name);
	struct tallies stats = tallies_read(dir, "stats");
	long long clients = tally_of(&stats, "clients");

	free(stats.of);
	free(dir);
	if (force || clients <= 0)
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "export %s is open on %lld client%s; run \"rtrsctl unmap\" there, or add --force",
		    name, clients, clients == 1 ? "" : "s");
}

static int unexport(char **operands)
{
	struct edit edit;
	int status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT) ?:
		     export_must_exist(&edit, operands[0]) ?: check_unused(operands[0]);

	if (!status)
		edit_remove_section(&edit, SECTION_EXPORT, operands[0]);
	return edit_end(&edit, status ?: edit_apply_if_running(&edit));
}

const struct command export_commands[] = {
	{ "export", "NAME DEVICE [CLIENT...]", 2, ANY_NUMBER,
	  "offer a block device to clients, and make their keys",
	  { export_options, save_options }, NULL, export },
	{ "unexport", "EXPORT", 1, 1, "stop offering a device",
	  { unexport_options, save_options }, NULL, unexport },
	{}
};
