// SPDX-License-Identifier: GPL-2.0
/* rtrs-core: what the RTRS client and server share. */
#include <linux/module.h>
#include <rdma/rtrs.h>

#include "device.h"
#include "diag/fault.h"
#include "keys.h"
#include "path.h"

const bool rtrs_modules_must_match = true;
EXPORT_SYMBOL_NS(rtrs_modules_must_match, "RTRS");

struct workqueue_struct *rtrs_wq;
EXPORT_SYMBOL_GPL(rtrs_wq);

static int __init rtrs_core_init(void)
{
	int err;

	rtrs_debug_init();

	rtrs_wq = alloc_workqueue("rtrs", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI,
				  WQ_UNBOUND_MAX_ACTIVE);
	if (!rtrs_wq)
		return -ENOMEM;

	err = rtrs_keys_init();
	if (err)
		goto out_wq;
	err = rtrs_links_init();
	if (err)
		goto out_keys;
	err = rtrs_devices_init();
	if (err)
		goto out_links;
	rtrs_faults_init();
	return 0;

out_links:
	rtrs_links_exit();
out_keys:
	rtrs_keys_exit();
out_wq:
	destroy_workqueue(rtrs_wq);
	return err;
}

static void __exit rtrs_core_exit(void)
{
	rtrs_faults_exit();
	rtrs_devices_exit();
	rtrs_links_exit();
	rtrs_hangups_exit();
	rtrs_keys_exit();
	destroy_workqueue(rtrs_wq);
}

module_init(rtrs_core_init);
module_exit(rtrs_core_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) core");
MODULE_LICENSE("GPL");
