// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA devices and their ports.
 *
 * A path is attached to a device from its first connection until its teardown
 * has freed everything that it had there. When the RDMA core removes the
 * device, those paths are dropped, and the removal waits for them.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "dma.h"
#include "path.h"
#include "sysfs.h"

/* Guards the list of devices, and each one's paths and protection domains. */
static DEFINE_MUTEX(rtrs_devs_mutex);
static LIST_HEAD(rtrs_devs);

static struct class rtrs_core_class = {
	.name = "rtrs-core",
};

static struct rtrs_port *rtrs_dev_port(struct rtrs_dev *dev, u32 num)
{
	return &dev->ports[num - rdma_start_port(dev->ib)];
}

static void rtrs_port_note(const struct rtrs_port *port, const char *news)
{
	struct rtrs_ident who = { .side = "core", .sess = "-", .ends = "<-,-,0>" };
	struct ib_device *ib = port->dev->ib;
	char what[IB_DEVICE_NAME_MAX + 48];

	who.transport = rtrs_transport_bit(ib, port->num);
	snprintf(what, sizeof(what), "%s/%u %s", dev_name(&ib->dev), port->num, news);
	rtrs_trace(port_event, &who, what, 0);
}

static void rtrs_port_measure(struct work_struct *work)
{
	struct rtrs_port *port = container_of(work, struct rtrs_port, measure);
	u32 rate = rtrs_link_rate(port->dev->ib, port->num);
	char news[32];

	if (xchg(&port->rate, rate) == rate)
		return;
	snprintf(news, sizeof(news), "rate %u Mbit/s", rate);
	rtrs_port_note(port, news);
}

static struct rtrs_dev *rtrs_dev_find(const struct ib_device *ib)
{
	struct rtrs_dev *dev;

	list_for_each_entry(dev, &rtrs_devs, node)
		if (dev->ib == ib)
			return dev;
	return NULL;
}

/* A path that has regions parked on @dev goes on in their domain. */
static struct rtrs_domain *rtrs_domain_get(struct rtrs_path *path, struct rtrs_dev *dev)
{
	struct rtrs_domain *domain = path->parked.domain;
	unsigned int noio;
	struct ib_pd *pd;

	if (domain && domain->dev == dev) {
		refcount_inc(&domain->refs);
		return domain;
	}
	/* Reclaim may be waiting for a client's path, which needs the mutex to reconnect. */
	noio = memalloc_noio_save();
	domain = kzalloc_obj(*domain);
	pd = domain ? ib_alloc_pd(dev->ib, 0) : ERR_PTR(-ENOMEM);
	memalloc_noio_restore(noio);
	if (IS_ERR(pd)) {
		kfree(domain);
		return ERR_CAST(pd);
	}
	domain->pd = pd;
	domain->dev = dev;
	refcount_set(&domain->refs, 1);
	dev->users++;
	return domain;
}

/* Attaches @path to the device of @id. All connections of a path use one device. */
int rtrs_dev_attach(struct rtrs_path *path, struct rdma_cm_id *id)
{
	struct rtrs_domain *domain;
	struct rtrs_dev *dev;

	guard(mutex)(&rtrs_devs_mutex);
	dev = rtrs_dev_find(id->device);
	if (!dev)
		return -ENODEV;
	if (path->port)
		return path->port->dev == dev ? 0 : -EXDEV;

	domain = rtrs_domain_get(path, dev);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	path->domain = domain;
	/* Not every driver has an event for a link that has come up. */
	if (list_empty(&dev->paths) || !READ_ONCE(rtrs_dev_port(dev, id->port_num)->rate))
		queue_work(system_dfl_wq, &rtrs_dev_port(dev, id->port_num)->measure);
	list_add(&path->dev_node, &dev->paths);
	if (rdma_protocol_roce(id->device, id->port_num))
		path->gid = id->route.addr.dev_addr.sgid_attr;
	if (path->gid)
		rdma_hold_gid_attr(path->gid);
	rtrs_path_set_port(path, rtrs_dev_port(dev, id->port_num));
	rtrs_link_bind(path, id);
	return 0;
}

