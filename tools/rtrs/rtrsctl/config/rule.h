/* SPDX-License-Identifier: GPL-2.0 */
/* One rule of the server's allow list. */
#ifndef RTRSCTL_CONFIG_RULE_H
#define RTRSCTL_CONFIG_RULE_H

#include "util/names.h"

/* The list of a server that has no rule, and admits whoever proves a key. */
#define ALLOW_UNSET "unset"

char *rule_respell(const char *rule);
int rule_look_up(struct names *rules, const char *rule);
const char *rule_check(const char *rule);
char *rule_glob(const char *rule, const char *condition);
const char *rule_fault(const char *rule);
struct names rules_split(char *text);
char *rules_keep_by_hand(char *wanted, char *old, char *live);

#endif /* RTRSCTL_CONFIG_RULE_H */
