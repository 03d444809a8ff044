/* SPDX-License-Identifier: GPL-2.0 */
/* A list of strings, which it owns. */
#ifndef RTRSCTL_UTIL_NAMES_H
#define RTRSCTL_UTIL_NAMES_H

#include "util.h"

struct names {
	char **of;
	size_t count;
};

void names_add(struct names *names, const char *name);
char *names_join(const struct names *names, const char *separator);
char **names_find(const struct names *names, const char *name);
void names_free(struct names *names);

#endif /* RTRSCTL_UTIL_NAMES_H */
