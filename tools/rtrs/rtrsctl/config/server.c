// SPDX-License-Identifier: GPL-2.0
/*
 * Starting and stopping the server that a [server] section describes.
 *
 * rtrs-server admits nobody until it has a rule or a key, and nothing listens until
 * RNBD is loaded. The server is then closed until its exports are there. So a start
 * that fails at any step lets nobody in.
 */
#include <sys/stat.h>

#include "applied.h"
#include "export.h"
#include "kernel/rnbd.h"
#include "kernel/setting.h"
#include "rule.h"
#include "server.h"

#define CORE		"rtrs_core"
#define RTRS		"rtrs_server"
#define RNBD		"rnbd_server"
#define STATE_DIR	"/var/lib/rnbd"

/* RNBD's parameters, and the fields that give them. */
static const struct {
	const char *parameter;
	const char *field;
} rnbd_fields[] = {
	{ "dev_search_path", "dev_search_path" },
	{ "port_nr", "port" },
};

/* Whether a module is loaded with another value than the file's. Booleans read as Y or N. */
static bool differs(const char *dir, const char *parameter, const char *value)
{
	char now[PATH_MAX];

	return FILE_READ(dir, parameter, now) &&
	       !streq(value, streq(now, "Y") ? "1" : streq(now, "N") ? "0" : now);
}

/* Returns a field that RNBD would have to be loaded again for, or NULL. */
static const char *rnbd_mismatch(const struct section *server)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rnbd_fields); i++)
		if (differs(RNBD_SERVER_PARAMETERS, rnbd_fields[i].parameter,
			    section_value(server, rnbd_fields[i].field)))
			return rnbd_fields[i].field;
	return NULL;
}

/* The same for RTRS. A line that @old, which may be NULL, had and @server lacks counts too. */
static const char *rtrs_mismatch(const struct section *server, const struct section *old)
{
	const struct field *field;

	for (field = fields; field->name; field++)
		if (field->flags & FIELD_AT_LOAD &&
		    (section_next(server, field->name, NULL) ||
		     (old && section_next(old, field->name, NULL))) &&
		    differs(SERVER->parameters, field->name, section_value(server, field->name)))
			return field->name;
	return NULL;
}

/* Mainline's RNBD would export every disk, or ignore what follows the session's name. */
static bool needs_our_rnbd(const struct config *config)
{
	const struct section *server = config_find(config, SECTION_SERVER, "");
	const char *path = section_value(server, "dev_search_path");
	const char *rest = after(strchrnul(path, '%'), SESSNAME) ?: "";

	return !*path || rest[strspn(rest, "/")] || config_next(config, SECTION_EXPORT, NULL);
}

static int check_loaded_rnbd(const struct config *config)
{
	if (needs_our_rnbd(config) && !file_exists(RNBD_SERVER_PARAMETERS, "state_dir"))
		return fail(STATUS_FAILED,
			    "the loaded rnbd-server is mainline's, which needs a plain dev_search_path and has no exports; restart the server with ours installed");
	if (config_next(config, SECTION_EXPORT, NULL) && !file_exists(RNBD_EXPORTS, ""))
		return fail(STATUS_FAILED,
			    "exports need configfs; run \"mount -t configfs none /sys/kernel/config\"");
	return STATUS_OK;
}

/* Modules that something else has loaded are loaded again, unless they have clients. */
static int check_fixed(const struct section *server, const struct section *old)
{
	const char *field = rnbd_mismatch(server) ?: rtrs_mismatch(server, old);
	const struct entry *entry;

	if (!field || (!applied_exists(SERVER) && file_number(SERVER_FILES, "sessions") <= 0))
		return STATUS_OK;
	entry = section_next(server, field, NULL);
	blamed.line = entry ? entry->line : server->line;
	return fail(STATUS_FAILED, "%s cannot change while the server runs; %s", field,
		    applied_exists(SERVER) ? "restart it" : "unload rnbd-server");
}

int server_check(const struct config *config, const struct config *old)
{
	return check_fixed(config_find(config, SECTION_SERVER, ""),
			   config_find(old, SECTION_SERVER, "")) ?:
	       (server_listens() && applied_exists(SERVER) ? check_loaded_rnbd(config) : 0) ?:
	       exports_check(config, old);
}

static int make_way(const struct section *server)
{
	if (rtrs_mismatch(server, NULL))
		return module_unload(RNBD) ?: module_unload(RTRS);
	return rnbd_mismatch(server) ? module_unload(RNBD) : STATUS_OK;
}

static bool has_allow_list(void)
{
	return file_exists(SERVER->parameters, "allow");
}

