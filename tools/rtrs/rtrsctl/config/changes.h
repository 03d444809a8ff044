/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's settings that sections of the configuration ask for. */
#ifndef RTRSCTL_CONFIG_CHANGES_H
#define RTRSCTL_CONFIG_CHANGES_H

#include "config.h"
#include "kernel/setting.h"

struct changes {
	struct change *of;
	size_t count;
};

void changes_add(struct changes *changes, const struct section *section, const char *file,
		 const char *value, unsigned int line);
void changes_add_section(struct changes *changes, const struct section *section);
void changes_add_removed(struct changes *changes, const struct section *old,
			 const struct section *section);
void changes_add_priorities(struct changes *changes, const struct section *session,
			    const struct section *old);
int changes_try(struct changes *changes);
void changes_free(struct changes *changes);

#endif /* RTRSCTL_CONFIG_CHANGES_H */
