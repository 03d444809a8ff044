// SPDX-License-Identifier: GPL-2.0
/* A module parameter that holds a list of rules. A write replaces all of it, or nothing. */
#include <linux/mm.h>

#include "rules_param.h"
#include "text.h"

static int rtrs_rules_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_rules_param *rules = kp->arg;
	const char *wrong, *rule = text;
	size_t len = strlen(text);

	if (len > RTRS_RULES_MAX) {
		rtrs_text_refuse("parameter", kp->name, text, len,
				 "more than " __stringify(RTRS_RULES_MAX) " bytes");
		return -E2BIG;
	}
	wrong = rules->check(&rule);
	if (wrong) {
		rtrs_text_refuse("parameter", kp->name, rule, strcspn(rule, ";\n"), wrong);
		return -EINVAL;
	}

	text = rtrs_text_trim(text, &len);
	mutex_lock(&rules->lock);
	memcpy(rules->text, text, len);
	rules->text[len] = '\0';
	mutex_unlock(&rules->lock);
	if (rules->changed)
		rules->changed();
	return 0;
}

/* The module's own lock keeps writers out. */
static int rtrs_rules_get(char *buf, const struct kernel_param *kp)
{
	return scnprintf(buf, PAGE_SIZE, "%s\n", ((struct rtrs_rules_param *)kp->arg)->text);
}

const struct kernel_param_ops rtrs_rules_param_ops = {
	.set = rtrs_rules_set,
	.get = rtrs_rules_get,
};
EXPORT_SYMBOL_GPL(rtrs_rules_param_ops);
