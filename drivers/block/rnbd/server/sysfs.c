// SPDX-License-Identifier: GPL-2.0
/* /sys/class/rnbd-server: the open devices with their sessions, and what was refused. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <trace/events/rnbd_srv.h>

#include "../text.h"
#include "server.h"

#define RNBD_DIR_TABLE_BITS 10

/* The directory of a device, while it has handles. */
struct rnbd_device_dir {
	struct hlist_node node;
	struct kobject *kobj;
	struct kobject *sessions;
	unsigned int users;
};

/* Guards the directories of devices. It is outside rnbd_srv_mutex. */
static DEFINE_MUTEX(rnbd_dirs_mutex);
static DEFINE_HASHTABLE(rnbd_dirs, RNBD_DIR_TABLE_BITS);

static struct class rnbd_srv_class = {
	.name = "rnbd-server",
};

static struct device *rnbd_srv_ctl;
static struct kobject *rnbd_devices_dir;

static struct rnbd_refusals rnbd_all_refusals;
static DEFINE_SPINLOCK(rnbd_last_refusal_lock);
static char rnbd_last_refusal[SZ_2K + 64];

/*
 * Counts, traces and logs a refusal. @export may be NULL, and @label is safe to print. A disk
 * that holds @repeats its open twice a second, which must not crowd other lines out.
 */
void rnbd_srv_refuse(struct rnbd_srv_sess *sess, struct rnbd_export *export, const char *label,
		     enum rnbd_reason reason, bool repeats)
{
	static DEFINE_RATELIMIT_STATE(seldom, 60 * HZ, 2);
	const struct rnbd_reason_row *row = &rnbd_srv_reasons[reason];

	atomic_long_inc(&rnbd_all_refusals.of[reason]);
	if (export)
		atomic_long_inc(&export->refusals.of[reason]);
	trace_rnbd_srv_refuse(sess->label, label, row->name);
	/* Its close has been logged. */
	if (reason != RNBD_UNKNOWN_ID && (!repeats || __ratelimit(&seldom)))
		pr_notice_ratelimited("rnbd: server %s: refused %s: %s: %s\n", sess->label, label,
				      row->name, row->text);

	guard(spinlock)(&rnbd_last_refusal_lock);
	snprintf(rnbd_last_refusal, sizeof(rnbd_last_refusal), "%s %s %s", row->name, sess->label,
		 label);
}

ssize_t rnbd_refusals_show(const struct rnbd_refusals *refusals, char *page)
{
	int reason, at = 0;

	for (reason = RNBD_NONE + 1; reason < RNBD_NR_SERVER_REASONS; reason++)
		at += sysfs_emit_at(page, at, "%s %lu\n", rnbd_srv_reasons[reason].name,
				    atomic_long_read(&refusals->of[reason]));
	return at;
}

/* Goes on from byte @at of the page, and returns where it has ended. */
int rnbd_stats_show(const struct rnbd_stats *stats, char *page, int at)
{
	static const char * const names[RNBD_NR_STATS] = {
		"reads", "read_bytes", "writes", "write_bytes", "flushes", "discards", "errors"
	};
	int stat;

	for (stat = 0; stat < RNBD_NR_STATS; stat++)
		at += sysfs_emit_at(page, at, "%s %llu\n", names[stat], stats->of[stat]);
	return at;
}

static struct rnbd_handle *to_handle(struct kobject *kobj)
{
	return container_of(kobj, struct rnbd_handle, kobj);
}

static ssize_t read_only_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", !rnbd_handle_writes(to_handle(kobj)));
}

static ssize_t access_mode_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	static const char * const modes[] = RNBD_MODE_NAMES;

	return sysfs_emit(page, "%s\n", modes[to_handle(kobj)->mode]);
}

static ssize_t mapping_path_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", to_handle(kobj)->name);
}

static ssize_t export_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", to_handle(kobj)->export ? to_handle(kobj)->name : "");
}

static ssize_t stats_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	struct rnbd_stats sum = {};

	rnbd_handle_add_stats(to_handle(kobj), &sum);
	return rnbd_stats_show(&sum, page, 0);
}

static ssize_t force_close_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "Usage: echo 1 > force_close\n");
}

/* A handle has its directory a moment before it is started. */
static int rnbd_force_close(struct rnbd_handle *handle)
{
	guard(mutex)(&rnbd_srv_mutex);
	if (list_empty(&handle->in_volume))
		return -EAGAIN;
	rnbd_handle_close(handle, RNBD_CLOSED_BY_SERVER);
	return 0;
}

static ssize_t force_close_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *text, size_t len)
{
	struct rnbd_handle *handle = to_handle(kobj);
	struct kernfs_node *node;
	int err;

	if (!rnbd_text_is(text, "1"))
		return -EINVAL;
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	err = rnbd_force_close(handle);
	/* The release removes this very file. */
	node = err ? NULL : sysfs_break_active_protection(kobj, &attr->attr);
	if (node) {
		err = wait_event_killable(rnbd_srv_wait, READ_ONCE(handle->released));
		sysfs_unbreak_active_protection(node);
	}
	module_put(THIS_MODULE);
	return err ?: len;
}

