/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands about keys share. */
#ifndef RTRSCTL_COMMANDS_KEY_H
#define RTRSCTL_COMMANDS_KEY_H

#include "kernel/session.h"

long long key_count_paths(const struct sessions *sessions, const struct side *side,
			  const char *key);

#endif /* RTRSCTL_COMMANDS_KEY_H */
