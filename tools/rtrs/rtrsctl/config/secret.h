/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the secret of a key. */
#ifndef RTRSCTL_CONFIG_SECRET_H
#define RTRSCTL_CONFIG_SECRET_H

#include "util/util.h"

#define SECRET_TEXT_SIZE 512

int secret_read(char secret[SECRET_TEXT_SIZE], const char *path);
int secret_read_private(char secret[SECRET_TEXT_SIZE], const char *path);

#endif /* RTRSCTL_CONFIG_SECRET_H */
