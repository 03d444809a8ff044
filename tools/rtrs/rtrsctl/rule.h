/* SPDX-License-Identifier: GPL-2.0 */
/* One rule of the server's allow list. */
#ifndef RTRSCTL_RULE_H
#define RTRSCTL_RULE_H

#include "util.h"

char *rule_respell(const char *rule);
const char *rule_check(const char *rule);

#endif /* RTRSCTL_RULE_H */
