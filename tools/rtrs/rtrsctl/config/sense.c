// SPDX-License-Identifier: GPL-2.0
/*
 * What a configuration can ask for that could never work.
 *
 * Only a file that is about to be applied is held to this. What has been applied must
 * stay readable, whichever release applied it.
 */
#include <fnmatch.h>
#include <sys/stat.h>

#include "path.h"
#include "rule.h"
#include "util/address.h"
#include "util/file.h"
#include "util/interface.h"

static bool speaks_only_v2(const struct section *section)
{
	return section && streq(section_value(section, "protocol") ?: "", "v2");
}

static bool has_key_for(const struct section *server, const char *glob)
{
	const struct entry *key;

	for_each_value(key, server, "key")
		if (!fnmatch(glob, strndupa(key->value, strcspn(key->value, ":")), 0))
			return true;
	return false;
}

/* A rule without a key is not refused, since that would stand in the way of removing a key. */
static void note_rules(const struct section *server)
{
	const struct entry *rule;
	char *identity;

	for_each_value(rule, server, "allow") {
		identity = rule_glob(rule->value, " identity=");
		blamed.line = rule->line;
		if (identity && !has_key_for(server, identity))
			note("this rule admits nobody: no key has the identity %s", identity);
		free(identity);
	}
}

/* Without a rule that says whose a name is, RNBD gives each identity only its own. */
static void note_session_names(const struct section *server)
{
	const struct entry *entry, *first = section_next(server, "key", NULL);
	bool several = false;

	for_each_value(entry, server, "allow")
		if (strstr(entry->value, " name="))
			return;
	for_each_value(entry, server, "key")
		several |= !!strncmp(entry->value, first->value, strcspn(first->value, ":") + 1);
	if (!several || !strstr(section_value(server, "dev_search_path"), SESSNAME))
		return;
	blamed.line = section_next(server, "dev_search_path", NULL)->line;
	note("a session finds disks here only as IDENTITY, IDENTITY@..., or with a rule's name=");
}

static void note_grants(const struct section *server, const struct section *export)
{
	const struct entry *grant;
	char client[MAX_NAME + 1];

	blamed.line = export->line;
	if (!section_value(export, "grant"))
		note("nobody can open this export: it has no line \"grant = ...\"");
	for_each_value(grant, export, "grant") {
		entry_first_word(client, grant);
		blamed.line = grant->line;
		if (!strchr(client, ':') && !streq(client, "any") && !has_key_for(server, client))
			note("this grant is for nobody: no key has the identity %s", client);
	}
}

static int check_server(const struct section *server)
{
	const struct entry *entry = section_next(server, "require_auth", NULL);

	blamed.line = entry ? entry->line : server->line;
	if (server_requires_auth(server) && !section_value(server, "key"))
		return fail(STATUS_FAILED,
			    "require_auth admits nobody without a line \"key = ...\"");
	if (server_requires_auth(server) && speaks_only_v2(server)) {
		blamed.line = section_next(server, "protocol", NULL)->line;
		return fail(STATUS_FAILED, "a key is required, and v2 cannot prove one");
	}
	for_each_value(entry, server, "allow") {
		blamed.line = entry->line;
		if (rule_fault(entry->value))
			return fail(STATUS_FAILED, "allow = %s: %s", entry->value,
				    rule_fault(entry->value));
	}
	return STATUS_OK;
}

static int check_session(const struct config *config, const struct section *session)
{
	const struct entry *path, *key = section_next(session, "key", NULL);
	char addresses[PATH_NAME_SIZE];
	const char *wrong;

	for_each_value(path, session, "path") {
		blamed.line = path->line;
		wrong = address_path_fault(path_addresses(addresses, path));
		if (wrong)
			return fail(STATUS_FAILED, "path = %s: %s", path->value, wrong);
	}
	if (!key || !speaks_only_v2(config_find(config, SECTION_CLIENT, "")))
		return STATUS_OK;
	blamed.line = key->line;
	return fail(STATUS_FAILED, "[client] has \"protocol = v2\", which cannot prove a key");
}

/* For the chosen sides. */
int config_check_workable(const struct config *config)
{
	const struct section *section;
	int status = STATUS_OK;

	for_each_section(section, config) {
		if (section->kind == SECTION_SERVER && side_wanted(SERVER))
			status = status ?: check_server(section);
		if (section->kind == SECTION_SESSION && side_wanted(CLIENT))
			status = status ?: check_session(config, section);
	}
	blamed.line = 0;
	return status;
}

/* The same, with a note on each line that can have no effect yet. */
int config_check_sense(const struct config *config)
{
	const struct section *export, *server = config_find(config, SECTION_SERVER, "");
	int status = config_check_workable(config);

	if (status || !server || !side_wanted(SERVER))
		return status;
	note_rules(server);
	note_session_names(server);
	for_each_of_kind(export, config, SECTION_EXPORT)
		note_grants(server, export);
	blamed.line = 0;
	return STATUS_OK;
}

static int check_search_path(const struct entry *entry)
{
	char path[PATH_MAX], *dir = strndupa(entry->value, strcspn(entry->value, "%"));
	struct stat found;

	blamed.line = entry->line;
	if (stat(file_path(path, dir, "."), &found))
		return fail(STATUS_FAILED, "dev_search_path: no disk can be found in %s: %m", dir);
	return STATUS_OK;
}

/* The kernel looks for the device at each open, so it may come later. */
static void note_device(const struct entry *device)
{
	char path[PATH_MAX];
	struct stat found;

	blamed.line = device->line;
	if (stat(file_path(path, "", device->value + 1), &found))
		note("%s cannot be opened until it is there: %m", device->value);
	else if (!S_ISBLK(found.st_mode))
		note("%s cannot be opened: it is not a block device", device->value);
}

static void note_shared_subnets(const struct config *config)
{
	char addresses[PATH_NAME_SIZE];
	const struct section *session;
	const struct entry *path;

	for_each_of_kind(session, config, SECTION_SESSION) {
		for_each_value(path, session, "path") {
			blamed.line = path->line;
			interface_note_shared_subnet(path_addresses(addresses, path));
		}
	}
	blamed.line = 0;
}

int config_check_devices(const struct config *config)
{
	const struct section *export, *server = config_find(config, SECTION_SERVER, "");
	const struct entry *entry;
	int status;

	if (side_wanted(CLIENT))
		note_shared_subnets(config);
	if (!server || !side_wanted(SERVER))
		return STATUS_OK;
	entry = section_next(server, "dev_search_path", NULL);
	blamed.line = server->line;
	if (!entry && !config_next(config, SECTION_EXPORT, NULL))
		note("this server exports nothing: there is no [export NAME] or dev_search_path");
	for_each_of_kind(export, config, SECTION_EXPORT)
		note_device(section_next(export, "device", NULL));
	status = entry ? check_search_path(entry) : STATUS_OK;
	blamed.line = 0;
	return status;
}
