/* SPDX-License-Identifier: GPL-2.0 */
/* The lines "path = ..." of a [session]. */
#ifndef RTRSCTL_CONFIG_PATH_H
#define RTRSCTL_CONFIG_PATH_H

#include "config.h"
#include "util/address.h"

#define for_each_by_priority(path, session) \
	for (path = path_next(session, NULL); path; path = path_next(session, path))

const char *path_addresses(char addresses[PATH_NAME_SIZE], const struct entry *path);
const char *path_priority(const struct entry *path);
const struct entry *path_next(const struct section *session, const struct entry *previous);
bool path_is(const struct entry *path, const char *name);
bool path_is_drained(const struct entry *path);
bool paths_are_known(const struct section *session);
const struct entry *path_find(const struct section *session, const char *name);
const struct entry *path_named(const struct section *session, const char *name,
			       const struct entry *other);

#endif /* RTRSCTL_CONFIG_PATH_H */
