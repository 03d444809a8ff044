// SPDX-License-Identifier: GPL-2.0
/* rtrs-core: what the RTRS client and server share. */
#include <linux/module.h>

#include "device.h"
#include "fault.h"
#include "path.h"

struct workqueue_struct *rtrs_wq;

static int __init rtrs_core_init(void)
{
	int err;

	rtrs_debug_init();

	rtrs_wq = alloc_workqueue("rtrs", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI,
				  WQ_UNBOUND_MAX_ACTIVE);
	if (!rtrs_wq)
		return -ENOMEM;

	err = rtrs_devices_init();
	if (err)
		destroy_workqueue(rtrs_wq);
	else
		rtrs_faults_init();
	return err;
}

static void __exit rtrs_core_exit(void)
{
	rtrs_faults_exit();
	rtrs_devices_exit();
	destroy_workqueue(rtrs_wq);
}

module_init(rtrs_core_init);
module_exit(rtrs_core_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) core");
MODULE_LICENSE("GPL");
