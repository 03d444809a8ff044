// SPDX-License-Identifier: GPL-2.0
/* The life of a session: its state and its directory. Each path holds a reference to it. */
#include <linux/slab.h>

#include "path.h"
#include "setting.h"
#include "sysfs.h"
#include "text.h"

/* A name is taken from the check before device_add() to the end of device_del(). */
static DEFINE_MUTEX(rtrs_names_mutex);

static const char * const rtrs_sess_states[RTRS_NR_SESS_STATES] = {
	"new", "opening", "up", "resuming", "lost", "down", "evicting", "evicted", "closed"
};

static void rtrs_sess_log_wait(struct rtrs_sess *sess, const char *what)
{
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 100);

	rtrs_trace(resume, &sess->who, what);
	if (__ratelimit(&limit))
		pr_notice("rtrs: %s %s: %s\n", sess->who.side, sess->who.sess, what);
}

/*
 * Returns whether @event has changed the state. A session that is no longer alive loses
 * its paths that are up, for @why; a closed one also those that are connecting. Only an
 * event that ends nothing may come without @why. The caller holds the lock.
 */
bool rtrs_sess_handle(struct rtrs_sess *sess, enum rtrs_sess_event event,
		      const struct rtrs_drop *why)
{
	enum rtrs_sess_state old = sess->state, state = rtrs_sess_next(old, event);
	struct rtrs_path *path;

	lockdep_assert_held(&sess->lock);
	if (state == RTRS_SESS_NEW)
		return false;

	/* Pairs with rtrs_sess_in(). */
	smp_store_release(&sess->state, state);
	rtrs_trace(sess_state, &sess->who, rtrs_sess_states[old], rtrs_sess_states[state]);
	if (old == RTRS_SESS_RESUMING)
		rtrs_sess_log_wait(sess, why ? why->detail : "resumed");
	if (state == RTRS_SESS_RESUMING) {
		rtrs_sess_log_wait(sess, "no path is up: waiting to resume");
		sess->resume_since = jiffies;
		mod_delayed_work(rtrs_wq, &sess->expiry, 0);
	}

	list_for_each_entry(path, &sess->paths, node)
		if (state == RTRS_SESS_CLOSED)
			rtrs_path_drop(path, RTRS_PATH_CLOSING, why);
		else if (!rtrs_sess_is_alive(sess) && path->state == RTRS_PATH_UP)
			rtrs_path_drop(path, RTRS_PATH_FAILING, why);
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_sess_handle);

/* @states has a bit for each &enum rtrs_state. The caller holds the lock. */
bool rtrs_sess_has_path_in(struct rtrs_sess *sess, unsigned int states)
{
	struct rtrs_path *path;

	list_for_each_entry(path, &sess->paths, node)
		if (BIT(path->state) & states)
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(rtrs_sess_has_path_in);

static void rtrs_sess_expire(struct work_struct *work)
{
	struct rtrs_sess *sess = container_of(work, struct rtrs_sess, expiry.work);
	static const char late[] = "no path came back within resume_timeout_ms";
	long left;

	spin_lock_irq(&sess->lock);
	left = sess->resume_since + msecs_to_jiffies(sess->resume_timeout_ms) - jiffies;
	if (sess->state == RTRS_SESS_RESUMING && left > 0)
		queue_delayed_work(rtrs_wq, &sess->expiry, rtrs_timer_step(left));
	else if (sess->state == RTRS_SESS_RESUMING)
		sess->side->expired(sess, rtrs_because(RTRS_REASON_SESSION_LOST, late));
	spin_unlock_irq(&sess->lock);
}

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
	sess->state = side->first_state;
	sess->id = atomic_inc_return(&last_id);
	sess->who = (struct rtrs_ident){
		.side = side->name, .sess = "-", .sess_id = sess->id, .ends = "<-,-,0>"
	};
	INIT_WORK(&sess->uevent_work, rtrs_uevents_send);
	INIT_DELAYED_WORK(&sess->expiry, rtrs_sess_expire);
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

/* Returns -EEXIST if another session of this side has the name. Call it only once. */
int rtrs_sess_publish(struct rtrs_sess *sess)
{
	struct device *holder;
	int err;

	guard(mutex)(&rtrs_names_mutex);
	holder = class_find_device(sess->dev.class, NULL, dev_name(&sess->dev), rtrs_sess_has_name);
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
EXPORT_SYMBOL_GPL(rtrs_sess_publish);

/* Its paths must have been removed. Waits for those who are using its files. */
void rtrs_sess_unpublish(struct rtrs_sess *sess)
{
	if (sess->paths_dir) {
		rtrs_settings_forget(sess);
		flush_work(&sess->uevent_work);
		rtrs_sysfs_remove_dir(sess->paths_dir);
		sess->paths_dir = NULL;

		guard(mutex)(&rtrs_names_mutex);
		device_del(&sess->dev);
	}
	cancel_delayed_work_sync(&sess->expiry);
}
EXPORT_SYMBOL_GPL(rtrs_sess_unpublish);
