// SPDX-License-Identifier: GPL-2.0
/* rnbd-server: exports block devices over RTRS. */
#include <linux/module.h>

#include "server.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rnbd_srv.h>

const struct rnbd_reason_row rnbd_srv_reasons[] = { RNBD_SERVER_REASONS(RNBD_REASON_ROW) };

DEFINE_MUTEX(rnbd_srv_mutex);	/* see server.h */
DECLARE_WAIT_QUEUE_HEAD(rnbd_srv_wait);
struct workqueue_struct *rnbd_srv_io_wq, *rnbd_srv_command_wq, *rnbd_srv_wq;
u64 rnbd_run_id;

static struct rtrs_srv_ctx *rnbd_listener;

static ushort rnbd_port = RNBD_DEFAULT_PORT;
module_param_named(port_nr, rnbd_port, ushort, 0444);
MODULE_PARM_DESC(port_nr, "Port to listen on (default 1234)");

static char rnbd_search_text[PATH_MAX];
char *rnbd_search_path = rnbd_search_text;
module_param_string(dev_search_path, rnbd_search_text, sizeof(rnbd_search_text), 0444);
MODULE_PARM_DESC(dev_search_path, "Export all below this directory, to all (default: none)");

char *rnbd_state_dir = "/var/lib/rnbd";
module_param_named(state_dir, rnbd_state_dir, charp, 0444);
MODULE_PARM_DESC(state_dir, "Where devices' writers are recorded (default /var/lib/rnbd)");

static void rnbd_srv_destroy_wqs(void)
{
	/* An I/O's end may queue a release, so that queue goes last. */
	if (rnbd_srv_io_wq)
		destroy_workqueue(rnbd_srv_io_wq);
	if (rnbd_srv_command_wq)
		destroy_workqueue(rnbd_srv_command_wq);
	if (rnbd_srv_wq)
		destroy_workqueue(rnbd_srv_wq);
}

/* The first shares its workers with RTRS, so a request passes over without a task switch. */
static int __init rnbd_srv_create_wqs(void)
{
	rnbd_srv_io_wq = alloc_workqueue("rnbd-srv-io", WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM,
					 WQ_MAX_ACTIVE);
	rnbd_srv_command_wq = alloc_workqueue("rnbd-srv-command", WQ_UNBOUND,
					      WQ_UNBOUND_MAX_ACTIVE);
	rnbd_srv_wq = alloc_workqueue("rnbd-srv", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	return rnbd_srv_io_wq && rnbd_srv_command_wq && rnbd_srv_wq ? 0 : -ENOMEM;
}

static int __init rnbd_srv_init(void)
{
	int err;

	rnbd_search_path = strim(rnbd_search_text);
	rnbd_run_id = get_random_u64();
	err = rnbd_srv_create_wqs() ?: rnbd_srv_sysfs_init();
	if (err)
		goto out_wqs;
	rnbd_listener = rtrs_srv_open_with(&rnbd_srv_ops, &rnbd_srv_options, rnbd_port);
	err = PTR_ERR_OR_ZERO(rnbd_listener);
	if (err)
		goto out_sysfs;
	/* Last, since an export would keep the module from going. */
	err = rnbd_configfs_init();
	if (!err)
		return 0;

	rtrs_srv_close(rnbd_listener);
	rnbd_handles_exit();
	rnbd_volumes_exit();
out_sysfs:
	rnbd_srv_sysfs_exit();
out_wqs:
	rnbd_srv_destroy_wqs();
	return err;
}

/* Each handle is flushed and recorded as it is released, so its client can go on later. */
static void __exit rnbd_srv_exit(void)
{
	rnbd_configfs_exit();
	rtrs_srv_close(rnbd_listener);
	rnbd_handles_exit();
	rnbd_srv_destroy_wqs();
	rnbd_srv_sysfs_exit();
	rnbd_volumes_exit();
	/* The last callback of a percpu_ref may still be returning. */
	rcu_barrier();
}

module_init(rnbd_srv_init);
module_exit(rnbd_srv_exit);

MODULE_DESCRIPTION("RDMA network block device (RNBD) server");
MODULE_LICENSE("GPL");
