/* SPDX-License-Identifier: GPL-2.0 */
/* Granting an export to clients, and telling them what to run. */
#ifndef RTRSCTL_COMMANDS_GRANT_H
#define RTRSCTL_COMMANDS_GRANT_H

#include "config/edit.h"

/* A grant that has been given, and whether a key was made for it. */
struct given {
	char client[MAX_NAME + 1];
	bool has_new_key;
};

struct givens {
	struct given *of;
	size_t count;
};

int export_must_exist(const struct edit *edit, const char *name);
int grants_give(struct edit *edit, const char *export, char **clients, const char *access,
		struct givens *givens);
void grants_print_steps(const struct edit *edit, const char *export, const char *access,
			const struct givens *givens);
void print_key_pipe(const char *name);

#endif /* RTRSCTL_COMMANDS_GRANT_H */
