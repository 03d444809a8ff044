// SPDX-License-Identifier: GPL-2.0
/*
 * Starting and stopping the server that a [server] section describes.
 *
 * It is closed from the moment that rtrs-server loads until server_open(), so a
 * start that fails at any step admits nobody. A server that is running is never
 * closed for a reload, since a refusal could end a client's wait to resume.
 */
#include "applied.h"
#include "server.h"
#include "setting.h"

#define RTRS		"rtrs_server"
#define RNBD		"rnbd_server"
#define RNBD_PARAMETERS	"/sys/module/" RNBD "/parameters"

/* RNBD's parameters, and the fields that give them. */
static const struct {
	const char *parameter;
	const char *field;
} rnbd_fields[] = {
	{ "dev_search_path", "dev_search_path" },
	{ "port_nr", "port" },
};

static bool can_close(void)
{
	return file_exists(SERVER->parameters, "closed");
}

/* Mainline's module would ignore the option, and let everybody in. */
int server_load_closed(struct names *options)
{
	int status;

	*APPEND(options->of, options->count) = format("closed=1");
	status = module_load(RTRS, options);
	if (status || can_close())
		return status;
	if (!module_loaded(RNBD))
		module_unload(RTRS);
	return fail(STATUS_FAILED, "this kernel's rtrs-server is mainline's, with no allow list");
}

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
		if (differs(RNBD_PARAMETERS, rnbd_fields[i].parameter,
			    section_value(server, rnbd_fields[i].field)))
			return rnbd_fields[i].field;
	return NULL;
}

static const char *rtrs_mismatch(const struct section *server)
{
	const struct entry *entry;

	for_each_entry(entry, server)
		if (entry->field->flags & FIELD_AT_LOAD &&
		    differs(SERVER->parameters, entry->field->name, entry->value))
			return entry->field->name;
	return NULL;
}

/* A server that something else has loaded must not stay open, whatever fails later. */
int server_secure(const struct section *server)
{
	if (applied_exists(SERVER) || !can_close() ||
	    !streq(section_value(server, "require_auth"), "1"))
		return STATUS_OK;
	if (parameter_set("server.closed", "1"))
		return STATUS_FAILED;
	if (differs(SERVER->parameters, "require_auth", "1") &&
	    file_number(SERVER_FILES, "sessions") > 0)
		return fail(STATUS_FAILED, "clients got in before a key was required; evict them");
	return STATUS_OK;
}

/* Modules that something else has loaded are loaded again, unless they have clients. */
int server_check(const struct section *server)
{
	const char *field = rnbd_mismatch(server) ?: rtrs_mismatch(server);
	const struct entry *entry;

	if (!field || (!applied_exists(SERVER) && file_number(SERVER_FILES, "sessions") <= 0))
		return STATUS_OK;
	entry = section_next(server, field, NULL);
	blamed.line = entry ? entry->line : server->line;
	return fail(STATUS_FAILED, "%s cannot change while the server runs; %s", field,
		    applied_exists(SERVER) ? "restart it" : "unload rnbd-server");
}

static int make_way(const struct section *server)
{
	int status = STATUS_OK;

	if (!applied_exists(SERVER) && can_close())
		status = parameter_set("server.closed", "1");
	if (rtrs_mismatch(server))
		return status ?: module_unload(RNBD) ?: module_unload(RTRS);
	return status ?: rnbd_mismatch(server) ? module_unload(RNBD) : STATUS_OK;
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
	status = make_way(server) ?: server_load_closed(&options);
	names_free(&options);
	return status;
}

int server_listen(const struct section *server)
{
	struct names options = {};
	int status;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rnbd_fields); i++)
		*APPEND(options.of, options.count) =
			format("%s=%s", rnbd_fields[i].parameter,
			       section_value(server, rnbd_fields[i].field));
	status = module_load(RNBD, &options);
	names_free(&options);
	/* Something else may have loaded it meanwhile, to export every disk. */
	if (!status && rnbd_mismatch(server))
		return fail(STATUS_FAILED, "rnbd-server was loaded with another %s",
			    rnbd_mismatch(server));
	return status;
}

int server_open(void)
{
	return parameter_set("server.closed", "0");
}

/* Clients are told, so their I/O fails at once. */
int server_stop(void)
{
	int status = can_close() ? parameter_set("server.closed", "1") : STATUS_OK;

	return status ?: module_unload(RNBD);
}
