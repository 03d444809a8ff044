// SPDX-License-Identifier: GPL-2.0
/*
 * A command's change to the configuration that runs, and to rtrs.conf.
 *
 *	status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT);
 *	edit_set(&edit, SECTION_SERVER, "", "max_paths", "4");
 *	status = edit_check(&edit) ?: tell_the_kernel();
 *	return edit_end(&edit, status);
 *
 * Each step is made twice: to what the side has applied, and to the file. So whatever
 * an administrator has typed into the file meanwhile stays there, and stays unapplied.
 * edit_apply() can tell the kernel in place of the caller. The file is written only by
 * edit_end(), and only if all has gone well.
 */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "applied.h"
#include "apply.h"
#include "edit.h"
#include "util/file.h"

static const char *save, *no_save;

const struct opt save_options[] = {
	{ 0, "save", NULL, &save, "also change rtrs.conf, so that it lasts" },
	{ 0, "no-save", NULL, &no_save, "leave rtrs.conf alone" },
	{}
};

bool edit_saves(enum saving saving)
{
	return !no_save && (save || saving == SAVE_BY_DEFAULT);
}

static bool is_for(const struct edit *edit, const struct side *side)
{
	return !edit->side || edit->side == side;
}

/* Both sides write to the one file. It is replaced, so the lock is on its directory. */
static int lock_file(struct edit *edit)
{
	const char *dir = dirname(strdupa(edit->path));

	mkdir(dir, 0755);
	edit->lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (edit->lock < 0 || access(dir, W_OK) || flock(edit->lock, LOCK_EX))
		return fail(STATUS_FAILED, "cannot save in %s: %m; --no-save does without", dir);
	return STATUS_OK;
}

/*
 * Reads what a side has applied, or else the file. Either way, the files of its secrets are
 * found as rtrs.conf finds them. The caller frees @draft, even after a failure.
 */
int edit_open_running(struct draft *draft, const struct side *side)
{
	struct config applied;
	int status = applied_read(&applied, side);
	char *text = applied_exists(side) ? config_text(&applied) : config_load_default();
	char path[PATH_MAX];

	*draft = (struct draft){};
	if (!status)
		status = text ? draft_open(draft, text, config_default_path(path)) : STATUS_FAILED;
	config_free(&applied);
	free(text);
	return status;
}

static int open_file(struct edit *edit)
{
	if (lock_file(edit))
		return STATUS_FAILED;
	edit->original = config_load_default();
	if (edit->original && !draft_open(&edit->file, edit->original, edit->path) &&
	    !config_check(&edit->file.config))
		return STATUS_OK;
	blamed.line = 0;
	return fail(STATUS_FAILED, "nothing was changed; mend the file, or add --no-save");
}

/* Takes the locks. The caller must call edit_end(), even after a failure. */
int edit_begin(struct edit *edit, const struct side *side, enum saving saving)
{
	char path[PATH_MAX];

	*edit = (struct edit){ .side = side, .saving = edit_saves(saving), .lock = -1,
			       .path = must(strdup(config_default_path(path))) };
	if (save && no_save)
		edit->status = fail(STATUS_USAGE, "give --save or --no-save, not both");
	for_each_side(side)
		if (is_for(edit, side))
			edit->status = edit->status ?: applied_lock(side, SIGHUP);
	if (edit->saving)
		edit->status = edit->status ?: open_file(edit);
	for_each_side(side)
		if (is_for(edit, side))
			edit->status = edit->status ?:
				       edit_open_running(&edit->running[side - sides], side);
	edit->was_saved = edit->side && config_has_side(&edit->file.config, edit->side);
	edit->was_running = edit->side && applied_exists(edit->side);
	return edit->status;
}

/* Returns the first draft, or the one after @draft, that has a use for this kind of section. */
static struct draft *next_draft(struct edit *edit, enum section_kind kind, struct draft *draft)
{
	const struct section section = { .kind = kind };
	const struct side *side;

	if (edit->status || draft == &edit->file)
		return NULL;
	for (side = draft ? sides + (draft - edit->running) + 1 : CLIENT; side <= SERVER; side++)
		if (is_for(edit, side) && (kind == SECTION_CORE || section_is_of(&section, side)))
			return &edit->running[side - sides];
	return edit->saving ? &edit->file : NULL;
}

#define for_each_draft(draft, edit, kind) \
	for (draft = next_draft(edit, kind, NULL); draft; draft = next_draft(edit, kind, draft))

/* Returns the section as it runs, with the change so far; or NULL. The next step frees it. */
const struct section *edit_find(const struct edit *edit, enum section_kind kind, const char *name)
{
	const struct draft *draft = next_draft((struct edit *)edit, kind, NULL);

	return draft ? config_find(&draft->config, kind, name) : NULL;
}

/* Whether the section runs, or is in the file that the change is saved in. */
bool edit_has(const struct edit *edit, enum section_kind kind, const char *name)
{
	return edit_find(edit, kind, name) || config_find(&edit->file.config, kind, name);
}

static int copy_section(struct draft *draft, const struct section *section)
{
	int status = draft_add_section(draft, section->kind, section->name);
	const struct entry *entry;

	for_each_entry(entry, section)
		status = status ?: draft_set(draft, section->kind, section->name,
					     entry->field->name, entry->value);
	return status;
}

