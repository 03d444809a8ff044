// SPDX-License-Identifier: GPL-2.0
/*
 * Having systemd apply the saved configuration at each boot.
 *
 * A unit is enabled only along with its side's first lines in the file, since a cluster
 * manager may want it disabled. It is started only if its side did not run before, since
 * a start applies the whole file.
 */
#include "unit.h"
#include "util/file.h"
#include "util/process.h"

static bool systemctl(const char *verb, const char *unit)
{
	const char * const argv[] = { "systemctl", "--quiet", verb, unit, NULL };
	int status;

	return !process_run((char * const *)argv, &status) && !status;
}

static int run(const char *verb, const char *unit)
{
	if (systemctl(verb, unit))
		return STATUS_OK;
	return fail(STATUS_FAILED, "the change is saved, but \"systemctl %s %s\" has failed", verb,
		    unit);
}

static int enable_unit(const char *unit, bool is_first)
{
	if (systemctl("is-enabled", unit))
		return STATUS_OK;
	if (!is_first) {
		note("to have this back after a reboot, run \"systemctl enable %s\"", unit);
		return STATUS_OK;
	}
	if (run("enable", unit))
		return STATUS_FAILED;
	printf("Enabled %s, which restores this at each boot.\n", unit);
	return STATUS_OK;
}

static int start_unit(const char *unit, bool is_first)
{
	if (systemctl("is-active", unit))
		return STATUS_OK;
	if (is_first)
		return run("start", unit);
	note("%s is not running; \"systemctl start %s\" also applies the whole file", unit, unit);
	return STATUS_OK;
}

/* As edit_end(), for a command that gives its side something to do at boot. */
int unit_end_edit(struct edit *edit, int status)
{
	bool saving = edit->saving, was_saved = edit->was_saved, was_running = edit->was_running;
	char unit[WORD_SIZE];

	snprintf(unit, sizeof(unit), "rtrs-%s.service", edit->side->name);
	status = edit_end(edit, status);
	if (status || !saving || sysroot || getenv(CONFIG_VARIABLE) ||
	    !file_exists("/run/systemd", "system"))
		return status;
	return enable_unit(unit, !was_saved) ?: start_unit(unit, !was_running);
}
