// SPDX-License-Identifier: GPL-2.0
/* exports: what the server offers, to whom, and how it is used. */
#include "list.h"
#include "survey/survey.h"

enum {
	COL_NAME, COL_DEVICE, COL_ENABLED, COL_GRANTS, COL_ID, COL_UUID, COL_WRITE_THROUGH,
	COL_REFUSALS, COL_STATE, COL_OPENED_BY, COL_MOUNTPOINTS, COL_STATS,
};

static const struct column columns[] = {
	[COL_NAME]	= { "NAME", COLUMN_TEXT, "the name that clients ask for" },
	[COL_DEVICE]	= { "DEVICE", COLUMN_TEXT, "the path of its device" },
	[COL_ENABLED]	= { "ENABLED", COLUMN_COUNT, "1, or 0 while it is paused" },
	[COL_GRANTS]	= { "GRANTS", COLUMN_TEXT, "CLIENT=ACCESS, with commas between them" },
	[COL_ID]	= { "ID", COLUMN_TEXT, "the identity that it has been given" },
	[COL_UUID]	= { "UUID", COLUMN_TEXT, "the device's identity, as last seen" },
	[COL_WRITE_THROUGH] = { "WRITE_THROUGH", COLUMN_COUNT, "1 if every write is made durable" },
	[COL_REFUSALS]	= { "REFUSALS", COLUMN_COUNT, "refused opens and requests" },
	[COL_STATE]	= { "STATE", COLUMN_TEXT, "open, idle, paused, no_device or missing" },
	[COL_OPENED_BY]	= { "OPENED_BY", COLUMN_TEXT, "SESSION=MODE, for each that has it open" },
	[COL_MOUNTPOINTS] = { "MOUNTPOINTS", COLUMN_TEXT, "where the server has it mounted" },
	/* The kernel has these under the same names. */
	[COL_STATS]	= { "CLIENTS", COLUMN_COUNT, "sessions that have it open" },
	{ "OPENS", COLUMN_COUNT, "times that it was opened" },
	{ "READS", COLUMN_COUNT, "read requests" },
	{ "READ_BYTES", COLUMN_BYTES, "their data" },
	{ "WRITES", COLUMN_COUNT, "write requests" },
	{ "WRITE_BYTES", COLUMN_BYTES, "their data" },
	{ "FLUSHES", COLUMN_COUNT, "flush requests" },
	{ "DISCARDS", COLUMN_COUNT, "discard requests" },
	{ "ERRORS", COLUMN_COUNT, "requests that the device failed" },
	{}
};

static const struct table_spec exports_table = {
	.name		= "exports",
	.columns	= columns,
	.defaults	= "NAME,DEVICE,STATE,OPENED_BY,READS,WRITES,ERRORS,REFUSALS,GRANTS",
};

/* A session's label has no space, but may have a comma. */
static char *openers_text(const struct exports *exports, const struct export *export)
{
	const struct opener *opener;
	struct names words = {};
	char *text;

	for_each_of(opener, &exports->openers)
		if (streq(opener->name, export->name))
			*APPEND(words.of, words.count) =
				format("%s=%s", opener->session, opener->mode);
	text = names_join(&words, " ");
	names_free(&words);
	return text;
}

static void add_export(struct table *table, const struct exports *exports,
		       const struct export *export)
{
	char *places = names_join(&export->uses.mounts.places, " ");
	char *openers = openers_text(exports, export);
	struct row row = row_empty();
	size_t i;

	row.text[COL_NAME] = export->name;
	row.text[COL_DEVICE] = export->device;
	row.text[COL_GRANTS] = export->grants;
	row.text[COL_ID] = export->id;
	row.text[COL_UUID] = export->uuid;
	row.text[COL_STATE] = export->state;
	row.text[COL_OPENED_BY] = openers;
	row.text[COL_MOUNTPOINTS] = places;
	row.number[COL_ENABLED] = export->enabled;
	row.number[COL_WRITE_THROUGH] = export->write_through;
	row.number[COL_REFUSALS] = tally_of(&export->refusals, NULL);
	for (i = COL_STATS; columns[i].name; i++)
		row.number[i] = tally_of(&export->stats, columns[i].name);
	table_add(table, NULL, &row);
	free(places);
	free(openers);
}

struct table *exports_table_of(const struct exports *exports)
{
	struct table *table = table_new(&exports_table);
	const struct export *export;

	for_each_of(export, exports)
		add_export(table, exports, export);
	return table;
}

static int list_exports(char **names)
{
	struct table *table = *names ? table_new(&exports_table) : NULL;
	const struct export *export;
	struct survey survey;

	SERVER->chosen = "";
	survey = survey_take(NULL);
	for (; *names; names++) {
		export = survey_export(&survey, *names);
		if (export)
			add_export(table, &survey.exports, export);
		else
			fail(STATUS_NOT_FOUND, "there is no export \"%s\"", *names);
	}
	table_print(table ?: exports_table_of(&survey.exports));
	survey_free(&survey);
	return last_failure;
}

const struct command exports_commands[] = {
	{ "exports", "[EXPORT...]", 0, ANY_NUMBER, "list the server's exports, and their use",
	  {}, &exports_table, list_exports },
	{}
};