/* One that runs, and has never been saved, goes to the file whole. */
void edit_add_section(struct edit *edit, enum section_kind kind, const char *name)
{
	const struct section *running = edit_find(edit, kind, name);
	struct draft *draft;

	for_each_draft(draft, edit, kind)
		if (!config_find(&draft->config, kind, name))
			edit->status = running ? copy_section(draft, running) :
						 draft_add_section(draft, kind, name);
}

/* The text that these take must not be that of a section or an entry, which they free. */
void edit_remove_section(struct edit *edit, enum section_kind kind, const char *name)
{
	struct draft *draft;

	for_each_draft(draft, edit, kind)
		edit->status = draft_remove_section(draft, kind, name);
}

/* As draft_set(), but it adds the section if it must. @value may be any text that was typed. */
void edit_set(struct edit *edit, enum section_kind kind, const char *name, const char *field,
	      const char *value)
{
	struct draft *draft;

	edit_add_section(edit, kind, name);
	for_each_draft(draft, edit, kind)
		edit->status = draft_set(draft, kind, name, field, value);
}

/* Returns whether there was such a line. */
bool edit_unset(struct edit *edit, enum section_kind kind, const char *name, const char *field,
		const char *subject)
{
	struct draft *draft;
	bool found = false;

	for_each_draft(draft, edit, kind) {
		found |= !!section_find(config_find(&draft->config, kind, name), field, subject);
		edit->status = draft_unset(draft, kind, name, field, subject);
	}
	return found;
}

/* The lines of a draft are in no file that anybody could look at. */
static int check_draft(const struct draft *draft)
{
	int status;

	if (!draft->text)
		return STATUS_OK;
	if (strlen(draft->text) > MAX_FILE_BYTES)
		return fail(STATUS_FAILED, "%s would be larger than 1 MiB", draft->config.path);
	blamed.file = NULL;
	status = config_check(&draft->config) ?: config_check_workable(&draft->config);
	blamed.line = 0;
	return status;
}

/* Whether all steps have worked, and have left a configuration that a reload would take. */
int edit_check(struct edit *edit)
{
	size_t i;

	edit->status = edit->status ?: check_draft(&edit->file);
	for (i = 0; i < ARRAY_SIZE(edit->running); i++)
		edit->status = edit->status ?: check_draft(&edit->running[i]);
	return edit->status;
}

/* Puts the change into effect on the edit's side, and starts that if it does not run. */
int edit_apply(struct edit *edit)
{
	if (edit_check(edit))
		return edit->status;
	edit->status = edit->was_running ? edit_open_running(&edit->before, edit->side) : 0;
	blamed.file = NULL;
	edit->status = edit->status ?: apply_change(edit_config(edit), edit->side);
	return edit->status;
}

/* The same, but a side that has been stopped stays so. */
int edit_apply_if_running(struct edit *edit)
{
	if (edit->was_running)
		return edit_apply(edit);
	if (!edit_check(edit))
		note("the %s is not running, so this counts only %s", edit->side->name,
		     edit->saving ? "from its next start" : "with --save");
	return edit->status;
}

/* Undoes edit_apply() on the client. The edit must then end with a failure. */
void edit_revert(struct edit *edit)
{
	apply_change(&edit->before.config, CLIENT);
}

/* Only the sections of @side count, unless that is NULL. */
static bool is_named(const struct config *config, const struct side *side, const char *path)
{
	const struct section *section;
	char target[PATH_MAX], own[PATH_MAX], *file;
	const struct entry *key;
	bool named = !realpath(path, target);

	for_each_section(section, config) {
		if (side && !section_is_of(section, side))
			continue;
		for_each_value(key, section, "key") {
			file = entry_key_file(config, key);
			named = named || (realpath(file, own) && streq(own, target));
			free(file);
		}
	}
	return named;
}

static void remove_retired(const struct edit *edit)
{
	size_t i;

	for (i = 0; i < edit->retired.count; i++)
		if (!is_named(&edit->file.config, NULL, edit->retired.of[i]) &&
		    !is_named(edit_config(edit), edit->side, edit->retired.of[i]))
			unlink(edit->retired.of[i]);
}

/* An editor takes no lock. */
static int save_file(const struct edit *edit)
{
	char *now = config_load_default();
	int status = now ? STATUS_OK : STATUS_FAILED;

	if (now && !streq(now, edit->original))
		status = fail(STATUS_FAILED, "%s has been edited meanwhile", edit->path);
	free(now);
	if (status || file_save(edit->path, edit->file.text, 0644))
		return fail(STATUS_FAILED,
			    "the change is in effect, but is not saved; run the command again");
	return STATUS_OK;
}

/* Records the change unless @status is a failure, and lets go of the locks. */
int edit_end(struct edit *edit, int status)
{
	const struct side *side;
	size_t i;

	status = status ?: edit_check(edit);
	for (i = 0; status && i < edit->made.count; i++)
		unlink(edit->made.of[i]);
	for_each_side(side)
		if (!status && is_for(edit, side) && applied_exists(side))
			status = applied_write(&edit->running[side - sides].config, side);
	if (!status && edit->saving && !streq(edit->file.text, edit->original))
		status = save_file(edit);
	if (!status && edit->saving)
		remove_retired(edit);

	if (edit->lock >= 0)
		close(edit->lock);
	for_each_side(side) {
		draft_free(&edit->running[side - sides]);
		applied_unlock(side);
	}
	draft_free(&edit->file);
	draft_free(&edit->before);
	names_free(&edit->made);
	names_free(&edit->retired);
	free(edit->original);
	free(edit->path);
	blamed = (struct place){};
	return status;
}
