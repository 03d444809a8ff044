// SPDX-License-Identifier: GPL-2.0
/*
 * The server's own sysfs files: of a path, of a session, and of the module.
 *
 * Tools take every entry of the class for a session, so the module's files are
 * in /sys/kernel/rtrs-server.
 */
#include <linux/module.h>

#include "../core/setting.h"
#include "../core/sysfs.h"
#include "../core/text.h"
#include "buffers.h"
#include "drops.h"
#include "request.h"
#include "sysfs.h"

static int disconnect_trigger(struct rtrs_path *path)
{
	rtrs_path_close(path, RTRS_REASON_ADMIN_DISCONNECT, "disconnect was written");
	return 0;
}
static RTRS_PATH_ATTR(disconnect, 0644, .trigger = disconnect_trigger);

static struct attribute *rtrs_srv_path_attrs[] = {
	&rtrs_attr_disconnect.attr,
	NULL
};

const struct attribute_group rtrs_srv_path_group = {
	.attrs = rtrs_srv_path_attrs,
};

static ssize_t rdma_show(struct rtrs_path *path, char *page)
{
	struct rtrs_totals sum;

	rtrs_stats_read(&path->stats, &sum);
	return sysfs_emit(page, "%llu %llu %llu %llu %ld\n", sum.requests[READ], sum.bytes[READ],
			  sum.requests[WRITE], sum.bytes[WRITE], sum.inflight);
}
static RTRS_PATH_ATTR(rdma, 0644, .show = rdma_show, .trigger = rtrs_path_reset_stats);

static struct attribute *rtrs_srv_stats_attrs[] = {
	&rtrs_attr_rdma.attr,
	NULL
};

const struct attribute_group rtrs_srv_stats_group = {
	.attrs = rtrs_srv_stats_attrs,
};

static struct rtrs_srv_sess *dev_to_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_srv_sess, core.dev);
}

static ssize_t stale_requests_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%ld\n", atomic_long_read(&dev_to_sess(dev)->stale));
}
static DEVICE_ATTR_RO(stale_requests);

static ssize_t repeated_requests_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%ld\n", atomic_long_read(&dev_to_sess(dev)->repeated));
}
static DEVICE_ATTR_RO(repeated_requests);

static ssize_t pool_bytes_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_srv_sess *sess = dev_to_sess(dev);

	return sysfs_emit(page, "%ld\n", sess->io->pool_bytes ? sess->io->pool_bytes(sess) : 0);
}
static DEVICE_ATTR_RO(pool_bytes);

static ssize_t resume_timeout_ms_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", READ_ONCE(rtrs_dev_sess(dev)->resume_timeout_ms));
}
static DEVICE_ATTR_RO(resume_timeout_ms);

static ssize_t evict_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo 1 > evict\n");
}

static int evict_trigger(struct kobject *kobj, struct attribute *attr)
{
	return rtrs_srv_sess_evict(dev_to_sess(kobj_to_dev(kobj)));
}

static ssize_t evict_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len)
{
	if (rtrs_text_is(text, len, "1"))
		return rtrs_sysfs_outlive(&dev->kobj, &attr->attr, THIS_MODULE, evict_trigger) ?:
		       len;

	rtrs_text_refuse(rtrs_dev_sess(dev)->label, attr->attr.name, text, len, "expected 1");
	return -EINVAL;
}
static DEVICE_ATTR_RW(evict);

RTRS_SETTING(heartbeat_timeout_ms, struct rtrs_sess, heartbeat_timeout_ms,
	     RTRS_HEARTBEAT_TIMEOUT_MS, .min = RTRS_HEARTBEAT_MIN_TIMEOUT_MS,
	     .max = RTRS_MAX_TIMEOUT_MS);
MODULE_PARM_DESC(heartbeat_timeout_ms, "Silence that drops a path (default 30000)");

static struct attribute *rtrs_srv_setting_attrs[] = {
	&rtrs_setting_heartbeat_timeout_ms.file.attr,
	NULL
};

const struct attribute_group rtrs_srv_settings = {
	.attrs = rtrs_srv_setting_attrs,
};

static ssize_t identity_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return rtrs_sysfs_name_show(rtrs_dev_sess(dev), dev_to_sess(dev)->identity, page);
}
static DEVICE_ATTR_RO(identity);

static struct attribute *rtrs_srv_sess_attrs[] = {
	&dev_attr_identity.attr,
	&dev_attr_evict.attr,
	&dev_attr_resume_timeout_ms.attr,
	&dev_attr_stale_requests.attr,
	&dev_attr_repeated_requests.attr,
	&dev_attr_pool_bytes.attr,
	NULL
};

static const struct attribute_group rtrs_srv_sess_group = {
	.attrs = rtrs_srv_sess_attrs,
};

RTRS_HOSTNAME_GROUP(rtrs_srv_hostname_group, clt_hostname);

const struct attribute_group *rtrs_srv_sess_groups[] = {
	&rtrs_sess_group,
	&rtrs_srv_sess_group,
	&rtrs_srv_settings,
	&rtrs_srv_hostname_group,
	NULL
};

static ssize_t recent_drops_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return rtrs_srv_recent_drops_show(page);
}

static ssize_t drops_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return rtrs_srv_drop_counts_show(page);
}

static ssize_t pool_total_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%ld\n", rtrs_pool_used());
}

static ssize_t sessions_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", atomic_read(&rtrs_module_policy.usage.sessions));
}

static ssize_t handshakes_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", atomic_read(&rtrs_module_policy.usage.handshakes));
}

static ssize_t memory_bytes_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%ld\n", atomic_long_read(&rtrs_module_policy.usage.bytes));
}

static struct kobj_attribute rtrs_sessions_attr = __ATTR_RO(sessions);
static struct kobj_attribute rtrs_handshakes_attr = __ATTR_RO(handshakes);
static struct kobj_attribute rtrs_memory_bytes_attr = __ATTR_RO(memory_bytes);
static struct kobj_attribute rtrs_recent_drops_attr = __ATTR_RO(recent_drops);
static struct kobj_attribute rtrs_drops_attr = __ATTR_RO(drops);
static struct kobj_attribute rtrs_pool_bytes_attr = __ATTR(pool_bytes, 0444, pool_total_show, NULL);

static struct attribute *rtrs_srv_module_attrs[] = {
	&rtrs_recent_drops_attr.attr,
	&rtrs_drops_attr.attr,
	&rtrs_pool_bytes_attr.attr,
	&rtrs_sessions_attr.attr,
	&rtrs_handshakes_attr.attr,
	&rtrs_memory_bytes_attr.attr,
	NULL
};

static const struct attribute_group rtrs_srv_module_group = {
	.attrs = rtrs_srv_module_attrs,
};

static struct kobject *rtrs_srv_module_dir;

int __init rtrs_srv_sysfs_init(void)
{
	int err;

	rtrs_srv_module_dir = kobject_create_and_add("rtrs-server", kernel_kobj);
	if (!rtrs_srv_module_dir)
		return -ENOMEM;
	err = sysfs_create_group(rtrs_srv_module_dir, &rtrs_srv_module_group) ?:
	      class_register(&rtrs_srv_class);
	if (err)
		rtrs_sysfs_remove_dir(rtrs_srv_module_dir);
	return err;
}

void rtrs_srv_sysfs_exit(void)
{
	class_unregister(&rtrs_srv_class);
	rtrs_sysfs_remove_dir(rtrs_srv_module_dir);
}
