// SPDX-License-Identifier: GPL-2.0
/*
 * The sysfs directories of a path, and the files that both sides have.
 *
 * Removing a directory waits for those who are using its files, and the path
 * outlives that, so a file's handler needs no reference of its own.
 */
#include <linux/module.h>
#include <rdma/rtrs.h>

#include "path.h"
#include "setting.h"
#include "sysfs.h"
#include "text.h"

static ssize_t protocol_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_sess *sess = rtrs_dev_sess(dev);

	return sysfs_emit(page, "%s\n",
			  rtrs_sess_is_alive(sess) ? rtrs_protocol_name(sess->protocol) : "none");
}
static DEVICE_ATTR_RO(protocol);

static ssize_t session_state_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_sess *sess = rtrs_dev_sess(dev);

	if (rtrs_sess_is(sess, RESUMING))
		return sysfs_emit(page, "resuming\n");
	return sysfs_emit(page, "%s\n", rtrs_sess_is_alive(sess) ? "up" : "down");
}
static DEVICE_ATTR_RO(session_state);

static ssize_t oldest_request_ms_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_sess *sess = rtrs_dev_sess(dev);

	return sysfs_emit(page, "%llu\n", jiffies64_to_msecs(sess->side->oldest(sess)));
}
static DEVICE_ATTR_RO(oldest_request_ms);

static ssize_t own_settings_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return rtrs_settings_show_own(rtrs_dev_sess(dev), page);
}
static DEVICE_ATTR_RO(own_settings);

static struct attribute *rtrs_sess_attrs[] = {
	&dev_attr_own_settings.attr,
	&dev_attr_protocol.attr,
	&dev_attr_session_state.attr,
	&dev_attr_oldest_request_ms.attr,
	NULL
};

const struct attribute_group rtrs_sess_group = {
	.attrs = rtrs_sess_attrs,
};
EXPORT_SYMBOL_GPL(rtrs_sess_group);

/* Shows text that the session's lock guards, or "none" if it is empty. */
ssize_t rtrs_sysfs_name_show(struct rtrs_sess *sess, const char *name, char *page)
{
	ssize_t n;

	spin_lock_irq(&sess->lock);
	n = sysfs_emit(page, "%s\n", *name ? name : "none");
	spin_unlock_irq(&sess->lock);
	return n;
}
EXPORT_SYMBOL_GPL(rtrs_sysfs_name_show);

ssize_t rtrs_hostname_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_sess *sess = rtrs_dev_sess(dev);

	return rtrs_sysfs_name_show(sess, sess->hostname, page);
}
EXPORT_SYMBOL_GPL(rtrs_hostname_show);

umode_t rtrs_hostname_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	return READ_ONCE(*rtrs_dev_sess(kobj_to_dev(kobj))->hostname) ? attr->mode : 0;
}
EXPORT_SYMBOL_GPL(rtrs_hostname_mode);

static ssize_t hca_name_show(struct rtrs_path *path, char *page)
{
	return rtrs_sysfs_name_show(path->sess, path->hca_name, page);
}
static RTRS_PATH_ATTR(hca_name, 0444, .show = hca_name_show);

static ssize_t hca_port_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(path->hca_port));
}
static RTRS_PATH_ATTR(hca_port, 0444, .show = hca_port_show);

static ssize_t rtrs_addr_show(struct rtrs_path *path, const struct sockaddr_storage *addr,
			      char *page)
{
	char text[RTRS_ADDR_SIZE];

	spin_lock_irq(&path->sess->lock);
	sockaddr_to_str((const struct sockaddr *)addr, text, sizeof(text));
	spin_unlock_irq(&path->sess->lock);
	return sysfs_emit(page, "%s\n", text);
}

static ssize_t src_addr_show(struct rtrs_path *path, char *page)
{
	return rtrs_addr_show(path, &path->client_addr, page);
}
static RTRS_PATH_ATTR(src_addr, 0444, .show = src_addr_show);

static ssize_t dst_addr_show(struct rtrs_path *path, char *page)
{
	return rtrs_addr_show(path, &path->server_addr, page);
}
static RTRS_PATH_ATTR(dst_addr, 0444, .show = dst_addr_show);

static ssize_t tos_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%d\n", READ_ONCE(path->tos));
}

static RTRS_PATH_ATTR(tos, 0444, .show = tos_show);

static ssize_t auth_key_show(struct rtrs_path *path, char *page)
{
	return rtrs_sysfs_name_show(path->sess, path->key_name, page);
}
static RTRS_PATH_ATTR(auth_key, 0444, .show = auth_key_show);

