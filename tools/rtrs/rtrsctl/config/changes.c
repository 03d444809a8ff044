// SPDX-License-Identifier: GPL-2.0
/* The kernel's settings that sections of the configuration ask for. */
#include "changes.h"
#include "kernel/rnbd.h"
#include "path.h"

/* The caller frees the result. */
static char *directory_of(const struct section *section, const char *file)
{
	const struct field *field = field_find(section->kind, file);

	if (field && field->flags & FIELD_OF_RNBD)
		return format(RNBD_CLIENT_PARAMETERS);
	if (section->kind == SECTION_SESSION)
		return format("%s/%s", CLIENT->sessions, section->name);
	if (section->kind == SECTION_CORE)
		return format(CORE_PARAMETERS);
	return format("%s", (section->kind == SECTION_SERVER ? SERVER : CLIENT)->parameters);
}

/* Takes over @dir. */
static void add_change(struct changes *changes, char *dir, const char *file, const char *value,
		       unsigned int line)
{
	struct setting *setting = must(malloc(sizeof(*setting)));

	*setting = (struct setting){ format("%s", file), dir, file };
	*APPEND(changes->of, changes->count) =
		(struct change){ .setting = setting, .value = format("%s", value), .line = line };
}

/* @file is one of the module or session that @section stands for, and must outlive this. */
void changes_add(struct changes *changes, const struct section *section, const char *file,
		 const char *value, unsigned int line)
{
	add_change(changes, directory_of(section, file), file, value, line);
}

void changes_add_section(struct changes *changes, const struct section *section)
{
	const struct entry *entry;

	for_each_entry(entry, section)
		if (entry->field->flags & FIELD_SETTING)
			changes_add(changes, section, entry->field->name, entry->value,
				    entry->line);
}

/* Returns to their defaults the settings that @old has, and @section, which may be NULL, not. */
void changes_add_removed(struct changes *changes, const struct section *old,
			 const struct section *section)
{
	const struct entry *entry;
	const char *name;
	char *dir;

	for_each_entry(entry, old) {
		name = entry->field->name;
		if (!(entry->field->flags & FIELD_SETTING) ||
		    (section && section_next(section, name, NULL)))
			continue;
		dir = directory_of(old, name);
		if (file_exists(dir, name))
			changes_add(changes, old, name, entry->field->fallback ?: "default", 0);
		free(dir);
	}
}

static void add_priority(struct changes *changes, const struct section *session,
			 const struct section *old, const char *name)
{
	const struct entry *path = path_find(session, name), *before = path_find(old, name);
	const char *priority = path ? path_priority(path) : NULL;
	char *dir = format("%s/%s/paths/%s", CLIENT->sessions, session->name, name);

	if (path && !priority && before && path_priority(before) && file_exists(dir, "priority"))
		priority = "0";
	if (priority && file_number(dir, "priority") != atoll(priority))
		add_change(changes, dir, "priority", priority, path->line);
	else
		free(dir);
}

/*
 * Gives a session's paths the priorities that they lack, and takes away those that only
 * @old, which may be NULL, gave. A standby that is no longer listed stays one until it goes.
 */
void changes_add_priorities(struct changes *changes, const struct section *session,
			    const struct section *old)
{
	char *dir = directory_of(session, "paths");
	struct names names = file_list(dir, "paths");
	size_t i;

	for (i = 0; i < names.count; i++)
		add_priority(changes, session, old, names.of[i]);
	names_free(&names);
	free(dir);
}

/* As settings_try(). */
int changes_try(struct changes *changes)
{
	size_t i;

	for (i = 0; i < changes->count; i++) {
		const struct setting *setting = changes->of[i].setting;

		blamed.line = changes->of[i].line;
		if (!file_exists(setting->dir, setting->file))
			return fail(STATUS_FAILED, "the loaded modules have no %s", setting->name);
	}
	return settings_try(changes->of, changes->count);
}

/* Keeps those that have been made. */
void changes_free(struct changes *changes)
{
	settings_keep(changes->of, changes->count);
	while (changes->count--) {
		struct change *change = &changes->of[changes->count];

		free(change->setting->name);
		free((void *)change->setting->dir);
		free((void *)change->setting);
		free((void *)change->value);
	}
	free(changes->of);
}
