// SPDX-License-Identifier: GPL-2.0
/* doctor: what is wrong or was, and what to try. */
#include <limits.h>

#include "doctor/advice.h"
#include "doctor/examine.h"
#include "kernel/installed.h"
#include "util/table.h"

#define LINE_WIDTH	79
#define INDENT		"    "
#define HEADING_WIDTH	7

enum {
	COL_WHEN, COL_CAUSE, COL_SIDE, COL_SESSION, COL_PATH, COL_DISK, COL_FIRST, COL_LAST,
	COL_REASON, COL_DETAIL, COL_PROBLEM, COL_ADVICE, COL_EXPORT, COL_COMMANDS,
};

static const struct table_spec findings_table = {
	.name = "findings",
	.columns = (const struct column[]) {
		[COL_WHEN]	= { "WHEN", COLUMN_TEXT, "now, or earlier" },
		[COL_CAUSE]	= { "CAUSE", COLUMN_TEXT, "its name" },
		[COL_SIDE]	= { "SIDE", COLUMN_TEXT, "client or server" },
		[COL_SESSION]	= { "SESSION", COLUMN_TEXT, "the session, if it is about one" },
		[COL_PATH]	= { "PATH", COLUMN_TEXT, "the path, likewise" },
		[COL_DISK]	= { "DISK", COLUMN_TEXT, "the disk, likewise" },
		[COL_FIRST]	= { "FIRST", COLUMN_TEXT, "when it was first seen" },
		[COL_LAST]	= { "LAST", COLUMN_TEXT, "when it was last seen" },
		[COL_REASON]	= { "REASON", COLUMN_TEXT, "the kernel's name for it, at first" },
		[COL_DETAIL]	= { "DETAIL", COLUMN_TEXT, "what was seen then" },
		[COL_PROBLEM]	= { "PROBLEM", COLUMN_TEXT, "what is wrong" },
		[COL_ADVICE]	= { "ADVICE", COLUMN_TEXT, "what to try" },
		[COL_EXPORT]	= { "EXPORT", COLUMN_TEXT, "the export, if it is about one" },
		[COL_COMMANDS]	= { "COMMANDS", COLUMN_TEXT, "what to run, and on which machine" },
		{}
	},
};

static const char *since = "1d", *interval, *record;

static const struct opt doctor_options[] = {
	{ 's', "since", "TIME", &since, "how far to look back (default 1d); 0 for not at all" },
	{ 'i', "interval", "TIME", &interval, "between its two looks (default 1s, or 6s)" },
	{ 'r', "record", NULL, &record, "print nothing, but remember what is wrong now" },
	{}
};

static const char *when(const struct finding *finding)
{
	return finding->present ? "now" : "earlier";
}

static void print_paragraph(const char *heading, const char *text)
{
	int margin = printf(INDENT "%-*s", *heading ? HEADING_WIDTH : 0, heading);
	int column = margin, length;

	for (; *text; text += length + !!text[length]) {
		length = strcspn(text, " ");
		if (column > margin && column + 1 + length > LINE_WIDTH)
			column = printf("\n%*s", margin, "") - 1;
		column += printf("%s%.*s", column > margin ? " " : "", length, text);
	}
	putchar('\n');
}

static void print_evidence(const char *heading, const struct drop *evidence)
{
	char time[WORD_SIZE];
	char *text = format("%s %s: %s", text_from_time(time, evidence->time), evidence->reason,
			    evidence->detail);

	print_paragraph(heading, text);
	free(text);
}

/* A finding that has the cause of the one before it, which may be NULL, does not explain it. */
static void print_finding(const struct finding *finding, const struct finding *previous,
			  const struct names *commands)
{
	bool again = previous && previous->cause == finding->cause;
	const struct drop *first = &finding->first, *last = &finding->last;
	bool once = first->time == last->time;
	size_t i;

	printf("%s: %s: %s", when(finding), finding->cause->name, finding->side->name);
	if (*first->session)
		printf(", session %s", first->session);
	if (*first->path)
		printf(", path %s", first->path);
	if (*first->disk)
		printf(", disk %s", first->disk);
	if (*first->export)
		printf(", export %s", first->export);
	putchar('\n');

	if (!again)
		print_paragraph("", finding->cause->problem);
	print_evidence(once ? "Seen:" : "First:", first);
	if (!once)
		print_evidence("Last:", last);
	print_paragraph("Try:", again ? "As above." : finding->cause->advice);
	/* A command stays on one line, so that it can be pasted. */
	for (i = 0; i < commands->count; i++)
		printf(INDENT "%*s%s\n", HEADING_WIDTH, "", commands->of[i]);
}

