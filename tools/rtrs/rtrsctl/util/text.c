// SPDX-License-Identifier: GPL-2.0
/* Names, quantities and times, as text. */
#include <ctype.h>
#include <limits.h>

#include "names.h"
#include "text.h"

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%SZ"

struct suffix {
	const char *name;
	long long factor;
};

/* The largest comes first. The one without a name is what a bare number means. */
static const struct suffix suffixes[][9] = {
	[UNIT_NONE]	= { { "", 1 } },
	[UNIT_BYTES]	= { { "P", 1LL << 50 }, { "T", 1LL << 40 }, { "G", 1 << 30 },
			    { "M", 1 << 20 }, { "K", 1 << 10 }, { "B", 1 }, { "", 1 } },
	[UNIT_NS]	= { { "d", 86400 * NS_PER_SEC }, { "h", 3600 * NS_PER_SEC },
			    { "m", 60 * NS_PER_SEC }, { "s", NS_PER_SEC }, { "ms", NS_PER_MS },
			    { "us", NS_PER_US }, { "ns", 1 }, { "", NS_PER_SEC } },
};

/*
 * A peer chooses its session's name, so every name is shown as one word of
 * printable ASCII. The escapes are those of the kernel's log and trace.
 */
const char *text_label(char label[LABEL_SIZE], const char *name)
{
	const unsigned char *c = (const unsigned char *)name;
	char *end = label;

	for (; *c && end + sizeof("\\x00") <= label + LABEL_SIZE; c++) {
		if (isascii(*c) && isgraph(*c) && *c != '\\' && *c != '"')
			*end++ = *c;
		else
			end += sprintf(end, "\\x%02x", *c);
	}
	*end = '\0';
	return label;
}

char *text_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Whether it is a short word of ASCII letters, digits and this punctuation. */
bool text_is_name(const char *text, const char *punctuation)
{
	const char *c = text;

	while (*c && isascii(*c) && (isalnum(*c) || strchr(punctuation, *c)))
		c++;
	return !*c && c > text && c - text <= MAX_NAME;
}

/* Returns @text as one word of a shell's command, for the caller to free. */
char *text_for_shell(const char *text)
{
	const char *c = text;
	size_t length;
	char *word;
	FILE *out;

	while (*c && isascii(*c) && (isalnum(*c) || strchr("_-+=@:,./", *c)))
		c++;
	if (!*c && *text)
		return must(strdup(text));
	out = must(open_memstream(&word, &length));
	fputc('\'', out);
	for (c = text; *c; c++) {
		if (*c == '\'')
			fputs("'\\'", out);
		fputc(*c, out);
	}
	fputc('\'', out);
	return must(fclose(out) ? NULL : word);
}

/* @words ends in NULL. The caller frees the result. */
char *text_join(char * const *words, const char *separator)
{
	struct names names = { .of = (char **)words };

	while (words[names.count])
		names.count++;
	return names_join(&names, separator);
}

const char *text_from_quantity(char word[WORD_SIZE], long long value, enum unit unit)
{
	const struct suffix *suffix = suffixes[unit];

	while (suffix->factor > value && suffix->factor > 1)
		suffix++;
	if (value % suffix->factor)
		snprintf(word, WORD_SIZE, "%.1f%s", (double)value / suffix->factor, suffix->name);
	else
		snprintf(word, WORD_SIZE, "%lld%s", value / suffix->factor,
			 value ? suffix->name : "");
	return word;
}

/* Reads such text as "7", "64k" or "0.5s". */
bool text_to_quantity(const char *text, enum unit unit, long long *value)
{
	char copy[WORD_SIZE], *digits, *end;
	const struct suffix *suffix;
	double number;

	SET_TEXT(copy, text);
	digits = text_trim(copy);
	number = strtod(digits, &end);
	if (strlen(text) >= sizeof(copy) || end == digits ||
	    end != digits + strspn(digits, unit == UNIT_NONE ? "0123456789" : "0123456789."))
		return false;

	for (suffix = suffixes[unit]; suffix->name; suffix++) {
		if (strcasecmp(end, suffix->name) || number >= LLONG_MAX / suffix->factor)
			continue;
		*value = number * suffix->factor;
		return true;
	}
	return false;
}

const char *text_from_time(char word[WORD_SIZE], time_t time)
{
	strftime(word, WORD_SIZE, TIME_FORMAT, gmtime(&time));
	return word;
}

/* Returns what follows the time, or NULL. */
const char *text_to_time(const char *text, time_t *time)
{
	struct tm parts = {};

	text = strptime(text, TIME_FORMAT, &parts);
	*time = timegm(&parts);
	return text;
}

bool text_ends_in(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) && streq(strchr(text, 0) - strlen(ending), ending);
}
