// SPDX-License-Identifier: GPL-2.0
/* rtrs-client: the side of RTRS that submits requests. */
#include <linux/module.h>

#include "session.h"
#include "watch.h"

unsigned int rtrs_clt_protocols = RTRS_ALL_PROTOCOLS;
module_param_cb(protocol, &rtrs_protocol_param_ops, &rtrs_clt_protocols, 0644);
MODULE_PARM_DESC(protocol, "Wire protocol: " RTRS_PROTOCOL_CHOICES " (default auto)");

struct rtrs_setting rtrs_clt_tos = { .value = -1, .preset = -1, .min = -1, .max = U8_MAX };
module_param_cb(tos, &rtrs_setting_ops, &rtrs_clt_tos, 0644);
MODULE_PARM_DESC(tos, "Type of service of paths, 0 to 255 (default -1: the RDMA CM's)");

uuid_t rtrs_clt_id;

struct class rtrs_clt_class = {
	.name = "rtrs-client",
};

struct workqueue_struct *rtrs_clt_reconnect_wq, *rtrs_clt_report_wq;
struct workqueue_struct *rtrs_clt_call_wq, *rtrs_clt_conns_wq;

static void rtrs_clt_destroy_wqs(void)
{
	if (rtrs_clt_conns_wq)
		destroy_workqueue(rtrs_clt_conns_wq);
	if (rtrs_clt_call_wq)
		destroy_workqueue(rtrs_clt_call_wq);
	if (rtrs_clt_report_wq)
		destroy_workqueue(rtrs_clt_report_wq);
	if (rtrs_clt_reconnect_wq)
		destroy_workqueue(rtrs_clt_reconnect_wq);
}

static int __init rtrs_clt_create_wqs(void)
{
	unsigned int flags = WQ_UNBOUND | WQ_MEM_RECLAIM;

	rtrs_clt_reconnect_wq = alloc_workqueue("rtrs-reconnect", flags, WQ_UNBOUND_MAX_ACTIVE);
	rtrs_clt_report_wq = alloc_workqueue("rtrs-report", flags, 0);
	rtrs_clt_call_wq = alloc_workqueue("rtrs-call", flags, WQ_UNBOUND_MAX_ACTIVE);
	rtrs_clt_conns_wq = alloc_workqueue("rtrs-conns", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!rtrs_clt_reconnect_wq || !rtrs_clt_report_wq || !rtrs_clt_call_wq ||
	    !rtrs_clt_conns_wq)
		return -ENOMEM;
	return 0;
}

static int __init rtrs_clt_init(void)
{
	int err;

	uuid_gen(&rtrs_clt_id);
	rtrs_stall_init();
	err = rtrs_clt_create_wqs() ?: rtrs_clt_auth_init();
	if (err)
		goto out_wqs;
	err = class_register(&rtrs_clt_class);
	if (!err)
		return 0;

	rtrs_clt_auth_exit();
out_wqs:
	rtrs_clt_destroy_wqs();
	return err;
}

static void __exit rtrs_clt_exit(void)
{
	/* A connection that is cut loose keeps its session's memory. */
	rtrs_clt_destroy_wqs();
	class_unregister(&rtrs_clt_class);
	rtrs_stall_exit();
	rtrs_clt_auth_exit();
}

module_init(rtrs_clt_init);
module_exit(rtrs_clt_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) client");
MODULE_IMPORT_NS("RTRS_INTERNAL");
MODULE_LICENSE("GPL");
