/* SPDX-License-Identifier: GPL-2.0 */
/* A command's change to the configuration that runs, and to rtrs.conf. */
#ifndef RTRSCTL_CONFIG_EDIT_H
#define RTRSCTL_CONFIG_EDIT_H

#include "draft.h"
#include "util/names.h"

enum saving {
	SAVE_IF_ASKED,
	SAVE_BY_DEFAULT,
};

/**
 * struct edit - a change in the making
 * @side: the one that it is for, or NULL for both
 * @saving: it goes to the file too
 * @was_saved: the file had something for @side at the beginning
 * @was_running: @side had been applied by then
 * @status: of the first step that failed, after which the others do nothing
 * @lock: keeps other commands from the file, or is -1
 * @path: the file's
 * @original: its text at the beginning
 * @file: the file, with the change
 * @running: what each side has applied, or else would apply, with the change
 * @before: what @side had applied before edit_apply()
 * @made: new files, which go if the change fails
 * @retired: files of secrets, which go if it is saved and no line names them
 */
struct edit {
	const struct side *side;
	bool saving;
	bool was_saved;
	bool was_running;
	int status;
	int lock;
	char *path;
	char *original;
	struct draft file;
	struct draft running[ARRAY_SIZE(sides)];
	struct draft before;
	struct names made;
	struct names retired;
};

/* --save and --no-save */
extern const struct opt save_options[];

bool edit_saves(enum saving saving);

int edit_open_running(struct draft *draft, const struct side *side);
int edit_begin(struct edit *edit, const struct side *side, enum saving saving);
const struct section *edit_find(const struct edit *edit, enum section_kind kind, const char *name);
bool edit_has(const struct edit *edit, enum section_kind kind, const char *name);
void edit_add_section(struct edit *edit, enum section_kind kind, const char *name);
void edit_remove_section(struct edit *edit, enum section_kind kind, const char *name);
void edit_set(struct edit *edit, enum section_kind kind, const char *name, const char *field,
	      const char *value);
bool edit_unset(struct edit *edit, enum section_kind kind, const char *name, const char *field,
		const char *subject);
int edit_check(struct edit *edit);
int edit_apply(struct edit *edit);
int edit_apply_if_running(struct edit *edit);
void edit_revert(struct edit *edit);
int edit_end(struct edit *edit, int status);

/* What runs on the edit's side, with the change so far. The next step makes it anew. */
static inline const struct config *edit_config(const struct edit *edit)
{
	return &edit->running[edit->side - sides].config;
}

#endif /* RTRSCTL_CONFIG_EDIT_H */
