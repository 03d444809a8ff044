// SPDX-License-Identifier: GPL-2.0
/* config: checking, applying and ending what rtrs.conf describes. */
#include <signal.h>

#include "config/applied.h"
#include "config/apply.h"
#include "config/mapper.h"

static const char *no_map;

static const struct opt apply_options[] = {
	{ 0, "no-map", NULL, &no_map, "leave the mapping of disks to \"config keep\"" },
	{}
};

static int with_config(int (*action)(const struct config *), const char *path)
{
	struct config config;
	int status = path ? config_read(&config, path) : config_read_default(&config);

	status = status ?: action(&config);
	blamed.line = 0;
	config_free(&config);
	return status;
}

static int print_config(const struct config *config)
{
	char *text = config_text(config);

	fputs(text, stdout);
	free(text);
	return STATUS_OK;
}

static int apply_and_map(const struct config *config)
{
	const struct side *side;
	int status = config_check_sense(config);

	for_each_side(side)
		if (side_wanted(side))
			status = status ?: applied_lock(side, SIGHUP);
	status = status ?: apply(config);
	/* At boot a directory or device may be still to come, so this only complains. */
	if (!status)
		config_check_devices(config);
	last_failure = status;
	if (status || no_map || !side_wanted(CLIENT))
		return status;
	if (side_wanted(SERVER))
		applied_unlock(SERVER);
	return mapper_once(config);
}

static int check_all(const struct config *config)
{
	return config_check_sense(config) ?: apply_check_secrets(config) ?:
	       config_check_devices(config);
}

static int check(char **operands)
{
	return with_config(check_all, operands[0]);
}

static int show(char **operands)
{
	return with_config(print_config, operands[0]);
}

static int apply_file(char **operands)
{
	return with_config(apply_and_map, operands[0]);
}

static int keep(char **operands)
{
	return mapper_keep();
}

/* The client is first, since its disks may be this server's. */
static int stop(char **operands)
{
	const struct side *side;
	int status = STATUS_OK;

	for_each_side(side)
		if (side_wanted(side))
			status = status ?: applied_lock(side, SIGTERM) ?: apply_stop(side);
	return status;
}

const struct command config_commands[] = {
	{ "config check", "[FILE]", 0, 1, "check the configuration file and its secrets",
	  { side_options }, NULL, check },
	{ "config show", "[FILE]", 0, 1, "print the configuration as it is understood",
	  {}, NULL, show },
	{ "config apply", "[FILE]", 0, 1, "put the configuration into effect, and map its disks",
	  { apply_options, side_options }, NULL, apply_file },
	{ "config keep", "", 0, 0, "go on mapping the applied disks and joining their paths",
	  {}, NULL, keep },
	{ "config stop", "", 0, 0, "unmap the applied disks, and stop the server",
	  { side_options }, NULL, stop },
	{}
};
