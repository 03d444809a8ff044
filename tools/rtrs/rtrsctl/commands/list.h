/* SPDX-License-Identifier: GPL-2.0 */
/* The tables that "list" prints below its sessions. */
#ifndef RTRSCTL_COMMANDS_LIST_H
#define RTRSCTL_COMMANDS_LIST_H

#include "kernel/rnbd.h"
#include "util/table.h"

struct table *disks_table_of(const struct disks *disks);
struct table *exports_table_of(const struct exports *exports);

#endif /* RTRSCTL_COMMANDS_LIST_H */
