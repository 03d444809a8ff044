/* SPDX-License-Identifier: GPL-2.0 */
/* What rtrs.conf can say: its kinds of section, their fields, and the values of those. */
#ifndef RTRSCTL_CONFIG_FIELD_H
#define RTRSCTL_CONFIG_FIELD_H

#include "util/util.h"

/* Of each of the last three there may be several, with names. */
enum section_kind {
	SECTION_CORE,
	SECTION_CLIENT,
	SECTION_SERVER,
	SECTION_SESSION,
	SECTION_DISK,
	SECTION_EXPORT,
	NR_SECTION_KINDS
};

/* What RTRS lets the name of a session have, less what a glob or RNBD would read. */
#define SESSION_PUNCTUATION "_-@"

/* In dev_search_path, this stands for the name of the client's session. */
#define SESSNAME "%SESSNAME%"

/* In a path, this and a number may follow the addresses. */
#define PRIORITY_OPTION	" priority="
#define MAX_PRIORITY	255

enum field_flag {
	FIELD_REQUIRED	= BIT(0),
	FIELD_REPEATS	= BIT(1),
	/* It is the kernel's setting of the same name. */
	FIELD_SETTING	= BIT(2),
	/* It is the parameter of the same name, which rtrs-server takes only as it loads. */
	FIELD_AT_LOAD	= BIT(3),
	/* It is RNBD's, and not the transport's, and can change while disks are mapped. */
	FIELD_OF_RNBD	= BIT(4),
};

/**
 * struct field - what may stand before a "="
 * @name: in lower case
 * @sections: a bit for each kind of section that has it
 * @flags: from enum field_flag
 * @parse: returns the one spelling of a value, for the caller to free; or complains
 * @min: the lowest value of a number
 * @max: the highest
 * @words: the values of a choice, with bars between them
 * @fallback: the value if the file gives none, or NULL
 */
struct field {
	const char *name;
	unsigned int sections;
	unsigned int flags;
	char *(*parse)(const struct field *field, char *text);
	long long min;
	long long max;
	const char *words;
	const char *fallback;
};

/* This ends in an empty one. */
extern const struct field fields[];

bool is_key_name(const char *name);
const struct field *field_find(enum section_kind kind, const char *name);

static inline bool field_is_in(const struct field *field, enum section_kind kind)
{
	return field->sections & BIT(kind);
}

#endif /* RTRSCTL_CONFIG_FIELD_H */
