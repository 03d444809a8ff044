// SPDX-License-Identifier: GPL-2.0
/*
 * Putting a configuration into effect, and ending it.
 *
 * Every side passes each stage before any begins the next:
 *
 * check	finds what can be known to be wrong, and changes nothing.
 * prepare	does whatever the kernel may refuse, in ways that can be undone.
 * commit	does what cannot: it replaces and removes keys, rules, grants and exports.
 *
 * A reload makes the kernel's state exactly the configuration's. A command's change touches
 * only what differs from the last configuration, and spares what has been done by hand.
 *
 * After a failure modules may stay loaded, but a server that was not running admits nobody.
 */
#include "applied.h"
#include "apply.h"
#include "changes.h"
#include "disk.h"
#include "export.h"
#include "kernel/keyring.h"
#include "rule.h"
#include "secret.h"
#include "server.h"
#include "util/process.h"

struct planned_key {
	char name[MAX_NAME + 1];
	char secret[SECRET_TEXT_SIZE];
	unsigned int line;
	bool added;
};

/**
 * struct plan - the work on one side
 * @side: which
 * @config: what is wanted
 * @old: what was applied before
 * @sparing: only what differs from @old is touched
 * @touched: the sections of @config to work on, which only for_each_of_kind() can read
 * @keys: the wanted keys, with their secrets
 * @nr_keys: how many
 * @changes: the wanted settings
 * @unwanted: the disks of @old that are to be unmapped
 * @nr_unwanted: how many
 * @made: the new directories of exports and grants
 * @starting: the server was not listening before
 */
struct plan {
	const struct side *side;
	const struct config *config;
	struct config old;
	bool sparing;
	struct config touched;
	struct planned_key *keys;
	size_t nr_keys;
	struct changes changes;
	const struct section **unwanted;
	size_t nr_unwanted;
	struct names made;
	bool starting;
};

#define for_each_key(key, plan) \
	for (key = (plan)->keys; key != (plan)->keys + (plan)->nr_keys; key++)

static void plan_free(struct plan *plan)
{
	if (plan->keys)
		explicit_bzero(plan->keys, plan->nr_keys * sizeof(*plan->keys));
	free(plan->keys);
	free(plan->unwanted);
	free(plan->touched.sections);
	names_free(&plan->made);
	changes_free(&plan->changes);
	config_free(&plan->old);
}

static const struct section *server_of(const struct plan *plan)
{
	return plan->side == SERVER ? config_find(plan->config, SECTION_SERVER, "") : NULL;
}

static int read_key(struct planned_key *key, const struct config *config, const struct entry *entry)
{
	char *file = entry_key_file(config, entry);
	int status;

	entry_first_word(key->name, entry);
	key->line = entry->line;
	blamed.line = entry->line;
	status = secret_read_private(key->secret, file);
	free(file);
	return status;
}

/* Returns the line with which a configuration gives a side this key, or NULL. */
static const char *key_line(const struct config *config, const struct side *side, const char *name)
{
	const struct section *section;
	const struct entry *entry;
	char own[MAX_NAME + 1];

	for_each_section(section, config) {
		for_each_value(entry, section, "key") {
			entry_first_word(own, entry);
			if (section_is_of(section, side) && streq(own, name))
				return entry->value;
		}
	}
	return NULL;
}

static bool is_spared(const struct plan *plan, const struct entry *key)
{
	char name[MAX_NAME + 1];

	entry_first_word(name, key);
	return plan->sparing && streq(key_line(&plan->old, plan->side, name) ?: "", key->value);
}

/* The array is made whole, since growing it would leave copies of secrets behind. */
static int read_keys(struct plan *plan)
{
	const struct section *section;
	const struct entry *entry;
	size_t count = 0;

	for_each_section(section, plan->config)
		for_each_value(entry, section, "key")
			count++;
	plan->keys = must(calloc(count + 1, sizeof(*plan->keys)));
	for_each_section(section, plan->config)
		for_each_value(entry, section, "key")
			if (section_is_of(section, plan->side) && !is_spared(plan, entry) &&
			    read_key(&plan->keys[plan->nr_keys++], plan->config, entry))
				return STATUS_FAILED;
	return STATUS_OK;
}

