/* SPDX-License-Identifier: GPL-2.0 */
/* A number that is a module parameter, and that each session may have a value of its own for. */
#ifndef RTRS_CORE_SETTING_H
#define RTRS_CORE_SETTING_H

#include <linux/device.h>
#include <linux/moduleparam.h>

#define RTRS_MAX_TIMEOUT_MS (3600 * MSEC_PER_SEC)

struct rtrs_sess;

/**
 * struct rtrs_setting - a setting
 * @value: the module parameter. Sessions follow it, unless their own file has been written.
 * @preset: what @value is until it is written, and after "default" has been
 * @min: its lowest value
 * @max: its highest. A setting from 0 to 1 also takes Y, N, on and off.
 * @parse: optional, for values that have names; returns NULL or what was expected
 * @print: the other way; fills a page
 * @file: the session's file
 * @offset: of the int in the side's session
 * @changed: optional; the session has been given a value
 */
struct rtrs_setting {
	int value;
	int preset;
	int min;
	int max;
	const char *(*parse)(const char *text, size_t len, int *value);
	int (*print)(int value, char *page);
	struct device_attribute file;
	size_t offset;
	void (*changed)(struct rtrs_sess *sess);
};

extern const struct kernel_param_ops rtrs_setting_ops;

ssize_t rtrs_setting_show(struct device *dev, struct device_attribute *attr, char *page);
ssize_t rtrs_setting_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t len);
ssize_t rtrs_settings_show_own(struct rtrs_sess *sess, char *page);
void rtrs_settings_apply(struct rtrs_sess *sess);
void rtrs_settings_follow(struct rtrs_sess *sess);
void rtrs_settings_forget(struct rtrs_sess *sess);

#define RTRS_SETTING_INIT(initial, ...) { .value = (initial), .preset = (initial), __VA_ARGS__ }

/* Defines rtrs_setting_@name, a parameter that no session has a file for. */
#define RTRS_PARAMETER(name, ...)							\
	static struct rtrs_setting rtrs_setting_##name = RTRS_SETTING_INIT(__VA_ARGS__);	\
	module_param_cb(name, &rtrs_setting_ops, &rtrs_setting_##name, 0644)

/* The same with a file, for @member of the session @type. */
#define RTRS_SETTING(name, type, member, initial, ...)					\
	RTRS_PARAMETER(name, initial, .offset = offsetof(type, member),			\
		       .file = __ATTR(name, 0644, rtrs_setting_show, rtrs_setting_store), \
		       __VA_ARGS__)

#define rtrs_parameter(name) READ_ONCE(rtrs_setting_##name.value)

#endif /* RTRS_CORE_SETTING_H */
