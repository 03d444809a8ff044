// SPDX-License-Identifier: GPL-2.0
/*
 * map and unmap: giving this machine a server's export as a disk.
 *
 * A disk is saved only once it has been mapped, so that a mistyped name or a wrong key
 * leaves nothing behind. A new session that was given one address then asks its server for
 * the others.
 */
#include <ctype.h>

#include "config/disk.h"
#include "config/keyfile.h"
#include "config/mapper.h"
#include "config/peer.h"
#include "config/unit.h"
#include "disks.h"
#include "kernel/session.h"

#define LINKS		"/dev/rtrs"
#define UDEV_WAIT_NS	(30 * NS_PER_SEC)
#define UDEV_POLL_NS	(20 * NS_PER_MS)

static const char *key_file, *disk_name, *session_name, *read_only, *hold, *one_path;
static const char *force, *forget;

static const struct opt map_options[] = {
	{ 'k', "key", "FILE", &key_file, "what \"key print\" gave on the server; - to read it" },
	{ 'n', "name", "NAME", &disk_name, "its name in /dev/rtrs; by default the export's" },
	{ 'r', "read-only", NULL, &read_only, "do not ask to write" },
	{ 's', "session", "NAME", &session_name, "the session that carries it" },
	{ 0, "hold", "TIME", &hold, "how long I/O waits for the server; or forever, or default" },
	{ 0, "one-path", NULL, &one_path, "do not ask the server for its other addresses" },
	{}
};

static const struct opt unmap_options[] = {
	{ 'f', "force", NULL, &force, "even if it is in use, which then gets errors" },
	{ 0, "forget", NULL, &forget, "also remove its session and key, if it is the last disk" },
	{}
};

/* The names of the sections that a command is about, and whether to ask for more paths. */
struct chosen {
	char session[MAX_NAME + 1];
	char disk[MAX_NAME + 1];
	bool seeks_paths;
};

/* With no address, it is the one that has this export, or else the only one. */
static int guess_session(char name[MAX_NAME + 1], const struct config *config, const char *export)
{
	const struct section *session, *only = NULL, *having = NULL;
	size_t count = 0, nr_having = 0;

	for_each_of_kind(session, config, SECTION_SESSION) {
		only = session;
		count++;
		if (config_find_disk(config, session->name, export)) {
			having = session;
			nr_having++;
		}
	}
	if (count != 1 && nr_having != 1)
		return fail(STATUS_USAGE, "give the server's address after the export%s",
			    count ? ", or choose a --session" : "");
	set_text(name, MAX_NAME + 1, (having ?: only)->name);
	return STATUS_OK;
}

static int choose_session(char name[MAX_NAME + 1], const struct config *config,
			  const struct peer *peer, const char *export)
{
	const struct section *session;

	if (session_name) {
		set_text(name, MAX_NAME + 1, session_name);
		if (!peer->paths.count && !config_find(config, SECTION_SESSION, session_name))
			return fail(STATUS_NOT_FOUND,
				    "there is no session \"%s\" yet; give the server's address",
				    session_name);
		return config_check_name(SECTION_SESSION, session_name);
	}
	if (!peer->paths.count)
		return guess_session(name, config, export);
	session = peer_find_session(peer, config);
	if (session)
		set_text(name, MAX_NAME + 1, session->name);
	else
		peer_name_session(name, peer, config);
	return STATUS_OK;
}

static int choose_disk(struct chosen *at, const struct config *config, const char *export)
{
	const struct section *disk = config_find_disk(config, at->session, export), *namesake;
	char *c;

	if (disk && disk_name && !streq(disk_name, disk->name))
		return fail(STATUS_FAILED, "%s is already the disk %s", export, disk->name);
	SET_TEXT(at->disk, disk ? disk->name : disk_name ?: basename(export));
	for (c = at->disk; !disk_name && *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '_')
			*c = '-';
	if (config_check_name(SECTION_DISK, disk_name ?: at->disk))
		return fail(STATUS_USAGE, "choose a --name for the disk");
	namesake = config_find(config, SECTION_DISK, at->disk);
	if (namesake && namesake != disk)
		return fail(STATUS_FAILED,
			    "the name %s is taken by the export %s of session %s; choose another --name",
			    at->disk, section_value(namesake, "device"),
			    section_value(namesake, "session"));
	return STATUS_OK;
}

/* Returns the value of hold_timeout_ms, or NULL for the default. */
static const char *read_hold(char word[WORD_SIZE])
{
	if (!hold || !strcasecmp(hold, "default"))
		return NULL;
	if (!strcasecmp(hold, "forever"))
		return "-1";
	snprintf(word, WORD_SIZE, "%lld",
		 option_value("hold", hold, UNIT_NS, 0, INT_MAX * NS_PER_MS) / NS_PER_MS);
	return word;
}

static int describe_disk(struct edit *edit, const struct chosen *at, const char *export,
			 const char *hold_ms)
{
	edit_set(edit, SECTION_DISK, at->disk, "session", at->session);
	edit_set(edit, SECTION_DISK, at->disk, "device", export);
	if (read_only)
		edit_set(edit, SECTION_DISK, at->disk, "access_mode", "ro");
	if (hold_ms)
		edit_set(edit, SECTION_DISK, at->disk, "hold_timeout_ms", hold_ms);
	else if (hold)
		edit_unset(edit, SECTION_DISK, at->disk, "hold_timeout_ms", NULL);
	return edit->status;
}

static int try_disk(const struct edit *edit, const struct chosen *at)
{
	return mapper_disk(edit_config(edit), edit_find(edit, SECTION_DISK, at->disk));
}

