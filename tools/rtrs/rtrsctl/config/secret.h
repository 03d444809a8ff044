/* SPDX-License-Identifier: GPL-2.0 */
/* Making and reading the secret of a key. */
#ifndef RTRSCTL_CONFIG_SECRET_H
#define RTRSCTL_CONFIG_SECRET_H

#include "util/text.h"

#define SECRET_TEXT_SIZE 512

/* Its owner wipes it. */
struct key {
	char name[MAX_NAME + 1];
	char secret[SECRET_TEXT_SIZE];
};

int secret_make(char secret[SECRET_TEXT_SIZE]);
int secret_read_key(struct key *key, const char *path);
int secret_read(char secret[SECRET_TEXT_SIZE], const char *path);
int secret_read_private(char secret[SECRET_TEXT_SIZE], const char *path);

#endif /* RTRSCTL_CONFIG_SECRET_H */
