// SPDX-License-Identifier: GPL-2.0
/*
 * What rtrs.conf can say. Every later release must read it, so a field is never
 * removed, renamed or narrowed.
 *
 * Values are judged here as well as in the kernel, so that a file can be checked
 * with no module loaded. Whatever goes into RNBD's map line or to modprobe is
 * left with no character that either would take for the start of another option.
 */
#include <ctype.h>
#include <limits.h>

#include "field.h"
#include "kernel/drain.h"
#include "rule.h"
#include "util/address.h"
#include "util/text.h"

/* RNBD joins a device's path and its session's name into one file name. */
#define MAX_DEVICE_PATH	(NAME_MAX - MAX_NAME - 2)
#define HOUR_MS		3600000
#define SECRET_LIKE	32

static char *refuse(const struct field *field, const char *text, const char *why)
{
	fail(STATUS_FAILED, "%s = %s: %s", field->name, text, why);
	return NULL;
}

/* Returns the place of @text among some words with bars between them, or -1. */
static int find_word(const char *words, const char *text)
{
	char *rest = strdupa(words);
	int i;

	for (i = 0; rest; i++)
		if (!strcasecmp(strsep(&rest, "|"), text))
			return i;
	return -1;
}

static char *lower(char *text)
{
	char *c;

	for (c = text; *c; c++)
		*c = tolower(*c);
	return text;
}

static char *parse_choice(const struct field *field, char *text)
{
	if (find_word(field->words, text) >= 0)
		return must(strdup(lower(text)));
	fail(STATUS_FAILED, "%s = %s: expected %s", field->name, text, field->words);
	return NULL;
}

static char *parse_switch(const struct field *field, char *text)
{
	int place = find_word("no|yes|off|on|false|true|0|1|n|y", text);

	return place < 0 ? refuse(field, text, "expected yes or no") : format("%d", place % 2);
}

static char *parse_number(const struct field *field, char *text)
{
	char *end;
	long long number = strtoll(text, &end, 10);

	if (!*end && number >= field->min && number <= field->max)
		return format("%lld", number);
	fail(STATUS_FAILED, "%s = %s: expected a number from %lld to %lld", field->name, text,
	     field->min, field->max);
	return NULL;
}

static char *parse_power_of_two(const struct field *field, char *text)
{
	long long number = atoll(text);

	if (number > 0 && number & (number - 1))
		return refuse(field, text, "expected a power of two");
	return parse_number(field, text);
}

/* Only the kernel knows their names. */
static char *parse_categories(const struct field *field, char *text)
{
	if (strpbrk(text, "#;\"'"))
		return refuse(field, text, "expected categories or a number");
	return must(strdup(lower(text)));
}

static char *parse_session(const struct field *field, char *text)
{
	if (!text_is_name(text, SESSION_PUNCTUATION))
		return refuse(field, text, "expected the name of a [session]");
	return must(strdup(text));
}

static char *parse_device(const struct field *field, char *text)
{
	if (strpbrk(text, " \"'\\") || strstr(text, "..") || *text == '#')
		return refuse(field, text, "it cannot have a space, quote, backslash or \"..\"");
	if (strlen(text) <= MAX_DEVICE_PATH)
		return must(strdup(text));
	fail(STATUS_FAILED, "%s is longer than %d characters", field->name, MAX_DEVICE_PATH);
	return NULL;
}

static char *parse_search_path(const struct field *field, char *text)
{
	const char *percent = strchr(text, '%');

	if (*text != '/')
		return refuse(field, text, "expected a directory, beginning with /");
	if (percent && (strncmp(percent, SESSNAME, strlen(SESSNAME)) ||
			strchr(percent + strlen(SESSNAME), '%')))
		return refuse(field, text, "a % can only begin %SESSNAME%, once");
	return parse_device(field, text);
}

bool is_key_name(const char *name)
{
	char *label = strdupa(name), *identity = strsep(&label, ":");

	return label && strlen(name) <= MAX_NAME && text_is_name(identity, "_-.@") &&
	       text_is_name(label, "_-.@") && strcasecmp(identity, "none");
}

static char *parse_exported(const struct field *field, char *text)
{
	if (*text != '/' || strpbrk(text, " \"'"))
		return refuse(field, text,
			      "expected a path that begins with /, with no space or quote");
	return must(strdup(text));
}

static char *parse_id(const struct field *field, char *text)
{
	if (!text_is_name(text, "_-.:@/"))
		return refuse(field, text, "expected 1 to 63 letters, digits and _-.:@/");
	return must(strdup(text));
}

static bool looks_like_address(const char *client)
{
	return strpbrk(client, ":/") ||
	       (strchr(client, '.') && !client[strspn(client, "0123456789.")]);
}

