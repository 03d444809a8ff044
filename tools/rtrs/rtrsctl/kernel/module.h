/* SPDX-License-Identifier: GPL-2.0 */
/* Loading and unloading kernel modules. */
#ifndef RTRSCTL_KERNEL_MODULE_H
#define RTRSCTL_KERNEL_MODULE_H

#include "util/file.h"

bool module_loaded(const char *name);
int module_load(const char *name, const struct names *options);
int module_unload(const char *name);

#endif /* RTRSCTL_KERNEL_MODULE_H */
