// SPDX-License-Identifier: GPL-2.0
/*
 * The addresses that an administrator has taken out of use.
 *
 * A write replaces the list, and then tells every path. A path that is still connecting asks
 * again before it comes up, so it either hears of the change or sees the new list.
 */
#include <linux/mm.h>

#include "drain.h"
#include "link.h"
#include "text.h"

/* Returns whether a path between these is drained. Any context. */
bool rtrs_drains_have(struct rtrs_drains *drains, const struct sockaddr_storage *client,
		      const struct sockaddr_storage *server)
{
	const struct rtrs_prefix *prefix;

	guard(spinlock_irqsave)(&drains->lock);
	for (prefix = drains->of; prefix != drains->of + drains->count; prefix++)
		if (rtrs_prefix_has(prefix, client) || rtrs_prefix_has(prefix, server))
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(rtrs_drains_have);

/* It must not allocate: built in, parameters are set before that works. */
static int rtrs_drains_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_prefix prefixes[RTRS_MAX_PREFIXES];
	struct rtrs_drains *drains = kp->arg;
	size_t len = strlen(text);
	unsigned int count;
	const char *wrong;

	wrong = len < RTRS_DRAINS_SIZE ? rtrs_prefixes_parse(text, prefixes, &count) :
					 "it is too long";
	if (wrong) {
		rtrs_text_refuse("parameter", kp->name, text, len, wrong);
		return -EINVAL;
	}
	text = rtrs_text_trim(text, &len);
	memcpy_and_pad(drains->text, sizeof(drains->text), text, len, '\0');

	scoped_guard(spinlock_irqsave, &drains->lock) {
		memcpy(drains->of, prefixes, count * sizeof(*prefixes));
		drains->count = count;
	}
	rtrs_link_port_event(NULL, 0, RTRS_LINK_DRAINS_CHANGED);
	return 0;
}

static int rtrs_drains_get(char *page, const struct kernel_param *kp)
{
	return scnprintf(page, PAGE_SIZE, "%s\n", ((struct rtrs_drains *)kp->arg)->text);
}

const struct kernel_param_ops rtrs_drains_ops = {
	.set = rtrs_drains_set,
	.get = rtrs_drains_get,
};
EXPORT_SYMBOL_GPL(rtrs_drains_ops);