static char *parse_grant(const struct field *field, char *text)
{
	char *access = strdupa(text), *client = strsep(&access, " "), *spelt, *grant;
	const char *wrong;

	if (!access || find_word("read|write|shared", text_trim(access)) < 0)
		return refuse(field, text,
			      "expected one client, a space, and read, write or shared");
	if (!looks_like_address(client) && strcasecmp(client, "any")) {
		if (!text_is_name(client, "_-.@") || !strcasecmp(client, "none"))
			return refuse(field, text,
				      "expected one identity, address or prefix, or any");
		return format("%s %s", client, lower(text_trim(access)));
	}
	spelt = rule_respell(client);
	wrong = is_key_name(client) && !after(client, "ip:") ?
		"an identity is the part of a key's name before the colon" : rule_check(spelt);
	grant = wrong ? refuse(field, text, wrong) :
			format("%s %s", spelt, lower(text_trim(access)));
	free(spelt);
	return grant;
}

static bool has_plain_scopes(const char *path)
{
	char *rest = strdupa(path), *scope;

	while (rest) {
		scope = strchr(strsep(&rest, "@"), '%');
		if (scope && !text_is_name(scope + 1, "_-."))
			return false;
	}
	return true;
}

static char *parse_addresses(const struct field *field, char *text)
{
	char name[PATH_NAME_SIZE];

	if (!address_parse_typed(name, text) || !has_plain_scopes(name))
		return refuse(field, text,
			      "expected one [SOURCE@]DESTINATION[:PORT], of IP addresses, host names or gid:GIDs");
	/* To the kernel that is a source and a destination, but here it looks like a list. */
	if (strchr(text, ','))
		return refuse(field, text,
			      "give each path a line of its own, and put @ after a source");
	return must(strdup(name));
}

static char *parse_path(const struct field *field, char *text)
{
	char *option = strcasestr(text, " priority"), *addresses, *path;
	char digits[4];
	int end;

	if (!option)
		return parse_addresses(field, text);
	if (sscanf(option + strlen(" priority"), " = %3[0-9]%n", digits, &end) != 1 ||
	    option[strlen(" priority") + end] || atoi(digits) > MAX_PRIORITY)
		return refuse(field, text,
			      "expected priority= to end the line, with a number from 0 to 255");
	*option = '\0';
	addresses = parse_addresses(field, text);
	path = addresses ? format("%s" PRIORITY_OPTION "%d", addresses, atoi(digits)) : NULL;
	free(addresses);
	return path;
}

static char *parse_rule(const struct field *field, char *text)
{
	char *rule = rule_respell(text);
	const char *wrong = rule_check(rule);

	if (!wrong)
		return rule;
	free(rule);
	return refuse(field, text, wrong);
}

/* Addresses with spaces between them, each as the source of a rule. */
static char *parse_drained(const struct field *field, char *text)
{
	struct names drains = drains_parse(text);
	const char *wrong = drains.count > MAX_DRAINS ? "it takes up to 32 addresses" : NULL;
	char *spelt;
	size_t i;

	for (i = 0; i < drains.count; i++) {
		spelt = rule_respell(drains.of[i]);
		free(drains.of[i]);
		drains.of[i] = spelt;
		wrong = wrong ?: rule_check(spelt);
	}
	spelt = wrong ? refuse(field, text, wrong) : drains_text(&drains);
	names_free(&drains);
	return spelt;
}

/* The text is not quoted, in case it is the secret itself. */
static char *parse_key(const struct field *field, char *file)
{
	const char *name = strsep(&file, " "), *wrong = NULL;

	if (!file || !is_key_name(name))
		wrong = "expected IDENTITY:LABEL, a space, and the file that has the secret";
	else if (strspn(text_trim(file), "0123456789abcdefABCDEF") >= SECRET_LIKE)
		wrong = "put the secret in a file that only root can read, and name that";
	else if (strpbrk(file, "#;\"'"))
		wrong = "the file's name cannot have a quote, # or ;";
	if (!wrong)
		return format("%s %s", name, text_trim(file));
	fail(STATUS_FAILED, "%s: %s", field->name, wrong);
	return NULL;
}

#define CORE		BIT(SECTION_CORE)
#define CLIENT		BIT(SECTION_CLIENT)
#define SERVER		BIT(SECTION_SERVER)
#define SESSION		BIT(SECTION_SESSION)
#define DISK		BIT(SECTION_DISK)
#define EXPORT		BIT(SECTION_EXPORT)

#define NUMBER(low, high)	.parse = parse_number, .min = (low), .max = (high)
#define CHOICE(choices)		.parse = parse_choice, .words = (choices)