/* A path that does not connect now is tried again by the unit. */
static int bring_up(struct edit *edit, const struct chosen *at)
{
	int status = try_disk(edit, at);

	if (!disk_is_mapped(edit_find(edit, SECTION_DISK, at->disk))) {
		edit_revert(edit);
		return fail(STATUS_FAILED, "%s is not mapped, and nothing was saved", at->disk);
	}
	if (at->seeks_paths && peer_find_paths(edit, at->session))
		status = try_disk(edit, at);
	if (status)
		note("the disk works without that path, which rtrs-client.service goes on trying");
	return edit->status;
}

/* The next command is likely to use the link. */
static bool await_link(const char *name)
{
	long long deadline = now_ns() + UDEV_WAIT_NS;

	while (!file_exists(LINKS, name) && file_exists("/run/udev", "control") &&
	       now_ns() < deadline)
		sleep_ns(UDEV_POLL_NS);
	return file_exists(LINKS, name);
}

static void report(const struct chosen *at, const char *export)
{
	struct disks disks = disks_read_named();
	const struct disk *disk;
	struct session session;

	if (!disks_find(&disks, at->disk, &disk) && !streq(disk->state, "open")) {
		printf("%s is mapped, but is not open yet; see \"rtrsctl disks\".\n", at->disk);
	} else if (disk && !session_read_one(&session, CLIENT, at->session)) {
		if (await_link(at->disk))
			printf("Mapped %s as " LINKS "/%s", export, at->disk);
		else
			printf("Mapped %s as /dev/%s", export, disk->device);
		printf(", over %lld path%s.\n", session.stats[STAT_UP],
		       session.stats[STAT_UP] == 1 ? "" : "s");
		session_free(&session);
	}
	disks_free(&disks);
}

static int map_from(const struct peer *peer, const struct key *key, const char *export)
{
	char word[WORD_SIZE];
	const char *hold_ms = read_hold(word);
	struct chosen at = {};
	struct edit edit;
	int status;

	status = edit_begin(&edit, CLIENT, SAVE_BY_DEFAULT) ?:
		 choose_session(at.session, edit_config(&edit), peer, export) ?:
		 choose_disk(&at, edit_config(&edit), export);
	at.seeks_paths = !one_path && peer->paths.count == 1 &&
			 !edit_has(&edit, SECTION_SESSION, at.session);
	status = status ?: peer_describe(peer, &edit, at.session);
	if (!status && key)
		keyfile_give(&edit, at.session, key);
	status = status ?: describe_disk(&edit, &at, export, hold_ms) ?: edit_apply(&edit) ?:
		 bring_up(&edit, &at);
	if (!status)
		report(&at, export);
	return unit_end_edit(&edit, status);
}

/* The key may be slow to come, so it is read before any lock is taken. */
static int map(char **operands)
{
	struct peer peer = {};
	struct key key = {};
	int status = peer_read(&peer, operands + 1);

	if (!status && key_file)
		status = secret_read_key(&key, key_file);
	key_identity(peer.identity, key.name);
	status = status ?: map_from(&peer, key_file ? &key : NULL, operands[0]);
	explicit_bzero(&key, sizeof(key));
	names_free(&peer.paths);
	return status;
}

static int check_unused(const struct disk *disk)
{
	if (force || !device_is_claimed(disk->device))
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "%s is mounted, or in use by LVM, md or the like; end that first, or add --force",
		    *disk->name ? disk->name : disk->device);
}

static void forget_session(struct edit *edit, const char *name)
{
	const struct section *disk;

	for_each_of_kind(disk, edit_config(edit), SECTION_DISK) {
		if (streq(section_value(disk, "session"), name)) {
			note("session %s stays, since it has the disk %s", name, disk->name);
			return;
		}
	}
	keyfile_retire(edit, SECTION_SESSION, name, NULL);
	edit_remove_section(edit, SECTION_SESSION, name);
}

static int remove_disk(struct edit *edit, const char *name)
{
	const struct entry *line =
		section_find(edit_find(edit, SECTION_DISK, name), "session", NULL);
	const char *session = line ? strdupa(line->value) : NULL;

	edit_remove_section(edit, SECTION_DISK, name);
	if (forget && session && !edit->status)
		forget_session(edit, session);
	return edit_check(edit);
}

/* Sets @found to NULL for a disk that is configured, and is not mapped. */
static int find_mapped(const struct edit *edit, const struct disks *disks, const char *text,
		       const struct disk **found)
{
	const struct disk *disk;

	*found = NULL;
	if (!edit_has(edit, SECTION_DISK, text))
		return disks_find(disks, text, found);
	for_each_of(disk, disks)
		if (streq(disk->name, text))
			*found = disk;
	return STATUS_OK;
}

static int unmap(char **operands)
{
	const struct disk *disk = NULL;
	struct edit edit;
	int status = edit_begin(&edit, CLIENT, SAVE_BY_DEFAULT);
	struct disks disks = disks_read_named();

	status = status ?: find_mapped(&edit, &disks, operands[0], &disk) ?:
		 remove_disk(&edit, disk ? disk->name : operands[0]);
	if (!status && disk)
		status = check_unused(disk) ?: disk_unmap(disk, force ? "force" : "normal");
	if (!status && (!disk || *disk->name))
		status = edit_apply_if_running(&edit);
	disks_free(&disks);
	return edit_end(&edit, status);
}

const struct command map_commands[] = {
	{ "map", "EXPORT [[SOURCE@]SERVER[:PORT]...]", 1, ANY_NUMBER,
	  "make a server's export a disk of this machine",
	  { map_options, save_options }, NULL, map },
	{ "unmap", "DISK", 1, 1, "remove a disk from this machine",
	  { unmap_options, save_options }, NULL, unmap },
	{}
};
