/* SPDX-License-Identifier: GPL-2.0 */
/* Making RNBD's exports what the [export] sections describe. */
#ifndef RTRSCTL_CONFIG_EXPORT_H
#define RTRSCTL_CONFIG_EXPORT_H

#include "config.h"
#include "util/names.h"

int exports_check(const struct config *config, const struct config *old);
int exports_prepare(const struct config *config, struct names *made);
void exports_undo(const struct names *made);
int exports_withdraw(const struct config *config, const struct config *old);
int exports_commit(const struct config *config);
int exports_change(const struct config *config, const struct config *old);
int exports_stop(const struct config *old);

#endif /* RTRSCTL_CONFIG_EXPORT_H */
