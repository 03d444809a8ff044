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
	u32 rate;	/* nominal, in Mbit/s; 0 if it is not known */
	struct work_struct measure;
};

/**
 * struct rtrs_dev - an RDMA device
 * @ib: the device
 * @longest_entry: rtrs_dma_longest(), for those who hold a spinlock
 * @users: its protection domains
 * @parked: what paths that are down have left on it
 * @node: in the list of devices, until removal begins
 * @paths: those that hold resources on it
 * @unused: completed when the last user lets go
 * @events: for port events
 * @class_dev: its directory in /sys/class/rtrs-core
 * @ports_dir: the directory "ports" there
 * @ports: from rdma_start_port() on
 */
struct rtrs_dev {
	struct ib_device *ib;
	size_t longest_entry;
	unsigned int users;
	struct list_head parked;
	struct list_head node;
	struct list_head paths;
	struct completion unused;
	struct ib_event_handler events;
	struct device *class_dev;
	struct kobject *ports_dir;
	struct rtrs_port ports[];
};

/**
 * struct rtrs_domain - a path's protection domain, so that no other peer can use its keys
 * @pd: the domain
 * @dev: its device, whose removal waits for it
 * @refs: the path, its connections, and what it has parked
 */
struct rtrs_domain {
	struct ib_pd *pd;
	struct rtrs_dev *dev;
	refcount_t refs;
};

/**
 * struct rtrs_parked - resources that stay on a device while their path is down
 * @node: in the device's list
 * @domain: theirs; NULL unless they are parked
 * @evict: frees them, because the device is going
 */
struct rtrs_parked {
	struct list_head node;
	struct rtrs_domain *domain;
	void (*evict)(struct rtrs_parked *parked);
};

static inline u32 rtrs_transport_bit(const struct ib_device *ib, u32 port_num)
{
	return rdma_protocol_iwarp(ib, port_num) ? RTRS_DBG_RDMA_IW : RTRS_DBG_RDMA_IB;
}

int rtrs_dev_attach(struct rtrs_path *path, struct rdma_cm_id *id);
void rtrs_dev_detach(struct rtrs_path *path);
void rtrs_dev_park(struct rtrs_path *path);
struct rtrs_domain *rtrs_dev_unpark(struct rtrs_path *path);
void rtrs_domain_put(struct rtrs_domain *domain);
int rtrs_devices_init(void);
void rtrs_devices_exit(void);

#endif /* RTRS_CORE_DEVICE_H */
