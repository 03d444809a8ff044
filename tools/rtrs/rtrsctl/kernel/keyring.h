/* SPDX-License-Identifier: GPL-2.0 */
/* The secrets in each side's keyring. */
#ifndef RTRSCTL_KERNEL_KEYRING_H
#define RTRSCTL_KERNEL_KEYRING_H

#include "side.h"
#include "util/file.h"

bool keyring_exists(const struct side *side);
int keyring_list(const struct side *side, struct names *names);
int keyring_add(const struct side *side, const char *name, const char *secret);
int keyring_remove(const struct side *side, const char *name);

#endif /* RTRSCTL_KERNEL_KEYRING_H */
