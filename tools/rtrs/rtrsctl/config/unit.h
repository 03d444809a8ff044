/* SPDX-License-Identifier: GPL-2.0 */
/* Having systemd apply the saved configuration at each boot. */
#ifndef RTRSCTL_CONFIG_UNIT_H
#define RTRSCTL_CONFIG_UNIT_H

#include "edit.h"

int unit_end_edit(struct edit *edit, int status);

#endif /* RTRSCTL_CONFIG_UNIT_H */
