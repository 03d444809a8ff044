// SPDX-License-Identifier: GPL-2.0
/*
 * Text from an administrator or a peer.
 *
 * What an administrator types is read within its length, without regard to
 * letter case or to the white space around it. What a peer sends is escaped or
 * cleaned before it is shown.
 */
#include <linux/ctype.h>
#include <linux/export.h>
#include <linux/slab.h>
#include <linux/string_helpers.h>
#include <linux/utsname.h>

#include "limits.h"
#include "text.h"

/* How much of a refused input is quoted in the log. */
#define RTRS_QUOTE_MAX 96

/* Returns the text without the space around it, and its length in @len. */
const char *rtrs_text_trim(const char *text, size_t *len)
{
	const char *end = text + *len;

	while (text < end && isspace(*text))
		text++;
	while (text < end && (!end[-1] || isspace(end[-1])))
		end--;
	*len = end - text;
	return text;
}
EXPORT_SYMBOL_GPL(rtrs_text_trim);

bool rtrs_text_starts(const char *text, size_t len, const char *word)
{
	text = rtrs_text_trim(text, &len);
	return len >= strlen(word) && !strncasecmp(text, word, strlen(word));
}
EXPORT_SYMBOL_GPL(rtrs_text_starts);

bool rtrs_text_is(const char *text, size_t len, const char *word)
{
	text = rtrs_text_trim(text, &len);
	return len == strlen(word) && !strncasecmp(text, word, len);
}
EXPORT_SYMBOL_GPL(rtrs_text_is);

/*
 * Reads a decimal number. Returns 0, -EINVAL or -ERANGE. It must not allocate:
 * built in, the parameters are set before there is an allocator.
 */
int rtrs_text_to_int(const char *text, size_t len, int *value)
{
	char copy[32] = {};
	int unused;

	text = rtrs_text_trim(text, &len);
	if (memchr(text, 0, len))
		return -EINVAL;
	memcpy(copy, text, min(len, sizeof(copy) - 1));
	if (len >= sizeof(copy))
		return kstrtoint(copy, 10, &unused) ?: -EINVAL;
	return kstrtoint(copy, 10, value);
}
EXPORT_SYMBOL_GPL(rtrs_text_to_int);

/* The same for 0 or 1, which may be spelt N, Y, off or on. */
int rtrs_text_to_switch(const char *text, size_t len, int *value)
{
	int err;

	*value = rtrs_text_is(text, len, "y") || rtrs_text_is(text, len, "on");
	if (*value || rtrs_text_is(text, len, "n") || rtrs_text_is(text, len, "off"))
		return 0;
	err = rtrs_text_to_int(text, len, value);
	return err ?: *value == !!*value ? 0 : -EINVAL;
}
EXPORT_SYMBOL_GPL(rtrs_text_to_switch);

/* Logs the one line that says why a write to @file of @owner was refused. */
void rtrs_text_refuse(const char *owner, const char *file, const char *text, size_t len,
		      const char *why)
{
	text = rtrs_text_trim(text, &len);
	pr_err("rtrs: %s: %s: refused \"%*pEhp\"%s: %s\n", owner, file,
	       (int)min_t(size_t, len, RTRS_QUOTE_MAX), text,
	       len > RTRS_QUOTE_MAX ? "..." : "", why);
}
EXPORT_SYMBOL_GPL(rtrs_text_refuse);

/* A session's name becomes a directory. Reads at most RTRS_NAME_SIZE bytes. */
bool rtrs_name_valid(const char *name)
{
	size_t len = strnlen(name, RTRS_NAME_SIZE);

	return len && len < RTRS_NAME_SIZE && !strpbrk(name, "/.");
}
EXPORT_SYMBOL_GPL(rtrs_name_valid);

/* Returns a copy of @name that is one word of printable ASCII, or NULL. */
char *rtrs_name_escape(const char *name)
{
	const unsigned int flags = ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND;
	static const char also[] = " \\\"";
	size_t size = string_escape_str(name, NULL, 0, flags, also) + 1;
	char *label = kzalloc(size, GFP_KERNEL);

	if (label)
		string_escape_str(name, label, size, flags, also);
	return label;
}
EXPORT_SYMBOL_GPL(rtrs_name_escape);

/* Returns the length of the part of a key's name that begins at @name[@start]. */
static size_t rtrs_key_part(const char *name, size_t start)
{
	size_t i = start;

	while (i < RTRS_KEY_NAME_SIZE - 1 && isascii(name[i]) &&
	       (isalnum(name[i]) || (name[i] && strchr("_-.@", name[i]))))
		i++;
	return i - start;
}

/* See %RTRS_KEY_NAME_RULE. Reads at most %RTRS_KEY_NAME_SIZE bytes. */
bool rtrs_key_name_valid(const char *name)
{
	size_t identity = rtrs_key_part(name, 0), label;

	if (!identity || name[identity] != ':' || str_has_prefix(name, "none:"))
		return false;
	label = rtrs_key_part(name, identity + 1);
	return label && !name[identity + 1 + label];
}
EXPORT_SYMBOL_GPL(rtrs_key_name_valid);

/* On the wire a host name fills RTRS_HOSTNAME_SIZE - 1 bytes, padded with NULs. */
void rtrs_hostname_encode(char *field)
{
	const char *name = init_utsname()->nodename;

	memcpy_and_pad(field, RTRS_HOSTNAME_SIZE - 1, name,
		       strnlen(name, RTRS_HOSTNAME_SIZE - 1), 0);
}

void rtrs_hostname_decode(char *name, const char *field)
{
	size_t i;

	for (i = 0; i < RTRS_HOSTNAME_SIZE - 1 && field[i]; i++)
		name[i] = isascii(field[i]) && isgraph(field[i]) ? field[i] : '?';
	name[i] = '\0';
}