/* Those of the chosen sides. */
int apply_check_secrets(const struct config *config)
{
	const struct side *side;
	int status = STATUS_OK;

	for_each_side(side) {
		struct plan plan = { .side = side, .config = config };

		if (!status && side_wanted(side))
			status = read_keys(&plan);
		plan_free(&plan);
	}
	return status;
}

static const char *port_of(const struct config *config, const struct section *disk)
{
	return section_value(config_find(config, SECTION_SESSION, section_value(disk, "session")),
			     "port");
}

/* Whether @config has the disk of @other, with all that is fixed while it is mapped. */
static bool has_disk(const struct config *config, const struct config *other,
		     const struct section *disk)
{
	const struct section *ours = config_find(config, SECTION_DISK, disk->name);
	const struct field *field;

	if (!ours)
		return false;
	for (field = fields; field->name; field++)
		if (field_is_in(field, SECTION_DISK) && !(field->flags & FIELD_OF_RNBD) &&
		    !streq(section_value(ours, field->name), section_value(disk, field->name)))
			return false;
	return streq(port_of(config, ours), port_of(other, disk));
}

static void find_unwanted_disks(struct plan *plan)
{
	const struct section *disk;

	for_each_section(disk, &plan->old)
		if (disk->kind == SECTION_DISK && disk_is_mapped(disk) &&
		    !has_disk(plan->config, &plan->old, disk))
			*APPEND(plan->unwanted, plan->nr_unwanted) = disk;
}

static int check_disks(struct plan *plan)
{
	const struct section *disk, *successor;
	size_t i;

	find_unwanted_disks(plan);
	for (i = 0; i < plan->nr_unwanted; i++) {
		disk = plan->unwanted[i];
		successor = config_find(plan->config, SECTION_DISK, disk->name);
		blamed.line = successor ? successor->line : 0;
		if (disk_is_claimed(disk))
			return fail(STATUS_FAILED, "disk %s is in use, so it cannot be %s",
				    disk->name, successor ? "changed" : "removed");
	}
	for_each_section(disk, plan->config) {
		blamed.line = disk->line;
		if (disk->kind == SECTION_DISK && disk_is_mapped(disk) &&
		    !has_disk(&plan->old, plan->config, disk) &&
		    !config_find_disk(&plan->old, section_value(disk, "session"),
				      section_value(disk, "device")) && disk_check_mode(disk))
			return STATUS_FAILED;
	}
	return STATUS_OK;
}

/* A file that has been lost or emptied is no order to stop. */
static int check_not_lost(const struct plan *plan)
{
	const char *name = plan->side->name;
	char path[PATH_MAX];

	if (plan->sparing || config_has_side(plan->config, plan->side) ||
	    (plan->side == CLIENT && plan->config->nr_sections))
		return STATUS_OK;
	return fail(STATUS_FAILED,
		    "the %s is running, but %s %s; \"rtrsctl config stop --%s\" stops it",
		    name, plan->config->path ?: config_default_path(path),
		    !plan->config->path ? "is missing" :
		    plan->config->nr_sections ? "has no [server]" : "configures nothing", name);
}

static void find_touched(struct plan *plan)
{
	const struct section *section;

	for_each_section(section, plan->config)
		if (!plan->sparing ||
		    !section_equal(section, config_find(&plan->old, section->kind, section->name)))
			*APPEND(plan->touched.sections, plan->touched.nr_sections) = *section;
}

static int check(struct plan *plan)
{
	int status = check_not_lost(plan) ?: applied_read(&plan->old, plan->side) ?:
		     read_keys(plan);

	find_touched(plan);
	if (plan->side == CLIENT)
		return status ?: check_disks(plan);
	return status ?: server_check(plan->config, &plan->old);
}

static bool has_settings_for(const struct section *section, const struct side *side)
{
	return section->kind == SECTION_CORE || section_is_of(section, side);
}

