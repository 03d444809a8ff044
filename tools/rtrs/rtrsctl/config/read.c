// SPDX-License-Identifier: GPL-2.0
/* Reading rtrs.conf, line by line. It stops at the first error, and blames its line. */
#include <ctype.h>
#include <sys/stat.h>

#include "config.h"
#include "util/address.h"
#include "util/file.h"

#define MAX_LINE_BYTES	1000
#define NO_BREAK_SPACE	"\xc2\xa0"

/* Cuts the comment off, and turns tabs into spaces. */
static int clean_line(char *line)
{
	char *c;

	if (line[strspn(line, " \t")] == ';')
		*line = '\0';
	for (c = line; *c; c++) {
		if (*c == '\t')
			*c = ' ';
		if (*c == '#' && (c == line || c[-1] == ' '))
			break;
		if (after(c, NO_BREAK_SPACE))
			return fail(STATUS_FAILED,
				    "column %td has a no-break space, as web pages do; type a plain one",
				    c - line + 1);
		if (!isascii(*c) || !isprint(*c))
			return fail(STATUS_FAILED,
				    "column %td has 0x%02x, which is not ASCII text",
				    c - line + 1, (unsigned char)*c);
	}
	*c = '\0';
	return STATUS_OK;
}

static char *unquote(char *text)
{
	char *last;

	text = text_trim(text);
	if (*text != '"' && *text != '\'')
		return text;
	last = text + strlen(text) - 1;
	if (last == text || *last != *text)
		return text;
	*last = '\0';
	return text_trim(text + 1);
}

static bool names_a_partition(const char *name)
{
	const char *number = after(strrchr(name, '-') ?: "", "-part");

	return number && *number && !number[strspn(number, "0123456789")];
}

int config_check_name(enum section_kind kind, const char *name)
{
	static const char * const marks[NR_SECTION_KINDS] = {
		[SECTION_SESSION] = SESSION_PUNCTUATION, [SECTION_DISK] = "_-",
		[SECTION_EXPORT] = "_-.@",
	};
	const char *punctuation = marks[kind];

	if (kind < SECTION_SESSION)
		return *name ? fail(STATUS_FAILED, "[%s] takes no name", section_kinds[kind]) : 0;
	if (!text_is_name(name, punctuation))
		return fail(STATUS_FAILED,
			    "expected [%s NAME], with 1 to %d letters, digits and %s",
			    section_kinds[kind], MAX_NAME, punctuation);
	if (kind == SECTION_DISK && names_a_partition(name))
		return fail(STATUS_FAILED, "\"%s\" is how a partition is named", name);
	if (*name == '.' || strstr(name, ".."))
		return fail(STATUS_FAILED, "a name cannot begin with \".\", or have \"..\" in it");
	return STATUS_OK;
}

/* @text is what follows the "[". */
static int read_heading(struct config *config, char *text)
{
	char *name = text_trim(strsep(&text, "]")), *word = strsep(&name, " ");
	const struct section *earlier;
	enum section_kind kind = 0;

	if (!text || *text)
		return fail(STATUS_FAILED, "a line that begins with [ must end with ]");
	while (kind < NR_SECTION_KINDS && strcasecmp(word, section_kinds[kind]))
		kind++;
	if (kind == NR_SECTION_KINDS)
		return fail(STATUS_FAILED,
			    "[%s] is not [server], [export NAME], [session NAME], [disk NAME], [client] or [core]",
			    word);
	name = name ? unquote(name) : "";
	if (config_check_name(kind, name))
		return STATUS_FAILED;
	earlier = config_find(config, kind, name);
	if (earlier)
		return fail(STATUS_FAILED, "this section is already at line %u", earlier->line);
	config_add(config, kind, name, blamed.line);
	return STATUS_OK;
}

static int no_field(const struct section *section, const char *name)
{
	enum section_kind kind;

	for (kind = 0; kind < NR_SECTION_KINDS; kind++)
		if (field_find(kind, name))
			return fail(STATUS_FAILED, "%s belongs in a [%s] section, not in [%s]",
				    name, section_kinds[kind], section_kinds[section->kind]);
	return fail(STATUS_FAILED, "[%s] has no setting \"%s\"; see rtrs.conf(5)",
		    section_kinds[section->kind], name);
}

/* Takes over @port. A session has one, which any of its paths may give too. */
static int add_port(struct section *session, char *port, bool implied)
{
	struct entry *entry = (struct entry *)section_next(session, "port", NULL);

	if (entry && !streq(entry->value, port)) {
		free(port);
		return fail(STATUS_FAILED,
			    "line %u gives port %s, and all paths of a session have the same",
			    entry->line, entry->value);
	}
	if (entry && implied) {
		free(port);
		return STATUS_OK;
	}
	entry = entry ?: APPEND(session->entries, session->nr_entries);
	free(entry->value);
	*entry = (struct entry){ field_find(SECTION_SESSION, "port"), port, blamed.line, implied };
	return STATUS_OK;
}

/* Parsing cuts @text down to the addresses, if it is a path. */
static int add_entry(struct section *section, const struct field *field, char *text)
{
	char *value = field->parse(field, text);

	if (!value)
		return STATUS_FAILED;
	if (section->kind == SECTION_SESSION && streq(field->name, "port"))
		return add_port(section, value, false);
	*APPEND(section->entries, section->nr_entries) =
		(struct entry){ field, value, blamed.line, false };
	if (streq(field->name, "path") && address_port(text))
		return add_port(section, format("%d", address_port(text)), true);
	return STATUS_OK;
}

