// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading kernel modules, through modprobe and never a shell. */
#include "module.h"
#include "util/process.h"

/* @name is spelt with underscores. The module may be built in. */
bool module_loaded(const char *name)
{
	return file_exists("/sys/module", name);
}

static int ask(const char *verb, const char *flag, const char *name, const struct names *options)
{
	const char * const start[] = { "modprobe", flag, "--", name };
	size_t i, count = options ? options->count : 0;
	char **argv;
	int err, status;

	if (refuse_sysroot())
		return STATUS_USAGE;
	argv = must(calloc(ARRAY_SIZE(start) + count + 1, sizeof(*argv)));
	memcpy(argv, start, sizeof(start));
	for (i = 0; i < count; i++)
		argv[ARRAY_SIZE(start) + i] = options->of[i];
	err = process_run(argv, &status);
	free(argv);
	if (err)
		return fail(STATUS_FAILED, "cannot run modprobe: %s", strerror(err));
	return status ? fail(STATUS_FAILED, "cannot %s the module %s", verb, name) : STATUS_OK;
}

/* @options may be NULL. */
int module_load(const char *name, const struct names *options)
{
	return module_loaded(name) ? 0 : ask("load", "--ignore-install", name, options);
}

/* Those that only it needed may go too. */
int module_unload(const char *name)
{
	return module_loaded(name) ? ask("unload", "--remove", name, NULL) : STATUS_OK;
}
