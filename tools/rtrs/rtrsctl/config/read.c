// SPDX-License-Identifier: GPL-2.0
/* Reading rtrs.conf, line by line. It stops at the first error, and blames its line. */
#include <ctype.h>
#include <sys/stat.h>

#include "config.h"
#include "util/file.h"

#define MAX_FILE_BYTES	(1024 * 1024)
#define MAX_LINE_BYTES	1000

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

static int check_section_name(enum section_kind kind, const char *name)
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
	if (check_section_name(kind, name))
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

static int read_entry(struct config *config, char *text)
{
	const char *name = text_trim(strsep(&text, "="));
	const struct entry *earlier;
	const struct field *field;
	struct section *section;
	char *value;

	if (!text)
		return fail(STATUS_FAILED, "expected NAME = VALUE, a [section] or a # comment");
	if (!config->nr_sections)
		return fail(STATUS_FAILED, "\"%s\" comes before any [section]", name);
	section = &config->sections[config->nr_sections - 1];
	field = field_find(section->kind, name);
	if (!field)
		return no_field(section, name);
	earlier = section_next(section, field->name, NULL);
	if (earlier && !(field->flags & FIELD_REPEATS))
		return fail(STATUS_FAILED, "%s is already set at line %u", name, earlier->line);
	text = unquote(text);
	if (!*text)
		return fail(STATUS_FAILED, "%s needs a value", name);
	value = field->parse(field, text);
	if (!value)
		return STATUS_FAILED;
	*APPEND(section->entries, section->nr_entries) =
		(struct entry){ field, value, blamed.line };
	return STATUS_OK;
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

/* A NUL follows the text. A line ends in LF, CRLF or CR. */
static int read_lines(struct config *config, char *text, size_t length)
{
	const char *end = text + length;
	int status = STATUS_OK;

	for (blamed.line = 1; !status && text < end; blamed.line++) {
		char *line = text, *ending = text + strcspn(text, "\r\n");

		if (!*ending && ending < end)
			return fail(STATUS_FAILED, "there is a NUL byte; save the file as UTF-8");
		text = ending + (after(ending, "\r\n") ? 2 : 1);
		*ending = '\0';
		status = read_line(config, line);
	}
	return status;
}

static int read_file(struct config *config, FILE *file)
{
	char *text = must(calloc(MAX_FILE_BYTES + 2, 1));
	size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);
	int status;

	if (ferror(file))
		status = fail(STATUS_FAILED, "cannot read %s: %m", config->path);
	else if (length > MAX_FILE_BYTES)
		status = fail(STATUS_FAILED, "%s is larger than 1 MiB", config->path);
	else
		status = read_lines(config, text, length);
	free(text);
	return status;
}

/* The caller frees @config, even after a failure. */
int config_read(struct config *config, const char *path)
{
	FILE *file = fopen(path, "re");
	int status;

	*config = (struct config){ .path = must(strdup(path)) };
	if (!file)
		return fail(STATUS_FAILED, "cannot open %s: %m", path);
	blamed.file = config->path;
	status = read_file(config, file) ?: config_check(config);
	blamed.line = 0;
	fclose(file);
	return status;
}

/* To have no file is to configure nothing. A link that leads nowhere is an error. */
int config_read_default(struct config *config)
{
	char path[PATH_MAX];
	struct stat file;

	*config = (struct config){};
	if (lstat(file_path(path, "", &CONFIG_FILE[1]), &file) && errno == ENOENT)
		return STATUS_OK;
	return config_read(config, path);
}
