// SPDX-License-Identifier: GPL-2.0
/* What can be wrong with a configuration whose every line is right. */
#include <sys/param.h>

#include "path.h"

#define MAX_PATHS		128
#define MAX_RULES_BYTES		4000
#define MAX_SESSION_BYTES	(256LL << 20)

static int check_required(const struct section *section)
{
	const struct field *field;

	for (field = fields; field->name; field++)
		if (field_is_in(field, section->kind) && field->flags & FIELD_REQUIRED &&
		    !section_value(section, field->name))
			return fail(STATUS_FAILED, "this [%s] needs a line \"%s = ...\"",
				    section_kinds[section->kind], field->name);
	return STATUS_OK;
}

/* Takes over @rules. */
static int check_size(char *rules, const char *what)
{
	size_t length = strlen(rules);

	free(rules);
	if (length <= MAX_RULES_BYTES)
		return STATUS_OK;
	return fail(STATUS_FAILED, "%s %zu bytes, and the kernel takes %d", what, length,
		    MAX_RULES_BYTES);
}

static int check_server(const struct config *config, const struct section *server)
{
	long long bytes = atoll(section_value(server, "max_chunk_size")), depth;
	const struct entry *rule, *first = section_next(server, "allow", NULL);

	if (!first && !section_value(server, "key"))
		return fail(STATUS_FAILED,
			    "this [server] needs a line \"allow = ...\" or \"key = ...\"");
	for (depth = 1; depth < atoll(section_value(server, "sess_queue_depth")); depth *= 2)
		bytes *= 2;
	if (bytes > MAX_SESSION_BYTES)
		return fail(STATUS_FAILED, "sess_queue_depth times max_chunk_size is over 256 MiB");
	if (check_size(config_allow_list(config), "the allow list has"))
		return STATUS_FAILED;
	for_each_value(rule, server, "allow") {
		blamed.line = rule->line;
		if (rule != first && (streq(rule->value, "none") || streq(first->value, "none")))
			return fail(STATUS_FAILED, "\"allow = none\" cannot go with other rules");
	}
	return STATUS_OK;
}

static int check_session(const struct section *session)
{
	char ours[PATH_NAME_SIZE], theirs[PATH_NAME_SIZE];
	const struct entry *path, *earlier;
	size_t count = 0;

	for_each_value(path, session, "path") {
		blamed.line = path->line;
		if (++count > MAX_PATHS)
			return fail(STATUS_FAILED, "a session has at most %d paths", MAX_PATHS);
		path_addresses(ours, path);
		for_each_value(earlier, session, "path")
			if (earlier < path && streq(path_addresses(theirs, earlier), ours))
				return fail(STATUS_FAILED, "this path is already at line %u",
					    earlier->line);
	}
	return STATUS_OK;
}

static int check_disk(const struct config *config, const struct section *disk)
{
	const struct entry *session = section_next(disk, "session", NULL);

	blamed.line = session->line;
	if (!config_find(config, SECTION_SESSION, session->value))
		return fail(STATUS_FAILED, "there is no [session %s]", session->value);
	return STATUS_OK;
}

static int check_export(const struct config *config, const struct section *export)
{
	const struct entry *grant, *earlier;

	if (!config_find(config, SECTION_SERVER, ""))
		return fail(STATUS_FAILED, "an [export] needs a [server] section too");
	for_each_value(grant, export, "grant") {
		blamed.line = grant->line;
		for_each_value(earlier, export, "grant")
			if (earlier < grant &&
			    !strncmp(earlier->value, grant->value, strcspn(grant->value, " ") + 1))
				return fail(STATUS_FAILED,
					    "this client already has a grant at line %u",
					    earlier->line);
	}
	return STATUS_OK;
}

static int compare_values(const struct section *a, const struct section *b, const char *name)
{
	return strcmp(section_value(a, name), section_value(b, name));
}

static bool polls(const struct section *disk)
{
	return !streq(section_value(disk, "nr_poll_queues"), "0");
}

static int check_one_session(const struct section *disk, const struct section *other)
{
	if (!compare_values(disk, other, "device"))
		return fail(STATUS_FAILED, "[disk %s] has the same session and device",
			    other->name);
	if (polls(disk) || polls(other))
		return fail(STATUS_FAILED,
			    "nr_poll_queues keeps this from sharing a session with [disk %s]",
			    other->name);
	return STATUS_OK;
}

/* A client would take the one device for the other. */
static int check_one_id(const struct section *export, const struct section *other)
{
	if (!*section_value(export, "id") || !compare_values(export, other, "device"))
		return STATUS_OK;
	return fail(STATUS_FAILED, "[export %s] has the same id, for another device", other->name);
}

static int compare_sections(const void *left, const void *right, void *field)
{
	const struct section * const *a = left, * const *b = right;

	return compare_values(*a, *b, field) ?: compare_values(*a, *b, "device");
}

/* Sorts the sections of a kind by @field and device, and checks neighbours that share the first. */
static int check_pairs(const struct config *config, enum section_kind kind, const char *field,
		       int (*check)(const struct section *later, const struct section *earlier))
{
	const struct section **all = must(calloc(config->nr_sections + 1, sizeof(*all)));
	const struct section *section, *later;
	int status = STATUS_OK;
	size_t i, count = 0;

	for_each_of_kind(section, config, kind)
		all[count++] = section;
	qsort_r(all, count, sizeof(*all), compare_sections, (void *)field);
	for (i = 1; !status && i < count; i++) {
		later = MAX(all[i - 1], all[i]);
		blamed.line = later->line;
		if (!compare_values(all[i - 1], all[i], field))
			status = check(later, MIN(all[i - 1], all[i]));
	}
	free(all);
	return status;
}

/* A side has one keyring, so there a name stands for one secret. */
static int check_key(const struct config *config, const struct section *section,
		     const struct entry *key)
{
	size_t name_and_space = strcspn(key->value, " ") + 1;
	const struct section *other;
	const struct entry *earlier;

	blamed.line = key->line;
	for (other = config->sections; other <= section; other++)
		for_each_value(earlier, other, "key")
			if (other->kind == section->kind && earlier->line < key->line &&
			    !strncmp(earlier->value, key->value, name_and_space) &&
			    !streq(earlier->value, key->value))
				return fail(STATUS_FAILED, "line %u gives this key another file",
					    earlier->line);
	return STATUS_OK;
}

static int check_section(const struct config *config, const struct section *section)
{
	const struct entry *key;
	int status;

	blamed.line = section->line;
	status = check_required(section);
	if (!status && section->kind == SECTION_SERVER)
		status = check_server(config, section);
	if (!status && section->kind == SECTION_SESSION)
		status = check_session(section);
	if (!status && section->kind == SECTION_DISK)
		status = check_disk(config, section);
	if (!status && section->kind == SECTION_EXPORT)
		status = check_export(config, section);
	for_each_value(key, section, "key")
		status = status ?: check_key(config, section, key);
	return status;
}

int config_check(const struct config *config)
{
	const struct section *section;
	unsigned int last_key = 0;

	for_each_section(section, config) {
		if (check_section(config, section))
			return STATUS_FAILED;
		if (section->kind == SECTION_SESSION && section_value(section, "key"))
			last_key = section_next(section, "key", NULL)->line;
	}
	if (check_pairs(config, SECTION_DISK, "session", check_one_session) ||
	    check_pairs(config, SECTION_EXPORT, "id", check_one_id))
		return STATUS_FAILED;
	blamed.line = last_key;
	return check_size(config_auth_keys(config), "the names of sessions and their keys have");
}
