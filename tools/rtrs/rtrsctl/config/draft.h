/* SPDX-License-Identifier: GPL-2.0 */
/* Changing the text of a configuration, and leaving the rest of it as it was typed. */
#ifndef RTRSCTL_CONFIG_DRAFT_H
#define RTRSCTL_CONFIG_DRAFT_H

#include "config.h"

/* @config is what @text reads as. Each change makes it anew, so no pointer into it lasts. */
struct draft {
	char *text;
	struct config config;
};

int draft_open(struct draft *draft, const char *text, const char *path);
void draft_free(struct draft *draft);

int draft_add_section(struct draft *draft, enum section_kind kind, const char *name);
int draft_remove_section(struct draft *draft, enum section_kind kind, const char *name);
int draft_set(struct draft *draft, enum section_kind kind, const char *name, const char *field,
	      const char *value);
int draft_unset(struct draft *draft, enum section_kind kind, const char *name, const char *field,
		const char *subject);

#endif /* RTRSCTL_CONFIG_DRAFT_H */
