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
 * Nothing is written before edit_end(), and then only if all has gone well.
 */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "applied.h"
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

/* The key files of what has been applied are named as in the file. */
static int open_running(struct edit *edit, const struct side *side)
{
	struct draft *draft = &edit->running[side - sides];
	struct config applied;
	int status = applied_read(&applied, side);
	char *text = applied_exists(side) ? config_text(&applied) : config_load_default();

	status = status ?: text ? draft_open(draft, text, edit->path) : STATUS_FAILED;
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
			edit->status = edit->status ?: open_running(edit, side);
	return edit->status;
}

/* Returns the first draft, or the one after @draft, that has a use for this kind of section. */
static struct draft *next_draft(struct edit *edit, enum section_kind kind, struct draft *draft)
{
	const struct side *side;

	if (edit->status || draft == &edit->file)
		return NULL;
	for (side = draft ? sides + (draft - edit->running) + 1 : CLIENT; side <= SERVER; side++)
		if (is_for(edit, side) &&
		    (kind == SECTION_CORE || section_is_of(&(struct section){ .kind = kind }, side)))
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

void edit_unset(struct edit *edit, enum section_kind kind, const char *name, const char *field,
		const char *subject)
{
	struct draft *draft;

	for_each_draft(draft, edit, kind)
		edit->status = draft_unset(draft, kind, name, field, subject);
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

	status = status ?: edit_check(edit);
	for_each_side(side)
		if (!status && is_for(edit, side) && applied_exists(side))
			status = applied_write(&edit->running[side - sides].config, side);
	if (!status && edit->saving && !streq(edit->file.text, edit->original))
		status = save_file(edit);

	if (edit->lock >= 0)
		close(edit->lock);
	for_each_side(side) {
		draft_free(&edit->running[side - sides]);
		applied_unlock(side);
	}
	draft_free(&edit->file);
	free(edit->original);
	free(edit->path);
	blamed = (struct place){};
	return status;
}
