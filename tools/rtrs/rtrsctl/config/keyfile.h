/* SPDX-License-Identifier: GPL-2.0 */
/* The keys that commands put in the configuration, each with its secret's file. */
#ifndef RTRSCTL_CONFIG_KEYFILE_H
#define RTRSCTL_CONFIG_KEYFILE_H

#include "edit.h"
#include "secret.h"

void key_identity(char identity[MAX_NAME + 1], const char *name);
bool key_is_of(const char *name, const char *identity);
bool key_was_made_here(const char *name);
const struct entry *key_newest(const struct section *server, const char *identity);

int keyfile_make(struct edit *edit, const char *identity);
void keyfile_replace(struct edit *edit, const char *old, const struct key *key);
void keyfile_give(struct edit *edit, const char *session, const struct key *key);
void keyfile_retire(struct edit *edit, enum section_kind kind, const char *section,
		    const char *name);

#endif /* RTRSCTL_CONFIG_KEYFILE_H */
