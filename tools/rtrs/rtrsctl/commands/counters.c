// SPDX-License-Identifier: GPL-2.0
/* counters: the error counters of each port, or of a session's paths. */
#include "kernel/port.h"
#include "util/table.h"

enum { COL_NAME, COL_VALUE, COL_SOURCE, COL_ALIAS, COL_MEANING };

static const struct table_spec counters_table = {
	.name = "counters",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "NAME", COLUMN_TREE, "the port or path, or its counter" },
		[COL_VALUE]	= { "VALUE", COLUMN_COUNT, "the count" },
		[COL_SOURCE]	= { "SOURCE", COLUMN_TEXT, "path, port, device or unmeasurable" },
		[COL_ALIAS]	= { "HW_COUNTER", COLUMN_TEXT, "the device's name for it" },
		[COL_MEANING]	= { "MEANING", COLUMN_TEXT, "what is counted" },
		{}
	},
};

static const char *session_name, *nonzero;

static const struct opt counters_options[] = {
	{ 's', "session", "NAME", &session_name, "those of this session's paths" },
	{ 'z', "nonzero", NULL, &nonzero, "only those that have counted something" },
	{}
};

static void add_group(struct table *table, const char *name,
		      const struct reading readings[NR_COUNTERS])
{
	struct row row = row_empty();
	struct libscols_line *group;
	size_t i;

	row.text[COL_NAME] = name;
	group = table_add(table, NULL, &row);
	for (i = 0; i < NR_COUNTERS; i++) {
		row.text[COL_NAME] = counters[i].name;
		row.number[COL_VALUE] = readings[i].value;
		row.text[COL_SOURCE] = readings[i].source;
		row.text[COL_ALIAS] = readings[i].alias;
		row.text[COL_MEANING] = counters[i].meaning;
		if (!nonzero || readings[i].value > 0)
			table_add(table, group, &row);
	}
}

/* A port is named "DEVICE/NUMBER", and "DEVICE" stands for all of its ports. */
static bool port_matches(const struct port *port, const char *name, const char *wanted)
{
	return !wanted || streq(wanted, port->device) || streq(wanted, name);
}

static int add_ports(struct table *table, const struct ports *ports, const char *wanted)
{
	const struct port *port;
	char name[LABEL_SIZE];
	bool found = false;

	for_each_port(port, ports) {
		snprintf(name, sizeof(name), "%s/%lld", port->device, port->number);
		if (!port_matches(port, name, wanted))
			continue;
		add_group(table, name, port->readings);
		found = true;
	}
	if (found)
		return STATUS_OK;
	return fail(STATUS_NOT_FOUND, "there is no RDMA device%s%s", wanted ? " or port " : "",
		    wanted ?: "");
}

static int add_paths(struct table *table, const struct ports *ports)
{
	struct reading readings[NR_COUNTERS];
	const struct path *path;
	struct session session;
	int status = session_read_one(&session, NULL, session_name);
	size_t i;

	if (status)
		return status;
	for_each_path(path, &session) {
		for (i = 0; i < NR_COUNTERS; i++)
			readings[i] = path_reading(path, port_of_path(ports, path), i);
		add_group(table, path->name, readings);
	}
	session_free(&session);
	return STATUS_OK;
}

static int show_counters(char **operands)
{
	struct table *table;
	struct ports ports;
	int status;

	if (session_name && operands[0])
		return fail(STATUS_USAGE, "name a session or a device, not both");
	table = table_new(&counters_table);
	ports = ports_read();
	status = session_name ? add_paths(table, &ports) : add_ports(table, &ports, operands[0]);
	table_print(table);
	free(ports.of);
	return status;
}

const struct command counters_commands[] = {
	{ "counters", "[DEVICE[/PORT]]", 0, 1, "print the RDMA error counters",
	  { counters_options, side_options }, &counters_table, show_counters },
	{}
};