static void add_finding(struct table *table, const struct finding *finding,
			const struct names *commands)
{
	char first[WORD_SIZE], last[WORD_SIZE];
	char *lines = names_join(commands, table_json ? "\n" : "; ");
	struct row row = { .text = {
		[COL_WHEN]	= when(finding),
		[COL_CAUSE]	= finding->cause->name,
		[COL_SIDE]	= finding->side->name,
		[COL_SESSION]	= finding->first.session,
		[COL_PATH]	= finding->first.path,
		[COL_DISK]	= finding->first.disk,
		[COL_FIRST]	= text_from_time(first, finding->first.time),
		[COL_LAST]	= text_from_time(last, finding->last.time),
		[COL_REASON]	= finding->first.reason,
		[COL_DETAIL]	= finding->first.detail,
		[COL_PROBLEM]	= finding->cause->problem,
		[COL_ADVICE]	= finding->cause->advice,
		[COL_EXPORT]	= finding->first.export,
		[COL_COMMANDS]	= lines,
	} };

	table_add(table, NULL, &row);
	free(lines);
}

static int report(const struct findings *findings, const struct survey *survey)
{
	struct table *table = table_json || table_output ? table_new(&findings_table) : NULL;
	const struct finding *finding, *previous = NULL;
	struct names commands;

	for_each_finding(finding, findings) {
		commands = advice_commands(finding, survey);
		if (!table && previous)
			putchar('\n');
		if (table)
			add_finding(table, finding, &commands);
		else
			print_finding(finding, previous, &commands);
		names_free(&commands);
		previous = finding;
	}
	if (table)
		table_print(table);
	return findings->count ? STATUS_FAULTS : STATUS_OK;
}

/* Returns the second sample. The kernel's own records need no recording. */
static struct sample examine(struct findings *findings, long long wait)
{
	struct sample before = sample_take(), now;

	sleep_ns(wait == UNKNOWN ? sample_interval(&before) : wait);
	now = sample_take();
	examine_present(findings, &before, &now);
	if (!record)
		examine_records(findings, &now.survey);
	findings_recall(findings);
	findings_sort(findings);
	sample_free(&before);
	return now;
}

static bool any_present(const struct findings *findings)
{
	return findings->count && findings->of->present;
}

static int not_loaded(void)
{
	struct names lacking = kernels_lacking(CLIENT);

	if (lacking.count && kernels_installed_for())
		note("Linux %s lacks the modules; see no_modules in rtrsctl(8)", lacking.of[0]);
	names_free(&lacking);
	return fail(STATUS_NOT_FOUND, "RTRS is not loaded, as client or as server");
}

static int doctor(char **operands)
{
	long long back = option_value("since", since, UNIT_NS, 0, 3650 * 86400 * NS_PER_SEC);
	long long wait = interval ? option_value("interval", interval, UNIT_NS, 0,
						 3600 * NS_PER_SEC) : UNKNOWN;
	struct findings findings = { .since = back ? time(NULL) - back / NS_PER_SEC : LONG_MAX };
	struct sample now = examine(&findings, wait);
	int status;

	if (record)
		status = findings_record(&findings);
	else if (side_loaded(CLIENT) || side_loaded(SERVER) || any_present(&findings))
		status = report(&findings, &now.survey);
	else
		status = not_loaded();
	sample_free(&now);
	free(findings.of);
	return status;
}

const struct command doctor_commands[] = {
	{ "doctor", "", 0, 0, "say what is wrong or was, and what to try",
	  { doctor_options, side_options }, &findings_table, doctor },
	{}
};
