// SPDX-License-Identifier: GPL-2.0
/* Output as a table, a tree or JSON, with columns that the user chooses. */
#include <libsmartcols.h>

#include "table.h"

struct table {
	const struct table_spec *spec;
	struct libscols_table *scols;
	bool details;
	int chosen[MAX_COLUMNS];
	size_t nr_chosen;
};

const char *table_json, *table_output;
static const char *exact, *no_headings;

const struct opt table_options[] = {
	{ 'o', "output", "LIST", &table_output, "these columns, or all; +LIST adds them" },
	{ 'J', "json", NULL, &table_json, "print JSON, with bytes and nanoseconds" },
	{ 'x', "exact", NULL, &exact, "print bytes and nanoseconds, not rounded units" },
	{ 'n', "noheadings", NULL, &no_headings, "leave the headings out" },
	{}
};

static void choose_column(struct table *table, int index)
{
	size_t i;

	for (i = 0; i < table->nr_chosen; i++)
		if (table->chosen[i] == index)
			return;
	table->chosen[table->nr_chosen++] = index;
}

static void choose_by_name(struct table *table, const char *name)
{
	const struct column *columns = table->spec->columns;
	bool found = false;
	int i;

	for (i = 0; columns[i].name; i++) {
		if (strcasecmp(name, columns[i].name) && strcasecmp(name, "all"))
			continue;
		choose_column(table, i);
		found = true;
	}
	if (!found)
		exit(fail(STATUS_USAGE, "no column is called \"%s\"; --help lists them", name));
}

static void choose_columns(struct table *table, const char *list)
{
	char *rest = strdupa(list), *name;

	while ((name = strsep(&rest, ",")))
		choose_by_name(table, text_trim(name));
}

static void add_heading(struct table *table, const char *name, enum column_type type)
{
	int flags = type == COLUMN_TREE ? SCOLS_FL_TREE : type == COLUMN_TEXT ? 0 : SCOLS_FL_RIGHT;
	struct libscols_column *column;

	column = must(scols_table_new_column(table->scols, name, 0, flags));
	if (flags == SCOLS_FL_RIGHT)
		scols_column_set_json_type(column, SCOLS_JSON_NUMBER);
}

static void add_headings(struct table *table)
{
	const struct column *columns = table->spec->columns;
	size_t i;

	if (table->details) {
		add_heading(table, "NAME", COLUMN_TREE);
		add_heading(table, "VALUE", COLUMN_TEXT);
		return;
	}
	for (i = 0; i < table->nr_chosen; i++)
		add_heading(table, columns[table->chosen[i]].name, columns[table->chosen[i]].type);
}

/* Ends the program if the user has asked for a column that there is not. */
struct table *table_new(const struct table_spec *spec)
{
	struct table chosen = { .spec = spec }, *table;

	if (!table_output || *table_output == '+')
		choose_columns(&chosen, spec->defaults ?: "all");
	if (table_output)
		choose_columns(&chosen, table_output + (*table_output == '+'));

	table = must(malloc(sizeof(*table)));
	*table = chosen;
	table->details = spec->layout == TABLE_DETAILS && !table_json;
	table->scols = must(scols_new_table());
	scols_table_set_name(table->scols, spec->name);
	scols_table_enable_json(table->scols, !!table_json);
	scols_table_enable_noheadings(table->scols, no_headings || table->details);
	scols_table_enable_minout(table->scols, true);
	/* All text is tame already, and a label's escapes must stay as they are. */
	scols_table_enable_noencoding(table->scols, true);
	scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_NEVER);
	add_headings(table);
	return table;
}

struct row row_empty(void)
{
	struct row row = {};
	size_t i;

	for (i = 0; i < MAX_COLUMNS; i++)
		row.number[i] = UNKNOWN;
	return row;
}

/* Returns NULL for a value that is not known. */
static const char *cell(char word[WORD_SIZE], const struct table *table, const struct row *row,
			int index)
{
	enum column_type type = table->spec->columns[index].type;

	if (type >= COLUMN_TEXT)
		return row->text[index] && *row->text[index] ? row->text[index] : NULL;
	if (row->number[index] == UNKNOWN)
		return NULL;
	if (type == COLUMN_NS && row->number[index] == FOREVER)
		return table_json || exact ? "-1" : "forever";
	return text_from_quantity(word, row->number[index],
				  table_json || exact ? UNIT_NONE : (enum unit)type);
}

static void set_cell(struct libscols_line *line, size_t place, const char *text)
{
	if (text)
		scols_line_refer_data(line, place, must(strdup(text)));
}

/* The first of the spec's columns heads the details. */
static void add_details(struct table *table, struct libscols_line *head, const struct row *row)
{
	struct libscols_line *line;
	char word[WORD_SIZE];
	const char *text;
	size_t i;

	set_cell(head, 0, cell(word, table, row, 0));
	for (i = 0; i < table->nr_chosen; i++) {
		text = cell(word, table, row, table->chosen[i]);
		if (!text || !table->chosen[i])
			continue;
		line = must(scols_table_new_line(table->scols, head));
		set_cell(line, 0, table->spec->columns[table->chosen[i]].name);
		set_cell(line, 1, text);
	}
}

/* Returns the line, to be the @parent of others. */
struct libscols_line *table_add(struct table *table, struct libscols_line *parent,
				const struct row *row)
{
	struct libscols_line *line = must(scols_table_new_line(table->scols, parent));
	char word[WORD_SIZE];
	size_t i;

	if (table->details)
		add_details(table, line, row);
	else
		for (i = 0; i < table->nr_chosen; i++)
			set_cell(line, i, cell(word, table, row, table->chosen[i]));
	return line;
}

static void table_free(struct table *table)
{
	scols_unref_table(table->scols);
	free(table);
}

/* Frees the table too. */
void table_print(struct table *table)
{
	if (table_json && scols_table_is_empty(table->scols))
		printf("{\n   \"%s\": []\n}\n", table->spec->name);
	else if (scols_print_table(table->scols))
		fail(STATUS_FAILED, "cannot print the table");
	table_free(table);
}

/* Whether the user has chosen the columns or dropped the headings, and so expects one table. */
bool table_is_shaped(void)
{
	return table_output || no_headings;
}

/* Prints the member of the object that the table would be by itself. */
static void print_member(struct table *table)
{
	char *text = NULL, *begin;

	if (scols_table_is_empty(table->scols)) {
		printf("   \"%s\": []", table->spec->name);
	} else if (scols_print_table_to_string(table->scols, &text)) {
		fail(STATUS_FAILED, "cannot print the table");
	} else {
		begin = strchr(text, '"');
		printf("   %.*s", (int)(strrchr(text, ']') + 1 - begin), begin);
	}
	free(text);
	table_free(table);
}

/* Prints them with blank lines between, or as one JSON object. Frees them too. */
void tables_print(struct table * const *tables, size_t count)
{
	size_t i, printed = 0;

	for (i = 0; i < count; i++) {
		if (table_json) {
			fputs(i ? ",\n" : "{\n", stdout);
			print_member(tables[i]);
			continue;
		}
		if (!scols_table_is_empty(tables[i]->scols) && printed++)
			putchar('\n');
		table_print(tables[i]);
	}
	if (table_json)
		puts("\n}");
}
