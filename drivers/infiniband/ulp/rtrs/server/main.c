// SPDX-License-Identifier: GPL-2.0
/* rtrs-server: the side of RTRS that receives requests. */
#include <linux/module.h>

#include "../core/protocol.h"
#include "../core/wire_v2.h"
#include "auth.h"
#include "listen.h"
#include "main.h"
#include "review.h"
#include "sysfs.h"

struct rtrs_srv_params rtrs_srv_params = {
	.always_invalidate	= true,
	.max_chunk_size		= SZ_128K,
	.queue_depth		= 512,
	.protocols		= RTRS_ALL_PROTOCOLS,
};

module_param_named(always_invalidate, rtrs_srv_params.always_invalidate, bool, 0444);
MODULE_PARM_DESC(always_invalidate, "v2: a client cannot change a running request (default Y)");
module_param_named(max_chunk_size, rtrs_srv_params.max_chunk_size, int, 0444);
MODULE_PARM_DESC(max_chunk_size, "Bytes in a request, with 4096 for headers (default 131072)");
module_param_named(sess_queue_depth, rtrs_srv_params.queue_depth, int, 0444);
MODULE_PARM_DESC(sess_queue_depth, "Requests that a session may have in flight (default 512)");
module_param_cb(protocol, &rtrs_protocol_param_ops, &rtrs_srv_params.protocols, 0644);
MODULE_PARM_DESC(protocol, "Wire protocol: auto (the default), v2 or native");

struct class rtrs_srv_class = {
	.name = "rtrs-server",
};

struct workqueue_struct *rtrs_srv_io_wq, *rtrs_srv_run_wq, *rtrs_srv_greet_wq, *rtrs_srv_release_wq;

static int __init rtrs_srv_check_params(void)
{
	int chunk = rtrs_srv_params.max_chunk_size, depth = rtrs_srv_params.queue_depth;

	if (chunk < 2 * RTRS_MAX_HDR_SIZE || chunk > KMALLOC_MAX_SIZE || !is_power_of_2(chunk))
		pr_err("rtrs: max_chunk_size %d is not a power of two from 8192 to %lu\n", chunk,
		       KMALLOC_MAX_SIZE);
	else if (depth < 1 || depth > U16_MAX)
		pr_err("rtrs: sess_queue_depth %d is not from 1 to 65535\n", depth);
	else if (!rtrs_v2_geometry_valid(depth, chunk))
		pr_err("rtrs: sess_queue_depth %d times max_chunk_size %d needs over 28 bits\n",
		       depth, chunk);
	else
		return 0;
	return -EINVAL;
}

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
	int err = rtrs_srv_check_params() ?: rtrs_srv_create_wqs() ?: rtrs_srv_auth_init();

	if (err)
		goto out_wqs;
	err = rtrs_srv_sysfs_init();
	if (!err)
		return 0;

	rtrs_srv_auth_exit();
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
	rtrs_srv_destroy_wqs();
	rtrs_srv_sysfs_exit();
	rtrs_srv_auth_exit();
}

module_init(rtrs_srv_init);
module_exit(rtrs_srv_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) server");
MODULE_IMPORT_NS("RTRS_INTERNAL");
MODULE_LICENSE("GPL");