const struct field fields[] = {
	{ "dev_search_path", SERVER, .parse = parse_search_path, .fallback = "" },
	{ "allow", SERVER, FIELD_REPEATS, .parse = parse_rule },
	{ "require_auth", SERVER, .parse = parse_switch, .fallback = "auto" },
	{ "key", SERVER, FIELD_REPEATS, .parse = parse_key },
	{ "port", SERVER | SESSION, NUMBER(1, 65535), .fallback = "1234" },
	{ "path", SESSION, FIELD_REQUIRED | FIELD_REPEATS, .parse = parse_path },
	{ "key", SESSION, .parse = parse_key },
	{ "session", DISK, FIELD_REQUIRED, .parse = parse_session },
	{ "device", DISK, FIELD_REQUIRED, .parse = parse_device },
	{ "access_mode", DISK, CHOICE("rw|ro|migration"), .fallback = "rw" },
	{ "nr_poll_queues", DISK, NUMBER(-1, 4095), .fallback = "0" },
	{ "hold_timeout_ms", DISK, FIELD_OF_RNBD, NUMBER(-1, INT_MAX) },
	{ "hold_timeout_ms", CLIENT, FIELD_OF_RNBD | FIELD_SETTING, NUMBER(-1, INT_MAX),
	  .fallback = "600000" },
	{ "device", EXPORT, FIELD_REQUIRED, .parse = parse_exported },
	{ "id", EXPORT, .parse = parse_id, .fallback = "" },
	{ "write_through", EXPORT, .parse = parse_switch, .fallback = "0" },
	{ "grant", EXPORT, FIELD_REPEATS, .parse = parse_grant },

	{ "rt_debug_bitmap", CORE, FIELD_SETTING, .parse = parse_categories, .fallback = "0" },
	{ "protocol", CLIENT | SERVER, FIELD_SETTING, CHOICE("auto|native|v2") },
	{ "heartbeat_timeout_ms", CLIENT | SERVER | SESSION, FIELD_SETTING, NUMBER(1000, HOUR_MS) },
	{ "suspect_timeout_ms", CLIENT | SESSION, FIELD_SETTING, NUMBER(1, HOUR_MS) },
	{ "failover_timeout_ms", CLIENT | SESSION, FIELD_SETTING, NUMBER(1, HOUR_MS) },
	{ "resume_timeout_ms", CLIENT | SESSION, FIELD_SETTING, NUMBER(0, HOUR_MS) },
	{ "max_hold_down_ms", CLIENT | SESSION, FIELD_SETTING, NUMBER(0, HOUR_MS) },
	{ "v2_fast_failover", CLIENT | SESSION, FIELD_SETTING, .parse = parse_switch },
	{ "mpath_policy", CLIENT | SESSION, FIELD_SETTING,
	  CHOICE("service-time|min-inflight|min-latency|round-robin") },
	{ "min_connections", CLIENT | SESSION, FIELD_SETTING, NUMBER(2, 4096) },
	{ "max_connections", CLIENT | SERVER | SESSION, FIELD_SETTING, NUMBER(2, 4096) },
	{ "connection_idle_ms", CLIENT | SESSION, FIELD_SETTING, NUMBER(100, HOUR_MS) },
	{ "max_reconnect_attempts", SESSION, FIELD_SETTING, NUMBER(-1, 9999) },
	{ "drained", CLIENT | SERVER, FIELD_SETTING, .parse = parse_drained, .fallback = "none" },
	{ "tos", CLIENT, FIELD_SETTING, NUMBER(-1, 255) },
	{ "gather_rtt_us", CLIENT, FIELD_SETTING, NUMBER(0, 1000000) },
	{ "max_sessions", SERVER, FIELD_SETTING, NUMBER(1, INT_MAX) },
	{ "max_paths", SERVER, FIELD_SETTING, NUMBER(1, 128) },
	{ "max_handshakes", SERVER, FIELD_SETTING, NUMBER(1, 65535) },
	{ "handshake_timeout_ms", SERVER, FIELD_SETTING, NUMBER(100, HOUR_MS) },
	{ "memory_limit_mb", SERVER, FIELD_SETTING, NUMBER(0, INT_MAX) },
	{ "pool_limit_mb", SERVER, FIELD_SETTING, NUMBER(0, INT_MAX) },
	{ "bulk_ahead_us", SERVER, FIELD_SETTING, NUMBER(0, 1000000) },
	{ "always_invalidate", SERVER, FIELD_AT_LOAD, .parse = parse_switch, .fallback = "1" },
	{ "max_chunk_size", SERVER, FIELD_AT_LOAD, .parse = parse_power_of_two,
	  .min = 8192, .max = 1 << 28, .fallback = "131072" },
	{ "sess_queue_depth", SERVER, FIELD_AT_LOAD, NUMBER(1, 65535), .fallback = "512" },
	{}
};

/* In @name, letter case does not matter, and "-" will do for "_". */
const struct field *field_find(enum section_kind kind, const char *name)
{
	char *spelt = strdupa(name), *dash;
	const struct field *field;

	while ((dash = strchr(spelt, '-')))
		*dash = '_';
	for (field = fields; field->name; field++)
		if (field_is_in(field, kind) && !strcasecmp(field->name, spelt))
			return field;
	return NULL;
}
