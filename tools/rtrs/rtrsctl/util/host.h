/* SPDX-License-Identifier: GPL-2.0 */
/* Host names, and the addresses that they stand for. */
#ifndef RTRSCTL_UTIL_HOST_H
#define RTRSCTL_UTIL_HOST_H

#include "names.h"

bool host_is_name(const char *text);
const struct names *host_addresses(const char *name);
int host_fail(const char *name);

#endif /* RTRSCTL_UTIL_HOST_H */