static struct kobj_attribute rnbd_read_only = __ATTR_RO(read_only);
static struct kobj_attribute rnbd_access_mode = __ATTR_RO(access_mode);
static struct kobj_attribute rnbd_mapping_path = __ATTR_RO(mapping_path);
static struct kobj_attribute rnbd_export = __ATTR_RO(export);
static struct kobj_attribute rnbd_stats = __ATTR_RO(stats);
static struct kobj_attribute rnbd_force_close_attr = __ATTR_RW(force_close);

static struct attribute *rnbd_handle_attrs[] = {
	&rnbd_read_only.attr,
	&rnbd_access_mode.attr,
	&rnbd_mapping_path.attr,
	&rnbd_export.attr,
	&rnbd_stats.attr,
	&rnbd_force_close_attr.attr,
	NULL
};

static const struct attribute_group rnbd_handle_group = {
	.attrs = rnbd_handle_attrs,
};

const struct attribute_group *rnbd_handle_groups[] = { &rnbd_handle_group, NULL };

static void rnbd_dir_put(struct rnbd_device_dir *dir)
{
	if (--dir->users)
		return;
	hash_del(&dir->node);
	kobject_del(dir->sessions);
	kobject_put(dir->sessions);
	kobject_del(dir->kobj);
	kobject_put(dir->kobj);
	kfree(dir);
}

static struct rnbd_device_dir *rnbd_dir_get(struct block_device *bdev)
{
	const char *name = kobject_name(bdev_kobj(bdev));
	u32 hash = jhash(name, strlen(name), 0);
	struct rnbd_device_dir *dir;

	hash_for_each_possible(rnbd_dirs, dir, node, hash) {
		if (!strcmp(kobject_name(dir->kobj), name)) {
			dir->users++;
			return dir;
		}
	}
	dir = kzalloc_obj(*dir);
	if (!dir)
		return NULL;
	dir->users = 1;
	dir->kobj = kobject_create_and_add(name, rnbd_devices_dir);
	dir->sessions = dir->kobj ? kobject_create_and_add("sessions", dir->kobj) : NULL;
	if (!dir->sessions || sysfs_create_link(dir->kobj, bdev_kobj(bdev), "block_dev")) {
		rnbd_dir_put(dir);
		return NULL;
	}
	hash_add(rnbd_dirs, &dir->node, hash);
	return dir;
}

/* One device can be two volumes, by two configured identities. The second then has no directory. */
static bool rnbd_dir_has(struct rnbd_device_dir *dir, const char *session)
{
	struct kernfs_node *node = sysfs_get_dirent(dir->sessions->sd, session);

	sysfs_put(node);
	return node;
}

int rnbd_handle_publish(struct rnbd_handle *handle)
{
	const char *session = handle->sess->peer.directory;
	struct rnbd_device_dir *dir;
	int err = 0;

	guard(mutex)(&rnbd_dirs_mutex);
	dir = rnbd_dir_get(handle->bdev);
	if (!dir)
		return -ENOMEM;
	if (!rnbd_dir_has(dir, session)) {
		err = kobject_add(&handle->kobj, dir->sessions, "%s", session);
		handle->dir = err ? NULL : dir;
	}
	if (!handle->dir)
		rnbd_dir_put(dir);
	return err;
}

/* Waits for those who are using its files. */
void rnbd_handle_unpublish(struct rnbd_handle *handle)
{
	if (!handle->dir)
		return;
	guard(mutex)(&rnbd_dirs_mutex);
	kobject_del(&handle->kobj);
	rnbd_dir_put(handle->dir);
	handle->dir = NULL;
}

static ssize_t refusals_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return rnbd_refusals_show(&rnbd_all_refusals, page);
}
static DEVICE_ATTR_RO(refusals);

static ssize_t last_refusal_show(struct device *dev, struct device_attribute *attr, char *page)
{
	guard(spinlock)(&rnbd_last_refusal_lock);
	return sysfs_emit(page, "%s\n", rnbd_last_refusal);
}
static DEVICE_ATTR_RO(last_refusal);

static struct attribute *rnbd_ctl_attrs[] = {
	&dev_attr_refusals.attr,
	&dev_attr_last_refusal.attr,
	NULL
};
ATTRIBUTE_GROUPS(rnbd_ctl);

int __init rnbd_srv_sysfs_init(void)
{
	int err = class_register(&rnbd_srv_class);

	if (err)
		return err;
	rnbd_srv_ctl = device_create_with_groups(&rnbd_srv_class, NULL, 0, NULL, rnbd_ctl_groups,
						 "ctl");
	err = PTR_ERR_OR_ZERO(rnbd_srv_ctl);
	if (!err) {
		rnbd_devices_dir = kobject_create_and_add("devices", &rnbd_srv_ctl->kobj);
		if (rnbd_devices_dir)
			return 0;
		device_unregister(rnbd_srv_ctl);
	}
	class_unregister(&rnbd_srv_class);
	return err ?: -ENOMEM;
}

void rnbd_srv_sysfs_exit(void)
{
	kobject_put(rnbd_devices_dir);
	device_unregister(rnbd_srv_ctl);
	class_unregister(&rnbd_srv_class);
}
