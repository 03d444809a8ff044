// SPDX-License-Identifier: GPL-2.0
/* Settings: their text, their parameters and their files. */
#include "session.h"
#include "setting.h"
#include "text.h"

/* Guards the list of published sessions, which a changed parameter must reach. */
static DEFINE_MUTEX(rtrs_followers_mutex);
static LIST_HEAD(rtrs_followers);

static int rtrs_setting_read_number(const struct rtrs_setting *setting, const char *text,
				    size_t len, int *value)
{
	int err = setting->min == 0 && setting->max == 1 ? rtrs_text_to_switch(text, len, value) :
							   rtrs_text_to_int(text, len, value);

	return err ?: *value >= setting->min && *value <= setting->max ? 0 : -EINVAL;
}

/* Reads a value. If the text is none, it logs why, for the file @name of @owner. */
static int rtrs_setting_parse(const struct rtrs_setting *setting, const char *owner,
			      const char *name, const char *text, size_t len, int *value)
{
	const char *wrong;
	char range[64];
	int err;

	if (setting->parse) {
		wrong = setting->parse(text, len, value);
		err = wrong ? -EINVAL : 0;
	} else {
		err = rtrs_setting_read_number(setting, text, len, value);
		snprintf(range, sizeof(range), "expected a number from %d to %d", setting->min,
			 setting->max);
		wrong = range;
	}
	if (err)
		rtrs_text_refuse(owner, name, text, len, wrong);
	return err;
}

static int rtrs_setting_print(const struct rtrs_setting *setting, int value, char *page)
{
	return setting->print ? setting->print(value, page) :
				scnprintf(page, PAGE_SIZE, "%d\n", value);
}

static int *rtrs_setting_of(struct rtrs_sess *sess, const struct rtrs_setting *setting)
{
	return (void *)sess + setting->offset;
}

/* Returns the setting that is number @i of the session's side, or NULL after the last. */
static struct rtrs_setting *rtrs_setting_at(const struct rtrs_sess *sess, int i)
{
	struct attribute *attr = sess->side->settings->attrs[i];

	return attr ? container_of(attr, struct rtrs_setting, file.attr) : NULL;
}

/* Returns its bit in the session's own_settings, or 0 if the session has no such setting. */
static u32 rtrs_setting_bit(const struct rtrs_sess *sess, const struct rtrs_setting *setting)
{
	int i;

	for (i = 0; rtrs_setting_at(sess, i); i++)
		if (rtrs_setting_at(sess, i) == setting)
			return BIT(i);
	return 0;
}

/* Gives the session the parameter's value, unless it has its own. Returns whether it did. */
static bool rtrs_setting_inherit(struct rtrs_sess *sess, const struct rtrs_setting *setting)
{
	bool follows;

	spin_lock_irq(&sess->lock);
	follows = rtrs_setting_bit(sess, setting) & ~sess->own_settings;
	if (follows)
		WRITE_ONCE(*rtrs_setting_of(sess, setting), READ_ONCE(setting->value));
	spin_unlock_irq(&sess->lock);
	return follows;
}

static int rtrs_setting_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_setting *setting = kp->arg;
	int err = 0, value = setting->preset;
	struct rtrs_sess *sess;

	if (!rtrs_text_is(text, strlen(text), "default"))
		err = rtrs_setting_parse(setting, "parameter", kp->name, text, strlen(text),
					 &value);
	if (err)
		return err;

	guard(mutex)(&rtrs_followers_mutex);
	WRITE_ONCE(setting->value, value);
	list_for_each_entry(sess, &rtrs_followers, follower)
		if (rtrs_setting_inherit(sess, setting) && setting->changed)
			setting->changed(sess);
	return 0;
}

static int rtrs_setting_get(char *buf, const struct kernel_param *kp)
{
	const struct rtrs_setting *setting = kp->arg;

	return rtrs_setting_print(setting, setting->value, buf);
}

const struct kernel_param_ops rtrs_setting_ops = {
	.set = rtrs_setting_set,
	.get = rtrs_setting_get,
};
EXPORT_SYMBOL_GPL(rtrs_setting_ops);

ssize_t rtrs_setting_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_setting *setting = container_of(attr, struct rtrs_setting, file);

	return rtrs_setting_print(setting, READ_ONCE(*rtrs_setting_of(rtrs_dev_sess(dev), setting)),
				  page);
}
EXPORT_SYMBOL_GPL(rtrs_setting_show);

ssize_t rtrs_setting_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len)
{
	struct rtrs_setting *setting = container_of(attr, struct rtrs_setting, file);
	bool own = !rtrs_text_is(text, len, "default");
	struct rtrs_sess *sess = rtrs_dev_sess(dev);
	u32 bit = rtrs_setting_bit(sess, setting);
	int value, err = 0;

	if (own)
		err = rtrs_setting_parse(setting, sess->label, attr->attr.name, text, len, &value);
	if (err)
		return err;

	spin_lock_irq(&sess->lock);
	WRITE_ONCE(sess->own_settings, own ? sess->own_settings | bit : sess->own_settings & ~bit);
	WRITE_ONCE(*rtrs_setting_of(sess, setting), own ? value : READ_ONCE(setting->value));
	spin_unlock_irq(&sess->lock);
	if (setting->changed)
		setting->changed(sess);
	return len;
}
EXPORT_SYMBOL_GPL(rtrs_setting_store);

/* Names the settings that do not follow their parameters, one to a line. */
ssize_t rtrs_settings_show_own(struct rtrs_sess *sess, char *page)
{
	int i, n = 0;

	for (i = 0; rtrs_setting_at(sess, i); i++)
		if (READ_ONCE(sess->own_settings) & BIT(i))
			n += sysfs_emit_at(page, n, "%s\n",
					   rtrs_setting_at(sess, i)->file.attr.name);
	return n;
}

/* Gives a session the present values of the parameters that it follows. */
void rtrs_settings_apply(struct rtrs_sess *sess)
{
	int i;

	for (i = 0; rtrs_setting_at(sess, i); i++)
		rtrs_setting_inherit(sess, rtrs_setting_at(sess, i));
}

/* The same, and for their later values, until rtrs_settings_forget(). */
void rtrs_settings_follow(struct rtrs_sess *sess)
{
	guard(mutex)(&rtrs_followers_mutex);
	rtrs_settings_apply(sess);
	list_add(&sess->follower, &rtrs_followers);
}

void rtrs_settings_forget(struct rtrs_sess *sess)
{
	guard(mutex)(&rtrs_followers_mutex);
	list_del(&sess->follower);
}
