/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the secret of a key. */
#ifndef RTRSCTL_SECRET_H
#define RTRSCTL_SECRET_H

#include "util.h"

#define SECRET_TEXT_SIZE 512

int secret_read(char secret[SECRET_TEXT_SIZE], const char *path);
int secret_read_private(char secret[SECRET_TEXT_SIZE], const char *path);

#endif /* RTRSCTL_SECRET_H */
