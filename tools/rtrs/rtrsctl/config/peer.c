// SPDX-License-Identifier: GPL-2.0
/*
 * The [session] that leads to a server, found or made from the addresses that were typed.
 *
 * Host names are looked up now, and only addresses are saved. So a boot needs no DNS.
 */
#include <ctype.h>
#include <unistd.h>

#include "kernel/discover.h"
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
			    path_named(session, address_destination(peer->paths.of[i]), NULL))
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

static const char *without_ip(const char *address)
{
	return after(address, "ip:") ?: address;
}

/*
 * Without a source, all paths into one subnet would leave by one interface. So where there
 * are several, a path gets the one that has the fewest. The caller frees the result, which
 * is NULL if the session has the path.
 */
static char *choose_source(const struct section *session, const char *path)
{
	const char *to = address_destination(path), *shown = without_ip(to), *source = NULL;
	struct names sources;
	char *chosen;
	size_t i;

	if (path_named(session, path, NULL))
		return NULL;
	sources = interface_addresses(path);
	for (i = 0; sources.count > 1 && i < sources.count; i++)
		if (!source || count_from(session, sources.of[i]) < count_from(session, source))
			source = sources.of[i];
	if (source)
		note("%zu interfaces are in the subnet of %s, so its path gets the source %s",
		     sources.count, shown, source);
	else if (to != path)
		source = without_ip(strndupa(path, to - 1 - path));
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
		path = choose_source(edit_find(edit, SECTION_SESSION, session), peer->paths.of[i]);
		if (path)
			edit_set(edit, SECTION_SESSION, session, "path", path);
		free(path);
	}
	if (atoi(port))
		edit_set(edit, SECTION_SESSION, session, "port", port);
	return edit->status;
}

/*
 * Asks the server of an open session with one path for its other addresses, and gives the
 * session the paths to those. Returns whether there are any. No answer is no failure.
 */
bool peer_find_paths(struct edit *edit, const char *name)
{
	const struct section *session = edit_find(edit, SECTION_SESSION, name);
	char first[PATH_NAME_SIZE];
	struct discovery found;
	bool more;

	path_addresses(first, path_next(session, NULL));
	if (discover(&found, name, first, section_value(session, "port")))
		note("the server tells no other address; \"rtrsctl path add --save\" adds a path");
	last_failure = STATUS_OK;
	more = found.paths.count > 1 &&
	       !peer_describe(&(struct peer){ .paths = found.paths }, edit, name);
	discovery_free(&found);
	return more;
}
