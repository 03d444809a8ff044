// SPDX-License-Identifier: GPL-2.0
/* path, histogram and evict: steering sessions and their paths. */
#include <stdint.h>

#include "config/applied.h"
#include "config/path.h"
#include "config/peer.h"
#include "kernel/control.h"
#include "util/file.h"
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

/* The caller ends the edit, and frees @live, which has no paths if the session is not open. */
static int begin_saving(struct edit *edit, struct session *live, const char *name)
{
	*live = (struct session){};
	if (edit_begin(edit, CLIENT, SAVE_IF_ASKED))
		return edit->status;
	if (!edit_find(edit, SECTION_SESSION, name))
		return fail(STATUS_NOT_FOUND,
			    "rtrs.conf has no session \"%s\"; \"rtrsctl map\" makes one", name);
	return file_exists(CLIENT->sessions, name) ? session_read_one(live, CLIENT, name) : 0;
}

static const struct path *find_live(const struct session *live, const struct entry *line)
{
	const struct path *path;

	for_each_path(path, live)
		if (path_is(line, path->name))
			return path;
	return NULL;
}

static int connect_line(const struct session *live, const struct entry *line)
{
	char addresses[PATH_NAME_SIZE];

	if (!*live->label || find_live(live, line))
		return STATUS_OK;
	return control_add_path(live, path_addresses(addresses, line), UNKNOWN);
}

/* If the session is open, the path is saved only once it has connected. */
static int add_for_good(const char *name, char **address)
{
	struct peer peer = {};
	struct session live;
	struct edit edit;
	int status;

	if (tos)
		return fail(STATUS_USAGE,
			    "rtrs.conf has one tos for all paths; see \"rtrsctl set --save client.tos=N\"");
	status = begin_saving(&edit, &live, name) ?: peer_read(&peer, address) ?:
		 peer_describe(&peer, &edit, name) ?: edit_check(&edit) ?:
		 connect_line(&live, path_named(edit_find(&edit, SECTION_SESSION, name),
						peer.paths.of[0], NULL));
	session_free(&live);
	names_free(&peer.paths);
	return edit_end(&edit, status);
}

static int add_for_now(char **operands)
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

static int path_add(char **operands)
{
	return edit_saves(SAVE_IF_ASKED) ? add_for_good(operands[0], operands + 1) :
					   add_for_now(operands);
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

/* A line whose host name has no address any more is found as it is written. */
static const struct entry *find_line(const struct section *session, const char *text)
{
	const struct entry *line = NULL;
	char name[PATH_NAME_SIZE];

	if (address_parse_typed(name, text))
		line = section_find(session, "path", name);
	if (line || address_path(name, text))
		return line;
	line = path_find(session, name) ?: path_named(session, name, NULL);
	if (line && path_named(session, name, line)) {
		fail(STATUS_USAGE, "several paths lead to %s; give SOURCE@DESTINATION", text);
		return NULL;
	}
	if (!line)
		fail(STATUS_NOT_FOUND, "session %s has no path \"%s\" in rtrs.conf", session->name,
		     text);
	return line;
}

static int remove_line(struct edit *edit, const struct session *live, const char *name,
		       const char *text)
{
	const struct section *session = edit_find(edit, SECTION_SESSION, name);
	const struct entry *line = find_line(session, text);
	const struct path *path = line ? find_live(live, line) : NULL;

	if (!line)
		return last_failure;
	if (!section_next(session, "path", section_next(session, "path", NULL)))
		return fail(STATUS_FAILED, "that is the only path of %s; add another first", name);
	edit_unset(edit, SECTION_SESSION, name, "path", strdupa(line->value));
	if (edit_check(edit) || !path)
		return edit->status;
	return check_not_last(live, path) ?: control_path(live, path, "remove_path", "1");
}

/* The path need never have come up. */
static int remove_for_good(const char *name, const char *text)
{
	struct session live;
	struct edit edit;
	int status = begin_saving(&edit, &live, name) ?: remove_line(&edit, &live, name, text);

	session_free(&live);
	return edit_end(&edit, status);
}

static int path_remove(char **operands)
{
	if (edit_saves(SAVE_IF_ASKED))
		return remove_for_good(operands[0], operands[1]);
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
	  { add_options, save_options }, NULL, path_add },
	{ "path remove", "SESSION PATH", 2, 2, "remove a path from a client's session",
	  { drop_options, save_options }, NULL, path_remove },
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
