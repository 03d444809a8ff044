/* SPDX-License-Identifier: GPL-2.0 */
/* What this machine has, beside what its configuration wants. */
#ifndef RTRSCTL_SURVEY_SURVEY_H
#define RTRSCTL_SURVEY_SURVEY_H

#include "config/config.h"
#include "kernel/rnbd.h"
#include "kernel/session.h"

/**
 * struct survey - the chosen sides at one moment
 * @wanted: each side's applied configuration; or else the file, if that can be read
 * @file_error: why rtrs.conf cannot be read, or NULL
 * @sessions: the kernel's, and those that are wanted and MISSING; likewise their paths
 * @disks: the same
 * @exports: the same
 * @logged: the client's drops and refusals in the kernel's log, if something is missing
 */
struct survey {
	struct config wanted[ARRAY_SIZE(sides)];
	char *file_error;
	struct sessions sessions;
	struct disks disks;
	struct exports exports;
	struct drops logged;
};

struct survey survey_take(char * const *session_names);
void survey_free(struct survey *survey);
char *survey_read_file(struct config *config, int (*check)(const struct config *));

static inline const struct config *survey_wanted(const struct survey *survey,
						 const struct side *side)
{
	return &survey->wanted[side - sides];
}

const struct disk *survey_disk(const struct survey *survey, const char *session,
			       const char *export);
const struct export *survey_export(const struct survey *survey, const char *name);

#endif /* RTRSCTL_SURVEY_SURVEY_H */
