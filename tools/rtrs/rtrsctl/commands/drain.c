// SPDX-License-Identifier: GPL-2.0
/* drain and undrain: taking the paths of an address out of use for maintenance, and back. */
#include "config/edit.h"
#include "config/rule.h"
#include "kernel/drain.h"
#include "kernel/setting.h"
#include "util/file.h"
#include "util/interface.h"
#include "util/prefix.h"
#include "util/table.h"

/* A client gives a path's requests 2 s to finish. */
#define DRAIN_PATIENCE_NS	(30 * NS_PER_SEC)
#define DRAIN_STEP_NS		(50 * NS_PER_MS)

enum { COL_SIDE, COL_ADDRESS };

static const struct table_spec drains_table = {
	.name = "drained",
	.columns = (const struct column[]) {
		[COL_SIDE]	= { "SIDE", COLUMN_TEXT, "client or server" },
		[COL_ADDRESS]	= { "ADDRESS", COLUMN_TEXT, "an address, a prefix, or any" },
		{}
	},
};

static const char *force;

static const struct opt drain_options[] = {
	{ 'f', "force", NULL, &force, "even if no path is left, or none has the address" },
	{}
};

static bool can_drain(const struct side *side)
{
	return side_wanted(side) && file_exists(side->parameters, "drained");
}

static int check_sides(void)
{
	if (can_drain(CLIENT) || can_drain(SERVER))
		return STATUS_OK;
	if ((side_wanted(CLIENT) && side_loaded(CLIENT)) ||
	    (side_wanted(SERVER) && side_loaded(SERVER)))
		return fail(STATUS_FAILED,
			    "the loaded modules cannot drain: they are mainline's, or older than this rtrsctl; drain at the other end");
	return fail(STATUS_NOT_FOUND,
		    "RTRS is not running here; for its next start, set \"drained\" in rtrs.conf");
}

static int read_operands(struct names *addresses, char **operands)
{
	const char *wrong = NULL;
	size_t i;

	for (; *operands; operands++) {
		if (strpbrk(*operands, "@, \t\n") || !strcasecmp(*operands, "none"))
			return fail(STATUS_USAGE,
				    "\"%s\": expected one address, prefix or host name, or all; for a path, give the address of either end",
				    *operands);
		i = addresses->count;
		if (rule_look_up(addresses, strcasecmp(*operands, "all") ? *operands : "any"))
			return last_failure;
		while (!wrong && i < addresses->count)
			wrong = rule_check(addresses->of[i++]);
		if (wrong)
			return fail(STATUS_USAGE, "\"%s\": %s", *operands, wrong);
	}
	return STATUS_OK;
}

/* Counts the paths that are up and that @drains has, or else those that would still work. */
static size_t count_paths(const struct session *session, const struct names *drains, bool drained)
{
	const struct path *path;
	size_t count = 0;

	for_each_path(path, session)
		if (path->stats[STAT_UP] && !!drains_find(drains, path->name) == drained)
			count += drained || !streq(path->state, "suspect");
	return count;
}

static size_t count_drained_paths(const struct names *drains)
{
	struct sessions sessions = sessions_read((char *[]){ NULL });
	const struct session *session;
	size_t count = 0;

	for_each_session(session, &sessions)
		if (can_drain(session->side))
			count += count_paths(session, drains, true);
	sessions_free(&sessions);
	return count;
}

/* Paths that an earlier command has drained may still be up, and are no help. */
static int check_not_last(const struct session *session, const struct names *addresses)
{
	struct names drains = drains_read(session->side);
	size_t i, left;

	for (i = 0; i < addresses->count; i++)
		names_add(&drains, addresses->of[i]);
	left = count_paths(session, &drains, false);
	names_free(&drains);
	if (left || !count_paths(session, addresses, true))
		return STATUS_OK;
	return fail(STATUS_FAILED, "the %s's session %s would have no working path left",
		    session->side->name, session->label);
}

/* After a mistyped address, somebody would pull a cable that is still in use. */
static int check_known(const struct sessions *sessions, char *address)
{
	const struct names drain = { .of = &address, .count = 1 };
	struct names own = interface_addresses(NULL);
	bool known = streq(address, "any");
	const struct session *session;
	const struct path *path;
	size_t i;

	for (i = 0; i < own.count; i++) {
		char *spelt = format("ip:%s", own.of[i]);

		known |= prefix_has(address, spelt);
		free(spelt);
	}
	names_free(&own);
	for_each_session(session, sessions)
		for_each_path(path, session)
			known |= !!drains_find(&drain, path->name);
	if (known)
		return STATUS_OK;
	return fail(STATUS_NOT_FOUND,
		    "neither a path nor this machine has %s, so nothing was drained; --force drains it for paths that come later",
		    address);
}

static int check_sessions(const struct names *addresses)
{
	struct sessions sessions = sessions_read((char *[]){ NULL });
	const struct session *session;
	int status = STATUS_OK;
	size_t i;

	for_each_session(session, &sessions)
		if (can_drain(session->side))
			status = check_not_last(session, addresses) ?: status;
	if (status)
		fail(status,
		     "nothing was drained; with --force, disks wait up to their hold_timeout_ms for \"rtrsctl undrain\", and those with a mainline end fail");
	for (i = 0; !status && i < addresses->count; i++)
		status = check_known(&sessions, addresses->of[i]);
	sessions_free(&sessions);
	return status;
}

static void add_drains(struct names *drains, const struct names *addresses)
{
	size_t i;

	for (i = 0; i < addresses->count; i++)
		if (!names_find(drains, addresses->of[i]))
			names_add(drains, addresses->of[i]);
}