static void plan_removed_settings(struct plan *plan)
{
	const struct section *old;

	for_each_section(old, &plan->old)
		if (has_settings_for(old, plan->side))
			changes_add_removed(&plan->changes, old,
					    config_find(plan->config, old->kind, old->name));
}

static void plan_settings(struct plan *plan)
{
	static const struct section client = { .kind = SECTION_CLIENT };
	const struct section *section;
	char *rules;

	plan_removed_settings(plan);
	for_each_section(section, &plan->touched) {
		if (section->kind == SECTION_SESSION &&
		    !file_exists(CLIENT->sessions, section->name))
			continue;
		if (has_settings_for(section, plan->side))
			changes_add_section(&plan->changes, section);
		if (plan->side == CLIENT && section->kind == SECTION_SESSION)
			changes_add_priorities(&plan->changes, section,
					       config_find(&plan->old, section->kind,
							   section->name));
	}
	if (plan->side == CLIENT && keyring_exists(CLIENT)) {
		rules = config_auth_keys(plan->config);
		if (plan->sparing)
			rules = rules_keep_by_hand(rules, config_auth_keys(&plan->old),
						   file_read(CLIENT->parameters, "auth_keys"));
		changes_add(&plan->changes, &client, "auth_keys", rules, 0);
		free(rules);
	}
}

/* A secret cannot be read back, so one that the keyring has is replaced only at the end. */
static int add_new_keys(struct plan *plan)
{
	struct names present = {};
	int status = plan->nr_keys ? keyring_list(plan->side, &present) : STATUS_OK;
	struct planned_key *key;

	for_each_key(key, plan) {
		if (status || names_find(&present, key->name))
			continue;
		blamed.line = key->line;
		status = keyring_add(plan->side, key->name, key->secret);
		key->added = !status;
		*APPEND(present.of, present.count) = format("%s", key->name);
	}
	names_free(&present);
	return status;
}

static int prepare(struct plan *plan)
{
	const struct section *server = server_of(plan);
	int status = server ? server_load(server) : module_load("rnbd_client", NULL);

	if (status)
		return status;
	plan_settings(plan);
	status = add_new_keys(plan) ?: changes_try(&plan->changes);
	if (status)
		return status;
	if (!server)
		return disks_unmap(plan->unwanted, plan->nr_unwanted);
	plan->starting = !server_listens();
	return server_listen(plan->config) ?: exports_prepare(&plan->touched, &plan->made);
}

static void undo(struct plan *plan)
{
	const struct section *old = config_find(&plan->old, SECTION_SERVER, "");
	const struct planned_key *key;
	bool added = false;

	settings_undo(plan->changes.of, plan->changes.count);
	for_each_key(key, plan) {
		if (key->added)
			keyring_remove(plan->side, key->name);
		added |= key->added;
	}
	if (plan->side != SERVER)
		return;
	exports_undo(&plan->made);
	server_forget_policy();
	/* A server that ran without keys must not go on asking for one. */
	if (added && old && !server_requires_auth(old))
		parameter_set("server.require_auth", section_value(old, "require_auth"));
	if (plan->starting)
		server_undo_listen();
}

static int settle_keys(const struct plan *plan)
{
	struct names present;
	int status = keyring_list(plan->side, &present);
	const struct planned_key *key;
	size_t i;

	for_each_key(key, plan)
		if (!key->added)
			status = status ?: keyring_add(plan->side, key->name, key->secret);
	for (i = 0; i < present.count; i++)
		if (!key_line(plan->config, plan->side, present.of[i]) &&
		    (!plan->sparing || key_line(&plan->old, plan->side, present.of[i])))
			status = status ?: keyring_remove(plan->side, present.of[i]);
	names_free(&present);
	return status;
}

/* An export that is no longer in the applied file would pass for one that was made by hand. */
static int commit_server(const struct plan *plan)
{
	int status = exports_withdraw(plan->config, &plan->old) ?:
		     applied_write(plan->config, SERVER);

	if (plan->sparing)
		return status ?: server_change_policy(plan->config, &plan->old) ?:
		       exports_change(&plan->touched, &plan->old);
	status = status ?: server_set_policy(plan->config);
	if (status)
		return status;
	status = exports_commit(plan->config);
	return server_open() ?: status;
}

