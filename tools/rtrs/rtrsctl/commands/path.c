// SPDX-License-Identifier: GPL-2.0
/* path, histogram and evict: steering sessions and their paths. */
#include <stdint.h>

#include "config/applied.h"
#include "kernel/control.h"
#include "util/interface.h"

static const char *tos, *force;

static const struct opt add_options[] = {
	{ 't', "tos", "N", &tos, "its type of service, 0 to 255" },
	{}
};

static const struct opt drop_options[] = {
	{ 'f', "force", NULL, &force, "even if it is a client's last path that is up" },
	{}
};

/* The kernel gives a new path the session's port, and does not show which that is. */
static int check_port(const struct session *session, int port)
{
	const struct section *section;
	struct config config;
	int status = applied_read(&config, CLIENT);

	section = config_find(&config, SECTION_SESSION, session->label);
	if (!section)
		note("the path gets the port that %s was opened with", session->label);
	else if (atoi(section_value(section, "port")) != port)
		status = fail(STATUS_USAGE, "all paths of %s have port %s", session->label,
			      section_value(section, "port"));
	config_free(&config);
	return status;
}

static int path_add(char **operands)
{
	long long value = tos ? option_value("tos", tos, UNIT_NONE, 0, UINT8_MAX) : UNKNOWN;
	char name[PATH_NAME_SIZE];
	struct session session;
	int status = session_read_one(&session, CLIENT, operands[0]);

	if (status)
		return status;
	if (address_port(operands[1]) > 0)
		status = check_port(&session, address_port(operands[1]));
	if (address_parse_typed(name, operands[1]))
		interface_note_shared_subnet(name);
	status = status ?: control_add_path(&session, operands[1], value);
	session_free(&session);
	return status;
}

/* Requests do not wait for a last path that was given up, nor on v2.0 for its reconnect. */
static int check_not_last(const struct session *session, const struct path *path)
{
	if (force || session->side != CLIENT || !path->stats[STAT_UP] ||
	    session->stats[STAT_UP] > 1)
		return STATUS_OK;
	return fail(STATUS_FAILED, "I/O may fail: no other path of %s is up; --force does it",
		    session->label);
}

static int act_on_path(const struct side *side, char **operands, const char *file)
{
	const struct path *path;
	struct session session;
	int status = session_read_one(&session, side, operands[0]);

	if (status)
		return status;
	status = control_find_path(&session, operands[1], &path) ?:
		 check_not_last(&session, path) ?: control_path(&session, path, file, "1");
	session_free(&session);
	return status;
}

static int path_remove(char **operands)
{
	return act_on_path(CLIENT, operands, "remove_path");
}

static int path_disconnect(char **operands)
{
	return act_on_path(NULL, operands, "disconnect");
}

static int path_reconnect(char **operands)
{
	return act_on_path(CLIENT, operands, "reconnect");
}

static int histogram(char **operands)
{
	bool on = !strcasecmp(operands[1], "on");
	const struct path *path;
	struct session session;
	int status;

	if (!on && strcasecmp(operands[1], "off"))
		return fail(STATUS_USAGE, "expected on or off, not \"%s\"", operands[1]);
	status = session_read_one(&session, NULL, operands[0]);
	if (status)
		return status;
	for_each_path(path, &session)
		status = status ?: control_path(&session, path, "stats/latency_histogram_enable",
						on ? "1" : "0");
	session_free(&session);
	return status;
}

static int evict(char **operands)
{
	struct session session;
	int status = session_read_one(&session, SERVER, operands[0]);

	if (status)
		return status;
	status = control_evict(&session);
	session_free(&session);
	return status;
}

const struct command path_commands[] = {
	{ "path add", "SESSION [SOURCE@]DESTINATION", 2, 2, "add a path to a client's session",
	  { add_options }, NULL, path_add },
	{ "path remove", "SESSION PATH", 2, 2, "remove a path from a client's session",
	  { drop_options }, NULL, path_remove },
	{ "path disconnect", "SESSION PATH", 2, 2, "drop a path; a client's then stays down",
	  { drop_options, side_options }, NULL, path_disconnect },
	{ "path reconnect", "SESSION PATH", 2, 2, "connect a client's path anew",
	  { drop_options }, NULL, path_reconnect },
	{ "histogram", "SESSION on|off", 2, 2, "switch a session's latency histograms",
	  { side_options }, NULL, histogram },
	{ "evict", "SESSION", 1, 1, "end a session at the server, with no resume",
	  {}, NULL, evict },
	{}
};
