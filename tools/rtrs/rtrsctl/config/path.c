// SPDX-License-Identifier: GPL-2.0
/* The lines "path = ..." of a [session], and which of the kernel's paths they mean. */
#include "kernel/drain.h"
#include "path.h"

const char *path_addresses(char addresses[PATH_NAME_SIZE], const struct entry *path)
{
	set_text(addresses, strcspn(path->value, " ") + 1, path->value);
	return addresses;
}

/* Returns NULL if the line gives none. */
const char *path_priority(const struct entry *path)
{
	return after(strchrnul(path->value, ' '), PRIORITY_OPTION);
}

static bool comes_before(const struct entry *a, const struct entry *b)
{
	return (atoi(path_priority(a) ?: "0") - atoi(path_priority(b) ?: "0") ?: a - b) < 0;
}

/* Returns the first path by priority and then by line, or the one after @previous; or NULL. */
const struct entry *path_next(const struct section *session, const struct entry *previous)
{
	const struct entry *path, *next = NULL;

	for_each_value(path, session, "path")
		if ((!previous || comes_before(previous, path)) &&
		    (!next || comes_before(path, next)))
			next = path;
	return next;
}

static void cut_scopes(char *addresses)
{
	char *scope, *end;

	while ((scope = strchr(addresses, '%'))) {
		end = strchrnul(scope, '@');
		memmove(scope, end, strlen(end) + 1);
	}
}

/*
 * The kernel's @name for a path always has a source, and never a scope. A line with a host
 * name means one path, to any of that host's addresses.
 */
bool path_is(const struct entry *path, const char *name)
{
	char addresses[PATH_NAME_SIZE];
	struct names candidates = address_candidates(path_addresses(addresses, path));
	bool found;
	size_t i;

	for (i = 0; i < candidates.count; i++)
		cut_scopes(candidates.of[i]);
	found = names_find(&candidates, name) || names_find(&candidates, address_destination(name));
	names_free(&candidates);
	return found;
}

/* Whether this client has drained an address of the line. */
bool path_is_drained(const struct entry *path)
{
	char addresses[PATH_NAME_SIZE];
	struct names candidates = address_candidates(path_addresses(addresses, path));
	struct names drains = drains_read(CLIENT);
	bool drained = candidates.count && drains_find(&drains, *candidates.of);

	names_free(&drains);
	names_free(&candidates);
	return drained;
}

/* Whether each host name in the session's paths has an address now. */
bool paths_are_known(const struct section *session)
{
	char addresses[PATH_NAME_SIZE];
	const struct entry *path;
	struct names candidates;
	bool known = true;

	for_each_value(path, session, "path") {
		candidates = address_candidates(path_addresses(addresses, path));
		known &= !!candidates.count;
		names_free(&candidates);
	}
	return known;
}

/* Returns the line for the kernel's path, or NULL. One with a source wins. @session may be NULL. */
const struct entry *path_find(const struct section *session, const char *name)
{
	const struct entry *path, *found = NULL;

	if (session)
		for_each_value(path, session, "path")
			if (path_is(path, name) && (!found || strchr(path->value, '@')))
				found = path;
	return found;
}

/*
 * Returns the first line but @other with the destination of @name, and with its source if it
 * has one; or NULL.
 */
const struct entry *path_named(const struct section *session, const char *name,
			       const struct entry *other)
{
	const struct entry *path, *found = NULL;
	char addresses[PATH_NAME_SIZE];
	struct names meant;
	size_t i;

	for_each_value(path, session, "path") {
		meant = address_candidates(path_addresses(addresses, path));
		for (i = 0; !found && path != other && i < meant.count; i++)
			if (streq(meant.of[i], name) ||
			    streq(address_destination(meant.of[i]), name))
				found = path;
		names_free(&meant);
	}
	return found;
}