static ssize_t cur_latency_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%lld ns\n", atomic64_read(&path->heartbeat.latency_ns));
}
static RTRS_PATH_ATTR(cur_latency, 0444, .show = cur_latency_show);

static ssize_t connections_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%u\n", rtrs_path_count_conns(path));
}

static RTRS_PATH_ATTR(connections, 0444, .show = connections_show);

static struct attribute *rtrs_path_attrs[] = {
	&rtrs_attr_auth_key.attr,
	&rtrs_attr_connections.attr,
	&rtrs_attr_cur_latency.attr,
	&rtrs_attr_hca_name.attr,
	&rtrs_attr_hca_port.attr,
	&rtrs_attr_src_addr.attr,
	&rtrs_attr_dst_addr.attr,
	&rtrs_attr_tos.attr,
	NULL
};
ATTRIBUTE_GROUPS(rtrs_path);

static ssize_t histogram_show(struct rtrs_path *path, char *page)
{
	return rtrs_histogram_show(&path->stats, page);
}

static int histogram_reset(struct rtrs_path *path)
{
	rtrs_histogram_reset(&path->stats);
	return 0;
}
static RTRS_PATH_ATTR(latency_histogram, 0644, .show = histogram_show, .trigger = histogram_reset);

static ssize_t latency_sum_ns_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%llu\n", rtrs_histogram_sum_ns(&path->stats));
}

static RTRS_PATH_ATTR(latency_sum_ns, 0444, .show = latency_sum_ns_show);

static ssize_t histogram_enable_show(struct rtrs_path *path, char *page)
{
	return sysfs_emit(page, "%d\n", READ_ONCE(path->stats.histogram_on));
}

static int histogram_enable_store(struct rtrs_path *path, const char *text, size_t len)
{
	bool on = rtrs_text_is(text, len, "1");

	if (on || rtrs_text_is(text, len, "0"))
		return rtrs_histogram_switch(&path->stats, on);
	rtrs_path_refuse_text(path, "latency_histogram_enable", text, len, "expected 0 or 1");
	return -EINVAL;
}
static RTRS_PATH_ATTR(latency_histogram_enable, 0644, .show = histogram_enable_show,
		      .store = histogram_enable_store);

static struct attribute *rtrs_stats_attrs[] = {
	&rtrs_attr_latency_histogram.attr,
	&rtrs_attr_latency_histogram_enable.attr,
	&rtrs_attr_latency_sum_ns.attr,
	NULL
};
ATTRIBUTE_GROUPS(rtrs_stats);

void rtrs_path_refuse_text(struct rtrs_path *path, const char *file, const char *text, size_t len,
			   const char *why)
{
	rtrs_text_refuse(path->who.sess, file, text, len, why);
}
EXPORT_SYMBOL_GPL(rtrs_path_refuse_text);

int rtrs_path_reset_stats(struct rtrs_path *path)
{
	rtrs_stats_reset(&path->stats);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_path_reset_stats);

/* @kobj is a path's directory or its stats/. */
static struct rtrs_path *kobj_to_path(struct kobject *kobj)
{
	return container_of(kobj->ktype == &rtrs_path_type ? kobj : kobj->parent,
			    struct rtrs_path, kobj);
}

static ssize_t rtrs_path_attr_show(struct kobject *kobj, struct attribute *attr, char *page)
{
	struct rtrs_path_attr *file = container_of(attr, struct rtrs_path_attr, attr);

	if (!file->show)
		return sysfs_emit(page, "Usage: echo 1 > %s\n", attr->name);
	return file->show(kobj_to_path(kobj), page);
}

/*
 * Calls @action for a writer of @attr that waits for its own directory to go. The
 * removal must then not wait for that writer. That protection also kept @kobj and
 * @owner in place, so references stand in for it.
 */
int rtrs_sysfs_outlive(struct kobject *kobj, struct attribute *attr, struct module *owner,
		       int (*action)(struct kobject *kobj, struct attribute *attr))
{
	struct kernfs_node *node;
	int err = -ENODEV;

	if (!try_module_get(owner))
		return err;

	node = sysfs_break_active_protection(kobj, attr);
	if (node) {
		err = action(kobj, attr);
		sysfs_unbreak_active_protection(node);
	}
	module_put(owner);
	return err;
}
EXPORT_SYMBOL_GPL(rtrs_sysfs_outlive);

