// SPDX-License-Identifier: GPL-2.0
/*
 * key rotate: replacing a client's key, with no pause in its I/O.
 *
 * 1. On the server it makes a second key for the identity.
 * 2. On the client it takes that key, and connects each path anew with it.
 * 3. On the server it removes the old key, once it has seen the paths use the new one.
 *
 * The server knows which step is next from the identity's keys, and keeps no other record.
 */
#include "config/keyfile.h"
#include "grant.h"
#include "kernel/control.h"
#include "key.h"
#include "util/file.h"

static const char *key_file, *force;

static const struct opt rotate_options[] = {
	{ 'k', "key", "FILE", &key_file, "on the client: the new key, from \"key print\"" },
	{ 'f', "force", NULL, &force, "give up the old key, even if it may still be needed" },
	{}
};

/* The names of an identity's keys, oldest first. */
static struct names keys_of(const struct edit *edit, const char *identity)
{
	const struct section *server = edit_find(edit, SECTION_SERVER, "");
	char name[MAX_NAME + 1];
	const struct entry *key;
	struct names names = {};

	if (!server)
		return names;
	for_each_value(key, server, "key") {
		entry_first_word(name, key);
		if (key_is_of(name, identity) && !names_find(&names, name))
			names_add(&names, name);
	}
	return names;
}

static void print_steps(const char *identity, const char *old)
{
	printf("On %s, run as root:\n\n    ", identity);
	print_key_pipe(identity);
	printf("rtrsctl key rotate --key - %s\n\n"
	       "Then run \"rtrsctl key rotate %s\" here again, to remove the old key.\n",
	       old, identity);
}

static int begin(struct edit *edit, const char *identity, const char *old)
{
	if (keyfile_make(edit, identity) || edit_apply_if_running(edit))
		return STATUS_FAILED;
	printf("Made a new key for %s. The old one still works.\n", identity);
	print_steps(identity, old);
	return STATUS_OK;
}

/* A client that is switched off would come back with the old key. */
static int check_unneeded(const char *identity, const char *old, const char *new)
{
	struct sessions sessions = sessions_read(NULL);
	long long with_old = key_count_paths(&sessions, SERVER, old);
	long long with_new = key_count_paths(&sessions, SERVER, new);

	sessions_free(&sessions);
	if (force || (with_new && !with_old))
		return STATUS_OK;
	print_steps(identity, old);
	if (with_old)
		return fail(STATUS_FAILED, "the old key %s stays: %lld path%s it", old, with_old,
			    with_old == 1 ? " still uses" : "s still use");
	return fail(STATUS_FAILED,
		    "the old key %s stays: %s is not connected, and may still need it; --force removes it",
		    old, identity);
}

static int finish(struct edit *edit, const char *identity, const char *old, const char *new)
{
	if (check_unneeded(identity, old, new))
		return STATUS_FAILED;
	keyfile_retire(edit, SECTION_SERVER, "", old);
	edit_unset(edit, SECTION_SERVER, "", "key", old);
	if (edit_apply_if_running(edit))
		return STATUS_FAILED;
	printf("Removed the old key %s. The rotation is complete.\n", old);
	return STATUS_OK;
}

static int on_server(const char *identity)
{
	struct edit edit;
	int status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT);
	struct names keys = keys_of(&edit, identity);

	if (!status && !keys.count)
		status = fail(STATUS_NOT_FOUND,
			      "this server has no key for the identity \"%s\"; start the rotation on the server, which says what to run on the client",
			      identity);
	else if (keys.count == 1)
		status = begin(&edit, identity, keys.of[0]);
	else if (keys.count == 2 && key_was_made_here(keys.of[1]))
		status = finish(&edit, identity, keys.of[0], keys.of[1]);
	else if (!status)
		status = fail(STATUS_FAILED,
			      "%s has %zu keys; leave it one, with \"rtrsctl key remove --save\"",
			      identity, keys.count);
	names_free(&keys);
	return edit_end(&edit, status);
}

static bool has_key(const struct section *session, const char *name)
{
	const char *rest = after(section_value(session, "key") ?: "", name);

	return rest && *rest == ' ';
}

