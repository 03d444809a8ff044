/* SPDX-License-Identifier: GPL-2.0 */
/* The parameters of the modules, and the settings of a session. */
#ifndef RTRSCTL_SETTING_H
#define RTRSCTL_SETTING_H

#include "session.h"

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

struct change {
	const struct setting *setting;
	const char *value;
};

struct settings settings_read(const struct session *session);
void settings_free(struct settings *settings);
int settings_find(const struct settings *settings, const char *name, const struct setting **found);
int settings_change(const struct change *changes, size_t count);
int parameter_get(const char *name, char **value);
int parameter_set(const char *name, const char *value);

#endif /* RTRSCTL_SETTING_H */
