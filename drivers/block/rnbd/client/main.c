// SPDX-License-Identifier: GPL-2.0
/* rnbd-client: disks whose devices are on a server, over RTRS. */
#include <linux/module.h>
#include <linux/reboot.h>

#include "client.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rnbd_clt.h>

#define RNBD_HOLD_TIMEOUT_MS 600000

const struct rnbd_reason_row rnbd_clt_reasons[] = { RNBD_REASONS(RNBD_REASON_ROW) };

DEFINE_MUTEX(rnbd_clt_mutex);	/* see client.h */
DECLARE_WAIT_QUEUE_HEAD(rnbd_clt_wait);
DEFINE_XARRAY_ALLOC(rnbd_disks);
struct workqueue_struct *rnbd_judge_wq, *rnbd_survey_wq, *rnbd_mend_wq, *rnbd_clt_wq;
int rnbd_major, rnbd_hold_timeout_ms = RNBD_HOLD_TIMEOUT_MS;
bool rnbd_rebooting;
static bool rnbd_discovers;

static int rnbd_hold_timeout_set(const char *text, const struct kernel_param *kp)
{
	int ms, err = rnbd_hold_parse(text, &ms);

	if (err)
		return err;
	WRITE_ONCE(rnbd_hold_timeout_ms, ms == RNBD_HOLD_DEFAULT ? RNBD_HOLD_TIMEOUT_MS : ms);
	rnbd_sessions_judge();
	return 0;
}

static const struct kernel_param_ops rnbd_hold_timeout_ops = {
	.set = rnbd_hold_timeout_set,
	.get = param_get_int,
};
module_param_cb(hold_timeout_ms, &rnbd_hold_timeout_ops, &rnbd_hold_timeout_ms, 0644);
MODULE_PARM_DESC(hold_timeout_ms,
		 "How long a disk keeps I/O for a lost server; -1 is for ever (default 600000)");

/* Other notifiers, such as md's, may still write. */
static int rnbd_reboot(struct notifier_block *block, unsigned long action, void *data)
{
	WRITE_ONCE(rnbd_rebooting, true);
	rnbd_sessions_judge();
	return NOTIFY_DONE;
}

static struct notifier_block rnbd_reboot_notifier = {
	.notifier_call	= rnbd_reboot,
	.priority	= INT_MAX,
};

static void rnbd_clt_destroy_wqs(void)
{
	if (rnbd_clt_wq)
		destroy_workqueue(rnbd_clt_wq);
	if (rnbd_mend_wq)
		destroy_workqueue(rnbd_mend_wq);
	if (rnbd_survey_wq)
		destroy_workqueue(rnbd_survey_wq);
	if (rnbd_judge_wq)
		destroy_workqueue(rnbd_judge_wq);
}

static int __init rnbd_clt_create_wqs(void)
{
	rnbd_judge_wq = alloc_workqueue("rnbd-judge", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	rnbd_survey_wq = alloc_workqueue("rnbd-survey", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	rnbd_mend_wq = alloc_workqueue("rnbd-mend", WQ_UNBOUND | WQ_MEM_RECLAIM,
				       WQ_UNBOUND_MAX_ACTIVE);
	rnbd_clt_wq = alloc_workqueue("rnbd", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	return rnbd_judge_wq && rnbd_survey_wq && rnbd_mend_wq && rnbd_clt_wq ? 0 : -ENOMEM;
}

static int __init rnbd_clt_init(void)
{
	int err;

	rnbd_major = register_blkdev(0, "rnbd");
	if (rnbd_major < 0)
		return rnbd_major;
	err = rnbd_clt_create_wqs() ?: rnbd_clt_sysfs_init();
	if (err) {
		rnbd_clt_destroy_wqs();
		unregister_blkdev(rnbd_major, "rnbd");
		return err;
	}
	register_reboot_notifier(&rnbd_reboot_notifier);

	/* A map may be under way by now, and needs no discovery. So the load does not fail. */
	rnbd_discovers = !misc_register(&rnbd_discover_device);
	if (!rnbd_discovers)
		pr_warn("rnbd: client: cannot make /dev/rtrs-discover\n");
	return 0;
}

/* Returns a reference to the first disk from *@index on, or NULL. */
static struct rnbd_disk *rnbd_next_disk(unsigned long *index)
{
	struct rnbd_disk *disk;

	xa_lock(&rnbd_disks);
	disk = xa_find(&rnbd_disks, index, ULONG_MAX, XA_PRESENT);
	if (disk)
		kref_get(&disk->refs);
	xa_unlock(&rnbd_disks);
	return disk;
}

/* A map that is under way, an open disk and an open /dev/rtrs-discover each keep the module. */
static void __exit rnbd_clt_exit(void)
{
	struct rnbd_disk *disk;
	unsigned long index;

	if (rnbd_discovers)
		misc_deregister(&rnbd_discover_device);
	for (index = 0; (disk = rnbd_next_disk(&index)); index++) {
		rnbd_disk_unmap(disk, true);
		rnbd_disk_put(disk);
	}
	rnbd_sessions_await_end();
	unregister_reboot_notifier(&rnbd_reboot_notifier);
	rnbd_clt_destroy_wqs();
	rnbd_clt_sysfs_exit();
	unregister_blkdev(rnbd_major, "rnbd");
	xa_destroy(&rnbd_disks);
}

module_init(rnbd_clt_init);
module_exit(rnbd_clt_exit);

MODULE_DESCRIPTION("RDMA network block device (RNBD) client");
MODULE_LICENSE("GPL");
