/* SPDX-License-Identifier: GPL-2.0 */
/* Output as a table, a tree or JSON, with columns that the user chooses. */
#ifndef RTRSCTL_UTIL_TABLE_H
#define RTRSCTL_UTIL_TABLE_H

#include "commands/command.h"
#include "text.h"

#define MAX_COLUMNS 40

enum column_type {
	COLUMN_COUNT	= UNIT_NONE,
	COLUMN_BYTES	= UNIT_BYTES,
	COLUMN_NS	= UNIT_NS,
	COLUMN_TEXT,
	COLUMN_TREE,
};

struct column {
	const char *name;
	enum column_type type;
	const char *help;
};

enum table_layout {
	TABLE_ROWS,
	TABLE_DETAILS,	/* a line for each value, unless it is JSON */
};

/**
 * struct table_spec - what a command can print
 * @name: the key of the array in JSON
 * @columns: all that it has, and then an empty one
 * @defaults: the names of those that are shown unasked, or NULL for all
 * @layout: how they are shown
 */
struct table_spec {
	const char *name;
	const struct column *columns;
	const char *defaults;
	enum table_layout layout;
};

/* The values of a row, by the indices of the spec's columns. */
struct row {
	const char *text[MAX_COLUMNS];
	long long number[MAX_COLUMNS];
};

struct table;
struct libscols_line;

extern const struct opt table_options[];
extern const char *table_json, *table_output;

struct table *table_new(const struct table_spec *spec);
struct row row_empty(void);
struct libscols_line *table_add(struct table *table, struct libscols_line *parent,
				const struct row *row);
void table_print(struct table *table);
bool table_is_shaped(void);
void tables_print(struct table * const *tables, size_t count);

#endif /* RTRSCTL_UTIL_TABLE_H */