static void rtrs_domain_put_locked(struct rtrs_domain *domain)
{
	if (!refcount_dec_and_test(&domain->refs))
		return;
	/* A device whose firmware has stalled may have kept a queue pair or a region. */
	if (!atomic_read(&domain->pd->usecnt))
		ib_dealloc_pd(domain->pd);
	if (!--domain->dev->users)
		complete(&domain->dev->unused);
	kfree(domain);
}

void rtrs_domain_put(struct rtrs_domain *domain)
{
	if (refcount_dec_not_one(&domain->refs))
		return;
	guard(mutex)(&rtrs_devs_mutex);
	rtrs_domain_put_locked(domain);
}
EXPORT_SYMBOL_GPL(rtrs_domain_put);

/* @path is attached. If its device is going, the resources are evicted at once. */
void rtrs_dev_park(struct rtrs_path *path)
{
	struct rtrs_parked *parked = &path->parked;
	struct rtrs_dev *dev = path->domain->dev;

	guard(mutex)(&rtrs_devs_mutex);
	if (rtrs_dev_find(dev->ib) != dev) {
		parked->evict(parked);
		return;
	}
	refcount_inc(&path->domain->refs);
	parked->domain = path->domain;
	list_add(&parked->node, &dev->parked);
}
EXPORT_SYMBOL_GPL(rtrs_dev_park);

/* Returns their domain, which the caller must put; or NULL if they are not parked any more. */
struct rtrs_domain *rtrs_dev_unpark(struct rtrs_path *path)
{
	struct rtrs_domain *domain;

	guard(mutex)(&rtrs_devs_mutex);
	domain = path->parked.domain;
	if (domain)
		list_del(&path->parked.node);
	path->parked.domain = NULL;
	return domain;
}
EXPORT_SYMBOL_GPL(rtrs_dev_unpark);

void rtrs_dev_detach(struct rtrs_path *path)
{
	if (!path->port)
		return;
	rtrs_path_set_port(path, NULL);
	if (path->gid)
		rdma_put_gid_attr(path->gid);
	path->gid = NULL;

	guard(mutex)(&rtrs_devs_mutex);
	list_del(&path->dev_node);
	rtrs_domain_put_locked(path->domain);
	path->domain = NULL;
}

static void rtrs_dev_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rtrs_dev *dev = container_of(handler, struct rtrs_dev, events);
	unsigned int num;

	/* Asking for the new rate here would invert the core's lock order. */
	if (event->event == IB_EVENT_PORT_ACTIVE || event->event == IB_EVENT_DEVICE_SPEED_CHANGE)
		rdma_for_each_port(dev->ib, num)
			queue_work(system_dfl_wq, &rtrs_dev_port(dev, num)->measure);

	if (event->event != IB_EVENT_PORT_ACTIVE && event->event != IB_EVENT_PORT_ERR &&
	    event->event != IB_EVENT_GID_CHANGE && event->event != IB_EVENT_LID_CHANGE &&
	    event->event != IB_EVENT_CLIENT_REREGISTER)
		return;

	rtrs_port_note(rtrs_dev_port(dev, event->element.port_num), ib_event_msg(event->event));
	rtrs_link_port_event(event->device, event->element.port_num,
			     event->event == IB_EVENT_PORT_ERR ? RTRS_LINK_LOST :
								 RTRS_LINK_CHANGED);
}

static int rtrs_port_publish(struct rtrs_dev *dev, u32 num)
{
	struct rtrs_port *port = rtrs_dev_port(dev, num);
	char name[12];

	port->dev = dev;
	port->num = num;
	INIT_WORK(&port->measure, rtrs_port_measure);
	snprintf(name, sizeof(name), "%u", num);
	port->dir = kobject_create_and_add(name, dev->ports_dir);
	port->counters = rtrs_counters_alloc();
	if (!port->dir || !port->counters)
		return -ENOMEM;

	port->counters->shown =
		rtrs_counters_measurable(dev->ib->ops.driver_id,
					 rdma_node_get_transport(dev->ib->node_type));
	rtrs_counters_borrow(port->counters, dev->ib, num);
	return rtrs_counters_publish(port->counters, port->dir);
}

static int rtrs_dev_publish(struct rtrs_dev *dev)
{
	unsigned int num;
	int err;

	dev->ports_dir = kobject_create_and_add("ports", &dev->class_dev->kobj);
	if (!dev->ports_dir)
		return -ENOMEM;

	rdma_for_each_port(dev->ib, num) {
		err = rtrs_port_publish(dev, num);
		if (err)
			return err;
	}
	return 0;
}

