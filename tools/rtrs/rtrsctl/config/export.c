// SPDX-License-Identifier: GPL-2.0
/*
 * Making RNBD's exports what the [export] sections describe.
 *
 * Preparing makes the directories that are missing. A new export is not enabled
 * and a new grant gives no access, so no client notices, and removing them undoes
 * it. Committing writes only the files that differ.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "export.h"
#include "kernel/rnbd.h"

#define DIR_SIZE	(sizeof(RNBD_EXPORTS "//grants/") + 2 * NAME_MAX)

/* The files that the kernel takes only while the export is paused. */
static const char * const fixed[] = { "device", "id", "write_through" };

/* A line "grant = CLIENT ACCESS", and its directory, which is named after the client. */
struct grant {
	char client[MAX_NAME + 1];
	const char *access;
	char dir[DIR_SIZE];
};

static const char *directory_of(char dir[DIR_SIZE], const char *name)
{
	snprintf(dir, DIR_SIZE, RNBD_EXPORTS "/%s", name);
	return dir;
}

static void grant_read(struct grant *grant, const struct section *export, const struct entry *entry)
{
	char *label, *slash;

	entry_first_word(grant->client, entry);
	grant->access = strchr(entry->value, ' ') + 1;
	label = grant->dir + sprintf(grant->dir, RNBD_EXPORTS "/%s/grants/to-", export->name);
	set_text(label, sizeof(grant->client), grant->client);
	slash = strchr(label, '/');
	if (slash)
		*slash = '!';
	blamed.line = entry->line;
}

static bool holds(const char *dir, const char *file, const char *value)
{
	char now[PATH_MAX];

	FILE_READ(dir, file, now);
	return streq(now, value);
}

/* The newline makes a write of an empty value too. */
static int set(const char *dir, const char *file, const char *value)
{
	char *line = format("%s\n", value);
	int err = holds(dir, file, value) ? 0 : file_write(dir, file, line);

	free(line);
	return err ? fail(STATUS_FAILED, "cannot write \"%s\" to %s/%s: %s", value, dir, file,
			  strerror(err)) : STATUS_OK;
}

static int make_directory(const char *dir, struct names *made)
{
	char path[PATH_MAX];

	if (mkdir(file_path(path, dir, ""), 0755))
		return fail(STATUS_FAILED, "cannot make %s: %m", dir);
	*APPEND(made->of, made->count) = must(strdup(dir));
	return STATUS_OK;
}

static int remove_directory(const char *dir, const char *subdir)
{
	char path[PATH_MAX];

	if (rmdir(file_path(path, dir, subdir)) && errno != ENOENT)
		return fail(STATUS_FAILED, "cannot remove %s: %m", path);
	return STATUS_OK;
}

static int remove_other_grants(const char *dir, const struct names *kept)
{
	char *grants = format("%s/grants", dir);
	struct names labels = file_list(grants, "");
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !status && i < labels.count; i++)
		if (!names_find(kept, labels.of[i]))
			status = remove_directory(grants, labels.of[i]);
	names_free(&labels);
	free(grants);
	return status;
}

/* Its clients fail if it is enabled, and hold if it is paused. */
static int remove_export(const char *name)
{
	char dir[DIR_SIZE];

	return remove_other_grants(directory_of(dir, name), &(struct names){}) ?:
	       remove_directory(dir, "");
}

/* One that has been made by hand is taken over, if it has the file's device. */
int exports_check(const struct config *config, const struct config *old)
{
	char dir[DIR_SIZE], device[PATH_MAX];
	const struct section *export;

	for_each_of_kind(export, config, SECTION_EXPORT) {
		if (config_find(old, SECTION_EXPORT, export->name))
			continue;
		blamed.line = export->line;
		FILE_READ(directory_of(dir, export->name), "device", device);
		if (*device && !streq(device, section_value(export, "device")))
			return fail(STATUS_FAILED,
				    "export %s has been made by hand, with device %s",
				    export->name, device);
	}
	return STATUS_OK;
}

static int set_fixed(const char *dir, const struct section *export)
{
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !status && i < ARRAY_SIZE(fixed); i++)
		status = set(dir, fixed[i], section_value(export, fixed[i]));
	return status;
}

