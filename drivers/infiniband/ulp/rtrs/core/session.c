// SPDX-License-Identifier: GPL-2.0
/* The life of a session and of its directory. Each path holds a reference to it. */
#include <linux/slab.h>

#include "session.h"
#include "setting.h"
#include "sysfs.h"
#include "text.h"
#include "uevent.h"

/* A name is taken from the check before device_add() to the end of device_del(). */
static DEFINE_MUTEX(rtrs_names_mutex);

static void rtrs_sess_release(struct device *dev)
{
	struct rtrs_sess *sess = rtrs_dev_sess(dev);

	mutex_destroy(&sess->mutex);
	kfree(sess->label);
	kfree(sess);
}

/* @sess is at the start of zeroed memory from kmalloc(). */
void rtrs_sess_init(struct rtrs_sess *sess, const struct rtrs_side *side)
{
	static atomic_t last_id;

	sess->side = side;
	sess->id = atomic_inc_return(&last_id);
	sess->who = (struct rtrs_ident){
		.side = side->name, .sess = "-", .sess_id = sess->id, .ends = "<-,-,0>"
	};
	rtrs_uevents_init(sess);
	INIT_LIST_HEAD(&sess->paths);
	spin_lock_init(&sess->lock);
	mutex_init(&sess->mutex);
	rtrs_settings_apply(sess);

	device_initialize(&sess->dev);
	sess->dev.class = side->class;
	sess->dev.groups = side->sess_groups;
	sess->dev.release = rtrs_sess_release;
}
EXPORT_SYMBOL_GPL(rtrs_sess_init);

/* Gives a nameless session a name that rtrs_name_valid() has passed. */
int rtrs_sess_set_name(struct rtrs_sess *sess, const char *name)
{
	int err = dev_set_name(&sess->dev, "%s", name);

	if (err)
		return err;
	strscpy(sess->name, name, sizeof(sess->name));
	sess->label = rtrs_name_escape(name);
	if (!sess->label)
		return -ENOMEM;

	sess->who.sess = sess->label;
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_sess_set_name);

/* Returns whether the file that shows it must now appear or go. */
bool rtrs_sess_set_hostname(struct rtrs_sess *sess, const char *hostname)
{
	bool had;

	spin_lock_irq(&sess->lock);
	had = *sess->hostname;
	strscpy(sess->hostname, hostname, sizeof(sess->hostname));
	spin_unlock_irq(&sess->lock);
	return had != !!*hostname;
}
EXPORT_SYMBOL_GPL(rtrs_sess_set_hostname);

/* device_match_name() would ignore a newline at the end. */
static int rtrs_sess_has_name(struct device *dev, const void *name)
{
	return !strcmp(dev_name(dev), name);
}

static int rtrs_sess_add_device(struct rtrs_sess *sess)
{
	struct device *holder = class_find_device(sess->dev.class, NULL, sess->name,
						  rtrs_sess_has_name);
	int err;

	if (holder) {
		put_device(holder);
		return -EEXIST;
	}

	/* User space hears of the session once "paths" is there. */
	dev_set_uevent_suppress(&sess->dev, true);
	err = device_add(&sess->dev);
	if (err)
		return err;
	sess->paths_dir = kobject_create_and_add("paths", &sess->dev.kobj);
	if (!sess->paths_dir) {
		device_del(&sess->dev);
		return -ENOMEM;
	}
	rtrs_settings_follow(sess);
	dev_set_uevent_suppress(&sess->dev, false);
	kobject_uevent(&sess->dev.kobj, KOBJ_ADD);
	return 0;
}

/* Returns -EEXIST if another session of this side has the name. Call it only once. */
int rtrs_sess_publish(struct rtrs_sess *sess)
{
	int err;

	mutex_lock(&rtrs_names_mutex);
	err = rtrs_sess_add_device(sess);
	mutex_unlock(&rtrs_names_mutex);
	return err;
}
EXPORT_SYMBOL_GPL(rtrs_sess_publish);

/* Its paths must have been removed. Waits for those who are using its files. */
void rtrs_sess_unpublish(struct rtrs_sess *sess)
{
	if (!sess->paths_dir)
		return;
	rtrs_settings_forget(sess);
	flush_work(&sess->uevent_work);
	rtrs_sysfs_remove_dir(sess->paths_dir);
	sess->paths_dir = NULL;

	mutex_lock(&rtrs_names_mutex);
	device_del(&sess->dev);
	mutex_unlock(&rtrs_names_mutex);
}
EXPORT_SYMBOL_GPL(rtrs_sess_unpublish);

static void rtrs_sess_set_resuming(struct rtrs_sess *sess, bool resuming, const char *what)
{
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 100);

	lockdep_assert_held(&sess->lock);
	sess->resuming = resuming;
	WRITE_ONCE(sess->alive, sess->nr_up || resuming);
	rtrs_trace(resume, &sess->who, what);
	if (__ratelimit(&limit))
		pr_notice("rtrs: %s %s: %s\n", sess->who.side, sess->who.sess, what);
}

/* The session has lost its last path, and waits for one to return. */
void rtrs_sess_begin_wait(struct rtrs_sess *sess)
{
	sess->resume_since = jiffies;
	rtrs_sess_set_resuming(sess, true, "no path is up: waiting to resume");
}
EXPORT_SYMBOL_GPL(rtrs_sess_begin_wait);

/* Returns the jiffies for which to set the timer of the wait, or 0 if its time is up. */
unsigned long rtrs_sess_wait_step(const struct rtrs_sess *sess)
{
	long left = sess->resume_since + msecs_to_jiffies(READ_ONCE(sess->resume_timeout_ms)) -
		    jiffies;

	return left > 0 ? rtrs_timer_step(left) : 0;
}
EXPORT_SYMBOL_GPL(rtrs_sess_wait_step);

/* Ends the wait, if there is one, and says @how. */
void rtrs_sess_end_wait(struct rtrs_sess *sess, const char *how)
{
	if (sess->resuming)
		rtrs_sess_set_resuming(sess, false, how);
}
EXPORT_SYMBOL_GPL(rtrs_sess_end_wait);
