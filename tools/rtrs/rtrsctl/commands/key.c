// SPDX-License-Identifier: GPL-2.0
/* key: the secrets with which clients and servers prove who they are. */
#include "config/keyfile.h"
#include "kernel/keyring.h"
#include "key.h"
#include "util/table.h"

enum { COL_NAME, COL_SIDE, COL_PATHS };

static const struct table_spec keys_table = {
	.name = "keys",
	.columns = (const struct column[]) {
		[COL_NAME]	= { "NAME", COLUMN_TEXT, "IDENTITY:LABEL" },
		[COL_SIDE]	= { "SIDE", COLUMN_TEXT, "client or server" },
		[COL_PATHS]	= { "PATHS", COLUMN_COUNT, "paths that authenticated with it" },
		{}
	},
};

static const char *force;

static const struct opt remove_options[] = {
	{ 'f', "force", NULL, &force, "with --save: even if a client still needs it" },
	{}
};

static int key_generate(char **operands)
{
	char secret[SECRET_TEXT_SIZE];

	return secret_make(secret) ?: puts(secret) < 0;
}

long long key_count_paths(const struct sessions *sessions, const struct side *side,
			  const char *key)
{
	const struct session *session;
	const struct path *path;
	long long count = 0;

	for_each_session(session, sessions)
		for_each_path(path, session)
			count += session->side == side && streq(path->key, key);
	return count;
}

static void add_keys(struct table *table, const struct sessions *sessions, const struct side *side)
{
	struct row row = row_empty();
	struct names names;
	size_t i;

	keyring_list(side, &names);
	for (i = 0; i < names.count; i++) {
		row.text[COL_NAME] = names.of[i];
		row.text[COL_SIDE] = side->name;
		row.number[COL_PATHS] = key_count_paths(sessions, side, names.of[i]);
		table_add(table, NULL, &row);
	}
	names_free(&names);
}

static int key_list(char **operands)
{
	struct table *table = table_new(&keys_table);
	struct sessions sessions = sessions_read(NULL);
	const struct side *side;

	for_each_side(side)
		if (side->chosen || (side_wanted(side) && keyring_exists(side)))
			add_keys(table, &sessions, side);
	table_print(table);
	sessions_free(&sessions);
	return last_failure;
}

/* A key in the server's ring lets somebody in, so its side is never guessed. */
static int choose_side(void)
{
	if (CLIENT->chosen || SERVER->chosen)
		return STATUS_OK;
	if (side_loaded(CLIENT) && side_loaded(SERVER))
		return fail(STATUS_USAGE, "both sides are loaded: add --client, --server or both");
	if (!side_loaded(CLIENT) && !side_loaded(SERVER))
		return fail(STATUS_NOT_FOUND, "RTRS is not loaded");
	(side_loaded(CLIENT) ? CLIENT : SERVER)->chosen = "";
	return STATUS_OK;
}

/* A secret is never an operand, which any user could see. */
static int key_add(char **operands)
{
	char secret[SECRET_TEXT_SIZE];
	int status = choose_side() ?: secret_read(secret, operands[1]);
	const struct side *side;

	for_each_side(side)
		if (!status && side->chosen)
			status = keyring_add(side, operands[0], secret);
	explicit_bzero(secret, sizeof(secret));
	return status;
}

static int print_key(const struct config *config, const char *text)
{
	const struct section *server = config_find(config, SECTION_SERVER, "");
	const struct entry *entry = section_find(server, "key", text) ?: key_newest(server, text);
	struct key key;
	char *file;
	int status;

	if (!entry)
		return fail(STATUS_NOT_FOUND,
			    "this server has no key for \"%s\"; \"rtrsctl grant\" makes one", text);
	entry_first_word(key.name, entry);
	file = entry_key_file(config, entry);
	status = secret_read_private(key.secret, file);
	if (!status)
		printf("%s %s\n", key.name, key.secret);
	explicit_bzero(&key, sizeof(key));
	free(file);
	return status;
}

static int key_print(char **operands)
{
	struct draft running;
	int status = edit_open_running(&running, SERVER) ?: print_key(&running.config, operands[0]);

	draft_free(&running);
	return status;
}

