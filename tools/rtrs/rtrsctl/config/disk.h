/* SPDX-License-Identifier: GPL-2.0 */
/* RNBD's disks, as [disk] sections describe them. */
#ifndef RTRSCTL_CONFIG_DISK_H
#define RTRSCTL_CONFIG_DISK_H

#include "config.h"
#include "kernel/rnbd.h"

bool disk_is_mapped(const struct section *disk);
bool disk_is_claimed(const struct section *disk);
int disk_check_mode(const struct section *disk);
void disk_announce(const struct section *disk);
const char *disk_refusal(int err);
bool disk_map(const struct section *disk, const struct section *session, const char *path);
int disk_set_hold(const struct section *disk, const struct section *old);
void disk_note_failure(const struct section *disk);
bool session_has_disks(const char *session);
struct disks disks_read_named(void);
int disk_unmap(const struct disk *disk, const char *how);
int disks_unmap(const struct section * const *disks, size_t count);

#endif /* RTRSCTL_CONFIG_DISK_H */
