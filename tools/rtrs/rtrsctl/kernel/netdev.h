/* SPDX-License-Identifier: GPL-2.0 */
/* The pause frames that a network interface has counted. */
#ifndef RTRSCTL_KERNEL_NETDEV_H
#define RTRSCTL_KERNEL_NETDEV_H

#include "util/util.h"

/* Either may be UNKNOWN. */
struct pauses {
	long long received;
	long long sent;
};

struct pauses netdev_pauses(const char *name);

#endif /* RTRSCTL_KERNEL_NETDEV_H */