/* Returns an export that is granted to the identity, or NULL. */
static const struct section *find_grant(const struct config *config, const char *identity)
{
	const struct section *export;

	for_each_of_kind(export, config, SECTION_EXPORT)
		if (section_find(export, "grant", identity))
			return export;
	return NULL;
}

static int check_unneeded(const struct edit *edit, const char *name)
{
	struct sessions sessions = sessions_read(NULL);
	long long paths = key_count_paths(&sessions, SERVER, name);
	char identity[MAX_NAME + 1];
	const struct section *export;

	sessions_free(&sessions);
	key_identity(identity, name);
	export = find_grant(edit_config(edit), identity);
	if (paths)
		return fail(STATUS_FAILED,
			    "%s is in use; --force removes it, and ends its sessions", name);
	if (export && !key_newest(edit_find(edit, SECTION_SERVER, ""), identity))
		return fail(STATUS_FAILED,
			    "%s needs this key for export %s; run \"rtrsctl revoke %s %s\" first, or add --force",
			    identity, export->name, export->name, identity);
	return STATUS_OK;
}

/* Without its last key, a server would admit whoever matches a rule. */
static void stay_closed(struct edit *edit)
{
	const struct section *server = edit_find(edit, SECTION_SERVER, "");

	if (!server || section_value(server, "key") ||
	    streq(section_value(server, "require_auth"), "0"))
		return;
	if (!section_value(server, "allow") || section_find(server, "allow", "none"))
		note("with no key, the server admits nobody; \"rtrsctl grant\" makes a new one");
	else
		edit->status = fail(STATUS_FAILED,
				    "without its last key, the server would admit whoever matches a rule; first run \"rtrsctl allow set --save none\", or \"rtrsctl set --save require_auth=no\"");
	edit_unset(edit, SECTION_SERVER, "", "require_auth", NULL);
	edit_set(edit, SECTION_SERVER, "", "allow", "none");
}

static int refuse_name(const struct edit *edit, const char *name)
{
	const struct section *server = edit_find(edit, SECTION_SERVER, "");
	const struct entry *key = key_newest(server, name);
	char whole[MAX_NAME + 1];

	if (CLIENT->chosen || !server)
		return fail(STATUS_NOT_FOUND,
			    "--save removes a server's key; on a client, \"rtrsctl unmap --forget DISK\" removes the key with its last disk");
	if (!key)
		return fail(STATUS_NOT_FOUND,
			    "[server] has no key \"%s\"; see \"rtrsctl key list\"", name);
	entry_first_word(whole, key);
	return fail(STATUS_NOT_FOUND, "give the whole name of one of %s's keys, such as %s", name,
		    whole);
}

static int remove_for_good(const char *name)
{
	struct edit edit;
	int status = edit_begin(&edit, SERVER, SAVE_IF_ASKED);

	keyfile_retire(&edit, SECTION_SERVER, "", name);
	if (!status && (CLIENT->chosen || !edit_unset(&edit, SECTION_SERVER, "", "key", name)))
		status = refuse_name(&edit, name);
	if (!status && !force)
		status = check_unneeded(&edit, name);
	if (!status)
		stay_closed(&edit);
	return edit_end(&edit, status ?: edit_apply_if_running(&edit));
}

static int key_remove(char **operands)
{
	const struct side *side;

	if (edit_saves(SAVE_IF_ASKED))
		return remove_for_good(operands[0]);
	if (!choose_side())
		for_each_side(side)
			if (side->chosen)
				keyring_remove(side, operands[0]);
	return last_failure;
}

const struct command key_commands[] = {
	{ "key generate", "", 0, 0, "print a new secret", {}, NULL, key_generate },
	{ "key list", "", 0, 0, "list the keys", { side_options }, &keys_table, key_list },
	{ "key print", "IDENTITY|NAME", 1, 1, "print one of the server's keys, for its client",
	  {}, NULL, key_print },
	{ "key add", "NAME [FILE]", 1, 2, "add or replace a key, from a file or standard input",
	  { side_options }, NULL, key_add },
	{ "key remove", "NAME", 1, 1, "remove a key",
	  { remove_options, side_options, save_options }, NULL, key_remove },
	{}
};
