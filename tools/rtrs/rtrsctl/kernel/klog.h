/* SPDX-License-Identifier: GPL-2.0 */
/* RTRS's and RNBD's lines in the kernel's log. */
#ifndef RTRSCTL_KERNEL_KLOG_H
#define RTRSCTL_KERNEL_KLOG_H

#include <time.h>

#include "util/util.h"

void klog_rewind(void);
void klog_mark(void);
char *klog_next(time_t *when);
const char *klog_latest(const char *subject);
__printf(3, 4) int klog_fail(int err, const char *subject, const char *format, ...);

#endif /* RTRSCTL_KERNEL_KLOG_H */
