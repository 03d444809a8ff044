// SPDX-License-Identifier: GPL-2.0
/* top: what each path, disk and export is doing now. */
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "survey/survey.h"
#include "util/table.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum {
	COL_NAME, COL_SIDE, COL_STATE, COL_READ_IOPS, COL_READ_RATE, COL_WRITE_IOPS,
	COL_WRITE_RATE, COL_IN_FLIGHT, COL_P50, COL_P99, COL_RTT, COL_DROPS, COL_ERRORS,
};

#define RATE_COLUMNS								\
	[COL_READ_IOPS]	= { "R_IOPS", COLUMN_COUNT, "reads a second" },		\
	[COL_READ_RATE]	= { "R_RATE", COLUMN_BYTES, "bytes read a second" },	\
	[COL_WRITE_IOPS] = { "W_IOPS", COLUMN_COUNT, "writes a second" },	\
	[COL_WRITE_RATE] = { "W_RATE", COLUMN_BYTES, "bytes written a second" }

static const struct table_spec top_table = {
	.name = "sessions",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "NAME", COLUMN_TREE, "the session, or the path" },
		[COL_SIDE]	= { "SIDE", COLUMN_TEXT, "client or server" },
		[COL_STATE]	= { "STATE", COLUMN_TEXT, "up, down, missing, or a state between" },
		RATE_COLUMNS,
		[COL_IN_FLIGHT]	= { "INFLIGHT", COLUMN_COUNT, "requests in flight" },
		[COL_P50]	= { "P50", COLUMN_NS, "half took less; needs the histogram on" },
		[COL_P99]	= { "P99", COLUMN_NS, "99% took less, likewise" },
		[COL_RTT]	= { "RTT", COLUMN_NS, "the round trip of the latest heartbeat" },
		[COL_DROPS]	= { "DROPS", COLUMN_COUNT, "drops and failed attempts, in all" },
		[COL_ERRORS]	= { "ERRORS", COLUMN_COUNT, "RDMA errors, in all" },
		{}
	},
};

/* The tables of disks and of exports have the same rates in the same places. */
enum { COL_DEVICE = COL_SIDE, COL_EXPORT_ERRORS = COL_IN_FLIGHT };

static const struct table_spec disks_table = {
	.name = "disks",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "DISK", COLUMN_TEXT, NULL },
		[COL_DEVICE]	= { "DEVICE", COLUMN_TEXT, NULL },
		[COL_STATE]	= { "STATE", COLUMN_TEXT, NULL },
		RATE_COLUMNS,
		[COL_IN_FLIGHT]	= { "INFLIGHT", COLUMN_COUNT, NULL },
		{}
	},
};

static const struct table_spec exports_table = {
	.name = "exports",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "EXPORT", COLUMN_TEXT, NULL },
		[COL_DEVICE]	= { "DEVICE", COLUMN_TEXT, NULL },
		[COL_STATE]	= { "STATE", COLUMN_TEXT, NULL },
		RATE_COLUMNS,
		[COL_EXPORT_ERRORS] = { "ERRORS", COLUMN_COUNT, NULL },
		{}
	},
};

static const char *delay = "1s", *iterations;

static const struct opt top_options[] = {
	{ 'd', "delay", "TIME", &delay, "between two updates (default 1s)" },
	{ 'c', "count", "N", &iterations, "stop after N updates" },
	{}
};

/* A count that has fallen was reset, or is of a new path with the same name. */
static long long rise(long long now, long long before)
{
	return now < before ? now : now - before;
}

static long long percentile(const struct path *path, const struct path *before, int percent)
{
	long long risen[HISTOGRAM_BUCKETS], total = 0, below = 0;
	int i;

	if (!path->has_histogram || !before->has_histogram)
		return UNKNOWN;
	for (i = 0; i < HISTOGRAM_BUCKETS; i++) {
		risen[i] = rise(path->histogram[i], before->histogram[i]);
		total += risen[i];
	}
	for (i = 0; total && i < HISTOGRAM_BUCKETS; i++) {
		below += risen[i];
		if (below * 100 >= total * percent)
			return NS_PER_US << i;
	}
	return UNKNOWN;
}

static struct row row_of(const char *name, const char *state, const long long stats[NR_STATS])
{
	struct row row = row_empty();

	row.text[COL_NAME] = name;
	row.text[COL_STATE] = state;
	row.number[COL_IN_FLIGHT] = stats[STAT_IN_FLIGHT];
	row.number[COL_RTT] = stats[STAT_ROUND_TRIP_NS];
	row.number[COL_DROPS] = stats[STAT_DROPS];
	row.number[COL_ERRORS] = stats[STAT_ERRORS];
	return row;
}

