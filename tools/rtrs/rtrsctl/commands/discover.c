// SPDX-License-Identifier: GPL-2.0
/* discover: the exports that a server lets this client open, and the paths that lead there. */
#include <ctype.h>
#include <signal.h>
#include <unistd.h>

#include "config/applied.h"
#include "config/path.h"
#include "config/secret.h"
#include "kernel/discover.h"
#include "kernel/keyring.h"
#include "kernel/module.h"
#include "kernel/setting.h"
#include "util/process.h"
#include "util/table.h"

enum { COL_EXPORT, COL_ACCESS };

static const struct table_spec exports_table = {
	.name = "exports",
	.columns = (const struct column[]) {
		[COL_EXPORT]	= { "EXPORT", COLUMN_TEXT, "the name to map it by" },
		[COL_ACCESS]	= { "ACCESS", COLUMN_TEXT, "read, write or shared" },
		{}
	},
};

static const struct table_spec paths_table = {
	.name = "paths",
	.columns = (const struct column[]) {
		{ "PATH", COLUMN_TEXT, "as rtrs.conf takes it" },
		{}
	},
};

static const char *paths, *key_file, *session_name;

static const struct opt discover_options[] = {
	{ 'p', "paths", NULL, &paths, "list the paths to the server instead" },
	{ 'k', "key", "FILE", &key_file, "what \"key print\" gave on the server; - to read it" },
	{ 's', "session", "NAME", &session_name, "ask under this session name" },
	{}
};

/* Whom to ask. A session that is open keeps its own paths and port. */
struct target {
	char session[NAME_MAX + 1];
	char path[PATH_NAME_SIZE];
	char port[WORD_SIZE];
};

static bool leads_to(const struct section *session, const struct target *target)
{
	char addresses[PATH_NAME_SIZE];
	const struct entry *path;

	if (*target->port && !streq(target->port, section_value(session, "port")))
		return false;
	for_each_value(path, session, "path")
		if (path_is(path, address_destination(target->path)) ||
		    streq(address_destination(path_addresses(addresses, path)),
			  address_destination(target->path)))
			return true;
	return false;
}

/* A server takes a session's name from only one machine at a time. */
static void name_after_host(struct target *target)
{
	char host[HOST_NAME_MAX + 1] = "", *c;

	gethostname(host, sizeof(host) - 1);
	for (c = host; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '-';
	snprintf(target->session, sizeof(target->session), "discover-%s", host);
}

/* A server that rtrs.conf knows is asked under that session's name, and so with its key. */
static int aim_at_address(struct target *target, const struct config *config, const char *text)
{
	const struct section *session;
	int status = address_path(target->path, text);

	if (status)
		return status;
	if (address_port(text))
		snprintf(target->port, sizeof(target->port), "%d", address_port(text));
	if (session_name && !text_is_name(session_name, SESSION_PUNCTUATION))
		return fail(STATUS_USAGE, "--session takes 1 to %d letters, digits and %s",
			    MAX_NAME, SESSION_PUNCTUATION);
	SET_TEXT(target->session, session_name ?: "");
	for_each_of_kind(session, config, SECTION_SESSION) {
		if (!*target->session && !key_file && leads_to(session, target)) {
			SET_TEXT(target->session, session->name);
			SET_TEXT(target->port, section_value(session, "port"));
			return STATUS_OK;
		}
	}
	if (!*target->session)
		name_after_host(target);
	if (!file_exists(CLIENT->sessions, target->session))
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "the session %s is open, perhaps to another server; ask that with \"rtrsctl discover %s\", or give --session another name",
		    target->session, target->session);
}

static int aim_at_open_session(struct target *target)
{
	struct session session;
	int status = session_read_one(&session, CLIENT, target->session);

	if (status)
		return status;
	if (session.nr_paths)
		SET_TEXT(target->path, address_destination(session.paths->name));
	else
		status = fail(STATUS_FAILED, "the session %s has no path", session.label);
	session_free(&session);
	return status;
}

