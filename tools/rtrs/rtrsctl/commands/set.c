// SPDX-License-Identifier: GPL-2.0
/* get and set: the parameters of the modules, and the settings of a session. */
#include "config/edit.h"
#include "kernel/setting.h"
#include "util/file.h"
#include "util/table.h"

enum { COL_NAME, COL_ACCESS, COL_VALUE };

static const struct table_spec settings_table = {
	.name = "settings",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "NAME", COLUMN_TEXT, "the setting" },
		[COL_ACCESS]	= { "ACCESS", COLUMN_TEXT, "rw, or ro if it is fixed at load" },
		[COL_VALUE]	= { "VALUE", COLUMN_TEXT, "what it is now" },
		{}
	},
};

static const char *session_name;

static const struct opt setting_options[] = {
	{ 's', "session", "NAME", &session_name, "a session's settings, not the modules'" },
	{}
};

static void add_setting(struct table *table, const struct setting *setting)
{
	char *value = file_read(setting->dir, setting->file), *newline;
	struct row row = row_empty();

	/* The lists that can have several lines take either separator. */
	while (value && (newline = strchr(value, '\n')))
		*newline = ';';
	row.text[COL_NAME] = setting->name;
	row.text[COL_ACCESS] = file_is_setting(setting->dir, setting->file) ? "rw" : "ro";
	row.text[COL_VALUE] = value;
	table_add(table, NULL, &row);
	free(value);
}

static int print_settings(const struct settings *settings, char **names)
{
	struct table *table = table_new(&settings_table);
	const struct setting *setting;
	size_t i;

	for (i = 0; !*names && i < settings->count; i++)
		add_setting(table, &settings->of[i]);
	for (; *names; names++)
		if (!settings_find(settings, *names, &setting))
			add_setting(table, setting);
	table_print(table);
	return last_failure;
}

static int parse_change(const struct settings *settings, char *text, struct change *change)
{
	char *name = strsep(&text, "=");

	if (!text)
		return fail(STATUS_USAGE, "expected NAME=VALUE, not \"%s\"", name);
	change->value = text_trim(text);
	return settings_find(settings, text_trim(name), &change->setting);
}

static enum section_kind section_of(const struct setting *setting)
{
	if (session_name)
		return SECTION_SESSION;
	if (streq(setting->dir, CORE_PARAMETERS))
		return SECTION_CORE;
	return streq(setting->dir, CLIENT->parameters) ? SECTION_CLIENT : SECTION_SERVER;
}

/* Returns NULL if the changes concern both. */
static const struct side *side_of(const struct change *changes, size_t count)
{
	enum section_kind kind = section_of(changes->setting);

	while (count--)
		if (kind == SECTION_CORE || section_of(changes[count].setting) != kind)
			return NULL;
	return kind == SECTION_SERVER ? SERVER : CLIENT;
}

static int write_down(struct edit *edit, const struct change *change)
{
	enum section_kind kind = section_of(change->setting);
	const struct field *field = field_find(kind, change->setting->file);
	const char *name = session_name ?: "";

	if (session_name && (after(change->setting->dir, SERVER->sessions) ||
			     !edit_find(edit, kind, name)))
		return fail(STATUS_FAILED,
			    "only the settings of a client's [session] in rtrs.conf can be saved");
	if (!field || field->flags & FIELD_REPEATS)
		return fail(STATUS_FAILED, "%s cannot be saved%s", change->setting->name,
			    field ? " in this way; use \"rtrsctl allow set --save\"" :
				    ": rtrs.conf has no such setting");
	if (!strcasecmp(change->value, "default") ||
	    (streq(field->name, "require_auth") && !strcasecmp(change->value, "auto")))
		edit_unset(edit, kind, name, field->name, NULL);
	else
		edit_set(edit, kind, name, field->name, change->value);
	return edit->status;
}

static int change_and_save(struct change *changes, size_t count)
{
	struct edit edit;
	int status = edit_begin(&edit, side_of(changes, count), SAVE_IF_ASKED);
	size_t i;

	for (i = 0; !status && i < count; i++)
		status = write_down(&edit, &changes[i]);
	return edit_end(&edit, status ?: edit_check(&edit) ?: settings_change(changes, count));
}

static int change_settings(const struct settings *settings, char **assignments)
{
	struct change *changes = NULL;
	int status = STATUS_OK;
	size_t count = 0;

	for (; !status && *assignments; assignments++)
		status = parse_change(settings, *assignments, APPEND(changes, count));
	if (!status && edit_saves(SAVE_IF_ASKED))
		status = change_and_save(changes, count);
	else if (!status)
		status = settings_change(changes, count);
	free(changes);
	return status;
}

static int with_settings(int (*action)(const struct settings *, char **), char **operands)
{
	struct session session = {};
	struct settings settings;
	int status;

	status = session_name ? session_read_one(&session, NULL, session_name) : STATUS_OK;
	if (status)
		return status;
	settings = settings_read(session_name ? &session : NULL);
	status = action(&settings, operands);
	settings_free(&settings);
	session_free(&session);
	return status;
}

static int get(char **names)
{
	return with_settings(print_settings, names);
}

static int set(char **assignments)
{
	return with_settings(change_settings, assignments);
}

const struct command set_commands[] = {
	{ "get", "[NAME...]", 0, ANY_NUMBER, "print settings: policy, timeouts, limits and more",
	  { setting_options, side_options }, &settings_table, get },
	{ "set", "NAME=VALUE...", 1, ANY_NUMBER, "change settings, all of them or none",
	  { setting_options, side_options, save_options }, NULL, set },
	{}
};
