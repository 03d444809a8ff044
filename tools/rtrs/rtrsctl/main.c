// SPDX-License-Identifier: GPL-2.0
/* rtrsctl: sees, steers and diagnoses RTRS. This file finds the command that is meant. */
#include <locale.h>

#include "commands/command.h"

static const struct command * const groups[] = {
	export_commands, grant_commands, map_commands,
	list_commands, disks_commands, exports_commands, top_commands, doctor_commands,
	counters_commands, metrics_commands, discover_commands, path_commands, drain_commands,
	set_commands, debug_commands, key_commands, rotate_commands, allow_commands,
	trace_commands, perf_commands, config_commands, hook_commands,
};

#define for_each_command(i, command) \
	for (i = 0; i < ARRAY_SIZE(groups); i++) \
		for (command = groups[i]; command->name; command++)

/* Lists the commands whose names begin with this word, or all. Returns how many. */
static int print_commands(FILE *to, const char *word)
{
	const struct command *command;
	const char *rest;
	int count = 0;
	size_t i;

	for_each_command(i, command) {
		rest = word ? after(command->name, word) : " ";
		if (!rest || *rest != ' ')
			continue;
		if (!count++)
			fputs("Usage: rtrsctl COMMAND [OPTION...] [OPERAND...]\n\nCommands:\n", to);
		fprintf(to, "  %-17s %s\n", command->name, command->help);
	}
	if (count)
		fprintf(to, "\nEach takes --help. See also --version, and rtrsctl(8).\n");
	return count;
}

/* Returns how many of @words are the command's name, or 0. */
static int match(const struct command *command, char **words)
{
	const char *rest = after(command->name, words[0]);

	if (!rest || !*rest)
		return !!rest;
	return *rest == ' ' && words[1] && !strcasecmp(rest + 1, words[1]) ? 2 : 0;
}

static bool asks_for_help(const char *word)
{
	return word && (streq(word, "--help") || streq(word, "-h") || streq(word, "help"));
}

static int no_command(char **words)
{
	if (asks_for_help(words[0]))
		return !print_commands(stdout, NULL);
	if (words[0] && (streq(words[0], "--version") || streq(words[0], "-V")))
		return puts("rtrsctl " VERSION) < 0;
	if (words[0] && asks_for_help(words[1]) && print_commands(stdout, words[0]))
		return STATUS_OK;
	if (print_commands(stderr, words[0]))
		return STATUS_USAGE;
	return fail(STATUS_USAGE, "no command is called \"%s\"; see \"rtrsctl --help\"", words[0]);
}

static int dispatch(int argc, char **argv)
{
	const struct command *command;
	char **words = argv + 1;
	int used;
	size_t i;

	/* This one option may come before the command. */
	if (*words && after(*words, "--sysroot"))
		words += !strchr(*words, '=') && words[1] ? 2 : 1;

	for_each_command(i, command) {
		used = *words ? match(command, words) : 0;
		if (!used)
			continue;
		memmove(words, words + used, (argv + argc + 1 - words - used) * sizeof(*argv));
		return command_run(command, argc - used, argv);
	}
	return no_command(words);
}

int main(int argc, char **argv)
{
	int status;

	/* For the lines of trees. Numbers must stay as JSON and Prometheus want them. */
	setlocale(LC_CTYPE, "");
	argv[0] = "rtrsctl";

	status = dispatch(argc, argv);
	if (fflush(stdout) || ferror(stdout))
		return fail(STATUS_FAILED, "cannot write the output: %m");
	return status ?: (int)last_failure;
}
