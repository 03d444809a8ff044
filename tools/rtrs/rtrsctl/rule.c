// SPDX-License-Identifier: GPL-2.0
/* One rule of the server's allow list. */
#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>

#include "rule.h"
#include "text.h"

#define MAX_NAME_GLOB 254

/* Letter case matters only after a word's "=". A source needs no "ip:". */
char *rule_respell(const char *rule)
{
	char after_digits = rule[strspn(rule, "0123456789abcdefABCDEF")];
	bool bare = after_digits == '.' || after_digits == ':';
	char *spelt = must(malloc(sizeof("ip:") + strlen(rule)));
	char *end = stpcpy(spelt, bare ? "ip:" : "");
	bool keyword = true;

	for (; *rule; rule++) {
		unsigned char c = *rule;

		if (isspace(c) && isspace((unsigned char)rule[1]))
			continue;
		keyword = isspace(c) || (keyword && c != '=');
		*end++ = isspace(c) ? ' ' : keyword ? tolower(c) : c;
	}
	*end = '\0';
	return spelt;
}

static const char *check_source(char *length)
{
	const char *source = strsep(&length, "/");
	const char *ip = after(source, "ip:"), *address = ip ?: after(source, "gid:");
	bool v4 = ip && !strchr(ip, ':');
	unsigned char bytes[sizeof(struct in6_addr)];
	long long width = v4 ? 32 : 128, bit = width;

	if (streq(source, "any") && !length)
		return NULL;
	if (!address || inet_pton(v4 ? AF_INET : AF_INET6, address, bytes) != 1)
		return "expected any, none, or an IP address or gid:GID with an optional /LENGTH";
	if (length && (!text_to_quantity(length, UNIT_NONE, &bit) || bit > width))
		return "the prefix length does not suit the address";
	for (; bit < width; bit++)
		if (bytes[bit / CHAR_BIT] & (0x80 >> bit % CHAR_BIT))
			return "the address has bits set past its prefix length";
	return strlen(source) + (length ? 1 + strlen(length) : 0) > MAX_NAME ?
	       "the source is too long" : NULL;
}

/* Returns what the kernel would have against a respelt rule, or NULL. */
const char *rule_check(const char *rule)
{
	char *rest = strdupa(rule), *word;
	const char *wrong, *name = NULL, *identity = NULL;

	if (streq(rule, "none"))
		return NULL;
	if (strchr(rule, ';'))
		return "give each rule a line of its own, and begin a comment with #";
	wrong = check_source(strsep(&rest, " "));
	while (!wrong && (word = strsep(&rest, " "))) {
		if (!name && after(word, "name="))
			name = after(word, "name=");
		else if (!identity && after(word, "identity="))
			identity = after(word, "identity=");
		else
			wrong = "only one name=GLOB and one identity=GLOB may follow the source";
	}
	if (!wrong && ((name && (!*name || strlen(name) > MAX_NAME_GLOB)) ||
		       (identity && (!*identity || strlen(identity) > MAX_NAME))))
		wrong = "a glob is empty or too long";
	return wrong;
}
