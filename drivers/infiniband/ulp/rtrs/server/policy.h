/* SPDX-License-Identifier: GPL-2.0 */
/* What a listener asks about whom to let in, and on which terms. */
#ifndef RTRS_SERVER_POLICY_H
#define RTRS_SERVER_POLICY_H

#include <linux/uuid.h>

#include "../core/drain.h"
#include "../core/keys.h"
#include "../core/limits.h"
#include "../core/rules_param.h"
#include "../core/setting.h"

#define RTRS_AUTO (-1)

/* What all its clients together hold now. @lock guards the paths that are @unfinished. */
struct rtrs_usage {
	atomic_t sessions;
	atomic_t handshakes;
	atomic_long_t bytes;
	spinlock_t lock;	/* see above */
	struct list_head unfinished;
};

/* The settings are named as their parameters are. Listeners may share a policy. */
struct rtrs_srv_policy {
	unsigned int protocols;
	int max_chunk_size;
	int queue_depth;

	struct rtrs_keyring keyring;
	struct rtrs_rules_param allow;
	struct rtrs_setting closed;
	struct rtrs_drains drained;
	int require_auth;
	uuid_t *evicted;		/* a ring of sessions; under rtrs_srv_mutex */
	unsigned int nr_evicted;

	struct rtrs_setting max_sessions, max_paths, max_connections, max_handshakes;
	struct rtrs_setting handshake_timeout_ms, memory_limit_mb;
	struct rtrs_usage usage;
};

/* Beyond this many, the oldest is forgotten. */
#define RTRS_MAX_EVICTED 4096U

/* The one that the module's parameters describe. */
extern struct rtrs_srv_policy rtrs_module_policy;

int rtrs_module_policy_init(void);
void rtrs_module_policy_exit(void);

#endif /* RTRS_SERVER_POLICY_H */
