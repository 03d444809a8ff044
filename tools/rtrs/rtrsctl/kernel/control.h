/* SPDX-License-Identifier: GPL-2.0 */
/* Acting on sessions and paths. These print why they fail, and know no command line. */
#ifndef RTRSCTL_KERNEL_CONTROL_H
#define RTRSCTL_KERNEL_CONTROL_H

#include "session.h"

int control_add_path(const struct session *session, const char *addresses, long long tos);
int control_find_path(const struct session *session, const char *text, const struct path **found);
int control_path(const struct session *session, const struct path *path, const char *file,
		 const char *value);
int control_evict(const struct session *session);

#endif /* RTRSCTL_KERNEL_CONTROL_H */
