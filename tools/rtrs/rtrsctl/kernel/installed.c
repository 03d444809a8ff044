// SPDX-License-Identifier: GPL-2.0
/*
 * The installed kernels, and whose modules each would load.
 *
 * modules.dep has what depmod chose. Ours are under updates/, and need each other. A
 * kernel's own are elsewhere, and the empty ones of a vendor's stack need no rtrs-core.
 */
#include "installed.h"
#include "util/file.h"

#define KERNELS "/lib/modules"

static bool is_update(const char *path, const char *module)
{
	const char *suffix = after(basename(path), module);

	return after(path, "updates/") && suffix && after(suffix, ".ko");
}

/* Returns whether @module, and the rtrs-core that it needs, are both updates. */
static bool has_ours(const char *release, const char *module)
{
	char path[PATH_MAX], *line = NULL, *rest, *word;
	char *name = format("%s/modules.dep", release);
	FILE *list = fopen(file_path(path, KERNELS, name), "re");
	bool found = false;
	size_t size;

	free(name);
	if (!list)
		return false;
	while (!found && getline(&line, &size, list) > 0) {
		rest = line;
		if (!is_update(strsep(&rest, ":"), module))
			continue;
		while ((word = strsep(&rest, " ")))
			found |= is_update(word, "rtrs-core");
	}
	free(line);
	fclose(list);
	return found;
}

/* Returns whether rtrs-dkms is installed, or any kernel has our rtrs-perf. */
bool kernels_installed_for(void)
{
	struct names releases = file_list(KERNELS, "");
	bool found = file_exists("/usr/libexec/rtrs", "build-modules");
	size_t i;

	for (i = 0; i < releases.count && !found; i++)
		found = has_ours(releases.of[i], "rtrs-perf");
	names_free(&releases);
	return found;
}

/* Returns the kernels that the next boot may choose, but that have not our RNBD for @side. */
struct names kernels_lacking(const struct side *side)
{
	struct names releases = file_list(KERNELS, ""), lacking = {};
	char running[NAME_MAX], *dir, *module = format("rnbd-%s", side->name);
	size_t i;

	FILE_READ("/proc/sys/kernel", "osrelease", running);
	for (i = 0; i < releases.count; i++) {
		dir = format(KERNELS "/%s", releases.of[i]);
		if (strverscmp(releases.of[i], running) >= 0 && file_exists(dir, "kernel") &&
		    !has_ours(releases.of[i], module))
			*APPEND(lacking.of, lacking.count) = must(strdup(releases.of[i]));
		free(dir);
	}
	free(module);
	names_free(&releases);
	return lacking;
}
