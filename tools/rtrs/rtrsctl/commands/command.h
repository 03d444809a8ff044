/* SPDX-License-Identifier: GPL-2.0 */
/* Commands and their options. Each is declared once, and --help is made from that. */
#ifndef RTRSCTL_COMMANDS_COMMAND_H
#define RTRSCTL_COMMANDS_COMMAND_H

#include "util/text.h"

#define MAX_OPTION_GROUPS	3
#define ANY_NUMBER		1000000

/**
 * struct opt - an option; an empty one ends a group
 * @letter: its short form, or 0
 * @name: its long form
 * @argument: what its argument is called, or NULL if it takes none
 * @value: is set to the argument, or to "", if the option is given
 * @help: what it does
 */
struct opt {
	char letter;
	const char *name;
	const char *argument;
	const char **value;
	const char *help;
};

/**
 * struct command - a command
 * @name: one word, or two
 * @operands: their synopsis
 * @min_operands: the fewest that it takes
 * @max_operands: the most
 * @help: what it does
 * @options: its groups of options
 * @table: what it prints, if that is a table; it then takes those options too
 * @run: gets the operands, which end in NULL, and returns the exit status
 */
struct command {
	const char *name;
	const char *operands;
	int min_operands;
	int max_operands;
	const char *help;
	const struct opt *options[MAX_OPTION_GROUPS];
	const struct table_spec *table;
	int (*run)(char **operands);
};

/* Each of these arrays ends in an empty command. */
extern const struct command list_commands[], top_commands[], path_commands[], set_commands[],
	debug_commands[], key_commands[], allow_commands[], counters_commands[], trace_commands[],
	metrics_commands[], doctor_commands[], perf_commands[], config_commands[], hook_commands[],
	discover_commands[], drain_commands[], disks_commands[], exports_commands[],
	export_commands[], grant_commands[], map_commands[], rotate_commands[];

int command_run(const struct command *command, int argc, char **argv);
long long option_value(const char *name, const char *text, enum unit unit, long long min,
		       long long max);

#endif /* RTRSCTL_COMMANDS_COMMAND_H */
