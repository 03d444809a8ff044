// SPDX-License-Identifier: GPL-2.0
/* list and show: the tree of sessions and paths, and what they carry. */
#include <assert.h>

#include "list.h"
#include "survey/survey.h"

enum {
	COL_NAME, COL_SIDE, COL_SESSION, COL_STATE, COL_PROTOCOL, COL_POLICY, COL_PEER,
	COL_IDENTITY, COL_KEY, COL_DEVICE, COL_ERROR_TIME, COL_ERROR, COL_ERROR_DETAIL,
	COL_OUTAGE_TIME, COL_OUTAGE, COL_STATS, COL_DRAINED_BY = COL_STATS + NR_STATS, NR_COLUMNS
};

#define STAT(id) (COL_STATS + STAT_##id)

static const struct column columns[NR_COLUMNS + 1] = {
	[COL_NAME]	= { "NAME", COLUMN_TREE, "the session's name, or the path's addresses" },
	[COL_SIDE]	= { "SIDE", COLUMN_TEXT, "client or server" },
	[COL_SESSION]	= { "SESSION", COLUMN_TEXT, "the session that a path belongs to" },
	[COL_STATE]	= { "STATE", COLUMN_TEXT, "up, down, missing, drained, or one between" },
	[COL_PROTOCOL]	= { "PROTOCOL", COLUMN_TEXT, "the wire protocol" },
	[COL_POLICY]	= { "POLICY", COLUMN_TEXT, "how requests choose a path" },
	[COL_PEER]	= { "PEER", COLUMN_TEXT, "the peer's host name" },
	[COL_IDENTITY]	= { "IDENTITY", COLUMN_TEXT, "who the client has proved to be" },
	[COL_KEY]	= { "KEY", COLUMN_TEXT, "the key that the path authenticated with" },
	[COL_DEVICE]	= { "DEVICE", COLUMN_TEXT, "the local RDMA device" },
	[COL_ERROR_TIME] = { "ERROR_TIME", COLUMN_TEXT, "when the path last dropped or failed" },
	[COL_ERROR]	= { "LAST_ERROR", COLUMN_TEXT, "the reason for that" },
	[COL_ERROR_DETAIL] = { "ERROR_DETAIL", COLUMN_TEXT, "its detail" },
	[COL_OUTAGE_TIME] = { "OUTAGE_TIME", COLUMN_TEXT, "when it was last lost while it was up" },
	[COL_OUTAGE]	= { "LAST_OUTAGE", COLUMN_TEXT, "the reason for that" },
	[STAT(READS)]	= { "READS", COLUMN_COUNT, "read requests" },
	[STAT(READ_BYTES)] = { "READ_BYTES", COLUMN_BYTES, "their data and user messages" },
	[STAT(WRITES)]	= { "WRITES", COLUMN_COUNT, "write requests" },
	[STAT(WRITE_BYTES)] = { "WRITE_BYTES", COLUMN_BYTES, "their data and user messages" },
	[STAT(IN_FLIGHT)] = { "INFLIGHT", COLUMN_COUNT, "requests in flight" },
	[STAT(FAILOVERS)] = { "FAILOVERS", COLUMN_COUNT, "requests taken over from another path" },
	[STAT(RECONNECTS)] = { "RECONNECTS", COLUMN_COUNT, "reconnects that succeeded" },
	[STAT(FAILED_RECONNECTS)] = { "FAILED_RECONNECTS", COLUMN_COUNT, "those that did not" },
	[STAT(DROPS)]	= { "DROPS", COLUMN_COUNT, "drops and failed attempts" },
	[STAT(ERRORS)]	= { "ERRORS", COLUMN_COUNT, "RDMA errors, other than flushes" },
	[STAT(UP)]	= { "UP", COLUMN_COUNT, "paths that are up" },
	[STAT(PORT)]	= { "PORT", COLUMN_COUNT, "the local device's port" },
	[STAT(TOS)]	= { "TOS", COLUMN_COUNT, "the type of service" },
	[STAT(ROUND_TRIP_NS)] = { "RTT", COLUMN_NS, "the round trip of the latest heartbeat" },
	[STAT(SMOOTHED_NS)] = { "SRTT", COLUMN_NS, "the mean of recent round trips" },
	[STAT(OLDEST_NS)] = { "OLDEST", COLUMN_NS, "the age of the oldest request" },
	[STAT(POOL_BYTES)] = { "POOL", COLUMN_BYTES, "the server's buffers for the session" },
	[STAT(STALE)]	= { "STALE", COLUMN_COUNT, "late copies of requests, discarded" },
	[STAT(REPEATED)] = { "REPEATED", COLUMN_COUNT, "resends that had arrived before" },
	[STAT(CONNECTIONS)] = { "CONNECTIONS", COLUMN_COUNT, "connections that are open" },
	[STAT(PRIORITY)] = { "PRIORITY", COLUMN_COUNT, "working paths with the lowest carry I/O" },
	[STAT(WANTED)]	= { "WANTED", COLUMN_COUNT, "a client's paths that should be up" },
	[COL_DRAINED_BY] = { "DRAINED_BY", COLUMN_TEXT, "the side that keeps the path down" },
};

