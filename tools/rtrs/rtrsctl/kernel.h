/* SPDX-License-Identifier: GPL-2.0 */
/* The installed kernels, and whose modules each would load. */
#ifndef RTRSCTL_KERNEL_H
#define RTRSCTL_KERNEL_H

#include "names.h"
#include "side.h"

bool kernels_installed_for(void);
struct names kernels_lacking(const struct side *side);

#endif /* RTRSCTL_KERNEL_H */
