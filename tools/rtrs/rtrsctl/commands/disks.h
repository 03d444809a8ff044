/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the disk that an operand means. */
#ifndef RTRSCTL_COMMANDS_DISKS_H
#define RTRSCTL_COMMANDS_DISKS_H

#include "kernel/rnbd.h"

int disks_find(const struct disks *disks, const char *text, const struct disk **found);

#endif /* RTRSCTL_COMMANDS_DISKS_H */