static_assert(NR_COLUMNS <= MAX_COLUMNS, "a row must hold every column");

static const struct table_spec list_table = {
	.name		= "sessions",
	.columns	= columns,
	.defaults	=
		"NAME,SIDE,STATE,PROTOCOL,DEVICE,RTT,READS,WRITES,INFLIGHT,LAST_ERROR,CONNECTIONS,PRIORITY",
};

static const struct table_spec show_table = {
	.name		= "sessions",
	.columns	= columns,
	.layout		= TABLE_DETAILS,
};

static struct row row_of(const struct session *session, const char *name, const char *state,
			 const long long stats[NR_STATS])
{
	struct row row = row_empty();

	row.text[COL_NAME] = name;
	row.text[COL_SIDE] = session->side->name;
	row.text[COL_STATE] = state;
	memcpy(&row.number[COL_STATS], stats, NR_STATS * sizeof(*stats));
	return row;
}

static void add_path(struct table *table, struct libscols_line *parent,
		     const struct session *session, const struct path *path)
{
	struct row row = row_of(session, path->name, path->state, path->stats);
	const struct drop *error = &path->last_error, *outage = &path->last_outage;
	char time[WORD_SIZE], lost[WORD_SIZE];

	row.text[COL_SESSION] = session->label;
	row.text[COL_KEY] = path->key;
	row.text[COL_DRAINED_BY] = path->drained_by ? path->drained_by->name : NULL;
	row.text[COL_DEVICE] = path->device;
	row.text[COL_ERROR_TIME] = error->time ? text_from_time(time, error->time) : NULL;
	row.text[COL_ERROR] = error->reason;
	row.text[COL_ERROR_DETAIL] = error->detail;
	row.text[COL_OUTAGE_TIME] = outage->time ? text_from_time(lost, outage->time) : NULL;
	row.text[COL_OUTAGE] = outage->reason;
	table_add(table, parent, &row);
}

static void add_session(struct table *table, const struct session *session)
{
	struct row row = row_of(session, session->label, session->state, session->stats);
	struct libscols_line *line;
	const struct path *path;

	row.text[COL_PROTOCOL] = session->protocol;
	row.text[COL_POLICY] = session->policy;
	row.text[COL_PEER] = session->peer;
	row.text[COL_IDENTITY] = session->identity;
	line = table_add(table, NULL, &row);
	for_each_path(path, session)
		add_path(table, line, session, path);
}

static int print_sessions(const struct table_spec *spec, char **names)
{
	struct table *table = table_new(spec);
	struct survey survey = survey_take(names);
	int status = sessions_check(&survey.sessions, names);
	const struct session *session;

	for_each_session(session, &survey.sessions)
		add_session(table, session);
	if (spec == &list_table && !table_is_shaped()) {
		struct table *all[] = {
			table, disks_table_of(&survey.disks), exports_table_of(&survey.exports),
		};

		tables_print(all, ARRAY_SIZE(all));
	} else {
		table_print(table);
	}
	survey_free(&survey);
	return status;
}

static int list(char **names)
{
	return print_sessions(&list_table, names);
}

static int show(char **names)
{
	return print_sessions(&show_table, names);
}

const struct command list_commands[] = {
	{ "list", "[SESSION...]", 0, ANY_NUMBER, "list sessions, paths, disks and exports",
	  { side_options }, &list_table, list },
	{ "show", "[SESSION...]", 0, ANY_NUMBER, "show all that is known of sessions and paths",
	  { side_options }, &show_table, show },
	{}
};
