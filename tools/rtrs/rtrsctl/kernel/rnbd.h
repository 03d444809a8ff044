/* SPDX-License-Identifier: GPL-2.0 */
/* RNBD's disks and exports, as they were at one moment. */
#ifndef RTRSCTL_KERNEL_RNBD_H
#define RTRSCTL_KERNEL_RNBD_H

#include "util/file.h"
#include "util/text.h"

#define RNBD_CLIENT_CONTROL	"/sys/class/rnbd-client/ctl"
#define RNBD_CLIENT_PARAMETERS	"/sys/module/rnbd_client/parameters"
#define RNBD_SERVER_CONTROL	"/sys/class/rnbd-server/ctl"
#define RNBD_SERVER_PARAMETERS	"/sys/module/rnbd_server/parameters"
#define RNBD_EXPORTS		"/sys/kernel/config/rnbd/exports"

#endif /* RTRSCTL_KERNEL_RNBD_H */
