/* SPDX-License-Identifier: GPL-2.0 */
/* Whether an address is among those that a prefix stands for. */
#ifndef RTRSCTL_UTIL_PREFIX_H
#define RTRSCTL_UTIL_PREFIX_H

#include "util.h"

bool prefix_has(const char *prefix, const char *address);

#endif /* RTRSCTL_UTIL_PREFIX_H */
