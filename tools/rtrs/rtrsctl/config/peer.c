// SPDX-License-Identifier: GPL-2.0
/*
 * The [session] that leads to a server, found or made from the addresses that were typed.
 *
 * Host names are looked up now, and only addresses are saved. So a boot needs no DNS.
 */
#include <ctype.h>
#include <unistd.h>

#include "keyfile.h"
#include "path.h"
#include "peer.h"
#include "util/file.h"
#include "util/interface.h"

/* @texts ends in NULL. The caller frees the paths, even after a failure. */
int peer_read(struct peer *peer, char * const *texts)
{
	int status = address_common_port(texts, &peer->port);
	char path[PATH_NAME_SIZE];

	for (; !status && *texts; texts++) {
		status = address_path(path, *texts);
		if (!status)
			names_add(&peer->paths, path);
	}
	return status;
}

/* Whether a line has the path's destination, and its source too if it has one. */
static bool has_path(const struct section *session, const char *path)
{
	char addresses[PATH_NAME_SIZE];
	const struct entry *line;
	struct names meant;
	bool found = false;
	size_t i;

	for_each_value(line, session, "path") {
		meant = address_candidates(path_addresses(addresses, line));
		for (i = 0; i < meant.count; i++)
			found |= streq(meant.of[i], path) ||
				 streq(address_destination(meant.of[i]), path);
		names_free(&meant);
	}
	return found;
}

static bool suits(const struct peer *peer, const struct section *session)
{
	const char *key = section_value(session, "key");

	return (!peer->port || peer->port == atoi(section_value(session, "port"))) &&
	       (!*peer->identity || (key && key_is_of(key, peer->identity)));
}

/* Returns the first session with a path to the server, or NULL. */
const struct section *peer_find_session(const struct peer *peer, const struct config *config)
{
	const struct section *session;
	size_t i;

	for_each_of_kind(session, config, SECTION_SESSION)
		for (i = 0; i < peer->paths.count; i++)
			if (suits(peer, session) &&
			    has_path(session, address_destination(peer->paths.of[i])))
				return session;
	return NULL;
}

/*
 * A server tells its clients' sessions apart by identity or, without keys, by name. It
 * also believes a name that is the identity, or begins with that and "@".
 */
void peer_name_session(char name[MAX_NAME + 1], const struct peer *peer,
		       const struct config *config)
{
	char own[HOST_NAME_MAX + 1] = "", *c;
	unsigned int number = 1;

	if (*peer->identity)
		SET_TEXT(own, peer->identity);
	else if (gethostname(own, sizeof(own)) || !*own)
		SET_TEXT(own, "client");
	for (c = own; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(SESSION_PUNCTUATION, *c))
			*c = '-';
	set_text(name, MAX_NAME + 1, own);
	while (config_find(config, SECTION_SESSION, name) || file_exists(CLIENT->sessions, name))
		snprintf(name, MAX_NAME + 1, "%.52s@%u", own, ++number);
}

static size_t count_from(const struct section *session, const char *source)
{
	char *prefix = format("ip:%s@", source);
	const struct entry *line;
	size_t count = 0;

	for_each_value(line, session, "path")
		count += !!after(line->value, prefix);
	free(prefix);
	return count;
}

/*
 * Without a source, all paths into one subnet would leave by one interface. So where there
 * are several, a path gets the one that has the fewest. The caller frees the result, which
 * is NULL if the session has the path.
 */
char *peer_choose_source(const struct section *session, const char *path)
{
	const char *shown = strchr(path, '@') ? path : after(path, "ip:") ?: path, *source = NULL;
	struct names sources;
	char *chosen;
	size_t i;

	if (has_path(session, path))
		return NULL;
	sources = interface_addresses(path);
	for (i = 0; sources.count > 1 && i < sources.count; i++)
		if (!source || count_from(session, sources.of[i]) < count_from(session, source))
			source = sources.of[i];
	if (source)
		note("%zu interfaces are in the subnet of %s, so its path gets the source %s; SOURCE@ADDRESS chooses another",
		     sources.count, shown, source);
	chosen = format("%s%s%s", source ?: "", source ? "@" : "", shown);
	names_free(&sources);
	return chosen;
}

/* Makes the session, or gives it the paths that it lacks. */
int peer_describe(const struct peer *peer, struct edit *edit, const char *session)
{
	const struct section *old = edit_find(edit, SECTION_SESSION, session);
	char port[WORD_SIZE], *path;
	size_t i;

	if (old && peer->port && peer->port != atoi(section_value(old, "port")))
		return fail(STATUS_USAGE, "all paths of session %s have port %s", session,
			    section_value(old, "port"));
	snprintf(port, sizeof(port), "%d", old ? 0 : peer->port);
	edit_add_section(edit, SECTION_SESSION, session);
	for (i = 0; !edit->status && i < peer->paths.count; i++) {
		path = peer_choose_source(edit_find(edit, SECTION_SESSION, session),
					  peer->paths.of[i]);
		if (path)
			edit_set(edit, SECTION_SESSION, session, "path", path);
		free(path);
	}
	if (atoi(port))
		edit_set(edit, SECTION_SESSION, session, "port", port);
	return edit->status;
}