/* One address may have been written in two ways. */
static bool is_same(const char *entry, const char *address)
{
	return streq(strchrnul(entry, '/'), strchrnul(address, '/')) &&
	       prefix_has(entry, address) && prefix_has(address, entry);
}

static void remove_drains(struct names *drains, const struct names *addresses)
{
	size_t i, j, kept = 0;

	for (i = 0; i < drains->count; i++) {
		for (j = 0; j < addresses->count; j++)
			if (streq(addresses->of[j], "any") ||
			    is_same(drains->of[i], addresses->of[j]))
				break;
		if (j == addresses->count)
			drains->of[kept++] = drains->of[i];
		else
			free(drains->of[i]);
	}
	drains->count = kept;
}

/* A side that rtrs.conf does not have gets no section, which would start it at the next boot. */
static int change_side(const struct side *side, const struct names *addresses,
		       void (*change)(struct names *drains, const struct names *addresses))
{
	enum section_kind kind = side == SERVER ? SECTION_SERVER : SECTION_CLIENT;
	char *name = format("%s.drained", side->name), *list;
	struct edit edit;
	int status = edit_begin(&edit, side, SAVE_BY_DEFAULT);
	struct names drains = drains_read(side);

	change(&drains, addresses);
	list = drains_text(&drains);
	if (!drains.count)
		edit_unset(&edit, kind, "", "drained", NULL);
	else if (!status && config_has_side(edit_config(&edit), side))
		edit_set(&edit, kind, "", "drained", list);
	else if (!status && edit.saving)
		note("rtrs.conf has no %s, so its drain lasts until rtrs-%s is unloaded",
		     side->name, side->name);
	status = edit_end(&edit, status ?: edit_check(&edit) ?: parameter_set(name, list));
	names_free(&drains);
	free(list);
	free(name);
	return status;
}

static int change_sides(const struct names *addresses,
			void (*change)(struct names *drains, const struct names *addresses))
{
	const struct side *side;
	int status = STATUS_OK;

	for_each_side(side)
		if (can_drain(side))
			status = status ?: change_side(side, addresses, change);
	return status;
}

/* Whoever pulls a cable next relies on this. */
static int await_paths(const struct names *addresses, size_t count)
{
	long long deadline = now_ns() + DRAIN_PATIENCE_NS;

	if (!count)
		note("no path that is up has such an address; any that comes will be refused");
	while (!sysroot && count_drained_paths(addresses)) {
		if (now_ns() > deadline)
			return fail(STATUS_FAILED,
				    "the drain is in effect, but a path is still up; see \"rtrsctl list\"");
		sleep_ns(DRAIN_STEP_NS);
	}
	if (count)
		printf("drained %zu path%s\n", count, count == 1 ? "" : "s");
	return STATUS_OK;
}

static int list_drains(void)
{
	struct table *table = table_new(&drains_table);
	struct row row = row_empty();
	const struct side *side;
	struct names drains;
	size_t i;

	for_each_side(side) {
		drains = side_wanted(side) ? drains_read(side) : (struct names){};
		row.text[COL_SIDE] = side->name;
		for (i = 0; i < drains.count; i++) {
			row.text[COL_ADDRESS] = drains.of[i];
			table_add(table, NULL, &row);
		}
		names_free(&drains);
	}
	table_print(table);
	return last_failure;
}

static int drain(char **operands)
{
	struct names addresses = {};
	size_t count;
	int status;

	if (!*operands)
		return list_drains();
	status = read_operands(&addresses, operands) ?: check_sides() ?:
		 (force ? STATUS_OK : check_sessions(&addresses));
	count = status ? 0 : count_drained_paths(&addresses);
	status = status ?: change_sides(&addresses, add_drains) ?: await_paths(&addresses, count);
	names_free(&addresses);
	return status;
}

/* Returns whether the side has drained any of @addresses, and complains of a wider entry. */
static bool has_drained(const struct side *side, const struct names *addresses)
{
	struct names drains = drains_read(side);
	size_t i, count = drains.count;
	const char *entry;

	remove_drains(&drains, addresses);
	count -= drains.count;
	for (i = 0; i < addresses->count; i++) {
		entry = drains_find(&drains, addresses->of[i]);
		if (entry)
			fail(STATUS_FAILED,
			     "%s would stay drained at the %s, by %s; undrain that too",
			     addresses->of[i], side->name, entry);
	}
	names_free(&drains);
	return count;
}

static int check_drained(const struct names *addresses)
{
	const struct side *side;
	struct names drains;
	bool found = false;
	size_t i;

	for_each_side(side)
		found |= can_drain(side) && has_drained(side, addresses);
	if (found || last_failure)
		return last_failure;

	for_each_side(side) {
		drains = can_drain(side) ? drains_read(side) : (struct names){};
		for (i = 0; i < drains.count; i++)
			fail(STATUS_NOT_FOUND, "that is not drained, but the %s has drained %s",
			     side->name, drains.of[i]);
		names_free(&drains);
	}
	if (!last_failure)
		note("nothing is drained on this machine; the other end has a list of its own");
	return last_failure;
}

static int undrain(char **operands)
{
	struct names addresses = {};
	int status = read_operands(&addresses, operands) ?: check_sides() ?:
		     check_drained(&addresses) ?: change_sides(&addresses, remove_drains);

	names_free(&addresses);
	return status;
}

const struct command drain_commands[] = {
	{ "drain", "[ADDRESS...|all]", 0, ANY_NUMBER,
	  "keep an address's paths down for maintenance, or list those",
	  { drain_options, side_options, save_options }, &drains_table, drain },
	{ "undrain", "ADDRESS...|all", 1, ANY_NUMBER, "end a drain, so that its paths come back",
	  { side_options, save_options }, NULL, undrain },
	{}
};