static int aim(struct target *target, const struct config *config, const char *text)
{
	const struct section *session = config_find(config, SECTION_SESSION, text);
	char addresses[PATH_NAME_SIZE];

	if (!session && !(text_is_name(text, SESSION_PUNCTUATION) &&
			  file_exists(CLIENT->sessions, text)))
		return aim_at_address(target, config, text);
	if (key_file || session_name)
		return fail(STATUS_USAGE, "%s is a session, and has its own name and key", text);
	SET_TEXT(target->session, text);
	if (!session)
		return aim_at_open_session(target);
	SET_TEXT(target->port, section_value(session, "port"));
	return address_path(target->path, path_addresses(addresses, path_next(session, NULL)));
}

static void print_discovery(const struct discovery *found)
{
	struct table *table = table_new(paths ? &paths_table : &exports_table);
	struct row row = row_empty();
	size_t i;

	for (i = 0; paths && i < found->paths.count; i++) {
		row.text[0] = found->paths.of[i];
		table_add(table, NULL, &row);
	}
	for (i = 0; !paths && i < found->nr_offers; i++) {
		row.text[COL_EXPORT] = found->offers[i].name;
		row.text[COL_ACCESS] = found->offers[i].access;
		table_add(table, NULL, &row);
	}
	table_print(table);
	if (!paths && found->searches)
		note("the devices under the server's dev_search_path are not listed");
	else if (!paths && !found->nr_offers)
		note("the server grants this client no export; see \"rtrsctl grant\" there");
}

static int ask(const struct target *target)
{
	const char *port = *target->port ? target->port :
					   field_find(SECTION_SESSION, "port")->fallback;
	struct discovery found;
	int status = discover(&found, target->session, target->path, port);

	if (found.unsupported)
		discovery_explain_unsupported();
	if (!status)
		print_discovery(&found);
	discovery_free(&found);
	return status;
}

/* The kernel chooses a key by the session's name. Ctrl-C ends the question, and not us. */
static int ask_by_rule(const struct target *target, const char *key_name, const char *rules)
{
	char *both = format("%s name=%s\n%s", key_name, target->session,
			    streq(rules, "none") ? "" : rules);
	int status = parameter_set("client.auth_keys", both);
	pid_t asker;

	free(both);
	if (status)
		return status;
	asker = process_fork();
	if (!asker)
		_exit(ask(target) ?: fflush(stdout) ? STATUS_FAILED : STATUS_OK);
	process_wait(asker, UNKNOWN, &status);
	return parameter_set("client.auth_keys", rules) ?: status;
}

/* The key is loaded only for the moment. One that the client has under that name stays. */
static int ask_with_key(const struct target *target, const struct key *key)
{
	struct names loaded = {};
	char *rules = NULL;
	bool lent = false;
	int status;

	status = applied_lock(CLIENT, SIGHUP) ?: keyring_list(CLIENT, &loaded) ?:
		 parameter_get("client.auth_keys", &rules);
	process_defer_signals();
	if (!status && !names_find(&loaded, key->name)) {
		status = keyring_add(CLIENT, key->name, key->secret);
		lent = !status;
	}
	status = status ?: ask_by_rule(target, key->name, rules);
	if (lent)
		keyring_remove(CLIENT, key->name);
	applied_unlock(CLIENT);
	names_free(&loaded);
	free(rules);
	return status;
}

static int run_discover(char **operands)
{
	struct target target = {};
	struct config config;
	struct key key = {};
	int status = applied_read(&config, CLIENT) ?: aim(&target, &config, operands[0]);

	if (!status && key_file)
		status = secret_read_key(&key, key_file);
	if (!status && !sysroot)
		status = module_load("rnbd_client", NULL);
	status = status ?: key_file ? ask_with_key(&target, &key) : ask(&target);
	explicit_bzero(&key, sizeof(key));
	config_free(&config);
	return status;
}

const struct command discover_commands[] = {
	{ "discover", "SERVER|SESSION", 1, 1,
	  "list the exports that a server lets this client open",
	  { discover_options }, &exports_table, run_discover },
	{}
};
