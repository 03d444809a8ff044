// SPDX-License-Identifier: GPL-2.0
/* While this is loaded, siw stands still after each message that sets up a connection. */
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/module.h>

static unsigned int ms;
module_param(ms, uint, 0444);
MODULE_PARM_DESC(ms, "For how long");

static int dawdle(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	mdelay(ms);
	return 0;
}

static struct kretprobe probe = {
	.kp.symbol_name	= "siw_send_mpareqrep",
	.handler	= dawdle,
};

static int __init dawdler_init(void)
{
	return register_kretprobe(&probe);
}
module_init(dawdler_init);

static void __exit dawdler_exit(void)
{
	unregister_kretprobe(&probe);
}
module_exit(dawdler_exit);

MODULE_DESCRIPTION("Delays siw as it accepts a connection, for tests");
MODULE_LICENSE("GPL");
