// SPDX-License-Identifier: GPL-2.0
/* Reading one command's options and operands, and printing its help. */
#include <getopt.h>

#include "util/file.h"
#include "util/table.h"

#define MAX_OPTIONS 32

/* What getopt_long() returns for the option at an index, if it has no letter. */
#define FIRST_LONG_ONLY 256

struct options {
	const struct opt *of[MAX_OPTIONS];
	size_t count;
};

static const char *help;

static const struct opt common_options[] = {
	{ 0, "sysroot", "DIR", &sysroot, "use the files under DIR in place of this system's" },
	{ 'h', "help", NULL, &help, "print this help" },
	{}
};

static void add_group(struct options *options, const struct opt *opt)
{
	while (opt && opt->name)
		options->of[options->count++] = opt++;
}

static struct options options_of(const struct command *command)
{
	struct options options = {};
	size_t i;

	for (i = 0; i < MAX_OPTION_GROUPS; i++)
		add_group(&options, command->options[i]);
	if (command->table)
		add_group(&options, table_options);
	add_group(&options, common_options);
	return options;
}

static void print_option(const struct opt *opt)
{
	int width = opt->letter ? printf("  -%c, ", opt->letter) : printf("      ");

	width += printf("--%s %s", opt->name, opt->argument ?: "");
	printf("%*s %s\n", 24 - width, "", opt->help);
}

static void print_help(const struct command *command, const struct options *options)
{
	const struct column *column;
	size_t i;

	printf("Usage: rtrsctl %s [OPTION...] %s\n\nTo %s.\n\nOptions:\n", command->name,
	       command->operands, command->help);
	for (i = 0; i < options->count; i++)
		print_option(options->of[i]);
	if (!command->table)
		return;
	printf("\nColumns:\n");
	for (column = command->table->columns; column->name; column++)
		printf("  %-22s %s\n", column->name, column->help);
}

static int key_of(const struct options *options, size_t index)
{
	return options->of[index]->letter ?: FIRST_LONG_ONLY + (int)index;
}

/* Returns false once getopt_long() has complained. */
static bool read_options(const struct options *options, int argc, char **argv)
{
	char letters[2 * MAX_OPTIONS + 1] = "", *end = letters;
	struct option longs[MAX_OPTIONS + 1] = {};
	size_t i;
	int key;

	for (i = 0; i < options->count; i++) {
		const struct opt *opt = options->of[i];

		longs[i] = (struct option){ opt->name, !!opt->argument, NULL, key_of(options, i) };
		if (opt->letter)
			end += sprintf(end, "%c%s", opt->letter, opt->argument ? ":" : "");
	}
	while ((key = getopt_long(argc, argv, letters, longs, NULL)) >= 0 && key != '?')
		for (i = 0; i < options->count; i++)
			if (key == key_of(options, i))
				*options->of[i]->value = optarg ?: "";
	return key < 0;
}

/* @argv has the program's name, and then all but the command's own. */
int command_run(const struct command *command, int argc, char **argv)
{
	struct options options = options_of(command);

	if (!read_options(&options, argc, argv))
		return fail(STATUS_USAGE, "see \"rtrsctl %s --help\"", command->name);
	if (help) {
		print_help(command, &options);
		return STATUS_OK;
	}
	if (argc - optind < command->min_operands || argc - optind > command->max_operands)
		return fail(STATUS_USAGE, "usage: rtrsctl %s [OPTION...] %s", command->name,
			    command->operands);
	if (sysroot && !file_exists("", "sys"))
		return fail(STATUS_NOT_FOUND, "--sysroot: there is no %s/sys", sysroot);
	return command->run(argv + optind);
}

/* Reads the argument of an option, and ends the program if it is bad. */
long long option_value(const char *name, const char *text, enum unit unit, long long min,
		       long long max)
{
	static const char * const kinds[] = {
		[UNIT_NONE] = "a number", [UNIT_BYTES] = "a size", [UNIT_NS] = "a time",
	};
	char least[WORD_SIZE], most[WORD_SIZE];
	long long value;

	if (!text_to_quantity(text, unit, &value) || value < min || value > max)
		exit(fail(STATUS_USAGE, "--%s takes %s from %s to %s, not \"%s\"", name,
			  kinds[unit], text_from_quantity(least, min, unit),
			  text_from_quantity(most, max, unit), text));
	return value;
}