static int read_entry(struct config *config, char *text)
{
	const char *name = text_trim(strsep(&text, "="));
	const struct entry *earlier;
	const struct field *field;
	struct section *section;

	if (!text)
		return fail(STATUS_FAILED, "expected NAME = VALUE, a [section] or a # comment");
	if (!config->nr_sections)
		return fail(STATUS_FAILED, "\"%s\" comes before any [section]", name);
	section = &config->sections[config->nr_sections - 1];
	field = field_find(section->kind, name);
	if (!field)
		return no_field(section, name);
	earlier = section_next(section, field->name, NULL);
	if (earlier && !earlier->implied && !(field->flags & FIELD_REPEATS))
		return fail(STATUS_FAILED, "%s is already set at line %u", name, earlier->line);
	text = unquote(text);
	if (!*text)
		return fail(STATUS_FAILED, "%s needs a value", name);
	return add_entry(section, field, text);
}

/* Returns the one spelling that a line would give this value, for the caller to free; or NULL. */
char *config_spell(enum section_kind kind, const char *name, const char *value)
{
	const struct field *field = field_find(kind, name);
	char label[LABEL_SIZE], *text, *spelt = NULL;
	const char *c = value;

	while (isascii(*c) && isprint(*c) && (*c != '#' || (c > value && c[-1] != ' ')))
		c++;
	text = must(strdup(value));
	if (!field)
		no_field(&(struct section){ .kind = kind }, name);
	else if (*c || !*value || !streq(unquote(text), value) || c - value > MAX_LINE_BYTES / 2)
		fail(STATUS_FAILED,
		     "%s cannot be \"%s\": give 1 to %d printable ASCII characters, with no quotes around them and no word that begins with #",
		     name, text_label(label, value), MAX_LINE_BYTES / 2);
	else
		spelt = field->parse(field, text);
	free(text);
	return spelt;
}

static int read_line(struct config *config, char *line)
{
	if (strlen(line) > MAX_LINE_BYTES)
		return fail(STATUS_FAILED, "the line is longer than %d bytes", MAX_LINE_BYTES);
	/* Files that have been joined may have one further down too. */
	line = (char *)after(line, BYTE_ORDER_MARK) ?: line;
	if (clean_line(line))
		return STATUS_FAILED;
	line = text_trim(line);
	if (!*line)
		return STATUS_OK;
	return *line == '[' ? read_heading(config, line + 1) : read_entry(config, line);
}

/* A line ends in LF, CRLF or CR. */
static char *cut_line(char **text)
{
	char *line = *text, *ending = line + strcspn(line, "\r\n");

	*text = (char *)after(ending, "\r\n") ?: *ending ? ending + 1 : NULL;
	*ending = '\0';
	return line;
}

/* Judges each line, but not the whole. The caller frees @config, even after a failure. */
int config_parse(struct config *config, const char *text, const char *path)
{
	char *copy = must(strdup(text)), *rest = copy;
	int status = STATUS_OK;

	*config = (struct config){ .path = must(strdup(path)) };
	blamed.file = config->path;
	for (blamed.line = 1; !status && rest; blamed.line++)
		status = read_line(config, cut_line(&rest));
	blamed.line = 0;
	free(copy);
	return status;
}

static int refuse_nul(char *text, const char *path)
{
	unsigned int line;

	for (line = 0; text; line++)
		cut_line(&text);
	return fail(STATUS_FAILED, "%s:%u: there is a NUL byte; save the file as UTF-8", path,
		    line);
}

/* Returns the file's text, for the caller to free; or complains. */
static char *load(const char *path)
{
	FILE *file = fopen(path, "re");
	int status = STATUS_OK;
	size_t length;
	char *text;

	if (!file) {
		fail(STATUS_FAILED, "cannot open %s: %m", path);
		return NULL;
	}
	text = must(calloc(MAX_FILE_BYTES + 2, 1));
	length = fread(text, 1, MAX_FILE_BYTES + 1, file);
	if (ferror(file))
		status = fail(STATUS_FAILED, "cannot read %s: %m", path);
	else if (length > MAX_FILE_BYTES)
		status = fail(STATUS_FAILED, "%s is larger than 1 MiB", path);
	else if (strlen(text) < length)
		status = refuse_nul(text, path);
	fclose(file);
	if (status)
		free(text);
	return status ? NULL : text;
}

/* The caller frees @config, even after a failure. */
int config_read(struct config *config, const char *path)
{
	char *text = load(path);
	int status;

	*config = (struct config){};
	if (!text)
		return STATUS_FAILED;
	status = config_parse(config, text, path) ?: config_check(config);
	blamed.line = 0;
	free(text);
	return status;
}

const char *config_default_path(char path[PATH_MAX])
{
	const char *chosen = getenv(CONFIG_VARIABLE);

	return chosen && *chosen ? chosen : file_path(path, "", &CONFIG_FILE[1]);
}

/* To have no file is to configure nothing. A link that leads nowhere is an error. */
static bool is_absent(const char *path)
{
	struct stat file;

	return lstat(path, &file) && errno == ENOENT;
}

int config_read_default(struct config *config)
{
	char buffer[PATH_MAX];
	const char *path = config_default_path(buffer);

	*config = (struct config){};
	return is_absent(path) ? STATUS_OK : config_read(config, path);
}

/* Returns its text, for the caller to free; or complains. */
char *config_load_default(void)
{
	char buffer[PATH_MAX];
	const char *path = config_default_path(buffer);

	return is_absent(path) ? must(strdup("")) : load(path);
}
