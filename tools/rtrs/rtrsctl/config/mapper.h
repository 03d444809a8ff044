/* SPDX-License-Identifier: GPL-2.0 */
/* Mapping the configured disks, and joining their sessions' paths. */
#ifndef RTRSCTL_CONFIG_MAPPER_H
#define RTRSCTL_CONFIG_MAPPER_H

#include "config.h"

int mapper_once(const struct config *config);
int mapper_disk(const struct config *config, const struct section *disk);
int mapper_keep(void);

#endif /* RTRSCTL_CONFIG_MAPPER_H */
