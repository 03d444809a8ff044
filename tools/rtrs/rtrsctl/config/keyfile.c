// SPDX-License-Identifier: GPL-2.0
/*
 * The keys that commands put in the configuration, each with its secret's file.
 *
 * The file is beside rtrs.conf, and is named after the key. One that exists is never
 * written again, and only one with such a name is ever removed.
 */
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keyfile.h"
#include "util/file.h"

/* A client has one keyring for all its servers, so their labels must differ. */
#define LABEL_EXAMPLE "20261231-3f9a0c"

/* @name may be a key's, or its whole line. */
void key_identity(char identity[MAX_NAME + 1], const char *name)
{
	set_text(identity, MAX_NAME + 1, name);
	*strchrnul(identity, ':') = '\0';
}

bool key_is_of(const char *name, const char *identity)
{
	char own[MAX_NAME + 1];

	key_identity(own, name);
	return streq(own, identity);
}

bool key_was_made_here(const char *name)
{
	int length = 0;

	return sscanf(strchrnul(name, ':'), ":%*8[0-9]-%*6[0-9a-f]%n", &length) != EOF &&
	       length == sizeof(LABEL_EXAMPLE);
}

/* Returns the last of an identity's lines, or NULL. @server may be NULL. */
const struct entry *key_newest(const struct section *server, const char *identity)
{
	const struct entry *key, *newest = NULL;

	if (server)
		for_each_value(key, server, "key")
			if (key_is_of(key->value, identity))
				newest = key;
	return newest;
}

/* The caller frees the result. */
static char *stem_of(const char *name)
{
	char *stem = must(strdup(name));

	*strchr(stem, ':') = '-';
	return stem;
}

static bool has_secret(const char *path, const struct key *key)
{
	char secret[SECRET_TEXT_SIZE];
	bool same = !secret_read_private(secret, path) && !strcasecmp(secret, key->secret);

	explicit_bzero(secret, sizeof(secret));
	return same;
}

static void write_secret(struct edit *edit, const char *path, const struct key *key)
{
	char text[SECRET_TEXT_SIZE + 1];

	snprintf(text, sizeof(text), "%s\n", key->secret);
	edit->status = file_save(path, text, 0600);
	explicit_bzero(text, sizeof(text));
	if (!edit->status)
		names_add(&edit->made, path);
}

/* Sets a section's line for the key, with a file that has its secret. */
static void store(struct edit *edit, enum section_kind kind, const char *section,
		  const struct key *key)
{
	char *stem = stem_of(key->name), *line, *path;
	unsigned int copy = 0;
	struct stat file;
	bool done = false;

	while (!done && !edit->status) {
		line = copy++ ? format("%s %s.%u.key", key->name, stem, copy) :
				format("%s %s.key", key->name, stem);
		path = entry_key_file(edit_config(edit), &(struct entry){ .value = line });
		if (lstat(path, &file))
			write_secret(edit, path, key);
		done = !edit->status && has_secret(path, key);
		if (done)
			edit_set(edit, kind, section, "key", line);
		else if (last_failure)
			edit->status = last_failure;
		free(path);
		free(line);
	}
	free(stem);
}

/* Gives the server a new key for an identity. */
int keyfile_make(struct edit *edit, const char *identity)
{
	char date[sizeof("20261231")];
	unsigned int random;
	struct key key;

	if (edit->status)
		return edit->status;
	strftime(date, sizeof(date), "%Y%m%d", gmtime(&(time_t){ time(NULL) }));
	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		edit->status = fail(STATUS_FAILED, "cannot get random bytes: %m");
	else if (snprintf(key.name, sizeof(key.name), "%s:%s-%06x", identity, date,
			  random & 0xffffff) > MAX_NAME)
		edit->status = fail(STATUS_USAGE,
				    "%s: a new key's identity has up to %zu characters",
				    identity, MAX_NAME - sizeof(LABEL_EXAMPLE));
	else
		edit->status = secret_make(key.secret);
	if (!edit->status)
		store(edit, SECTION_SERVER, "", &key);
	explicit_bzero(&key, sizeof(key));
	return edit->status;
}

/* Has the edit remove the key's file at its end, if no line names that any more. */
void keyfile_retire(struct edit *edit, enum section_kind kind, const char *section,
		    const char *name)
{
	const struct entry *key = section_find(edit_find(edit, kind, section), "key", name);
	char own[MAX_NAME + 1], *stem;

	if (!key)
		return;
	entry_first_word(own, key);
	stem = stem_of(own);
	if (after(strchr(key->value, ' ') + 1, stem) && !strchr(key->value, '/'))
		*APPEND(edit->retired.of, edit->retired.count) =
			entry_key_file(edit_config(edit), key);
	free(stem);
}

static void set_key(struct edit *edit, const char *session, const struct key *key)
{
	keyfile_retire(edit, SECTION_SESSION, session, NULL);
	store(edit, SECTION_SESSION, session, key);
}

/* Gives @key to each of the client's sessions that has the key called @old. */
void keyfile_replace(struct edit *edit, const char *old, const struct key *key)
{
	const struct section *session;
	struct names sessions = {};
	char name[MAX_NAME + 1];
	size_t i;

	for_each_of_kind(session, edit_config(edit), SECTION_SESSION) {
		if (!section_value(session, "key"))
			continue;
		entry_first_word(name, section_next(session, "key", NULL));
		if (streq(name, old))
			names_add(&sessions, session->name);
	}
	for (i = 0; i < sessions.count; i++)
		set_key(edit, sessions.of[i], key);
	names_free(&sessions);
}

/* A name stands for one secret, so any other session with that key gets it too. */
void keyfile_give(struct edit *edit, const char *session, const struct key *key)
{
	keyfile_replace(edit, key->name, key);
	set_key(edit, session, key);
}