static int rtrs_path_trigger(struct kobject *kobj, struct attribute *attr)
{
	return container_of(attr, struct rtrs_path_attr, attr)->trigger(kobj_to_path(kobj));
}

static ssize_t rtrs_path_attr_store(struct kobject *kobj, struct attribute *attr,
				    const char *text, size_t len)
{
	struct rtrs_path_attr *file = container_of(attr, struct rtrs_path_attr, attr);
	struct rtrs_path *path = kobj_to_path(kobj);

	if (file->store)
		return file->store(path, text, len) ?: len;
	if (!file->trigger)
		return -EIO;

	if (!rtrs_text_is(text, len, "1")) {
		rtrs_path_refuse_text(path, attr->name, text, len, "expected 1");
		return -EINVAL;
	}
	if (file->removes_path)
		return rtrs_sysfs_outlive(kobj, attr, path->sess->side->owner, rtrs_path_trigger) ?:
		       len;
	return file->trigger(path) ?: len;
}

static const struct sysfs_ops rtrs_path_sysfs_ops = {
	.show	= rtrs_path_attr_show,
	.store	= rtrs_path_attr_store,
};

const struct kobj_type rtrs_path_type = {
	.release	= rtrs_path_release,
	.sysfs_ops	= &rtrs_path_sysfs_ops,
	.default_groups	= rtrs_path_groups,
};

static void rtrs_stats_dir_release(struct kobject *kobj)
{
	kfree(kobj);
}

static const struct kobj_type rtrs_stats_type = {
	.release	= rtrs_stats_dir_release,
	.sysfs_ops	= &rtrs_path_sysfs_ops,
	.default_groups	= rtrs_stats_groups,
};

static bool rtrs_path_name_taken(struct rtrs_sess *sess, const char *name)
{
	struct kernfs_node *node = sysfs_get_dirent(sess->paths_dir->sd, name);

	sysfs_put(node);
	return node;
}

static int rtrs_path_add_dirs(struct rtrs_path *path)
{
	const struct rtrs_side *side = path->sess->side;
	char name[RTRS_PATH_NAME_SIZE];
	struct kobject *stats_dir;

	rtrs_path_name(path, name);
	if (rtrs_path_name_taken(path->sess, name))
		return -EEXIST;

	stats_dir = kzalloc_obj(*stats_dir);
	if (!stats_dir)
		return -ENOMEM;
	kobject_init(stats_dir, &rtrs_stats_type);
	path->stats_dir = stats_dir;

	return kobject_add(&path->kobj, path->sess->paths_dir, "%s", name) ?:
	       kobject_add(stats_dir, &path->kobj, "stats") ?:
	       rtrs_counters_publish(path->counters, stats_dir) ?:
	       sysfs_create_group(stats_dir, side->stats_group) ?:
	       sysfs_create_group(&path->kobj, side->path_group);
}

static int rtrs_path_rename_dir(struct rtrs_path *path)
{
	char name[RTRS_PATH_NAME_SIZE];

	rtrs_path_name(path, name);
	if (!strcmp(name, kobject_name(&path->kobj)))
		return 0;
	return rtrs_path_name_taken(path->sess, name) ? -EEXIST : kobject_rename(&path->kobj, name);
}

/*
 * Creates the path's directory, or brings it up to date with its device and source. The
 * caller holds the path. Returns -EEXIST if another path has its addresses.
 * After any other error in creating it, only rtrs_path_unpublish() may follow.
 */
int rtrs_path_publish(struct rtrs_path *path)
{
	guard(mutex)(&path->sess->mutex);
	rtrs_counters_show_only(path->counters,
				path->port->counters->shown & RTRS_COUNTERS_OF_PATHS);
	return path->stats_dir ? rtrs_path_rename_dir(path) : rtrs_path_add_dirs(path);
}
EXPORT_SYMBOL_GPL(rtrs_path_publish);

/* Nobody holds the path, and nobody will again. Waits for the users of its files. */
void rtrs_path_unpublish(struct rtrs_path *path)
{
	if (!path->stats_dir)
		return;

	if (path->counters->kobj.state_in_sysfs)
		kobject_del(&path->counters->kobj);
	rtrs_sysfs_remove_dir(path->stats_dir);
	if (path->kobj.state_in_sysfs) {
		/* Files first: breaking their protection needs the directory intact. */
		sysfs_remove_group(&path->kobj, path->sess->side->path_group);
		kobject_del(&path->kobj);
	}
	path->stats_dir = NULL;
}
EXPORT_SYMBOL_GPL(rtrs_path_unpublish);