/* After this the server takes settings and keys. */
int server_load(const struct section *server)
{
	struct names options = {};
	const struct entry *entry;
	int status;

	for_each_entry(entry, server)
		if (entry->field->flags & FIELD_AT_LOAD)
			*APPEND(options.of, options.count) =
				format("%s=%s", entry->field->name, entry->value);
	status = make_way(server) ?: module_load(RTRS, &options);
	names_free(&options);
	if (status || has_allow_list())
		return status;
	if (!module_loaded(RNBD))
		module_unload(RTRS);
	return fail(STATUS_FAILED, "this kernel's rtrs-server is mainline's, with no allow list");
}

/*
 * This ends the sessions that have lost their rule, so it cannot be undone. The demand for
 * a key comes before a new list and goes after it, so that neither widens the old.
 */
static int set_policy(const struct section *server, char *list)
{
	bool keyed = server_requires_auth(server);
	int status = keyed ? parameter_set("server.require_auth", "1") : STATUS_OK;

	status = status ?: parameter_set("server.allow", list);
	free(list);
	if (!keyed)
		status = status ?: parameter_set("server.require_auth",
						 section_value(server, "require_auth"));
	return status;
}

int server_set_policy(const struct config *config)
{
	return set_policy(config_find(config, SECTION_SERVER, ""), config_allow_list(config));
}

/* The same, but only if @old has another, and rules that were changed by hand stay so. */
int server_change_policy(const struct config *config, const struct config *old)
{
	const struct section *server = config_find(config, SECTION_SERVER, "");
	const struct section *before = config_find(old, SECTION_SERVER, "");
	char *list = config_allow_list(config), *old_list = config_allow_list(old);

	if (!streq(list, old_list) ||
	    server_requires_auth(server) != server_requires_auth(before) ||
	    !streq(section_value(server, "require_auth"), section_value(before, "require_auth")))
		return set_policy(server,
				  rules_keep_by_hand(list, old_list,
						     file_read(SERVER->parameters, "allow")));
	free(list);
	free(old_list);
	return STATUS_OK;
}

int server_open(void)
{
	return parameter_set("server.closed", "0");
}

/* The server works without it, so this only complains. */
static void make_state_dir(void)
{
	char path[PATH_MAX];

	if (mkdir(file_path(path, STATE_DIR, ""), 0700)) {
		if (errno != EEXIST)
			note("cannot make %s, so writers will not ride through a restart: %m",
			     path);
		return;
	}
	/* A power cut that took it away would take the kernel's records too. */
	file_sync_parent(path);
}

static int load_rnbd(const struct section *server)
{
	struct names options = {};
	const char *value;
	int status;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rnbd_fields); i++) {
		value = section_value(server, rnbd_fields[i].field);
		if (*value)
			*APPEND(options.of, options.count) =
				format("%s=%s", rnbd_fields[i].parameter, value);
	}
	status = module_load(RNBD, &options);
	names_free(&options);
	return status;
}

bool server_listens(void)
{
	return module_loaded(RNBD);
}

/* After this the server takes exports. */
int server_listen(const struct config *config)
{
	const struct section *server = config_find(config, SECTION_SERVER, "");
	int status = STATUS_OK;

	make_state_dir();
	if (!server_listens())
		status = (needs_our_rnbd(config) ? parameter_set("server.closed", "1") : 0) ?:
			 server_set_policy(config) ?: load_rnbd(server);
	status = status ?: check_loaded_rnbd(config);
	/* Something else may have loaded it meanwhile, to export every disk. */
	if (!status && rnbd_mismatch(server))
		return fail(STATUS_FAILED, "rnbd-server was loaded with another %s",
			    rnbd_mismatch(server));
	return status;
}

/* For a server that was not listening before. */
void server_undo_listen(void)
{
	if (!module_unload(RNBD) && !server_forget_policy() && has_allow_list())
		server_open();
}

/* The rules were meant for our dev_search_path, not for that of whoever loads RNBD next. */
int server_forget_policy(void)
{
	if (module_loaded(RNBD) || !has_allow_list())
		return STATUS_OK;
	return parameter_set("server.allow", "none");
}

/* Devices are flushed and clients are told, so ours hold their I/O until the next start. */
int server_stop(const struct config *old)
{
	struct names names = file_list(SERVER->sessions, "");
	int status = exports_stop(old) ?: module_unload(RNBD);
	char label[LABEL_SIZE];
	size_t i;

	for (i = 0; !status && i < names.count; i++)
		if (!file_exists(SERVER->sessions, names.of[i]))
			printf("ended the server's session %s\n", text_label(label, names.of[i]));
	names_free(&names);
	/* modprobe can leave it behind, and then an upgraded server would not load. */
	if (!status && !module_loaded(RTRS) && file_exists("/sys/module/" CORE, "refcnt") &&
	    !file_number("/sys/module/" CORE, "refcnt"))
		module_unload(CORE);
	return status ?: server_forget_policy();
}
