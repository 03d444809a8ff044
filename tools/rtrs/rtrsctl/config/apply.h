/* SPDX-License-Identifier: GPL-2.0 */
/* Putting a configuration into effect, and ending it. */
#ifndef RTRSCTL_CONFIG_APPLY_H
#define RTRSCTL_CONFIG_APPLY_H

#include "config.h"

int apply_check_secrets(const struct config *config);
int apply(const struct config *config);
int apply_change(const struct config *config, const struct side *side);
int apply_stop(const struct side *side);

#endif /* RTRSCTL_CONFIG_APPLY_H */
