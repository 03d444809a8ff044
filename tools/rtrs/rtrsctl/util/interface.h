/* SPDX-License-Identifier: GPL-2.0 */
/* This machine's IP addresses on interfaces that carry RDMA. */
#ifndef RTRSCTL_UTIL_INTERFACE_H
#define RTRSCTL_UTIL_INTERFACE_H

#include "names.h"

struct names interface_addresses(const char *destination);
void interface_note_shared_subnet(const char *path);

#endif /* RTRSCTL_UTIL_INTERFACE_H */
