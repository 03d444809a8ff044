// SPDX-License-Identifier: GPL-2.0
/*
 * The fuzzer of the text parsers. A parser reads no more than it is given, and
 * changes nothing if it refuses. What it accepts means the same once printed,
 * and with space around it. Text from a peer comes out fit to show.
 */
#include <rdma/rtrs.h>

#include "core/addr.h"
#include "core/diag/debug.h"
#include "core/limits.h"
#include "core/rules.h"
#include "core/text.h"
#include "fuzz.h"

#define UNTOUCHED	0x5a
#define PORT		1234

/* The input as a string, which ends at its first NUL. The next call frees it. */
static const char *string_of(const void *data, size_t len)
{
	static char *string;

	free(string);
	string = strndup(data, len);
	return string;
}

/* A string in the other letter case, and with space around it. The next call frees it. */
static const char *respelled(const char *text)
{
	static char *other;

	free(other);
	require(asprintf(&other, " \t%s\r\n", text) > 0);
	for (char *c = other; *c; c++)
		*c ^= isascii(*c) && isalpha(*c) ? 'a' ^ 'A' : 0;
	return other;
}

struct ends {
	struct sockaddr_storage src, dst;
	bool has_src;
};

static bool parse_ends(struct ends *ends, const char *text, size_t len)
{
	struct rtrs_addr addr = { &ends->src, &ends->dst };
	struct ends before;

	memset(ends, UNTOUCHED, sizeof(*ends));
	memcpy(&before, ends, sizeof(before));
	if (rtrs_addr_to_sockaddr(text, len, PORT, &addr)) {
		require(addr.src && !memcmp(&before, ends, sizeof(before)));
		return false;
	}
	ends->has_src = addr.src;
	return true;
}

static void forget_scope(struct sockaddr_storage *addr)
{
	if (addr->ss_family == AF_INET6)
		((struct sockaddr_in6 *)addr)->sin6_scope_id = 0;
}

static int print_ends(struct ends *ends, char *buf, size_t size)
{
	if (!ends->has_src)
		return sockaddr_to_str((struct sockaddr *)&ends->dst, buf, size);
	return rtrs_addr_to_str(&(struct rtrs_addr){ &ends->src, &ends->dst }, buf, size);
}

static bool address(const void *data, size_t len)
{
	char whole[2 * RTRS_ADDR_SIZE], *cut;
	size_t room = len % sizeof(whole);
	struct ends ends, again;
	const char *other;

	if (!parse_ends(&ends, data, len))
		return false;
	/* The name of an interface has a case of its own. */
	other = respelled(string_of(data, len));
	require(strchr(other, '%') || (parse_ends(&again, other, strlen(other)) &&
				       !memcmp(&ends, &again, sizeof(ends))));

	forget_scope(&ends.src);
	forget_scope(&ends.dst);
	require(parse_ends(&again, whole, print_ends(&ends, whole, sizeof(whole))));
	require(!memcmp(&ends, &again, sizeof(ends)));

	cut = malloc(room + 1);
	require(print_ends(&ends, cut, room + 1) == min(room, strlen(whole)));
	require(!strncmp(cut, whole, room));
	free(cut);
	return true;
}

static bool number(const void *data, size_t len)
{
	int value = UNTOUCHED, again;
	const char *digits;

	if (rtrs_text_to_int(data, len, &value)) {
		require(value == UNTOUCHED);
		return false;
	}
	digits = rtrs_text_trim(data, &len);
	require(strtoll(string_of(digits, len), NULL, 10) == value);
	digits = respelled(string_of(digits, len));
	require(!rtrs_text_to_int(digits, strlen(digits), &again) && again == value);
	return true;
}

static bool word(const void *data, size_t len)
{
	bool is = rtrs_text_is(data, len, "native");
	size_t kept = len;
	const char *text = rtrs_text_trim(data, &kept);

	require((void *)text >= data && (void *)text + kept <= data + len);
	require(!kept || (!isspace(text[0]) && !isspace(text[kept - 1])));
	require(is == (kept == strlen("native") && rtrs_text_starts(data, len, "native")));
	return is;
}

/* Whatever is refused, the log gets one short line with no control character. */
static bool refusal(const void *data, size_t len)
{
	size_t logged;

	rtrs_text_refuse("owner", "file", data, len, "why");
	logged = strlen(last_logged);
	require(logged < 512 && last_logged[logged - 1] == '\n');
	for (size_t i = 0; i < logged - 1; i++)
		require(isprint(last_logged[i]));
	return !strstr(last_logged, "\"...: why");
}

