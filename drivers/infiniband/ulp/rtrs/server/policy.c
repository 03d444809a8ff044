// SPDX-License-Identifier: GPL-2.0
/* The policy that the module's parameters describe. Every listener holds it. */
#include <linux/module.h>
#include <linux/slab.h>

#include "../core/protocol.h"
#include "../core/rules.h"
#include "../core/text.h"
#include "access.h"
#include "policy.h"

static uuid_t rtrs_evicted[RTRS_MAX_EVICTED];

struct rtrs_srv_policy rtrs_module_policy = {
	.protocols		= RTRS_ALL_PROTOCOLS,
	.max_chunk_size		= SZ_128K,
	.queue_depth		= 512,
	.allow			= RTRS_RULES_INIT(rtrs_module_policy.allow, rtrs_allow_check,
						  RTRS_ALLOW_UNSET, .changed = rtrs_review_rules),
	.closed			= RTRS_SETTING_INIT(0, .max = 1),
	.drained		= RTRS_DRAINS_INIT(rtrs_module_policy.drained),
	.require_auth		= RTRS_AUTO,
	.evicted		= rtrs_evicted,
	.max_sessions		= RTRS_SETTING_INIT(4096, .min = 1, .max = INT_MAX),
	.max_paths		= RTRS_SETTING_INIT(RTRS_MAX_PATHS, .min = 1,
						    .max = RTRS_MAX_PATHS),
	.max_connections	= RTRS_SETTING_INIT(RTRS_MAX_CONNS, .min = 2,
						    .max = RTRS_MAX_CONNS),
	.max_handshakes		= RTRS_SETTING_INIT(1024, .min = 1, .max = U16_MAX),
	.handshake_timeout_ms	= RTRS_SETTING_INIT(60000, .min = 100, .max = RTRS_MAX_TIMEOUT_MS),
	.memory_limit_mb	= RTRS_SETTING_INIT(0, .max = INT_MAX),
	.usage.lock		= __SPIN_LOCK_UNLOCKED(rtrs_module_policy.usage.lock),
	.usage.unfinished	= LIST_HEAD_INIT(rtrs_module_policy.usage.unfinished),
};

#define RTRS_POLICY_PARAM(name, ops) module_param_cb(name, &(ops), &rtrs_module_policy.name, 0644)

module_param_cb(protocol, &rtrs_protocol_param_ops, &rtrs_module_policy.protocols, 0644);
MODULE_PARM_DESC(protocol, "Wire protocol: " RTRS_PROTOCOL_CHOICES " (default auto)");
module_param_named(max_chunk_size, rtrs_module_policy.max_chunk_size, int, 0444);
MODULE_PARM_DESC(max_chunk_size, "Bytes in a request, with 4096 for headers (default 131072)");
module_param_named(sess_queue_depth, rtrs_module_policy.queue_depth, int, 0444);
MODULE_PARM_DESC(sess_queue_depth, "Requests that a session may have in flight (default 512)");
module_param_named(keyring, rtrs_module_policy.keyring.serial, int, 0444);
MODULE_PARM_DESC(keyring, "Shows the serial number of the keyring .rtrs-server");
RTRS_POLICY_PARAM(allow, rtrs_rules_param_ops);
MODULE_PARM_DESC(allow,
		 "Rules \"source [name=glob] [identity=glob];...\", any or none (default: keys alone)");
RTRS_POLICY_PARAM(closed, rtrs_setting_ops);
MODULE_PARM_DESC(closed, "Refuse every new connection (default 0)");
RTRS_POLICY_PARAM(drained, rtrs_drains_ops);
MODULE_PARM_DESC(drained, "Addresses whose paths are dropped and refused, or any (default none)");
RTRS_POLICY_PARAM(max_sessions, rtrs_setting_ops);
MODULE_PARM_DESC(max_sessions, "Sessions in all (default 4096)");
RTRS_POLICY_PARAM(max_paths, rtrs_setting_ops);
MODULE_PARM_DESC(max_paths, "Paths in a session (default 128)");
RTRS_POLICY_PARAM(max_connections, rtrs_setting_ops);
MODULE_PARM_DESC(max_connections, "Connections in a path (default 4096)");
RTRS_POLICY_PARAM(max_handshakes, rtrs_setting_ops);
MODULE_PARM_DESC(max_handshakes, "Paths that are connecting at once (default 1024)");
RTRS_POLICY_PARAM(handshake_timeout_ms, rtrs_setting_ops);
MODULE_PARM_DESC(handshake_timeout_ms, "Time for a path to come up (default 60000)");
RTRS_POLICY_PARAM(memory_limit_mb, rtrs_setting_ops);
MODULE_PARM_DESC(memory_limit_mb, "MiB for connections and chunks (default 0: half of RAM)");

static int rtrs_require_auth_set(const char *text, const struct kernel_param *kp)
{
	size_t len = strlen(text);
	int value = RTRS_AUTO;

	if (rtrs_text_is(text, len, "auto") || rtrs_text_is(text, len, "default")) {
		rtrs_keyring_forget_use(&rtrs_module_policy.keyring);
	} else if (rtrs_text_to_switch(text, len, &value)) {
		rtrs_text_refuse("parameter", kp->name, text, len, "expected 0, 1 or auto");
		return -EINVAL;
	}
	WRITE_ONCE(rtrs_module_policy.require_auth, value);
	return 0;
}

static int rtrs_require_auth_get(char *page, const struct kernel_param *kp)
{
	if (rtrs_module_policy.require_auth == RTRS_AUTO)
		return scnprintf(page, PAGE_SIZE, "auto\n");
	return scnprintf(page, PAGE_SIZE, "%d\n", rtrs_module_policy.require_auth);
}

static const struct kernel_param_ops rtrs_require_auth_ops = {
	.set = rtrs_require_auth_set,
	.get = rtrs_require_auth_get,
};

module_param_cb(require_auth, &rtrs_require_auth_ops, NULL, 0644);
MODULE_PARM_DESC(require_auth,
		 "Refuse clients that prove no key: 0, 1 or auto (the default: once a key is added)");

int __init rtrs_module_policy_init(void)
{
	int chunk = rtrs_module_policy.max_chunk_size, depth = rtrs_module_policy.queue_depth;

	if (chunk < 2 * RTRS_MAX_HDR_SIZE || chunk > KMALLOC_MAX_SIZE || !is_power_of_2(chunk))
		pr_err("rtrs: max_chunk_size %d is not a power of two from 8192 to %lu\n", chunk,
		       KMALLOC_MAX_SIZE);
	else if (depth < 1 || depth > U16_MAX)
		pr_err("rtrs: sess_queue_depth %d is not from 1 to 65535\n", depth);
	else if (order_base_2(depth) + order_base_2(chunk) > RTRS_GEOMETRY_BITS)
		pr_err("rtrs: sess_queue_depth %d times max_chunk_size %d needs over 28 bits\n",
		       depth, chunk);
	else
		return rtrs_keyring_init(&rtrs_module_policy.keyring, ".rtrs-server");
	return -EINVAL;
}

void rtrs_module_policy_exit(void)
{
	/* require_auth can still be written, and looks at the keyring. */
	kernel_param_lock(THIS_MODULE);
	rtrs_keyring_exit(&rtrs_module_policy.keyring);
	kernel_param_unlock(THIS_MODULE);
}
