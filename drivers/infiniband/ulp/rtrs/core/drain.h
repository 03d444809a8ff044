/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses that an administrator has taken out of use. Each side has its own list. */
#ifndef RTRS_CORE_DRAIN_H
#define RTRS_CORE_DRAIN_H

#include <linux/moduleparam.h>
#include <linux/spinlock.h>

#include "rules.h"

/* Room for the most prefixes, each of the greatest length. */
#define RTRS_DRAINS_SIZE 2048

#define RTRS_DRAINED_HERE "the parameter drained has its address; rtrsctl undrain ends that"

/**
 * struct rtrs_drains - a side's parameter "drained"
 * @lock: guards @of and @count. None is taken under it.
 * @of: the prefixes
 * @count: how many
 * @text: as it was written; under the module's lock for parameters
 */
struct rtrs_drains {
	spinlock_t lock;	/* see above */
	struct rtrs_prefix of[RTRS_MAX_PREFIXES];
	unsigned int count;
	char text[RTRS_DRAINS_SIZE];
};

#define RTRS_DRAINS_INIT(self) { .lock = __SPIN_LOCK_UNLOCKED((self).lock), .text = "none" }

extern const struct kernel_param_ops rtrs_drains_ops;

bool rtrs_drains_have(struct rtrs_drains *drains, const struct sockaddr_storage *client,
		      const struct sockaddr_storage *server);

#endif /* RTRS_CORE_DRAIN_H */
