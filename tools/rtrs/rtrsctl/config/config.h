/* SPDX-License-Identifier: GPL-2.0 */
/* The configuration file, read and checked. */
#ifndef RTRSCTL_CONFIG_CONFIG_H
#define RTRSCTL_CONFIG_CONFIG_H

#include <limits.h>

#include "field.h"
#include "kernel/side.h"

#define CONFIG_FILE	SYSCONFDIR "/rtrs/rtrs.conf"
#define CONFIG_VARIABLE	"RTRS_CONFIG"
#define MAX_FILE_BYTES	(1024 * 1024)

/*
 * A line "name = value". The value has been checked, and is in its one spelling.
 * A session's port is @implied if it is only part of a path's line.
 */
struct entry {
	const struct field *field;
	char *value;
	unsigned int line;
	bool implied;
};

/* The name is empty if its kind has none. */
struct section {
	enum section_kind kind;
	char name[MAX_NAME + 1];
	unsigned int line;
	struct entry *entries;
	size_t nr_entries;
};

/* @sorted has the indices of @sections, by kind and then by name. */
struct config {
	char *path;
	struct section *sections;
	size_t *sorted;
	size_t nr_sections;
};

#define for_each_section(section, config) \
	for (section = (config)->sections; section != (config)->sections + (config)->nr_sections; \
	     section++)

#define for_each_of_kind(section, config, kind) \
	for (section = config_next(config, kind, NULL); section; \
	     section = config_next(config, kind, section))

#define for_each_entry(entry, section) \
	for (entry = (section)->entries; entry != (section)->entries + (section)->nr_entries; \
	     entry++)

/* The entries of one field. */
#define for_each_value(entry, section, name) \
	for (entry = section_next(section, name, NULL); entry; \
	     entry = section_next(section, name, entry))

extern const char * const section_kinds[NR_SECTION_KINDS];

int config_read(struct config *config, const char *path);
int config_read_default(struct config *config);
const char *config_default_path(char path[PATH_MAX]);
char *config_load_default(void);
int config_parse(struct config *config, const char *text, const char *path);
char *config_spell(enum section_kind kind, const char *name, const char *value);
int config_check_name(enum section_kind kind, const char *name);
int config_check(const struct config *config);
int config_check_workable(const struct config *config);
int config_check_sense(const struct config *config);
int config_check_devices(const struct config *config);
void config_free(struct config *config);
char *config_text(const struct config *config);

void config_add(struct config *config, enum section_kind kind, const char *name, unsigned int line);
const struct section *config_next(const struct config *config, enum section_kind kind,
				  const struct section *previous);
const struct section *config_find(const struct config *config, enum section_kind kind,
				  const char *name);
const struct section *config_find_disk(const struct config *config, const char *session,
				       const char *device);
bool config_has_side(const struct config *config, const struct side *side);
char *config_allow_list(const struct config *config);
char *config_auth_keys(const struct config *config);

bool section_is_of(const struct section *section, const struct side *side);
bool section_equal(const struct section *a, const struct section *b);
bool server_requires_auth(const struct section *server);
const struct entry *section_next(const struct section *section, const char *name,
				 const struct entry *previous);
const struct entry *section_find(const struct section *section, const char *name,
				 const char *subject);
const char *section_value(const struct section *section, const char *name);
void entry_first_word(char name[MAX_NAME + 1], const struct entry *entry);
char *entry_key_file(const struct config *config, const struct entry *key);

#endif /* RTRSCTL_CONFIG_CONFIG_H */