static void check_label(const char *name, const char *label)
{
	require(is_word(label) && !strchr(label, '"'));
	for (; *label; name++) {
		unsigned int c = (u8)*label++;

		if (c == '\\') {
			require(sscanf(label, "x%2x", &c) == 1);
			label += strlen("x00");
		}
		require(c == (u8)*name);
	}
	require(!*name);
}

/* The name is in a field of the wire's size, which need not have a NUL. */
static bool session_name(const void *data, size_t len)
{
	char name[RTRS_NAME_SIZE], *label;

	memcpy_and_pad(name, sizeof(name), data, len, 0);
	if (!rtrs_name_valid(name))
		return false;
	require(*name && memchr(name, 0, sizeof(name)) && !strchr(name, '/') && !strchr(name, '.'));
	label = rtrs_name_escape(name);
	check_label(name, label);
	free(label);
	return true;
}

static bool debug_bitmap(const void *data, size_t len)
{
	const char *text = string_of(data, len);
	u32 bitmap = UNTOUCHED, again;
	char printed[16];

	if (rtrs_debug_parse(text, &bitmap)) {
		require(bitmap == UNTOUCHED);
		return false;
	}
	require(!rtrs_debug_parse(respelled(text), &again) && again == bitmap);
	snprintf(printed, sizeof(printed), "%u\n", bitmap);
	require(!rtrs_debug_parse(printed, &again) && again == bitmap);
	return true;
}

/* A list is refused at a rule of its own. One that passes lets no more in for a name or a key. */
static bool allow_list(const void *data, size_t len)
{
	struct sockaddr_storage source;
	struct rtrs_applicant who = { .source = &source };
	const char *list = string_of(data, len), *at = list;
	bool listed;

	if (rtrs_allow_check(&at)) {
		require(at >= list && at <= list + strlen(list));
		return false;
	}
	require(!rtrs_addr_to_sockaddr("ip:192.0.2.1", SIZE_MAX / 2, 0,
				       &(struct rtrs_addr){ .dst = &source }));
	listed = !rtrs_allow_judge(list, &who);
	who.name = "db-1";
	who.identity = "db";
	require(listed == (rtrs_allow_judge(list, &who) != RTRS_REASON_ADDRESS_NOT_ALLOWED));
	return true;
}

/* A list of drained addresses has exactly those that its words have, each read as a source. */
static bool prefixes(const void *data, size_t len)
{
	struct rtrs_prefix of[RTRS_MAX_PREFIXES];
	const char *list = string_of(data, len);
	bool has = false, some_word_has = false;
	struct sockaddr_storage addr;
	unsigned int count;

	if (rtrs_prefixes_parse(list, of, &count))
		return false;
	require(count <= RTRS_MAX_PREFIXES);
	require(!rtrs_addr_to_sockaddr("ip:192.0.2.1", SIZE_MAX / 2, 0,
				       &(struct rtrs_addr){ .dst = &addr }));
	while (count--)
		has |= rtrs_prefix_has(&of[count], &addr);
	while (*list) {
		char word[RTRS_KEY_NAME_SIZE] = "";

		for (size_t i = 0; *list && *list != ';' && !isspace(*list); i++)
			word[i] = *list++;
		some_word_has |= rtrs_source_has(word, &addr);
		list += !!*list;
	}
	require(has == some_word_has);
	return true;
}

static bool key_rules(const void *data, size_t len)
{
	const char *list = string_of(data, len), *at = list;
	char name[RTRS_KEY_NAME_SIZE];

	if (rtrs_key_rules_check(&at))
		return false;
	if (rtrs_key_rules_choose(list, "db-1", name))
		require(rtrs_key_name_valid(name) && strstr(list, name));
	return true;
}

/* As it comes in a proof: in a field that need not have a NUL. */
static bool key_name(const void *data, size_t len)
{
	char name[RTRS_KEY_NAME_SIZE];

	memcpy_and_pad(name, sizeof(name), data, len, 0);
	if (!rtrs_key_name_valid(name))
		return false;
	require(memchr(name, 0, sizeof(name)) && is_word(name) && strchr(name, ':'));
	return true;
}

const struct subject subjects[] = {
	{ 'a', address },
	{ 'n', number },
	{ 'w', word },
	{ 'r', refusal },
	{ 's', session_name },
	{ 'd', debug_bitmap },
	{ 'l', allow_list },
	{ 'p', prefixes },
	{ 'K', key_rules },
	{ 'k', key_name },
	{}
};
