/* SPDX-License-Identifier: GPL-2.0 */
/* A module parameter that holds a list of rules. */
#ifndef RTRS_CORE_RULES_PARAM_H
#define RTRS_CORE_RULES_PARAM_H

#include <linux/moduleparam.h>
#include <linux/mutex.h>

/* Less than a page, so that a write which sysfs has cut short is refused. */
#define RTRS_RULES_MAX 4000

/**
 * struct rtrs_rules_param - the parameter
 * @lock: guards @text. Nothing is allocated under it, so a reconnect may take it.
 * @check: one of those in rules.h
 * @changed: optional; called after a write, without @lock
 * @text: a list that has passed @check
 */
struct rtrs_rules_param {
	struct mutex lock;	/* see above */
	const char *(*check)(const char **list);
	void (*changed)(void);
	char text[RTRS_RULES_MAX + 1];
};

extern const struct kernel_param_ops rtrs_rules_param_ops;

#define RTRS_RULES_INIT(self, checker, initial, ...) \
	{ .lock = __MUTEX_INITIALIZER((self).lock), .check = checker, .text = initial, __VA_ARGS__ }

#endif /* RTRS_CORE_RULES_PARAM_H */
