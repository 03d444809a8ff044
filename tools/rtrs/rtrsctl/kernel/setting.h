/* SPDX-License-Identifier: GPL-2.0 */
/* The parameters of the modules, and the settings of a session. */
#ifndef RTRSCTL_KERNEL_SETTING_H
#define RTRSCTL_KERNEL_SETTING_H

#include "session.h"

#define CORE_PARAMETERS "/sys/module/rtrs_core/parameters"

/**
 * struct setting - one file
 * @name: "client.tos" for a parameter, or "mpath_policy" for a session's
 * @dir: where it is
 * @file: the end of @name
 */
struct setting {
	char *name;
	const char *dir;
	const char *file;
};

struct settings {
	struct setting *of;
	size_t count;
};

/**
 * struct change - a new value
 * @setting: of what
 * @value: the new one
 * @line: the line to blame if it is refused, or 0
 * @old: the value to go back to
 */
struct change {
	const struct setting *setting;
	const char *value;
	unsigned int line;
	char *old;
};

struct settings settings_read(const struct session *session);
void settings_free(struct settings *settings);
int settings_find(const struct settings *settings, const char *name, const struct setting **found);
int settings_try(struct change *changes, size_t count);
void settings_undo(struct change *changes, size_t count);
void settings_keep(struct change *changes, size_t count);
int settings_change(struct change *changes, size_t count);
int parameter_get(const char *name, char **value);
int parameter_set(const char *name, const char *value);

#endif /* RTRSCTL_KERNEL_SETTING_H */
