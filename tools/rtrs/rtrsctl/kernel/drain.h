/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses that a side has drained: its parameter "drained". */
#ifndef RTRSCTL_KERNEL_DRAIN_H
#define RTRSCTL_KERNEL_DRAIN_H

#include "util/names.h"

#define MAX_DRAINS 32

struct side;

struct names drains_parse(const char *list);
struct names drains_read(const struct side *side);
char *drains_text(const struct names *drains);
const char *drains_find(const struct names *drains, const char *path);

#endif /* RTRSCTL_KERNEL_DRAIN_H */
