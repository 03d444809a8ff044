/* SPDX-License-Identifier: GPL-2.0 */
/* The sysfs directories of a path, and the files that both sides have. */
#ifndef RTRS_CORE_SYSFS_H
#define RTRS_CORE_SYSFS_H

#include <linux/device.h>

struct rtrs_path;
struct rtrs_sess;

/**
 * struct rtrs_path_attr - a file of a path, or of its stats/
 * @attr: its name and mode
 * @show: fills the page; without it, the file shows how to trigger it
 * @trigger: for a file that takes only "1": acts, and returns 0 or an errno
 * @store: for any other writable file: returns 0 or an errno
 * @removes_path: @trigger waits for the directory to go
 */
struct rtrs_path_attr {
	struct attribute attr;
	ssize_t (*show)(struct rtrs_path *path, char *page);
	int (*trigger)(struct rtrs_path *path);
	int (*store)(struct rtrs_path *path, const char *text, size_t len);
	bool removes_path;
};

#define RTRS_PATH_ATTR(file, perms, ...)			\
	struct rtrs_path_attr rtrs_attr_##file = {		\
		.attr = { .name = #file, .mode = (perms) },	\
		__VA_ARGS__					\
	}

/* Defines a @group with one @file, which is there while the peer has given its hostname. */
#define RTRS_HOSTNAME_GROUP(group, file)						\
	static struct device_attribute dev_attr_##file =				\
		__ATTR(file, 0444, rtrs_hostname_show, NULL);				\
	const struct attribute_group group = {						\
		.attrs		= (struct attribute *[]){ &dev_attr_##file.attr, NULL }, \
		.is_visible	= rtrs_hostname_mode,					\
	}

extern const struct kobj_type rtrs_path_type;
extern const struct attribute_group rtrs_sess_group;

ssize_t rtrs_sysfs_name_show(struct rtrs_sess *sess, const char *name, char *page);
ssize_t rtrs_hostname_show(struct device *dev, struct device_attribute *attr, char *page);
umode_t rtrs_hostname_mode(struct kobject *kobj, struct attribute *attr, int index);
void rtrs_path_refuse_text(struct rtrs_path *path, const char *file, const char *text, size_t len,
			   const char *why);
int rtrs_sysfs_outlive(struct kobject *kobj, struct attribute *attr, struct module *owner,
		       int (*action)(struct kobject *kobj, struct attribute *attr));
int rtrs_path_reset_stats(struct rtrs_path *path);
int rtrs_path_publish(struct rtrs_path *path);
void rtrs_path_unpublish(struct rtrs_path *path);

/* A put alone would leave the name in place for as long as a child is held. */
static inline void rtrs_sysfs_remove_dir(struct kobject *dir)
{
	if (dir && dir->state_in_sysfs)
		kobject_del(dir);
	kobject_put(dir);
}

#endif /* RTRS_CORE_SYSFS_H */
