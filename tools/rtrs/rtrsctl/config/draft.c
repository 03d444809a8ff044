// SPDX-License-Identifier: GPL-2.0
/*
 * Changing the text of a configuration, and leaving the rest of it as it was typed.
 *
 * A change touches only its own lines. A new line gets the indentation of the one
 * before it, and the file's kind of line ending. A comment goes only if it is at the
 * end of a line that goes. Between changes a draft need not pass config_check().
 */
#include <sys/param.h>

#include "draft.h"

#define BLANKS	" \t"
#define ENDINGS	"\r\n"

/* The caller frees @draft, even after a failure. */
int draft_open(struct draft *draft, const char *text, const char *path)
{
	draft->text = must(strdup(text));
	return config_parse(&draft->config, text, path);
}

void draft_free(struct draft *draft)
{
	free(draft->text);
	config_free(&draft->config);
	*draft = (struct draft){};
}

static const char *end_of(const char *line)
{
	return line + strcspn(line, ENDINGS);
}

static const char *next_line(const char *line)
{
	line = end_of(line);
	return after(line, "\r\n") ?: line + !!*line;
}

static const char *line_at(const struct draft *draft, unsigned int number)
{
	const char *line = draft->text;

	while (--number)
		line = next_line(line);
	return after(line, BYTE_ORDER_MARK) ?: line;
}

static const char *line_ending(const struct draft *draft)
{
	const char *first = end_of(draft->text);

	return after(first, "\r\n") ? "\r\n" : *first == '\r' ? "\r" : "\n";
}

static bool is_blank(const char *line)
{
	return line + strspn(line, BLANKS) == end_of(line);
}

/* Puts @text, which it takes over, in place of all from @start up to @end. */
static int splice(struct draft *draft, const char *start, const char *end, char *text)
{
	char *whole = format("%.*s%s%s", (int)(start - draft->text), draft->text, text, end);
	struct draft old = *draft;
	int status = draft_open(draft, whole, old.config.path);

	draft_free(&old);
	free(whole);
	free(text);
	return status;
}

static int remove_line(struct draft *draft, unsigned int number)
{
	const char *line = line_at(draft, number);

	return splice(draft, line, next_line(line), must(strdup("")));
}

int draft_add_section(struct draft *draft, enum section_kind kind, const char *name)
{
	const char *last = line_at(draft, 1), *end = strchr(last, 0), *ending = line_ending(draft);

	if (config_find(&draft->config, kind, name))
		return STATUS_OK;
	if (config_check_name(kind, name))
		return STATUS_FAILED;
	while (*next_line(last))
		last = next_line(last);
	return splice(draft, end, end,
		      format("%s%s[%s%s%s]%s", *last && !*end_of(last) ? ending : "",
			     is_blank(last) ? "" : ending, section_kinds[kind], *name ? " " : "",
			     name, ending));
}

/* The blank line before it goes too, unless that still sets something apart. */
int draft_remove_section(struct draft *draft, enum section_kind kind, const char *name)
{
	const struct section *section = config_find(&draft->config, kind, name);
	unsigned int heading;

	if (!section)
		return STATUS_OK;
	heading = section->line;
	for (; section->nr_entries; section = config_find(&draft->config, kind, name))
		if (remove_line(draft, section->entries->line))
			return STATUS_FAILED;
	if (remove_line(draft, heading))
		return STATUS_FAILED;
	if (heading > 1 && is_blank(line_at(draft, heading - 1)) &&
	    is_blank(line_at(draft, heading)))
		return remove_line(draft, heading - 1);
	return STATUS_OK;
}

static int replace_value(struct draft *draft, const struct entry *entry, const char *value)
{
	const char *start = strchr(line_at(draft, entry->line), '=') + 1, *end;

	start += strspn(start, BLANKS);
	for (end = start; !strchr(ENDINGS, *end); end++)
		if (*end == '#' && strchr(BLANKS, end[-1]))
			break;
	while (strchr(BLANKS, end[-1]))
		end--;
	return splice(draft, start, end, must(strdup(value)));
}

/* It follows the last line of its field, or else of its section. */
static int add_entry(struct draft *draft, const struct section *section, const char *field,
		     const char *value)
{
	unsigned int number = section->line;
	const struct entry *entry;
	const char *line;

	for_each_entry(entry, section)
		number = MAX(number, entry->line);
	for_each_value(entry, section, field)
		number = entry->line;
	line = line_at(draft, number);
	return splice(draft, end_of(line), end_of(line),
		      format("%s%.*s%s = %s", line_ending(draft), (int)strspn(line, BLANKS), line,
			     field, value));
}

/* Gives the port a line of its own, before a path's line that has it changes. */
static int keep_port(struct draft *draft, enum section_kind kind, const char *name,
		     const char *field)
{
	const struct section *section = config_find(&draft->config, kind, name);
	const struct entry *port = section_find(section, "port", NULL);

	if (!port || !port->implied || (!streq(field, "path") && !streq(field, "port")))
		return STATUS_OK;
	return add_entry(draft, section, "port", port->value);
}

/*
 * Adds the line "@field = @value" to a section that exists. If a line is about the same
 * thing, as section_find() has it, that one gets the value instead.
 */
int draft_set(struct draft *draft, enum section_kind kind, const char *name, const char *field,
	      const char *value)
{
	int status = keep_port(draft, kind, name, field);
	const struct section *section = config_find(&draft->config, kind, name);
	char *spelt = status ? NULL : config_spell(kind, field, value);
	const struct entry *entry;

	if (!spelt)
		return STATUS_FAILED;
	entry = section_find(section, field, spelt);
	if (!entry)
		status = add_entry(draft, section, field, value);
	else if (!streq(entry->value, spelt))
		status = replace_value(draft, entry, value);
	free(spelt);
	return status;
}

/* Removes each line that section_find() gives, if there is any. */
int draft_unset(struct draft *draft, enum section_kind kind, const char *name, const char *field,
		const char *subject)
{
	const struct entry *entry;

	if (keep_port(draft, kind, name, field))
		return STATUS_FAILED;
	while ((entry = section_find(config_find(&draft->config, kind, name), field, subject)))
		if (remove_line(draft, entry->line))
			return STATUS_FAILED;
	return STATUS_OK;
}
