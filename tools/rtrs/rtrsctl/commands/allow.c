// SPDX-License-Identifier: GPL-2.0
/*
 * allow: the server's list of those who may connect.
 *
 * The kernel takes the whole list in one write, and judges it. Here its rules
 * are only brought into one spelling, so that they can be compared.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "config/edit.h"
#include "config/rule.h"
#include "kernel/setting.h"
#include "util/file.h"
#include "util/table.h"

#define ALLOW "server.allow"

static const struct table_spec rules_table = {
	.name = "rules",
	.columns = (const struct column[]) {
		{ "RULE", COLUMN_TEXT, "a source, and the names and identities that it may use" },
		{}
	},
};

/* Takes over @text. The caller frees @rules, even after a failure. */
static int rules_parse(struct names *rules, char *text)
{
	struct names typed = rules_split(text);
	int status = STATUS_OK;
	size_t i;

	*rules = (struct names){};
	for (i = 0; !status && i < typed.count; i++)
		status = rule_look_up(rules, typed.of[i]);
	names_free(&typed);
	return status;
}

static int rules_read(struct names *rules)
{
	char *text;
	int status = parameter_get(ALLOW, &text);

	return rules_parse(rules, text) ?: status;
}

static int rules_write(struct names *rules)
{
	char *text;
	int status;

	*APPEND(rules->of, rules->count) = NULL;
	text = text_join(rules->of, "\n");
	status = parameter_set(ALLOW, *text ? text : "none");
	free(text);
	return status;
}

static int add_rule(struct names *rules, const char *rule)
{
	if (names_find(rules, rule))
		return STATUS_OK;
	if (names_find(rules, "any"))
		return fail(STATUS_FAILED, "\"any\" admits all; \"allow set\" replaces it");
	*APPEND(rules->of, rules->count) = must(strdup(rule));
	return STATUS_OK;
}

static int remove_rule(struct names *rules, const char *rule)
{
	char **found = names_find(rules, rule);

	if (!found)
		return fail(STATUS_NOT_FOUND, "there is no rule \"%s\"", rule);
	do {
		free(*found);
		memmove(found, found + 1, (&rules->of[--rules->count] - found) * sizeof(*found));
	} while ((found = names_find(rules, rule)));
	return STATUS_OK;
}

/* Keeps other instances of this program from editing too, until the result is closed. */
static int lock_list(void)
{
	char path[PATH_MAX];
	int fd = open(file_path(path, SERVER->parameters, "allow"), O_WRONLY | O_CLOEXEC);

	flock(fd, LOCK_EX);
	return fd;
}

/* The file gets the same change, and not the rules that others have added without saving. */
static int write_and_save(struct names *rules, const struct names *given,
			  int (*change)(struct names *, const char *))
{
	struct edit edit;
	size_t i;

	edit_begin(&edit, SERVER, SAVE_IF_ASKED);
	edit_unset(&edit, SECTION_SERVER, "", "allow", change ? "none" : NULL);
	for (i = 0; i < given->count; i++) {
		if (change == remove_rule)
			edit_unset(&edit, SECTION_SERVER, "", "allow", given->of[i]);
		else
			edit_set(&edit, SECTION_SERVER, "", "allow", given->of[i]);
	}
	/* To have no line would admit whoever has a key. */
	if (!section_find(edit_find(&edit, SECTION_SERVER, ""), "allow", NULL))
		edit_set(&edit, SECTION_SERVER, "", "allow", "none");
	return edit_end(&edit, edit_check(&edit) ?: rules_write(rules));
}

/* With no @edit, the given rules are the new list. */
static int edit_list(int (*edit)(struct names *, const char *), char **words)
{
	struct names given, rules = {};
	int status = rules_parse(&given, text_join(words, " ")), lock = lock_list();
	size_t i;

	status = status ?: rules_read(&rules);
	if (!status && !given.count && (edit || strcasecmp(text_trim(*words), "none")))
		status = fail(STATUS_USAGE, "no rule was given");
	for (i = 0; edit != remove_rule && !status && i < given.count; i++)
		if (rule_fault(given.of[i]))
			status = fail(STATUS_FAILED, "%s: %s", given.of[i],
				      rule_fault(given.of[i]));
	for (i = 0; edit && !status && i < given.count; i++)
		status = edit(&rules, given.of[i]);
	if (!status && edit_saves(SAVE_IF_ASKED))
		status = write_and_save(edit ? &rules : &given, &given, edit);
	else if (!status)
		status = rules_write(edit ? &rules : &given);

	close(lock);
	names_free(&rules);
	names_free(&given);
	return status;
}

static int allow_list(char **operands)
{
	struct table *table = table_new(&rules_table);
	struct row row = row_empty();
	struct names rules;
	int status = rules_read(&rules);
	size_t i;

	for (i = 0; i < rules.count; i++) {
		row.text[0] = rules.of[i];
		table_add(table, NULL, &row);
	}
	table_print(table);
	names_free(&rules);
	return status;
}

static int allow_add(char **words)
{
	return edit_list(add_rule, words);
}

static int allow_remove(char **words)
{
	return edit_list(remove_rule, words);
}

static int allow_set(char **words)
{
	return edit_list(NULL, words);
}

const struct command allow_commands[] = {
	{ "allow list", "", 0, 0, "print the server's allow list", {}, &rules_table, allow_list },
	{ "allow add", "RULE", 1, ANY_NUMBER, "add a rule to the allow list",
	  { save_options }, NULL, allow_add },
	{ "allow remove", "RULE", 1, ANY_NUMBER, "remove a rule from the allow list",
	  { save_options }, NULL, allow_remove },
	{ "allow set", "RULE[;RULE...]|any|none", 1, ANY_NUMBER, "replace the allow list",
	  { save_options }, NULL, allow_set },
	{}
};
