/* SPDX-License-Identifier: GPL-2.0 */
/* Telling why the kernel refused something. */
#ifndef RTRSCTL_KLOG_H
#define RTRSCTL_KLOG_H

#include "util.h"

void klog_mark(void);
__printf(3, 4) int klog_fail(int err, const char *subject, const char *format, ...);

#endif /* RTRSCTL_KLOG_H */
