// SPDX-License-Identifier: GPL-2.0
/*
 * Lists of rules: whom a server lets in, and which key a client's session uses.
 *
 * A list is "none", or rules with semicolons or newlines between them. A rule is
 * a subject, and then the conditions "name=" and "identity=", each with a glob.
 *
 * A list is short, and is consulted only when a path connects. So it is kept as
 * the text that was written, and read anew each time.
 */
#include <linux/ctype.h>
#include <linux/glob.h>
#include <net/ipv6.h>

#include "addr.h"
#include "limits.h"
#include "rules.h"
#include "text.h"

/* A condition that the rule does not have is empty. */
struct rtrs_rule {
	char subject[RTRS_KEY_NAME_SIZE];
	char name[RTRS_NAME_SIZE];
	char identity[RTRS_KEY_NAME_SIZE];
};

static bool rtrs_ends_rule(char c)
{
	return !c || c == ';' || c == '\n';
}

/* Steps to the next rule, and returns whether there is one. */
static bool rtrs_rule_ahead(const char **text)
{
	while (**text == ';' || isspace(**text))
		++*text;
	return **text;
}

/* Copies the word at *@text into an empty field, and steps over it and the blanks behind it. */
static const char *rtrs_rule_word(const char **text, char *field, size_t size)
{
	size_t len = 0;

	if (*field)
		return "a condition is given twice";
	while (!rtrs_ends_rule((*text)[len]) && !isspace((*text)[len]))
		len++;
	if (!len || len >= size)
		return "a word is empty or too long";

	memcpy(field, *text, len);
	for (*text += len; !rtrs_ends_rule(**text) && isspace(**text); ++*text)
		;
	return NULL;
}

static bool rtrs_rule_keyword(const char **text, const char *keyword)
{
	if (strncasecmp(*text, keyword, strlen(keyword)))
		return false;
	*text += strlen(keyword);
	return true;
}

/* Reads the rule at *@text, and steps over it. */
static const char *rtrs_rule_read(const char **text, struct rtrs_rule *rule)
{
	const char *wrong;

	memset(rule, 0, sizeof(*rule));
	wrong = rtrs_rule_word(text, rule->subject, sizeof(rule->subject));
	while (!wrong && !rtrs_ends_rule(**text)) {
		if (rtrs_rule_keyword(text, "name="))
			wrong = rtrs_rule_word(text, rule->name, sizeof(rule->name));
		else if (rtrs_rule_keyword(text, "identity="))
			wrong = rtrs_rule_word(text, rule->identity, sizeof(rule->identity));
		else
			wrong = "unknown condition, or no ; before the next rule";
	}
	return wrong;
}

bool rtrs_rules_none(const char *list)
{
	return rtrs_text_is(list, strlen(list), "none");
}
EXPORT_SYMBOL_GPL(rtrs_rules_none);

/* For a list that has passed its check. */
static bool rtrs_rule_next(const char **text, struct rtrs_rule *rule)
{
	return rtrs_rule_ahead(text) && !rtrs_rule_read(text, rule);
}

static bool rtrs_condition_holds(const char *pattern, const char *value)
{
	return !*pattern || (*value && glob_match(pattern, value));
}

static const char *rtrs_rules_check(const char **list,
				    const char *(*check)(const struct rtrs_rule *rule))
{
	const char *wrong = NULL, *text = *list;
	struct rtrs_rule rule;

	if (rtrs_rules_none(text))
		return NULL;
	if (!rtrs_rule_ahead(&text))
		return "expected rules, or none";
	do {
		*list = text;
		wrong = rtrs_rule_read(&text, &rule) ?: check(&rule);
	} while (!wrong && rtrs_rule_ahead(&text));
	return wrong;
}

static const char *rtrs_prefix_parse(const char *text, struct rtrs_prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	struct sockaddr_storage storage;
	struct rtrs_addr addr = { .dst = &storage };
	struct in6_addr whole;
	u8 width, len;

	*prefix = (struct rtrs_prefix){ .family = AF_UNSPEC };
	if (!strcasecmp(text, "any"))
		return NULL;
	if (strchr(text, '%') || rtrs_addr_to_sockaddr(text, slash - text, 0, &addr))
		return "expected any, or ip: or gid: and an address without a scope";

	width = storage.ss_family == AF_INET ? RTRS_IPV4_BITS : RTRS_IPV6_BITS;
	len = width;
	if (*slash && (kstrtou8(slash + 1, 10, &len) || len > width))
		return "the prefix length does not suit the address";

	whole = rtrs_addr_key(&storage);
	if (storage.ss_family == AF_INET6 && ipv6_addr_v4mapped(&whole))
		return "no client has an IPv4-mapped address; write it as IPv4";
	prefix->family = storage.ss_family;
	prefix->len = RTRS_IPV6_BITS - width + len;
	ipv6_addr_prefix(&prefix->bits, &whole, prefix->len);
	return ipv6_addr_equal(&prefix->bits, &whole) ? NULL : "it has bits past its prefix";
}