static int commit(struct plan *plan)
{
	const struct section *disk;
	int status = keyring_exists(plan->side) ? settle_keys(plan) : STATUS_OK;

	if (!config_has_side(plan->config, plan->side))
		return status ?: apply_stop(plan->side);
	if (plan->side == SERVER)
		return status ?: commit_server(plan);
	status = status ?: applied_write(plan->config, CLIENT);
	for_each_of_kind(disk, &plan->touched, SECTION_DISK) {
		if (!disk_is_mapped(disk))
			continue;
		status = status ?:
			 disk_set_hold(disk, config_find(&plan->old, disk->kind, disk->name));
		if (!has_disk(&plan->old, plan->config, disk))
			disk_announce(disk);
	}
	return status;
}

static int run_stage(int (*stage)(struct plan *), struct plan *plans, size_t count)
{
	int status = STATUS_OK;
	size_t i;

	for (i = 0; !status && i < count; i++) {
		status = stage(&plans[i]);
		blamed.line = 0;
	}
	return status;
}

static int carry_out(struct plan *plans, size_t count)
{
	int status;
	size_t i;

	process_defer_signals();
	status = run_stage(check, plans, count) ?: run_stage(prepare, plans, count);
	for (i = count; status && i--;)
		undo(&plans[i]);
	status = status ?: run_stage(commit, plans, count);
	for (i = 0; i < count; i++)
		plan_free(&plans[i]);
	return status;
}

/*
 * Applies all but the mapping of disks to the chosen sides, whose locks the caller
 * has. A side that the file does not have, and never had, is left alone.
 */
int apply(const struct config *config)
{
	/* The client is last, because its unmapping is not undone here. */
	const struct side *order[] = { SERVER, CLIENT };
	struct plan plans[ARRAY_SIZE(order)];
	size_t i, count = 0;

	for (i = 0; i < ARRAY_SIZE(order); i++)
		if (side_wanted(order[i]) &&
		    (config_has_side(config, order[i]) || applied_exists(order[i])))
			plans[count++] = (struct plan){ .side = order[i], .config = config };
	return carry_out(plans, count);
}

/* The same for one side, and only where it differs. A server that starts has nothing to spare. */
int apply_change(const struct config *config, const struct side *side)
{
	struct plan plan = { .side = side, .config = config,
			     .sparing = side == CLIENT || applied_exists(side) };

	return carry_out(&plan, 1);
}

static int stop_client(struct plan *plan)
{
	struct names open = file_list(CLIENT->sessions, "");
	const struct section *section;
	int status;

	find_unwanted_disks(plan);
	status = disks_unmap(plan->unwanted, plan->nr_unwanted);
	for_each_section(section, &plan->old)
		if (section->kind == SECTION_SESSION && names_find(&open, section->name) &&
		    !session_has_disks(section->name))
			printf("ended the client's session %s\n", section->name);
	names_free(&open);
	return status;
}

/* The modules may stay, and the next file must not inherit this one's settings. */
static int reset_parameters(struct plan *plan)
{
	const struct section *old;

	for_each_section(old, &plan->old)
		if (old->kind != SECTION_SESSION && section_is_of(old, plan->side))
			changes_add_removed(&plan->changes, old, NULL);
	old = config_find(&plan->old, SECTION_CORE, "");
	if (old && !applied_exists(plan->side == SERVER ? CLIENT : SERVER))
		changes_add_removed(&plan->changes, old, NULL);
	return changes_try(&plan->changes);
}

/* Ends what was applied, and nothing else. The caller has the side's lock. */
int apply_stop(const struct side *side)
{
	struct plan plan = { .side = side, .config = &(struct config){} };
	int status;

	if (!applied_exists(side))
		return STATUS_OK;
	status = applied_read(&plan.old, side) ?:
		 (side == SERVER ? server_stop(&plan.old) : stop_client(&plan)) ?:
		 applied_remove(side) ?: reset_parameters(&plan);
	plan_free(&plan);
	return status;
}