/* Valid at any stage of rtrs_dev_publish(). */
static void rtrs_dev_free(struct rtrs_dev *dev)
{
	unsigned int num;

	rdma_for_each_port(dev->ib, num) {
		struct rtrs_port *port = rtrs_dev_port(dev, num);

		if (port->dev)
			cancel_work_sync(&port->measure);
		if (port->counters)
			rtrs_sysfs_remove_dir(&port->counters->kobj);
		rtrs_sysfs_remove_dir(port->dir);
	}
	rtrs_sysfs_remove_dir(dev->ports_dir);
	device_unregister(dev->class_dev);
	kfree(dev);
}

static struct ib_client rtrs_ib_client;

static int rtrs_dev_add(struct ib_device *ib)
{
	struct rtrs_dev *dev;
	int err;

	dev = kzalloc(struct_size(dev, ports, ib->phys_port_cnt ?: 1), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	dev->ib = ib;
	dev->longest_entry = rtrs_dma_longest(ib);
	INIT_LIST_HEAD(&dev->paths);
	INIT_LIST_HEAD(&dev->parked);
	init_completion(&dev->unused);

	dev->class_dev = device_create(&rtrs_core_class, NULL, 0, NULL, "%s", dev_name(&ib->dev));
	if (IS_ERR(dev->class_dev)) {
		err = PTR_ERR(dev->class_dev);
		kfree(dev);
		return err;
	}
	err = rtrs_dev_publish(dev);
	if (err) {
		rtrs_dev_free(dev);
		return err;
	}

	INIT_IB_EVENT_HANDLER(&dev->events, ib, rtrs_dev_event);
	ib_register_event_handler(&dev->events);
	ib_set_client_data(ib, &rtrs_ib_client, dev);

	mutex_lock(&rtrs_devs_mutex);
	list_add(&dev->node, &rtrs_devs);
	mutex_unlock(&rtrs_devs_mutex);
	/* It may have come back under another name, so it concerns every path. */
	rtrs_link_port_event(NULL, 0, RTRS_LINK_CHANGED);
	return 0;
}

static void rtrs_dev_remove(struct ib_device *ib, void *data)
{
	struct rtrs_parked *parked, *next;
	struct rtrs_dev *dev = data;
	struct rtrs_path *path;
	unsigned int noio;

	ib_unregister_event_handler(&dev->events);

	/* Reclaim may wait for a disk whose reconnect needs the mutex. */
	noio = memalloc_noio_save();
	mutex_lock(&rtrs_devs_mutex);
	list_del(&dev->node);
	list_for_each_entry(path, &dev->paths, dev_node)
		rtrs_path_fail(path, RTRS_REASON_DEVICE_REMOVAL, 0, "its RDMA device is going");
	list_for_each_entry_safe(parked, next, &dev->parked, node) {
		parked->evict(parked);
		rtrs_domain_put_locked(parked->domain);
		parked->domain = NULL;
	}
	if (!dev->users)
		complete(&dev->unused);
	else
		reinit_completion(&dev->unused);
	mutex_unlock(&rtrs_devs_mutex);
	memalloc_noio_restore(noio);

	wait_for_completion_state(&dev->unused, TASK_IDLE);
	rtrs_dev_free(dev);
}

static void rtrs_dev_rename(struct ib_device *ib, void *data)
{
	struct rtrs_dev *dev = data;

	if (device_rename(dev->class_dev, dev_name(&ib->dev)))
		dev_warn(dev->class_dev, "keeps its old name\n");
}

static struct ib_client rtrs_ib_client = {
	.name	= "rtrs",
	.add	= rtrs_dev_add,
	.remove	= rtrs_dev_remove,
	.rename	= rtrs_dev_rename,
};

int __init rtrs_devices_init(void)
{
	int err = class_register(&rtrs_core_class);

	if (err)
		return err;
	err = ib_register_client(&rtrs_ib_client);
	if (err)
		class_unregister(&rtrs_core_class);
	return err;
}

void rtrs_devices_exit(void)
{
	ib_unregister_client(&rtrs_ib_client);
	class_unregister(&rtrs_core_class);
}
