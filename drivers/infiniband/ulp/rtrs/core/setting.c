// SPDX-License-Identifier: GPL-2.0
/* Settings: their text, their parameters and their files. */
#include "session.h"
#include "setting.h"
#include "text.h"

/* Reads a value. If the text is none, it logs why, for the file @name of @owner. */
static int rtrs_setting_parse(const struct rtrs_setting *setting, const char *owner,
			      const char *name, const char *text, size_t len, int *value)
{
	int err = rtrs_text_to_int(text, len, value);
	char why[64];

	if (err && setting->min == 0 && setting->max == 1) {
		*value = rtrs_text_is(text, len, "y") || rtrs_text_is(text, len, "on");
		if (*value || rtrs_text_is(text, len, "n") || rtrs_text_is(text, len, "off"))
			return 0;
	}
	if (!err && *value >= setting->min && *value <= setting->max)
		return 0;

	snprintf(why, sizeof(why), "expected a number from %d to %d", setting->min, setting->max);
	rtrs_text_refuse(owner, name, text, len, why);
	return err ?: -EINVAL;
}

static int rtrs_setting_set(const char *text, const struct kernel_param *kp)
{
	struct rtrs_setting *setting = kp->arg;
	int value, err;

	err = rtrs_setting_parse(setting, "parameter", kp->name, text, strlen(text), &value);
	if (!err)
		WRITE_ONCE(setting->initial, value);
	return err;
}

static int rtrs_setting_get(char *buf, const struct kernel_param *kp)
{
	return scnprintf(buf, PAGE_SIZE, "%d\n", ((struct rtrs_setting *)kp->arg)->initial);
}

const struct kernel_param_ops rtrs_setting_ops = {
	.set = rtrs_setting_set,
	.get = rtrs_setting_get,
};
EXPORT_SYMBOL_GPL(rtrs_setting_ops);

static int *rtrs_setting_of(struct rtrs_sess *sess, const struct rtrs_setting *setting)
{
	return (void *)sess + setting->offset;
}

ssize_t rtrs_setting_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct rtrs_setting *setting = container_of(attr, struct rtrs_setting, file);

	return sysfs_emit(page, "%d\n", READ_ONCE(*rtrs_setting_of(rtrs_dev_sess(dev), setting)));
}
EXPORT_SYMBOL_GPL(rtrs_setting_show);

ssize_t rtrs_setting_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len)
{
	struct rtrs_setting *setting = container_of(attr, struct rtrs_setting, file);
	struct rtrs_sess *sess = rtrs_dev_sess(dev);
	int value, err;

	err = rtrs_setting_parse(setting, sess->label, attr->attr.name, text, len, &value);
	if (err)
		return err;

	WRITE_ONCE(*rtrs_setting_of(sess, setting), value);
	if (setting->changed)
		setting->changed(sess);
	return len;
}
EXPORT_SYMBOL_GPL(rtrs_setting_store);

/* Gives a new session the defaults of all its side's settings. */
void rtrs_settings_apply(struct rtrs_sess *sess)
{
	struct attribute **attr;

	for (attr = sess->side->settings->attrs; *attr; attr++) {
		struct rtrs_setting *setting = container_of(*attr, struct rtrs_setting, file.attr);

		*rtrs_setting_of(sess, setting) = READ_ONCE(setting->initial);
	}
}
