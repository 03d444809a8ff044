// SPDX-License-Identifier: GPL-2.0
/*
 * grant and revoke: who may use an export.
 *
 * A grant is of no use to a client that the server does not admit. So an identity gets a
 * key, and on a server without keys an address gets a rule. Neither may lock out a client
 * that gets in today.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "config/keyfile.h"
#include "config/rule.h"
#include "grant.h"
#include "kernel/rnbd.h"
#include "util/interface.h"

static const struct section *server_of(const struct edit *edit)
{
	return edit_find(edit, SECTION_SERVER, "");
}

static bool server_has(const struct edit *edit, const char *field)
{
	return section_find(server_of(edit), field, NULL);
}

static bool is_identity(const char *client)
{
	return !strchr(client, ':') && !streq(client, "any");
}

int export_must_exist(const struct edit *edit, const char *name)
{
	if (edit_has(edit, SECTION_EXPORT, name))
		return STATUS_OK;
	if (!config_check_name(SECTION_EXPORT, name) && file_exists(RNBD_EXPORTS, name))
		return fail(STATUS_FAILED,
			    "export %s was made by hand in configfs; \"rtrsctl export\" takes it over",
			    name);
	if (!server_of(edit) && !side_loaded(SERVER))
		return fail(STATUS_NOT_FOUND,
			    "there is no export \"%s\", since this machine is no server; run this on the server",
			    name);
	return fail(STATUS_NOT_FOUND, "there is no export \"%s\"; see \"rtrsctl exports\"", name);
}

/* Adds a client as the file spells it. "ip:HOST" gives one for each of the host's addresses. */
static int read_client(struct names *clients, const char *text)
{
	char *line, *spelt;

	if (after(text, "ip:") && !strchr(text, ' '))
		return rule_look_up(clients, text);
	if (*text == '-')
		return fail(STATUS_USAGE, "a client's name cannot begin with \"-\"");
	line = format("%s read", text);
	spelt = config_spell(SECTION_EXPORT, "grant", line);
	free(line);
	if (!spelt)
		return STATUS_FAILED;
	*strchr(spelt, ' ') = '\0';
	*APPEND(clients->of, clients->count) = spelt;
	return STATUS_OK;
}

static void note_rules(const struct section *server, const char *identity)
{
	const struct entry *rule;
	bool admits = !section_value(server, "allow");
	char *glob;

	for_each_value(rule, server, "allow") {
		glob = rule_glob(rule->value, " identity=");
		admits |= !streq(rule->value, "none") && !fnmatch(glob ?: "*", identity, 0);
		free(glob);
	}
	if (!admits)
		note("no rule admits %s; run \"rtrsctl allow add --save NETWORK identity=%s\"",
		     identity, identity);
}

/* Returns whether it has made a key. One that runs may not have been saved yet. */
static bool admit_identity(struct edit *edit, const char *identity)
{
	const struct entry *key = key_newest(server_of(edit), identity);

	if (key) {
		edit_set(edit, SECTION_SERVER, "", "key", strdupa(key->value));
		return false;
	}
	/* That is what a server is left with when its last key goes. */
	if (!server_has(edit, "key"))
		edit_unset(edit, SECTION_SERVER, "", "allow", "none");
	if (server_has(edit, "allow") && !server_has(edit, "key") &&
	    !server_has(edit, "require_auth")) {
		edit_set(edit, SECTION_SERVER, "", "require_auth", "no");
		note("the allow list still admits clients that have no key");
		note("once all have one, run \"rtrsctl set --save require_auth=yes\"");
	}
	if (server_has(edit, "dev_search_path"))
		note("%s can also open the devices under dev_search_path", identity);
	if (keyfile_make(edit, identity))
		return false;
	note_rules(server_of(edit), identity);
	return true;
}

/* A rule would also open all of dev_search_path to the address. */
static void admit_address(struct edit *edit, const char *source)
{
	if (server_has(edit, "key") || server_has(edit, "dev_search_path"))
		note("the server's keys and rules must also admit a client at %s", source);
	else if (!section_find(server_of(edit), "allow", "any") &&
		 !section_find(server_of(edit), "allow", "none"))
		edit_set(edit, SECTION_SERVER, "", "allow", source);
}

static bool is_read_only(const char *device)
{
	char path[PATH_MAX];
	int fd = open(file_path(path, "", device + 1), O_RDONLY | O_NONBLOCK | O_CLOEXEC), flag = 0;

	if (fd < 0)
		return false;
	ioctl(fd, BLKROGET, &flag);
	close(fd);
	return flag;
}

static int check_access(const struct edit *edit, const char *export, const char *access)
{
	const struct entry *device =
		section_find(edit_find(edit, SECTION_EXPORT, export), "device", NULL);

	if (!streq(access, "read") && !streq(access, "write") && !streq(access, "shared"))
		return fail(STATUS_USAGE, "expected read, write or shared, not \"%s\"", access);
	if (streq(access, "read") || !device || !is_read_only(device->value))
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "%s is read-only; give the access \"read\", or try \"blockdev --setrw\" on it",
		    device->value);
}

static void give(struct edit *edit, const char *export, const char *client, const char *access,
		 struct given *given)
{
	char *line = format("%s %s", client, access);

