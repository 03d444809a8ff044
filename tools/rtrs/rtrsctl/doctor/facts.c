// SPDX-License-Identifier: GPL-2.0
/* The names and values that advice fills in. Each adds nothing if it is not known. */
#include "advice.h"
#include "kernel/drain.h"
#include "kernel/ping.h"
#include "kernel/port.h"

#define STANDARD_MTU 1500

/**
 * struct subject - what a finding is about
 * @survey: the machine
 * @side: the finding's
 * @drop: its latest evidence
 * @session: the survey's, or NULL
 * @path: likewise
 * @disk: likewise
 * @export: likewise
 * @values: where a fact goes
 */
struct subject {
	const struct survey *survey;
	const struct side *side;
	const struct drop *drop;
	const struct session *session;
	const struct path *path;
	const struct disk *disk;
	const struct export *export;
	struct names *values;
};

static void add(const struct subject *of, const char *value)
{
	if (value && *value && !strchr(value, '\n') && !names_find(of->values, value))
		names_add(of->values, value);
}

static void add_and_free(const struct subject *of, char *value)
{
	add(of, value);
	free(value);
}

static void fact_session(const struct subject *of)
{
	add(of, of->drop->session);
}

static void fact_path(const struct subject *of)
{
	add(of, of->drop->path);
}

static void fact_export(const struct subject *of)
{
	add(of, of->drop->export);
}

static void fact_any_export(const struct subject *of)
{
	const struct disk *disk;

	for_each_of(disk, &of->survey->disks)
		if (!of->values->count && *disk->name && streq(disk->session, of->drop->session))
			add(of, disk->export);
}

/* The entry that has the path, or with no path all of them. */
static void fact_drain(const struct subject *of)
{
	struct names drains = drains_read(of->side);
	size_t i;

	add(of, drains_find(&drains, of->drop->path));
	for (i = 0; !*of->drop->path && i < drains.count; i++)
		add(of, drains.of[i]);
	names_free(&drains);
}

static void fact_client_address(const struct subject *of)
{
	struct ends ends = ends_of(of->drop->path);

	add(of, ends.client);
}

static void fact_server_address(const struct subject *of)
{
	struct ends ends = ends_of(of->drop->path);

	add(of, ends.server);
}

static struct route route_of(const struct subject *of)
{
	struct ends ends = ends_of(of->drop->path);
	struct route route;

	if (of->side == CLIENT)
		route_find(&route, ends.client, ends.server);
	else
		route_find(&route, ends.server, ends.client);
	return route;
}

static void fact_netdev(const struct subject *of)
{
	struct route route = route_of(of);

	add(of, route.netdev);
}

static void fact_jumbo_netdev(const struct subject *of)
{
	if (route_of(of).mtu > STANDARD_MTU)
		fact_netdev(of);
}

static void fact_port(const struct subject *of)
{
	if (of->path && of->path->dir)
		add_and_free(of, format("%s/%lld", of->path->device, of->path->stats[STAT_PORT]));
}

/* The device has gone, so only its name tells what it was. */
static const char *soft_type_of(const struct subject *of)
{
	const char *device = of->path ? of->path->device : "";

	return after(device, "rxe") ? "rxe" : after(device, "siw") ? "siw" : NULL;
}

static void fact_soft_type(const struct subject *of)
{
	add(of, soft_type_of(of));
}

static void fact_soft_device(const struct subject *of)
{
	if (soft_type_of(of))
		add(of, of->path->device);
}

static void fact_disk(const struct subject *of)
{
	if (of->disk)
		add(of, disk_title(of->disk));
}

static void fact_access(const struct subject *of)
{
	add(of, of->disk && streq(of->disk->mode, "ro") ? "read" : "write");
}

static void fact_device(const struct subject *of)
{
	if (of->export)
		add(of, of->export->device);
}

/* Returns the md array that the disk is part of, or NULL. */
static const char *array_of(const struct disk *disk)
{
	size_t i;

	for (i = 0; disk && i < disk->uses.holders.count; i++)
		if (after(disk->uses.holders.of[i], "md"))
			return disk->uses.holders.of[i];
	return NULL;
}

static void fact_array(const struct subject *of)
{
	if (array_of(of->disk))
		add_and_free(of, format("/dev/%s", array_of(of->disk)));
}

/*
 * The innermost mount comes first. A device's name is safer to print than its place. An array
 * may work well without this disk, and so stays mounted.
 */