/* Adds rates to a row. The counts and the columns are both in the order of a path's stats. */
static void add_rates(struct row *row, const long long *counts, const long long *before,
		      double seconds)
{
	int id;

	for (id = STAT_READS; id <= STAT_WRITE_BYTES && counts[id] != UNKNOWN; id++)
		add_known(&row->number[COL_READ_IOPS + id],
			  rise(counts[id], MAX(before[id], 0)) / seconds + 0.5);
}

static const struct path *earlier(const struct session *before, const struct path *path)
{
	static const struct path unborn;

	return session_path(before, path->name) ?: &unborn;
}

static void add_session(struct table *table, const struct session *session,
			const struct session *before, double seconds)
{
	struct row row = row_of(session->label, session->state, session->stats);
	struct libscols_line *line;
	const struct path *path;

	row.text[COL_SIDE] = session->side->name;
	for_each_path(path, session)
		add_rates(&row, path->stats, earlier(before, path)->stats, seconds);
	line = table_add(table, NULL, &row);

	for_each_path(path, session) {
		row = row_of(path->name, path->state, path->stats);
		add_rates(&row, path->stats, earlier(before, path)->stats, seconds);
		row.number[COL_P50] = percentile(path, earlier(before, path), 50);
		row.number[COL_P99] = percentile(path, earlier(before, path), 99);
		table_add(table, line, &row);
	}
}

static struct table *disks_of(const struct survey *now, const struct survey *before, double seconds)
{
	struct table *table = table_new(&disks_table);
	const struct disk *disk, *old;
	struct row row;

	for_each_of(disk, &now->disks) {
		old = survey_disk(before, disk->session, disk->export);
		row = row_empty();
		row.text[COL_NAME] = disk_title(disk);
		row.text[COL_DEVICE] = disk->device;
		row.text[COL_STATE] = disk->state;
		if (old && *disk->device) {
			add_rates(&row, disk->traffic, old->traffic, seconds);
			row.number[COL_IN_FLIGHT] = disk->traffic[STAT_IN_FLIGHT];
		}
		table_add(table, NULL, &row);
	}
	return table;
}

static const long long *traffic_of(long long counts[NR_STATS], const struct export *export)
{
	counts[STAT_READS] = tally_of(&export->stats, "reads");
	counts[STAT_READ_BYTES] = tally_of(&export->stats, "read_bytes");
	counts[STAT_WRITES] = tally_of(&export->stats, "writes");
	counts[STAT_WRITE_BYTES] = tally_of(&export->stats, "write_bytes");
	return counts;
}

static struct table *exports_of(const struct survey *now, const struct survey *before,
				double seconds)
{
	struct table *table = table_new(&exports_table);
	long long counts[NR_STATS], old_counts[NR_STATS];
	const struct export *export, *old;
	struct row row;

	for_each_of(export, &now->exports) {
		old = survey_export(before, export->name);
		row = row_empty();
		row.text[COL_NAME] = export->name;
		row.text[COL_DEVICE] = export->device;
		row.text[COL_STATE] = export->state;
		row.number[COL_EXPORT_ERRORS] = tally_of(&export->stats, "errors");
		if (old)
			add_rates(&row, traffic_of(counts, export), traffic_of(old_counts, old),
				  seconds);
		table_add(table, NULL, &row);
	}
	return table;
}

/* Waits, prints what has happened since @before was taken at @then, and replaces both. */
static void update(char **names, long long wait, struct survey *before, long long *then)
{
	struct table *table = table_new(&top_table);
	const struct session *session;
	struct survey survey;
	double seconds;
	long long now;

	sleep_ns(wait);
	now = now_ns();
	seconds = (double)(now - *then) / NS_PER_SEC;
	survey = survey_take(names);
	for_each_session(session, &survey.sessions)
		add_session(table, session,
			    sessions_find(&before->sessions, session->side, session->label),
			    seconds);

	if (isatty(STDOUT_FILENO) && !table_json && !iterations)
		fputs(CLEAR_SCREEN, stdout);
	if (table_is_shaped()) {
		table_print(table);
	} else {
		struct table *all[] = {
			table,
			disks_of(&survey, before, seconds),
			exports_of(&survey, before, seconds),
		};

		tables_print(all, ARRAY_SIZE(all));
	}
	survey_free(before);
	*before = survey;
	*then = now;
}

static int top(char **names)
{
	long long wait = option_value("delay", delay, UNIT_NS, 10 * NS_PER_MS, 3600 * NS_PER_SEC);
	long long left = iterations ? option_value("count", iterations, UNIT_NONE, 1, INT_MAX) :
				      LLONG_MAX;
	long long then = now_ns();
	struct survey survey = survey_take(names);
	int status = sessions_check(&survey.sessions, names);

	while (!status && left-- && !fflush(stdout))
		update(names, wait, &survey, &then);
	survey_free(&survey);
	return status;
}

const struct command top_commands[] = {
	{ "top", "[SESSION...]", 0, ANY_NUMBER, "watch the rates of paths, disks and exports",
	  { top_options, side_options }, &top_table, top },
	{}
};
