/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's records of dropped paths and refused connections. */
#ifndef RTRSCTL_DROP_H
#define RTRSCTL_DROP_H

#include "address.h"
#include "text.h"

/**
 * struct drop - one record
 * @time: when, or 0 if there is no record
 * @session: its label, or "" if that is not known
 * @path: its name, or "" likewise
 * @reason: the name of the reason
 * @err: the positive errno
 * @detail: in words
 */
struct drop {
	time_t time;
	char session[LABEL_SIZE];
	char path[PATH_NAME_SIZE];
	char reason[WORD_SIZE];
	int err;
	char detail[160];
};

struct drops {
	struct drop *of;
	size_t count;
};

void drop_parse(struct drop *drop, const char *text);
struct drops drops_read(const char *dir, const char *file);
struct drops drops_logged(const char *side);
void drop_print(FILE *to, const struct drop *drop);

#endif /* RTRSCTL_DROP_H */
