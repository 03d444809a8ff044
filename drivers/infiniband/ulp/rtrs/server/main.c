// SPDX-License-Identifier: GPL-2.0
/* rtrs-server: the side of RTRS that receives requests. */
#include <linux/module.h>

#include "access.h"
#include "buffers.h"
#include "main.h"
#include "policy.h"
#include "sysfs.h"

struct class rtrs_srv_class = {
	.name = "rtrs-server",
};

struct workqueue_struct *rtrs_srv_io_wq, *rtrs_srv_run_wq, *rtrs_srv_greet_wq, *rtrs_srv_release_wq;

static void rtrs_srv_destroy_wqs(void)
{
	if (rtrs_srv_release_wq)
		destroy_workqueue(rtrs_srv_release_wq);
	if (rtrs_srv_greet_wq)
		destroy_workqueue(rtrs_srv_greet_wq);
	if (rtrs_srv_run_wq)
		destroy_workqueue(rtrs_srv_run_wq);
	if (rtrs_srv_io_wq)
		destroy_workqueue(rtrs_srv_io_wq);
}

/*
 * The first two share their workers with the RDMA core's completion work, so a
 * request passes from one to the next without a task switch.
 */
static int __init rtrs_srv_create_wqs(void)
{
	rtrs_srv_io_wq = alloc_workqueue("rtrs-srv-io", WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	rtrs_srv_run_wq = alloc_workqueue("rtrs-srv-run", WQ_PERCPU | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	rtrs_srv_greet_wq = alloc_workqueue("rtrs-srv-greet", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	rtrs_srv_release_wq = alloc_workqueue("rtrs-srv-release", WQ_UNBOUND,
					      WQ_UNBOUND_MAX_ACTIVE);
	if (!rtrs_srv_io_wq || !rtrs_srv_run_wq || !rtrs_srv_greet_wq || !rtrs_srv_release_wq)
		return -ENOMEM;
	return 0;
}

static int __init rtrs_srv_set_up(void)
{
	int err = rtrs_srv_create_wqs() ?: rtrs_module_policy_init();

	if (err)
		goto out_wqs;
	err = rtrs_srv_sysfs_init();
	if (!err) {
		rtrs_pool_init(rtrs_module_policy.max_chunk_size);
		return 0;
	}

	rtrs_module_policy_exit();
out_wqs:
	rtrs_srv_destroy_wqs();
	return err;
}

static int __init rtrs_srv_init(void)
{
	int err = rtrs_srv_set_up();

	rtrs_srv_listen_init(err);
	return err;
}

static void __exit rtrs_srv_exit(void)
{
	rtrs_review_exit();
	/* What has closed a late connection may not have returned yet. */
	flush_workqueue(rtrs_wq);
	rtrs_srv_destroy_wqs();
	rtrs_pool_exit();
	rtrs_srv_sysfs_exit();
	rtrs_module_policy_exit();
}

module_init(rtrs_srv_init);
module_exit(rtrs_srv_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) server");
MODULE_IMPORT_NS("RTRS_INTERNAL");
MODULE_LICENSE("GPL");