static void add_used(const struct subject *of, bool swap)
{
	const struct uses *uses = of->disk ? &of->disk->uses :
				  of->export ? &of->export->uses : &(struct uses){};
	size_t i = array_of(of->disk) ? 0 : uses->mounts.devices.count;

	while (i--)
		if (streq(uses->mounts.places.of[i], SWAP_PLACE) == swap)
			*APPEND(of->values->of, of->values->count) =
				format("/dev/%s", uses->mounts.devices.of[i]);
}

static void fact_mounted(const struct subject *of)
{
	add_used(of, false);
}

static void fact_swapping(const struct subject *of)
{
	add_used(of, true);
}

static void fact_writer(const struct subject *of)
{
	const struct opener *opener;

	for_each_of(opener, &of->survey->exports.openers)
		if (of->export && streq(opener->kernel_name, of->export->kernel_name) &&
		    !streq(opener->mode, "ro"))
			add(of, opener->session);
}

static void fact_suspended(const struct subject *of)
{
	const struct opener *opener;
	char *dir;

	for_each_of(opener, &of->survey->exports.openers) {
		dir = format(BLOCK_DEVICES "/%s/dm", opener->kernel_name);
		if (streq(opener->session, of->drop->session) && file_number(dir, "suspended") > 0)
			add_and_free(of, file_read(dir, "name"));
		free(dir);
	}
}

/* A limit of 0 is a share of the machine's memory, which no advice should double. */
static void fact_higher_limit(const struct subject *of)
{
	static const char * const limits[][2] = {
		{ "max_sessions", "too_many_sessions" }, { "max_paths", "too_many_paths" },
		{ "max_connections", "too_many_connections" },
		{ "max_handshakes", "too_many_handshakes" }, { "memory_limit_mb", "memory_limit" },
		{ "pool_limit_mb", "" },
	};
	long long value;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(limits); i++) {
		value = file_number(SERVER->parameters, limits[i][0]);
		if (value > 0 && (streq(of->drop->reason, limits[i][1]) ||
				  strstr(of->drop->detail, limits[i][0])))
			add_and_free(of, format("server.%s=%lld", limits[i][0], 2 * value));
	}
}

/*
 * Returns the line of the client's key, or NULL. The session of a refused client has gone from
 * the server, which goes by its name, or else by there being only one identity.
 */
static const struct entry *key_of(const struct subject *of)
{
	const struct config *config = survey_wanted(of->survey, of->side);
	const struct section *section = of->side == CLIENT ?
		config_find(config, SECTION_SESSION, of->drop->session) :
		config_find(config, SECTION_SERVER, "");
	const struct entry *key, *first = section ? section_next(section, "key", NULL) : NULL;
	size_t length, own = strcspn(of->drop->session, "@");
	bool alone = true;

	for (key = first; key; key = section_next(section, "key", key)) {
		length = strcspn(key->value, ":");
		if (length == own && !strncmp(key->value, of->drop->session, length))
			return key;
		alone &= !strncmp(key->value, first->value, length + 1);
	}
	return alone ? first : NULL;
}

/* What a grant calls the client. The capitals are for the administrator to replace. */
static void fact_client(const struct subject *of)
{
	const struct entry *key = key_of(of);

	if (of->session && *of->session->identity)
		add(of, of->session->identity);
	else if (key)
		add(of, strndupa(key->value, strcspn(key->value, ":")));
	else
		add(of, "CLIENT");
}

#define FACT(name) { #name, fact_##name }

static const struct {
	const char *name;
	void (*find)(const struct subject *of);
} facts[] = {
	FACT(session), FACT(path), FACT(export), FACT(client_address), FACT(server_address),
	FACT(netdev), FACT(jumbo_netdev), FACT(port), FACT(soft_type), FACT(soft_device),
	FACT(disk), FACT(access), FACT(device), FACT(mounted), FACT(swapping), FACT(writer),
	FACT(suspended), FACT(higher_limit), FACT(client), FACT(any_export), FACT(drain),
	FACT(array),
};

void facts_find(struct names *values, const char *fact, const struct finding *finding,
		const struct survey *survey)
{
	const struct drop *drop = &finding->last;
	struct subject of = {
		.survey = survey, .side = finding->side, .drop = drop, .values = values,
		.session = sessions_find(&survey->sessions, finding->side, drop->session),
	};
	size_t i;

	of.path = session_path(of.session, drop->path);
	if (of.side == CLIENT)
		of.disk = survey_disk(survey, drop->session, drop->export);
	else
		of.export = survey_export(survey, drop->export);
	for (i = 0; i < ARRAY_SIZE(facts); i++)
		if (streq(facts[i].name, fact))
			facts[i].find(&of);
}
