/* SPDX-License-Identifier: GPL-2.0 */
/* The installed kernels, and whose modules each would load. */
#ifndef RTRSCTL_KERNEL_INSTALLED_H
#define RTRSCTL_KERNEL_INSTALLED_H

#include "side.h"
#include "util/names.h"

bool kernels_installed_for(void);
struct names kernels_lacking(const struct side *side);

#endif /* RTRSCTL_KERNEL_INSTALLED_H */