	SET_TEXT(given->client, client);
	edit_set(edit, SECTION_EXPORT, export, "grant", line);
	free(line);
	if (edit->status)
		return;
	if (is_identity(client))
		given->has_new_key = admit_identity(edit, client);
	else if (!streq(client, "any"))
		admit_address(edit, client);
}

/* @clients ends in NULL. The caller frees the array of @givens. */
int grants_give(struct edit *edit, const char *export, char **clients, const char *access,
		struct givens *givens)
{
	int status = edit->status ?: check_access(edit, export, access);
	struct names spelt = {};
	size_t i;

	for (; !status && *clients; clients++)
		status = read_client(&spelt, *clients);
	for (i = 0; !status && i < spelt.count; i++)
		give(edit, export, spelt.of[i], access, APPEND(givens->of, givens->count));
	names_free(&spelt);
	if (!status && !edit->status && !server_has(edit, "key") && !server_has(edit, "allow"))
		return fail(STATUS_USAGE,
			    "this server admits nobody yet; name a client, which gets a key, or its address");
	return status ?: edit->status;
}

/* Returns this machine's RDMA addresses, those in the subnet of @client if any are. */
static struct names own_addresses(const char *client)
{
	struct names own = interface_addresses(strndupa(client, strcspn(client, "/")));

	if (!own.count)
		own = interface_addresses(NULL);
	if (!own.count)
		names_add(&own, "SERVER");
	return own;
}

/* Prints the beginning of a client's command, which brings it this key. */
void print_key_pipe(const char *name)
{
	struct names own = own_addresses(name);

	printf("ssh root@%s rtrsctl key print %s | ", own.of[0], name);
	names_free(&own);
}

/* One address is enough, since the client asks for the others. Brackets are special to a shell. */
static void print_map(const char *export, const char *client, const char *access, const char *port)
{
	struct names own = own_addresses(client);
	size_t i;

	printf("On %s, run as root:\n\n    ",
	       streq(client, "any") ? "a client" : after(client, "ip:") ?: client);
	if (is_identity(client))
		print_key_pipe(client);
	printf("rtrsctl map%s%s %s ", is_identity(client) ? " --key -" : "",
	       streq(access, "read") ? " --read-only" : "", export);
	printf(!port ? "%s%s\n\n" : strchr(own.of[0], ':') ? "'[%s]:%s'\n\n" : "%s:%s\n\n",
	       own.of[0], port ?: "");
	if (own.count > 1) {
		printf("If it cannot reach %s, give ", own.of[0]);
		for (i = 1; i < own.count; i++)
			printf("%s%s", own.of[i], i + 1 < own.count ? " or " : " instead.\n");
	}
	names_free(&own);
}

void grants_print_steps(const struct edit *edit, const char *export, const char *access,
			const struct givens *givens)
{
	const struct entry *port = section_find(server_of(edit), "port", NULL);
	const struct given *given;

	for_each_of(given, givens) {
		if (given->has_new_key)
			printf("Made a key for %s.\n", given->client);
		print_map(export, given->client, access, port ? port->value : NULL);
	}
}

static int grant(char **operands)
{
	const char *export = operands[0], *access = operands[2] ?: "write";
	struct givens givens = {};
	struct edit edit;
	int status;

	status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT) ?: export_must_exist(&edit, export) ?:
		 grants_give(&edit, export, (char *[]){ operands[1], NULL }, access, &givens) ?:
		 edit_apply_if_running(&edit);
	if (!status)
		grants_print_steps(&edit, export, access, &givens);
	free(givens.of);
	return edit_end(&edit, status);
}

static int take_away(struct edit *edit, const char *export, const char *client)
{
	if (!edit_unset(edit, SECTION_EXPORT, export, "grant", client))
		return edit->status ?: fail(STATUS_NOT_FOUND, "export %s has no grant for %s",
					    export, client);
	return edit->status;
}

/* Somebody who fences a client must not believe that it is out. */
static void note_others(const struct section *export)
{
	const struct entry *grant;

	if (export)
		for_each_value(grant, export, "grant")
			if (!is_identity(strndupa(grant->value, strcspn(grant->value, " "))))
				note("the grant \"%s\" stays, and may cover that client too",
				     grant->value);
}

static int revoke_grant(char **operands)
{
	struct names clients = {};
	struct edit edit;
	int status;
	size_t i;

	status = edit_begin(&edit, SERVER, SAVE_BY_DEFAULT) ?:
		 export_must_exist(&edit, operands[0]) ?: read_client(&clients, operands[1]);
	for (i = 0; !status && i < clients.count; i++)
		status = take_away(&edit, operands[0], clients.of[i]);
	status = status ?: edit_apply_if_running(&edit);
	for (i = 0; !status && i < clients.count; i++)
		printf("Revoked %s from %s. If it had the disk open, that has failed.%s\n",
		       operands[0], clients.of[i],
		       key_newest(server_of(&edit), clients.of[i]) ? " Its key stays." : "");
	if (!status)
		note_others(edit_find(&edit, SECTION_EXPORT, operands[0]));
	names_free(&clients);
	return edit_end(&edit, status);
}

const struct command grant_commands[] = {
	{ "grant", "EXPORT CLIENT [read|write|shared]", 2, 3, "let a client use an export",
	  { save_options }, NULL, grant },
	{ "revoke", "EXPORT CLIENT", 2, 2, "take an export away from a client",
	  { save_options }, NULL, revoke_grant },
	{}
};
