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

static int __init rtrs_clt_init(void)
{
	int err;

	uuid_gen(&rtrs_clt_id);
	rtrs_stall_init();
	rtrs_clt_reconnect_wq = alloc_workqueue("rtrs-reconnect", WQ_UNBOUND | WQ_MEM_RECLAIM,
						WQ_UNBOUND_MAX_ACTIVE);
	if (!rtrs_clt_reconnect_wq)
		return -ENOMEM;
	rtrs_clt_report_wq = alloc_workqueue("rtrs-report", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!rtrs_clt_report_wq) {
		err = -ENOMEM;
		goto out_reconnect_wq;
	}

	err = rtrs_clt_auth_init();
	if (err)
		goto out_report_wq;
	err = class_register(&rtrs_clt_class);
	if (err)
		goto out_auth;
	return 0;

out_auth:
	rtrs_clt_auth_exit();
out_report_wq:
	destroy_workqueue(rtrs_clt_report_wq);
out_reconnect_wq:
	destroy_workqueue(rtrs_clt_reconnect_wq);
	return err;
}

static void __exit rtrs_clt_exit(void)
{
	class_unregister(&rtrs_clt_class);
	rtrs_stall_exit();
	rtrs_clt_auth_exit();
	destroy_workqueue(rtrs_clt_report_wq);
	destroy_workqueue(rtrs_clt_reconnect_wq);
}

module_init(rtrs_clt_init);
module_exit(rtrs_clt_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) client");
MODULE_IMPORT_NS("RTRS_INTERNAL");
MODULE_LICENSE("GPL");
