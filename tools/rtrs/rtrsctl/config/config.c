// SPDX-License-Identifier: GPL-2.0
/* Looking things up in a configuration, and writing it out. */
#include "config.h"
#include "rule.h"

const char * const section_kinds[NR_SECTION_KINDS] = {
	[SECTION_CORE]		= "core",
	[SECTION_CLIENT]	= "client",
	[SECTION_SERVER]	= "server",
	[SECTION_SESSION]	= "session",
	[SECTION_DISK]		= "disk",
	[SECTION_EXPORT]	= "export",
};

void config_free(struct config *config)
{
	struct section *section;
	struct entry *entry;

	for_each_section(section, config) {
		for_each_entry(entry, section)
			free(entry->value);
		free(section->entries);
	}
	free(config->sections);
	free(config->sorted);
	free(config->path);
}

/* Returns a file that reads as the same configuration, for the caller to free. */
char *config_text(const struct config *config)
{
	const struct section *section;
	const struct entry *entry;
	size_t length;
	char *text;
	FILE *out = must(open_memstream(&text, &length));

	for_each_section(section, config) {
		fprintf(out, "%s[%s%s%s]\n", section == config->sections ? "" : "\n",
			section_kinds[section->kind], *section->name ? " " : "", section->name);
		for_each_entry(entry, section)
			fprintf(out, "%s = %s\n", entry->field->name, entry->value);
	}
	return must(fclose(out) ? NULL : text);
}

static int compare_at(const struct config *config, size_t place, enum section_kind kind,
		      const char *name)
{
	const struct section *section = &config->sections[config->sorted[place]];

	return (int)section->kind - (int)kind ?: strcmp(section->name, name);
}

/* Returns where in @config->sorted this section is, or belongs. */
static size_t place_of(const struct config *config, enum section_kind kind, const char *name)
{
	size_t low = 0, high = config->nr_sections, middle;

	while (low < high) {
		middle = (low + high) / 2;
		if (compare_at(config, middle, kind, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void config_add(struct config *config, enum section_kind kind, const char *name, unsigned int line)
{
	size_t place = place_of(config, kind, name), count = config->nr_sections;
	struct section *section = APPEND(config->sections, config->nr_sections);

	*section = (struct section){ .kind = kind, .line = line };
	SET_TEXT(section->name, name);
	config->sorted = grow(config->sorted, count, sizeof(*config->sorted));
	memmove(&config->sorted[place + 1], &config->sorted[place],
		(count - place) * sizeof(*config->sorted));
	config->sorted[place] = count;
}

/* Returns the first section of a kind, or the one after @previous; or NULL. */
const struct section *config_next(const struct config *config, enum section_kind kind,
				  const struct section *previous)
{
	size_t i = previous ? previous - config->sections + 1 : 0;

	for (; i < config->nr_sections; i++)
		if (config->sections[i].kind == kind)
			return &config->sections[i];
	return NULL;
}

const struct section *config_find(const struct config *config, enum section_kind kind,
				  const char *name)
{
	size_t place = place_of(config, kind, name);

	if (place == config->nr_sections || compare_at(config, place, kind, name))
		return NULL;
	return &config->sections[config->sorted[place]];
}

const struct section *config_find_disk(const struct config *config, const char *session,
				       const char *device)
{
	const struct section *disk;

	for_each_section(disk, config)
		if (disk->kind == SECTION_DISK && streq(section_value(disk, "session"), session) &&
		    streq(section_value(disk, "device"), device))
			return disk;
	return NULL;
}

/* [core] is of neither side. */
bool section_is_of(const struct section *section, const struct side *side)
{
	return section->kind != SECTION_CORE &&
	       (section->kind == SECTION_SERVER || section->kind == SECTION_EXPORT) ==
	       (side == SERVER);
}

/* Whether they have the same lines, in the same order. @b may be NULL. */
bool section_equal(const struct section *a, const struct section *b)
{
	size_t i;

	if (!b || a->nr_entries != b->nr_entries)
		return false;
	for (i = 0; i < a->nr_entries; i++)
		if (a->entries[i].field != b->entries[i].field ||
		    !streq(a->entries[i].value, b->entries[i].value))
			return false;
	return true;
}

bool config_has_side(const struct config *config, const struct side *side)
{
	const struct section *section;

	for_each_section(section, config)
		if (section_is_of(section, side))
			return true;
	return false;
}

bool server_requires_auth(const struct section *server)
{
	const char *value = section_value(server, "require_auth");

	return streq(value, "auto") ? !!section_value(server, "key") : streq(value, "1");
}

/* Returns the server's parameter allow, for the caller to free. */
char *config_allow_list(const struct config *config)
{
	const struct section *server = config_find(config, SECTION_SERVER, "");
	const struct entry *rule;
	size_t length;
	char *text;
	FILE *out = must(open_memstream(&text, &length));

	for_each_value(rule, server, "allow")
		fprintf(out, "%s%s", ftell(out) ? "\n" : "", rule->value);
	if (!ftell(out))
		fputs(ALLOW_UNSET, out);
	return must(fclose(out) ? NULL : text);
}

/* The same for the client's auth_keys. */
char *config_auth_keys(const struct config *config)
{
	const struct section *session;
	char name[MAX_NAME + 1], *text;
	size_t length;
	FILE *out = must(open_memstream(&text, &length));

	for_each_section(session, config) {
		if (session->kind != SECTION_SESSION || !section_value(session, "key"))
			continue;
		entry_first_word(name, section_next(session, "key", NULL));
		fprintf(out, "%s%s name=%s", ftell(out) ? "\n" : "", name, session->name);
	}
	if (!ftell(out))
		fputs("none", out);
	return must(fclose(out) ? NULL : text);
}

/* Returns a field's first entry, or the one after @previous; or NULL. */
const struct entry *section_next(const struct section *section, const char *name,
				 const struct entry *previous)
{
	size_t i = previous ? previous - section->entries + 1 : 0;

	for (; i < section->nr_entries; i++)
		if (streq(section->entries[i].field->name, name))
			return &section->entries[i];
	return NULL;
}

/*
 * Returns a field's first entry that is about @subject; or NULL. A line of a field that
 * repeats is about its first word, such as a grant's client, but a rule is about all of it.
 * @section may be NULL, and so may @subject, for any entry.
 */
const struct entry *section_find(const struct section *section, const char *name,
				 const char *subject)
{
	const char *stop = streq(name, "allow") ? "" : " ";
	size_t length = subject ? strcspn(subject, stop) : 0;
	const struct entry *entry;

	if (section)
		for_each_value(entry, section, name)
			if (!subject || !(entry->field->flags & FIELD_REPEATS) ||
			    (strcspn(entry->value, stop) == length &&
			     !strncmp(entry->value, subject, length)))
				return entry;
	return NULL;
}

/* Returns a field's first value, or else its fallback, which may be NULL. */
const char *section_value(const struct section *section, const char *name)
{
	const struct entry *entry = section_next(section, name, NULL);

	return entry ? entry->value : field_find(section->kind, name)->fallback;
}

/* That is a key's name, or a grant's client. */
void entry_first_word(char name[MAX_NAME + 1], const struct entry *entry)
{
	set_text(name, strcspn(entry->value, " ") + 1, entry->value);
}

/* Returns the path of the key's secret, for the caller to free. */
char *entry_key_file(const struct config *config, const struct entry *key)
{
	const char *file = strchr(key->value, ' ') + 1;
	int directory = *file == '/' ? 0 : basename(config->path) - config->path;

	return format("%.*s%s", directory, config->path, file);
}