/**
 * rtrs_source_check() - check a text that stands for some clients' addresses
 * @source: "any"; or "ip:" or "gid:", an address, and perhaps "/" and a prefix length
 *
 * Context: May sleep.
 * Return: NULL if rtrs_srv_comes_from() can take it, or else what is wrong, in words.
 */
const char *rtrs_source_check(const char *source)
{
	struct rtrs_prefix prefix;

	return rtrs_prefix_parse(source, &prefix);
}
EXPORT_SYMBOL_NS(rtrs_source_check, "RTRS");

/*
 * Reads "none", or up to %RTRS_MAX_PREFIXES sources with blanks between them. Returns NULL,
 * or what is wrong.
 */
const char *rtrs_prefixes_parse(const char *text, struct rtrs_prefix *prefixes, unsigned int *count)
{
	const char *wrong = NULL;

	*count = 0;
	if (rtrs_rules_none(text))
		return NULL;
	if (!rtrs_rule_ahead(&text))
		return "expected addresses, any or none";
	do {
		char word[RTRS_KEY_NAME_SIZE] = "";

		if (*count == RTRS_MAX_PREFIXES)
			return "it takes up to 32 addresses; a prefix can stand for several";
		wrong = rtrs_rule_word(&text, word, sizeof(word)) ?:
			rtrs_prefix_parse(word, &prefixes[(*count)++]);
	} while (!wrong && rtrs_rule_ahead(&text));
	return wrong;
}

bool rtrs_prefix_has(const struct rtrs_prefix *prefix, const struct sockaddr_storage *addr)
{
	struct in6_addr bits = rtrs_addr_key(addr);

	return prefix->family == AF_UNSPEC ||
	       (prefix->family == addr->ss_family &&
		ipv6_prefix_equal(&prefix->bits, &bits, prefix->len));
}

bool rtrs_source_has(const char *source, const struct sockaddr_storage *addr)
{
	struct rtrs_prefix prefix;

	return !rtrs_prefix_parse(source, &prefix) && rtrs_prefix_has(&prefix, addr);
}
EXPORT_SYMBOL_GPL(rtrs_source_has);

static const char *rtrs_allow_rule_check(const struct rtrs_rule *rule)
{
	if (rule->identity[strcspn(rule->identity, "\"',:")])
		return "an identity has no quotes or commas, and ends before a key name's colon";
	return rtrs_source_check(rule->subject);
}

bool rtrs_allow_is_unset(const char *list)
{
	return rtrs_text_is(list, strlen(list), RTRS_ALLOW_UNSET);
}
EXPORT_SYMBOL_GPL(rtrs_allow_is_unset);

const char *rtrs_allow_check(const char **list)
{
	return rtrs_allow_is_unset(*list) ? NULL : rtrs_rules_check(list, rtrs_allow_rule_check);
}
EXPORT_SYMBOL_GPL(rtrs_allow_check);

/* Returns why no rule lets @who in, or no reason. "none" is no prefix, so it has nobody. */
enum rtrs_reason rtrs_allow_judge(const char *list, const struct rtrs_applicant *who)
{
	enum rtrs_reason reason = RTRS_REASON_ADDRESS_NOT_ALLOWED;
	struct rtrs_rule rule;

	if (rtrs_allow_is_unset(list))
		list = "any identity=*";
	while (rtrs_rule_next(&list, &rule)) {
		if (!rtrs_source_has(rule.subject, who->source) || (who->by_name && !*rule.name))
			continue;
		if (!who->name || (rtrs_condition_holds(rule.name, who->name) &&
				   rtrs_condition_holds(rule.identity, who->identity)))
			return RTRS_REASON_NONE;
		reason = RTRS_REASON_NAME_NOT_ALLOWED;
	}
	return reason;
}
EXPORT_SYMBOL_GPL(rtrs_allow_judge);

static const char *rtrs_key_rule_check(const struct rtrs_rule *rule)
{
	if (!rtrs_key_name_valid(rule->subject))
		return RTRS_KEY_NAME_RULE;
	return *rule->identity ? "only name= can choose a key" : NULL;
}

const char *rtrs_key_rules_check(const char **list)
{
	return rtrs_rules_check(list, rtrs_key_rule_check);
}
EXPORT_SYMBOL_GPL(rtrs_key_rules_check);

/* Returns whether the session @name has a key, and if so fills @key_name. */
bool rtrs_key_rules_choose(const char *list, const char *name, char *key_name)
{
	struct rtrs_rule rule;

	if (rtrs_rules_none(list))
		return false;
	while (rtrs_rule_next(&list, &rule)) {
		if (rtrs_condition_holds(rule.name, name)) {
			memcpy(key_name, rule.subject, RTRS_KEY_NAME_SIZE);
			return true;
		}
	}
	return false;
}
EXPORT_SYMBOL_GPL(rtrs_key_rules_choose);
