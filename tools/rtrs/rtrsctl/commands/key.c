// SPDX-License-Identifier: GPL-2.0
/* key: the secrets with which clients and servers prove who they are. */
#include <sys/random.h>

#include "config/secret.h"
#include "kernel/keyring.h"
#include "kernel/session.h"
#include "util/table.h"

#define NEW_SECRET_BYTES	32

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

static int key_generate(char **operands)
{
	unsigned char secret[NEW_SECRET_BYTES];
	size_t i;

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return fail(STATUS_FAILED, "cannot get random bytes: %m");
	for (i = 0; i < sizeof(secret); i++)
		printf("%02x", secret[i]);
	putchar('\n');
	return STATUS_OK;
}

static long long count_users(const struct sessions *sessions, const struct side *side,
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
		row.number[COL_PATHS] = count_users(sessions, side, names.of[i]);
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

static int key_remove(char **operands)
{
	const struct side *side;

	if (!choose_side())
		for_each_side(side)
			if (side->chosen)
				keyring_remove(side, operands[0]);
	return last_failure;
}

const struct command key_commands[] = {
	{ "key generate", "", 0, 0, "print a new secret", {}, NULL, key_generate },
	{ "key list", "", 0, 0, "list the keys", { side_options }, &keys_table, key_list },
	{ "key add", "NAME [FILE]", 1, 2, "add or replace a key, from a file or standard input",
	  { side_options }, NULL, key_add },
	{ "key remove", "NAME", 1, 1, "remove a key", { side_options }, NULL, key_remove },
	{}
};