/* Sets @moving to the sessions that the rotation is about. Repeating it is no error. */
static int find_sessions(struct names *moving, const struct config *config, const char *old,
			 const char *new)
{
	const struct section *session;
	char identity[MAX_NAME + 1];

	key_identity(identity, new);
	if (!key_is_of(old, identity) || streq(old, new))
		return fail(STATUS_FAILED, "%s is not a new key for the identity of %s", new, old);
	for_each_of_kind(session, config, SECTION_SESSION)
		if (has_key(session, old) || has_key(session, new))
			names_add(moving, session->name);
	return moving->count ? STATUS_OK :
			       fail(STATUS_NOT_FOUND, "no session here has the key %s", old);
}

/* A server that is away may lack the new key, and would then never admit this client again. */
static int check_connected(const struct names *moving)
{
	struct sessions sessions = sessions_read(NULL);
	const struct session *session;
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !force && !status && i < moving->count; i++) {
		session = sessions_find(&sessions, CLIENT, moving->of[i]);
		if (!session || session->stats[STAT_UP] <= 0)
			status = fail(STATUS_FAILED,
				      "session %s is not connected, so the new key cannot be tried; if its server has that key, add --force",
				      moving->of[i]);
	}
	sessions_free(&sessions);
	return status;
}

/* One path at a time, so that the others carry the I/O. @trying is the last, and may be down. */
static int reconnect(const char *name, const char *key, char trying[PATH_MAX])
{
	const struct path *path;
	struct session session;
	int status = STATUS_OK;

	if (!file_exists(CLIENT->sessions, name) || session_read_one(&session, CLIENT, name))
		return STATUS_OK;
	for_each_path(path, &session) {
		if (status || !path->stats[STAT_UP] || streq(path->key, key))
			continue;
		set_text(trying, PATH_MAX, path->dir);
		status = control_path(&session, path, "reconnect", "1");
	}
	session_free(&session);
	return status;
}

static int move_paths(struct edit *edit, const struct names *moving, const char *old,
		      const char *new)
{
	char trying[PATH_MAX] = "";
	bool stuck;
	size_t i;

	for (i = 0; i < moving->count; i++)
		if (reconnect(moving->of[i], new, trying))
			break;
	if (i == moving->count)
		return STATUS_OK;

	edit_revert(edit);
	/* The path that is down comes first, so that it can carry the I/O of the others. */
	stuck = file_write(trying, "reconnect", "1");
	/* A server that sees only the new key in use would agree to remove the old one. */
	for (i = 0; i < moving->count; i++)
		stuck |= reconnect(moving->of[i], old, trying);
	if (stuck)
		return fail(STATUS_FAILED,
			    "a path does not connect with %s either, which this client keeps; run \"rtrsctl doctor\", and repeat this step before you finish on the server",
			    old);
	return fail(STATUS_FAILED, "a path cannot connect with %s, so this client keeps %s", new,
		    old);
}

static int on_client(const char *old, const struct key *key)
{
	struct names moving = {};
	struct edit edit;
	int status = edit_begin(&edit, CLIENT, SAVE_BY_DEFAULT) ?:
		     find_sessions(&moving, edit_config(&edit), old, key->name) ?:
		     check_connected(&moving);

	if (!status)
		keyfile_replace(&edit, old, key);
	status = status ?: edit_apply_if_running(&edit) ?:
		 move_paths(&edit, &moving, old, key->name);
	names_free(&moving);
	status = edit_end(&edit, status);
	if (!status)
		printf("This client now has %s. To finish, run on the server:\n\n"
		       "    rtrsctl key rotate %.*s\n", key->name, (int)strcspn(old, ":"), old);
	return status;
}

static int rotate(char **operands)
{
	struct key key = {};
	int status;

	if (!key_file)
		return on_server(operands[0]);
	status = secret_read_key(&key, key_file) ?: on_client(operands[0], &key);
	explicit_bzero(&key, sizeof(key));
	return status;
}

const struct command rotate_commands[] = {
	{ "key rotate", "IDENTITY | --key FILE OLD_KEY", 1, 1,
	  "replace a client's key, step by step", { rotate_options }, NULL, rotate },
	{}
};
