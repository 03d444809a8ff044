/* SPDX-License-Identifier: GPL-2.0 */
/* RDMA devices and their ports, as RTRS uses them. */
#ifndef RTRS_CORE_DEVICE_H
#define RTRS_CORE_DEVICE_H

#include <rdma/rdma_cm.h>

#include "diag/counters.h"
#include "diag/debug.h"

struct rtrs_path;

struct rtrs_port {
	struct rtrs_dev *dev;
	struct kobject *dir;
	struct rtrs_counters *counters;
	u32 num;
	u32 rate;	/* as rtrs_port_rate() last found it, or 0 */
};

/**
 * struct rtrs_dev - an RDMA device
 * @ib: the device
 * @pd: shared by all its paths; it exists while there are any
 * @node: in the list of devices, until removal begins
 * @paths: those that hold resources on it
 * @unused: completed when the last of them lets go
 * @events: for port events
 * @class_dev: its directory in /sys/class/rtrs-core
 * @ports_dir: the directory "ports" there
 * @ports: from rdma_start_port() on
 */
struct rtrs_dev {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct list_head node;
	struct list_head paths;
	struct completion unused;
	struct ib_event_handler events;
	struct device *class_dev;
	struct kobject *ports_dir;
	struct rtrs_port ports[];
};

static inline u32 rtrs_transport_bit(const struct ib_device *ib, u32 port_num)
{
	return rdma_protocol_iwarp(ib, port_num) ? RTRS_DBG_RDMA_IW : RTRS_DBG_RDMA_IB;
}

int rtrs_dev_attach(struct rtrs_path *path, struct rdma_cm_id *id);
void rtrs_dev_detach(struct rtrs_path *path);
u32 rtrs_port_rate(struct rtrs_port *port);
int rtrs_devices_init(void);
void rtrs_devices_exit(void);

#endif /* RTRS_CORE_DEVICE_H */