static int prepare(const struct section *export, struct names *made)
{
	const struct entry *entry;
	char dir[DIR_SIZE];
	struct grant grant;

	blamed.line = export->line;
	if (!file_exists(directory_of(dir, export->name), "") &&
	    (make_directory(dir, made) || set_fixed(dir, export)))
		return STATUS_FAILED;
	for_each_value(entry, export, "grant") {
		grant_read(&grant, export, entry);
		if (!file_exists(grant.dir, "") &&
		    (make_directory(grant.dir, made) || set(grant.dir, "client", grant.client)))
			return STATUS_FAILED;
	}
	return STATUS_OK;
}

/* Adds the new directories to @made, also if it fails. */
int exports_prepare(const struct config *config, struct names *made)
{
	const struct section *export;

	for_each_of_kind(export, config, SECTION_EXPORT)
		if (prepare(export, made))
			return STATUS_FAILED;
	return STATUS_OK;
}

void exports_undo(const struct names *made)
{
	size_t i = made->count;

	while (i--)
		remove_directory(made->of[i], "");
}

/* Removes the exports that @old has, and @config not. */
int exports_withdraw(const struct config *config, const struct config *old)
{
	const struct section *export;

	for_each_of_kind(export, old, SECTION_EXPORT)
		if (!config_find(config, SECTION_EXPORT, export->name) &&
		    remove_export(export->name))
			return STATUS_FAILED;
	return STATUS_OK;
}

/* Puts the grants of this @access into effect, and adds their labels to @given. */
static int give(const struct section *export, const char *access, struct names *given)
{
	const struct entry *entry;
	struct grant grant;

	for_each_value(entry, export, "grant") {
		grant_read(&grant, export, entry);
		if (!streq(grant.access, access))
			continue;
		if (set(grant.dir, "client", grant.client) || set(grant.dir, "access", access))
			return STATUS_FAILED;
		*APPEND(given->of, given->count) = must(strdup(basename(grant.dir)));
	}
	return STATUS_OK;
}

/* The widest comes first, so that a client which moves to another grant is never without. */
static int settle_grants(const char *dir, const struct section *export)
{
	struct names given = {};
	int status = give(export, "shared", &given) ?: give(export, "write", &given) ?:
		     give(export, "read", &given) ?: remove_other_grants(dir, &given);

	names_free(&given);
	return status;
}

static int pause_if_changed(const char *dir, const struct section *export)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(fixed); i++)
		if (!holds(dir, fixed[i], section_value(export, fixed[i])))
			return set(dir, "enable", "0");
	return STATUS_OK;
}

/* The old grants are gone before a new device is in place, and the new ones not there earlier. */
static int commit(const struct section *export, const char *enable)
{
	char dir[DIR_SIZE];
	int status;

	blamed.line = export->line;
	status = pause_if_changed(directory_of(dir, export->name), export) ?:
		 settle_grants(dir, export);
	blamed.line = export->line;
	return status ?: set_fixed(dir, export) ?: set(dir, "enable", enable);
}

/* One that fails does not keep the others from their clients. */
int exports_commit(const struct config *config)
{
	const struct section *export;
	int status = STATUS_OK;

	for_each_of_kind(export, config, SECTION_EXPORT)
		status = commit(export, "1") ?: status;
	blamed.line = 0;
	return status;
}

/* The same, but one that has been paused by hand stays so. */
int exports_change(const struct config *config, const struct config *old)
{
	const struct section *export;
	int status = STATUS_OK;
	char dir[DIR_SIZE];
	bool paused;

	for_each_of_kind(export, config, SECTION_EXPORT) {
		paused = config_find(old, SECTION_EXPORT, export->name) &&
			 holds(directory_of(dir, export->name), "enable", "0");
		status = commit(export, paused ? "0" : "1") ?: status;
	}
	blamed.line = 0;
	return status;
}

/* Any export would keep the module loaded, so those that were made by hand go too. */
int exports_stop(const struct config *old)
{
	struct names names = file_list(RNBD_EXPORTS, "");
	char dir[DIR_SIZE], label[LABEL_SIZE];
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !status && i < names.count; i++)
		status = set(directory_of(dir, names.of[i]), "enable", "0");
	for (i = 0; !status && i < names.count; i++) {
		status = remove_export(names.of[i]);
		if (!status && !config_find(old, SECTION_EXPORT, names.of[i]))
			printf("removed the export %s, which was made by hand\n",
			       text_label(label, names.of[i]));
	}
	names_free(&names);
	return status;
}
