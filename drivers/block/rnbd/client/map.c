// SPDX-License-Identifier: GPL-2.0
/* Reading what is written to map_device, or to /dev/rtrs-discover. */
#include "../text.h"
#include "client.h"

#define RNBD_QUOTE_MAX 96

static const char *rnbd_parse_name(char *name, const char *value)
{
	return strscpy(name, value, RNBD_NAME_SIZE) < 0 ? "it is longer than 254 bytes" : NULL;
}

static int rnbd_hold_read(const char *text, int *ms)
{
	char word[RNBD_WORD_SIZE];

	*ms = RNBD_HOLD_DEFAULT;
	if (rnbd_text_is(text, "default"))
		return 0;
	return kstrtoint(rnbd_word(word, text), 10, ms) || *ms < RNBD_HOLD_FOR_EVER ? -EINVAL : 0;
}

/* Logs a refusal. It must not allocate: built in, parameters are set before that works. */
int rnbd_hold_parse(const char *text, int *ms)
{
	if (!rnbd_hold_read(text, ms))
		return 0;
	pr_err("rnbd: client: hold_timeout_ms: refused: expected milliseconds, -1 or default\n");
	return -EINVAL;
}

static const char *rnbd_parse_path(struct rnbd_map *map, const char *value, int *err)
{
	static const char syntax[] =
		"expected [source@]destination, each ip: or gid:; only rtrsctl takes host names";
	struct rtrs_addr *path = &map->paths[map->nr_paths];

	if (map->nr_paths == RNBD_MAX_PATHS) {
		*err = -ENOMEM;
		return "a map takes six paths; write further ones to the session's add_path";
	}
	path->src = &map->addresses[map->nr_paths][0];
	path->dst = &map->addresses[map->nr_paths][1];
	map->nr_paths++;
	*err = rtrs_addr_to_sockaddr(value, strlen(value), map->port, path);
	return *err ? syntax : NULL;
}

static const char *rnbd_parse_mode(struct rnbd_map *map, const char *value)
{
	static const char * const modes[] = RNBD_MODE_NAMES;
	char word[RNBD_WORD_SIZE];
	int mode = match_string(modes, ARRAY_SIZE(modes), rnbd_word(word, value));

	map->open.mode = mode;
	return mode < 0 ? "expected ro, rw or migration" : NULL;
}

static const char *rnbd_parse_poll_queues(struct rnbd_map *map, const char *value)
{
	int count;

	if (kstrtoint(value, 0, &count) || count < -1 || count > (int)nr_cpu_ids)
		return "expected -1, or a number up to that of the possible CPUs";
	map->nr_poll_queues = count < 0 ? nr_cpu_ids : count;
	return NULL;
}

/* Returns NULL, or what is wrong; and then perhaps an errno in *@err. */
static const char *rnbd_parse_option(struct rnbd_map *map, const char *word, int *err)
{
	const char *value = strchrnul(word, '=');

	if (!*value || !*++value)
		return "expected key=value";
	if (str_has_prefix(word, "sessname="))
		return rnbd_parse_name(map->session, value);
	if (str_has_prefix(word, "device_path="))
		return rnbd_parse_name(map->open.name, value);
	if (str_has_prefix(word, "path="))
		return rnbd_parse_path(map, value, err);
	if (str_has_prefix(word, "dest_port="))
		return kstrtou16(value, 0, &map->port) ? "expected a number up to 65535" : NULL;
	if (str_has_prefix(word, "access_mode="))
		return rnbd_parse_mode(map, value);
	if (str_has_prefix(word, "nr_poll_queues="))
		return rnbd_parse_poll_queues(map, value);
	if (str_has_prefix(word, "hold_timeout_ms="))
		return rnbd_hold_read(value, &map->hold_ms) ? "expected milliseconds, or -1" : NULL;
	return "there is no such key";
}

static int rnbd_parse_options(struct rnbd_map *map, const char *text, const char *file)
{
	char *copy __free(kfree) = kstrdup(text, GFP_KERNEL);
	const char *word, *wrong;
	char *rest;
	int err = 0;

	if (!copy)
		return -ENOMEM;
	map->open.mode = RNBD_MODE_RW;
	map->port = RNBD_DEFAULT_PORT;
	map->hold_ms = RNBD_HOLD_DEFAULT;

	for (rest = strim(copy); (word = strsep(&rest, " "));) {
		wrong = *word ? rnbd_parse_option(map, word, &err) : NULL;
		if (wrong) {
			pr_err("rnbd: client: %s: refused \"%*pEhp\": %s\n", file,
			       (int)strnlen(word, RNBD_QUOTE_MAX), word, wrong);
			return err ?: -EINVAL;
		}
	}
	return 0;
}

/* @map is zeroed. Logs a refusal. */
int rnbd_map_parse(struct rnbd_map *map, const char *text)
{
	int err = rnbd_parse_options(map, text, "map_device");

	if (err || (*map->session && *map->open.name))
		return err;
	pr_err("rnbd: client: map_device: refused: it needs sessname= and device_path=\n");
	return -EINVAL;
}

/* Likewise. */
int rnbd_discovery_parse(struct rnbd_map *map, const char *text)
{
	int err = rnbd_parse_options(map, text, "discover");

	if (err || (*map->session && !*map->open.name && !map->nr_poll_queues))
		return err;
	pr_err("rnbd: client: discover: refused: it needs sessname=, and takes no device_path= or nr_poll_queues=\n");
	return -EINVAL;
}
