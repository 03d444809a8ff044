/* SPDX-License-Identifier: GPL-2.0 */
/* The configuration that each side last applied, and who may work on it. */
#ifndef RTRSCTL_CONFIG_APPLIED_H
#define RTRSCTL_CONFIG_APPLIED_H

#include "config.h"

int applied_lock(const struct side *side, int signal_to_keeper);
int applied_lock_to_keep(void);
void applied_unlock(const struct side *side);

bool applied_exists(const struct side *side);
int applied_read(struct config *config, const struct side *side);
int applied_write(const struct config *config, const struct side *side);
int applied_remove(const struct side *side);

#endif /* RTRSCTL_CONFIG_APPLIED_H */
