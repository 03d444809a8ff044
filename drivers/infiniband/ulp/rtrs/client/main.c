// SPDX-License-Identifier: GPL-2.0
/* rtrs-client: the side of RTRS that submits requests. */
#include <linux/module.h>

#include "session.h"

unsigned int rtrs_clt_protocols = RTRS_ALL_PROTOCOLS;
module_param_cb(protocol, &rtrs_protocol_param_ops, &rtrs_clt_protocols, 0644);
MODULE_PARM_DESC(protocol, "Wire protocol: auto (the default), v2 or native");

uuid_t rtrs_clt_id;

struct class rtrs_clt_class = {
	.name = "rtrs-client",
};

static int __init rtrs_clt_init(void)
{
	uuid_gen(&rtrs_clt_id);
	return class_register(&rtrs_clt_class);
}

static void __exit rtrs_clt_exit(void)
{
	class_unregister(&rtrs_clt_class);
}

module_init(rtrs_clt_init);
module_exit(rtrs_clt_exit);

MODULE_DESCRIPTION("RDMA transport (RTRS) client");
MODULE_LICENSE("GPL");
