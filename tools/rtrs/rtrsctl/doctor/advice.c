// SPDX-License-Identifier: GPL-2.0
/*
 * The commands that cure a finding, made from the patterns of its cause.
 *
 * A pattern is a line such as "client# rtrsctl accept {disk}". It is left out if a fact in
 * braces is not known, and repeated if that has several values. One that begins with
 * "[WORD] " is only for evidence that has this reason, code or side. Options come before facts.
 *
 * A peer chooses some of the values, and root will paste the result into a shell. So each
 * value is quoted, and none can be taken for an option.
 */
#include "advice.h"

struct prescription {
	const struct finding *finding;
	const struct survey *survey;
	struct names lines;
};

/* Adds the lines that begin with @done, and go on as @rest says. */
static void expand(struct prescription *to, const char *done, const char *rest)
{
	int before = strcspn(rest, "{"), length = strcspn(rest, "}");
	struct names values = {};
	char *longer, *word;
	bool shield;
	size_t i;

	if (!rest[before]) {
		*APPEND(to->lines.of, to->lines.count) = format("%s%s", done, rest);
		return;
	}
	facts_find(&values, strndupa(rest + before + 1, length - before - 1), to->finding,
		   to->survey);
	for (i = 0; i < values.count; i++) {
		shield = *values.of[i] == '-' && before && rest[before - 1] == ' ' &&
			 !strstr(done, " -- ");
		word = text_for_shell(values.of[i]);
		longer = format("%s%.*s%s%s", done, before, rest, shield ? "-- " : "", word);
		expand(to, longer, rest + length + 1);
		free(longer);
		free(word);
	}
	names_free(&values);
}

static bool is_about(const struct drop *evidence, const char *word)
{
	return streq(word, evidence->reason) || streq(word, evidence->code) ||
	       streq(word, evidence->side);
}

/* What is over needs no cure. */
struct names advice_commands(const struct finding *finding, const struct survey *survey)
{
	const char *patterns = finding->cause->commands[finding->side - sides];
	struct prescription prescription = { .finding = finding, .survey = survey };
	char *rest = finding->present && patterns ? strdupa(patterns) : NULL, *line, *word;

	while ((line = strsep(&rest, "\n"))) {
		word = *line == '[' ? strsep(&line, "]") + 1 : NULL;
		if (!word || is_about(&finding->last, word))
			expand(&prescription, "", text_trim(line));
	}
	return prescription.lines;
}
