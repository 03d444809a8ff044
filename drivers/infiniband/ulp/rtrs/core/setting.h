/* SPDX-License-Identifier: GPL-2.0 */
/* A number that each session has in a file, and whose default is a module parameter. */
#ifndef RTRS_CORE_SETTING_H
#define RTRS_CORE_SETTING_H

#include <linux/device.h>
#include <linux/moduleparam.h>

#define RTRS_MAX_TIMEOUT_MS (3600 * MSEC_PER_SEC)

struct rtrs_sess;

/**
 * struct rtrs_setting - a setting
 * @initial: what a new session starts with; the module parameter
 * @min: its lowest value
 * @max: its highest. A setting from 0 to 1 also takes Y, N, on and off.
 * @file: the session's file
 * @offset: of the int in the side's session
 * @changed: optional; the file has been written
 */
struct rtrs_setting {
	int initial;
	int min;
	int max;
	struct device_attribute file;
	size_t offset;
	void (*changed)(struct rtrs_sess *sess);
};

extern const struct kernel_param_ops rtrs_setting_ops;

ssize_t rtrs_setting_show(struct device *dev, struct device_attribute *attr, char *page);
ssize_t rtrs_setting_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len);
void rtrs_settings_apply(struct rtrs_sess *sess);

/* Defines rtrs_setting_@name, for @member of the session @type, and its parameter. */
#define RTRS_SETTING(name, type, member, ...)						\
	static struct rtrs_setting rtrs_setting_##name = {				\
		.file	= __ATTR(name, 0644, rtrs_setting_show, rtrs_setting_store),	\
		.offset	= offsetof(type, member),					\
		__VA_ARGS__								\
	};										\
	module_param_cb(name, &rtrs_setting_ops, &rtrs_setting_##name, 0644)

/* Defines rtrs_setting_@name, a parameter that no session has a file for. */
#define RTRS_PARAMETER(name, ...)						\
	static struct rtrs_setting rtrs_setting_##name = { __VA_ARGS__ };	\
	module_param_cb(name, &rtrs_setting_ops, &rtrs_setting_##name, 0644)

#define rtrs_parameter(name) READ_ONCE(rtrs_setting_##name.initial)

#endif /* RTRS_CORE_SETTING_H */
