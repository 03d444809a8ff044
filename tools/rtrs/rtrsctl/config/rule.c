// SPDX-License-Identifier: GPL-2.0
/* One rule of the server's allow list. */
#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>

#include "rule.h"
#include "util/host.h"
#include "util/text.h"

#define MAX_NAME_GLOB 254

#define MAPPED_BITS 96

/* Writes "ip:::ffff:192.0.2.0/120" as IPv4, the only way in which a client has it. */
static char *unmap_source(char *rule)
{
	char *rest = strdupa(rule), *length = strsep(&rest, " "), *source = strsep(&length, "/");
	char v4[INET_ADDRSTRLEN];
	struct in6_addr bytes;
	long long bits = 128;

	if (!after(source, "ip:") || inet_pton(AF_INET6, after(source, "ip:"), &bytes) != 1 ||
	    !IN6_IS_ADDR_V4MAPPED(&bytes) ||
	    (length && (!text_to_quantity(length, UNIT_NONE, &bits) || bits < MAPPED_BITS)))
		return rule;

	free(rule);
	inet_ntop(AF_INET, &bytes.s6_addr32[3], v4, sizeof(v4));
	if (!length)
		return format("ip:%s%s%s", v4, rest ? " " : "", rest ?: "");
	return format("ip:%s/%lld%s%s", v4, bits - MAPPED_BITS, rest ? " " : "", rest ?: "");
}

/* Takes the quotes from around each word's value. */
static void unquote_values(char *rule)
{
	char *value = rule, *end;

	while ((value = strchr(value, '='))) {
		end = strchrnul(++value, ' ');
		if (end - value > 2 && strchr("\"'", *value) && end[-1] == *value) {
			memmove(end - 1, end, strlen(end) + 1);
			memmove(value, value + 1, strlen(value));
		}
	}
}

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
	unquote_values(spelt);
	return unmap_source(spelt);
}

/*
 * Adds a rule or a grant's client to @rules, respelt. One whose source is a host name gives
 * one for each of its addresses. Only addresses are kept, so DNS never decides who gets in.
 */
int rule_look_up(struct names *rules, const char *rule)
{
	char *spelt = rule_respell(rule), *source = strndupa(spelt, strcspn(spelt, " "));
	const char *host = after(source, "ip:") ?: source;
	const struct names *addresses;
	size_t i;

	if (streq(source, "any") || !host_is_name(host)) {
		*APPEND(rules->of, rules->count) = spelt;
		return STATUS_OK;
	}
	addresses = host_addresses(host);
	for (i = 0; i < addresses->count; i++)
		*APPEND(rules->of, rules->count) =
			format("%.*s%s", (int)strcspn(addresses->of[i], "%"), addresses->of[i],
			       spelt + strlen(source));
	free(spelt);
	return addresses->count ? STATUS_OK : host_fail(host);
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
	if (!length && host_is_name(ip ?: source))
		return "expected any, none or an address; rtrsctl allow and grant take host names";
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

/* Returns the glob of a condition such as " name=", for the caller to free; or NULL. */
char *rule_glob(const char *rule, const char *condition)
{
	const char *glob = strstr(rule, condition);

	if (!glob)
		return NULL;
	glob += strlen(condition);
	return must(strndup(glob, strcspn(glob, " ")));
}

/* Returns why a rule that has passed its check can never admit anybody, or NULL. */
const char *rule_fault(const char *rule)
{
	char *name = rule_glob(rule, " name="), *identity = rule_glob(rule, " identity=");
	const char *wrong = NULL;

	if (name && strpbrk(name, "/."))
		wrong = "no session's name has / or .";
	else if (identity && strchr(identity, ','))
		wrong = "identity= takes one glob; give each identity a rule of its own";
	else if (identity && strchr(identity, ':'))
		wrong = "an identity is the part of a key's name before the colon";
	else if (identity && strpbrk(identity, "\"'"))
		wrong = "an identity has no quotes";
	free(name);
	free(identity);
	return wrong;
}

/* Splits a list as the kernel does. It takes over @text, which may be NULL. */
struct names rules_split(char *text)
{
	struct names rules = {};
	char *rest = text, *rule;

	while ((rule = strsep(&rest, ";\n"))) {
		rule = text_trim(rule);
		if (*rule && strcasecmp(rule, "none") && strcasecmp(rule, ALLOW_UNSET))
			names_add(&rules, rule);
	}
	free(text);
	return rules;
}

/*
 * For the server's allow, and the client's auth_keys. Returns the @live list with the changes
 * that lead from @old to @wanted. It takes over all three, and the caller frees the result.
 */
char *rules_keep_by_hand(char *wanted, char *old, char *live)
{
	struct names to = rules_split(must(strdup(wanted))), from = rules_split(old);
	struct names now = rules_split(live), rules = {};
	size_t i;

	for (i = 0; i < to.count; i++)
		if (!names_find(&from, to.of[i]) && !names_find(&now, to.of[i]))
			names_add(&rules, to.of[i]);
	for (i = 0; i < now.count; i++)
		if (names_find(&to, now.of[i]) || !names_find(&from, now.of[i]))
			names_add(&rules, now.of[i]);
	if (rules.count || to.count) {
		free(wanted);
		*APPEND(rules.of, rules.count) = NULL;
		wanted = *rules.of ? text_join(rules.of, "\n") : must(strdup("none"));
	}
	names_free(&rules);
	names_free(&now);
	names_free(&from);
	names_free(&to);
	return wanted;
}
