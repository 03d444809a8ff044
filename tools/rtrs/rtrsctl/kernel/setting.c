// SPDX-License-Identifier: GPL-2.0
/*
 * The parameters of the modules, and the settings of a session.
 *
 * They are whatever the kernel has, and it alone judges their values. Every one
 * accepts what it reads as, which is how a failed set of changes is undone.
 */
#include "klog.h"
#include "setting.h"
#include "util/file.h"

static bool is_setting_of_session(const char *dir, const char *file)
{
	return file_is_setting(dir, file) && !streq(file, "uevent") && !streq(file, "add_path") &&
	       !streq(file, "evict");
}

/* @module is NULL for a session's directory. */
static void add_settings(struct settings *settings, const char *module, const char *dir)
{
	struct names files = file_list(dir, "");
	size_t i;

	for (i = 0; i < files.count; i++) {
		char *name;

		if (!module && !is_setting_of_session(dir, files.of[i]))
			continue;
		name = format("%s%s%s", module ?: "", module ? "." : "", files.of[i]);
		*APPEND(settings->of, settings->count) =
			(struct setting){ name, dir, strchr(name, 0) - strlen(files.of[i]) };
	}
	names_free(&files);
}

/* Lists those of a session, which must outlive them; or, with none, the modules'. */
struct settings settings_read(const struct session *session)
{
	struct settings settings = {};
	const struct side *side;

	if (session) {
		add_settings(&settings, NULL, session->dir);
		return settings;
	}
	add_settings(&settings, "core", CORE_PARAMETERS);
	for_each_side(side)
		if (side_wanted(side))
			add_settings(&settings, side->name, side->parameters);
	return settings;
}

void settings_free(struct settings *settings)
{
	while (settings->count)
		free(settings->of[--settings->count].name);
	free(settings->of);
}

/*
 * The module may be left out of @name if only one has that parameter. The server had
 * max_connections first, and so keeps the short name.
 */
int settings_find(const struct settings *settings, const char *name, const struct setting **found)
{
	size_t i;

	*found = NULL;
	for (i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->of[i];

		if (strcasecmp(name, setting->name) && strcasecmp(name, setting->file))
			continue;
		if (*found && !streq((*found)->name, "client.max_connections"))
			return fail(STATUS_USAGE, "\"%s\" may mean %s or %s", name, (*found)->name,
				    setting->name);
		*found = setting;
	}
	if (*found)
		return STATUS_OK;
	return fail(STATUS_NOT_FOUND, "there is no setting \"%s\"; is its module loaded?", name);
}

static int setting_write(const struct setting *setting, const char *value)
{
	int err;

	klog_mark();
	err = file_write(setting->dir, setting->file, value);
	return err ? klog_fail(err, setting->file, "set %s to \"%s\"", setting->name, value) : 0;
}

/* Whether it is a session's, and has no value of its own. */
static bool follows_parameter(const struct setting *setting)
{
	char *own = file_read(setting->dir, "own_settings"), *rest = own, *name;
	const struct side *side = after(setting->dir, SERVER->sessions) ? SERVER : CLIENT;
	bool follows = own && file_exists(side->parameters, setting->file);

	while ((name = strsep(&rest, "\n")))
		follows &= !streq(name, setting->file);
	free(own);
	return follows;
}

/* Most parameters reach live sessions at once. These cannot. */
static void note_delay(const struct change *change)
{
	const struct setting *setting = change->setting;
	struct names sessions = file_list(CLIENT->sessions, "");
	char *now = file_read(setting->dir, setting->file);

	if (sessions.count && streq(setting->dir, CLIENT->parameters) && now &&
	    !streq(now, change->old)) {
		if (streq(setting->file, "tos"))
			note("a path that is up keeps its tos until \"rtrsctl path reconnect\"");
		if (streq(setting->file, "protocol"))
			note("a session keeps its protocol until it has lost all its paths");
		if (streq(setting->file, "max_connections") && atoll(now) > atoll(change->old))
			note("a path that is up keeps its limit until \"rtrsctl path reconnect\"");
	}
	free(now);
	names_free(&sessions);
}

static int check_change(struct change *change)
{
	const struct setting *setting = change->setting;

	change->old = follows_parameter(setting) ? format("default") :
						   file_read(setting->dir, setting->file);
	if (!change->old)
		return fail(STATUS_NOT_FOUND, "%s has gone", setting->name);
	if (!file_is_setting(setting->dir, setting->file))
		return fail(STATUS_FAILED, "%s cannot be changed while its module is loaded",
			    setting->name);
	if (!*change->value)
		return fail(STATUS_USAGE, "%s needs a value", setting->name);
	return STATUS_OK;
}

/* Makes all the changes, in order, or else none. They must then be kept or undone. */
int settings_try(struct change *changes, size_t count)
{
	int status = STATUS_OK;
	size_t i, made = 0;

	for (i = 0; !status && i < count; i++) {
		blamed.line = changes[i].line;
		status = check_change(&changes[i]);
	}
	while (!status && made < count) {
		blamed.line = changes[made].line;
		status = setting_write(changes[made].setting, changes[made].value);
		made += !status;
	}
	blamed.line = 0;
	if (status) {
		settings_undo(changes, made);
		settings_keep(changes, count);
	}
	for (i = 0; !status && i < count; i++)
		note_delay(&changes[i]);
	return status;
}

/* Does nothing after a try that failed, or before any. */
void settings_undo(struct change *changes, size_t count)
{
	size_t i = count;

	while (i--)
		if (changes[i].old)
			setting_write(changes[i].setting, changes[i].old);
	settings_keep(changes, count);
}

void settings_keep(struct change *changes, size_t count)
{
	while (count--) {
		free(changes[count].old);
		changes[count].old = NULL;
	}
}

int settings_change(struct change *changes, size_t count)
{
	int status = settings_try(changes, count);

	settings_keep(changes, count);
	return status;
}

/* The caller frees @value. */
int parameter_get(const char *name, char **value)
{
	struct settings settings = settings_read(NULL);
	const struct setting *setting;
	int status = settings_find(&settings, name, &setting);

	*value = status ? NULL : file_read(setting->dir, setting->file);
	settings_free(&settings);
	return status ?: *value ? STATUS_OK : fail(STATUS_FAILED, "%s is not known", name);
}

int parameter_set(const char *name, const char *value)
{
	struct settings settings = settings_read(NULL);
	struct change change = { .value = value };
	int status = settings_find(&settings, name, &change.setting) ?: settings_change(&change, 1);

	settings_free(&settings);
	return status;
}
